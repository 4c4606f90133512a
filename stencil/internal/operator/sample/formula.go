package sample

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// formula computes some nodes at each point of a box. Inputs and results are planes: dense arrays, one after another.
type formula struct {
	results []*symbolic.Node
	sweep   *kernel.Sweep // made on first need
}

// places says where the points of a box lie.
type places struct {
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
func (f *formula) kernel(inputs []symbolic.Leaf, along geom.Vec) *graph.Kernel {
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
			return k.Load(inPlanes, slices.Index(inputs, l), graph.Everywhere)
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

// compute writes a formula's results to the work's out.
func (s *sampler) compute(f *formula, at places) {
	if s.Err != nil || at.size.Count() == 0 {
		return
	}
	if f.sweep == nil {
		f.sweep = kernel.New(s.Device, f.kernel(s.leaves, at.along), kernel.Setting{})
	}
	launch, err := f.sweep.Over(geom.Box{Hi: at.size})
	if err != nil {
		s.Fail(err)
		return
	}
	planes := graph.Place{Plane: at.size[1] * at.size[2], Row: at.size[2], Step: at.size.Count()}
	layouts := []graph.Place{planes, planes, {}}
	for a, axis := range at.along {
		line := geom.Layout{Origin: at.first[a]}
		line.Stride[axis] = 1
		layouts = append(layouts, graph.PlaceOf(line))
	}
	buffers := []device.Ref{s.out.Ref(), s.in.Ref(), s.numbers.Ref(), s.coordinates.Ref()}
	s.Fail(launch(&kernel.Operands{Stream: s.grid.Stream(), Buffers: buffers, Places: layouts, Sums: s.spoilt}))
}
