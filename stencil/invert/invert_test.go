package invert_test

import (
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/invert"
)

func TestProblems(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		t.Run("LBFGSTakesTheStepsOfAPlainVector", func(t *testing.T) { plainSteps(t, job) })
		t.Run("ScalesAndBounds", func(t *testing.T) { scalesAndBounds(t, job) })
		t.Run("ALongStepDoesNotStickAtABound", func(t *testing.T) { longSteps(t, job) })
		t.Run("AnErrorEndsIt", func(t *testing.T) { failures(t, job) })
		t.Run("BadInputIsRefused", func(t *testing.T) { refusals(t, job) })
	}, 3)
}

func longSteps(t *testing.T, job *bind.Job) {
	grid := must.Get(stencil.NewGrid(job, []int{9}))
	u := invert.Unknown[float64]{Field: zeros(grid), Gradient: zeros(grid), Scale: zeros(grid), Max: 5}
	wanted := zeros(grid)
	must.OK(t, wanted.Fill(func(i []int) float64 { return 0.1 + 0.6*float64(i[0]) }))
	must.OK(t, stencil.SetAll(u.Field, 4.9), stencil.SetAll(u.Scale, 100))
	problem := must.Get(invert.New(func() (float64, error) {
		must.OK(t, stencil.Copy(u.Gradient, u.Field), stencil.Axpy(u.Gradient, -1, wanted))
		squares, err := stencil.Inner(u.Gradient, u.Gradient)
		return squares / 2, err
	}, u))
	if result, _ := problem.Minimize(nil, nil); result.F > 1e-12 { // the line search may end at rounding
		t.Errorf("the search ends at %v, and the minimum is 0", result.F)
	}
	must.Say(t, must.Err(problem.Minimize(nil, &optimize.Newton{})), "more than a gradient")
	must.OK(t, grid.Close())
}

// bowl is a coupled objective of 21 values. The first 15 lie on one grid, and the rest on another.
type bowl struct {
	job      *bind.Job
	unknowns []invert.Unknown[float64]
	visited  [][]float64
}

func newBowl(t *testing.T, job *bind.Job) *bowl {
	b := &bowl{job: job}
	for _, shape := range [][]int{{5, 3}, {6}} {
		grid := must.Get(stencil.NewGrid(job, shape))
		t.Cleanup(func() { must.OK(t, grid.Close()) })
		b.unknowns = append(b.unknowns, invert.Unknown[float64]{Field: zeros(grid), Gradient: zeros(grid)})
	}
	return b
}

func zeros(grid *stencil.Grid) *stencil.Field[float64] {
	return must.Get(stencil.NewField[float64](grid))
}

func lowest(i int) float64 { return 2 * math.Sin(float64(i+1)) }

// height returns the objective, which is least where value i is lowest(i), and sets its gradient.
func height(gradient, values []float64) (sum float64) {
	clear(gradient)
	for i := range values {
		j := (i + 7) % len(values)
		d, e := values[i]-lowest(i), values[j]-lowest(j)
		sum += d*d + d*d*e*e
		gradient[i] += 2 * d * (1 + e*e)
		gradient[j] += 2 * e * d * d
	}
	return sum
}

func (b *bowl) values() []float64 {
	all := make([]float64, 21)
	for i, u := range b.unknowns {
		copy(all[15*i:], must.Get(u.Field.Gather(u.Field.Grid().Bounds())))
	}
	must.Get(0, mpi.Bcast(b.job.World, all, 0))
	return all
}

func (b *bowl) objective() (float64, error) {
	values, gradient := b.values(), make([]float64, 21)
	b.visited = append(b.visited, values)
	sum := height(gradient, values) + float64(b.job.World.Rank()) // only rank 0's counts
	first, second := b.unknowns[0].Gradient, b.unknowns[1].Gradient
	err := first.Set(first.Grid().Bounds(), gradient[:15])
	return sum, errors.Join(err, second.Set(second.Grid().Bounds(), gradient[15:]))
}

func plainSteps(t *testing.T, job *bind.Job) {
	var want [][]float64
	plain := optimize.Problem{
		Func: func(x []float64) float64 {
			want = append(want, slices.Clone(x))
			return height(make([]float64, len(x)), x)
		},
		Grad: func(gradient, x []float64) { height(gradient, x) },
	}
	settings := &optimize.Settings{GradientThreshold: 1e-8}
	must.Get(optimize.Minimize(plain, make([]float64, 21), settings, &optimize.LBFGS{}))

	b := newBowl(t, job)
	result := must.Get(must.Get(invert.New(b.objective, b.unknowns...)).Minimize(settings, nil))
	if !slices.EqualFunc(b.visited, want, slices.Equal) {
		t.Errorf("it evaluates at %d points, which are not the %d of a plain vector", len(b.visited), len(want))
	}
	for i, value := range b.values() {
		if !(math.Abs(value-lowest(i)) < 1e-8) {
			t.Errorf("value %d ends at %v with the status %v, want %v", i, value, result.Status, lowest(i))
		}
	}
}

