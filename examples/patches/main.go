// Patches solves a Poisson problem on a rectangle, and again on two patches that interface matrices join.
package main

import (
	"context"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// The rectangle has nx by ny points. The first patch has those with x < cut.
const nx, ny, cut = 28, 18, 12

// The second patch lies turned by a quarter: its axis 0 runs against y, and its axis 1 along x.
func turned(i []int) []int { return []int{cut + i[1], ny - 1 - i[0]} }

func load(i []int) float64 { return math.Sin(0.3*float64(i[0])) + 0.1*float64(i[1]) }

func main() {
	bind.Main(func(job *bind.Job) error {
		whole := must(stencil.NewGrid(job, []int{nx, ny}))
		first := must(stencil.NewGrid(job, []int{cut, ny}))
		second := must(stencil.NewGrid(job, []int{ny, nx - cut}))
		u := solution(laplacian(whole), load)

		// A point at the cut has one neighbour in the other patch.
		coupling := must(linop.NewInterface(
			linop.Side{Grid: first, Axis: 0, High: true, Layers: 1},
			linop.Side{Grid: second, Axis: 1, Layers: 1},
			stencil.Orientation{Flip: []int{1}}, linop.Band{Pads: []int{0}},
			func(_, _ []int) float64 { return -1 }))
		a := must(linop.NewBlock([][]linop.Operator[float64]{
			{laplacian(first), coupling},
			{must(linop.Transpose(coupling)), laplacian(second)},
		}))
		v := solution(a, load, func(i []int) float64 { return load(turned(i)) })

		if job.World.Rank() == 0 {
			largest, difference := 0.0, 0.0
			for n, value := range u[0] {
				largest = max(largest, math.Abs(value))
				if n < len(v[0]) {
					difference = max(difference, math.Abs(v[0][n]-value))
				}
			}
			for n, i := range second.Bounds().Points() {
				at := turned(i)
				difference = max(difference, math.Abs(v[1][n]-u[0][at[0]*ny+at[1]]))
			}
			fmt.Printf("patches: the largest value is %.6f, and the solutions differ by %.1e\n", largest, difference)
		}
		return nil
	})
}

// laplacian returns the negative five-point one, with zeros beyond the grid.
func laplacian(g *stencil.Grid) linop.Operator[float64] {
	return must(linop.NewConstant(g, g, []int{1}, []float64{0, -1, 0, -1, 4, -1, 0, -1, 0}))
}

// solution solves with one load for each patch, and returns each patch's values on rank 0.
func solution(a linop.Operator[float64], loads ...func([]int) float64) (values [][]float64) {
	x, b := must(stencil.NewBlock[float64](a.Domain())), must(stencil.NewBlock[float64](a.Codomain()))
	for patch, f := range b {
		if err := f.Fill(loads[patch]); err != nil {
			panic(err)
		}
	}
	must(must(solve.New(solve.CG, a, solve.Tolerance(1e-12, 0))).Solve(context.Background(), x, b))
	for _, f := range x {
		values = append(values, must(f.Gather(f.Grid().Bounds())))
	}
	return values
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
