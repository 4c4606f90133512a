package expr

import (
	"errors"
	"go/ast"
	"go/token"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

var binaries = map[token.Token]func(a, b *Node) *Node{token.ADD: add, token.SUB: sub, token.MUL: mul, token.QUO: div}

const usePow = "there is no power operator: write pow(x, 2)"

// value reads an expression at a place, which counts half cells from the grid's point.
func (r *reader) value(e ast.Expr, at geom.Vec) (*Node, error) {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > maxDepth {
		return nil, r.errorf(e, "nested deeper than the limit of %d", maxDepth)
	}
	if r.nodes++; r.nodes > maxNodes {
		return nil, r.errorf(e, "written out, the equations pass the limit of %d operations here", maxNodes)
	}
	n, err := r.unchecked(e, at)
	if err == nil && n.Op == Const && math.IsNaN(n.Value-n.Value) {
		err = r.errorf(e, "the constant is %v", n.Value)
	}
	return n, err
}

func (r *reader) unchecked(e ast.Expr, at geom.Vec) (*Node, error) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return r.value(e.X, at)
	case *ast.Ident:
		if a := r.abbreviations[e.Name]; a != nil {
			defer func(asOf int) { r.asOf = asOf }(r.asOf)
			r.asOf = a.line
			return r.value(a.value, at)
		}
		return r.name(e, at)
	case *ast.CallExpr:
		return r.call(e, at)
	case *ast.IndexExpr:
		if r.foreign != nil {
			return r.foreignCall(Index, []ast.Expr{e.X, e.Index})
		} else if r.Elements != nil {
			return r.name(e, at)
		}
	case *ast.BasicLit:
		// Every number is a decimal real: 1/2 is 0.5, and 010 is ten.
		if x, err := strconv.ParseFloat(e.Value, 64); err == nil {
			return constant(x), nil
		}
		return nil, r.errorf(e, "%s is not a real number in range", e.Value)
	case *ast.StarExpr: // Go reads x**2 as x * (*2)
		return nil, r.errorf(e, usePow)
	case *ast.UnaryExpr:
		if e.Op == token.ADD || e.Op == token.SUB {
			x, err := r.value(e.X, at)
			if err == nil && e.Op == token.SUB {
				x = neg(x)
			}
			return x, err
		}
	case *ast.BinaryExpr:
		return r.binary(e, at)
	}
	return nil, r.errorf(e, "expected numbers, names and functions joined by + - * /")
}

func (r *reader) binary(e *ast.BinaryExpr, at geom.Vec) (*Node, error) {
	combine, test := binaries[e.Op], tests[e.Op]
	left, _ := e.X.(*ast.BinaryExpr)
	switch place := r.file.Offset(e.OpPos); {
	case e.Op == token.XOR:
		return nil, r.errorAt(place, errors.New(usePow))
	case combine == nil && test == nil:
		return nil, r.errorAt(place, errors.New("the operators are + - * /, comparisons, && and ||, not "+e.Op.String()))
	case left != nil && e.Op.Precedence() == token.LSS.Precedence() && left.Op.Precedence() == e.Op.Precedence():
		return nil, r.errorAt(place, errors.New("comparisons do not chain: write a < x && x < b"))
	}
	args, err := r.values([]ast.Expr{e.X, e.Y}, at)
	if err != nil {
		return nil, err
	}
	if test != nil {
		return call(test, args), nil
	}
	return combine(args[0], args[1]), nil
}

