package solve

import (
	"errors"
	"math"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

// NewJacobi returns the inverse of a's main diagonal as it is now, for use as a [Preconditioner].
// If a cannot tell its diagonal, the error matches [errors.ErrUnsupported].
func NewJacobi[T stencil.Number](a linop.Operator[T]) (*linop.Matrix[T], error) {
	m, err := inside(a)
	if err == nil {
		_, domain := m.Spaces()
		m, err = newJacobi(domain, func(inverse algebra.Vector[T]) error { return invertDiagonal(inverse, m) })
	}
	if err != nil {
		return nil, wrap("NewJacobi", err)
	}
	return (*linop.Matrix[T])(m), nil
}

var reciprocalPass = algebra.Define("jacobi_invert", `func(y vector) { y = 1/y }`)

func invertDiagonal[T stencil.Number](y algebra.Vector[T], a *op.Matrix[T]) error {
	finite := func(otherwise string) error {
		largest, err := stencil.Norm(outer(y), math.Inf(1))
		if err == nil && !(largest <= math.MaxFloat64) {
			return errors.New(otherwise)
		}
		return err
	}
	if err := a.Diagonal(y); err != nil {
		return err
	}
	if err := finite("an entry on the diagonal is not finite"); err != nil {
		return err
	}
	if err := algebra.Do(a.Home().Stream(), reciprocalPass, y); err != nil {
		return err
	}
	return finite("an entry on the diagonal is zero, or too small to invert; use another preconditioner")
}

// jacobi multiplies by a vector that it owns.
type jacobi[T stencil.Number] struct {
	op.Opaque[T]
	space   op.Space
	inverse algebra.Vector[T]
}

func newJacobi[T stencil.Number](s op.Space, fill func(algebra.Vector[T]) error) (*op.Matrix[T], error) {
	inverse, err := op.NewVector[T](s)
	if err != nil {
		return nil, err
	}
	return op.New(&jacobi[T]{op.Opaque[T]{Name: "a Jacobi preconditioner"}, s, inverse}, s, s, fill(inverse))
}

func (j *jacobi[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	return algebra.Do(q.Stream, algebra.Multiply, dst, j.inverse, src)
}

func (j *jacobi[T]) Stamp() (int, bool) { return op.Stamps(j.inverse), true }

func (j *jacobi[T]) Transposed(conjugate bool) (*op.Matrix[T], error) {
	if !conjugate {
		return newJacobi(j.space, j.Diagonal)
	}
	return newJacobi(j.space, func(dst algebra.Vector[T]) error { return j.write(algebra.Conj, dst) })
}

func (j *jacobi[T]) Diagonal(dst algebra.Vector[T]) error { return j.write(algebra.Copy, dst) }

func (j *jacobi[T]) write(p *algebra.Pass, dst algebra.Vector[T]) error {
	return algebra.Do(dst[0].Grid().Stream(), p, dst, j.inverse)
}

func (j *jacobi[T]) Close() error { return op.Release(j.inverse...) }
