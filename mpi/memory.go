package mpi

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/track"
)

// Buffer is a []T, a *cuda.Pinned[T] or a *cuda.Buffer[T], where T is a number
// type or an array or struct of them. Go cannot write that as a constraint from
// which T is inferred, so any other type is an error when the call is made.
type Buffer any

// memory is a Buffer of any kind: a tracked span, or else ordinary memory at host.
type memory struct {
	track.View
	host unsafe.Pointer
}

func memoryOf[B Buffer](buf B) (memory, error) {
	t := reflect.TypeFor[B]()
	if t.Kind() != reflect.Slice {
		return memoryIn(buf)
	}
	// Putting a slice in an interface would allocate, and all slices have one layout.
	header := *(*[]byte)(unsafe.Pointer(&buf))
	m := memory{host: unsafe.Pointer(unsafe.SliceData(header))}
	m.Elem = t.Elem()
	m.Length = len(header) * int(m.Elem.Size())
	return m, elem.Check(m.Elem)
}

func memoryIn(buf any) (memory, error) {
	var m memory
	switch v := reflect.ValueOf(buf); {
	case v.Kind() == reflect.Slice:
		m.Elem, m.host = v.Type().Elem(), v.UnsafePointer()
		if err := elem.Check(m.Elem); err != nil {
			return m, err
		}
		m.Length = v.Len() * int(m.Elem.Size())
	case v.Kind() == reflect.Pointer && !v.IsNil():
		if viewer, ok := buf.(track.Viewer); ok {
			m.View = track.Reveal(viewer)
		}
	}
	if m.Elem == nil {
		return m, fmt.Errorf("this %v is not a slice or an allocated *cuda.Buffer or *cuda.Pinned", reflect.TypeOf(buf))
	}
	return m, nil
}

// bytes returns n of the bytes, from offset on.
func (m memory) bytes(offset, n int) memory {
	if m.Length = n; m.Allocation != nil {
		m.Offset += offset
	} else if n > 0 { // an empty end would point past the slice
		m.host = unsafe.Add(m.host, offset)
	}
	return m
}

func (m memory) start() uintptr { return uintptr(m.host) + uintptr(m.Offset) }

func (m memory) is(o memory) bool {
	return m.Allocation == o.Allocation && m.start() == o.start() && m.Length == o.Length
}

func (m memory) overlaps(o memory) bool {
	return m.Allocation == o.Allocation && max(m.start(), o.start()) < min(m.start()+uintptr(m.Length), o.start()+uintptr(o.Length))
}

func (m memory) len() int { return m.Length / int(m.Elem.Size()) }

func (m memory) onDevice() bool {
	return m.Allocation != nil && m.Allocation.OnDevice()
}

// access is what MPI does to a buffer.
type access uint8

const (
	reads    access = 1 << iota
	writes          // what MPI does not write must keep its value
	computes        // MPI works on the values, which CUDA-aware libraries cannot be trusted to do on a device
)

// holder is how errors name what holds memory here.
const holder = "a pending MPI call"

// loan is memory lent to MPI for one operation.
type loan struct {
	region
	session *session
	access  access
	listed  bool // in the session's slices
	pin     runtime.Pinner
	hold    track.Hold // on the user's pinned or device memory
	stage   track.Hold // on the pinned memory that stands in for it, if any
}

// begin makes m ready for MPI: it waits for the device, and stages the bytes if
// need be. Every buffer of every call passes through here.
func (l *loan) begin(s *session, m memory, a access) error {
	l.session, l.access, l.bytes = s, a, m.Length
	if m.Allocation == nil {
		if m.Length > 0 {
			l.address = uintptr(m.host)
			if err := s.slices.add(l); err != nil {
				return err
			}
			l.pin.Pin(m.host)
		}
		return nil
	}

	var err error
	if l.hold, err = (track.Use{Span: m.Span, Writes: a&writes != 0}).Hold(holder); err != nil {
		return err
	}
	m.Allocation.MakeEager() // it is likely to be sent again, after more work has been queued behind its writer
	lent := l.hold
	if m.onDevice() && (a&computes != 0 || !m.Allocation.Plain || !s.direct(m.Allocation.Device)) {
		err = l.beginStaging()
		lent = l.stage
	}
	if err == nil {
		err = lent.Await()
	}
	if err != nil {
		return errors.Join(err, l.end(0))
	}
	l.address = lent.Address()
	return nil
}

// beginStaging takes a pinned stand-in for the held device memory, and queues its filling if MPI will read it.
func (l *loan) beginStaging() error {
	device := l.hold
	stream, pinned, err := l.session.stages.take(device.Allocation.Device, device.Length)
	if err != nil {
		return err
	}
	l.stage.Span = pinned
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

// end takes the memory back from MPI, which wrote its first n bytes.
func (l *loan) end(n int) error {
	if l.listed {
		l.session.slices.remove(l)
	}
	l.pin.Unpin()
	l.hold.Release()
	l.stage.Release()
	device, pinned := l.hold.Span, l.stage.Span
	l.hold, l.stage = track.Hold{}, track.Hold{}
	if pinned.Allocation == nil {
		return nil
	}
	defer l.session.stages.giveBack(pinned.Allocation)
	if l.access&writes == 0 || n == 0 {
		return nil
	}
	device.Length, pinned.Length = n, n
	return l.session.stages.stream(pinned.Allocation.Device).Copy(device, pinned)
}

// lend runs a blocking operation on m.
func (s *session) lend(m memory, a access, op func(region) error) error {
	var l loan
	// MPI does not say how much a collective call wrote, so a stage must start with the buffer's values.
	if err := l.begin(s, m, a|reads); err != nil {
		return err
	}
	if err := op(l.region); err != nil {
		return errors.Join(err, l.end(0))
	}
	return l.end(m.Length)
}

// copyOf returns m's values in ordinary memory of their own.
func (s *session) copyOf(m memory) (twin memory, err error) {
	words := make([]uint64, (m.Length+7)/8) // aligned for any element
	twin = bytesAt(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), m.Length))
	twin.Elem = m.Elem
	return twin, s.lend(m, reads|computes, func(r region) error {
		copy(unsafe.Slice((*byte)(twin.host), m.Length), r.slice())
		return nil
	})
}
