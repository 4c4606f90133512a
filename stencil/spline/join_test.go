package spline_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
	"github.com/halogo/halogo/stencil/spline"
)

// dealt is testjob.Share for costly cases. In a full run the CPU alone takes all, and each other job one in so many.
func dealt[T any](job *bind.Job, cases []T, every int) (own []T) {
	if testing.Short() || job.Device == nil && job.World.Size() == 1 {
		return testjob.Share(job, cases)
	}
	first := min(job.World.Size(), 2) - 1
	if job.Device != nil {
		first *= 2
	}
	for i := first; i < len(cases); i += every {
		own = append(own, cases[i])
	}
	return own
}

// turn is an orientation of a box: its axis i goes along the physical axis along[i], perhaps backwards.
type turn struct {
	along []int
	flips int
}

func turns(axes int) (all []turn) {
	orders := [][][]int{
		1: {{0}},
		2: {{0, 1}, {1, 0}},
		3: {{0, 1, 2}, {1, 2, 0}, {2, 0, 1}, {0, 2, 1}, {2, 1, 0}, {1, 0, 2}},
	}
	for _, along := range orders[axes] {
		for flips := range 1 << axes {
			all = append(all, turn{along, flips})
		}
	}
	return all
}

// place maps a unit box onto the one at a corner. All turns share their kernels, as they differ only in numbers.
func (o turn) place(box *spline.Domain, corner ...float64) *spline.Domain {
	names := spline.Names{}
	var rows []string
	for row := range o.along {
		text := fmt.Sprint("c", row)
		names[text] = corner[row]
		for axis, along := range o.along {
			name := fmt.Sprint("a", row, "_", axis)
			text += fmt.Sprintf(" + %s*s[%d]", name, axis)
			names[name] = 0
			if flipped := o.flips >> axis & 1; along == row {
				names[name] = 1 - 2*flipped
				names[fmt.Sprint("c", row)] = corner[row] + float64(flipped)
			}
		}
		rows = append(rows, text)
	}
	if len(rows) == 1 {
		return must.Get(box.Map(rows[0], names))
	}
	return must.Get(box.Map("vec("+strings.Join(rows, ", ")+")", names))
}

// line is a basis along a physical axis.
type line struct {
	breaks []float64
	degree int
}

// box returns the one that has some lines once it is placed.
func (o turn) box(job *bind.Job, lines []line) *spline.Domain {
	var bases []*spline.Basis
	for axis, along := range o.along {
		breaks := slices.Clone(lines[along].breaks)
		if o.flips>>axis&1 == 1 {
			slices.Reverse(breaks)
			floats.Scale(-1, breaks)
			floats.AddConst(1, breaks)
		}
		bases = append(bases, must.Get(spline.NewBasis(breaks, lines[along].degree)))
	}
	return must.Get(spline.NewDomain(job, bases))
}

func applied(t *testing.T, m *linop.Matrix[float64], to *spline.Space, f *spline.Function) *spline.Function {
	result := must.Get(to.NewFunction())
	must.OK(t, m.Apply(result, f), m.Close())
	return result
}

func projected(t *testing.T, d *spline.Domain, kind spline.Kind, formula string, names spline.Names,
	conditions ...spline.Condition) *spline.Function {
	f := zero(d, kind, conditions...)
	must.OK(t, spline.Project(f, formula, names, spline.Quadrature(6)))
	return f
}

// polynomial returns a function of a kind that no space here holds, and that six Gauss points integrate exactly.
func polynomial(kind spline.Kind, axes int) string {
	if kind == spline.H1 || kind == spline.L2 || axes == 1 {
		return []string{1: "x*x*x*x - x", 2: "x*x*x*x*y + y*y*y*y", 3: "x*x*x*y + y*y*y*y*z + x*z*z*z"}[axes]
	}
	return []string{2: "vec(x*x*x + y*y*y*y, x*x*x*y)", 3: "vec(y*y*y*z + x*x*x, x*x*x*z*y, z*z*y + x*x*x)"}[axes]
}

