package symbolic

import (
	"go/token"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Beyond is added to the kind of a leaf on the other side of an interface. Its index and its axes are that side's,
// so it is a constant to [Graph.Partial].
const Beyond Kind = 1 << 8

// Side places a scope on one side of an interface.
type Side struct {
	Other func() Scope
	Plus  bool   // the normal points to this side
	Axes  [3]int // this side's logical axis along each of the minus side's
}

// sided has the functions that choose a side, or combine both.
var sided = []string{"minus", "plus", "jump", "avg"}

// Flip returns what a value on one side is to the other side.
func (g *Graph) Flip(t Tensor) Tensor {
	t.Nodes = g.Replace(t.Nodes, func(l Leaf) *Node {
		if l.Kind == Number || l.Kind == Opaque || l.Index < 0 { // those are the same on both
			return nil
		}
		l.Kind ^= Beyond
		return g.Input(l)
	})
	return t
}

// Crosses reports whether some nodes read the other side.
func Crosses(nodes ...*Node) bool {
	beyond := func(n *Node) bool { return n.Op == graph.Load && LeafOf(n).Kind&Beyond != 0 }
	return slices.ContainsFunc(Steps(nodes...), beyond)
}

// combine applies a sided function, given its arguments on this side and the first one's value on the other.
func (s Scope) combine(name string, args []Tensor, other func() Tensor) Tensor {
	switch {
	case len(args) != 1 && (len(args) != 2 || name != "jump"):
		return s.Wrong("%s takes 1 argument, not %d", name, len(args))
	case s.Side == nil:
		return s.Wrong("%s needs the two sides of an interface: it is for a term On(Interfaces, ...) of a joined domain",
			name)
	case name == "minus" && !s.Side.Plus, name == "plus" && s.Side.Plus:
		return args[0]
	}
	minus, plus := args[0], s.Flip(other())
	if name == "minus" || name == "plus" {
		return plus
	} else if s.Side.Plus {
		minus, plus = plus, minus
	}
	if name == "avg" {
		return s.mul(Scalar(s.Const(0.5)), s.add(minus, plus))
	}
	jump := s.add(minus, plus.Map(s.Neg))
	if len(args) == 2 {
		return s.Dot(jump, args[1])
	}
	return jump
}

// ownGrad is the part of a gradient that comes from this side's leaves.
func (s Scope) ownGrad(t Tensor) Tensor {
	if marks := s.marks; marks != nil && s.Side != nil {
		s.marks = func(axis int) *Node { return marks(slices.Index(s.Side.Axes[:], axis)) }
		defer func() { s.marks = marks }()
	}
	return s.Dot(s.Partials(t, s.Inverse.Shape[0]), s.Inverse)
}

// fromMinus returns a derivative of this side as the minus side sees it.
func (s Scope) fromMinus(d Derivative) Derivative {
	if s.Side == nil || !s.Side.Plus {
		return d
	}
	return Derivative{
		Of:   s.Flip(Vector(d.Of...)).Nodes,
		Flux: func(axis int) []*Node { return s.Flip(Vector(d.Flux(s.Side.Axes[axis])...)).Nodes },
	}
}

// Limit returns the limits of some nodes from one side of a surface on which they may jump. Moved returns a leaf so
// many short steps toward that side. A comparison or a choice that differs a step to either side is made on that one.
// All else stays on the surface, and so does a test for the surface itself.
func (g *Graph) Limit(nodes []*Node, moved func(l Leaf, steps float64) *Node) []*Node {
	var choices []*Node
	for _, n := range Steps(nodes...) {
		if choice := g.choiceOf(n); choice != nil {
			choices = append(choices, choice)
		}
	}
	if choices == nil {
		return nodes
	}
	toward := g.Replace(choices, func(l Leaf) *Node { return moved(l, 1) })
	away := g.Replace(choices, func(l Leaf) *Node { return moved(l, -1) })
	limits := map[*Node]*Node{}
	for i, n := range choices {
		limits[n] = n
		if toward[i] != away[i] {
			limits[n] = g.Call("where", g.Sub(toward[i], away[i]), toward[i], n)
		}
	}
	return rewrite(nodes, func(n *Node, args []*Node) *Node {
		switch choice := g.choiceOf(n); {
		case choice == n:
			return limits[n]
		case choice != nil:
			args[0] = limits[choice]
		}
		return g.remake(n, args...)
	})
}

// choiceOf returns the whole number that makes an operation jump, or nil if it has none.
func (g *Graph) choiceOf(n *Node) *Node {
	flat := func(n *Node) bool { return n.Op == graph.Call && derive.IsFlat(n.Func) }
	switch condition := n.Args[0].Node; {
	case flat(n):
		return n
	case n.Op != graph.Select:
		return nil
	case flat(condition):
		return condition
	default:
		return g.call(graph.Tests[token.NEQ], condition, g.Const(0))
	}
}
