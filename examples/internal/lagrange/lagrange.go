// Package lagrange has the matrices of polynomials that are given by their values at some points.
package lagrange

import "gonum.org/v1/gonum/mat"

// Interpolation takes a polynomial's values at some points to those at others.
func Interpolation(from, to []float64) *mat.Dense {
	a := mat.NewDense(len(to), len(from), nil)
	a.Apply(func(i, j int, _ float64) float64 { return cardinal(from, j, j, to[i]) }, a)
	return a
}

// Differentiation takes a polynomial's values at the points to its slopes there.
func Differentiation(points []float64) *mat.Dense {
	a := mat.NewDense(len(points), len(points), nil)
	a.Apply(func(i, j int, _ float64) (slope float64) {
		for k := range points {
			if k != j {
				slope += cardinal(points, j, k, points[i]) / (points[j] - points[k])
			}
		}
		return slope
	}, a)
	return a
}

// cardinal evaluates the polynomial that is 1 at point j and 0 at all others but the one to skip.
func cardinal(points []float64, j, skip int, x float64) float64 {
	value := 1.0
	for k, p := range points {
		if k != j && k != skip {
			value *= (x - p) / (points[j] - p)
		}
	}
	return value
}
