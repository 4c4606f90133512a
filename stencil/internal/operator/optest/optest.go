// Package optest compares distributed vectors and operators with dense ones that every rank holds whole.
// Points are numbered row-major, one field of a block after another.
package optest

import (
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/linop"
)

// Grid returns a grid that is closed with the test, along with all that is on it.
func Grid(t testing.TB, job *bind.Job, shape []int, options ...stencil.GridOption) *stencil.Grid {
	g := must.Get(stencil.NewGrid(job, shape, options...))
	t.Cleanup(func() { must.OK(t, g.Close()) })
	return g
}

// Numbers returns n numbers whose parts are within ±1, the same on all ranks.
func Numbers[T stencil.Number](n int, seed uint64) []T {
	random := rand.New(rand.NewPCG(seed, 0))
	values := make([]T, n)
	for i := range values {
		values[i] = elem.From[T](complex(2*random.Float64()-1, 2*random.Float64()-1))
	}
	return values
}

// Points returns the number of points of a space.
func Points(s stencil.Space) (n int) {
	for _, g := range s {
		n += g.Bounds().Len()
	}
	return n
}

// Vector returns a vector with the given values, which is closed with its grids.
func Vector[T stencil.Number](t testing.TB, s stencil.Space, values []T) stencil.Block[T] {
	v := must.Get(stencil.NewBlock[T](s))
	for i, f := range v {
		box := s[i].Bounds()
		must.OK(t, f.Set(box, values[:box.Len()]))
		values = values[box.Len():]
	}
	return v
}

// Random returns a vector of Numbers, and its values.
func Random[T stencil.Number](t testing.TB, s stencil.Space, seed uint64) (stencil.Block[T], []T) {
	values := Numbers[T](Points(s), seed)
	return Vector(t, s, values), values
}

// Values returns all of a vector on every rank.
func Values[T stencil.Number](t testing.TB, v stencil.Vector[T]) (all []T) {
	for _, f := range v.Fields() {
		box := f.Grid().Bounds()
		values := make([]T, box.Len())
		copy(values, must.Get(f.Gather(box)))
		must.OK(t, mpi.Bcast((*mesh.Grid)(f.Grid()).Comm(), values, 0))
		all = append(all, values...)
	}
	return all
}

// Product returns a*x. The matrix may be the H or T of a dense one.
func Product[T stencil.Number](a mat.CMatrix, x []T) []complex128 {
	rows, columns := a.Dims()
	out := make([]complex128, rows)
	for i := range rows {
		for j := range columns {
			out[i] += a.At(i, j) * elem.Complex(x[j])
		}
	}
	return out
}

// Near fails the test unless got is want, to the given number of epsilons of want's largest value.
func Near[T stencil.Number](t testing.TB, what string, got []T, want []complex128, epsilons float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("%s: there are %d values, want %d", what, len(got), len(want))
		return
	}
	largest := 0.0
	for _, w := range want {
		largest = max(largest, cmplx.Abs(w))
	}
	for i := range want {
		if !(cmplx.Abs(elem.Complex(got[i])-want[i]) <= epsilons*elem.Epsilon[T]()*largest) {
			t.Errorf("%s: value %d is %v, want %v", what, i, got[i], want[i])
			return
		}
	}
}

// Acts fails the test unless a acts as want does on a random vector, which it must keep, over a result full of NaN.
func Acts[T stencil.Number](t testing.TB, what string, a linop.Operator[T], want mat.CMatrix) {
	t.Helper()
	x, xs := Random[T](t, a.Domain(), 7)
	y := must.Get(stencil.NewBlock[T](a.Codomain()))
	must.OK(t, stencil.SetAll(y, elem.From[T](cmplx.NaN())), a.Apply(y, x))
	Near(t, what, Values(t, y), Product(want, xs), 32)
	for i, v := range Values(t, x) {
		if v != xs[i] {
			t.Errorf("%s: point %d of the input went from %v to %v", what, i, xs[i], v)
			break
		}
	}
	must.OK(t, x.Close(), y.Close())
}
