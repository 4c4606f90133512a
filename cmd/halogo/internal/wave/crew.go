package wave

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// crew is a group of ranks that fires shots together, at its own pace.
//
// Crews tell each other of signals in rounds: reductions among their first ranks, which no crew with work waits
// for. The last round is the first in which none has work left.
type crew struct {
	job          *bind.Job
	all          *mpi.Comm
	index, count int
	interrupt    *checkpoint.Interrupt
	signal       syscall.Signal // once all its ranks know of one
	idle         bool           // it has no work left
	over         bool           // no crew has

	leaders *mpi.Comm // nil but on the first rank of one crew among several
	round   *mpi.Request
	news    [2]int // the round's greatest signal, and 1 if any crew has work
}

// newCrew gives neighbouring ranks to a crew, as they are the likeliest to share a host.
func newCrew(job *bind.Job, count int, interrupt *checkpoint.Interrupt) (c *crew, err error) {
	rank := job.World.Rank()
	c = &crew{job: job, all: job.World, index: rank * count / job.World.Size(), count: count, interrupt: interrupt}
	if count == 1 {
		return c, nil
	}
	c.job, err = job.Split(c.index, rank)
	if err != nil {
		return nil, err
	}
	c.leaders, err = job.World.Split(-c.job.World.Rank(), rank) // a negative colour gets none
	return c, err
}

// agree makes one rank's failure that of all crews. It is for the set-up, in which they keep in step.
func (c *crew) agree(err error) error {
	if errors.Is(err, cuda.ErrOutOfMemory) && c.count > 1 {
		err = fmt.Errorf("%w; with fewer --groups, a shot has more ranks", err)
	}
	return mpi.Agree(c.all, err)
}

// listen sets signal, on all the crew's ranks at once, if any rank of the job has caught one.
func (c *crew) listen() error {
	caught, err := c.interrupt.Check(c.job.World)
	if caught != nil {
		c.signal = caught.(syscall.Signal)
	}
	if err != nil || c.count == 1 {
		return err
	}
	heard := []int{0, 1}
	if c.leaders != nil {
		if err := c.confer(heard); err != nil {
			return err
		}
	}
	err = mpi.Bcast(c.job.World, heard, 0)
	c.signal, c.over = max(c.signal, syscall.Signal(heard[0])), heard[1] == 0
	return err
}

// confer starts a round if none is under way. If one has ended, it copies its news to heard.
func (c *crew) confer(heard []int) (err error) {
	if c.round != nil {
		ended, _, err := c.round.Test()
		if !ended || err != nil {
			return err
		}
		copy(heard, c.news[:])
	}
	if heard[1] == 0 {
		return nil
	}
	c.news = [2]int{int(c.signal), 1}
	if c.idle {
		c.news[1] = 0
	}
	c.round, err = mpi.Iallreduce(c.leaders, c.news[:], c.news[:], mpi.Max)
	return err
}

// disband waits for the other crews, and meanwhile passes signals on. A crew that has failed must not call it:
// some of its ranks may be waiting for others, and only the job's end frees those.
func (c *crew) disband() error {
	if c.count == 1 {
		return nil
	}
	for c.idle = true; !c.over; time.Sleep(5 * time.Millisecond) {
		if err := c.listen(); err != nil {
			return err
		}
	}
	if c.leaders == nil {
		return c.job.Close()
	}
	return errors.Join(c.leaders.Close(), c.job.Close())
}
