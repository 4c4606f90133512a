package fd_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
)

// global is a whole field in one process. It is the reference, and shares no index logic with the library.
type global struct {
	shape    []int
	periodic map[int]bool
	edges    map[int][2]stencil.Edge
	values   []float64
}

// like returns a field with g's shape and edges, whose values come from f.
func (g global) like(f func(p []int) float64) global {
	n := 1
	for _, extent := range g.shape {
		n *= extent
	}
	g.values = make([]float64, n)
	for i := range g.values {
		p := make([]int, len(g.shape))
		for axis, rest := len(p)-1, i; axis >= 0; axis-- {
			p[axis], rest = rest%g.shape[axis], rest/g.shape[axis]
		}
		g.values[i] = f(p)
	}
	return g
}

// at returns the value at p, moved by the offsets, inside the grid or beyond it.
func (g global) at(p []int, offsets ...int) float64 {
	q := append([]int(nil), p...)
	for axis, by := range offsets {
		q[axis] += by
	}
	place := 0
	for axis, n := range g.shape {
		i := q[axis]
		edge := g.edges[axis][0]
		switch {
		case i >= 0 && i < n:
			place = place*n + i
			continue
		case g.periodic[axis] && i < 0:
			q[axis] += n
			return g.at(q)
		case g.periodic[axis]:
			q[axis] -= n
			return g.at(q)
		case i < 0:
			q[axis] = -i
		default:
			q[axis], edge = n-1-(i-(n-1)), g.edges[axis][1]
		}
		switch edge {
		case stencil.Zero:
			return 0
		case stencil.AntiMirror:
			return -g.at(q)
		}
		return g.at(q)
	}
	return g.values[place]
}

// Second-derivative weights, from Fornberg's table (Math. Comp. 51, 1988).
var secondDerivative = map[int][]float64{
	2: {-2, 1},
	4: {-5.0 / 2, 4.0 / 3, -1.0 / 12},
	8: {-205.0 / 72, 8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560},
}

func (g global) laplace(p []int, order int, spacing []float64) float64 {
	sum := 0.0
	for axis, h := range spacing {
		for k := -order / 2; k <= order/2; k++ {
			offsets := make([]int, len(p))
			offsets[axis] = k
			sum += secondDerivative[order][max(k, -k)] * g.at(p, offsets...) / (h * h)
		}
	}
	return sum
}

// scrambled gives values in [0, 1) that float32 holds exactly.
func scrambled(seed int) func([]int) float64 {
	return func(p []int) float64 {
		x := uint32(seed)
		for _, i := range p {
			x = (x+uint32(i)+1)*2654435761 ^ x>>13
		}
		return float64(x*2246822519>>12) / (1 << 20)
	}
}

func (g global) grid(t *testing.T, job *bind.Job, options ...stencil.GridOption) *stencil.Grid {
	t.Helper()
	grid := g.open(job, options...)
	t.Cleanup(func() { must.OK(t, grid.Close()) })
	return grid
}

// open returns a grid that the caller closes.
func (g global) open(job *bind.Job, options ...stencil.GridOption) *stencil.Grid {
	var axes []int
	for axis := range g.shape {
		if g.periodic[axis] {
			axes = append(axes, axis)
		}
	}
	return must.Get(stencil.NewGrid(job, g.shape, append(options, stencil.Periodic(axes...))...))
}

// field puts g on a grid.
func field[T stencil.Real](t *testing.T, grid *stencil.Grid, g global) *stencil.Field[T] {
	t.Helper()
	var options []stencil.FieldOption
	for axis, edges := range g.edges {
		options = append(options, stencil.Edges(axis, edges[0], edges[1]))
	}
	f := must.Get(stencil.NewField[T](grid, options...))
	fill(t, f, g)
	return f
}

func fill[T stencil.Real](t *testing.T, f *stencil.Field[T], g global) {
	t.Helper()
	if g.values != nil {
		must.OK(t, f.Fill(func(p []int) T { return T(g.at(p)) }))
	}
}

// agree compares on rank 0, to a tolerance relative to the largest value.
func agree[T stencil.Real](t *testing.T, job *bind.Job, what string, got []T, want []float64, tolerance float64) {
	t.Helper()
	if job.World.Rank() != 0 {
		want = nil
	}
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	peak := 0.0
	for _, v := range want {
		peak = max(peak, math.Abs(v))
	}
	for i := range want {
		if !(math.Abs(float64(got[i])-want[i]) <= tolerance*peak) {
			t.Fatalf("%s: value %d is %v, want %v", what, i, got[i], want[i])
		}
	}
}

func agreeField[T stencil.Real](t *testing.T, job *bind.Job, what string, f *stencil.Field[T], want global, tolerance float64) {
	t.Helper()
	agree(t, job, what, must.Get(f.Gather(f.Grid().Bounds())), want.values, tolerance)
}

// rounding is the tolerance for a few steps in T.
func rounding[T stencil.Real]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 2e-6
	}
	return 4e-15
}
