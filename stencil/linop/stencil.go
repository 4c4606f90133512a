package linop

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/band"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Stencil is a matrix whose row for each point of a grid has a slot for each of a box of nearby
// columns: see [Band]. Indices do not wrap. On a periodic axis, one beyond an end stands for the one that
// it is modulo the length, and slots that meet there add. On another, such a slot is always zero.
// A Stencil serves one goroutine at a time.
type Stencil[T stencil.Number] op.Matrix[T]

// NewStencil returns a matrix of zeros. The grids may differ in length, but have the same
// periodic axes, with the same number of cells along those, and arrange the ranks alike.
func NewStencil[T stencil.Number](codomain, domain *stencil.Grid, b Band) (*Stencil[T], error) {
	m, err := b.columns(codomain, domain, "")
	if err != nil {
		return nil, wrap("NewStencil", err)
	}
	return stored[T]("NewStencil")(band.New[T]((*mesh.Grid)(codomain), (*mesh.Grid)(domain), m, b.Symmetric))
}

func stored[T stencil.Number](call string) func(*band.Matrix[T], error) (*Stencil[T], error) {
	return func(m *band.Matrix[T], err error) (*Stencil[T], error) {
		if err != nil {
			return nil, wrap(call, err)
		}
		return (*Stencil[T])(m.Op), nil
	}
}

func (s *Stencil[T]) inner() *op.Matrix[T]  { return (*op.Matrix[T])(s) }
func (s *Stencil[T]) band() *band.Matrix[T] { return s.inner().Core().(*band.Matrix[T]) }

// Domain returns the space of arguments.
func (s *Stencil[T]) Domain() stencil.Space { return (*Matrix[T])(s).Domain() }

// Codomain returns the space of results.
func (s *Stencil[T]) Codomain() stencil.Space { return (*Matrix[T])(s).Codomain() }

// Apply sets dst to the matrix times src. On a GPU it may return before the work is done.
func (s *Stencil[T]) Apply(dst, src stencil.Vector[T]) error {
	return wrap("Stencil.Apply", s.inner().Call(op.Inner[T](dst), op.Inner[T](src)))
}

// Close frees the matrix.
func (s *Stencil[T]) Close() error { return wrap("Stencil.Close", s.inner().Close()) }

// unmade reports a matrix that is nil or zero.
func (s *Stencil[T]) unmade() bool { return s == nil || s.inner().Core() == nil }

func (s *Stencil[T]) axes() int { return s.inner().Home().Geometry().Axes }

// Slots returns a row's number of slots along each axis. A row's values are in their row-major order. It is local.
func (s *Stencil[T]) Slots() []int {
	if s.unmade() {
		return nil
	}
	return geom.Narrow(s.band().Slots(), s.axes())
}

// Column returns, along an axis, the column of a row's slot. It is local, and like an index it panics on an axis that is not there.
func (s *Stencil[T]) Column(axis, row, slot int) int {
	if s.unmade() {
		return 0
	}
	return s.band().Map[geom.Axes(s.axes())[axis]].Column(row, slot)
}

// Box returns this rank's rows and the ghost rows around them, a pad times the row shift deep. It is local.
func (s *Stencil[T]) Box() stencil.Box {
	if s.unmade() {
		return stencil.Box{}
	}
	b := s.inner().Home().Owned().Grow(s.band().Halo())
	return stencil.Box{Lo: geom.Narrow(b.Lo, s.axes()), Hi: geom.Narrow(b.Hi, s.axes())}
}

// do runs f if the matrix is open.
func (s *Stencil[T]) do(call string, f func() error) error {
	err := s.inner().Usable()
	if err == nil {
		err = f()
	}
	return wrap("Stencil."+call, err)
}

// Fill sets each entry from its row and column. It calls value for this rank's rows in order, and
// uploads them in large pieces. The slices are reused.
func (s *Stencil[T]) Fill(value func(row, column []int) T) error {
	return s.do("Fill", func() error {
		var complaint error
		if value == nil {
			complaint = errors.New("the function is nil")
		}
		axes := geom.Axes(s.axes())
		row, column := make([]int, len(axes)), make([]int, len(axes))
		return s.band().Set(complaint, s.inner().Home().Owned(), func(i, j geom.Vec, _ int) T {
			for n, a := range axes {
				row[n], column[n] = i[a], j[a]
			}
			return value(row, column)
		})
	})
}

