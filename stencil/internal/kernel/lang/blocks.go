package lang

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// This file runs a text's statements when compiling. It writes loops out and sets the text's own
// names. What is left are updates.

var compound = map[token.Token]token.Token{
	token.ADD_ASSIGN: token.ADD, token.SUB_ASSIGN: token.SUB, token.MUL_ASSIGN: token.MUL, token.QUO_ASSIGN: token.QUO,
	token.INC: token.ADD, token.DEC: token.SUB,
}

func (r *reader) run(list []ast.Stmt, b *block) error {
	for _, s := range list {
		if err := r.statement(s, b); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) statement(s ast.Stmt, b *block) error {
	if !b.inCall() {
		r.line++
		r.asOf = r.line
		clear(r.known)
	}
	switch s := s.(type) {
	case nil, *ast.EmptyStmt:
		return nil
	case *ast.RangeStmt:
		return r.rangeLoop(s, b)
	case *ast.ForStmt:
		return r.countingLoop(s, b)
	case *ast.IncDecStmt:
		return r.assign(&ast.AssignStmt{Lhs: []ast.Expr{s.X}, TokPos: s.TokPos, Tok: s.Tok, Rhs: []ast.Expr{literal(1, s)}}, b)
	case *ast.AssignStmt:
		if s.Tok == token.ASSIGN || s.Tok == token.DEFINE || compound[s.Tok] != 0 {
			return r.assign(s, b)
		}
	case *ast.IfStmt:
		return r.errorf(s, `there is no "if": write where(test, a, b)`)
	case *ast.ReturnStmt:
		return r.errorf(s, `"return" stands only at the end of a function`)
	}
	return r.errorf(s, `expected "field = value", "next(field) = value", "name := value" or a loop; `+
		`a line that goes on must end with its operator`)
}

// rangeLoop reads "for i := range n", and the same over a slice, with or without its entries.
func (r *reader) rangeLoop(s *ast.RangeStmt, b *block) error {
	over, err := r.expand(s.X, b)
	if err != nil {
		return err
	}
	turns, isList := r.length(over)
	switch {
	case s.Tok == token.ASSIGN || s.Value != nil && !isList:
		return r.errorf(s, `expected "for i := range n", or "for i, entry := range slice"`)
	case !isList:
		turns, err = r.integer(over, "the number of turns")
	}
	for i := 0; i < turns && err == nil; i++ {
		turn, index := b.inner(), literal(float64(i), s)
		err = r.spend(s)
		if s.Key != nil && err == nil {
			err = r.set(s.Key, token.DEFINE, index, turn)
		}
		if s.Value != nil && err == nil {
			name := &ast.Ident{NamePos: s.Value.Pos(), Name: fmt.Sprintf("%s[%d]", over.(*ast.Ident).Name, i)}
			err = r.declare(s.Value, name, turn)
		}
		if err == nil {
			err = r.run(s.Body.List, turn)
		}
	}
	return err
}

// countingLoop reads "for i := 1; i < n; i++".
func (r *reader) countingLoop(s *ast.ForStmt, b *block) error {
	if s.Cond == nil {
		return r.errorf(s, "a loop needs a condition")
	}
	b = b.inner()
	err := r.statement(s.Init, b)
	for err == nil {
		var condition ast.Expr
		holds := 0
		if condition, err = r.expand(s.Cond, b); err == nil {
			holds, err = r.integer(condition, "the condition of a loop")
		}
		if holds == 0 {
			break
		}
		if err = r.run(s.Body.List, b.inner()); err == nil {
			err = r.statement(s.Post, b)
		}
	}
	return err
}

func (r *reader) assign(s *ast.AssignStmt, b *block) error {
	values, err := r.rightSide(s.Rhs, b)
	if err != nil {
		return err
	} else if len(values) != len(s.Lhs) {
		return r.errorf(s, "there are %d names for %d values", len(s.Lhs), len(values))
	}
	for i, left := range s.Lhs {
		own := s.Tok == token.DEFINE || isAbbreviated(b.meaning(left)) || b.inCall()
		if !own && len(s.Lhs) > 1 {
			return r.errorf(left, "an equation sets one field: give each a line")
		}
		value, target := values[i], left
		if !own || compound[s.Tok] != 0 {
			if target, err = r.expand(left, b); err != nil {
				return err
			}
		}
		if !own {
			return r.repeated(s, func() error { return r.update(target, s.Tok, s.TokPos, value) })
		} else if op := compound[s.Tok]; op != 0 {
			value = &ast.BinaryExpr{X: target, Op: op, OpPos: s.TokPos, Y: value}
		}
		if err := r.set(left, s.Tok, value, b); err != nil {
			return err
		}
	}
	return nil
}

// isAbbreviated reports whether a name is declared, and not as another name of something with memory.
func isAbbreviated(meaning ast.Expr) bool {
	_, isName := meaning.(*ast.Ident)
	return meaning != nil && !isName
}

// repeated reads an update: once on a grid, and for each variable of elements.
func (r *reader) repeated(at ast.Node, read func() error) (err error) {
	if r.equations++; r.equations > maxEquations {
		return r.errorf(at, "with its loops written out, the text passes the limit of %d equations", maxEquations)
	} else if r.Elements == nil {
		return read()
	}
	for n := 0; err == nil && r.Elements.Repeat(n); n++ {
		clear(r.known)
		err = read()
	}
	return err
}

// set gives a name of the text's own an expanded value.
func (r *reader) set(left ast.Expr, how token.Token, value ast.Expr, b *block) (err error) {
	if _, isFunction := value.(*function); isFunction || b.inCall() || r.isConstant(value) {
		value, err = r.named(value)
	} else {
		value, err = r.keep(left, value)
	}
	if err != nil {
		return err
	} else if how == token.DEFINE {
		return r.declare(left, value, b)
	}
	name, is := left.(*ast.Ident)
	if !is || b.owner(name.Name, true) == nil {
		return r.errorf(left, "a function sets only its own names: return the value")
	}
	b.owner(name.Name, true).names[name.Name] = value
	return nil
}

// keep returns what stands for a value in later statements. On elements it is computed here, and on
// a grid where it is used.
func (r *reader) keep(left, value ast.Expr) (ast.Expr, error) {
	if r.Elements == nil {
		_, err := r.value(value, geom.Vec{})
		return &abbreviation{value, r.line}, err
	}
	name := &ast.Ident{NamePos: left.Pos(), Name: fmt.Sprint(types.ExprString(left), "#", r.equations)} // which no text can write
	return name, r.repeated(left, func() (err error) {
		u := graph.Update{Box: geom.Box{Hi: r.Shape}}
		if u.Value, err = r.whole(value, geom.Vec{}); err == nil {
			u.Target = r.Load(r.Elements.Define(name.Name), 0, graph.Everywhere)
			r.updates = append(r.updates, u)
		}
		return err
	})
}

// declare refuses to hide a name, other than in a function. In a loop, that would leave the outer one as it was.
func (r *reader) declare(left, value ast.Expr, b *block) error {
	name, is := left.(*ast.Ident)
	if !is {
		return r.errorf(left, `":=" takes a new name; a field is set by "="`)
	}
	switch owner := b.owner(name.Name, true); {
	case name.Name == "_":
		return nil
	case owner != nil && owner != b:
		return r.errorf(left, `the name %s is declared outside this loop: set it by "=", or take another`, name.Name)
	case !b.inCall() && r.isTaken(name.Name):
		return r.errorf(left, `the name %s is taken; a field is set by "="`, name.Name)
	}
	b.names[name.Name] = value
	return nil
}

// isTaken reports whether a name is bound, or the language's own.
func (r *reader) isTaken(name string) bool {
	_, bound := r.Names[name]
	return bound || name == "pi" || r.axisNamed(name) >= 0
}
