package spline_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/spline"
)

// pair is two patches that meet in the plane x = 1. The second is turned, is bent by a spline, and has other intervals.
type pair struct {
	*spline.Domain
	along []*spline.Basis // the physical axes of the interface
}

func newPair(t *testing.T, job *bind.Job, o turn, periodic bool) pair {
	axes := len(o.along)
	along := []*spline.Basis{must.Get(spline.NewBasis([]float64{0, 0.2, 0.5, 1}, 2)), uniform(2, 3, false)}[:axes-1]
	if periodic {
		along[0] = must.Get(spline.NewBasis([]float64{0, 0.2, 0.5, 0.6, 1}, 2, spline.Periodic()))
	}
	first := newBox(t, job, append([]*spline.Basis{uniform(3, 2, false)}, along...)...)
	physical := append([]*spline.Basis{must.Get(spline.NewBasis([]float64{0, 0.3, 1}, 3))}, along...)
	var bases []*spline.Basis
	position := make([]string, axes)
	for axis, to := range o.along {
		b, length := physical[to], float64(axis+2)
		breaks := b.Breaks()
		position[to] = fmt.Sprintf("(s[%d] - 1)/%v", axis, length)
		for i, x := range b.Breaks() {
			breaks[i] = 1 + length*x
		}
		if o.flips>>axis&1 == 1 {
			position[to] = "1 - " + position[to]
			for i, x := range b.Breaks() {
				breaks[len(breaks)-1-i] = 1 + length*(1-x)
			}
		}
		var options []spline.BasisOption
		if b.Periodic() {
			options = append(options, spline.Periodic())
		}
		bases = append(bases, must.Get(spline.NewBasis(breaks, b.Degree(), options...)))
	}
	box := newBox(t, job, bases...)
	shear := projected(t, box, spline.H1, "d*(1 + d)/4", spline.Names{"d": position[0]})
	position[0] = "1 + 2*(" + position[0] + ")"
	if axes > 1 {
		position[1] += " + shear"
	}
	second := must.Get(box.Map("vec("+strings.Join(position, ", ")+")", spline.Names{"shear": shear}))
	return pair{must.Get(spline.Join(first, second)), along}
}

// rule returns physical points and weights on the interface.
func (p pair) rule() (points, weights []float64) {
	rows, weights := [][]float64{{1}}, []float64{1}
	for _, b := range p.along {
		var longer [][]float64
		var products []float64
		at, w, _ := b.Gauss(5)
		for i, row := range rows {
			for k := range at {
				longer, products = append(longer, append(slices.Clone(row), at[k])), append(products, weights[i]*w[k])
			}
		}
		rows, weights = longer, products
	}
	return slices.Concat(rows...), weights
}

func conformingRandom(t *testing.T, d *spline.Domain, kind spline.Kind, seed uint64) *spline.Function {
	f := random(t, d, kind, seed)
	return applied(t, must.Get(f.Space.Projector()), f.Space, f)
}

// The reference takes each patch's values at physical points of the interface, and adds them up on the host.
func TestTermsOnInterfacesMatchTheValuesOfBothSides(t *testing.T) {
	cases := []struct {
		turn
		periodic    bool
		trial, test spline.Kind
		a, b        string // scalars of u and of v
	}{
		{turn{[]int{1, 0}, 1}, false, spline.H1, spline.H1, "laplace(u)", "dx(v) + y*dy(v)"},
		{turn{[]int{0, 1}, 3}, true, spline.Hcurl, spline.L2, "u[0] + curl(u) + dy(u[1])", "v + dx(v)"},
		{turn{[]int{2, 0, 1}, 5}, false, spline.L2, spline.H1, "u + dz(u)", "dx(v)"},
		{turn{[]int{0}, 1}, false, spline.H1, spline.L2, "dx(u)", "v"},
		{turn{[]int{1, 0}, 2}, false, spline.Hdiv, spline.Hcurl, "u[1] + div(u)", "v[0] + v[1]"},
		{turn{[]int{1, 2, 0}, 6}, true, spline.Hdiv, spline.Hcurl, "u[1] - 2*u[2]", "v[0] + v[2]"},
	}
	const term = "jump(k*a)*avg(b) + 3*plus(a)*minus(k*b)"
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for i, c := range dealt(job, testenv.Extent(cases, cases[:2]), 6) {
			d := newPair(t, job, c.turn, c.periodic)
			u, v := conformingRandom(t, d.Domain, c.trial, 1), conformingRandom(t, d.Domain, c.test, 2)
			points, weights := d.rule()
			var sides [2][]float64
			for side, patch := range d.Patches() {
				sides[side] = must.Get(patch.Evaluate("vec("+c.a+", "+c.b+")", spline.Names{"u": u, "v": v}, points))
			}
			var want [2]float64 // by the minus side
			k := []float64{2, 5}
			for n, w := range weights {
				for m := range want {
					minus, plus := sides[m][2*n:], sides[1-m][2*n:]
					want[m] += w * ((k[m]*minus[0]-k[1-m]*plus[0])*(minus[1]+plus[1])/2 + 3*plus[0]*k[m]*minus[1])
				}
			}
			rule, names := spline.Quadrature(5), spline.Names{"a": c.a, "b": c.b, "k": spline.ByPatch{k[0], k[1]}}
			on := []spline.Option{spline.On(spline.Interfaces, term), spline.On(spline.X1, "7*("+term+")", 0), rule,
				spline.Piecewise()}
			got := []float64{pairing(t, v, u, "", names, on...)}
			names["u"] = u
			load := zero(d.Domain, c.test)
			must.OK(t, spline.Load(load, "", names, on...))
			names["v"] = v
			got = append(got, must.Get(stencil.Inner[float64](load, v)), must.Get(d.Integrate("", names, on...)))
			near(t, fmt.Sprint("case ", i, ": the matrix, the load and the integral"), got,
				slices.Repeat([]float64{(want[0]+want[1])/2 + 7*want[0]}, 3), 1e-10)

			// The integral may have deepened the ghosts of u, after which a load plans their exchange once more.
			ofLoad := maps.Clone(names)
			delete(ofLoad, "v")
			must.OK(t, spline.Load(load, "", ofLoad, on...))
			held := job.Device.Counters().Bytes
			must.OK(t, must.Err(d.Integrate("", names, on...)), spline.Load(load, "", ofLoad, on...))
			if more := job.Device.Counters().Bytes - held; more != 0 {
				t.Errorf("case %d: calls leave %d bytes on the device", i, more)
			}
		}
	}, 3)
}

