package spline_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

func shifted(box *spline.Domain, x, y float64) *spline.Domain {
	return turn{along: []int{0, 1}}.place(box, x, y)
}

func TestCallsOnAJoinedDomain(t *testing.T) {
	cases := []func(*testing.T, *bind.Job){twoMaterialsWithASheetBetween, integralsOverPatchesAndInterfaces,
		misfitsAreRefused, badCallsAreRefused}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, cases) {
			c(t, job)
		}
	}, 2)
}

// With k = 1 and then 4, a sheet at x = 1 that takes 2*u and gives 10.5, and u from 1 at x = 0 to 1.5 at x = 2, the
// slopes are 1.5 and -1: the fluxes 1.5 and 4 and the loss 2*2.5 make up the source. The space holds that solution.
func twoMaterialsWithASheetBetween(t *testing.T, job *bind.Job) {
	box := newBox(t, job, uniform(3, 2, false), uniform(3, 2, false))
	d := must.Get(spline.Join(shifted(box, 0, 0), turn{[]int{1, 0}, 3}.place(box, 1, 0)))
	ends := []spline.Condition{spline.Zero(spline.X0, 0), spline.Zero(spline.Y0, 1)}
	u, b, g := zero(d, spline.H1, ends...), zero(d, spline.H1, ends...), zero(d, spline.H1)
	must.OK(t, spline.Lift(g, 0, "", nil, spline.On(spline.X0, "1", 0), spline.On(spline.Y0, "1.5", 1)))
	names := spline.Names{"k": spline.ByPatch{1, 4}, "g": g, "uh": u, "exact": spline.ByPatch{"1 + 1.5*x", "3.5 - x"}}
	must.OK(t, spline.Load(b, "-k*dot(grad(g), grad(v))", names, spline.On(spline.Interfaces, "10.5*v")))
	iterations(t, u, b, "k*dot(grad(u), grad(v))", names, spline.On(spline.Interfaces, "2*u*v"))
	got := []float64{
		must.Get(d.Norm("g + uh - exact", names)),
		must.Get(d.Norm("grad(g + uh - exact)", names, spline.Piecewise())),
		must.Get(d.Integrate("", names, spline.On(spline.X1, "k*dot(grad(g + uh), n)", 0))),
		must.Get(d.Integrate("", names, spline.On(spline.Interfaces, "2*k*dot(grad(g + uh), n)"))),
		must.Get(d.Patches()[1].Integrate("g + uh", names)),
	}
	near(t, "the errors, the flux, its jump and the mean", got, []float64{0, 0, 1.5, 5.5, 2}, 1e-9)
}

func integralsOverPatchesAndInterfaces(t *testing.T, job *bind.Job) {
	d := tiles(t, job, 2, 2, ell...)
	integral := func(formula string, options ...spline.Option) float64 {
		return must.Get(d.Integrate(formula, nil, options...))
	}
	near(t, "the area, the two lengths and the divergence theorem", []float64{
		integral("1"), integral("", spline.On(spline.Boundary, "1")), integral("", spline.On(spline.Interfaces, "1")),
		integral("-div(vec(x*x, x*y))", spline.On(spline.Boundary, "dot(vec(x*x, x*y), n)")),
	}, []float64{3, 8, 2, 0}, 1e-13)

	// A matrix between two spaces is that of the form, on a corner that one patch only touches too.
	e := projected(t, d, spline.Hcurl, "vec(y, x*x)", nil)
	f := projected(t, d, spline.H1, "1", nil, spline.Zero(spline.Boundary))
	names := spline.Names{"e": e, "f": f}
	near(t, "the pairing", []float64{pairing(t, e, f, "dot(grad(u), v)", nil)},
		[]float64{must.Get(d.Integrate("dot(grad(f), e)", names))}, 1e-13)
	corner := must.Get(d.Patches()[0].Evaluate("f", names, []float64{0, 0}))
	near(t, "the value at the corner", corner, []float64{0}, 1e-13)

	rank := float64(job.World.Rank())
	points := []float64{0.5, -0.5, 0.25, 0.5 + rank/4, -1, -1, 0, 0.5, 1 + 1e-8, 0.5}
	patches, logical, err := d.Locate(points)
	must.OK(t, err)
	if !slices.Equal(patches, []int{-1, 1, 2, 0, -1}) {
		t.Errorf("the points lie in the patches %v", patches)
	}
	near(t, "the position", must.Get(must.Get(d.Patches()[1].NewPoints(logical[2:4])).Evaluate("vec(x, y)", nil)),
		points[2:4], 1e-14)
	names["w"] = []float64{2, 3}
	got := must.Get(d.Evaluate("w*e", names, []float64{0.5, 1, -1, 0}))
	near(t, "the values", got, []float64{2, 0.5, 0, 3}, 1e-13)
}

