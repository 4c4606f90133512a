package derive

import (
	"cmp"
	"go/token"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// Variable is an operand, whose Op is graph.Load, or a scalar, whose Op is graph.Cell.
type Variable struct {
	Op    graph.Op
	Index int
}

func variableOf(leaf *graph.Node) Variable { return Variable{leaf.Op, leaf.Index} }

func compare(a, b Variable) int { return cmp.Or(int(a.Op-b.Op), a.Index-b.Index) }

// Target returns the variable that an update sets, and which of its parts.
func Target(u graph.Update) (v Variable, part int) {
	switch u.Reduce {
	case "":
		return variableOf(u.Target.Node), u.Target.Part
	case "imag":
		return Variable{graph.Cell, u.Cell}, 1
	}
	return Variable{graph.Cell, u.Cell}, 0
}

// Array describes a variable. A scalar has no patch.
type Array struct {
	Patch    *geom.Patch
	Fallback geom.Fallback // a profile's clamps all edges, which also serves for the axes on which it does not vary
	Complex  bool
	Profile  bool
	Changes  bool // any of its levels is set, by the equations or after them
	Lasts    bool // its values outlast a step
	Tapped   bool // sources or receivers work on it
	Active   bool // it follows the inputs
}

func (a Array) parts() int {
	if a.Complex {
		return 2
	}
	return 1
}

// Memory provides the variables of a derivative. Each method returns an index of its argument's Op.
type Memory interface {
	// Dual returns the one that holds the derivative of an active variable.
	Dual(v Variable) int
	// Taped returns a new one like v, with its edges, which is kept for each step.
	Taped(v Variable) int
	// NewArray returns an operand that is zero beyond the grid. If it is taped, it is kept for each step.
	NewArray(isComplex, taped bool) int
	// NewCell returns a scalar.
	NewCell() int
}

// System is a step's updates, with what derivatives need to know of their variables.
type System struct {
	graph.Sparse
	geom.Partition
	Memory
	Updates  []graph.Update
	Arrays   map[Variable]Array
	Advances []schedule.Advance // of the active fields
}

// Variables returns those of some kind, in order.
func (s *System) Variables(are func(Array) bool) []Variable {
	all := slices.SortedFunc(maps.Keys(s.Arrays), compare)
	return slices.DeleteFunc(all, func(v Variable) bool { return !are(s.Arrays[v]) })
}

func (s *System) whole() geom.Box { return geom.Box{Hi: s.Shape} }

func (s *System) isActive(leaf *graph.Node) bool { return s.Arrays[variableOf(leaf)].Active }

// Follows reports whether a value follows an active variable.
func (s *System) Follows(v graph.Value) bool { return dependents(s.isActive, v)[v.Node] }

// leaf returns a part of an operand or a scalar.
func (s *System) leaf(op graph.Op, index, part int) graph.Value {
	if op == graph.Cell {
		return s.Make(graph.Recipe{Op: op, Index: index, Part: part})
	}
	return s.Load(index, part, graph.Everywhere)
}

// assign returns the update that stores a value in a leaf of an operand, or its sum in one of a scalar.
func (s *System) assign(to, value graph.Value, box geom.Box) graph.Update {
	u := graph.Update{Value: s.Or(value), Box: box, Matters: box}
	if to.Op == graph.Cell {
		u.Reduce, u.Cell = [2]string{"sum", "imag"}[to.Part], to.Index
	} else {
		u.Target, u.Value = to, s.Round(u.Value)
	}
	return u
}

// together returns updates as one group.
func together(updates []graph.Update) []graph.Update {
	for i := range updates {
		updates[i].Along = i > 0
	}
	return updates
}

// onePoint is the box of arithmetic on scalars.
var onePoint = geom.Hull(geom.Vec{})

// withoutExtremes returns the updates with sums in place of each active maximum or minimum. Those add the mean distance
// from it of the terms that reach it. That is 0, and has the right derivative.
func (s *System) withoutExtremes() (updates []graph.Update) {
	for _, u := range s.Updates {
		target, _ := Target(u)
		if u.Reduce != "max" && u.Reduce != "min" || !s.Arrays[target].Active {
			updates = append(updates, u)
			continue
		}
		reduce := func(function string, terms graph.Value, active bool) graph.Value {
			step := u
			step.Reduce, step.Value, step.Cell = function, terms, s.NewCell()
			s.Arrays[Variable{graph.Cell, step.Cell}] = Array{Changes: true, Active: active}
			updates = append(updates, step)
			return s.leaf(graph.Cell, step.Cell, 0)
		}
		terms, extreme := s.Convert(u.Value, false), reduce(u.Reduce, u.Value, false)
		reaches := s.Call(graph.Tests[token.EQL], terms, extreme)
		count := reduce("sum", reaches, false)
		distance := reduce("sum", s.Either(reaches, s.Div(s.Sub(terms, extreme), count), graph.Value{}), true)
		updates = append(updates, s.assign(s.leaf(graph.Cell, u.Cell, 0), s.Add(extreme, distance), onePoint))
	}
	return updates
}

// Tangent returns updates that do the step, and carry the changes of its active variables along.
func (s *System) Tangent() (updates []graph.Update) {
	dual := func(leaf *graph.Node) graph.Value {
		if !s.isActive(leaf) {
			return graph.Value{}
		}
		r := leaf.Recipe
		r.Index = s.Dual(variableOf(leaf))
		return s.Make(r)
	}
	for _, group := range graph.Groups(s.withoutExtremes()) {
		both := slices.Clone(group)
		for _, u := range group {
			target, part := Target(u)
			if !s.Arrays[target].Active {
				continue
			}
			change := s.assign(s.leaf(target.Op, s.Dual(target), part), Tangent(s.Sparse, u.Value, dual), u.Box)
			change.Matters, change.Images = u.Matters, slices.Clone(u.Images)
			for _, o := range u.Images {
				if v := (Variable{graph.Load, o}); s.Arrays[v].Active {
					change.Images = append(change.Images, s.Dual(v))
				}
			}
			both = append(both, change)
		}
		updates = append(updates, together(both)...)
	}
	return updates
}
