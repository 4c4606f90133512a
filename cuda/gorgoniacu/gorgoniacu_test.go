package gorgoniacu_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/gorgoniacu"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
)

// The kernel dawdles before it touches memory, so that a missing wait lets others overtake it.
// Gorgonia passes eight bytes for every argument.
const source = `
extern "C" __global__ void add(double* y, const volatile double* x, double value, long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {}
  y[threadIdx.x] = x[threadIdx.x] + value;
}`

const (
	n     = 256
	bytes = 8 * n
	slow  = 100_000_000 // cycles: about 50 ms
)

// rig has the kernel and a stream on each side. The test's thread is in the device's context.
type rig struct {
	*testing.T
	d           *cuda.Device
	ours        *cuda.Stream
	theirs      cu.Stream
	ourKernel   *cuda.Kernel
	theirKernel cu.Function
}

func newRig(t *testing.T) rig {
	cudatest.NoLeaks(t)
	r := rig{T: t, d: cudatest.RealDevice(t), ours: cudatest.Stream(t)}
	lockThread(t)
	must.OK(t, cu.SetCurrentContext(must.Get(gorgoniacu.Context(r.d))))
	r.theirs = must.Get(cu.MakeStream(cu.NonBlocking))
	r.finally(r.theirs.Destroy)

	binary := must.Get(nvrtc.Compile(nvrtc.Program{Source: source, Kernels: []string{"add"}}, r.d.Properties().Arch))
	ourModule, theirModule := must.Get(r.d.LoadBinary(binary)), must.Get(cu.LoadData(string(binary.Cubin)))
	r.finally(ourModule.Close)
	r.finally(theirModule.Unload)
	r.ourKernel, r.theirKernel = must.Get(ourModule.Kernel("add")), must.Get(theirModule.Function("add"))

	// A kernel's first launch may wait for the whole device, which would hide a missing wait.
	b, p := r.buffer(), r.pointer()
	must.OK(t, r.ourAdd(r.ours, b, b, 0, 0), r.theirAdd(r.theirs, p, p, 0, 0), cu.Synchronize())
	return r
}

func lockThread(t *testing.T) {
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
}

func (r rig) finally(f func() error) {
	r.Cleanup(func() {
		if err := f(); err != nil && !errors.Is(err, cuda.ErrClosed) {
			r.Error(err)
		}
	})
}

// buffer returns zeros of halogo's that no work is pending on.
func (r rig) buffer() *cuda.Buffer[float64] {
	b := must.Get(cuda.Alloc[float64](r.ours, n))
	r.finally(b.Close)
	must.OK(r, r.ours.Sync())
	return b
}

// pointer returns zeros of gorgonia's that no work is pending on.
func (r rig) pointer() cu.DevicePtr {
	p := must.Get(cu.MemAlloc(bytes))
	r.finally(func() error { return cu.MemFree(p) })
	must.OK(r, cu.MemsetD8Async(p, 0, bytes, r.theirs), r.theirs.Synchronize())
	return p
}

func (r rig) wrapStream(stream cu.Stream) *cuda.Stream {
	s := must.Get(gorgoniacu.WrapStream(r.d, stream))
	r.finally(s.Close)
	return s
}

func (r rig) wrap(s *cuda.Stream, p cu.DevicePtr) *cuda.Buffer[float64] {
	b := must.Get(gorgoniacu.Wrap[float64](s, p, n))
	r.finally(b.Close)
	return b
}

func (r rig) ourAdd(s *cuda.Stream, y, x *cuda.Buffer[float64], value float64, cycles int64) error {
	shape := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: y.Len()}}
	return r.ourKernel.Launch(s, shape, cuda.Out(y), cuda.In(x), value, cycles)
}

func (r rig) theirAdd(s cu.Stream, y, x cu.DevicePtr, value float64, cycles int64) error {
	args := []unsafe.Pointer{unsafe.Pointer(&y), unsafe.Pointer(&x), unsafe.Pointer(&value), unsafe.Pointer(&cycles)}
	return r.theirKernel.Launch(1, 1, 1, n, 1, 1, 0, s, args)
}

