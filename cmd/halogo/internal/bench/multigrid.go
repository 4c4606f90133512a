package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/solve"
)

// conductivities are the coefficients of -div(kappa grad u) = 1 on the unit cube, with zero walls.
var conductivities = []struct{ name, what, formula string }{
	{"smooth", "kappa = 1 + xyz", "1 + x*y*z"},
	{"checkers", "1e6 in a checkerboard", "1 + (1e6 - 1)*(blocks - 2*floor(blocks/2))"},
	{"ball", "1e6 in a ball", "where(pow(x - 0.5, 2) + pow(y - 0.5, 2) + pow(z - 0.5, 2) < 1/16, 1e6, 1)"},
}

// solved is one set-up and solve.
type solved struct {
	SetUp    float64 `json:"setup_seconds"`
	Residual float64 `json:"residual"` // computed anew, over the norm of b

	seconds    float64
	iterations int
	held       int64 // device bytes, after the solve
}

// multigrid times all from an operator to a solution: the levels, the solver's memory, and the iterations.
func multigrid(job *bind.Job, most int) (results []result, err error) {
	n := min(most, 256)
	for _, c := range conductivities {
		runs, err := solveConduction(job, n, c.formula)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		slices.SortFunc(runs, func(a, b solved) int { return cmp.Compare(a.seconds, b.seconds) })
		middle := &runs[len(runs)/2]
		r := newResult(fmt.Sprintf("%d^3 float64, %s", n, c.what), measure.Timing{Median: middle.seconds, Least: runs[0].seconds, Most: runs[len(runs)-1].seconds})
		r.Name, r.solved, r.Iterations, r.DeviceSize = "multigrid-"+c.name, middle, middle.iterations, middle.held
		results = append(results, r)
	}
	return results, nil
}

// solveConduction returns some runs, after one that has compiled the kernels.
func solveConduction(job *bind.Job, n int, formula string) (runs []solved, err error) {
	h := 1 / float64(n+1)
	grid, err := stencil.NewGrid(job, []int{n, n, n}, stencil.Spacing(h), stencil.Origin(h))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	fields, err := stencil.NewBlock[float64](stencil.Space{grid, grid, grid})
	if err != nil {
		return nil, err
	}
	kappa, u, b := fields[0], fields[1], fields[2]
	equations := "blocks := floor(8*x) + floor(8*y) + floor(8*z); b = 1; kappa = " + formula
	fill, err := fd.Compile(grid, equations, fd.Names{"kappa": kappa, "b": b})
	if err == nil {
		err = fill.Run()
	}
	const rounds, patience = 3, 4 // seconds, beyond which one run will do
	runs = make([]solved, 1+rounds)
	for i := 0; i < len(runs) && err == nil; i++ {
		if runs[i], err = solveOnce(job, kappa, u, b); i == 1 && runs[i].seconds > patience {
			runs = runs[:2]
		}
	}
	return runs[1:], err
}

func solveOnce(job *bind.Job, kappa, u, b *stencil.Field[float64]) (s solved, err error) {
	a, err := fd.NewOperator[float64](u.Grid(), "y = -div(kappa*grad(x))", fd.Names{"kappa": kappa})
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	var mg *solve.Multigrid[float64]
	s.SetUp, err = measure.Time(job, func() (err error) {
		mg, err = solve.NewMultigrid(a, solve.FromZero())
		return err
	})
	if err != nil {
		return s, err
	}
	defer func() { err = errors.Join(err, mg.Close()) }()
	var outcome solve.Result
	seconds, err := measure.Time(job, func() (err error) {
		if outcome, err = mg.Solve(context.Background(), u, b); outcome.Reason == solve.Stagnated {
			return nil // which checkFloor judges
		}
		return err
	})
	if err != nil {
		return s, err
	}
	s.seconds, s.iterations, s.held = s.SetUp+seconds, outcome.Iterations, cli.Counters(job).Bytes
	s.Residual = outcome.Residual / math.Sqrt(float64(u.Grid().Bounds().Len()))
	if outcome.Reason == solve.Stagnated {
		err = checkFloor(s.Residual, kappa, u)
	}
	return s, err
}

// checkFloor accepts a residual above the tolerance only if the rounding of u to float64 would leave as much.
func checkFloor(residual float64, kappa, u *stencil.Field[float64]) error {
	const epsilon, rowSum = 0x1p-53, 12
	stiffest, err1 := stencil.Norm(kappa, math.Inf(1))
	largest, err2 := stencil.Norm(u, math.Inf(1))
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	cells := float64(u.Grid().Shape()[0] + 1)
	if floor := epsilon * largest * rowSum * stiffest * cells * cells; !(residual <= floor) {
		return fmt.Errorf("the solve stagnates at a residual of %.3g, and rounding explains only %.3g", residual, floor)
	}
	return nil
}
