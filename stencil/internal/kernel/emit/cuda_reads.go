package emit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// column is how a thread reads a padded operand. Its own vector of each plane may wait in a queue of registers,
// so that memory yields it once. Its other neighbours were fetched by nearby threads, and come from the cache.
type column struct {
	load    graph.Value
	leads   []int    // of the planes in which the thread's own vector is read, sorted
	need    geom.Box // of those reads
	newest  int      // the greatest lead of any read
	all     geom.Box // the need of all reads
	queued  bool
	reading string // the function that loads a vector
}

func (b *Block) planColumns() {
	b.columns = map[int]*column{}
	places := map[int]map[geom.Vec]bool{} // across the march
	for _, v := range b.Values {
		for _, r := range v.Reads {
			if r.Op != graph.Load || !b.Operands[r.Index].Padded || b.fetches(v) {
				continue
			}
			lead := v.Lead[0] + r.At[0]
			c := b.columns[r.Index]
			if c == nil {
				c = &column{load: graph.Value{Node: r.Node}, newest: lead}
				b.columns[r.Index], places[r.Index] = c, map[geom.Vec]bool{}
			}
			c.newest, c.all = max(c.newest, lead), c.all.Join(v.Need.Shift(r.At))
			if b.Owns(r.At) {
				c.leads, c.need = append(c.leads, lead), c.need.Join(v.Need.Shift(geom.Vec{r.At[0]}))
			}
			places[r.Index][geom.Vec{0, r.At[1], r.At[2]}] = true
		}
	}
	for o, c := range b.columns {
		c.leads = slices.Compact(slices.Sorted(slices.Values(c.leads)))
		n := len(c.leads)
		c.queued = n >= b.Queue && c.leads[n-1]-c.leads[0] < 2*n // most of its entries are used
		// What is read once should leave the caches to the rest. What is stored may not pass through the read-only one.
		once := len(places[o]) == 1 && c.all.Size()[1]*c.all.Size()[2] == 1 && (c.queued || n <= 1 || len(b.Values) == 1)
		c.reading = map[bool]string{true: "load_once", false: "load_shared"}[once || b.uses.Written[b.Operands[o].Buffers[0]]]
	}
}

// advanceColumns fills the queues before the first turn, moves them on in each, and calls later planes into the cache.
func (b *Block) advanceColumns() {
	for _, o := range slices.Sorted(maps.Keys(b.columns)) {
		c := b.columns[o]
		at := func(lead int) string { return b.address(c.load.Shift(geom.Vec{lead})) }
		if b.Ahead > 0 {
			b.Turn.Add("if (%s && %s < %s) prefetch(%s);",
				b.covers(c.all, 0), plus("i", c.newest+b.Ahead), plus("end", c.all.Hi[0]-1), at(c.newest+b.Ahead))
		}
		if !c.queued {
			continue
		}
		oldest, last := c.leads[0], slices.Max(c.leads)-c.leads[0]
		fill := func(to *Lines, turn string, entry, lead int) {
			to.Add("if (queues%d && %s) %s(q%[1]d[%[4]d], %[5]s);", o, b.due(c.need, turn, lead), c.reading, entry, at(lead))
		}
		b.Prologue.Add("const bool queues%d = %s;", o, b.covers(c.need, 0))
		b.Prologue.Add("T q%d[%d][lanes] = {};", o, last+1)
		for q := range last {
			fill(&b.Prologue, "start", q+1, oldest+q)
			b.Turn.Add("move(q%d[%d], q%[1]d[%[3]d]);", o, q, q+1)
		}
		fill(&b.Turn, "i", last, oldest+last)
	}
}

// address spells that of a load, counted from the thread's first point in this turn.
func (b *Block) address(load graph.Value) string {
	text := fmt.Sprint("a", load.Index)
	strides := [3]string{fmt.Sprintf(" * at%d.plane", load.Index), fmt.Sprintf(" * at%d.row", load.Index)}
	for axis, by := range load.At {
		switch {
		case by == 0:
		case b.Operands[load.Index].Wraps[axis]:
			text += fmt.Sprintf(" + around(%c, %d, sweeps.size[%d])%s", "ijk"[axis], by, axis, strides[axis])
		default:
			text += fmt.Sprintf(" + %d%s", by, strides[axis])
		}
	}
	if load.Part > 0 {
		text += " + " + part(b.Kernel, load)
	}
	return text
}

