package mpi

import (
	"errors"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/offheap"
	"github.com/halogo/halogo/internal/track"
)

// access is what MPI does to a buffer.
type access uint8

const (
	reads    access = 1 << iota
	writes          // the bytes that the end of the loan counts
	computes        // MPI works on the values, which CUDA-aware libraries cannot be trusted to do on a device
	apart           // on a copy, so that the buffer keeps its values until the end of the loan; with computes
	later           // a download need not have ended before a call of ready
)

// holder is how errors name what holds memory here.
const holder = "a pending MPI call"

// loan is memory lent to MPI for one operation.
type loan struct {
	region
	session *session
	access  access
	listed  lentSlice  // in the session's slices, unless it is empty
	hold    track.Hold // on the user's pinned or device memory
	stage   track.Hold // on the pinned memory that stands in for device memory, if any
	own     []byte     // the user's host memory, if the copy stands in for it
	copy    []byte
}

// begin makes m ready for MPI: it waits for the device, and stages the bytes if
// need be. Every buffer of every call passes through here.
func (l *loan) begin(s *session, m *memory, a access) (err error) {
	l.session, l.access, l.region = s, a, region{bytes: m.Length}
	if m.Allocation != nil {
		err = l.beginTracked(*m)
	} else if m.Length > 0 {
		err = l.beginSlice(m)
	}
	if err != nil {
		return errors.Join(err, l.end(0))
	}
	return nil
}

func (m *memory) listing(a access) lentSlice {
	return lentSlice{region{uintptr(m.host), m.Length}, a&writes != 0}
}

func (l *loan) beginSlice(m *memory) error {
	listing := m.listing(l.access)
	if err := l.session.slices.add(listing); err != nil {
		return err
	}
	l.listed = listing
	if l.access&apart != 0 || !offheap.Contains(m.host, m.Length) {
		return l.beginCopy(m.slice())
	}
	l.address = uintptr(m.host)
	return nil
}

func (l *loan) beginCopy(own []byte) (err error) {
	if l.copy, err = l.session.scratch.take(len(own)); err != nil {
		return err
	}
	l.own, l.region = own, regionOf(l.copy)
	if l.access&reads != 0 {
		copy(l.copy, own)
	}
	return nil
}

func (l *loan) beginTracked(m memory) (err error) {
	if l.hold, err = (track.Use{Span: m.Span, Writes: l.access&writes != 0}).Hold(holder); err != nil {
		return err
	}
	m.Allocation.MakeEager() // it is likely to be sent again, after more work has been queued behind its writer
	lent := l.hold
	if m.onDevice() && (l.access&computes != 0 || !l.session.direct(m)) {
		if err := l.beginStaging(); err != nil {
			return err
		}
		lent = l.stage
	}
	l.address = lent.Address()
	if l.access&later != 0 && l.staged() {
		// Any goroutine may call ready, and none of them should wait there for the program's kernels.
		return track.Hold{Use: track.Use{Span: m.Span}}.Await()
	}
	if err := lent.Await(); err != nil {
		return err
	}
	if (l.access&apart != 0 || m.Allocation.OnHeap) && !m.onDevice() {
		return l.beginCopy(l.slice())
	}
	return nil
}

// beginStaging takes a pinned stand-in for the held device memory, and queues its filling if MPI will read it.
func (l *loan) beginStaging() error {
	device := l.hold
	stream, pinned, err := l.session.stages.take(device.Allocation.Device, track.PinnedMemory, device.Length)
	if err != nil {
		return err
	}
	l.stage.Span = pinned
	if l.access&later != 0 {
		pinned.Allocation.MakeEager() // or a wait for this download would cover those behind it
	}
	if l.access&reads != 0 {
		device.Release() // or it would refuse this very copy
		l.hold = track.Hold{}
		if err := stream.Copy(pinned, device.Span); err != nil {
			return err
		}
		if l.hold, err = device.Hold(holder); err != nil {
			return err
		}
	}
	stage, err := track.Use{Span: pinned, Writes: true}.Hold("MPI's staging")
	if err == nil {
		l.stage = stage
	}
	return err
}

