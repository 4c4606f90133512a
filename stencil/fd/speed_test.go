package fd_test

import (
	"testing"

	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func BenchmarkRegionsOnCPU(b *testing.B) {
	const n, heat = 1000, " = u + laplace(u, 2)/8"
	b.Setenv(node.ExecutorEnv, "compiled")
	for _, c := range [][2]string{
		{"whole", "next(u)" + heat},
		{"interior", "next(u)[interior]" + heat},
		{"whole-and-row", "next(u)" + heat + "; next(u)[row] = at(u, 1, 0)"},
		{"row-of-next", "next(u)[row] = at(u, 1, 0)"},
		{"row-in-place", "u[row] = 1"},
	} {
		b.Run(c[0], func(b *testing.B) {
			grid := must.Get(stencil.NewGrid(testjob.CPU(b), []int{n, n}))
			defer func() { must.OK(b, grid.Close()) }()
			u := must.Get(stencil.NewField[float64](grid))
			step := must.Get(fd.Compile(grid, c[1], fd.Names{
				"u":        u,
				"interior": stencil.Box{Lo: []int{1, 1}, Hi: []int{n - 1, n - 1}},
				"row":      stencil.Box{Lo: []int{0, 0}, Hi: []int{1, n}},
			}))
			must.OK(b, stencil.SetAll(u, 1), step.Repeat(2))
			for b.Loop() {
				must.OK(b, step.Run())
			}
		})
	}
}
