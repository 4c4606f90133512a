// Package lazy holds the operators that store no entries of their own: they refer to fields and to other operators.
package lazy

import (
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

var multiplyConj = algebra.Define("vector_multiply_conj", `func(z, x, y vector) { z = conj(x)*y }`)

// Identity returns the identity on a space.
func Identity[T mesh.Number](s op.Space) (*op.Matrix[T], error) {
	if err := op.CheckSpaces(s); err != nil {
		return nil, err
	}
	return op.New(&identity[T]{space: slices.Clone(s)}, s, s, nil)
}

type identity[T mesh.Number] struct {
	op.Parts[T]
	space op.Space
}

func (*identity[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	return algebra.Do(q.Stream, algebra.Copy, dst, src)
}

func (*identity[T]) Add(q op.Queue, dst, src algebra.Vector[T]) error {
	return algebra.Do(q.Stream, algebra.Axpy, dst, 1, src)
}

func (i *identity[T]) Transposed(bool) (*op.Matrix[T], error) { return Identity[T](i.space) }

func (i *identity[T]) Entries(yield func(row, column int, value T)) error {
	numbers := op.Number(i.space)
	for field, g := range i.space {
		for at := range g.Owned().Points() {
			yield(numbers.Of(field, at), numbers.Of(field, at), 1)
		}
	}
	return nil
}

func (*identity[T]) Diagonal(dst algebra.Vector[T]) error {
	return algebra.Do(streamOf(dst), algebra.Fill, dst, 1)
}

// Diagonal returns the matrix with d, or its conjugate, on the diagonal.
func Diagonal[T mesh.Number](d algebra.Vector[T], conjugate bool) (*op.Matrix[T], error) {
	if err := algebra.Match(d, d); err != nil {
		return nil, err
	}
	core := &diagonal[T]{values: d, conjugate: conjugate && elem.IsComplex[T]()}
	for _, f := range d {
		core.space = append(core.space, f.Grid())
	}
	return op.New(core, core.space, core.space, core.usable())
}

type diagonal[T mesh.Number] struct {
	space     op.Space
	values    algebra.Vector[T]
	conjugate bool
}

func (d *diagonal[T]) usable() error { return op.Check("diagonal", d.values, d.space) }

func (d *diagonal[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	if err := d.usable(); err != nil {
		return err
	}
	pass := algebra.Multiply
	if d.conjugate {
		pass = multiplyConj
	}
	return algebra.Do(q.Stream, pass, dst, d.values, src)
}

func (d *diagonal[T]) Reads(f *mesh.Field[T]) bool { return slices.Contains(d.values, f) }

func (d *diagonal[T]) Stamp() (int, bool) { return op.Stamps(d.values), d.usable() == nil }

func (d *diagonal[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	return Diagonal(d.values, d.conjugate != conjugate)
}

func (d *diagonal[T]) Entries(yield func(row, column int, value T)) error {
	return op.VisitPoints(d.space, d.values, mesh.Read, func(n int, v *T) { yield(n, n, op.ConjIf(d.conjugate, *v)) })
}

func (d *diagonal[T]) Diagonal(dst algebra.Vector[T]) error {
	pass := algebra.Copy
	if d.conjugate {
		pass = algebra.Conj
	}
	return algebra.Do(streamOf(dst), pass, dst, d.values)
}

func (d *diagonal[T]) Close() error { return nil }

func streamOf[T mesh.Number](v algebra.Vector[T]) *cuda.Stream { return v[0].Grid().Stream() }
