// Package graph holds what kernels compute, as a graph in which equal values are one node.
//
// A node fixes the order of its operands, its precision, and whether a multiply-add is fused. Executors may not
// change any of that, so all of them give the same bits, however they cut and schedule the work.
//
// Values that differ only by a shift are one node too: an edge carries the offset at which it reads its node.
// That keeps nested differences small, and shows the scheduler what is worth computing only once.
package graph

import (
	"math"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Op is what a node computes from its arguments.
type Op int

// The operations. Those up to Total are leaves.
const (
	Const  Op = iota
	Load      // variable Part of operand Index
	Live      // number Index of those that the host gives for each launch
	Cell      // the real or imaginary Part of scalar Index
	Coord     // Line[0] + (index + Number)*Line[1], for the point's global index along axis Index
	Inside    // 1 if the point is in Box, and otherwise 0
	Total     // sum number Index, which only a tail can read
	Entry     // in a tail, a Part of the entry of array Index that the argument names; elsewhere, see [Graph.Entry]
	Add
	Sub
	Mul
	Div
	Neg
	Fma     // a*b + c, rounded once
	Select  // b if a is not 0, and otherwise c
	Call    // Func
	Convert // to the node's precision
	Keep    // the argument, which a schedule computes once at each point and keeps for its readers
)

// Recipe is all that tells two nodes apart.
type Recipe struct {
	Op          Op
	Args        [3]Value
	Func        *Func
	Single      bool // it is rounded to float32, and else to float64
	Index, Part int
	Bits        uint64 // of Number
	Tag         uint64 // a front end's own
	Line        [2]float64
	Box         geom.Box
	Varies      [3]bool // the axes along which it does. Make works it out for all but leaves.
}

// Number returns the value of a constant, before it is rounded to the node's precision.
func (r *Recipe) Number() float64 { return math.Float64frombits(r.Bits) }

// Node is one operation. It never changes. IDs count the nodes of a graph in the order of their making.
type Node struct {
	Recipe
	ID int

	lo, hi geom.Vec // the offsets of its farthest leaves
}

// Arguments returns those that the operation has.
func (n *Node) Arguments() []Value {
	count := 0
	for count < len(n.Args) && n.Args[count].Node != nil {
		count++
	}
	return n.Args[:count]
}

// Value is a node, read at an offset from the point.
type Value struct {
	*Node
	At geom.Vec // zero along the axes on which the node does not vary
}

// Shift returns the value at an offset.
func (v Value) Shift(by geom.Vec) Value {
	for axis, varies := range v.Varies {
		if varies {
			v.At[axis] += by[axis]
		}
	}
	return v
}

// Is reports whether the value is that constant.
func (v Value) Is(x float64) bool { return v.Op == Const && v.Number() == x }

// Graph makes nodes. Its zero value is for float64.
type Graph struct {
	Single bool // the arrays hold float32
	nodes  map[Recipe]*Node
}

// Len returns how many nodes have been made.
func (g *Graph) Len() int { return len(g.nodes) }

// Make returns the value of a recipe exactly as it is given: nothing is folded, fused or converted.
func (g *Graph) Make(r Recipe) Value {
	var lo, hi, centre geom.Vec
	switch {
	case r.Op == Keep:
		r.Varies = [3]bool{true, true, true}
	case r.Op > Total:
		r.Varies, lo, hi = extent(r.Args)
		// All shifts of a value have the same recipe once they are centred on their leaves.
		for axis := range centre {
			centre[axis] = geom.FloorDiv(lo[axis]+hi[axis], 2)
		}
		for i, arg := range r.Args {
			if arg.Node != nil {
				r.Args[i] = arg.Shift(geom.Vec{}.Sub(centre))
			}
		}
	}
	n := g.nodes[r]
	if n == nil {
		if g.nodes == nil {
			g.nodes = map[Recipe]*Node{}
		}
		n = &Node{Recipe: r, ID: len(g.nodes), lo: lo.Sub(centre), hi: hi.Sub(centre)}
		g.nodes[r] = n
	}
	return Value{n, centre}
}

// extent returns the axes along which some values vary, and the offsets of their farthest leaves along those.
func extent(values [3]Value) (varies [3]bool, lo, hi geom.Vec) {
	for _, v := range values {
		for axis := range varies {
			if v.Node == nil || !v.Varies[axis] {
				continue
			}
			first, last := v.At[axis]+v.lo[axis], v.At[axis]+v.hi[axis]
			if varies[axis] {
				first, last = min(first, lo[axis]), max(last, hi[axis])
			}
			varies[axis], lo[axis], hi[axis] = true, first, last
		}
	}
	return varies, lo, hi
}
