package mpi_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/halogo/halogo/mpi"
)

func TestGroupsAreOrderedSets(t *testing.T) {
	g, h := mpi.Group{4, 1, 7, 2}, mpi.Group{2, 9, 4}
	wantEqual(t, g.Union(h), []int{4, 1, 7, 2, 9})
	wantEqual(t, g.Intersection(h), []int{4, 2})
	wantEqual(t, g.Difference(h), []int{1, 7})
	wantEqual(t, must(g.Include(3, 0)), []int{2, 4})
	wantEqual(t, must(g.Exclude(3, 0)), []int{1, 7})
	wantEqual(t, []int{h.Rank(g[0]), h.Rank(g[1]), h.Rank(mpi.NoRank)}, []int{2, mpi.NoRank, mpi.NoRank})
	for _, same := range []mpi.Group{g, g.Union(nil), mpi.Group(nil).Union(g), g.Intersection(g), must(g.Exclude())} {
		wantEqual(t, same, []int{4, 1, 7, 2})
	}
	for _, empty := range []mpi.Group{g.Intersection(nil), g.Difference(g), must(g.Include())} {
		wantEqual(t, empty, nil)
	}
	wantText(t, errOf(g.Include(4)), "no rank 4 among 4")
	wantText(t, errOf(g.Exclude(-1)), "no rank -1")
	wantText(t, errOf(g.Include(1, 1)), "twice")
}

func groupsMakeCommunicators(t *testing.T, world *mpi.Comm) {
	all := must(world.Group())
	wantEqual(t, all, tabulate(world.Size(), func(i int) int { return i }))
	slices.Reverse(all)
	backwards := must(world.Create(all))
	wantEqual(t, must(backwards.Group()), all)

	rest := must(all.Exclude(0))
	part := must(backwards.Create(rest))
	wantEqual(t, []int{part.Rank()}, []int{rest.Rank(world.Rank())})
	if part != nil {
		members := make([]int, part.Size())
		check(t, mpi.Allgather(part, members, []int{world.Rank()}))
		wantEqual(t, members, rest)
		wantEqual(t, must(part.Group()), rest)
		wantText(t, errOf(part.Create(all)), "is not in the communicator")
		check(t, part.Close())
	}
	wantText(t, errOf(world.Create(mpi.Group{0, 0})), "twice")
	if world.Size() > 1 {
		wantIs(t, errOf(world.Create(mpi.Group{world.Rank()})), mpi.ErrMismatch)
	}
	check(t, backwards.Close())
	wantText(t, errOf(backwards.Group()), "use after Close")
}

// wantMembers asks the ranks themselves, as well as Group.
func wantMembers(t *testing.T, world, c *mpi.Comm, want mpi.Group) {
	t.Helper()
	members := make([]int, c.Size())
	check(t, mpi.Allgather(c, members, []int{world.Rank()}))
	wantEqual(t, members, want)
	wantEqual(t, must(c.Group()), want)
}

func groupNeedsNoOtherRank(t *testing.T, world *mpi.Comm) {
	me, all := world.Rank(), must(world.Group())
	slices.Reverse(all)
	parent := must(world.Split(0, -me))
	wildcard := must(mpi.Irecv(parent, make([]int, 100), mpi.AnySource, mpi.AnyTag))

	// Each rank in turn is left out, and waits for a message that follows the others' call.
	for _, absent := range all {
		g := all.Difference(mpi.Group{absent})
		if me == absent {
			for _, member := range g {
				must(mpi.Recv(world, []int{}, member, 0))
			}
			wantEqual(t, []*mpi.Comm{must(parent.CreateGroup(g))}, []*mpi.Comm{nil})
			continue
		}
		part := must(parent.CreateGroup(g))
		wantMembers(t, world, part, g)
		check(t, errors.Join(part.Close(), mpi.Send(world, []int{}, absent, 0)))
	}
	check(t, wildcard.Cancel())
	if !must(wildcard.Wait()).Cancelled {
		t.Error("a wildcard took a message of CreateGroup")
	}

	wantText(t, errOf(parent.CreateGroup(mpi.Group{me, me})), "twice")
	wantText(t, errOf(parent.CreateGroup(mpi.Group{me, -1})), "is not in the communicator")
	if world.Size() > 1 {
		rotated := slices.Concat(all[me:], all[:me])
		wantIs(t, errOf(parent.CreateGroup(rotated)), mpi.ErrMismatch)
	}
	whole := must(parent.CreateGroup(all))
	wantMembers(t, world, whole, all)
	check(t, errors.Join(whole.Close(), parent.Close()))
}
