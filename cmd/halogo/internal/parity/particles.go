package parity

import (
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

func particleChecks() []check {
	const push = "w += dy(f); s += vec(uniform()/4, 3*w, w)"
	return []check{
		newCheck[float64]("particle_push particle_locate particle_keys particle_bounds particle_move particle_values particle_sum", equal, func(t *trial) {
			set, f := randomParticles(t)
			do(set.Push(push, particle.Names{"f": f}))
			keep(t, get(set.Evaluate("s", nil))...)
			keep(t, get(set.Sum("w", nil)))
		}),
		newCheck[float64]("particle_deposit particle_largest particle_factors particle_collect", equal, func(t *trial) {
			set, f := randomParticles(t)
			do(set.Deposit(f, "w*v + dz(v)", nil))
			keepField(t, f.Block[0])
		}),
	}
}

// randomParticles returns more than one row of a kernel's, and a function of their domain.
func randomParticles(t *trial) (*particle.Set, *spline.Function) {
	const count = 4321
	d, f := randomSpline(t)
	set := get(d.NewParticles(particle.Scalars("w"),
		particle.Walls(0, particle.Leave(), particle.Leave()), particle.Walls(2, particle.Reflect("w"), particle.Reflect("w"))))
	do(set.Insert(map[string][]float64{"s": positions(t, 3*count), "w": numbers[float64](t, count)}))
	return set, f
}
