package schedule

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Schedule is one way to run a kernel. Its fields are exported for the cache of tuning.
type Schedule struct {
	Across      int  // values are kept for readers at offsets along so many axes, the slowest first; others compute them again
	Thin        bool // even a value that adds little to shared ones is kept
	Temporaries bool // kept values lie in arrays, and earlier launches compute them
	Ahead       int  // how many planes, or on the host rows, before their use the inputs are called into the cache
	Planes      int  // that a block or a tile marches through, or 0 for as many as keep the device busy
	Rows        int  // that a GPU's thread owns, or that the host's tile has

	Bytes               int  // of a row, that a GPU's thread owns, or that the host's tile has
	Threads, RowThreads int  // of a block, and those of them along a row
	Blocks              int  // that must fit a multiprocessor's registers
	Baked               bool // the strides are constants, which saves registers and needs a compile for each grid
	Unroll              int  // turns that are written out, which saves moving the queues on; 0 is 1
	Staged              bool // the inputs pass through shared memory
	Even                bool // inner tiles test regions like the others, so that all keep pace and share their inputs in the cache
	Queue               int  // the fewest planes of an input that earn it a queue of registers
}

const (
	worthKeeping = 12      // operations saved at a point
	thin         = 2       // operations that a value adds to shared ones
	manyUses     = 32      // beyond which anything is kept, so that no kernel grows much past its graph
	mostInline   = 1 << 17 // operations of a kernel, once all that is not kept is written out
)

// use is a read of a node for a kept value, or for the results if that is nil, at an offset from its point.
type use struct {
	by *graph.Node
	at geom.Vec
}

// Place returns the kernel with a Keep around each value that the schedule keeps, or nil if it would be too large.
func Place(k *graph.Kernel, s Schedule) *graph.Kernel {
	if k.Product {
		return k
	} else if k.Steps > 0 { // its steps are kept already. Their inputs pass the same way, as a tile's threads own several rows.
		return stageInputs(k, s)
	}
	kept := choose(k, s)
	if kept == nil {
		return nil
	}
	made := map[graph.Value]graph.Value{}
	var read, compute func(graph.Value) graph.Value
	compute = func(v graph.Value) graph.Value {
		if _, known := made[v]; !known {
			made[v] = k.Rebuild(v, read)
		}
		return made[v]
	}
	read = func(v graph.Value) graph.Value {
		if kept[v.Node] && s.reaches(v.At) {
			return k.Keep(compute(graph.Value{Node: v.Node})).Shift(v.At)
		}
		return compute(v)
	}
	return k.With(read)
}

// reaches reports whether a kept value serves a reader at that offset.
func (s Schedule) reaches(at geom.Vec) bool {
	return s.Across > 0 && !slices.ContainsFunc(at[s.Across:], func(by int) bool { return by != 0 })
}

// choose goes from the results down, so that it knows all uses of a node when it decides on it.
func choose(k *graph.Kernel, s Schedule) (kept map[*graph.Node]bool) {
	nodes := graph.Nodes(k.Results()...)
	own, shared := costs(nodes)
	uses, size := map[*graph.Node]map[use]bool{}, 0
	add := func(v graph.Value, by *graph.Node) {
		if uses[v.Node] == nil {
			uses[v.Node] = map[use]bool{}
		}
		uses[v.Node][use{by, v.At}] = true
	}
	for _, v := range k.Results() {
		add(v, nil)
	}
	kept = map[*graph.Node]bool{}
	for _, n := range slices.Backward(nodes) {
		var served, inline []use
		for u := range uses[n] {
			if s.reaches(u.at) {
				served = append(served, u)
			} else {
				inline = append(inline, u)
			}
		}
		gains := float64(len(served)-1)*shared[n] >= worthKeeping && (own[n] > thin || s.Thin)
		kept[n] = n.Op > graph.Total && n.Single == k.Single && n.Varies != [3]bool{} && (gains || len(served) > manyUses)
		if kept[n] {
			served = []use{{by: n}}
		}
		for _, u := range append(served, inline...) {
			for _, arg := range n.Arguments() {
				add(arg.Shift(u.at), u.by)
			}
		}
		if size += len(served) + len(inline); size > mostInline {
			return nil
		}
	}
	return kept
}

