package mpi_test

import (
	"slices"
	"testing"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

func dupKeepsMessagesApart(t *testing.T, world *mpi.Comm) {
	twin := private(t, world)
	left, right := ring(twin)
	first, second := must(mpi.Isend(world, []int{1}, right, 0)), must(mpi.Isend(twin, []int{2}, right, 0))
	got := make([]int, 2)
	must(mpi.Recv(twin, got[:1], mpi.AnySource, mpi.AnyTag))
	must(mpi.Recv(world, got[1:], left, 0))
	check(t, mpi.WaitAll(first, second))
	wantEqual(t, got, []int{2, 1})
	wantText(t, errOf(pass(t, twin, got[:1], []int{1, 2})), "truncated") // and does not abort the job
}

func cartNeighboursAnswerEachOther(t *testing.T, world *mpi.Comm) {
	checkCart(t, world, []int{world.Size()}, nil)
	checkCart(t, world, []int{1, world.Size()}, []bool{true, true})
}

func gridWithoutAxesHasOneRank(t *testing.T, world *mpi.Comm) {
	line := must(world.Cart([]int{world.Size()}, nil))
	alone := must(line.Sub())
	again := must(alone.Cart(nil, nil))
	for _, point := range []*mpi.Cart{alone, again, must(again.Sub())} {
		sources, dests := point.Neighbours()
		wantEqual(t, slices.Concat(point.Dims(), point.Coords(), sources, dests), nil)
		wantEqual(t, []int{point.Size(), must(point.RankAt())}, []int{1, 0})
		wantEqual(t, must(point.Group()), []int{world.Rank()})
		check(t, point.Close())
	}
	if world.Size() > 1 {
		wantText(t, errOf(world.Cart(nil, nil)), "does not have")
	}
	check(t, line.Close())
}

func TestCartNumbersTheLastAxisFastest(t *testing.T) {
	mpitest.Run(t, 6, func(t *testing.T, world *mpi.Comm) {
		cart := must(world.Cart([]int{2, 3}, nil))
		wantEqual(t, cart.Coords(), [][]int{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 1}, {1, 2}}[world.Rank()])
		check(t, cart.Close())
		checkCart(t, world, []int{2, 3}, []bool{false, true})
		checkCart(t, world, []int{3, 1, 2}, []bool{false, false, true})
	})
}

// checkCart has each rank send its coordinates along each shift.
func checkCart(t *testing.T, world *mpi.Comm, dims []int, periodic []bool) {
	cart := must(world.Cart(dims, periodic))
	wantEqual(t, cart.Dims(), dims)
	own, _ := cart.Transport()
	worlds, _ := world.Transport()
	wantEqual(t, []mpi.Transport{own}, []mpi.Transport{worlds})
	if last := must(cart.Create(must(cart.Group())[cart.Size()-1:])); cart.Rank() == cart.Size()-1 {
		wantEqual(t, must(last.Group()), []int{must(world.Group())[cart.Rank()]})
		check(t, last.Close())
	} else if last != nil {
		t.Errorf("rank %d is in the communicator of the last rank", cart.Rank())
	}
	for axis, n := range dims {
		for _, by := range []int{1, -1, 4} {
			want := cart.Coords()
			if want[axis] -= by; periodic != nil && periodic[axis] {
				want[axis] = (want[axis] + 4*n) % n
			} else if want[axis] < 0 || want[axis] >= n {
				want = nil
			}
			source, dest, err := cart.Shift(axis, by)
			check(t, err)
			send := must(mpi.Isend(cart.Comm, cart.Coords(), dest, 0))
			got := make([]int, len(dims))
			got = got[:must(mpi.Recv(cart.Comm, got, source, 0)).Count]
			check(t, mpi.WaitAll(send))
			if !slices.Equal(got, want) {
				t.Errorf("in %v, %d behind %v on axis %d lies %v, want %v", dims, by, cart.Coords(), axis, got, want)
			}
		}
	}
	_, _, err := cart.Shift(len(dims), 1)
	wantText(t, err, "no axis")
	for rank := range cart.Size() {
		place := cart.Coords()
		check(t, mpi.Bcast(cart.Comm, place, rank))
		wantEqual(t, must(cart.CoordsOf(rank)), place)
		wantEqual(t, []int{must(cart.RankAt(place...))}, []int{rank})
	}
	check(t, cart.Close())
}
