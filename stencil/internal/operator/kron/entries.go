package kron

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// row returns a row of the factor on an axis.
func (t *term[T]) row(axis, i int) (columns []int, values []T) {
	m := t.whole[axis]
	if m == nil {
		return []int{i}, []T{1}
	}
	return m.Indices[m.Starts[i]:m.Starts[i+1]], m.Values[m.Starts[i]:m.Starts[i+1]]
}

func (s *sum[T]) Entries(yield func(row, column int, value T)) error {
	rows, columns := s.codomain.Geometry().Shape.Dense(), s.domain.Geometry().Shape.Dense()
	for at := range s.codomain.Owned().Points() {
		for _, t := range s.terms {
			var indices [3][]int
			var values [3][]T
			for axis, i := range at {
				indices[axis], values[axis] = t.row(axis, i)
			}
			for k := range (geom.Box{Hi: geom.Vec{len(values[0]), len(values[1]), len(values[2])}}).Points() {
				column := geom.Vec{indices[0][k[0]], indices[1][k[1]], indices[2][k[2]]}
				yield(at.Dot(rows), column.Dot(columns), values[0][k[0]]*values[1][k[1]]*values[2][k[2]])
			}
		}
	}
	return nil
}

// Diagonal multiplies ones by the factors' diagonals, so that only those go to the device.
func (s *sum[T]) Diagonal(dst algebra.Vector[T]) error {
	diagonals, err := s.changed(func(m *op.CSR[T], entries []op.Entry[T]) *op.CSR[T] {
		entries = slices.DeleteFunc(entries, func(e op.Entry[T]) bool { return e.Row != e.Column })
		return op.Compress(m.Rows, m.Rows, 0, m.Rows, entries)
	})
	if err != nil {
		return err
	}
	ones, err := op.NewVector[T](op.Space{s.domain})
	if err == nil {
		err = algebra.Do(s.domain.Stream(), algebra.Fill, ones, 1)
	}
	if err == nil {
		err = diagonals.Apply(op.Queue{Stream: s.domain.Stream()}, dst, ones)
	}
	return errors.Join(err, op.Release(ones...), diagonals.Close())
}

func (s *sum[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	return s.changed(func(m *op.CSR[T], entries []op.Entry[T]) *op.CSR[T] {
		return op.Compress(m.Columns, m.Rows, 0, m.Columns, op.Transpose(entries, conjugate))
	})
}

// changed returns the sum from the codomain to the domain that has other factors.
func (s *sum[T]) changed(factor func(*op.CSR[T], []op.Entry[T]) *op.CSR[T]) (*op.Matrix[T], error) {
	terms := make([][]*op.CSR[T], len(s.terms))
	for n, t := range s.terms {
		terms[n] = geom.Narrow(t.whole, s.domain.Geometry().Axes)
		for i, m := range terms[n] {
			if m == nil {
				continue
			}
			entries, err := m.Whole(m.Rows, m.Columns)
			if err != nil {
				return nil, err
			}
			terms[n][i] = factor(m, entries)
		}
	}
	return New(s.domain, s.codomain, terms)
}
