package op

import (
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Conjugated returns a view of m, with its entries conjugated if conjugate is set. Closing it leaves m open.
func Conjugated[T mesh.Number](m *Matrix[T], conjugate bool) (*Matrix[T], error) {
	err := m.Usable()
	if err != nil {
		return nil, err
	}
	c := &conjugated[T]{Parts: Parts[T]{Operands: []*Matrix[T]{m}}, m: m}
	if conjugate && elem.IsComplex[T]() {
		c.input, err = c.NewVector(m.domain)
	}
	return New(c, m.codomain, m.domain, err)
}

type conjugated[T mesh.Number] struct {
	Parts[T]
	m     *Matrix[T]
	input algebra.Vector[T] // conjugated; nil if the view changes nothing
}

// flip ends an operation that has left m's own result in v.
func (c *conjugated[T]) flip(q Queue, v algebra.Vector[T], err error) error {
	if err != nil || c.input == nil {
		return err
	}
	return algebra.Do(q.Stream, algebra.Conj, v, v)
}

func (c *conjugated[T]) Apply(q Queue, dst, src algebra.Vector[T]) error {
	if c.input != nil {
		if err := algebra.Do(q.Stream, algebra.Conj, c.input, src); err != nil {
			return err
		}
		src = c.input
	}
	return c.flip(q, dst, c.m.Apply(q, dst, src))
}

func (c *conjugated[T]) Transposed(conjugate bool) (*Matrix[T], error) {
	return c.m.Transposed(conjugate != (c.input != nil))
}

func (c *conjugated[T]) Entries(yield func(row, column int, value T)) error {
	return c.m.Entries(func(row, column int, value T) { yield(row, column, ConjIf(c.input != nil, value)) })
}

func (c *conjugated[T]) Diagonal(dst algebra.Vector[T]) error {
	return c.flip(Queue{Stream: c.m.Home().Stream()}, dst, c.m.Diagonal(dst))
}
