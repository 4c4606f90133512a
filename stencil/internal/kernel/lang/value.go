package lang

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
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

var binaries = map[token.Token]func(g *graph.Graph, a, b graph.Value) graph.Value{
	token.ADD: (*graph.Graph).Add, token.SUB: (*graph.Graph).Sub, token.MUL: (*graph.Graph).Mul, token.QUO: (*graph.Graph).Div,
}

const usePow = "there is no power operator: write pow(x, 2)"

// none goes with an error.
var none graph.Value

// reading is an expression at one of the places within a cell.
type reading struct {
	expr   ast.Expr
	halves geom.Vec
}

// value reads an expression at a place, which counts half cells from the grid's point.
// It is read once for each place within a cell, and shifted by whole cells.
func (r *reader) value(e ast.Expr, at geom.Vec) (graph.Value, error) {
	if a, is := e.(*abbreviation); is {
		defer func(asOf int) { r.asOf = asOf }(r.asOf)
		r.asOf = a.line
		if err := r.spend(e); err != nil {
			return none, err
		}
		return r.value(a.Expr, at)
	}
	key := reading{e, geom.Vec{at[0] & 1, at[1] & 1, at[2] & 1}}
	v, known := r.known[key]
	if !known {
		var err error
		if v, err = r.checked(e, key.halves); err != nil {
			return none, err
		}
		r.known[key] = v
	}
	return v.Shift(geom.Vec{at[0] >> 1, at[1] >> 1, at[2] >> 1}), nil
}

func (r *reader) checked(e ast.Expr, at geom.Vec) (graph.Value, error) {
	defer func() { r.depth-- }()
	if err := r.enter(e); err != nil {
		return none, err
	}
	if r.Len() > 4*maxNodes { // most nodes that are made stay in use
		return none, r.tooMany(e)
	}
	v, err := r.unchecked(e, at)
	if err == nil && v.Op == graph.Const && math.IsNaN(v.Number()-v.Number()) {
		err = r.errorf(e, "the constant is %v", v.Number())
	}
	return v, err
}

func (r *reader) unchecked(e ast.Expr, at geom.Vec) (graph.Value, error) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return r.value(e.X, at)
	case *ast.Ident:
		return r.name(e, at)
	case *ast.CallExpr:
		return r.call(e, at)
	case *ast.IndexExpr:
		if r.foreign != nil {
			return r.foreignCall(Index, []ast.Expr{e.X, e.Index})
		}
		return none, r.errorf(e, "only a slice takes an index here; a neighbour is at(value, offsets)")
	case *function:
		return none, r.errorf(e, "a function has no value: call it")
	case *ast.BasicLit:
		// Every number is a decimal real: 1/2 is 0.5, and 010 is ten.
		if x, err := strconv.ParseFloat(e.Value, 64); err == nil {
			return r.Const(x), nil
		}
		return none, r.errorf(e, "%s is not a real number in range", e.Value)
	case *ast.StarExpr: // Go reads x**2 as x * (*2)
		return none, r.errorf(e, usePow)
	case *ast.UnaryExpr:
		if e.Op == token.ADD || e.Op == token.SUB {
			x, err := r.value(e.X, at)
			if err == nil && e.Op == token.SUB {
				x = r.Neg(x)
			}
			return x, err
		}
	case *ast.BinaryExpr:
		return r.binary(e, at)
	}
	return none, r.errorf(e, "expected numbers, names and functions joined by + - * /")
}

func (r *reader) binary(e *ast.BinaryExpr, at geom.Vec) (graph.Value, error) {
	combine, test := binaries[e.Op], graph.Tests[e.Op]
	left, _ := e.X.(*ast.BinaryExpr)
	switch place := r.file.Offset(e.OpPos); {
	case e.Op == token.XOR:
		return none, r.errorAt(place, errors.New(usePow))
	case combine == nil && test == nil:
		return none, r.errorAt(place, errors.New("the operators are + - * /, comparisons, && and ||, not "+e.Op.String()))
	case left != nil && e.Op.Precedence() == token.LSS.Precedence() && left.Op.Precedence() == e.Op.Precedence():
		return none, r.errorAt(place, errors.New("comparisons do not chain: write a < x && x < b"))
	}
	args, err := r.values([]ast.Expr{e.X, e.Y}, at)
	if err != nil {
		return none, err
	}
	if test != nil {
		return r.Call(test, args...), nil
	}
	return combine(r.Graph, args[0], args[1]), nil
}

