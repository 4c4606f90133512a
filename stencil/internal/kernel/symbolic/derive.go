package symbolic

import (
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Partial returns the derivative along a logical axis.
func (g *Graph) Partial(n *Node, axis int) *Node {
	if g.partials[axis] == nil {
		g.partials[axis] = map[*Node]*Node{}
	}
	return g.derive(n, g.partials[axis], func(l Leaf) *Node {
		switch {
		case l.Kind == Opaque:
			return g.Fail("a Go function or a list of values has no derivative: bind a formula or a spline instead")
		case l.Kind == Earlier:
			return g.Fail("this was worked out before the particle moved, and has no derivative now: take that before the move")
		case l.Kind == Coordinate && l.Index == axis:
			return g.Const(1)
		case l.Kind == Coordinate || l.Kind == Number || l.Kind == Held || l.Kind == Random || l.Kind&Beyond != 0:
			return g.Const(0)
		}
		l.Order[axis]++
		return g.Input(l)
	})
}

// Term is a weight times a leaf.
type Term struct {
	Leaf   Leaf
	Weight *Node
}

// Terms takes apart a node that is linear in the leaves of a kind, and reports whether it is. It
// leaves out the terms that vanish.
func (g *Graph) Terms(n *Node, kind Kind) (terms []Term, linear bool) {
	terms, _, linear = g.Split(n, kind)
	return terms, linear
}

// Split is Terms, and also returns what that leaves out. Each of those values is zero unless it is NaN, or differs from
// that by rounding.
func (g *Graph) Split(n *Node, kind Kind) (terms []Term, vanishing []*Node, linear bool) {
	ofKind := func(s *Node) bool { return s.Op == graph.Load && LeafOf(s).Kind == kind }
	if graph.Degree(graph.Value{Node: n}, ofKind) != 1 {
		return nil, []*Node{n}, is(n, 0) || g.KeepsZeros && Vanishes(n) && !Has(n, kind)
	}
	if g.KeepsZeros { // a sum may have a term without a leaf, such as 0*a
		vanishing = g.Fix([]*Node{n}, kind, 0)
	}
	for _, leaf := range Leaves([]*Node{n}, kind) {
		weight := g.derive(n, map[*Node]*Node{}, func(l Leaf) *Node {
			if l == leaf {
				return g.Const(1)
			}
			return g.Const(0)
		})
		if Vanishes(weight) {
			vanishing = append(vanishing, weight)
		} else {
			terms = append(terms, Term{leaf, weight})
		}
	}
	return terms, vanishing, true
}

// Fix returns the nodes with a constant in place of all leaves of a kind.
func (g *Graph) Fix(nodes []*Node, kind Kind, x float64) []*Node {
	return g.Replace(nodes, func(l Leaf) *Node {
		if l.Kind == kind {
			return g.Const(x)
		}
		return nil
	})
}

func (g *Graph) derive(n *Node, known map[*Node]*Node, ofLeaf func(Leaf) *Node) *Node {
	if known[n] != nil {
		return known[n]
	}
	d := func(arg int) *Node { return g.derive(n.Args[arg].Node, known, ofLeaf) }
	a, b, result := n.Args[0].Node, n.Args[1].Node, g.Const(0)
	switch n.Op {
	case graph.Load:
		result = ofLeaf(LeafOf(n))
	case graph.Select:
		result = g.Call("where", a, d(1), d(2))
	case graph.Add:
		result = g.Add(d(0), d(1))
	case graph.Neg:
		result = g.Neg(d(0))
	case graph.Mul:
		result = g.Add(g.Mul(d(0), b), g.Mul(a, d(1)))
	case graph.Div:
		result = g.Div(g.Sub(d(0), g.Mul(n, d(1))), b)
	case graph.Call:
		result = g.chain(n, d)
	}
	known[n] = result
	return result
}

// chain differentiates a call. Where that jumps or has a corner, the derivative is that of a side.
func (g *Graph) chain(n *Node, d func(arg int) *Node) *Node {
	a, b := n.Args[0].Node, n.Args[1].Node
	switch {
	case n.Func == graph.Funcs["min"], n.Func == graph.Funcs["max"]:
		return g.Call("where", g.Sub(n, a), d(1), d(0))
	case n.Func == graph.Funcs["abs"]:
		return g.Call("where", g.Sub(n, a), g.Neg(d(0)), d(0))
	case derive.IsFlat(n.Func):
		return g.Const(0)
	}
	sum := g.Const(0)
	for arg := range n.Arguments() {
		slope, known := derive.Slope(g, n.Func, arg, n, a, b)
		if !known {
			return g.Fail("the derivative of %s is not known", n.Func.Name)
		}
		sum = g.Add(sum, g.Mul(slope, d(arg)))
	}
	return sum
}
