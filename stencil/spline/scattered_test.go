package spline_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/spline"
)

// A deposit sorts so many points on the back end. The first of them lie on both ends of a period, where x differs.
func TestPointsKeepTheirOrderAfterADeposit(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		d := must.Get(newBox(t, job, uniform(6, 2, true)).Map("1 + 2*x", nil))
		other := zero(must.Get(newBox(t, job, uniform(11, 1, true)).Map("1 + 2*x", nil)), spline.H1)
		must.OK(t, spline.Project(other, "7", nil))
		at := slices.Repeat(scattered(job, 1), 30)
		points, weights := must.Get(d.NewPoints(at)), optest.Numbers[float64](len(at), 5)
		names := spline.Names{"w": weights, "g": func(x []float64) float64 { return x[0] * x[0] }, "seven": other}
		const numbers = 40 // more than a kernel's arguments hold
		total := "0"
		for i := range numbers {
			total += fmt.Sprint(" + c", i)
		}
		names["total"] = total
		for round := range 2 {
			var want []float64
			for i := range numbers {
				names[fmt.Sprint("c", i)] = i * round
			}
			for i, s := range at {
				x := 1 + 2*s
				want = append(want, x, weights[i], x*x, 7, float64(round*numbers*(numbers-1)/2)/100)
			}
			near(t, "the values", must.Get(points.Evaluate("vec(x, w, g, seven, total/100)", names)), want, 1e-14)
			must.OK(t, points.Deposit(zero(d, spline.H1), "w*g*v", names))
		}
		if job.World.Rank() == 0 {
			weights[3] = math.NaN()
		}
		must.Be(t, must.Err(points.Evaluate("w", names)), spline.ErrFormula)
	}, 3)
}

// So far from the origin, rounding has changed the cells' widths by up to 1e-8 of themselves.
func TestPointsSeeTheBreaksAsTheyAre(t *testing.T) {
	breaks := floats.Span(make([]float64, 101), 1e6, 1e6+1)
	d := newBox(t, testjob.CPU(t), must.Get(spline.NewBasis(breaks, 1)))
	f := zero(d, spline.H1)
	must.OK(t, f.Block[0].Fill(func(i []int) float64 { return breaks[i[0]] - 1e6 }))
	slopes := must.Get(must.Get(d.NewPoints(breaks)).Evaluate("dx(f)", spline.Names{"f": f}))
	near(t, "the slopes", slopes, slices.Repeat([]float64{1}, len(breaks)), 1e-13)
}

func TestPointsLeaveTheRandomNumbersOfParticles(t *testing.T) {
	var drawn [2]float64
	for before := range drawn {
		d := newBox(t, testjob.CPU(t), uniform(4, 1, false))
		for range before {
			must.Get(d.NewPoints([]float64{0.5}))
		}
		set := must.Get(d.NewParticles())
		must.OK(t, set.Add(1, "x = uniform()", nil))
		drawn[before] = must.Get(set.Sum("x", nil))
	}
	if drawn[0] != drawn[1] {
		t.Errorf("the position is %v, and after other points %v", drawn[0], drawn[1])
	}
}
