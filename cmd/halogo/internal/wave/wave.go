// Package wave is "halogo wave": an acoustic shot, written against package fd.
package wave

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/bench"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// Main runs the command and exits.
func Main(args []string) {
	interrupt := checkpoint.NewInterrupt()
	checkpoint.NewInterrupt() // never closed, so that a signal while MPI ends cannot change the exit code
	s, flags := readFlags(args)
	flags.Main(func(job *bind.Job) error {
		r, err := shoot(job, s, interrupt)
		if err := errors.Join(err, interrupt.Close()); err != nil {
			return err
		}
		// The fields are gone by now, so this adds nothing to the peak of memory.
		copyRate, err := bench.CopyRate(job)
		if err != nil {
			return err
		}
		r.compare(copyRate, s.precision)
		return flags.Print(job.World.Rank(), r)
	})
}

// shoot checks the input, and makes the output or as much headway as it is allowed.
func shoot(job *bind.Job, s settings, interrupt *checkpoint.Interrupt) (r report, err error) {
	_, _, missing := hdf5.Library()
	if err := mpi.Agree(job.World, missing); err != nil {
		return r, err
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
	if err := t.readReceivers(job.World); err != nil {
		return r, err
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
	if s.precision == 64 {
		return simulate[float64](job, t, saves, interrupt)
	}
	return simulate[float32](job, t, saves, interrupt)
}

func simulate[T stencil.Real](job *bind.Job, t *shot, saves *saver, interrupt *checkpoint.Interrupt) (r report, err error) {
	grid, err := t.newGrid(job)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	s, err := newSolver[T](t, grid)
	if err != nil {
		return r, err
	}
	if err := t.survey(job.World, grid.Owned()); err != nil {
		return r, err
	}
	aside, err := job.World.Dup() // the log is appended to while the time loop looks for signals
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, aside.Close()) }()
	if s.traces, err = checkpoint.NewLog[T](aside, t.logFolder(), t.rowShape()...); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, saves.wait(), s.traces.Close()) }() // a save reads the log

	a := &attempt[T]{solver: s, job: job, saves: saves, interrupt: interrupt}
	for _, phase := range []func() error{s.load, a.resume} {
		if err := a.heed(); err != nil {
			return r, err
		}
		if err := phase(); err != nil {
			return r, err
		}
	}
	if r, err = a.run(); err != nil {
		return r, err
	}
	// From here on a signal is too late: the files are finished.
	if err := s.save(job); err != nil || t.png == "" {
		return r, err
	}
	return r, s.draw(job)
}

// survey reads the model, and settles all that depends on its speeds. Each rank passes its box of the grid.
func (t *shot) survey(world *mpi.Comm, owned stencil.Box) (err error) {
	padding := false // such a rank reads the model's edge, which is another's
	for axis := range t.shape {
		padding = padding || owned.Hi[axis] <= t.inside.Lo[axis] || owned.Lo[axis] >= t.inside.Hi[axis]
	}
	if t.speeds, err = t.vp.summarise(world, t.inModel(owned), !padding); err != nil {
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
	if world.Rank() == 0 {
		err = t.checkRoom()
	}
	return mpi.Agree(world, err)
}

// say writes one line for the whole job to standard error.
func say(world *mpi.Comm, format string, args ...any) {
	if world.Rank() == 0 {
		fmt.Fprintf(os.Stderr, "%s: %s\n", filepath.Base(os.Args[0]), fmt.Sprintf(format, args...))
	}
}
