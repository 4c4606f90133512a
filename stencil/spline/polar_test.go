package spline_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/spline"
)

const (
	circle = "vec(x*cos(2*pi*y), x*sin(2*pi*y))"
	pipe   = "vec(x*cos(2*pi*y), x*sin(2*pi*y), z)"
	torus  = "vec((3 + x*cos(2*pi*y))*cos(2*pi*z), (3 + x*cos(2*pi*y))*sin(2*pi*z), x*sin(2*pi*y))"

	// This has the angle first and the pole at the high end, and is neither round nor symmetric.
	egg = "vec(0.2 + (1 - y)*cos(2*pi*x) - 0.2*(1 - y)*(1 - y), 1.5*(1 - y)*sin(2*pi*x))"
)

func polar(t *testing.T, job *bind.Job, mapping string, bases ...*spline.Basis) *spline.Domain {
	return must.Get(spline.Polar(must.Get(newBox(t, job, bases...).Map(mapping, nil))))
}

func unitDisk(t *testing.T, job *bind.Job, rings, degree int) *spline.Domain {
	return polar(t, job, circle, uniform(rings, degree, false), uniform(2*rings, degree, true))
}

// Few terms of degree 2 keep the quadrature of their images near rounding.
func quadratic(kind spline.Kind, axes int) string {
	if kind == spline.H1 || kind == spline.L2 {
		return []string{2: "1 + x + x*y", 3: "1 + x*z + y*y"}[axes]
	}
	return []string{2: "vec(1 + y*y, x*y - x)", 3: "vec(1 + y*z, x*y - z, x*x)"}[axes]
}

func TestThePolarComplexCommutes(t *testing.T) {
	type shape struct {
		mapping string
		bases   []*spline.Basis
	}
	radius, angle := must.Get(spline.NewBasis([]float64{0, 0.2, 0.5, 0.7, 1}, 2)), uniform(12, 3, true)
	shapes := []shape{
		{circle, []*spline.Basis{radius, angle}},
		{torus, []*spline.Basis{radius, angle, uniform(12, 2, true)}},
		{egg, []*spline.Basis{angle, radius}},
		{"vec(x, z*cos(2*pi*y), -z*sin(2*pi*y))", []*spline.Basis{uniform(2, 2, false), angle, radius}},
	}
	if testing.Short() {
		shapes = shapes[1:3]
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, s := range dealt(job, shapes, 3) {
			checkComplex(t, s.mapping, polar(t, job, s.mapping, s.bases...), len(s.bases), quadratic, 1e-10)
		}
	}, 2)
}

// spread returns by how much a formula's entries vary around the pole at a small radius, relative to the largest.
func spread(t *testing.T, patch *spline.Domain, formula string, f *spline.Function, radius float64, rest ...float64) (
	widest float64) {
	const angles = 7
	var points []float64
	for i := range angles {
		points = slices.Concat(points, []float64{radius, float64(i) / angles}, rest)
	}
	cloud := must.Get(patch.NewPoints(points))
	all := must.Get(cloud.Evaluate(formula, spline.Names{"f": f}))
	must.OK(t, cloud.Close())
	for i, x := range all {
		widest = max(widest, math.Abs(x-all[i%(len(all)/angles)]))
	}
	return widest / floats.Norm(all, math.Inf(1))
}

// Under a spline mapping, any function of H1 has one gradient at the pole, and any of Hcurl one value.
func TestPolarSplinesAreSmoothAtThePole(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		angle := must.Get(spline.NewBasis([]float64{0, 0.1, 0.3, 0.55, 0.8, 1}, 3, spline.Periodic()))
		for _, axes := range testjob.Share(job, []int{2, 3}) {
			box := newBox(t, job, []*spline.Basis{uniform(3, 2, false), angle, uniform(2, 2, false)}[:axes]...)
			names := spline.Names{"a": "2*pi*y"}
			for i, formula := range []string{"x*cos(a) + 0.1*x*x", "1.5*x*sin(a)", "z + 0.2*x*cos(a)"}[:axes] {
				names["XYZ"[i:i+1]] = projected(t, box, spline.H1, formula, names)
			}
			patch := must.Get(box.Map([]string{2: "vec(X, Y)", 3: "vec(X, Y, Z)"}[axes], names))
			d, along := must.Get(spline.Polar(patch)), []float64{0.3}[:axes-2]
			for _, kind := range []spline.Kind{spline.H1, spline.Hcurl, spline.Hdiv}[:5-axes] {
				formula := "f"
				if kind == spline.H1 {
					formula = "grad(f)"
				}
				rough := random(t, d, kind, 3)
				f := applied(t, must.Get(rough.Space.Projector()), rough.Space, rough)
				wide := spread(t, patch, formula, f, 1e-4, along...)
				narrow := spread(t, patch, formula, f, 1e-6, along...)
				if !(wide < 0.1 && narrow < wide/90 && spread(t, patch, formula, rough, 1e-6, along...) > 0.5) {
					t.Errorf("in %d-D %s of %v varies by %v and then by %v", axes, formula, kind, wide, narrow)
				}
			}
		}
	}, 2)
}

