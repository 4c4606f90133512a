package track

import (
	"errors"
	"runtime"
	"unsafe"

	"github.com/halogo/halogo/internal/native/cu"
)

// ErrOverlap is the error of a copy onto itself.
var ErrOverlap = errors.New("source and destination overlap")

// ErrTransfer is the error of a copy between host and device that the user has forbidden. It is here so that it can travel between ranks.
var ErrTransfer = errors.New("implicit transfers are off")

// Copy enqueues a copy between spans of equal length.
func (s *Stream) Copy(dst, src Span) error {
	if dst.Overlaps(src) {
		return ErrOverlap
	}
	uses := [...]Use{{dst, true}, {src, false}}
	return s.Enqueue(uses[:], func() error {
		return s.memcpy(dst.Address(), src.Address(), src.Length, dst.Allocation.OnDevice(), src.Allocation.OnDevice())
	})
}

// CopyBox enqueues a strided copy that starts at the spans and stays inside them.
func (s *Stream) CopyBox(dst, src Span, box cu.Copy3D) error {
	box.DstMemoryType, box.DstDevice = cu.CU_MEMORYTYPE_UNIFIED, dst.Address()
	box.SrcMemoryType, box.SrcDevice = cu.CU_MEMORYTYPE_UNIFIED, src.Address()
	uses := [...]Use{{dst, true}, {src, false}}
	return s.Enqueue(uses[:], func() error {
		d, bytes := s.Device, int(box.WidthInBytes*box.Height*box.Depth)
		if bytes == 0 {
			return nil
		}
		s.noteCopy(bytes, dst.Allocation.OnDevice(), src.Allocation.OnDevice())
		return d.Check("cuMemcpy3DAsync", d.Lib.Memcpy3DAsync(d.Ctx, &box, s.Handle))
	})
}

// Transfer copies between a span and ordinary memory of the same length, into
// the span if u writes. It waits for the copy, because nothing tracks the
// ordinary memory afterwards.
func (s *Stream) Transfer(u Use, host unsafe.Pointer) error {
	if s.capture != nil {
		return ErrCapturing
	}
	u.Allocation.lock()
	err := u.outsideCaptures("a transfer")
	u.Allocation.unlock()
	if err != nil {
		return err
	}
	var pin runtime.Pinner
	defer pin.Unpin()
	if u.Length > 0 {
		pin.Pin(host)
	}
	onDevice := u.Allocation.OnDevice()
	err = s.Enqueue([]Use{u}, func() error {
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

// Zero enqueues the clearing of a span.
func (s *Stream) Zero(span Span) error {
	return s.Enqueue([]Use{{span, true}}, func() error {
		d := s.Device
		if span.Length == 0 {
			return nil
		}
		trace("zero", s, nil)
		return d.Check("cuMemsetD8Async", d.Lib.MemsetD8Async(d.Ctx, span.Address(), 0, uint64(span.Length), s.Handle))
	})
}

func (s *Stream) memcpy(dst, src uintptr, bytes int, toDevice, fromDevice bool) error {
	if bytes == 0 {
		return nil
	}
	d := s.Device
	s.noteCopy(bytes, toDevice, fromDevice)
	return d.Check("cuMemcpyAsync", d.Lib.MemcpyAsync(d.Ctx, dst, src, uint64(bytes), s.Handle))
}

func (s *Stream) noteCopy(bytes int, toDevice, fromDevice bool) {
	trace("copy", s, nil)
	switch t := s.tally; {
	case toDevice && !fromDevice:
		t.Uploads.Add(1)
		t.UploadBytes.Add(int64(bytes))
	case fromDevice && !toDevice:
		t.Downloads.Add(1)
		t.DownloadBytes.Add(int64(bytes))
	}
}
