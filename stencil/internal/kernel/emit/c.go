package emit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

var tileFrame = frame("sweep.c.tmpl")

// lineBytes is the width of the host's cache lines, and of its widest vectors.
const lineBytes = 64

// Tile is how a march lies on a tile of the host, and the data of csrc/frames/sweep.c.tmpl.
// Each value has a function that computes one row, in a loop that the compiler vectorises.
// Kept values lie in rings of planes in the worker's scratch memory, which stays in its second-level cache.
type Tile struct {
	*schedule.March
	Before, After geom.Vec // the overlap
	Line          int      // elements of a cache line
	Pitch         int      // elements from one row of a ring to the next
	Sheets        int      // planes of all rings

	Type, Header string
	Functions    Lines

	uses   graph.Uses
	places []graph.Place
	rings  map[*schedule.Value]int // the first plane of each
}

// NewTile lays out the scratch memory.
func NewTile(m *schedule.March) *Tile {
	t := &Tile{March: m, Line: lineBytes / m.ElementSize(), Type: typeOf(m.Single), rings: map[*schedule.Value]int{}}
	t.Before, t.After = m.Overlap(t.Line)
	t.Pitch = (geom.CeilDiv(t.Before[2]+m.Lanes+t.After[2], t.Line) + 1 | 1) * t.Line // odd, so that rows spread over the cache's sets
	for _, v := range m.Values {
		t.rings[v] = t.Sheets
		t.Sheets += v.Ring
	}
	return t
}

// ScratchBytes returns what a worker needs for tiles of so many rows: the terms of a row, the
// rings, and room for stray reads.
func (t *Tile) ScratchBytes(rows int) int {
	return (len(t.Sums)*8 + (t.Sheets*(t.Before[1]+rows+t.After[1])+2)*t.ElementSize()) * t.Pitch
}

// Source returns the function. If there are places, the distance to each neighbour is a constant in it, which spares registers.
func (t Tile) Source(places []graph.Place) string {
	t.uses, t.places, t.Header = t.Uses(), places, source.Frame("values_c.h")+source.Frame("draw.h")
	_, outcomes := t.Usual()
	for _, v := range t.Values {
		t.Functions.Block(fmt.Sprintf("ROW(value%d)", v.Number), t.row(v, outcomes[v]))
	}
	return fill(tileFrame, &t)
}

// fetches returns the statements with which a value's loop calls a later row of some fields into the cache: the next
// one that the march has not met. The results' loop does that for all fields, unless several steps can share the work.
func (t *Tile) fetches(v *schedule.Value) (all Lines) {
	newest := map[int]geom.Vec{}
	for _, s := range t.Stores {
		newest[s.To.Index] = geom.Vec{}
	}
	for _, reader := range t.Values {
		for _, r := range reader.Reads {
			at := r.At.Add(reader.Lead)
			if known, is := newest[r.Index]; r.Op == graph.Load && (!is || slices.Compare(at[:], known[:]) > 0) {
				newest[r.Index] = at
			}
		}
	}
	for n, o := range slices.Sorted(maps.Keys(newest)) {
		at, by := newest[o].Sub(v.Lead), len(t.Values)-1
		if t.Steps > 0 {
			by = (n + 1) % len(t.Values)
		}
		if by == v.Number && t.Operands[o].Padded {
			all.Add("FETCH(a%d + (tile->coming[0] + %d) * %d + (tile->coming[1] + %d) * %d);",
				o, at[0], t.places[o].Plane, at[1], t.places[o].Row)
		}
	}
	return all
}

// row returns the body of a value's function.
func (t *Tile) row(v *schedule.Value, outcomes []bool) (all Lines) {
	t.point(&all, v)
	for n := range t.Sums {
		all.Add("double *const terms%d = tile->terms + %[1]d * pitch - tile->lo[2];", n)
	}
	index := [3]string{"gi", "gj", "gk"}
	all.Add("const int gi = %s, gj = %s;", global(t.Kernel, 0, "i"), global(t.Kernel, 1, "j"))

	// A row is cut where a test changes or its index wraps, so that both are simple within a loop.
	var run Lines
	var usual []string
	run.Add("const int gk = %s;", global(t.Kernel, 2, "lo"))
	run.Add("hi = end;")
	if t.Periodic[2] && (v.Tests != nil || slices.ContainsFunc(graph.Inline(v.Roots...), isCoord)) {
		run.Add("hi = cut(lo, hi, gk, %d);", t.Shape[2])
	}
	for n, test := range v.Tests {
		run.Add("const T in%d = %s;", n, within(test, index))
		usual = append(usual, fmt.Sprintf("in%d == %d", n, map[bool]int{true: 1}[outcomes[n]]))
		if test.Varies[2] {
			run.Add("hi = cut(lo, cut(lo, hi, %s, %d), %[1]s, %[3]d);",
				plus("gk", test.At[2]), test.Box.Lo[2], test.Box.Hi[2])
		}
	}
	if usual != nil {
		run.Block("if ("+strings.Join(usual, " && ")+")", append(t.loop(v, outcomes), "continue;"))
	}
	all.Block("for (long lo = begin, hi; lo < end; lo = hi)", append(run, t.loop(v, nil)...))
	for n := 0; n < len(t.Sums) && v.Node == nil; n++ {
		all.Add("%s(tile, %d, terms%d + begin, end - begin);",
			map[bool]string{true: "raise_to", false: "add_up"}[t.Sums[n].Max], t.Sums[n].Tally, n)
	}
	return all
}