// Set replaces a box of rows with values, which hold all slots of one row after another.
// A rank takes the rows that it owns, so ranks may pass one box or each its own.
func (s *Stencil[T]) Set(rows stencil.Box, values []T) error {
	return s.do("Set", func() error {
		box, place, complaint := s.locate(rows, s.Codomain()[0].Bounds(), values)
		return s.band().Set(complaint, box, func(row, _ geom.Vec, slot int) T { return *place(row, slot) })
	})
}

// Accumulate is the exchange of an assembly. Each rank passes its contributions to a box of rows within its
// [Stencil.Box], laid out as for Set, and all are added to the rows' owners, in a fixed order.
// Meanwhile it takes memory for a second copy.
func (s *Stencil[T]) Accumulate(rows stencil.Box, values []T) error {
	return s.do("Accumulate", func() error {
		box, place, complaint := s.locate(rows, s.Box(), values)
		return s.band().Accumulate(complaint, box, func(row, _ geom.Vec, slot int) T { return *place(row, slot) })
	})
}

// Rows copies each rank's box of rows, within its [Stencil.Box], to dst, laid out as for Set.
// Ghost rows come from their owners, and are zero beyond an edge.
func (s *Stencil[T]) Rows(rows stencil.Box, dst []T) error {
	return s.do("Rows", func() error {
		box, place, complaint := s.locate(rows, s.Box(), dst)
		if complaint == nil {
			clear(dst)
		}
		return s.band().Read(complaint, box, func(row geom.Vec, slot int, value T) { *place(row, slot) = value })
	})
}

// locate checks a user's rows, and returns where their slots lie among the values.
func (s *Stencil[T]) locate(rows, limit stencil.Box, values []T) (box geom.Box, place func(row geom.Vec, slot int) *T, err error) {
	fits := len(rows.Lo) == s.axes() && len(rows.Hi) == s.axes()
	for a := 0; fits && a < s.axes(); a++ {
		fits = limit.Lo[a] <= rows.Lo[a] && rows.Lo[a] <= rows.Hi[a] && rows.Hi[a] <= limit.Hi[a]
	}
	slots := s.band().Slots().Count()
	if !fits {
		return box, nil, fmt.Errorf("the rows %v are not within %v", rows, limit)
	} else if len(values) != rows.Len()*slots {
		return box, nil, fmt.Errorf("%d values for %d rows of %d slots", len(values), rows.Len(), slots)
	}
	box = geom.Box{Lo: geom.Widen(rows.Lo, 0), Hi: geom.Widen(rows.Hi, 1)}
	stride := box.Size().Dense()
	return box, func(row geom.Vec, slot int) *T { return &values[row.Sub(box.Lo).Dot(stride)*slots+slot] }, nil
}

// Scale multiplies the matrix by a.
func (s *Stencil[T]) Scale(a T) error {
	return s.do("Scale", func() error { return s.band().Update(a, s.band(), false) })
}

// Add adds a times b, which has the same grids and no slot that s lacks.
func (s *Stencil[T]) Add(a T, b *Stencil[T]) error {
	return s.do("Add", func() error {
		if err := b.inner().Usable(); err != nil {
			return err
		}
		return s.band().Update(a, b.band(), true)
	})
}

// Transpose returns a new matrix. Its shifts are swapped, and it has more slots than they call for where the entries need that.
func (s *Stencil[T]) Transpose() (*Stencil[T], error) { return s.transpose("Stencil.Transpose", false) }

// Adjoint is Transpose with complex entries conjugated.
func (s *Stencil[T]) Adjoint() (*Stencil[T], error) { return s.transpose("Stencil.Adjoint", true) }

func (s *Stencil[T]) transpose(call string, conjugate bool) (*Stencil[T], error) {
	if err := s.inner().Usable(); err != nil {
		return nil, wrap(call, err)
	}
	return stored[T](call)(s.band().Transpose(conjugate))
}
