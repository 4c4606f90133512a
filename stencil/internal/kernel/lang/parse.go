// Package lang reads the text of equations, formulas and passes, and builds their graphs.
package lang

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Limits on a system.
const (
	maxText   = 16 << 10 // bytes
	maxDepth  = 200      // of nesting
	maxNodes  = 20000    // distinct ones
	MaxOffset = 64       // points

	// These count loops and calls as if they were written out.
	maxEquations = 4096
	maxCalls     = 32 // of nesting
	maxReadings  = 1 << 21
)

// The text is parsed as the body of a function.
const head = "package p; func _() {\n"

const example = `an equation, such as "next(u) = u + laplace(u, 2)"`

// written is an array or a scalar.
type written struct {
	kind  Kind
	index int
}

type reader struct {
	Scope
	text    string
	file    *token.File
	updates []graph.Update
	foreign []string // a formula's further functions; nil for equations

	lastWrite map[written]int // the statement's number, from 1 on
	line      int             // that of the statement being read
	asOf      int             // that of the oldest abbreviation being written out
	sums      []int           // the statements that take one

	depth, calls, equations, readings int // against the limits

	known     map[reading]graph.Value // within one statement
	lastRead  map[int]ast.Expr        // of each operand
	mentioned map[string]bool         // the text's names, once a comment has asked
	counted   map[*graph.Node]bool    // against the limit
}

func newReader(text string, scope Scope) *reader {
	return &reader{
		Scope: scope, text: text, lastWrite: map[written]int{},
		known: map[reading]graph.Value{}, lastRead: map[int]ast.Expr{}, counted: map[*graph.Node]bool{},
	}
}

// Parse reads equations, one a line or with semicolons between them.
func Parse(text string, scope Scope) ([]graph.Update, error) {
	if len(text) > maxText {
		return nil, fmt.Errorf("the equations have %d bytes; the limit is %d", len(text), maxText)
	}
	r := newReader(lineEnds.Replace(text), scope)
	if err := r.checkComments(); err != nil {
		return nil, err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", head+r.text+"\n}", parser.SkipObjectResolution)
	var syntax scanner.ErrorList
	if errors.As(err, &syntax) {
		return nil, r.syntaxError(syntax[0])
	} else if err != nil {
		return nil, err
	}
	r.file = files.File(file.FileStart)
	body := file.Decls[0].(*ast.FuncDecl).Body
	if r.file.Offset(body.Rbrace) < len(head)+len(r.text) {
		return nil, r.errorAt(r.file.Offset(body.Rbrace), errors.New("expected "+example))
	}
	if err := r.run(body.List, (*block)(nil).inner()); err != nil {
		return nil, err
	}
	if len(r.updates) == 0 {
		return nil, errors.New("expected " + example)
	}
	return r.updates, nil
}

