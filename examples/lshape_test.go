package examples

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// The references are Dauge's. The first mode is singular at the corner, and so converges slowly.
func TestLShape(t *testing.T) {
	want := []float64{1.47562, 3.53403, 9.86960, 9.86960, 11.38948}
	tolerances := []float64{3e-3, 2e-4, 2e-4, 2e-4, 2e-4}
	cudatest.Device(t)
	spareTheSimulator(t)
	for _, ranks := range testenv.Extent([]int{1, 2}, []int{1}) {
		d := drawn(t, "lshape", ranks, "--cells", "4")
		printed, width := strings.NewReader(d.printed), len(d.rows)/len(want)
		for mode, x := range want {
			var got float64
			must.Get(fmt.Fscanf(printed, fmt.Sprint("eigenvalue ", mode+1, ": %g\n"), &got))
			if !(math.Abs(got-x) < tolerances[mode]*x) {
				t.Errorf("on %d ranks eigenvalue %d is %v, want %v", ranks, mode+1, got, x)
			}
			// The magnetic field has the energy of the electric one, which is 1.
			energy := 0.0
			for _, row := range d.rows[mode*width:][:width] {
				energy += floats.Dot(row, row) * 4 / float64(len(row)*len(row))
			}
			if !(math.Abs(energy-1) < 1e-3) {
				t.Errorf("on %d ranks the picture of mode %d has the energy %v", ranks, mode+1, energy)
			}
		}
	}
}
