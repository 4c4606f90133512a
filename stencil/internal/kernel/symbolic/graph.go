// Package symbolic does algebra on the graph of scalar functions of a point. It simplifies and differentiates them,
// and reads formulas whose values are scalars, vectors and matrices.
package symbolic

import (
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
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
	Held    // a value that a particle has, and so does not change with the point
	Earlier // a function of the point, as it was before the particle moved
	Random  // draw number Index
)

// Leaf is an input, or one of its derivatives.
type Leaf struct {
	Kind  Kind
	Index int
	Order [3]int // along each logical axis
}

// Node is one operation. Its Tag is its fingerprint, and a Load stands for a Leaf.
type Node = graph.Node

// LeafOf returns what a Load stands for.
func LeafOf(n *Node) Leaf { return Leaf{Kind(n.Part), n.Index, n.Box.Lo} }

// is reports whether a node is exactly that constant, and not just rounded to it. A zero from [Graph.Written] may be none.
func is(n *Node, x float64) bool {
	return n.Op == graph.Const && n.Number() == x && n.Index != keptZero && n.Tag == uint64(printOf(x))
}

// keptZero is the Index of a constant 0 that no operation drops.
const keptZero = 1

// Graph makes nodes. Unlike equations, it drops what is multiplied by zero, unless it KeepsZeros.
// After an error it goes on with zeros, so that callers check Err once.
type Graph struct {
	Err         error
	Derivatives []Derivative // that formulas have taken

	// KeepsZeros has a text's own zeros show a NaN in what they multiply, as in equations. Those that a derivative or
	// a mapping makes still drop it.
	KeepsZeros bool

	nodes    graph.Graph
	partials [3]map[*Node]*Node
	marks    func(axis int) *Node // if set, what Partials adds to each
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

// Explain says where the error arose, if there is one.
func (g *Graph) Explain(where string) {
	if g.Err != nil {
		g.Err = fmt.Errorf("%s: %w", where, g.Err)
	}
}

func (g *Graph) node(r graph.Recipe, args ...*Node) *Node {
	if g.nodes.Len() > maxNodes && r.Op != graph.Const {
		return g.Fail("written out with its derivatives, it passes the limit of %d operations", maxNodes)
	}
	if (r.Op == graph.Add || r.Op == graph.Mul) && args[0].ID > args[1].ID {
		args = []*Node{args[1], args[0]}
	}
	for i, arg := range args {
		r.Args[i].Node = arg
	}
	r.Tag = uint64(fingerprintOf(r))
	return g.nodes.Make(r).Node
}

func (g *Graph) op(op graph.Op, args ...*Node) *Node { return g.node(graph.Recipe{Op: op}, args...) }

// Const returns a constant. Zero has no sign, so that all derivatives of what is constant are one node.
func (g *Graph) Const(x float64) *Node {
	if x == 0 {
		x = 0
	}
	return g.node(graph.Recipe{Op: graph.Const, Bits: math.Float64bits(x)})
}

// Written returns a constant that a text has, or that arithmetic on such constants gives.
func (g *Graph) Written(x float64) *Node {
	if x == 0 && g.KeepsZeros {
		return g.node(graph.Recipe{Op: graph.Const, Index: keptZero})
	}
	return g.Const(x)
}

// folded returns the result of an operation on constants, with the operation's fingerprint, so that
// algebra on it stays exact.
func (g *Graph) folded(x float64, op graph.Op, a, b *Node) *Node {
	exact := fingerprintOf(graph.Recipe{Op: op, Args: [3]graph.Value{{Node: a}, {Node: b}}})
	switch {
	case math.IsNaN(x-x) || is(a, 0):
		return g.Const(x)
	case exact == 0 || x == 0:
		return g.Written(0)
	}
	return g.nodes.Make(graph.Recipe{Op: graph.Const, Bits: math.Float64bits(x), Tag: uint64(exact)}).Node
}

// Input returns a leaf.
func (g *Graph) Input(l Leaf) *Node {
	r := graph.Recipe{Op: graph.Load, Part: int(l.Kind), Index: l.Index}
	r.Box.Lo = l.Order
	return g.node(r)
}

// Add returns a + b.
func (g *Graph) Add(a, b *Node) *Node {
	switch {
	case is(a, 0):
		return b
	case is(b, 0):
		return a
	case a.Op == graph.Const && b.Op == graph.Const:
		return g.folded(a.Number()+b.Number(), graph.Add, a, b)
	}
	return g.op(graph.Add, a, b)
}

// Sub returns a - b.
func (g *Graph) Sub(a, b *Node) *Node { return g.Add(a, g.Neg(b)) }

// Neg returns -a.
func (g *Graph) Neg(a *Node) *Node {
	switch a.Op {
	case graph.Const:
		return g.folded(-a.Number(), graph.Neg, a, nil)
	case graph.Neg:
		return a.Args[0].Node
	}
	return g.op(graph.Neg, a)
}

// Mul returns a*b.
func (g *Graph) Mul(a, b *Node) *Node {
	switch {
	case is(a, 0) || is(b, 1):
		return a
	case is(b, 0) || is(a, 1):
		return b
	case a.Op == graph.Const && b.Op == graph.Const:
		return g.folded(a.Number()*b.Number(), graph.Mul, a, b)
	}
	return g.op(graph.Mul, a, b)
}

// Div returns a/b.
func (g *Graph) Div(a, b *Node) *Node {
	switch {
	case a.Op == graph.Const && b.Op == graph.Const:
		return g.folded(a.Number()/b.Number(), graph.Div, a, b)
	case is(a, 0) || is(b, 1):
		return a
	}
	return g.op(graph.Div, a, b)
}

// Call applies one of the equations' functions.
func (g *Graph) Call(name string, args ...*Node) *Node { return g.call(graph.Funcs[name], args...) }

func (g *Graph) call(f *graph.Func, args ...*Node) *Node {
	var values [3]float64
	constant := true
	for i, a := range args {
		values[i], constant = a.Number(), constant && a.Op == graph.Const
	}
	switch {
	case constant:
		return g.Written(f.Eval(values[0], values[1], values[2]))
	case f.Name == "where" && args[1] == args[2]:
		return args[1]
	case f.Name == "where":
		return g.op(graph.Select, args...)
	case f.Name == "pow" && args[1].Op == graph.Const && slices.Contains([]float64{1, 2, 3, 4}, values[1]):
		return g.Mul(args[0], g.call(f, args[0], g.Const(values[1]-1)))
	case f.Name == "pow" && args[1].Op == graph.Const && Vanishes(args[1]): // as in C, even for a NaN
		return g.Const(1)
	}
	return g.node(graph.Recipe{Op: graph.Call, Func: f}, args...)
}

// Steps returns the nodes that the results need, each after its arguments.
func Steps(results ...*Node) []*Node { return graph.Nodes(Values(results)...) }

// Leaves returns those of some kinds that the results need.
func Leaves(results []*Node, kinds ...Kind) (leaves []Leaf) {
	for _, n := range Steps(results...) {
		if n.Op == graph.Load && slices.Contains(kinds, LeafOf(n).Kind) {
			leaves = append(leaves, LeafOf(n))
		}
	}
	return leaves
}

// Values returns nodes as package graph takes them.
func Values(nodes []*Node) (values []graph.Value) {
	for _, n := range nodes {
		values = append(values, graph.Value{Node: n})
	}
	return values
}
