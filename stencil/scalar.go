package stencil

import (
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Scalar is a number that stays on the device, and has the same value on all ranks.
// It is kept in double precision. Each method but Value sets the receiver, which may be an operand too.
type Scalar[T Number] algebra.Scalar[T]

func (s *Scalar[T]) inner() *algebra.Scalar[T] { return (*algebra.Scalar[T])(s) }

var (
	scalarAdd = algebra.Define("scalar_sum", `func(s, a, b scalar) { s = a + b }`)
	scalarSub = algebra.Define("scalar_difference", `func(s, a, b scalar) { s = a - b }`)
	scalarMul = algebra.Define("scalar_product", `func(s, a, b scalar) { s = a * b }`)
	scalarDiv = algebra.Define("scalar_quotient", `func(s, a, b scalar) { s = a / b }`)
)

// NewScalar returns a zero that serves all grids of g's job, and is closed with g.
func NewScalar[T Number](g *Grid) (*Scalar[T], error) {
	err := g.inner().Usable()
	if err != nil {
		return nil, wrap("NewScalar", err)
	}
	g.inner().Expect("type", fmt.Sprintf("%T", T(0)))
	inner, err := algebra.NewScalar[T](g.inner().Home())
	s := (*Scalar[T])(inner)
	if err := g.inner().Home().Adopt(s, err); err != nil {
		return nil, wrap("NewScalar", err)
	}
	return s, nil
}

func (s *Scalar[T]) cell() (*mesh.Home, algebra.Cell, error) {
	if err := s.inner().Usable(); err != nil {
		return nil, algebra.Cell{}, err
	}
	return s.inner().Home(), s.inner().Cell(), nil
}

// Value waits for the device, and returns the number. It is local.
func (s *Scalar[T]) Value() (T, error) {
	z, err := s.value()
	return elem.From[T](z), wrap("Scalar.Value", err)
}

func (s *Scalar[T]) value() (complex128, error) {
	value := make([]complex128, 1)
	err := s.inner().Usable()
	if err == nil {
		err = s.inner().Memory().Values(value)
	}
	return value[0], err
}

// Set sets s = value.
func (s *Scalar[T]) Set(value T) error {
	return wrap("Scalar.Set", run[T](algebra.SetScalar, s, value))
}

// Add sets s = a + b.
func (s *Scalar[T]) Add(a, b *Scalar[T]) error { return wrap("Scalar.Add", run[T](scalarAdd, s, a, b)) }

// Sub sets s = a - b.
func (s *Scalar[T]) Sub(a, b *Scalar[T]) error { return wrap("Scalar.Sub", run[T](scalarSub, s, a, b)) }

// Mul sets s = a * b.
func (s *Scalar[T]) Mul(a, b *Scalar[T]) error { return wrap("Scalar.Mul", run[T](scalarMul, s, a, b)) }

// Div sets s = a / b.
func (s *Scalar[T]) Div(a, b *Scalar[T]) error { return wrap("Scalar.Div", run[T](scalarDiv, s, a, b)) }

// Inner sets s to what [Inner] returns. On one rank the host does not wait.
func (s *Scalar[T]) Inner(x, y Vector[T]) error {
	return wrap("Scalar.Inner", run[T](algebra.Inner, s, x, y))
}

// Norm sets s to what [Norm] returns. On one rank the host does not wait.
func (s *Scalar[T]) Norm(x Vector[T], order float64) error {
	return wrap("Scalar.Norm", s.norm(x, order))
}

func (s *Scalar[T]) norm(x Vector[T], order float64) error {
	switch order {
	case 1:
		return run[T](algebra.Norm1, s, x)
	case 2:
		return run[T](algebra.Norm2, s, x)
	case math.Inf(1):
		return run[T](algebra.NormInf, s, x)
	}
	return fmt.Errorf("the order is %v, not 1, 2 or math.Inf(1)", order)
}

// Close frees the scalar.
func (s *Scalar[T]) Close() error {
	if s == nil || s.inner().Home() == nil {
		return wrap("Scalar.Close", s.inner().Usable())
	}
	return wrap("Scalar.Close", errors.Join(s.inner().Home().Disown(s), s.inner().Free()))
}

// errand is a grid's own scalar, for results that go straight to the host.
type errand[T Number] struct {
	sync.Mutex
	scalar *algebra.Scalar[T]
}

func (e *errand[T]) Close() error { return e.scalar.Free() }

// onHost returns what compute leaves in a scalar beside x.
func onHost[T Number](x Vector[T], compute func(*Scalar[T]) error) (complex128, error) {
	v, err := parts(x)
	if err != nil {
		return 0, err
	}
	g := v[0].Grid()
	e := g.Home().Service((*errand[T])(nil), func() io.Closer { return &errand[T]{} }).(*errand[T])
	e.Lock()
	defer e.Unlock()
	if e.scalar.Usable() != nil {
		e.scalar, err = algebra.NewScalar[T](g.Home())
	}
	if err == nil {
		err = compute((*Scalar[T])(e.scalar))
	}
	if err != nil {
		return 0, err
	}
	return (*Scalar[T])(e.scalar).value()
}
