package fd_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// TestConformance is the one suite for both back ends and all rank counts.
func TestConformance(t *testing.T) {
	suite := []struct {
		name string
		run  func(*testing.T, *bind.Job)
	}{
		{"EveryGhostHoldsItsGlobalValue", everyGhost},
		{"PeriodicRowsWrap", periodicRows},
		{"DampedWave32", dampedWave[float32]},
		{"DampedWave64", dampedWave[float64]},
		{"Functions", functions},
		{"NeighboursOfPrevSurviveTheUpdate", neighboursOfPrev},
		{"DeeperGhostsKeepValuesAndEarlierSteps", deeperGhosts},
		{"WriteOnOneRankLeavesNoStaleGhost", writeOnOneRank},
		{"Points32", points[float32]},
		{"Points64", points[float64]},
		{"MirrorsMatchImageSources", mirrors},
		{"GoroutinesOnDifferentFieldsKeepTheirGhosts", goroutines},
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.ShareOnRanks(job, suite) {
			if !t.Run(c.name, func(t *testing.T) { c.run(t, job) }) {
				return // the other ranks are no longer in step
			}
		}
	}, 3, 4)
}

// arrangements lists every way to lay n ranks on the axes.
func arrangements(n, axes int) (all [][]int) {
	if axes == 1 {
		return [][]int{{n}}
	}
	for first := 1; first <= n; first++ {
		if n%first != 0 {
			continue
		}
		for _, rest := range arrangements(n/first, axes-1) {
			all = append(all, append([]int{first}, rest...))
		}
	}
	return all
}

// periodicRows has rows of whole vectors, which a GPU's kernel wraps by itself, and some that it must not.
func periodicRows(t *testing.T, job *bind.Job) {
	for _, n := range testenv.Extent([]int{2, 4, 8, 10, 140}, []int{2, 8, 10}) {
		g := global{shape: []int{5, n}, periodic: map[int]bool{1: true}}.like(scrambled(n))
		grid := g.grid(t, job, stencil.Ranks(job.World.Size(), 1))
		u := field[float32](t, grid, g)
		must.OK(t, must.Get(fd.Compile(grid, "next(u) = at(u, 0, -3) + 2*at(u, 0, 5) + 4*at(u, 1, 0)", fd.Names{"u": u})).Run())
		agreeField(t, job, fmt.Sprint("rows of ", n), u, g.like(func(p []int) float64 { return g.at(p, 0, -3) + 2*g.at(p, 0, 5) + 4*g.at(p, 1, 0) }), 0)
	}
}

// everyGhost sums all the neighbours in a box, with distinct weights. All numbers
// are whole, so the result is exact. Many subdomains are thinner than their ghosts.
func everyGhost(t *testing.T, job *bind.Job) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, reach := range [][]int{{5}, {2, 3}, {1, 2, 1}} {
		box := global{}
		for _, r := range reach {
			box.shape = append(box.shape, 2*r+1)
		}
		var offsets [][]int
		var terms []string
		box.like(func(p []int) float64 {
			for axis := range p {
				p[axis] -= reach[axis]
			}
			offsets = append(offsets, p)
			terms = append(terms, fmt.Sprintf("%d*at(u, %s)", len(offsets)+1, strings.ReplaceAll(strings.Trim(fmt.Sprint(p), "[]"), " ", ", ")))
			return 0
		})

		for _, ranks := range testenv.Sample(arrangements(job.World.Size(), len(reach)), 2) {
			for periodic := range 1 << len(reach) {
				if testing.Short() && periodic > 1 && periodic != 6 {
					continue
				}
				g := global{periodic: map[int]bool{}, edges: map[int][2]stencil.Edge{}}
				for axis := range reach {
					g.shape = append(g.shape, max(2, ranks[axis])+random.IntN(9))
					if g.periodic[axis] = periodic>>axis&1 != 0; !g.periodic[axis] {
						g.edges[axis] = [2]stencil.Edge{stencil.Edge(random.IntN(3)), stencil.Edge(random.IntN(3))}
					}
				}
				g = g.like(func(p []int) float64 { return scrambled(periodic)(p) * (1 << 20) })
				grid := g.grid(t, job, stencil.Ranks(ranks...))
				u := field[float64](t, grid, g)
				must.OK(t, must.Get(fd.Compile(grid, "next(u) = "+strings.Join(terms, " + "), fd.Names{"u": u})).Run())
				agreeField(t, job, fmt.Sprint(g.shape, " on ", ranks, g.periodic, g.edges), u, g.like(func(p []int) (sum float64) {
					for i, by := range offsets {
						sum += float64(i+2) * g.at(p, by...)
					}
					return sum
				}), 0)
			}
		}
	}
}

