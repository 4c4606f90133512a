package geom

import (
	"reflect"
	"slices"
	"testing"
)

func points(b Box) (all []Vec) {
	for p := range b.Tiles(Vec{1, 1, 1}) {
		all = append(all, p.Lo)
	}
	return all
}

func TestEveryGhostOnEveryMixOfPeriodicAxes(t *testing.T) {
	for _, fewer := range points(Box{Hi: Vec{3, 3, 3}}) {
		for _, periodic := range points(Box{Hi: Vec{2, 2, 2}}) {
			p := &Patch{Partition: Partition{Shape: Vec{4, 7, 3}, Ranks: Vec{3, 3, 3}.Sub(fewer)}}
			for a := range 3 {
				p.Periodic[a] = periodic[a] == 1
			}
			checkPlans(t, p, Reach{Depth: Vec{2, 1, 4}, Corners: true})
			p.Looped = p.Periodic
			checkPlans(t, p, Reach{Depth: Vec{1, 2, 1}})
		}
	}
}

func checkPlans(t *testing.T, p *Patch, reach Reach) {
	t.Helper()
	plans := make([]Plan, p.Ranks.Count())
	unmatched := 0
	for rank := range plans {
		plans[rank] = p.Plan(rank, reach)
		unmatched += len(plans[rank].Sends) - len(plans[rank].Receives)
	}
	if unmatched != 0 {
		t.Fatalf("%+v: %d messages have no receiver", p, unmatched)
	}
	for rank, plan := range plans {
		got := map[Vec][]Vec{} // the global indices that a ghost is given
		for n, m := range append([]Message{{rank, plan.Local}}, plan.Receives...) {
			if n > 0 && !slices.ContainsFunc(plans[m.Peer].Sends, func(s Message) bool { return reflect.DeepEqual(s, Message{rank, m.Pieces}) }) {
				t.Fatalf("%+v: rank %d does not send what %d expects", p, m.Peer, rank)
			}
			for _, piece := range m.Pieces {
				if n > 0 && !plan.Interior.Empty() && !plan.Interior.Grow(reach.Depth).Intersect(piece.Ghosts).Empty() {
					t.Fatalf("%+v: the interior %v of rank %d reaches the message for %v", p, plan.Interior, rank, piece.Ghosts)
				}
				for _, ghost := range points(piece.Ghosts) {
					got[ghost] = append(got[ghost], Translation(p.Owned(m.Peer).Lo).Apply(piece.Map.Apply(ghost)))
				}
			}
		}
		owned := p.Owned(rank)
		for _, at := range points(owned.Grow(reach.Depth)) {
			wrapped, outside, zero := at, 0, false
			for a, n := range p.Shape {
				if at[a] < owned.Lo[a] || at[a] >= owned.Hi[a] {
					outside++
				}
				wrapped[a] = (at[a] + 9*n) % n
				zero = zero || wrapped[a] != at[a] && !p.Periodic[a]
			}
			var want []Vec
			if !zero && (outside == 1 || outside > 1 && reach.Corners) {
				want = []Vec{wrapped}
			}
			if from := got[at.Sub(owned.Lo)]; !slices.Equal(from, want) {
				t.Fatalf("%+v: on rank %d, %v is filled from %v, want %v", p, rank, at, from, want)
			}
		}
	}
}

func TestLoopedWrapsAreOneMessageToTheRankItself(t *testing.T) {
	p := Patch{Partition: Partition{Shape: Vec{8, 8, 8}, Ranks: Vec{1, 1, 1}, Periodic: [3]bool{true, true, true}, Looped: [3]bool{true, true}}}
	plan := p.Plan(0, Reach{Depth: Vec{1, 1, 1}})
	if len(plan.Sends) != 1 || len(plan.Sends[0].Pieces) != 4 || len(plan.Local) != 2 || plan.Interior != (Box{Vec{1, 1, 0}, Vec{7, 7, 8}}) {
		t.Errorf("the plan is %+v", plan)
	}
}
