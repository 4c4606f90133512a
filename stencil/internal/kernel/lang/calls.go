package lang

import (
	"go/ast"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// onComplex has the functions of one value that may be complex.
var onComplex = map[string]func(r arithmetic, z number) number{
	"real": func(_ arithmetic, z number) number { return number{re: z.re} },
	"imag": func(r arithmetic, z number) number { return number{re: r.imag(z)} },
	"conj": arithmetic.conj,
	"abs":  func(r arithmetic, z number) number { return number{re: r.modulus(z)} },
	"exp": func(r arithmetic, z number) number {
		size := number{re: r.g.Call(graph.Funcs["exp"], z.re)}
		if z.real() {
			return size
		}
		return r.times(size, number{r.g.Call(graph.Funcs["cos"], z.im), r.g.Call(graph.Funcs["sin"], z.im)})
	},
}

func (r *reader) call(e *ast.CallExpr, at geom.Vec) (number, error) {
	id, ok := e.Fun.(*ast.Ident)
	if !ok || e.Ellipsis.IsValid() {
		return none, r.errorf(e, "expected the name of a function")
	}
	name := id.Name
	known := func(others ...string) string {
		return strings.Join(slices.Concat(others, slices.Sorted(maps.Keys(graph.Funcs))), ", ")
	}
	switch {
	case slices.Contains(r.foreign, name):
		return r.foreignCall(name, e.Args)
	case r.reduction(e) != "" && r.foreign == nil:
		return r.total(e)
	case graph.Funcs[name] != nil || onComplex[name] != nil:
		return r.function(e, name, at)
	case r.foreign != nil:
		return none, r.errorf(e, "there is no function %s; there are %s", name, known(r.foreign...))
	case name == "prev" || name == "next":
		return r.name(e, at)
	case r.Axes == 0 || r.onWall != nil:
		return none, r.errorf(e, "there is no function %s, as points have no neighbours here; there are %s", name, known())
	case name == "at":
		return r.at(e, at)
	case isDerivative(name):
		return r.derivative(&scheme{CallExpr: e}, at)
	case name == "ddt":
		return none, r.errorf(e, "ddt stands on the left of an equation")
	case methods[name] != nil:
		return none, r.errorf(e, `a time integrator heads a loop, as in "for range %s(dt) { ddt(u) = ... }"`, name)
	}
	return none, r.errorf(e, "there is no function %s; of the text's own, a line sees only those before it, and there are %s",
		name, known("at, dx, dxx, dxy and the like, laplace, grad, div, curl, dot, cross, vec, upwind, forward, backward",
			"next, prev, sum, real, imag, conj"))
}

// function reads a call of one on the values at a point.
func (r *reader) function(e *ast.CallExpr, name string, at geom.Vec) (number, error) {
	count := 1
	if f := graph.Funcs[name]; f != nil {
		count = f.Args
	}
	if len(e.Args) != count {
		return none, r.errorf(e, "%s takes %d arguments, not %d", name, count, len(e.Args))
	}
	args, err := r.values(e.Args, at)
	switch {
	case err != nil:
		return none, err
	case onComplex[name] != nil:
		return onComplex[name](r.arithmetic, args[0]), nil
	case name == "pow" && args[1].real() && args[1].re.Is(2) && r.foreign == nil: // the library's would be many times slower
		return r.times(args[0], args[0]), nil
	case name == "where" && args[0].real() && (!args[1].real() || !args[2].real()):
		return r.either(args[0].re, args[1], args[2]), nil
	}
	reals, err := r.reals(e.Args, at)
	if err != nil {
		return none, err
	}
	if name == "floor" || name == "ceil" {
		r.noteJump(e, reals[0], name+" jumps, so it has no derivative: take the inputs out of it, or use a smooth function")
	}
	return number{re: r.Call(graph.Funcs[name], reals...)}, nil
}
