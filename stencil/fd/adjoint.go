package fd

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/revolve"
)

// Adjoint works out the gradient of one number that follows from a run, by all the inputs at once.
//
// Each input, and all that follows from one, has a dual. [Adjoint.Misfit] and [Adjoint.Sum] leave the gradient in those of
// the inputs. For any other objective, call Forward, set the duals to its derivatives by the final values, and call Backward.
// It serves one goroutine at a time.
type Adjoint[T stencil.Real] struct {
	derivative[T]
	memory[T]
	lean  map[int]bool // by the operand of a present level
	moves []revolve.Move
	run   *run[T] // between Forward and Backward

	echoes     map[*Receivers[T]]*playing[T]
	amplitudes map[*Sources[T]][]T
}

// The steps of an adjoint.
const (
	taping = iota
	reversing
	ending
)

// NewAdjoint compiles the adjoint of so many steps, and takes all its memory. The step must stay open while it is used.
func NewAdjoint[T stencil.Real](step *Step, steps int, inputs Wrt, options ...AdjointOption) (*Adjoint[T], error) {
	a := &Adjoint[T]{echoes: map[*Receivers[T]]*playing[T]{}}
	a.plain = true
	if err := a.open(step, inputs); err != nil {
		return nil, wrap("NewAdjoint", err)
	}
	limits, err := settleBudgets(a.grid, steps, options)
	if err == nil {
		err = mpi.Agree(a.grid.Comm(), a.build())
	}
	a.err = err
	for _, action := range a.primal.actions {
		if r := receiversOf(action); r != nil && a.isActive(r.field) {
			a.echoes[r] = &playing[T]{Sources: a.newSources(a.dualField(r.field), nil, r.weights)}
		}
	}
	if a.err == nil {
		a.err = a.reserve(&a.derivative, steps, limits)
	}
	if err := a.grid.Home().Adopt(a, a.err); err != nil {
		return nil, wrap("NewAdjoint", err)
	}
	a.moves = a.plan.Moves()
	return a, nil
}

// build compiles the steps. It is local.
func (a *Adjoint[T]) build() error {
	for _, action := range a.primal.actions {
		if s := sourcesOf(action); a.probes(s) && s.scale != nil && a.system.Arrays[a.variable(s.scale)].Changes {
			return fmt.Errorf("%v have a scale that the step changes, which has no adjoint: multiply in the equations", action)
		}
	}
	for _, v := range a.active() {
		a.dualAt(v)
	}
	adjoint := a.system.Adjoint()
	a.lean = adjoint.Lean
	for n, u := range adjoint.Backward {
		for o := range graph.Reads(u.Value) {
			if a.field(o) != nil && a.operands[o].Patch().HasImages() {
				adjoint.Backward[n].Images = append(adjoint.Backward[n].Images, o)
			}
		}
	}
	advanced := [][]mesh.Level{taping: a.primal.advanced, ending: nil}
	if err := a.compile(advanced, adjoint.Forward, adjoint.Backward, adjoint.Last); err != nil {
		return err
	}
	return a.clear()
}

// clear sets the duals to zero.
func (a *Adjoint[T]) clear() (err error) {
	for _, v := range a.active() {
		switch {
		case err != nil || !a.system.Arrays[v].Lasts:
		case v.Op == graph.Cell:
			err = algebra.Assign(a.grid.Home(), a.cells[a.dualAt(v)].Cell(), algebra.Number(0))
		default:
			err = onLevels[T](a.grid.Stream(), algebra.Fill, a.field(a.dualAt(v)), 0)
		}
	}
	return err
}

// Misfit runs the steps from the present state, and returns half the sum of the squared differences between what the
// receivers record and the observed traces. Only rank 0 needs those. The duals of the inputs then hold its gradient, and
// the state is as it was.
func (a *Adjoint[T]) Misfit(receivers *Receivers[T], observed []T) (misfit float64, err error) {
	if err = a.core().usable(); err == nil && a.echoes[receivers] == nil {
		err = errNotRecorded
	} else if err == nil && receivers.tape.rows() > 0 {
		err = errors.New("the receivers still hold rows of an earlier run: take those by Traces first")
	}
	if err == nil {
		err = a.forward()
	}
	if err != nil {
		return 0, wrap("Adjoint.Misfit", err)
	}
	traces, err := receivers.handOver(true)
	if err == nil && a.grid.Comm().Rank() == 0 && len(traces) != len(observed) {
		err = fmt.Errorf("the receivers have recorded %d values, and %d are observed", len(traces), len(observed))
	}
	for i := 0; i < len(traces) && err == nil; i++ {
		traces[i] -= observed[i]
		misfit += float64(traces[i]) * float64(traces[i]) / 2
	}
	if err = mpi.Agree(a.grid.Comm(), err); err == nil {
		misfit, err = mpi.AllreduceValue(a.grid.Comm(), misfit, mpi.Sum)
	}
	if err == nil {
		err = a.seed(receivers, traces)
	}
	receivers.Reuse(traces)
	return misfit, wrap("Adjoint.Misfit", a.conclude(err))
}

