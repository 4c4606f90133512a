package symbolic

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Beyond is added to the kind of a leaf on the other side of an interface. Its index and its axes are that side's,
// so it is a constant to [Graph.Partial].
const Beyond Kind = 8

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
	return Leaves(nodes, Beyond|Coordinate, Beyond|Spline, Beyond|Trial, Beyond|Test) != nil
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

// Limit returns the limits of some nodes from one side of a surface on which they may jump. Each comparison and
// each choice is made a short step away, where the leaves are what moved returns. All else stays in its place.
func (g *Graph) Limit(nodes []*Node, moved func(Leaf) *Node) []*Node {
	var choices []*Node
	for _, n := range Steps(nodes...) {
		if n.Op == graph.Select {
			choices = append(choices, n.Args[0].Node)
		} else if n.Op == graph.Call && derive.IsFlat(n.Func) {
			choices = append(choices, n)
		}
	}
	if choices == nil {
		return nodes
	}
	away := map[*Node]*Node{}
	for i, n := range g.Replace(choices, moved) {
		away[choices[i]] = n
	}
	return rewrite(nodes, func(n *Node, args []*Node) *Node {
		if n.Op == graph.Select {
			args[0] = away[n.Args[0].Node]
		} else if n.Op == graph.Call && derive.IsFlat(n.Func) {
			return away[n]
		}
		return g.remake(n, args...)
	})
}