func TestPolarSplinesConverge(t *testing.T) {
	const degree = 3
	type study struct {
		name    string
		order   float64
		errorOn func(t *testing.T, job *bind.Job, rings int) float64
	}
	projection := func(kind spline.Kind, formula string) func(*testing.T, *bind.Job, int) float64 {
		return func(t *testing.T, job *bind.Job, rings int) float64 {
			d := unitDisk(t, job, rings, degree)
			return must.Get(d.Norm("f - "+formula, spline.Names{"f": projected(t, d, kind, formula, nil)}))
		}
	}
	studies := []study{
		{"Poisson's equation on an egg", degree + 1, func(t *testing.T, job *bind.Job, rings int) float64 {
			d := polar(t, job, egg, uniform(2*rings, degree, true), uniform(rings, degree, false))
			return liftedPoissonError(t, d, "sin(x + y)")
		}},
		{"Hcurl", degree, projection(spline.Hcurl, "vec(exp(y), sin(x))")},
		{"Hdiv", degree, projection(spline.Hdiv, "vec(exp(y), sin(x))")},
		{"L2", degree, projection(spline.L2, "exp(x - y)")},
		{"Poisson's equation on a torus", degree, func(t *testing.T, job *bind.Job, rings int) float64 {
			around := uniform(rings, degree-1, true)
			d := polar(t, job, torus, uniform(rings/2, degree-1, false), around, around)
			return liftedPoissonError(t, d, "x*z + y")
		}},
		{"Poisson's equation on a disk in a ring", degree + 1, func(t *testing.T, job *bind.Job, rings int) float64 {
			box := newBox(t, job, uniform(rings/2, degree, false), uniform(2*rings, degree, true))
			ring := must.Get(box.Map("vec((2 - x)*cos(2*pi*y), (x - 2)*sin(2*pi*y))", nil))
			d := must.Get(spline.Join(must.Get(box.Map(circle, nil)), ring))
			return liftedPoissonError(t, d, "sin((x + y)/2)")
		}},
	}
	studies = studies[:testenv.Extent(len(studies), 2)]
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, s := range dealt(job, studies, 3) {
			got := order(8, func(rings int) float64 { return s.errorOn(t, job, rings) })
			t.Logf("%s: order %.2f", s.name, got)
			if !(got > s.order-0.3) {
				t.Errorf("%s has the order %v, want %v", s.name, got, s.order)
			}
		}
	}, 2)
}

// besselZero returns a function's next zero, by bisection.
func besselZero(f func(x float64) float64, after float64) float64 {
	lo := after + 0.1
	for f(lo)*f(lo+0.1) > 0 {
		lo += 0.1
	}
	hi := lo + 0.1
	for range 50 {
		if middle := (lo + hi) / 2; f(lo)*f(middle) > 0 {
			lo = middle
		} else {
			hi = middle
		}
	}
	return lo
}

// besselSquares returns those of the least zeros of the Bessel functions or of their derivatives, each as often as a
// disk has it as an eigenvalue.
func besselSquares(derivative bool) (squares []float64) {
	for m := range 6 {
		f := func(x float64) float64 { return math.Jn(m, x) }
		if derivative {
			f = func(x float64) float64 { return math.Jn(m-1, x) - math.Jn(m+1, x) }
		}
		x := 0.0
		for range 2 {
			x = besselZero(f, x)
			squares = append(squares, slices.Repeat([]float64{x * x}, min(m+1, 2))...)
		}
	}
	slices.Sort(squares)
	return squares
}

func TestEigenvaluesOfADiskAndACylinder(t *testing.T) {
	const rings, angles = 4, 12
	cases := []func(t *testing.T, job *bind.Job){
		func(t *testing.T, job *bind.Job) {
			d := polar(t, job, circle, uniform(rings, 3, false), uniform(angles, 3, true))
			of := func(kind spline.Kind, form string) []float64 {
				return spectrum(t, must.Get(d.NewSpace(kind, spline.Zero(spline.Boundary))), form)
			}
			checkSpectrum(t, of(spline.H1, gradGrad), 0, besselSquares(false)[:6], []float64{2e-3})
			gradients := 3 + rings*angles
			checkSpectrum(t, of(spline.Hcurl, curlCurl), gradients, besselSquares(true)[:7], []float64{3e-3})
			checkSpectrum(t, of(spline.Hdiv, gradDiv), gradients, besselSquares(true)[:7], []float64{3e-3})
		},
		func(t *testing.T, job *bind.Job) { // a clamped plate, whose form needs the gradient to be continuous
			box := newBox(t, job, uniform(rings, 3, false), uniform(angles, 3, true))
			names := spline.Names{
				"X": projected(t, box, spline.H1, circle+"[0]", nil),
				"Y": projected(t, box, spline.H1, circle+"[1]", nil),
			}
			for _, mapping := range []string{"vec(X, Y)", circle} {
				d := must.Get(spline.Polar(must.Get(box.Map(mapping, names))))
				s := must.Get(d.NewSpace(spline.H1, spline.Clamped(spline.Boundary)))
				checkSpectrum(t, spectrum(t, s, "laplace(u)*laplace(v)"), 0,
					[]float64{104.363, 452.005, 452.005}, []float64{5e-3})
			}
		},
		func(t *testing.T, job *bind.Job) { // a cavity of the length 2, in two patches that share a pole
			box := newBox(t, job, uniform(2, 3, false), uniform(7, 3, true), uniform(1, 3, false))
			d := must.Get(spline.Join(must.Get(box.Map(pipe, nil)),
				must.Get(box.Map("vec((1 - x)*cos(2*pi*y), (x - 1)*sin(2*pi*y), 2 - z)", nil))))
			want := []float64{besselSquares(false)[0]}
			for _, x := range slices.Concat(besselSquares(false)[:1], besselSquares(true)[:2]) {
				want = append(want, x+math.Pi*math.Pi/4)
			}
			slices.Sort(want)
			s := must.Get(d.NewSpace(spline.Hcurl, spline.Zero(spline.Boundary)))
			checkSpectrum(t, spectrum(t, s, "dot(curl(u), curl(v))"), 5*(3+2*7), want, []float64{2e-3})
		},
	}
	cases = cases[:testenv.Extent(len(cases), 1)]
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range dealt(job, cases, 3) {
			c(t, job)
		}
	}, 2)
}
