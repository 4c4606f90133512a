package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

const (
	batchSteps    = 12      // time levels rotate with a period of 2 or 3, so a batch ends on the arrays that it began on
	replayPoints  = 1 << 22 // from here on, a kernel hides the next one's launch
	leastLaunches = 3       // of a step that is worth a graph by itself
	mostLaunches  = 256     // of a step, which bounds the size of a graph
	maxGraphs     = 16      // both lengths for each of the 6 phases of mixed periods, and some to spare
)

// replays is a step's graphs.
type replays[T stencil.Real] struct {
	// An eager step tunes, compiles and allocates, as a capture may not. These describe the last one.
	fields   []*mesh.Field[T] // of the equations and the actions; nil if the grid never replays
	version  int              // the sum of theirs, which all graphs were captured at
	launches int              // 0 before the first

	graphs  []replay[T]      // the oldest first
	memory  []mesh.Memory[T] // scratch
	numbers []mesh.Numbers   // for each step of a batch; all graphs read them
}

// replay is some steps, captured on the arrays that the fields had at their start.
type replay[T stencil.Real] struct {
	steps  int
	memory []mesh.Memory[T]
	graph  *cuda.Graph
}

func (r *replays[T]) currentVersion() (sum int) {
	for _, f := range r.fields {
		sum += f.Version()
	}
	return sum
}

// drop closes the n oldest graphs, which hold on to their arrays.
func (r *replays[T]) drop(n int) (err error) {
	for _, old := range r.graphs[:n] {
		err = errors.Join(err, old.graph.Close())
	}
	r.graphs = slices.Delete(r.graphs, 0, n)
	return err
}

func (r *replays[T]) close() error { return r.drop(len(r.graphs)) }

// ripen follows an eager step, whose launches can now be captured.
func (s *step[T]) ripen() (err error) {
	r, g := &s.replays, s.grid
	if g.Stream() == nil || g.Sends() || g.Owned().Size().Count() >= replayPoints {
		return nil
	}
	if r.fields == nil {
		r.numbers = make([]mesh.Numbers, batchSteps)
		for _, o := range s.operands {
			if f, ok := o.(*mesh.Field[T]); ok {
				r.fields = append(r.fields, f)
			}
		}
		for _, a := range s.actions {
			r.fields = append(r.fields, a.fields()...)
		}
	}
	if version := r.currentVersion(); version != r.version {
		r.version, err = version, r.close()
	}
	r.launches = len(s.terms)
	for _, st := range s.stages {
		r.launches += 1 + st.exchange.Launches()
	}
	for _, a := range s.actions {
		r.launches += a.launches()
	}
	return err
}

// replayable returns how many of the next n steps one graph should do, which may be none.
func (s *step[T]) replayable(n int) int {
	r := &s.replays
	if r.launches == 0 || r.launches > mostLaunches {
		return 0
	}
	steps := batchSteps
	if n < steps || slices.ContainsFunc(s.actions, func(a action[T]) bool { return a.longest() < batchSteps }) {
		steps = 1
	}
	if steps == 1 && r.launches < leastLaunches || r.version != r.currentVersion() || slices.ContainsFunc(r.fields, (*mesh.Field[T]).Joined) {
		return 0
	}
	for _, st := range s.stages {
		if st.layouts == nil || !st.tuned || st.exchange.Clears(s.next) {
			return 0
		}
	}
	return steps
}

// replay does as many steps as replayable has allowed, with one launch.
func (s *step[T]) replay(steps int) error {
	if err := s.reserve(steps); err != nil {
		return err
	}
	for i := range steps {
		s.live.Sample(s.replays.numbers[i][:])
		s.tick(i)
	}
	graph, err := s.advanceBy(steps)
	if err != nil {
		return err
	}
	return graph.Launch(s.grid.Stream())
}

// advanceBy advances the time levels, and returns the graph that computes them.
func (s *step[T]) advanceBy(steps int) (*cuda.Graph, error) {
	r := &s.replays
	for i, f := range s.advanced { // a level that no equation has used yet may rotate into use
		if err := errors.Join(f.Allocate(), f.Prev().Allocate(), s.next[i].Allocate()); err != nil {
			return nil, err
		}
	}
	r.memory = r.memory[:0]
	for _, f := range r.fields {
		r.memory = append(r.memory, f.Memory())
	}
	for _, known := range r.graphs {
		if known.steps == steps && slices.Equal(known.memory, r.memory) {
			for range steps {
				s.advance()
			}
			return known.graph, nil
		}
	}
	return s.capture(steps)
}

// capture advances the time levels too.
func (s *step[T]) capture(steps int) (*cuda.Graph, error) {
	r := &s.replays
	if err := r.drop(max(0, len(r.graphs)+1-maxGraphs)); err != nil {
		return nil, err
	}
	graph, err := s.grid.Stream().Device().Capture(func(stream *cuda.Stream) (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = s.queue(stream, &r.numbers[i])
			for a := 0; a < len(s.actions) && err == nil; a++ {
				err = s.actions[a].capture(stream, i)
			}
		}
		return err
	})
	if err == nil {
		r.graphs = append(r.graphs, replay[T]{steps, slices.Clone(r.memory), graph})
	}
	return graph, err
}
