package track

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
)

// Kind says what an allocation is.
type Kind string

// The kinds. A module has no bytes: its launches read it, so that it outlives them.
const (
	DeviceMemory Kind = "device buffer"
	PinnedMemory Kind = "pinned buffer"
	Module       Kind = "module"
)

// Allocation is a resource whose uses are ordered as a whole.
type Allocation struct {
	Device  *Device
	Kind    Kind
	Address uintptr
	Size    int

	id uint64

	mu      sync.Mutex
	entries []entry
	holds   []Hold
	eager   bool
	closed  bool
}

// entry is what one stream has done to an allocation. Zero means nothing that still matters.
type entry struct {
	stream      *Stream
	last, write uint64 // numbers of the last use of either kind, and of the last write
	own         mark   // recorded right after the last use, if the allocation is eager
}

var lastID atomic.Uint64

// New starts tracking a resource. Pinned memory is eager, since it exists for the host to wait on.
func New(d *Device, kind Kind, address uintptr, size int) *Allocation {
	return &Allocation{Device: d, Kind: kind, Address: address, Size: size, id: lastID.Add(1), eager: kind == PinnedMemory}
}

// MakeEager has every later use record an event at once.
func (a *Allocation) MakeEager() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.eager = true
}

// conflicts appends what a use on stream s (nil for the host) must follow.
func (a *Allocation) conflicts(deps []dependency, s *Stream, writes bool) ([]dependency, error) {
	for _, e := range a.entries {
		if e.stream == s {
			continue
		}
		seq := e.write
		if writes {
			seq = e.last
		}
		var err error
		if deps, err = e.stream.cover(deps, seq, e.own); err != nil {
			return nil, err
		}
	}
	return deps, nil
}

// note records that the operation just issued on s uses the allocation.
func (a *Allocation) note(s *Stream, writes bool) {
	e := a.entry(s)
	if writes {
		for i := range a.entries { // the write follows them all, so it stands for them
			a.entries[i].last, a.entries[i].write = 0, 0
		}
		e.write = s.issued
	}
	e.last = s.issued
}

func (a *Allocation) entry(s *Stream) *entry {
	for i := range a.entries {
		if a.entries[i].stream == s {
			return &a.entries[i]
		}
	}
	for i := range a.entries {
		if e := &a.entries[i]; e.stream.done.Load() >= e.last {
			e.stream.Device.giveBack(&e.own)
			*e = entry{stream: s}
			return e
		}
	}
	a.entries = append(a.entries, entry{stream: s})
	return &a.entries[len(a.entries)-1]
}

// Close refuses further uses, waits for the last ones and calls free.
func (a *Allocation) Close(free func() error) error {
	var room [4]dependency
	a.mu.Lock()
	if err := (Use{Span: a.Whole(), Writes: true}).available(); err != nil {
		a.mu.Unlock()
		return err
	}
	a.closed = true
	deps, err := a.conflicts(room[:0], nil, true)
	a.mu.Unlock()
	if err == nil {
		err = await(deps)
	}

	a.mu.Lock()
	for i := range a.entries {
		a.entries[i].stream.Device.giveBack(&a.entries[i].own)
	}
	a.entries = nil
	a.mu.Unlock()
	if freed := free(); err == nil {
		err = freed
	}
	return err
}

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

// available checks, under the allocation's lock, that the use may start.
func (u Use) available() error {
	a := u.Allocation
	if a.closed {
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
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := u.available(); err != nil {
		return Hold{}, err
	}
	h := Hold{u, owner}
	a.holds = append(a.holds, h)
	return h, nil
}

// Await blocks until the device has finished every use that conflicts with the hold.
func (h Hold) Await() error {
	var room [4]dependency
	a := h.Allocation
	a.mu.Lock()
	deps, err := a.conflicts(room[:0], nil, h.Writes)
	a.mu.Unlock()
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
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.Index(a.holds, h); i >= 0 {
		a.holds = slices.Delete(a.holds, i, i+1)
	}
}

// View is a span of elements. The public buffer types embed it through
// Handle, which lets other packages of this module reach it and users not.
type View struct {
	Span
	Elem reflect.Type
}

// Handle hides a View.
type Handle struct{ v View }

// Hide wraps v.
func Hide(v View) Handle { return Handle{v} }

func (h *Handle) view() *View { return &h.v }

// Viewer is a type that embeds Handle.
type Viewer interface{ view() *View }

// Reveal returns the view that m hides.
func Reveal(m Viewer) View { return *m.view() }
