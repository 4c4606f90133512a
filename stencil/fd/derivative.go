package fd

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// Wrt lists the inputs of a derivative: fields, profiles and real scalars of a step, and its [Sources].
// A field that the step changes stands for its initial values, and sources for their amplitudes.
type Wrt []any

// derivative is what a [Tangent] and an [Adjoint] share: the step's variables, and the duals of those that follow the inputs.
type derivative[T stencil.Real] struct {
	duals[T]
	primal  *step[T]
	system  derive.System
	sources []*Sources[T] // among the inputs
	steps   []*step[T]
	scores  map[*Sources[T]][]T // the host's copies of those that Play takes, during one run
	closed  bool
}

var errJoined = errors.New("a joined field has no derivative, as the steps of its other patches belong to it too")

// open finds what follows the inputs. It is collective.
func (d *derivative[T]) open(of *Step, inputs Wrt) error {
	if of == nil || of.impl == nil {
		return errors.New("the step is nil")
	}
	s, is := of.impl.(*step[T])
	if !is {
		return fmt.Errorf("the step's fields are not of the type %T", T(0))
	} else if err := s.usable(); err != nil {
		return err
	}
	d.primal, d.binder = s, s.binder
	d.operands, d.cells, d.tables, d.totals = slices.Clone(s.operands), slices.Clone(s.cells), nil, nil
	d.of, d.fallbacks = map[any]any{}, maps.Clone(s.roles.Fallbacks)
	d.describe()
	if err := mpi.Agree(d.grid.Comm(), d.activate(inputs)); err != nil {
		return err
	}
	facts := fmt.Sprint("step ", s.serial, " with ", len(d.sources), " sources and the active variables ", d.active())
	return mesh.SameEverywhere(d.grid.Comm(), "derivatives", facts)
}

// describe gives the system all variables, none of them active.
func (d *derivative[T]) describe() {
	s := d.primal
	d.system = derive.System{
		Sparse: graph.Sparse{Graph: &s.graph}, Partition: d.grid.Geometry().Partition, Memory: &d.duals,
		Updates: s.updates, Arrays: map[derive.Variable]derive.Array{},
	}
	var tapped, changed []mesh.Level
	for _, f := range s.advanced {
		d.number(f)
		d.number(f.Sibling(mesh.Previous))
	}
	for _, a := range s.actions {
		for _, f := range a.fields() {
			d.number(f)
			tapped = append(tapped, f)
		}
		if sourcesOf(a) != nil {
			changed = append(changed, a.fields()[0].Sibling(mesh.Present))
		}
	}
	for _, u := range s.updates {
		if u.Reduce == "" {
			changed = append(changed, d.field(u.Target.Index).Sibling(mesh.Present))
		}
	}
	for o, operand := range d.operands {
		a := derive.Array{Patch: operand.Patch(), Fallback: d.fallbacks[o], Lasts: true}
		if f := d.field(o); f != nil {
			_, a.Complex = f.(*mesh.Field[complex128])
			a.Changes, a.Tapped = slices.Contains(changed, f.Sibling(mesh.Present)), slices.Contains(tapped, f)
			a.Lasts = f.Number() <= mesh.Previous
		} else {
			a.Profile, a.Fallback = true, geom.Clamping()
		}
		d.system.Arrays[operandAt(o)] = a
	}
	d.describeScalars()
}

func (d *derivative[T]) describeScalars() {
	for n, c := range d.cells {
		own, _ := c.(*algebra.Scalar[T])
		a := derive.Array{Lasts: !slices.Contains(d.primal.totals, own)}
		_, a.Complex = c.(*algebra.Scalar[complex128])
		for _, u := range d.primal.updates {
			if u.Reduce != "" && u.Cell == n {
				a.Changes, a.Complex = true, a.Complex || u.Reduce == "imag"
			}
		}
		d.system.Arrays[derive.Variable{Op: graph.Cell, Index: n}] = a
	}
}

