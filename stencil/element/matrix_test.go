package element_test

import (
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func backend[T stencil.Real](t *testing.T, job *bind.Job, options ...stencil.GridOption) *element.Backend[T] {
	b := must.Get(element.New[T](job, options...))
	t.Cleanup(func() { must.OK(t, b.Close()) })
	return b
}

// mirror is a matrix with its values on the host, in the order of Set.
type mirror[T stencil.Real] struct {
	*element.Matrix[T]
	host []T
}

func random[T stencil.Real](t *testing.T, b *element.Backend[T], rows, variables, elements int, seed uint64) mirror[T] {
	m := mirror[T]{must.Get(b.NewMatrix(rows, variables, elements)), optest.Numbers[T](rows*variables*elements, seed)}
	must.OK(t, m.Set(m.host))
	return m
}

func filled[T stencil.Real](t *testing.T, b *element.Backend[T], rows, variables, elements int, value float64) mirror[T] {
	m := mirror[T]{must.Get(b.NewMatrix(rows, variables, elements)), slices.Repeat([]T{T(value)}, rows*variables*elements)}
	must.OK(t, m.Set(m.host))
	return m
}

func (m mirror[T]) at(row, variable, e int) *T {
	_, variables, elements := m.Shape()
	return &m.host[(row*variables+variable)*elements+e]
}

// each calls f for every place of the host's copy.
func (m mirror[T]) each(f func(row, variable, e int, value *T)) {
	_, variables, elements := m.Shape()
	for i := range m.host {
		f(i/elements/variables, i/elements%variables, i%elements, &m.host[i])
	}
}

// check compares the matrix with the host's copy, to so many epsilons of its largest value.
func (m mirror[T]) check(t *testing.T, what string, epsilons float64) {
	t.Helper()
	want := make([]complex128, len(m.host))
	for i, x := range m.host {
		want[i] = complex(float64(x), 0)
	}
	optest.Near(t, what, must.Get(m.Values()), want, epsilons)
}

func TestMatricesAndSlicesKeepTheirValues(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float32](t, job)
		mirror[float32]{must.Get(b.NewMatrix(2, 3, 33)), make([]float32, 2*3*33)}.check(t, "a new matrix", 0)
		for _, elements := range []int{0, 1, 32, 100} {
			random(t, b, 3, 2, elements, 1).check(t, "a matrix", 0)
		}
		m := random(t, b, 5, 2, 100, 1)
		for _, c := range [][4]int{{1, 3, 0, 100}, {0, 5, 32, 64}, {2, 3, 32, 70}, {4, 5, 96, 100}, {0, 2, 96, 96}, {0, 1, 0, 99}} {
			part := must.Get(must.Get(m.Elements(c[2], c[3])).Rows(c[0], c[1]))
			slice := mirror[float32]{part, optest.Numbers[float32]((c[1]-c[0])*2*(c[3]-c[2]), 2)}
			must.OK(t, slice.Set(slice.host))
			slice.each(func(row, v, e int, x *float32) { *m.at(c[0]+row, v, c[2]+e) = *x })
			slice.check(t, "a slice", 0)
			m.check(t, "its matrix", 0)
		}
	})
}

func TestEqualConstantsShareTheirMemory(t *testing.T) {
	job := testjob.GPU(t)
	b, values := backend[float64](t, job), optest.Numbers[float64](4*50, 1)
	bytes := func() int64 { return job.Device.Counters().Bytes }
	none := bytes()
	first := must.Get(b.NewConstant(4, 1, 50, values))
	one := bytes()
	second := mirror[float64]{must.Get(b.NewConstant(4, 1, 50, slices.Clone(values))), values}
	must.OK(t, first.Close())
	if second.check(t, "the second", 0); bytes() != one || one == none {
		t.Errorf("none takes %d bytes, the first %d, and the second %d", none, one, bytes())
	}
	other := mirror[float64]{must.Get(b.NewConstant(2, 2, 50, values)), values}
	other.check(t, "another shape", 0)
	must.Say(t, second.Set(values), "constant")
	if must.OK(t, second.Close(), other.Close()); bytes() != none {
		t.Errorf("%d bytes are left", bytes()-none)
	}
}

func TestBadMatricesAreRefused(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b, other := must.Get(element.New[float64](job)), backend[float64](t, job)
		m := random(t, b, 2, 2, 40, 1)
		at := func(row, e int) []element.Point[float64] {
			return []element.Point[float64]{{Matrix: m.Matrix, Row: row, Element: e}}
		}
		must.Say(t, must.Err(b.NewMatrix(0, 1, 1)), "cannot have 0 rows")
		must.Be(t, must.Err(b.NewMatrix(1<<20, 1<<20, 1<<20)), cuda.ErrOutOfMemory)
		must.Say(t, must.Err(b.NewConstant(1, 1, 2, []float64{1})), "1 values")
		must.Say(t, m.Set([]float64{math.NaN()}), "1 values")
		must.Say(t, must.Err(m.Rows(1, 3)), "not some of 2")
		must.Say(t, must.Err(m.Elements(1, 40)), "multiple of 32")
		must.Say(t, must.Get(m.Rows(0, 1)).Close(), "closed with its matrix")
		must.Say(t, must.Err(b.NewView(2, at(0, 40))), "point 0", "not within")
		must.Say(t, must.Err(b.NewView(3, at(0, 0))), "2 variables")
		must.Say(t, must.Err(other.NewView(2, at(0, 0))), "another back end")
		must.Say(t, must.Err(b.NewView(2, make([]element.Point[float64], 1))), "nil")
		m.check(t, "the matrix", 0)

		slice, view, dst := must.Get(m.Rows(0, 1)), must.Get(b.NewView(2, at(1, 3))), must.Get(b.NewMatrix(1, 2, 1))
		k := must.Get(b.Copy(dst, view))
		plan := must.Get(b.NewPlan(k))
		must.OK(t, m.Close())
		for _, err := range []error{m.Close(), must.Err(slice.Values()), must.Err(b.Copy(dst, view)), k.Run(), plan.Run(), must.Err(b.NewPlan(k))} {
			must.Be(t, err, cuda.ErrClosed)
		}
		must.OK(t, b.Close())
		for _, err := range []error{b.Close(), b.Sync(), dst.Close(), k.Close(), plan.Close(), view.Close(), must.Err(b.NewMatrix(1, 1, 1))} {
			must.Be(t, err, cuda.ErrClosed)
		}
	})
}
