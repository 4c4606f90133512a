package cuda_test

import (
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
)

const particlesSource = `
struct Particles { int n; double* x; const double* v[2]; };
__global__ void drift(Particles p, const double* scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < p.n) p.x[i] += (p.v[0][i] + (p.v[1] ? p.v[1][i] : 0)) * (scale ? *scale : 1);
}`

type particles struct {
	n int32
	x *cuda.Buffer[float64]
	v [2]*cuda.Buffer[float64] `cuda:"in"`
}

func TestBuffersInAStructAreOrdered(t *testing.T) {
	a, b := newRig(t), newRig(t)
	drift, x, v := compile(t, "drift", particlesSource), a.buffer(), a.buffer()
	a.fill(v, 2, slow)
	traces(t, []rig{a, b}, func() {
		must.OK(t, drift.Launch(b.s, cuda.Over(n), particles{n, x, [2]*cuda.Buffer[float64]{v}}, cuda.Null()))
		a.add(a.buffer(), v, 0) // readers do not wait for each other
	}, "b: wait for a", "b: launch drift", "a: zero", "host: wait for a", "a: launch add")
	a.holds(x, 2)

	g := b.capture(func(s *cuda.Stream) error {
		return drift.Launch(s, cuda.Over(n), particles{n, x, [2]*cuda.Buffer[float64]{v, v}}, cuda.In(v))
	})
	must.OK(t, v.Close(), g.Launch(b.s)) // the graph keeps it
	a.holds(x, 10)
	must.Be(t, drift.Launch(b.s, cuda.Over(n), particles{n, x, [2]*cuda.Buffer[float64]{v}}, cuda.Null()), cuda.ErrClosed)
}

func TestStructOfOneBuffer(t *testing.T) {
	r := newRig(t)
	k, p := compile(t, "set", `struct One { double* x; }; __global__ void set(One o) { o.x[threadIdx.x] = 7; }`), r.pinned()
	must.OK(t, k.Launch(r.s, cuda.Over(1), struct{ x *cuda.Pinned[float64] }{p}))
	must.OK(t, p.Read(func(values []float64) { r.allAre(values[:256], 7) }))
	must.Say(t, k.Launch(r.s, cuda.Over(1), p), "pointers")
}

func TestBuffersInAStructAreChecked(t *testing.T) {
	r := newRig(t)
	drift, x := compile(t, "drift", particlesSource), r.buffer()
	launch := func(p any) error { return drift.Launch(r.s, cuda.Over(n), p, cuda.Null()) }
	must.Say(t, launch(struct {
		n int32
		x *cuda.Buffer[float32]
		v [2]uintptr
	}{}), ".x holds float32", "float64")
	must.Say(t, launch(struct {
		n int32
		x *float64
		v [2]uintptr
	}{}), ".x is a *float64")
	must.Say(t, launch(struct {
		n int32
		x *cuda.Buffer[float64] `cuda:"read"`
		v [2]uintptr
	}{}), `"in" or "out"`)
	must.Say(t, launch(particles{x: &cuda.Buffer[float64]{}}), ".x", "not made by Alloc")
	must.Say(t, launch(cuda.Live(&particles{x: x})), "Live")
	must.Say(t, launch(cuda.Null()), "not a null pointer")
	whole := compile(t, "whole", `struct Two { long long a, b; }; __global__ void whole(Two) {}`)
	must.Say(t, whole.Launch(r.s, cuda.Over(1), [2]*cuda.Buffer[float64]{x, x}), "C has no pointer")
}

func TestNarrowFloatsAreToldApart(t *testing.T) {
	r := newRig(t)
	k := compile(t, "keep", `struct __half { unsigned short bits; }; __global__ void keep(__half* y, __half x) { *y = x; }`)
	halves, brains := closing(t, must.Get(cuda.Alloc[cuda.Float16](r.s, 1))), closing(t, must.Get(cuda.Alloc[cuda.BFloat16](r.s, 1)))
	one := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: 1}}
	must.OK(t, k.Launch(r.s, one, cuda.Out(halves), cuda.ToFloat16(-2.5)))
	if got := download(r.s, halves); got[0].Bits != 0xc100 || got[0].String() != "-2.5" {
		t.Errorf("-2.5 has become %#x", got[0].Bits)
	}
	must.Say(t, k.Launch(r.s, one, cuda.Out(brains), cuda.Float16{}), "float16", "bfloat16")
	must.Say(t, k.Launch(r.s, one, cuda.Out(halves), cuda.BFloat16{}), "bfloat16")
}

func TestBFloat16RoundsToEven(t *testing.T) {
	var got []float32
	for _, x := range []float32{1 + 0x1p-8, 1 + 3*0x1p-8, 1 + 0x1p-8 + 0x1p-20, -3, math.MaxFloat32} {
		got = append(got, cuda.ToBFloat16(x).Float32())
	}
	if want := []float32{1, 1 + 0x1p-6, 1 + 0x1p-7, -3, float32(math.Inf(1))}; !slices.Equal(got, want) {
		t.Errorf("the results are %v, want %v", got, want)
	}
	if text := cuda.ToBFloat16(-2.5).String(); text != "-2.5" {
		t.Errorf("-2.5 prints as %s", text)
	}
	if x := cuda.ToBFloat16(math.Float32frombits(0x7f800001)).Float32(); !math.IsNaN(float64(x)) {
		t.Errorf("a NaN has become %v", x)
	}
}