func dampedWave[T stencil.Real](t *testing.T, job *bind.Job) {
	cases := []struct {
		shape   []int
		spacing []float64
		order   int
	}{
		{[]int{9001}, []float64{1.5}, 4},
		{[]int{70, 1100}, []float64{1, 1}, 8},
		{[]int{13, 35, 134}, []float64{1, 1, 1}, 8},
		{[]int{9, 6, 5}, []float64{1, 2, 1}, 2},
	}
	if _, single := any(T(0)).(float32); !single {
		slices.Reverse(cases) // so that the two types' samples cover all
	}
	for _, c := range testenv.Sample(cases, 2) {
		g := global{shape: c.shape}
		now, before, speed := g.like(scrambled(1)), g.like(scrambled(2)), g.like(func(p []int) float64 { return scrambled(3)(p) / 8 })
		grid := g.grid(t, job, stencil.Spacing(c.spacing...))
		u := field[T](t, grid, now)
		fill(t, u.Prev(), before)
		names, damping := fd.Names{"u": u, "c": field[T](t, grid, speed), "order": c.order}, "0.5"
		damp := func(axis, i int) float64 { return scrambled(axis)([]int{i}) }
		for axis := range c.shape {
			profile := must.Get(stencil.NewProfile[T](grid, axis))
			must.OK(t, profile.Fill(func(i int) T { return T(damp(axis, i)) }))
			names[fmt.Sprint("d", axis)], damping = profile, fmt.Sprint(damping, " + d", axis)
		}
		step := must.Get(fd.Compile(grid, "next(u) = u + (u - prev(u) + c*laplace(u, order))/(1 + c*("+damping+"))", names))
		for range 2 {
			must.OK(t, step.Run())
			now, before = g.like(func(p []int) float64 {
				d := 0.5
				for axis, i := range p {
					d += damp(axis, i)
				}
				return now.at(p) + (now.at(p)-before.at(p)+speed.at(p)*now.laplace(p, c.order, c.spacing))/(1+speed.at(p)*d)
			}), now
		}
		agreeField(t, job, fmt.Sprint("u on ", c.shape), u, now, rounding[T]())
		agreeField(t, job, fmt.Sprint("prev(u) on ", c.shape), u.Prev(), before, rounding[T]())
	}
}

func functions(t *testing.T, job *bind.Job) {
	g := global{shape: []int{6, 7}}
	a, b := g.like(scrambled(1)), g.like(scrambled(2))
	grid := g.grid(t, job)
	rows := must.Get(stencil.NewProfile[float64](grid, 0))
	must.OK(t, rows.Fill(func(i int) float64 { return float64(i) }))
	names := fd.Names{"a": field[float64](t, grid, a), "b": field[float64](t, grid, b), "i": rows, "two": float32(2)}
	for text, f := range orderedCases() {
		v := field[float64](t, grid, a)
		names["v"] = v
		must.OK(t, must.Get(fd.Compile(grid, "v = "+text, names)).Run())
		agreeField(t, job, text, v, g.like(func(p []int) float64 { return f(a.at(p), b.at(p), float64(p[0])) }), 1e-15)
	}
}

// orderedCases yields in one order on every rank, as a map would not.
func orderedCases() func(func(string, func(a, b, i float64) float64) bool) {
	return func(yield func(string, func(a, b, i float64) float64) bool) {
		_ = yield("1/2 + 010*pi", func(_, _, _ float64) float64 { return 0.5 + 10*math.Pi }) &&
			yield("b", func(_, b, _ float64) float64 { return b }) &&
			yield("i", func(_, _, i float64) float64 { return i }) &&
			yield("-(i*i - 1)/two", func(_, _, i float64) float64 { return -(i*i - 1) / 2 }) &&
			yield("3 - v*b - (a - b - 1) + -v", func(a, b, _ float64) float64 { return 3 - a*b - (a - b - 1) - a }) &&
			yield("pow(a, b) + sqrt(abs(a - b))*exp(-i) - log(1 + a)/cos(b) + sin(two*b)", func(a, b, i float64) float64 {
				return math.Pow(a, b) + math.Sqrt(math.Abs(a-b))*math.Exp(-i) - math.Log(1+a)/math.Cos(b) + math.Sin(2*b)
			})
	}
}