// The interior penalties of a plate, which H1 needs only between patches, and of a membrane in L2.
const (
	plate       = "inner(grad(grad(u)), grad(grad(v)))"
	plateHinges = "sigma/avg(hn)*jump(grad(u), n)*jump(grad(v), n) - avg(dot(n, dot(grad(grad(u)), n)))*jump(grad(v), n)" +
		" - jump(grad(u), n)*avg(dot(n, dot(grad(grad(v)), n)))"
	nitsche = "sigma/avg(hn)*jump(u)*jump(v) - avg(dot(grad(u), n))*jump(v) - jump(u)*dot(avg(grad(v)), n)"
)

func TestInteriorPenaltiesConvergeAtFullOrder(t *testing.T) {
	cases := []struct {
		kind       spline.Kind
		conditions []spline.Condition
		form, load string
		on         []spline.Option
		most       int
	}{
		{spline.H1, []spline.Condition{spline.Clamped(spline.Boundary)}, plate, "laplace(laplace(exact))*v",
			[]spline.Option{spline.On(spline.Interfaces, plateHinges)}, 45},
		{spline.L2, nil, gradGrad, "-laplace(exact)*v", []spline.Option{spline.On(spline.Interfaces, nitsche),
			spline.On(spline.Boundary, "sigma/hn*u*v - dot(grad(u), n)*v - u*dot(grad(v), n)")}, 32},
	}
	job := testjob.CPU(t)
	for _, c := range testenv.Extent(cases, cases[:1]) {
		var misses []float64
		sizes := testenv.Extent([]int{8, 16, 32}, []int{8, 16})
		for _, cells := range sizes {
			basis := uniform(cells, 3+int(c.kind/spline.L2), false) // so that the functions are cubic
			box := newBox(t, job, basis, basis)
			d := must.Get(spline.Join(box, must.Get(box.Map("vec(2 - y, 1 - x)", nil))))
			u, b := zero(d, c.kind, c.conditions...), zero(d, c.kind, c.conditions...)
			names := spline.Names{"exact": "pow(x*(2 - x)*y*(1 - y), 2)*exp(x + y)", "uh": u, "sigma": 20}
			must.OK(t, spline.Load(b, c.load, names))
			n := iterations(t, u, b, c.form, names, append(c.on, spline.Piecewise())...)
			misses = append(misses, must.Get(d.Norm("uh - exact", names)))
			t.Logf("%v on %d cells: %d iterations, and the error %.3g", c.kind, cells, n, misses[len(misses)-1])
			if n > c.most {
				t.Errorf("%v takes over %d iterations", c.kind, c.most)
			}
		}
		for i := range misses[1:] {
			if order := math.Log2(misses[i] / misses[i+1]); !(order > 3.8) {
				t.Errorf("%v: the errors %v fall at the order %.2f", c.kind, misses, order)
			}
		}
	}
}

func TestCallsWithBothSidesOfAnInterface(t *testing.T) {
	cases := []func(*testing.T, *bind.Job){aFormulaThatJumpsAtAnInterface, aRingHasASymmetricPenalty,
		badTermsOnInterfacesAreRefused}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range dealt(job, cases, 3) {
			c(t, job)
		}
	}, 2)
}

