package stencil

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// checkSignatures compiles kernels that do and do not suit one written and one read field of float32.
func checkSignatures(t *testing.T, compile func(nvrtc.Program) error) {
	const fitting = "Region r, E* __restrict__ v, Layout v_at, const E* __restrict__ u, Layout u_at"
	for _, c := range []struct {
		axes             int
		parameters, body string
		refusals         []string
	}{
		{1, fitting, "int i; if (r.point(i)) v[v_at(i)] = u[u_at(i - 1)];", nil},
		{2, fitting, "int i, j; if (r.point(i, j)) v[v_at(i, j)] = u[u_at(i - 1, j)];", nil},
		{3, fitting, "int i, j, k; if (r.point(i, j, k)) v[v_at(i, j, k)] = u[u_at(i - 1, j, k)];", nil},
		{2, fitting, "int i; if (r.point(i)) v[v_at(i)] = 0;", []string{"point takes one index for each axis", "Layout takes one index for each axis"}},
		{2, "Region, const E*, Layout, E*, Layout", "", []string{"parameter 2 must be float*", "parameter 4 must be const float*"}},
		{2, "Layout, double*, Layout, const E*", "", []string{"parameter 1 must be halogo::Region", "parameter 2 must be float*", "parameter 5 must be"}},
	} {
		spec := KernelSpec[float32]{Fields: []Access{Write(), ReadStar(1)}, CUDA: nvrtc.Program{
			Source:  "#include \"field.h\"\nusing namespace halogo;\ntemplate <class E> __global__ void k(" + c.parameters + ") {" + c.body + "}",
			Kernels: []string{"k<float>"},
		}}
		err := compile(must.Get(spec.program(c.axes)))
		if (err != nil) != (c.refusals != nil) {
			t.Errorf("k(%s) {%s} gave %v", c.parameters, c.body, err)
			continue
		}
		for _, text := range c.refusals {
			if !strings.Contains(err.Error(), text) {
				t.Errorf("k(%s) {%s}: want %q in %v", c.parameters, c.body, text, err)
			}
		}
	}
}

func TestKernelSignaturesOnTheDevice(t *testing.T) {
	device := cudatest.Device(t)
	checkSignatures(t, func(p nvrtc.Program) error {
		module, err := device.Compile(p)
		if err != nil {
			return err
		}
		return module.Close()
	})
}

func TestKernelSignaturesWithRealNVRTC(t *testing.T) {
	for _, toolkit := range testenv.Toolkits(t) {
		t.Run(filepath.Base(toolkit), func(t *testing.T) {
			testenv.UseNVRTC(t, toolkit)
			checkSignatures(t, func(p nvrtc.Program) error {
				_, err := nvrtc.Compile(p, "sm_90")
				return err
			})
		})
	}
}
