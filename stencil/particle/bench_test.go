package particle_test

import (
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

// BenchmarkAStepOfOneParticle shows what calls cost beside their kernels.
func BenchmarkAStepOfOneParticle(b *testing.B) {
	basis := must.Get(spline.Uniform(4, 1, spline.Periodic()))
	d := must.Get(spline.NewDomain(testjob.CPU(b), []*spline.Basis{basis, basis, basis}))
	defer func() { must.OK(b, d.Close()) }()
	zero := func(kind spline.Kind) *spline.Function { return must.Get(must.Get(d.NewSpace(kind)).NewFunction()) }
	rho, names := zero(spline.H1), particle.Names{"E": zero(spline.Hcurl), "B": zero(spline.Hdiv), "dt": 0.01}
	set := must.Get(d.NewParticles(particle.Vector("vel", 3)))
	must.OK(b, set.Add(1, "s = 0.3", nil))
	for b.Loop() {
		must.OK(b, set.Push("vel += dt*(E + cross(vel, B)); s += dt*vel", names), set.Deposit(rho, "v", nil))
	}
}
