package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// event is what sources or receivers have done in one step.
type event[T stencil.Real] struct {
	action     action[T]
	sources    *Sources[T] // or else
	receivers  *Receivers[T]
	weights    [][]corner
	amplitudes []T // nil for those of Play, unless the scale is active
	count      int // the step's
}

// sourcesOf returns those that an action adds, or nil.
func sourcesOf[T stencil.Real](a action[T]) *Sources[T] {
	switch a := a.(type) {
	case *injection[T]:
		return a.Sources
	case *playing[T]:
		return a.Sources
	}
	return nil
}

// receiversOf returns those that an action records, or nil.
func receiversOf[T stencil.Real](a action[T]) *Receivers[T] {
	if r, is := a.(*recording[T]); is {
		return r.Receivers
	}
	return nil
}

// follow gives sources or receivers the weights of an event.
func follow[T stencil.Real](m mover[T], weights [][]corner) error {
	if sameWeights(m.located().weights, weights) {
		return nil
	}
	return m.reweigh(weights)
}

// sameWeights needs to compare no values, as weights are replaced and never changed.
func sameWeights(a, b [][]corner) bool { return len(a) == 0 || &a[0] == &b[0] }

// start comes before n steps of the run.
func (d *derivative[T]) start(n int) error {
	d.primal.note(n)
	d.scores = map[*Sources[T]][]T{}
	return d.primal.roles.Settle()
}

var errFeedback = errors.New("a function for a number, an amplitude or a position uses a field or a scalar that follows " +
	"the inputs, and what it does with it has no derivative: write that in the equations")

// guarded calls the user's functions, and refuses what they would carry past the derivative.
func (d *derivative[T]) guarded(call func() error) (err error) {
	if d.primal.watched == nil && !slices.ContainsFunc(d.primal.actions, isTow[T]) {
		return call()
	}
	used := false
	d.watch(func() error {
		used = true
		return nil
	})
	defer d.watch(nil)
	if err = call(); used {
		return errFeedback
	}
	return err
}

func isTow[T stencil.Real](a action[T]) bool {
	_, is := a.(*towing[T])
	return is
}

func (d *derivative[T]) watch(work func() error) {
	for v, a := range d.system.Arrays {
		switch {
		case !a.Active:
		case v.Op == graph.Cell:
			d.cells[v.Index].Due().Work = work
		default:
			d.operands[v.Index].Due().Work = work
		}
	}
}

// once does a step as Run would, with other equations in place of its own, and reports each event.
func (d *derivative[T]) once(equations *step[T], report func(event[T]) error) error {
	s := d.primal
	err := d.guarded(func() error {
		s.live.Sample(s.numbers[0][:])
		return nil
	})
	if err == nil {
		err = equations.equations(&s.numbers[0])
	}
	if err != nil {
		return err
	}
	s.tick()
	for i := 0; i < len(s.actions) && err == nil; i++ {
		err = d.act(s.actions[i], report)
	}
	return err
}

func (d *derivative[T]) act(a action[T], report func(event[T]) error) error {
	e := event[T]{action: a, sources: sourcesOf(a), receivers: receiversOf(a), count: d.primal.count}
	err := a.reserve(1)
	if err == nil {
		err = d.prepare(a, e.count)
	}
	if err == nil {
		err = a.run(0)
	}
	if err != nil {
		return err
	}
	switch a := a.(type) {
	case *injection[T]:
		e.weights, e.amplitudes = a.weights, slices.Clone(a.slots[0][:a.count])
	case *playing[T]:
		e.weights = a.weights
		if e.amplitudes, err = d.played(a); err != nil {
			return err
		}
	case *recording[T]:
		if e.weights = a.weights; a.rows[0] == noRow {
			return nil
		}
	default:
		return nil
	}
	return report(e)
}

// prepare guards the user's functions alone, as a move of receivers may use their field itself.
func (d *derivative[T]) prepare(a action[T], count int) error {
	switch a := a.(type) {
	case *injection[T]:
		return d.guarded(func() error { return a.prepare(0, count) })
	case *towing[T]:
		var positions [][]float64
		err := d.guarded(func() error {
			positions = a.next()
			return nil
		})
		if err != nil {
			return err
		}
		return moveTo(a.mover, positions)
	}
	return a.prepare(0, count)
}

// played returns the amplitudes that Play has just added, if the derivative needs them and there are any.
func (d *derivative[T]) played(a *playing[T]) (_ []T, err error) {
	if !d.isActive(a.scale) || a.offsets[0] == noRow {
		return nil, nil
	} else if d.scores[a.Sources] == nil {
		d.scores[a.Sources] = make([]T, a.score.rows*a.count)
		err = a.score.values.Values(d.scores[a.Sources])
	}
	return d.scores[a.Sources][a.offsets[0]:][:a.count], err
}

// again adds an event's sources once more, without a call of the user's functions.
func (e event[T]) again() error {
	if e.sources == nil {
		return nil
	} else if err := follow[T](e.sources, e.weights); err != nil {
		return err
	}
	if a, is := e.action.(*playing[T]); is {
		return a.playRow(e.count)
	}
	return e.sources.add(e.amplitudes)
}

func (a *playing[T]) playRow(count int) error {
	if err := a.prepare(0, count); err != nil {
		return err
	}
	return a.run(0)
}
