package symbolic

import (
	"cmp"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Derivative is one that a formula has taken. It is that of each side where its argument jumps, and so misses a delta
// function there. With m a logical normal of the surface, the size of that is the jump of the sum of
// m[axis]*Flux(axis).
type Derivative struct {
	Of   []*Node
	Flux func(axis int) []*Node
	next bool // it is a part of the same call as the next one
}

// Tangential returns those of a formula's derivatives that its value needs along other axes than one.
// To find them it reads the formula again, with an unknown function added to each partial derivative along those.
func (g *Graph) Tangential(all []Derivative, normal int, read func() *Node) (needed []Derivative) {
	if len(all) == 0 {
		return nil
	}
	known, calls := len(g.Derivatives), map[int]int{} // by the index of an unknown, its call's last derivative
	g.marks = func(axis int) *Node {
		if axis == normal {
			return g.Const(0)
		}
		index := -1 - len(calls)
		calls[index] = len(g.Derivatives) - known - 1
		return g.Input(Leaf{Kind: Spline, Index: index})
	}
	marked := read()
	again := len(g.Derivatives) - known
	g.marks, g.Derivatives = nil, g.Derivatives[:known]
	for i, d := range all {
		last := i
		if d.next {
			last++
		}
		without := g.Replace([]*Node{marked}, func(l Leaf) *Node {
			if call, is := calls[l.Index]; is && call == last {
				return g.Const(0)
			}
			return nil
		})
		if again != len(all) || !Same(marked, without[0]) { // a mapping's own derivatives are read only once
			needed = append(needed, d)
		}
	}
	return needed
}

// report notes a call that differentiates.
func (s Scope) report(name string, t Tensor) {
	if s.across != nil || !slices.Contains([]string{"dx", "dy", "dz", "grad", "div", "curl", "laplace"}, name) {
		return
	}
	if name == "laplace" {
		s.report("grad", t)
		s.Derivatives[len(s.Derivatives)-1].next = true
		name, t = "div", s.grad(t)
	}
	s.Derivatives = append(s.Derivatives, s.fromMinus(Derivative{Of: t.Nodes, Flux: func(axis int) []*Node {
		n := s.Normals.Shape[0]
		s.across = s.Normals.Nodes[axis*n:][:n]
		return s.apply(name, []Tensor{t}).Nodes
	}}))
}

// outer stands for grad in a flux.
func (s Scope) outer(t Tensor) Tensor {
	n := len(s.across)
	return Build(append(slices.Clone(t.Shape), n), func(i int) *Node { return s.Mul(t.Nodes[i/n], s.across[i%n]) })
}

// Surface is where a formula may jump. Level is constant on it, and the sign or the whole part of Level changes there.
type Surface struct {
	Level *Node
	Whole bool
}

// Side returns a number that tells the sides apart, for a value of the level.
func (s Surface) Side(level float64) float64 {
	switch {
	case math.IsNaN(level) || !s.Whole && level <= 0:
		return 0
	case s.Whole:
		return math.Floor(level)
	}
	return 1
}

// Surfaces returns those of some nodes, the inner ones first. The regular divisors are known not to vanish.
// Last come the surfaces on which a level turns: between two that are close together, there is one of those.
func (g *Graph) Surfaces(nodes, regular []*Node, axes int) []Surface {
	var all, turns []Surface
	for _, n := range Steps(nodes...) {
		own, turning := g.surfacesOf(n, regular, axes)
		all, turns = append(all, own...), append(turns, turning...)
	}
	var distinct []Surface
	for _, s := range append(all, turns...) {
		if !slices.Contains(distinct, s) && s.varies() {
			distinct = append(distinct, s)
		}
	}
	return distinct
}

func (s Surface) varies() bool { return !Vanishes(s.Level) && Has(s.Level, Coordinate, Spline, Opaque) }

// surfacesOf returns those of one operation, and those on which its levels turn.
func (g *Graph) surfacesOf(n *Node, regular []*Node, axes int) (own, turns []Surface) {
	turnsOf := func(level *Node) (turns []Surface) {
		for axis := 0; axis < axes && !Has(level, Opaque); axis++ {
			turns = append(turns, Surface{Level: g.Partial(level, axis)})
		}
		return turns
	}
	a, b := n.Args[0].Node, n.Args[1].Node
	if n.Op == graph.Div && !slices.Contains(regular, b) {
		return []Surface{{Level: b}}, nil
	} else if n.Op != graph.Call {
		return nil, nil
	}
	switch n.Func.Name {
	case "is_less", "is_at_most", "is_more", "is_at_least", "is_equal", "is_unequal", "least", "most":
		own = []Surface{{Level: g.Sub(a, b)}, {Level: g.Sub(b, a)}} // one side may be exactly zero
		turns = turnsOf(g.Sub(a, b))
	case "floor", "ceil":
		own = []Surface{{Level: a, Whole: true}}
	case "fabs", "atan2":
		own = []Surface{{Level: a}}
	case "hypot":
		own = []Surface{{Level: a}, {Level: b}}
	case "tan":
		own = []Surface{{Level: g.Call("cos", a)}}
	case "pow", "sqrt", "asin", "acos": // a corner, where the argument touches the end of its range
		own = append([]Surface{{Level: a}}, turnsOf(a)...)
	}
	return own, turns
}

// Rough returns the nodes without their terms that have no surface. They have the same jumps, which no large
// term that is smooth can hide.
func (g *Graph) Rough(nodes, regular []*Node) []*Node {
	rough := func(n *Node) bool { return !is(n, 0) }
	return rewrite(nodes, func(n *Node, of []*Node) *Node {
		switch own, _ := g.surfacesOf(n, regular, 0); {
		case slices.ContainsFunc(own, Surface.varies):
			return n
		case !slices.ContainsFunc(of, rough):
			return g.Const(0)
		case n.Op == graph.Add, n.Op == graph.Neg:
			return g.remake(n, of...)
		case n.Op == graph.Mul && !rough(of[0]):
			return g.Mul(n.Args[0].Node, of[1])
		case (n.Op == graph.Mul || n.Op == graph.Div) && !rough(of[1]):
			return g.remake(n, of[0], n.Args[1].Node)
		}
		return n
	})
}

// Has reports whether a node reads a leaf of one of the kinds.
func Has(n *Node, kinds ...Kind) bool { return Leaves([]*Node{n}, kinds...) != nil }

// Replace returns the nodes with others in place of the leaves for which by has one.
func (g *Graph) Replace(nodes []*Node, by func(Leaf) *Node) []*Node {
	return rewrite(nodes, func(n *Node, args []*Node) *Node {
		if n.Op == graph.Load {
			return cmp.Or(by(LeafOf(n)), n)
		}
		return g.remake(n, args...)
	})
}

// remake returns a node's operation on other arguments.
func (g *Graph) remake(n *Node, args ...*Node) *Node {
	switch n.Op {
	case graph.Add:
		return g.Add(args[0], args[1])
	case graph.Mul:
		return g.Mul(args[0], args[1])
	case graph.Div:
		return g.Div(args[0], args[1])
	case graph.Neg:
		return g.Neg(args[0])
	case graph.Select:
		return g.Call("where", args...)
	case graph.Call:
		return g.call(n.Func, args...)
	}
	return n
}

// Rounding returns about how large the nodes' rounding errors are, in units of the spacing of numbers at one.
// Those of a leaf are its size, and what more returns.
func (g *Graph) Rounding(nodes []*Node, more func(Leaf) *Node) []*Node {
	size := func(n *Node) *Node { return g.Call("abs", n) }
	return rewrite(nodes, func(n *Node, of []*Node) *Node {
		switch a, b := n.Args[0].Node, n.Args[1].Node; {
		case n.Op == graph.Load:
			return g.Add(size(n), more(LeafOf(n)))
		case n.Op == graph.Neg, n.Op == graph.Call && n.Func.Name == "fabs":
			return of[0]
		case n.Func == graph.Funcs["sin"], n.Func == graph.Funcs["cos"]: // near a zero, that of the argument is all
			return g.Add(size(n), of[0])
		case n.Op == graph.Add:
			return g.Add(of[0], of[1])
		case n.Op == graph.Mul:
			return g.Add(g.Mul(of[0], size(b)), g.Mul(size(a), of[1]))
		case n.Op == graph.Div:
			return g.Div(g.Add(of[0], g.Mul(size(n), of[1])), size(b))
		case n.Op == graph.Select:
			return g.Call("where", a, of[1], of[2])
		}
		return size(n)
	})
}

// rewrite makes a node from each step, and from those made from its arguments.
func rewrite(nodes []*Node, step func(n *Node, args []*Node) *Node) (results []*Node) {
	made := map[*Node]*Node{}
	for _, n := range Steps(nodes...) {
		var args []*Node
		for _, a := range n.Arguments() {
			args = append(args, made[a.Node])
		}
		made[n] = step(n, args)
	}
	for _, n := range nodes {
		results = append(results, made[n])
	}
	return results
}
