package spline_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

func TestAccuracy(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, []struct {
			name string
			test func(*testing.T, *bind.Job)
		}{
			{"Rules", normsAndIntegralsChooseTheirRule},
			{"Breaks", integralsMeetTheBreaksOfAllFunctions},
			{"Patches", functionsOfOtherPatchesAreRefused},
			{"NarrowLoads", narrowLoadsTakeAQuadrature},
			{"SteepWeights", steepWeightsTakeFewIterationsAndFoolNoSolve},
			{"Pole", aPoleHasNoGradient},
		}) {
			t.Run(c.name, func(t *testing.T) { c.test(t, job) })
		}
	}, 2)
}

func integralsMeetTheBreaksOfAllFunctions(t *testing.T, job *bind.Job) {
	const bump = "exp(-pow((x - 0.3125)/0.02, 2))"
	for _, periodic := range []bool{false, true} {
		fine, coarse := newBox(t, job, rough(64, 3, 1, periodic)), newBox(t, job, uniform(4, 1, periodic))
		f, load, mean := zero(fine, spline.H1), zero(coarse, spline.H1), zero(coarse, spline.L2)
		must.OK(t, spline.Project(f, bump, nil))
		names := spline.Names{"f": f}
		must.OK(t, spline.Load(load, "f*v", names), spline.Project(mean, "f", names))
		want := must.Get(fine.Integrate("f", names))
		near(t, "the bump", []float64{want}, []float64{0.02 * math.SqrtPi}, 1e-3)
		near(t, "the integral", []float64{
			must.Get(coarse.Integrate("f", names)), must.Get(coarse.Integrate("f", names, spline.Quadrature(2))),
			floats.Sum(values(t, load)), floats.Sum(values(t, mean)),
		}, []float64{want, want, want, want}, 1e-15)
	}
}

func normsAndIntegralsChooseTheirRule(t *testing.T, job *bind.Job) {
	within := func(what string, got, want float64) {
		t.Helper()
		near(t, what, []float64{got / want}, []float64{1}, 0.01)
	}
	d := newBox(t, job, uniform(64, 1, false))
	u, b := zero(d, spline.H1), zero(d, spline.H1)
	must.OK(t, spline.Load(b, "sin(pi*x)*v", nil))
	solveForm(t, u, b, "u*v", nil)
	within("the error of a projection", must.Get(d.Norm("uh - sin(pi*x)", spline.Names{"uh": u})),
		math.Pi*math.Pi/64/64/math.Sqrt(1440))
	for _, size := range []float64{1e-170, 1e170, 1e-300} {
		within("a norm far from one", must.Get(d.Norm("vec(3*a, 4*a)", spline.Names{"a": size})), 5*size)
	}
	within("a tiny constant", must.Get(d.Norm("1e-170", nil)), 1e-170)
	square := newBox(t, job, uniform(4, 1, false), uniform(2, 1, false))
	within("a bump", must.Get(square.Integrate("exp(-pow(hypot(x - 0.3125, y - 0.4)/0.01, 2))", nil)), math.Pi*1e-4)
	if job.Stream != nil {
		return
	}
	within("a wave", must.Get(square.Norm("sin(200*pi*y)", nil)), math.Sqrt(0.5))
	within("a spike whose tail is tiny", must.Get(d.Norm("exp(-pow((x - 0.3)/1e-4, 2))", nil)),
		math.Sqrt(1e-4*math.Sqrt(math.Pi/2)))
	within("a layer", must.Get(square.Norm("exp(-1000*x)", nil)), math.Sqrt(0.0005))
	cube := newBox(t, job, uniform(2, 1, false), uniform(2, 1, false), uniform(2, 1, false))
	within("a slab", must.Get(cube.Integrate("where(y < 0.13, 1, 0)", nil)), 0.13)
	near(t, "no mean", []float64{must.Get(square.Integrate("sin(2*pi*x)", nil))}, []float64{0}, 1e-14)
	must.Say(t, must.Err(d.Norm("1/x", nil)), "does not settle", "Quadrature")
}

// By default a load has the matrix's rule, so a function of the space solves its own problem under any weight.
func narrowLoadsTakeAQuadrature(t *testing.T, job *bind.Job) {
	d := newBox(t, job, uniform(4, 1, false))
	u, load, mean := zero(d, spline.H1), zero(d, spline.H1), zero(d, spline.L2)
	names := spline.Names{"f": "exp(-pow((x - 0.3125)/0.02, 2))", "uh": u}
	fine, want := spline.Quadrature(24), 0.02*math.SqrtPi
	must.OK(t, spline.Load(load, "f*v", names, fine), spline.Project(mean, "f", names, fine))
	sums := []float64{floats.Sum(values(t, load)), floats.Sum(values(t, mean))}
	near(t, "the sums", sums, []float64{want, want}, 1e-5)

	must.OK(t, spline.Load(load, "(1 + f)*x*v", names))
	solveForm(t, u, load, "(1 + f)*u*v", names)
	near(t, "the solution", values(t, u), []float64{0, 0.25, 0.5, 0.75, 1}, 1e-10)
}

