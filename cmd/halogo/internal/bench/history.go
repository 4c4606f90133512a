package bench

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

const (
	historySize   = 256 // beyond any cache, and small enough that pinning the frames takes about a second
	historyFrames = 40  // filling and draining the pipeline cost one or two
	historyCap    = 4   // frames
	historyRounds = 3
)

// recording is the wave step, with what it takes to time the step and a frame's copies alone.
type recording struct {
	job          *bind.Job
	u, c, loaded *stencil.Field[float32]
	step         *fd.Step
	frameBytes   int64
	// The seconds of each alone, with all ranks at it.
	stepping, download, upload float64
}

func history(job *bind.Job, size int) (all []result, err error) {
	size = min(size, historySize)
	r, c := &recording{job: job}, &closer{}
	defer c.close(&err)
	grid := keep(c, func() (*stencil.Grid, error) { return stencil.NewGrid(job, []int{size, size, size}) })
	for _, f := range []**stencil.Field[float32]{&r.u, &r.c, &r.loaded} {
		*f = keep(c, func() (*stencil.Field[float32], error) { return stencil.NewField[float32](grid) })
	}
	r.step = keep(c, func() (*fd.Step, error) {
		return fd.Compile(grid, "next(u) = 2*u - prev(u) + c*laplace(u, 8)", fd.Names{"u": r.u, "c": r.c})
	})
	if c.err != nil {
		return nil, c.err
	}
	now, before := noise{seed: 1, scale: 1, shape: cube(size)}, noise{seed: 2, scale: 1, shape: cube(size)}
	speed := noise{seed: 3, scale: 0.1, shape: cube(size)} // slow enough to be stable
	if err := errors.Join(fill(r.u, now), fill(r.u.Prev(), before), fill(r.c, speed), r.step.Run()); err != nil {
		return nil, err
	}
	if err := agrees(job, r.u, 2e-6, leapfrog(now, before, speed, laplacian(now.value, 8))); err != nil {
		return nil, err
	}
	if err := r.timeAlone(); err != nil {
		return nil, err
	}
	const mostEvery = 100
	for _, every := range []int{1, min(max(2, int(math.Round(r.download/r.stepping))), mostEvery)} {
		results, err := r.run(every)
		if err != nil {
			return nil, err
		}
		for _, b := range results {
			b.Case = fmt.Sprintf("%d^3 float32, %s", size, b.Case)
			all = append(all, b)
		}
	}
	return all, nil
}

func (r *recording) timeAlone() (err error) {
	c, n, s := &closer{}, r.u.Grid().Owned().Len(), r.job.Stream
	defer c.close(&err)
	device := buffer[float32](c, s, n)
	pinned := keep(c, func() (*cuda.Pinned[float32], error) { return cuda.AllocPinned[float32](r.job.Device, n) })
	r.frameBytes, err = 4*int64(n), mpi.Agree(r.job.World, c.err)
	median := func(f func() error) float64 {
		var t measure.Timing
		if err == nil {
			t, err = measure.Repeat(r.job, historyRounds, 0.02, f)
		}
		return t.Median
	}
	r.stepping = median(r.step.Run)
	r.download = median(func() error { return cuda.Copy(s, pinned, device) })
	r.upload = median(func() error { return cuda.Copy(s, device, pinned) })
	return err
}

// run checks and times a history of every so many steps, forward and backward.
func (r *recording) run(every int) (_ []result, err error) {
	steps := historyFrames * every
	h, err := fd.NewHistory(r.u, steps, fd.SaveEvery(every), fd.DeviceLimit(historyCap*r.frameBytes))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, h.Close()) }()
	if placement, reason := h.Placement(); placement != fd.Streamed {
		return nil, fmt.Errorf("the history is %s: %s", placement, reason)
	}
	// pass runs all the steps, and shows look each frame as it is saved or loaded.
	pass := func(backward bool, look func(frame int, f *stencil.Field[float32]) error) (err error) {
		for i := 0; i < steps && err == nil; i++ {
			if step := steps - 1 - i; backward && h.Has(step) {
				err = errors.Join(h.Load(step, r.loaded), look(step/every, r.loaded))
			} else if !backward && i%every == 0 {
				err = errors.Join(h.Save(i), look(i/every, r.u))
			}
			err = errors.Join(err, r.step.Run())
		}
		return errors.Join(err, h.Sync())
	}
	if err := r.check(pass); err != nil {
		return nil, err
	}

	var times [2][]float64
	var crossed [2]int64 // frames: the last ones saved are still on the device when they are loaded
	for round := range 2 * historyRounds {
		way, before := round%2, r.job.Device.Counters()
		seconds, err := measure.Time(r.job, func() error {
			return pass(way == 1, func(int, *stencil.Field[float32]) error { return nil })
		})
		if err != nil {
			return nil, err
		}
		after := r.job.Device.Counters()
		bytes := []int64{after.DownloadBytes - before.DownloadBytes, after.UploadBytes - before.UploadBytes}[way]
		times[way], crossed[way] = append(times[way], seconds), min(historyFrames, bytes/r.frameBytes) // staged ghosts count as bytes too
	}
	results := make([]result, 2)
	for way, what := range []string{"forward, saving", "backward, loading"} {
		b := newResult(fmt.Sprintf("%s %d of %d steps", what, historyFrames, steps), measure.Summarise(times[way]))
		b.Rate = float64(crossed[way]) * 4 * float64(r.u.Grid().Bounds().Len()) / b.Seconds / 1e9
		b.Baseline, b.BaselineSeconds = "the pinned copies alone", float64(crossed[way])*[]float64{r.download, r.upload}[way]
		if compute := float64(steps) * r.stepping; compute > b.BaselineSeconds {
			b.Baseline, b.BaselineSeconds = "the steps alone", compute
		}
		b.Case += fmt.Sprintf(", %.1f%% of the limit", 100*b.BaselineSeconds/b.Seconds)
		results[way] = b
	}
	return results, nil
}

// check compares each frame's inner product with c, which is noise, as it was saved and as it was loaded.
// The products stay on the device until the end, so the copies overlap as they do when timed.
func (r *recording) check(pass func(backward bool, look func(int, *stencil.Field[float32]) error) error) (err error) {
	c := &closer{}
	defer c.close(&err)
	var products [2][historyFrames]*stencil.Scalar[float32]
	for way := range products {
		for frame := range historyFrames {
			products[way][frame] = keep(c, func() (*stencil.Scalar[float32], error) { return stencil.NewScalar[float32](r.u.Grid()) })
		}
	}
	err = c.err
	for way := 0; way < len(products) && err == nil; way++ {
		err = pass(way == 1, func(frame int, f *stencil.Field[float32]) error { return products[way][frame].Inner(f, r.c) })
	}
	for frame := 0; frame < historyFrames && err == nil; frame++ {
		saved, err1 := products[0][frame].Value()
		loaded, err2 := products[1][frame].Value()
		if err = errors.Join(err1, err2); err == nil && (loaded != saved || saved == 0 || math.IsInf(float64(saved), 0)) {
			err = fmt.Errorf("frame %d was saved with the product %v, and came back with %v", frame, saved, loaded)
		}
	}
	return err
}
