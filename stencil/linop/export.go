package linop

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Numbering is a way to give the points of a space global numbers, from 0 on.
type Numbering int

const (
	// Natural is row-major, one field after another, on any number of ranks.
	Natural Numbering = iota

	// ByRank gives each rank's points consecutive numbers, after those of the rank
	// before, in the order of [LocalValues]. PETSc's parallel matrices and vectors are laid out so.
	ByRank
)

// COO is some entries of a sparse matrix, on the host: Values[k] is in row RowIndices[k] and column ColumnIndices[k].
type COO[T stencil.Number] struct {
	Rows, Columns             int // of the whole matrix
	RowIndices, ColumnIndices []int
	Values                    []T
}

// ExportCOO returns the entries in the rows of this rank's points, by row and then by column, with none
// repeated and none zero. If a cannot tell its entries, the error matches [errors.ErrUnsupported].
func ExportCOO[T stencil.Number](a Operator[T], n Numbering) (*COO[T], error) {
	e, err := export(a, n)
	if err != nil {
		return nil, wrap("ExportCOO", err)
	}
	count := len(e.entries)
	m := &COO[T]{e.rows, e.columns, make([]int, count), make([]int, count), make([]T, count)}
	for k, entry := range e.entries {
		m.RowIndices[k], m.ColumnIndices[k], m.Values[k] = entry.Row, entry.Column, entry.Value
	}
	return m, nil
}

// ExportCSR is [ExportCOO] for consecutive rows: a rank gets as many as it has points, after those of the
// rank before. Numbered [ByRank], they are its own. In the [Natural] numbering they come from whichever ranks have them.
func ExportCSR[T stencil.Number](a Operator[T], n Numbering) (*CSR[T], error) {
	e, err := export(a, n)
	if err == nil && n == Natural {
		err = e.makeConsecutive()
	}
	if err != nil {
		return nil, wrap("ExportCSR", err)
	}
	rank := e.home.Comm().Rank()
	return (*CSR[T])(op.Compress(e.rows, e.columns, e.firsts[rank], e.firsts[rank+1]-e.firsts[rank], e.entries)), nil
}

// exported is a rank's entries, merged.
type exported[T stencil.Number] struct {
	home          *mesh.Grid
	rows, columns int
	firsts        []int // each rank's first row, when numbered by rank, and then the number of rows
	entries       []op.Entry[T]
}

func export[T stencil.Number](a Operator[T], n Numbering) (*exported[T], error) {
	if n != Natural && n != ByRank {
		return nil, fmt.Errorf("there is no numbering %d", n)
	}
	m, err := inside(a)
	if err != nil {
		return nil, err
	}
	m.Home().Expect("operator and numbering", n)
	entries, err := m.List()
	if err != nil {
		return nil, err
	}
	codomain, domain := m.Spaces()
	rows, columns := op.Number(codomain), op.Number(domain)
	row, firsts := rows.ByRank()
	if n == ByRank {
		column, _ := columns.ByRank()
		for k, e := range entries {
			entries[k].Row, entries[k].Column = row(e.Row), column(e.Column)
		}
	}
	return &exported[T]{m.Home(), rows.Len(), columns.Len(), firsts, op.Merge(entries)}, nil
}

// makeConsecutive gives each rank the rows from its first up to the next rank's.
func (e *exported[T]) makeConsecutive() error {
	mine, err := op.Deliver(e.home.Comm(), e.entries, func(entry op.Entry[T]) int {
		rank, _ := slices.BinarySearch(e.firsts[1:], entry.Row+1)
		return rank
	})
	e.entries = op.Merge(slices.Concat(mine...))
	return err
}

// LocalValues returns the values at this rank's points: row-major, one field after another. It is local.
func LocalValues[T stencil.Number](v stencil.Vector[T]) ([]T, error) {
	var values []T
	err := visitOwned(op.Inner[T](v), mesh.Read, func(chunk []T) { values = append(values, chunk...) })
	if err != nil {
		return nil, wrap("LocalValues", err)
	}
	return values, nil
}

// SetLocalValues undoes [LocalValues]. It is local.
func SetLocalValues[T stencil.Number](v stencil.Vector[T], values []T) error {
	fields := op.Inner[T](v)
	if err := algebra.Match(fields, fields); err != nil {
		return wrap("SetLocalValues", err)
	}
	points := 0
	for _, f := range fields {
		points += f.Grid().Owned().Size().Count()
	}
	if len(values) != points {
		return wrap("SetLocalValues", fmt.Errorf("%d values for this rank's %d points", len(values), points))
	}
	return wrap("SetLocalValues", visitOwned(fields, mesh.Write, func(chunk []T) { values = values[copy(chunk, values):] }))
}

func visitOwned[T stencil.Number](v algebra.Vector[T], a mesh.Access, visit func(chunk []T)) error {
	err := algebra.Match(v, v)
	for i := 0; i < len(v) && err == nil; i++ {
		err = v[i].Visit(v[i].Grid().Owned(), a, func(_ geom.Box, values []T) error {
			visit(values)
			return nil
		})
	}
	return err
}
