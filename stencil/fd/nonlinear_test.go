package fd_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
)

// nonlinearCase is equations from u, and perhaps v, to f and g, with a coefficient k.
type nonlinearCase struct {
	name, text string
	grid       []stencil.GridOption
	u, v       []stencil.FieldOption
}

func nonlinearCases() []nonlinearCase {
	type grid = []stencil.GridOption
	type walls = []stencil.FieldOption
	edges, half, zero := stencil.Edges, stencil.HalfCell, stencil.Dirichlet(0)
	staggered, mirrors := stencil.Staggered(0), edges(0, stencil.Mirror, stencil.Mirror)
	return []nonlinearCase{
		{"values", "f = -div(k*(1 + u*u)*grad(u)) + x", nil, walls{
			edges(0, stencil.Dirichlet("1 + y"), stencil.Neumann("y")),
			edges(1, stencil.Robin(1, 2, 3), half(stencil.Dirichlet(2))),
		}, nil},
		{"two fields", "f = u*dx(u) + dx(v*v)\ng = dx(u*u*u) + exp(v)*dy(v)", nil,
			walls{staggered, edges(0, stencil.Dirichlet(1), stencil.Dirichlet(2)), edges(1, zero, stencil.Mirror)},
			walls{edges(0, stencil.Outflow, stencil.Clamp), edges(1, stencil.Neumann(1), stencil.AntiMirror)}},
		{"regions", "f = sqrt(1 + dx(u)*dx(u))/u\nf[x > 2] *= log(u)\nf[y < 1] += where(k > 1.2, u, -u)*f",
			grid{stencil.Periodic(0)}, walls{edges(1, stencil.Mirror, stencil.Zero)}, nil},
		{"wide and stretched", "f = dxx(u*u, 4) + sin(y*dy(u))",
			grid{stencil.Coordinates(1, []float64{0, 1, 1.5, 2.5, 3})},
			walls{
				edges(0, half(zero), stencil.Dirichlet("y")),
				edges(1, half(stencil.Dirichlet("x")), stencil.Neumann(2)),
			}, nil},
		{"an image alone", "f = dx(v*v) + u\ng = v*dx(u)", nil, walls{mirrors}, walls{staggered, mirrors}},
	}
}

func TestNonlinearEquations(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, nonlinearCases()) {
			t.Run(c.name, func(t *testing.T) { jacobianIsTheDerivative(t, job, c) })
		}
		t.Run("ByHand", func(t *testing.T) { residualAndJacobianAreKnown(t, job) })
		t.Run("Refusals", func(t *testing.T) { nonlinearEquationsAreRefused(t, job) })
	}, 3)
}

func jacobianIsTheDerivative(t *testing.T, job *bind.Job, c nonlinearCase) {
	grid := optest.Grid(t, job, []int{9, 5}, c.grid...)
	k := must.Get(stencil.NewField[float64](grid))
	must.OK(t, k.Fill(func(at []int) float64 { return 1 + 0.1*float64(at[0]) }))
	names := fd.Names{"u": fd.Input(0, c.u...), "f": fd.Output(0), "k": k}
	if c.v != nil {
		names["v"], names["g"] = fd.Input(1, c.v...), fd.Output(1)
	}
	f := must.Get(fd.NewNonlinear[float64](grid, c.text, names))
	space := f.Domain()
	r, state := must.Get(stencil.NewBlock[float64](space)), optest.Numbers[float64](optest.Points(space), 1)
	for i := range state {
		state[i] = 2 + state[i]/4
	}
	x := optest.Vector(t, space, state)
	d, _ := optest.Random[float64](t, space, 2)
	must.OK(t, f.Residual(r, x))
	before := optest.Values(t, r)

	// The entries come first, so that no product has set the state's ghosts for them.
	jacobian := must.Get(f.Jacobian(x))
	entries := must.Get(linop.ExportCDense(jacobian))
	optest.Acts(t, c.name, jacobian, entries)

	must.OK(t, jacobian.Apply(r, d))
	change := optest.Values(t, r)
	var remainders []float64
	for _, h := range []float64{1e-3, 1e-4, 1e-5} {
		moved := optest.Vector(t, space, state)
		must.OK(t, stencil.Axpy(moved, h, d), f.Residual(r, moved))
		predicted := floats.AddScaledTo(make([]float64, len(before)), before, h, change)
		remainders = append(remainders, floats.Distance(optest.Values(t, r), predicted, 2))
	}
	for i := range 2 {
		if order := math.Log10(remainders[i] / remainders[i+1]); !(math.Abs(order-2) < 0.01) {
			t.Errorf("Taylor's remainders %g have the order %g", remainders, order)
		}
	}
	must.OK(t, f.Close())
}

func residualAndJacobianAreKnown(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{6})
	space := stencil.Space{grid}
	f := must.Get(fd.NewNonlinear[float64](grid, "y = dxx(x*x) + sqrt(x*x)", nil,
		stencil.Edges(0, stencil.Dirichlet(3), stencil.HalfCell(stencil.Dirichlet(2)))))
	x, r := optest.Vector(t, space, []float64{7, 1, 0, 2, -1, 1}), must.Get(stencil.NewField[float64](grid))
	expect := func(what string, v stencil.Vector[float64], want ...float64) {
		t.Helper()
		if got := optest.Values(t, v); !floats.EqualApprox(got, want, 1e-14) {
			t.Errorf("%s is %v, not %v", what, got, want)
		}
	}
	must.OK(t, f.Residual(r, x))
	expect("the residual", r, 4, 8, 5, -5, 4, 9) // the ghost is 3

	// At 0 the root has an infinite slope, and its argument has none.
	jacobian := must.Get(f.Jacobian(x))
	must.OK(t, linop.DiagonalOf(r, jacobian))
	expect("the diagonal", r, 1, -3, 0, -7, 3, -9)
	must.OK(t, f.Constrain(x, x))
	expect("the constrained state", x, 3, 1, 0, 2, -1, 1)

	must.OK(t, stencil.SetAll(x, 2.0), linop.DiagonalOf(r, jacobian))
	expect("the diagonal at the old state", r, 1, -3, 0, -7, 3, -9)
	must.OK(t, must.Err(f.Jacobian(x)), linop.DiagonalOf(r, jacobian))
	expect("the diagonal at the new state", r, 1, -7, -7, -7, -7, -11)

	must.Say(t, f.Residual(x, x), "aliased")
	must.OK(t, f.Close())
	must.Be(t, f.Residual(r, x), cuda.ErrClosed)
	must.Be(t, jacobian.Apply(r, x), cuda.ErrClosed)
}

func nonlinearEquationsAreRefused(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{6})
	names := fd.Names{"c": must.Get(stencil.NewField[float64](grid)), "live": new(float64)}
	for _, c := range [][2]string{
		{"y = x + floor(2*x)", "floor jumps"}, {"y = x*x\ny += ceil(y)", "line 2, column 6"},
		{"y = c*c", "no derivative by any input"},
		{"y = live*x*x", "stencil.Scalar"}, {"y = x*prev(x)", "previous level"}, {"y = x*sum(x)", "no sums"},
	} {
		must.Say(t, must.Err(fd.NewNonlinear[float64](grid, c[0], names)), "NewNonlinear", c[1])
	}
	must.OK(t, must.Get(fd.NewNonlinear[float64](grid, "y = floor(c)*x*x", names)).Close())
}
