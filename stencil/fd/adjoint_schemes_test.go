package fd_test

import (
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// scheme builds a subject by names.
type scheme struct {
	*subject
	t       *testing.T
	names   fd.Names
	clock   *fd.Clock
	options []fd.Option
}

func newScheme(t *testing.T, job *bind.Job, shape []int, steps int, options ...stencil.GridOption) *scheme {
	s := &scheme{subject: &subject{steps: steps}, t: t, names: fd.Names{}, clock: &fd.Clock{Dt: 0.1}}
	s.grid = must.Get(stencil.NewGrid(job, shape, append(options, stencil.Reproducible())...))
	s.options = []fd.Option{fd.WithClock(s.clock)}
	return s
}

// field adds one with random values from low to high.
func (s *scheme) field(name string, low, high float64, options ...stencil.FieldOption) *stencil.Field[float64] {
	random := scrambled(len(s.names))
	f := filled(s.t, s.grid, func(p []int) float64 { return low + (high-low)*random(p)*random(p) }, options...)
	s.names[name], s.fields = f, append(s.fields, subjectField{Field: f, options: options})
	return f
}

func (s *scheme) profile(name string, axis int, options ...stencil.FieldOption) {
	p := subjectProfile{must.Get(stencil.NewProfile[float64](s.grid, axis, options...)), s.grid.Shape()[axis], nil}
	p.value = func(i int) float64 { return 0.1 + profileValue(axis, i)/4 }
	must.OK(s.t, p.Fill(p.value))
	s.names[name], s.profiles = p.Profile, append(s.profiles, p)
}

func (s *scheme) scalar(name string, value float64) {
	c := scalar(s.t, s.grid, value)
	s.names[name], s.scalars = c, append(s.scalars, c)
}

// shoot adds sources, whose amplitudes a function gives or Play takes, and receivers.
func (s *scheme) shoot(sources *fd.Sources[float64], count int, play bool, receivers *fd.Receivers[float64], every int) {
	s.sources, s.receivers, s.loads, s.amplitudes = sources, receivers, play, noise(7, count*s.steps)
	inject := fd.Inject(sources, func(amplitudes []float64) { copy(amplitudes, s.amplitudes[count*(s.clock.Step-1):]) })
	if play {
		must.OK(s.t, sources.Load(s.amplitudes, 1, 1))
		inject = fd.Play(sources)
	}
	s.options = append(s.options, inject, fd.Record(receivers, every))
}

func (s *scheme) compile(equations string) *subject {
	s.step = must.Get(fd.Compile(s.grid, equations, s.names, s.options...))
	return s.subject
}

func acousticScheme(t *testing.T, job *bind.Job) *subject {
	s := newScheme(t, job, []int{19, 14}, 9)
	u, c := s.field("u", -1, 1, stencil.Edges(1, stencil.AntiMirror, stencil.Mirror)), s.field("c", 0.1, 0.2)
	s.profile("ex", 0)
	sources := must.Get(fd.NewSourcesWith(fd.Weighting{Sinc: 3}, u, c, []float64{6.3, 1.2}, []float64{7, 13}))
	s.shoot(sources, 2, false, must.Get(fd.NewReceivers(u, []float64{6.5, 0.5}, []float64{12.1, 12.9}, []float64{1, 4})), 2)
	return s.compile("next(u) = u + (u - prev(u) + c*laplace(u, 8))/(1 + c*ex)")
}

func towedScheme(t *testing.T, job *bind.Job) *subject {
	s := newScheme(t, job, []int{15, 8}, 7, stencil.Periodic(1))
	u, c := s.field("u", -1, 1), s.field("c", 0.1, 0.2)
	s.field("b", 0.5, 1)
	sources, receivers := must.Get(fd.NewSources(u, c, []float64{2.2, 7.5})), must.Get(fd.NewReceivers(u, []float64{1, 3.5}))
	s.shoot(sources, 1, true, receivers, 1)
	drift := func(positions [][]float64) { positions[0][0] += 1.3 }
	s.options = append(s.options, fd.Tow(sources, drift), fd.Tow(receivers, drift))
	return s.compile("next(u) = 2*u - prev(u) + c*(dx(b*dx(u, 4), 4) + dy(b*dy(u, 4), 4))*cos(t)")
}

func elasticScheme(t *testing.T, job *bind.Job) *subject {
	s := newScheme(t, job, []int{12, 11}, 6)
	even, odd := stencil.Edges(1, stencil.Mirror, stencil.Mirror), stencil.Edges(1, stencil.AntiMirror, stencil.AntiMirror)
	s.field("vx", -1, 1, stencil.Staggered(0), even)
	vz := s.field("vz", -1, 1, stencil.Staggered(1), even)
	s.field("sxx", -1, 1, odd)
	szz := s.field("szz", -1, 1, odd)
	s.field("sxz", -1, 1, stencil.Staggered(0, 1), odd)
	s.field("rho", 1, 2)
	s.field("lambda", 0.5, 1)
	s.field("mu", 0.5, 1)
	s.shoot(must.Get(fd.NewSources(szz, nil, []float64{4.4, 2.5})), 1, false, must.Get(fd.NewReceivers(vz, []float64{7.7, 9.9})), 1)
	return s.compile(`
		vx += 0.2/rho*(dx(sxx, 4) + dz(sxz, 4))
		vz += 0.2/rho*(dx(sxz, 4) + dz(szz, 4))
		sxx += 0.2*((lambda + 2*mu)*dx(vx, 4) + lambda*dz(vz, 4))
		szz += 0.2*((lambda + 2*mu)*dz(vz, 4) + lambda*dx(vx, 4))
		sxz += 0.2*mu*(dz(vx, 4) + dx(vz, 4))`)
}

func ttiScheme(t *testing.T, job *bind.Job) *subject {
	s := newScheme(t, job, []int{10, 9, 11}, 4)
	top := stencil.Edges(2, stencil.AntiMirror, stencil.Zero)
	s.field("p", -1, 1, top)
	s.field("q", -1, 1, top)
	for _, name := range []string{"nx", "ny", "nz", "e", "d", "c"} {
		s.field(name, 0.1, 0.4, both(0, stencil.Clamp), both(1, stencil.Clamp), both(2, stencil.Clamp))
	}
	return s.compile(`
		along := func(f) { return nx*dx(f, 4) + ny*dy(f, 4) + nz*dz(f, 4) }
		twice := func(f) { g := along(f); return dx(nx*g, 4) + dy(ny*g, 4) + dz(nz*g, 4) }
		hp := laplace(p, 8) - twice(p)
		hq := twice(q)
		next(p) = 2*p - prev(p) + c*(e*hp + d*hq)
		next(q) = 2*q - prev(q) + c*(d*hp + hq)`)
}

func burgersScheme(t *testing.T, job *bind.Job) *subject {
	s := newScheme(t, job, []int{31}, 5)
	s.options = nil
	s.field("u", -0.4, 1, stencil.Edges(0, stencil.Dirichlet("inflow*cos(t)"), stencil.Robin(1, "slip", 0.3)))
	for _, name := range []string{"nu", "inflow", "slip", "t", "dt", "cost"} {
		s.scalar(name, 0.2)
	}
	return s.compile(`
		dt = 0.4/max(abs(u))
		for range rk4(dt) {
			ddt(u) = -u*upwind(dx(u, 3), u) + nu*dxx(u)
		}
		cost += dt*sum(pow(next(u) - sin(x), 2))`)
}

// diffusionScheme has coefficients that are mirrored in the walls, among them a staggered one and a profile.
func diffusionScheme(t *testing.T, job *bind.Job) *subject {
	s := newScheme(t, job, []int{9, 8}, 4)
	s.field("u", 0, 1, both(0, stencil.Neumann(0.3)), stencil.Edges(1, stencil.HalfCell(stencil.Dirichlet(1)), stencil.Outflow))
	s.field("k", 0.1, 0.3)
	s.field("m", 0.1, 0.3, stencil.Staggered(0))
	s.profile("r", 0)
	return s.compile("next(u) = u + div(k*(1 + u*u)*grad(u))/4 + div(m*r*grad(u))")
}

func schemeDerivatives(t *testing.T, job *bind.Job) {
	for _, c := range affordable(job, []struct {
		name string
		open func(*testing.T, *bind.Job) *subject
	}{
		{"Acoustic", acousticScheme}, {"Towed", towedScheme}, {"Elastic", elasticScheme},
		{"TTI", ttiScheme}, {"Burgers", burgersScheme}, {"Diffusion", diffusionScheme},
	}, 6) {
		passed := t.Run(c.name, func(t *testing.T) {
			checkDerivatives(t, job, c.name, 1e-5, func(job *bind.Job) *subject { return c.open(t, job) })
		})
		if !passed && job.World.Size() > 1 {
			return // the other ranks are no longer in step
		}
	}
}
