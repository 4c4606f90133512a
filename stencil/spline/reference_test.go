package spline_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

// published is one of Psydac's cases.
type published struct {
	Name, Equation string
	Cells          []int `json:"ncells"`
	Degree         []int
	Factors        []struct {
		Fn string
		K  float64
	} `json:"u_factors"`
	BC        map[string]string
	C         float64
	Periodic  bool
	Eps, Dt   float64
	Steps     int
	CG        float64 `json:"cg_abs_tol"`
	Expected  map[string]float64
	Tolerance struct{ Abs, Rel float64 }
}

func TestPsydacsPublishedErrors(t *testing.T) {
	var file struct{ Cases []published }
	must.OK(t, json.Unmarshal(must.Get(os.ReadFile(testenv.Reference(t, "splines.json"))), &file))
	if len(file.Cases) == 0 {
		t.Fatal("there is no case")
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, file.Cases) {
			c.check(t, job)
		}
	}, 4)
}

func (c published) check(t *testing.T, job *bind.Job) {
	var bases []*spline.Basis
	for axis, n := range c.Cells {
		bases = append(bases, uniform(n, c.Degree[axis], c.Periodic || c.Equation == "maxwell3d"))
	}
	run := map[string]func(*testing.T, *bind.Job, *spline.Domain, []*spline.Basis) map[string]float64{
		"poisson": c.elliptic, "biharmonic": c.elliptic, "maxwell1d": c.maxwell1d, "maxwell3d": c.maxwell3d,
	}[c.Equation]
	d := must.Get(spline.NewDomain(job, bases))
	got := run(t, job, d, bases)
	must.OK(t, d.Close())
	for name, want := range c.Expected {
		if !(math.Abs(got[name]-want) <= c.Tolerance.Abs+c.Tolerance.Rel*want) {
			t.Errorf("%s: %s is %.12g, and Psydac's %.12g", c.Name, name, got[name], want)
		}
	}
}

// rule is that of Psydac's norms, which understates an error.
func (c published) rule() spline.Option { return spline.Quadrature(c.Degree[0] + 1) }

func (c published) faces(condition string) (set spline.Faces) {
	for i, name := range strings.Fields("x0 x1 y0 y1 z0 z1") {
		if c.BC[name] == condition {
			set |= spline.X0 << i
		}
	}
	return set
}

func (c published) elliptic(t *testing.T, _ *bind.Job, d *spline.Domain, _ []*spline.Basis) map[string]float64 {
	names, factors := spline.Names{"c": c.C}, []string{}
	for axis, f := range c.Factors {
		factor := fmt.Sprintf("%s(k%d*pi*%c)", f.Fn[:3], axis, "xyz"[axis])
		if names[fmt.Sprint("k", axis)] = f.K; f.Fn == "sin2" {
			factor = "pow(" + factor + ", 2)"
		}
		factors = append(factors, factor)
	}
	names["exact"] = strings.Join(factors, "*")
	form, load := "dot(grad(u), grad(v)) + c*u*v", "(c*exact - laplace(exact))*v - dot(grad(g), grad(v)) - c*g*v"
	if c.Equation == "biharmonic" {
		form, load = "laplace(u)*laplace(v)", "laplace(laplace(exact))*v"
	}
	space := must.Get(d.NewSpace(spline.H1, spline.Zero(c.faces("dirichlet0")|c.faces("dirichlet")), spline.Clamped(c.faces("clamped"))))
	g, b, w := must.Get(must.Get(d.NewSpace(spline.H1)).NewFunction()), must.Get(space.NewFunction()), must.Get(space.NewFunction())
	must.OK(t, spline.Lift(g, c.faces("dirichlet"), "exact", names))
	names["g"], names["w"] = g, w
	must.OK(t, spline.Load(b, load, names, spline.On(c.faces("neumann"), "dot(grad(exact), n)*v")))
	solveForm(t, w, b, form, names)
	return map[string]float64{
		"l2":      must.Get(d.Norm("g + w - exact", names, c.rule())),
		"h1_semi": must.Get(d.Norm("grad(g + w - exact)", names, c.rule())),
	}
}

