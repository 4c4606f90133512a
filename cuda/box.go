package cuda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/track"
)

// Window is a place in a row-major array of 1 to 3 axes.
type Window[T any] struct {
	Memory Memory[T]
	Shape  []int // of the whole array, which starts at the start of Memory
	At     []int // the index at which the box starts; nil for the first
}

// placed is a window checked against a box, with three axes.
type placed struct {
	array, box track.Span
	shape, at  [3]int
}

func widen(values []int, otherwise int) [3]int {
	wide := [3]int{otherwise, otherwise, otherwise}
	copy(wide[3-len(values):], values)
	return wide
}

func (w Window[T]) place(size []int) (p placed, err error) {
	v := *viewOf(w.Memory)
	switch {
	case v.Allocation == nil:
		return p, errNoMemory
	case len(w.Shape) != len(size) || w.At != nil && len(w.At) != len(size):
		return p, fmt.Errorf("the shape %v and the index %v do not have the axes of the size %v", w.Shape, w.At, size)
	}
	p = placed{array: v.Span, shape: widen(w.Shape, 1), at: widen(w.At, 0)}
	room, first, last := length(v), 0, 0
	for axis, n := range widen(size, 1) {
		extent, at := p.shape[axis], p.at[axis]
		if at < 0 || extent < 0 || n > extent-at {
			return p, fmt.Errorf("a box of %v at %v is not within the shape %v", size, w.At, w.Shape)
		}
		room, first, last = room/max(extent, 1), first*extent+at, last*extent+at+n-1
	}
	if room == 0 && !slices.Contains(w.Shape, 0) {
		return p, fmt.Errorf("%d elements do not hold the shape %v", length(v), w.Shape)
	}
	if slices.Contains(size, 0) {
		first, last = 0, -1
	}
	v, err = slice(v, first, last+1)
	p.box = v.Span
	return p, err
}

// CopyBox queues a strided copy of a box with the given size, in elements along
// each of 1 to 3 axes. The windows may be in one array if the boxes do not overlap.
func CopyBox[T any](s *Stream, dst, src Window[T], size ...int) error {
	if s == nil {
		return wrap("CopyBox", errNoStream)
	}
	if len(size) < 1 || len(size) > 3 || slices.Min(size) < 0 {
		return fmt.Errorf("cuda.CopyBox: the size %v is not 1 to 3 extents", size)
	}
	to, err1 := dst.place(size)
	from, err2 := src.place(size)
	if err := errors.Join(err1, err2); err != nil {
		return wrap("CopyBox", err)
	}
	n := widen(size, 1)
	apart := false
	for axis := range n {
		apart = apart || max(to.at[axis]-from.at[axis], from.at[axis]-to.at[axis]) >= n[axis]
	}
	if to.box.Overlaps(from.box) && (!apart || to.array.Offset != from.array.Offset || to.shape != from.shape) {
		return wrap("CopyBox", track.ErrOverlap)
	}
	if n[0]*n[1] == 1 {
		return wrap("CopyBox", s.t.Copy(to.box, from.box)) // one row, which may be longer than the largest pitch
	}
	elem := uint64(viewOf(dst.Memory).Elem.Size())
	return wrap("CopyBox", s.t.CopyBox(to.box, from.box, cu.Copy3D{
		DstPitch: elem * uint64(to.shape[2]), DstHeight: uint64(to.shape[1]),
		SrcPitch: elem * uint64(from.shape[2]), SrcHeight: uint64(from.shape[1]),
		WidthInBytes: elem * uint64(n[2]), Height: uint64(n[1]), Depth: uint64(n[0]),
	}))
}
