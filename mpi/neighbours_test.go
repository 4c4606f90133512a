package mpi_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/halogo/halogo/mpi"
)

// graph has this rank's edges. Edge i from a source is that source's edge slots[i].
type graph struct{ sources, slots, dests []int }

func neighbourScenarios(c member, g graph, n, round int) []scenario {
	s := script{c.Rank(), c.Size(), n, round}
	in := func(block func(from, slot int) []float64) [][]float64 {
		return tabulate(len(g.sources), func(i int) []float64 {
			if g.sources[i] == mpi.NoRank {
				return blank(n)
			}
			return block(g.sources[i], g.slots[i])
		})
	}
	out := func(block func(from, slot int) []float64) [][]float64 {
		return tabulate(len(g.dests), func(slot int) []float64 { return block(s.me, slot) })
	}
	even := slices.Concat(in(func(from, _ int) []float64 { return s.even(from, 0) })...)
	uneven, counts, starts := spread(in(func(from, _ int) []float64 { return s.uneven(from, 0) }))
	return []scenario{
		{"NeighbourAllgather", s.even(s.me, 0), even, false,
			mpi.NeighbourAllgather[buffer, buffer], mpi.IneighbourAllgather[buffer, buffer], nil},
		{"NeighbourAllgatherv", s.uneven(s.me, 0), uneven, false,
			func(c *mpi.Comm, dst, src buffer) error {
				return mpi.NeighbourAllgatherv(c, mpi.At(dst, starts), counts, src)
			},
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
				return mpi.IneighbourAllgatherv(c, mpi.At(dst, starts), counts, src)
			}, nil},
		{"NeighbourAlltoall", slices.Concat(out(s.even)...), slices.Concat(in(s.even)...), false,
			mpi.NeighbourAlltoall[buffer, buffer], mpi.IneighbourAlltoall[buffer, buffer], nil},
		neighbourAlltoallv.between("NeighbourAlltoallv", in(s.uneven), out(s.uneven), false),
		neighbourAlltoallw.between("NeighbourAlltoallw", in(s.uneven), out(s.uneven)),
	}
}

var neighbourAlltoallv = crossing{
	mpi.NeighbourAlltoallv[buffer, buffer], mpi.IneighbourAlltoallv[buffer, buffer],
	mpi.NeighbourAlltoallvInit[buffer, buffer],
}

func neighboursGetTheirBlocks(t *testing.T, world *mpi.Comm) {
	me, ranks := world.Rank(), world.Size()
	left, right := ring(world)
	try := func(c *mpi.Comm, g graph) {
		sources, dests := c.Neighbours()
		wantEqual(t, sources, g.sources)
		wantEqual(t, dests, g.dests)
		for i, n := range []int{medium, 2} {
			list := func(round int) []scenario { return neighbourScenarios(c, g, n, round) }
			playAll(t, c, places[(me+i+2)%3], places[(me+i+1)%3], list)
		}
		check(t, c.Close())
	}

	// The same rank lies on both sides along the last axis, and on two ranks along the first too.
	const none = mpi.NoRank
	cart := must(world.Cart([]int{ranks, 1, 1}, []bool{true, false, true}))
	ring, twin := must(cart.Sub(0)), must(cart.Dup())
	around := []int{left, right, none, none, me, me}
	wantEqual(t, []int{must(cart.RankAt(me-1, 0, 5)), must(cart.RankAt(me, 1, 0))}, []int{left, none})
	wantText(t, errOf(cart.RankAt(0)), "no place on 3 axes")
	check(t, cart.Close())
	try(twin, graph{around, []int{1, 0, 3, 2, 5, 4}, around})
	try(ring.Comm, graph{around[:2], []int{1, 0}, around[:2]})

	open := []int{me - 1, me + 1}
	for i, rank := range open {
		if rank < 0 || rank == ranks {
			open[i] = none
		}
	}
	try(must(world.Cart([]int{ranks}, nil)).Comm, graph{open, []int{1, 0}, open})

	// Each rank sends twice to the next, and to every lower one. So the degrees differ.
	g := graph{[]int{left, left}, []int{0, 1}, []int{right, right}}
	for rank := range ranks {
		if rank < me {
			g.dests = append(g.dests, rank)
		} else if rank > me {
			g.sources, g.slots = append(g.sources, rank), append(g.slots, 2+me)
		}
	}
	try(must(world.Graph(g.sources, g.dests)), g)
	try(must(world.Graph(nil, nil)), graph{})

	// Two groups, the even ranks and the odd ones, in which each rank names only its destinations.
	others := slices.DeleteFunc(tabulate(ranks, func(i int) int { return i }), func(i int) bool { return i%2 == me%2 })
	try(must(world.GraphTo(others)), graph{others, slices.Repeat([]int{me / 2}, len(others)), others})
	twice := must(world.GraphTo([]int{right, none, right}))
	sources, _ := twice.Neighbours()
	wantEqual(t, sources, []int{left, left})
	check(t, twice.Close())
}