func (c published) maxwell1d(t *testing.T, job *bind.Job, box *spline.Domain, bases []*spline.Basis) map[string]float64 {
	const mapping = "x + eps/(2*pi)*sin(2*pi*x)"
	d := must.Get(box.Map(mapping, spline.Names{"eps": c.Eps}))
	dt, breaks := math.Inf(1), bases[0].Breaks()
	for i, s := range breaks[1:] {
		dt = min(dt, (s-breaks[i]+c.Eps/(2*math.Pi)*(math.Sin(2*math.Pi*s)-math.Sin(2*math.Pi*breaks[i])))/2)
	}
	pulse := func(w string, period float64) string {
		return fmt.Sprintf("exp(-pow((%s - %v*floor((%[1]s)/%[2]v) - %[2]v/2)/0.1, 2))", w, period)
	}
	names := spline.Names{"t": 0, "r": pulse("x - t + 0.5", 2), "l": pulse("x + t - 0.5", 2), "E": "r - l", "B": "r + l"}
	if c.Periodic {
		names["r"], names["l"] = pulse("x - t", 1), "0"
	}
	h1, inner, l2 := must.Get(d.NewSpace(spline.H1)), must.Get(d.NewSpace(spline.H1, spline.Zero(spline.Boundary))), must.Get(d.NewSpace(spline.L2))
	e, b := must.Get(h1.NewFunction()), must.Get(l2.NewFunction())
	must.OK(t, spline.Project(e, "E", names), spline.Project(b, "B", names, spline.Quadrature(c.Degree[0]+2)))

	derivative, db := must.Get(spline.Derivative(l2, h1)), must.Get(l2.NewFunction())
	back := must.Get(linop.Product[float64](must.Get(linop.Transpose[float64](must.Get(spline.Derivative(l2, inner)))), must.Get(spline.Assemble(l2, l2, "u*v", nil))))
	rhs, de := must.Get(inner.NewFunction()), must.Get(inner.NewFunction())
	cg := must.Get(solve.New[float64](solve.CG, must.Get(spline.Assemble(inner, inner, "u*v", nil)), solve.Tolerance(0, c.CG), solve.FromZero()))
	must.OK(t, derivative.Apply(db, e), stencil.Axpy[float64](b, -dt/2, db), back.Apply(rhs, b), must.Err(cg.Solve(context.Background(), de, rhs)),
		stencil.Axpy[float64](e, dt, de), derivative.Apply(db, e), stencil.Axpy[float64](b, -dt/2, db))

	names["t"], names["e"], names["b"] = dt, e, b
	var at []float64
	for i := range 101 {
		at = append(at, float64(i)/100)
	}
	points := must.Get(d.NewPoints(at))
	return map[string]float64{
		"max_E": largest(t, job, must.Get(points.Evaluate("e - E", names))),
		"l2_E":  must.Get(d.Norm("e - E", names, c.rule())),
		"max_B": largest(t, job, must.Get(points.Evaluate("b - B", names))),
		"l2_B":  must.Get(d.Norm("b - B", names, c.rule())),
	}
}

func (c published) maxwell3d(t *testing.T, job *bind.Job, box *spline.Domain, bases []*spline.Basis) map[string]float64 {
	d := must.Get(box.Map("vec(x + q, y + q, z)", spline.Names{"q": "eps*sin(2*pi*x)*sin(2*pi*y)", "eps": c.Eps}))
	hcurl, hdiv := must.Get(d.NewSpace(spline.Hcurl)), must.Get(d.NewSpace(spline.Hdiv))
	e, b, de, db, rhs := must.Get(hcurl.NewFunction()), must.Get(hdiv.NewFunction()), must.Get(hcurl.NewFunction()), must.Get(hdiv.NewFunction()), must.Get(hcurl.NewFunction())
	names := spline.Names{"w": "cos(2*pi*(t - z))", "t": 0, "b": b}
	must.OK(t, spline.Project(e, "vec(0, -w, 0)", names, spline.Quadrature(5)), spline.Project(b, "vec(w, 0, 0)", names, spline.Quadrature(5)))
	curl := must.Get(spline.Derivative(hdiv, hcurl))
	back := must.Get(linop.Product[float64](must.Get(linop.Transpose[float64](curl)), must.Get(spline.Assemble(hdiv, hdiv, "dot(u, v)", nil))))
	cg := must.Get(solve.New[float64](solve.CG, must.Get(spline.Assemble(hcurl, hcurl, "dot(u, v)", nil)), solve.Tolerance(0, 1e-12), solve.FromZero(),
		solve.Preconditioner[float64](must.Get(spline.Preconditioner(hcurl, "dot(u, v)", nil)))))
	var at []float64
	for _, z := range bases[2].Breaks() {
		at = append(at, 0.5, 0.5, z)
	}
	points, worst := must.Get(d.NewPoints(at)), 0.0
	for step := 0; ; step++ {
		names["t"] = float64(step) * c.Dt
		if worst = max(worst, largest(t, job, must.Get(points.Evaluate("b[0] - w", names)))); step == c.Steps {
			return map[string]float64{"max_Bx": worst}
		}
		must.OK(t, curl.Apply(db, e), stencil.Axpy[float64](b, -c.Dt, db), back.Apply(rhs, b),
			must.Err(cg.Solve(context.Background(), de, rhs)), stencil.Axpy[float64](e, c.Dt, de))
	}
}

// largest returns the greatest magnitude on any rank.
func largest(t *testing.T, job *bind.Job, values []float64) float64 {
	most := []float64{0}
	for _, x := range values {
		if most[0] = max(most[0], math.Abs(x)); math.IsNaN(x) {
			most[0] = math.Inf(1)
			break
		}
	}
	must.OK(t, mpi.Allreduce(job.World, most, most, mpi.Max))
	return most[0]
}

func uniform(cells, degree int, periodic bool) *spline.Basis {
	if periodic {
		return must.Get(spline.Uniform(cells, degree, spline.Periodic()))
	}
	return must.Get(spline.Uniform(cells, degree))
}

// solveForm returns the number of iterations.
func solveForm(t *testing.T, x, b *spline.Function, form string, names spline.Names, options ...spline.Option) int {
	t.Helper()
	a, m := must.Get(spline.Assemble(x.Space, x.Space, form, names, options...)), must.Get(spline.Preconditioner(x.Space, form, names, options...))
	cg := must.Get(solve.New[float64](solve.CG, a, solve.Preconditioner[float64](m), solve.Tolerance(1e-11, 0), solve.FromZero()))
	result, err := cg.Solve(context.Background(), x, b)
	must.OK(t, err, cg.Close(), m.Close(), a.Close())
	return result.Iterations
}