// Each side has its own value of the formula, whichever way the comparison takes the interface itself.
// A test for the interface still holds on it.
func aFormulaThatJumpsAtAnInterface(t *testing.T, job *bind.Job) {
	box := newBox(t, job, uniform(2, 2, false), uniform(2, 2, false))
	d := must.Get(spline.Join(box, must.Get(box.Map("vec(3 - 2*y, x)", nil))))
	names := spline.Names{"k": "where(x < 1, 1, 4)", "w": "where(x < 1, x, 1 + (x - 1)/4)", "size": "abs(det(J))"}
	var got []float64
	for _, on := range []spline.Option{
		spline.On(spline.Interfaces, "k"), spline.On(spline.X1, "k", 0), spline.On(spline.X1, "jump(k)", 0),
		spline.On(spline.Interfaces, "jump(grad(w), n)"), spline.On(spline.Interfaces, "jump(k*grad(w), n)"),
		spline.On(spline.Interfaces, "dot(grad(jump(abs(x - 1))), n)"),
		spline.On(spline.Interfaces, "avg(k*jump(k, n))[0]"),
		spline.On(spline.X1, "hn + 10*plus(hn) + 100*plus(size)", 0),
		spline.On(spline.Interfaces, "where(x == 1, 1, 0) + where(x > 1 - 1e-12 && x < 1 + 1e-12, 2, 0)"),
	} {
		got = append(got, must.Get(d.Integrate("", names, on)))
	}
	near(t, "the integrals", got, []float64{2.5, 1, -3, 0.75, 0, -2, -7.5, 210.5, 3}, 1e-13)

	near(t, "the derivatives that miss no jump", []float64{must.Get(d.Integrate("div(k*grad(w)) + dy(k*y)", names))},
		[]float64{9}, 1e-13)
	f := zero(d, spline.L2)
	for _, err := range []error{
		must.Err(d.Integrate("div(k*vec(x, 0))", names)), spline.Load(f, "laplace(w)*v", names),
		spline.Project(f, "dx(k)", names),
	} {
		must.Be(t, err, spline.ErrFormula)
		must.Say(t, err, "between patches")
	}
}

// A patch is its own neighbour, and a condition takes rows and columns out of the coupling.
func aRingHasASymmetricPenalty(t *testing.T, job *bind.Job) {
	box := newBox(t, job, uniform(2, 2, false), uniform(4, 2, false))
	d := must.Get(spline.Join(must.Get(box.Map("(1 + x)*vec(cos(2*pi*y), sin(2*pi*y))", nil))))
	kinked := projected(t, d, spline.H1, "(1 - s[0])*s[1]*(1 - s[1])", nil, spline.Zero(spline.X1))
	// The slope by the arc jumps by (2 - r)/(pi*r).
	on := spline.On(spline.Interfaces, "x*x*jump(grad(u), n)*jump(grad(v), n)")
	near(t, "the energy", []float64{pairing(t, kinked, kinked, "", nil, on)}, []float64{1 / (3 * math.Pi * math.Pi)}, 1e-13)

	a := must.Get(linop.ExportDense[float64](must.Get(spline.Assemble(kinked.Space, kinked.Space, "", nil, on))))
	const free = 3 * 6
	for i := range 4 * 6 {
		for j := range i {
			if math.Abs(a.At(i, j)-a.At(j, i)) > 1e-13 || i >= free && j < free && a.At(i, j) != 0 {
				t.Fatalf("the entries in row and column %d and %d are %v and %v", i, j, a.At(i, j), a.At(j, i))
			}
		}
	}
}

func badTermsOnInterfacesAreRefused(t *testing.T, job *bind.Job) {
	box := newBox(t, job, uniform(2, 2, false), uniform(2, 2, false))
	d := must.Get(spline.Join(box, must.Get(box.Map("vec(1 + x, y)", nil))))
	f, elsewhere := projected(t, d, spline.L2, "x", nil), projected(t, box, spline.L2, "x", nil)
	before := values(t, f)
	names := spline.Names{"f": f, "c": 2, "g": spline.ByPatch{1, elsewhere}, "m": spline.ByPatch{1, "vec(x, y)"}}
	for _, c := range []struct {
		on     spline.Option
		phrase string
	}{
		{spline.On(spline.Boundary, "jump(v)"), "two sides of an interface"},
		{spline.On(spline.Interfaces, "avg(v, n)"), "takes 1 argument"},
		{spline.On(spline.Interfaces, "c*avg(f)*jump(v)"), "changes its sign"},
		{spline.On(spline.Interfaces, "sin(x*y)*jump(v)"), "changes its sign"},
		{spline.On(spline.Interfaces, "v*plus(v)"), "not linear"},
		{spline.On(spline.Interfaces, "jump(v, n)"), "is a scalar"},
		{spline.On(spline.X1, "jump(m)*v", 0), "do not add"},
		{spline.On(spline.X1, "plus(g)*v", 0), "another mapping"},
		{spline.On(spline.X1, "plus(dy(where(y < 0.4, 1, 2)))*v", 0), "miss the jump"},
		{spline.On(spline.X1, "plus(f)*log(-x)*plus(v)", 0), "not finite"},
	} {
		err := spline.Load(f, "", names, c.on)
		must.Be(t, err, spline.ErrFormula)
		must.Say(t, err, c.phrase)
	}
	near(t, "the function after errors", values(t, f), before, 0)
	must.Say(t, must.Err(box.Integrate("avg(x)", nil)), "two sides of an interface")
}
