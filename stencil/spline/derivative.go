package spline

import (
	"fmt"

	"github.com/halogo/halogo/stencil/linop"
)

// Derivative returns the matrix that takes a function's coefficients to those of its derivative:
//
//	H1 to Hcurl   the gradient, which on one axis goes to L2 as well
//	Hcurl to Hdiv the curl, on three axes
//	Hcurl to L2   the scalar curl, on two
//	H1 to Hdiv    the vector curl (df/dy, -df/dx), on two
//	Hdiv to L2    the divergence
//
// Its entries are 1 and -1 under any mapping. The rows and columns of fixed coefficients are zero. [linop.Transpose] gives its transpose.
// On a joined domain it stands between the spaces' projectors: see [Space.Projector].
func Derivative(codomain, domain *Space) (*linop.Matrix[float64], error) {
	if err := checkPair(codomain, domain); err != nil {
		return nil, wrap("Derivative", err)
	}
	of := derivative
	if domain.joined() {
		of = joinedDerivative
	}
	m, err := of(codomain, domain)
	return m, wrap("Derivative", err)
}

func derivative(codomain, domain *Space) (*matrix, error) {
	entry := pattern(codomain.kind, domain.kind, domain.domain.axes())
	if entry == nil {
		return nil, fmt.Errorf("in %d-D none leads from %v to %v", domain.domain.axes(), domain.kind, codomain.kind)
	}
	return blocks(len(codomain.components), len(domain.components), func(i, j int) (*matrix, error) {
		axis, sign := entry(i, j)
		if sign == 0 {
			return nil, nil
		}
		return difference(codomain.components[i], domain.components[j], axis, sign)
	})
}

// pattern returns what tells the axis and the sign with which component j enters component i, or nil.
func pattern(to, from Kind, axes int) func(i, j int) (axis, sign int) {
	switch {
	case from == H1 && (to == Hcurl || to == L2 && axes == 1):
		return func(i, _ int) (int, int) { return i, 1 }
	case from == Hdiv && to == L2:
		return func(_, j int) (int, int) { return j, 1 }
	case from == H1 && to == Hdiv && axes == 2:
		return func(i, _ int) (int, int) { return 1 - i, 1 - 2*i }
	case from == Hcurl && to == L2 && axes == 2:
		return func(_, j int) (int, int) { return 1 - j, 2*j - 1 }
	case from == Hcurl && to == Hdiv && axes == 3:
		return func(i, j int) (int, int) { return 3 - i - j, [3]int{0, -1, 1}[(j-i+3)%3] }
	}
	return nil
}

func difference(to, from *component, along, sign int) (*matrix, error) {
	factors := make([]*linop.CSR[float64], len(to.bases))
	for axis := range factors {
		if axis != along && to.fixed[axis] == [2]int{} && from.fixed[axis] == [2]int{} {
			continue
		}
		weights := []float64{1}
		if axis == along {
			weights = []float64{float64(-sign), float64(sign)}
		}
		rows, columns := to.bases[axis], from.bases[axis]
		factors[axis] = linop.Banded(rows.Len(), columns.Len(), 0, len(weights)-1, rows.Periodic(), func(i, j int) float64 {
			if !to.free(axis, i) || !from.free(axis, j) {
				return 0
			}
			return weights[j-i]
		})
	}
	return linop.NewKronecker(to.grid, from.grid, factors...)
}
