package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func lacksHDF5(*bind.Job) string {
	if _, _, err := hdf5.Library(); err != nil {
		return err.Error()
	}
	return ""
}

// saving is a float64 cube, with the ghosts of an eighth-order step, and a series for it in the working folder.
type saving struct {
	job    *bind.Job
	dir    string
	u      *stencil.Field[float64]
	series *checkpoint.Series
	state  checkpoint.State
}

func saves(job *bind.Job, size int) (all []result, err error) {
	s, c := &saving{job: job}, &closer{}
	if job.World.Rank() == 0 {
		if s.dir, err = os.MkdirTemp(".", "halogo-bench-"); err == nil {
			defer func(dir string) { err = errors.Join(err, os.RemoveAll(dir)) }(s.dir)
		}
	}
	dirs, failed := mpi.AllgatherText(job.World, s.dir)
	if err := mpi.Agree(job.World, errors.Join(err, failed)); err != nil {
		return nil, err
	}
	defer c.close(&err)
	s.dir = dirs[0]
	grid := keep(c, func() (*stencil.Grid, error) { return stencil.NewGrid(job, []int{size, size, size}) })
	s.u = keep(c, func() (*stencil.Field[float64], error) { return stencil.NewField[float64](grid) })
	keep(c, func() (*stencil.Exchange[float64], error) {
		return stencil.NewExchange(stencil.Halo{Pads: []int{4}}, s.u)
	})
	s.series = keep(c, func() (*checkpoint.Series, error) { return checkpoint.NewSeries(job.World, s.dir, 0) })
	s.state.Data = map[string]any{"u": s.u}
	if err = c.err; err == nil {
		err = s.check(noise{seed: 1, scale: 1, shape: cube(size)})
	}
	for _, part := range []func() (result, error){s.foreground, s.background} {
		if err == nil && (len(all) == 0 || job.Device != nil) {
			var r result
			r, err = part()
			r.Case = fmt.Sprintf("%d^3 float64, %s", size, r.Case)
			r.Rate = 8 * float64(grid.Bounds().Len()) / r.Seconds / 1e9
			all = append(all, r)
		}
	}
	return all, err
}

func (s *saving) check(values noise) error {
	if err := fill(s.u, values); err != nil {
		return err
	}
	before, err := stencil.Norm(s.u, 2)
	if err = errors.Join(err, s.series.Save(s.state), stencil.SetAll(s.u, 0)); err == nil {
		_, err = s.series.Resume(&s.state)
	}
	after, failed := stencil.Norm(s.u, 2)
	if err = errors.Join(err, failed); err == nil && after != before {
		err = fmt.Errorf("a field of the norm %v came back with %v", before, after)
	}
	return err
}

// empty removes the files, so that no round pays for freeing an earlier one's.
func (s *saving) empty() (err error) {
	if err = s.series.Wait(); err == nil && s.job.World.Rank() == 0 {
		files, _ := filepath.Glob(filepath.Join(s.dir, "[^.]*")) // the series has a hidden claim there
		for _, file := range files {
			err = errors.Join(err, os.Remove(file))
		}
	}
	return mpi.Agree(s.job.World, err)
}

// against times rounds of ours and of a baseline in turn.
func (s *saving) against(what, baseline string, ours, theirs func() error) (result, error) {
	const rounds = 3
	var times [2][]float64
	for round := range 2 * rounds {
		err := s.empty()
		var seconds float64
		if err == nil {
			seconds, err = measure.Time(s.job, []func() error{ours, theirs}[round%2])
		}
		if err != nil {
			return result{}, err
		}
		times[round%2] = append(times[round%2], seconds)
	}
	r := newResult(what, measure.Summarise(times[0]))
	r.Baseline, r.BaselineSeconds = baseline, measure.Summarise(times[1]).Median
	return r, nil
}

func (s *saving) foreground() (result, error) {
	data := make([]byte, 8*s.u.Grid().Owned().Len())
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it never fails
	return s.against("a save", "a plain write and sync", func() error { return s.series.Save(s.state) }, func() error {
		f, err := os.Create(filepath.Join(s.dir, fmt.Sprint("plain-", s.job.World.Rank())))
		if err == nil {
			_, err = f.Write(data)
			err = errors.Join(err, f.Sync(), f.Close())
		}
		return mpi.Agree(s.job.World, err)
	})
}

// background times Start until the stream is free for the next step.
func (s *saving) background() (_ result, err error) {
	c, n := &closer{}, s.u.Grid().Owned().Len()
	defer c.close(&err)
	device := buffer[float64](c, s.job.Stream, n)
	pinned := keep(c, func() (*cuda.Pinned[float64], error) { return cuda.AllocPinned[float64](s.job.Device, n) })
	if err := errors.Join(mpi.Agree(s.job.World, c.err), s.series.Reserve(s.state)); err != nil {
		return result{}, err
	}
	return s.against("the stall of a background save", "a copy to pinned memory",
		func() error { return s.series.Start(s.state) }, func() error { return cuda.Copy(s.job.Stream, pinned, device) })
}
