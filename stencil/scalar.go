package stencil

import (
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/algebra"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// Scalar is a number that stays on the device, and has the same value on all ranks.
// It is kept in double precision. Each method but Value sets the receiver, which may be an operand too.
type Scalar[T Number] struct {
	grid   *mesh.Grid
	memory mesh.Array[complex128]
	closed bool
}

var (
	scalarAdd = algebra.Define("scalar_sum", `func(s, a, b scalar) { s = a + b }`)
	scalarSub = algebra.Define("scalar_difference", `func(s, a, b scalar) { s = a - b }`)
	scalarMul = algebra.Define("scalar_product", `func(s, a, b scalar) { s = a * b }`)
	scalarDiv = algebra.Define("scalar_quotient", `func(s, a, b scalar) { s = a / b }`)
	scalarSet = algebra.Define("scalar_set", `func(s, a scalar) { s = a }`)
)

// NewScalar returns a zero that serves all grids of g's job, and is closed with g.
func NewScalar[T Number](g *Grid) (*Scalar[T], error) {
	err := g.inner().Usable()
	if err != nil {
		return nil, wrap("NewScalar", err)
	}
	s := &Scalar[T]{grid: g.inner()}
	s.memory, err = mesh.NewArray[complex128](s.grid, 1)
	if err := s.grid.Adopt(s, err); err != nil {
		return nil, wrap("NewScalar", err)
	}
	return s, nil
}

func (s *Scalar[T]) cell() (*mesh.Grid, algebra.Cell, error) {
	switch {
	case s == nil || s.grid == nil:
		return nil, algebra.Cell{}, errors.New("the scalar is nil")
	case s.closed:
		return nil, algebra.Cell{}, fmt.Errorf("scalar: %w", cuda.ErrClosed)
	}
	return s.grid, algebra.At(&s.memory, 0), nil
}

// Value waits for the device, and returns the number. It is local.
func (s *Scalar[T]) Value() (T, error) {
	z, err := s.value()
	return elem.From[T](z), wrap("Scalar.Value", err)
}

func (s *Scalar[T]) value() (complex128, error) {
	value := make([]complex128, 1)
	_, _, err := s.cell()
	if err == nil {
		err = s.memory.Values(s.grid, value)
	}
	return value[0], err
}

// Set sets s = value.
func (s *Scalar[T]) Set(value T) error { return wrap("Scalar.Set", run[T](scalarSet, s, value)) }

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
	if _, _, err := s.cell(); err != nil {
		return wrap("Scalar.Close", err)
	}
	s.closed = true
	return wrap("Scalar.Close", errors.Join(s.grid.Disown(s), s.memory.Free(s.grid)))
}

// errand is a grid's own scalar, for results that go straight to the host.
type errand[T Number] struct {
	sync.Mutex
	scalar Scalar[T]
}

func (e *errand[T]) Close() error { return e.scalar.memory.Free(e.scalar.grid) }

// onHost returns what compute leaves in a scalar beside x.
func onHost[T Number](x Vector[T], compute func(*Scalar[T]) error) (complex128, error) {
	v, err := parts(x)
	if err != nil {
		return 0, err
	}
	g := v[0].Grid()
	e := g.Service((*errand[T])(nil), func() io.Closer { return &errand[T]{scalar: Scalar[T]{grid: g}} }).(*errand[T])
	e.Lock()
	defer e.Unlock()
	if !e.scalar.memory.Allocated() {
		e.scalar.memory, err = mesh.NewArray[complex128](g, 1)
	}
	if err == nil {
		err = compute(&e.scalar)
	}
	if err != nil {
		return 0, err
	}
	return e.scalar.value()
}
