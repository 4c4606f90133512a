package lang

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Whole stands for the entry of an assignment that has no index.
const Whole = -1

// Draws has the foreign functions that give a new random number at each call. They get the call's number as their argument.
var Draws = []string{"uniform", "normal"}

// IsKept reports whether a script has made up a name, for a value from ":=".
func IsKept(name string) bool { return strings.Contains(name, KeptMark) }

// ParseScript reads statements whose values are those of [ParseFormula]. It hands each assignment to the scope's Set as it
// meets it, so Lookup sees the names as they are at that moment.
func ParseScript(text string, scope Scope, foreign []string) error {
	const expected = `an equation, such as "s += dt*velocity"`
	if len(text) > maxText {
		return fmt.Errorf("the equations have %d bytes; the limit is %d", len(text), maxText)
	}
	r := newReader(text, scope)
	r.foreign = foreign
	list, err := r.statements(expected)
	if err != nil {
		return err
	} else if len(list) == 0 {
		return errors.New("expected " + expected)
	}
	return r.run(list, (*block)(nil).inner())
}

// scripted reads an equation of a script, whose right side is expanded.
func (r *reader) scripted(s *ast.AssignStmt, right ast.Expr, b *block) error {
	left, err := r.expand(s.Lhs[0], b)
	if err != nil {
		return err
	} else if s.Tok != token.ASSIGN {
		right = joined(compound[s.Tok], s.TokPos)([]ast.Expr{left, right})
	}
	entry := Whole
	if part, is := left.(*ast.IndexExpr); is {
		left = part.X
		if entry, err = r.integer(part.Index, "an index"); err != nil {
			return err
		} else if entry < 0 {
			return r.errorf(part.Index, "entries count from 0")
		}
	}
	name, is := left.(*ast.Ident)
	if !is {
		return r.errorf(s.Lhs[0], "expected a name, or one of its entries")
	} else if IsKept(name.Name) {
		return r.errorf(s.Lhs[0], `a vector from ":=" is set as a whole`)
	}
	return r.hand(name, entry, right)
}

// hand gives an assignment to the scope.
func (r *reader) hand(name *ast.Ident, entry int, value ast.Expr) error {
	return r.repeated(name, func() error {
		v, err := r.realValue(value, geom.Vec{})
		if err == nil {
			err = r.bounded(value, v)
		}
		if err != nil {
			return err
		} else if err := r.Set(name.Name, entry, v); err != nil {
			return r.errorf(name, "%w", err)
		}
		return nil
	})
}

// draw numbers a call of one of the [Draws], which tells it from all others.
func (r *reader) draw(name *ast.Ident, args []ast.Expr) ([]ast.Expr, error) {
	if len(args) > 0 {
		return nil, r.errorf(name, "%s takes no argument: scale and shift its value", name.Name)
	}
	r.draws++
	return []ast.Expr{callAt(name, name.Name, literal(float64(r.draws), name))}, nil
}
