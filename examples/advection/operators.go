package main

import (
	"slices"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/examples/internal/lagrange"
)

// The faces of an element along an axis.
const low, high = 0, 1

// square is the reference element [-1, 1]^2 with n by n Gauss-Legendre points, of which x varies fastest.
type square struct {
	n      int
	points []float64 // along one axis

	// The corrected flux has the divergence divergence*flux + correction*common. The rows of flux are its x components
	// and then its y components. Those of common are the face points, and hold the component across the face.
	toFaces, divergence, correction mat.Dense
}

func newSquare(degree int) *square {
	n := degree + 1
	points, weights := gauss(n)
	ends := lagrange.Interpolation(points, []float64{-1, 1})

	// These are the slopes of the Radau polynomials, the correction functions that give the discontinuous Galerkin scheme.
	lift := mat.NewDense(n, 2, nil)
	for i, w := range weights {
		lift.SetRow(i, []float64{-ends.At(low, i) / w, ends.At(high, i) / w})
	}

	// The correction acts on the common flux less the element's own, and the latter is folded into the derivative.
	var derivative mat.Dense
	derivative.Mul(lift, ends)
	derivative.Sub(lagrange.Differentiation(points), &derivative)

	s, one := &square{n: n, points: points}, mat.NewDiagDense(n, slices.Repeat([]float64{1}, n))
	s.toFaces.Stack(kronecker(one, ends), kronecker(ends, one))
	s.divergence.Augment(kronecker(one, &derivative), kronecker(&derivative, one))
	s.correction.Augment(kronecker(one, lift), kronecker(lift, one))
	return s
}

// faceRow returns the row of toFaces for the k-th point of the low or high face along an axis.
func (s *square) faceRow(axis, side, k int) int {
	if axis == 0 {
		return 2*k + side
	}
	return (2+side)*s.n + k
}

func gauss(n int) (points, weights []float64) {
	points, weights = make([]float64, n), make([]float64, n)
	quad.Legendre{}.FixedLocations(points, weights, -1, 1)
	return points, weights
}

func kronecker(alongY, alongX mat.Matrix) *mat.Dense {
	var a mat.Dense
	a.Kronecker(alongY, alongX)
	return &a
}
