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
	home   *mesh.Home
	due    mesh.Due
	memory device.Array[complex128]
}

// NewScalar is local. The scalar can be freed even if there is an error.
func NewScalar[T mesh.Number](h *mesh.Home) (s *Scalar[T], err error) {
	s = &Scalar[T]{home: h}
	s.memory, err = device.NewArray[complex128](h.Device, 1)
	return s, err
}

// Usable reports a scalar that is nil or freed.
func (s *Scalar[T]) Usable() error {
	switch {
	case s == nil || s.home == nil:
		return errors.New("the scalar is nil")
	case !s.memory.Allocated():
		return fmt.Errorf("scalar: %w", cuda.ErrClosed)
	}
	return s.due.Settle()
}

// Home returns the one that the scalar was made in.
func (s *Scalar[T]) Home() *mesh.Home { return s.home }

// Due returns what its next use waits for.
func (s *Scalar[T]) Due() *mesh.Due { return &s.due }

// Cell returns it as the argument of a kernel.
func (s *Scalar[T]) Cell() Cell { return At(&s.memory, 0) }

// Memory returns its one element.
func (s *Scalar[T]) Memory() *device.Array[complex128] { return &s.memory }

// Free releases the memory.
func (s *Scalar[T]) Free() error { return s.memory.Free() }

// scalarReel is a mesh.Reel.
type scalarReel struct {
	home   *mesh.Home
	of     Cell
	frames device.Array[complex128]
}

// NewReel returns room for n values of a scalar.
func NewReel(h *mesh.Home, of Cell, n int) (_ mesh.Reel, err error) {
	r := &scalarReel{home: h, of: of}
	r.frames, err = device.NewArray[complex128](h.Device, n)
	return r, err
}

// Assign sets one scalar to another, or to a [Number].
func Assign(h *mesh.Home, to, from Cell) error {
	return Run[complex128](Shared(h), h.Device.Stream(), SetScalar, to, from)
}

func (*scalarReel) Begin(int) error        { return nil }
func (r *scalarReel) Save(frame int) error { return Assign(r.home, At(&r.frames, frame), r.of) }
func (r *scalarReel) Load(frame int) error { return Assign(r.home, r.of, At(&r.frames, frame)) }
func (r *scalarReel) Close() error         { return r.frames.Free() }
