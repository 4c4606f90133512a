package fd_test

import (
	"fmt"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// Heat spreads from a point. The program is the same for any number of ranks, on GPUs or without.
func Example() {
	bind.Main(func(job *bind.Job) error {
		grid, err := stencil.NewGrid(job, []int{7})
		if err != nil {
			return err
		}
		u, err := stencil.NewField[float64](grid)
		if err != nil {
			return err
		}
		if err := u.Set(grid.Bounds(), []float64{0, 0, 0, 16, 0, 0, 0}); err != nil {
			return err
		}
		step, err := fd.Compile(grid, "next(u) = u + laplace(u, 2)/4", fd.Names{"u": u})
		for n := 0; n < 2 && err == nil; n++ {
			err = step.Run()
		}
		if err != nil {
			return err
		}
		values, err := u.Gather(grid.Bounds())
		if job.World.Rank() == 0 {
			fmt.Println(values) // [0 1 4 6 4 1 0]
		}
		return err
	})
}

func ExampleWeights() {
	fmt.Println(fd.Weights(2, 2))
	// Output: [-2 1] <nil>
}
