package sample

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// formula computes some nodes at each point of a box. Inputs and results are planes: dense arrays, one after another.
type formula struct {
	results []*symbolic.Node
	inputs  []symbolic.Leaf // by plane
	sweep   *kernel.Sweep   // made on first need
}

// newFormula takes the planes that other formulas have numbered, and adds its own.
func newFormula(results []*symbolic.Node, inputs []symbolic.Leaf) *formula {
	f := &formula{results: results, inputs: inputs}
	for _, n := range symbolic.Steps(results...) {
		if l := symbolic.LeafOf(n); n.Op == graph.Load && (l.Kind == symbolic.Spline || l.Kind == symbolic.Opaque) {
			lang.Place(&f.inputs, l)
		}
	}
	return f
}

// places says where the points of a box lie.
type places struct {
	count int
	size  geom.Vec
	first geom.Vec // coordinate a of a point is number first[a] + index[along[a]]
	along geom.Vec
}

// The operands of a formula's kernel. The three coordinates come last, and share a buffer.
const (
	outPlanes = iota
	inPlanes
	numbers
	coordinates
)

// kernel returns the one for points whose coordinates vary along those axes. Its one sum is NaN if a result is not finite.
func (f *formula) kernel(along geom.Vec) *graph.Kernel {
	k := &graph.Kernel{Name: "spline_formula", Graph: &graph.Graph{}, Operands: []graph.Operand{
		{Buffers: []int{outPlanes}, Varies: graph.Everywhere}, {Buffers: []int{inPlanes}, Varies: graph.Everywhere}, {Buffers: []int{numbers}, Step: 1},
	}}
	for _, axis := range along {
		line := graph.Operand{Buffers: []int{coordinates}}
		line.Varies[axis] = true
		k.Operands = append(k.Operands, line)
	}
	bind := k.Substitute(func(leaf graph.Value) graph.Value {
		switch l := symbolic.LeafOf(leaf.Node); {
		case leaf.Op == graph.Const:
			return k.Const(leaf.Number())
		case l.Kind == symbolic.Coordinate:
			return k.Load(coordinates+l.Index, 0, k.Operands[coordinates+l.Index].Varies)
		case l.Kind == symbolic.Number:
			return k.Load(numbers, l.Index, [3]bool{})
		default:
			return k.Load(inPlanes, slices.Index(f.inputs, l), graph.Everywhere)
		}
	})
	spoilt := k.Const(0)
	for plane, result := range symbolic.Values(f.results) {
		result = bind(result)
		k.Stores = append(k.Stores, graph.Store{To: k.Load(outPlanes, plane, graph.Everywhere), Value: result})
		spoilt = k.Op(graph.Add, spoilt, k.Op(graph.Sub, result, result))
	}
	k.Sums = []graph.Sum{{Terms: spoilt, Max: true}}
	return k
}

// operands is the memory that a formula reads.
type operands struct {
	in, coordinates, numbers array
	places
}

func (w *Work) compute(f *formula, out array, o operands) {
	if w.err != nil || o.count == 0 {
		return
	}
	if f.sweep == nil {
		f.sweep = kernel.New(w.grid.Device(), f.kernel(o.along), kernel.Setting{})
	}
	launch, err := f.sweep.Over(geom.Box{Hi: o.size})
	if err != nil {
		w.Fail(err)
		return
	}
	planes := graph.Place{Plane: o.size[1] * o.size[2], Row: o.size[2], Step: o.count}
	at := []graph.Place{planes, planes, {}}
	for a, axis := range o.along {
		line := geom.Layout{Origin: o.first[a]}
		line.Stride[axis] = 1
		at = append(at, graph.PlaceOf(line))
	}
	buffers := []device.Ref{out.Ref(), o.in.Ref(), o.numbers.Ref(), o.coordinates.Ref()}
	w.Fail(launch(&kernel.Operands{Stream: w.grid.Stream(), Buffers: buffers, Places: at, Sums: w.spoilt}))
}
