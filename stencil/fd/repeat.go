package fd

import (
	"cmp"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/order"
	"github.com/halogo/halogo/internal/relay"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

const (
	batchSteps    = 12      // time levels rotate with a period of 2 or 3, so a batch ends on the arrays that it began on
	replayPoints  = 1 << 22 // from here on, a kernel hides the next one's launch
	leastLaunches = 3       // of a step that is worth a graph by itself
	mostLaunches  = 256     // of a step, which bounds the size of a graph
	maxGraphs     = 16      // both lengths for each of the 6 phases of mixed periods, and some to spare
)

// repeat does n steps.
func (s *step[T]) repeat(n int) error {
	s.fixed.enter()
	err := s.usable()
	s.fixed.leave()
	if err == nil {
		err = s.roles.Settle()
	}
	if err == nil && s.blocking != nil && n > 1 {
		n, err = s.blocking.passes(n)
	}
	for n > 0 && err == nil {
		var steps int
		if steps, err = s.batch(n); err != nil {
			break
		}
		if steps > 0 {
			n, err = n-steps, s.replay(steps)
		} else {
			n, err = n-1, s.once()
		}
	}
	return err
}

// once does one step by its own launches.
func (s *step[T]) once() error {
	s.ahead = lookahead{eager: true}
	return s.sample(1)
}

// lookahead is the state of some steps whose numbers and amplitudes are read before any of them is queued, so that they
// can go as one graph or one pass. A user's function may use what those steps compute or read, such
// as a scalar. That use first settles what is owed, and the rest of the steps are then eager. So
// the function sees what it would in calls of Run.
//
// A step has a phase for its equations, and one for each action.
type lookahead struct {
	owed, paid int // phases
	eager      bool
	err        error
}

// sample reads the numbers and the amplitudes of n steps, and moves the clock. It queues the steps
// only if they are eager.
func (s *step[T]) sample(n int) error {
	a := &s.ahead
	owe := func() {
		a.owed++
		if a.eager {
			s.settle()
		}
	}
	for i := 0; i < n && a.err == nil; i++ {
		s.live.Sample(s.numbers[i][:])
		owe()
		if a.err != nil {
			break
		}
		s.tick()
		for _, action := range s.actions {
			if a.eager {
				a.err = cmp.Or(a.err, action.reserve(1))
			}
			if err := action.prepare(i, s.count); err != nil {
				s.watch(nil)
				s.settle() // as calls of Run would have
				return cmp.Or(a.err, err)
			}
			owe()
		}
	}
	return a.err
}

// settle queues the phases that are owed.
func (s *step[T]) settle() {
	for a := &s.ahead; a.paid < a.owed && a.err == nil; a.paid++ {
		slot, phase := a.paid/(1+len(s.actions)), a.paid%(1+len(s.actions))
		if phase == 0 {
			a.err = s.equations(&s.numbers[slot])
		} else {
			a.err = s.actions[phase-1].run(slot)
		}
	}
}

// equations queues those of one step by their own launches.
func (s *step[T]) equations(numbers *graph.Numbers) error {
	return s.fixed.around(func() error { return s.queue(s.grid.Stream(), numbers) })
}

// lookAhead samples n steps, and reports whether they are still to be queued.
func (s *step[T]) lookAhead(n int) (pending bool, err error) {
	a := &s.ahead
	*a = lookahead{}
	s.watch(s.interruption)
	defer s.watch(nil)
	if err := s.sample(n); err != nil || a.eager {
		return false, err
	}
	s.watch(nil)
	if a.eager, a.err = s.anyEager(false); a.eager {
		s.settle()
	}
	return !a.eager, a.err
}

// interrupt is what a use of the step's operands waits for.
func (s *step[T]) interrupt() error {
	a := &s.ahead
	s.watch(nil)
	a.eager = true
	_, a.err = s.anyEager(true)
	s.settle()
	return a.err
}

// anyEager lets the other ranks know whether this one's steps have turned eager, if any rank's could.
func (s *step[T]) anyEager(eager bool) (bool, error) {
	if !s.interruptible {
		return eager, nil
	}
	if l := s.grid.Home().Link; l != nil {
		most, err := l.Agree(s.tag, relay.Ballot{What: s.title, Wish: device.Flag(eager)})
		return most == 1 || err != nil, err
	}
	order.Of(s.grid.Comm()).Anywhere() // a rank may be in whatever its function has called
	return anyRank(s.grid.Comm(), eager)
}

func (s *step[T]) watch(work func() error) {
	for _, due := range s.watched {
		due.Work = work
	}
}

// batch returns how many of the next n steps one graph should do on all ranks, which may be none.
func (s *step[T]) batch(n int) (int, error) {
	g := s.grid
	if !g.Device().Traits().Queues || g.CallsMPI() || g.Geometry().Owned(0).Size().Count() >= replayPoints ||
		slices.ContainsFunc(s.fields, mesh.Level.Joined) {
		return 0, nil
	}
	fewer, err := g.Home().Link.Agree(s.tag, relay.Ballot{What: s.title, Times: n, Wish: batchSteps - s.replayable(n)})
	return batchSteps - fewer, err
}

// replayable returns how many of the next n steps one graph can do on this rank.
func (s *step[T]) replayable(n int) int {
	launches := s.images.Launches()
	for _, st := range s.stages {
		launches += 1 + len(st.Sums) + st.Exchange.Launches()
	}
	for _, a := range s.actions {
		launches += a.launches()
	}
	switch {
	case launches > mostLaunches:
		return 0
	case n >= batchSteps && !slices.ContainsFunc(s.actions, func(a action[T]) bool { return a.longest() < batchSteps }):
		return batchSteps
	case launches >= leastLaunches:
		return 1
	}
	return 0
}

// replay does some steps as one graph. That is kept under the arrays that the fields' levels begin on.
func (s *step[T]) replay(steps int) error {
	for _, a := range s.actions {
		if err := a.reserve(steps); err != nil {
			return err
		}
	}
	if pending, err := s.lookAhead(steps); !pending || err != nil {
		return err
	}
	return s.fixed.around(func() error { return s.launchGraph(steps) })
}

func (s *step[T]) launchGraph(steps int) error {
	s.key = append(s.key[:0], steps)
	for _, f := range s.fields {
		s.key = f.AppendArrays(s.key)
	}
	called, err := s.graphs.Do(s.key, s.version, func(stream *cuda.Stream) (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = s.queue(stream, &s.numbers[i])
			for a := 0; a < len(s.actions) && err == nil; a++ {
				err = s.actions[a].capture(stream, i)
			}
		}
		return err
	})
	for i := 0; i < steps && !called; i++ {
		s.advance()
	}
	return err
}

// version grows when the step's launches change.
func (s *step[T]) version() (sum int) {
	for _, f := range s.fields {
		sum += f.Version()
	}
	for _, a := range s.actions {
		sum += a.version()
	}
	return sum
}
