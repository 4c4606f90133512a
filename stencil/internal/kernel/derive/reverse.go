package derive

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// Adjoint is a step's transposed derivative.
//
// A dual has its variable's levels, and is zero beyond the grid. Before each turn of Backward, the caller moves the levels
// of each advanced one back: the present becomes the next, and the previous the present. A lean one has no next level, so
// its two levels trade places. Its previous one must be zero before the first turn, and is right only after Last.
type Adjoint struct {
	Forward  []graph.Update // the step, which also stores what Backward reads
	Backward []graph.Update
	Last     []graph.Update
	Lean     map[int]bool // by the operand of the present level
}

// reverser writes a step's groups backward.
type reverser struct {
	*System
	Adjoint
	owed   map[Variable][]graph.Value // each part of each dual that is not zero: its own leaf, or a value yet to be stored
	next   map[Variable]Variable      // for the next level of each lean field, the previous one, whose dual it takes
	copies map[Variable]int           // taped, of the variables' values as they are at this group
	saves  []graph.Update             // that this group needs
}

// Adjoint returns the system's.
func (s *System) Adjoint() Adjoint {
	r := &reverser{
		System: s, Adjoint: Adjoint{Lean: map[int]bool{}},
		owed: map[Variable][]graph.Value{}, next: map[Variable]Variable{}, copies: map[Variable]int{},
	}
	groups := graph.Groups(s.withoutExtremes())
	lasting := s.Variables(func(a Array) bool { return a.Active && a.Lasts })
	for _, v := range lasting {
		r.owed[v] = r.dual(v)
	}
	for _, a := range s.Advances {
		r.enter(a, groups)
	}
	for _, group := range slices.Backward(groups) {
		r.saves = nil
		r.reverse(group)
		r.Forward = slices.Concat(r.saves, group, r.Forward)
	}
	for _, v := range lasting {
		if !r.isLean(v) {
			r.settle(v)
		}
	}
	return r.Adjoint
}

func operand(index int) Variable { return Variable{graph.Load, index} }

// enter moves the levels of a dual back.
//
// A leapfrog scheme would store a multiple of the next level's dual as the previous one's. A lean dual spares that array and
// that store: it keeps the next level's, and applies the factor when the following turn reads it.
func (r *reverser) enter(a schedule.Advance, groups [][]graph.Update) {
	previous, present, next := operand(a.Previous), operand(a.Present), operand(a.Next)
	delete(r.owed, previous)
	if factor, is := r.leanFactor(a, groups); is {
		r.Lean[a.Present], r.next[next] = true, previous
		if delete(r.owed, present); factor.Node != nil {
			r.owed[present] = []graph.Value{r.Times(factor, r.dual(present)[0])}
		}
		for _, leaf := range r.dual(previous) {
			r.Last = append(r.Last, r.assign(leaf, r.Times(factor, leaf), r.whole()))
		}
		together(r.Last)
	}
	r.owed[next] = r.dual(next)
}

// leanFactor returns the slope of the next level by the previous one, if that is all the use of it, and never changes.
func (r *reverser) leanFactor(a schedule.Advance, groups [][]graph.Update) (factor graph.Value, is bool) {
	previous := r.Arrays[operand(a.Previous)]
	first := slices.IndexFunc(groups, func(group []graph.Update) bool { return sets(group, operand(a.Next)) })
	for i, group := range groups {
		if sets(group, operand(a.Previous)) || sets(group, operand(a.Present)) {
			return factor, false
		}
		for _, u := range group {
			if !graph.Has(graph.Load, a.Previous, u.Value) {
				continue
			} else if i != first || !u.Sets(a.Next) || u.Ghosts()[a.Previous] || previous.Complex || previous.Patch.HasImages() {
				return factor, false
			}
			factor = r.slope(u.Value, operand(a.Previous), 0)
		}
	}
	varies := func(n *graph.Node) bool { return n.Op == graph.Live || r.Arrays[variableOf(n)].Changes }
	return factor, !previous.Tapped && !slices.ContainsFunc(graph.Nodes(factor), varies)
}

// isLean reports whether a variable is the previous level of a lean field.
func (r *reverser) isLean(v Variable) bool {
	return slices.Contains(slices.Collect(maps.Values(r.next)), v)
}

func sets(group []graph.Update, v Variable) bool {
	return slices.ContainsFunc(group, func(u graph.Update) bool {
		target, _ := Target(u)
		return target == v
	})
}

// slope returns the derivative of a value by a part of a variable that it reads at no offset.
func (r *reverser) slope(v graph.Value, by Variable, part int) graph.Value {
	return Tangent(r.Sparse, v, func(leaf *graph.Node) graph.Value {
		if variableOf(leaf) == by && leaf.Part == part {
			return r.Const(1)
		}
		return graph.Value{}
	})
}

// leaves returns the parts of an operand or a scalar like v.
func (r *reverser) leaves(like Variable, index int) (parts []graph.Value) {
	for part := range r.Arrays[like].parts() {
		parts = append(parts, r.leaf(like.Op, index, part))
	}
	return parts
}

func (r *reverser) dual(v Variable) []graph.Value {
	if previous, is := r.next[v]; is {
		v = previous
	}
	return r.leaves(v, r.Dual(v))
}

// partOf returns what is owed to a part of a variable, which has no node if it is zero.
func (r *reverser) partOf(v Variable, part int) graph.Value {
	if r.owed[v] == nil {
		return graph.Value{}
	}
	return r.owed[v][part]
}

// settle stores what is owed to a variable in its dual.
func (r *reverser) settle(v Variable) {
	box := r.whole()
	if v.Op == graph.Cell {
		box = onePoint
	}
	if !slices.Equal(r.owed[v], r.dual(v)) {
		r.store(box, []Variable{v}, r.partOf)
	}
}

// store sets the duals of some variables in a box, all at once.
func (r *reverser) store(box geom.Box, variables []Variable, value func(v Variable, part int) graph.Value) {
	var group []graph.Update
	for _, v := range variables {
		if v.Op == graph.Load && box != r.whole() {
			r.settle(v)
		}
	}
	for _, v := range variables {
		for part, leaf := range r.dual(v) {
			group = append(group, r.assign(leaf, value(v, part), box))
		}
	}
	for _, v := range variables {
		r.owed[v] = r.dual(v)
	}
	r.Backward = append(r.Backward, together(group)...)
}

// taped returns a value that reads the tape in place of each variable that changes.
func (r *reverser) taped(v graph.Value) graph.Value {
	if v.Node == nil {
		return v
	}
	return r.Substitute(func(leaf graph.Value) graph.Value {
		variable := variableOf(leaf.Node)
		if !r.Arrays[variable].Changes {
			return leaf
		}
		if _, known := r.copies[variable]; !known {
			r.tape(variable)
		}
		return r.leaf(leaf.Op, r.copies[variable], leaf.Part)
	})(v)
}

// tape has the step save a variable before this group.
func (r *reverser) tape(v Variable) {
	box := r.whole()
	if v.Op == graph.Cell {
		box = onePoint
	}
	r.copies[v] = r.Taped(v)
	var group []graph.Update
	for part, leaf := range r.leaves(v, r.copies[v]) {
		group = append(group, r.assign(leaf, r.leaf(v.Op, v.Index, part), box))
	}
	if v.Op == graph.Cell { // so that the saves of arrays stay next to the group, and fuse with it
		r.saves = slices.Concat(together(group), r.saves)
	} else {
		r.saves = append(r.saves, together(group)...)
	}
}