func (r *reader) syntaxError(e *scanner.Error) error {
	message := strings.Replace(e.Msg, "'}'", "the end", 1)
	if strings.HasPrefix(r.text[min(max(e.Pos.Offset-len(head), 0), len(r.text)):], "<-") {
		message = "Go reads <- as one sign: write a < -b"
	}
	return r.errorAt(e.Pos.Offset, errors.New(message))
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

// spend counts one step of reading, so that loops and calls cannot make it long.
func (r *reader) spend(at ast.Node) error {
	if r.readings++; r.readings > maxReadings {
		return r.errorf(at, "with its names, loops and calls written out, the text passes the limit of %d terms",
			maxReadings)
	}
	return nil
}

// enter is spend for one level of nesting more, which the caller leaves again.
func (r *reader) enter(e ast.Expr) error {
	if r.depth++; r.depth > maxDepth {
		return r.errorf(e, "nested deeper than the limit of %d", maxDepth)
	}
	return r.spend(e)
}

// update reads an equation whose sides are expanded.
func (r *reader) update(whole ast.Expr, how token.Token, at token.Pos, value ast.Expr) error {
	left := whole
	u := graph.Update{Box: geom.Box{Hi: r.Shape}}
	if part, ok := left.(*ast.IndexExpr); ok && r.Elements == nil {
		var err error
		if u.Box, err = r.region(part.Index); err != nil {
			return err
		}
		left = part.X
	}
	target, err := r.symbol(left)
	switch {
	case err != nil:
		return err
	case target.Kind == Scalar && left == whole && how == token.ASSIGN:
		return r.reduce(target, value)
	case target.Kind == Scalar && left == whole:
		return r.errorf(left, `a scalar takes "=" alone: add the values inside one sum`)
	case target.Kind != Field:
		return r.errorf(left, "expected a field, or a scalar that takes a sum; this cannot be assigned")
	case how != token.ASSIGN:
		value = &ast.BinaryExpr{X: left, Op: compound[how], OpPos: at, Y: value}
	}
	u.Target = r.Load(target.Index, 0, graph.Everywhere)
	if u.Value, err = r.whole(value, target.Stagger); err != nil {
		return err
	}
	if geom.ReachOf(graph.Reads(u.Value)[target.Index]).Depth != (geom.Vec{}) {
		cure := "put next(...) on the left, and read the present level"
		if target.level == Next {
			cure = "read the present level, or keep these values in another field first"
		}
		return r.errorf(r.lastRead[target.Index], "this reads neighbours that the same update writes: %s", cure)
	}
	if target.level == Next && r.lastWrite[written{Field, target.Index}] == 0 && u.Box != (geom.Box{Hi: r.Shape}) {
		name, _ := levelOf(left)
		present, err := r.value(name, target.Stagger)
		if err != nil {
			return err
		}
		u = r.startLevel(u, present)
	}
	r.updates = append(r.updates, u)
	r.lastWrite[written{Field, target.Index}] = r.line
	return nil
}

// startLevel gives a next level the present values outside the box of its first update.
// A large box takes one sweep with the rest. A small one follows a copy, so that it costs what its points cost.
func (r *reader) startLevel(u graph.Update, present graph.Value) graph.Update {
	whole := graph.Update{Target: u.Target, Value: present, Box: geom.Box{Hi: r.Shape}}
	if 8*u.Box.Size().Count() < r.Shape.Count() {
		r.updates = append(r.updates, whole)
		return u
	}
	whole.Value = r.Op(graph.Select, r.Inside(u.Box, r.Shape), u.Value, present)
	return whole
}

// whole reads a right-hand side in the precision of the arrays, and checks it against the limits.
func (r *reader) whole(e ast.Expr, at geom.Vec) (graph.Value, error) {
	v, err := r.value(e, at)
	if err != nil {
		return none, err
	}
	v = r.Round(v)
	for _, n := range graph.Nodes(v) {
		if n.Op == graph.Const && !fits(n) {
			return none, r.errorf(e, "this brings in the constant %v, which is beyond the range of the fields' type",
				n.Number())
		}
		r.counted[n] = true
	}
	if len(r.counted) > maxNodes {
		return none, r.tooMany(e)
	}
	reads := graph.Reads(v)
	for _, operand := range slices.Sorted(maps.Keys(reads)) {
		if depth := geom.ReachOf(reads[operand]).Depth; slices.Max(depth[:]) > MaxOffset {
			return none, r.errorf(r.lastRead[operand], "this is read more than the limit of %d points away", MaxOffset)
		}
	}
	return v, nil
}

func (r *reader) tooMany(e ast.Expr) error {
	return r.errorf(e, "here the equations pass the limit of %d distinct operations", maxNodes)
}

func fits(constant *graph.Node) bool {
	x := constant.Number()
	if constant.Single {
		return math.Abs(x) <= math.MaxFloat32 && (x == 0 || float32(x) != 0)
	}
	return math.Abs(x) <= math.MaxFloat64
}

func (r *reader) region(e ast.Expr) (geom.Box, error) {
	if _, isName := e.(*ast.Ident); isName {
		if s, err := r.symbol(e); err != nil || s.Kind == Region {
			return s.Box, err
		}
	}
	if r.isConstant(e) {
		return geom.Box{}, r.errorf(e, "expected the name of a box, not an index: bind a stencil.Box with those points")
	}
	return geom.Box{}, r.errorf(e, `expected the name of a box; for a condition, write "u = where(test, value, u)"`)
}

// reduce reads sum(value), max(value) or min(value), each with an optional box.
// Along each axis the value lies where its fields do, or at the grid's points if they differ, whatever their order.
func (r *reader) reduce(target Symbol, e ast.Expr) error {
	for _, function := range []string{"sum", "max", "min"} {
		args, ok := callTo(e, function)
		if !ok || len(args) != 1 && len(args) != 2 {
			continue
		}
		u := graph.Update{Box: geom.Box{Hi: r.Shape}, Reduce: function, Cell: target.Index, Tally: r.tally()}
		arrays, err := r.arraysIn(args[0])
		if err != nil {
			return err
		}
		var at geom.Vec
		for axis := range at {
			if len(arrays) > 0 && !slices.ContainsFunc(arrays, func(a array) bool { return a.Stagger[axis] == 0 }) {
				at[axis] = 1
			}
		}
		if u.Value, err = r.whole(args[0], at); err == nil && len(args) == 2 {
			u.Box, err = r.region(args[1])
		}
		r.updates, r.lastWrite[written{Scalar, u.Cell}] = append(r.updates, u), r.line
		return err
	}
	return r.errorf(e, "a scalar takes sum(value), max(value) or min(value), with a box as the second argument if not over all points")
}

// tally numbers the statements that take a sum.
func (r *reader) tally() int {
	Place(&r.sums, r.line)
	return len(r.sums) - 1
}
