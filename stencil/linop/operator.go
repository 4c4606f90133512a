package linop

import (
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Operator is a linear map between vectors. A type of your own can be one.
type Operator[T stencil.Number] interface {
	// Domain and Codomain return the spaces of arguments and of results.
	Domain() stencil.Space
	Codomain() stencil.Space

	// Apply sets dst to the operator times src, and leaves src as it is. The two share no field.
	// From the library, a vector of one field comes as a *stencil.Field, and any other as a stencil.Block.
	Apply(dst, src stencil.Vector[T]) error
}

// Adjointer is an operator of your own that [Transpose], [Adjoint] and the solvers that need them can use.
type Adjointer[T stencil.Number] interface {
	Operator[T]

	// ApplyAdjoint sets dst to the conjugate transpose times src.
	ApplyAdjoint(dst, src stencil.Vector[T]) error
}

// Matrix is any of the library's operators but a [Stencil]. It serves one goroutine at a time.
type Matrix[T stencil.Number] op.Matrix[T]

// inside returns an operator's inner face, which stays the caller's to close. It is local.
// A user's type that embeds one of the library's may have its own Apply, and so is foreign.
func inside[T stencil.Number](a Operator[T]) (*op.Matrix[T], error) {
	switch a := a.(type) {
	case *Matrix[T]:
		return (*op.Matrix[T])(a).Given()
	case *Stencil[T]:
		return (*op.Matrix[T])(a).Given()
	}
	return op.Foreign[T, stencil.Block[T]](a)
}

func (m *Matrix[T]) inner() *op.Matrix[T] { return (*op.Matrix[T])(m) }

// Domain returns the space of arguments.
func (m *Matrix[T]) Domain() stencil.Space {
	_, domain := m.inner().Spaces()
	return mesh.Cast[stencil.Grid](domain)
}

// Codomain returns the space of results.
func (m *Matrix[T]) Codomain() stencil.Space {
	codomain, _ := m.inner().Spaces()
	return mesh.Cast[stencil.Grid](codomain)
}

// Apply sets dst to the matrix times src. On a GPU it may return before the work is done.
func (m *Matrix[T]) Apply(dst, src stencil.Vector[T]) error {
	return wrap("Matrix.Apply", m.inner().Call(op.Inner[T](dst), op.Inner[T](src)))
}

// Close frees the matrix. The operators and fields that it was made of stay.
func (m *Matrix[T]) Close() error { return wrap("Matrix.Close", m.inner().Close()) }

// Transpose returns the transpose of a, which follows later changes to a. That of a [Stencil] stores its own entries.
func Transpose[T stencil.Number](a Operator[T]) (*Matrix[T], error) {
	return made[T]("Transpose")(transposed(a, false))
}

// Adjoint is [Transpose] with complex entries conjugated.
func Adjoint[T stencil.Number](a Operator[T]) (*Matrix[T], error) {
	return made[T]("Adjoint")(transposed(a, true))
}

func transposed[T stencil.Number](a Operator[T], conjugate bool) (*op.Matrix[T], error) {
	m, err := inside(a)
	if err != nil {
		return nil, err
	}
	return m.Transposed(conjugate)
}

// DiagonalOf sets dst to the main diagonal of a, whose two spaces are the same.
// If a cannot tell it, the error matches [errors.ErrUnsupported].
func DiagonalOf[T stencil.Number](dst stencil.Vector[T], a Operator[T]) error {
	m, err := inside(a)
	if err == nil {
		err = m.Diagonal(op.Inner[T](dst))
	}
	return wrap("DiagonalOf", err)
}

// made returns what gives a constructor's results their public form.
func made[T stencil.Number](call string) func(*op.Matrix[T], error) (*Matrix[T], error) {
	return func(m *op.Matrix[T], err error) (*Matrix[T], error) { return (*Matrix[T])(m), wrap(call, err) }
}

var wrap = api.Wrapper("linop")
