package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

// stepper advances a solver's state in time.
type stepper[T stencil.Real] struct {
	*solver[T]
	before  *element.Matrix[T]
	trouble *stencil.Scalar[T]
	stages  []*element.Plan
	check   *element.Kernel
}

func newStepper[T stencil.Real](s *solver[T], dt float64) *stepper[T] {
	st := &stepper[T]{solver: s, before: s.matrix(s.inVolume()), trouble: must(s.NewScalar())}
	names := element.Names{
		"u": s.u, "before": st.before, "after": s.matrix(s.inVolume()),
		"divergence": s.divergence, "geometry": s.geometry, "trouble": st.trouble, "dt": &dt,
	}
	for i, update := range stages {
		parts := []element.Part{s.findDivergence, s.compile(update, names)}
		if i+1 < len(stages) { // here the plan can join it with the update
			parts = append(parts, s.findFaces)
		}
		st.stages = append(st.stages, must(s.NewPlan(parts...)))
	}
	st.check = s.compile(physics+unphysical, names)
	return st
}

// step reports a state that has become unphysical, and then leaves the one before the step.
func (st *stepper[T]) step() error {
	check(st.findFaces.Run())
	for _, stage := range st.stages {
		check(stage.Run())
	}
	check(st.check.Run())
	if must(st.trouble.Value()) == 0 {
		return nil
	}
	// A NaN spreads to the neighbours in each stage. So the step is taken again, to see where it starts.
	// One that starts on a face reaches both its sides at once, so there the states before the stage tell.
	undo := must(st.Copy(st.u, st.before))
	check(undo.Run())
	defer func() { check(undo.Run()) }()
	check(st.findFaces.Run())
	for _, stage := range st.stages {
		onFace := st.inspect(st.onFaces, "on a face")
		check(stage.Run())
		if inside := st.inspect(st.u, "inside"); inside != nil {
			return cmp.Or(onFace, inside)
		}
	}
	return errors.New("the pressure has fallen to zero, within rounding")
}

// inspect reports, on all ranks, the first element in which the density or the pressure is not positive.
func (s *solver[T]) inspect(states *element.Matrix[T], where string) error {
	values := must(states.Values())
	rows, _, count := states.Shape()
	first, fault := len(s.hexes), error(nil)
	for place := 0; place < count && fault == nil; place++ {
		for row := 0; row < rows && fault == nil; row++ {
			var q [variables]float64
			for v := range q {
				q[v] = float64(values[(row*variables+v)*count+place])
			}
			if rho, _, p := s.options.primitive(q[:]); !(rho > 0 && p > 0 && finite(rho, p)) {
				first = s.mine[place]
				fault = fmt.Errorf("%s, has the density %.3g and the pressure %.3g %s", s.name(first), rho, p, where)
			}
		}
	}
	if must(mpi.AllreduceValue(s.world, first, mpi.Min)) != first {
		fault = nil
	}
	return mpi.Agree(s.world, fault)
}

func (g gas) primitive(q []float64) (rho float64, velocity point, pressure float64) {
	velocity = point(q[1:]).times(1 / q[0])
	return q[0], velocity, (g.gamma - 1) * (q[4] - q[0]*velocity.dot(velocity)/2)
}

// stableStep returns a time step for the present state. It is a round number, so that round times are met.
func (s *solver[T]) stableStep() float64 {
	const reach = 2.2 // of the 2.78 that the method's region of stability has along the real axis
	fastest := must(s.NewScalar())
	names := element.Names{"u": s.u, "geometry": s.geometry, "order": s.n * (s.n + 1), "fastest": fastest}
	check(s.compile(physics+stiffness, names).Run())
	limit := reach / float64(must(fastest.Value()))
	scale := math.Pow(10, -math.Floor(math.Log10(limit)))
	for _, digits := range []float64{8, 5, 4, 2.5, 2, 1.25} {
		if digits/scale <= limit {
			return digits / scale
		}
	}
	return 1 / scale
}