func weightsReachBothEnds(t *testing.T, world *mpi.Comm) {
	me := world.Rank()
	left, right := ring(world)
	want := func(c *mpi.Comm, in, out []int) {
		t.Helper()
		sources, dests := c.Weights()
		wantEqual(t, sources, in)
		wantEqual(t, dests, out)
		wantEqual(t, []int{c.Rank()}, []int{me})
	}
	plain := must(world.GraphTo([]int{right, mpi.NoRank, right}))
	own := []int{10 * me, 7, 10*me + 1}
	weighted := must(plain.WithWeights(own))
	twin := must(weighted.Dup())
	want(plain, nil, nil)
	want(weighted, []int{10 * left, 10*left + 1}, own)
	want(twin, []int{10 * left, 10*left + 1}, own)

	cart := must(world.Cart([]int{world.Size(), 1}, []bool{true, false}))
	own = []int{10*me + 1, 10*me + 2, 3, 4}
	grid := must(cart.WithWeights(own))
	want(grid, []int{10*left + 2, 10*right + 1, 0, 0}, own)

	wantText(t, errOf(world.WithWeights(nil)), "has no neighbours")
	wantText(t, errOf(plain.WithWeights(make([]int, 6))), "6 weights for 3 destinations")
	wantText(t, errOf(plain.WithWeights([]int{1, 1, me - 1})), "include a negative one") // on rank 0 alone
	check(t, errors.Join(plain.Close(), weighted.Close(), twin.Close(), cart.Close(), grid.Close()))
}

func haloLiesInOneBuffer(t *testing.T, world *mpi.Comm) {
	cart := must(world.Cart([]int{world.Size()}, []bool{true}))
	left, right := ring(world)
	for _, where := range places {
		u := put(t, where, slices.Concat(blank(2), ramp(10*world.Rank(), 3), blank(2)))
		widths := []int{2, 2} // so that the blocks that are sent overlap
		ghosts, rims := mpi.At(u.buf, []int{0, 5}), mpi.At(u.buf, []int{2, 3})
		check(t, mpi.NeighbourAlltoallv(cart.Comm, ghosts, widths, rims, widths))
		wantEqual(t, u.values(), slices.Concat(ramp(10*left+1, 2), ramp(10*world.Rank(), 3), ramp(10*right, 2)))
	}
	check(t, cart.Close())
}

