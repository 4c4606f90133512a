package cuda_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/layout"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

const structSource = `
struct Body { float m; int id; };
struct Gap { char c; int : 12; double d; };
struct Base { short s; static constexpr int unstored = 1; };
class Derived : Base { float f; public: __device__ Derived(float f) : f(f) {} };
struct Aligned { float x; alignas(8) float y; };
template <class T> struct Grid { Body at[2][2]; T last; };
enum class Colour : short { red };
struct Mixed { unsigned a : 3, b : 7; Colour c; union { int i; float f; }; float* p; };
struct alignas(16) Z { double re, im; };
struct Table { long long of[3]; };
struct Huge { Body of[1 << 24]; };
struct Opaque;
__constant__ Body bodies[4];
namespace n { __device__ float weights[2][3]; }
__global__ void __launch_bounds__(256)
    values(Body, Gap, Derived, Aligned, const __grid_constant__ Grid<float>, Mixed, Z, Table) {}
template <class T> __global__ void pointers(const T* __restrict__, Z*, Grid<int>*, float (*)[2], Huge*, Opaque*) {}`

var structProgram = nvrtc.Program{
	Source: structSource, Kernels: []string{"values", "pointers<Body>"}, Variables: []string{"n::weights"},
}

type (
	two[A, B any] struct {
		A A
		B B
	}
	body  = two[float32, int32]
	mixed struct {
		Bits, Colour int16
		Union        float32
		P            uint64
	}
	padded struct {
		X, _, Y float32
		_       [4]byte
	}
)

// structCases lists, for each parameter of "values", Go values that suit it and others of its size that do not.
var structCases = []struct{ good, bad []any }{
	{[]any{body{}, two[[1]float32, uint32]{}}, []any{two[int32, float32]{}, [2]float32{}, complex64(0), [8]byte{}}},
	{[]any{two[int8, float64]{}, two[[8]byte, float64]{}}, []any{two[int64, float64]{}, two[float64, int8]{}}},
	{[]any{two[int16, float32]{}}, []any{two[int32, float32]{}, two[int16, int32]{}}},
	{[]any{padded{}, [4]float32{}}, []any{two[[2]float32, float64]{}, two[float32, [3]int32]{}}},
	{[]any{two[[4]body, float32]{}}, []any{two[[4]body, int32]{}, two[[3]body, [3]float32]{}}},
	{[]any{mixed{}, two[[4]int16, int64]{}}, []any{two[[2]float32, uint64]{}, two[[4]int16, float64]{}}},
	{[]any{complex128(0), [2]float64{}}, []any{[4]float32{}, [2]complex64{}, [2]int{}}},
	{[]any{[3]int{}}, []any{[3]float64{}, [6]int32{}, two[two[int8, int64], int]{}}},
}

func TestStructsAreCheckedMemberByMember(t *testing.T) {
	r := newRig(t)
	m := closing(t, must.Get(r.s.Device().Compile(structProgram)))
	k := must.Get(m.Kernel("values"))
	var good []any
	for _, c := range structCases {
		good = append(good, c.good[0])
	}
	for i, c := range structCases {
		args := slices.Clone(good)
		for _, args[i] = range c.good {
			must.OK(t, k.Launch(r.s, cuda.Over(1), args...))
		}
		for _, args[i] = range c.bad {
			must.Say(t, k.Launch(r.s, cuda.Over(1), args...), "does not match")
		}
	}
	good[0] = two[int32, float32]{}
	must.Say(t, k.Launch(r.s, cuda.Over(1), good...),
		"argument 1", "at byte 0, C has a float32 (m) and Go has an integer of 32 bits (A)")

	k = must.Get(m.Kernel("pointers<Body>"))
	bodies, doubles, floats := bufferOf[body](t, r), bufferOf[float64](t, r), bufferOf[float32](t, r)
	good = []any{bodies, doubles, bufferOf[two[[4]body, int32]](t, r), floats, bufferOf[[1 << 24]body](t, r), floats}
	must.OK(t, k.Launch(r.s, cuda.Over(1), good...))
	for i, bad := range [][]any{
		{doubles, floats, bufferOf[two[int32, float32]](t, r), bufferOf[byte](t, r)},
		{floats, bufferOf[int64](t, r)}, {floats}, {doubles}, {floats},
	} {
		args := slices.Clone(good)
		for _, args[i] = range bad {
			must.Say(t, k.Launch(r.s, cuda.Over(1), args...), "does not match")
		}
	}

	must.OK(t, must.Err(cuda.Constant[body](m, "bodies")), must.Err(cuda.Global[[3]float32](m, "n::weights")))
	must.Say(t, must.Err(cuda.Constant[float32](m, "bodies")), "at byte 4", "[0].id")
	must.Say(t, must.Err(cuda.Global[float64](m, "n::weights")), "float32", "float64")
}

func bufferOf[T any](t *testing.T, r rig) cuda.Arg {
	return cuda.In(closing(t, must.Get(cuda.Alloc[T](r.s, 0))))
}

func TestRealNVRTCDescribesStructs(t *testing.T) {
	for i, toolkit := range testenv.Toolkits(t) {
		testenv.UseNVRTC(t, toolkit)
		p := structProgram
		p.Options = []string{"-lineinfo", "--maxrregcount=32"}
		if i%2 == 1 { // an explicit instantiation needs its kernel to stay one
			p.Options = []string{"-G"}
			p.Source += "template __global__ void pointers(const Z*, Z*, Grid<int>*, float (*)[2], Huge*, Opaque*);"
		}
		b := must.Get(nvrtc.Compile(p, "sm_90"))
		types := must.Get(layout.Decode(b.Layouts))
		check := func(c layout.Type, good, bad []any) {
			for n, value := range slices.Concat(good, bad) {
				if err := c.Check(reflect.TypeOf(value)); (err == nil) != (n < len(good)) {
					t.Errorf("%s: %T for %+v: %v", toolkit, value, c, err)
				}
			}
		}
		for i, c := range structCases {
			check(types.Parameters["values"][i], c.good, c.bad)
		}
		check(types.Parameters["pointers<Body>"][0], []any{body{}}, []any{0.0})
		check(types.Parameters["pointers<Body>"][2], []any{two[[4]body, int32]{}}, []any{two[[4]body, float32]{}})
		check(types.Variables["bodies"], []any{body{}}, []any{0.0})
		check(types.Variables[b.Symbols["n::weights"]], []any{float32(0)}, []any{0.0})

		p.Source, p.Variables = "__constant__ float c[2]; __global__ void k(float* x) { *x = c[1]; }", nil
		p.Kernels = []string{"k"}
		types = must.Get(layout.Decode(must.Get(nvrtc.Compile(p, "sm_90")).Layouts))
		check(types.Variables["c"], []any{float32(0)}, []any{0})
	}
}
