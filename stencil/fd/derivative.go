package fd

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Wrt lists the inputs of a derivative: fields, profiles and real scalars of a step, its [Sources], and slices of those.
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
	case d == nil || d.primal == nil:
		return errors.New("the derivative is nil")
	case d.closed:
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

// dualOf returns the dual of a field's level, a profile or a scalar, which must be active.
func dualOf[Dual any, T stencil.Real](d *derivative[T], of any) (*Dual, error) {
	if err := d.usable(); err != nil {
		return nil, err
	}
	inner, v, err := d.find(of)
	if err != nil {
		return nil, err
	} else if !d.system.Arrays[v].Active {
		return nil, errors.New("it is no input, and follows none: add it to Wrt")
	}
	return d.dual(inner).(*Dual), nil
}

// disown starts the closing of the tangent or the adjoint.
func (d *derivative[T]) disown(whole io.Closer) error {
	if d == nil || d.primal == nil {
		return d.usable()
	}
	return d.grid.Home().Disown(whole)
}

func (d *derivative[T]) free() (err error) {
	d.closed = true
	for _, s := range d.steps {
		err = errors.Join(err, s.free())
	}
	return errors.Join(err, d.release())
}
