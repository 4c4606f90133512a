package expr

import (
	"fmt"
	"math/big"

	"github.com/halogo/halogo/stencil/internal/geom"
)

// MaxOrder is the highest order of accuracy of a difference.
const MaxOrder = 16

// Weights returns the centred difference for the first or second derivative at
// unit spacing, for the offsets 0 to order/2. Each is the nearest float64 to the exact value.
func Weights(derivative, order int) ([]float64, error) {
	if derivative != 1 && derivative != 2 {
		return nil, fmt.Errorf("there are weights for derivatives 1 and 2, not %d", derivative)
	}
	if order < 2 || order > MaxOrder || order%2 != 0 {
		return nil, fmt.Errorf("the order must be an even number from 2 to %d, not %d", MaxOrder, order)
	}
	// With r = order/2 and b(k) = (-1)^(k+1) r!^2 / ((r-k)! (r+k)!), they are b(k)/k and 2 b(k)/k^2.
	r := int64(order / 2)
	weights := make([]float64, r+1)
	b, centre := big.NewRat(-1, 1), new(big.Rat)
	for k := int64(1); k <= r; k++ {
		b.Mul(b, big.NewRat(k-r-1, r+k))
		w := new(big.Rat).Mul(b, big.NewRat(1, k))
		if derivative == 2 {
			w.Mul(w, big.NewRat(2, k))
			centre.Sub(centre, w).Sub(centre, w)
		}
		weights[k], _ = w.Float64()
	}
	weights[0], _ = centre.Float64()
	return weights, nil
}

func shifted(load *Node, by geom.Vec) *Node {
	return &Node{Op: Load, Operand: load.Operand, Offset: load.Offset.Sub(geom.Vec{}.Sub(by))}
}

// laplace sums the neighbours that share a weight before it multiplies: at one
// distance, those of all the axes with one spacing. The two sides of an axis are
// adjacent in that sum, so that they cancel exactly on an anti-mirrored edge.
func laplace(load *Node, weights, spacing []float64) *Node {
	centre := 0.0
	for _, h := range spacing {
		centre += weights[0] / (h * h)
	}
	total := mul(constant(centre), load)
	for k := 1; k < len(weights); k++ {
		rings := map[float64]*Node{}
		var order []float64
		for i, axis := range geom.Axes(len(spacing)) {
			h := spacing[i]
			if rings[h] == nil {
				rings[h], order = node(Sum), append(order, h)
			}
			var below, above geom.Vec
			below[axis], above[axis] = -k, k
			rings[h].Args = append(rings[h].Args, shifted(load, below), shifted(load, above))
		}
		for _, h := range order {
			total = add(total, mul(constant(weights[k]/(h*h)), rings[h]))
		}
	}
	return total
}
