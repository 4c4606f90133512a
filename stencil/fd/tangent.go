package fd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Tangent runs a step together with its derivative in one direction.
//
// Each input, and all that follows from one, has a dual, which starts as zero. Set those of the inputs to the direction.
// Steps then keep every dual equal to the change of its variable. It serves one goroutine at a time.
type Tangent[T stencil.Real] struct {
	derivative[T]
	changes   map[*Sources[T]][]T // of the amplitudes, for the steps to come
	perturbed map[*Sources[T]]*Sources[T]
	rescaled  map[*Sources[T]]*Sources[T]
	recorded  map[*Receivers[T]]*Receivers[T]
}

// NewTangent compiles the derivative of a step, which must stay open while that is used.
func NewTangent[T stencil.Real](step *Step, inputs Wrt) (*Tangent[T], error) {
	t := &Tangent[T]{
		changes: map[*Sources[T]][]T{}, perturbed: map[*Sources[T]]*Sources[T]{},
		rescaled: map[*Sources[T]]*Sources[T]{}, recorded: map[*Receivers[T]]*Receivers[T]{},
	}
	if err := t.open(step, inputs); err != nil {
		return nil, wrap("NewTangent", err)
	}
	for _, v := range t.active() {
		t.dualAt(v)
	}
	advanced := slices.Clone(t.primal.advanced)
	for _, a := range t.system.Advances {
		advanced = append(advanced, t.dual(t.operands[a.Present]).(mesh.Level))
	}
	t.err = mpi.Agree(t.grid.Comm(), t.compile([][]mesh.Level{advanced}, t.system.Tangent()))
	t.place()
	if err := t.grid.Home().Adopt(t, t.err); err != nil {
		return nil, wrap("NewTangent", err)
	}
	return t, nil
}

// place gives the duals their sources and receivers.
func (t *Tangent[T]) place() {
	for _, a := range t.primal.actions {
		if r := receiversOf(a); r != nil && t.isActive(r.field) {
			t.recorded[r] = t.newReceivers(t.dualField(r.field), r.weights)
		}
		s := sourcesOf(a)
		if slices.Contains(t.sources, s) {
			t.perturbed[s] = t.newSources(t.dualField(s.field), s.scale, s.weights)
		}
		if s != nil && t.isActive(s.scale) {
			t.rescaled[s] = t.newSources(t.dualField(s.field), t.dualField(s.scale), s.weights)
		}
	}
}

// core returns nil for a nil tangent.
func (t *Tangent[T]) core() *derivative[T] {
	if t == nil {
		return nil
	}
	return &t.derivative
}

// Field returns the dual of a field that is an input or follows one. It lasts until Close, and has the field's time levels.
func (t *Tangent[T]) Field(f *stencil.Field[T]) (*stencil.Field[T], error) {
	dual, err := dualOf[mesh.Field[T]](t.core(), f)
	return (*stencil.Field[T])(dual), wrap("Tangent.Field", err)
}

// Complex is Field for a complex one. Its real and imaginary parts count as two real variables.
func (t *Tangent[T]) Complex(f *stencil.Field[complex128]) (*stencil.Field[complex128], error) {
	dual, err := dualOf[mesh.Field[complex128]](t.core(), f)
	return (*stencil.Field[complex128])(dual), wrap("Tangent.Complex", err)
}

// Scalar is Field for a scalar.
func (t *Tangent[T]) Scalar(s *stencil.Scalar[T]) (*stencil.Scalar[T], error) {
	dual, err := dualOf[algebra.Scalar[T]](t.core(), s)
	return (*stencil.Scalar[T])(dual), wrap("Tangent.Scalar", err)
}

// Profile is Field for a profile.
func (t *Tangent[T]) Profile(p *stencil.Profile[T]) (*stencil.Profile[T], error) {
	dual, err := dualOf[mesh.Profile[T]](t.core(), p)
	return (*stencil.Profile[T])(dual), wrap("Tangent.Profile", err)
}

// Perturb gives the direction for the amplitudes of sources that are an input: a row for each of the next steps, with a
// value for each source. Later steps have none. All ranks give the same.
func (t *Tangent[T]) Perturb(sources *Sources[T], rows []T) error {
	err := t.core().usable()
	switch {
	case err != nil:
	case t.perturbed[sources] == nil:
		err = errNoInput
	case len(rows)%max(1, sources.count) != 0:
		err = fmt.Errorf("%d values are not whole rows for %d sources", len(rows), sources.count)
	default:
		t.changes[sources] = slices.Clone(rows)
	}
	return wrap("Tangent.Perturb", err)
}

var errNoInput = errors.New("the sources are no input: add them to Wrt")

// Repeat does n steps, as [Step.Repeat] would, and their derivative.
func (t *Tangent[T]) Repeat(n int) error {
	err := t.core().usable()
	if n < 0 {
		err = fmt.Errorf("%d steps are too few", n)
	} else if err == nil {
		err = t.start(n)
	}
	for ; n > 0 && err == nil; n-- {
		err = t.once(t.steps[0], t.echo)
	}
	return wrap("Tangent.Repeat", err)
}

// echo does to the duals what follows from an event.
func (t *Tangent[T]) echo(e event[T]) error {
	if r := t.recorded[e.receivers]; r != nil {
		if err := follow[T](r, e.weights); err != nil {
			return err
		}
		return r.Record()
	}
	add := func(s *Sources[T], amplitudes []T) error {
		if s == nil || len(amplitudes) == 0 {
			return nil
		}
		return event[T]{sources: s, weights: e.weights, amplitudes: amplitudes}.again()
	}
	if rows := t.changes[e.sources]; len(rows) > 0 {
		t.changes[e.sources] = rows[e.sources.count:]
		if err := add(t.perturbed[e.sources], rows[:e.sources.count]); err != nil {
			return err
		}
	}
	return add(t.rescaled[e.sources], e.amplitudes)
}

// Traces is [Receivers.Traces] for the change of what receivers have recorded in the tangent's steps.
func (t *Tangent[T]) Traces(receivers *Receivers[T]) ([]T, error) {
	if err := t.core().usable(); err != nil {
		return nil, wrap("Tangent.Traces", err)
	} else if t.recorded[receivers] == nil {
		return nil, wrap("Tangent.Traces", errNotRecorded)
	}
	traces, err := t.recorded[receivers].handOver(true)
	return traces, wrap("Tangent.Traces", err)
}

var errNotRecorded = errors.New("the step does not record these receivers, or their field follows no input")

// Close frees the duals. The step stays.
func (t *Tangent[T]) Close() error {
	if err := t.core().disown(t); err != nil {
		return wrap("Tangent.Close", err)
	}
	return wrap("Tangent.Close", t.free())
}
