package lang

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// number is a value of a pass. The graph is real, so a complex one is two values. Nothing in a pass is fused.
type number struct{ re, im graph.Value }

func (z number) real() bool { return z.im.Node == nil }

// parts returns the real part of a leaf, and its imaginary part if the pass is complex.
func (r *passReader) parts(leaf graph.Recipe) number {
	z := number{re: r.Make(leaf)}
	if r.complex {
		leaf.Part = 1
		z.im = r.Make(leaf)
	}
	return z
}

func (r *passReader) load(vector int) number {
	return r.parts(r.Load(vector, 0, graph.Everywhere).Recipe)
}

func (r *passReader) imag(z number) graph.Value {
	if z.real() {
		return r.Const(0)
	}
	return z.im
}

func (r *passReader) expression(e ast.Expr) number {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return r.expression(e.X)
	case *ast.BasicLit:
		x, err := strconv.ParseFloat(e.Value, 64)
		r.need(err == nil, e, "is no real number")
		return number{re: r.Const(x)}
	case *ast.Ident:
		return r.name(e)
	case *ast.IndexExpr:
		name := types.ExprString(e.X)
		r.need(r.kind(name) == "array" && !r.inBody, e, "is no array, or not in the tail")
		return r.parts(graph.Recipe{Op: graph.Entry, Index: r.names[name], Args: [3]graph.Value{r.expression(e.Index).re}})
	case *ast.UnaryExpr:
		z := r.expression(e.X)
		if e.Op == token.NOT {
			return number{re: r.test(token.EQL, r.truth(z), r.Const(0))}
		}
		r.need(e.Op == token.SUB, e, "is no operator of a pass")
		return number{r.Neg(z.re), r.conj(z).im}
	case *ast.BinaryExpr:
		return r.binary(e, r.expression(e.X), r.expression(e.Y))
	}
	call, ok := e.(*ast.CallExpr)
	r.need(ok && len(call.Args) > 0, e, "is no expression of a pass")
	return r.call(call, r.expression(call.Args[0]), r.expression(call.Args[len(call.Args)-1]))
}

func (r *passReader) name(e *ast.Ident) number {
	n, known := r.names[e.Name]
	kind := r.kind(e.Name)
	readable := kind == "vector" && r.inBody || kind == "scalar" && (!r.inBody || n < len(r.Params))
	r.need(known && readable, e, "is unknown, or not to be read here")
	if z, set := r.vectors[n]; set {
		return z
	} else if kind == "vector" {
		return r.load(n)
	}
	return r.parts(graph.Recipe{Op: graph.Cell, Index: n})
}

func (r *passReader) test(op token.Token, a, b graph.Value) graph.Value {
	return r.Call(graph.Tests[op], a, b)
}

// truth returns a value that is 0 only if z is.
func (r *passReader) truth(z number) graph.Value {
	if z.real() {
		return z.re
	}
	return r.test(token.LOR, z.re, z.im)
}

func (r *passReader) binary(e *ast.BinaryExpr, a, b number) number {
	switch e.Op {
	case token.ADD, token.SUB:
		op := map[token.Token]graph.Op{token.ADD: graph.Add, token.SUB: graph.Sub}[e.Op]
		z := number{re: r.Op(op, a.re, b.re), im: a.im}
		if !b.real() {
			z.im = r.Op(op, r.imag(a), b.im)
		}
		return z
	case token.MUL:
		return r.times(a, b)
	case token.QUO:
		return r.over(a, b)
	case token.LAND, token.LOR:
		return number{re: r.test(e.Op, r.truth(a), r.truth(b))}
	case token.EQL, token.NEQ:
		joint := map[token.Token]token.Token{token.EQL: token.LAND, token.NEQ: token.LOR}[e.Op]
		return number{re: r.test(joint, r.test(e.Op, a.re, b.re), r.test(e.Op, r.imag(a), r.imag(b)))}
	}
	r.need(graph.Tests[e.Op] != nil, e, "is no operator of a pass")
	return number{re: r.test(e.Op, a.re, b.re)}
}

