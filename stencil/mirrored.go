package stencil

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Copies says which copies a [Mirrored] field makes without being asked.
type Copies int

// The implicit copies.
const (
	CopyNever Copies = 0                // none: the field starts as zeros
	CopyIn    Copies = 1                // from the slice, in NewMirrored
	CopyOut   Copies = 2                // to the slice, in Close
	CopyInOut        = CopyIn | CopyOut // both
)

// Mirrored is a field paired with a host slice of the rank's points. The two never share
// memory, on the CPU either: they agree only after a copy. Equations and operators take its Field.
type Mirrored[T Number] struct {
	*Field[T]
	host   []T
	copies Copies
	closed bool
}

// NewMirrored returns a field that mirrors host, which has a value for each point of [Grid.Owned], in order.
// On a GPU, any copies but CopyNever are the error ErrTransfer if the grid has [NoImplicitTransfers].
func NewMirrored[T Number](g *Grid, host []T, copies Copies, options ...FieldOption) (*Mirrored[T], error) {
	f, err := NewField[T](g, options...)
	if err != nil {
		return nil, wrap("NewMirrored", err)
	}
	m := &Mirrored[T]{Field: f, host: host} // without its copies, so that a failure leaves host alone
	switch points := g.Owned().Len(); {
	case len(host) != points:
		err = fmt.Errorf("%d values for the %d points that this rank owns", len(host), points)
	case copies&^CopyInOut != 0:
		err = fmt.Errorf("%d is not a value of Copies", copies)
	case copies != CopyNever:
		err = g.inner().Home().Implicit("a mirrored field would be copied at its creation or its Close", "pass CopyNever and call Upload and Download")
	}
	if err == nil && copies&CopyIn != 0 {
		err = m.copy(mesh.Write)
	}
	// The grid closes the youngest first, and so the mirror before its field.
	if err := g.inner().Home().Adopt(m, err); err != nil {
		return nil, wrap("NewMirrored", err)
	}
	m.copies = copies
	return m, nil
}

// Upload copies the slice to the field. It is local, and the slice may change once it returns.
func (m *Mirrored[T]) Upload() error { return wrap("Mirrored.Upload", m.copy(mesh.Write)) }

// Download waits for the field's present level, and copies it to the slice. It is local.
func (m *Mirrored[T]) Download() error { return wrap("Mirrored.Download", m.copy(mesh.Read)) }

func (m *Mirrored[T]) copy(a mesh.Access) error {
	if m == nil {
		return errNilMirror
	}
	return m.local(m.Grid().Owned(), a, m.host)
}

var errNilMirror = errors.New("the mirrored field is nil")

// Close copies the field to the slice if it has CopyOut, and frees it. Closing the grid does the same.
func (m *Mirrored[T]) Close() error {
	if m.field() == nil {
		return wrap("Mirrored.Close", errNilMirror)
	}
	err := m.inner().Usable()
	switch {
	case m.closed || errors.Is(err, mesh.ErrExchanging):
		return wrap("Mirrored.Close", err)
	case errors.Is(err, cuda.ErrClosed):
		err = fmt.Errorf("close the mirror and not its Field, which can no longer be copied back: %w", err)
	default:
		if m.copies&CopyOut != 0 {
			err = m.copy(mesh.Read)
		}
		if err = errors.Join(err, m.inner().Close()); errors.Is(err, mesh.ErrExchanging) { // of a joined patch
			return wrap("Mirrored.Close", err)
		}
	}
	m.closed = true
	return wrap("Mirrored.Close", errors.Join(err, m.Grid().inner().Home().Disown(m)))
}

// field returns nil for a nil mirror. The methods below would otherwise be promoted from Field, and panic on one.
func (m *Mirrored[T]) field() *Field[T] {
	if m == nil {
		return nil
	}
	return m.Field
}

// Grid is [Field.Grid].
func (m *Mirrored[T]) Grid() *Grid { return m.field().Grid() }

// Prev is [Field.Prev].
func (m *Mirrored[T]) Prev() *Field[T] { return m.field().Prev() }

// Fields is [Field.Fields].
func (m *Mirrored[T]) Fields() []*Field[T] { return m.field().Fields() }

// Fill is [Field.Fill].
func (m *Mirrored[T]) Fill(value func(index []int) T) error { return m.field().Fill(value) }

// Set is [Field.Set].
func (m *Mirrored[T]) Set(box Box, values []T) error { return m.field().Set(box, values) }

// Gather is [Field.Gather].
func (m *Mirrored[T]) Gather(box Box) ([]T, error) { return m.field().Gather(box) }

// Scatter is [Field.Scatter].
func (m *Mirrored[T]) Scatter(box Box, values []T) error { return m.field().Scatter(box, values) }

// ReadLocal is [Field.ReadLocal].
func (m *Mirrored[T]) ReadLocal(box Box, dst []T) error { return m.field().ReadLocal(box, dst) }

// WriteLocal is [Field.WriteLocal].
func (m *Mirrored[T]) WriteLocal(box Box, values []T) error { return m.field().WriteLocal(box, values) }
