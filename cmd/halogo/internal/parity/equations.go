package parity

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func equationChecks[T stencil.Real]() []check {
	// The first two share points, and the last lies on one.
	positions := [][]float64{{2.3, 4.6, 17.2}, {2.9, 5.1, 17.7}, {5.5, 0.25, 35.5}, {3, 9, 1}}
	return []check{
		newCheck[T]("update", equal, func(t *trial) {
			g := t.grid(awkward, stencil.Periodic(2), stencil.Spacing(3, 4, 5))
			u := field[T](t, g, stencil.Edges(1, stencil.AntiMirror, stencil.Mirror))
			step := get(fd.Compile(g, "next(u) = 2*u - prev(u) + c*laplace(u, 8)", fd.Names{"u": u, "c": field[T](t, g)}))
			do(step.Run())
			do(step.Run())
			keepField(t, u)
		}),
		newCheck[T]("blocked", equal, func(t *trial) {
			g := t.grid(awkward, stencil.Periodic(2))
			u := field[T](t, g, stencil.Edges(1, stencil.AntiMirror, stencil.Mirror))
			do(get(fd.Compile(g, "next(u) = u + laplace(u, 2)/8", fd.Names{"u": u}, fd.StepsPerPass(3))).Repeat(4))
			keepField(t, u)
		}),
		newCheck[T]("equation_sum equation_max equation_min", equal, func(t *trial) {
			g := t.grid(awkward)
			u, s := field[T](t, g), get(stencil.NewScalar[T](g))
			do(get(fd.Compile(g, "s = max(u); u /= s; s = min(u); u -= s; s = sum(u); u /= s", fd.Names{"u": u, "s": s})).Run())
			keepField(t, u)
		}),
		newCheck[T]("inject", equal, func(t *trial) {
			g := t.grid(awkward)
			u := field[T](t, g)
			do(get(fd.NewSources(u, field[T](t, g), positions...)).Add(numbers[T](t, len(positions))...))
			keepField(t, u)
		}),
		newCheck[T]("sample", equal, func(t *trial) {
			r := get(fd.NewReceivers(field[T](t, t.grid(awkward)), positions...))
			do(r.Record())
			keep(t, get(r.Traces())...)
		}),
	}
}
