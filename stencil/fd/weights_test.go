package fd_test

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil/fd"
)

// The figures are those of Devito's documentation (devitocodes/devito, MIT).
func TestWeightsMatchDevito(t *testing.T) {
	for _, c := range []struct {
		derivative, order int
		want              []float64
	}{
		{1, 4, []float64{0, 0.666666667, -0.0833333333}},
		{1, 8, []float64{0, 0.8, -0.2, 0.0380952381, -0.00357142857}},
		{2, 4, []float64{-2.5, 1.33333333, -0.0833333333}},
	} {
		if diff := cmp.Diff(c.want, must.Get(fd.Weights(c.derivative, c.order)), cmpopts.EquateApprox(1e-8, 0)); diff != "" {
			t.Errorf("derivative %d, order %d: %s", c.derivative, c.order, diff)
		}
	}
}

func TestWeightsDifferentiatePolynomialsUpToTheirOrder(t *testing.T) {
	for order := 2; order <= 16; order += 2 {
		weights := must.Get(fd.Weights(2, order))
		for power := 0; power <= order; power += 2 {
			sum, size := 0.0, 0.0
			for k := -order / 2; k <= order/2; k++ {
				term := weights[max(k, -k)] * math.Pow(float64(k), float64(power))
				sum, size = sum+term, size+math.Abs(term)
			}
			if want := map[int]float64{2: 2}[power]; math.Abs(sum-want) > 1e-15*size {
				t.Errorf("order %d gives x^%d the second derivative %v at 0, want %v", order, power, sum, want)
			}
		}
	}
	must.Say(t, must.Err(fd.Weights(2, 18)), "2 to 16")
	must.Say(t, must.Err(fd.Weights(3, 4)), "1 and 2")
}