func (r *passReader) call(e *ast.CallExpr, a, b number) number {
	switch name := types.ExprString(e.Fun); name {
	case "conj":
		return r.conj(a)
	case "real":
		return number{re: a.re}
	case "abs":
		return number{re: r.modulus(a)}
	case "sqrt":
		return number{re: r.Call(graph.Funcs[name], a.re)}
	case "min", "max":
		return number{re: r.Call(graph.Funcs[name], a.re, b.re)}
	case "hypot":
		return number{re: r.modulus(number{r.modulus(a), r.modulus(b)})}
	}
	r.need(types.ExprString(e.Fun) == "finite", e, "is no function of a pass")
	return number{re: r.test(token.LAND, r.finite(a.re), r.finite(r.imag(a)))}
}

func (r *passReader) finite(x graph.Value) graph.Value {
	return r.test(token.EQL, r.Op(graph.Sub, x, x), r.Const(0))
}

func (r *passReader) conj(z number) number {
	if !z.real() {
		z.im = r.Neg(z.im)
	}
	return z
}

func (r *passReader) times(a, b number) number {
	if !b.real() && a.real() {
		a, b = b, a
	}
	z := number{re: r.Op(graph.Mul, a.re, b.re)}
	if !a.real() {
		z.im = r.Op(graph.Mul, a.im, b.re)
	}
	if !b.real() {
		z = number{r.Op(graph.Sub, z.re, r.Op(graph.Mul, a.im, b.im)), r.Op(graph.Add, r.Op(graph.Mul, a.re, b.im), z.im)}
	}
	return z
}

// over divides by Smith's method, which squares neither part.
func (r *passReader) over(a, b number) number {
	byReal := func(z number, x graph.Value) number {
		z.re = r.Op(graph.Div, z.re, x)
		if !z.real() {
			z.im = r.Op(graph.Div, z.im, x)
		}
		return z
	}
	if b.real() {
		return byReal(a, b.re)
	}
	either := func(test graph.Value, y, z number) number {
		return number{r.Op(graph.Select, test, y.re, z.re), r.Op(graph.Select, test, r.imag(y), r.imag(z))}
	}
	// Turning both by -i makes the divisor's real part the larger.
	wide := r.test(token.GEQ, r.Call(graph.Funcs["abs"], b.re), r.Call(graph.Funcs["abs"], b.im))
	p, q := either(wide, a, number{r.imag(a), r.Neg(a.re)}), either(wide, b, number{b.im, r.Neg(b.re)})
	ratio := r.Op(graph.Div, q.im, q.re)
	plus := func(op graph.Op, x, y graph.Value) graph.Value { return r.Op(op, x, r.Op(graph.Mul, y, ratio)) }
	smith := byReal(number{plus(graph.Add, p.re, p.im), plus(graph.Sub, p.im, p.re)}, plus(graph.Add, q.re, q.im))
	return either(b.im, smith, byReal(a, b.re))
}

// modulus has the same bits on every executor, as a library's hypot would not.
func (r *passReader) modulus(z number) graph.Value {
	x := r.Call(graph.Funcs["abs"], z.re)
	if z.real() {
		return x
	}
	y := r.Call(graph.Funcs["abs"], z.im)
	large, small := r.Call(graph.Funcs["max"], x, y), r.Call(graph.Funcs["min"], x, y)
	ratio := r.Op(graph.Div, small, large)
	root := r.Call(graph.Funcs["sqrt"], r.Op(graph.Add, r.Const(1), r.Op(graph.Mul, ratio, ratio)))
	usual := r.test(token.LAND, r.test(token.GTR, small, r.Const(0)), r.finite(small))
	return r.Op(graph.Select, usual, r.Op(graph.Mul, large, root), r.Op(graph.Add, x, y))
}
