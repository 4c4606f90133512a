package wave

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/bench"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// drainValues is how many samples gather in memory before they go to the log. A GPU runs dry at each drain, so they are many.
const drainValues = 1 << 23

// attempt is one job's stretch of a run: from the start or a checkpoint, to the last step or a signal.
type attempt[T stencil.Real] struct {
	*solver[T]
	job       *bind.Job
	saves     *saver // nil without --checkpoint
	interrupt *checkpoint.Interrupt
	done      int       // steps of the run
	signal    os.Signal // once all ranks know of it
}

// state describes the run. The receivers must have been drained.
func (a *attempt[T]) state() checkpoint.State {
	return checkpoint.State{
		Step: a.done, Time: float64(a.done) * a.dt,
		Data: map[string]any{"u": a.u, "receivers": a.traces}, Parameters: a.parameters(),
	}
}

func (a *attempt[T]) resume() (err error) {
	if a.saves != nil {
		a.done, err = a.saves.begin(a.state(), a.steps)
	}
	return err
}

// run is the time loop. It goes in legs, after each of which the traces are drained, and perhaps a checkpoint is saved.
func (a *attempt[T]) run() (r report, err error) {
	if err := a.heed(); err != nil {
		return r, err
	}
	first, before, start, stepping := a.done, counters(a.job), time.Now(), 0.0
	progress := cli.Progress(a.job, a.steps)
	drainEvery := max(1, drainValues/a.receiverCount()) * a.recordEvery
	for a.done < a.steps && a.signal == nil {
		end := min(a.steps, a.done+drainEvery)
		if a.saves != nil {
			end = min(end, (a.done/a.every+1)*a.every)
		}
		seconds, err := bench.Time(a.job, func() error { return a.leg(end, progress) })
		if stepping += seconds; err == nil {
			err = a.store()
		}
		if err != nil {
			return r, err
		}
	}
	r = newReport(a.job, a.shot, first, stepping, before)
	r.Storing = max(0, time.Since(start).Seconds()-stepping)
	return r, a.heed()
}

func (a *attempt[T]) leg(end int, progress func(done int)) (err error) {
	for a.done < end && a.signal == nil && err == nil {
		a.done++
		if err = a.advance(a.done); err == nil {
			progress(a.done)
			a.signal, err = a.interrupt.Poll(a.job.World)
		}
	}
	return err
}

func (a *attempt[T]) store() error {
	rows, err := a.record.Traces()
	if err == nil {
		err = a.traces.Append(rows)
	}
	if last := a.signal != nil || a.done == a.steps; err == nil && a.saves != nil && (last || a.done%a.every == 0) {
		err = a.saves.save(a.state(), last)
	}
	return err
}

// heed ends the attempt if any rank has caught a signal. It is called only where all steps so far are on the
// disk, and that on all ranks, since a launcher kills the others as soon as one has exited.
func (a *attempt[T]) heed() error {
	caught, err := a.interrupt.Check(a.job.World)
	if caught == nil || err != nil {
		return err
	}
	const tryAgain, bySignal = 75, 128 // EX_TEMPFAIL, and the shell's convention
	number := caught.(syscall.Signal)
	name := map[syscall.Signal]string{syscall.SIGTERM: "SIGTERM", syscall.SIGINT: "SIGINT", syscall.SIGUSR1: "SIGUSR1"}[number]
	text := fmt.Sprintf("stopped by %s at step %d of %d", name, a.done, a.steps)
	if a.done == 0 {
		text = fmt.Sprintf("stopped by %s before any step", name)
	}
	switch {
	case a.saves == nil:
		return stopped{text + "; without --checkpoint, nothing is kept", bySignal + int(number)}
	case a.done > 0:
		text += ", which is saved in " + a.folder
	}
	return stopped{text + "; --resume continues the run", tryAgain}
}

// stopped is the end of an attempt by a signal.
type stopped struct {
	text string
	code int
}

func (e stopped) Error() string { return e.text }
func (e stopped) ExitCode() int { return e.code }