func (r *reader) values(list []ast.Expr, at geom.Vec) ([]graph.Value, error) {
	nodes := make([]graph.Value, len(list))
	for i, e := range list {
		var err error
		if nodes[i], err = r.value(e, at); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (r *reader) name(e ast.Expr, at geom.Vec) (graph.Value, error) {
	s, err := r.symbol(e)
	if err != nil {
		return none, err
	}
	last := r.lastWrite[written{s.Kind, s.Index}]
	switch {
	case last > r.asOf:
		return none, r.errorf(e, "this has been written since the abbreviation that reads it was made: make a new one after that")
	case s.level == Next && last == 0:
		return none, r.errorf(e, "the next level is not known yet: it must stand on the left of an earlier equation")
	}
	switch s.Kind {
	case Number:
		return r.Const(s.Number), nil
	case LiveNumber:
		return r.Make(graph.Recipe{Op: graph.Live, Index: s.Index}), nil
	case Scalar:
		return r.Round(r.Make(graph.Recipe{Op: graph.Cell, Index: s.Index})), nil
	case coordinate:
		return r.Make(graph.Recipe{
			Op: graph.Coord, Index: s.Axis, Varies: along(s.Axis),
			Bits: math.Float64bits(float64(at[s.Axis]) / 2), Line: [2]float64{r.Origin[s.Axis], r.Spacing[s.Axis]},
		}), nil
	case Profile:
		return r.load(e, r.Load(s.Index, 0, along(s.Axis)), moved(geom.Vec{}, s.Axis, at[s.Axis])), nil
	case Field:
		return r.load(e, r.Load(s.Index, 0, graph.Everywhere), at.Sub(s.Stagger)), nil
	}
	return none, r.errorf(e, "a box has no value: it stands in brackets on the left, or in a sum")
}

func along(axis int) (axes [3]bool) {
	axes[axis] = true
	return axes
}

// load returns an array's value at a place, which counts half cells from its own point. Between
// points that is their mean.
func (r *reader) load(e ast.Expr, array graph.Value, at geom.Vec) graph.Value {
	r.lastRead[array.Index] = e
	var around geom.Box
	for axis, half := range at {
		around.Lo[axis], around.Hi[axis] = half>>1, (half+1)>>1+1
	}
	var values []graph.Value
	for offset := range around.Points() {
		values = append(values, array.Shift(offset))
	}
	if len(values) == 1 {
		return values[0]
	}
	return r.Mul(r.Const(1/float64(len(values))), r.chain(values))
}

func (r *reader) call(e *ast.CallExpr, at geom.Vec) (graph.Value, error) {
	id, ok := e.Fun.(*ast.Ident)
	if !ok || e.Ellipsis.IsValid() {
		return none, r.errorf(e, "expected the name of a function")
	}
	switch f := graph.Funcs[id.Name]; {
	case slices.Contains(r.foreign, id.Name):
		return r.foreignCall(id.Name, e.Args)
	case r.foreign != nil && f == nil:
		return none, r.errorf(e, "there is no function %s; there are %s",
			id.Name, strings.Join(slices.Concat(r.foreign, slices.Sorted(maps.Keys(graph.Funcs))), ", "))
	case id.Name == "prev" || id.Name == "next":
		return r.name(e, at)
	case r.Axes == 0 && f == nil && id.Name != "sum":
		return none, r.errorf(e, "there is no function %s, as points have no neighbours here; there are %s",
			id.Name, strings.Join(slices.Sorted(maps.Keys(graph.Funcs)), ", "))
	case id.Name == "at":
		return r.at(e, at)
	case id.Name == "laplace" || derivativeName.MatchString(id.Name):
		return r.derivative(e, id.Name, at)
	case id.Name == "sum" || (id.Name == "max" || id.Name == "min") && len(e.Args) == 1 && r.foreign == nil:
		return none, r.errorf(e, `%s over the grid stands alone on the right of a scalar, as in "total = %[1]s(u)"`, id.Name)
	case f == nil:
		return none, r.errorf(e, "there is no function %s; of the text's own, a line sees only those before it, "+
			"and there are at, dx, dxx, dxy and the like, laplace, next, prev, %s",
			id.Name, strings.Join(slices.Sorted(maps.Keys(graph.Funcs)), ", "))
	case len(e.Args) != f.Args:
		return none, r.errorf(e, "%s takes %d arguments, not %d", id.Name, f.Args, len(e.Args))
	}
	args, err := r.values(e.Args, at)
	if err != nil {
		return none, err
	}
	if id.Name == "pow" && args[1].Is(2) && r.foreign == nil { // the library's would be many times slower
		return r.Mul(args[0], args[0]), nil
	}
	return r.Call(graph.Funcs[id.Name], args...), nil
}
