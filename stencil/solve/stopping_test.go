package solve_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

func degenerateSystems(t *testing.T, job *bind.Job) {
	const n = 12
	g, ctx := optest.Grid(t, job, []int{n}), t.Context()
	b, zeros := optest.Numbers[float64](n, 1), make([]float64, n)
	spoilt := append([]float64{math.NaN()}, b[1:]...)
	diagonal := func(entry func(int) float64) linop.Operator[float64] { return diagonalSystem[float64](t, g, entry) }
	identity, zero := diagonal(func(int) float64 { return 1 }), diagonal(func(int) float64 { return 0 })
	singular, withNaN := diagonal(func(i int) float64 { return float64(i % 3) }), diagonal(func(i int) float64 { return spoilt[i] })
	failures := []solve.Reason{solve.Breakdown, solve.Stagnated, solve.Indefinite, solve.IterationLimit, solve.NotFinite}

	for _, method := range everyMethod {
		t.Run(method.String(), func(t *testing.T) {
			s := newRecorder(t, method, suitedSystem[float64](t, method, g).Stencil)
			first := s.from(ctx, t, nil, b)
			s.from(ctx, t, nil, spoilt).ends(t, "NaN in b", solve.NotFinite)
			s.from(ctx, t, spoilt, b).ends(t, "NaN in the guess", solve.NotFinite)
			s.from(ctx, t, b, zeros).equals(t, "b = 0", outcome[float64]{Result: solve.Result{Reason: solve.Converged}, x: zeros})
			s.from(ctx, t, first.x, b).equals(t, "an exact guess", outcome[float64]{Result: solve.Result{Reason: solve.Converged, Residual: first.Residual}, x: first.x})
			s.from(ctx, t, nil, b).equals(t, "the first solve again", first)
			for _, scale := range []float64{0x1p-700, 0x1p700} {
				scaled, want := slices.Clone(b), make([]complex128, n)
				for i := range b {
					scaled[i], want[i] = scale*b[i], complex(scale*first.x[i], 0)
				}
				o := s.from(ctx, t, nil, scaled)
				o.ends(t, "an extreme b", solve.Converged)
				optest.Near(t, "an extreme b", o.x, want, 0)
			}

			o := solveOnce(t, method, identity, nil, b)
			if o.ends(t, "the identity", solve.Converged); o.Iterations != 1 {
				t.Errorf("the identity takes %d iterations", o.Iterations)
			}
			solveOnce(t, method, withNaN, nil, b, solve.FromZero()).ends(t, "NaN in the matrix", solve.NotFinite)
			allowed := failures
			if method == solve.LSMR {
				allowed = []solve.Reason{solve.LeastSquares}
			}
			solveOnce(t, method, singular, nil, b, solve.MaxIterations(30)).ends(t, "a singular matrix", allowed...)
			o = solveOnce(t, method, zero, nil, b)
			if o.ends(t, "a matrix of zeros", allowed...); !slices.Equal(o.x, zeros) {
				t.Errorf("a matrix of zeros gives %v", o.x)
			}
		})
	}
	negative := diagonal(func(int) float64 { return -1 })
	solveOnce(t, solve.CG, negative, nil, b).ends(t, "a negative matrix", solve.Indefinite)
	for _, method := range []solve.Method{solve.CG, solve.MINRES} {
		solveOnce(t, method, identity, nil, b, solve.Preconditioner(negative)).ends(t, "a negative preconditioner", solve.Indefinite)
	}
}

func driftedResiduals(t *testing.T, job *bind.Job) {
	const n = 12
	g, b := optest.Grid(t, job, []int{n}), optest.Numbers[float64](n, 1)
	for _, method := range everyMethod {
		a := suitedSystem[float64](t, method, g)
		solveOnce(t, method, a.Stencil, nil, b, solve.Tolerance(1e-19, 0)).ends(t, method.String()+" below rounding", solve.Stagnated)

		// The rounding errors of a huge guess are beyond the tolerance, and no recurrence sees them.
		o := solveOnce(t, method, a.Stencil, slices.Repeat([]float64{1e13}, n), b)
		o.ends(t, method.String()+" from afar", solve.Converged)
		if goal := 1e-8 * denseResidual(a.dense, make([]float64, n), b); !(denseResidual(a.dense, o.x, b) <= goal) {
			t.Errorf("%v reports %+v, and the residual is %v", method, o.Result, denseResidual(a.dense, o.x, b))
		}
	}
}

func cancelledSolves(t *testing.T, job *bind.Job) {
	const n = 64
	g, b := optest.Grid(t, job, []int{n}), optest.Numbers[float64](n, 1)
	a := secondDifference[float64](t, g, 0)
	for _, method := range []solve.Method{solve.CG, solve.GMRES} {
		s := newRecorder(t, method, a)
		ctx, cancel := context.WithCancel(t.Context())
		s.each = func(iteration int) {
			if iteration == 5 && job.World.Rank() == job.World.Size()-1 {
				cancel()
			}
		}
		o, want := s.from(ctx, t, nil, b), 5
		cancel()
		if job.Stream != nil && job.World.Size() == 1 {
			want = map[solve.Method]int{solve.CG: 22, solve.GMRES: 20}[method] // CG first looks after 2
		}
		counts := make([]int, job.World.Size())
		must.OK(t, mpi.Allgather(job.World, counts, []int{o.Iterations}))
		if o.ends(t, "cancelled", solve.Cancelled); !errors.Is(o.err, context.Canceled) || slices.Min(counts) != want || slices.Max(counts) != want {
			t.Errorf("%v: the ranks stop after %v iterations, want %d, with the error %v", method, counts, want, o.err)
		}
		if !slices.Equal(o.x, solveOnce(t, method, a, nil, b, solve.MaxIterations(want)).x) {
			t.Errorf("%v: a cancelled solve does not leave its last iterate", method)
		}
		if o := s.from(ctx, t, nil, b); o.Reason != solve.Cancelled || o.Iterations != 0 {
			t.Errorf("%v: a context that has ended gives %+v", method, o.Result)
		}
	}
}

