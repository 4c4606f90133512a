package op

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Operator is linop.Operator.
type Operator[T mesh.Number] interface {
	Domain() stencil.Space
	Codomain() stencil.Space
	Apply(dst, src stencil.Vector[T]) error
}

// Native is set by package linop, whose types this package cannot name. It returns the
// *Matrix[T] behind one of them, and otherwise nil. A user's type that embeds one is not one.
var Native = func(any) any { return nil }

// Of returns an operator's inner face, which stays the caller's to close. It is local.
func Of[T mesh.Number](a Operator[T]) (*Matrix[T], error) {
	if a == nil {
		return nil, errors.New("the operator is nil")
	}
	if m, ok := Native(a).(*Matrix[T]); ok {
		return m, m.Usable()
	}
	m := &Matrix[T]{core: foreign[T]{Opaque[T]{fmt.Sprintf("a %T", a)}, a}, codomain: a.Codomain(), domain: a.Domain()}
	if err := CheckSpaces(m.codomain, m.domain); err != nil {
		return nil, fmt.Errorf("the operator, a %T: %w", a, err)
	}
	return m, nil
}

// Opaque is the part of a Core that can only be applied, and is never captured. Name says what it is, as in "a transform".
type Opaque[T mesh.Number] struct{ Name string }

// Stamp says that nothing replays.
func (Opaque[T]) Stamp() (int, bool) { return 0, false }

// Transposed fails.
func (o Opaque[T]) Transposed(bool) (*Matrix[T], error) {
	return nil, fmt.Errorf("%s has no transpose: %w", o.Name, errors.ErrUnsupported)
}

// Entries fails.
func (o Opaque[T]) Entries(func(int, int, T)) error {
	return fmt.Errorf("%s does not know its entries: %w", o.Name, errors.ErrUnsupported)
}

// Diagonal fails.
func (o Opaque[T]) Diagonal(algebra.Vector[T]) error {
	return fmt.Errorf("%s does not know its diagonal: %w", o.Name, errors.ErrUnsupported)
}

// Close does nothing.
func (Opaque[T]) Close() error { return nil }

// foreign is a user's operator. It may do anything on the host, so it is never captured.
type foreign[T mesh.Number] struct {
	Opaque[T]
	a Operator[T]
}

func (f foreign[T]) Apply(_ Queue, dst, src algebra.Vector[T]) error {
	return f.a.Apply(Outer(dst), Outer(src))
}

func (f foreign[T]) Transposed(conjugate bool) (*Matrix[T], error) {
	a, ok := f.a.(adjointer[T])
	if !ok {
		return nil, fmt.Errorf("%s has no method ApplyAdjoint: %w", f.Name, errors.ErrUnsupported)
	}
	adjoint := &Matrix[T]{core: foreign[T]{Opaque[T]{"the adjoint of " + f.Name}, turned[T]{a}}, codomain: a.Domain(), domain: a.Codomain()}
	return Conjugated(adjoint, !conjugate)
}

type adjointer[T mesh.Number] interface {
	Operator[T]
	ApplyAdjoint(dst, src stencil.Vector[T]) error
}

// turned is the adjoint of a user's operator.
type turned[T mesh.Number] struct{ a adjointer[T] }

func (t turned[T]) Domain() stencil.Space                         { return t.a.Codomain() }
func (t turned[T]) Codomain() stencil.Space                       { return t.a.Domain() }
func (t turned[T]) Apply(dst, src stencil.Vector[T]) error        { return t.a.ApplyAdjoint(dst, src) }
func (t turned[T]) ApplyAdjoint(dst, src stencil.Vector[T]) error { return t.a.Apply(dst, src) }
