package particle_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda/prim"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

func TestPush(t *testing.T) {
	runChecks(t,
		check{"WallsActHoweverFarAParticleGoes", farMoves},
		check{"AFieldIsReadWhereTheParticleIsThen", midpointRule},
		check{"AParticleAtFaultKeepsItsValues", faults},
		check{"RandomNumbersFollowTheID", randomNumbers},
		check{"ACurvedWallReflects", curvedWall},
		check{"AnObliqueWallReflects", obliqueWall},
		check{"AddAndRemove", addAndRemove},
	)
}

// farMoves has a periodic axis, one between two mirrors, and one with a mirror below and an opening above. All numbers are exact.
func farMoves(t *testing.T, job *bind.Job) {
	const n = 300
	grid := optest.Grid(t, job, []int{8, 9, 9}, stencil.Periodic(0), stencil.Origin(-1))
	mirror := particle.Reflect("vel", "spin")
	set := must.Get(particle.New(grid, particle.Vector("vel", 3), particle.Scalars("spin"),
		particle.Walls(1, mirror, mirror), particle.Walls(2, particle.Reflect("vel"), particle.Leave())))
	at, velocity := fractions(3*n, 1), optest.Numbers[float64](3*n, 2)
	for i := range at {
		at[i] = math.Floor(at[i]*512)/64 - 1
		velocity[i] = math.Round(velocity[i]*64*[]float64{900, 50, 6}[i%3])/64 + 1./1024
	}
	insert(t, job, set, map[string][]float64{"s": at, "vel": velocity, "spin": slices.Repeat([]float64{1}, n)})
	var want []float64
	for i := range n {
		x, v, spin := [3]float64(at[3*i:]), [3]float64(velocity[3*i:]), 1.0
		for step := 0; step < 2 && x[2] <= 7; step++ {
			x = [3]float64{math.Mod(math.Mod(x[0]+v[0]+1, 8)+8, 8) - 1, x[1] + v[1], x[2] + v[2]}
			for x[1] < -1 || x[1] > 7 {
				x[1], v[1], spin = 2*min(max(x[1], -1), 7)-x[1], -v[1], -spin
			}
			if x[2] < -1 {
				x[2], v[2] = -2-x[2], -v[2]
			}
		}
		if x[2] <= 7 {
			want = slices.Concat(want, x[:], v[:], []float64{spin, float64(i), 0})
		}
	}
	must.OK(t, set.Push("s += vel", nil), set.Push("s += vel", nil))
	near(t, "the particles", byID(t, job, set, "vec(s, vel, vec(spin, id, 0))", nil), want, 0)
	if left := n - len(want)/9; set.Left() != left || left < n/10 {
		t.Errorf("%d have left, want %d", set.Left(), left)
	}
}

// midpointRule takes steps of several ranks' widths, and needs an old position and an old value of the field after each move.
func midpointRule(t *testing.T, job *bind.Job) {
	const n, points, dt = 200, 12, 5.0
	const text = `
		for range 2 {
			start, first := x, flow
			x += dt/2*first
			age += dt*dx(flow)
			x = start + dt*flow
			drift = first - age
		}`
	grid, speeds := optest.Grid(t, job, []int{points}, stencil.Periodic(0)), optest.Numbers[float64](points, 3)
	flow := func(x float64) (value, slope float64) {
		cell := int(math.Floor(x)+10*points) % points
		slope = 3 * (speeds[(cell+1)%points] - speeds[cell])
		return 3*speeds[cell] + slope*(x-math.Floor(x)), slope
	}
	set, at := must.Get(particle.New(grid, particle.Scalars("age", "drift"))), fractions(n, 4)
	var want []float64
	for i := range at {
		at[i] *= points
		x, age, drift := at[i], 0.0, 0.0
		for range 2 {
			first, _ := flow(x)
			middle, slope := flow(x + dt/2*first)
			x, age = math.Mod(x+dt*middle+10*points, points), age+dt*slope
			drift = first - age
		}
		want = append(want, x, age, drift)
	}
	insert(t, job, set, map[string][]float64{"s": at})
	must.OK(t, set.Push(text, particle.Names{"dt": dt, "flow": field(t, grid, func(p []int) float64 { return 3 * speeds[p[0]] })}))
	near(t, "the particles", byID(t, job, set, "vec(x, age, drift)", nil), want, 1e-11)
}

func faults(t *testing.T, job *bind.Job) {
	set := must.Get(particle.New(optest.Grid(t, job, []int{10}), particle.Scalars("by", "age")))
	insert(t, job, set, map[string][]float64{"s": {1, 2, 8, 9}, "by": {7, math.Inf(1), -8, 0}})
	const text = "age += 1; x += by"
	err := set.Push(text, nil)
	must.Be(t, err, particle.ErrPosition)
	must.Say(t, err, "id 1", "not finite")
	near(t, "after an infinite move", byID(t, job, set, "vec(x, age)", nil), []float64{8, 1, 2, 0, 0, 1, 9, 1}, 0)
	must.Say(t, set.Push(text, nil), "id 2", "particle.Walls")
	near(t, "after moves through walls", byID(t, job, set, "vec(x, age)", nil), []float64{8, 1, 2, 0, 0, 1, 9, 2}, 0)
}

