package fd_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// The cases and their figures are from Devito (github.com/devitocodes/devito, commit 436199c1, MIT).

// elasticShot is examples/seismic/tutorials/06_elastic.ipynb at order 2. It returns vx's last two levels, on rank 0.
func elasticShot(t *testing.T, job *bind.Job, steps int) []float32 {
	const h, dt = 7.5, 1.178511301977579
	grid := global{shape: []int{201, 201}}.grid(t, job, stencil.Spacing(h))
	on := func(axes ...int) *stencil.Field[float32] {
		return must.Get(stencil.NewField[float32](grid, stencil.Staggered(axes...)))
	}
	vx := on(0)
	step := must.Get(fd.Compile(grid, `
		next(vx) = vx + dt/rho*(dx(sxx, 2) + dz(sxz, 2))
		vz += dt/rho*(dx(sxz, 2) + dz(szz, 2))
		div := dx(next(vx), 2) + dz(vz, 2)
		a := pow(pi*0.01*(t - 100), 2)
		source := where(x == 750 && z == 750, (1 - 2*a)*exp(-a), 0)
		sxx += dt*(lambda*div + 2*mu*dx(next(vx), 2)) + source
		szz += dt*(lambda*div + 2*mu*dz(vz, 2)) + source
		sxz += dt*mu*(dz(next(vx), 2) + dx(vz, 2))`,
		fd.Names{"vx": vx, "vz": on(1), "sxx": on(), "szz": on(), "sxz": on(0, 1), "dt": dt, "rho": 1.8, "mu": 1.8, "lambda": 3.6},
		fd.WithClock(&fd.Clock{Dt: dt})))
	must.OK(t, step.Repeat(steps))
	return append(must.Get(vx.Gather(grid.Bounds())), must.Get(vx.Prev().Gather(grid.Bounds()))...)
}

func devitoElastic(t *testing.T, job *bind.Job) {
	if onSimulator(job) {
		const steps = 12
		agree(t, job, "vx", elasticShot(t, job, steps), widened(elasticShot(t, &bind.Job{World: job.World}, steps)), 10*rounding[float32]())
		return
	}
	squares := 0.0
	for _, v := range widened(elasticShot(t, job, 255)) {
		squares += v * v
	}
	if norm := math.Sqrt(squares); job.World.Rank() == 0 && !(math.Abs(norm-0.6285093) <= 1e-4) {
		t.Fatalf("the norm of vx is %v, want 0.6285093", norm)
	}
}

// devitoWeights finds the weights of Devito's FAQ and notebooks in the response to an impulse.
func devitoWeights(t *testing.T, job *bind.Job) {
	g := global{shape: []int{9}}.like(func(p []int) float64 { return truth(p[0] == 4) })
	grid := g.grid(t, job)
	names := fd.Names{"u": field[float64](t, grid, g)}
	want := map[string][]float64{ // for the offsets 4 down to -4
		"a": {0, 0, -0.0833333333, 0.666666667, 0, -0.666666667, 0.0833333333, 0, 0},
		"b": {-0.00357142857, 0.0380952381, -0.2, 0.8, 0, -0.8, 0.2, -0.0380952381, 0.00357142857},
		"c": {0, 0, -0.0833333333, 1.33333333, -2.5, 1.33333333, -0.0833333333, 0, 0},
	}
	order := []string{"a", "b", "c"}
	for _, name := range order {
		names[name] = field[float64](t, grid, g)
	}
	must.OK(t, must.Get(fd.Compile(grid, "a = dx(u, 4); b = dx(u, 8); c = dxx(u, 4)", names)).Run())
	for _, name := range order {
		for i, got := range must.Get(names[name].(*stencil.Field[float64]).Gather(grid.Bounds())) {
			if w := want[name][i]; !(math.Abs(got-w) <= 1e-8*math.Abs(w)) {
				t.Fatalf("%s has the weight %v at offset %d, want %v", name, got, 4-i, w)
			}
		}
	}
}