func operandAt(index int) derive.Variable { return derive.Variable{Op: graph.Load, Index: index} }

// variable returns that of a field's level, a profile or a scalar, with a negative index if the step has none.
func (d *derivative[T]) variable(of any) derive.Variable {
	if c, is := of.(cell); is {
		return derive.Variable{Op: graph.Cell, Index: slices.Index(d.cells, c)}
	}
	return operandAt(slices.Index(d.operands, of.(mesh.Operand)))
}

// levels returns the variables of all the levels that the step has of a field.
func (d *derivative[T]) levels(f mesh.Level) (all []derive.Variable) {
	for o := range d.operands {
		if other := d.field(o); other != nil && other.Sibling(mesh.Present) == f.Sibling(mesh.Present) {
			all = append(all, operandAt(o))
		}
	}
	return all
}

func (d *derivative[T]) isActive(f *mesh.Field[T]) bool {
	return f != nil && d.system.Arrays[d.variable(f)].Active
}

// active returns the variables that follow the inputs, in order.
func (d *derivative[T]) active() []derive.Variable {
	return d.system.Variables(func(a derive.Array) bool { return a.Active })
}

// mark makes a variable active, with the other levels of its field.
func (d *derivative[T]) mark(v derive.Variable) {
	all := []derive.Variable{v}
	if v.Op == graph.Load && d.field(v.Index) != nil {
		all = d.levels(d.field(v.Index))
	}
	for _, v := range all {
		a := d.system.Arrays[v]
		a.Active = true
		d.system.Arrays[v] = a
	}
}

// find returns the variable of an input.
func (d *derivative[T]) find(input any) (v derive.Variable, err error) {
	var inner interface{ Usable() error }
	switch input := input.(type) {
	case *stencil.Field[T]:
		inner = (*mesh.Field[T])(input)
	case *stencil.Field[complex128]:
		inner = (*mesh.Field[complex128])(input)
	case *stencil.Profile[T]:
		inner = (*mesh.Profile[T])(input)
	case *stencil.Scalar[T]:
		inner = (*algebra.Scalar[T])(input)
	default:
		return v, fmt.Errorf("it is a %T, not a field, a profile, a scalar or sources of %T: "+
			"to differentiate by a number, bind a stencil.Scalar in its place", input, T(0))
	}
	if err := inner.Usable(); err != nil {
		return v, err
	}
	v = d.variable(inner)
	if f, is := inner.(mesh.Level); is && v.Index < 0 && d.levels(f) != nil {
		v = d.levels(f)[0]
	}
	if v.Index < 0 {
		return v, errors.New("the step does not use it")
	}
	return v, nil
}

// take makes an input active.
func (d *derivative[T]) take(input any) error {
	sources, is := input.(*Sources[T])
	if !is {
		v, err := d.find(input)
		if err == nil {
			d.mark(v)
		}
		return err
	}
	if sources == nil || !slices.ContainsFunc(d.primal.actions, func(a action[T]) bool { return sourcesOf(a) == sources }) {
		return errors.New("the step does not add these sources: give them to Inject or Play")
	}
	d.sources = append(d.sources, sources)
	d.mark(d.variable(sources.field))
	return nil
}

// activate marks the inputs and all that follows them, in any number of steps.
func (d *derivative[T]) activate(inputs Wrt) error {
	if len(inputs) == 0 {
		return errors.New("there is no input: list some in Wrt")
	}
	for i, input := range inputs {
		if err := d.take(input); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
	}
	for before := 0; before < len(d.active()); {
		before = len(d.active())
		d.spread()
	}
	for _, jump := range d.primal.jumps {
		if d.system.Follows(jump.Value) {
			return jump.Err()
		}
	}
	for _, f := range d.primal.advanced {
		if d.system.Arrays[d.variable(f)].Active {
			d.system.Advances = append(d.system.Advances, schedule.Advance{
				Previous: d.number(f.Sibling(mesh.Previous)), Present: d.number(f), Next: d.number(f.Sibling(mesh.Spare)),
			})
		}
	}
	return d.usable()
}

