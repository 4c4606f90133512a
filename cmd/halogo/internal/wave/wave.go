// Package wave is "halogo wave": an acoustic shot, written against package fd.
package wave

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/bench"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/hdf5"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// Main runs the command and exits.
func Main(args []string) {
	s, flags := readFlags(args)
	bind.Main(func(job *bind.Job) error {
		_, _, missing := hdf5.Library()
		if err := mpi.Agree(job.World, missing); err != nil {
			return err
		}
		vp, err := openModel(job.World, s)
		if err != nil {
			return err
		}
		defer func() { _ = vp.close() }() // it was only read
		t, err := newShot(s, vp)
		if err == nil && job.World.Rank() == 0 {
			err = t.checkOutputs()
		}
		if err := mpi.Agree(job.World, err); err != nil {
			return err
		}
		run := simulate[float32]
		if s.precision == 64 {
			run = simulate[float64]
		}
		r, err := run(job, t)
		if err != nil {
			return err
		}
		return cli.Print(job.World.Rank(), flags.JSON, r)
	}, bind.WithBackend(flags.Backend))
}

func simulate[T stencil.Real](job *bind.Job, t *shot) (r report, err error) {
	grid, err := t.newGrid(job)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	copyRate, err := bench.CopyRate(job) // before the fields exist, so that it adds nothing to the peak of memory
	if err != nil {
		return r, err
	}
	s, err := newSolver[T](t, grid)
	if err != nil {
		return r, err
	}
	least, most, err := t.vp.speedRange(job.World, t.inModel(grid.Owned()))
	if err != nil {
		return r, err
	}
	if err := t.chooseTime(least, most); err != nil {
		return r, err
	}
	if err := t.reserveOutput(job.World); err != nil {
		return r, err
	}
	if err := s.load(); err != nil {
		return r, err
	}

	before := counters(job)
	seconds, err := bench.Time(job, func() error { return s.run(cli.Progress(job, t.steps)) })
	if err != nil {
		return r, err
	}
	r = newReport(job, t, seconds, copyRate, before)
	traces, err := s.record.Traces()
	if err != nil {
		return r, err
	}
	if err := s.save(job, traces); err != nil || t.png == "" {
		return r, err
	}
	return r, s.draw(job, traces)
}

// reserveOutput fails now if the record or the picture would exhaust the host
// later. The ranks hold the record once, and rank 0 once more; they book equal parts.
func (t *shot) reserveOutput(world *mpi.Comm) error {
	share, err := node.Survey(world)
	if err != nil {
		return err
	}
	bytes := 2 * float64(t.steps) * float64(t.columns().Len()) * float64(t.precision/8)
	if t.png != "" {
		bytes += 8 * float64(t.shape[0]) * float64(t.steps+3*t.shape[t.depthAxis()])
	}
	if err = share.Reserve(int64(min(bytes/float64(share.Ranks), math.MaxInt64/2))); err != nil {
		err = fmt.Errorf("the record of %d steps at %d receivers does not fit; use fewer --steps: %w", t.steps, t.columns().Len(), err)
	}
	return mpi.Agree(world, err)
}

func counters(job *bind.Job) cuda.Counters {
	if job.Device == nil {
		return cuda.Counters{}
	}
	return job.Device.Counters()
}
