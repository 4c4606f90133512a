// Package derive differentiates the compiler's graphs: single values, and the updates of a whole step.
//
// A derivative is one more graph, so it is scheduled, tuned and run like any other. Where a function has a corner, its
// derivative is that of the side which the value takes.
package derive

import (
	"go/token"
	"math"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Arithmetic makes the values of a graph of any kind.
type Arithmetic[V any] interface {
	Const(x float64) V
	Add(a, b V) V
	Sub(a, b V) V
	Mul(a, b V) V
	Div(a, b V) V
	Neg(a V) V
	Call(name string, args ...V) V
}

// Slope returns the derivative of a smooth function by one of its arguments, a or b, given its result.
// It reports whether the function is one of those.
func Slope[V any](g Arithmetic[V], f *graph.Func, arg int, result, a, b V) (slope V, known bool) {
	one := g.Const(1)
	square := func(x V) V { return g.Mul(x, x) }
	switch f.Name {
	case "pow":
		if arg == 1 {
			return g.Mul(result, g.Call("log", a)), true
		}
		return g.Mul(b, g.Call("pow", a, g.Sub(b, one))), true
	case "atan2":
		return g.Div([2]V{b, g.Neg(a)}[arg], g.Add(square(a), square(b))), true
	case "hypot":
		return g.Div([2]V{a, b}[arg], result), true
	case "sqrt":
		return g.Div(g.Const(0.5), result), true
	case "log":
		return g.Div(one, a), true
	case "exp":
		return result, true
	case "sin":
		return g.Call("cos", a), true
	case "cos":
		return g.Neg(g.Call("sin", a)), true
	case "tan":
		return g.Add(one, square(result)), true
	case "asin":
		return g.Div(one, g.Call("sqrt", g.Sub(one, square(a)))), true
	case "acos":
		return g.Div(g.Const(-1), g.Call("sqrt", g.Sub(one, square(a)))), true
	case "atan":
		return g.Div(one, g.Add(one, square(a))), true
	case "sinh":
		return g.Call("cosh", a), true
	case "cosh":
		return g.Call("sinh", a), true
	case "tanh":
		return g.Sub(one, square(result)), true
	case "erf":
		return g.Mul(g.Const(2/math.SqrtPi), g.Call("exp", g.Neg(square(a)))), true
	}
	return slope, false
}

// IsFlat reports whether a function is constant between its jumps.
func IsFlat(f *graph.Func) bool {
	for _, test := range graph.Tests {
		if f == test {
			return true
		}
	}
	return f == graph.Funcs["floor"] || f == graph.Funcs["ceil"]
}

// named is an [Arithmetic] on the compiler's graph.
type named struct{ *graph.Graph }

func (g named) Call(name string, args ...graph.Value) graph.Value {
	return g.Graph.Call(graph.Funcs[name], args...)
}

// link is how a node follows one of its arguments: by a slope and, if there is a test, only on one side of that.
type link struct {
	slope, test graph.Value
	otherwise   bool // it is the side where the test is 0
}

// linkOf returns that of an argument which [follows].
func linkOf(g graph.Sparse, n *graph.Node, arg int) link {
	result, a, b, one := graph.Value{Node: n}, n.Args[0], n.Args[1], g.Const(1)
	switch {
	case n.Op == graph.Neg, n.Op == graph.Sub && arg == 1:
		return link{slope: g.Const(-1)}
	case n.Op == graph.Mul, n.Op == graph.Fma && arg < 2:
		return link{slope: n.Args[1-arg]}
	case n.Op == graph.Div && arg == 0:
		return link{slope: g.Div(one, b)}
	case n.Op == graph.Div:
		return link{slope: g.Neg(g.Div(result, b))}
	case n.Op == graph.Select:
		return link{one, a, arg == 2}
	case n.Op != graph.Call:
		return link{slope: one}
	case n.Func == graph.Funcs["min"], n.Func == graph.Funcs["max"]:
		return link{one, g.Call(graph.Tests[token.EQL], result, b), arg == 0}
	case n.Func == graph.Funcs["abs"]:
		return link{slope: g.Op(graph.Select, g.Call(graph.Tests[token.LSS], a, g.Const(0)), g.Const(-1), one)}
	}
	slope, _ := Slope(named{g.Graph}, n.Func, arg, result, a, b)
	if n.Func == graph.Funcs["hypot"] || n.Func == graph.Funcs["pow"] && arg == 1 { // at 0 the formula gives NaN
		slope = g.Either(result, slope, graph.Value{})
	}
	return link{slope: slope}
}

// follows reports whether a small change of an argument can change a node.
func follows(n *graph.Node, arg int) bool {
	return (n.Op != graph.Select || arg > 0) && (n.Op != graph.Call || !IsFlat(n.Func))
}

// gate returns a value on the link's side of its test, and 0 on the other.
func (l link) gate(g graph.Sparse, v graph.Value) graph.Value {
	switch {
	case l.test.Node == nil:
		return v
	case l.otherwise:
		return g.Either(l.test, graph.Value{}, v)
	}
	return g.Either(l.test, v, graph.Value{})
}

// dependents returns the nodes of some values that follow any of the chosen leaves.
func dependents(chosen func(leaf *graph.Node) bool, values ...graph.Value) map[*graph.Node]bool {
	depends := map[*graph.Node]bool{}
	for _, n := range graph.Nodes(values...) {
		depends[n] = n.Op <= graph.Total && chosen(n)
		for i, arg := range n.Arguments() {
			depends[n] = depends[n] || depends[arg.Node] && follows(n, i)
		}
	}
	return depends
}

// hazards remembers which values may be infinite or NaN although all that they read is finite.
type hazards map[*graph.Node]bool

func (h hazards) in(v graph.Value) bool {
	risky, known := h[v.Node]
	if known {
		return risky
	}
	risky = v.Op == graph.Div || v.Op == graph.Call && (v.Func.Library || v.Func == graph.Funcs["sqrt"])
	for _, arg := range v.Arguments() {
		risky = risky || h.in(arg)
	}
	h[v.Node] = risky
	return risky
}

// product returns change*slope. If it is guarded, a zero factor gives zero whatever the other is. That keeps out the NaN
// of a side that a choice does not take, of a point beyond the grid, and of sqrt(u*u) at 0.
func product(g graph.Sparse, change, slope graph.Value, guarded bool) graph.Value {
	plain := g.Times(slope, change)
	if !guarded || plain.Node == nil || slope.Op == graph.Const || change.Op == graph.Const {
		return plain
	}
	return g.Either(g.Call(graph.Tests[token.LAND], change, slope), plain, graph.Value{})
}
