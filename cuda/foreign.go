package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/halogo/halogo/internal/native/cu"
	"github.com/halogo/halogo/internal/track"
)

// Context returns the device's primary context, a CUcontext, for other CUDA code.
func (d *Device) Context() uintptr {
	if d == nil {
		return 0
	}
	return d.t.Ctx.Handle
}

// WrapStream returns a Stream for a CUstream that other code has created in the
// device's primary context. That code keeps owning it, and may go on using it.
func (d *Device) WrapStream(handle uintptr) (*Stream, error) {
	if d == nil {
		return nil, wrap("Device.WrapStream", errNoDevice)
	}
	const perThread = 2 // CU_STREAM_PER_THREAD
	if handle == perThread {
		return nil, wrap("Device.WrapStream", errors.New("the per-thread stream changes whenever a goroutine changes threads"))
	}
	var ctx uintptr
	if err := d.t.Check("cuStreamGetCtx", d.t.Lib.StreamGetCtx(d.t.Ctx, handle, &ctx)); err != nil {
		return nil, wrap("Device.WrapStream", err)
	}
	if ctx != d.Context() {
		return nil, wrap("Device.WrapStream", errors.New("the stream is not of this device's primary context"))
	}
	t := track.WrapStream(d.t, handle)
	track.Opened(t, "a wrapped stream")
	return &Stream{t: t, device: d}, nil
}

// Wrap returns a Buffer for n elements that other code has allocated on the
// stream's device. What the stream holds now counts as their last write. Until
// Close, which frees nothing, the owner must use them through [Stream.Lend] alone.
// A graph that uses the buffer must be closed before it.
// Two buffers that wrap the same bytes are not ordered against each other.
func Wrap[T any](s *Stream, address uintptr, n int) (*Buffer[T], error) {
	switch {
	case s == nil:
		return nil, wrap("Wrap", errNoStream)
	case s.t.Capturing():
		return nil, wrap("Wrap", ErrCapturing)
	case address%unsafe.Alignof(*new(T)) != 0:
		return nil, fmt.Errorf("cuda.Wrap: the address %#x is not aligned for %T", address, *new(T))
	}
	v, err := allocate[T](n, func(bytes int) (*track.Allocation, error) {
		a := track.New(s.device.t, track.DeviceMemory, address, bytes)
		a.Foreign = true
		if err := s.device.checkForeign(address, bytes); err != nil {
			return nil, err
		}
		return a, s.t.Touch(track.Use{Span: a.Whole(), Writes: true})
	})
	if err != nil {
		return nil, wrap("Wrap", err)
	}
	return &Buffer[T]{handle: track.Hide(v), owner: ownedElsewhere}, nil
}

func (d *Device) checkForeign(address uintptr, bytes int) error {
	if bytes == 0 {
		return nil
	}
	var kind, ordinal, start, size uint64
	for attribute, value := range map[int32]*uint64{
		cu.CU_POINTER_ATTRIBUTE_MEMORY_TYPE: &kind, cu.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: &ordinal,
		cu.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: &start, cu.CU_POINTER_ATTRIBUTE_RANGE_SIZE: &size,
	} {
		if err := d.t.Check("cuPointerGetAttribute", d.t.Lib.PointerGetAttribute(d.t.Ctx, unsafe.Pointer(value), attribute, address)); err != nil {
			return fmt.Errorf("the address %#x is not in device memory: %w", address, err)
		}
	}
	switch room := start + size - uint64(address); {
	case kind != cu.CU_MEMORYTYPE_DEVICE || int(ordinal) != d.props.Index:
		return fmt.Errorf("the address %#x is not in the memory of device %d", address, d.props.Index)
	case uint64(bytes) > room:
		return fmt.Errorf("%d bytes from %#x reach past the end of their allocation, which has %d left", bytes, address, room)
	}
	return nil
}

// Lend lets other CUDA code queue work on the stream, ordered like a launch with
// the given [In] and [Out] arguments. f gets the CUstream and each argument's
// address, on a thread where the context is current. It must queue its work on
// that stream alone, and keep neither. Meanwhile halogo refuses conflicting uses with [ErrBusy].
func (s *Stream) Lend(f func(stream uintptr, addresses []uintptr) error, memory ...Arg) error {
	if s == nil {
		return wrap("Stream.Lend", errNoStream)
	}
	if f == nil {
		return wrap("Stream.Lend", errNoFunction)
	}
	var uses []track.Use
	var addresses []uintptr
	for _, a := range memory {
		if !a.isMemory() {
			return wrap("Stream.Lend", errNoMemory)
		}
		uses, addresses = append(uses, track.Use{Span: a.view.Span, Writes: a.writes}), append(addresses, a.view.Address())
	}
	d := s.device.t
	return wrap("Stream.Lend", s.t.Lend(uses, func() error {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if err := d.Check("cuCtxSetCurrent", d.Lib.CtxSetCurrent(d.Ctx.Handle)); err != nil {
			return err
		}
		return f(s.t.Handle, addresses)
	}))
}
