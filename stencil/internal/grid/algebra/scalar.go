package algebra

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Scalar is one cell with memory of its own. Its fields are unexported because stencil.Scalar has the same ones.
type Scalar[T mesh.Number] struct {
	grid   *mesh.Grid
	memory device.Array[complex128]
}

// NewScalar is local. The scalar can be freed even if there is an error.
func NewScalar[T mesh.Number](g *mesh.Grid) (s *Scalar[T], err error) {
	s = &Scalar[T]{grid: g}
	s.memory, err = device.NewArray[complex128](g.Device(), 1)
	return s, err
}

// Usable reports a scalar that is nil or freed.
func (s *Scalar[T]) Usable() error {
	switch {
	case s == nil || s.grid == nil:
		return errors.New("the scalar is nil")
	case !s.memory.Allocated():
		return fmt.Errorf("scalar: %w", cuda.ErrClosed)
	}
	return nil
}

// Grid returns the one that the scalar was made for.
func (s *Scalar[T]) Grid() *mesh.Grid { return s.grid }

// Memory returns its one element.
func (s *Scalar[T]) Memory() *device.Array[complex128] { return &s.memory }

// Free releases the memory.
func (s *Scalar[T]) Free() error { return s.memory.Free() }
