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
		newCheck[T]("update blocked", equal, func(t *trial) {
			g := t.grid(awkward, stencil.Spacing(3, 4, 5))
			u := field[T](t, g, stencil.Staggered(1),
				stencil.Edges(0, stencil.Dirichlet("y*z/1000"), stencil.Outflow),
				stencil.Edges(1, stencil.Neumann(0.25), stencil.Robin(1, 2, 0.5)),
				stencil.Edges(2, stencil.Clamp, stencil.HalfCell(stencil.Dirichlet(1))))
			names := fd.Names{"u": u, "k": field[T](t, g)}
			do(get(fd.Compile(g, "next(u) = u + div(k*grad(u))", names, fd.StepsPerPass(2))).Repeat(3))
			keepField(t, u)
		}),
		newCheck[T]("update", equal, func(t *trial) {
			depths := make([]float64, awkward[2])
			for i := range depths {
				depths[i] = float64(i*(i+40)) / 32
			}
			g := t.grid(awkward, stencil.Periodic(0), stencil.Coordinates(2, depths))
			u, dt := field[T](t, g), get(stencil.NewScalar[T](g))
			const burgers = "dt = 0.1/max(abs(u)); for range ssprk3(dt) { ddt(u) = dzz(u) - u*upwind(dz(u, 3), u) }"
			do(get(fd.Compile(g, burgers, fd.Names{"u": u, "dt": dt})).Repeat(2))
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
		newCheck[T]("inject_row", equal, func(t *trial) {
			g := t.grid(awkward)
			u := field[T](t, g)
			sources := get(fd.NewSourcesWith(fd.Weighting{Sinc: 2}, u, field[T](t, g), positions...))
			do(sources.Load(numbers[T](t, 2*len(positions)), 1, 2))
			do(get(fd.Compile(g, "u = u/2", fd.Names{"u": u}, fd.Play(sources))).Repeat(4))
			keepField(t, u)
		}),
		newCheck[T]("sample", equal, func(t *trial) {
			r := get(fd.NewReceivers(field[T](t, t.grid(awkward)), positions...))
			do(r.Record())
			keep(t, get(r.Traces())...)
		}),
	}
}

func complexEquationCheck() check {
	return newCheck[complex128]("update imaginary_sum", equal, func(t *trial) {
		g := t.grid(awkward)
		psi := field[complex128](t, g, stencil.Edges(1, stencil.Dirichlet("1i"), stencil.Mirror))
		s := get(stencil.NewScalar[complex128](g))
		names := fd.Names{"psi": psi, "v": field[float64](t, g), "s": s}
		do(get(fd.Compile(g, "next(psi) = psi + 0.1i*(laplace(psi) - v*psi); s = sum(next(psi))", names)).Run())
		keepField(t, psi)
		keep(t, get(s.Value()))
	})
}
