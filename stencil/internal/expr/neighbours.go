package expr

import (
	"go/ast"
	"math"
	"regexp"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

var derivativeName = regexp.MustCompile(`^d[xyz]{1,2}$`)

// halves reads a constant that is a whole number of halves, and returns that number.
func (r *reader) halves(e ast.Expr) (int, error) {
	n, err := r.value(e, geom.Vec{})
	if err != nil {
		return 0, err
	}
	if n.Op != Const || 2*n.Value != math.Trunc(2*n.Value) || math.Abs(n.Value) > MaxOffset {
		return 0, r.errorf(e, "expected a constant whole number or half, from -%d to %[1]d", MaxOffset)
	}
	return int(2 * n.Value), nil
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
func (r *reader) at(e *ast.CallExpr, at geom.Vec) (*Node, error) {
	by, err := r.offset(e)
	if err != nil {
		return nil, err
	}
	return r.value(e.Args[0], at.Add(by))
}

// derivative reads laplace(value, order), dx(value, order) and their like.
func (r *reader) derivative(e *ast.CallExpr, function string, at geom.Vec) (*Node, error) {
	if len(e.Args) != 2 {
		return nil, r.errorf(e, "%s takes a value and an order", function)
	}
	twice, err := r.halves(e.Args[1])
	if err != nil {
		return nil, err
	}
	order := twice / 2
	curvature, err := Weights(2, order)
	if err != nil || twice%2 != 0 {
		return nil, r.errorf(e.Args[1], "the order must be an even number from 2 to %d, not %v", MaxOrder, float64(twice)/2)
	}
	// After an error the rest of the difference is of no interest, and must cost nothing.
	sample := func(at geom.Vec) (n *Node) {
		if err == nil {
			n, err = r.value(e.Args[0], at)
		}
		if err != nil {
			return constant(0)
		}
		return n
	}

	var n *Node
	var axes []int
	for i := 1; i < len(function) && function != "laplace"; i++ {
		if axes = append(axes, r.axisNamed(function[i:i+1])); axes[i-1] < 0 {
			return nil, r.errorf(e, "a grid of one axis has only x")
		}
	}
	switch {
	case function == "laplace":
		n = second(sample, at, geom.Axes(r.Axes), curvature, r.Spacing)
	case len(axes) == 2 && axes[0] == axes[1]:
		n = second(sample, at, axes[:1], curvature, r.Spacing)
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
	return func(at geom.Vec) *Node {
		if slices.ContainsFunc(arrays, func(a array) bool { return (at[axis]+a.shift[axis]-a.Stagger[axis])%2 != 0 }) {
			return first(f, at, axis, staggered, 1, r.Spacing[axis])
		}
		return first(f, at, axis, centred[1:], 2, r.Spacing[axis])
	}
}