// Sum is Misfit for the final value of a scalar that the step sets, as in "cost += sum(u*u)".
func (a *Adjoint[T]) Sum(objective *stencil.Scalar[T]) (value T, err error) {
	dual, err := dualOf[algebra.Scalar[T]](a.core(), objective)
	if err == nil {
		err = a.forward()
	}
	if err != nil {
		return 0, wrap("Adjoint.Sum", err)
	}
	if value, err = objective.Value(); err == nil {
		err = algebra.Assign(a.grid.Home(), dual.Cell(), algebra.Number(1))
	}
	return value, wrap("Adjoint.Sum", a.conclude(err))
}

// conclude goes backward or, after an error, only rewinds.
func (a *Adjoint[T]) conclude(err error) error {
	if err != nil {
		return errors.Join(err, a.rewind())
	}
	return a.backward()
}

// Forward runs the steps from the present state, as [Step.Repeat] would, and sets all duals to zero. What the step only
// reads must then stay as it is until Backward or Rewind.
func (a *Adjoint[T]) Forward() error {
	err := a.forward()
	if err == nil {
		a.run.fixed, err = a.fixedFacts()
	}
	return wrap("Adjoint.Forward", err)
}

// Rewind undoes Forward without a gradient.
func (a *Adjoint[T]) Rewind() error {
	if err := a.underWay(); err != nil {
		return wrap("Adjoint.Rewind", err)
	}
	return wrap("Adjoint.Rewind", a.rewind())
}

// Seed gives the derivative of the objective by each value that receivers have recorded in Forward. It has the layout of
// their traces, and is taken from rank 0.
func (a *Adjoint[T]) Seed(receivers *Receivers[T], traces []T) error {
	return wrap("Adjoint.Seed", a.seed(receivers, traces))
}

func (a *Adjoint[T]) seed(receivers *Receivers[T], traces []T) error {
	if err := a.underWay(); err != nil {
		return err
	}
	echo := a.echoes[receivers]
	if echo == nil {
		return errNotRecorded
	}
	rows := a.run.rows[receivers]
	table, err := echo.spread(traces, 0, 1)
	if err == nil && len(table) != rows*echo.count {
		err = fmt.Errorf("%d values are not the %d rows of %d that Forward has recorded", len(table), rows, echo.count)
	}
	if err == nil && len(table) > 0 {
		err = mpi.Agree(a.grid.Comm(), echo.load(table, 0, 1))
	}
	a.run.seeded[receivers] = err == nil && len(table) > 0
	return err
}

// Backward turns the duals from derivatives by the final values into derivatives by the initial ones. It then puts the
// fields, the scalars, the clock and towed points back to where they were before Forward.
func (a *Adjoint[T]) Backward() error {
	if err := a.underWay(); err != nil {
		return wrap("Adjoint.Backward", err)
	}
	facts, err := a.fixedFacts()
	if err == nil && facts != a.run.fixed {
		err = errors.New("a field, a profile, a scalar or a table of amplitudes that the step only reads has changed " +
			"since Forward: change it after Backward")
	}
	if err = mpi.Agree(a.grid.Comm(), err); err == nil {
		err = a.setSeedsAside()
	}
	return wrap("Adjoint.Backward", a.conclude(err))
}

// Close frees the duals, the tape and the checkpoints. The step stays.
func (a *Adjoint[T]) Close() error {
	if err := a.core().disown(a); err != nil {
		return wrap("Adjoint.Close", err)
	}
	return wrap("Adjoint.Close", errors.Join(a.tape.close(), a.checkpoints.close(), a.free()))
}
