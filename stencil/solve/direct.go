package solve

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/pencil"
	"github.com/halogo/halogo/stencil/linop"
)

// NewKronecker returns the inverse of the Kronecker product of the factors: one square matrix
// an axis, where nil is the identity. They are factorised once, on the host, with partial pivoting.
// A line then costs its length times the factor's bandwidth, also if the entries wrap around.
// A factor that is not finite, or is singular to the precision of T, is an error.
func NewKronecker[T stencil.Number](g *stencil.Grid, factors ...*linop.CSR[T]) (*linop.Matrix[T], error) {
	return alongAxes("NewKronecker", "a Kronecker solver", g, digest(factors), func(shape []int) (steps[T], error) {
		if len(factors) != len(shape) {
			return nil, fmt.Errorf("mismatched spaces: there are %d factors for %d axes", len(factors), len(shape))
		}
		checked, exponent, count := make([]*pencil.Factor, len(shape)), 0, 0
		for axis, m := range factors {
			if m == nil {
				continue
			}
			f, err := pencil.NewFactor((*op.CSR[T])(m), shape[axis])
			if err == nil {
				err = pencil.CheckRegular[T](f)
			}
			if err != nil {
				return nil, fmt.Errorf("the factor of axis %d: %w", axis, err)
			}
			checked[axis], exponent, count = &f, exponent+f.Exponent(), count+1
		}
		// With factors of one size, nothing on the way from the input to the result is larger or smaller than both.
		var list steps[T]
		for axis, f := range checked {
			if f != nil {
				own := exponent / count
				list = append(list, pencil.Solve[T](axis, f.Scaled(own-f.Exponent())))
				exponent, count = exponent-own, count-1
			}
		}
		return list, nil
	})
}

// digest tells lists of factors apart.
func digest[T stencil.Number](factors []*linop.CSR[T]) string {
	var each []any
	for _, m := range factors {
		each = append(each, m) // in a list of pointers, fmt would print the addresses
	}
	return "factors whose checksum is " + op.Checksum(each...)
}

// Separable is a sum of Kronecker products. With stiffnesses K and masses M on two axes, it is
//
//	K[0]⊗M[1] + M[0]⊗K[1] + Shift * M[0]⊗M[1]
//
// and likewise on one or three. A nil factor is the identity.
type Separable[T stencil.Number] struct {
	Stiffness []*linop.CSR[T] // one an axis, Hermitian
	Mass      []*linop.CSR[T] // one an axis, Hermitian and positive definite; or none, for identities
	Shift     T

	// PseudoInverse lets the sum be singular, as that of a pure Neumann or periodic problem is. The part
	// of the input that has no solution is dropped, and the result is orthogonal to the null space under the masses.
	PseudoInverse bool
}

// NewFastDiagonalization returns the inverse of a sum. Each axis's generalised eigenproblem is solved once, on
// the host, in time cubic in its length. An application is two dense products along each axis, and a division.
// If the sum is real and positive definite, an axis that is much the longest takes banded solves instead, in linear
// time.
func NewFastDiagonalization[T stencil.Number](g *stencil.Grid, sum Separable[T]) (*linop.Matrix[T], error) {
	given := fmt.Sprint(digest(sum.Stiffness), digest(sum.Mass), sum.Shift, sum.PseudoInverse)
	return alongAxes("NewFastDiagonalization", "a fast diagonalisation", g, given, func(shape []int) (steps[T], error) {
		if len(sum.Mass) == 0 {
			sum.Mass = make([]*linop.CSR[T], len(shape))
		}
		if len(sum.Stiffness) != len(shape) || len(sum.Mass) != len(shape) {
			return nil, fmt.Errorf("mismatched spaces: there are %d stiffnesses and %d masses for %d axes", len(sum.Stiffness), len(sum.Mass), len(shape))
		}
		if !elem.Finite(sum.Shift) {
			return nil, errors.New("the shift is not finite")
		}
		factors := pencil.Sum{Shift: elem.Complex(sum.Shift), Pseudo: sum.PseudoInverse}
		for axis, n := range shape {
			stiffness, err := pencil.NewFactor((*op.CSR[T])(sum.Stiffness[axis]), n)
			if err != nil {
				return nil, fmt.Errorf("the stiffness of axis %d: %w", axis, err)
			}
			mass, err := pencil.NewFactor((*op.CSR[T])(sum.Mass[axis]), n)
			if err != nil {
				return nil, fmt.Errorf("the mass of axis %d: %w", axis, err)
			}
			factors.Stiffness, factors.Mass = append(factors.Stiffness, stiffness), append(factors.Mass, mass)
		}
		return pencil.Diagonalized[T]((*mesh.Grid)(g), factors)
	})
}