func scalesAndBounds(t *testing.T, job *bind.Job) {
	b := newBowl(t, job)
	u := &b.unknowns[0]
	u.Scale, u.Min, u.Max = zeros(u.Field.Grid()), -1, 1.5
	must.OK(t, u.Scale.Fill(func(i []int) float64 { return float64(i[0]) / 2 }))
	must.OK(t, u.Field.Fill(func(i []int) float64 { return []float64{1.6, 1, -0.5, 0, 0.25}[i[0]] }))
	start := b.values()
	problem := must.Get(invert.New(b.objective, b.unknowns...))
	if problem.Dim() != 18 {
		t.Fatalf("the vector has %d entries, want 18: the first row is fixed", problem.Dim())
	}

	x := make([]float64, 18)
	x[6] = 1e-6
	must.OK(t, problem.Store(x))
	start[9] += 1.5e-6
	if got := b.values(); !floats.EqualApprox(got, start, 1e-11) {
		t.Errorf("a small step gives %v, want %v", got, start)
	}

	floats.Span(x, -0.5, 0.5)
	got, gonum := make([]float64, 18), problem.Gonum()
	gonum.Grad(got, x)
	want := fd.Gradient(nil, gonum.Func, x, &fd.Settings{Formula: fd.Central})
	if !floats.EqualApprox(got, want, 1e-7) {
		t.Errorf("the gradient is %v, and differences give %v", got, want)
	}

	must.Get(problem.Minimize(&optimize.Settings{GradientThreshold: 1e-4}, nil))
	for i, value := range b.values() {
		want := lowest(i)
		if i < 3 {
			want = 1.6
		} else if i < 15 {
			want = min(max(want, u.Min), u.Max)
		}
		if !(math.Abs(value-want) < 1e-3) {
			t.Errorf("value %d ends at %v, want %v", i, value, want)
		}
	}
	for _, values := range b.visited {
		if slices.Min(values[3:15]) < u.Min || slices.Max(values[3:15]) > u.Max {
			t.Fatalf("it evaluates beyond the bounds, at %v", values)
		}
	}
}

func failures(t *testing.T, job *bind.Job) {
	phrases := []string{"the disk is full", "it is +Inf", "unknown 1: value 0 of its gradient is NaN"}
	for i, spoil := range []func(b *bowl) (float64, error){
		func(*bowl) (float64, error) {
			if job.World.Rank() == job.World.Size()-1 {
				return 0, errors.New("the disk is full")
			}
			return 0, nil
		},
		func(*bowl) (float64, error) { return math.Inf(1), nil },
		func(b *bowl) (float64, error) { return 0, stencil.SetAll(b.unknowns[1].Gradient, math.NaN()) },
	} {
		const last = 6
		b := newBowl(t, job)
		result, err := must.Get(invert.New(func() (float64, error) {
			value, err := b.objective()
			if len(b.visited) == last {
				return spoil(b)
			}
			return value, err
		}, b.unknowns...)).Minimize(nil, nil)
		must.Say(t, err, phrases[i])
		scratch := make([]float64, 21)
		left, first := height(scratch, b.values()), height(scratch, b.visited[0])
		if len(b.visited) != last || result.Status != optimize.Failure || left != result.F || !(left < first) {
			t.Errorf("it ends as %v after %d evaluations, and leaves %v of %v; its best was %v",
				result.Status, len(b.visited), left, first, result.F)
		}
	}
}

func refusals(t *testing.T, job *bind.Job) {
	type unknown = invert.Unknown[float64]
	b := newBowl(t, job)
	f, g, elsewhere := b.unknowns[0].Field, b.unknowns[0].Gradient, b.unknowns[1].Gradient
	for _, c := range []struct {
		phrase   string
		unknowns []unknown
	}{
		{"at least one unknown", nil},
		{"unknown 0: its Field", []unknown{{Gradient: g}}},
		{"unknown 0: its Gradient", []unknown{{Field: f}}},
		{"a field of its own", []unknown{{Field: f, Gradient: f}}},
		{"on the grid of its Field", []unknown{{Field: f, Gradient: elsewhere}}},
		{"an earlier one", []unknown{b.unknowns[0], b.unknowns[0]}},
		{"Min below Max", []unknown{{Field: f, Gradient: g, Min: 1}}},
		{"give finite ones", []unknown{{Field: f, Gradient: g, Min: -1, Max: math.Inf(1)}}},
		{"not strictly between 0 and 1", []unknown{{Field: f, Gradient: g, Max: 1}}},
		{"every value is fixed", []unknown{{Field: f, Gradient: g, Scale: g}}},
	} {
		must.Say(t, must.Err(invert.New(b.objective, c.unknowns...)), "invert.New", c.phrase)
	}
	problem := must.Get(invert.New(b.objective, b.unknowns...))
	must.Say(t, problem.Store(nil), "has 0 entries, and the problem has 21")
	must.Say(t, must.Err(problem.Minimize(&optimize.Settings{Runtime: time.Hour}, nil)), "out of step")
}
