package parity

import (
	"math"

	"github.com/halogo/halogo/stencil"
)

// awkward is a shape whose rows fill neither a vector of lanes nor a warp.
var awkward = []int{7, 11, 37}

func vectorChecks[T stencil.Number]() []check {
	type vector = *stencil.Field[T]
	type scalar = *stencil.Scalar[T]
	onVectors := func(kernel string, limit float64, f func(z, x, y vector, a scalar) error) check {
		return newCheck[T](kernel, limit, func(t *trial) {
			g := t.grid(awkward)
			z := field[T](t, g)
			do(f(z, field[T](t, g), field[T](t, g), randomScalar[T](t, g)))
			keepField(t, z)
		})
	}
	onScalars := func(kernel string, limit float64, f func(s, a, b scalar) error) check {
		return newCheck[T](kernel, limit, func(t *trial) {
			g := t.grid(awkward)
			s := randomScalar[T](t, g)
			do(f(s, randomScalar[T](t, g), randomScalar[T](t, g)))
			keep(t, get(s.Value()))
		})
	}
	checks := []check{
		onVectors("vector_fill", equal, func(z, _, _ vector, a scalar) error { return stencil.SetAll(z, a) }),
		onVectors("vector_copy", equal, func(z, x, _ vector, _ scalar) error { return stencil.Copy(z, x) }),
		onVectors("vector_conj", equal, func(z, x, _ vector, _ scalar) error { return stencil.Conj(z, x) }),
		onVectors("vector_scale", pointwise, func(z, x, _ vector, a scalar) error { return stencil.Scale(z, a, x) }),
		onVectors("vector_axpy", pointwise, func(z, x, _ vector, a scalar) error { return stencil.Axpy(z, a, x) }),
		onVectors("vector_axpby", pointwise, func(z, x, _ vector, a scalar) error { return stencil.Axpby(z, a, x, -0.7) }),
		onVectors("vector_multiply", pointwise, func(z, x, y vector, _ scalar) error { return stencil.Multiply(z, x, y) }),
		onVectors("vector_divide", pointwise, func(z, x, y vector, _ scalar) error {
			do(y.Fill(func(i []int) T { return narrow[T](complex(1+0.3*float64(i[0]+i[2]), 0.7*float64(i[1]))) })) // a huge quotient would hide the rest
			return stencil.Divide(z, x, y)
		}),
		onScalars("scalar_set", equal, func(s, _, _ scalar) error { return s.Set(narrow[T](0.3 - 0.7i)) }),
		onScalars("scalar_sum", equal, scalar.Add),
		onScalars("scalar_difference", equal, scalar.Sub),
		onScalars("scalar_product", pointwise, scalar.Mul),
		onScalars("scalar_quotient", pointwise, scalar.Div),
		newCheck[T]("copy_box copy_boxes", equal, ghosts[T]),
	}

	norm := func(order float64) func(*trial, vector, vector) {
		return func(t *trial, x, _ vector) { keep(t, get(stencil.Norm(x, order))) }
	}
	for _, sum := range []struct {
		kernel string
		take   func(t *trial, x, y vector)
	}{
		{"vector_inner", func(t *trial, x, y vector) { keep(t, get(stencil.Inner(x, y))) }},
		{"vector_norm1", norm(1)}, {"vector_norm2", norm(2)}, {"vector_norm_inf", norm(math.Inf(1))},
	} {
		on := func(options ...stencil.GridOption) func(*trial) {
			return func(t *trial) {
				g := t.grid(awkward, options...)
				sum.take(t, field[T](t, g), field[T](t, g))
			}
		}
		checks = append(checks, newCheck[T](sum.kernel, summed, on()), newCheck[T](sum.kernel, equal, on(stencil.Reproducible())))
	}
	return checks
}

func randomScalar[T stencil.Number](t *trial, g *stencil.Grid) *stencil.Scalar[T] {
	s := get(stencil.NewScalar[T](g))
	do(s.Set(number[T](t)))
	return s
}

// ghosts lays a field out anew, fills ghosts that wrap and mirror, and adds them back.
func ghosts[T stencil.Number](t *trial) {
	f := field[T](t, t.grid(awkward, stencil.Periodic(1)), stencil.Edges(2, stencil.AntiMirror, stencil.Mirror))
	e := get(stencil.NewExchange(stencil.Halo{Pads: []int{1, 2, 3}, Corners: true}, f))
	do(e.Run())
	values := make([]T, e.Box().Len())
	do(f.ReadLocal(e.Box(), values))
	keep(t, values...)
	do(e.Accumulate())
	keepField(t, f)
}