func functionsOfOtherPatchesAreRefused(t *testing.T, job *bind.Job) {
	box := newBox(t, job, uniform(4, 2, false), uniform(3, 2, false))
	patch := func(box *spline.Domain, shift float64) *spline.Domain {
		return must.Get(box.Map("vec(x + shift, y)", spline.Names{"shift": shift}))
	}
	left, right, f := patch(box, -1), patch(box, 1), zero(box, spline.H1)
	g := zero(left, spline.H1)
	must.OK(t, spline.Project(f, "x", nil), spline.Project(g, "x", nil))
	names := spline.Names{"f": f, "g": g}
	for _, err := range []error{
		must.Err(right.Integrate("g", names)), must.Err(right.Integrate("", names, spline.On(spline.X0, "f"))),
		must.Err(must.Get(box.NewPoints([]float64{0, 0})).Evaluate("g", names)),
		spline.Project(zero(right, spline.H1), "g", names),
	} {
		must.Be(t, err, spline.ErrFormula)
		must.Say(t, err, "another mapping")
	}
	finer := patch(newBox(t, job, uniform(8, 2, false), uniform(3, 1, false)), -1)
	near(t, "one mapping on other cells", []float64{must.Get(finer.Integrate("g", names))}, []float64{-0.5}, 1e-14)
	stretched := must.Get(box.Map("vec(2*f, y)", names))
	near(t, "a part of the mapping", []float64{must.Get(stretched.Integrate("f", names))}, []float64{1}, 1e-14)
}

func aPoleHasNoGradient(t *testing.T, job *bind.Job) {
	box := newBox(t, job, uniform(4, 2, false), uniform(6, 2, true))
	// The second pole is one only to rounding.
	for radius, pole := range []float64{0, 1} {
		disk := must.Get(box.Map([]string{"x", "cos(pi*x/2)"}[radius]+"*vec(cos(2*pi*y), sin(2*pi*y))", nil))
		f, centre := zero(disk, spline.H1), must.Get(disk.NewPoints([]float64{pole, 0.3}))
		must.OK(t, spline.Project(f, "1 + x", nil))
		names := spline.Names{"f": f, "pole": pole}
		must.Say(t, must.Err(centre.Evaluate("grad(f)", names)), "not finite", "pole")
		near(t, "the value", must.Get(centre.Evaluate("vec(f, where(s[0] == pole, 7, dx(f)))", names)),
			[]float64{1, 7}, 1e-14)

		dst, before := optest.Random[float64](t, stencil.Space{optest.Grid(t, job, []int{2, 2})}, 1)
		must.Be(t, disk.Sample(dst, "dx(f)", names, []float64{pole, 0.5}, []float64{0.1, 0.2}), spline.ErrFormula)
		near(t, "the output", values(t, dst), before, 0)
	}
}

func steepWeightsTakeFewIterationsAndFoolNoSolve(t *testing.T, job *bind.Job) {
	for _, cells := range []int{12, 64} {
		if cells > 12 && (job.Stream != nil || job.World.Size() > 1) {
			continue
		}
		d := newBox(t, job, uniform(cells, 3, false), uniform(cells, 3, false))
		u, b := zero(d, spline.H1, spline.Zero(spline.Boundary)), zero(d, spline.H1, spline.Zero(spline.Boundary))
		names := spline.Names{"kappa": "exp(30*x*y)", "exact": "x*(1 - x)*y*(1 - y)", "uh": u} // which the space holds
		const form = "kappa*dot(grad(u), grad(v))"
		must.OK(t, spline.Load(b, "kappa*dot(grad(exact), grad(v))", names))
		cg := must.Get(solve.New[float64](solve.CG, must.Get(spline.Assemble(u.Space, u.Space, form, names)),
			solve.Preconditioner[float64](must.Get(spline.Preconditioner(u.Space, form, names)))))
		result := must.Get(cg.Solve(t.Context(), u, b))
		if got := must.Get(d.Norm("uh - exact", names)); result.Iterations > 30 || !(got < 1e-9) {
			t.Errorf("on %d cells, %d iterations leave an error of %v", cells, result.Iterations, got)
		}
	}
}
