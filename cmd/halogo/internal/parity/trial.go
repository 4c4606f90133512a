package parity

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/stencil"
)

// trial is one run of a case on one back end. All runs and ranks draw the same random numbers.
type trial struct {
	job     *bind.Job
	rand    *rand.Rand
	results [][]complex128
	open    []io.Closer
}

// abort carries an error from do to try, so that a case reads as the list of its calls. No other code sees the panic.
type abort struct{ error }

func do(err error) {
	if err != nil {
		panic(abort{err})
	}
}

func get[V any](v V, err error) V {
	do(err)
	return v
}

// try returns what the case kept.
func try(job *bind.Job, run func(*trial)) (results [][]complex128, err error) {
	defer func() {
		p := recover()
		if a, ok := p.(abort); ok {
			err = a.error // closing is collective, and the other ranks may be elsewhere
		} else if p != nil {
			panic(p)
		}
	}()
	t := &trial{job: job, rand: rand.New(rand.NewPCG(1, 2))}
	run(t)
	for _, c := range slices.Backward(t.open) {
		err = errors.Join(err, c.Close())
	}
	return t.results, err
}

// grid returns a grid that is closed, with all that is on it, after the case.
func (t *trial) grid(shape []int, options ...stencil.GridOption) *stencil.Grid {
	g := get(stencil.NewGrid(t.job, shape, options...))
	t.open = append(t.open, g)
	return g
}

// narrow rounds z to T, and drops its imaginary part if T is real.
func narrow[T cublas.Number](z complex128) (x T) {
	switch p := any(&x).(type) {
	case *float32:
		*p = float32(real(z))
	case *float64:
		*p = real(z)
	case *complex64:
		*p = complex64(z)
	case *complex128:
		*p = z
	}
	return x
}

func widen[T cublas.Number](x T) complex128 {
	switch x := any(x).(type) {
	case float32:
		return complex(float64(x), 0)
	case float64:
		return complex(x, 0)
	case complex64:
		return complex128(x)
	}
	return any(x).(complex128)
}

func convert[From, To any](values []From, f func(From) To) []To {
	out := make([]To, len(values))
	for i, v := range values {
		out[i] = f(v)
	}
	return out
}

// number has parts from -0.5 to 1: of both signs, but so that long sums do not cancel.
func number[T cublas.Number](t *trial) T {
	return narrow[T](complex(1.5*t.rand.Float64()-0.5, 1.5*t.rand.Float64()-0.5))
}

func numbers[T cublas.Number](t *trial, n int) []T {
	return convert(make([]T, n), func(T) T { return number[T](t) })
}

// field returns a field of random numbers. Outputs start so too, which shows a point that is left out.
func field[T stencil.Number](t *trial, g *stencil.Grid, options ...stencil.FieldOption) *stencil.Field[T] {
	f := get(stencil.NewField[T](g, options...))
	do(f.Set(g.Bounds(), numbers[T](t, g.Bounds().Len())))
	return f
}

// keep adds a result. Its error is relative to its own largest value.
func keep[T cublas.Number](t *trial, values ...T) {
	t.results = append(t.results, convert(values, widen[T]))
}

func keepField[T stencil.Number](t *trial, f *stencil.Field[T]) {
	keep(t, get(f.Gather(f.Grid().Bounds()))...)
}
