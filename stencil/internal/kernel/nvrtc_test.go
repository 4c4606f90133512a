package kernel_test

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/csrc"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/emit"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// more holds the programs of other packages. Each adds its own, in a file beside this one.
var more []nvrtc.Program

func everyProgram() []nvrtc.Program {
	all := slices.Concat(programs[float32](), programs[float64](), more)
	for _, p := range kernel.Passes {
		for _, form := range []kernel.Form{{Single: true}, {Complex: true, Exact: true}} {
			if family := p.Program(form); family.Kernels[0] == p.Name {
				all = append(all, family)
			}
		}
	}
	return append(all, mesh.CopyProgram[complex128]())
}

// programs returns those of equations. They use each operation, each kind of operand, and each place for a value.
func programs[T mesh.Real]() []nvrtc.Program {
	k := graph.Kernel{Name: "update", Graph: &graph.Graph{Single: elem.Size[T]() == 4}, Shape: geom.Vec{9, 9, 9}}
	for o, varies := range [][3]bool{graph.Everywhere, graph.Everywhere, {0: true}, {1: true}, {2: true}} {
		k.Operands = append(k.Operands, graph.Operand{Buffers: []int{o}, Varies: varies, Padded: o < 2})
	}
	parse := func(text string) []graph.Update {
		symbols := map[string]lang.Symbol{
			"v": {Kind: lang.Field}, "u": {Kind: lang.Field, Index: 1}, "t": {Kind: lang.LiveNumber}, "s": {Kind: lang.Scalar},
			"a": {Kind: lang.Profile, Index: 2}, "b": {Kind: lang.Profile, Index: 3, Axis: 1}, "c": {Kind: lang.Profile, Index: 4, Axis: 2},
		}
		return must.Get(lang.Parse(text, lang.Scope{
			Graph: k.Graph, Axes: 3, Partition: geom.Partition{Shape: k.Shape}, Lines: [3]geom.Line{{Spacing: 1}, {Spacing: 2}, {Spacing: 1}},
			Lookup: func(name string, _ lang.Level) (lang.Symbol, error) {
				if s, known := symbols[name]; known {
					return s, nil
				}
				return lang.Symbol{}, lang.ErrUnknown
			},
		})).Updates
	}
	program := func(k *graph.Kernel, how schedule.Schedule) nvrtc.Program {
		places := slices.Repeat([]graph.Place{{Origin: 64, Plane: 1024, Row: 32}}, len(k.Operands))
		return emit.NewBlock(schedule.NewMarch(schedule.Place(k, how), how, true)).Program(places)
	}
	wide := schedule.Fuse(k, parse(`v = v - laplace(c*laplace(u, 4), 4)/at(u*c, 1, -2, 3) + pow(a, b)*sqrt(abs(-c)) + exp(log(sin(cos(tan(u)))))
		v += where(x < t && y <= s || z > 1, asin(acos(atan(v))), sinh(cosh(tanh(erf(v))))) + (u >= a) + (u == a) + (u != a)
		s = max(min(floor(v), ceil(v)) + max(atan2(u, v), hypot(u, v))); s = sum(v*sin(t))`))
	mirrors := geom.Patch{Partition: geom.Partition{Shape: k.Shape}, Edges: geom.Edges{{{Kind: geom.Mirror}}, {{}, {Kind: geom.AntiMirror}}}}
	scheme := schedule.Scheme{
		Kernel: k, Updates: parse("u = at(v, 1, -1, 1) + b + t + s + x; v = at(u, -1, 0, 0)"),
		Walls: []geom.Patch{mirrors, mirrors, {}, {}, {}}, Outputs: []int{0, 1}, Live: 1,
	}
	scheme.Periodic[2] = true
	views := graph.Kernel{Name: "pointwise", Graph: k.Graph, Operands: []graph.Operand{{Buffers: []int{0, 1}, Indices: 2, View: true, Step: 32}}}
	views.Stores = []graph.Store{{To: k.Load(0, 1, graph.Everywhere), Value: k.Load(0, 0, graph.Everywhere)}}
	tables := graph.Kernel{Name: "transfer", Graph: k.Graph, Operands: []graph.Operand{{Buffers: []int{0}, Varies: graph.Everywhere}, {}}}
	for axis := range 3 {
		tables.Operands = append(tables.Operands, graph.Operand{Buffers: []int{2 + axis}, Varies: graph.Everywhere, Table: 1, Along: axis})
		tables.Stores = append(tables.Stores, graph.Store{To: k.Load(0, axis, graph.Everywhere), Value: k.Load(2+axis, 1, graph.Everywhere)})
	}

	plain := schedule.Schedule{Bytes: 16, Rows: 1, Threads: 256, RowThreads: 16, Blocks: 1, Queue: 2}
	keeping, narrow := plain, plain
	keeping.Across, keeping.Ahead, keeping.Bytes, keeping.Baked, narrow.Bytes = 3, 2, 8, true, elem.Size[T]()
	product := graph.NewProduct([]T{1, 0, -2, 0, 0, 0}, 3, 2, -1)
	whole := schedule.Schedule{Bytes: 8, Threads: 128, RowThreads: 128}
	parted := schedule.Schedule{Bytes: 16, Threads: 64, RowThreads: 32, Staged: true}
	return []nvrtc.Program{
		emit.Product(schedule.NewMarch(product, whole, false)), emit.Product(schedule.NewMarch(product, parted, false)),
		program(wide, plain), program(wide, keeping), program(scheme.Unroll(2), narrow), program(&views, narrow),
		program(&tables, narrow), taps.Program[T](), mesh.CopyProgram[T](), chainProgram(k.Graph),
	}
}