func misfitsAreRefused(t *testing.T, job *bind.Job) {
	square := func(along *spline.Basis) *spline.Domain { return newBox(t, job, uniform(2, 2, false), along) }
	box := square(uniform(2, 2, false))
	first, uneven := shifted(box, 0, 0), square(must.Get(spline.NewBasis([]float64{0, 0.3, 1}, 2)))
	mapped := func(d *spline.Domain, mapping string) *spline.Domain { return must.Get(d.Map(mapping, nil)) }
	both := []string{"face x1 of patch 0", "face x0 of patch 1"}
	for _, c := range []struct {
		second *spline.Domain
		phrase string
	}{
		{shifted(box, 1.5, 0), "0.5 apart"},
		{shifted(box, 1+1e-7, 0), "narrow gap"},
		{shifted(box, 1, 0.5), "share only a part"},
		{shifted(box, 1, 0.999), "share only a part"},
		{mapped(box, "vec(1 + x, (y + y*y)/2)"), "another parametrisation"},
		{shifted(square(uniform(3, 2, false)), 1, 0), "2 and 3 cells"},
		{shifted(square(uniform(2, 3, false)), 1, 0), "degrees 2 and 3"},
		{shifted(uneven, 1, 0), "other knots"},
		{shifted(square(must.Get(spline.Uniform(2, 2, spline.Multiplicity(2)))), 1, 0), "multiplicities"},
	} {
		must.Say(t, must.Err(spline.Join(first, c.second)), append(both, c.phrase)...)
	}
	must.Say(t, must.Err(spline.Join(uneven, turn{[]int{0, 1}, 2}.place(uneven, 1, 0))), append(both, "other knots")...)
	must.Say(t, must.Err(spline.Join(first, shifted(box, 0.5, 0.25))), "overlap", "patch 0", "patch 1")
	must.Say(t, must.Err(spline.Join(first, box)), "overlap")
	must.Say(t, must.Err(spline.Join(first, shifted(box, 1, 1))), "no interfaces lead")
	must.Say(t, must.Err(spline.Join()), "no patch")
	must.Say(t, must.Err(spline.Join(first, nil)), "patch 1", "nil")
	must.Say(t, must.Err(spline.Join(first, newBox(t, job, uniform(2, 2, false)))), "axes")

	round := square(uniform(6, 2, true))
	must.Say(t, must.Err(spline.Polar(round)), "collapses no face")
	must.Say(t, must.Err(spline.Polar(mapped(box, circle))), "face x0 of patch 0", "periodic basis")
	must.Say(t, must.Err(spline.Polar(mapped(square(uniform(6, 1, true)), circle))), "degree of 2")
	must.Say(t, must.Err(spline.Polar(mapped(round, "x*"+circle))), "not smooth")
	must.Say(t, must.Err(spline.Polar(mapped(round, "vec(x*cos(pi*y), x*sin(pi*y))"))), "does not close")
	const twice = "*vec(cos(4*pi*y), sin(4*pi*y))"
	must.Say(t, must.Err(spline.Polar(mapped(round, "x"+twice))), "overlaps itself")
	must.Say(t, must.Err(spline.Join(mapped(box, "(1 + x)"+twice))), "overlaps itself")
	must.OK(t, must.Err(spline.Join(mapped(box, "vec(pow(x, 20), y)"))))
}

