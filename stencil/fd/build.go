package fd

import (
	"errors"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/interpret"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// build arranges the stages, and gives the fields their ghosts and their levels. It is local.
func (s *step[T]) build() error {
	fresh := map[*mesh.Field[T]]geom.Reach{} // ghosts that an earlier stage has filled, of what is still unchanged
	tallies := 0
	for _, updates := range schedule.Stages(s.placeNext()) {
		k := schedule.Fuse(s.newKernel("update"), updates)
		needs, err := s.ghostsFor(k, fresh)
		if err != nil {
			return err
		}
		st := s.newStage(k, s.operands, updates[0].Box, needs)
		s.stages = append(s.stages, st)
		for _, u := range updates {
			switch {
			case u.Reduce == "":
				delete(fresh, s.field(u.Target.Index))
			case u.Box.Size().Count() > interpret.MostTerms:
				return algebra.ErrTooManyTerms
			default:
				st.sums, tallies = append(st.sums, u), tallies+1
			}
		}
	}
	s.list()
	if tallies > 0 {
		if err := s.work.Reserve(tallies); err != nil {
			return err
		}
	}
	for _, st := range s.stages { // only now, as ghosts change a level's size
		for _, o := range st.used {
			if f := s.field(o); f != nil {
				if err := f.Allocate(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// newKernel returns an empty one with all the step's operands.
func (s *step[T]) newKernel(name string) graph.Kernel {
	k := graph.Kernel{Name: name, Graph: &s.graph, Shape: s.grid.Geometry().Shape}
	for o, operand := range s.operands {
		described := graph.Operand{Buffers: []int{o}, Padded: s.field(o) != nil}
		for axis, stride := range operand.Layout().Stride {
			described.Varies[axis] = stride != 0
		}
		k.Operands = append(k.Operands, described)
	}
	return k
}

// ghostsFor returns those that a kernel reads and that are not fresh, and makes room for them.
func (s *step[T]) ghostsFor(k *graph.Kernel, fresh map[*mesh.Field[T]]geom.Reach) (needs []mesh.Need[T], err error) {
	reads := graph.Reads(k.Results()...)
	mayWrap := s.grid.Device().Traits().Language == device.CUDA && !schedule.Keeps(k)
	for _, o := range slices.Sorted(maps.Keys(reads)) {
		f, reach := s.field(o), geom.ReachOf(reads[o])
		for axis := range reach.Depth {
			// Along a row, wrapping saves filling ghosts that lie a few words to a cache line.
			// Along the other axes it takes registers, which only a plain shift has to spare.
			if f != nil && mayWrap && (axis == 2 || len(reads[o]) == 1) && s.wraps(axis, reach.Depth[axis]) {
				k.Operands[o].Wraps[axis], reach.Depth[axis] = true, 0
			}
		}
		if have := fresh[f]; f != nil && (have.Depth.Max(reach.Depth) != have.Depth || reach.Corners && !have.Corners) {
			needs, fresh[f] = append(needs, mesh.Need[T]{Field: f, Reach: reach}), reach
			err = errors.Join(err, f.Deepen(reach.Depth))
		}
	}
	return needs, err
}

// wraps reports whether a kernel can take neighbours along an axis from the rank's own other end.
// All ranks agree on it.
func (s *step[T]) wraps(axis, depth int) bool {
	g := s.grid.Geometry()
	n := g.Shape[axis]
	return g.Periodic[axis] && g.Ranks[axis] == 1 && !g.Looped[axis] && depth <= n && (axis < 2 || n%geom.Lanes[T]() == 0)
}

// placeNext lets a next level overwrite the previous one, unless a neighbour or a later update still reads that.
func (s *step[T]) placeNext() []graph.Update {
	renumbered := map[int]int{}
	for _, f := range s.advanced {
		spare, previous := s.number(f.Spare()), s.number(f.Prev())
		first := slices.IndexFunc(s.updates, func(u graph.Update) bool { return u.Sets(spare) })
		needed := geom.ReachOf(graph.Reads(s.updates[first].Value)[previous]).Depth != geom.Vec{}
		for _, u := range s.updates[first+1:] {
			needed = needed || u.Sets(previous) || graph.Has(graph.Load, previous, u.Value)
		}
		if needed {
			s.next = append(s.next, f.Spare())
		} else {
			s.next, renumbered[spare] = append(s.next, f.Prev()), previous
		}
	}
	renumber := s.graph.Substitute(func(leaf graph.Value) graph.Value {
		if to, is := renumbered[leaf.Index]; is && leaf.Op == graph.Load {
			return s.graph.Load(to, 0, graph.Everywhere)
		}
		return leaf
	})
	updates := slices.Clone(s.updates)
	for i, u := range updates {
		updates[i].Value = renumber(u.Value)
		if u.Reduce == "" {
			updates[i].Target = renumber(u.Target)
		}
	}
	return updates
}

// list finds the step's fields, and all that a user's function could use while steps are put off.
func (s *step[T]) list() {
	calls := s.live.Calls
	for o, operand := range s.operands {
		s.watched = append(s.watched, operand.Due())
		if f := s.field(o); f != nil {
			s.fields = append(s.fields, f)
		}
	}
	for _, a := range s.actions {
		_, injects := a.(*injection[T])
		calls = calls || injects
		for _, f := range a.fields() {
			s.fields, s.watched = append(s.fields, f), append(s.watched, f.Due())
		}
	}
	for _, c := range s.cells {
		s.watched = append(s.watched, c.Due())
	}
	if !calls {
		s.watched = nil
	}
	s.interruption = s.interrupt
}
