package fd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func TestWeightsOfPoints(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		t.Run("Transposes", func(t *testing.T) { transposes(t, job) })
		t.Run("Waves", func(t *testing.T) { sincOnWaves(t, job) })
		t.Run("Polynomials", func(t *testing.T) { sincOnPolynomials(t, job) })
		t.Run("Images", func(t *testing.T) { sincImages(t, job) })
	}, 3)
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

// readings returns, on rank 0, what new receivers read.
func readings(t *testing.T, w fd.Weighting, u *stencil.Field[float64], positions [][]float64) []float64 {
	t.Helper()
	r := must.Get(fd.NewReceiversWith(w, u, positions...))
	must.OK(t, r.Record())
	defer func() { must.OK(t, r.Close()) }()
	return must.Get(r.Traces())
}

// transposes compares (receivers of u)·a with u·(sources of a), for fields that meet no boundary condition.
func transposes(t *testing.T, job *bind.Job) {
	g := global{shape: []int{9, 3}, periodic: map[int]bool{1: true}}.like(scrambled(1))
	walls := []stencil.Boundary{
		stencil.Zero, stencil.Mirror, stencil.AntiMirror, stencil.Clamp, stencil.Dirichlet(0),
		stencil.HalfCell(stencil.AntiMirror), stencil.HalfCell(stencil.Clamp),
		stencil.Outflow, stencil.Dirichlet(2), stencil.Neumann(1), stencil.Robin(1, 2, 3), // these have formulas
	}
	random := rand.New(rand.NewPCG(1, 2))
	stretched := stencil.Coordinates(0, []float64{0, 1, 1.8, 2.5, 3.5, 4.7, 6, 7, 8})
	for _, grid := range []*stencil.Grid{g.grid(t, job), g.grid(t, job, stretched)} {
		for n := range 4 * len(walls) {
			wall, staggered, w := n/4, n%2 == 1, fd.Weighting{Sinc: []int{0, 4}[n/2%2]}
			options, margin := []stencil.FieldOption{stencil.Edges(0, walls[wall], walls[wall])}, 0.0
			if staggered {
				options = append(options, stencil.Staggered(0, 1))
			}
			u := must.Get(stencil.NewField[float64](grid, options...))
			v := must.Get(stencil.NewField[float64](grid, options...))
			if staggered && wall >= 7 {
				margin = 0.5
				must.Say(t, must.Err(fd.NewSourcesWith(w, v, nil, []float64{0.25, 0})), "must move inwards")
			}
			var positions [][]float64
			var amplitudes []float64
			for i := range 25 {
				positions = append(positions, []float64{margin + (8-2*margin)*float64(i)/24, 3 * random.Float64()})
				amplitudes = append(amplitudes, random.Float64())
			}
			fill(t, u, g)
			sources := must.Get(fd.NewSourcesWith(w, v, nil, positions...))
			receivers := must.Get(fd.ReceiversAt(u, sources))
			must.OK(t, sources.Add(amplitudes...), receivers.Record())
			read, spread := readings(t, w, u, positions), must.Get(v.Gather(grid.Bounds()))
			what := fmt.Sprint("case ", n)
			agree(t, job, what+": receivers from weights", must.Get(receivers.Traces()), read, 0)
			if left, right := dot(read, amplitudes), dot(spread, g.values); math.Abs(left-right) > 1e-14*left {
				t.Errorf("%s: the products are %v and %v", what, left, right)
			}
			must.OK(t, stencil.SetAll(v, 0), must.Get(fd.SourcesAt(v, receivers)).Add(amplitudes...))
			agree(t, job, what+": sources from weights", must.Get(v.Gather(grid.Bounds())), spread, 0)
		}
	}
}

// sincOnWaves reads waves of four to five points a wavelength, up to the walls and across the seam.
func sincOnWaves(t *testing.T, job *bind.Job) {
	const n = 13
	for _, c := range []struct {
		name        string
		edge        stencil.Boundary
		first, last float64 // the walls
		wave        func(float64) float64
		staggers    []int
	}{
		{"periodic", nil, 0, n, func(phase float64) float64 { return math.Sin(phase + 1) }, []int{0, 1}},
		{"mirror", stencil.Mirror, 0, n - 1, math.Cos, []int{0, 1}},
		{"anti-mirror", stencil.AntiMirror, 0, n - 1, math.Sin, []int{0, 1}},
		{"half mirror", stencil.HalfCell(stencil.Mirror), -0.5, n - 0.5, math.Cos, []int{0}},
		{"half Dirichlet", stencil.HalfCell(stencil.Dirichlet(0)), -0.5, n - 0.5, math.Sin, []int{0, 1}},
	} {
		g := global{shape: []int{n}, periodic: map[int]bool{0: c.edge == nil}}
		wave := func(x float64) float64 { return c.wave(6 * math.Pi * (x - c.first) / (c.last - c.first)) }
		var positions [][]float64
		var want []float64
		for i := range 101 {
			x := c.first + (c.last-c.first)*float64(i)/100
			positions, want = append(positions, []float64{x}), append(want, wave(x))
		}
		for _, stagger := range c.staggers {
			options := []stencil.FieldOption{stencil.Staggered([]int{0}[:stagger]...)}
			if c.edge != nil {
				options = append(options, stencil.Edges(0, c.edge, c.edge))
			}
			u := must.Get(stencil.NewField[float64](g.grid(t, job), options...))
			must.OK(t, u.Fill(func(p []int) float64 { return wave(float64(p[0]) + float64(stagger)/2) }))
			for radius, bound := range []float64{0.3, 0, 2.4e-2, 5e-3, 1.4e-3, 2.5e-4, 5e-5, 1e-5, 2.2e-6} {
				if radius == 1 {
					continue
				}
				worst := 0.0
				for i, got := range readings(t, fd.Weighting{Sinc: radius}, u, positions) {
					worst = max(worst, math.Abs(got-want[i]))
				}
				if !(worst <= bound) || radius == 0 && job.World.Rank() == 0 && worst < 0.2 {
					t.Errorf("%s, stagger %d, radius %d: the error is %.2g, want about %g",
						c.name, stagger, radius, worst, bound)
				}
			}
		}
	}
}

