package op

import (
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// StandIn replaces an input with edges or joins, whose exchange would fill ghosts beyond the grid and involve other fields.
type StandIn[T mesh.Number] struct{ own algebra.Vector[T] }

// For returns a plain field with the values of x and room for ghosts: x itself, if that will do. It is collective.
func (s *StandIn[T]) For(q Queue, x *mesh.Field[T], depth geom.Vec) (_ *mesh.Field[T], err error) {
	if x.Plain() || depth == (geom.Vec{}) {
		return x, x.Deepen(depth)
	}
	if s.own == nil {
		if s.own, err = NewVector[T](Space{x.Grid()}); err != nil {
			return nil, err
		}
	}
	if err := s.own[0].Deepen(depth); err != nil {
		return nil, err
	}
	return s.own[0], algebra.Do(q.Stream, algebra.Copy, s.own, algebra.Vector[T]{x})
}

// Close frees the copy.
func (s *StandIn[T]) Close() error { return Release(s.own...) }
