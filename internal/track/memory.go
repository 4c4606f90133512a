package track

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/halogo/halogo/internal/cu"
	"github.com/halogo/halogo/internal/dl"
)

// Traffic counts copies in one direction.
type Traffic struct{ Copies, Bytes atomic.Int64 }

func (t *Traffic) add(bytes int) {
	t.Copies.Add(1)
	t.Bytes.Add(int64(bytes))
}

// Copy enqueues a copy between spans of equal length.
func (s *Stream) Copy(dst, src Span) error {
	if dst.Overlaps(src) {
		return errors.New("source and destination overlap")
	}
	uses := [...]Use{{dst, true}, {src, false}}
	return s.Enqueue(uses[:], func() error {
		return s.memcpy(dst.Address(), src.Address(), src.Length, dst.Allocation.Kind == DeviceMemory, src.Allocation.Kind == DeviceMemory)
	})
}

// Transfer copies between a span and ordinary memory of the same length, into
// the span if u writes. It waits for the copy, because nothing tracks the
// ordinary memory afterwards.
func (s *Stream) Transfer(u Use, host unsafe.Pointer) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	if u.Length > 0 {
		pin.Pin(host)
	}
	onDevice := u.Allocation.Kind == DeviceMemory
	err := s.Enqueue([]Use{u}, func() error {
		if u.Writes {
			return s.memcpy(u.Address(), uintptr(host), u.Length, onDevice, false)
		}
		return s.memcpy(uintptr(host), u.Address(), u.Length, false, onDevice)
	})
	if err != nil {
		return err
	}
	return s.Sync()
}

func (s *Stream) memcpy(dst, src uintptr, bytes int, toDevice, fromDevice bool) error {
	d := s.Device
	switch {
	case bytes == 0:
		return nil
	case toDevice && !fromDevice:
		d.Uploads.add(bytes)
	case fromDevice && !toDevice:
		d.Downloads.add(bytes)
	}
	return d.Lib.Check("cuMemcpyAsync", d.Lib.MemcpyAsync(d.Ctx, dst, src, uint64(bytes), s.Handle))
}

// Allocate returns size bytes of device or pinned memory, uninitialised. Device
// memory is a plain allocation: the stream-ordered pool would lose CUDA IPC,
// on which MPI's transfers between GPUs rest.
func (d *Device) Allocate(kind Kind, size int) (*Allocation, error) {
	var address uintptr
	var err error
	switch {
	case size == 0:
	case kind == PinnedMemory:
		err = d.Lib.Check("cuMemHostAlloc", d.Lib.MemHostAlloc(d.Ctx, &address, uint64(size), cu.CU_MEMHOSTALLOC_PORTABLE))
	default:
		err = d.Lib.Check("cuMemAlloc", d.Lib.MemAlloc(d.Ctx, &address, uint64(size)))
	}
	if err != nil {
		return nil, fmt.Errorf("allocating a %s of %d bytes: %w", kind, size, err)
	}
	if kind == DeviceMemory {
		d.mu.Lock()
		d.inUse += int64(size)
		d.peak = max(d.peak, d.inUse)
		d.mu.Unlock()
	}
	return New(d, kind, address, size), nil
}

// Free closes an allocation from Allocate.
func (a *Allocation) Free() error {
	d := a.Device
	return a.Close(func() error {
		switch {
		case a.Size == 0:
			return nil
		case a.Kind == PinnedMemory:
			return d.Lib.Check("cuMemFreeHost", d.Lib.MemFreeHost(d.Ctx, dl.Pointer(a.Address)))
		}
		d.mu.Lock()
		d.inUse -= int64(a.Size)
		d.mu.Unlock()
		return d.Lib.Check("cuMemFree", d.Lib.MemFree(d.Ctx, a.Address))
	})
}

// Usage returns the bytes of device memory allocated now, and the most ever.
func (d *Device) Usage() (inUse, peak int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inUse, d.peak
}