// costs returns the operations of each node: those that no other needs, and all, with each shared
// one split among its readers.
func costs(nodes []*graph.Node) (own, shared map[*graph.Node]float64) {
	readers := map[*graph.Node]float64{}
	for _, n := range nodes {
		for _, arg := range n.Arguments() {
			readers[arg.Node]++
		}
	}
	own, shared = map[*graph.Node]float64{}, map[*graph.Node]float64{}
	for _, n := range nodes {
		cost := 1.0
		switch {
		case n.Op <= graph.Total || n.Varies == [3]bool{}:
			continue
		case n.Op == graph.Call && n.Func.Library:
			cost = 20
		case n.Op == graph.Div || n.Func == graph.Funcs["sqrt"]:
			cost = 6
		}
		own[n], shared[n] = cost, cost
		for _, arg := range n.Arguments() {
			shared[n] += shared[arg.Node] / readers[arg.Node]
			if readers[arg.Node] == 1 {
				own[n] += own[arg.Node]
			}
		}
	}
	return own, shared
}

// stageInputs keeps every load, if threads share a tile.
func stageInputs(k *graph.Kernel, s Schedule) *graph.Kernel {
	if s.Threads == 0 {
		return k
	}
	return k.With(k.Substitute(func(leaf graph.Value) graph.Value {
		if leaf.Op == graph.Load {
			return k.Keep(leaf)
		}
		return leaf
	}))
}

// Keeps reports whether a kernel has values that some schedule would keep.
func Keeps(k *graph.Kernel) bool {
	placed := Place(k, Schedule{Across: 3, Thin: true})
	return placed == nil || slices.ContainsFunc(graph.Nodes(placed.Results()...), func(n *graph.Node) bool { return n.Op == graph.Keep })
}

// Part is one launch of a kernel whose kept values lie in temporary arrays.
type Part struct {
	*graph.Kernel
	Need geom.Box // the offsets from a point of the results at which it runs
}

// Split returns the launches for a kernel, in order. Each Keep becomes a further operand, after the kernel's own.
func Split(k *graph.Kernel) (parts []Part) {
	values, operands := Values(k), slices.Clone(k.Operands)
	arrays := map[*graph.Node]graph.Value{}
	known := map[graph.Value]graph.Value{}
	var load func(graph.Value) graph.Value
	load = func(v graph.Value) graph.Value {
		if v.Op == graph.Keep {
			return arrays[v.Node].Shift(v.At)
		} else if _, found := known[v]; !found {
			known[v] = k.Rebuild(v, load)
		}
		return known[v]
	}
	for _, v := range values[:len(values)-1] {
		n := len(operands)
		operands = append(operands, graph.Operand{Buffers: []int{n}, Varies: graph.Everywhere, Padded: true})
		arrays[v.Node] = k.Load(n, 0, graph.Everywhere)
		store := graph.Store{To: arrays[v.Node], Value: load(v.Roots[0])}

		// It joins the last launch, and shares its loads, if that covers the same points and
		// computes nothing that it reads.
		last := len(parts) - 1
		if last < 0 || parts[last].Need != v.Need ||
			slices.ContainsFunc(parts[last].Stores, func(s graph.Store) bool { return graph.Has(graph.Load, s.To.Index, store.Value) }) {
			parts = append(parts, Part{&graph.Kernel{Graph: k.Graph, Name: k.Name, Shape: k.Shape}, v.Need})
		}
		part := parts[len(parts)-1]
		part.Stores = append(part.Stores, store)
	}
	parts = append(parts, Part{k.With(load), geom.Hull(geom.Vec{})})
	for _, part := range parts {
		part.Operands = operands
	}
	return parts
}
