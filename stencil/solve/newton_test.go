package solve_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

func TestNewton(t *testing.T) {
	type check struct {
		name string
		run  func(*testing.T, *bind.Job)
	}
	checks := []check{ // in an order that keeps multigrid's many kernels from the simulator in a short run
		{"Diffusion", newtonSolvesDiffusion}, {"Bratu", newtonSolvesBratu}, {"Own", newtonSolvesOwnEquations},
		{"System", newtonSolvesASystem}, {"Single", newtonSolvesInFloat32}, {"Refusals", newtonRefuses},
		{"Pole", newtonSolvesBesideAPole}, {"Scales", newtonIsNotMisled},
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, checks) {
			t.Run(c.name, func(t *testing.T) { c.run(t, job) })
		}
	}, 3)
}

// unitGrid has n points an axis, from 0 to 1.
func unitGrid(t *testing.T, job *bind.Job, axes, n int) *stencil.Grid {
	spacing := slices.Repeat([]float64{1 / float64(n-1)}, axes)
	return optest.Grid(t, job, slices.Repeat([]int{n}, axes), stencil.Spacing(spacing...))
}

// furthest returns the largest difference of a vector from a function of its values' numbers.
func furthest[T stencil.Real](t *testing.T, x stencil.Vector[T], want func(i int) float64) (largest float64) {
	for i, value := range optest.Values(t, x) {
		largest = max(largest, math.Abs(float64(value)-want(i)))
	}
	return largest
}

// newtonIsNotMisled has an offset, a field that dwarfs another, and a wall that only the field has.
func newtonIsNotMisled(t *testing.T, job *bind.Job) {
	grid := unitGrid(t, job, 1, 9)
	solves := func(text string, names fd.Names, x stencil.Vector[float64]) error {
		newton := must.Get(solve.NewNewton(solve.GMRES, must.Get(fd.NewNonlinear[float64](grid, text, names))))
		return must.Err(newton.Solve(t.Context(), x))
	}
	field := func(value float64, options ...stencil.FieldOption) *stencil.Field[float64] {
		f := must.Get(stencil.NewField[float64](grid, options...))
		must.OK(t, stencil.SetAll(f, value))
		return f
	}
	u := field(301)
	must.OK(t, solves("y = exp((x - 300)/0.026) - 1", nil, u))
	if miss := furthest(t, u, func(int) float64 { return 300 }); miss > 1e-8*300 {
		t.Errorf("the root is missed by %v", miss)
	}
	names := fd.Names{"a": fd.Input(0), "b": fd.Input(1), "f": fd.Output(0), "g": fd.Output(1)}
	must.Be(t, solves("f = a*a - 4e10; g = b*b + 1", names, stencil.Block[float64]{field(1e5), field(1)}), solve.ErrNotConverged)
	walled := field(1, stencil.Edges(0, stencil.Dirichlet(4), stencil.Dirichlet(1)))
	must.Say(t, solves("y = -laplace(x) + x*x", nil, walled), "a wall that the equations lack")
}

// bratu is the lower solution of laplace(u) + lambda*exp(u) = 0 with zeros at 0 and 1, which exists up to
// lambda = 3.5138.
func bratu(lambda, x float64) float64 {
	theta := 0.0
	for range 1000 {
		theta = math.Sqrt(2*lambda) * math.Cosh(theta/4)
	}
	return -2 * math.Log(math.Cosh((x-0.5)*theta/2)/math.Cosh(theta/4))
}

func newtonSolvesBratu(t *testing.T, job *bind.Job) {
	const n = 33
	grid := unitGrid(t, job, 1, n)
	lambda, u := must.Get(stencil.NewScalar[float64](grid)), must.Get(stencil.NewField[float64](grid))
	f := must.Get(fd.NewNonlinear[float64](grid, "y = -laplace(x) - lambda*exp(x)", fd.Names{"lambda": lambda},
		all(1, stencil.Dirichlet(0))...))
	var residuals []float64
	newton := must.Get(solve.NewNewton(solve.CG, f, solve.Tolerance(1e-11, 0), solve.Renew(solve.NewJacobi[float64]),
		solve.Callback(func(_ int, r float64) { residuals = append(residuals, r) })))
	must.OK(t, lambda.Set(3))
	result := must.Get(newton.Solve(t.Context(), u))
	if e := furthest(t, u, func(i int) float64 { return bratu(3, float64(i)/(n-1)) }); !(e < 1.5/(n*n)) {
		t.Errorf("the error is %g after %+v", e, result)
	}
	if len(residuals) != result.Iterations || result.Iterations > 6 || result.Reason != solve.Converged {
		t.Errorf("%+v with the residuals %g", result, residuals)
	}
	for i := 1; i < len(residuals); i++ {
		if residuals[i] > max(0.1*residuals[i-1]*residuals[i-1], 1e-11*3*math.Sqrt(n)) {
			t.Errorf("the residuals %g do not fall quadratically", residuals)
		}
	}

	// No residual is 1e-11 of a solution's.
	if again := must.Get(newton.Solve(t.Context(), u)); again.Iterations > 2 || again.Residual > result.Residual {
		t.Errorf("%+v from the solution of %+v", again, result)
	}

	must.OK(t, lambda.Set(3.6))
	for _, method := range []solve.Method{solve.CG, solve.MINRES} {
		past := must.Get(solve.NewNewton(method, f, solve.MaxIterations(8)))
		result, err := past.Solve(t.Context(), u)
		must.Be(t, err, solve.ErrNotConverged)
		if result.Reason <= solve.LeastSquares || !(result.Residual > 0.1) {
			t.Errorf("past the turning point, %v gives %+v", method, result)
		}
	}
}

