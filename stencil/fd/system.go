package fd

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// step is a system of equations on one element type.
type step[T stencil.Real] struct {
	identity[T]
	binder[T]
	settings
	graph   graph.Graph
	updates []graph.Update // as parsed
	jumps   []lang.Jump
	stages  []*stage.Stage
	roles   lang.Roles

	differenced [3]bool // along these axes

	fixed  fixedGhosts
	images *mesh.Exchanges // that ends a step, of what it has set beyond a wall
	next   []mesh.Level    // for each advanced field, the level that takes its next values

	volatile []mesh.Level // that its caller changes between steps
	work     *algebra.Workspace

	blocking *blocking[T] // nil if steps are single

	actions []action[T]
	count   int // of the steps done, or the clock's

	numbers       [batchSteps]graph.Numbers // for each step of a batch; all graphs read them
	ahead         lookahead
	interruption  func() error
	fields        []mesh.Level // of the equations and the actions
	watched       []*mesh.Due  // of all that they use, if a user's function might use it too
	interruptible bool         // one of several ranks has such a function
	graphs        device.Replayer
	key           []int // scratch

	closed bool
}

// parse returns a step that its caller frees, even after an error.
func parse[T stencil.Real](g *mesh.Grid, text string, names Names, set settings) (*step[T], error) {
	s := &step[T]{settings: set, work: algebra.NewWorkspace(g.Home())}
	s.binder = binder[T]{grid: g, names: names, timed: set.clock, named: map[string]mesh.Level{}}
	s.graph.Single = elem.Size[T]() == 4
	geometry := g.Geometry()
	scope := lang.Scope{
		Graph: &s.graph, Partition: geometry.Partition, Axes: geometry.Axes, Lines: geometry.Lines,
		Names: lang.Names(names), Lookup: s.lookup, Table: s.table, NewCell: s.newCell,
	}
	if set.clock != nil {
		scope.Tick = &set.clock.Dt
	}
	system, err := lang.Parse(text, scope)
	s.updates, s.jumps, s.roles = system.Updates, system.Jumps, system.Roles
	s.differenced = system.Differenced
	return s, err
}

// finish completes the collective part of Compile, after parsing gave err.
func (s *step[T]) finish(err error) (*Step, error) {
	if err == nil {
		err = s.bindActions()
	}
	if err = mpi.Agree(s.grid.Comm(), err); err == nil {
		err = mesh.SameEverywhere(s.grid.Comm(), "steps", s.outline())
	}
	if err == nil {
		err = s.build(!s.grid.Sends())
	}
	if err = mpi.Agree(s.grid.Comm(), err); err == nil {
		err = s.planBlocking()
	}
	for i := 0; i < len(s.stages) && err == nil; i++ {
		err = s.stages[i].Prepare()
	}
	if err := s.grid.Home().Adopt(s, err); err != nil {
		return nil, wrap("Compile", err)
	}
	s.roles.Publish()
	s.identify()
	s.graphs = s.grid.Home().Replayer(s.tag, maxGraphs)
	return &Step{s}, nil
}

// outline tells steps apart. It covers whole graphs, since even a read at the centre can change the
// stages, and so the messages.
func (s *step[T]) outline() string {
	facts := fmt.Sprint(s.actions, s.clock)
	for o, operand := range s.operands {
		if f := s.field(o); f != nil {
			facts += f.Name()
		} else {
			facts += fmt.Sprint(operand.Layout().Stride)
		}
	}
	var values []graph.Value
	for _, u := range s.updates {
		facts += fmt.Sprint(u.Box, u.Reduce, u.Cell, u.Along)
		values = append(values, cmp.Or(u.Target, u.Value), u.Value)
	}
	return fmt.Sprintf("%d equations in %T, whose fields, numbers and operations have the checksum %x, with %d steps a pass",
		len(s.updates), T(0), crc32.ChecksumIEEE([]byte(facts+graph.Digest(values...))), s.perPass)
}

// usable finds what has been closed since, before a step changes anything.
func (s *step[T]) usable() (err error) {
	if s.closed {
		return cuda.ErrClosed
	}
	for i := 0; i < len(s.operands) && err == nil; i++ {
		err = s.operands[i].Usable()
	}
	for i := 0; i < len(s.cells) && err == nil; i++ {
		err = s.cells[i].Usable()
	}
	for i := 0; i < len(s.actions) && err == nil; i++ {
		err = s.actions[i].usable()
	}
	if err == nil && slices.ContainsFunc(s.fields, mesh.Level.Joined) {
		err = s.checkJoins()
	}
	return err
}

// queue puts one step on a stream, which may be a capture's once a step has run, and advances the time levels.
func (s *step[T]) queue(stream *cuda.Stream, numbers *graph.Numbers) error {
	for _, st := range s.stages {
		if err := st.Run(stream, numbers); err != nil {
			return err
		}
	}
	s.advance()
	return s.images.Run(stream)
}

func (s *step[T]) advance() {
	for i, f := range s.advanced {
		f.Advance(s.next[i])
	}
}

func (s *step[T]) source() string {
	var kernels []string
	for _, st := range s.stages {
		kernels = append(kernels, st.Source())
	}
	if s.blocking != nil {
		kernels = append(kernels, s.blocking.pass.Source())
	}
	return strings.Join(kernels, "\n")
}

func (s *step[T]) stepsPerPass() int {
	if s.blocking == nil || slices.ContainsFunc(s.fields, mesh.Level.Joined) {
		return 1
	}
	return max(1, s.blocking.choice.Steps)
}

func (s *step[T]) Close() error { return errors.Join(s.grid.Home().Disown(s), s.free()) }

func (s *step[T]) free() error {
	s.closed = true
	err := errors.Join(s.graphs.Close(), s.work.Close(), s.blocking.release(), s.fixed.exchange.Free(), s.images.Free(), s.freeOwn())
	for _, st := range s.stages {
		err = errors.Join(err, st.Free())
	}
	return err
}
