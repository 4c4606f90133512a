package spline_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

func TestNonlinearForms(t *testing.T) {
	type check struct {
		name string
		run  func(*testing.T, *bind.Job)
	}
	checks := []check{
		{"Scherk", minimalSurfaceConverges}, {"Undefined", newtonAvoidsUndefinedForms},
		{"Taylor", jacobianOfAFormIsItsDerivative}, {"Refusals", nonlinearFormsAreRefused},
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, checks) {
			t.Run(c.name, func(t *testing.T) { c.run(t, job) })
		}
	}, 3)
}

func quadraticBox(t *testing.T, job *bind.Job, cells ...int) *spline.Domain {
	var bases []*spline.Basis
	for _, n := range cells {
		bases = append(bases, must.Get(spline.Uniform(n, 2)))
	}
	d := must.Get(spline.NewDomain(job, bases))
	t.Cleanup(func() { must.OK(t, d.Close()) })
	return d
}

// Scherk's surface is minimal, and quadratic splines approach it at the third order.
func minimalSurfaceConverges(t *testing.T, job *bind.Job) {
	const form = "dot(grad(u), grad(v))/sqrt(1 + dot(grad(u), grad(u)))"
	var errs []float64
	for _, cells := range []int{8, 16} {
		square := quadraticBox(t, job, cells, cells)
		uh := must.Get(must.Get(square.NewSpace(spline.H1)).NewFunction())
		names := spline.Names{"exact": "log(cos(y - 0.4)/cos(x - 0.3))", "uh": uh}
		must.OK(t, spline.Lift(uh, spline.Boundary, "exact", names))
		lifted := optest.Values(t, uh)

		f := must.Get(spline.NewNonlinear(must.Get(square.NewSpace(spline.H1, spline.Zero(spline.Boundary))), form, nil))
		newton := must.Get(solve.NewNewton(solve.CG, f, solve.Tolerance(1e-11, 0), solve.Renew(f.Preconditioner)))
		result := must.Get(newton.Solve(t.Context(), uh))
		if result.Iterations > 12 || result.LinearIterations > 8*result.Iterations {
			t.Errorf("%d cells an axis take %+v", cells, result)
		}
		if got := optest.Values(t, uh); !floats.Equal(got[:cells+2], lifted[:cells+2]) {
			t.Errorf("the trace has moved from %v to %v", lifted[:cells+2], got[:cells+2])
		}
		errs = append(errs, must.Get(square.Norm("uh - exact", names)))
		must.OK(t, newton.Close(), f.Close())
	}
	if order := math.Log2(errs[0] / errs[1]); !(math.Abs(order-3) < 0.15 && errs[1] < 1e-5) {
		t.Errorf("the errors %g have the order %g", errs, order)
	}
}

// The form has a vector for u, a mapping, another function and a term on a face.
func jacobianOfAFormIsItsDerivative(t *testing.T, job *bind.Job) {
	bent := must.Get(quadraticBox(t, job, 4, 3).Map("vec(s[0] + s[1]*s[1]/4, s[1])", nil))
	space := must.Get(bent.NewSpace(spline.Hcurl))
	other, _ := optest.Random[float64](t, space.Grids(), 3)
	names := spline.Names{"w": &spline.Function{Space: space, Block: other}, "c": 0.01}
	f := must.Get(spline.NewNonlinear(space, "(x + c*dot(u, u))*curl(u)*curl(v) + sin(c*dot(u, w))*dot(u, v)", names,
		spline.On(spline.X1, "pow(dot(u, n), 3)*v[1]"), spline.Quadrature(3)))
	x, state := optest.Random[float64](t, f.Domain(), 1)
	d, _ := optest.Random[float64](t, f.Domain(), 2)
	r := must.Get(space.NewFunction())
	must.OK(t, f.Residual(r, x))
	before := optest.Values(t, r)
	must.OK(t, must.Get(f.Jacobian(x)).Apply(r, d))
	change := optest.Values(t, r)
	var remainders []float64
	for _, h := range []float64{1e-3, 1e-4, 1e-5} {
		moved := optest.Vector(t, f.Domain(), state)
		must.OK(t, stencil.Axpy(moved, h, d), f.Residual(r, moved))
		predicted := floats.AddScaledTo(make([]float64, len(before)), before, h, change)
		remainders = append(remainders, floats.Distance(optest.Values(t, r), predicted, 2))
	}
	for i := range 2 {
		if order := math.Log10(remainders[i] / remainders[i+1]); !(math.Abs(order-2) < 0.01) {
			t.Errorf("Taylor's remainders %g have the order %g", remainders, order)
		}
	}
}

// The solution is c, and the first full step makes u negative.
func newtonAvoidsUndefinedForms(t *testing.T, job *bind.Job) {
	line := quadraticBox(t, job, 6)
	space, c := must.Get(line.NewSpace(spline.H1)), new(float64)
	uh := must.Get(space.NewFunction())
	f := must.Get(spline.NewNonlinear(space, "dx(u)*dx(v) + log(u/c)*v", spline.Names{"c": c}))
	newton := must.Get(solve.NewNewton(solve.CG, f))
	*c = 1
	result, err := newton.Solve(t.Context(), uh)
	if must.Be(t, err, spline.ErrFormula); result.Reason != solve.NotFinite {
		t.Errorf("a guess of zero gives %+v, %v", result, err)
	}
	must.OK(t, stencil.SetAll(uh, 30.0))
	for _, *c = range []float64{2, 0.1} {
		must.OK(t, must.Err(newton.Solve(t.Context(), uh)))
		if got := optest.Values(t, uh); !(floats.Max(got) < *c+1e-7 && floats.Min(got) > *c-1e-7) {
			t.Errorf("the solution is %v, not %v", got, *c)
		}
	}
}

func nonlinearFormsAreRefused(t *testing.T, job *bind.Job) {
	space := must.Get(quadraticBox(t, job, 6).NewSpace(spline.H1))
	uh := must.Get(space.NewFunction())
	for _, c := range [][2]string{
		{"floor(u)*v + u*v", "floor jumps"}, {"uh*uh*v", "no derivative by u"},
		{"u*v*v", "not linear in the test function"}, {"dx(dx(dx(u)))*v", "jumps"},
	} {
		err := must.Err(spline.NewNonlinear(space, c[0], spline.Names{"uh": uh}))
		must.Be(t, err, spline.ErrFormula)
		must.Say(t, err, "NewNonlinear", c[1])
	}
	f := must.Get(spline.NewNonlinear(space, "floor(2*x + uh)*u*u*v", spline.Names{"uh": uh}))
	must.Say(t, must.Err(f.Preconditioner(nil)), "last returned")
	finer := must.Get(quadraticBox(t, job, 7).NewSpace(spline.H1))
	must.Say(t, f.Residual(uh, must.Get(finer.NewFunction())), "mismatched")
	must.OK(t, f.Close())
	must.Be(t, f.Residual(uh, uh), cuda.ErrClosed)
}
