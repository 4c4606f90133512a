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
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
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
	symbols := map[string]expr.Symbol{
		"v": {Kind: expr.Field}, "u": {Kind: expr.Field, Index: 1}, "a": {Kind: expr.Profile, Index: 2}, "b": {Kind: expr.Profile, Index: 3, Axis: 1},
		"c": {Kind: expr.Profile, Index: 4, Axis: 2}, "t": {Kind: expr.LiveNumber}, "s": {Kind: expr.Scalar}, "box": {Kind: expr.Region},
	}
	updates := must.Get(expr.Parse(`v = v - laplace(u, 16)/at(u*c, 1, -2, 3) + pow(a, b)*sqrt(abs(-c)) + exp(log(sin(cos(tan(u)))))
		v += where(x < t && y <= s || z > 1, asin(acos(atan(v))), sinh(cosh(tanh(erf(v))))) + (u >= a) + (u == a) + (u != a)
		s = max(min(floor(v), ceil(v)) + max(atan2(u, v), hypot(u, v)), box)`, expr.Scope{
		Axes: 3, Shape: geom.Vec{9, 9, 9}, Spacing: [3]float64{1, 2, 1},
		Lookup: func(name string, _ expr.Level) (expr.Symbol, error) {
			if s, known := symbols[name]; known {
				return s, nil
			}
			return expr.Symbol{}, expr.ErrUnknown
		},
	}))
	mirrors := Walls{Edges: geom.Edges{{geom.Mirror}, {geom.Zero, geom.AntiMirror}}}
	narrow := expr.Update{Target: 1, Value: &expr.Node{Op: expr.Sum, Args: []*expr.Node{
		{Op: expr.Load, Offset: geom.Vec{1, -1, 1}}, {Op: expr.Load, Operand: 3}, {Op: expr.Live}, {Op: expr.Cell}, {Op: expr.Coord, Line: [2]float64{0, 1}},
	}}}
	scheme := &Scheme{
		Updates: []expr.Update{narrow}, Advances: []Advance{{2, 0, 1}}, Walls: []Walls{mirrors, mirrors, mirrors, {}}, Outputs: []int{0},
		Live: 1, Shape: geom.Vec{9, 9, 9}, Periodic: [3]bool{2: true},
	}
	stage, wraps := expr.Stage{Updates: updates}, []bool{false, true, false, false, false}
	field := geom.NewLayout(geom.Vec{9, 9, 9}, geom.Vec{8, 8, 8}, 4)
	layouts := []geom.Layout{field, field, {Stride: geom.Vec{1, 0, 0}}, {Stride: geom.Vec{0, 1, 0}}, {Stride: geom.Vec{0, 0, 1}}}
	return []nvrtc.Program{Program[T](stage, layouts, wraps, Plain), Program[T](stage, layouts, wraps, variants[len(variants)-1]),
		BlockedProgram[T](scheme, layouts, Tiling{Steps: 2, Width: 32, Height: 16, Rows: 2, Blocks: 1}), taps.Program[T](), mesh.CopyProgram[T]()}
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