// lentAdd is ourAdd by way of gorgonia.
func (r rig) lentAdd(s *cuda.Stream, y, x *cuda.Buffer[float64], value float64, cycles int64) error {
	return gorgoniacu.Lend(s, func(stream cu.Stream, p []cu.DevicePtr) error {
		return r.theirAdd(stream, p[0], p[1], value, cycles)
	}, cuda.Out(y), cuda.In(x))
}

func (r rig) halogoReads(b *cuda.Buffer[float64], want float64) {
	r.Helper()
	values := make([]float64, n)
	must.OK(r, b.Download(r.ours, values))
	r.allAre(values, want)
}

// gorgoniaReads waits for no stream but the default one.
func (r rig) gorgoniaReads(p cu.DevicePtr, want float64) {
	r.Helper()
	values := make([]float64, n)
	must.OK(r, cu.MemcpyDtoH(unsafe.Pointer(&values[0]), p, bytes))
	r.allAre(values, want)
}

func (r rig) allAre(values []float64, want float64) {
	r.Helper()
	if i := slices.IndexFunc(values, func(v float64) bool { return v != want }); i >= 0 {
		r.Errorf("value %d is %v, want %v", i, values[i], want)
	}
}

func TestHalogoWaitsForTheWriterOfWrappedMemory(t *testing.T) {
	for _, name := range []string{"own stream", "default stream"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			stream := cu.NoStream
			if name == "own stream" {
				stream = r.theirs
			}
			p, y, s := r.pointer(), r.buffer(), r.wrapStream(stream)
			must.OK(t, r.theirAdd(stream, p, p, 1, slow))
			must.OK(t, r.ourAdd(r.ours, y, r.wrap(s, p), 2, 0))
			r.halogoReads(y, 3)
		})
	}
}

func TestCloseHandsWrappedMemoryBack(t *testing.T) {
	r := newRig(t)
	p := r.pointer()
	b := r.wrap(r.ours, p)
	must.OK(t, r.ourAdd(r.ours, b, b, 1, slow), b.Close())
	r.gorgoniaReads(p, 1)
}

func TestLendOrdersGorgoniaLikeALaunch(t *testing.T) {
	r := newRig(t)
	x, y, s := r.buffer(), r.buffer(), r.wrapStream(r.theirs)
	must.OK(t, r.ourAdd(r.ours, x, x, 1, 2*slow))
	must.OK(t, r.lentAdd(s, y, x, 2, slow))   // follows the writer of x
	must.OK(t, r.ourAdd(r.ours, x, x, 10, 0)) // follows that reader
	r.halogoReads(y, 3)
	r.halogoReads(x, 11)

	must.OK(t, r.lentAdd(s, y, x, 4, slow))
	r.halogoReads(y, 15)
}

func TestGorgoniaDrivesOurStream(t *testing.T) {
	r := newRig(t)
	x, p := r.buffer(), r.pointer()
	must.OK(t, r.ourAdd(r.ours, x, x, 1, slow))
	must.OK(t, gorgoniacu.Lend(r.ours, func(stream cu.Stream, lent []cu.DevicePtr) error {
		return errors.Join(r.theirAdd(stream, p, lent[0], 2, 0), stream.Synchronize())
	}, cuda.In(x)))
	r.gorgoniaReads(p, 3)
}

func TestHalogoDrivesTheirStream(t *testing.T) {
	r := newRig(t)
	p, s := r.pointer(), r.wrapStream(r.theirs)
	must.OK(t, r.theirAdd(r.theirs, p, p, 1, slow))
	b := r.wrap(s, p)
	must.OK(t, r.ourAdd(s, b, b, 2, slow), r.theirs.Synchronize())
	r.gorgoniaReads(p, 3)

	must.OK(t, b.Close(), s.Close())
	must.OK(t, r.theirAdd(r.theirs, p, p, 4, 0), r.theirs.Synchronize()) // both outlive their wrappers
	r.gorgoniaReads(p, 7)
}

// With TestContextsBothWays, this holds gorgonia to the layouts that the package assumes.
func TestLendReturnsWhatWasWrapped(t *testing.T) {
	r := newRig(t)
	p, s := r.pointer(), r.wrapStream(r.theirs)
	tail := must.Get(r.wrap(s, p).Slice(3, n))
	must.OK(t, gorgoniacu.Lend(s, func(stream cu.Stream, lent []cu.DevicePtr) error {
		if want := []cu.DevicePtr{p + 3*8}; stream != r.theirs || !slices.Equal(lent, want) {
			t.Errorf("got stream %v and %v, want %v and %v", stream, lent, r.theirs, want)
		}
		return nil
	}, cuda.In(tail)))
}

