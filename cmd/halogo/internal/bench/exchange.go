package bench

import (
	"errors"
	"fmt"
	"time"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
)

const ghostDepth = 4 // of the wave step

// exchanged is what the result of a part of an exchange has beyond the others.
type exchanged struct {
	Part  string `json:"part"` // pack, device-copy, host-copy or whole
	Axes  int    `json:"axes"`
	Bytes int    `json:"message_bytes"` // all that the rank sends
}

// faces is the exchange of a block that is its own neighbour, through MPI, along its slowest axes.
type faces struct {
	job      *bind.Job
	u, spare *stencil.Field[float32]
	exchange *stencil.Exchange[float32]
}

func lacksLoneGPU(job *bind.Job) string {
	if job.World.Size() > 1 {
		return "one rank"
	}
	return lacksGPU(job)
}

// exchange times the parts of the wave step's exchange, for a block with neighbours along three axes, two and one.
// Faces across the fastest axis are gathered in short runs, so the times do not follow from the bytes.
func exchange(job *bind.Job, size int) (all []result, err error) {
	for _, axes := range [][]int{{0, 1, 2}, {0, 1}, {0}} {
		results, err := timeFaces(job, max(size, 2*ghostDepth), axes)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func timeFaces(job *bind.Job, size int, axes []int) (all []result, err error) {
	f, c := &faces{job: job}, &closer{}
	defer c.close(&err)
	grid := keep(c, func() (*stencil.Grid, error) {
		return stencil.NewGrid(job, []int{size, size, size}, stencil.Periodic(axes...), stencil.WrapThroughMPI(axes...))
	})
	for _, field := range []**stencil.Field[float32]{&f.u, &f.spare} {
		*field = keep(c, func() (*stencil.Field[float32], error) { return stencil.NewField[float32](grid) })
	}
	f.exchange = keep(c, func() (*stencil.Exchange[float32], error) {
		return stencil.NewExchange(stencil.Halo{Pads: []int{ghostDepth}}, f.u)
	})
	bytes := 2 * len(axes) * ghostDepth * size * size * 4
	outbox, inbox := buffer[byte](c, job.Stream, bytes), buffer[byte](c, job.Stream, bytes)
	stage := keep(c, func() (*cuda.Pinned[byte], error) { return cuda.AllocPinned[byte](job.Device, bytes) })
	if c.err != nil {
		return nil, c.err
	}
	values := noise{seed: 1, scale: 1, shape: cube(size), periodic: true}
	if err := errors.Join(fill(f.u, values), f.exchange.Run(), checkGhosts(f.u, axes, values)); err != nil {
		return nil, err
	}

	whole, err1 := measure.Repeat(job, 5, 0.01, f.exchange.Run)
	within, err2 := measure.Repeat(job, 5, 0.01, func() error { return cuda.Copy(job.Stream, inbox, outbox) })
	staged, err3 := measure.Repeat(job, 5, 0.01, func() error {
		return errors.Join(cuda.Copy(job.Stream, stage, outbox), cuda.Copy(job.Stream, inbox, stage))
	})
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	packing, alone, err := f.timePacking(whole.Median)
	add := func(part, what string, t measure.Timing, passes int) {
		r := newResult(fmt.Sprintf("%d^3 float32, %d faces %d deep, %s", size, 2*len(axes), ghostDepth, what), t)
		r.Rate, r.exchanged = float64(passes*bytes)/t.Median/1e9, &exchanged{part, len(axes), bytes}
		all = append(all, r)
	}
	transport, _ := job.World.Transport()
	add("pack", "packing and unpacking"+cli.Want(alone, ", with some waiting for MPI"), packing, 4)
	add("device-copy", "copying the messages within the device", within, 2)
	add("host-copy", "copying the messages to pinned memory and back", staged, 2)
	add("whole", fmt.Sprintf("the whole exchange through %s MPI", transport), whole, 2)
	return all, err
}

// checkGhosts compares every ghost on the faces of the axes with the point that it stands for.
func checkGhosts(u *stencil.Field[float32], axes []int, want noise) error {
	for _, axis := range axes {
		for _, first := range []int{-ghostDepth, want.shape[axis]} {
			face := u.Grid().Bounds()
			face.Lo[axis], face.Hi[axis] = first, first+ghostDepth
			got := make([]float32, face.Len())
			if err := u.ReadLocal(face, got); err != nil {
				return err
			}
			for i, p := range face.Points() {
				if got[i] != want.at(p) {
					return fmt.Errorf("wrong ghost at %v: %v, not %v", p, got[i], want.at(p))
				}
			}
		}
	}
	return nil
}

// timePacking times what Begin and End queue on the stream. alone reports whether the messages stayed out of that.
func (f *faces) timePacking(wholeSeconds float64) (_ measure.Timing, alone bool, err error) {
	const rounds, mostFillers = 9, 200 // a longer queue could block the host
	one, err := measure.Repeat(f.job, 1, 0.002, f.filler)
	if err != nil {
		return measure.Timing{}, false, err
	}
	var times []float64
	hidden := 0
	for range rounds {
		pack, _, err1 := f.behindFillers(2, f.exchange.Begin)
		unpack, ahead, err2 := f.behindFillers(min(mostFillers, 2+int(3*wholeSeconds/one.Median)), f.exchange.End)
		if err := errors.Join(err1, err2); err != nil {
			return measure.Timing{}, false, err
		}
		if times = append(times, pack+unpack); ahead {
			hidden++
		}
	}
	return measure.Summarise(times), hidden > rounds/2, nil
}

// filler stands in for a step's interior: it keeps the device busy, and empties its caches.
func (f *faces) filler() error { return stencil.SetAll(f.spare, 1) }

// behindFillers returns the device's seconds for the work that call queues. They hold none of
// the host's time if call returned while the fillers still ran, which ahead reports.
func (f *faces) behindFillers(count int, call func() error) (seconds float64, ahead bool, err error) {
	c, record := &closer{}, f.job.Stream.Record
	defer c.close(&err)
	start, first := time.Now(), keep(c, record)
	for i := 0; i < count && err == nil; i++ {
		err = f.filler()
	}
	before := keep(c, record)
	err = errors.Join(err, call())
	after, onHost := keep(c, record), time.Since(start)
	if err = errors.Join(err, c.err, f.job.Stream.Sync()); err != nil {
		return 0, false, err
	}
	busy, err1 := before.Since(first)
	work, err2 := after.Since(before)
	return work.Seconds(), onHost < busy, errors.Join(err1, err2)
}
