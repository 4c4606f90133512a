package emit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

var sweepFrame = frame("sweep.cu.tmpl")

// Block is how a march lies on a block of threads, and the data of csrc/frames/sweep.cu.tmpl.
type Block struct {
	*schedule.March
	Before, After geom.Vec // the overlap
	Margin, Sheet int      // elements of shared memory between two planes, and from one to the next
	Shared        int      // elements in all
	Pitch, Half   int      // elements from a row of the staged inputs to the next, and from one turn's to the next
	Staging       int      // where those start
	Bound         int      // on the threads

	Params, Prologue, Turn Lines
	Usual                  geom.Box // where the tests of regions have one outcome, if a turn for that box is worth its code
	UsualTurn              Lines

	uses    graph.Uses
	rings   map[*schedule.Value]int   // where each starts
	hoisted map[*schedule.Value]names // the loads that precede the march
	stages  []*stage
	columns map[int]*column // by operand
}

// NewBlock lays out the shared memory.
func NewBlock(m *schedule.March) *Block {
	b := &Block{March: m, rings: map[*schedule.Value]int{}, Bound: max(256, m.Threads)}
	b.Before, b.After = m.Overlap(m.Lanes)
	b.uses = m.Uses()
	b.planColumns()
	if !m.Shares() {
		return b
	}
	// Nothing writes the margins, so a stray read beyond the tile meets no write of the same turn.
	var stray geom.Vec
	for _, v := range m.Values {
		for _, r := range v.Reads {
			if r.Op == graph.Keep {
				stray = stray.Max(geom.ReachOf([]geom.Vec{r.At}).Depth)
			}
		}
	}
	b.Bound, b.Margin = m.Threads, geom.RoundUp(stray[1]*b.Width()+stray[2], 32)
	b.Sheet, b.Shared = m.Threads*m.Rows*m.Lanes+b.Margin, b.Margin
	for _, v := range m.Values {
		b.rings[v] = b.Shared - b.Margin
		b.Shared += v.Ring * b.Sheet
	}
	if m.Staged {
		b.planStages()
	}
	return b
}

// Width returns the points along a row of a block whose threads share values.
func (b *Block) Width() int { return b.RowThreads * b.Lanes }

// Registers returns about how many a thread needs for its queues.
func (b *Block) Registers() (n int) {
	for _, v := range b.Values {
		n += v.Queue
		if b.fetches(v) {
			n++
		}
	}
	for _, c := range b.columns {
		if c.queued {
			n += slices.Max(c.leads) - c.leads[0] + 1
		}
	}
	return n * b.Rows * b.Bytes / 4
}

// Program returns the kernel. It takes the buffers, each operand's place, the scalars, any numbers
// and tallies, and the sweeps.
func (b Block) Program(places []graph.Place) nvrtc.Program {
	b.hoisted = map[*schedule.Value]names{}
	b.declare(places)
	for _, v := range b.Values {
		b.prepare(v)
	}
	b.copyStages()
	b.advanceColumns()
	var advance Lines
	for _, o := range b.uses.Operands {
		if b.Operands[o].Varies[0] && !b.Operands[o].LooksUp(0) {
			advance.Add("a%d += %d * at%[1]d.plane;", o, width(b.Operands[o]))
		}
	}
	if box, outcomes := b.March.Usual(); b.Steps > 0 && !b.Even && !box.Empty() && len(outcomes) > 0 {
		b.Usual, b.UsualTurn = box, slices.Concat(b.Turn, b.turn(outcomes), advance)
	}
	b.Turn = slices.Concat(b.Turn, b.turn(nil), advance)
	return program(b.Kernel, sweepFrame.Name(), fill(sweepFrame, &b), b.Name)
}

func program(k *graph.Kernel, frame, text string, kernels ...string) nvrtc.Program {
	name := strings.TrimSuffix(frame, ".tmpl")
	p := source.Program[float64](name, text, kernels...)
	if k.Single {
		p = source.Program[float32](name, text, kernels...)
	} else if frame != sweepFrame.Name() && k.Operands[0].Complex { // a sweep takes the parts one by one
		p = source.Program[complex128](name, text, kernels...)
	}
	for _, header := range []string{"values.h", "draw.h", "sums.h", "tally.h"} {
		p.Headers[header] = source.Frame(header)
	}
	return p
}

