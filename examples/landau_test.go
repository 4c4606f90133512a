package examples

import (
	"fmt"
	"math"
	"testing"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// The references are the least damped root of the dispersion relation at k = 0.5.
func TestLandau(t *testing.T) {
	simulated := cudatest.Device(t).Properties().Simulated
	spareTheSimulator(t)
	for _, ranks := range testenv.Extent([]int{1, 4}, []int{1}) {
		if ranks > 1 && simulated { // on which the solver's sums over the ranks take minutes
			t.Setenv("HALOGO_DEVICE", "cpu")
		}
		var rate, frequency, drift float64
		const format = "the rate is %g and the frequency %g; the charge is kept to %g"
		must.Get(fmt.Sscanf(drawn(t, "landau", ranks, "--beams", "64").printed, format, &rate, &frequency, &drift))
		if !(math.Abs(rate/-0.1533-1) < 0.02 && math.Abs(frequency/1.4156-1) < 0.01 && drift < 1e-14) {
			t.Errorf("on %d ranks "+format, ranks, rate, frequency, drift)
		}
	}
}
