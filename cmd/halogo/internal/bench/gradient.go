package bench

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

const (
	gradientSteps  = 500
	gradientStates = 20 // of the budget in the second case
	gradientRounds = 3
)

// survey is a shot, with a receiver at every fourth point of a plane.
type survey struct {
	job       *bind.Job
	u, c      *stencil.Field[float32]
	receivers *fd.Receivers[float32]
	step      *fd.Step
	clock     fd.Clock
	steps     int
	silence   []float32 // the observed traces
}

// gradient times the misfit's gradient by the speeds against a forward run, with the whole tape and with little memory.
func gradient(job *bind.Job, size int) (all []result, err error) {
	s, c := &survey{job: job, steps: gradientSteps}, &closer{}
	if size = min(size, 256); job.Device == nil {
		size = min(size, 96)
	}
	s.steps = min(s.steps, 2*size) // in which the waves cross the cube
	defer c.close(&err)
	grid := keep(c, func() (*stencil.Grid, error) { return stencil.NewGrid(job, []int{size, size, size}) })
	if c.err != nil {
		return nil, c.err
	} else if err := s.open(grid); err != nil {
		return nil, err
	}
	forward, err := measure.Repeat(job, gradientRounds, 0, func() error {
		_, err := s.misfit()
		return err
	})
	var options []fd.AdjointOption
	for i := 0; i < 2 && err == nil; i++ {
		var r result
		var plan fd.Plan
		if r, plan, err = s.time(options); err == nil {
			r.Case = fmt.Sprintf("%d^3 float32, order 8, %d steps, %s", size, s.steps, r.Case)
			r.Baseline, r.BaselineSeconds = "a forward run", forward.Median
			all, options = append(all, r), []fd.AdjointOption{fd.Budget(gradientStates * plan.StateBytes)}
		}
	}
	return all, err
}

// open makes what closes with the grid.
func (s *survey) open(grid *stencil.Grid) error {
	fields, err := stencil.NewBlock[float32](stencil.Space{grid, grid})
	if err != nil {
		return err
	}
	s.u, s.c = fields[0], fields[1]
	n := grid.Shape()[0]
	var plane [][]float64
	for i := range n / 4 * (n / 4) {
		plane = append(plane, []float64{float64(i / (n / 4) * 4), float64(i % (n / 4) * 4), 2})
	}
	s.silence = make([]float32, s.steps*len(plane))
	source, err := fd.NewSources(s.u, nil, []float64{float64(n / 2), float64(n / 2), float64(n / 4)})
	if err == nil {
		s.receivers, err = fd.NewReceivers(s.u, plane...)
	}
	if err != nil {
		return err
	}
	ricker := func(amplitudes []float32) {
		x := float64(s.clock.Step)/8 - 2
		amplitudes[0] = float32((1 - 2*x*x) * math.Exp(-x*x))
	}
	s.step, err = fd.Compile(grid, "next(u) = 2*u - prev(u) + c*laplace(u, 8)", fd.Names{"u": s.u, "c": s.c},
		fd.WithClock(&s.clock), fd.Inject(source, ricker), fd.Record(s.receivers, 1))
	if err != nil {
		return err
	}
	speeds := noise{seed: 3, scale: 0.01, shape: cube(n)}
	return s.c.Fill(func(p []int) float32 { return 0.15 + speeds.at(p) })
}

// misfit does a plain run from rest. It is right on rank 0.
func (s *survey) misfit() (misfit float64, err error) {
	if err := errors.Join(s.rest(), s.step.Repeat(s.steps)); err != nil {
		return 0, err
	}
	traces, err := s.receivers.Traces()
	for _, v := range traces {
		misfit += float64(v) * float64(v) / 2
	}
	s.receivers.Reuse(traces)
	return misfit, err
}

func (s *survey) rest() error {
	s.clock.Step = 0
	return errors.Join(stencil.SetAll(s.u, 0), stencil.SetAll(s.u.Prev(), 0))
}

func (s *survey) time(options []fd.AdjointOption) (r result, plan fd.Plan, err error) {
	adjoint, err := fd.NewAdjoint[float32](s.step, s.steps, fd.Wrt{s.c}, options...)
	if err != nil {
		return r, plan, err
	}
	defer func() { err = errors.Join(err, adjoint.Close()) }()
	if err := s.rest(); err != nil {
		return r, plan, err
	}
	t, err := measure.Repeat(s.job, gradientRounds, 0, func() error {
		_, err := adjoint.Misfit(s.receivers, s.silence)
		return err
	})
	if err == nil {
		err = s.check(adjoint)
	}
	plan = adjoint.Plan()
	return newResult(fmt.Sprintf("a tape of %d, and %d recomputed", plan.TapeSteps, plan.Recomputed), t), plan, err
}

// check compares the gradient with a difference of two plain runs, in the direction of c itself.
func (s *survey) check(adjoint *fd.Adjoint[float32]) error {
	const h, tolerance = 1.0 / 512, 0.01
	dual, err := adjoint.Field(s.c)
	if err != nil {
		return err
	}
	slope, err := stencil.Inner(dual, s.c)
	var misfits [2]float64
	for i, factor := range []float32{1 + h, (1 - h) / (1 + h)} {
		if err = errors.Join(err, stencil.Scale(s.c, factor, s.c)); err == nil {
			misfits[i], err = s.misfit()
		}
	}
	want := (misfits[0] - misfits[1]) / (2 * h)
	if err == nil && s.job.World.Rank() == 0 && !(math.Abs(float64(slope)-want) <= tolerance*math.Abs(want)) {
		err = fmt.Errorf("the gradient gives the slope %v, and two runs %v", slope, want)
	}
	return mpi.Agree(s.job.World, errors.Join(err, stencil.Scale(s.c, 1/float32(1-h), s.c)))
}
