package invert

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/optimize"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

const cure = "if the scheme is unstable there, give the unknowns bounds or a smaller Scale"

var (
	wrap         = api.Wrapper("invert")
	errNoProblem = errors.New("the problem is nil")
)

// Problem is an objective as a function of a vector, which has an entry for each value that is not fixed.
// The vector of zeros stands for the first guess. A problem serves one goroutine at a time.
type Problem[T stencil.Real] struct {
	comm      *mpi.Comm
	objective func() (float64, error)
	parts     []*part[T]
	dim       int

	// The latest evaluation. An error stays.
	x, gradient []float64
	value       float64
	err         error
}

// New returns the problem of minimising an objective by the unknowns, whose grids belong to one job.
//
// All ranks call the objective together. It finds a point in the unknowns' fields, sets their gradients, and
// returns its value, of which rank 0's counts. Gonum calls it on a goroutine of its own, where bind.Main cannot catch a
// panic, so it should return its errors.
func New[T stencil.Real](objective func() (float64, error), unknowns ...Unknown[T]) (*Problem[T], error) {
	if objective == nil || len(unknowns) == 0 {
		return nil, errors.New("invert.New: give an objective and at least one unknown")
	}
	p := &Problem[T]{objective: objective}
	for i, u := range unknowns {
		if err := p.add(u); err != nil {
			return nil, fmt.Errorf("invert.New: unknown %d: %w", i, err)
		}
	}
	if p.dim == 0 {
		return nil, errors.New("invert.New: every value is fixed: make some Scale other than zero")
	}
	p.gradient = make([]float64, p.dim)
	return p, nil
}

func (p *Problem[T]) add(u Unknown[T]) error {
	field := (*mesh.Field[T])(u.Field)
	if err := field.Usable(); err != nil {
		return fmt.Errorf("its Field: %w", err)
	}
	if err := (*mesh.Field[T])(u.Gradient).Usable(); err != nil {
		return fmt.Errorf("its Gradient: %w", err)
	}
	for _, other := range p.parts {
		if other.Field == u.Field || other.Gradient == u.Gradient {
			return errors.New("it has the Field or the Gradient of an earlier one: give each its own")
		}
	}
	p.comm = field.Grid().Comm()
	part, err := newPart(p.comm, u)
	if err != nil {
		return err
	}
	p.parts = append(p.parts, part)
	p.dim += len(part.free)
	return nil
}

// Dim returns the length of the vector.
func (p *Problem[T]) Dim() int {
	if p == nil {
		return 0
	}
	return p.dim
}

// Store sets the unknowns' fields to the point x, which is the same on all ranks.
func (p *Problem[T]) Store(x []float64) error {
	if p == nil {
		return wrap("Problem.Store", errNoProblem)
	}
	return wrap("Problem.Store", p.store(x))
}

func (p *Problem[T]) store(x []float64) error {
	if len(x) != p.dim {
		return fmt.Errorf("the vector has %d entries, and the problem has %d", len(x), p.dim)
	}
	for _, part := range p.parts {
		if err := part.store(x); err != nil {
			return err
		}
		x = x[len(part.free):]
	}
	return nil
}

// Gonum returns the problem for optimize.Minimize, which [Problem.Minimize] calls for you. Func and Grad share one
// evaluation at a point. After an error on any rank they give NaN, and Status returns that error on all.
func (p *Problem[T]) Gonum() optimize.Problem {
	if p == nil {
		return optimize.Problem{}
	}
	return optimize.Problem{
		Func: func(x []float64) float64 {
			p.visit(x)
			return p.value
		},
		Grad: func(gradient, x []float64) {
			p.visit(x)
			copy(gradient, p.gradient)
		},
		Status: func() (optimize.Status, error) {
			if p.err != nil {
				return optimize.Failure, p.err
			}
			return optimize.NotTerminated, nil
		},
	}
}

// visit makes x the point of the latest evaluation.
func (p *Problem[T]) visit(x []float64) {
	if p.err != nil || p.x != nil && slices.Equal(x, p.x) {
		return
	}
	p.x = append(p.x[:0], x...)
	if err := p.evaluate(x); err != nil {
		p.err = fmt.Errorf("invert: evaluating the objective: %w", err)
		p.value = math.NaN()
		for i := range p.gradient {
			p.gradient[i] = math.NaN()
		}
	}
}

func (p *Problem[T]) evaluate(x []float64) error {
	if err := mpi.Agree(p.comm, p.store(x)); err != nil {
		return err
	}
	value, err := p.objective()
	if err := mpi.Agree(p.comm, err); err != nil {
		return err
	}
	shared := []float64{value}
	if err := mpi.Bcast(p.comm, shared, 0); err != nil {
		return err
	}
	p.value = shared[0]
	if !finite(p.value) {
		return fmt.Errorf("it is %g: %s", p.value, cure)
	}
	at := 0
	for i, part := range p.parts {
		if err := part.gradient(p.comm, p.gradient[at:], x[at:]); err != nil {
			return fmt.Errorf("unknown %d: %w", i, err)
		}
		at += len(part.free)
	}
	return nil
}

// Minimize runs optimize.Minimize from the first guess, and leaves the best point that it accepted in the unknowns'
// fields, also after an error. Settings may be nil, and a nil method is L-BFGS.
//
// The ranks must decide alike. So the settings may have no Runtime and no Concurrent evaluations, a Recorder must
// fail on all ranks or none, and a random method needs the same seed on all.
func (p *Problem[T]) Minimize(settings *optimize.Settings, method optimize.Method) (*optimize.Result, error) {
	if p == nil {
		return nil, wrap("Problem.Minimize", errNoProblem)
	}
	if settings != nil && (settings.Runtime != 0 || settings.Concurrent > 1) {
		return nil, errors.New("invert.Problem.Minimize: Runtime and Concurrent would put ranks out of step: " +
			"leave them zero, and limit MajorIterations or FuncEvaluations")
	}
	if method != nil {
		if _, err := method.Uses(optimize.Available{Grad: true}); err != nil {
			return nil, fmt.Errorf("invert.Problem.Minimize: the method needs more than a gradient: %w", err)
		}
	}
	p.x, p.err = nil, nil // the objective may have changed since an earlier call
	best := make([]float64, p.dim)
	result, err := optimize.Minimize(p.Gonum(), best, settings, method)
	if result != nil {
		best = result.X
	}
	return result, wrap("Problem.Minimize", errors.Join(err, p.store(best)))
}
