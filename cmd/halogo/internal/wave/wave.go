// Package wave is "halogo wave": acoustic shots, written against package fd.
package wave

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// Command returns "halogo wave".
func Command() *cobra.Command {
	c := cli.New(&cobra.Command{Use: "wave", Short: "Simulate seismic shots in a 2-D or 3-D velocity model", Long: about})
	s := defineFlags(c)
	c.RunE = func(*cobra.Command, []string) error {
		if err := s.settle(c); err != nil {
			return err
		}
		interrupt := checkpoint.NewInterrupt()
		checkpoint.NewInterrupt() // never closed, so that a signal while MPI ends cannot change the exit code
		c.Main(func(job *bind.Job) error {
			r, err := shoot(job, *s, interrupt)
			if err := errors.Join(err, interrupt.Close()); err != nil {
				return err
			}
			// The fields are gone by now, so this adds nothing to the peak of memory.
			copyRate, err := measure.CopyRate(job)
			if err != nil {
				return err
			}
			r.compare(copyRate, s.precision)
			return c.Report(job.World.Rank(), r)
		})
		return nil
	}
	return c.Command
}

// shoot checks the input, and makes the output or as much headway as it is allowed.
func shoot(job *bind.Job, s settings, interrupt *checkpoint.Interrupt) (r report, err error) {
	if s.needsHDF5() {
		_, _, missing := hdf5.Library()
		if err := mpi.Agree(job.World, missing); err != nil {
			return r, err
		}
	}
	vp, err := openModel(job.World, s)
	if err != nil {
		return r, err
	}
	defer func() { _ = vp.close() }() // it was only read
	t, err := newShot(s, vp)
	if err := mpi.Agree(job.World, err); err != nil {
		return r, err
	}
	for _, read := range []func(*mpi.Comm) error{t.readReceivers, t.readShots, t.readWavelet} {
		if err := read(job.World); err != nil {
			return r, err
		}
	}
	if err := t.checkSurface(); err != nil {
		return r, err
	}
	saves, err := openSaver(job.World, s) // first, since the output may go into its folder
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, saves.close()) }()
	if job.World.Rank() == 0 {
		err = t.checkOutputs()
	}
	if err := mpi.Agree(job.World, err); err != nil {
		return r, err
	}
	c, err := newCrew(job, t.groups, interrupt)
	if err != nil {
		return r, err
	}
	run := simulate[float32]
	if s.precision == 64 {
		run = simulate[float64]
	}
	sum, err := run(c, t, saves)
	if err != nil {
		return r, err
	}
	if err := sum.gather(c); err != nil {
		return r, err
	}
	if t.sources != nil && sum.fired < sum.left {
		text := fmt.Sprintf("stopped by %s with %d of %d shots written; --resume continues the run",
			signalNames[c.signal], len(t.sources)-sum.left+sum.fired, len(t.sources))
		return r, stopped{text, tryAgain}
	}
	return newReport(job, t, sum)
}

// survey reads the model, and settles all that depends on its speeds. Each rank passes its box of the grid.
func (t *shot) survey(c *crew, owned stencil.Box) (err error) {
	padding := false // such a rank reads the model's edge, which is another's
	for axis := range t.shape {
		padding = padding || owned.Hi[axis] <= t.inside.Lo[axis] || owned.Lo[axis] >= t.inside.Hi[axis]
	}
	t.speeds, err = t.vp.summarise(c.job.World, t.inModel(owned), !padding)
	if err := c.agree(err); err != nil {
		return err
	}
	if err := cmp.Or(t.vp.checkUnit(t.speeds), t.checkGrid()); err != nil {
		return err
	}
	if err := t.chooseTime(t.speeds.least, t.speeds.most); err != nil {
		return err
	}
	if err := t.checkRecording(); err != nil {
		return err
	}
	return t.checkSEGY(c.all)
}

// say writes one line for the whole job to standard error.
func say(world *mpi.Comm, format string, args ...any) {
	if world.Rank() == 0 {
		fmt.Fprintf(os.Stderr, "%s: %s\n", filepath.Base(os.Args[0]), fmt.Sprintf(format, args...))
	}
}
