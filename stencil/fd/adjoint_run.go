package fd

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/revolve"
)

// run is what the host keeps of an adjoint's steps. The user's functions are called once for each, in order.
type run[T stencil.Real] struct {
	numbers [][]float64
	events  [][]event[T]
	rows    map[*Receivers[T]]int // that are recorded, and not yet reversed
	seeded  map[*Receivers[T]]bool
	probes  map[*Sources[T]]*probe[T]
	next    int    // among the moves
	fixed   string // tells whether what the step only reads has changed

	// The state on the host before the first step.
	count int
	clock Clock
	sites map[mover[T]]sites[T]

	waiting []mesh.Level // the lean duals, while their spare levels hold the seeds of the previous ones
}

func (a *Adjoint[T]) underWay() error {
	err := a.core().usable()
	if err == nil && a.run == nil {
		err = errors.New("there is no run to go back through: call Forward first")
	}
	return err
}

func (a *Adjoint[T]) forward() (err error) {
	if err := a.core().usable(); err != nil {
		return err
	} else if a.run != nil {
		return errors.New("the last run is still under way: end it by Backward or Rewind")
	} else if err := a.start(a.plan.Steps); err != nil {
		return err
	}
	s := a.primal
	r := &run[T]{
		rows: map[*Receivers[T]]int{}, seeded: map[*Receivers[T]]bool{}, count: s.count,
		sites: map[mover[T]]sites[T]{},
	}
	if s.clock != nil {
		r.clock = *s.clock
	}
	for _, action := range s.actions {
		if tow, is := action.(*towing[T]); is {
			r.sites[tow.mover] = *tow.located()
		}
	}
	a.run, a.amplitudes = r, nil
	for ; a.moves[r.next].Kind != revolve.Reverse && err == nil; r.next++ {
		err = a.make(a.moves[r.next])
	}
	if err == nil {
		err = a.clear()
	}
	if err != nil && r.next > 1 { // the first move has saved the state
		err = errors.Join(err, a.rewind())
	} else if err != nil {
		a.run = nil
	}
	return err
}

func (a *Adjoint[T]) backward() error {
	r := a.run
	a.primal.note(a.plan.Steps)
	err := a.openProbes()
	for ; r.next < len(a.moves)-1 && err == nil; r.next++ {
		err = a.make(a.moves[r.next])
	}
	if err == nil {
		err = a.steps[ending].equations(new(graph.Numbers))
	}
	if err == nil {
		err = a.readProbes()
	}
	return errors.Join(err, a.closeProbes(), a.rewind())
}

// fixedFacts sums up what the step only reads. It is collective.
func (a *Adjoint[T]) fixedFacts() (facts string, err error) {
	note := func(fact any, failed error) { facts, err = fmt.Sprintln(facts, fact), cmp.Or(err, failed) }
	for _, v := range a.system.Variables(func(x derive.Array) bool { return !x.Changes }) {
		if v.Op == graph.Cell {
			value := make([]complex128, 1)
			note(value, a.cells[v.Index].Cell().Memory.Values(value))
			continue
		}
		switch o := a.operands[v.Index].(type) {
		case mesh.Level:
			note(fingerprint(o, a.primal.graph.Single))
		case *mesh.Profile[T]:
			note(o.Fills(), nil)
		}
	}
	for _, action := range a.primal.actions {
		if p, is := action.(*playing[T]); is {
			note(p.loads, nil)
		}
	}
	return facts, err
}

// rewind ends a run, and restores the state before it.
func (a *Adjoint[T]) rewind() error {
	r, s := a.run, a.primal
	a.run, s.count = nil, r.count
	if s.clock != nil {
		*s.clock = r.clock
	}
	err := a.checkpoints.each(mesh.Reel.Load, 0)
	for _, action := range s.actions {
		if tow, is := action.(*towing[T]); is {
			before := r.sites[tow.mover]
			tow.located().positions = before.positions
			err = errors.Join(err, follow(tow.mover, before.weights))
		}
	}
	return err
}

