package track

import (
	"errors"
	"fmt"
	"slices"
)

// Span is a range of an allocation's bytes.
type Span struct {
	Allocation     *Allocation
	Offset, Length int
}

// Whole returns the span of all the bytes.
func (a *Allocation) Whole() Span { return Span{a, 0, a.Size} }

// Address returns where the span starts.
func (s Span) Address() uintptr { return s.Allocation.Address + uintptr(s.Offset) }

// Overlaps reports whether the spans share a byte.
func (s Span) Overlaps(o Span) bool {
	return s.Allocation == o.Allocation && max(s.Offset, o.Offset) < min(s.Offset+s.Length, o.Offset+o.Length)
}

// changes reports whether the use is ordered as a write. Any use of a module's
// variable is, because the launches, which count as reads, may write it.
func (u Use) changes() bool { return u.Writes || u.Offset != 0 && u.Allocation.Kind == Module }

// available checks, under the allocation's lock, that the use may start.
func (u Use) available(kept bool) error {
	a := u.Allocation
	if a.closed && !kept {
		return fmt.Errorf("%s: %w", a.Kind, ErrClosed)
	}
	for _, h := range a.holds {
		if (u.Writes || h.Writes) && u.Overlaps(h.Span) {
			return fmt.Errorf("%w: %s holds bytes %d to %d of this %s; let it finish first",
				ErrBusy, h.owner, h.Offset, h.Offset+h.Length, a.Kind)
		}
	}
	return nil
}

// Hold is a use by the host or by MPI. Until Release, any overlapping use is
// an error unless both only read.
type Hold struct {
	Use
	owner string
}

// Hold reserves the bytes for owner, which error messages name.
func (u Use) Hold(owner string) (Hold, error) {
	a := u.Allocation
	a.lock()
	defer a.unlock()
	if err := u.available(false); err != nil {
		return Hold{}, err
	}
	for _, written := range a.captures {
		if written || u.Writes {
			return Hold{}, fmt.Errorf("%s of a %s that is being captured: %w", owner, a.Kind, ErrCapturing)
		}
	}
	h := Hold{u, owner}
	a.holds = append(a.holds, h)
	return h, nil
}

// Await blocks until the device has finished every use that conflicts with the hold.
func (h Hold) Await() error {
	var room [4]dependency
	a := h.Allocation
	a.lock()
	deps, err := a.conflicts(room[:0], nil, h.changes())
	a.unlock()
	if err != nil {
		return err
	}
	return await(deps)
}

// Release ends the hold. On the zero Hold it does nothing.
func (h Hold) Release() {
	a := h.Allocation
	if a == nil {
		return
	}
	a.lock()
	defer a.unlock()
	if i := slices.Index(a.holds, h); i >= 0 {
		a.holds = slices.Delete(a.holds, i, i+1)
	}
}

// Lend orders the stream for the uses, and calls f, which queues work on it.
// No lock is held meanwhile, so that f may call back: holds keep others off.
func (s *Stream) Lend(uses []Use, f func() error) (err error) {
	if err := s.Touch(uses...); err != nil {
		return err
	}
	var holds []Hold
	defer func() {
		for _, h := range holds {
			h.Release()
		}
		err = errors.Join(err, s.Touch(uses...)) // this one covers f's work
	}()
	for _, u := range uses {
		if s.capture == nil { // a capture keeps the memory alive itself, and does not touch it yet
			h := Hold{u, "a call of Lend"}
			u.Allocation.lock()
			u.Allocation.holds, holds = append(u.Allocation.holds, h), append(holds, h)
			u.Allocation.unlock()
		}
	}
	return f()
}
