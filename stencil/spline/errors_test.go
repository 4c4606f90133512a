package spline_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/spline"
)

func TestBadFormulasAreRefusedAndLoseNothing(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		d := newBox(t, job, uniform(4, 1, false), uniform(4, 2, true))
		f := random(t, d, spline.H1, 1)
		before := values(t, f)
		names := spline.Names{"loop": "1 + loop", "g": func([]float64) float64 { return 1 }, "list": []float64{1}, "nan": math.NaN(), "none": (*spline.Function)(nil),
			"far": zero(newBox(t, job, uniform(4, 1, false), uniform(4, 2, false)), spline.H1)}
		refused := func(err error, phrase string) {
			t.Helper()
			must.Be(t, err, spline.ErrFormula)
			must.Say(t, err, phrase)
		}
		for _, c := range [][2]string{
			{"", "column 1"}, {"v +", "column 4"}, {"x^2*v", "pow"}, {"v // 2", "comment"}, {"dx(grad(grad(grad(grad(x)))))", "too many indices"}, {"z*v", "no name z"}, {"u*v", "no name u"}, {"dz(v)", "no dz in 2-D"}, {"next(v)", "no function next"},
			{"x", "not linear"}, {"v*v", "not linear"}, {"v + 1", "not linear"}, {"sin(v)", "not linear"}, {"1/v", "not linear"}, {"where(x, v, 1)", "not linear"},
			{"grad(v)", "a vector of 2"}, {"grad(v)*grad(x)", "use dot"}, {"v + grad(v)", "do not add"}, {"grad(v)[2]", "no such index"}, {"div(v)", "no divergence"},
			{"dot(grad(v))", "takes 2 arguments"}, {"dot(grad(v), vec(1, 2, 3))", "no dot product"}, {"sin(s)*v", "must be a scalar"}, {"n[0]*v", "no name n"},
			{"loop*v", "defined by itself"}, {"dx(g)*v", "no derivative"}, {"list*v", "[]float64"}, {"nan*v", "not finite"}, {"none*v", "nil"}, {"far*v", "another box"},
			{"laplace(v)", "not smooth enough"}, {"log(x - 0.1)*v", "not finite"},
		} {
			refused(spline.Load(f, c[0], names), c[1])
		}
		refused(spline.Load(f, "v", spline.Names{"v": 1}), "own meaning")
		refused(spline.Project(f, "s", nil), "a function of H1 is a scalar")
		refused(spline.Project(f, "1/x", nil), "not finite")
		refused(spline.Lift(f, spline.X0, "1/x", nil), "not finite")
		refused(must.Err(spline.Assemble(f.Space, f.Space, "u*v + v", nil)), "trial function")
		refused(must.Err(spline.Assemble(f.Space, f.Space, "log(x - 0.1)*u*v", nil)), "not finite")
		refused(must.Err(spline.Preconditioner(f.Space, "(x - 0.5)*u*v", nil)), "not positive")
		refused(must.Err(d.Map("x", nil)), "must be a vector of 2")
		refused(must.Err(d.Map("vec(x*x - x, y)", nil)), "not one to one")
		refused(must.Err(d.Map("vec(g, y)", names)), "no derivative")
		if job.World.Size() > 1 {
			must.Say(t, spline.Load(f, "a*v", spline.Names{"a": job.World.Rank()}), "different formulas")
			must.Say(t, spline.Load(f, []string{"v", "v +"}[job.World.Rank()], nil), "column 4")
		}
		near(t, "the output", values(t, f), before, 0)
	}, 2)
}

func TestMisuseIsRefused(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := uniform(4, 2, false)
		d := must.Get(spline.NewDomain(job, []*spline.Basis{b, uniform(4, 2, true)}))
		f, fixed, points := zero(d, spline.H1), zero(d, spline.H1, spline.Zero(spline.X0)), must.Get(d.NewPoints([]float64{0.5, 0.5}))
		image := zero(must.Get(d.Map("2*s", nil)), spline.H1)
		must.Say(t, must.Err(spline.NewDomain(job, nil)), "1 to 3 axes")
		must.Say(t, must.Err(spline.NewDomain(job, []*spline.Basis{b.Derived()})), "needs B-splines")
		must.Say(t, must.Err(spline.NewDomain(job, []*spline.Basis{b}, stencil.Periodic(0))), "its basis is not")
		must.Say(t, must.Err(d.NewSpace(spline.H1, spline.Zero(spline.Y0|spline.Z1))), "[x0,x1], and not [y0,z1]")
		must.Say(t, must.Err(d.NewSpace(spline.L2, spline.Zero(spline.X0))), "no trace")
		must.Say(t, must.Err(d.NewSpace(spline.Hdiv, spline.Clamped(spline.X0))), "cannot be clamped")
		must.Say(t, must.Err(d.NewSpace(7)), "no space")
		must.Say(t, must.Err(spline.Derivative(f.Space, f.Space)), "none leads from H1 to H1")
		must.Say(t, must.Err(spline.Assemble(f.Space, image.Space, "u*v", nil)), "one mapping")
		must.Say(t, must.Err(spline.Assemble(nil, f.Space, "u*v", nil)), "nil")
		must.Say(t, spline.Load(f, "v", nil, spline.Quadrature(0)), "Gauss points")
		must.Say(t, spline.Load(&spline.Function{Space: f.Space, Block: zero(d, spline.L2).Block}, "v", nil), "mismatched spaces")
		must.Say(t, spline.Project(nil, "1", nil), "nil")
		must.Say(t, spline.Project(f, "1", nil, spline.On(spline.X0, "1")), "no terms on faces")
		must.Say(t, spline.Lift(fixed, spline.X0, "1", nil), "fixes it on x0")
		must.Say(t, d.Sample(f, "1", nil, []float64{0}, []float64{0}), "[1 1]")
		must.Say(t, d.Sample(f, "f", spline.Names{"f": f}, b.Greville(), b.Breaks()[1:]), "aliased")
		must.Say(t, must.Err(d.NewPoints([]float64{0.5})), "not whole points")
		must.Say(t, must.Err(d.NewPoints([]float64{0.5, 9, 2.5 - float64(job.World.Size()-job.World.Rank()), 0})), "point 1, axis 0")
		must.Say(t, points.Deposit(f, "w*v", spline.Names{"w": []float64{1, 2}}), "2 values for 1 points")
		must.Be(t, points.Deposit(f, "w*v", spline.Names{"w": []float64{math.Inf(1)}}), spline.ErrFormula)
		if job.World.Size() > 1 {
			must.Be(t, must.Err(spline.NewDomain(job, []*spline.Basis{uniform(1, 1, false)})), stencil.ErrTooManyRanks)
			must.Say(t, must.Err(spline.NewDomain(job, []*spline.Basis{uniform(4+job.World.Rank(), 1, false)})), "different domains")
		}
		must.OK(t, d.Close())
		for _, err := range []error{d.Close(), spline.Load(f, "v", nil), must.Err(points.Evaluate("1", nil)), must.Err(d.Norm("1", nil))} {
			must.Be(t, err, cuda.ErrClosed)
		}
	}, 2)
}
