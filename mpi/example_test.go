package mpi_test

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/mpi"
)

// A whole program, for any number of ranks.
func ExampleMain() {
	mpi.Main(func(world *mpi.Comm) error {
		sum := []int{world.Rank() + 1}
		if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
			return err
		}
		fmt.Println("rank", world.Rank(), "has the sum", sum[0])
		return nil
	})
}

// Each rank fills its left ghost cell from its neighbour on a ring. Without a
// launcher there is one rank, which is its own neighbour.
func ExampleCart_Shift() {
	exchange := func(world *mpi.Comm) error {
		ring, err := world.Cart([]int{world.Size()}, []bool{true})
		if err != nil {
			return err
		}
		left, right, err := ring.Shift(0, 1)
		if err != nil {
			return err
		}
		cells := []float64{0, 1, 2, 3}
		ghost, err := mpi.Irecv(ring.Comm, cells[:1], left, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(mpi.Send(ring.Comm, cells[3:], right, 0), mpi.WaitAll(ghost)); err != nil {
			return err
		}
		fmt.Println(cells)
		return ring.Close()
	}

	world, err := mpi.Init() // a program would call mpi.Main(exchange), which does not return
	if err == nil {
		err = errors.Join(exchange(world), mpi.Finalize())
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output: [3 1 2 3]
}