func randomNumbers(t *testing.T, job *bind.Job) {
	const n, seed = 5000, 7
	const text = "r := uniform(); a = r + r; b = normal(); for range 2 { x = uniform() - a/2 }"
	grid := optest.Grid(t, job, []int{6}, stencil.Periodic(0))
	options := []particle.Option{particle.Scalars("a", "b"), particle.Seed(seed)}
	set, other := must.Get(particle.New(grid, options...)), must.Get(particle.New(grid, options...))
	must.OK(t, set.Add(n-1, text, nil), set.Add(1, text, nil), other.Add(n, text, nil))
	draws, want := make([]float64, 2*n), make([]float64, n)
	prim.UniformOnHost(draws, prim.Random{Seed: seed})
	for i := range want {
		want[i] = 2 * draws[2*i]
	}
	prim.UniformOnHost(draws, prim.Random{Seed: seed, Sequence: 5}) // the second call goes on after the first one's draws
	want[n-1] = 2 * draws[2*(n-1)]
	a := byID(t, job, set, "a", nil)
	near(t, "the uniform numbers", a, want, 0)
	b := byID(t, job, set, "b", nil)
	mean, variance := stat.MeanVariance(b, nil)
	moments := []float64{mean, variance, stat.ExKurtosis(b, nil) / 4, stat.Correlation(a, b, nil), stat.Correlation(a, byID(t, job, other, "a", nil), nil)}
	near(t, "the moments and the correlations", moments, []float64{0, 1, 0, 0, 0}, 4*math.Sqrt(2./n))
}

// curvedWall has a ring, whose outer wall turns the radial part of a velocity round. The third entry is no axis's.
func curvedWall(t *testing.T, job *bind.Job) {
	box := newDomain(t, job, must.Get(spline.Uniform(3, 1)), must.Get(spline.Uniform(6, 1, spline.Periodic())))
	ring := must.Get(box.Map("(1 + x)*vec(cos(2*pi*y), sin(2*pi*y))", nil))
	set := must.Get(ring.NewParticles(particle.Vector("vel", 3), particle.Walls(0, particle.Leave(), particle.Reflect("vel"))))
	insert(t, job, set, map[string][]float64{"s": {0.75, 0.125, 0.25, 0.125}, "vel": {1, 0, 5, 1, 0, 5}})
	must.Say(t, set.Push("x += 1", nil), "inv(J)")
	must.OK(t, set.Push("s[0] += 0.5", nil))
	r := 1.75 / math.Sqrt2
	near(t, "the particles", byID(t, job, set, "vec(vec(x, y, 0), vel)", nil), []float64{r, r, 0, 0, -1, 5, r, r, 0, 1, 0, 5}, 1e-15)
}

// obliqueWall has the wall x = y of a sheared square, in which the point (0.3, 0.5) has the image (0.5, 0.3).
func obliqueWall(t *testing.T, job *bind.Job) {
	basis := must.Get(spline.Uniform(3, 1))
	sheared := must.Get(newDomain(t, job, basis, basis).Map("vec(x + y, y)", nil))
	set := must.Get(sheared.NewParticles(particle.Vector("vel", 2), particle.Walls(0, particle.Reflect("vel"), particle.Wall{})))
	insert(t, job, set, map[string][]float64{"s": {0.1, 0.5, 0.7, 0.5}, "vel": {-1, 0, 1, 0}})
	must.OK(t, set.Push("s += 0.3*dot(inv(J), vel)*(1 + id*1e-15)", nil)) // the second passes its wall by rounding
	near(t, "the particles", byID(t, job, set, "vec(vec(x, y), vel)", nil), []float64{0.5, 0.3, 0, -1, 1.5, 0.5, 1, 0}, 1e-15)
}

func addAndRemove(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{7})
	set := must.Get(particle.New(grid, particle.Scalars("w"), particle.Walls(0, particle.Wall{}, particle.Leave())))
	const text = "x = from + id; w = f"
	names := particle.Names{"from": 0.5, "f": field(t, grid, func(p []int) float64 { return float64(10 * p[0]) })}
	must.OK(t, set.Add(0, text, names), set.Add(3, text, names))
	names["from"] = -5
	must.Be(t, set.Add(4, text, names), particle.ErrPosition)
	names["from"] = 1
	must.OK(t, set.Add(4, text, names))
	insert(t, job, set, map[string][]float64{"s": {6}})
	if removed := must.Get(set.Remove("w == 15 || w == 50", nil)); removed != 2 || set.Left() != 1 {
		t.Errorf("%d were removed and %d have left, want 2 and 1", removed, set.Left())
	}
	near(t, "the particles", byID(t, job, set, "vec(id, w)", nil), []float64{0, 5, 2, 25, 3, 40, 5, 60, 7, 0}, 0)
	near(t, "the sum and the largest", []float64{must.Get(set.Sum("w", nil)), must.Get(set.Max("w", nil))}, []float64{130, 60}, 0)
	must.Get(set.Remove("1", nil))
	if got := must.Get(set.Max("w", nil)); !math.IsInf(got, -1) || set.Len() != 0 {
		t.Errorf("%d particles are left, whose largest is %v", set.Len(), got)
	}
}
