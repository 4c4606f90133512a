package spline_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/spline"
)

func newBox(t *testing.T, job *bind.Job, bases ...*spline.Basis) *spline.Domain {
	d := must.Get(spline.NewDomain(job, bases))
	t.Cleanup(func() { must.OK(t, d.Close()) })
	return d
}

// bent maps a box of 1 to 3 axes. The first may be periodic.
func bent(d *spline.Domain, axes int) *spline.Domain {
	return must.Get(d.Map([]string{
		1: "x + 0.05*sin(2*pi*x)",
		2: "vec(x + 0.05*sin(2*pi*x)*y, y + 0.1*y*y*cos(2*pi*x))",
		3: "vec(x + 0.1*y*z, y + 0.05*sin(2*pi*x), z + 0.2*y*z)",
	}[axes], nil))
}

func zero(d *spline.Domain, kind spline.Kind, conditions ...spline.Condition) *spline.Function {
	return must.Get(must.Get(d.NewSpace(kind, conditions...)).NewFunction())
}

func random(t *testing.T, d *spline.Domain, kind spline.Kind, seed uint64) *spline.Function {
	s := must.Get(d.NewSpace(kind))
	block, _ := optest.Random[float64](t, s.Grids(), seed)
	return &spline.Function{Space: s, Block: block}
}

func values(t *testing.T, v stencil.Vector[float64]) []float64 { return optest.Values(t, v) }

// link is one step of a complex.
type link struct {
	from, to   spline.Kind
	derivative string
}

var chains = [][][]link{
	1: {{{spline.H1, spline.L2, "dx"}}, {{spline.H1, spline.Hcurl, "grad"}}, {{spline.Hdiv, spline.L2, "div"}}},
	2: {{{spline.H1, spline.Hcurl, "grad"}, {spline.Hcurl, spline.L2, "curl"}}, {{spline.H1, spline.Hdiv, "curl"}, {spline.Hdiv, spline.L2, "div"}}},
	3: {{{spline.H1, spline.Hcurl, "grad"}, {spline.Hcurl, spline.Hdiv, "curl"}, {spline.Hdiv, spline.L2, "div"}}},
}

// smooth returns a function of a kind that has the period 1 in x.
func smooth(kind spline.Kind, axes int) string {
	if kind == spline.H1 || kind == spline.L2 || axes == 1 {
		return []string{1: "exp(sin(2*pi*x))", 2: "sin(2*pi*x + y)*exp(y)", 3: "sin(2*pi*x + y)*exp(z*y)"}[axes]
	}
	return []string{2: "vec(cos(2*pi*x - 2*y), exp(y)*sin(2*pi*x))", 3: "vec(cos(2*pi*x - z)*y, exp(y*z), sin(2*pi*x + y + z))"}[axes]
}

func TestProjectorsCommuteWithDerivatives(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, axes := range testjob.Share(job, []int{1, 2, 3}) {
			bases := []*spline.Basis{rough(5, 2, 2, true), rough(3, 3, 2, false), rough(2, 1, 1, false)}[:axes]
			d := bent(newBox(t, job, bases...), axes)
			for _, chain := range chains[axes] {
				for _, l := range chain {
					what, names := fmt.Sprint(l.derivative, " in ", axes, "-D"), spline.Names{"f": smooth(l.from, axes)}
					f, got, want := zero(d, l.from), zero(d, l.to), zero(d, l.to)
					must.OK(t, spline.Project(f, "f", names, spline.Quadrature(10)), spline.Project(want, l.derivative+"(f)", names, spline.Quadrature(10)))
					must.OK(t, must.Get(spline.Derivative(got.Space, f.Space)).Apply(got, f))
					near(t, what, values(t, got), values(t, want), 1e-12)
				}
			}
		}
	}, 3)
}