func badLayoutsAndGraphsAreErrors(t *testing.T, world *mpi.Comm) {
	cart := must(world.Cart([]int{world.Size()}, []bool{true}))
	c, x, y, ones := cart.Comm, make([]int, 4), make([]int, 4), []int{1, 1}
	_, right := ring(c)
	for _, bad := range []struct {
		err  error
		text string
	}{
		{mpi.NeighbourAlltoall(world, x, y), "has no neighbours"},
		{mpi.NeighbourAlltoall(c, x[:3], y), "in the destination, 3 elements are not 2 blocks"},
		{mpi.NeighbourAlltoallv(c, x, ones, y, []int{1}), "in the source, there are 1 counts for 2 blocks"},
		{mpi.NeighbourAlltoallv(c, x, ones, y, []int{1, -1}), "block 1, of -1 elements"},
		{mpi.NeighbourAlltoallv(c, x, []int{2, 3}, y, ones), "from element 2 on, does not lie in a buffer of 4"},
		{mpi.NeighbourAlltoallv(c, mpi.At(x, nil), ones, y, ones), "0 displacements for 2 blocks"},
		{mpi.NeighbourAlltoallv(c, mpi.At(x, []int{0, 4}), ones, y, ones), "from element 4 on"},
		{mpi.NeighbourAlltoallv(c, mpi.At(x, []int{-1, 0}), ones, y, ones), "from element -1 on"},
		{mpi.NeighbourAlltoallv(c, mpi.At(x, []int{1, 1}), ones, y, ones), "overlap"},
		{mpi.NeighbourAlltoallv(c, x[1:], ones, x, ones), "source and destination overlap"},
		{mpi.NeighbourAlltoallv(c, mpi.At[buffer](nil, ones), ones, y, ones), "is not a slice"},
		{mpi.NeighbourAlltoall(c, mpi.At(x, []int{0, 2}), y), "can have displacements"},
		{mpi.Send(c, mpi.At(x, ones), 0, 0), "can have displacements"},
		{mpi.ReduceScatter(c, x, make([]int, c.Size()), mpi.Sum), "has 4 elements, and its count is 1"},
		{errOf(c.Graph([]int{c.Size()}, nil)), "there is no rank"},
		{errOf(c.GraphTo([]int{-1})), "there is no rank"},
		{errOf(cart.CoordsOf(c.Size())), "there is no rank"},
		{errOf(cart.Sub(1)), "are not some of the 1 axes"},
		{mpi.NeighbourAlltoallw(c, [][]int{x}, [][]int{y, y}), "in the destination, there are 1 blocks for 2 ranks"},
		{mpi.NeighbourAlltoallw(c, [][]int{x, x}, [][]int{y, y}), "overlap"},
		{mpi.NeighbourAlltoallw(c, []buffer{x, nil}, []buffer{nil, 7}), "in the source, block 1: this int is not"},
		{mpi.NeighbourAlltoallw(c, []buffer{nil, mpi.Indexed(x, ones)}, []buffer{y, nil}), "comes twice"},
		{mpi.NeighbourAlltoallw(c, []buffer{x, nil}, []buffer{nil, make([]int32, 4)}), "sent 16 bytes where"},
		{errOf(c.Graph(nil, []int{right})), "lists 1 edges to rank 0, which lists 0 from it"},
	} {
		wantText(t, bad.err, bad.text)
	}
	check(t, errors.Join(c.Barrier(), cart.Close()))
}

func TestDimsAreBalanced(t *testing.T) {
	for _, c := range []struct {
		ranks       int
		given, want []int
	}{
		{1, []int{0, 0}, []int{1, 1}},
		{7, []int{0, 0}, []int{7, 1}},
		{72, []int{0, 0}, []int{9, 8}},
		{12, []int{0, 2, 0}, []int{3, 2, 2}},
		{1024, []int{0, 0, 0}, []int{16, 8, 8}},
		{2197, []int{0, 0, 0}, []int{13, 13, 13}},
		{360, []int{0, 0, 0}, []int{9, 8, 5}},
		{6, []int{2, 3}, []int{2, 3}},
	} {
		wantEqual(t, must(mpi.Dims(c.ranks, c.given...)), c.want)
	}
	for _, bad := range [][]int{{0, 0}, {-4, 0}, {6, 4, 0}, {6, 2}, {6, -2, -3}, {6}, {1 << 40, 0}} {
		wantText(t, errOf(mpi.Dims(bad[0], bad[1:]...)), "no grid of")
	}
}
