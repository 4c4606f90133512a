package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/solve"
)

// cg returns the benchmark of an iteration. It times whole solves of 50, with their set-up and their final check.
func cg(size, pad int) func(*bind.Job, int) ([]result, error) {
	return func(job *bind.Job, most int) ([]result, error) {
		if job.Device == nil {
			most = min(most, 32) // a solve on 64^3 takes two cores several seconds
		}
		return withSystem(job, min(size, most), pad, (*system).timeCG)
	}
}

// decaying is an entry of a positive definite matrix.
func decaying(row, column []int) float64 {
	distances := 1
	for a, i := range row {
		distances *= 1 + max(i-column[a], column[a]-i)
	}
	return 1 / float64(distances*distances)
}

func (s *system) timeCG() (r result, err error) {
	a, err := s.stored(true, decaying)
	if err == nil {
		err = s.check(a) // and y is now the right-hand side
	}
	if err != nil {
		return r, err
	}
	solver, err1 := solve.New[float64](solve.CG, a, solve.Tolerance(1e-300, 0), solve.MaxIterations(50), solve.Inexact(), solve.FromZero())
	found, err2 := stencil.NewField[float64](s.grid)
	if err := errors.Join(err1, err2); err != nil {
		return r, err
	}
	var outcome solve.Result
	once := func() (err error) {
		outcome, err = solver.Solve(context.Background(), found, s.y)
		return err
	}
	if err := errors.Join(once(), stencil.Axpy(found, -1, s.x)); err != nil {
		return r, err
	}
	if miss, err := stencil.Norm(found, 2); err != nil || !(miss < 1e-6) {
		return r, errors.Join(err, fmt.Errorf("after %d iterations the solution is off by %g", outcome.Iterations, miss))
	}

	t, err := measure.Repeat(s.job, 7, 0.02, once)
	n := float64(outcome.Iterations)
	r = newResult("", t.Per(n))
	const vectors = 6 // x, r and p, each read and written
	r.Rate = 8 * float64((s.diagonals()/2+1+vectors)*s.grid.Bounds().Len()) / r.Seconds / 1e9
	return r, err
}
