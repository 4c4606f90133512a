package fd

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/interpret"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// build arranges the stages, and gives the fields their ghosts and their levels. It is local.
// If it may hoist, the ghosts of what no step changes are left to [fixedGhosts].
func (s *step[T]) build(hoist bool) error {
	fresh := map[mesh.Level]geom.Reach{} // ghosts that an earlier stage has filled, of what is still unchanged
	var fixed []mesh.Reading
	tallies := 0
	stages := schedule.Stages(s.placeNext())
	for n, updates := range stages {
		k, needs, err := s.withGhosts(updates, slices.Concat(stages[n+1:]...), fresh)
		if err != nil {
			return err
		}
		needs = slices.DeleteFunc(needs, func(need mesh.Reading) bool {
			hoists := hoist && !s.changes(need.Level)
			if hoists {
				fixed = append(fixed, need)
			}
			return hoists
		})
		st := s.newStage(k, s.operands, updates[0].Box, needs)
		s.stages = append(s.stages, st)
		for _, u := range updates {
			switch {
			case u.Reduce == "":
				delete(fresh, s.field(u.Target.Index))
			case u.Box.Size().Count() > interpret.MostTerms:
				return algebra.ErrTooManyTerms
			default:
				st.Sums, tallies = append(st.Sums, u), tallies+1
			}
		}
	}
	s.list()
	s.fixed, s.images = newFixedGhosts(s.grid, fixed), mesh.NewExchanges(s.grid, s.imagesSet())
	if tallies > 0 {
		if err := s.work.Reserve(tallies); err != nil {
			return err
		}
	}
	for _, st := range s.stages { // only now, as ghosts change a level's size
		for _, o := range st.Used {
			if f := s.field(o); f != nil {
				if err := f.Allocate(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *step[T]) newStage(k *graph.Kernel, operands []mesh.Operand, box geom.Box, needs []mesh.Reading) *stage.Stage {
	st := stage.New(s.grid, k, operands, box, needs)
	st.Work, st.Cells = s.work, s.places()
	return st
}

// newKernel returns an empty one with all the step's operands.
func (s *step[T]) newKernel(name string) graph.Kernel {
	k := graph.Kernel{Name: name, Graph: &s.graph, Shape: s.grid.Geometry().Shape}
	for o, operand := range s.operands {
		described := graph.Operand{Buffers: []int{o}, Padded: s.field(o) != nil}
		if _, is := operand.(*mesh.Field[complex128]); is {
			described.Complex, described.Step, described.Padded = true, 1, false
		}
		for axis, stride := range operand.Layout().Stride {
			described.Varies[axis] = stride != 0
		}
		k.Operands = append(k.Operands, described)
	}
	return k
}

// placeNext lets a next level overwrite the previous one, unless a neighbour or a later update still reads that.
func (s *step[T]) placeNext() []graph.Update {
	renumbered, groups := map[int]int{}, graph.Groups(s.updates)
	for _, f := range s.advanced {
		spare, previous := s.number(f.Sibling(mesh.Spare)), s.number(f.Sibling(mesh.Previous))
		sets := func(u graph.Update) bool { return u.Sets(spare) }
		first := slices.IndexFunc(groups, func(group []graph.Update) bool { return slices.ContainsFunc(group, sets) })
		needed := slices.ContainsFunc(groups[first], func(u graph.Update) bool { return u.Ghosts()[previous] || u.Sets(previous) })
		for _, u := range slices.Concat(groups[first+1:]...) {
			needed = needed || u.Sets(previous) || graph.Has(graph.Load, previous, u.Value)
		}
		if needed {
			s.next = append(s.next, s.field(spare))
		} else {
			s.next, renumbered[spare] = append(s.next, s.field(previous)), previous
		}
	}
	renumber := s.graph.Substitute(func(leaf graph.Value) graph.Value {
		if to, is := renumbered[leaf.Index]; is && leaf.Op == graph.Load {
			return s.graph.Load(to, leaf.Part, graph.Everywhere)
		}
		return leaf
	})
	updates := slices.Clone(s.updates)
	for i, u := range updates {
		updates[i].Value, updates[i].Images = renumber(u.Value), nil
		for _, o := range u.Images {
			updates[i].Images = append(updates[i].Images, renumber(s.graph.Load(o, 0, graph.Everywhere)).Index)
		}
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
		_, tows := a.(*towing[T])
		calls = calls || injects || tows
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
