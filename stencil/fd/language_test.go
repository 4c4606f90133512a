package fd_test

import (
	"math"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// TestLanguage is one suite, so that its cases share their MPI jobs.
func TestLanguage(t *testing.T) {
	suite := []struct {
		name string
		run  func(*testing.T, *bind.Job)
	}{
		{"RandomSystems", randomSystems},
		{"DevitoElastic", devitoElastic},
		{"DevitoWeights", devitoWeights},
		{"DerivativesAreExactOnPolynomials", polynomials},
		{"MovedFieldsAndProfilesKeepTheOrder", movedDerivatives},
		{"StaggeredMirrorsMatchAnUnfoldedGrid", staggeredMirrors},
		{"Reductions", reductions},
		{"OnlyIndependentUpdatesFuse", fusion},
		{"RegionMissesRanks", smallRegion},
		{"LeapfrogRetracesItsSteps", leapfrog},
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.ShareOnRanks(job, suite) {
			if !t.Run(c.name, func(t *testing.T) { c.run(t, job) }) && job.World.Size() > 1 {
				return // the other ranks are no longer in step
			}
		}
		if job.World.Size() > 1 {
			t.Run("RanksWithDifferentEquationsGetAnError", func(t *testing.T) { differentEquations(t, job) })
		}
	}, 4)
}

func onSimulator(job *bind.Job) bool { return job.Device != nil && job.Device.Properties().Simulated }

func reductions(t *testing.T, job *bind.Job) {
	g := global{shape: []int{9, 11}}
	g = g.like(func(p []int) float64 { return -math.Exp(20 * scrambled(1)(p)) }) // all negative, and their sum rounds
	box := stencil.Box{Lo: []int{1, 2}, Hi: []int{3, 5}}
	sum, part, most, least := 0.0, 0.0, math.Inf(-1), math.Inf(1)
	g.like(func(p []int) float64 {
		if sum += g.at(p); inBox(box, p) {
			part, most, least = part+g.at(p), max(most, g.at(p)), min(least, -g.at(p))
		}
		return 0
	})
	// run returns the scalars, with a NaN at an index if one is given.
	run := func(job *bind.Job, nan ...int) (results []float64) {
		grid := g.grid(t, job, stencil.Reproducible())
		u, v := field[float64](t, grid, g), field[float64](t, grid, g)
		names := fd.Names{"u": u, "v": v, "box": box}
		order := []string{"all", "part", "most", "least", "share"}
		for _, name := range order {
			names[name] = must.Get(stencil.NewScalar[float64](grid))
		}
		if nan != nil {
			must.OK(t, u.Set(stencil.Box{Lo: nan, Hi: []int{nan[0] + 1, nan[1] + 1}}, []float64{math.NaN()}))
		}
		must.OK(t, must.Get(fd.Compile(grid, `
			all = sum(u); part = sum(u, box); most = max(u, box); least = min(-u, box)
			v = u/all
			share = sum(v)`, names)).Run())
		for _, name := range order {
			results = append(results, must.Get(names[name].(*stencil.Scalar[float64]).Value()))
		}
		return results
	}
	nan := math.NaN()
	for _, c := range []struct {
		nan  []int
		want []float64
	}{
		{nil, []float64{sum, part, most, least, 1}},
		{[]int{8, 10}, []float64{nan, part, most, least, nan}},
		{[]int{2, 3}, []float64{nan, nan, nan, nan, nan}},
	} {
		for i, got := range run(job, c.nan...) {
			if want := c.want[i]; math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > rounding[float64]()*math.Abs(want) {
				t.Fatalf("with a NaN at %v, scalar %d is %v, want %v", c.nan, i, got, want)
			}
		}
	}
	sameBits(t, "against one rank's CPU", run(job), run(&bind.Job{World: eachAlone(t, job).World}))
}

