package cuda_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/nils"
)

func TestArgumentsTakeTheKernelsOwnTypes(t *testing.T) {
	r := newRig(t)
	k := compile(t, "echo", `
struct Pair { float a; short b; };
__global__ void echo(double* __restrict__ out, signed char i, unsigned u, long long l, float f, double d, bool b, Pair p) {
  out[0] = i, out[1] = u, out[2] = l, out[3] = f, out[4] = d, out[5] = b, out[6] = p.a, out[7] = p.b;
}`)
	type pair struct {
		a float32
		b int16
	}
	out := must.Get(r.buffer().Slice(0, 8))
	good := []any{cuda.Out(out), -128, 1<<32 - 1, int8(-3), 1.5, 2, true, pair{0.25, -7}}
	one := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}
	must.OK(t, k.Launch(r.s, one, good...))
	if got := download(r.s, out); !slices.Equal(got, []float64{-128, 1<<32 - 1, -3, 1.5, 2, 1, 0.25, -7}) {
		t.Errorf("the kernel saw %v", got)
	}

	for _, c := range []struct {
		at   int
		arg  any
		want string
	}{
		{0, out, "cuda.In or cuda.Out"},
		{0, cuda.Out(closing(t, must.Get(cuda.Alloc[float32](r.s, 16)))), "pointer to float64, not a buffer of float32"},
		{0, cuda.Out(closing(t, must.Get(cuda.Alloc[int64](r.s, 8)))), "not a buffer of int64"},
		{0, cuda.Out[float64](nil), "nil"},
		{1, 128, "128 does not fit"},
		{1, -129, "-129 does not fit"},
		{2, -1, "-1 does not fit"},
		{3, uint64(1 << 63), "does not fit"},
		{3, 2.0, "int64, not float64"},
		{3, cuda.In(out), "not a buffer"},
		{4, 1e39, "does not fit"},
		{5, nil, "nil"},
		{6, 1, "bool"},
		{7, [3]float32{}, "struct of 8 bytes"},
		{7, struct{ p *int }{}, "pointers"},
	} {
		args := slices.Clone(good)
		args[c.at] = c.arg
		must.Say(t, k.Launch(r.s, one, args...), "echo", c.want)
	}
	must.Say(t, k.Launch(r.s, one, good[:7]...), "8 arguments, not 7")
	must.Say(t, k.Launch(r.s, cuda.Over(-1), good...), "negative")
	must.Say(t, k.Launch(r.s, cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 64, Y: 32}}, good...), "1024")
	must.OK(t, k.Launch(r.s, cuda.Over(0), good...))
}

func TestPointersToStructsAreChecked(t *testing.T) {
	r := newRig(t)
	k := compile(t, "k", "struct Z { double re, im; }; struct Opaque; __global__ void k(const Z*, double*, const void*, Opaque*) {}")
	wide, narrow := closing(t, must.Get(cuda.Alloc[complex128](r.s, 1))), closing(t, must.Get(cuda.Alloc[complex64](r.s, 2)))
	floats := closing(t, must.Get(cuda.Alloc[struct{ A, B float32 }](r.s, 1)))
	launch := func(a, b cuda.Arg) error { return k.Launch(r.s, cuda.Over(1), a, b, cuda.In(floats), cuda.In(narrow)) }
	must.OK(t, launch(cuda.In(wide), cuda.Out(wide)), launch(cuda.In(r.buffer()), cuda.Out(wide)))
	must.Say(t, launch(cuda.In(narrow), cuda.Out(wide)), "struct of 16 bytes", "complex64")
	must.Say(t, launch(cuda.In(wide), cuda.Out(floats)), "pointer to float64")
}