func isCoord(v graph.Value) bool { return v.Op == graph.Coord }

// point declares the pointers to the rows that a value reads and writes, and its scalars.
func (t *Tile) point(to *Lines, v *schedule.Value) {
	kept := slices.DeleteFunc(append(slices.Clone(v.Reads), graph.Value{Node: v.Node}), func(r graph.Value) bool {
		return r.Node == nil || r.Op != graph.Keep
	})
	for _, r := range kept {
		of := t.Of[r.Node]
		line := fmt.Sprintf("T *const %s = ring(tile, %d, %d, %s, j);",
			t.plane(r), t.rings[of], of.Ring, plus("i", r.At[0]))
		if !slices.Contains(*to, line) {
			*to = append(*to, line)
		}
	}
	for n, b := range t.uses.Buffers {
		to.Add("%s *const b%d = tile->buffers[%d];", map[bool]string{true: "long", false: "T"}[t.uses.Indices[b]], b, n)
	}
	for _, n := range t.uses.Operands {
		o := t.Operands[n]
		to.Add("const Place at%d = tile->places[%[1]d];", n)
		start := fmt.Sprintf("(at%d.origin + %s * at%[1]d.plane + %[3]s * at%[1]d.row) * %[4]d",
			n, lookedUp(o, 0, "i"), lookedUp(o, 1, "j"), width(o))
		if o.View {
			to.Add("const long *const a%d = b%d + %s;", n, o.Indices, start)
		} else {
			to.Add("T *const a%d = b%d + %s;", n, o.Buffers[0], start)
		}
	}
	for _, step := range graph.Inline(v.Roots...) {
		switch step.Op {
		case graph.Cell:
			to.Add("const double scalar%d_%d = tile->cells[%d];", step.Index, step.Part, 2*step.Index+step.Part)
		case graph.Live:
			to.Add("const double number%d = tile->numbers[%[1]d];", step.Index)
		}
	}
}

// plane names the pointer to a plane of a kept value.
func (t *Tile) plane(r graph.Value) string {
	return strings.ReplaceAll(fmt.Sprintf("v%d_%d", t.Of[r.Node].Number, r.At[0]), "-", "m")
}

func width(o graph.Operand) int {
	if o.Complex {
		return 2
	}
	return 1
}

// element spells a load or a kept value at point k of the row.
func (t *Tile) element(v graph.Value) string {
	if v.Op == graph.Keep {
		return fmt.Sprintf("%s[%s]", t.plane(v), plus("k", v.At[1]*t.Pitch+v.At[2]))
	}
	o, index := t.Operands[v.Index], part(t.Kernel, v)
	if o.View {
		return fmt.Sprintf("(%s)[%s]", gathered(o, fmt.Sprintf("a%d[k]", v.Index)), index)
	}
	switch {
	case v.At == geom.Vec{}:
	case t.places == nil:
		index = fmt.Sprintf("%d * (%d * at%d.plane + %d * at%[3]d.row + %[5]d) + %s",
			width(o), v.At[0], v.Index, v.At[1], v.At[2], index)
	default:
		index = fmt.Sprint(width(o)*v.At.Dot(geom.Vec{t.places[v.Index].Plane, t.places[v.Index].Row, 1}) + o.Step*v.Part)
	}
	if o.Varies[2] {
		index = strings.TrimSuffix(map[bool]string{true: "2 * "}[o.Complex]+lookedUp(o, 2, "k")+" + "+index, " + 0")
	}
	return fmt.Sprintf("a%d[%s]", v.Index, index)
}

// loop computes a run of points. The tests of regions have the given outcomes, if there are any.
func (t *Tile) loop(v *schedule.Value, outcomes []bool) (all Lines) {
	var body Lines
	results := body.Spell(v.Roots, func(leaf graph.Value, argument string) string {
		switch leaf.Op {
		case graph.Entry:
			return fmt.Sprintf("(b%d + %d)[(int)%s]", leaf.Index, leaf.Part, argument)
		case graph.Live:
			return fmt.Sprint("number", leaf.Index)
		case graph.Cell:
			return fmt.Sprintf("scalar%d_%d", leaf.Index, leaf.Part)
		case graph.Coord:
			return "(" + plus([]string{"gi", "gj", "gk + (int)(k - lo)"}[leaf.Index], leaf.At[leaf.Index]) + ")"
		case graph.Inside:
			n := slices.Index(v.Tests, leaf)
			if outcomes != nil {
				return fmt.Sprint(map[bool]int{true: 1}[outcomes[n]])
			}
			return fmt.Sprint("in", n)
		}
		return t.element(leaf)
	})
	if v.Node != nil {
		body.Add("%s = %s;", t.element(graph.Value{Node: v.Node}), results[0])
	} else {
		t.finish(&body, v, results)
	}
	stretch := t.fetches(v)
	if stretch == nil {
		all.Block("EACH_POINT(lo, hi)", body)
		return all
	}
	stretch.Block("EACH_POINT(from, to)", body)
	all.Block("EACH_STRETCH", stretch)
	return all
}

// finish stores the results once all are known, as one may read what another replaces.
func (t *Tile) finish(body *Lines, v *schedule.Value, results []string) {
	blended(t.Kernel, v.Roots, results, "dry")
	for n := range t.Sums {
		body.Add("terms%d[k] = %s;", n, results[len(t.Stores)+n])
	}
	for n := range t.Stores {
		body.Add("const T out%d = %s;", n, results[n])
	}
	for n, s := range t.Stores {
		body.Add("%s = out%d;", t.element(s.To), n)
	}
}
