package fd_test

import (
	"math"
	"math/cmplx"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func TestDerivatives(t *testing.T) {
	runChecks(t,
		check{"RandomSystems", randomDerivatives},
		check{"Schemes", schemeDerivatives},
		check{"ASumHasItsKnownGradient", gradientOfASum},
		check{"ComplexFields", complexDerivatives},
		check{"NoNaNComesFromASideNotTaken", guardedDerivatives},
		check{"WhatHasNoneIsRefused", derivativeErrors},
	)
}

func TestAMisfitCanBeRepeatedInAnyMemory(t *testing.T) { testjob.Each(t, repeatedMisfit, 3) }

func repeatedMisfit(t *testing.T, job *bind.Job) {
	const steps = 40
	grid, clock, calls := optest.Grid(t, job, []int{18, 12}), &fd.Clock{Dt: 0.1}, 0
	u, c := filled(t, grid, func([]int) float32 { return 0 }), filled(t, grid, func([]int) float32 { return 0.2 })
	source, receivers := must.Get(fd.NewSources(u, nil, []float64{5, 5})), must.Get(fd.NewReceivers(u, []float64{12.5, 7}))
	step := must.Get(fd.Compile(grid, "next(u) = 2*u - prev(u) + c*laplace(u, 4)", fd.Names{"u": u, "c": c}, fd.WithClock(clock),
		fd.Record(receivers, 1), fd.Inject(source, func(amplitudes []float32) {
			amplitudes[0] = float32(math.Sin(5 * clock.Time()))
			calls++
		})))
	gradient := func(adjoint *fd.Adjoint[float32]) (float64, []float32) {
		calls = 0
		misfit := must.Get(adjoint.Misfit(receivers, make([]float32, steps)))
		if calls != steps || clock.Step != 0 || must.Get(stencil.Norm(u, 1)) != 0 || must.Get(stencil.Norm(u.Prev(), 1)) != 0 {
			t.Errorf("the misfit called the source %d times, and left the clock at %d or the field changed", calls, clock.Step)
		}
		return misfit, gathered(t, must.Get(adjoint.Field(c)))
	}
	whole := must.Get(fd.NewAdjoint[float32](step, steps, fd.Wrt{c}))
	plan := whole.Plan()
	if plan.TapeSteps != steps || plan.Recomputed != 0 || plan.StepBytes >= plan.StateBytes {
		t.Errorf("the plan is %+v, want one array for each step", plan)
	}
	misfit, want := gradient(whole)
	must.Say(t, must.Err(whole.Misfit(receivers, make([]float32, 3))), "recorded 40 values, and 3 are observed")
	array := must.Get(mpi.AllreduceValue(job.World, plan.StepBytes, mpi.Max))
	for _, options := range [][]fd.AdjointOption{nil, {fd.Budget(7 * array)}, {fd.Budget(8 * array), fd.HostBudget(4 * array)}} {
		adjoint := whole
		if options != nil {
			adjoint = must.Get(fd.NewAdjoint[float32](step, steps, fd.Wrt{c}, options...))
		}
		again, got := gradient(adjoint)
		sameBits(t, "the gradient", append(got, float32(again)), append(want, float32(misfit)))
		if p := adjoint.Plan(); p.Streamed != (len(options) == 2 && job.Stream != nil) || len(options) == 1 && p.Recomputed == 0 ||
			p.Recomputed > 0 && p.Checkpoints == 0 {
			t.Errorf("%d budgets give the plan %+v", len(options), p)
		}
		must.OK(t, adjoint.Close())
	}
	must.OK(t, step.Repeat(steps))
	late := must.Get(fd.NewAdjoint[float32](step, 1, fd.Wrt{c}))
	must.Say(t, must.Err(late.Misfit(receivers, nil)), "rows of an earlier run")
	direct := 0.0
	for _, v := range must.Get(receivers.Traces()) {
		direct += float64(v) * float64(v) / 2
	}
	if job.World.Rank() == 0 && (direct != misfit || misfit == 0) {
		t.Errorf("the misfit is %v, and that of a plain run %v", misfit, direct)
	}
}

// gradientOfASum has the cost 7*(a^2 + a^4 + a^6)*u^2, which follows from three steps on 7 points.
func gradientOfASum(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{7})
	u, a, cost := filled(t, grid, constant(3)), scalar(t, grid, 0.5), scalar(t, grid, 0.0)
	step := must.Get(fd.Compile(grid, "u *= a; cost += sum(u*u)", fd.Names{"u": u, "a": a, "cost": cost}))
	adjoint := must.Get(fd.NewAdjoint[float64](step, 3, fd.Wrt{u, a}))
	got := []float64{must.Get(adjoint.Sum(cost)), must.Get(must.Get(adjoint.Scalar(a)).Value()), gathered(t, must.Get(adjoint.Field(u)))[4]}
	const powers, slopes = 1.0/4 + 1.0/16 + 1.0/64, 1 + 4.0/8 + 6.0/32
	within(t, "the cost and its derivatives", append(got, must.Get(cost.Value())), []float64{63 * powers, 63 * slopes, 6 * powers, 0}, 1e-14)
}