func neighboursOfPrev(t *testing.T, job *bind.Job) {
	g := global{shape: []int{11, 9}, periodic: map[int]bool{0: true}}
	now, before := g.like(scrambled(1)), g.like(scrambled(2))
	grid := g.grid(t, job)
	u := field[float64](t, grid, now)
	fill(t, u.Prev(), before)
	step := must.Get(fd.Compile(grid, "next(u) = at(u, -3, 0) + at(prev(u), 1, 0) - at(alias, 0, -1)", fd.Names{"u": u, "alias": u.Prev()}))
	for range 4 {
		must.OK(t, step.Run())
		now, before = g.like(func(p []int) float64 { return now.at(p, -3, 0) + before.at(p, 1, 0) - before.at(p, 0, -1) }), now
	}
	agreeField(t, job, "u", u, now, 0)
	agreeField(t, job, "prev(u)", u.Prev(), before, 0)
}

func deeperGhosts(t *testing.T, job *bind.Job) {
	g := global{shape: []int{14, 9}, edges: map[int][2]stencil.Edge{1: {stencil.Mirror, stencil.Zero}}}
	now := g.like(scrambled(1))
	grid := g.grid(t, job)
	u := field[float64](t, grid, now)
	receiver := must.Get(fd.NewReceivers(u, []float64{12, 7}))
	var steps []*fd.Step
	for _, order := range []int{2, 8} {
		steps = append(steps, must.Get(fd.Compile(grid, "next(u) = u + laplace(u, order)/16", fd.Names{"u": u, "order": order})))
		for i, step := range steps {
			must.OK(t, step.Run())
			now = g.like(func(p []int) float64 { return now.at(p) + now.laplace(p, 2+6*i, []float64{1, 1})/16 })
		}
	}
	agreeField(t, job, "u", u, now, rounding[float64]())
	must.OK(t, receiver.Record())
	agree(t, job, "the receiver", must.Get(receiver.Traces()), []float64{now.at([]int{12, 7})}, rounding[float64]())
}

func goroutines(t *testing.T, job *bind.Job) {
	g := global{shape: []int{12}, periodic: map[int]bool{0: true}}
	grid := g.grid(t, job)
	const fields = 3
	results := make(chan error, fields)
	var work []func() error
	for i := range fields {
		want := g.like(scrambled(i))
		u := field[float64](t, grid, want)
		step := must.Get(fd.Compile(grid, "next(u) = at(u, 1)", fd.Names{"u": u}))
		work = append(work, func() (err error) {
			for n := 0; n < 24 && err == nil; n++ { // twice around
				runtime.Gosched()
				err = step.Run()
			}
			if got := must.Get(u.Gather(grid.Bounds())); got != nil && !slices.Equal(got, want.values) {
				err = fmt.Errorf("field %d came back as %v", i, got)
			}
			return err
		})
	}
	for i := range work {
		go func() { results <- work[(i+job.World.Rank())%fields]() }()
	}
	for range work {
		must.OK(t, <-results)
	}
}

func writeOnOneRank(t *testing.T, job *bind.Job) {
	g := global{shape: []int{12}}
	grid := g.grid(t, job)
	u, v := field[float64](t, grid, g), field[float64](t, grid, g)
	step := must.Get(fd.Compile(grid, "v = at(u, -5)", fd.Names{"u": u, "v": v}))
	must.OK(t, step.Run())
	if job.World.Rank() == 0 {
		must.OK(t, u.Set(stencil.Box{Lo: []int{1}, Hi: []int{2}}, []float64{7}))
	}
	must.OK(t, step.Run())
	agreeField(t, job, "v", v, global{values: []float64{6: 7, 11: 0}}, 0)
}
