package sample

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// formula computes some nodes at each point of a box. Inputs and results are planes: dense arrays, one after another.
type formula struct {
	steps, results []*symbolic.Node
	number         map[*symbolic.Node]int // among the steps
	inputs         []symbolic.Leaf        // by plane
}

// newFormula takes the planes that other formulas have numbered, and adds its own.
func newFormula(results []*symbolic.Node, inputs []symbolic.Leaf) *formula {
	f := &formula{steps: symbolic.Steps(results...), results: results, number: map[*symbolic.Node]int{}, inputs: inputs}
	for i, n := range f.steps {
		f.number[n] = i
		if kind := n.Leaf.Kind; (kind == symbolic.Spline || kind == symbolic.Opaque) && !slices.Contains(f.inputs, n.Leaf) {
			f.inputs = append(f.inputs, n.Leaf)
		}
	}
	return f
}

// places says where the points of a box lie. It is the Places of csrc/kernels/formula.h.
type places struct {
	count int
	size  geom.Vec
	first geom.Vec // coordinate a of a point is number first[a] + index[along[a]]
	along geom.Vec
}

// FormulaProgram returns the kernel "spline_formula" for some nodes.
func FormulaProgram(results []*symbolic.Node) nvrtc.Program {
	return newFormula(results, nil).program()
}

func (f *formula) program() nvrtc.Program {
	var text strings.Builder
	text.WriteString("#include \"formula.h\"\n\nFORMULA {\n  POINT;\n")
	for i, n := range f.steps {
		fmt.Fprintf(&text, "  const T t%d = %s;\n", i, f.spell(n))
	}
	for plane, n := range f.results {
		fmt.Fprintf(&text, "  point.put(out, %d, t%d, spoilt);\n", plane, f.number[n])
	}
	p := source.Program[float64]("spline_formula.cu", text.String()+"}\n", "spline_formula")
	p.Headers["formula.h"], p.Headers["equations.h"] = source.Kernel("formula.h"), source.Kernel("equations.h")
	return p
}

func (f *formula) spell(n *symbolic.Node) string {
	var args []string
	for _, a := range n.Args {
		if a != nil {
			args = append(args, fmt.Sprint("t", f.number[a]))
		}
	}
	switch x := n.Value(); {
	case n.Op == symbolic.Const && math.IsNaN(x-x):
		return fmt.Sprintf("__longlong_as_double(%#xULL)", math.Float64bits(x))
	case n.Op == symbolic.Const:
		return fmt.Sprintf("%x", x)
	case n.Op == symbolic.Neg:
		return "-" + args[0]
	case n.Op == symbolic.Call:
		return n.Func.CUDA + "(" + strings.Join(args, ", ") + ")"
	case n.Op != symbolic.Input:
		return strings.Join(args, map[symbolic.Op]string{symbolic.Add: " + ", symbolic.Mul: " * ", symbolic.Div: " / "}[n.Op])
	case n.Leaf.Kind == symbolic.Coordinate:
		return fmt.Sprintf("point.coordinate(coordinates, %d)", n.Leaf.Index)
	case n.Leaf.Kind == symbolic.Number:
		return fmt.Sprintf("numbers[%d]", n.Leaf.Index)
	}
	return fmt.Sprintf("point.get(in, %d)", slices.Index(f.inputs, n.Leaf))
}

// operands is the memory that a formula reads.
type operands struct {
	in, coordinates, numbers array
	places
}

func (w *Work) compute(f *formula, out array, o operands) {
	if w.err != nil || o.count == 0 {
		return
	} else if w.grid.Stream() == nil {
		w.computeOnCPU(f, out.Host, o)
		return
	}
	kernel, err := w.grid.Generated(f.program())
	if err == nil {
		err = kernel.Launch(w.grid.Stream(), cuda.Over(o.count),
			out.Arg(true), w.spoilt.Arg(true), o.in.Arg(false), o.coordinates.Arg(false), o.numbers.Arg(false), o.places)
	}
	w.Fail(err)
}

// computeOnCPU takes each step for a stretch of points.
func (w *Work) computeOnCPU(f *formula, out []float64, o operands) {
	const stretch = 128
	args := make([][3]int, len(f.steps))
	for i, n := range f.steps {
		args[i] = [3]int{f.number[n.Args[0]], f.number[n.Args[1]], f.number[n.Args[2]]}
	}
	workers := w.grid.Share().Workers
	registers, spoilt := make([][][stretch]float64, workers), make([]bool, workers)
	w.each(o.count, stretch, func(worker, lo, hi int) {
		if registers[worker] == nil {
			registers[worker] = make([][stretch]float64, len(f.steps))
		}
		r := registers[worker]
		for i, n := range f.steps {
			if y := r[i][:hi-lo]; n.Op == symbolic.Input {
				f.load(y, n.Leaf, lo, &o)
			} else {
				operate(n, y, r[args[i][0]][:], r[args[i][1]][:], r[args[i][2]][:])
			}
		}
		for plane, n := range f.results {
			values := r[f.number[n]][:hi-lo]
			if copy(out[plane*o.count+lo:], values); slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x - x) }) {
				spoilt[worker] = true
			}
		}
	})
	if slices.Contains(spoilt, true) {
		w.spoilt.Host[0] = 1
	}
}

func (f *formula) load(y []float64, l symbolic.Leaf, first int, o *operands) {
	switch l.Kind {
	case symbolic.Number:
		for k := range y {
			y[k] = o.numbers.Host[l.Index]
		}
	case symbolic.Coordinate:
		stride, extent := o.size.Dense()[o.along[l.Index]], o.size[o.along[l.Index]]
		line, index, left := o.coordinates.Host[o.first[l.Index]:], first/stride%extent, stride-first%stride
		for k := range y {
			if y[k], left = line[index], left-1; left == 0 {
				if left, index = stride, index+1; index == extent {
					index = 0
				}
			}
		}
	default:
		copy(y, o.in.Host[slices.Index(f.inputs, l)*o.count+first:])
	}
}

func operate(n *symbolic.Node, y, a, b, c []float64) {
	a, b, c = a[:len(y)], b[:len(y)], c[:len(y)]
	switch n.Op {
	case symbolic.Const:
		for k := range y {
			y[k] = n.Value()
		}
	case symbolic.Add:
		for k := range y {
			y[k] = a[k] + b[k]
		}
	case symbolic.Mul:
		for k := range y {
			y[k] = a[k] * b[k]
		}
	case symbolic.Div:
		for k := range y {
			y[k] = a[k] / b[k]
		}
	case symbolic.Neg:
		for k := range y {
			y[k] = -a[k]
		}
	default:
		for k := range y {
			y[k] = n.Func.Eval(a[k], b[k], c[k])
		}
	}
}