// The solution is exp(y/2 - x), under a conductivity of 1 + u*u.
func newtonSolvesDiffusion(t *testing.T, job *bind.Job) {
	const equation = `
		e := exp(y/2 - x)
		r = -div((1 + u*u)*grad(u)) + 1.25*(e + 3*e*e*e)`
	var errs []float64
	for _, n := range []int{17, 33} {
		grid := unitGrid(t, job, 2, n)
		f := must.Get(fd.NewNonlinear[float64](grid, equation, fd.Names{"u": fd.Input(0), "r": fd.Output(0)},
			stencil.Edges(0, stencil.Dirichlet("exp(y/2)"), stencil.Neumann("-exp(y/2 - 1)")),
			stencil.Edges(1, stencil.Robin(2, 1, "1.5*exp(-x)"), stencil.Dirichlet("exp(0.5 - x)"))))
		newton := must.Get(solve.NewNewton(solve.GMRES, f, solve.RenewMultigrid()))
		u := must.Get(stencil.NewField[float64](grid))
		must.OK(t, stencil.SetAll(u, 1.0))
		result := must.Get(newton.Solve(t.Context(), u))
		if result.Iterations > 9 || result.LinearIterations > 5*result.Iterations {
			t.Errorf("%d points an axis take %+v", n, result)
		}
		exact := func(i int) float64 { return math.Exp((float64(i%n)/2 - float64(i/n)) / float64(n-1)) }
		if got := optest.Values(t, u)[3]; math.Abs(got-exact(3)) > 1e-15 {
			t.Errorf("a wall has %v, not %v", got, exact(3))
		}
		errs = append(errs, furthest(t, u, exact))
		must.OK(t, newton.Close(), f.Close())
	}
	if order := math.Log2(errs[0] / errs[1]); !(math.Abs(order-2) < 0.1 && errs[1] < 2e-3) {
		t.Errorf("the errors %g have the order %g", errs, order)
	}
}

// Differences of second order are exact for the solution, which is u = 1 + x*x and a staggered v = 2 - x.
func newtonSolvesASystem(t *testing.T, job *bind.Job) {
	const n, equations = 12, `
		f = -laplace(u) + u*u*v + 2 - pow(1 + x*x, 2)*(2 - x)
		g = -laplace(v) + v*v*v + dx(u) - pow(2 - x, 3) - 2*x`
	grid := unitGrid(t, job, 1, n)
	ofV := []stencil.FieldOption{stencil.Staggered(0), stencil.Edges(0, stencil.Neumann(1), stencil.Dirichlet(1))}
	f := must.Get(fd.NewNonlinear[float64](grid, equations, fd.Names{
		"u": fd.Input(0, stencil.Edges(0, stencil.Dirichlet(1), stencil.Neumann(2))), "f": fd.Output(0),
		"v": fd.Input(1, ofV...), "g": fd.Output(1),
	}))
	u, v := must.Get(stencil.NewField[float64](grid)), must.Get(stencil.NewField[float64](grid, ofV...))
	x := stencil.Block[float64]{u, v}
	newton := must.Get(solve.NewNewton(solve.BiCGStab, f, solve.Tolerance(1e-13, 0),
		solve.Linear(solve.Tolerance(1e-9, 0))))
	result := must.Get(newton.Solve(t.Context(), x))
	e := furthest(t, x, func(i int) float64 {
		if i < n {
			return 1 + math.Pow(float64(i)/(n-1), 2)
		}
		return 2 - (float64(min(i-n, n-2))+0.5)/(n-1) // the last is an image
	})
	if !(e < 1e-11) || result.Iterations > 8 {
		t.Errorf("the error is %g after %+v", e, result)
	}
}

