package symbolic

import (
	"math"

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
		case l.Kind == Coordinate && l.Index == axis:
			return g.Const(1)
		case l.Kind == Coordinate || l.Kind == Number:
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
	ofKind := func(s *Node) bool { return s.Op == graph.Load && LeafOf(s).Kind == kind }
	if graph.Degree(graph.Value{Node: n}, ofKind) != 1 {
		return nil, is(n, 0)
	}
	for _, leaf := range Leaves([]*Node{n}, kind) {
		weight := g.derive(n, map[*Node]*Node{}, func(l Leaf) *Node {
			if l == leaf {
				return g.Const(1)
			}
			return g.Const(0)
		})
		if !Vanishes(weight) {
			terms = append(terms, Term{leaf, weight})
		}
	}
	return terms, true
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
	a, b, one := n.Args[0].Node, n.Args[1].Node, g.Const(1)
	switch n.Func.Name {
	case "least", "most":
		return g.Call("where", g.Sub(n, a), d(1), d(0))
	case "fabs":
		return g.Call("where", g.Sub(n, a), g.Neg(d(0)), d(0))
	case "pow":
		return g.Add(g.Mul(g.Mul(b, g.Call("pow", a, g.Sub(b, one))), d(0)), g.Mul(g.Mul(n, g.Call("log", a)), d(1)))
	case "atan2":
		return g.Div(g.Sub(g.Mul(b, d(0)), g.Mul(a, d(1))), g.Add(g.Mul(a, a), g.Mul(b, b)))
	case "hypot":
		return g.Div(g.Add(g.Mul(a, d(0)), g.Mul(b, d(1))), n)
	case "sqrt":
		return g.Div(d(0), g.Add(n, n))
	case "log":
		return g.Div(d(0), a)
	case "exp":
		return g.Mul(n, d(0))
	case "sin":
		return g.Mul(g.Call("cos", a), d(0))
	case "cos":
		return g.Neg(g.Mul(g.Call("sin", a), d(0)))
	case "tan":
		return g.Mul(g.Add(one, g.Mul(n, n)), d(0))
	case "asin":
		return g.Div(d(0), g.Call("sqrt", g.Sub(one, g.Mul(a, a))))
	case "acos":
		return g.Neg(g.Div(d(0), g.Call("sqrt", g.Sub(one, g.Mul(a, a)))))
	case "atan":
		return g.Div(d(0), g.Add(one, g.Mul(a, a)))
	case "sinh":
		return g.Mul(g.Call("cosh", a), d(0))
	case "cosh":
		return g.Mul(g.Call("sinh", a), d(0))
	case "tanh":
		return g.Mul(g.Sub(one, g.Mul(n, n)), d(0))
	case "erf":
		return g.Mul(g.Mul(g.Const(2/math.SqrtPi), g.Call("exp", g.Neg(g.Mul(a, a)))), d(0))
	case "floor", "ceil", "is_less", "is_at_most", "is_more", "is_at_least", "is_equal", "is_unequal", "both", "either":
		return g.Const(0)
	}
	return g.Fail("the derivative of %s is not known", n.Func.Name)
}
