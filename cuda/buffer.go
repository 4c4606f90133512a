package cuda

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/internal/track"
)

// Buffer is an array in a device's memory. T is a number type, or an array or
// struct of them.
type Buffer[T any] struct {
	handle
	isSlice bool
}

// Alloc returns a buffer of n elements on the stream's device, zeroed there.
func Alloc[T any](s *Stream, n int) (*Buffer[T], error) {
	if s == nil {
		return nil, wrap("Alloc", errNoStream)
	}
	v, err := allocate[T](s.device, track.DeviceMemory, n)
	if errors.Is(err, ErrOutOfMemory) {
		if free, e := s.device.FreeBytes(); e == nil {
			err = fmt.Errorf("%w; %d of the %d bytes of %s are free", err, free, s.device.props.MemoryBytes, s.device.props.Name)
		}
	}
	if err != nil {
		return nil, wrap("Alloc", err)
	}
	d := s.device.t
	err = s.t.Enqueue([]track.Use{{Span: v.Span, Writes: true}}, func() error {
		if n == 0 {
			return nil
		}
		return d.Lib.Check("cuMemsetD8Async", d.Lib.MemsetD8Async(d.Ctx, v.Address(), 0, uint64(v.Length), s.t.Handle))
	})
	if err != nil {
		return nil, wrap("Alloc", errors.Join(err, v.Allocation.Free()))
	}
	return &Buffer[T]{handle: track.Hide(v)}, nil
}

func (b *Buffer[T]) typed(T) track.View { return b.span() }

func (b *Buffer[T]) span() track.View {
	if b == nil {
		return track.View{}
	}
	return track.Reveal(&b.handle)
}

// Len returns the number of elements.
func (b *Buffer[T]) Len() int { return length(b.span()) }

// Slice returns the elements from lo up to hi. They share b's memory, ordering and lifetime.
func (b *Buffer[T]) Slice(lo, hi int) (*Buffer[T], error) {
	v, err := slice(b.span(), lo, hi)
	if err != nil {
		return nil, wrap("Buffer.Slice", err)
	}
	return &Buffer[T]{handle: track.Hide(v), isSlice: true}, nil
}

// Upload copies src, of the same length, into b and waits for the stream. To
// copy without waiting, use [Copy] from [Pinned] memory.
func (b *Buffer[T]) Upload(s *Stream, src []T) error {
	return wrap("Buffer.Upload", transfer(s, b.span(), src, true))
}

// Download copies b into dst, of the same length, and waits for the stream.
func (b *Buffer[T]) Download(s *Stream, dst []T) error {
	return wrap("Buffer.Download", transfer(s, b.span(), dst, false))
}

// Close waits for the buffer's last use and frees it.
func (b *Buffer[T]) Close() error { return wrap("Buffer.Close", free(b.span(), b != nil && b.isSlice)) }
