package lang

import (
	"go/ast"
	"maps"
	"math"
)

// This file scopes the text's own names as Go does. Its clock is the reader's count of readings.

// variable is a declared name.
type variable struct {
	value ast.Expr // a number, a bound name, an abbreviation or a function
	born  int
}

// function is one of the text's. It sees the names that its home had when it was born, with their values at the call.
type function struct {
	*ast.FuncLit
	home *block
	born int
}

// block has the names that a text, a turn of a loop or a call has declared.
type block struct {
	names map[string]variable
	outer *block
	body  *function // whose call it is, if any
}

func (b *block) inner() *block { return &block{names: map[string]variable{}, outer: b} }

// nextTurn returns a copy of a loop's counters, so that the functions of earlier turns keep theirs.
func (b *block) nextTurn() *block { return &block{names: maps.Clone(b.names), outer: b.outer} }

// owner returns the block that has declared a name, or nil. If within is set, it looks no further than the call.
func (b *block) owner(name string, within bool) *block {
	for horizon := math.MaxInt; b != nil; b = b.outer {
		switch v, has := b.names[name]; {
		case has && v.born < horizon:
			return b
		case b.body != nil && within:
			return nil
		case b.body != nil:
			horizon = b.body.born
		}
	}
	return nil
}

// put declares a name, or sets again one that the block has.
func (b *block) put(name string, value ast.Expr, now int) {
	if v, has := b.names[name]; has {
		now = v.born
	}
	b.names[name] = variable{value, now}
}

func (b *block) inCall() bool { return b != nil && (b.body != nil || b.outer.inCall()) }

// meaning returns what an expression stands for if it is a declared name, and otherwise nil.
func (b *block) meaning(e ast.Expr) ast.Expr {
	if name, is := e.(*ast.Ident); is {
		if owner := b.owner(name.Name, false); owner != nil {
			return owner.names[name.Name].value
		}
	}
	return nil
}
