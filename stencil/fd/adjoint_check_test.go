package fd_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// This file checks the derivatives of any run. Its objective weighs all final values and traces at random, and its inputs move
// in a random direction. Differences of plain runs then check the tangent, and the tangent checks the adjoint.

// subject is a run, with its inputs.
type subject struct {
	world *mpi.Comm
	grid  *stencil.Grid
	step  *fd.Step
	steps int

	fields   []subjectField
	profiles []subjectProfile
	scalars  []*stencil.Scalar[float64]

	sources    *fd.Sources[float64]
	amplitudes []float64 // of all steps, which the sources' function reads
	loads      bool      // Play takes them instead
	receivers  *fd.Receivers[float64]
}

type subjectField struct {
	*stencil.Field[float64]
	options []stencil.FieldOption
	output  bool // it is no input, and counts only in the objective
}

type subjectProfile struct {
	*stencil.Profile[float64]
	length int
	value  func(int) float64
}

// The seeds of the direction and of the objective's weights.
const direction, weighing = 200, 400

func noise(seed, n int) (values []float64) {
	for i := range n {
		values = append(values, scrambled(seed)([]int{i}))
	}
	return values
}

// products adds some up, with their sizes.
type products struct{ sum, size float64 }

func (p *products) add(a, b []float64) {
	for i := range a {
		p.sum, p.size = p.sum+a[i]*b[i], p.size+math.Abs(a[i]*b[i])
	}
}

func (s *subject) inputs() (inputs fd.Wrt) {
	for _, f := range s.fields {
		if !f.output {
			inputs = append(inputs, f.Field)
		}
	}
	for _, p := range s.profiles {
		inputs = append(inputs, p.Profile)
	}
	for _, c := range s.scalars {
		inputs = append(inputs, c)
	}
	if s.sources != nil {
		inputs = append(inputs, s.sources)
	}
	return inputs
}

// eachLevel gives both levels of each field with random values of its kind. The direction has none for an output.
func (s *subject) eachLevel(t *testing.T, seed int, do func(level, random *stencil.Field[float64])) {
	for i, f := range s.fields {
		for n, level := range []*stencil.Field[float64]{f.Field, f.Prev()} {
			if seed != direction || !f.output {
				random := filled(t, s.grid, scrambled(seed+2*i+n), f.options...)
				do(level, random)
				must.OK(t, random.Close())
			}
		}
	}
}

// addField adds the products of two fields, without images, and returns the first one's values.
func (p *products) addField(t *testing.T, f, random *stencil.Field[float64]) []float64 {
	values := gathered(t, f)
	p.sum += must.Get(stencil.Inner(f, random))
	p.size += must.Get(stencil.Norm(f, 1))
	return values
}

// shared returns rank 0's values on all ranks.
func (s *subject) shared(t *testing.T, values []float64) []float64 {
	n := must.Get(mpi.AllreduceValue(s.world, len(values), mpi.Max))
	values = append(values, make([]float64, n-len(values))...)
	must.OK(t, mpi.Bcast(s.world, values, 0))
	return values
}

// objective weighs the final values, or their duals.
func (s *subject) objective(t *testing.T, tangent *fd.Tangent[float64]) (p products) {
	s.eachLevel(t, weighing, func(f, random *stencil.Field[float64]) {
		if tangent != nil {
			f = must.Get(tangent.Field(f))
		}
		p.addField(t, f, random)
	})
	for i, c := range s.scalars {
		if tangent != nil {
			c = must.Get(tangent.Scalar(c))
		}
		p.add([]float64{must.Get(c.Value())}, noise(weighing-1-i, 1))
	}
	if s.receivers != nil {
		traces := must.Get(s.receivers.Traces())
		if tangent != nil {
			traces = must.Get(tangent.Traces(s.receivers))
		}
		traces = s.shared(t, traces)
		p.add(traces, noise(weighing+50, len(traces)))
	}
	return p
}

// plainRun returns the objective with the inputs moved along the direction.
func (s *subject) plainRun(t *testing.T, h float64) float64 {
	s.eachLevel(t, direction, func(f, random *stencil.Field[float64]) { must.OK(t, stencil.Axpy(f, h, random)) })
	for n, p := range s.profiles {
		change := noise(direction+60+n, p.length)
		must.OK(t, p.Fill(func(i int) float64 { return p.value(i) + h*change[i] }))
	}
	for i, c := range s.scalars {
		must.OK(t, c.Set(must.Get(c.Value())+h*noise(direction-1-i, 1)[0]))
	}
	for i, change := range noise(direction+50, len(s.amplitudes)) {
		s.amplitudes[i] += h * change
	}
	if s.loads {
		must.OK(t, s.sources.Load(s.amplitudes, 1, 1))
	}
	must.OK(t, s.step.Repeat(s.steps))
	return s.objective(t, nil).sum
}

