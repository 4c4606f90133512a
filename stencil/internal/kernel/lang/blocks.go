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
		if m := methodOf(s.X, b); m != nil {
			return r.integrate(s, m, b)
		}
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
	call, isCall := s.X.(*ast.CallExpr)
	switch {
	case s.Tok == token.ASSIGN || s.Value != nil && !isList:
		return r.errorf(s, `expected "for i := range n", or "for i, entry := range slice"`)
	case isCall && r.Axes > 0 && !isList && s.Key == nil && !r.isConstant(over) && b.meaning(call.Fun) == nil:
		return r.errorf(call, "expected a constant number of turns, or one of the integrators ssprk3, rk4 and rk23")
	case !isList:
		turns, err = r.integer(over, "the number of turns")
	case s.Value != nil:
		err = r.distinct(s.Key, s.Value)
	}
	for i := 0; i < turns && err == nil; i++ {
		turn, index := b.inner(), literal(float64(i), s)
		err = r.spend(s)
		if s.Key != nil && err == nil {
			err = r.set(s.Key, token.DEFINE, index, turn)
		}
		if s.Value != nil && err == nil {
			err = r.declareEntry(s.Value, entryOf(over, i), turn)
		}
		if err == nil {
			err = r.run(s.Body.List, turn)
		}
	}
	return err
}

// declareEntry gives a slice's entry a name, which stands for a number's value and for anything else itself.
func (r *reader) declareEntry(left ast.Expr, entry ast.Expr, b *block) error {
	value, err := r.named(placed(entry, left))
	if err != nil {
		return err
	}
	return r.declare(left, value, b)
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
			b = b.nextTurn()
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
		return r.errorf(s, "the numbers of names and values differ: %d and %d", len(s.Lhs), len(values))
	} else if err := r.distinct(s.Lhs...); err != nil {
		return err
	}
	for i, left := range s.Lhs {
		own := s.Tok == token.DEFINE || isAbbreviated(b.meaning(left)) || b.inCall()
		if !own && len(s.Lhs) > 1 {
			return r.errorf(left, `an equation sets one field: give each a line, or set them at once by "vec(a, b) = vec(b, a)"`)
		}
		if entry, is := b.meaning(left).(*ast.Ident); is && !own && r.isBound(entry.Name) {
			return r.errorf(left, `this could set the name or %s: index the slice to set that, or take another name by ":="`,
				entry.Name)
		}
		if !own {
			return r.equation(s, values[i], b)
		}
		value := values[i]
		if op := compound[s.Tok]; op != 0 {
			if value, err = r.expand(left, b); err == nil {
				value, err = r.spread(left, joined(op, s.TokPos), value, values[i])
			}
		}
		if err == nil {
			err = r.set(left, s.Tok, value, b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// distinct refuses a name that one statement sets twice.
func (r *reader) distinct(lefts ...ast.Expr) error {
	seen := map[string]bool{}
	for _, left := range lefts {
		name := types.ExprString(left)
		if seen[name] {
			return r.errorf(left, "%s is set twice", name)
		}
		seen[name] = name != "_"
	}
	return nil
}

// isBound reports whether a name is the user's, or that of an entry of theirs.
func (r *reader) isBound(name string) bool {
	_, _, err := r.Names.Find(name)
	return err == nil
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
	} else if r.stage != nil && r.stage.outside.owner(name.Name, true) == b.owner(name.Name, true) {
		return r.errorf(left, "%s would keep its value from one of the integrator's stages to the next: declare it in the loop", name.Name)
	}
	b.owner(name.Name, true).put(name.Name, value, r.readings)
	return nil
}

// KeptMark stands in the name of a value that the text has kept. No text can write it.
const KeptMark = "#"

// keep returns what stands for a value in later statements. On elements and in a script it is computed here, and on
// a grid where it is used.
func (r *reader) keep(left, value ast.Expr) (ast.Expr, error) {
	if entries, is := r.entries(value); is {
		return r.mapped(value, entries, func(entry ast.Expr) (ast.Expr, error) {
			if r.isConstant(entry) {
				return r.named(entry)
			}
			return r.keep(left, entry)
		})
	} else if r.Elements == nil && r.Set == nil {
		_, err := r.value(value, geom.Vec{})
		return &abbreviation{value, r.line}, err
	}
	name := &ast.Ident{NamePos: left.Pos(), Name: fmt.Sprint(types.ExprString(left), KeptMark, r.equations)}
	if r.Set != nil {
		return name, r.hand(name, Whole, value)
	}
	return name, r.repeated(left, func() error {
		z, err := r.whole(value, geom.Vec{})
		if err != nil {
			return err
		} else if !z.real() {
			return r.errorf(value, "this is complex, and elements are real")
		}
		target := r.Load(r.Elements.Define(name.Name), 0, graph.Everywhere)
		r.updates = append(r.updates, graph.Update{Target: target, Value: z.re, Box: geom.Box{Hi: r.Shape}})
		return nil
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
	case b.inCall():
	case r.isBound(name.Name):
		return r.errorf(left, `the name %s is taken; a field is set by "="`, name.Name)
	case r.isTaken(name.Name):
		return r.errorf(left, "the name %s is taken, as are pi and each coordinate", name.Name)
	}
	b.put(name.Name, value, r.readings)
	return nil
}

// isTaken reports whether a name is bound, or the language's own.
func (r *reader) isTaken(name string) bool {
	return r.isBound(name) || name == "pi" || r.axisNamed(name) >= 0
}