// checkComplex demands that projections commute with derivatives, and that two of those give zero on any vector.
func checkComplex(t *testing.T, what string, d *spline.Domain, axes int, data func(spline.Kind, int) string,
	tolerance float64) {
	for _, chain := range chains[axes] {
		f := random(t, d, chain[0].from, 5)
		for _, l := range chain {
			names := spline.Names{"f": data(l.from, axes)}
			from, want := projected(t, d, l.from, "f", names), projected(t, d, l.to, l.derivative+"(f)", names)
			got := applied(t, must.Get(spline.Derivative(want.Space, from.Space)), want.Space, from)
			near(t, fmt.Sprint(what, ": ", l), values(t, got), values(t, want), tolerance)
			f = applied(t, must.Get(spline.Derivative(want.Space, f.Space)), want.Space, f)
		}
		if left := must.Get(stencil.Norm[float64](f, math.Inf(1))); len(chain) > 1 && !(left < 1e-13) {
			t.Errorf("%s: the derivatives of %v leave %v", what, chain, left)
		}
	}
}

// Two patches have the functions of one whose knots are repeated between them, however each is turned.
func TestTwoPatchesAreOneWithARepeatedKnot(t *testing.T) {
	lines := []line{{[]float64{0, 0.4, 1}, 2}, {[]float64{0, 0.2, 0.5, 1}, 3}, {[]float64{0, 0.7, 1}, 2}}
	type pair struct{ first, second turn }
	var pairs []pair
	for axes := 1; axes <= 3; axes++ {
		all := turns(axes)
		for i, o := range all {
			if !testing.Short() || axes < 3 && i%3 == 1 || i == 29 {
				pairs = append(pairs, pair{all[i/3], o})
			}
		}
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, p := range dealt(job, pairs, 9) {
			axes := len(p.first.along)
			across := must.Get(spline.NewBasis([]float64{0, 0.4, 1, 1.4, 2}, 2, spline.Multiplicity(1, 2, 1)))
			bases := []*spline.Basis{across}
			for _, l := range lines[1:axes] {
				bases = append(bases, must.Get(spline.NewBasis(l.breaks, l.degree)))
			}
			one := must.Get(spline.NewDomain(job, bases))
			two := must.Get(spline.Join(p.first.place(p.first.box(job, lines), 0, 0, 0),
				p.second.place(p.second.box(job, lines), 1, 0, 0)))
			var points []float64
			for i := range 12 * axes {
				points = append(points, math.Mod(0.618*float64(i+job.World.Rank())+0.01, 1))
				if i%axes == 0 {
					points[i] *= 2
				}
			}
			for kind := spline.H1; kind <= spline.L2; kind++ {
				var conditions []spline.Condition
				if kind != spline.L2 && p.second.flips%2 == 1 {
					conditions = append(conditions, spline.Zero(spline.Boundary))
				}
				got := projected(t, two, kind, polynomial(kind, axes), nil, conditions...)
				want := projected(t, one, kind, polynomial(kind, axes), nil, conditions...)
				near(t, fmt.Sprint(p, kind), must.Get(two.Evaluate("f", spline.Names{"f": got}, points)),
					must.Get(must.Get(one.NewPoints(points)).Evaluate("f", spline.Names{"f": want})), 1e-12)
				projector := must.Get(linop.ExportDense[float64](must.Get(must.Get(two.NewSpace(kind)).Projector())))
				near(t, fmt.Sprint(p, kind, " has a dimension that"), []float64{mat.Trace(projector)},
					[]float64{float64(len(values(t, want)))}, 1e-13)
			}
			checkComplex(t, fmt.Sprint(p), two, axes, polynomial, 1e-12)
			must.OK(t, one.Close(), two.Close())
		}
	}, 2)
}

// tiles joins unit boxes at some corners, each turned another way.
func tiles(t *testing.T, job *bind.Job, cells, degree int, corners ...[]float64) *spline.Domain {
	axes := len(corners[0])
	box := must.Get(spline.NewDomain(job, slices.Repeat([]*spline.Basis{uniform(cells, degree, false)}, axes)))
	var patches []*spline.Domain
	for i, corner := range corners {
		all := turns(axes)
		patches = append(patches, all[i*13%len(all)].place(box, corner...))
	}
	d := must.Get(spline.Join(patches...))
	t.Cleanup(func() { must.OK(t, d.Close()) })
	return d
}

