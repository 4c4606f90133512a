package particle_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

func TestFields(t *testing.T) {
	runChecks(t,
		check{"SplinesFollowTheirBases", splineValues},
		check{"GridsHaveTheirShapes", gridShapes},
		check{"MatricesAreSumsOfProducts", matrices},
		check{"TheBitsAreThoseOfOneRank", sameBits},
		check{"WallsKeepLinesAndCharge", gridWalls},
		check{"SmallWeightsCountBesideLargeOnes", wideWeights},
		check{"Bins", bins},
		check{"AnEvenPlasmaHasAnEvenDeposit", evenDeposits},
	)
}

// uneven returns a basis with a periodic axis and a double knot, and one whose cells are strongly graded.
func uneven() []*spline.Basis {
	return []*spline.Basis{
		must.Get(spline.NewBasis([]float64{0, 0.2, 0.3, 0.6, 0.8, 1}, 3, spline.Periodic(), spline.Multiplicity(1, 2, 1, 1, 1))),
		must.Get(spline.NewBasis([]float64{0, 0.01, 0.03, 0.1, 0.3, 1}, 2)),
	}
}

// addBasis adds a weight times a derivative of each function at a point to a vector, as the bases themselves give them.
func addBasis(to []float64, bases []*spline.Basis, at []float64, orders [2]int, weight float64) {
	i, rows, _ := bases[0].Values(at[0], orders[0])
	j, columns, _ := bases[1].Values(at[1], orders[1])
	for m, a := range rows {
		for n, b := range columns {
			to[(i+m)%bases[0].Len()*bases[1].Len()+j+n] += weight * a * b
		}
	}
}

func splineValues(t *testing.T, job *bind.Job) {
	const n = 150
	d := newDomain(t, job, uneven()...)
	h1, l2 := must.Get(d.NewSpace(spline.H1, spline.Zero(spline.Y1))), must.Get(d.NewSpace(spline.L2))
	f, q := randomFunction(t, h1, 1), randomFunction(t, l2, 2)
	fs, qs := optest.Values[float64](t, f), optest.Values[float64](t, q)
	at, weights := append([]float64{0, 0, 0.3, 1, 0.8, 0.03}, fractions(2*n-6, 3)...), optest.Numbers[float64](n, 4)
	set := must.Get(d.NewParticles(particle.Scalars("w")))
	insert(t, job, set, map[string][]float64{"s": at, "w": weights})
	var values []float64
	sums := make([]float64, len(fs))
	for i, w := range weights {
		value := func(space *spline.Space, coefficients []float64, orders [2]int) float64 {
			row := make([]float64, len(coefficients))
			addBasis(row, space.Bases(0), at[2*i:], orders, 1)
			return floats.Dot(row, coefficients)
		}
		values = append(values, value(h1, fs, [2]int{}), value(h1, fs, [2]int{1, 1}), value(l2, qs, [2]int{}), 0)
		addBasis(sums, h1.Bases(0), at[2*i:], [2]int{}, w*value(h1, fs, [2]int{}))
		addBasis(sums, h1.Bases(0), at[2*i:], [2]int{1, 0}, at[2*i+1])
	}
	for row := range slices.Chunk(sums, h1.Bases(0)[1].Len()) {
		row[len(row)-1] = 0
	}
	names := particle.Names{"f": f, "q": q}
	near(t, "the values", byID(t, job, set, "vec(f, dx(dy(f)), q, dy(dy(q)))", names), values, 1e-14)
	must.OK(t, set.Deposit(f, "w*f*v + y*dx(v)", names))
	near(t, "the deposit", optest.Values[float64](t, f), sums, 1e-14)
}

// gridShapes has one particle, a quarter of a cell above the last point of a periodic axis.
func gridShapes(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{6}, stencil.Periodic(0), stencil.Spacing(2), stencil.Origin(1))
	for _, c := range []struct {
		degree  int
		options []stencil.FieldOption
		want    []float64
	}{
		{1, nil, []float64{96, 0, 0, 0, 0, 288}},
		{2, nil, []float64{108, 0, 0, 0, 12, 264}},
		{3, []stencil.FieldOption{stencil.Staggered(0)}, []float64{27, 0, 0, 1, 121, 235}},
	} {
		set, f := must.Get(particle.New(grid, particle.Degree(c.degree))), field(t, grid, nil, c.options...)
		insert(t, job, set, map[string][]float64{"s": {-0.5}})
		must.OK(t, set.Deposit(f, "384*v", nil))
		near(t, fmt.Sprint("degree ", c.degree), optest.Values[float64](t, f), c.want, 1e-15)
		near(t, "the value", []float64{must.Get(set.Sum("f", particle.Names{"f": f}))}, []float64{floats.Dot(c.want, c.want) / 384}, 1e-15)
	}
}