// tangentRun returns the objective's derivative along the direction.
func (s *subject) tangentRun(t *testing.T) products {
	tangent := must.Get(fd.NewTangent[float64](s.step, s.inputs()))
	s.eachLevel(t, direction, func(f, random *stencil.Field[float64]) {
		must.OK(t, stencil.Copy(must.Get(tangent.Field(f)), random))
	})
	for n, p := range s.profiles {
		values := noise(direction+60+n, p.length)
		must.OK(t, must.Get(tangent.Profile(p.Profile)).Fill(func(i int) float64 { return values[i] }))
	}
	for i, c := range s.scalars {
		must.OK(t, must.Get(tangent.Scalar(c)).Set(noise(direction-1-i, 1)[0]))
	}
	if s.sources != nil {
		must.OK(t, tangent.Perturb(s.sources, noise(direction+50, len(s.amplitudes))))
	}
	must.OK(t, tangent.Repeat(1), tangent.Repeat(s.steps-1))
	change := s.objective(t, tangent)
	must.OK(t, tangent.Close())
	return change
}

// adjointRun returns the gradient, and its product with the direction.
func (s *subject) adjointRun(t *testing.T, adjoint *fd.Adjoint[float64]) (gradient []float64, change products) {
	must.OK(t, adjoint.Forward())
	s.eachLevel(t, weighing, func(f, random *stencil.Field[float64]) {
		must.OK(t, stencil.Copy(must.Get(adjoint.Field(f)), random))
	})
	for i, c := range s.scalars {
		must.OK(t, must.Get(adjoint.Scalar(c)).Set(noise(weighing-1-i, 1)[0]))
	}
	if s.receivers != nil {
		must.OK(t, adjoint.Seed(s.receivers, noise(weighing+50, len(must.Get(s.receivers.Traces())))))
	}
	must.OK(t, adjoint.Backward())
	add := func(values []float64, seed int) {
		change.add(values, noise(seed, len(values)))
		gradient = append(gradient, values...)
	}
	s.eachLevel(t, direction, func(f, random *stencil.Field[float64]) {
		gradient = append(gradient, change.addField(t, must.Get(adjoint.Field(f)), random)...)
	})
	for n, p := range s.profiles {
		add(must.Get(adjoint.Profile(p.Profile)), direction+60+n)
	}
	for i, c := range s.scalars {
		add([]float64{must.Get(must.Get(adjoint.Scalar(c)).Value())}, direction-1-i)
	}
	if s.sources != nil {
		add(must.Get(adjoint.Amplitudes(s.sources)), direction+50)
	}
	return gradient, change
}

// fresh returns what a function makes of a new subject.
func fresh[V any](t *testing.T, job *bind.Job, open func(*bind.Job) *subject, use func(*subject) V) V {
	s := open(job)
	s.world = job.World
	defer func() { must.OK(t, s.grid.Close()) }()
	return use(s)
}

// checkDerivatives takes steps of h and h/2 along the direction.
func checkDerivatives(t *testing.T, job *bind.Job, what string, h float64, open func(*bind.Job) *subject) {
	var plan fd.Plan
	var backward products
	gradientIn := func(job *bind.Job, options ...fd.AdjointOption) []float64 {
		return fresh(t, job, open, func(s *subject) (gradient []float64) {
			adjoint := must.Get(fd.NewAdjoint[float64](s.step, s.steps, s.inputs(), options...))
			plan = adjoint.Plan()
			gradient, backward = s.adjointRun(t, adjoint)
			return gradient
		})
	}
	gradient := gradientIn(job)
	forward := fresh(t, job, open, func(s *subject) products { return s.tangentRun(t) })
	if miss := math.Abs(forward.sum - backward.sum); !(miss <= 1e-12*max(math.Abs(forward.sum), forward.size/100)) {
		t.Fatalf("%s: the tangent gives %v, and the adjoint %v", what, forward.sum, backward.sum)
	}

	at := func(h float64) float64 {
		return fresh(t, job, open, func(s *subject) float64 { return s.plainRun(t, h) })
	}
	base := at(0)
	coarse, fine := math.Abs(at(h)-base-h*forward.sum), math.Abs(at(h/2)-base-h/2*forward.sum)
	// A tie in a minimum makes a corner: the slopes on its sides differ however small the step, and the derivative lies between.
	onCorner := func() bool {
		left, right := (base-at(-h/2))/(h/2), (at(h/2)-base)/(h/2)
		return math.Abs(right-left) > 0.9*math.Abs(at(h)-2*base+at(-h))/h && (forward.sum-left)*(right-forward.sum) >= 0
	}
	if rounding := 1e-13 * (forward.size + math.Abs(base)); !(fine <= coarse/3.5 || fine <= rounding || onCorner()) {
		t.Fatalf("%s: the remainders %.3g and %.3g do not fall at second order; the slope is %v", what, coarse, fine, forward.sum)
	}

	least := must.Get(mpi.AllreduceValue(job.World, 2*plan.StateBytes+plan.StepBytes, mpi.Max))
	sameBits(t, fmt.Sprint(what, ", in little memory"), gradientIn(job, fd.Budget(least)), gradient)
	if job.World.Size() > 1 {
		if alone := eachAlone(t, job); job.World.Rank() == 0 {
			sameBits(t, what+", against one rank", gradient, gradientIn(alone))
		}
	}
}
