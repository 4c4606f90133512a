package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// Inject ends each step with [Sources.Add]. The function gets zeros, one for each source, and sets the
// amplitudes. It is called once a step, after the equations and once the clock has moved.
// Inject, [Play] and [Record] take effect in the order of the options.
func Inject[T stencil.Real](sources *Sources[T], set func(amplitudes []T)) Option {
	return func(s *settings) error {
		if sources == nil || set == nil {
			return errors.New("the sources or the function of Inject are nil")
		}
		s.after = append(s.after, &injection[T]{Sources: sources, set: set})
		return nil
	}
}

// Record ends a step with [Receivers.Record] if the clock's Step has then become a multiple of every, so
// that a resumed run keeps its phase. Without a clock, it counts the steps since Compile.
func Record[T stencil.Real](receivers *Receivers[T], every int) Option {
	return func(s *settings) error {
		switch {
		case receivers == nil:
			return errors.New("the receivers of Record are nil")
		case every < 1:
			return fmt.Errorf("receivers cannot record every %d steps: give 1 or more", every)
		case slices.ContainsFunc(s.after, func(a any) bool { r, ok := a.(*recording[T]); return ok && r.Receivers == receivers }):
			return errors.New("the same receivers are given to Record twice, which would mix their rows")
		}
		s.after = append(s.after, &recording[T]{Receivers: receivers, every: every})
		return nil
	}
}

// action is what follows a step's equations. A slot holds its values for one step of a batch.
type action[T stencil.Real] interface {
	fmt.Stringer // alike on all ranks
	usable() error
	fields() []*mesh.Field[T]

	// prepare fills a slot, for the step that makes the count.
	prepare(slot, count int) error
	// run applies a slot at once.
	run(slot int) error

	// A replay is reserve, prepare for each step, and the launch of what capture has queued.
	launches() int
	longest() int // of the batches that it can take
	reserve(steps int) error
	capture(stream *cuda.Stream, slot int) error
	version() int // grows when a capture goes out of date
}

// bindActions checks the options' sources and receivers against the equations.
func (s *step[T]) bindActions() error {
	for _, option := range s.after {
		a, ok := option.(action[T])
		if !ok {
			return fmt.Errorf("%v are not of the equations' type, %T", option, T(0))
		}
		if err := a.usable(); err != nil {
			return err
		}
		if a.fields()[0].Grid() != s.grid {
			return fmt.Errorf("%v are on another grid", a)
		}
		s.actions = append(s.actions, a)
	}
	return bindTows(s.actions)
}

// tick counts a step.
func (s *step[T]) tick() {
	s.clock.tick()
	s.count++
	if s.clock != nil {
		s.count = s.clock.Step
	}
}

type injection[T stencil.Real] struct {
	*Sources[T]
	follower
	set   func([]T)
	slots [batchSteps][]T // padded to whole launches
}

func (a *injection[T]) String() string {
	return fmt.Sprintf("the %d sources of Inject in %s", a.count, a.field.Name())
}

func (a *injection[T]) prepare(slot, _ int) error {
	if a.slots[slot] == nil {
		a.slots[slot] = make([]T, a.batchCount()*taps.Batch)
	}
	clear(a.slots[slot])
	a.set(a.slots[slot][:a.count:a.count])
	return a.fillBatches(a.table(slot))
}

func (a *injection[T]) run(slot int) error {
	return a.queue(a.field.Grid().Stream(), a.table(slot), a.slots[slot], nil)
}

func (a *injection[T]) capture(stream *cuda.Stream, slot int) error {
	return a.queue(stream, a.table(slot), nil, a.slots[slot])
}

func (a *injection[T]) launches() int   { return a.batchCount() }
func (*injection[T]) longest() int      { return math.MaxInt }
func (*injection[T]) reserve(int) error { return nil }

type recording[T stencil.Real] struct {
	*Receivers[T]
	follower
	every int
	rows  [batchSteps]int // of the tape's block, or noRow
}

func (a *recording[T]) String() string {
	return fmt.Sprintf("the %d receivers of Record(%d) in %s", a.count, a.every, a.field.Name())
}

func (a *recording[T]) prepare(slot, count int) error {
	if err := a.fillTable(a.table(slot)); err != nil {
		return err
	}
	if a.rows[slot] = noRow; count%a.every == 0 {
		a.rows[slot] = a.nextRow()
	}
	return nil
}

func (a *recording[T]) run(slot int) error {
	if a.rows[slot] == noRow {
		return nil
	}
	return a.recordAt(a.table(slot), a.rows[slot])
}

func (a *recording[T]) capture(stream *cuda.Stream, slot int) error {
	return a.launch(stream, a.table(slot), device.Live(a.field.Grid().Device(), &a.rows[slot]))
}

func (a *recording[T]) fields() []*mesh.Field[T] { return []*mesh.Field[T]{a.field} }
func (*recording[T]) launches() int              { return 1 }
func (a *recording[T]) longest() int             { return a.tape.blockRows }
func (a *recording[T]) reserve(steps int) error  { return a.tape.reserve(steps) }