// declare adds the parameters, and points to each operand at the thread's first point.
func (b *Block) declare(places []graph.Place) {
	uses := b.uses
	for _, n := range uses.Buffers {
		element := "T"
		if uses.Indices[n] {
			element = "long long"
		} else if slices.ContainsFunc(b.Operands, func(o graph.Operand) bool { return o.Complex && o.Buffers[0] == n }) {
			element = "complex"
		}
		if !uses.Written[n] {
			element = "const " + element
		}
		b.Params.Add("%s* __restrict__ b%d", element, n)
	}
	for _, n := range uses.Operands {
		o := b.Operands[n]
		if b.Baked {
			b.Params.Add("Place")
			b.Prologue.Add("constexpr Place at%d = {%d, %d, %d, %d};",
				n, places[n].Origin, places[n].Plane, places[n].Row, places[n].Step)
		} else {
			b.Params.Add("const Place at%d", n)
		}
		plane, column := "start", "0"
		if o.LooksUp(0) { // in each turn
			plane = "0"
		}
		if o.Varies[2] {
			column = lookedUp(o, 2, "k")
		}
		index := fmt.Sprintf("at%d.index(%s, %s, %s)", n, plane, lookedUp(o, 1, "j"), column)
		switch {
		case o.View:
			b.Prologue.Add("const long long index%d = b%d[%s];", n, o.Indices, index)
			b.Prologue.Add("auto* a%d = %s;", n, gathered(o, fmt.Sprint("index", n)))
		case o.Complex:
			b.Prologue.Add("auto* a%d = &b%d[%s].re;", n, o.Buffers[0], index)
		default:
			b.Prologue.Add("auto* a%d = b%d + %s;", n, o.Buffers[0], index)
		}
	}
	for c := range uses.Cells {
		b.Params.Add("const complex* cell%d", c)
		b.Prologue.Add("const double scalar%d_0 = cell%[1]d->re, scalar%[1]d_1 = cell%[1]d->im;", c)
	}
	if uses.Numbers > 0 {
		b.Params.Add("const __grid_constant__ Numbers numbers")
	}
	if len(b.Sums) > 0 {
		b.Params.Add("unsigned long long* tallies")
	}
}

// covers spells whether a thread has a point at which a value is needed.
func (b *Block) covers(need geom.Box, row int) string {
	if !b.Shares() {
		return "true"
	}
	return fmt.Sprintf("tile.has(%s, k, %d, %d, %d, %d)",
		plus("j", row), need.Lo[1], need.Hi[1]-1, need.Lo[2], need.Hi[2]-1)
}

// due spells whether the plane at some lead is one that is needed.
func (b *Block) due(need geom.Box, turn string, lead int) string {
	if len(b.Values) == 1 && !b.Staged {
		return "true"
	}
	return fmt.Sprintf("between(%s, %s, %s)", plus(turn, lead), plus("first", need.Lo[0]), plus("end", need.Hi[0]-1))
}

// prepare declares what a value keeps from turn to turn.
func (b *Block) prepare(v *schedule.Value) {
	b.hoisted[v] = names{}
	for r := range b.Rows {
		b.Prologue.Add("const bool on%d_%d = %s;", v.Number, r, b.covers(v.Need, r))
	}
	if v.Node != nil {
		b.Prologue.Add("T v%d[%d][rows][lanes] = {};", v.Number, v.Queue)
	}
	if b.fetches(v) {
		b.prepareFetch(v)
		return
	}
	for _, read := range v.Reads {
		for l := 0; l < b.Lanes && read.Op == graph.Load && !b.Operands[read.Index].Padded && !read.Varies[0]; l++ {
			b.loadPlain(&b.Prologue, v, read.Shift(geom.Vec{2: l}), b.hoisted[v])
		}
	}
}

