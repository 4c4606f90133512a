package band

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/rows"
)

// Rows returns those of a real matrix on one grid whose shifts are 1, and otherwise nil.
func (p *product[T]) Rows() *rows.Rows {
	shifted := func(a Axis) bool { return a.RowShift != 1 || a.ColumnShift != 1 }
	if p.rows != p.columns || elem.IsComplex[T]() || slices.ContainsFunc(p.Map[:], shifted) {
		return nil
	}
	r := &rows.Rows{Grid: p.rows, Single: elem.Size[T]() == 4, Stored: p.stack != nil}
	if r.Usable = p.rows.Usable; r.Stored {
		r.Arrays, r.Usable = stage.Arrays(p.stack), p.stack.Usable
	}
	g, partition := graph.Sparse{Graph: &graph.Graph{Single: r.Single}}, p.rows.Geometry().Partition
	entries := rows.Entries{}
	for slot, offset := range p.centred() {
		switch {
		case r.Stored && slot < p.skipped():
			entries[offset] = g.Load(0, p.skipped()-slot, graph.Everywhere).Shift(offset)
		case r.Stored:
			entries[offset] = g.Load(0, slot-p.skipped(), graph.Everywhere)
		case p.weights[slot] != 0:
			entries[offset] = rows.Within(g, partition, offset, g.Const(real(elem.Complex(p.weights[slot]))))
		}
	}
	r.Entries = rows.Tidy(g, partition, entries)
	return r
}

// centred returns each slot's column, counted from its row, where the shifts are 1.
func (m *Map) centred() []geom.Vec {
	return slices.Collect(geom.Box{Hi: m.Slots()}.Shift(m.First(geom.Vec{})).Points())
}

// Assemble returns the entries that an operator on one field has now, as a matrix with the least pads that hold them.
// It is collective.
func Assemble[T mesh.Number](m *op.Matrix[T]) (*Matrix[T], error) {
	codomain, domain := m.Spaces()
	if len(domain) != 1 || !slices.Equal(codomain, domain) {
		return nil, fmt.Errorf("a stencil matrix has one field and one grid, and this operator maps %d "+
			"fields of %v to %d of %v: %w",
			len(domain), domain, len(codomain), codomain, errors.ErrUnsupported)
	}
	g := domain[0]
	pads, fill, err := contentOf(m)
	if err != nil {
		return nil, err
	}
	columns, err := NewMap(g, g, pads, geom.Vec{1, 1, 1}, geom.Vec{1, 1, 1})
	if err != nil {
		return nil, err
	}
	a, err := New[T](g, g, columns, false)
	if err != nil {
		return nil, err
	}
	if err := fill(a); err != nil {
		return nil, errors.Join(err, a.Op.Close())
	}
	a.weighted, _ = m.Core().(op.Weighted[T])
	return a, nil
}

// Uneven implements op.Weighted, with the weights of the operator that the matrix was assembled from.
func (a *Matrix[T]) Uneven() bool { return a.weighted != nil && a.weighted.Uneven() }

// Weights implements op.Weighted.
func (a *Matrix[T]) Weights(dst algebra.Vector[T]) error { return a.weighted.Weights(dst) }

// Reassemble replaces the entries by those that an operator has now. It is collective.
func (a *Matrix[T]) Reassemble(m *op.Matrix[T]) error {
	pads, fill, err := contentOf(m)
	if err != nil {
		return err
	} else if have := a.First(geom.Vec{}).Neg(); have.Max(pads) != have {
		return errors.New("the operator has gained entries that lie farther from the diagonal")
	}
	return fill(a)
}

// mostSlots bounds the rows that are assembled from a list of entries, as a dense operator's would take all memory.
const mostSlots = 17 * 17 * 17

// contentOf returns how far an operator's entries lie from the diagonal, and what writes them to a matrix.
func contentOf[T mesh.Number](m *op.Matrix[T]) (pads geom.Vec, fill func(*Matrix[T]) error, err error) {
	if source, is := m.Core().(rows.Source); is {
		if r := source.Rows(); r != nil {
			store := func(a *Matrix[T]) error {
				return a.change(nil, func() error { return r.Store(a.stack, a.centred()...) })
			}
			return geom.ReachOf(rows.Offsets(r.Entries)).Depth, store, nil
		}
	}
	list, err := m.List()
	if err != nil {
		return pads, nil, err
	}
	list = op.Merge(list)
	g := m.Home()
	numbers, partition := op.Number(op.Space{g}), g.Geometry().Partition
	offsetOf := func(e op.Entry[T]) geom.Vec {
		_, row := numbers.Locate(e.Row)
		_, column := numbers.Locate(e.Column)
		offset := column.Sub(row)
		for axis, n := range partition.Periods() {
			if n > 0 { // the shorter way round
				offset[axis] -= geom.FloorDiv(offset[axis]+n/2, n) * n
			}
		}
		return offset
	}
	for _, e := range list {
		pads = pads.Max(offsetOf(e)).Max(offsetOf(e).Neg())
	}
	if err := mpi.Allreduce(g.Comm(), pads[:], pads[:], mpi.Max); err != nil {
		return pads, nil, err
	} else if slots := pads.Add(pads).Add(geom.Vec{1, 1, 1}).Count(); slots > mostSlots {
		return pads, nil, fmt.Errorf("the operator is no stencil: its entries lie up to %v points from the diagonal: %w",
			geom.Narrow(pads, g.Geometry().Axes), errors.ErrUnsupported)
	}
	return pads, func(a *Matrix[T]) error {
		left := list // the rows come in order
		return a.Set(nil, g.Owned(), func(row, column geom.Vec, _ int) (value T) {
			number := numbers.Of(0, row)
			for len(left) > 0 && left[0].Row < number {
				left = left[1:]
			}
			target := op.Entry[T]{Row: number, Column: geom.Wrapped(column, partition.Shape)}
			for i := 0; i < len(left) && left[i].Row == number; i++ {
				if left[i].Column == target.Column && offsetOf(target) == column.Sub(row) {
					value = left[i].Value
				}
			}
			return value
		})
	}, nil
}