func complexDerivatives(t *testing.T, job *bind.Job) {
	wave := func(seed int) func([]int) complex128 {
		return func(p []int) complex128 { return cmplx.Rect(0.5+scrambled(seed)(p), 6*scrambled(seed+1)(p)) }
	}
	var psi *stencil.Field[complex128]
	var cost *stencil.Scalar[float64]
	open := func(h complex128) *fd.Step {
		grid := optest.Grid(t, job, []int{13})
		psi = filled(t, grid, func(p []int) complex128 { return wave(1)(p) + h*wave(3)(p) }, both(0, stencil.Mirror))
		cost = scalar(t, grid, 0.0)
		return must.Get(fd.Compile(grid, `
			for range ssprk3(0.05) {
				ddt(psi) = 1i*(dxx(psi) - abs(psi)*psi)
			}
			cost += imag(sum(next(psi)*x)*sum(psi))`, fd.Names{"psi": psi, "cost": cost}))
	}
	at := func(h complex128) float64 {
		must.OK(t, open(h).Repeat(3))
		return must.Get(cost.Value())
	}
	want := (at(1e-5) - at(-1e-5)) / 2e-5

	step := open(0)
	adjoint, tangent := must.Get(fd.NewAdjoint[float64](step, 3, fd.Wrt{psi})), must.Get(fd.NewTangent[float64](step, fd.Wrt{psi}))
	must.Get(adjoint.Sum(cost))
	change := must.Get(tangent.Complex(psi))
	must.OK(t, change.Fill(wave(3)))
	backward := real(must.Get(stencil.Inner(must.Get(adjoint.Complex(psi)), change)))
	must.OK(t, tangent.Repeat(3))
	forward := must.Get(must.Get(tangent.Scalar(cost)).Value())
	within(t, "the adjoint against the tangent", []float64{backward}, []float64{forward}, 1e-12*math.Abs(want))
	within(t, "the tangent against a difference", []float64{forward}, []float64{want}, 1e-7*math.Abs(want))
}

func guardedDerivatives(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{6})
	u := filled(t, grid, func(p []int) float64 { return float64(p[0] - 2) })
	land := filled(t, grid, func(p []int) float64 { return []float64{math.NaN(), 3}[min(p[0], 1)] })
	cost := scalar(t, grid, 0.0)
	names := fd.Names{"u": u, "land": land, "cost": cost, "w": zeros(grid)}
	step := must.Get(fd.Compile(grid, `
		w = where(u > 0, log(u) + 1/u, 0) + where(x > 0, land*u, 0) + sqrt(u*u) + u*hypot(u, u)/sqrt(2)
		u = w
		cost = sum(u)`, names))
	adjoint := must.Get(fd.NewAdjoint[float64](step, 1, fd.Wrt{u}))
	must.Get(adjoint.Sum(cost))
	want := []float64{-1 + 4, 3 - 1 + 2, 3, 3 + 1 + 2, 0.25 + 3 + 1 + 4, 2.0/9 + 3 + 1 + 6}
	within(t, "the gradient", gathered(t, must.Get(adjoint.Field(u))), want, 1e-14)
}

func derivativeErrors(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{9})
	u, k, other, dt := filled(t, grid, constant(1)), filled(t, grid, constant(1)), zeros(grid), scalar(t, grid, 0.1)
	names := fd.Names{"u": u, "k": k, "dt": dt, "peek": func() float64 { return must.Get(stencil.Norm(u, 1)) }}
	compile := func(text string) *fd.Step { return must.Get(fd.Compile(grid, text, names)) }
	refused := func(step *fd.Step, inputs ...any) error {
		must.Say(t, must.Err(fd.NewTangent[float64](step, inputs)), "fd.NewTangent")
		return must.Err(fd.NewAdjoint[float64](step, 4, inputs))
	}
	stepped := compile("u += k\nu = u*floor(k)")
	must.Say(t, refused(stepped, k), "line 2, column 7", "floor jumps")
	must.Say(t, refused(compile("for range rk23(dt, 1e-3) { ddt(u) = -u }"), u), "column 1", "adaptive step")
	must.Say(t, refused(stepped, other), "input 0", "does not use it")
	must.Say(t, refused(stepped, u, 1.5), "input 1", "bind a stencil.Scalar")
	must.Say(t, refused(stepped), "no input")
	must.Say(t, refused(nil, u), "nil")
	must.Say(t, must.Err(fd.NewTangent[float32](stepped, fd.Wrt{u})), "not of the type float32")
	must.Say(t, must.Err(fd.NewAdjoint[float64](stepped, 0, fd.Wrt{u})), "must be positive")
	must.Be(t, must.Err(fd.NewAdjoint[float64](stepped, 4, fd.Wrt{u}, fd.Budget(8))), cuda.ErrOutOfMemory)

	adjoint := must.Get(fd.NewAdjoint[float64](stepped, 4, fd.Wrt{stencil.Block[float64]{u}}))
	must.Say(t, must.Err(adjoint.Field(k)), "add it to Wrt")
	must.Say(t, adjoint.Backward(), "call Forward first")
	must.OK(t, adjoint.Forward())
	must.Say(t, adjoint.Forward(), "Backward or Rewind")
	must.OK(t, adjoint.Rewind())
	bump := func(at int) func([]int) float64 { return func(p []int) float64 { return 1 + truth(p[0] == at) } }
	for _, change := range []func() error{
		func() error { return stencil.Scale(k, 2.0, k) },
		func() error { return stencil.Scale(k, -1.0, k) },
		func() error { return k.Fill(bump(6)) },
	} {
		must.OK(t, k.Fill(bump(2)), adjoint.Forward(), change())
		must.Say(t, adjoint.Backward(), "has changed since Forward")
	}
	within(t, "the field after refused runs", gathered(t, u)[:2], []float64{1, 1}, 0)
	must.OK(t, adjoint.Close())
	must.Be(t, adjoint.Forward(), cuda.ErrClosed)
	must.Say(t, must.Get(fd.NewTangent[float64](compile("u += peek"), fd.Wrt{u})).Repeat(1), "write that in the equations")
}
