package solve_test

import (
	"fmt"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// benchmarkOnCube times an operator on n³ points. Its rate counts one read and one write of the field.
func benchmarkOnCube[T stencil.Number](b *testing.B, n, elementBytes int, build func(*stencil.Grid) (*linop.Matrix[T], error)) {
	job := testjob.GPU(b)
	if job.Device.Properties().Simulated {
		b.Skip("the simulator gives no timings")
	}
	g := optest.Grid(b, job, []int{n, n, n})
	x, _ := optest.Random[T](b, stencil.Space{g}, 1)
	y, a := must.Get(stencil.NewField[T](g)), must.Get(build(g))
	must.OK(b, a.Apply(y, x), job.Stream.Sync())
	b.SetBytes(int64(2 * n * n * n * elementBytes))
	b.ResetTimer()
	for range b.N {
		must.OK(b, a.Apply(y, x))
	}
	must.OK(b, job.Stream.Sync())
	b.StopTimer()
}

func BenchmarkKroneckerSolve(b *testing.B) {
	for _, n := range []int{128, 131} {
		for _, periodic := range []bool{false, true} {
			b.Run(fmt.Sprintf("%d/periodic=%v", n, periodic), func(b *testing.B) {
				mass := linop.Banded(n, n, 3, 3, periodic, func(i, j int) float64 { // of cubic splines
					return []float64{1, 120, 1191, 2416, 1191, 120, 1}[j-i+3] / 5040
				})
				benchmarkOnCube(b, n, 8, func(g *stencil.Grid) (*linop.Matrix[float64], error) {
					return solve.NewKronecker(g, mass, mass, mass)
				})
			})
		}
	}
}

func BenchmarkFastDiagonalization(b *testing.B) {
	benchmarkOnCube(b, 128, 8, func(g *stencil.Grid) (*linop.Matrix[float64], error) {
		return solve.NewFastDiagonalization(g, randomSeparable[float64](g.Shape(), false))
	})
}

func BenchmarkFFT(b *testing.B) {
	benchmarkOnCube(b, 256, 16, func(g *stencil.Grid) (*linop.Matrix[complex128], error) {
		return solve.NewTransform[complex128](g, solve.FFT, solve.FFT, solve.FFT)
	})
}
