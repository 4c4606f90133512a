package lang

import (
	"fmt"
	"math/big"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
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
type sampler func(at geom.Vec) graph.Value

func moved(at geom.Vec, axis, by int) geom.Vec {
	at[axis] += by
	return at
}

// first returns the first derivative along an axis. The weights are for the places nearest, nearest+2 and so on.
func (r *reader) first(f sampler, at geom.Vec, axis int, weights []float64, nearest int) (total graph.Value) {
	for k, w := range weights {
		far := nearest + 2*k
		term := r.Mul(r.Const(w/r.Spacing[axis]), r.Op(graph.Sub, f(moved(at, axis, far)), f(moved(at, axis, -far))))
		if k > 0 {
			term = r.Add(total, term)
		}
		total = term
	}
	return total
}

// second returns the sum of the second derivatives along some axes. It adds the neighbours that share a
// weight before it multiplies: at one distance, those of all the axes with one spacing. The two sides of an
// axis are adjacent in that sum, so that they cancel exactly on an anti-mirrored edge.
func (r *reader) second(f sampler, at geom.Vec, axes []int, weights []float64) graph.Value {
	centre := 0.0
	var spacings []float64
	for _, axis := range axes {
		centre += weights[0] / (r.Spacing[axis] * r.Spacing[axis])
		Place(&spacings, r.Spacing[axis])
	}
	total := r.Mul(r.Const(centre), f(at))
	for k := 1; k < len(weights); k++ {
		for _, h := range spacings {
			var ring []graph.Value
			for _, axis := range axes {
				if r.Spacing[axis] == h {
					ring = append(ring, f(moved(at, axis, -2*k)), f(moved(at, axis, 2*k)))
				}
			}
			total = r.Add(total, r.Mul(r.Const(weights[k]/(h*h)), r.chain(ring)))
		}
	}
	return total
}

// chain adds values from left to right, and fuses none.
func (r *reader) chain(terms []graph.Value) graph.Value {
	total := terms[0]
	for _, term := range terms[1:] {
		total = r.Op(graph.Add, total, term)
	}
	return total
}
