package solve_test

import (
	"fmt"
	"log"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// Poisson's equation -Δu = 16 on three by three points, with u = 0 around them.
func ExampleNewFastDiagonalization() {
	poisson := func(job *bind.Job) error {
		grid, err := stencil.NewGrid(job, []int{3, 3})
		if err != nil {
			return err
		}
		second := linop.Banded(3, 3, 1, 1, false, func(i, j int) float64 { return []float64{-1, 2, -1}[j-i+1] })
		inverse, err := solve.NewFastDiagonalization(grid, solve.Separable[float64]{Stiffness: []*linop.CSR[float64]{second, second}})
		if err != nil {
			return err
		}
		fields, err := stencil.NewBlock[float64](stencil.Space{grid, grid})
		if err != nil {
			return err
		}
		u, f := fields[0], fields[1]
		if err := stencil.SetAll(f, 16); err != nil {
			return err
		}
		if err := inverse.Apply(u, f); err != nil {
			return err
		}
		values, err := u.Gather(grid.Bounds())
		if err != nil {
			return err
		}
		fmt.Printf("%.1f\n", values)
		return grid.Close()
	}

	// A program would call bind.Main(poisson), which adds the GPU and never returns.
	world, err := mpi.Init()
	if err == nil {
		err = poisson(&bind.Job{World: world})
	}
	if err == nil {
		err = mpi.Finalize()
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output: [11.0 14.0 11.0 14.0 18.0 14.0 11.0 14.0 11.0]
}