var ell = [][]float64{{-1, 0}, {0, 0}, {-1, -1}}

// iterations solves to 1e-10.
func iterations(t *testing.T, x, b *spline.Function, form string, names spline.Names, options ...spline.Option) int {
	t.Helper()
	a := must.Get(spline.Assemble(x.Space, x.Space, form, names, options...))
	m := must.Get(spline.Preconditioner(x.Space, form, names, options...))
	cg := must.Get(solve.New[float64](solve.CG, a, solve.Preconditioner[float64](m), solve.Tolerance(1e-10, 0),
		solve.FromZero(), solve.MaxIterations(200)))
	result, err := cg.Solve(context.Background(), x, b)
	must.OK(t, err, cg.Close(), m.Close(), a.Close())
	return result.Iterations
}

// The corner makes the error of the integral fall as the power 4/3 of the cells.
func TestPoissonOnTheLShape(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		sizes, tolerance := testenv.Extent([]int{8, 16}, []int{4, 8}), testenv.Extent(1e-6, 4e-6)
		if !testing.Short() && job.Device == nil && job.World.Size() == 1 {
			sizes, tolerance = []int{8, 16, 32, 64, 128}, 5e-8
		}
		var integrals []float64
		for _, cells := range sizes {
			d := tiles(t, job, cells, 3, ell...)
			u, b := zero(d, spline.H1, spline.Zero(spline.Boundary)), zero(d, spline.H1, spline.Zero(spline.Boundary))
			must.OK(t, spline.Load(b, "v", nil))
			n := iterations(t, u, b, "dot(grad(u), grad(v))", nil)
			integrals = append(integrals, must.Get(d.Integrate("uh", spline.Names{"uh": u})))
			t.Logf("%d cells: %d iterations, and the integral %.8f", cells, n, integrals[len(integrals)-1])
			if n > 25 {
				t.Errorf("%d cells take %d iterations", cells, n)
			}
		}
		coarse, fine := integrals[len(sizes)-2], integrals[len(sizes)-1]
		limit := fine + (fine-coarse)/(math.Pow(2, 4.0/3)-1)
		if !(math.Abs(limit-0.2140758) < tolerance && fine < 0.2140758) {
			t.Errorf("the integrals %v tend to %v", integrals, limit)
		}
	}, testenv.Extent(3, 2))
}

// spectrum returns the eigenvalues of a form against the mass.
func spectrum(t *testing.T, s *spline.Space, form string) []float64 {
	dense := func(form string) *mat.Dense {
		return must.Get(linop.ExportDense[float64](must.Get(spline.Assemble(s, s, form, nil))))
	}
	k, m := dense(form), dense("dot(u, v)")
	n, _ := m.Dims()
	var cholesky mat.Cholesky
	if !cholesky.Factorize(mat.NewSymDense(n, m.RawMatrix().Data)) {
		t.Fatal("the mass matrix is not positive definite")
	}
	var lower, inverse mat.TriDense
	cholesky.LTo(&lower)
	must.OK(t, inverse.InverseTri(&lower))
	var standard mat.Dense
	standard.Product(&inverse, k, inverse.T())
	var eigen mat.EigenSym
	if !eigen.Factorize(mat.NewSymDense(n, standard.RawMatrix().Data), false) {
		t.Fatal("the eigenvalues do not converge")
	}
	return eigen.Values(nil)
}

// checkSpectrum demands so many zeros, and then the eigenvalues given, each to its relative tolerance.
func checkSpectrum(t *testing.T, got []float64, zeros int, want, tolerances []float64) {
	t.Helper()
	if first := slices.IndexFunc(got, func(x float64) bool { return math.Abs(x) > 1e-8 }); first != zeros {
		t.Fatalf("%d eigenvalues are zero, want %d", first, zeros)
	}
	for i, x := range want {
		if !(math.Abs(got[zeros+i]-x) <= tolerances[min(i, len(tolerances)-1)]*x) {
			t.Errorf("the eigenvalues are %v, want %v", got[zeros:][:len(want)], want)
			return
		}
	}
}

