package lang

import (
	"errors"
	"go/ast"
	"go/token"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// This file writes out the text's own names. What it returns has only bound names, the language's
// own, and abbreviations.

// abbreviation is a value that has a name. It is read where it is used, since its place within a cell may differ.
type abbreviation struct {
	ast.Expr
	line int // among the statements
}

// expand returns an expression with its declared names, its indices and the calls of the text's functions written out.
func (r *reader) expand(e ast.Expr, b *block) (ast.Expr, error) {
	if err := r.spend(e); err != nil {
		return nil, err
	}
	switch e := e.(type) {
	case *ast.Ident:
		if meaning := b.meaning(e); meaning != nil {
			return placed(meaning, e), nil
		}
	case *ast.FuncLit:
		return &function{e, b, r.readings}, nil
	case *ast.ParenExpr:
		return r.expandUnder(e, b, func(x []ast.Expr) ast.Expr { return &ast.ParenExpr{Lparen: e.Lparen, X: x[0]} }, e.X)
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return r.expandUnder(e, b, joined(token.EQL, e.OpPos), e.X, literal(0, e))
		}
		return r.expandUnder(e, b, func(x []ast.Expr) ast.Expr { return &ast.UnaryExpr{OpPos: e.OpPos, Op: e.Op, X: x[0]} }, e.X)
	case *ast.BinaryExpr:
		if e.Op == token.REM {
			return r.remainder(e, b)
		}
		return r.expandUnder(e, b, joined(e.Op, e.OpPos), e.X, e.Y)
	case *ast.IndexExpr:
		return r.entry(e, b)
	case *ast.CallExpr:
		results, err := r.results(e, b)
		if err != nil {
			return nil, err
		} else if len(results) != 1 {
			return nil, r.errorf(e, `this gives %d values: take them by "a, b := ..."`, len(results))
		}
		return results[0], nil
	}
	return e, nil
}

// expandUnder expands the operands of an operation, which applies to vectors entry by entry.
func (r *reader) expandUnder(e ast.Expr, b *block, build builder, operands ...ast.Expr) (ast.Expr, error) {
	operands, err := r.expandEach(operands, b)
	if err != nil {
		return nil, err
	}
	return r.spread(e, build, operands...)
}

// remainder works out a % b, as Go does for whole numbers.
func (r *reader) remainder(e *ast.BinaryExpr, b *block) (ast.Expr, error) {
	operands, err := r.expandEach([]ast.Expr{e.X, e.Y}, b)
	var n [2]int
	for i := 0; i < len(n) && err == nil; i++ {
		if !r.isConstant(operands[i]) {
			return nil, r.errorAt(r.file.Offset(e.OpPos), errors.New("% takes numbers and the counters of loops; for others write a - b*floor(a/b)"))
		}
		n[i], err = r.integer(operands[i], "each side of %")
	}
	if err != nil {
		return nil, err
	} else if n[1] == 0 {
		return nil, r.errorf(e.Y, "this divides by zero")
	}
	return literal(float64(n[0]%n[1]), e), nil
}

// placed has errors about a number or a bound name point at its use.
func placed(meaning ast.Expr, use ast.Node) ast.Expr {
	switch m := meaning.(type) {
	case *ast.BasicLit:
		return &ast.BasicLit{ValuePos: use.Pos(), Kind: m.Kind, Value: m.Value}
	case *ast.Ident:
		return &ast.Ident{NamePos: use.Pos(), Name: m.Name}
	}
	return meaning
}

func (r *reader) expandEach(list []ast.Expr, b *block) (all []ast.Expr, err error) {
	all = make([]ast.Expr, len(list))
	for i := 0; i < len(list) && err == nil; i++ {
		all[i], err = r.expand(list[i], b)
	}
	return all, err
}

// results returns those of a call, which are several only for a function of the text.
func (r *reader) results(e *ast.CallExpr, b *block) ([]ast.Expr, error) {
	args, err := r.expandEach(e.Args, b)
	if err != nil {
		return nil, err
	}
	called := e.Fun
	switch f := b.meaning(called).(type) {
	case *function:
		if !e.Ellipsis.IsValid() {
			return r.apply(f, e, args)
		}
	case *ast.Ident:
		if b.inCall() { // one of the language's functions, as an argument
			called = placed(f, called)
		}
	}
	if _, is := callTo(e, "len"); is && len(args) == 1 {
		n, isList := r.length(args[0])
		if !isList {
			return nil, r.errorf(e, "len takes the name of a slice, or a vector")
		}
		return []ast.Expr{literal(float64(n), e)}, nil
	}
	if name, is := called.(*ast.Ident); is && slices.Contains(Draws, name.Name) && slices.Contains(r.foreign, name.Name) {
		return r.draw(name, args)
	}
	result, err := r.builtIn(&ast.CallExpr{Fun: called, Lparen: e.Lparen, Args: args, Ellipsis: e.Ellipsis})
	return []ast.Expr{result}, err
}

