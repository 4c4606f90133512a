package algebra

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strconv"

	"github.com/halogo/halogo/internal/source"
)

// Pass is a checked pass.
type Pass struct {
	name       string
	params     []param
	guard      *node
	body, tail []statement
	sums       []*node // in the order of their accumulators
	locals     int
}

type param struct {
	name, kind    string
	read, written bool // a vector is read if that happens before it is written
}

// node is an expression. Its op is an operator, a function's name or one of the leaves below.
type node struct {
	op     string
	args   []*node
	index  int // of a parameter or a local; of a sum's first accumulator
	value  float64
	vector bool
}

func (n *node) isMaximum() bool { return n.op == "maxabs" || n.op == "largest" }

// The leaves. An element's one argument is its index.
const (
	constant = "const"
	vector   = "vector"
	scalar   = "scalar"
	element  = "array"
	local    = "local"
)

// statement is a "=", "sum", "if", "for" or "return". A loop's target counts up to its value.
type statement struct {
	kind            string
	targets, values []*node
	then, otherwise []statement
}

var (
	sumArity    = map[string][]int{"dot": {2}, "squares": {1, 2}, "sumabs": {1}, "maxabs": {1}, "total": {1}, "largest": {1}}
	scalarArity = map[string]int{"conj": 1, "real": 1, "abs": 1, "sqrt": 1, "finite": 1, "hypot": 2, "min": 2, "max": 2}
)

// maxSums bounds the accumulators of a pass. A dot takes two, for its real and its imaginary part.
const maxSums = 8

// Passes lists all that were defined.
var Passes []*Pass

// Define checks a pass, or panics. It is for package variables. The name becomes the kernel's.
func Define(name, text string) *Pass {
	if slices.ContainsFunc(Passes, func(p *Pass) bool { return p.name == name }) {
		panic("algebra: there are two passes named " + name)
	}
	parsed, err := parser.ParseExpr(text)
	if err != nil {
		panic(fmt.Sprintf("algebra: pass %s: %v", name, err))
	}
	f := parsed.(*ast.FuncLit)
	c := checker{Pass: &Pass{name: name}, names: map[string]*node{}}
	for _, group := range f.Type.Params.List {
		kind := types.ExprString(group.Type)
		c.need(kind == vector || kind == scalar || kind == element, group.Type, "is no kind of parameter")
		for _, id := range group.Names {
			c.names[id.Name] = &node{op: kind, index: len(c.params), vector: kind == vector}
			c.params = append(c.params, param{name: id.Name, kind: kind})
		}
	}
	for i, s := range f.Body.List {
		c.topLevel(s, i == 0)
	}
	Passes = append(Passes, c.Pass)
	source.AnnouncePass(name)
	return c.Pass
}

// Name returns the name of the pass and of its kernel.
func (p *Pass) Name() string { return p.name }

// Params returns the names of the parameters, in order, with "" for a vector.
func (p *Pass) Params() []string {
	names := make([]string, len(p.params))
	for i, q := range p.params {
		if q.kind != vector {
			names[i] = q.name
		}
	}
	return names
}

type checker struct {
	*Pass
	names  map[string]*node
	inBody bool
}

func (c *checker) need(ok bool, at ast.Node, otherwise string) {
	if !ok {
		panic(fmt.Sprintf("algebra: pass %s: what stands at byte %d %s", c.name, at.Pos(), otherwise))
	}
}

func (c *checker) topLevel(s ast.Stmt, first bool) {
	if test, ok := s.(*ast.IfStmt); ok && first && test.Else == nil && len(test.Body.List) == 1 {
		if _, returns := test.Body.List[0].(*ast.ReturnStmt); returns {
			c.guard = c.scalar(test.Cond)
			return
		}
	}
	if a, ok := s.(*ast.AssignStmt); ok && len(a.Lhs) == 1 {
		call, _ := a.Rhs[0].(*ast.CallExpr)
		sums, target := call != nil && sumArity[types.ExprString(call.Fun)] != nil, c.names[types.ExprString(a.Lhs[0])]
		if sums || target != nil && target.vector {
			c.need(len(c.tail) == len(c.sumsKept()), s, "belongs before the scalar statements")
			c.inBody = true
			if sums {
				c.sum(a, call)
			} else {
				c.body = append(c.body, c.assignment(a))
			}
			c.inBody = false
			return
		}
	}
	c.tail = append(c.tail, c.statement(s))
}

// sumsKept returns the body's sums. The tail starts by assigning each to its target.
func (c *checker) sumsKept() []statement {
	return slices.DeleteFunc(slices.Clone(c.body), func(s statement) bool { return s.kind != "sum" })
}

