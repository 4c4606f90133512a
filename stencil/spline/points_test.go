package spline_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/spline"
)

// scattered returns the rank's points all over the unit box, with two of its corners. Rank 1 has none.
func scattered(job *bind.Job, axes int) []float64 {
	if job.World.Rank() == 1 {
		return nil
	}
	coordinates := optest.Numbers[float64](axes*(150+job.World.Rank()), uint64(job.World.Rank()))
	for i, x := range coordinates {
		if coordinates[i] = math.Abs(x); i < 2*axes {
			coordinates[i] = float64(i / axes)
		}
	}
	return coordinates
}

func TestEvaluationFollowsTheDefinition(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		d := newBox(t, job, rough(5, 3, 2, true), rough(6, 2, 2, false))
		f, q := random(t, d, spline.H1, 1), random(t, d, spline.L2, 2)
		fs, qs, names := values(t, f), values(t, q), spline.Names{"f": f, "q": q}
		const formula = "vec(f, dx(f), dy(f), q)"
		at := func(x, y float64) []float64 {
			x, bases := min(x, 1-1e-16), f.Space.Bases(0)
			return []float64{planar(bases, fs, x, y, 0, 0), planar(bases, fs, x, y, 1, 0), planar(bases, fs, x, y, 0, 1), planar(q.Space.Bases(0), qs, x, y, 0, 0)}
		}
		coordinates, want := scattered(job, 2), []float64{}
		for i := 0; i < len(coordinates); i += 2 {
			if want = append(want, at(coordinates[i], coordinates[i+1])...); i > 20 {
				coordinates[i] += float64(i%5 - 2) // an image
			}
		}
		near(t, "scattered", must.Get(must.Get(d.NewPoints(coordinates)).Evaluate(formula, names)), want, 1e-12)

		xs, ys := []float64{0.9, 0, 0.3, 0.31, 1}, []float64{0, 0.2, 0.5, 0.55, 0.9, 1}
		g := optest.Grid(t, job, []int{len(xs), len(ys)}, stencil.Ranks(1, job.World.Size()))
		dst := must.Get(stencil.NewBlock[float64](stencil.Space{g, g, g, g}))
		must.OK(t, stencil.SetAll[float64](dst, math.NaN()), d.Sample(dst, formula, names, xs, ys))
		want = make([]float64, 4*len(xs)*len(ys))
		for n := range len(xs) * len(ys) {
			for entry, value := range at(xs[n/len(ys)], ys[n%len(ys)]) {
				want[entry*len(xs)*len(ys)+n] = value
			}
		}
		near(t, "on a grid", values(t, dst), want, 1e-12)
	}, 4)
}

func TestSamplingFarAwayLeavesTheFunctionSmall(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		d := newBox(t, job, uniform(80, 2, false))
		f, dst := zero(d, spline.H1), must.Get(stencil.NewField[float64](optest.Grid(t, job, []int{2})))
		must.OK(t, spline.Project(f, "x*x", nil), d.Sample(dst, "f", spline.Names{"f": f}, []float64{0.9, 0.1}))
		near(t, "the samples", values(t, dst), []float64{0.81, 0.01}, 1e-14)
		if depth := (*mesh.Field[float64])(f.Block[0]).Layout().Ghost; depth != (geom.Vec{}) {
			t.Errorf("the function has kept ghosts of %v", depth)
		}
	}, 2)
}

func TestDepositionIsTheTransposeOfEvaluation(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for axes, c := range []struct {
			kind    spline.Kind
			formula string
		}{1: {spline.L2, "%s"}, 2: {spline.H1, "dy(%s)"}, 3: {spline.Hcurl, "dot(vec(1, x, 3), %s)"}} {
			if axes == 0 {
				continue
			}
			d := bent(newBox(t, job, []*spline.Basis{rough(3, 3, 2, true), rough(3, 2, 1, false), rough(2, 1, 1, false)}[:axes]...), axes)
			coordinates := scattered(job, axes)
			points, weights := must.Get(d.NewPoints(coordinates)), optest.Numbers[float64](len(coordinates)/axes, 9)
			f, deposited := random(t, d, c.kind, 1), random(t, d, c.kind, 2)
			want := []float64{floats.Dot(weights, must.Get(points.Evaluate(fmt.Sprintf(c.formula, "f"), spline.Names{"f": f})))}
			must.OK(t, mpi.Allreduce(job.World, want, want, mpi.Sum), points.Deposit(deposited, "w*"+fmt.Sprintf(c.formula, "v"), spline.Names{"w": weights}), points.Close())
			near(t, c.formula, []float64{must.Get(stencil.Inner[float64](f, deposited))}, want, 1e-12)
		}
	}, 4)
}

func TestFormulasHaveTheirDerivatives(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		const h = 1e-6
		points := must.Get(newBox(t, job, uniform(2, 1, false)).NewPoints([]float64{0.3 - h, 0.3, 0.3 + h, 0.8 - h, 0.8, 0.8 + h}))
		names := spline.Names{"a": "0.9*x*x + 0.1", "b": "1.2 - x", "f": `vec(abs(a - b), sqrt(a), exp(a), log(a), sin(a), cos(a), tan(a), asin(a), acos(a), atan(a),
			sinh(a), cosh(a), tanh(a), erf(a), floor(a) + ceil(a), pow(a, b), pow(-a, 3), pow(-a, 5), pow(2, a), atan2(a, b), hypot(a, b), min(a, b), max(a, b),
			where(a < b && a != 0 || a >= 2, a, b), a/b, det(vec(vec(a, 1), vec(x, b))), inv(vec(vec(a, 1), vec(x, b)))[0][1])`}
		all := must.Get(points.Evaluate("vec(f, dx(f))", names))
		n := len(all) / 12
		for _, at := range [][]float64{all[:6*n], all[6*n:]} {
			differences := floats.SubTo(make([]float64, n), at[4*n:5*n], at[:n])
			floats.Scale(1/(2*h), differences)
			near(t, "derivatives", at[3*n:4*n], differences, 1e-8)
		}
		a, b := 0.9*0.3*0.3+0.1, 0.9
		near(t, "det and inv", all[3*n-2:3*n], []float64{a*b - 0.3, -1 / (a*b - 0.3)}, 1e-14)
	})
}
