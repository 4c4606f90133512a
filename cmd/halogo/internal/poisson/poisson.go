// Package poisson is "halogo poisson": an elliptic problem, written against package spline.
package poisson

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/solve"
)

// Command returns "halogo poisson".
func Command() *cobra.Command {
	c := cli.New(&cobra.Command{
		Use:     "poisson",
		Short:   "Solve -div(kappa grad u) + c u = f with B-splines, in 1 to 3 dimensions",
		Long:    about,
		Example: example,
	})
	s := defineFlags(c)
	c.RunE = func(*cobra.Command, []string) error {
		if err := s.settle(c); err != nil {
			return err
		}
		c.Main(func(job *bind.Job) error {
			r, err := s.run(job)
			if err == nil || c.WantsJSON() && errors.Is(err, solve.ErrNotConverged) {
				err = errors.Join(err, c.Report(job.World.Rank(), r))
				err = mpi.Agree(job.World, err) // no rank may end the job before rank 0 has printed
			}
			return blame(err)
		})
		return nil
	}
	return c.Command
}

// run has a report for a solve that does not converge, too.
func (s settings) run(job *bind.Job) (r report, err error) {
	if job.World.Rank() == 0 {
		err = cli.CheckOutputs(s.out, s.png)
	}
	if err == nil && s.out != "" {
		_, _, err = hdf5.Library()
	}
	if err := mpi.Agree(job.World, err); err != nil {
		return r, err
	}
	system, err := NewSystem(job, s.Problem)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, system.Close()) }()
	if err := system.check(s.exact); err != nil {
		return r, err
	}
	if err := system.Assemble(); err != nil {
		return r, err
	}
	machine, err := cli.MachineOf(job)
	if err != nil {
		return r, err
	}
	result, err := system.Solve()
	if r = newReport(machine, s.Problem, result); err != nil {
		return r, err
	}
	if s.exact != "" {
		distance, err := system.Distance(s.exact)
		if err != nil {
			return r, fmt.Errorf("--exact: %w", err)
		}
		r.L2Error = &distance
	}
	if s.out != "" {
		if err := system.save(s.out, s.exact, r); err != nil {
			return r, err
		}
		r.Files = append(r.Files, s.out)
	}
	if s.png != "" {
		r.Files = append(r.Files, s.png)
		return r, system.draw(s.png)
	}
	return r, nil
}
