// Package symbolic holds scalar functions of a point as a graph in which equal parts are one node.
// It differentiates them, and reads formulas whose values are scalars, vectors and matrices.
package symbolic

import (
	"fmt"
	"math"

	"github.com/halogo/halogo/stencil/internal/expr"
)

// Op is what a node computes from its arguments.
type Op int

// The operations.
const (
	Const Op = iota
	Input
	Add
	Mul
	Div
	Neg
	Call
)

// Kind is what a leaf stands for.
type Kind int

// The kinds.
const (
	Coordinate Kind = iota // the logical one along axis Index
	Number                 // that is given at run time, so that a new value needs no compile
	Spline                 // a function with derivatives
	Opaque                 // a function without
	Trial                  // component Index of the two arguments of a form
	Test
)

// Leaf is an input, or one of its derivatives.
type Leaf struct {
	Kind  Kind
	Index int
	Order [3]int // along each logical axis
}

// Node is one operation. Its arguments have lower IDs.
type Node struct {
	recipe
	ID    int
	print fingerprint
}

type recipe struct {
	Op    Op
	Args  [3]*Node
	Func  *expr.Func
	Leaf  Leaf
	bits  uint64
	exact fingerprint // of a constant that was folded: that of the operation, which its rounded value lacks
}

// Value returns that of a constant.
func (n *Node) Value() float64 { return math.Float64frombits(n.bits) }

func (n *Node) is(x float64) bool { return n.Op == Const && n.Value() == x && n.exact == 0 }

// Graph makes nodes. After an error it goes on with zeros, so that callers check Err once.
type Graph struct {
	Err      error
	nodes    map[recipe]*Node
	partials [3]map[*Node]*Node
}

// maxNodes bounds the time that a formula can take, to read and to compile.
const maxNodes = 200000

// Fail records an error, unless there is one, and returns zero.
func (g *Graph) Fail(format string, args ...any) *Node {
	if g.Err == nil {
		g.Err = fmt.Errorf(format, args...)
	}
	return g.Const(0)
}

func (g *Graph) node(r recipe) *Node {
	if g.nodes == nil {
		g.nodes = map[recipe]*Node{}
	}
	if (r.Op == Add || r.Op == Mul) && r.Args[0].ID > r.Args[1].ID {
		r.Args[0], r.Args[1] = r.Args[1], r.Args[0]
	}
	if g.nodes[r] == nil {
		if len(g.nodes) > maxNodes && r.Op != Const {
			return g.Fail("written out with its derivatives, it passes the limit of %d operations", maxNodes)
		}
		g.nodes[r] = &Node{r, len(g.nodes), fingerprintOf(r)}
	}
	return g.nodes[r]
}

// Const returns a constant. Zero has no sign, so that all derivatives of what is constant are one node.
func (g *Graph) Const(x float64) *Node {
	if x == 0 {
		x = 0
	}
	return g.node(recipe{Op: Const, bits: math.Float64bits(x)})
}

// folded returns the result of an operation on constants, such that algebra on it stays exact.
func (g *Graph) folded(x float64, op Op, a, b *Node) *Node {
	rounded, exact := g.Const(x), fingerprintOf(recipe{Op: op, Args: [3]*Node{a, b}})
	if exact == 0 && !math.IsNaN(x-x) {
		return g.Const(0)
	} else if x == 0 || math.IsNaN(x-x) || exact == rounded.print {
		return rounded
	}
	return g.node(recipe{Op: Const, bits: rounded.bits, exact: exact})
}

// Input returns a leaf.
func (g *Graph) Input(l Leaf) *Node { return g.node(recipe{Op: Input, Leaf: l}) }

// Add returns a + b.
func (g *Graph) Add(a, b *Node) *Node {
	switch {
	case a.is(0):
		return b
	case b.is(0):
		return a
	case a.Op == Const && b.Op == Const:
		return g.folded(a.Value()+b.Value(), Add, a, b)
	}
	return g.node(recipe{Op: Add, Args: [3]*Node{a, b}})
}

// Sub returns a - b.
func (g *Graph) Sub(a, b *Node) *Node { return g.Add(a, g.Neg(b)) }

// Neg returns -a.
func (g *Graph) Neg(a *Node) *Node {
	switch a.Op {
	case Const:
		return g.folded(-a.Value(), Neg, a, nil)
	case Neg:
		return a.Args[0]
	}
	return g.node(recipe{Op: Neg, Args: [3]*Node{a}})
}

// Mul returns a*b.
func (g *Graph) Mul(a, b *Node) *Node {
	switch {
	case a.is(0) || b.is(1):
		return a
	case b.is(0) || a.is(1):
		return b
	case a.Op == Const && b.Op == Const:
		return g.folded(a.Value()*b.Value(), Mul, a, b)
	}
	return g.node(recipe{Op: Mul, Args: [3]*Node{a, b}})
}

// Div returns a/b.
func (g *Graph) Div(a, b *Node) *Node {
	switch {
	case a.Op == Const && b.Op == Const:
		return g.folded(a.Value()/b.Value(), Div, a, b)
	case a.is(0) || b.is(1):
		return a
	}
	return g.node(recipe{Op: Div, Args: [3]*Node{a, b}})
}

// Call applies one of the equations' functions.
func (g *Graph) Call(name string, args ...*Node) *Node { return g.call(expr.Function(name), args...) }

func (g *Graph) call(f *expr.Func, args ...*Node) *Node {
	r, constant := recipe{Op: Call, Func: f}, true
	var values [3]float64
	for i, a := range args {
		r.Args[i], values[i], constant = a, a.Value(), constant && a.Op == Const
	}
	switch {
	case constant:
		return g.Const(f.Eval(values[0], values[1], values[2]))
	case f.CUDA == "where" && args[1] == args[2]:
		return args[1]
	case f.CUDA == "pow" && args[1].Op == Const && (values[1] == 1 || values[1] == 2 || values[1] == 3 || values[1] == 4):
		return g.Mul(args[0], g.call(f, args[0], g.Const(values[1]-1)))
	case f.CUDA == "pow" && args[1].is(0):
		return g.Const(1)
	}
	return g.node(r)
}

// Steps returns the nodes that the results need, each after its arguments.
func Steps(results ...*Node) (steps []*Node) {
	seen := map[*Node]bool{nil: true}
	var visit func(*Node)
	visit = func(n *Node) {
		if !seen[n] {
			seen[n] = true
			for _, a := range n.Args {
				visit(a)
			}
			steps = append(steps, n)
		}
	}
	for _, n := range results {
		visit(n)
	}
	return steps
}
