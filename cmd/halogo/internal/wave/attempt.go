package wave

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

// stride is how many steps pass between looks at the signals and the traces. It is whole batches of a small
// grid's graphs, and few where rows are long, as the last ones are written when no step is left to hide that.
func (t *shot) stride() int {
	const batch, mostBatches, samples = 12, 4, 1 << 21
	return batch * min(mostBatches, max(1, samples/batch/t.receiverCount()))
}

// attempt is one job's stretch of a run: from the start or a checkpoint, to the last step or a signal.
type attempt[T stencil.Real] struct {
	*solver[T]
	crew      *crew
	saves     *saver     // nil without --checkpoint
	appending chan error // nil unless rows are on their way to the log
	rows      []T        // those
}

// state describes the run. The receivers must have been drained.
func (a *attempt[T]) state() checkpoint.State {
	data := map[string]any{"u": a.u, "receivers": a.traces}
	for i, memory := range a.layers.Memories() {
		data[fmt.Sprint("cpml", i)] = memory
	}
	return checkpoint.State{Step: a.clock.Step, Time: a.clock.Time(), Data: data, Parameters: a.parameters()}
}

func (a *attempt[T]) resume() (err error) {
	if a.saves != nil {
		a.clock.Step, err = a.saves.begin(a.state(), a.steps)
	}
	return err
}

// run is the time loop. It goes in legs, each of which ends with all its traces in the log, and perhaps with a checkpoint.
func (a *attempt[T]) run(sum *tally) error {
	job := a.crew.job
	first, before := a.clock.Step, cli.Counters(job)
	progress := func(int) {}
	if a.crew.index == 0 {
		progress = cli.Progress(job, a.steps)
	}
	for a.clock.Step < a.steps && a.crew.signal == 0 {
		end := a.steps
		if a.saves != nil {
			end = min(end, (a.clock.Step/a.every+1)*a.every)
		}
		seconds, err := measure.Time(job, func() error { return a.leg(end, progress) })
		sum.stepping += seconds
		if err == nil && a.saves != nil && !a.through() {
			start := time.Now()
			err = a.saves.save(a.state(), a.crew.signal != 0 || a.clock.Step == a.steps)
			sum.saving += time.Since(start).Seconds()
		}
		if err != nil {
			return err
		}
	}
	sum.add(a.clock.Step-first, before, cli.Counters(job))
	if a.through() {
		return nil
	}
	return a.heed()
}

// through reports whether a shot of --shots has taken its last step. Its files then serve for a checkpoint.
func (a *attempt[T]) through() bool { return a.number > 0 && a.clock.Step == a.steps }

func (a *attempt[T]) leg(end int, progress func(done int)) (err error) {
	for a.clock.Step < end && a.crew.signal == 0 && err == nil {
		if err = a.step.Repeat(min(a.stride(), end-a.clock.Step)); err == nil {
			err = a.store(a.record.Arrived())
		}
		if err == nil {
			progress(a.clock.Step)
			err = a.crew.listen()
		}
	}
	if err == nil {
		err = a.store(a.record.Traces())
	}
	return errors.Join(err, a.stored())
}

// store appends rows to the log in the background, as the host must go on queueing steps and passing their ghosts.
func (a *attempt[T]) store(rows []T, err error) error {
	if err := errors.Join(err, a.stored()); err != nil {
		return err
	}
	result := make(chan error, 1)
	go func() { result <- a.traces.Append(rows) }()
	a.appending, a.rows = result, rows
	return nil
}

// stored waits for the last store.
func (a *attempt[T]) stored() (err error) {
	if a.appending != nil {
		err, a.appending = <-a.appending, nil
		a.record.Reuse(a.rows)
	}
	return err
}

// heed ends the attempt if any rank has caught a signal. It is called only where all steps so far are on the
// disk, and that on all ranks, since a launcher kills the others as soon as one has exited.
func (a *attempt[T]) heed() error {
	if err := a.crew.listen(); err != nil || a.crew.signal == 0 {
		return err
	}
	number := a.crew.signal
	name := signalNames[number]
	text := fmt.Sprintf("stopped by %s at step %d of %d", name, a.clock.Step, a.steps)
	if a.clock.Step == 0 {
		text = fmt.Sprintf("stopped by %s before any step", name)
	}
	switch {
	case a.saves == nil:
		return stopped{text + "; without --checkpoint, nothing is kept", bySignal + int(number)}
	case a.clock.Step > 0:
		text += ", which is saved in " + a.folder
	}
	return stopped{text + "; --resume continues the run", tryAgain}
}

const tryAgain, bySignal = 75, 128 // EX_TEMPFAIL, and the shell's convention

var signalNames = map[syscall.Signal]string{
	syscall.SIGTERM: "SIGTERM", syscall.SIGINT: "SIGINT", syscall.SIGUSR1: "SIGUSR1",
}

// stopped is the end of an attempt by a signal.
type stopped struct {
	text string
	code int
}

func (e stopped) Error() string { return e.text }
func (e stopped) ExitCode() int { return e.code }
