package main

import (
	"slices"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/examples/internal/lagrange"
)

// reference is the cube [-1, 1]^3 with n Gauss-Legendre points along each axis, and n by n on each face.
// Its correction functions are the Radau polynomials, which give the discontinuous Galerkin scheme.
type reference struct {
	n               int
	points, weights []float64 // along one axis
}

func newReference(degree int) reference {
	n := degree + 1
	r := reference{n, make([]float64, n), make([]float64, n)}
	quad.Legendre{}.FixedLocations(r.points, r.weights, -1, 1)
	if r.points[0] > 0 {
		slices.Reverse(r.points)
	}
	return r
}

func (r reference) inVolume() int { return r.n * r.n * r.n }
func (r reference) onFace() int   { return r.n * r.n }

// outward returns the sign of a face's normal along its axis.
func outward(face int) float64 { return float64(2*faces[face].end - 1) }

// toFaces takes the values in the volume to those on some faces, one after another.
func (r reference) toFaces(list ...int) *mat.Dense {
	var parts []mat.Matrix
	for _, face := range list {
		parts = append(parts, alongAxis(faces[face].axis, lagrange.Interpolation(r.points, []float64{outward(face)})))
	}
	return stacked(parts...)
}

// lift takes a jump in the outward flux on a face to its share of the divergence.
func (r reference) lift(face int) *mat.Dense {
	slopes := mat.DenseCopyOf(lagrange.Interpolation(r.points, []float64{outward(face)}).T())
	slopes.Apply(func(i, _ int, value float64) float64 { return value / r.weights[i] }, slopes)
	return alongAxis(faces[face].axis, slopes)
}

// gradient takes the values in the volume, and below them the jumps on some faces, to the corrected slopes
// along each axis.
func (r reference) gradient(jumping []int) *mat.Dense {
	var slopes []mat.Matrix
	for axis := range 3 {
		parts := []mat.Matrix{alongAxis(axis, lagrange.Differentiation(r.points))}
		for _, face := range jumping {
			lift := r.lift(face)
			if faces[face].axis == axis {
				lift.Scale(outward(face), lift)
			} else {
				lift.Zero()
			}
			parts = append(parts, lift)
		}
		slopes = append(slopes, sideBySide(parts...))
	}
	return stacked(slopes...)
}

// divergence takes the fluxes along each axis in the volume to their share of the corrected divergence.
// The element's own flux on a face, which the correction subtracts, is folded in.
func (r reference) divergence() *mat.Dense {
	var own [3]*mat.Dense
	for axis := range own {
		own[axis] = alongAxis(axis, lagrange.Differentiation(r.points))
	}
	for face, f := range faces {
		correction := product(r.lift(face), r.toFaces(face))
		correction.Scale(outward(face), correction)
		own[f.axis].Sub(own[f.axis], correction)
	}
	return sideBySide(own[0], own[1], own[2])
}

// correction takes the common outward fluxes on all faces to their share.
func (r reference) correction() *mat.Dense {
	var parts []mat.Matrix
	for face := range faces {
		parts = append(parts, r.lift(face))
	}
	return sideBySide(parts...)
}

// volumeWeights returns those of the points in the volume.
func (r reference) volumeWeights() []float64 {
	w := mat.NewVecDense(r.n, r.weights)
	return tensor(w, w, w).RawMatrix().Data
}