// The entries are infinite where the state is 0, as it is beyond the grid. The first full step makes it negative.
func newtonSolvesBesideAPole(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{12, 11})
	u := must.Get(stencil.NewField[float64](grid))
	want := must.Get(stencil.NewField[float64](grid, all(2, stencil.Zero)...))
	must.OK(t, want.Fill(func(at []int) float64 { return 1 + float64(at[0]*at[1])/100 }), stencil.SetAll(u, 30.0))
	f := must.Get(fd.NewNonlinear[float64](grid, "y = log(x/w) - 0.01*(laplace(x) - laplace(w))", fd.Names{"w": want}))
	must.OK(t, must.Err(must.Get(solve.NewNewton(solve.CG, f, solve.RenewMultigrid())).Solve(t.Context(), u)))
	if e := furthest(t, u, func(i int) float64 { return 1 + float64((i/11)*(i%11))/100 }); !(e < 1e-7) {
		t.Errorf("the error is %g", e)
	}
}

// A step of implicit Euler for u' = -u*u, which reads the old state from the vector that it solves for.
func newtonSolvesInFloat32(t *testing.T, job *bind.Job) {
	grid := unitGrid(t, job, 1, 9)
	u := must.Get(stencil.NewField[float32](grid))
	f := must.Get(fd.NewNonlinear[float32](grid, "y = x - old + x*x - laplace(x)", fd.Names{"old": u},
		all(1, stencil.Mirror)...))
	newton := must.Get(solve.NewNewton(solve.CG, f, solve.RenewMultigrid()))
	must.OK(t, stencil.SetAll(u, float32(42)))
	for _, want := range []float64{6, 2, 1} {
		result := must.Get(newton.Solve(t.Context(), u))
		if e := furthest(t, u, func(int) float64 { return want }); !(e < 1e-3) {
			t.Errorf("the error is %g after %+v", e, result)
		}
	}
}

// pointwise is a user's own equations, which apply a function to each value on the host.
type pointwise struct {
	t            *testing.T
	slopes       *stencil.Field[float64]
	diagonal     linop.Operator[float64]
	value, slope func(float64) float64
	reports      bool // a NaN by an error, on the ranks that have one
}

func newPointwise(t *testing.T, grid *stencil.Grid, value, slope func(float64) float64) *pointwise {
	slopes := must.Get(stencil.NewField[float64](grid))
	diagonal := must.Get(linop.NewDiagonal[float64](slopes))
	return &pointwise{t: t, slopes: slopes, diagonal: diagonal, value: value, slope: slope}
}

func (p *pointwise) Domain() stencil.Space { return p.diagonal.Domain() }

func (p *pointwise) apply(dst, x stencil.Vector[float64], f func(float64) float64) (undefined bool) {
	values := must.Get(linop.LocalValues(x))
	for i, v := range values {
		values[i] = f(v)
	}
	must.OK(p.t, linop.SetLocalValues(dst, values))
	return slices.ContainsFunc(values, math.IsNaN)
}

func (p *pointwise) Residual(dst, x stencil.Vector[float64]) error {
	if p.apply(dst, x, p.value) && p.reports {
		return solve.ErrNotFinite
	}
	return nil
}

func (p *pointwise) Jacobian(x stencil.Vector[float64]) (linop.Operator[float64], error) {
	p.apply(p.slopes, x, p.slope)
	return p.diagonal, nil
}

