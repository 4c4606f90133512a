package fd

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// History keeps a field's values at many steps, to be read again in any order.
// Its methods are local, and only Sync and Close make the host wait for a GPU.
// It serves one goroutine at a time.
type History[T stencil.Number] struct {
	field        *mesh.Field[T]
	steps, every int
	saved        []bool // by frame
	frames       mesh.Frames[T]
	placement    Placement
	reason       string
	closed       bool
}

// HistoryOption changes a new history.
type HistoryOption func(*historySettings)

type historySettings struct {
	every     int
	placement Placement
	limit     int64
}

// SaveEvery keeps only the steps that are multiples of k. The default is 1.
func SaveEvery(k int) HistoryOption { return func(s *historySettings) { s.every = k } }

// NewHistory returns room for u at the steps from 0 up to steps. It takes all its memory
// now; if that does not fit, the error matches cuda.ErrOutOfMemory. It is collective, but each
// rank decides for itself where its part lives, and may have a [Keep] and a [DeviceLimit] of its own.
func NewHistory[T stencil.Number](u *stencil.Field[T], steps int, options ...HistoryOption) (*History[T], error) {
	f := (*mesh.Field[T])(u)
	if err := f.Usable(); err != nil {
		return nil, wrap("NewHistory", err)
	}
	s := historySettings{every: 1, limit: noDeviceLimit}
	g := f.Grid()
	err := api.Apply(&s, options)
	if err := mpi.Agree(g.Comm(), err); err != nil {
		return nil, wrap("NewHistory", err)
	}
	if err := mesh.SameEverywhere(g.Comm(), "histories", fmt.Sprintf("%d steps, every %d, of %s", steps, s.every, f.Name())); err != nil {
		return nil, wrap("NewHistory", err)
	}
	if steps < 1 || s.every < 1 {
		return nil, fmt.Errorf("fd.NewHistory: the steps, %d, and SaveEvery, %d, must both be positive", steps, s.every)
	}
	h, frames := &History[T]{field: f, steps: steps, every: s.every}, (steps-1)/s.every+1
	if err := g.Home().Adopt(h, h.place(frames, s)); err != nil {
		return nil, wrap("NewHistory", err)
	}
	h.saved = make([]bool, frames)
	return h, nil
}

// Save keeps the field's present values as those of step, in place of any earlier
// ones. It does nothing at a step that [SaveEvery] skips, so a loop may call it at each.
func (h *History[T]) Save(step int) error {
	if h == nil {
		return wrap("History.Save", errNilHistory)
	}
	err := h.check(step, h.field)
	if err == nil && step%h.every == 0 {
		err = h.frames.Save(step/h.every, h.field)
		h.saved[step/h.every] = err == nil
	}
	return wrap("History.Save", err)
}

// Has reports whether step has been saved.
func (h *History[T]) Has(step int) bool {
	return h != nil && !h.closed && step >= 0 && step < h.steps && step%h.every == 0 && h.saved[step/h.every]
}

// Load sets dst, which is any field of the same grid, to the values saved at step.
// A streamed history then fetches the steps that come next in the direction of reading.
func (h *History[T]) Load(step int, dst *stencil.Field[T]) error {
	f := (*mesh.Field[T])(dst)
	err := h.check(step, f)
	switch {
	case err != nil:
	case f.Grid() != h.field.Grid():
		err = errors.New("the field is on another grid than the history")
	case step%h.every != 0:
		err = fmt.Errorf("step %d was never saved: the history keeps the multiples of %d", step, h.every)
	case !h.Has(step):
		err = fmt.Errorf("step %d was never saved", step)
	default:
		err = h.frames.Load(step/h.every, f)
	}
	return wrap("History.Load", err)
}

var errNilHistory = errors.New("the history is nil")

func (h *History[T]) check(step int, f *mesh.Field[T]) error {
	switch {
	case h == nil:
		return errNilHistory
	case h.closed:
		return cuda.ErrClosed
	case step < 0 || step >= h.steps:
		return fmt.Errorf("step %d is out of range: the history has the steps 0 to %d", step, h.steps-1)
	}
	return f.Usable()
}

// Sync waits for the copies between host and device that are under way. Results need no Sync; timing does.
func (h *History[T]) Sync() error {
	if h == nil {
		return wrap("History.Sync", errNilHistory)
	} else if h.closed {
		return wrap("History.Sync", cuda.ErrClosed)
	}
	return wrap("History.Sync", h.frames.Sync())
}

// Close frees the history. The field stays.
func (h *History[T]) Close() error {
	if h == nil {
		return wrap("History.Close", errNilHistory)
	}
	err := h.field.Grid().Home().Disown(h)
	if h.closed = true; err == nil && h.frames != nil {
		err = h.frames.Close()
	}
	return wrap("History.Close", err)
}