// shared spells where a plane and a point of a value lie in its ring.
func (b *Block) shared(v *schedule.Value, at geom.Vec) string {
	return fmt.Sprintf("mine + (%d + int((turn + %d) %% %d) * sheet + %d)",
		b.rings[v]+at[1]*b.Width(), geom.RoundUp(v.Shown-at[0], v.Ring)-(v.Shown-at[0]), v.Ring, at[2])
}

// loadPlain reads a value's nth load, from an operand that has no vectors, a lane at a time.
func (b *Block) loadPlain(to *Lines, v *schedule.Value, n int) {
	load := v.Reads[n]
	from := b.address(load.Shift(geom.Vec{v.Lead[0]})) + map[bool]string{true: " + l"}[load.Varies[2]]
	read := map[bool]string{true: "*", false: "__ldg"}[b.uses.Written[b.Operands[load.Index].Buffers[0]]]
	to.Add("T x%d_%d[lanes] = {};", v.Number, n)
	to.Add("EACH_LANE if (on%d_0) x%[1]d_%[2]d[l] = %s(%s);", v.Number, n, read, from)
}

// window is the vectors of one row that a thread reads.
type window struct {
	name    string
	vectors []int // counted from the thread's own
}

// read adds the statements that bring all that a value reads into registers, in whole aligned vectors.
// It returns what spells a read for lane l of a thread's row.
func (b *Block) read(to *Lines, v *schedule.Value) func(read graph.Value, row int) string {
	rowOf := func(read graph.Value, r int) graph.Value {
		return graph.Value{Node: read.Node, At: geom.Vec{read.At[0], read.At[1] + r}}
	}
	var rows []graph.Value
	windows, plain := map[graph.Value]*window{}, map[graph.Value]string{}
	for n, read := range v.Reads {
		if read.Op == graph.Load && !b.Operands[read.Index].Padded {
			plain[read] = fmt.Sprintf("x%d_%d[l]", v.Number, n)
			if read.Varies[0] {
				b.loadPlain(to, v, n)
			}
			continue
		}
		for r := range b.Rows {
			row := rowOf(read, r)
			if windows[row] == nil {
				windows[row] = &window{name: fmt.Sprint("w", len(rows))}
				rows = append(rows, row)
			}
			w := windows[row]
			w.vectors = append(w.vectors, geom.FloorDiv(read.At[2], b.Lanes), geom.FloorDiv(read.At[2]+b.Lanes-1, b.Lanes))
		}
	}
	for _, row := range rows {
		w := windows[row]
		w.vectors = slices.Compact(slices.Sorted(slices.Values(w.vectors)))
		to.Add("T %s[%d];", w.name, (slices.Max(w.vectors)-w.vectors[0]+1)*b.Lanes)
		for _, n := range w.vectors {
			function, from := b.vector(v, row.Shift(geom.Vec{0, 0, n * b.Lanes}))
			to.Add("%s(%s, %s);", function, plus(w.name, (n-w.vectors[0])*b.Lanes), from)
		}
	}
	return func(read graph.Value, r int) string {
		if w := windows[rowOf(read, r)]; w != nil {
			return fmt.Sprintf("%s[%s]", w.name, plus("l", read.At[2]-w.vectors[0]*b.Lanes))
		}
		return plain[read]
	}
}

// vector returns the function that brings a vector that a value reads, and where from.
func (b *Block) vector(v *schedule.Value, read graph.Value) (function, from string) {
	at := read.At.Add(v.Lead)
	own := at[2] == 0 && at[1] >= 0 && at[1] < b.Rows
	if read.Op == graph.Keep {
		kept := b.Of[read.Node]
		if own {
			return "move", fmt.Sprintf("v%d[%d][%d]", kept.Number, kept.Lead[0]-at[0], at[1])
		}
		return "load_plain", b.shared(kept, at)
	}
	c := b.columns[read.Index]
	if own && c.queued {
		return "move", fmt.Sprintf("q%d[%d]", read.Index, at[0]-c.leads[0])
	}
	return c.reading, b.address(read.Shift(v.Lead))
}
