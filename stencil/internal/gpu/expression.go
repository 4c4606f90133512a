// Package gpu turns equations' trees into CUDA kernels, and launches them. The kernels'
// frames are templates in csrc/kernels. Nothing of an equation's text reaches them.
package gpu

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/template"
	"unsafe"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// speller writes trees as C++. Every kernel uses it, so that all have the same bits.
type speller struct {
	single bool
	index  [3]string               // the point's global one
	load   func(*expr.Node) string // an array's value
}

func sizeOf[T mesh.Real]() int { return int(unsafe.Sizeof(T(0))) }

func hex(x float64) string { return strconv.FormatFloat(x, 'x', -1, 64) }

func (s speller) text(n *expr.Node) string {
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = s.text(arg)
	}
	switch n.Op {
	case expr.Const:
		if math.IsInf(n.Value, 0) {
			return fmt.Sprintf("T(%g * __longlong_as_double(0x7ffLL << 52))", math.Copysign(1, n.Value))
		} else if s.single {
			return "(" + strconv.FormatFloat(n.Value, 'x', -1, 32) + "f)"
		}
		return "(" + hex(n.Value) + ")"
	case expr.Load:
		return s.load(n)
	case expr.Live:
		return fmt.Sprintf("T(numbers.of[%d])", n.Operand)
	case expr.Cell:
		return fmt.Sprint("scalar", n.Operand)
	case expr.Coord:
		return fmt.Sprintf("T(%s + (%s + %s) * %s)", hex(n.Line[0]), s.index[n.Operand], hex(n.Value), hex(n.Line[1]))
	case expr.Inside:
		for axis, i := range s.index {
			args = append(args, fmt.Sprintf("between(%s, %d, %d)", i, n.Box.Lo[axis], n.Box.Hi[axis]))
		}
		return "T(" + strings.Join(args, " && ") + ")"
	case expr.Neg:
		return "(-" + args[0] + ")"
	case expr.Fma:
		return "fma(" + strings.Join(args, ", ") + ")"
	case expr.Call:
		if n.Func.CUDA == "where" { // so that a costly side is computed only where it is taken
			return "(" + args[0] + " != 0 ? " + args[1] + " : " + args[2] + ")"
		}
		return n.Func.CUDA + "(" + strings.Join(args, ", ") + ")"
	}
	return "(" + strings.Join(args, map[expr.Op]string{expr.Sum: " + ", expr.Sub: " - ", expr.Mul: " * ", expr.Div: " / "}[n.Op]) + ")"
}

// scalars is what a kernel takes beside its arrays.
type scalars struct {
	cells int
	live  bool
}

func scalarsOf(updates []expr.Update) scalars {
	return scalars{expr.Count(updates, expr.Cell), expr.Count(updates, expr.Live) > 0}
}

func (s scalars) declare(params, prologue *[]string) {
	for c := range s.cells {
		line(params, "const complex* cell%d", c)
		line(prologue, "const T scalar%d = cell%[1]d->re;", c)
	}
	if s.live {
		line(params, "const __grid_constant__ Numbers numbers")
	}
}

func line(lines *[]string, format string, args ...any) {
	*lines = append(*lines, fmt.Sprintf(format, args...))
}

func templateOf(name string) *template.Template {
	return template.Must(template.New(name).Parse(source.Kernel(name + ".cu.tmpl")))
}

// program fills a template in, whose kernel has its name.
func program[T mesh.Real](frame *template.Template, data any) nvrtc.Program {
	var text strings.Builder
	if err := frame.Execute(&text, data); err != nil {
		panic(err) // the template and its data are both fixed here
	}
	p := source.Program[T](frame.Name()+".cu", text.String(), frame.Name())
	p.Headers["equations.h"] = source.Kernel("equations.h")
	return p
}