// turn returns one. The tests of regions have the given outcomes, if there are any.
func (b *Block) turn(outcomes map[*schedule.Value][]bool) (all Lines) {
	for _, v := range b.Values {
		for age := v.Queue - 1; age > 0; age-- {
			for r := range b.Rows {
				all.Add("move(v%d[%d][%d], v%[1]d[%[4]d][%[3]d]);", v.Number, age, r, age-1)
			}
		}
		switch {
		case b.fetches(v):
			b.advanceFetch(&all, v)
		case b.Steps > 0: // it reads no memory, so computing garbage is harmless, and cheaper than a branch
			all.Block("", b.compute(v, outcomes[v]))
		default:
			all.Block(fmt.Sprintf("if (on%d_0 && %s)", v.Number, b.due(v.Need, "i", v.Lead[0])), b.compute(v, nil))
		}
		for r := 0; r < b.Rows && v.Ring > 0; r++ {
			all.Add("store_plain(%s, v%d[%d][%d]);", b.shared(v, geom.Vec{v.Shown, r}), v.Number, v.Lead[0]-v.Shown, r)
		}
	}
	return all
}

// compute returns the statements for one plane of a value.
func (b *Block) compute(v *schedule.Value, outcomes []bool) (all Lines) {
	loaded := maps.Clone(b.hoisted[v])
	// Without kept values there are registers to spare, and loads that start at once keep memory busiest.
	ordered := len(b.Values) > 1
	for n := 0; n < len(v.Reads)*b.Lanes && !ordered; n++ {
		b.read(&all, v, v.Reads[n/b.Lanes].Shift(geom.Vec{2: n % b.Lanes}), loaded)
	}
	for r := range b.Rows {
		index := [3]string{global(b.Kernel, 0, plus("i", v.Lead[0])), global(b.Kernel, 1, plus("j", r)), global(b.Kernel, 2, "k")}
		results := all.spellLanes(v.Roots, b.Lanes, ordered, func(leaf graph.Value, argument string) string {
			switch leaf.Op {
			case graph.Entry:
				return fmt.Sprintf("__ldg(b%d + (int)%s + %d)", leaf.Index, argument, leaf.Part)
			case graph.Live:
				return fmt.Sprintf("numbers.of[%d]", leaf.Index)
			case graph.Cell:
				return fmt.Sprintf("scalar%d_%d", leaf.Index, leaf.Part)
			case graph.Coord:
				return "(" + plus(index[leaf.Index], leaf.At[leaf.Index]) + ")"
			case graph.Inside:
				if outcomes != nil {
					return fmt.Sprint(outcomes[slices.Index(v.Tests, leaf)])
				}
				return within(leaf, index)
			}
			return b.read(&all, v, leaf.Shift(geom.Vec{1: r}), loaded)
		})
		for l := 0; l < b.Lanes && v.Node != nil; l++ {
			all.Add("v%d[0][%d][%d] = %s;", v.Number, r, l, results[l][0])
		}
		if v.Node == nil {
			b.finish(&all, v, r, results)
		}
	}
	return all
}

// finish adds the sums and the stores of one row, given the results of each lane.
func (b *Block) finish(all *Lines, v *schedule.Value, r int, results [][]string) {
	var whole, ragged, stores Lines
	for l, lane := range results {
		blended(b.Kernel, v.Roots, lane, "sweeps.dry")
		for n, sum := range b.Sums {
			all.Add("if (whole || tile.has(k + %d)) sum%d.add(%s);", l, sum.Tally, lane[len(b.Stores)+n])
		}
	}
	for n, s := range b.Stores {
		var lanes []string
		for _, lane := range results {
			lanes = append(lanes, lane[n])
		}
		all.Add("const T out%d_%d[] = {%s};", n, r, strings.Join(lanes, ", "))
		to, store := b.address(s.To.Shift(geom.Vec{1: r})), "store_plain"
		if b.Operands[s.To.Index].Padded {
			store = "store_once"
		}
		whole.Add("%s(%s, out%d_%d);", store, to, n, r)
		ragged.Add("EACH_LANE if (tile.has(k + l)) (%s)[l] = out%d_%d[l];", to, n, r)
	}
	stores.Block("if (whole)", whole)
	stores.Block("else", ragged)
	all.Block(fmt.Sprintf("if (on%d_%d && i >= first)", v.Number, r), stores)
}
