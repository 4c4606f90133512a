package fd_test

import (
	_ "embed"
	"encoding/json"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// The script beside this file states the same problem to Devito, with an adjoint that is derived by hand.
//
//go:embed testdata/devito_gradient.json
var devitoGradient []byte

func TestTheAcousticGradientIsDevitos(t *testing.T) {
	var want struct {
		Misfit   float64
		Gradient []float64
	}
	must.OK(t, json.Unmarshal(devitoGradient, &want))
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		misfit, gradient := acousticGradient(t, job)
		if job.World.Rank() != 0 {
			return
		}
		ofMisfit := math.Abs(misfit/want.Misfit - 1)
		ofGradient := floats.Distance(gradient, want.Gradient, 2) / floats.Norm(want.Gradient, 2)
		t.Logf("the relative differences are %.2g in the misfit and %.2g in the gradient", ofMisfit, ofGradient)
		if !(max(ofMisfit, ofGradient) < 1e-12) {
			t.Error("want both below 1e-12")
		}
	}, 3)
}

// acousticGradient returns the misfit between a ramp's traces and those of two layers, and on rank 0 its gradient by
// the square of the slowness.
func acousticGradient(t *testing.T, job *bind.Job) (float64, []float64) {
	const nx, nz, dt, steps = 21, 17, 0.002, 100
	grid := global{shape: []int{nx, nz}}.grid(t, job, stencil.Spacing(10))
	zeros := func() *stencil.Field[float64] { return must.Get(stencil.NewField[float64](grid)) }
	u, q, m, eta, clock := zeros(), zeros(), zeros(), zeros(), fd.Clock{Dt: dt}
	must.OK(t, eta.Fill(func(p []int) float64 {
		return 4e-6 * float64(max(0, 3-min(p[0], nx-1-p[0], p[1], nz-1-p[1])))
	}))
	must.OK(t, must.Get(fd.NewSources(q, nil, []float64{83, 46})).Add(1))
	receivers := must.Get(fd.NewReceivers(u, [][]float64{{42, 37.5}, {100, 40}, {157, 44}, {121, 118}}...))
	step := must.Get(fd.Compile(grid, `
		a := pow(pi*(25*t - 1), 2)
		force := laplace(u, 8) + q*(1 - 2*a)*exp(-a)
		next(u) = (m*(2*u - prev(u)) + eta*dt/2*prev(u) + dt*dt*force) / (m + eta*dt/2)`,
		fd.Names{"u": u, "q": q, "m": m, "eta": eta, "dt": dt}, fd.WithClock(&clock), fd.Record(receivers, 1)))

	must.OK(t, m.Fill(func(p []int) float64 { return math.Pow(2000+500*truth(p[1] >= 9), -2) }), step.Repeat(steps))
	observed := must.Get(receivers.Traces())
	clock.Step = 0
	must.OK(t, stencil.SetAll(u, 0), stencil.SetAll(u.Prev(), 0))

	must.OK(t, m.Fill(func(p []int) float64 { return math.Pow(float64(2000+20*p[1]+5*p[0]), -2) }))
	adjoint := must.Get(fd.NewAdjoint[float64](step, steps, fd.Wrt{m}))
	misfit := must.Get(adjoint.Misfit(receivers, observed))
	return misfit, must.Get(must.Get(adjoint.Field(m)).Gather(grid.Bounds()))
}
