package graph

import (
	"cmp"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Degree returns 0 for a value without some leaves, 1 for one that is linear in them, and otherwise 2.
func Degree(v Value, counts func(leaf *Node) bool) int {
	of, zero := map[*Node]int{}, map[*Node]bool{}
	joined := func(a int, first Value, b int, second Value) int { // zero has any degree
		if a == b || zero[first.Node] || zero[second.Node] {
			return max(a, b)
		}
		return 2
	}
	for _, n := range Nodes(v) {
		a, b, c := of[n.Args[0].Node], of[n.Args[1].Node], of[n.Args[2].Node]
		zero[n] = a+b+c == 0 && vanishes(n, zero[n.Args[0].Node], zero[n.Args[1].Node], zero[n.Args[2].Node])
		switch {
		case n.Op <= Total && counts(n):
			of[n] = 1
		case a+b+c == 0:
		case n.Op == Neg, n.Op == Convert, n.Op == Div && b == 0:
			of[n] = a
		case n.Op == Add, n.Op == Sub:
			of[n] = joined(a, n.Args[0], b, n.Args[1])
		case n.Op == Mul:
			of[n] = min(a+b, 2)
		case n.Op == Fma && a+b == 0 && (zero[n.Args[0].Node] || zero[n.Args[1].Node]):
			of[n] = c
		case n.Op == Fma:
			of[n] = joined(min(a+b, 2), Value{Node: n}, c, n.Args[2])
		case n.Op == Select && a == 0:
			of[n] = joined(b, n.Args[1], c, n.Args[2])
		default:
			of[n] = 2
		}
	}
	return of[v.Node]
}

// vanishes reports whether a node is 0, but for a NaN, given which of its arguments are.
func vanishes(n *Node, a, b, c bool) bool {
	switch n.Op {
	case Const:
		return n.Number() == 0
	case Neg, Convert, Div:
		return a
	case Add:
		return a && b
	case Sub:
		return a && b || n.Args[0] == n.Args[1]
	case Mul:
		return a || b
	case Fma:
		return (a || b) && c
	case Select:
		return b && c
	}
	return false
}

// Sparse does arithmetic in which a Value without a node is a zero that takes no operation.
type Sparse struct{ *Graph }

// Or returns a value, or the constant 0 for one without a node.
func (g Sparse) Or(v Value) Value {
	if v.Node == nil {
		return g.Const(0)
	}
	return v
}

// Sum adds some terms, from left to right.
func (g Sparse) Sum(terms ...Value) (sum Value) {
	for _, term := range terms {
		if sum.Node == nil {
			sum = term
		} else if term.Node != nil {
			sum = g.Add(sum, term)
		}
	}
	return sum
}

// Negative returns -a.
func (g Sparse) Negative(a Value) Value { return g.Times(g.Const(-1), a) }

// Minus returns a - b.
func (g Sparse) Minus(a, b Value) Value {
	if a.Node == nil || b.Node == nil {
		return g.Sum(a, g.Negative(b))
	}
	return g.Sub(a, b)
}

// Times returns a*b. It gathers constant factors into one, which may round otherwise.
func (g Sparse) Times(a, b Value) Value {
	switch {
	case a.Node == nil || b.Node == nil:
		return Value{}
	case a.Op != Const && b.Op == Const:
		return g.Times(b, a)
	case a.Op != Const:
	case a.Is(1):
		return b
	case b.Op == Neg:
		return g.Times(g.Neg(a), b.Arg(0))
	case b.Op == Mul && b.Args[0].Op == Const:
		return g.Times(g.Mul(a, b.Arg(0)), b.Arg(1))
	case a.Is(-1):
		return g.Neg(b)
	}
	return g.Mul(a, b)
}

// Either returns a where the test is not 0, and b elsewhere.
func (g Sparse) Either(test, a, b Value) Value {
	if a == b {
		return a
	}
	return g.Op(Select, test, g.Or(a), g.Or(b))
}

// Term names the read of an operand at an offset.
type Term struct {
	Operand int
	At      geom.Vec
}

// Terms returns the factor of each read of some operands, in a value whose Degree in them is 1.
func (g Sparse) Terms(v Value, counts func(leaf *Node) bool) map[Term]Value {
	type form = map[Term]Value
	forms := map[*Node]form{}
	of := func(v Value) form {
		shifted := form{}
		for term, factor := range forms[v.Node] {
			shifted[Term{term.Operand, term.At.Add(v.At)}] = factor.Shift(v.At)
		}
		return shifted
	}
	for _, n := range Nodes(v) {
		if n.Op == Load && counts(n) {
			forms[n] = form{{Operand: n.Index}: g.Const(1)}
			continue
		}
		a, b, c := of(n.Args[0]), of(n.Args[1]), of(n.Args[2])
		forms[n] = form{}
		for _, term := range sortedTerms(a, b, c) {
			if factor := g.factor(n, a[term], b[term], c[term]); factor.Node != nil && !factor.Is(0) {
				forms[n][term] = factor
			}
		}
	}
	return of(v)
}

// sortedTerms has an order, so that the nodes of a graph are made alike in every process.
func sortedTerms(forms ...map[Term]Value) (all []Term) {
	for _, f := range forms {
		all = slices.AppendSeq(all, maps.Keys(f))
	}
	slices.SortFunc(all, func(a, b Term) int { return cmp.Or(a.Operand-b.Operand, geom.Compare(a.At, b.At)) })
	return slices.Compact(all)
}

// factor returns that of a term in a node, given those in its arguments.
func (g Sparse) factor(n *Node, a, b, c Value) Value {
	switch n.Op {
	case Add:
		return g.Sum(a, b)
	case Sub:
		return g.Minus(a, b)
	case Neg:
		return g.Negative(a)
	case Mul, Fma:
		return g.Sum(c, g.Times(a, n.Args[1]), g.Times(n.Args[0], b))
	case Div:
		return g.Div(a, n.Args[1])
	case Select:
		return g.Either(n.Args[0], b, c)
	}
	return a
}

// Difference returns a - b, for values of one shape, without the terms that they share or that vanish.
// It has no node if none are left.
func (g *Graph) Difference(a, b Value) Value {
	s, known := Sparse{g}, map[[2]Value]Value{}
	zero := map[*Node]bool{}
	for _, n := range Nodes(a, b) {
		zero[n] = vanishes(n, zero[n.Args[0].Node], zero[n.Args[1].Node], zero[n.Args[2].Node])
	}
	var of func(a, b Value) Value
	product := func(a, b Value) Value {
		if (zero[a.Args[0].Node] || zero[a.Args[1].Node]) && (zero[b.Args[0].Node] || zero[b.Args[1].Node]) {
			return Value{}
		}
		return s.Sum(s.Times(of(a.Arg(0), b.Arg(0)), a.Arg(1)), s.Times(b.Arg(0), of(a.Arg(1), b.Arg(1))))
	}
	of = func(a, b Value) Value {
		d, found := known[[2]Value{a, b}]
		switch {
		case found || a == b || zero[a.Node] && zero[b.Node]:
		case a.Op == Add && b.Op == Add:
			d = s.Sum(of(a.Arg(0), b.Arg(0)), of(a.Arg(1), b.Arg(1)))
		case a.Op == Sub && b.Op == Sub:
			d = s.Minus(of(a.Arg(0), b.Arg(0)), of(a.Arg(1), b.Arg(1)))
		case a.Op == Mul && b.Op == Mul:
			d = product(a, b)
		case a.Op == Fma && b.Op == Fma:
			d = s.Sum(product(a, b), of(a.Arg(2), b.Arg(2)))
		default:
			d = g.Op(Sub, a, b)
		}
		known[[2]Value{a, b}] = d
		return d
	}
	return of(a, b)
}
