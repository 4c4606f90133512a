package element_test

import (
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/element"
)

func TestOperandsTellTheirShapes(t *testing.T) {
	b := backend[float64](t, testjob.CPU(t))
	m := must.Get(b.NewMatrix(2, 3, element.Group+5))
	if got := must.Get(m.Elements(element.Group, element.Group+5)).String(); got != "2 rows, 3 variables and 5 elements" {
		t.Errorf("the slice has %s", got)
	}
	view := must.Get(b.NewView(3, []element.Point[float64]{{Matrix: m}, {Matrix: m, Row: 1, Element: 4}}))
	if rows, variables, points := view.Shape(); rows != 1 || variables != 3 || points != 2 {
		t.Errorf("the view has the shape %d, %d, %d", rows, variables, points)
	}
}

func TestAnOwnKernelGetsTheLaunchThatItAsksFor(t *testing.T) {
	const source = `#include "matrix.h"
__global__ void depths(halogo::value* v, halogo::Matrix v_at) { v[v_at(threadIdx.z, 0, blockIdx.z)] = 10 * threadIdx.z + blockIdx.z; }`
	b := backend[float64](t, testjob.GPU(t))
	m := must.Get(b.NewMatrix(2, 1, 3))
	k := must.Get(b.NewKernel(element.KernelSpec[float64]{
		Writes: []*element.Matrix[float64]{m},
		CUDA:   nvrtc.Program{Name: "depths.cu", Source: source, Kernels: []string{"depths"}},
		Shape:  cuda.Shape{Grid: cuda.Dim{X: 1, Y: 1, Z: 3}, Block: cuda.Dim{X: 1, Y: 1, Z: 2}},
	}))
	must.OK(t, k.Run())
	if got := must.Get(m.Values()); !slices.Equal(got, []float64{0, 1, 2, 10, 11, 12}) {
		t.Errorf("the threads wrote %v", got)
	}
}