func badCallsAreRefused(t *testing.T, job *bind.Job) {
	box := must.Get(spline.NewDomain(job, []*spline.Basis{uniform(2, 2, false), uniform(2, 2, false)}))
	d := must.Get(spline.Join(must.Get(box.Map("vec(x, 2*y)", nil)), must.Get(box.Map("vec(1 + x, 2*y)", nil))))
	f, e := projected(t, d, spline.H1, "x", nil), zero(d, spline.Hcurl)
	before := values(t, f)
	names := spline.Names{"f": f, "e": e, "k": spline.ByPatch{1, 2}}
	for _, c := range [][2]string{
		{"laplace(v)", "across an interface"}, {"laplace(f)*v", "between patches"}, {"div(e)*v", "between patches"},
		{"div(k*vec(x, 0))*v", "between patches"}, {"log(1.5 - x)*v", "patch 1"},
	} {
		err := spline.Load(f, c[0], names)
		must.Be(t, err, spline.ErrFormula)
		must.Say(t, err, c[1])
	}
	must.OK(t, must.Err(d.Norm("curl(e) + div(k*vec(0, y))", names)))
	must.Say(t, spline.Load(f, "k*v", spline.Names{"k": spline.ByPatch{1}}), "1 values for 2 patches")
	must.Say(t, spline.Load(f, "", nil, spline.On(spline.X0, "v", 2)), "no patch 2")
	must.Say(t, spline.Load(f, "", nil, spline.On(spline.Z0, "v")), "z0")
	must.Say(t, spline.Lift(f, spline.Boundary, "1", nil, spline.On(spline.X0, "2")), "two traces")
	near(t, "the function after errors", values(t, f), before, 0)

	must.Say(t, must.Err(d.NewSpace(spline.H1, spline.Zero(spline.X1, 0))), "are interfaces")
	must.Say(t, must.Err(d.NewSpace(spline.H1, spline.Zero(spline.Interfaces))), "not for interfaces")
	must.Say(t, must.Err(box.NewSpace(spline.H1, spline.Zero(spline.X0, 1))), "not joined")
	must.Say(t, must.Err(box.Integrate("", nil, spline.On(spline.Interfaces, "1"))), "interfaces")
	must.Say(t, must.Err(box.Integrate("k", names)), "ByPatch")
	must.Say(t, must.Err(box.Integrate("f", names)), "other patches")
	must.Say(t, must.Err(spline.Assemble(f.Space, f.Patch(0).Space, "u*v", nil)), "mismatched spaces")
	must.Say(t, must.Err(spline.Preconditioner(f.Space, "-dot(grad(u), grad(v))", nil)), "not positive")
	must.Say(t, must.Err(d.NewPoints(nil)), "Patches")
	must.Say(t, must.Err(d.Map("s", nil)), "Patches")
	must.Say(t, must.Err(spline.Join(d)), "Patches")
	must.Say(t, must.Get(box.NewPoints(nil)).Deposit(f, "v", nil), "Patches")
	must.Say(t, must.Err(d.Evaluate("f", names, []float64{3, 0})), "outside")
	must.Say(t, must.Err(d.Evaluate("f", names, []float64{math.NaN(), 0})), "NaN")
	must.OK(t, d.Close())
	must.Be(t, must.Err(d.Integrate("1", nil)), cuda.ErrClosed)
	must.Be(t, d.Close(), cuda.ErrClosed)
}

// Locate finds the points of a ring whose patch closes on itself, and those of a disk however near its pole.
func TestPhysicalPointsAreFound(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		ring := must.Get(newBox(t, job, uniform(2, 2, false), uniform(4, 2, false)).
			Map("(1 + x)*vec(cos(2*pi*y), sin(2*pi*y))", nil))
		for _, c := range testjob.Share(job, []struct {
			*spline.Domain
			radii []float64
		}{
			{must.Get(spline.Join(ring)), []float64{1, 1.3, 2}},
			{unitDisk(t, job, 2, 2), []float64{0, 1e-9, 1e-4, 0.5, 1}},
		}) {
			var points []float64
			for _, r := range c.radii {
				for _, angle := range []float64{0, 1e-3, 1, math.Pi, 5, -1e-3} {
					points = append(points, r*math.Cos(angle), r*math.Sin(angle))
				}
			}
			near(t, "the positions", must.Get(c.Evaluate("vec(x, y)", nil, points)), points, 1e-13)
		}
	}, 2)
}

