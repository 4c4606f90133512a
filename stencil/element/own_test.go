package element_test

import (
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

const flipSource = `#include "matrix.h"
__global__ void flip(halogo::value* v, halogo::Matrix v_at, const halogo::value* u, halogo::Matrix u_at, double scale) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= v_at.elements) return;
  for (int row = 0; row < v_at.rows; row++)
    for (int i = 0; i < v_at.variables; i++) v[v_at(row, i, e)] = scale * u[u_at(u_at.rows - 1 - row, i, e)];
}`

// flip sets v to u with its rows reversed, times a number that may change.
func flip[T stencil.Real](v, u *element.Matrix[T], scale *float64) element.KernelSpec[T] {
	rows, variables, _ := v.Shape()
	return element.KernelSpec[T]{
		Writes: []*element.Matrix[T]{v}, Reads: []*element.Matrix[T]{u}, Args: []any{cuda.Live(scale)},
		CUDA: nvrtc.Program{Name: "flip.cu", Source: flipSource, Kernels: []string{"flip"}},
		Go: func(lo, hi int, m []element.Window[T]) {
			for i := range rows * variables {
				for e := lo; e < hi; e++ {
					*m[0].At(i/variables, i%variables, e) = T(*scale) * *m[1].At(rows-1-i/variables, i%variables, e)
				}
			}
		},
	}
}

func TestOwnKernelsTakeTheirPlaceInAPlan(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		flips[float32](t, job, 32)
		flips[float64](t, job, 400)
	})
}

func flips[T stencil.Real](t *testing.T, job *bind.Job, elements int) {
	b, scale := backend[T](t, job), 1.0
	u, v := random(t, b, 4, 3, elements-32, 1), random(t, b, 5, 3, elements, 2)
	part := must.Get(must.Get(v.Rows(1, 5)).Elements(32, elements))
	names := element.Names{"u": u.Matrix, "part": part}
	plan := must.Get(b.NewPlan(
		must.Get(b.Compile("u += 1", names)),
		must.Get(b.NewKernel(flip(part, u.Matrix, &scale))),
		must.Get(b.Compile("u = part", names))))
	for _, scale = range []float64{2, -4} {
		must.OK(t, plan.Run())
		u.each(func(row, i, e int, x *T) { *v.at(4-row, i, 32+e) = T(scale) * (*x + 1) })
		u.each(func(row, i, e int, x *T) { *x = *v.at(1+row, i, 32+e) })
	}
	u.check(t, "u", 0)
	v.check(t, "v", 0)
}

func TestBadOwnKernelsAreRefused(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b, scale := backend[float64](t, job), 1.0
		u, v := must.Get(b.NewMatrix(2, 1, 3)), must.Get(b.NewMatrix(2, 1, 3))
		refused := func(spec element.KernelSpec[float64], cause string) {
			t.Helper()
			must.Say(t, must.Err(b.NewKernel(spec)), cause)
		}
		refused(element.KernelSpec[float64]{}, "no matrix")
		refused(element.KernelSpec[float64]{Writes: []*element.Matrix[float64]{u}}, "add that")
		refused(flip(v, nil, &scale), "nil")
		refused(flip(u, must.Get(u.Rows(1, 2)), &scale), "aliased")
		refused(flip(must.Get(b.NewConstant(1, 1, 1, []float64{1})), u, &scale), "constant")
		if job.Device != nil {
			spec := flip(v, u, &scale)
			spec.CUDA.Source = strings.Replace(flipSource, "const ", "", 1)
			refused(spec, "parameter 3 must be const double*")
		}
		k := must.Get(b.NewKernel(flip(v, u, &scale)))
		must.OK(t, u.Close())
		must.Be(t, k.Run(), cuda.ErrClosed)
	})
}

func TestOwnKernelsCompileWithRealNVRTC(t *testing.T) {
	for _, toolkit := range testenv.Toolkits(t) {
		testenv.UseNVRTC(t, toolkit)
		must.Get(nvrtc.Compile(must.Get(element.ProgramOf(flip[float32](nil, nil, new(float64)))), "sm_90"))
	}
}
