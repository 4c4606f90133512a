package solve_test

import (
	"context"
	"errors"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

var everyMethod = []solve.Method{solve.CG, solve.BiCG, solve.BiCGStab, solve.MINRES, solve.GMRES, solve.LSMR}

// bandSystem is a matrix with a pad of one on grids of one axis, and its dense twin.
type bandSystem[T stencil.Number] struct {
	*linop.Stencil[T]
	dense *mat.CDense
}

func newBandSystem[T stencil.Number](t *testing.T, rows, columns *stencil.Grid, entry func(i, j int) complex128) bandSystem[T] {
	s := bandSystem[T]{Stencil: must.Get(linop.NewStencil[T](rows, columns, linop.Band{Pads: []int{1}}))}
	m, n := rows.Bounds().Len(), columns.Bounds().Len()
	s.dense = mat.NewCDense(m, n, nil)
	wraps := (*mesh.Grid)(rows).Geometry().Periodic != [3]bool{}
	for i := range m {
		for j := i - 1; j <= i+1; j++ {
			if wraps || j >= 0 && j < n {
				s.dense.Set(i, (j+n)%n, elem.Complex(elem.From[T](entry(i, (j+n)%n))))
			}
		}
	}
	must.OK(t, s.Fill(func(i, j []int) T { return elem.From[T](s.dense.At(i[0], (j[0]+n)%n)) }))
	return s
}

// suitedSystem returns a random matrix of the widest kind that the method takes, with an uneven diagonal.
func suitedSystem[T stencil.Number](t *testing.T, method solve.Method, g *stencil.Grid) bandSystem[T] {
	n := g.Bounds().Len()
	random := optest.Numbers[complex128](n*n, 5)
	return newBandSystem[T](t, g, g, func(i, j int) complex128 {
		switch hermitian := method == solve.CG || method == solve.MINRES; {
		case i == j && method == solve.MINRES && i%3 == 0:
			return complex(-4-real(random[i]), 0)
		case i == j && hermitian:
			return complex(5+2*real(random[i]), 0)
		case i == j:
			return 5 + 2*random[i]
		case hermitian && i > j:
			return cmplx.Conj(random[j*n+i])
		}
		return random[i*n+j]
	})
}

// secondDifference is positive definite unless the grid is periodic and shift is zero, and slow to solve if shift is small.
func secondDifference[T stencil.Number](t *testing.T, g *stencil.Grid, shift float64) *linop.Stencil[T] {
	a := must.Get(linop.NewStencil[T](g, g, linop.Band{Pads: []int{1}}))
	must.OK(t, a.Fill(func(i, j []int) T {
		if i[0] == j[0] {
			return elem.From[T](complex(2+shift, 0))
		}
		return -1
	}))
	return a
}

func diagonalSystem[T stencil.Number](t *testing.T, g *stencil.Grid, entry func(i int) float64) *linop.Stencil[T] {
	return newBandSystem[T](t, g, g, func(i, j int) complex128 {
		if i != j {
			return 0
		}
		return complex(entry(i), 0)
	}).Stencil
}

// gonumSolution solves, or minimises the residual of, the real system of twice the size.
func gonumSolution[T stencil.Number](t *testing.T, a *mat.CDense, b []T) []complex128 {
	m, n := a.Dims()
	wide, right := mat.NewDense(2*m, 2*n, nil), mat.NewVecDense(2*m, nil)
	for i := range m {
		right.SetVec(i, real(elem.Complex(b[i])))
		right.SetVec(m+i, imag(elem.Complex(b[i])))
		for j := range n {
			wide.Set(i, j, real(a.At(i, j)))
			wide.Set(m+i, n+j, real(a.At(i, j)))
			wide.Set(m+i, j, imag(a.At(i, j)))
			wide.Set(i, n+j, -imag(a.At(i, j)))
		}
	}
	var x mat.VecDense
	must.OK(t, x.SolveVec(wide, right))
	solution := make([]complex128, n)
	for j := range solution {
		solution[j] = complex(x.AtVec(j), x.AtVec(n+j))
	}
	return solution
}

// denseResidual returns |b - a*x|.
func denseResidual[T stencil.Number](a *mat.CDense, x, b []T) (norm float64) {
	for i, y := range optest.Product(a, x) {
		norm = math.Hypot(norm, cmplx.Abs(elem.Complex(b[i])-y))
	}
	return norm
}

// outcome is all that a solve gives.
type outcome[T stencil.Number] struct {
	solve.Result
	err     error
	x       []T
	history []float64
}

// recorder is a solver whose callback checks the order of its calls, and keeps the residuals.
type recorder[T stencil.Number] struct {
	*solve.Solver[T]
	history []float64
	each    func(iteration int)
}

func newRecorder[T stencil.Number](t *testing.T, method solve.Method, a linop.Operator[T], options ...solve.Option) *recorder[T] {
	r := &recorder[T]{}
	r.Solver = must.Get(solve.New(method, a, append(slices.Clip(options), solve.Callback(func(iteration int, residual float64) {
		if r.history = append(r.history, residual); iteration != len(r.history) {
			t.Errorf("%v: call %d of the callback is for iteration %d", method, len(r.history), iteration)
		}
		if r.each != nil {
			r.each(iteration)
		}
	}))...))
	return r
}

// from solves from a guess, or from zeros if that is nil.
func (r *recorder[T]) from(ctx context.Context, t *testing.T, guess, b []T) (o outcome[T]) {
	t.Helper()
	if r.history = nil; guess == nil {
		guess = make([]T, optest.Points(r.Codomain()))
	}
	x, right := optest.Vector(t, r.Codomain(), guess), optest.Vector(t, r.Domain(), b)
	o.Result, o.err = r.Solve(ctx, x, right)
	o.x, o.history = optest.Values(t, x), r.history
	must.OK(t, x.Close(), right.Close())
	if o.err != nil && !errors.Is(o.err, solve.ErrNotConverged) {
		t.Fatal(o.err)
	}
	if len(o.history) != o.Iterations {
		t.Errorf("the callback saw %d iterations of %+v", len(o.history), o.Result)
	}
	return o
}

func solveOnce[T stencil.Number](t *testing.T, method solve.Method, a linop.Operator[T], guess, b []T, options ...solve.Option) outcome[T] {
	t.Helper()
	r := newRecorder(t, method, a, options...)
	defer func() { must.OK(t, r.Close()) }()
	return r.from(t.Context(), t, guess, b)
}

func (o outcome[T]) ends(t *testing.T, what string, allowed ...solve.Reason) {
	t.Helper()
	if success := o.Reason == solve.Converged || o.Reason == solve.LeastSquares; !slices.Contains(allowed, o.Reason) || success != (o.err == nil) {
		t.Errorf("%s: the result is %+v and the error %v, want one of %v", what, o.Result, o.err, allowed)
	}
}

func (o outcome[T]) equals(t *testing.T, what string, want outcome[T]) {
	t.Helper()
	if o.Result != want.Result || !slices.Equal(o.x, want.x) || !slices.Equal(o.history, want.history) {
		t.Errorf("%s: the bits differ; the results are %+v and %+v", what, o.Result, want.Result)
	}
}

// ownBlocks is a user's operator: it applies one of the library's to each field.
type ownBlocks[T stencil.Number] struct{ parts, adjoints []linop.Operator[T] }

func newOwnBlocks[T stencil.Number](parts ...linop.Operator[T]) (o ownBlocks[T]) {
	for _, a := range parts {
		o.parts, o.adjoints = append(o.parts, a), append(o.adjoints, must.Get(linop.Adjoint(a)))
	}
	return o
}

func (o ownBlocks[T]) Domain() (s stencil.Space) {
	for _, a := range o.parts {
		s = append(s, a.Domain()...)
	}
	return s
}

func (o ownBlocks[T]) Codomain() stencil.Space { return o.Domain() }

func (o ownBlocks[T]) Apply(dst, src stencil.Vector[T]) (err error) {
	for i, a := range o.parts {
		err = errors.Join(err, a.Apply(dst.Fields()[i], src.Fields()[i]))
	}
	return err
}

func (o ownBlocks[T]) ApplyAdjoint(dst, src stencil.Vector[T]) error {
	return ownBlocks[T]{parts: o.adjoints}.Apply(dst, src)
}

// plusIdentity embeds one of the library's operators, and must not be taken for it.
type plusIdentity struct{ *linop.Stencil[float64] }

func (p plusIdentity) Apply(dst, src stencil.Vector[float64]) error {
	return errors.Join(p.Stencil.Apply(dst, src), stencil.Axpy(dst, 1, src))
}
