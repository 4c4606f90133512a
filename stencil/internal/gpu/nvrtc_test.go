package gpu

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/csrc"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/must"
	"github.com/halogo/halogo/internal/testenv"
	"github.com/halogo/halogo/stencil/internal/algebra"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// more holds the programs of other packages. Each adds its own, in a file beside this one.
var more []nvrtc.Program

func everyProgram() []nvrtc.Program {
	all := slices.Concat(programs[float32](), programs[float64](), more)
	for _, p := range algebra.Passes {
		all = append(all, algebra.Program[float32](p, false), algebra.Program[complex128](p, true))
	}
	return append(all, mesh.CopyProgram[complex128]())
}

// programs returns those of equations. The update uses each operation and each kind of operand.
func programs[T mesh.Real]() []nvrtc.Program {
	operands := map[string]int{"v": 0, "u": 1, "x": 2, "y": 3, "z": 4}
	equation := must.Get(expr.Parse("v = v - laplace(u, 16)/at(u, 1, -2, 3) + pow(x, y)*sqrt(abs(-z)) + exp(log(sin(cos(u))))", expr.Scope{
		Spacing: []float64{1, 2, 1},
		Lookup: func(name string, _ bool) (expr.Symbol, error) {
			return expr.Symbol{Operand: operands[name], Field: true}, nil
		},
	}))
	field := geom.NewLayout(geom.Vec{9, 9, 9}, geom.Vec{8, 8, 8}, 4)
	layouts := []geom.Layout{field, field, {Stride: geom.Vec{1, 0, 0}}, {Stride: geom.Vec{0, 1, 0}}, {Stride: geom.Vec{0, 0, 1}}}
	return []nvrtc.Program{Program[T](equation.Value, layouts, []bool{false, true, false, false, false}, 0), PointsProgram[T](), mesh.CopyProgram[T]()}
}

func TestNoKernelFileIsLeftOut(t *testing.T) {
	for _, path := range must.Get(fs.Glob(csrc.Files, "kernels/*.cu*")) {
		name := strings.TrimSuffix(filepath.Base(path), ".tmpl")
		if name == "cublas.cu" {
			continue // package cublas tries its own
		}
		if !slices.ContainsFunc(everyProgram(), func(p nvrtc.Program) bool { return p.Name == name }) {
			t.Errorf("%s is not among the programs that NVRTC is tried on", path)
		}
	}
}

// batched joins passes with the same options, as NVRTC takes longer to start than to compile most of them.
// The batches are small, so that a change to one pass leaves the others in the cache.
func batched(programs []nvrtc.Program) (batches []nvrtc.Program) {
	filling := map[string]int{}
	for _, p := range programs {
		if p.Name == "pass.cu" {
			p.Options = slices.DeleteFunc(slices.Clone(p.Options), func(o string) bool { return strings.HasPrefix(o, "-DPASS=") })
			options := strings.Join(p.Options, " ")
			if i, ok := filling[options]; ok && len(batches[i].Kernels) < 10 {
				batches[i].Source += p.Source
				batches[i].Kernels = slices.Concat(batches[i].Kernels, p.Kernels)
				continue
			}
			filling[options] = len(batches)
		}
		batches = append(batches, p)
	}
	return batches
}

func TestEveryKernelCompilesWithRealNVRTC(t *testing.T) {
	for _, toolkit := range testenv.Toolkits(t) {
		t.Run(filepath.Base(toolkit), func(t *testing.T) {
			testenv.UseNVRTC(t, toolkit)
			for _, p := range batched(everyProgram()) {
				if b := must.Get(nvrtc.Compile(p, "sm_90")); !bytes.HasPrefix(b.Cubin, []byte("\x7fELF")) {
					t.Errorf("%s gave no cubin", p.Name)
				}
			}
		})
	}
}