func TestDerivativesFormAComplex(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for axes := 2; axes <= 3; axes++ {
			d := newBox(t, job, []*spline.Basis{rough(4, 3, 2, false), rough(4, 2, 2, true), rough(2, 2, 1, false)}[:axes]...)
			for _, faces := range []spline.Faces{0, spline.Boundary} {
				for _, chain := range chains[axes] {
					var before *spline.Function // the last link's result
					for _, l := range chain {
						from, to := zero(d, l.from, spline.Zero(faces)), zero(d, l.to)
						if l.to != spline.L2 {
							to = zero(d, l.to, spline.Zero(faces))
						}
						what, a := fmt.Sprint(l.derivative, " in ", axes, "-D"), must.Get(spline.Derivative(to.Space, from.Space))
						if before != nil {
							must.OK(t, a.Apply(to, before))
							near(t, what+" of a derivative", values(t, to), make([]float64, optest.Points(to.Space.Grids())), 1e-14)
						}
						x, y := random(t, d, l.from, 1), random(t, d, l.to, 2)
						must.OK(t, a.Apply(to, x), must.Get(linop.Transpose[float64](a)).Apply(from, y))
						forth, back := must.Get(stencil.Inner[float64](to, y)), must.Get(stencil.Inner[float64](x, from))
						if near(t, what+", transposed", []float64{back}, []float64{forth}, 1e-13); forth == 0 {
							t.Errorf("%s is zero", what)
						}
						before = to
					}
				}
			}
		}
	}, 4)
}

// A spline is its own projection, even where Greville's points lie between breaks, and its derivative in a formula is that of the matrix.
func TestProjectorsKeepSplines(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, degree := range testjob.Share(job, []int{1, 2, 3, 4, 5, 6, 7}) {
			d := bent(newBox(t, job, rough(4, degree, min(2, degree), true), rough(3, degree, degree/2+1, false)), 2)
			for _, l := range append(chains[2][0], chains[2][1]...) {
				f, got, want := random(t, d, l.from, 3), zero(d, l.to), zero(d, l.to)
				must.OK(t, spline.Project(got, l.derivative+"(f)", spline.Names{"f": f}), must.Get(spline.Derivative(want.Space, f.Space)).Apply(want, f))
				near(t, fmt.Sprint(l.derivative, " of degree ", degree), values(t, got), values(t, want), 1e-11)
			}
		}
	}, 2)
}

// order returns that at which an error falls from some cells to twice as many.
func order(cells int, errorOn func(cells int) float64) float64 {
	return math.Log2(errorOn(cells) / errorOn(2*cells))
}

func TestErrorsFallAtTheFullOrder(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		check := func(what string, want int, got float64) {
			if t.Helper(); !(got > float64(want)-0.3 && got < float64(want)+1) {
				t.Errorf("%s: the error falls at order %.2f, want %d", what, got, want)
			}
		}
		for _, degree := range testjob.Share(job, []int{1, 2, 3, 4, 5, 6, 7}) {
			for _, m := range []int{1, min(degree, 3)} {
				check(fmt.Sprintf("Poisson in 1-D, degree %d, multiplicity %d", degree, m), degree+1, order(24, func(cells int) float64 {
					return poissonError(t, newBox(t, job, rough(cells, degree, m, false)), "sin(3*pi*x)", degree)
				}))
			}
		}
		if testing.Short() && job.Device != nil {
			return // the plane takes the simulator long
		}
		for _, degree := range testenv.Extent([]int{2, 3}, []int{2}) {
			domains := map[int]*spline.Domain{}
			for _, cells := range []int{12, 24} {
				domains[cells] = bent(newBox(t, job, rough(cells, degree, 2, true), rough(cells/2, degree, 2, false)), 2)
			}
			check(fmt.Sprint("Poisson in 2-D, degree ", degree), degree+1, order(12, func(cells int) float64 {
				return poissonError(t, domains[cells], "sin(2*pi*x)*sin(pi*s[1])", degree)
			}))
			for kind := spline.H1; kind <= spline.L2; kind++ {
				want := degree // M-splines have a degree less
				if kind == spline.H1 {
					want++
				}
				check(fmt.Sprint("the projection on ", kind, ", degree ", degree), want, order(12, func(cells int) float64 {
					f := zero(domains[cells], kind)
					must.OK(t, spline.Project(f, smooth(kind, 2), nil))
					return must.Get(domains[cells].Norm("f - "+smooth(kind, 2), spline.Names{"f": f}, spline.Quadrature(degree+2)))
				}))
			}
		}
	})
}

func poissonError(t *testing.T, d *spline.Domain, exact string, degree int) float64 {
	u, b := zero(d, spline.H1, spline.Zero(spline.Boundary)), zero(d, spline.H1, spline.Zero(spline.Boundary))
	names := spline.Names{"exact": exact, "kappa": "2 + cos(2*pi*x)", "uh": u}
	must.OK(t, spline.Load(b, "-div(kappa*grad(exact))*v", names))
	solveForm(t, u, b, "kappa*dot(grad(u), grad(v))", names)
	return must.Get(d.Norm("uh - exact", names, spline.Quadrature(degree+2)))
}
