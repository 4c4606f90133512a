package spline

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// state returns the physical value of the function that u stands for in a nonlinear form.
func (f *form) state() symbolic.Tensor {
	return scope{reading: f.reading, on: f.domain}.function(f.options.state)
}

// stateComponent returns the component of the state that a leaf is a derivative of, or -1.
func (f *form) stateComponent(l symbolic.Leaf) int {
	if l.Kind != symbolic.Spline {
		return -1
	}
	return slices.Index(mesh.Cast[mesh.Field[float64]](f.options.state.Block), f.inputs.Splines[l.Index].Coefficients)
}

// linearize returns the change of an integrand as the state moves in the direction of the trial function.
//
// That is the derivative by t, at 0, with state + t*trial for the state. Meanwhile a coordinate stands for t, and a
// number for each other leaf, so that nothing else varies with it.
func (f *form) linearize(integrand *symbolic.Node, text string) *symbolic.Node {
	f.checkSteps(integrand, text)
	t, first := symbolic.Leaf{Kind: symbolic.Coordinate}, len(f.inputs.Numbers)
	var held []symbolic.Leaf // by the numbers from the first on
	hold := func(l symbolic.Leaf) *symbolic.Node {
		held = append(held, l)
		return f.Input(symbolic.Leaf{Kind: symbolic.Number, Index: first + len(held) - 1})
	}
	moved := f.Replace([]*symbolic.Node{integrand}, func(l symbolic.Leaf) *symbolic.Node {
		i := f.stateComponent(l)
		if i < 0 {
			return hold(l)
		}
		direction := hold(symbolic.Leaf{Kind: symbolic.Trial, Index: i, Order: l.Order})
		return f.Add(hold(l), f.Mul(f.Input(t), direction))
	})
	return f.Replace([]*symbolic.Node{f.Partial(moved[0], t.Index)}, func(l symbolic.Leaf) *symbolic.Node {
		if l == t {
			return f.Const(0)
		}
		return f.Input(held[l.Index-first])
	})[0]
}

// checkSteps refuses a floor or a ceiling of the state, whose derivative of 0 would tell a solver nothing.
func (f *form) checkSteps(integrand *symbolic.Node, text string) {
	ofState := func(l symbolic.Leaf) bool { return f.stateComponent(l) >= 0 }
	for _, n := range symbolic.Steps(integrand) {
		steps := n.Func == graph.Funcs["floor"] || n.Func == graph.Funcs["ceil"]
		if steps && slices.ContainsFunc(symbolic.Leaves([]*symbolic.Node{n}, symbolic.Spline), ofState) {
			f.Fail("in %q, %s jumps, so it has no derivative: take u out of it, or use a smooth function",
				text, n.Func.Name)
		}
	}
}