func TestNilIsAnError(t *testing.T) {
	nils.Receivers(t, (*cuda.Device)(nil), (*cuda.Stream)(nil), (*cuda.Buffer[int])(nil), (*cuda.Pinned[int])(nil),
		(*cuda.Event)(nil), (*cuda.Module)(nil), (*cuda.Kernel)(nil), (*cuda.Graph)(nil), (*cuda.Plan)(nil))

	r := newRig(t)
	d, x, p, host := r.s.Device(), r.buffer(), r.pinned(), make([]float64, n)
	idle := cuda.Work(func(*cuda.Stream) error { return nil })
	graph, event := closing(t, must.Get(d.Capture(idle))), closing(t, must.Get(r.s.Record()))
	for _, call := range [][]any{
		{cuda.Alloc[int], r.s, 1}, {cuda.AllocPinned[int], d, 1}, {cuda.Wrap[int], r.s, uintptr(0), 0},
		{cuda.Copy[float64], r.s, x, p}, {x.Upload, r.s, host}, {x.Download, r.s, host}, {x.Zero, r.s},
		{p.Read, func([]float64) {}}, {p.Write, func([]float64) {}},
		{cuda.Constant[int], new(cuda.Module), "x"}, {cuda.Global[int], new(cuda.Module), "x"},
		{d.Capture, idle}, {d.EnablePeer, d}, {d.LoadBinary, new(nvrtc.Binary)},
		{graph.Launch, r.s}, {graph.Update, idle}, {event.Since, event}, {common.fill.Launch, r.s, cuda.Over(1)},
		{r.s.Lend, func(uintptr, []uintptr) error { return nil }},
		{cuda.Register[float64], d, host}, {cuda.OpenShared[int], d, cuda.Shared{}}, {r.s.Call, func() {}},
		{p.ReadOn, r.s, func([]float64) {}}, {p.WriteOn, r.s, func([]float64) {}},
		{cuda.Ordered(), r.s}, {cuda.Unordered(), r.s},
	} {
		nils.Arguments(t, call[0], call[1:]...)
	}
	ran := false
	first := func(*cuda.Stream) error { ran = true; return nil }
	for _, err := range []error{
		cuda.Ordered(first, nil)(r.s), cuda.Unordered(first, nil)(r.s),
		cuda.CopyBox(r.s, cuda.Window[int]{}, cuda.Window[int]{}, 1), r.s.Lend(nil, cuda.In[int](nil)),
		common.fill.Launch(r.s, cuda.Over(1), cuda.Out(x), 1, cuda.Live[float64](nil), 0),
	} {
		must.Say(t, err, "nil")
	}
	if ran {
		t.Error("work with a nil part was begun")
	}
	must.Say(t, must.Err(cuda.Alloc[int](r.s, 1, 0)), "no option 0")
}

func TestBlocksShareMemoryAndShuffle(t *testing.T) {
	r := newRig(t)
	k := compile(t, "sum<double>", `
template <class T> __global__ void sum(T* total, const T* x, int n) {
  __shared__ T warps[8];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T v = i < n ? x[i] : 0;
  for (int by = 16; by > 0; by /= 2) v += __shfl_down_sync(~0u, v, by);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = v;
  __syncthreads();
  if (threadIdx.x == 0) for (int w = 0; w < 8; w++) atomicAdd(total, warps[w]);
}`)
	x, total := r.buffer(), must.Get(r.buffer().Slice(0, 1))
	values := make([]float64, n)
	for i := range values {
		values[i] = float64(i)
	}
	must.OK(t, x.Upload(r.s, values), k.Launch(r.s, cuda.Over(n), cuda.Out(total), cuda.In(x), n))
	r.holds(total, n*(n-1)/2)
}

func TestCompileErrorCarriesTheLog(t *testing.T) {
	d := newRig(t).s.Device()
	_, err := d.Compile(nvrtc.Program{Name: "broken.cu", Source: "\n__global__ void k() { misspelt(); }", Kernels: []string{"k"}})
	var compileError *nvrtc.Error
	if !errors.As(err, &compileError) || compileError.Name != "broken.cu" {
		t.Fatalf("the error is %v", err)
	}
	must.Say(t, err, "broken.cu", "misspelt")
	must.Say(t, must.Err(d.Compile(nvrtc.Program{Source: source})), "Kernels")
}

func TestModuleOutlivesItsLaunches(t *testing.T) {
	r := newRig(t)
	m := must.Get(r.s.Device().Compile(nvrtc.Program{Source: source, Kernels: []string{"fill"}}))
	must.Say(t, must.Err(m.Kernel("add")), "fill")
	k, x := must.Get(m.Kernel("fill")), r.buffer()
	must.OK(t, k.Launch(r.s, cuda.Over(n), cuda.Out(x), n, 3, slow), m.Close())
	must.Be(t, k.Launch(r.s, cuda.Over(n), cuda.Out(x), n, 4, 0), cuda.ErrClosed)
	must.Be(t, m.Close(), cuda.ErrClosed)
	r.holds(x, 3)
}

func TestEventsMeasureTheWorkBetweenThem(t *testing.T) {
	r := newRig(t)
	x := r.buffer()
	start := must.Get(r.s.Record())
	r.fill(x, 1, slow)
	end := must.Get(r.s.Record())
	if elapsed := must.Get(end.Since(start)); elapsed <= 0 {
		t.Errorf("the kernel took %v", elapsed)
	}
	must.OK(t, start.Close(), end.Close())
	must.Be(t, end.Wait(), cuda.ErrClosed)
	must.Be(t, end.Close(), cuda.ErrClosed)
}