// sincOnPolynomials covers the places that have no sinc: beside a wall that does not reflect, and on a stretched axis.
func sincOnPolynomials(t *testing.T, job *bind.Job) {
	g := global{shape: []int{10}}
	check := func(what string, u *stencil.Field[float64], at []float64, f func(float64) float64, xs ...float64) {
		must.OK(t, u.Fill(func(p []int) float64 { return f(at[p[0]]) }))
		var positions [][]float64
		var want []float64
		for _, x := range xs {
			positions, want = append(positions, []float64{x}), append(want, f(x))
		}
		agree(t, job, what, readings(t, fd.Weighting{Sinc: 4}, u, positions), want, 1e-14)
	}
	power := func(n float64) func(float64) float64 {
		return func(x float64) float64 { return 1 + math.Pow(x/9, n) }
	}
	even := []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}
	for _, wall := range []stencil.Boundary{stencil.Zero, stencil.Clamp, stencil.Outflow, stencil.Neumann(1)} {
		u := must.Get(stencil.NewField[float64](g.grid(t, job), stencil.Edges(0, wall, wall)))
		check("a line in the end cells", u, even, power(1), 0, 0.3, 8.6, 9)
		check("a cubic in the second", u, even, power(3), 1.3, 7.6)
		check("a quintic in the third", u, even, power(5), 2.3, 6.6)
	}
	uneven := []float64{0, 0.6, 1.3, 2.1, 3, 4, 5.1, 6.3, 7.6, 9}
	grid := g.grid(t, job, stencil.Coordinates(0, uneven))
	u := must.Get(stencil.NewField[float64](grid, stencil.Edges(0, stencil.Mirror, stencil.Zero)))
	check("an even polynomial on a stretched axis", u, uneven, power(6), 0.2, 1, 2.5, 4.5)
}

// sincImages compares a half space with a whole one that has the source's image, and the bits with one rank's.
func sincImages(t *testing.T, job *bind.Job) {
	const nx, nz = 7, 9
	spread := func(job *bind.Job, g global, top float64, w fd.Weighting, at [][]float64, a ...float64) []float64 {
		g.periodic = map[int]bool{0: true}
		u := field[float64](t, g.grid(t, job, stencil.Origin(0, top)), g)
		must.OK(t, must.Get(fd.NewSourcesWith(w, u, nil, at...)).Add(a...))
		values := must.Get(u.Gather(stencil.Box{Lo: []int{0, g.shape[1] - nz}, Hi: g.shape}))
		return slices.Concat(values, readings(t, fd.Weighting{Sinc: 4}, u, [][]float64{{6.7, 0.4}, {2.5, 3.5}}))
	}
	at := [][]float64{{0.3, 1.4}, {0.3, -1.4}}
	for i, edge := range []stencil.Edge{stencil.Mirror, stencil.AntiMirror} {
		g := global{shape: []int{nx, nz}, edges: map[int][2]stencil.Edge{1: {edge, stencil.Zero}}}
		half := spread(job, g, 0, fd.Weighting{Sinc: 4, Images: true}, at[:1], 1)
		whole := spread(job, global{shape: []int{nx, 2*nz - 1}}, 1-nz, fd.Weighting{Sinc: 4}, at, 1, float64(1-2*i))
		agree(t, job, "the half space", half, whole, 1e-15)
		single := spread(alone(t, job), g, 0, fd.Weighting{Sinc: 4, Images: true}, at[:1], 1)
		agree(t, job, "the values on all ranks", half, single, 0)
	}
}

func TestWeightingIsChecked(t *testing.T) {
	g, at := global{shape: []int{4}}, []float64{1}
	u := field[float32](t, g.grid(t, testjob.CPU(t)), g)
	for _, radius := range []int{-1, 1, 9} {
		must.Say(t, must.Err(fd.NewSourcesWith(fd.Weighting{Sinc: radius}, u, nil, at)), "radius", "2 to 8")
	}
	must.Say(t, must.Err(fd.NewReceiversWith(fd.Weighting{Images: true}, u, at)), "no Images")
}

// alone returns a job of this rank by itself.
func alone(t *testing.T, job *bind.Job) *bind.Job {
	part := must.Get(job.Split(job.World.Rank(), 0))
	t.Cleanup(func() { must.OK(t, part.Close()) })
	return part
}