func (l *loan) staged() bool { return l.stage.Allocation != nil }

// ready waits for a download that begin has only queued.
func (l *loan) ready() error {
	if l.access&later == 0 || !l.staged() {
		return nil
	}
	l.access &^= later
	return l.stage.Await()
}

// detach gives the user's memory back, and keeps the copy of it that MPI reads.
func (l *loan) detach() {
	l.unlist()
	l.hold.Release()
	l.hold, l.own = track.Hold{}, nil
}

func (l *loan) unlist() {
	if l.listed.bytes > 0 {
		l.session.slices.remove(l.listed)
		l.listed = lentSlice{}
	}
}

// flush queues the upload of a stage that MPI has filled, while other loans go on. The device memory stays held.
func (l *loan) flush() (err error) {
	if l.access&writes == 0 || !l.staged() {
		return nil
	}
	device := l.hold
	if err := l.end(l.bytes); err != nil {
		return err
	}
	l.hold, err = device.Hold(holder)
	return err
}

// abandon leaves MPI the memory that stands in for the user's, since an operation on it will never end.
func (l *loan) abandon() { l.own, l.copy, l.stage = nil, nil, track.Hold{} }

// end takes the memory back from MPI, which wrote its first n bytes.
func (l *loan) end(n int) error {
	if l.access&writes == 0 {
		n = 0
	}
	if l.copy != nil {
		copy(l.own, l.copy[:n])
		l.session.scratch.giveBack(l.copy)
		l.own, l.copy = nil, nil
	}
	l.unlist()
	if l.hold.Allocation == nil && l.stage.Allocation == nil {
		return nil
	}
	l.hold.Release()
	l.stage.Release()
	device, pinned := l.hold.Span, l.stage.Span
	l.hold, l.stage = track.Hold{}, track.Hold{}
	if pinned.Allocation == nil {
		return nil
	}
	defer l.session.stages.giveBack(pinned.Allocation)
	if n == 0 {
		return nil
	}
	device.Length, pinned.Length = n, n
	return l.session.stages.stream(pinned.Allocation.Device).Copy(device, pinned)
}

// settle ends a loan of which MPI has written either all or nothing that counts.
func (l *loan) settle(complete bool) error {
	if complete {
		return l.end(l.bytes)
	}
	return l.end(0)
}

// admit returns the refusal that a loan of m would meet, so that a collective call can tell the other ranks in time.
func (s *session) admit(m memory, a access) error {
	switch {
	case m.Allocation != nil:
		hold, err := track.Use{Span: m.Span, Writes: a&writes != 0}.Hold(holder)
		hold.Release()
		return err
	case m.Length > 0:
		return s.slices.admit(m.listing(a))
	}
	return nil
}

// lend runs a blocking operation on m. If that writes, it writes all of m.
func (s *session) lend(m memory, a access, op func(region) error) error {
	var l loan
	if err := l.begin(s, &m, a); err != nil {
		return err
	}
	if err := op(l.region); err != nil {
		return errors.Join(err, l.end(0))
	}
	return l.end(m.Length)
}

// view is lend for this package's own code, which may touch Go's memory.
func (s *session) view(m memory, a access, f func([]byte)) error {
	if m.Allocation != nil {
		return s.lend(m, a|computes, func(r region) error {
			f(r.slice())
			return nil
		})
	}
	if err := s.admit(m, a); err != nil {
		return err
	}
	f(m.slice())
	return nil
}

// copyOf returns m's values in ordinary memory of their own.
func (s *session) copyOf(m memory) (memory, error) {
	twin := bytesAt(make([]byte, m.Length))
	twin.Elem = m.Elem
	return twin, s.view(m, reads, func(values []byte) { copy(twin.slice(), values) })
}

// as returns aligned bytes as numbers.
func as[T any](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/elem.Size[T]())
}