// spread marks what one step works out from active variables.
func (d *derivative[T]) spread() {
	for _, u := range d.primal.updates {
		if target, _ := derive.Target(u); !d.system.Arrays[target].Active && d.system.Follows(u.Value) {
			d.mark(target)
		}
	}
	for _, a := range d.primal.actions {
		if s := sourcesOf(a); s != nil && d.isActive(s.scale) {
			d.mark(d.variable(s.field))
		}
	}
}

// compile builds a step for each list of updates. All layouts are final before any kernel is compiled. It is local.
func (d *derivative[T]) compile(advanced [][]mesh.Level, updates ...[]graph.Update) error {
	for i, list := range updates {
		s := &step[T]{binder: d.binder, graph: d.primal.graph, updates: slices.Clone(list), volatile: d.fields}
		s.operands, s.advanced, s.tables, s.totals = slices.Clone(d.operands), advanced[i], nil, nil
		s.actions, s.roles.Fallbacks, s.work = d.primal.actions, d.fallbacks, algebra.NewWorkspace(d.grid.Home())
		tallies := 0
		for n, u := range list {
			if u.Reduce != "" {
				s.updates[n].Tally = tallies
				tallies++
			}
		}
		d.steps = append(d.steps, s)
		if d.err == nil {
			d.err = s.build(!d.grid.Sends())
		}
	}
	for _, s := range d.steps {
		for i := 0; i < len(s.stages) && d.err == nil; i++ {
			d.err = s.stages[i].Prepare()
		}
	}
	return d.err
}

func (d *derivative[T]) usable() error {
	switch {
	case d.primal == nil || d.closed:
		return cuda.ErrClosed
	case slices.ContainsFunc(d.primal.fields, mesh.Level.Joined):
		return errJoined
	}
	err := d.primal.usable()
	for i := 0; i < len(d.steps) && err == nil; i++ {
		err = d.steps[i].usable()
	}
	return err
}

// dualOf returns the dual of a field's level, a profile or a scalar.
func (d *derivative[T]) dualOf(primal any, inner any) (any, error) {
	if err := d.usable(); err != nil {
		return nil, err
	}
	v, err := d.find(primal)
	if err != nil {
		return nil, err
	} else if !d.system.Arrays[v].Active {
		return nil, errors.New("it is no input, and follows none: add it to Wrt")
	}
	return d.dual(inner), nil
}

// Field returns the dual of a field that is an input or follows one. It lasts until Close, and has the field's time levels.
func (d *derivative[T]) Field(f *stencil.Field[T]) (*stencil.Field[T], error) {
	dual, err := d.dualOf(f, (*mesh.Field[T])(f))
	inner, _ := dual.(*mesh.Field[T])
	return (*stencil.Field[T])(inner), wrap("Field", err)
}

// Complex is Field for a complex one. Its real and imaginary parts count as two real variables.
func (d *derivative[T]) Complex(f *stencil.Field[complex128]) (*stencil.Field[complex128], error) {
	dual, err := d.dualOf(f, (*mesh.Field[complex128])(f))
	inner, _ := dual.(*mesh.Field[complex128])
	return (*stencil.Field[complex128])(inner), wrap("Complex", err)
}

// Scalar is Field for a scalar.
func (d *derivative[T]) Scalar(s *stencil.Scalar[T]) (*stencil.Scalar[T], error) {
	dual, err := d.dualOf(s, (*algebra.Scalar[T])(s))
	inner, _ := dual.(*algebra.Scalar[T])
	return (*stencil.Scalar[T])(inner), wrap("Scalar", err)
}

func (d *derivative[T]) free() (err error) {
	d.closed = true
	for _, s := range d.steps {
		err = errors.Join(err, s.free())
	}
	return errors.Join(err, d.release())
}
