// Package gpu turns an equation's tree into a CUDA kernel, and launches it. The
// kernel's frame is csrc/kernels/update.cu.tmpl. Nothing of the equation's text reaches it.
package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unsafe"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

var frame = template.Must(template.New("update").Parse(source.Kernel("update.cu.tmpl")))

// kernel is the template's data.
type kernel struct {
	Threads                  int
	Arrays                   []array
	Prologue, Loads, Advance []string
	Value                    string

	lanes  int
	wraps  []bool              // by operand
	suffix string              // of a constant
	values map[location]string // the C++ for each load, at lane l
}

type array struct {
	Name    string
	Written bool
	Start   string // the offset of the thread's first point
}

type location struct {
	operand int
	offset  geom.Vec
}

// Program returns the kernel "update", which stores the tree's value in the operand out.
// It wraps around the rows of the operands marked in wraps, and reads no ghost along them.
func Program[T mesh.Real](tree *expr.Node, layouts []geom.Layout, wraps []bool, out int) nvrtc.Program {
	k := kernel{Threads: blockThreads, wraps: wraps, lanes: mesh.Lanes[T](), values: map[location]string{}}
	if unsafe.Sizeof(T(0)) == 4 {
		k.suffix = "f"
	}
	offsets := make([][]geom.Vec, len(layouts))
	tree.Walk(func(n *expr.Node) {
		if n.Op == expr.Load && !slices.Contains(offsets[n.Operand], n.Offset) {
			offsets[n.Operand] = append(offsets[n.Operand], n.Offset)
		}
	})
	for o, layout := range layouts {
		a := array{Name: fmt.Sprint("a", o), Written: o == out}
		if a.Written {
			a.Name = "out"
		}
		if layout.Stride[0] == 0 || layout.Stride[2] == 0 {
			k.profile(&a, o, slices.Index(layout.Stride[:], 1))
		} else {
			k.field(&a, o, offsets[o])
		}
		k.Arrays = append(k.Arrays, a)
	}
	k.Value = k.expression(tree)

	var text strings.Builder
	if err := frame.Execute(&text, k); err != nil {
		panic(err) // the template and its data are both fixed here
	}
	return source.Program[T]("update.cu", text.String(), "update")
}

func line(lines *[]string, format string, args ...any) {
	*lines = append(*lines, fmt.Sprintf(format, args...))
}

// profile reads a coefficient of one axis: once a thread, or once a plane.
func (k *kernel) profile(a *array, operand, axis int) {
	a.Start = [...]string{"first", "j", "k"}[axis]
	value := a.Name + "_value"
	switch axis {
	case 0:
		line(&k.Loads, "const T %s = __ldg(%s);", value, a.Name)
		line(&k.Advance, "%s++;", a.Name)
	case 1:
		line(&k.Prologue, "const T %s = __ldg(%s);", value, a.Name)
	default:
		line(&k.Prologue, "T %s[lanes]; load_shared(%[1]s, %s);", value, a.Name)
		value += "[l]"
	}
	k.values[location{operand: operand}] = value
}

// field reads each row that the offsets touch into a window of registers, in whole aligned vectors.
func (k *kernel) field(a *array, operand int, offsets []geom.Vec) {
	a.Start = a.Name + "_at.index(first, j, k)"
	line(&k.Advance, "%s += %[1]s_at.plane;", a.Name)
	address := func(at geom.Vec) string {
		along := fmt.Sprint(at[2] * k.lanes)
		if k.wraps[operand] && at[2] != 0 {
			along = fmt.Sprintf("around(k, %s, sweeps.columns)", along)
		}
		return fmt.Sprintf("%s + (%d * %[1]s_at.plane + %[3]d * %[1]s_at.row + %[4]s)", a.Name, at[0], at[1], along)
	}
	load := "load_shared"
	if len(offsets) == 1 {
		load = "load_once"
	}

	type row [2]int
	var rows []row
	vectors := map[row][]int{} // numbered from the thread's own
	var column []int           // the planes in which the thread's own vector is read
	for _, at := range offsets {
		r := row{at[0], at[1]}
		if vectors[r] == nil {
			rows = append(rows, r)
		}
		first, last := geom.FloorDiv(at[2], k.lanes), geom.FloorDiv(at[2]+k.lanes-1, k.lanes)
		vectors[r] = append(vectors[r], first, last)
		if at[1] == 0 && (first == 0 || last == 0) && !slices.Contains(column, at[0]) {
			column = append(column, at[0])
		}
	}

	// A queue pays where most of its entries are used.
	queued := len(column) > 1 && slices.Max(column)-slices.Min(column) < 2*len(column)
	if queued {
		oldest, length := slices.Min(column), slices.Max(column)-slices.Min(column)+1
		line(&k.Prologue, "T %s_queue[%d][lanes];", a.Name, length)
		for q := 1; q < length; q++ {
			line(&k.Prologue, "%s(%s_queue[%d], %s);", load, a.Name, q, address(geom.Vec{oldest + q - 1}))
			line(&k.Loads, "move(%s_queue[%d], %[1]s_queue[%[3]d]);", a.Name, q-1, q)
		}
		line(&k.Loads, "%s(%s_queue[%d], %s);", load, a.Name, length-1, address(geom.Vec{oldest + length - 1}))
	}

	for n, r := range rows {
		slices.Sort(vectors[r])
		needed := slices.Compact(vectors[r])
		window := fmt.Sprintf("%s_row%d", a.Name, n)
		line(&k.Loads, "T %s[%d];", window, (needed[len(needed)-1]-needed[0]+1)*k.lanes)
		for _, v := range needed {
			to := fmt.Sprintf("%s + %d", window, (v-needed[0])*k.lanes)
			if queued && r[1] == 0 && v == 0 {
				line(&k.Loads, "move(%s, %s_queue[%d]);", to, a.Name, r[0]-slices.Min(column))
			} else {
				line(&k.Loads, "%s(%s, %s);", load, to, address(geom.Vec{r[0], r[1], v}))
			}
		}
		for _, at := range offsets {
			if (row{at[0], at[1]}) == r {
				k.values[location{operand, at}] = fmt.Sprintf("%s[l + %d]", window, at[2]-needed[0]*k.lanes)
			}
		}
	}
}

func (k *kernel) expression(n *expr.Node) string {
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = k.expression(arg)
	}
	switch n.Op {
	case expr.Const:
		bits := 64
		if k.suffix != "" {
			bits = 32
		}
		return "(" + strconv.FormatFloat(n.Value, 'x', -1, bits) + k.suffix + ")"
	case expr.Load:
		return k.values[location{n.Operand, n.Offset}]
	case expr.Neg:
		return "(-" + args[0] + ")"
	case expr.Fma:
		return "fma(" + strings.Join(args, ", ") + ")"
	case expr.Call:
		return n.Func.CUDA + "(" + strings.Join(args, ", ") + ")"
	default:
		operator := map[expr.Op]string{expr.Sum: " + ", expr.Sub: " - ", expr.Mul: " * ", expr.Div: " / "}[n.Op]
		return "(" + strings.Join(args, operator) + ")"
	}
}