// The references are Dauge's. The null space is the gradients of the functions of H1 that vanish on the boundary.
func TestMaxwellOnTheLShapeHasNoSpuriousEigenvalue(t *testing.T) {
	const cells, degree = 4, 3
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		s := must.Get(tiles(t, job, cells, degree, ell...).NewSpace(spline.Hcurl, spline.Zero(spline.Boundary)))
		inside := cells + degree - 2
		checkSpectrum(t, spectrum(t, s, "curl(u)*curl(v)"), 3*inside*inside+2*inside,
			[]float64{1.47562, 3.53403, 9.86960, 9.86960, 11.38948}, []float64{3e-3, 2e-4})
	}, 2)
}

// Three patches meet at a point of the first domain, where one interface has a higher degree. The others are a ring
// whose square section makes a quarter or half a turn before it meets itself.
func TestCurvedPatchesInAnyArrangement(t *testing.T) {
	hexagon := func(t *testing.T, job *bind.Job, cells int) *spline.Domain {
		var patches []*spline.Domain
		for i := range 3 {
			box := newBox(t, job, uniform(cells, 2+i/2, false), uniform(cells, 2+(i+1)%3/2, false))
			rhombus := must.Get(box.Map("x*vec(cos(a), sin(a)) + y*vec(cos(b), sin(b))",
				spline.Names{"a": 2 * math.Pi * float64(i) / 3, "b": 2 * math.Pi * float64(i+1) / 3}))
			patches = append(patches, must.Get(rhombus.Map("vec(x + 0.1*y*y, y + 0.1*x*x)", nil)))
		}
		return must.Get(spline.Join(patches...))
	}
	ring := func(twist float64) func(*testing.T, *bind.Job, int) *spline.Domain {
		return func(t *testing.T, job *bind.Job, cells int) *spline.Domain {
			across := uniform(cells/2, 2, false)
			box := newBox(t, job, across, across, uniform(4*cells, 2, false))
			return must.Get(spline.Join(must.Get(box.Map("vec(R*cos(2*pi*z), R*sin(2*pi*z), p*sin(a) + q*cos(a))",
				spline.Names{"R": "2 + p*cos(a) - q*sin(a)", "p": "x - 0.5", "q": "y - 0.5", "a": "k*z", "k": twist}))))
		}
	}
	type shape struct {
		axes int
		with func(t *testing.T, job *bind.Job, cells int) *spline.Domain
	}
	shapes := []shape{{2, hexagon}, {3, ring(math.Pi / 2)}, {3, ring(math.Pi)}}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, s := range dealt(job, testenv.Extent(shapes, shapes[:1]), 3) {
			checkComplex(t, "the complex", s.with(t, job, 4), s.axes, quadratic, 1e-11)
			if testing.Short() && job.Device != nil {
				continue // each level has kernels to compile
			}
			errorOn := func(cells int) float64 { return liftedPoissonError(t, s.with(t, job, cells), "sin(x + y)") }
			if got := order(4, errorOn); !(got > 2.7) {
				t.Errorf("in %d-D the error falls at the order %v, want 3", s.axes, got)
			}
		}
	}, testenv.Extent(4, 2))
}

// liftedPoissonError returns that of Poisson's equation with the values of a solution on the boundary.
func liftedPoissonError(t *testing.T, d *spline.Domain, exact string) float64 {
	u, b := zero(d, spline.H1, spline.Zero(spline.Boundary)), zero(d, spline.H1, spline.Zero(spline.Boundary))
	g := zero(d, spline.H1)
	names := spline.Names{"exact": exact, "g": g, "uh": u}
	must.OK(t, spline.Lift(g, spline.Boundary, "exact", names))
	must.OK(t, spline.Load(b, "-laplace(exact)*v - dot(grad(g), grad(v))", names))
	if n := iterations(t, u, b, gradGrad, nil); n > 40 {
		t.Errorf("CG takes %d iterations", n)
	}
	return must.Get(d.Norm("g + uh - exact", names))
}
