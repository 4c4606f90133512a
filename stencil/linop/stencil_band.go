package linop

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/band"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Band says which columns the rows of a [Stencil] reach. Each list has one number, or one an axis.
// Along an axis with the pad p, the row shift r and the column shift c, a row has L+p+1 slots:
//
//	L = max(p, (ceil((p+1)/r) - 1) * c)
//	slot k of row i is column floor(i/r)*c + k - L
//
// With shifts of 1, those are the columns i-p to i+p.
type Band struct {
	Pads                    []int // the half-width, from 0 to 64
	RowShifts, ColumnShifts []int // the rows and the columns that a cell adds, from 1 to 3; nil means 1

	// Symmetric stores only the slots from the main diagonal on, in row-major order. The others are their
	// mirror images, conjugated, and what is given for them is ignored, as is the main diagonal's imaginary
	// part. It takes one grid and equal shifts. The slots are then those for shifts of 1, which hold all
	// that a symmetric matrix can have in the band.
	Symmetric bool
}

// along checks the band's lists, and returns their numbers for each axis.
func (b Band) along(axes int) (pads, rowShifts, columnShifts geom.Vec, err error) {
	pads, err1 := geom.Pads(b.Pads, axes)
	rowShifts, err2 := geom.Shifts(b.RowShifts, axes)
	columnShifts, err3 := geom.Shifts(b.ColumnShifts, axes)
	return pads, rowShifts, columnShifts, errors.Join(err1, err2, err3)
}

// columns checks the band, and returns its map. It is collective, and fails on all ranks or on none.
func (b Band) columns(codomain, domain *stencil.Grid, more any) (m band.Map, err error) {
	rows, columns := (*mesh.Grid)(codomain), (*mesh.Grid)(domain)
	if err := op.CheckSpaces(op.Space{rows, columns}); err != nil {
		return m, err
	}
	if err := mesh.SameEverywhere(rows.Comm(), "matrices", fmt.Sprintf("%+v from %v%v", b, columns, more)); err != nil {
		return m, err
	}
	pads, rowShifts, columnShifts, err := b.along(rows.Geometry().Axes)
	switch {
	case err != nil:
		return m, err
	case b.Symmetric && (rows != columns || rowShifts != columnShifts):
		return m, errors.New("mismatched spaces: a symmetric matrix has one grid, and the same shifts, for its rows and its columns")
	case b.Symmetric:
		rowShifts, columnShifts = geom.Vec{1, 1, 1}, geom.Vec{1, 1, 1}
	}
	return band.NewMap(rows, columns, pads, rowShifts, columnShifts)
}

// NewConstant returns the matrix whose row i has the same weights at the columns from i-pads to i+pads, in
// row-major order. It stores nothing else, and skips the weights that are zero. The grids are as for [NewStencil].
func NewConstant[T stencil.Number](codomain, domain *stencil.Grid, pads []int, weights []T) (*Matrix[T], error) {
	m, err := Band{Pads: pads}.columns(codomain, domain, ", with weights whose checksum is "+op.Checksum(weights))
	if err != nil {
		return nil, wrap("NewConstant", err)
	}
	return made[T]("NewConstant")(band.NewConstant((*mesh.Grid)(codomain), (*mesh.Grid)(domain), m, slices.Clone(weights)))
}
