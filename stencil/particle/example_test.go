package particle_test

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/particle"
)

// Four particles drift along a periodic line, and then share their charge among the points around them.
func Example() {
	bind.Main(func(job *bind.Job) error {
		grid, err := stencil.NewGrid(job, []int{4}, stencil.Periodic(0))
		if err != nil {
			return err
		}
		rho, err1 := stencil.NewField[float64](grid)
		ions, err2 := particle.New(grid, particle.Scalars("speed"))
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		err = errors.Join(
			ions.Add(4, "x = id; speed = id/4", nil),
			ions.Push("x += dt*speed", particle.Names{"dt": 2}),
			ions.Deposit(rho, "v", nil))
		values, err1 := rho.Gather(grid.Bounds())
		fmt.Println(values)
		return errors.Join(err, err1, grid.Close())
	})
	// Output: [1.5 1 0.5 1]
}