func TestContextsBothWays(t *testing.T) {
	d := cudatest.RealDevice(t)
	theirs := must.Get(cu.GetDevice(d.Properties().Index))
	primary := must.Get(theirs.RetainPrimaryCtx())
	defer func() { must.OK(t, theirs.ReleasePrimaryCtx()) }()
	if got := must.Get(gorgoniacu.Context(d)); got != primary {
		t.Errorf("Context is %v, want %v", got, primary)
	}
	if got := must.Get(gorgoniacu.Device(primary)); got != d {
		t.Errorf("Device is %v, want %v", got.Properties(), d.Properties())
	}
}

// otherContext makes a new context current on the test's thread.
func otherContext(t *testing.T, d *cuda.Device) cu.CUContext {
	lockThread(t)
	ctx := must.Get(must.Get(cu.GetDevice(d.Properties().Index)).MakeContext(cu.SchedAuto))
	t.Cleanup(func() { must.OK(t, cu.SetCurrentContext(cu.CUContext{}), ctx.Destroy()) })
	return ctx
}

func TestDoEntersTheContextAndLeavesIt(t *testing.T) {
	d := cudatest.RealDevice(t)
	primary, other, failure := must.Get(gorgoniacu.Context(d)), otherContext(t, d), errors.New("from f")
	must.Be(t, gorgoniacu.Do(d, func() error {
		if got := must.Get(cu.CurrentContext()); got != primary {
			t.Errorf("in Do the context is %v, want %v", got, primary)
		}
		return failure
	}), failure)
	if got := must.Get(cu.CurrentContext()); got != other {
		t.Errorf("after Do the context is %v, want %v", got, other)
	}
}

func TestOtherContextIsRefused(t *testing.T) {
	d, s := cudatest.RealDevice(t), cudatest.Stream(t)
	other := otherContext(t, d)
	stream, p := must.Get(cu.MakeStream(cu.NonBlocking)), must.Get(cu.MemAlloc(bytes)) // they end with the context
	must.Be(t, must.Err(gorgoniacu.Device(other)), gorgoniacu.ErrOtherContext)
	must.Be(t, must.Err(gorgoniacu.WrapStream(d, stream)), gorgoniacu.ErrOtherContext)
	must.Be(t, must.Err(gorgoniacu.Wrap[float64](s, p, n)), gorgoniacu.ErrOtherContext)
}

func TestWrongCalls(t *testing.T) {
	r := newRig(t)
	p, b, failure := r.pointer(), r.buffer(), errors.New("from f")
	fail := func(cu.Stream, []cu.DevicePtr) error { return failure }

	must.Say(t, must.Err(gorgoniacu.Context(nil)), "device is nil")
	must.Say(t, must.Err(gorgoniacu.Device(cu.CUContext{})), "context is nil")
	must.Say(t, gorgoniacu.Do(nil, func() error { return nil }), "device is nil")
	must.Say(t, must.Err(gorgoniacu.WrapStream(nil, r.theirs)), "device is nil")
	must.Say(t, must.Err(gorgoniacu.Wrap[float64](nil, p, n)), "stream is nil")
	must.Say(t, must.Err(gorgoniacu.Wrap[float64](r.ours, 0, n)), "not in device memory")
	must.Say(t, must.Err(gorgoniacu.Wrap[float64](r.ours, p+1, 1)), "not aligned")
	must.Say(t, must.Err(gorgoniacu.Wrap[float64](r.ours, p, 1<<30)), "past the end")
	must.Say(t, gorgoniacu.Lend(nil, fail), "stream is nil")

	must.Be(t, gorgoniacu.Lend(r.ours, fail, cuda.Out(b)), failure)
	must.Be(t, gorgoniacu.Lend(r.ours, func(cu.Stream, []cu.DevicePtr) error { return b.Close() }, cuda.In(b)), cuda.ErrBusy)
	must.OK(t, b.Close())
	must.Be(t, gorgoniacu.Lend(r.ours, fail, cuda.In(b)), cuda.ErrClosed)
}
