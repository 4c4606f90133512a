package lang

import (
	"go/ast"
	"math"
	"regexp"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

var derivativeName = regexp.MustCompile(`^d[xyz]{1,2}$`)

// halves reads a constant that is a whole number of halves, and returns that number.
func (r *reader) halves(e ast.Expr) (int, error) {
	n, err := r.value(e, geom.Vec{})
	if err != nil {
		return 0, err
	}
	if n.Op != graph.Const || 2*n.Number() != math.Trunc(2*n.Number()) || math.Abs(n.Number()) > MaxOffset {
		return 0, r.errorf(e, "expected a constant whole number or half, from -%d to %[1]d", MaxOffset)
	}
	return int(2 * n.Number()), nil
}

// offset returns that of at(value, offsets...), in half cells.
func (r *reader) offset(e *ast.CallExpr) (by geom.Vec, err error) {
	if len(e.Args) != 1+r.Axes {
		return by, r.errorf(e, "at takes a value and %d offsets, one an axis", r.Axes)
	}
	for i, axis := range geom.Axes(r.Axes) {
		if by[axis], err = r.halves(e.Args[1+i]); err != nil {
			break
		}
	}
	return by, err
}

// at reads at(value, offsets...).
func (r *reader) at(e *ast.CallExpr, at geom.Vec) (graph.Value, error) {
	by, err := r.offset(e)
	if err != nil {
		return none, err
	}
	return r.value(e.Args[0], at.Add(by))
}

// derivative reads laplace(value, order), dx(value, order) and their like.
func (r *reader) derivative(e *ast.CallExpr, function string, at geom.Vec) (graph.Value, error) {
	if len(e.Args) != 2 {
		return none, r.errorf(e, "%s takes a value and an order", function)
	}
	twice, err := r.halves(e.Args[1])
	if err != nil {
		return none, err
	}
	order := twice / 2
	curvature, err := Weights(2, order)
	if err != nil || twice%2 != 0 {
		return none, r.errorf(e.Args[1], "the order must be an even number from 2 to %d, not %v", MaxOrder, float64(twice)/2)
	}
	// After an error the rest of the difference is of no interest, and must cost nothing.
	sample := func(at geom.Vec) (n graph.Value) {
		if err == nil {
			n, err = r.value(e.Args[0], at)
		}
		if err != nil {
			return r.Const(0)
		}
		return n
	}

	var n graph.Value
	var axes []int
	for i := 1; i < len(function) && function != "laplace"; i++ {
		if axes = append(axes, r.axisNamed(function[i:i+1])); axes[i-1] < 0 {
			return none, r.errorf(e, "a grid of one axis has only x")
		}
	}
	switch {
	case function == "laplace":
		n = r.second(sample, at, geom.Axes(r.Axes), curvature)
	case len(axes) == 2 && axes[0] == axes[1]:
		n = r.second(sample, at, axes[:1], curvature)
	default:
		var arrays []array
		arrays, err = r.arraysIn(e.Args[0])
		for _, axis := range slices.Backward(axes) {
			sample = r.slope(sample, arrays, axis, order)
		}
		n = sample(at)
	}
	return n, err
}

// slope returns the first derivative of an expression that reads the arrays. It is the staggered
// difference where one of them lies half a cell away along the axis, and otherwise the centred one.
func (r *reader) slope(f sampler, arrays []array, axis, order int) sampler {
	centred, _ := Weights(1, order) // the order has been checked
	staggered := staggeredWeights(order)
	return func(at geom.Vec) graph.Value {
		if slices.ContainsFunc(arrays, func(a array) bool { return (at[axis]+a.shift[axis]-a.Stagger[axis])%2 != 0 }) {
			return r.first(f, at, axis, staggered, 1)
		}
		return r.first(f, at, axis, centred[1:], 2)
	}
}
