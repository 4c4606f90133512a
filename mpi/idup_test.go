package mpi_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
)

func duplicatesAreMadeInTheBackground(t *testing.T, world *mpi.Comm) {
	cart := must(world.Cart([]int{world.Size()}, []bool{true}))
	left, right := ring(world)
	if world.Rank() > 0 { // so that a start that waited for the other ranks would never end
		must(mpi.Recv(world, []int{}, left, 0))
	}
	first, r1, err1 := cart.Idup()
	second, r2, err2 := cart.Idup()
	check(t, errors.Join(err1, err2))
	if right > 0 {
		check(t, mpi.Send(world, []int{}, right, 0))
	}
	check(t, cart.Barrier()) // which comes after both
	for _, err := range []error{first.Barrier(), mpi.Send(first, []int{}, 0, 0), first.Close(), cart.Close()} {
		wantIs(t, err, cuda.ErrBusy)
	}
	check(t, mpi.WaitAll(r2, r1))
	wantText(t, r1.Start(), "cannot be repeated")

	var sends []*mpi.Request
	comms := []*mpi.Comm{cart.Comm, first, second}
	for i, c := range comms {
		sends = append(sends, must(mpi.Isend(c, put(t, onDevice, ramp(i, large)).buf, right, 0)))
	}
	for i, c := range slices.Backward(comms) {
		in := junk(t, onDevice, large)
		must(mpi.Recv(c, in.buf, mpi.AnySource, mpi.AnyTag))
		wantEqual(t, in.values(), ramp(i, large))
	}
	check(t, mpi.WaitAll(sends...))
	around := make([]int, 2)
	check(t, mpi.NeighbourAllgather(second, around, []int{world.Rank()}))
	wantEqual(t, around, []int{left, right})
	check(t, errors.Join(first.Close(), second.Close(), cart.Close()))

	switch {
	case world.Size() == 1:
	case world.Rank() == 0:
		failed, r, err := world.Idup()
		wantIs(t, ended(r, err), mpi.ErrMismatch)
		wantText(t, failed.Barrier(), "has failed")
		check(t, failed.Close())
	default:
		wantIs(t, errOf(world.Dup()), mpi.ErrMismatch)
	}
}

// A library that makes one communicator at a time hangs if ranks enter these calls in different orders.
func goroutinesMakeCommunicatorsAtOnce(t *testing.T, world *mpi.Comm) {
	all := must(world.Group())
	inBackground := func(c *mpi.Comm) (*mpi.Comm, error) {
		twin, r, err := c.Idup()
		return twin, ended(r, err)
	}
	ofGroup := func(c *mpi.Comm) (*mpi.Comm, error) { return c.CreateGroup(all) }
	var wg sync.WaitGroup
	for i, derive := range []func(*mpi.Comm) (*mpi.Comm, error){inBackground, (*mpi.Comm).Dup, ofGroup, inBackground} {
		parent := private(t, world)
		wg.Add(1)
		go func() {
			defer wg.Done()
			for range 3 {
				c := must(derive(parent))
				if sum := must(mpi.AllreduceValue(c, i, mpi.Sum)); sum != i*len(all) {
					t.Errorf("goroutine %d has the sum %d", i, sum)
				}
				must(0, c.Close())
			}
		}()
	}
	wg.Wait()
}
