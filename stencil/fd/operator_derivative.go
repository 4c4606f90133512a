package fd

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/operator/rows"
)

// The derivative is taken of the equations with their boundary values. In memory, a ghost beyond a Dirichlet wall with
// a value is its plain image, and one beyond Dirichlet(0) is the negated image. So the direction must have the very
// edges of the state, although their values drop out.

// derivative is read for nonlinear equations: their change at the state in the direction src.
func (l *linear[T]) derivative(dst, src algebra.Vector[T]) (*reading[T], error) {
	r, err := l.equations(dst, l.state, true)
	if err != nil {
		return r, err
	} else if err := r.checkJumps(dst); err != nil {
		return r, err
	}
	g, states := graph.Sparse{Graph: &r.graph}, slices.Clone(r.inputs)
	for i, f := range src {
		r.inputs[i] = r.number(f)
		if slices.Contains(r.images, states[i]) {
			r.images = append(r.images, r.inputs[i])
		}
	}
	direction := func(leaf *graph.Node) graph.Value {
		if i := slices.Index(states, leaf.Index); i >= 0 && leaf.Op == graph.Load {
			return r.load(src[i])
		}
		return graph.Value{}
	}
	r.primal = slices.Clone(r.values)
	for i, v := range r.primal {
		r.values[i] = g.Or(derive.Tangent(g, v, direction))
	}
	return r, r.withinLimits("the Jacobian")
}

// checkJumps refuses a floor or a ceiling of an input, or of an output, which stands for a function of the inputs.
func (r *reading[T]) checkJumps(outputs algebra.Vector[T]) error {
	g, moving := graph.Sparse{Graph: &r.graph}, slices.Clone(r.inputs)
	for _, f := range outputs {
		moving = append(moving, r.number(f))
	}
	for _, jump := range r.jumps {
		if derive.Tangent(g, jump.Value, unitChange(g, moving...)).Node != nil {
			return jump.Err()
		}
	}
	return nil
}

// unitChange returns the direction in which some operands grow by 1, and all else stays.
func unitChange(g graph.Sparse, operands ...int) func(leaf *graph.Node) graph.Value {
	return func(leaf *graph.Node) graph.Value {
		if leaf.Op == graph.Load && slices.Contains(operands, leaf.Index) {
			return g.Const(1)
		}
		return graph.Value{}
	}
}

// partials returns the derivatives of one output by each read of one field of the state.
//
// They are not the factors of the direction in the tangent, which tests the direction to keep 0 times infinity out.
// Instead each read becomes an operand of its own for a while, and has its own tangent, with its own such tests.
func (r *reading[T]) partials(output, input int) rows.Entries {
	g := graph.Sparse{Graph: &r.graph}
	state, first := r.load(r.of.state[input]), len(r.operands)
	var offsets []geom.Vec // of the operands from the first on
	apart := g.Rewrite(func(old, rebuilt graph.Value) graph.Value {
		if old.Node != state.Node {
			return rebuilt
		}
		offsets = append(offsets, old.At)
		return g.Load(first+len(offsets)-1, 0, graph.Everywhere)
	}, r.primal[output])[0]
	together := g.Substitute(func(leaf graph.Value) graph.Value {
		if leaf.Op == graph.Load && leaf.Index >= first {
			return state.Shift(offsets[leaf.Index-first])
		}
		return leaf
	})
	entries := rows.Entries{}
	for i, offset := range offsets {
		if partial := derive.Tangent(g, apart, unitChange(g, first+i)); partial.Node != nil && !partial.Is(0) {
			entries[offset] = together(partial)
		}
	}
	return entries
}