func (a *Adjoint[T]) make(m revolve.Move) (err error) {
	switch m.Kind {
	case revolve.Save:
		return a.checkpoints.each(mesh.Reel.Save, m.Slot)
	case revolve.Restore:
		return a.checkpoints.each(mesh.Reel.Load, m.Slot)
	}
	for i := 0; i < m.To-m.From && err == nil; i++ {
		switch m.Kind {
		case revolve.Advance:
			err = a.advance(a.primal, m.From+i)
		case revolve.Tape:
			err = a.record(m.From+i, i)
		default:
			err = a.reverse(m.To-1-i, m.To-1-i-m.From)
		}
	}
	return err
}

// record does a step onto a frame of the tape.
func (a *Adjoint[T]) record(n, frame int) error {
	err := a.tape.each(mesh.Reel.Begin, frame)
	if err == nil {
		err = a.advance(a.steps[taping], n)
	}
	if err != nil {
		return err
	}
	return a.tape.each(mesh.Reel.Save, frame)
}

// advance does a step, for the first time or again.
func (a *Adjoint[T]) advance(equations *step[T], n int) error {
	r := a.run
	if n < len(r.events) {
		err := equations.equations(a.numbersOf(n))
		for i := 0; i < len(r.events[n]) && err == nil; i++ {
			err = r.events[n][i].again()
		}
		return err
	}
	var events []event[T]
	err := a.once(equations, func(e event[T]) error {
		events = append(events, e)
		r.rows[e.receivers]++
		return nil
	})
	r.events = append(r.events, events)
	r.numbers = append(r.numbers, slices.Clone(a.primal.numbers[0][:len(a.live.Names)]))
	return err
}

func (a *Adjoint[T]) numbersOf(n int) *graph.Numbers {
	copy(a.primal.numbers[0][:], a.run.numbers[n])
	return &a.primal.numbers[0]
}

// reverse takes the duals from after a step to before it.
func (a *Adjoint[T]) reverse(n, frame int) error {
	for _, e := range slices.Backward(a.run.events[n]) {
		if err := a.transpose(e); err != nil {
			return err
		}
	}
	for _, advance := range a.system.Advances {
		present := a.field(a.dualAt(operandAt(advance.Present)))
		if !a.lean[advance.Present] {
			present.Trade(present.Sibling(mesh.Spare))
		}
		present.Trade(present.Sibling(mesh.Previous))
	}
	err := a.tape.each(mesh.Reel.Load, frame)
	if err == nil {
		err = a.steps[reversing].equations(a.numbersOf(n))
	}
	for _, dual := range a.run.waiting { // the last step's previous level was the present one before it
		spare := dual.Sibling(mesh.Spare)
		err = errors.Join(err, onLevels[T](a.grid.Stream(), algebra.Axpy, dual, 1, spare), spare.Drop())
	}
	a.run.waiting = nil
	return err
}

// setSeedsAside clears the previous level of each lean dual.
func (a *Adjoint[T]) setSeedsAside() (err error) {
	for _, advance := range a.system.Advances {
		if dual := a.field(a.dualAt(operandAt(advance.Present))); a.lean[advance.Present] {
			spare := dual.Sibling(mesh.Spare)
			err = errors.Join(err, spare.Drop()) // a level without memory is zero
			dual.Sibling(mesh.Previous).Trade(spare)
			a.run.waiting = append(a.run.waiting, dual)
		}
	}
	return err
}

// transpose does to the duals what an event asks for: receivers become sources, and sources receivers.
func (a *Adjoint[T]) transpose(e event[T]) error {
	r := a.run
	if p := r.probes[e.sources]; p != nil {
		return p.receivers.Record()
	} else if !r.seeded[e.receivers] {
		return nil
	}
	echo := a.echoes[e.receivers]
	if err := follow[T](echo.Sources, e.weights); err != nil {
		return err
	}
	r.rows[e.receivers]--
	return echo.playRow(r.rows[e.receivers])
}
