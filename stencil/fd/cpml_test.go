package fd_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// The schemes of the manual, by whether they are staggered.
var absorbing = map[bool]string{
	false: `
		next(u) = 2*u - prev(u) + c*laplace(u, 8)
		for f, i := range normal {
			psi[f][layer[f]] = decay[f]*psi[f] + gain[f]*grad(u, 8)[i]
			slope := grad(psi[f], 8)[i]
			zeta[f][fringe[f]] = decay[f]*zeta[f] + gain[f]*(vec(dxx(u, 8), dzz(u, 8))[i] + slope)
			next(u)[fringe[f]] += c*(slope + zeta[f])
		}`,
	true: `
		v -= dt/rho*grad(u, 4)
		for f, i := range normal {
			psi[f][layer[f]] = halfDecay[f]*psi[f] + halfGain[f]*grad(u, 4)[i]
			v[i][layer[f]] -= dt/rho*psi[f]
		}
		u -= dt*kappa*div(v, 4)
		for f, i := range normal {
			zeta[f][layer[f]] = decay[f]*zeta[f] + gain[f]*grad(v[i], 4)[i]
			u[layer[f]] -= dt*kappa*zeta[f]
		}`,
}

const (
	seaSpeed, seaSpacing, seaDt = 1500.0, 10.0, 0.003
	seaFrequency                = 12.0 // 12.5 points a wavelength, and 5 where the wavelet ends
)

// sea is a medium of one speed, with a free surface if its second axis has only a high layer.
type sea struct {
	shape     []int
	points    [][2]int
	staggered bool
	options   []stencil.GridOption
}

func (s sea) compile(t *testing.T, job *bind.Job, actions func(*stencil.Field[float32]) []fd.Option) (
	*fd.Step, *stencil.Field[float32], *fd.CPML[float32],
) {
	t.Helper()
	grid := global{shape: s.shape}.grid(t, job, append(s.options, stencil.Spacing(seaSpacing))...)
	layers := must.Get(fd.NewCPML[float32](grid, fd.Layers{
		Points: s.points, Speed: seaSpeed, Frequency: seaFrequency, Dt: seaDt, Staggered: s.staggered,
	}))
	top := [2]stencil.Edge{stencil.Zero, stencil.Zero}
	if s.points[1][0] == 0 && s.points[1][1] > 0 {
		top = [2]stencil.Edge{stencil.AntiMirror, stencil.Mirror}
	}
	field := func(top stencil.Edge, staggered ...int) *stencil.Field[float32] {
		edges := stencil.Edges(1, top, stencil.Zero)
		return must.Get(stencil.NewField[float32](grid, stencil.Staggered(staggered...), edges))
	}
	names, u := layers.Names(), field(top[0])
	names["u"], names["v"] = u, []any{field(top[0], 0), field(top[1], 1)}
	names["c"], names["dt"] = seaSpeed*seaSpeed*seaDt*seaDt, seaDt
	names["rho"], names["kappa"] = 1000, 1000*seaSpeed*seaSpeed
	return must.Get(fd.Compile(grid, absorbing[s.staggered], names, actions(u)...)), u, layers
}

// shoot returns the traces of a Ricker wavelet.
func (s sea) shoot(t *testing.T, job *bind.Job, steps int, source []float64, at ...[]float64) []float32 {
	var receivers *fd.Receivers[float32]
	clock := fd.Clock{Start: -1.3 / seaFrequency, Dt: seaDt}
	step, _, _ := s.compile(t, job, func(u *stencil.Field[float32]) []fd.Option {
		receivers = must.Get(fd.NewReceivers(u, at...))
		ricker := fd.Inject(must.Get(fd.NewSources(u, nil, source)), func(a []float32) {
			x := math.Pi * seaFrequency * clock.Time()
			a[0] = float32((1 - 2*x*x) * math.Exp(-x*x))
		})
		return []fd.Option{fd.WithClock(&clock), ricker, fd.Record(receivers, 1)}
	})
	must.OK(t, step.Repeat(steps))
	return must.Get(receivers.Traces())
}