func newtonSolvesOwnEquations(t *testing.T, job *bind.Job) {
	type function = func(float64) float64
	constant := func(c float64) function { return func(float64) float64 { return c } }
	bell := func(x float64) float64 { return 1 / (1 + x*x) }
	cliff := func(x float64) float64 { return 1 + math.Sqrt(x) }
	inverse := func(x float64) float64 { return 1 / x }
	grid := optest.Grid(t, job, []int{6})
	x := must.Get(stencil.NewField[float64](grid))
	for _, c := range []struct {
		name         string
		value, slope function
		reports      bool
		first, rest  float64 // of the guess
		reason       solve.Reason
		root         float64
		says         string
	}{
		{"overshoot", math.Atan, bell, false, 10, 10, solve.Converged, 0, ""},
		{"NaN", math.Log, inverse, false, 20, 2, solve.Converged, 1, ""},
		{"an error for NaN", math.Log, inverse, true, 20, 2, solve.Converged, 1, ""},
		{"a wild guess", math.Expm1, math.Exp, false, 25, 25, solve.Converged, 0, ""},
		{"a root already", math.Log, inverse, false, 1, 1, solve.Converged, 1, ""},
		{"a wilder guess", math.Expm1, math.Exp, false, 80, 80, solve.IterationLimit, 0, "raise MaxIterations"},
		{"no start", math.Log, inverse, true, -1, 2, solve.NotFinite, 0, "first guess"},
		{"a wrong sign", math.Expm1, constant(-1), false, 1, 1, solve.Stagnated, 0, "not the residual's derivative"},
		{"a huge slope", math.Expm1, constant(1e30), false, 1, 1, solve.Stagnated, 0, "not the residual's derivative"},
		{"no slope", math.Expm1, constant(0), false, 1, 1, solve.Breakdown, 0, "singular"},
		{"a cliff", cliff, constant(1), false, 0, 0, solve.NotFinite, 0, "however short"},
	} {
		f := newPointwise(t, grid, c.value, c.slope)
		f.reports = c.reports
		must.OK(t, x.Fill(func(at []int) float64 { return []float64{c.first, c.rest}[min(at[0], 1)] }))
		newton := must.Get(solve.NewNewton(solve.GMRES, f, solve.Linear(solve.Restart(3))))
		result, err := newton.Solve(t.Context(), x)
		if result.Reason != c.reason {
			t.Errorf("%s: %+v, %v", c.name, result, err)
		} else if c.reason != solve.Converged {
			must.Be(t, err, solve.ErrNotConverged)
			must.Say(t, err, c.says)
		} else if e := furthest(t, x, func(int) float64 { return c.root }); err != nil || !(e < 1e-7) {
			t.Errorf("%s: the error is %g after %+v, %v", c.name, e, result, err)
		}
		must.OK(t, newton.Close())
	}

	// One rank's context ends after the first step.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f := newPointwise(t, grid, math.Expm1, math.Exp)
	newton := must.Get(solve.NewNewton(solve.CG, f, solve.Callback(func(int, float64) {
		if job.World.Rank() == 0 {
			cancel()
		}
	})))
	must.OK(t, stencil.SetAll(x, 1.0))
	result, err := newton.Solve(ctx, x)
	must.Be(t, err, context.Canceled)
	if e := furthest(t, x, func(int) float64 { return 1 / math.E }); result.Reason != solve.Cancelled || !(e < 1e-14) {
		t.Errorf("%+v leaves x %g from the first iterate", result, e)
	}
}

func newtonRefuses(t *testing.T, job *bind.Job) {
	type options = []solve.NewtonOption
	grid, other := optest.Grid(t, job, []int{6}), optest.Grid(t, job, []int{7})
	f := newPointwise(t, grid, math.Expm1, math.Exp)
	for says, given := range map[string]options{
		"solve.Linear":        {solve.Preconditioner(f.diagonal)},
		"not for Newton":      {solve.FromZero()},
		"two preconditioners": {solve.RenewMultigrid(), solve.Linear(solve.Preconditioner(f.diagonal))},
		"other elements":      {solve.Renew(solve.NewJacobi[float32])},
		"below 1":             {solve.Linear(solve.Tolerance(1, 0))},
		"for GMRES":           {solve.Linear(solve.Restart(3))},
		"nil":                 {nil},
	} {
		must.Say(t, must.Err(solve.NewNewton(solve.CG, f, given...)), "NewNewton", says)
	}
	must.Say(t, must.Err(solve.NewNewton[float64](solve.CG, nil)), "nil")
	must.Say(t, must.Err(solve.NewNewton(solve.CG, (*fd.Nonlinear[float64])(nil))), "no grid")

	x, failure := must.Get(stencil.NewField[float64](grid)), errors.New("no such luck")
	must.OK(t, stencil.SetAll(x, 1.0))
	fails := func(linop.Operator[float64]) (*linop.Matrix[float64], error) { return nil, failure }
	newton := must.Get(solve.NewNewton(solve.CG, f, solve.Renew(fails)))
	must.Be(t, must.Err(newton.Solve(t.Context(), x)), failure)
	must.Say(t, must.Err(newton.Solve(t.Context(), must.Get(stencil.NewField[float64](other)))), "mismatched spaces")
	f.diagonal = must.Get(linop.Identity[float64](stencil.Space{other}))
	must.Say(t, must.Err(newton.Solve(t.Context(), x)), "the Jacobian maps")
	must.OK(t, newton.Close())
	must.Be(t, must.Err(newton.Solve(t.Context(), x)), cuda.ErrClosed)
}