// gridWalls has evenly spread particles, from one wall to the other.
func gridWalls(t *testing.T, job *bind.Job) {
	const cells, each = 7, 8
	for _, c := range []struct {
		degree          int
		half, staggered bool
		stretched       bool
		wall            stencil.Boundary
	}{
		{degree: 3},
		{degree: 2, staggered: true, wall: stencil.Dirichlet("1 + 2*x")},
		{degree: 1, half: true, stretched: true},
	} {
		x, where, onField := make([]float64, cells+1), []particle.Option{particle.Degree(c.degree)}, []stencil.FieldOption{}
		for i := range x {
			x[i] = float64(i)
		}
		var onGrid []stencil.GridOption
		lo, hi := 0.0, float64(cells)
		if c.stretched {
			x, lo, hi = []float64{0, 1, 3, 4, 4.5, 5, 6, 8}, -0.5, 9
			onGrid, where = append(onGrid, stencil.Coordinates(0, x)), append(where, particle.HalfCell(0))
		}
		if c.staggered {
			floats.AddConst(0.5, x)
			onField = append(onField, stencil.Staggered(0), stencil.Edges(0, c.wall, c.wall))
		}
		grid := optest.Grid(t, job, []int{cells + 1}, onGrid...)
		set, at := must.Get(particle.New(grid, where...)), floats.Span(make([]float64, cells*each+1), lo, hi)
		insert(t, job, set, map[string][]float64{"s": at})
		f := field(t, grid, func(p []int) float64 { return 1 + 2*x[p[0]] }, onField...)
		var want []float64
		for _, x := range at {
			want = append(want, 1+2*x, 2)
		}
		what := fmt.Sprintf("%+v", c)
		near(t, what+": a line", byID(t, job, set, "vec(f, dx(f))", particle.Names{"f": f}), want, 1e-15)
		must.OK(t, set.Deposit(f, "where(x == lo || x == hi, 0.5, 1)*v", particle.Names{"lo": lo, "hi": hi}))
		sums := optest.Values[float64](t, f)
		near(t, what+": the charge", []float64{floats.Sum(sums)}, []float64{cells * each}, 1e-15)
		if c.staggered {
			near(t, what+": the density", sums, append(slices.Repeat([]float64{each}, cells), 0), 1e-15)
		}
	}
}

// evenDeposits has 8 particles a cell. A value on a wall gets half. A staggered field has none on a low wall that is
// half a cell out, so the first value takes that half too.
func evenDeposits(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{5})
	set, f := must.Get(particle.New(grid, particle.Degree(3))), field(t, grid, nil, stencil.Edges(0, stencil.Dirichlet(0), stencil.Dirichlet(0)))
	must.OK(t, set.Add(32, "x = (id + 0.5)/8", nil), set.Deposit(f, "v", nil))
	near(t, "between Dirichlet walls", optest.Values[float64](t, f), []float64{4, 8, 8, 8, 4}, 1e-15)

	set, f = must.Get(particle.New(grid, particle.HalfCell(0))), field(t, grid, nil, stencil.Staggered(0))
	must.OK(t, set.Add(40, "x = (id + 0.5)/8 - 0.5", nil), set.Deposit(f, "v", nil))
	near(t, "on the cells' faces", optest.Values[float64](t, f), []float64{12, 8, 8, 8, 4}, 1e-15)

	product := field(t, grid, nil, stencil.Staggered(0))
	must.OK(t, must.Get(set.DepositMatrix(f, f, "u*v", nil)).Apply(product, f), set.Deposit(f, "f*v", particle.Names{"f": f}))
	near(t, "a matrix's product", optest.Values[float64](t, product), optest.Values[float64](t, f), 1e-15)
}

func TestADepositKeepsTheChargeAtEveryWall(t *testing.T) {
	job := testjob.CPU(t)
	grid, held := optest.Grid(t, job, []int{8}), stencil.Dirichlet(1)
	walls := []stencil.Boundary{
		held, stencil.HalfCell(held), stencil.Neumann(1), stencil.Mirror, stencil.Clamp, stencil.Outflow,
	}
	fields := []*stencil.Field[float64]{field(t, grid, nil), field(t, grid, nil, stencil.Staggered(0))}
	for _, wall := range walls {
		edges := stencil.Edges(0, wall, wall)
		fields = append(fields, field(t, grid, nil, edges), field(t, grid, nil, edges, stencil.Staggered(0)))
	}
	for degree := 1; degree <= 5; degree++ {
		for half, axes := range [][]int{nil, {0}} {
			set := must.Get(particle.New(grid, particle.Degree(degree), particle.HalfCell(axes...)))
			out := float64(half) / 2
			insert(t, job, set, map[string][]float64{"s": floats.Span(make([]float64, 30), -out, 7+out)})
			for i, f := range fields {
				must.OK(t, set.Deposit(f, "v", nil))
				what := fmt.Sprintf("degree %d, %v out, field %d", degree, out, i)
				near(t, what, []float64{must.Get(stencil.Norm(f, 1))}, []float64{30}, 1e-14)
			}
		}
	}
}

