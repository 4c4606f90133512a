package expr

import (
	"fmt"
	"math/big"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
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

// staggeredWeights returns the first derivative from the offsets ±1/2 to ±(order-1)/2, for the positive ones.
// With x the odd numbers, weight k is the product over the others of x²/(x² - x[k]²), divided by x[k].
func staggeredWeights(order int) []float64 {
	weights := make([]float64, order/2)
	for k := range weights {
		own := int64(2*k + 1)
		w := big.NewRat(1, own)
		for x := int64(1); x < int64(order); x += 2 {
			if x != own {
				w.Mul(w, big.NewRat(x*x, x*x-own*own))
			}
		}
		weights[k], _ = w.Float64()
	}
	return weights
}

// sampler returns an expression's value at a place, which counts half cells from the point.
type sampler func(at geom.Vec) *Node

func moved(at geom.Vec, axis, by int) geom.Vec {
	at[axis] += by
	return at
}

// first returns the first derivative along an axis. The weights are for the places nearest, nearest+2 and so on.
func first(f sampler, at geom.Vec, axis int, weights []float64, nearest int, h float64) (total *Node) {
	for k, w := range weights {
		far := nearest + 2*k
		term := mul(constant(w/h), node(Sub, f(moved(at, axis, far)), f(moved(at, axis, -far))))
		if total == nil {
			total = term
		} else {
			total = add(total, term)
		}
	}
	return total
}

// second returns the sum of the second derivatives along some axes. It adds the neighbours that share a
// weight before it multiplies: at one distance, those of all the axes with one spacing. The two sides of an
// axis are adjacent in that sum, so that they cancel exactly on an anti-mirrored edge.
func second(f sampler, at geom.Vec, axes []int, weights []float64, spacing [3]float64) *Node {
	centre := 0.0
	for _, axis := range axes {
		centre += weights[0] / (spacing[axis] * spacing[axis])
	}
	total := mul(constant(centre), f(at))
	for k := 1; k < len(weights); k++ {
		rings := map[float64]*Node{}
		var order []float64
		for _, axis := range axes {
			h := spacing[axis]
			if rings[h] == nil {
				rings[h], order = node(Sum), append(order, h)
			}
			rings[h].Args = append(rings[h].Args, f(moved(at, axis, -2*k)), f(moved(at, axis, 2*k)))
		}
		for _, h := range order {
			total = add(total, mul(constant(weights[k]/(h*h)), rings[h]))
		}
	}
	return total
}