func (c *checker) sum(a *ast.AssignStmt, call *ast.CallExpr) {
	n := &node{op: types.ExprString(call.Fun), index: len(c.sums)}
	c.need(slices.Contains(sumArity[n.op], len(call.Args)) && (a.Tok == token.ASSIGN || a.Tok == token.DEFINE), a, "is no plain sum")
	for i, arg := range call.Args {
		n.args = append(n.args, c.expression(arg))
		c.need(n.args[i].vector == (i == 0 || n.op == "dot"), arg, "is of the wrong kind")
	}
	if c.sums = append(c.sums, n); n.op == "dot" {
		c.sums = append(c.sums, n)
	}
	c.need(len(c.sums) <= maxSums, a, "is one sum too many")
	c.inBody = false
	c.body = append(c.body, statement{kind: "sum", values: []*node{n}})
	c.tail = append(c.tail, statement{kind: "=", targets: []*node{c.target(a.Lhs[0], a.Tok)}, values: []*node{n}})
}

func (c *checker) statements(list ...ast.Stmt) (all []statement) {
	for _, s := range list {
		if block, ok := s.(*ast.BlockStmt); ok {
			all = append(all, c.statements(block.List...)...)
		} else if s != nil {
			all = append(all, c.statement(s))
		}
	}
	return all
}

func (c *checker) statement(s ast.Stmt) statement {
	switch s := s.(type) {
	case *ast.AssignStmt:
		return c.assignment(s)
	case *ast.IfStmt:
		c.need(s.Init == nil, s, "has a statement before its condition")
		return statement{kind: "if", values: []*node{c.scalar(s.Cond)}, then: c.statements(s.Body), otherwise: c.statements(s.Else)}
	case *ast.RangeStmt:
		return statement{kind: "for", values: []*node{c.scalar(s.X)}, targets: []*node{c.target(s.Key, token.DEFINE)}, then: c.statements(s.Body)}
	}
	_, returns := s.(*ast.ReturnStmt)
	c.need(returns, s, "is no statement of a pass")
	return statement{kind: "return"}
}

func (c *checker) assignment(a *ast.AssignStmt) statement {
	s := statement{kind: "="}
	c.need(len(a.Lhs) == len(a.Rhs), a, "is unbalanced")
	for i, value := range a.Rhs {
		if a.Tok != token.ASSIGN && a.Tok != token.DEFINE {
			value = &ast.BinaryExpr{X: a.Lhs[i], Op: a.Tok - token.ADD_ASSIGN + token.ADD, Y: value}
		}
		s.values = append(s.values, c.expression(value))
	}
	for _, target := range a.Lhs {
		s.targets = append(s.targets, c.target(target, a.Tok))
	}
	return s
}

func (c *checker) target(e ast.Expr, how token.Token) *node {
	name := types.ExprString(e)
	if how == token.DEFINE {
		c.need(c.names[name] == nil || c.names[name].op == local, e, "hides a parameter")
		c.names[name] = &node{op: local, index: c.locals}
		c.locals++
	}
	n := c.names[name]
	if n == nil || !n.vector {
		n = c.scalar(e)
	}
	c.need(n.vector == c.inBody && slices.Contains([]string{vector, scalar, element, local}, n.op), e, "cannot be assigned here")
	if n.op != local {
		c.params[n.index].written = true
	}
	return n
}

func (c *checker) scalar(e ast.Expr) *node {
	n := c.expression(e)
	c.need(!n.vector, e, "is no scalar")
	return n
}

func (c *checker) expression(e ast.Expr) *node {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.expression(e.X)
	case *ast.BasicLit:
		value, err := strconv.ParseFloat(e.Value, 64)
		c.need(err == nil, e, "is no real number")
		return &node{op: constant, value: value}
	case *ast.Ident:
		n := c.names[e.Name]
		c.need(n != nil && n.op != element && (c.inBody && n.op != local || !c.inBody && !n.vector), e, "is unknown, or not to be read here")
		if n.vector && !c.params[n.index].written {
			c.params[n.index].read = true
		}
		return n
	case *ast.IndexExpr:
		array := c.names[types.ExprString(e.X)]
		c.need(array != nil && array.op == element && !c.inBody, e, "is no array, or not in the tail")
		return &node{op: element, index: array.index, args: []*node{c.scalar(e.Index)}}
	case *ast.UnaryExpr:
		c.need(e.Op == token.SUB || e.Op == token.NOT, e, "is no operator of a pass")
		return c.operation(e, map[token.Token]string{token.SUB: "negate", token.NOT: "not"}[e.Op], e.X)
	case *ast.BinaryExpr:
		c.need(operations[e.Op.String()] != nil, e, "is no operator of a pass")
		return c.operation(e, e.Op.String(), e.X, e.Y)
	}
	call, ok := e.(*ast.CallExpr)
	c.need(ok && len(call.Args) > 0 && scalarArity[types.ExprString(call.Fun)] == len(call.Args), e, "is no expression of a pass")
	return c.operation(e, types.ExprString(call.Fun), call.Args...)
}

func (c *checker) operation(at ast.Expr, op string, args ...ast.Expr) *node {
	n := &node{op: op}
	for i, arg := range args {
		n.args = append(n.args, c.expression(arg))
		n.vector = n.vector || n.args[i].vector
	}
	c.need(!n.vector || slices.Contains([]string{"+", "-", "*", "/", "negate", "conj"}, op), at, "does not take vectors")
	return n
}
