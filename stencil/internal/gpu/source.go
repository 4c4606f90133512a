package gpu

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

var sweepFrame = templateOf("update")

// Variant is what may differ between compiled kernels of one stage. It changes no bit.
type Variant struct {
	VectorBytes int  // that a thread owns
	Blocks      int  // of blockThreads that must fit a multiprocessor's registers
	Baked       bool // the strides are constants, which saves registers and needs a compile for each grid
}

// Plain is the variant without tuning.
var Plain = Variant{VectorBytes: geom.VectorBytes, Blocks: 1}

// variants are those that tuning tries. Half vectors give more threads with fewer registers each, which suits wide differences.
var variants = []Variant{Plain, {geom.VectorBytes, 2, true}, {geom.VectorBytes / 2, 1, true}}

// sweeper is the template's data.
type sweeper struct {
	Variant
	Threads                                         int
	Params, Prologue, Loads, Body, Outputs, Advance []string

	lanes  int
	values map[location]string // the C++ for each load, at lane l
}

type location struct {
	operand int
	offset  geom.Vec
}

// Program returns the kernel "update" for a stage. It wraps around the rows of the operands marked in wraps, and reads no ghost along them.
func Program[T mesh.Real](stage expr.Stage, layouts []geom.Layout, wraps []bool, v Variant) nvrtc.Program {
	k := sweeper{Variant: v, Threads: blockThreads, lanes: v.VectorBytes / sizeOf[T](), values: map[location]string{}}
	for o, layout := range layouts {
		name := fmt.Sprint("a", o)
		if stage.Writes(o) {
			line(&k.Params, "T* __restrict__ %s", name)
			k.Outputs = append(k.Outputs, name)
		} else {
			line(&k.Params, "const T* __restrict__ %s", name)
		}
		if v.Baked {
			line(&k.Params, "Layout")
			line(&k.Prologue, "constexpr Layout %s_at = {%d, %d, %d};", name, layout.Origin, layout.Stride[0], layout.Stride[1])
		} else {
			line(&k.Params, "const Layout %s_at", name)
		}
		if axis := mesh.ProfileAxis(layout); axis >= 0 {
			k.profile(name, o, axis, stage.Offsets(o))
		} else {
			k.field(name, o, stage.Offsets(o), wraps[o])
		}
	}
	scalarsOf(stage.Updates).declare(&k.Params, &k.Prologue)

	var restore []string
	spell := speller{
		single: sizeOf[T]() == 4, index: [3]string{"(sweeps.origin[0] + i)", "(sweeps.origin[1] + j)", "(sweeps.origin[2] + k + l)"},
		load: func(n *expr.Node) string { return k.values[location{n.Operand, n.Offset}] },
	}
	for _, u := range stage.Updates {
		here, result := location{operand: u.Target}, fmt.Sprintf("a%d_new[l]", u.Target)
		line(&k.Body, "%s = %s;", result, spell.text(u.Value))
		if old := k.values[here]; old != "" && old != result {
			line(&restore, "if (sweeps.dry) %s = %s;", result, old)
		}
		k.values[here] = result
	}
	k.Body = append(k.Body, restore...)
	return program[T](sweepFrame, k)
}

// profile reads a coefficient of one axis: once a thread, or once a plane.
func (k *sweeper) profile(name string, operand, axis int, offsets []geom.Vec) {
	for n, at := range offsets {
		value, start := fmt.Sprint(name, "_value", n), fmt.Sprintf("%s + (%[1]s_at.origin + %d)", name, at[axis])
		switch axis {
		case 0:
			line(&k.Loads, "const T %s = __ldg(%s + i);", value, start)
		case 1:
			line(&k.Prologue, "const T %s = __ldg(%s + j);", value, start)
		default:
			line(&k.Prologue, "T %s[lanes]; for (int l = 0; l < lanes; l++) %[1]s[l] = __ldg(%s + k + l);", value, start)
			value += "[l]"
		}
		k.values[location{operand, at}] = value
	}
}

// field reads each row that the offsets touch into a window of registers, in whole aligned vectors.
func (k *sweeper) field(name string, operand int, offsets []geom.Vec, wraps bool) {
	line(&k.Prologue, "%s += %[1]s_at.index(first, j, k);", name)
	line(&k.Advance, "%s += %[1]s_at.plane;", name)
	address := func(at geom.Vec) string {
		along := fmt.Sprint(at[2] * k.lanes)
		if wraps && at[2] != 0 {
			along = fmt.Sprintf("around(k, %s, sweeps.columns)", along)
		}
		return fmt.Sprintf("%s + (%d * %[1]s_at.plane + %[3]d * %[1]s_at.row + %[4]s)", name, at[0], at[1], along)
	}
	load := "load_once"
	if slices.ContainsFunc(offsets, func(at geom.Vec) bool { return at[1] != 0 || at[2] != 0 }) {
		load = "load_shared"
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
		line(&k.Prologue, "T %s_queue[%d][lanes];", name, length)
		for q := 1; q < length; q++ {
			line(&k.Prologue, "%s(%s_queue[%d], %s);", load, name, q, address(geom.Vec{oldest + q - 1}))
			line(&k.Loads, "move(%s_queue[%d], %[1]s_queue[%[3]d]);", name, q-1, q)
		}
		line(&k.Loads, "%s(%s_queue[%d], %s);", load, name, length-1, address(geom.Vec{oldest + length - 1}))
	}

	for n, r := range rows {
		slices.Sort(vectors[r])
		needed := slices.Compact(vectors[r])
		window := fmt.Sprintf("%s_row%d", name, n)
		line(&k.Loads, "T %s[%d];", window, (needed[len(needed)-1]-needed[0]+1)*k.lanes)
		for _, v := range needed {
			to := fmt.Sprintf("%s + %d", window, (v-needed[0])*k.lanes)
			if queued && r[1] == 0 && v == 0 {
				line(&k.Loads, "move(%s, %s_queue[%d]);", to, name, r[0]-slices.Min(column))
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
