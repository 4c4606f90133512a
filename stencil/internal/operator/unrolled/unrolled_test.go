package unrolled

import (
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func TestAllVariantsHaveTheSameBits(t *testing.T) {
	variantsAgree[float32](t, 17, 3)
	variantsAgree[float64](t, 16, 150) // whose staging takes several rounds
}

func variantsAgree[T mesh.Real](t *testing.T, rows, inner int) {
	const columns = 160 // no whole number of any variant's blocks
	job := testjob.GPU(t)
	g, dense := (*mesh.Grid)(optest.Grid(t, job, []int{1})), optest.Numbers[T](rows*inner, 1)
	for i, x := range dense {
		if i/inner == 2 || inner > 100 && math.Abs(float64(x)) < 0.9 {
			dense[i] = 0
		}
	}
	m, bs, cs := New(dense, inner), optest.Numbers[T](inner*columns, 2), optest.Numbers[T](rows*columns, 3)
	b, c := must.Get(device.ArrayOf(g.Device(), bs)), must.Get(device.ArrayOf(g.Device(), cs))
	wide := func(a device.Array[T]) Wide[T] { return Wide[T]{Array: a, Stride: columns} }
	var first []T
	for _, v := range m.Variants(job.Device.Properties()) {
		got := make([]T, len(cs))
		must.OK(t, c.Assign(cs), m.Launch(job.Stream, must.Get(must.Get(job.Device.Compile(m.Program(v, true))).Kernel("operator_product")), v, wide(c), wide(b), columns, 2, -1), c.Values(got))
		if first == nil {
			first = got
		} else if !slices.Equal(got, first) {
			t.Errorf("%+v differs from the first", v)
		}
	}
	m.OnCPU(g.Share(), wide(device.Array[T]{Host: cs}), wide(device.Array[T]{Host: bs}), columns, 2, -1)
	want := make([]complex128, len(cs))
	for i, x := range cs {
		want[i] = complex(float64(x), 0)
	}
	optest.Near(t, "the GPU's product", first, want, 8)
	must.OK(t, b.Free(), c.Free())
}
