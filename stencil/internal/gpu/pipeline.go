package gpu

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Scheme is a whole step, as several of them are done in one pass. It has no sums.
type Scheme struct {
	Updates  []expr.Update
	Advances []Advance
	Walls    []Walls // by operand
	Outputs  []int   // the operands whose new values a pass leaves
	Live     int     // numbers that each step takes
	Shape    geom.Vec
	Periodic [3]bool
}

// Advance names the operands of a field's levels, which move on at the end of a step.
type Advance struct{ Previous, Present, Next int }

// Walls is what lies beyond an operand's ends.
type Walls struct {
	Edges   geom.Edges
	Stagger geom.Vec
}

// value is an array as it is at one point of a pass: an input, or the result of an update.
type value struct {
	operand int
	tree    *expr.Node // whose loads name values; nil for an input
	need    geom.Box   // the offsets from a point of the result at which the value must be right
	lag     int        // in a turn it is computed this many planes behind
	queue   int        // planes that a thread keeps
	ring    int        // planes in shared memory
	shifted bool       // it is read at an offset, and so beyond the walls
}

// pipeline is some steps of a scheme, written out.
type pipeline struct {
	*Scheme
	steps   int
	values  []value
	results []int    // the value of each output
	stray   geom.Vec // how far one read of shared memory goes
}

func (s *Scheme) unroll(steps int) *pipeline {
	p := &pipeline{Scheme: s, steps: steps}
	current := map[int]int{}
	now := func(operand int) int {
		if _, known := current[operand]; !known {
			current[operand], p.values = len(p.values), append(p.values, value{operand: operand})
		}
		return current[operand]
	}
	for step := range steps {
		for _, u := range s.Updates {
			if u.Box != (geom.Box{Hi: s.Shape}) {
				u.Value = expr.Within(u.Box, u.Value, &expr.Node{Op: expr.Load, Operand: u.Target})
			}
			tree := u.Value.Rewrite(func(leaf *expr.Node) {
				switch leaf.Op {
				case expr.Load:
					leaf.Operand = now(leaf.Operand)
				case expr.Live:
					leaf.Operand += step * s.Live
				}
			})
			current[u.Target], p.values = len(p.values), append(p.values, value{operand: u.Target, tree: tree})
		}
		for _, a := range s.Advances {
			current[a.Previous], current[a.Present] = now(a.Present), now(a.Next)
		}
	}
	for _, o := range s.Outputs {
		p.results = append(p.results, now(o))
	}
	p.measure()
	p.schedule()
	return p
}

// reads yields the loads of each value that is needed, in order.
func (p *pipeline) reads(v *value, f func(from *value, by geom.Vec)) {
	if v.tree != nil && !v.need.Empty() {
		v.tree.Walk(func(n *expr.Node) {
			if n.Op == expr.Load {
				f(&p.values[n.Operand], n.Offset)
			}
		})
	}
}

// mirrors reports whether a read along an axis may have to turn back at a wall. An input's ghosts hold its images already.
func (p *pipeline) mirrors(from *value, by geom.Vec, axis int) bool {
	return from.tree != nil && by[axis] != 0 && p.Walls[from.operand].Edges[axis] != [2]geom.Edge{}
}

// span returns the offsets at which a read may land.
func (p *pipeline) span(from *value, by geom.Vec) geom.Box {
	b := geom.Box{Lo: by, Hi: by.Add(geom.Vec{1, 1, 1})}
	for axis, d := range by {
		if p.mirrors(from, by, axis) {
			far := max(d, -d) + p.Walls[from.operand].Stagger[axis]
			b.Lo[axis], b.Hi[axis] = -far, far+1
		}
	}
	return b
}

// shares reports whether a read may need another thread's value, or a plane that is not known in advance.
func (p *pipeline) shares(from *value, by geom.Vec) bool {
	return by[1] != 0 || by[2] != 0 || p.mirrors(from, by, 0)
}

func hull(a, b geom.Box) geom.Box {
	if a.Empty() {
		return b
	}
	return geom.Box{Lo: a.Lo.Add(b.Lo).Sub(a.Lo.Max(b.Lo)), Hi: a.Hi.Max(b.Hi)}
}

func (p *pipeline) measure() {
	for _, v := range p.results {
		p.values[v].need = geom.Box{Hi: geom.Vec{1, 1, 1}}
	}
	for i := range slices.Backward(p.values) {
		v := &p.values[i]
		p.reads(v, func(from *value, by geom.Vec) {
			span := p.span(from, by)
			from.need = hull(from.need, geom.Box{Lo: v.need.Lo.Add(span.Lo), Hi: v.need.Hi.Add(span.Hi).Sub(geom.Vec{1, 1, 1})})
			from.shifted = from.shifted || by != geom.Vec{}
		})
	}
}

// schedule has each value computed as early as what it reads allows, and each input fetched as late.
func (p *pipeline) schedule() {
	// delay is how far a reader must lag behind what it reads.
	delay := func(from *value, by geom.Vec) int {
		if p.shares(from, by) {
			return p.span(from, by).Hi[0]
		}
		return by[0]
	}
	for i := range p.values {
		v := &p.values[i]
		p.reads(v, func(from *value, by geom.Vec) { v.lag = max(v.lag, from.lag+delay(from, by)) })
	}
	latest := map[*value]int{}
	for i := range p.values {
		v := &p.values[i]
		p.reads(v, func(from *value, by geom.Vec) {
			if lag, seen := latest[from]; from.tree == nil && (!seen || v.lag-delay(from, by) < lag) {
				latest[from] = v.lag - delay(from, by)
			}
		})
	}
	for input, lag := range latest {
		input.lag = lag
	}
	for i := range p.values {
		v := &p.values[i]
		v.queue = max(v.queue, 1)
		p.reads(v, func(from *value, by geom.Vec) {
			kept := v.lag - p.span(from, by).Lo[0] - from.lag + 1
			if p.shares(from, by) {
				span := p.span(from, by)
				from.ring, p.stray = max(from.ring, kept), p.stray.Max(geom.Vec{}.Sub(span.Lo)).Max(span.Hi.Sub(geom.Vec{1, 1, 1}))
			}
			if p.inColumn(from, by) {
				from.queue = max(from.queue, kept)
			}
		})
	}
}

// inColumn reports whether a read is of the thread's own registers, if it lands in one of its rows.
func (p *pipeline) inColumn(from *value, by geom.Vec) bool {
	return by[2] == 0 && !p.mirrors(from, by, 0) && !p.mirrors(from, by, 1)
}

// need returns the offsets from a point of the result at which anything must be right.
func (p *pipeline) need() (all geom.Box) {
	for _, v := range p.values {
		if !v.need.Empty() {
			all = hull(all, v.need)
		}
	}
	return all
}

// Depths returns the ghosts that a pass of some steps reads, by operand. It has only those that are read at all.
func (s *Scheme) Depths(steps int) map[int]geom.Vec {
	depths := map[int]geom.Vec{}
	for _, v := range s.unroll(steps).values {
		if v.tree == nil && !v.need.Empty() {
			depths[v.operand] = geom.Vec{}.Max(geom.Vec{}.Sub(v.need.Lo)).Max(v.need.Hi.Sub(geom.Vec{1, 1, 1}))
		}
	}
	return depths
}
