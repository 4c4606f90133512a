package cuda

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/track"
)

// Memory is a *[Buffer] or a *[Pinned] with elements of type T.
type Memory[T any] interface {
	Len() int
	typed(*T) *track.View
}

// handle lets package mpi reach a buffer's tracker.
type handle = track.Handle

var errNoMemory = errors.New("the buffer is nil or was not made by Alloc or AllocPinned")

// noView stands for nil memory.
var noView track.View

func viewOf[T any](m Memory[T]) *track.View {
	if m == nil {
		return &noView
	}
	return m.typed(nil)
}

// owner says what closing memory does.
type owner int

const (
	ownedHere owner = iota
	ownedByParent
	ownedElsewhere
)

// allocate gets room for n elements from a function that takes the bytes.
func allocate[T any](n int, get func(bytes int) (*track.Allocation, error)) (track.View, error) {
	t := reflect.TypeFor[T]()
	if err := elem.Check(t); err != nil {
		return track.View{}, err
	}
	switch size := int(t.Size()); {
	case n < 0:
		return track.View{}, fmt.Errorf("the length %d is negative", n)
	case n > math.MaxInt/size:
		return track.View{}, fmt.Errorf("%w: %d elements of %v exceed the address space", ErrOutOfMemory, n, t)
	default:
		a, err := get(n * size)
		if err != nil {
			return track.View{}, err
		}
		track.Opened(a, fmt.Sprintf("a %s of %d %v", a.Kind, n, t))
		return track.View{Span: a.Whole(), Elem: t}, nil
	}
}

func length(v track.View) int {
	if v.Allocation == nil {
		return 0
	}
	return v.Length / int(v.Elem.Size())
}

func slice(v track.View, lo, hi int) (track.View, error) {
	if v.Allocation == nil {
		return v, errNoMemory
	}
	if lo < 0 || hi < lo || hi > length(v) {
		return v, fmt.Errorf("[%d:%d] is out of range for %d elements", lo, hi, length(v))
	}
	size := int(v.Elem.Size())
	v.Offset, v.Length = v.Offset+lo*size, (hi-lo)*size
	return v, nil
}

func free(v track.View, o owner) error {
	switch {
	case v.Allocation == nil:
		return errNoMemory
	case o == ownedByParent:
		return errors.New("a slice or a module's variable owns no memory: close its parent")
	case o == ownedElsewhere:
		return v.Allocation.Close(func() error { return nil })
	}
	return v.Allocation.Free()
}

// usable checks the arguments that every copy has.
func usable(s *Stream, v track.View, n int) error {
	switch {
	case s == nil:
		return errNoStream
	case v.Allocation == nil:
		return errNoMemory
	case length(v) != n:
		return fmt.Errorf("lengths differ: %d and %d elements", length(v), n)
	}
	return nil
}

// Copy queues a copy of src to dst, which has the same length and does not
// overlap it. Either may be on any device.
func Copy[T any](s *Stream, dst, src Memory[T]) error {
	to, from := *viewOf(dst), *viewOf(src)
	if from.Allocation == nil {
		return wrap("Copy", errNoMemory)
	}
	if err := usable(s, to, length(from)); err != nil {
		return wrap("Copy", err)
	}
	return wrap("Copy", s.t.Copy(to.Span, from.Span))
}

func transfer[T any](s *Stream, v track.View, host []T, upload bool) error {
	if err := usable(s, v, len(host)); err != nil {
		return err
	}
	return s.t.Transfer(track.Use{Span: v.Span, Writes: upload}, unsafe.Pointer(unsafe.SliceData(host)))
}
