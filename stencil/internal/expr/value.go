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

	"github.com/halogo/halogo/stencil/internal/geom"
)

var binaries = map[token.Token]func(a, b *Node) *Node{token.ADD: add, token.SUB: sub, token.MUL: mul, token.QUO: div}

const usePow = "there is no power operator: write pow(x, 2)"

// value reads an expression, and checks the constants that it has brought about.
func (r *reader) value(e ast.Expr) (*Node, error) {
	if r.depth++; r.depth > maxDepth {
		return nil, r.errorf(e, "nested deeper than the limit of %d", maxDepth)
	}
	defer func() { r.depth-- }()
	n, err := r.unchecked(e)
	if err != nil {
		return nil, err
	}
	if n.Op == Const && math.IsNaN(n.Value-n.Value) {
		return nil, r.errorf(e, "the constant is %v", n.Value)
	}
	if n.Op != Const || r.depth == 1 { // until then it may still be folded into one that fits
		n.Walk(func(c *Node) {
			if c.Op == Const && !r.fits(c.Value) {
				err = r.errorf(e, "this brings in the constant %v, which is beyond the range of the fields' type", c.Value)
			}
		})
	}
	return n, err
}

func (r *reader) fits(x float64) bool {
	if r.Single {
		return math.Abs(x) <= math.MaxFloat32 && (x == 0 || float32(x) != 0)
	}
	return math.Abs(x) <= math.MaxFloat64
}

func (r *reader) unchecked(e ast.Expr) (*Node, error) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return r.value(e.X)
	case *ast.Ident:
		return r.name(e)
	case *ast.CallExpr:
		return r.call(e)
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
			x, err := r.value(e.X)
			if err == nil && e.Op == token.SUB {
				x = neg(x)
			}
			return x, err
		}
	case *ast.BinaryExpr:
		return r.binary(e)
	}
	return nil, r.errorf(e, "expected numbers, names and functions joined by + - * /")
}

func (r *reader) binary(e *ast.BinaryExpr) (*Node, error) {
	combine := binaries[e.Op]
	if e.Op == token.XOR {
		return nil, r.errorAt(r.file.Offset(e.OpPos), errors.New(usePow))
	} else if combine == nil {
		return nil, r.errorAt(r.file.Offset(e.OpPos), errors.New("the operators are + - * /, not "+e.Op.String()))
	}
	args, err := r.values([]ast.Expr{e.X, e.Y})
	if err != nil {
		return nil, err
	}
	return combine(args[0], args[1]), nil
}

func (r *reader) values(list []ast.Expr) ([]*Node, error) {
	nodes := make([]*Node, len(list))
	for i, e := range list {
		var err error
		if nodes[i], err = r.value(e); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (r *reader) name(e ast.Expr) (*Node, error) {
	s, err := r.symbol(e)
	switch {
	case err != nil:
		return nil, err
	case s.Number != nil:
		return constant(*s.Number), nil
	}
	return &Node{Op: Load, Operand: s.Operand}, nil
}

func (r *reader) call(e *ast.CallExpr) (*Node, error) {
	id, ok := e.Fun.(*ast.Ident)
	if !ok || e.Ellipsis.IsValid() {
		return nil, r.errorf(e, "expected the name of a function")
	}
	switch id.Name {
	case "prev":
		return r.name(e)
	case "next":
		return nil, r.errorf(e, "next stands only on the left")
	case "at", "laplace":
		return r.neighbours(e, id.Name)
	}
	f := funcs[id.Name]
	if f == nil {
		return nil, r.errorf(e, "there is no function %s; there are at, laplace, prev, %s", id.Name, strings.Join(slices.Sorted(maps.Keys(funcs)), ", "))
	}
	if len(e.Args) != f.Args {
		return nil, r.errorf(e, "%s takes %d arguments, not %d", id.Name, f.Args, len(e.Args))
	}
	args, err := r.values(e.Args)
	if err != nil {
		return nil, err
	}
	return call(f, args), nil
}

// neighbours reads at(field, offsets...) and laplace(field, order).
func (r *reader) neighbours(e *ast.CallExpr, function string) (*Node, error) {
	switch axes := len(r.Spacing); {
	case function == "at" && len(e.Args) != 1+axes:
		return nil, r.errorf(e, "at takes a field and %d offsets, one an axis", axes)
	case function == "laplace" && len(e.Args) != 2:
		return nil, r.errorf(e, "laplace takes a field and an order")
	}
	field, err := r.field(e.Args[0])
	if err != nil {
		return nil, err
	}
	args, err := r.values(e.Args[1:])
	if err != nil {
		return nil, err
	}
	numbers := make([]int, len(args))
	for i, n := range args {
		if n.Op != Const || n.Value != math.Trunc(n.Value) || math.Abs(n.Value) > maxOffset {
			return nil, r.errorf(e.Args[1+i], "expected a whole number from -%d to %[1]d", maxOffset)
		}
		numbers[i] = int(n.Value)
	}

	n := &Node{Op: Load, Operand: field.Operand}
	if function == "at" {
		n = shifted(n, geom.Widen(numbers, 0))
	} else {
		weights, err := Weights(2, numbers[0])
		if err != nil {
			return nil, r.errorf(e.Args[1], "%v", err)
		}
		n = laplace(n, weights, r.Spacing)
	}
	if !r.equation.Next && n.Reach(r.equation.Target).Depth != (geom.Vec{}) {
		return nil, r.errorf(e, "this reads neighbours that the same update writes: put next(...) on the left")
	}
	return n, nil
}
