package schedule

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Scheme is a whole step without sums, of which several can share a kernel.
type Scheme struct {
	graph.Kernel // without stores
	Updates      []graph.Update
	Advances     []Advance
	Walls        []Walls // by operand
	Outputs      []int   // the operands whose new values a pass leaves
	Live         int     // numbers that each step takes
}

// Advance names the operands of a field's levels, which move on at the end of a step.
type Advance struct{ Previous, Present, Next int }

// Walls is what lies beyond an operand's ends.
type Walls struct {
	Edges   geom.Edges
	Stagger geom.Vec
}

// unroller writes steps out.
type unroller struct {
	*Scheme
	now  map[int]graph.Value // each operand's value, if a step has changed it
	step int
}

// Unroll returns the kernel that does some steps. It stores output n in a further operand, the nth after the scheme's.
// The result of each stage is kept, and a read of it at an offset meets the walls that ghosts would give it.
func (s *Scheme) Unroll(steps int) *graph.Kernel {
	u := unroller{Scheme: s, now: map[int]graph.Value{}}
	for u.step = range steps {
		for i, update := range s.Updates {
			target := update.Target.Index
			value := u.expand(update.Value)
			if update.Box != (geom.Box{Hi: s.Shape}) {
				value = s.Op(graph.Select, s.Inside(update.Box, s.Shape), value, u.current(target))
			}
			u.now[target] = value
			if u.settles(i, steps) {
				u.now[target] = s.Keep(u.zeroBeyond(s.Walls[target], geom.Vec{}, value))
			}
		}
		for _, a := range s.Advances {
			u.now[a.Previous], u.now[a.Present] = u.current(a.Present), u.current(a.Next)
		}
	}
	k := s.Kernel
	k.Steps, k.Operands = steps, slices.Clone(k.Operands)
	for _, o := range s.Outputs {
		n := len(k.Operands)
		k.Operands = append(k.Operands, graph.Operand{Buffers: []int{n}, Varies: graph.Everywhere, Padded: true})
		k.Stores = append(k.Stores, graph.Store{To: s.Load(n, 0, graph.Everywhere), Value: u.current(o)})
	}
	return &k
}

// settles reports whether anything may read an update's result at an offset. Nothing does
// if the next update sets the same operand, as a region's does, or if it is the last of all.
func (u *unroller) settles(update, steps int) bool {
	if update == len(u.Updates)-1 {
		return u.step < steps-1
	}
	return u.Updates[update+1].Target != u.Updates[update].Target
}

func (u *unroller) current(operand int) graph.Value {
	if v, changed := u.now[operand]; changed {
		return v
	}
	return u.Load(operand, 0, graph.Everywhere)
}

// expand returns an update's value in this step.
func (u *unroller) expand(value graph.Value) graph.Value {
	made := map[graph.Value]graph.Value{}
	for _, v := range graph.Inline(value) {
		_, changed := u.now[v.Index]
		switch {
		case v.Op == graph.Live:
			made[v] = u.Make(graph.Recipe{Op: graph.Live, Index: v.Index + u.step*u.Live})
		case v.Op == graph.Load && changed:
			made[v] = u.read(v.Index, v.At)
		default:
			made[v] = u.Rebuild(v, func(arg graph.Value) graph.Value { return made[arg] })
		}
	}
	return made[value]
}

// read returns a changed operand's value at an offset.
func (u *unroller) read(operand int, by geom.Vec) graph.Value {
	value, walls := u.now[operand], u.Walls[operand]
	if by == (geom.Vec{}) {
		return value
	} else if value.Op == graph.Load { // a level that has moved on unchanged, whose ghosts hold the images already
		return value.Shift(by)
	}
	image := u.image(value, walls, by, 0)
	for _, edges := range walls.Edges {
		if slices.Contains(edges[:], geom.AntiMirror) { // beyond a zero edge it is +0, whatever another axis does
			return u.zeroBeyond(walls, by, image)
		}
	}
	return image
}

// zeroBeyond returns a value that is zero wherever the point at an offset lies beyond a zero edge.
func (u *unroller) zeroBeyond(walls Walls, by geom.Vec, v graph.Value) graph.Value {
	test := graph.Recipe{Op: graph.Inside}
	for axis, edges := range walls.Edges {
		lo, hi, ends := -graph.Unbounded, graph.Unbounded, !u.Periodic[axis] && u.Shape[axis] > 1
		if ends && edges[0] == geom.Zero {
			lo, test.Varies[axis] = -by[axis], true
		}
		if ends && edges[1] == geom.Zero {
			hi, test.Varies[axis] = u.Shape[axis]-by[axis], true
		}
		test.Box.Lo[axis], test.Box.Hi[axis] = lo, hi
	}
	if test.Varies == [3]bool{} {
		return v
	}
	return u.Op(graph.Select, u.Make(test), v, u.Const(0))
}

// image returns a kept value at an offset, which the mirrors from an axis on turn back where it crosses them.
func (u *unroller) image(kept graph.Value, walls Walls, by geom.Vec, axis int) graph.Value {
	if axis == len(by) {
		return kept.Shift(by)
	}
	value, d, n := u.image(kept, walls, by, axis+1), by[axis], u.Shape[axis]
	edge := walls.Edges[axis][min(max(d, 0), 1)]
	if u.Periodic[axis] || edge == geom.Zero {
		return value
	}
	for depth := range max(d, -d) { // of a point from whose place the read crosses the wall
		at, turned := geom.Box{Hi: u.Shape}, by
		at.Lo[axis], turned[axis] = depth, -walls.Stagger[axis]-2*depth-d
		if d > 0 {
			at.Lo[axis], turned[axis] = n-1-depth, -walls.Stagger[axis]+2*depth-d
		}
		at.Hi[axis] = at.Lo[axis] + 1
		mirrored := u.image(kept, walls, turned, axis+1)
		if edge == geom.AntiMirror {
			mirrored = u.Neg(mirrored)
		}
		value = u.Op(graph.Select, u.Inside(at, u.Shape), mirrored, value)
	}
	return value
}
