package element

import (
	"errors"
	"fmt"
	"math"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Provider is a way to multiply. The two round differently.
type Provider int

// The providers.
const (
	Fastest   Provider = iota // whichever of the others is, by timing
	Generated                 // a kernel with the entries in its source, and without the zeros
	BLAS                      // cuBLASLt; on the CPU, gonum
)

// String returns its name.
func (p Provider) String() string {
	if p < Fastest || p > BLAS {
		return fmt.Sprintf("Provider(%d)", int(p))
	}
	return [...]string{"fastest", "generated", "BLAS"}[p]
}

// Product is the kernel of a constant operator times a matrix.
type Product struct {
	kernel   *Kernel
	provider Provider
	reason   string
}

func (p *Product) inner() *Kernel {
	if p == nil {
		return nil
	}
	return p.kernel
}

// Run is [Kernel.Run].
func (p *Product) Run() error { return p.inner().Run() }

// Close is [Kernel.Close].
func (p *Product) Close() error { return p.inner().Close() }

// Provider returns the one in use, and why.
func (p *Product) Provider() (provider Provider, reason string) {
	if p == nil {
		return Fastest, "the product is nil"
	}
	return p.provider, p.reason
}

// MulOption changes a product.
type MulOption func(*mulSettings)

type mulSettings struct {
	alpha, beta float64
	provider    Provider
}

// Factors sets alpha and beta, which are otherwise 1 and 0. With a beta of 0, c is not read.
func Factors(alpha, beta float64) MulOption {
	return func(s *mulSettings) { s.alpha, s.beta = alpha, beta }
}

// Using forces a provider. If that cannot do the product, it is an error.
func Using(p Provider) MulOption { return func(s *mulSettings) { s.provider = p } }

// Mul returns the kernel for c = alpha*a*x + beta*c, at each variable and element. It copies a, and changes no matrix.
// Where x is wide it times the providers, once for a device, and remembers the result on disk.
func (b *Backend[T]) Mul(c *Matrix[T], a mat.Matrix, x *Matrix[T], options ...MulOption) (*Product, error) {
	s := mulSettings{alpha: 1}
	if err := api.Apply(&s, options); err != nil {
		return nil, wrap("Backend.Mul", err)
	}
	m, err := b.multiplication(c, a, x, s)
	if err != nil {
		return nil, wrap("Backend.Mul", err)
	}
	p, t := &Product{kernel: b.newKernel()}, m.task()
	p.kernel.add(t)
	chosen, err := m.choose(s.provider)
	if p.provider, p.reason = chosen.Provider, chosen.Reason; err == nil && c.elements > 0 {
		t.queue, err = m.prepare(p.kernel.life, chosen, c)
	} else {
		t.queue = func(*cuda.Stream) error { return nil }
	}
	if chosen.Provider == Generated && m.entries <= maxEntries { // a chain has its bits
		m.stage().offer(t)
	}
	if err := p.kernel.life.made(err); err != nil {
		return nil, wrap("Backend.Mul", err)
	}
	return p, nil
}

// multiplication is the checked arguments of a product.
type multiplication[T stencil.Real] struct {
	*Backend[T]
	c, x        *Matrix[T]
	dense       []T
	entries     int           // that are not zero
	sweep       *kernel.Sweep // of the generated product, if that is a candidate
	alpha, beta T
}

// task returns the product's, still without its work.
func (m *multiplication[T]) task() *task {
	t := &task{}
	use(t, m.x, false)
	use(t, m.c, true)
	for v := range m.c.variables {
		touchScratch(t, m.x, v, false)
		if m.beta != 0 {
			touchScratch(t, m.c, v, false)
		}
		touchScratch(t, m.c, v, true)
	}
	return t
}

func (m *multiplication[T]) stage() *stage[T] {
	operator := &graph.Operator{Rows: make([][]graph.Factor, m.c.rows), Alpha: float64(m.alpha), Beta: float64(m.beta)}
	for i, entry := range m.dense {
		if row := i / m.x.rows; entry != 0 {
			operator.Rows[row] = append(operator.Rows[row], graph.Factor{Column: i % m.x.rows, Value: float64(entry)})
		}
	}
	return &stage[T]{
		Stage:    graph.Stage{Rows: m.c.rows, Operator: operator},
		matrices: []*Matrix[T]{m.c, m.x}, written: []bool{true, false}, elements: m.c.elements,
	}
}

func (b *Backend[T]) multiplication(c *Matrix[T], a mat.Matrix, x *Matrix[T], s mulSettings) (*multiplication[T], error) {
	if err := b.computesOn(c, x); err != nil {
		return nil, err
	} else if v := reflect.ValueOf(a); a == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the operator is nil")
	}
	finite := func(x T) bool { return math.Abs(float64(x)) <= math.MaxFloat64 }
	m := &multiplication[T]{Backend: b, c: c, x: x, alpha: T(s.alpha), beta: T(s.beta)}
	rows, columns := a.Dims()
	switch {
	case c.rows != rows || x.rows != columns || c.variables != x.variables || c.elements != x.elements:
		return nil, fmt.Errorf("mismatched shapes: an operator of %d by %d cannot take %v to %v", rows, columns, x, c)
	case c.storage.constant:
		return nil, c.writable()
	case c.meet(x):
		return nil, errors.New("aliased input and output: write to another matrix")
	case c.ragged:
		return nil, fmt.Errorf("a slice of elements that a product writes must end on a multiple of %d, or with its matrix",
			Group)
	case !finite(m.alpha) || !finite(m.beta):
		return nil, fmt.Errorf("the factors %v and %v are not finite as %T", s.alpha, s.beta, T(0))
	case s.provider < Fastest || s.provider > BLAS:
		return nil, fmt.Errorf("there is no %v", s.provider)
	}
	m.dense = make([]T, rows*columns)
	for i := range m.dense {
		value := a.At(i/columns, i%columns)
		if !finite(T(value)) {
			return nil, fmt.Errorf("entry (%d, %d) of the operator is %v, which is not finite as %T",
				i/columns, i%columns, value, T(0))
		} else if m.alpha != 0 && T(value) != 0 { // with an alpha of 0, x is not read, as by BLAS
			m.dense[i] = T(value)
			m.entries++
		}
	}
	return m, nil
}
