package pencil

import (
	"errors"
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/cmplxs"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Modes solves stiffness * v = value * mass * v. The vectors are orthonormal under the mass.
type Modes struct {
	values  []float64
	vectors [][]complex128
}

// newModes checks that, to the precision of T, both factors are Hermitian and the mass is positive definite.
func newModes[T mesh.Number](stiffness, mass Factor) (Modes, error) {
	n, size := mass.n, mass.n
	for _, e := range slices.Concat(stiffness.entries, mass.entries) {
		if imag(e.Value) != 0 {
			size = 2 * n
		}
	}
	k, err := stiffness.symmetric(size, elem.Epsilon[T]())
	if err != nil {
		return Modes{}, fmt.Errorf("the stiffness %w", err)
	}
	m, err := mass.symmetric(size, elem.Epsilon[T]())
	if err != nil {
		return Modes{}, fmt.Errorf("the mass %w", err)
	}
	u, ok := lapack64.Potrf(mat.NewSymDense(size, m.Data).RawSymmetric())
	if !ok {
		return Modes{}, errors.New("the mass is not positive definite")
	}
	if err := CheckRegular[T](mass); err != nil {
		return Modes{}, fmt.Errorf("the mass is not positive definite: %w", err)
	}

	// With mass = U'U, the ordinary problem of inv(U') * stiffness * inv(U) has the vectors U*v.
	blas64.Trsm(blas.Left, blas.Trans, 1, u, k)
	blas64.Trsm(blas.Right, blas.NoTrans, 1, u, k)
	var eigen mat.EigenSym
	if !elem.Finite(k.Data...) || !eigen.Factorize(mat.NewSymDense(size, k.Data), true) {
		return Modes{}, errors.New("the eigenvalues overflow or do not converge: scale the factors")
	}
	var v mat.Dense
	eigen.VectorsTo(&v)
	weighted := mat.DenseCopyOf(&v) // becomes mass * v
	blas64.Trsm(blas.Left, blas.NoTrans, 1, u, v.RawMatrix())
	modes := Modes{eigen.Values(nil), columns(&v, n)}
	if size > n {
		blas64.Trmm(blas.Left, blas.Trans, 1, u, weighted.RawMatrix())
		modes = modes.independent(columns(weighted, n))
	}
	return modes, nil
}

// symmetric returns a Hermitian factor as a real matrix. Gonum has no complex
// eigensolver, so at twice the size, A+iB becomes [A -B; B A].
func (f Factor) symmetric(size int, epsilon float64) (blas64.General, error) {
	n, largest := f.n, slices.Max(f.largest())
	dense := mat.NewCDense(n, n, nil)
	for _, e := range f.entries {
		dense.Set(e.Row, e.Column, e.Value)
	}
	out := mat.NewDense(size, size, nil)
	for i := range n {
		for j := range n {
			a, b := dense.At(i, j), cmplx.Conj(dense.At(j, i))
			if cmplx.Abs(a-b) > 64*epsilon*largest {
				return blas64.General{}, fmt.Errorf("is not Hermitian: entry (%d, %d) is %v, and entry (%d, %d) is %v", i, j, a, j, i, dense.At(j, i))
			}
			mean := a/2 + b/2
			out.Set(i, j, real(mean))
			if size > n {
				out.Set(n+i, n+j, real(mean))
				out.Set(n+i, j, imag(mean))
				out.Set(i, n+j, -imag(mean))
			}
		}
	}
	return out.RawMatrix(), nil
}

// columns returns vectors of n points, whose imaginary parts are in the rows from n on.
func columns(m *mat.Dense, n int) [][]complex128 {
	size, _ := m.Dims()
	vectors := make([][]complex128, size)
	for j := range vectors {
		vectors[j] = make([]complex128, n)
		for i := range size {
			vectors[j][i%n] += [2]complex128{1, 1i}[i/n] * complex(m.At(i, j), 0)
		}
	}
	return vectors
}

// independent halves the modes of a doubled problem, which has both v and i*v, in any mixture where values repeat.
// It is Gram-Schmidt with the longest remainder first. Modes of different values are orthogonal already, and so do not mix.
func (m Modes) independent(weighted [][]complex128) (half Modes) {
	for range len(m.values) / 2 {
		best, longest := 0, 0.0
		for j, v := range m.vectors {
			if squared := real(cmplxs.Dot(weighted[j], v)); squared > longest {
				best, longest = j, squared
			}
		}
		v, w := slices.Clone(m.vectors[best]), slices.Clone(weighted[best])
		cmplxs.ScaleReal(1/math.Sqrt(longest), v)
		cmplxs.ScaleReal(1/math.Sqrt(longest), w)
		half.values, half.vectors = append(half.values, m.values[best]), append(half.vectors, v)
		for j := range m.vectors {
			overlap := cmplxs.Dot(w, m.vectors[j])
			cmplxs.AddScaled(m.vectors[j], -overlap, v)
			cmplxs.AddScaled(weighted[j], -overlap, w)
		}
	}
	return half
}
