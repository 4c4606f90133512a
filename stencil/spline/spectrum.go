package spline

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

// spectralBound returns a number a little above the eigenvalues of a product that is symmetric, and whose diagonal is
// about 1. It is rounded up, so that the order of the sums, which depends on the ranks, hardly ever shows.
func spectralBound(factors ...linop.Operator[float64]) (bound float64, err error) {
	product, err := linop.Product(factors...)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, product.Close()) }()
	tridiagonal, err := lanczos(product, 16)
	if err != nil {
		return 0, err
	}
	var eigen mat.EigenSym
	if math.IsNaN(mat.Sum(tridiagonal)) || !eigen.Factorize(tridiagonal, false) {
		return 0, badf("the form's matrix is not finite: scale its weights")
	}
	const margin, unit = 1.08, 1.0 / 16
	values := eigen.Values(nil)
	return math.Ceil(margin*values[len(values)-1]/unit) * unit, nil
}

// lanczos returns the projection of a symmetric operator onto the Krylov space of a random vector, which is
// the same on any ranks.
func lanczos(a *matrix, steps int) (_ *mat.SymDense, err error) {
	space := a.Domain()
	vectors, err := stencil.NewBlock[float64](slices.Repeat(space, 3))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, vectors.Close()) }()
	n := len(space)
	var previous, current, next stencil.Vector[float64] = vectors[:n], vectors[n : 2*n], vectors[2*n:]
	var source rand.PCG
	err = op.VisitPoints(mesh.Cast[mesh.Grid](space), op.Inner[float64](next), mesh.Write, func(n int, x *float64) {
		source.Seed(uint64(n), uint64(n))
		*x = float64(source.Uint64())*0x1p-63 - 1
	})
	if err := mesh.Agree(inner(a).Home().Comm(), err); err != nil {
		return nil, err
	}
	projection := mat.NewSymDense(steps, nil)
	for i := range steps {
		length, err := stencil.Norm(next, 2)
		if err != nil {
			return nil, err
		}
		if length < 0x1p-26 { // the space holds all that the vector reaches
			break
		}
		if i > 0 {
			projection.SetSym(i-1, i, length)
		}
		previous, current, next = current, next, previous
		if err := errors.Join(stencil.Scale(current, 1/length, current), a.Apply(next, current)); err != nil {
			return nil, err
		}
		along, err := stencil.Inner(current, next)
		if err != nil {
			return nil, err
		}
		projection.SetSym(i, i, along)
		if err := errors.Join(stencil.Axpy(next, -along, current), stencil.Axpy(next, -length, previous)); err != nil {
			return nil, err
		}
	}
	return projection, nil
}