// chainProgram has a product with uneven rows, and then a kernel with a number, a scalar and a uniform operand.
func chainProgram(g *graph.Graph) nvrtc.Program {
	own, uniform := g.Load(0, 1, graph.Everywhere), g.Load(1, 0, graph.Everywhere)
	factor := g.Add(g.Make(graph.Recipe{Op: graph.Live}), g.Make(graph.Recipe{Op: graph.Cell}))
	scale := &graph.Kernel{Graph: g, Stores: []graph.Store{{To: own, Value: g.Add(g.Mul(factor, own), uniform)}}}
	operator := &graph.Operator{Rows: [][]graph.Factor{{{Column: 0, Value: 1}, {Column: 2, Value: -2}}, nil}, Alpha: 2, Beta: -1}
	c, x := graph.Band{Rows: 2}, graph.Band{First: 2, Rows: 3}
	chain := &graph.Chain{
		Single: g.Single, Group: 32, Arrays: []graph.Array{{Variables: 2}, {Variables: 1, Uniform: true}},
		Stages: []graph.Stage{
			{Rows: 2, Bands: []graph.Band{c, x}, Operator: operator},
			{Rows: 2, Bands: []graph.Band{c, {Array: 1, Rows: 1}}, Kernel: scale},
		},
	}
	return emit.NewChain(schedule.NewChain(chain), schedule.Schedule{Bytes: 64, Threads: 256, Blocks: 2}, 1).CUDA()
}

func TestNoKernelFileIsLeftOut(t *testing.T) {
	for _, path := range must.Get(fs.Glob(csrc.Files, "*/*.cu*")) {
		name := strings.TrimSuffix(filepath.Base(path), ".tmpl")
		if slices.Contains([]string{"cublas.cu", "csr.cu", "cusolver.cu", "float_keys.cu"}, name) || strings.HasPrefix(name, "prim_") {
			continue // the bindings' packages try their own
		}
		if !slices.ContainsFunc(everyProgram(), func(p nvrtc.Program) bool { return p.Name == name }) {
			t.Errorf("%s is not among the programs that NVRTC is tried on", path)
		}
	}
}

func TestEveryKernelCompilesWithRealNVRTC(t *testing.T) {
	for _, toolkit := range testenv.Sample(testenv.Toolkits(t), 2) {
		t.Run(filepath.Base(toolkit), func(t *testing.T) {
			testenv.UseNVRTC(t, toolkit)
			tried := map[string]bool{}
			for _, p := range everyProgram() {
				if testing.Short() && tried[p.Name] {
					continue // one program of each file will do
				}
				tried[p.Name] = true
				if b := must.Get(nvrtc.Compile(p, "sm_90")); !bytes.HasPrefix(b.Cubin, []byte("\x7fELF")) {
					t.Errorf("%s gave no cubin", p.Name)
				}
			}
		})
	}
}
