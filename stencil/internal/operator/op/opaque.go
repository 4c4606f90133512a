package op

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Opaque is the part of a Core that can only be applied, and is never captured.
// Name says what it is, as in "a transform".
type Opaque[T mesh.Number] struct{ Name string }

// Stamp says that nothing replays.
func (Opaque[T]) Stamp() (int, bool) { return 0, false }

// Transposed fails.
func (o Opaque[T]) Transposed(bool) (*Matrix[T], error) {
	return nil, fmt.Errorf("%s has no transpose: %w", o.Name, errors.ErrUnsupported)
}

// Entries fails.
func (o Opaque[T]) Entries(func(int, int, T)) error {
	return fmt.Errorf("%s does not know its entries: %w", o.Name, errors.ErrUnsupported)
}

// Diagonal fails.
func (o Opaque[T]) Diagonal(algebra.Vector[T]) error {
	return fmt.Errorf("%s does not know its diagonal: %w", o.Name, errors.ErrUnsupported)
}

// Close does nothing.
func (Opaque[T]) Close() error { return nil }
