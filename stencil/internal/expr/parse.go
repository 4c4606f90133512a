package expr

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"strings"
)

// Limits on an equation.
const (
	maxText   = 16 << 10 // bytes
	maxDepth  = 200      // of nesting
	maxNodes  = 10000    // after differences are written out
	maxOffset = 64       // points
)

// Scope gives the names of an equation their meaning.
type Scope struct {
	Spacing []float64 // one for each axis of the grid
	Single  bool      // constants must fit a float32
	// Lookup resolves a name, or its previous time level. Each array has one operand number, whatever names it.
	Lookup func(name string, previous bool) (Symbol, error)
}

// Symbol is what a name stands for: a number, or else an array.
type Symbol struct {
	Number  *float64
	Operand int
	Field   bool // it can be written and read at an offset, which a profile cannot
}

// Equation is one checked update.
type Equation struct {
	Target int  // the operand on the left
	Next   bool // it is next(target): the value becomes its new time level
	Value  *Node
}

// The text is parsed as the body of a function.
const head = "package p; func _() {\n"

type reader struct {
	Scope
	text     string
	file     *token.File
	equation Equation
	depth    int
}

// Parse reads "name = value" or "next(name) = value".
func Parse(text string, scope Scope) (Equation, error) {
	if len(text) > maxText {
		return Equation{}, fmt.Errorf("the equation has %d bytes; the limit is %d", len(text), maxText)
	}
	r := &reader{Scope: scope, text: text}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", head+text+"\n}", parser.SkipObjectResolution)
	var syntax scanner.ErrorList
	if errors.As(err, &syntax) {
		return Equation{}, r.errorAt(syntax[0].Pos.Offset, errors.New(strings.Replace(syntax[0].Msg, "'}'", "the end", 1)))
	} else if err != nil {
		return Equation{}, err
	}
	r.file = files.File(file.Pos())
	body := file.Decls[0].(*ast.FuncDecl).Body.List
	if len(file.Decls) != 1 || len(body) != 1 {
		return Equation{}, errors.New(`expected one equation, such as "next(u) = u + laplace(u, 2)"`)
	}
	assign, ok := body[0].(*ast.AssignStmt)
	if !ok || assign.Tok != token.ASSIGN || len(assign.Lhs) != 1 || len(assign.Rhs) != 1 {
		return Equation{}, r.errorf(body[0], `expected "field = value" or "next(field) = value"`)
	}
	if err := r.target(assign.Lhs[0]); err != nil {
		return Equation{}, err
	}
	if r.equation.Value, err = r.value(assign.Rhs[0]); err != nil {
		return Equation{}, err
	}
	nodes := 0
	r.equation.Value.Walk(func(*Node) { nodes++ })
	if nodes > maxNodes {
		return Equation{}, fmt.Errorf("the equation has %d operations; the limit is %d", nodes, maxNodes)
	}
	return r.equation, nil
}

// errorAt points at an offset of the parsed file.
func (r *reader) errorAt(offset int, cause error) error {
	offset = min(max(offset-len(head), 0), len(r.text))
	start := strings.LastIndexByte(r.text[:offset], '\n') + 1
	line, _, _ := strings.Cut(r.text[start:], "\n")
	place := fmt.Sprintf("column %d", offset-start+1)
	if strings.Contains(r.text, "\n") {
		place = fmt.Sprintf("line %d, %s", strings.Count(r.text[:start], "\n")+1, place)
	}
	return fmt.Errorf("%s of %q: %w", place, line, cause)
}

func (r *reader) errorf(at ast.Node, format string, args ...any) error {
	return r.errorAt(r.file.Offset(at.Pos()), fmt.Errorf(format, args...))
}

// callTo returns the arguments of e if it calls the function name.
func callTo(e ast.Expr, name string) ([]ast.Expr, bool) {
	c, ok := e.(*ast.CallExpr)
	if !ok || c.Ellipsis.IsValid() {
		return nil, false
	}
	f, ok := c.Fun.(*ast.Ident)
	return c.Args, ok && f.Name == name
}

func (r *reader) target(e ast.Expr) error {
	if args, ok := callTo(e, "next"); ok && len(args) == 1 {
		e, r.equation.Next = args[0], true
	}
	s, err := r.field(e)
	r.equation.Target = s.Operand
	return err
}

// symbol reads a name, or prev(name).
func (r *reader) symbol(e ast.Expr) (Symbol, error) {
	args, previous := callTo(e, "prev")
	if previous && len(args) == 1 {
		e = args[0]
	}
	name, ok := e.(*ast.Ident)
	if !ok {
		return Symbol{}, r.errorf(e, "expected the name of a field, or prev(name)")
	}
	s, err := r.Lookup(name.Name, previous)
	if err != nil {
		return s, r.errorf(e, "%w", err)
	}
	return s, nil
}

func (r *reader) field(e ast.Expr) (Symbol, error) {
	s, err := r.symbol(e)
	if err == nil && !s.Field {
		err = r.errorf(e, "expected a field, not a number or a profile")
	}
	return s, err
}
