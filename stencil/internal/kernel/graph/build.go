package graph

import (
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Everywhere is the Varies of a field.
var Everywhere = [3]bool{true, true, true}

// Const returns a constant, which takes the precision of the operation that uses it.
func (g *Graph) Const(x float64) Value { return g.Make(Recipe{Op: Const, Bits: math.Float64bits(x)}) }

// Load returns a variable of an operand that varies along some axes.
func (g *Graph) Load(operand, part int, varies [3]bool) Value {
	return g.Make(Recipe{Op: Load, Index: operand, Part: part, Varies: varies, Single: g.Single})
}

// Entry returns the element of a buffer whose index is a whole number plus an offset, and is below 2^31. Every point reads it,
// even on the side of a choice that it does not take. The kernel may not store to that buffer.
func (g *Graph) Entry(buffer int, index Value, offset int) Value {
	return g.Make(Recipe{Op: Entry, Index: buffer, Part: offset, Args: [3]Value{g.Convert(index, false)}, Single: g.Single})
}

// Unbounded is beyond every index, on either side.
const Unbounded = math.MaxInt32

// Inside returns the test for a box of global indices. It leaves out the axes on which the box covers the shape.
func (g *Graph) Inside(box geom.Box, shape geom.Vec) Value {
	r := Recipe{Op: Inside, Box: box}
	for axis, n := range shape {
		r.Varies[axis] = box.Lo[axis] > 0 || box.Hi[axis] < n
		if !r.Varies[axis] {
			r.Box.Lo[axis], r.Box.Hi[axis] = -Unbounded, Unbounded
		}
	}
	return g.Make(r)
}

// Between returns the test for the global indices from lo up to hi along an axis.
func (g *Graph) Between(axis, lo, hi int) Value {
	far := geom.Vec{Unbounded, Unbounded, Unbounded}
	r := Recipe{Op: Inside, Box: geom.Box{}.Grow(far)}
	r.Box.Lo[axis], r.Box.Hi[axis], r.Varies[axis] = lo, hi, true
	return g.Make(r)
}

// Convert returns a value in float32, or else in float64.
func (g *Graph) Convert(v Value, single bool) Value {
	switch {
	case v.Single == single:
		return v
	case v.Op == Const:
		return g.Make(Recipe{Op: Const, Bits: v.Bits, Single: single})
	}
	return g.Make(Recipe{Op: Convert, Args: [3]Value{v}, Single: single})
}

// Round returns a value in the precision of the arrays.
func (g *Graph) Round(v Value) Value { return g.Convert(v, g.Single) }

// Op returns an operation that is neither folded nor fused. It is in float32 if an argument is.
// So what reads no array, such as a function of the time and the coordinates, is worked out in float64.
func (g *Graph) Op(op Op, args ...Value) Value { return g.Make(g.recipe(op, args)) }

func (g *Graph) recipe(op Op, args []Value) Recipe {
	r := Recipe{Op: op, Single: slices.ContainsFunc(args, func(v Value) bool { return v.Single })}
	for i, arg := range args {
		if op != Select || i > 0 {
			arg = g.Convert(arg, r.Single)
		}
		r.Args[i] = arg
	}
	return r
}

// The methods below fold constants, in float64, and fuse a product into the sum that uses it.
// They drop no operand: 0*x must show a NaN in x.

// Neg returns -a.
func (g *Graph) Neg(a Value) Value {
	switch a.Op {
	case Const:
		return g.Const(-a.Number())
	case Neg:
		return a.Arg(0)
	}
	return g.Op(Neg, a)
}

// Arg returns an argument at its offset from the point.
func (v Value) Arg(i int) Value { return v.Args[i].Shift(v.At) }

// Inputs returns the arguments that a point computes itself, at their offsets from it. A Keep has none.
func (v Value) Inputs() (inputs []Value) {
	for i := 0; i < len(v.Arguments()) && v.Op != Keep; i++ {
		inputs = append(inputs, v.Arg(i))
	}
	return inputs
}

// fuses reports whether a is a product in the precision of its sum with b.
func fuses(a, b Value) bool { return a.Op == Mul && (a.Single || !b.Single) }

// Add returns a + b.
func (g *Graph) Add(a, b Value) Value {
	switch {
	case a.Op == Const && b.Op == Const:
		return g.Const(a.Number() + b.Number())
	case fuses(b, a):
		return g.Op(Fma, b.Arg(0), b.Arg(1), a)
	case fuses(a, b):
		return g.Op(Fma, a.Arg(0), a.Arg(1), b)
	}
	return g.Op(Add, a, b)
}

// Sub returns a - b.
func (g *Graph) Sub(a, b Value) Value {
	switch {
	case fuses(b, a):
		return g.Op(Fma, g.Neg(b.Arg(0)), b.Arg(1), a)
	case fuses(a, b) || b.Op == Const:
		return g.Add(a, g.Neg(b))
	}
	return g.Op(Sub, a, b)
}

// Mul returns a*b.
func (g *Graph) Mul(a, b Value) Value {
	switch {
	case a.Op == Const && b.Op == Const:
		return g.Const(a.Number() * b.Number())
	case b.Op == Const:
		return g.Op(Mul, b, a)
	}
	return g.Op(Mul, a, b)
}

// Div returns a/b.
func (g *Graph) Div(a, b Value) Value {
	if a.Op == Const && b.Op == Const {
		return g.Const(a.Number() / b.Number())
	}
	return g.Op(Div, a, b)
}

// Call applies a function.
func (g *Graph) Call(f *Func, args ...Value) Value {
	if f.Eval != nil && !slices.ContainsFunc(args, func(v Value) bool { return v.Op != Const }) {
		var x [3]float64
		for i, arg := range args {
			x[i] = arg.Number()
		}
		return g.Const(f.Eval(x[0], x[1], x[2]))
	}
	if f == Funcs["where"] {
		return g.Op(Select, args...)
	}
	r := g.recipe(Call, args)
	r.Func = f
	return g.Make(r)
}

// Keep returns a value that is computed once at each point, and kept for those that read it.
func (g *Graph) Keep(v Value) Value {
	return g.Make(Recipe{Op: Keep, Args: [3]Value{v}, Single: v.Single})
}