func badKrylovInput(t *testing.T, job *bind.Job) {
	g, h := optest.Grid(t, job, []int{12}), optest.Grid(t, job, []int{13})
	a, ctx := secondDifference[float64](t, g, 1), t.Context()
	x, b, elsewhere := must.Get(stencil.NewField[float64](g)), optest.Vector(t, a.Domain(), optest.Numbers[float64](12, 1)), must.Get(stencil.NewField[float64](h))
	s := must.Get(solve.New(solve.CG, a))
	build := func(method solve.Method, a linop.Operator[float64], options ...solve.Option) error {
		_, err := solve.New(method, a, options...)
		return err
	}
	jacobi := func(entry float64) error {
		_, err := solve.NewJacobi(diagonalSystem[float64](t, g, func(i int) float64 { return []float64{1, entry}[i/11] }))
		return err
	}
	second := func(_ solve.Result, err error) error { return err }
	short := must.Get(solve.New(solve.CG, a, solve.MaxIterations(1)))
	for _, c := range []struct {
		want string
		err  error
	}{
		{"Method(0) is no method", build(0, a)},
		{"operator is nil", build(solve.CG, nil)},
		{"option is nil", build(solve.CG, a, nil)},
		{"tolerances", build(solve.CG, a, solve.Tolerance(math.NaN(), 0))},
		{"tolerances", build(solve.CG, a, solve.Tolerance(0, -1))},
		{"iteration limit is 0", build(solve.CG, a, solve.MaxIterations(0))},
		{"restart length is 0", build(solve.GMRES, a, solve.Restart(0))},
		{"Restart is for GMRES", build(solve.CG, a, solve.Restart(5))},
		{"LSMR allows", build(solve.GMRES, must.Get(linop.NewStencil[float64](g, h, linop.Band{Pads: []int{1}})))},
		{"preconditioner is nil", build(solve.CG, a, solve.Preconditioner[float64](nil))},
		{"mismatched spaces: the preconditioner", build(solve.CG, a, solve.Preconditioner(secondDifference[float64](t, h, 1)))},
		{"elements are float64", build(solve.CG, a, solve.Preconditioner(secondDifference[complex128](t, g, 1)))},
		{"BiCG needs adjoints", build(solve.BiCG, plusIdentity{a})},
		{"diagonal is zero", jacobi(0)},
		{"diagonal is not finite", jacobi(math.Inf(1))},
		{"aliased", second(s.Solve(ctx, x, x))},
		{"mismatched spaces", second(s.Solve(ctx, elsewhere, b))},
		{"mismatched spaces", s.Apply(x, elsewhere)},
		{"CG has not converged (iteration limit) after 1 iterations", short.Apply(x, b)},
		{"not converged", second(must.Get(solve.New(solve.GMRES, a, solve.Preconditioner(short))).Solve(ctx, x, b))},
		{"solver is nil", (*solve.Solver[float64])(nil).Apply(x, b)},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("the error is %v, want one with %q", c.err, c.want)
		}
	}

	r := newRecorder(t, solve.CG, a)
	r.each = func(int) {
		if err := r.Close(); err == nil || !strings.Contains(err.Error(), "middle of a solve") {
			t.Errorf("Close in the callback gives %v", err)
		}
	}
	must.OK(t, r.Apply(x, b), s.Close(), a.Close())
	for _, err := range []error{s.Apply(x, b), s.Close(), r.Apply(x, b)} {
		if !errors.Is(err, cuda.ErrClosed) {
			t.Errorf("a solver that is closed, or whose operator is, gives %v", err)
		}
	}
}

func TestRanksMustAgreeOnTheSettings(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		a, rank := secondDifference[float64](t, optest.Grid(t, &bind.Job{World: world}, []int{8}), 1), world.Rank()
		for _, option := range []solve.Option{solve.Tolerance(0, float64(rank)), solve.MaxIterations(1 + rank), solve.Restart(1 + rank)} {
			must.Say(t, must.Err(solve.New(solve.GMRES, a, option)), "different solvers")
		}
		must.Say(t, must.Err(solve.New(everyMethod[rank], a)), "different solvers")
	})
}

func TestEveryReasonHasItsOwnWords(t *testing.T) {
	seen := map[string]bool{"": true}
	for r := solve.Converged; r <= solve.NotSymmetric; r++ {
		if seen[r.String()] || strings.HasPrefix(r.String(), "Reason(") {
			t.Errorf("reason %d prints as %q", int(r), r)
		}
		seen[r.String()] = true
	}
	if limit, none := solve.IterationLimit.String(), solve.Reason(0).String(); limit != "iteration limit" || none != "Reason(0)" {
		t.Errorf("the words are %q and %q", limit, none)
	}
}
