// Package parity is "halogo parity".
package parity

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda/cusolver"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/mpi"
)

const about = `Runs every kernel, or the named ones, on the CPU and on the GPU with the same
random data. A kernel's error is the largest difference over the largest value,
in the type that comes nearest to its limit. Exits 1 if any kernel fails.`

var typeNames = []string{"float32", "float64", "complex64", "complex128"}

// Command returns "halogo parity".
func Command() *cobra.Command {
	c := cli.NewForGPU(&cobra.Command{
		Use:   "parity [KERNEL...]",
		Short: "Compare every GPU kernel with the CPU",
		Long:  about,
		Args:  cobra.ArbitraryArgs,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return kernelsOf(allChecks()), cobra.ShellCompDirectiveNoFileComp
		},
	})
	types, listed := typeNames, strings.Join(typeNames, ", ")
	c.Func("type LIST", "element types among "+listed+" (default: all)", func(text string) error {
		types = strings.Split(text, ",")
		if slices.ContainsFunc(types, func(name string) bool { return !slices.Contains(typeNames, name) }) {
			return errors.New("use " + listed)
		}
		return nil
	})
	c.Offer("type", typeNames...)
	c.RunE = func(_ *cobra.Command, names []string) error {
		chosen, err := choose(allChecks(), names, types)
		if err != nil {
			return cli.Bad(err)
		}
		// The reference shares no schedule and no emitter with the GPU.
		if err := os.Setenv(node.ExecutorEnv, "interpreted"); err != nil {
			return err
		}
		c.Main(func(job *bind.Job) error { return runAndReport(c, job, chosen) })
		return nil
	}
	return c.Command
}

func runAndReport(c *cli.Command, job *bind.Job, chosen []check) error {
	if job.Device == nil {
		return fmt.Errorf("parity needs a GPU, and has none (%s): use --device sim for the simulator", job.Reason)
	}
	noSolver, err := whyNo(job, "cuSOLVER", func() (io.Closer, error) { return cusolver.New(job.Device) })
	if err != nil {
		return err
	}
	noBLAS, err := whyNo(job, "cuBLAS", func() (io.Closer, error) { return cublas.New(job.Device) })
	if err != nil {
		return err
	}
	noFFT, err := whyNoFFT(job)
	if err != nil {
		return err
	}
	r, err := run(job, chosen, lacks{blas: noBLAS, solver: noSolver, fft: noFFT})
	if err != nil {
		return err
	}
	err = errors.Join(c.Report(job.World.Rank(), r), r.failure())
	return mpi.Agree(job.World, err) // no rank may end the job before rank 0 has printed
}

// choose returns the checks in the given types, each standing only for those of its kernels that are named. No names mean all.
func choose(all []check, names, types []string) (chosen []check, err error) {
	for _, c := range all {
		c.kernels = slices.DeleteFunc(slices.Clone(c.kernels), func(k string) bool { return len(names) > 0 && !slices.Contains(names, k) })
		if len(c.kernels) > 0 && slices.Contains(types, c.element) {
			chosen = append(chosen, c)
		}
	}
	for _, name := range names {
		if !slices.Contains(kernelsOf(all), name) {
			return nil, fmt.Errorf("there is no kernel %q; there are %s", name, strings.Join(kernelsOf(all), ", "))
		} else if !slices.Contains(kernelsOf(chosen), name) {
			return nil, fmt.Errorf("the kernel %s does not exist in %s: leave out --type", name, strings.Join(types, " or "))
		}
	}
	return chosen, nil
}

// lacks says why each library is missing on some rank, or nothing if it is there.
type lacks struct{ blas, solver, fft string }

// of returns the reason to skip a check, if there is one.
func (l lacks) of(c check) string {
	switch {
	case c.inBLAS:
		return l.blas
	case c.inSolver:
		return l.solver
	case c.withFFT:
		return l.fft
	}
	return ""
}

// run gives all ranks the same report. It skips the checks whose library is missing.
func run(job *bind.Job, checks []check, missing lacks) (*report, error) {
	machine, err := cli.MachineOf(job)
	if err != nil {
		return nil, err
	}
	r := &report{Machine: machine}
	progress := cli.Progress(job, len(checks))
	for i, c := range checks {
		if reason := missing.of(c); reason != "" {
			for _, kernel := range c.kernels {
				r.add(kernel, c.element, finding{Verdict: skipped, Reason: reason})
			}
		} else if err := c.judge(job, r); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", strings.Join(c.kernels, ", "), c.element, err)
		}
		progress(i + 1)
	}
	return r, nil
}
