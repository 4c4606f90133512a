package stage

import (
	"slices"
	"sort"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Array is a field, a stack, a profile or a table that a built kernel works on.
type Array struct {
	Memory
	Fallback geom.Fallback
	Fresh    bool // its ghosts need no exchange
}

// Arrays returns some with no traits.
func Arrays(all ...Memory) (arrays []Array) {
	for _, m := range all {
		arrays = append(arrays, Array{Memory: m})
	}
	return arrays
}

// Builder makes a kernel from values, where an equation would be read from text. It names arrays by their place in a
// list.
type Builder struct {
	graph.Sparse
	program *Program
	arrays  []Array
}

// operand is how a kernel reads one of the arrays. With a table, it reads so many points beyond the index found there.
type operand struct {
	array, table, along, beyond int
}

// NewBuilder starts a kernel for arrays like the given ones. If it roams, it serves any grid unless it has coordinates
// or regions, and any array may be a stack.
func NewBuilder(name string, g *mesh.Grid, single, roams bool, arrays []Array) *Builder {
	k := &graph.Kernel{Graph: &graph.Graph{Single: single}, Name: name, Shape: g.Geometry().Shape}
	return &Builder{graph.Sparse{Graph: k.Graph}, &Program{kernel: k, roams: roams}, arrays}
}

// Read returns an array's value at the point, or that of one part of a stack.
func (b *Builder) Read(array, part int) graph.Value { return b.load(operand{array: array}, part) }

func (b *Builder) load(o operand, part int) graph.Value {
	n := b.number(o)
	return b.Load(n, part, b.program.kernel.Operands[n].Varies)
}

// number returns that of an operand, which it adds on first need.
func (b *Builder) number(o operand) int {
	p := b.program
	if n := slices.Index(p.operands, o); n >= 0 {
		return n
	}
	n := len(p.operands)
	described := graph.Operand{Buffers: []int{n}, Varies: graph.Everywhere, Padded: !p.roams}
	described.Table, described.Along = o.table, o.along
	if profile, is := b.arrays[o.array].Memory.(interface{ Axis() int }); is {
		described.Varies, described.Padded = [3]bool{}, false
		described.Varies[profile.Axis()] = true
	}
	if _, is := b.arrays[o.array].Memory.(*mesh.Field[complex128]); is {
		described.Complex, described.Step, described.Padded = true, 1, false
	}
	p.operands, p.kernel.Operands = append(p.operands, o), append(p.kernel.Operands, described)
	return n
}

// Write sets an array, or one part of a stack.
func (b *Builder) Write(array, part int, v graph.Value) {
	k := b.program.kernel
	k.Stores = append(k.Stores, graph.Store{To: b.Read(array, part), Value: b.Round(b.Or(v))})
}

// Raise lifts a tally to the largest of some terms, or to NaN if there is one. The caller finishes the tally.
func (b *Builder) Raise(tally int, terms graph.Value) {
	k := b.program.kernel
	k.Sums = append(k.Sums, graph.Sum{Terms: b.Convert(b.Or(terms), false), Max: true, Tally: tally})
}

// Total adds some terms to a tally, exactly. The caller finishes the tally.
func (b *Builder) Total(tally int, terms graph.Value) {
	k := b.program.kernel
	k.Sums = append(k.Sums, graph.Sum{Terms: b.Convert(terms, false), Tally: tally})
}

// Scalar returns one of the cells that the kernel is given.
func (b *Builder) Scalar(n int) graph.Value { return b.Make(graph.Recipe{Op: graph.Cell, Index: n}) }

// Link leads from a kernel's points to those of another grid, which differs along one axis.
type Link struct {
	Axis  int
	Table int // the array with the other grid's local index for each point

	// These are for values with regions or coordinates: the other grid's global indices, which rise, and the point's
	// own.
	Indices []int
	Index   func() graph.Value
}

// Across returns values of another grid, at the points to which a link leads, for a kernel that roams.
// The results may not be shifted along the link's axis.
func (b *Builder) Across(l Link, values ...graph.Value) []graph.Value {
	axis := l.Axis
	for i, v := range values {
		values[i] = b.Or(v)
	}
	return b.Rewrite(func(old, rebuilt graph.Value) graph.Value {
		switch {
		case graph.Placed(old, axis) && old.Op == graph.Inside:
			test := old.Recipe
			test.Box.Lo[axis] = sort.SearchInts(l.Indices, test.Box.Lo[axis]-old.At[axis])
			test.Box.Hi[axis] = sort.SearchInts(l.Indices, test.Box.Hi[axis]-old.At[axis])
			old.At[axis] = 0
			return b.Make(test).Shift(old.At)
		case graph.Placed(old, axis):
			return b.Reindexed(old, axis, l.Index())
		case old.Op != graph.Load || !old.Varies[axis]:
			return rebuilt
		}
		o := b.program.operands[old.Index]
		o.table, o.along, o.beyond = b.number(operand{array: l.Table}), axis, old.At[axis] // never 0, as old came first
		old.At[axis] = 0
		return b.load(o, old.Part).Shift(old.At)
	}, values...)
}

// Program ends the building.
func (b *Builder) Program() *Program {
	p := b.program
	offsets := map[int][]geom.Vec{}
	for n, all := range graph.Reads(p.kernel.Results()...) {
		o := p.operands[n]
		for _, at := range all {
			at[o.along] += o.beyond
			offsets[o.array] = append(offsets[o.array], at)
		}
	}
	p.reach = make([]*geom.Reach, len(b.arrays))
	for array, all := range offsets {
		reach := geom.ReachOf(all)
		p.reach[array] = &reach
	}
	return p
}