func (r *reader) values(list []ast.Expr, at geom.Vec) ([]*Node, error) {
	nodes := make([]*Node, len(list))
	for i, e := range list {
		var err error
		if nodes[i], err = r.value(e, at); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (r *reader) name(e ast.Expr, at geom.Vec) (*Node, error) {
	s, err := r.symbol(e)
	if err != nil {
		return nil, err
	}
	last := r.lastWrite[written{s.Kind, s.Index}]
	switch {
	case last > r.asOf:
		return nil, r.errorf(e, "this has been written since the abbreviation that reads it was made: make a new one after that")
	case s.level == Next && last == 0:
		return nil, r.errorf(e, "the next level is not known yet: it must stand on the left of an earlier equation")
	}
	switch s.Kind {
	case Number:
		return constant(s.Number), nil
	case LiveNumber:
		return &Node{Op: Live, Operand: s.Index}, nil
	case Scalar:
		return &Node{Op: Cell, Operand: s.Index}, nil
	case coordinate:
		return &Node{Op: Coord, Operand: s.Axis, Value: float64(at[s.Axis]) / 2, Line: [2]float64{r.Origin[s.Axis], r.Spacing[s.Axis]}}, nil
	case Profile:
		return r.load(e, s.Index, moved(geom.Vec{}, s.Axis, at[s.Axis]))
	case Field:
		return r.load(e, s.Index, at.Sub(s.Stagger))
	}
	return nil, r.errorf(e, "a box has no value: it stands in brackets on the left, or in a sum")
}

// load returns an array's value at a place, which counts half cells from its own point. Between points that is their mean.
func (r *reader) load(e ast.Expr, operand int, at geom.Vec) (*Node, error) {
	var around geom.Box
	for axis, half := range at {
		around.Lo[axis], around.Hi[axis] = geom.FloorDiv(half, 2), geom.FloorDiv(half+1, 2)+1
		if max(half, -half) > 2*MaxOffset {
			return nil, r.errorf(e, "this is read more than the limit of %d points away", MaxOffset)
		}
	}
	if operand == r.target && at != (geom.Vec{}) {
		return nil, r.errorf(e, "this reads neighbours that the same update writes: put next(...) on the left, and read the present level")
	}
	total := node(Sum)
	for offset := range around.Points() {
		total.Args = append(total.Args, &Node{Op: Load, Operand: operand, Offset: offset})
	}
	if r.nodes += len(total.Args) - 1; len(total.Args) == 1 {
		return total.Args[0], nil
	}
	return mul(constant(1/float64(len(total.Args))), total), nil
}

func (r *reader) call(e *ast.CallExpr, at geom.Vec) (*Node, error) {
	id, ok := e.Fun.(*ast.Ident)
	if !ok || e.Ellipsis.IsValid() {
		return nil, r.errorf(e, "expected the name of a function")
	}
	switch f := funcs[id.Name]; {
	case slices.Contains(r.foreign, id.Name):
		return r.foreignCall(id.Name, e.Args)
	case r.foreign != nil && f == nil:
		return nil, r.errorf(e, "there is no function %s; there are %s", id.Name, strings.Join(slices.Concat(r.foreign, slices.Sorted(maps.Keys(funcs))), ", "))
	case id.Name == "prev" || id.Name == "next":
		return r.name(e, at)
	case r.Axes == 0 && f == nil && id.Name != "sum":
		return nil, r.errorf(e, "there is no function %s, as points have no neighbours here; there are %s", id.Name, strings.Join(slices.Sorted(maps.Keys(funcs)), ", "))
	case id.Name == "at":
		return r.at(e, at)
	case id.Name == "laplace" || derivativeName.MatchString(id.Name):
		return r.derivative(e, id.Name, at)
	case id.Name == "sum" || (id.Name == "max" || id.Name == "min") && len(e.Args) == 1 && r.foreign == nil:
		return nil, r.errorf(e, `%s over the grid stands alone on the right of a scalar, as in "total = %[1]s(u)"`, id.Name)
	case f == nil:
		return nil, r.errorf(e, "there is no function %s; there are at, dx, dxx, dxy and the like, laplace, next, prev, %s",
			id.Name, strings.Join(slices.Sorted(maps.Keys(funcs)), ", "))
	case len(e.Args) != f.Args:
		return nil, r.errorf(e, "%s takes %d arguments, not %d", id.Name, f.Args, len(e.Args))
	}
	args, err := r.values(e.Args, at)
	if err != nil {
		return nil, err
	}
	return call(funcs[id.Name], args), nil
}
