package gorgoniacu

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/halogo/halogo/cuda"
	driver "github.com/halogo/halogo/internal/native/cu"
)

// ErrOtherContext means that a context, stream or pointer is not of the device's primary context.
var ErrOtherContext = errors.New("not the device's primary context: use gorgoniacu.Context or Do in place of cu.NewContext and MakeContext")

// Context returns the device's primary context. It lasts as long as the
// process and must not be destroyed, so do not pass it to cu.CtxFromCUContext,
// whose result tries that when it is closed or collected.
func Context(d *cuda.Device) (cu.CUContext, error) {
	if err := shareable(d); err != nil {
		return cu.CUContext{}, wrap("Context", err)
	}
	return contextOf(d.Context()), nil
}

// Device returns the device whose primary context is ctx, as from cu.Device.RetainPrimaryCtx.
func Device(ctx cu.CUContext) (*cuda.Device, error) {
	if ctx == (cu.CUContext{}) {
		return nil, wrap("Device", errors.New("the context is nil or destroyed"))
	}
	var index cu.Device
	err := within(ctx, func() (err error) {
		index, err = cu.CurrentDevice()
		return err
	})
	if err != nil {
		return nil, wrap("Device", err)
	}
	d, err := cuda.Open(int(index))
	if err == nil {
		err = shareable(d)
	}
	if err != nil {
		return nil, wrap("Device", err)
	}
	if ctx != contextOf(d.Context()) {
		return nil, wrap("Device", fmt.Errorf("%v is %w", ctx, ErrOtherContext))
	}
	return d, nil
}

// Do calls f on a thread where the device's context is current, as gorgonia's
// functions require, and then gives the thread its former context back.
func Do(d *cuda.Device, f func() error) error {
	if f == nil {
		return wrap("Do", errNoFunction)
	}
	if err := shareable(d); err != nil {
		return wrap("Do", err)
	}
	return within(contextOf(d.Context()), f)
}

// WrapStream returns a stream that queues its work on gorgonia's, which may be
// cu.NoStream. Close it before gorgonia destroys its own.
func WrapStream(d *cuda.Device, stream cu.Stream) (*cuda.Stream, error) {
	handle := uintptr(unsafe.Pointer(stream.C()))
	err := checkOwner(d, "stream", func(lib *driver.Lib, owner *uintptr) int32 {
		return lib.StreamGetCtx(lib.Context(d.Context()), handle, owner)
	})
	if err != nil {
		return nil, wrap("WrapStream", err)
	}
	return d.WrapStream(handle)
}

// Wrap returns a buffer for the n elements at p, whose last write is what s
// holds now: so pass the [WrapStream] of the stream that wrote them. Until the
// buffer's Close, which waits for its last use and frees nothing, gorgonia must
// reach the memory through [Lend] alone.
func Wrap[T any](s *cuda.Stream, p cu.DevicePtr, n int) (*cuda.Buffer[T], error) {
	if s == nil {
		return nil, wrap("Wrap", errNoStream)
	}
	d := s.Device()
	// Gorgonia's own PtrAttribute gives the driver no room for the answer, and always fails.
	err := checkOwner(d, "memory", func(lib *driver.Lib, owner *uintptr) int32 {
		return lib.PointerGetAttribute(lib.Context(d.Context()), unsafe.Pointer(owner), int32(cu.ContextAttr), p.Uintptr())
	})
	if err != nil {
		return nil, wrap("Wrap", err)
	}
	return cuda.Wrap[T](s, p.Uintptr(), n)
}

// Lend is [cuda.Stream.Lend] in gorgonia's types: what f queues on the stream is
// ordered like a launch with the given [cuda.In] and [cuda.Out] arguments, whose
// pointers it gets. The context is current in f. Gorgonia's calls that take no
// stream, such as cu.MemcpyDtoH, are not ordered: call stream.Synchronize before
// them, and cu.NoStream.Synchronize after.
func Lend(s *cuda.Stream, f func(stream cu.Stream, pointers []cu.DevicePtr) error, memory ...cuda.Arg) error {
	if s == nil {
		return wrap("Lend", errNoStream)
	}
	if f == nil {
		return wrap("Lend", errNoFunction)
	}
	if err := shareable(s.Device()); err != nil {
		return wrap("Lend", err)
	}
	return s.Lend(func(handle uintptr, addresses []uintptr) error {
		pointers := make([]cu.DevicePtr, len(addresses))
		for i, address := range addresses {
			pointers[i] = cu.DevicePtr(address)
		}
		return f(streamOf(handle), pointers)
	}, memory...)
}

// Gorgonia cannot make these types from handles. Each is a struct of the handle
// alone, and a release in which it has grown does not compile here.
var (
	_ [unsafe.Sizeof(uintptr(0))]byte = [unsafe.Sizeof(cu.Stream{})]byte{}
	_ [unsafe.Sizeof(uintptr(0))]byte = [unsafe.Sizeof(cu.CUContext{})]byte{}
)

func streamOf(handle uintptr) cu.Stream     { return *(*cu.Stream)(unsafe.Pointer(&handle)) }
func contextOf(handle uintptr) cu.CUContext { return *(*cu.CUContext)(unsafe.Pointer(&handle)) }

var errNoStream = errors.New("the stream is nil")

var errNoFunction = errors.New("the function is nil")

func shareable(d *cuda.Device) error {
	switch {
	case d == nil:
		return errors.New("the device is nil")
	case d.Properties().Simulated:
		return errors.New("the device is simulated, and gorgonia is linked to the real driver")
	}
	return nil
}

// checkOwner refuses what the driver says is of another context. Memory from a
// pool is of none, and package cuda explains better why a query fails.
func checkOwner(d *cuda.Device, what string, query func(lib *driver.Lib, owner *uintptr) int32) error {
	if err := shareable(d); err != nil {
		return err
	}
	lib, err := driver.Start()
	if err != nil {
		return err
	}
	var owner uintptr
	if query(lib, &owner) == 0 && owner != 0 && owner != d.Context() {
		return fmt.Errorf("the %s is of context %#x, which is %w", what, owner, ErrOtherContext)
	}
	return nil
}

func within(ctx cu.CUContext, f func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.PushCurrentCtx(ctx); err != nil {
		return fmt.Errorf("entering context %v: %w", ctx, err)
	}
	defer func() {
		if _, popped := cu.PopCurrentCtx(); popped != nil {
			err = errors.Join(err, fmt.Errorf("leaving context %v: %w", ctx, popped))
		}
	}()
	return f()
}

func wrap(call string, err error) error { return fmt.Errorf("gorgoniacu.%s: %w", call, err) }