// apply runs a function's body. Its arguments are not values but expressions, so it may take their neighbours.
func (r *reader) apply(f *function, call *ast.CallExpr, args []ast.Expr) (results []ast.Expr, err error) {
	params, body := f.Type.Params.List, f.home.inner()
	body.body = f
	if len(args) != len(params) {
		return nil, r.errorf(call, "the number of arguments is %d, and the function takes %d", len(args), len(params))
	}
	for i, param := range params {
		name, is := param.Type.(*ast.Ident) // Go reads a name alone as a type
		if !is || param.Names != nil || f.Type.Results != nil || body.owner(name.Name, true) != nil {
			return nil, r.errorf(param, `a function has parameters of distinct names and no types, as in "func(a, b) { return a*b }"`)
		}
		if args[i], err = r.named(args[i]); err != nil {
			return nil, err
		}
		body.put(name.Name, args[i], r.readings)
	}
	r.calls++
	defer func() { r.calls-- }()
	if r.calls > maxCalls {
		return nil, r.errorf(call, "calls are nested deeper than the limit of %d: a function cannot call itself",
			maxCalls)
	}
	last := len(f.Body.List) - 1
	var end *ast.ReturnStmt
	if last >= 0 {
		end, _ = f.Body.List[last].(*ast.ReturnStmt)
	}
	if end == nil {
		return nil, r.errorf(f, `a function ends with "return value"`)
	} else if err := r.run(f.Body.List[:last], body); err != nil {
		return nil, err
	}
	results, err = r.rightSide(end.Results, body)
	for i := 0; i < len(results) && err == nil; i++ {
		results[i], err = r.named(results[i])
	}
	return results, err
}

// rightSide expands some values, or one call that gives several.
func (r *reader) rightSide(list []ast.Expr, b *block) ([]ast.Expr, error) {
	if len(list) == 1 {
		if call, is := list[0].(*ast.CallExpr); is {
			return r.results(call, b)
		}
	}
	return r.expandEach(list, b)
}

// named returns what a name for an expanded expression stands for, within the statement that is being read.
func (r *reader) named(e ast.Expr) (ast.Expr, error) {
	if r.isConstant(e) {
		v, err := r.realValue(e, geom.Vec{})
		if err != nil {
			return nil, err
		} else if v.Op == graph.Const { // a formula may bind pi to something else
			return literal(v.Number(), e), nil
		}
	}
	switch e := e.(type) {
	case *ast.Ident, *function, *abbreviation:
		return e, nil
	case *vector:
		return r.mapped(e, e.entries, r.named)
	}
	return &abbreviation{e, r.line}, nil
}

func literal(x float64, at ast.Node) ast.Expr {
	return &ast.BasicLit{ValuePos: at.Pos(), Kind: token.FLOAT, Value: strconv.FormatFloat(x, 'g', -1, 64)}
}

// isConstant reports whether an expanded expression has only numbers. It binds nothing.
func (r *reader) isConstant(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.BasicLit:
		return e.Kind != token.IMAG
	case *ast.Ident:
		value, indices, err := r.Names.Find(e.Name)
		_, is := numberIn(value)
		return is && len(indices) == 0 || e.Name == "pi" && errors.Is(err, ErrUnknown)
	case *ast.ParenExpr:
		return r.isConstant(e.X)
	case *ast.UnaryExpr:
		return r.isConstant(e.X)
	case *ast.BinaryExpr:
		return r.isConstant(e.X) && r.isConstant(e.Y)
	case *ast.CallExpr:
		name, is := e.Fun.(*ast.Ident)
		varies := func(arg ast.Expr) bool { return !r.isConstant(arg) }
		return is && graph.Funcs[name.Name] != nil && graph.Funcs[name.Name].Args == len(e.Args) && !slices.ContainsFunc(e.Args, varies)
	}
	return false
}

// integer returns an expanded expression that must be a whole number when compiling.
func (r *reader) integer(e ast.Expr, what string) (int, error) {
	if !r.isConstant(e) {
		return 0, r.errorf(e, "%s must be known when compiling: it may have numbers and the counters of loops", what)
	}
	v, err := r.realValue(e, geom.Vec{})
	if err != nil {
		return 0, err
	} else if x := v.Number(); x != math.Trunc(x) {
		return 0, r.errorf(e, "%s must be a whole number, not %v; %s", what, x, wholeQuotient)
	} else if math.Abs(x) > math.MaxInt32 {
		return 0, r.errorf(e, "%s is too large, at %v", what, x)
	}
	return int(v.Number()), nil
}

// length returns that of an expanded expression, if it is a vector or names a slice.
func (r *reader) length(e ast.Expr) (n int, is bool) {
	if v, is := e.(*vector); is {
		return len(v.entries), true
	}
	name, is := e.(*ast.Ident)
	if !is {
		return 0, false
	}
	value, _, _ := r.Names.Find(name.Name)
	if !isList(value) {
		return 0, false
	}
	return reflect.ValueOf(value).Len(), true
}

// entry returns that of a slice or a vector, or the name of an operand's variable. Other brackets hold a region.
func (r *reader) entry(e *ast.IndexExpr, b *block) (ast.Expr, error) {
	parts, err := r.expandEach([]ast.Expr{e.X, e.Index}, b)
	if err != nil {
		return nil, err
	}
	_, isName := parts[0].(*ast.Ident)
	n, isList := r.length(parts[0])
	if !isList && (!isName || r.Elements == nil) {
		return &ast.IndexExpr{X: parts[0], Index: parts[1]}, nil
	}
	i, err := r.integer(parts[1], "an index")
	if err != nil {
		return nil, err
	} else if isList && (i < 0 || i >= n) {
		return nil, r.errorf(e.Index, "%s has %d entries, from 0 on, and none at %d", describe(parts[0]), n, i)
	}
	return entryOf(parts[0], i), nil
}
