package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cmd/halogo/internal/poisson"
)

// The solution is no eigenfunction and no spline, either of which would flatter the solver or the check.
const poissonKappa, poissonExact = "1 + x*y*z", "sin(pi*x)*sin(2*pi*y)*z*(1 - z)*exp(x*y + z)"

// stages is one run of a problem, from nothing to its solution.
type stages struct {
	Assembly   float64 `json:"assembly_seconds"` // the domain, the matrix and the load
	Solve      float64 `json:"solve_seconds"`    // with the making of the preconditioner
	Transfers  int64   `json:"transfers"`        // rank 0's copies to and from the device
	L2Error    float64 `json:"l2_error"`
	iterations int
	held       int64 // device bytes, after the solve
}

func (s stages) seconds() float64 { return s.Assembly + s.Solve }

func (s stages) describe() string {
	return fmt.Sprintf("assembly %.3g s, solve %.3g s, %s, %s, L2 error %.3g",
		s.Assembly, s.Solve, cli.Count(s.iterations, "iteration"), cli.Count(int(s.Transfers), "transfer"), s.L2Error)
}

// splinePoisson has two sizes, to show that the iterations and the transfers do not grow with the grid.
func splinePoisson(job *bind.Job, most int) (results []result, err error) {
	cells := min(128, most)
	if job.Device == nil {
		cells = min(32, most)
	}
	for _, n := range []int{cells, (cells + 1) / 2} {
		const rounds = 3
		runs := make([]stages, 1+rounds)
		for i := range runs {
			if runs[i], err = solvePoisson(job, n); err != nil {
				return nil, err
			}
		}
		runs = runs[1:] // the first has compiled the kernels
		slices.SortFunc(runs, func(a, b stages) int { return cmp.Compare(a.seconds(), b.seconds()) })
		r := newResult(fmt.Sprintf("%d^3 cells, degree 3", n), measure.Timing{Median: runs[rounds/2].seconds(), Least: runs[0].seconds(), Most: runs[rounds-1].seconds()})
		r.stages, r.DeviceSize = &runs[rounds/2], runs[rounds/2].held
		r.Iterations = r.stages.iterations
		results = append(results, r)
	}
	return results, nil
}

// solvePoisson times one run, and then checks its error.
func solvePoisson(job *bind.Job, cells int) (s stages, err error) {
	p := poisson.Problem{
		Cells: []int{cells, cells, cells}, Degree: []int{3, 3, 3}, Tolerance: 1e-10, MaxIterations: 1000,
		Kappa: poissonKappa, RHS: "-div(kappa*grad(" + poissonExact + "))",
	}
	var system *poisson.System
	before := cli.Counters(job)
	s.Assembly, err = measure.Time(job, func() (err error) {
		if system, err = poisson.NewSystem(job, p); err != nil {
			return err
		}
		return system.Assemble()
	})
	if system != nil {
		defer func() { err = errors.Join(err, system.Close()) }()
	}
	if err != nil {
		return s, err
	}
	s.Solve, err = measure.Time(job, func() error {
		outcome, err := system.Solve()
		s.iterations = outcome.Iterations
		return err
	})
	if err != nil {
		return s, err
	}
	after := cli.Counters(job)
	s.held = after.Bytes
	s.Transfers = after.Uploads + after.Downloads - before.Uploads - before.Downloads

	s.L2Error, err = system.Distance(poissonExact)
	if limit := 0.7 * math.Pow(float64(cells), -4); err == nil && !(s.L2Error < limit) { // the order is the degree plus 1
		err = fmt.Errorf("on %d^3 cells the L2 error is %.3g, and should be below %.3g", cells, s.L2Error, limit)
	}
	return s, err
}
