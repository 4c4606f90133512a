package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/stencil"
)

// run is a solver on its way from one step to another.
type run[T stencil.Real] struct {
	*stepper[T]
	measure    func(now float64) sample
	folder     *folder[T] // nil if nothing is to be written
	dt         float64
	done, last int
	samples    []sample
	seconds    []float64 // of the first steps
}

func simulate[T stencil.Real](job *bind.Job, o *options) error {
	d, err := newDomain(job.World, o)
	if err != nil {
		return err
	}
	s, err := newSolver[T](job, d, o)
	if err == nil {
		err = s.start()
	}
	if err != nil {
		return err
	}
	r := &run[T]{dt: o.dt}
	if r.dt == 0 {
		r.dt = s.stableStep()
	}
	steps := math.Ceil(o.duration / r.dt * (1 - 1e-12)) // a quotient that is whole may be rounded upward
	if !(steps < math.MaxInt32) {
		return badInput{fmt.Errorf("--time %g takes %g steps of %g, which is too many", o.duration, steps, r.dt)}
	}
	r.stepper, r.measure, r.last = newStepper(s, r.dt), newMeter(s), max(o.steps, int(steps))
	if o.output != "" {
		if r.folder, err = openFolder(r); err != nil {
			return err
		}
	}
	if err := errors.Join(r.advance(), r.folder.close()); err != nil {
		return err
	}
	return errors.Join(r.summarise(job), s.Close())
}

func (r *run[T]) now() float64 { return float64(r.done) * r.dt }

// due reports whether something that is done every so many steps, or else never, is done now.
func (r *run[T]) due(every int) bool { return every > 0 && r.done%every == 0 }

// fail adds advice to the error of a step, and writes the energy up to that step.
func (r *run[T]) fail(err error) error {
	err = fmt.Errorf("in step %d, from t = %g: %w; try a smaller --dt than %g, or a finer mesh", r.done+1, r.now(), err, r.dt)
	if r.folder == nil {
		return err
	}
	err = fmt.Errorf("%w, and give another --output, since a checkpoint resumes only with its own step and mesh", err)
	return errors.Join(err, r.folder.writeEnergy())
}

func (r *run[T]) advance() error {
	const mostTimed = 1000
	if r.done == 0 {
		r.samples = []sample{r.measure(0)}
	}
	report := newProgress(r.rank, r.done, r.last)
	for r.done < r.last {
		if r.folder != nil {
			r.folder.writeDue()
		}
		start := time.Now()
		if err := r.step(); err != nil {
			return r.fail(err)
		}
		if len(r.seconds) < mostTimed {
			r.seconds = append(r.seconds, time.Since(start).Seconds())
		}
		r.done++
		if r.due(r.options.sampleEvery) {
			r.samples = append(r.samples, r.measure(r.now()))
		}
		report(r.done, r.now())
	}
	if r.folder != nil {
		r.folder.writeAll()
	}
	return nil
}
