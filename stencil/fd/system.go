package fd

import (
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// step is a system of equations on one element type.
type step[T stencil.Real] struct {
	identity[T]
	binder[T]
	settings
	updates []expr.Update // as parsed
	stages  []*stage[T]
	next    []*mesh.Field[T] // for each advanced field, the level that takes its next values

	terms []*mesh.Field[T] // hold those of sums
	work  *algebra.Workspace

	blocking *blocking[T] // nil if steps are single

	actions []action[T]
	count   int // of the steps done, or the clock's
	replays replays[T]

	numbers mesh.Numbers
	closed  bool
}

func parse[T stencil.Real](g *mesh.Grid, text string, names Names) (s *step[T], err error) {
	s = &step[T]{binder: binder[T]{grid: g, names: names}, work: algebra.NewWorkspace(g)}
	geometry := g.Geometry()
	s.updates, err = expr.Parse(text, expr.Scope{
		Axes: geometry.Axes, Shape: geometry.Shape, Spacing: geometry.Spacing, Origin: geometry.Origin,
		Single: unsafe.Sizeof(T(0)) == 4, Lookup: s.lookup,
	})
	return s, err
}

// finish completes the collective part of Compile, after parsing gave err.
func (s *step[T]) finish(set settings, err error) (*Step, error) {
	if s.settings = set; err == nil {
		err = s.bindActions()
	}
	if err = mpi.Agree(s.grid.Comm(), err); err == nil {
		err = mesh.SameEverywhere(s.grid.Comm(), "steps", s.outline())
	}
	if err == nil {
		err = s.build()
	}
	if err = mpi.Agree(s.grid.Comm(), err); err == nil {
		err = s.planBlocking()
	}
	for i := 0; i < len(s.stages) && err == nil; i++ {
		err = s.stages[i].prepare(true)
	}
	if err := s.grid.Home().Adopt(s, err); err != nil {
		return nil, wrap("Compile", err)
	}
	s.identify()
	return &Step{s}, nil
}

// outline tells steps apart. It covers whole trees, since even a read at the centre can change the stages, and so the messages.
func (s *step[T]) outline() string {
	h := crc32.NewIEEE()
	note := func(facts ...any) { _, _ = fmt.Fprintln(h, facts...) } // a hash never fails
	note(s.actions)
	for _, operand := range s.operands {
		if f, ok := operand.(*mesh.Field[T]); ok {
			note(f.Name())
		} else {
			note(mesh.ProfileAxis(operand.Layout()))
		}
	}
	for _, u := range s.updates {
		note(u.Target, u.Box, u.Reduce, u.Cell)
		u.Value.Walk(func(n *expr.Node) {
			if note(n.Op, len(n.Args), n.Value, n.Operand, n.Offset, n.Box); n.Func != nil {
				note(n.Func.CUDA)
			}
		})
	}
	return fmt.Sprintf("%d equations in %T, whose fields, numbers and operations have the checksum %x, with %d steps a pass", len(s.updates), T(0), h.Sum32(), s.perPass)
}

// build arranges the stages, and gives the fields their ghosts and their levels. It is collective only if there is a sum.
func (s *step[T]) build() error {
	updates, err := s.placeTerms(s.placeNext())
	if err != nil {
		return err
	}
	fresh := map[operand[T]]geom.Reach{} // ghosts that an earlier stage has filled, of what is still unchanged
	for _, fused := range expr.Fuse(updates) {
		st := &stage[T]{Stage: fused, step: s}
		var needs []mesh.Need[T]
		for local, o := range fused.Operands {
			st.operands = append(st.operands, s.operands[o])
			f, isField := s.operands[o].(*mesh.Field[T])
			reach := fused.Reach(local)
			if gpu.Wraps[T](s.grid, reach) {
				reach.Depth[2] = 0
			}
			if have := fresh[s.operands[o]]; isField && (have.Depth.Max(reach.Depth) != have.Depth || reach.Corners && !have.Corners) {
				needs, fresh[f], err = append(needs, mesh.Need[T]{Field: f, Reach: reach}), reach, errors.Join(err, f.Deepen(reach.Depth))
			}
			if fused.Writes(local) {
				delete(fresh, s.operands[o])
			}
		}
		st.exchange = mesh.NewExchange(s.grid, needs)
		s.stages = append(s.stages, st)
	}
	for _, st := range s.stages { // only now, as ghosts change a level's size
		for _, o := range st.operands {
			if f, ok := o.(*mesh.Field[T]); ok && err == nil {
				err = f.Allocate()
			}
		}
	}
	return err
}

// placeNext lets a next level overwrite the previous one, unless a neighbour or a later update still reads that.
func (s *step[T]) placeNext() []expr.Update {
	updates := slices.Clone(s.updates)
	for _, f := range s.advanced {
		spare, previous := expr.Place[operand[T]](&s.operands, f.Spare()), expr.Place[operand[T]](&s.operands, f.Prev())
		first := slices.IndexFunc(updates, func(u expr.Update) bool { return u.Reduce == "" && u.Target == spare })
		needed := updates[first].Value.Reach(previous).Depth != geom.Vec{}
		for i, u := range updates {
			needed = needed || i > first && (u.Value.Uses(expr.Load, previous) || u.Reduce == "" && u.Target == previous)
		}
		if needed {
			s.next = append(s.next, f.Spare())
			continue
		}
		s.next = append(s.next, f.Prev())
		for i, u := range updates {
			updates[i] = u.Renumbered(func(o int) int {
				if o == spare {
					return previous
				}
				return o
			})
		}
	}
	return updates
}

// placeTerms has each sum write its terms to a field of the step's own, from which a pass then adds them.
func (s *step[T]) placeTerms(updates []expr.Update) ([]expr.Update, error) {
	for i, u := range updates {
		if u.Reduce != "" {
			f, err := mesh.NewField[T](s.grid, geom.Edges{}, geom.Vec{})
			if err != nil {
				return nil, err
			}
			s.terms, updates[i].Target = append(s.terms, f), expr.Place[operand[T]](&s.operands, f)
		}
	}
	return updates, nil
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
	return err
}

// queue puts one step on a stream, which may be a capture's once a step has run, and advances the time levels.
func (s *step[T]) queue(stream *cuda.Stream, numbers *mesh.Numbers) error {
	for _, st := range s.stages {
		if err := st.run(stream, numbers); err != nil {
			return err
		}
	}
	s.advance()
	return nil
}

func (s *step[T]) advance() {
	for i, f := range s.advanced {
		f.Advance(s.next[i])
	}
}

func (s *step[T]) source() string {
	var kernels []string
	for _, st := range s.stages {
		kernels = append(kernels, st.source())
	}
	if b := s.blocking; b != nil && b.tiling.Steps > 0 {
		kernels = append(kernels, gpu.NewBlocked[T](s.grid, &b.scheme, s.allLayouts(), b.tiling).Source())
	}
	return strings.Join(kernels, "\n")
}

func (s *step[T]) stepsPerPass() int {
	if s.blocking == nil || s.blocking.joined() {
		return 1
	}
	return max(1, s.blocking.tiling.Steps)
}

func (s *step[T]) Close() error { return errors.Join(s.grid.Home().Disown(s), s.free()) }

func (s *step[T]) free() error {
	s.closed = true
	err := errors.Join(s.replays.close(), op.Release(s.terms...), s.work.Close(), s.blocking.release())
	for _, st := range s.stages {
		err = errors.Join(err, st.exchange.Free())
	}
	return err
}
