// Package expr turns the text of equations into checked trees. A tree fixes
// the order of every operation and the place of every fused multiply-add, so a
// back end gives the same bits however it cuts the work.
package expr

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Op is what a node computes from its arguments.
type Op int

// The operations.
const (
	Const Op = iota // Value
	Load            // operand number Operand, at Offset from the point
	Sum             // two or more arguments, from left to right
	Sub
	Mul
	Div
	Neg
	Fma  // a*b + c, which a back end may round once
	Call // Func

	Live   // number Operand of those that the host gives each step
	Cell   // number Operand of the scalars in the back end's memory
	Coord  // Line[0] + (index + Value)*Line[1], in double precision, for the point's global index along axis Operand
	Inside // 1 if the point is in Box, and otherwise 0
)

// Node is one operation. Nodes do not change once made.
type Node struct {
	Op      Op
	Args    []*Node
	Value   float64
	Operand int
	Offset  geom.Vec
	Func    *Func
	Line    [2]float64
	Box     geom.Box
}

// Rewrite returns the tree with each leaf changed by f, which gets a copy.
func (n *Node) Rewrite(f func(leaf *Node)) *Node {
	c := *n
	if len(n.Args) == 0 {
		f(&c)
	}
	c.Args = make([]*Node, len(n.Args))
	for i, arg := range n.Args {
		c.Args[i] = arg.Rewrite(f)
	}
	return &c
}

// Uses reports whether the tree has a leaf of that kind and number.
func (n *Node) Uses(op Op, operand int) (found bool) {
	n.Walk(func(n *Node) { found = found || n.Op == op && n.Operand == operand })
	return found
}

// Within returns the tree that is inner in a box, and outer elsewhere.
func Within(box geom.Box, inner, outer *Node) *Node {
	return &Node{Op: Call, Func: funcs["where"], Args: []*Node{{Op: Inside, Box: box}, inner, outer}}
}

// Walk calls visit for n and all below it.
func (n *Node) Walk(visit func(*Node)) {
	visit(n)
	for _, arg := range n.Args {
		arg.Walk(visit)
	}
}

// Reach returns the ghosts of an operand that the tree reads.
func (n *Node) Reach(operand int) geom.Reach {
	var r geom.Reach
	n.Walk(func(n *Node) {
		if n.Op != Load || n.Operand != operand {
			return
		}
		moved := 0
		for axis, by := range n.Offset {
			r.Depth[axis] = max(r.Depth[axis], by, -by)
			if by != 0 {
				moved++
			}
		}
		r.Corners = r.Corners || moved > 1
	})
	return r
}

func constant(x float64) *Node { return &Node{Op: Const, Value: x} }

func node(op Op, args ...*Node) *Node { return &Node{Op: op, Args: args} }

// The constructors below fold constants, in float64, and fuse a product into the sum that uses it.

func neg(a *Node) *Node {
	switch a.Op {
	case Const:
		return constant(-a.Value)
	case Neg:
		return a.Args[0]
	}
	return node(Neg, a)
}

func add(a, b *Node) *Node {
	switch {
	case a.Op == Const && b.Op == Const:
		return constant(a.Value + b.Value)
	case b.Op == Mul:
		return node(Fma, b.Args[0], b.Args[1], a)
	case a.Op == Mul:
		return node(Fma, a.Args[0], a.Args[1], b)
	case a.Op == Sum:
		return node(Sum, append(a.Args[:len(a.Args):len(a.Args)], b)...)
	}
	return node(Sum, a, b)
}

func sub(a, b *Node) *Node {
	switch {
	case b.Op == Mul:
		return node(Fma, neg(b.Args[0]), b.Args[1], a)
	case a.Op == Mul || b.Op == Const:
		return add(a, neg(b))
	}
	return node(Sub, a, b)
}

// mul puts a constant factor first, where the back ends look for it.
func mul(a, b *Node) *Node {
	switch {
	case a.Op == Const && b.Op == Const:
		return constant(a.Value * b.Value)
	case b.Op == Const:
		return node(Mul, b, a)
	}
	return node(Mul, a, b)
}

func div(a, b *Node) *Node {
	if a.Op == Const && b.Op == Const {
		return constant(a.Value / b.Value)
	}
	return node(Div, a, b)
}

func call(f *Func, args []*Node) *Node {
	var values [3]float64
	for i, arg := range args {
		if values[i] = arg.Value; arg.Op != Const {
			return &Node{Op: Call, Func: f, Args: args}
		}
	}
	return constant(f.Eval(values[0], values[1], values[2]))
}

// Degree returns that of the tree as a homogeneous polynomial in an operand, or a negative number if it is none.
func (n *Node) Degree(operand int) int {
	const none = -maxNodes
	d := make([]int, len(n.Args))
	for i, arg := range n.Args {
		d[i] = arg.Degree(operand)
	}
	switch {
	case n.Op == Load && n.Operand == operand:
		return 1
	case len(d) == 0:
		return 0
	case slices.Min(d) < 0:
		return none
	case n.Op == Mul:
		return d[0] + d[1]
	case n.Op == Fma:
		d = []int{d[0] + d[1], d[2]}
	case n.Op == Div && d[1] == 0:
		return d[0]
	case n.Func == funcs["where"] && d[0] == 0:
		d = d[1:]
	case n.Op == Div || n.Op == Call:
		d = append(d, 0)
	}
	if slices.Min(d) != slices.Max(d) {
		return none
	}
	return d[0]
}
