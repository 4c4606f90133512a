package mpi

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sort"

	"github.com/halogo/halogo/internal/elem"
)

// attachment is a buffer in a window. One that is not dynamic has a single one, at the offset 0.
type attachment struct {
	memory
	offset int // in elements
}

// NewDynamicWindow returns a window for elements of type T that has no memory yet. Each rank adds and removes buffers
// by itself, with [Attach] and [Window.Detach]. It is collective.
func NewDynamicWindow[T any](c *Comm) (*Window, error) {
	k := named("NewDynamicWindow")
	k.elem = reflect.TypeFor[T]()
	k.refusal = elem.Check(k.elem)
	w, err := c.newWindow(k, 0)
	if err != nil {
		return nil, err
	}
	w.dynamic = true
	w.open()
	return w, nil
}

var errNotDynamic = errors.New("the window's memory is fixed: make one with NewDynamicWindow")

// Attach adds buf to this rank's part of a dynamic window, and returns the offset of its first element, which the
// program tells the ranks that are to access it. The buffer must last until [Window.Detach] or [Window.Close]. No
// offset is used twice, so an access that outlives its buffer, or overruns it, fails. It is local.
func Attach[B Buffer](w *Window, buf B) (offset int, err error) {
	m, err := memoryOf(buf)
	if err == nil {
		offset, err = w.attach(m)
	}
	return offset, wrap("Attach", err)
}

func (w *Window) attach(m memory) (offset int, err error) {
	switch err := w.usable(); {
	case err != nil:
		return 0, err
	case !w.dynamic:
		return 0, errNotDynamic
	case m.Elem != w.elem:
		return 0, fmt.Errorf("the window holds %v, and not %v", w.elem, m.Elem)
	}
	if err := w.comm.session.admit(m, writes); err != nil {
		return 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	offset = w.lastOffset + 1 // the gap keeps both 0 and the element after a buffer out of the window
	if m.len() > w.offsets()-offset {
		return 0, errors.New("the window has used all its offsets: make a new one")
	}
	w.attached = append(w.attached, attachment{m, offset})
	w.lastOffset = offset + m.len()
	return offset, nil
}

// Detach removes the buffer for which [Attach] returned the offset. No access touches it afterwards, so end those that
// are meant for it first, as a [Window.Fence] does. It is local.
func (w *Window) Detach(offset int) error { return wrap("Window.Detach", w.detach(offset)) }

func (w *Window) detach(offset int) error {
	if err := w.usable(); err != nil {
		return err
	}
	if !w.dynamic {
		return errNotDynamic
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	i := w.lastUpTo(offset)
	if i < 0 || w.attached[i].offset != offset {
		return fmt.Errorf("no buffer is attached at the offset %d: pass what Attach returned on this rank, once", offset)
	}
	w.attached = slices.Delete(w.attached, i, i+1)
	return nil
}

// offsets returns how many elements a slip can address.
func (w *Window) offsets() int { return math.MaxInt / int(w.elem.Size()) }

// lastUpTo returns the index of the last buffer that starts at or before an offset, or -1. The caller holds the lock.
func (w *Window) lastUpTo(offset int) int {
	return sort.Search(len(w.attached), func(i int) bool { return w.attached[i].offset > offset }) - 1
}

// locate returns so many bytes of this rank's part, from a byte on. The caller holds the lock.
func (w *Window) locate(start, bytes int) (memory, error) {
	size := int(w.elem.Size())
	if i := w.lastUpTo(start / size); i >= 0 {
		a := w.attached[i]
		if at := start - a.offset*size; bytes <= a.Length-at {
			return a.bytes(at, bytes), nil
		}
	}
	return memory{}, errNotAttached(bytes/size, start/size)
}

func errNotAttached(count, offset int) error {
	return fmt.Errorf("%d elements from element %d on do not lie in one attached buffer: "+
		"count from the offset that Attach returned on the target", count, offset)
}

// exposes reports whether the window has some of m.
func (w *Window) exposes(m memory) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.attached, func(a attachment) bool { return a.overlaps(m) })
}