func fusion(t *testing.T, job *bind.Job) {
	g := global{shape: []int{12}}.like(scrambled(1))
	for _, c := range []struct {
		text    string
		kernels int
		b       func(p []int) float64
	}{
		{"a = at(u, 1); b = at(u, 1) + a", 1, func(p []int) float64 { return 2 * g.at(p, 1) }},
		{"a = 2*u; b = at(a, 1)", 2, func(p []int) float64 { return 2 * g.at(p, 1) }},
		{"b = at(a, 1); a = 2*u", 2, func(p []int) float64 { return g.at(p, 1) }},
	} {
		grid := g.grid(t, job)
		b := field[float64](t, grid, g)
		step := must.Get(fd.Compile(grid, c.text, fd.Names{"u": field[float64](t, grid, g), "a": field[float64](t, grid, g), "b": b}))
		if n := strings.Count(step.Source(), "__global__"); n != c.kernels {
			t.Fatalf("the source of %q has %d kernels, want %d", c.text, n, c.kernels)
		}
		must.OK(t, step.Run())
		agreeField(t, job, c.text, b, g.like(c.b), 0)
		if job.Device != nil && job.World.Size() == 1 {
			before := job.Device.Counters().Launches
			must.OK(t, step.Run())
			if n := job.Device.Counters().Launches - before; n != int64(c.kernels) {
				t.Fatalf("%q takes %d launches, want %d", c.text, n, c.kernels)
			}
		}
	}
}

// smallRegion has a box on one rank, whose neighbours are on the others.
func smallRegion(t *testing.T, job *bind.Job) {
	g, box := global{shape: []int{12}}.like(scrambled(1)), stencil.Box{Lo: []int{3}, Hi: []int{5}}
	grid := g.grid(t, job)
	u, v := field[float64](t, grid, g), field[float64](t, grid, g)
	must.OK(t, must.Get(fd.Compile(grid, "v[box] = at(u, 5); next(u)[box] = at(u, -2)", fd.Names{"u": u, "v": v, "box": box})).Run())
	agreeField(t, job, "v", v, g.like(func(p []int) float64 { return g.at(p, 5*int(truth(inBox(box, p)))) }), 0)
	agreeField(t, job, "u", u, g.like(func(p []int) float64 { return g.at(p, -2*int(truth(inBox(box, p)))) }), 0)
}

// leapfrog computes with whole numbers, so the way back is exact.
func leapfrog(t *testing.T, job *bind.Job) {
	const steps = 7
	zero := global{shape: []int{13}}
	start := zero.like(func(p []int) float64 { return math.Floor(9 * scrambled(1)(p)) })
	grid, clock := start.grid(t, job), &fd.Clock{Start: 3, Dt: 2}
	u := field[float64](t, grid, start)
	step := must.Get(fd.Compile(grid, "next(u) = 2*u - prev(u) + laplace(u, 2) + t*x", fd.Names{"u": u}, fd.WithClock(clock)))
	turn := must.Get(fd.Compile(grid, "next(u) = prev(u)", fd.Names{"u": u}))

	levels := []global{zero.like(func([]int) float64 { return 0 }), start}
	for n := range steps {
		levels = append(levels, zero.like(func(p []int) float64 {
			return levels[n+1].at(p, -1) + levels[n+1].at(p, 1) - levels[n].at(p) + float64((3+2*n)*p[0])
		}))
	}
	must.OK(t, step.Repeat(steps))
	agreeField(t, job, "forward", u, levels[steps+1], 0)
	must.OK(t, turn.Run())
	clock.Step, clock.Backward = clock.Step-1, true
	for n := steps - 1; n >= 0; n-- {
		if clock.Step != n {
			t.Fatalf("the clock is at step %d, want %d", clock.Step, n)
		}
		agreeField(t, job, "backward", u, levels[n+1], 0)
		must.OK(t, step.Run())
	}
	agreeField(t, job, "before the start", u, levels[0], 0)
}

func differentEquations(t *testing.T, job *bind.Job) {
	g := global{shape: []int{12}}
	grid := g.grid(t, job)
	names := fd.Names{"u": field[float64](t, grid, g), "v": field[float64](t, grid, g), "narrow": field[float32](t, grid, g), "s": must.Get(stencil.NewScalar[float64](grid))}
	for _, c := range [][3]string{
		{"v = at(u, 1)", "v = at(u, 2)", "different steps"},
		{"v = at(u, 1)", "v = at(u, -1)", "different steps"},
		{"v = 2*u", "v = 3*u", "different steps"},
		{"v = sin(u)", "v = cos(u)", "different steps"},
		{"u = 1", "narrow = 1", "different steps"},
		{"s = sum(u); v = at(u, 1)*s", "s = sum(u); v = at(u, 1)", "different steps"}, // the sum and the exchange change places
		{"next(u) = prev(u); v = at(next(u), 1) + prev(u)", "next(u) = prev(u); v = at(next(u), 1) + u", "different steps"},
		{"v = u", "v = w", "w is unknown"},
	} {
		must.Say(t, must.Err(fd.Compile(grid, c[job.World.Rank()/3], names)), c[2])
	}
}