// The reference has no layers, and its edges are too far away for an echo to come back.
func TestCPMLReflectsLittle(t *testing.T) {
	const steps, margin = 440, 90 // the waves go 198 points
	job := testjob.CPU(t)
	// The source is 15 points from the top layer, and the angles are those of echoes from where that begins.
	source := []float64{350, 350}
	at := [][]float64{{350, 220}, {650, 350}, {870, 350}, {1170, 350}, {220, 220}}
	angles := []string{"0", "45", "60", "70", "corner"}
	for _, staggered := range []bool{false, true} {
		got := sea{[]int{150, 80}, [][2]int{{20, 20}, {20, 20}}, staggered, nil}.shoot(t, job, steps, source, at...)
		wide := []stencil.GridOption{stencil.Origin(-margin * seaSpacing)}
		ocean := sea{[]int{150 + 2*margin, 80 + 2*margin}, make([][2]int, 2), staggered, wide}
		want := ocean.shoot(t, job, steps, source, at...)
		for r, angle := range angles {
			var echo, peak float64
			for i := r; i < len(want); i += len(at) {
				echo, peak = max(echo, math.Abs(float64(got[i]-want[i]))), max(peak, math.Abs(float64(want[i])))
			}
			t.Logf("staggered %v, angle %s: %.1e", staggered, angle, echo/peak)
			if !(echo < 1e-3*peak) {
				t.Errorf("staggered %v, angle %s: the echo is %.1e of the wave", staggered, angle, echo/peak)
			}
		}
	}
}

// Noise has all wavenumbers, and a mean. What is left of it must not grow again.
func TestCPMLStaysStable(t *testing.T) {
	job, steps := testjob.CPU(t), testenv.Extent(20_000, 2_000)
	depths := make([]float64, 50)
	for i := range depths {
		depths[i] = seaSpacing * float64(i) * (1 + float64(i)/100)
	}
	for _, n := range testenv.Extent([]int{0, 1, 2, 3, 4, 5}, []int{0, 3}) {
		s := sea{shape: []int{60, 50}, points: [][2]int{{20, 20}, {10, 20}}, staggered: n%2 == 1}
		if n >= 2 {
			s.points = [][2]int{{4, 20}, {0, 20}}
		}
		if n >= 4 {
			s.options = []stencil.GridOption{stencil.Coordinates(1, depths)}
		}
		step, u, _ := s.compile(t, job, func(*stencil.Field[float32]) []fd.Option { return nil })
		must.OK(t, u.Fill(seaNoise), u.Prev().Fill(seaNoise))
		norms := []float64{must.Get(stencil.Norm(u, 2))}
		for range 3 {
			must.OK(t, step.Repeat(steps))
			norms = append(norms, must.Get(stencil.Norm(u, 2)))
		}
		if !(norms[1] < norms[0]/5 && norms[3] < norms[1]) {
			t.Errorf("case %d: the norm goes %.2g", n, norms)
		}
	}
}

// seaNoise is zero on the surface.
func seaNoise(p []int) float32 { return float32(min(p[1], 1)) * float32(scrambled(1)(p)) }

func TestCPMLHasTheSameBitsOnAnyRanks(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, staggered := range testjob.Share(job, []bool{false, true}) {
			run := func(job *bind.Job) []float32 {
				s := sea{shape: []int{42, 24}, points: [][2]int{{20, 5}, {0, 6}}, staggered: staggered}
				step, u, layers := s.compile(t, job, func(*stencil.Field[float32]) []fd.Option { return nil })
				must.OK(t, u.Fill(seaNoise), step.Repeat(14))
				return valuesOf(append(layers.Memories(), u)...)
			}
			got := run(job)
			if want := run(alone(t, job)); job.World.Rank() == 0 {
				sameValues(t, "the memories and the field", got, want)
			}
		}
	}, 3)
}

func TestLayersAreChecked(t *testing.T) {
	grid := global{shape: []int{40, 40}, periodic: map[int]bool{1: true}}.grid(t, testjob.CPU(t))
	layers := func(points ...[2]int) fd.Layers { return fd.Layers{Points: points, Speed: 1, Frequency: 1, Dt: 1} }
	for phrase, l := range map[string]fd.Layers{
		"positive and finite": {Points: make([][2]int, 2), Speed: 1, Dt: math.NaN()},
		"one pair for each":   layers([2]int{5, 5}),
		"give 2 or more":      layers([2]int{-5, 5}, [2]int{}),
		"is periodic":         layers([2]int{}, [2]int{0, 5}),
		"enlarge the grid":    layers([2]int{20, 5}, [2]int{}),
	} {
		must.Say(t, must.Err(fd.NewCPML[float32](grid, l)), phrase)
	}
	c := must.Get(fd.NewCPML[float32](grid, layers([2]int{20, 4}, [2]int{})))
	must.OK(t, c.Close())
	must.Say(t, must.Err(fd.Compile(grid, "zeta[0] = 1", c.Names())), "Close")
}