func matrices(t *testing.T, job *bind.Job) {
	const n, form = 90, "w*dot(u, grad(v)) + curl(u)*v"
	box := newDomain(t, job, must.Get(spline.Uniform(2, 2, spline.Periodic())), must.Get(spline.Uniform(4, 1)))
	d := must.Get(box.Map("vec(x + y*y/4, 2*y)", nil))
	f, e := randomFunction(t, must.Get(d.NewSpace(spline.H1)), 1), randomFunction(t, must.Get(d.NewSpace(spline.Hcurl)), 2)
	set := must.Get(d.NewParticles(particle.Scalars("w")))
	insert(t, job, set, map[string][]float64{"s": fractions(2*n, 3), "w": optest.Numbers[float64](n, 4)})
	a, product := must.Get(set.DepositMatrix(f, e, form, nil)), randomFunction(t, f.Space, 5)
	must.OK(t, a.Apply(product, e), a.Close(), set.Deposit(f, "w*dot(e, grad(v)) + curl(e)*v", particle.Names{"e": e}))
	near(t, "the product", optest.Values[float64](t, product), optest.Values[float64](t, f), 1e-13)
}

// sameBits compares with the CPU on one rank, after steps in which the particles and the field drive each other.
func sameBits(t *testing.T, job *bind.Job) {
	run := func(job *bind.Job) []float64 {
		grid := optest.Grid(t, job, []int{7, 4, 5}, stencil.Periodic(0, 2))
		set := must.Get(particle.New(grid, particle.Vector("vel", 3), particle.Walls(1, particle.Reflect("vel"), particle.Reflect("vel"))))
		must.OK(t, set.Add(4500, "s = vec(7*uniform(), 3*uniform(), 5*uniform())", nil))
		rho := field(t, grid, nil)
		for range 3 {
			must.OK(t, set.Deposit(rho, "v/(1 + id)", nil), set.Push("vel -= 9*grad(rho); s += vel", particle.Names{"rho": rho}))
		}
		return append(optest.Values[float64](t, rho), byID(t, job, set, "s", nil)...)
	}
	near(t, "the field and the positions", run(job), run(alone(t, job)), 0)
}

func wideWeights(t *testing.T, job *bind.Job) {
	weights := []float64{1e300, -1.1, 1.3e-30, 7e-300, 5e-324, 1e30}
	grid := optest.Grid(t, job, []int{6})
	set, f := must.Get(particle.New(grid, particle.Scalars("w"))), field(t, grid, nil)
	insert(t, job, set, map[string][]float64{"s": {0, 1, 2, 3, 4, 5}, "w": weights})
	must.OK(t, set.Deposit(f, "w*v", nil))
	if got := optest.Values[float64](t, f); !slices.Equal(got, weights) {
		t.Errorf("the sums are %v, want %v", got, weights)
	}
	insert(t, job, set, map[string][]float64{"s": {2}, "w": {math.NaN()}})
	must.Say(t, set.Deposit(f, "w*v", nil), "not finite")
	if got := optest.Values[float64](t, f); !slices.Equal(got, weights) {
		t.Errorf("after an error the sums are %v, want %v", got, weights)
	}
}

func bins(t *testing.T, job *bind.Job) {
	set := must.Get(particle.New(optest.Grid(t, job, []int{9}), particle.Scalars("vel")))
	insert(t, job, set, map[string][]float64{"s": {0, 1, 4, 8, 8, 3, 5}, "vel": {-1, 0, 0.1, 9, 9.5, -2, math.Inf(1)}})
	x, v := []float64{0, 4, 8}, []float64{-1, 0, 0.5, 9}
	near(t, "the bins", must.Get(set.Bin("vec(x, vel)", "1 + id", nil, x, v)), []float64{1, 2, 0, 0, 3, 4}, 0)
	insert(t, job, set, map[string][]float64{"s": {1}, "vel": {math.NaN()}})
	must.Say(t, must.Err(set.Bin("vec(x, vel)", "1 + id", nil, x, v)), "not finite")
}