func TestIterationsStayBoundedOnJoinedDomains(t *testing.T) {
	type maker func(t *testing.T, job *bind.Job, cells int) *spline.Domain
	tiled := func(degree int, corners ...[]float64) maker {
		return func(t *testing.T, job *bind.Job, cells int) *spline.Domain {
			return tiles(t, job, cells>>(len(corners[0])/3), degree, corners...)
		}
	}
	round := func(t *testing.T, job *bind.Job, cells int) *spline.Domain { return unitDisk(t, job, cells, 3) }
	graded := func(t *testing.T, job *bind.Job, cells int) *spline.Domain {
		var breaks []float64
		for i := range cells + 1 {
			breaks = append(breaks, math.Pow(float64(i)/float64(cells), 3))
		}
		basis := must.Get(spline.NewBasis(breaks, 3))
		box := newBox(t, job, basis, basis)
		return must.Get(spline.Join(box, must.Get(box.Map("vec(-x/10, y)", nil)),
			must.Get(box.Map("vec(-y/10, -x)", nil))))
	}
	ring := func(t *testing.T, job *bind.Job, cells int) *spline.Domain {
		box := newBox(t, job, uniform(cells, 2, false), uniform(2*cells, 2, true))
		return must.Get(spline.Join(must.Get(box.Map(circle, nil)),
			must.Get(box.Map("(1 + x)*vec(cos(2*pi*y), -sin(2*pi*y))", nil))))
	}
	var many [][]float64
	for i := range 64 {
		many = append(many, []float64{float64(i / 8), float64(i % 8)})
	}
	square, solid := tiled(2, []float64{0, 0}, []float64{1, 0}, []float64{0, 1}, []float64{1, 1}),
		tiled(2, []float64{0, 0, 0}, []float64{1, 0, 0}, []float64{0, 1, 0})
	cases := []struct {
		domain maker
		kind   spline.Kind
		form   string
		k      any
		most   int
	}{
		{tiled(2, ell...), spline.Hcurl, curlCurl + " + k*dot(u, v)", 1, 12},
		{square, spline.H1, "k*u*v", spline.ByPatch{1, 1e6, 1e6, 1}, 12},
		{round, spline.H1, gradGrad, 0, 18},
		{round, spline.L2, "u*v", 0, 5},
		{square, spline.H1, "k*" + gradGrad, spline.ByPatch{1, 1e6, 1e6, 1}, 12},
		{square, spline.Hdiv, gradDiv + " + k*dot(u, v)", 1e-2, 12},
		{graded, spline.H1, gradGrad, 0, 12},
		{solid, spline.H1, gradGrad, 0, 12},
		{solid, spline.Hcurl, curlCurl + " + k*dot(u, v)", 1, 12},
		{solid, spline.Hdiv, gradDiv + " + k*dot(u, v)", 1, 15},
		{tiled(3, []float64{0}, []float64{1}), spline.H1, gradGrad, 0, 12},
		{round, spline.Hcurl, curlCurl + " + k*dot(u, v)", 100, 35},
		{ring, spline.H1, gradGrad, 0, 18},
		{func(t *testing.T, job *bind.Job, cells int) *spline.Domain { return tiles(t, job, cells/8, 3, many...) },
			spline.H1, gradGrad, 0, 12},
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		sizes := []int{8}
		if !testing.Short() && job.Device == nil {
			sizes = []int{8, 16}
		}
		for i, c := range dealt(job, testenv.Extent(cases, cases[:4]), 4) {
			for _, cells := range sizes {
				d := c.domain(t, job, cells)
				var conditions []spline.Condition
				if c.kind != spline.L2 {
					conditions = append(conditions, spline.Zero(spline.Boundary))
				}
				x, b := zero(d, c.kind, conditions...), zero(d, c.kind, conditions...)
				must.OK(t, spline.Load(b, "dot(f, v)", spline.Names{"f": random(t, d, c.kind, 1)}))
				n := iterations(t, x, b, c.form, spline.Names{"k": c.k})
				t.Logf("case %d on %d cells: %d iterations", i, cells, n)
				if n > c.most {
					t.Errorf("%q of %v takes over %d", c.form, c.kind, c.most)
				}
			}
		}
	}, 2)
}

// A problem with only natural conditions has the constants as its null space.
func TestAJoinedSolveStaysOnTheDevice(t *testing.T) {
	job := testjob.GPU(t)
	basis := uniform(12, 2, false)
	box := must.Get(spline.NewDomain(job, []*spline.Basis{basis, basis}, stencil.NoImplicitTransfers()))
	d := must.Get(spline.Join(shifted(box, 0, 0), shifted(box, 1, 0)))
	u, b := zero(d, spline.H1), zero(d, spline.H1)
	names := spline.Names{"exact": "cos(pi*x)*cos(pi*y)", "uh": u}
	must.OK(t, spline.Load(b, "-laplace(exact)*v", names))
	a := must.Get(spline.Assemble(u.Space, u.Space, gradGrad, nil))
	m := must.Get(spline.Preconditioner(u.Space, gradGrad, nil))
	cg := must.Get(solve.New[float64](solve.CG, a, solve.Preconditioner[float64](m), solve.NullConstants()))
	must.Get(cg.Solve(context.Background(), u, b))
	if miss := must.Get(d.Norm("uh - exact", names)); !(miss < 2e-4) {
		t.Errorf("the error is %v", miss)
	}
	apply := func() int64 {
		must.OK(t, a.Apply(b, u), m.Apply(u, b))
		counters := job.Device.Counters()
		return counters.Uploads + counters.Downloads
	}
	if first, second := apply(), apply(); second != first {
		t.Errorf("the matrix and its preconditioner make %d transfers", second-first)
	}
	must.OK(t, d.Close())
}
