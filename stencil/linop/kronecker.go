package linop

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/kron"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// NewKronecker returns the Kronecker product of one factor for each axis, of which a nil one is the identity.
// A factor has all its rows, on every rank, and may be rectangular. The grids must arrange their ranks alike.
//
// Each row of a factor costs as much as the widest, from its first entry to its last. Along
// a periodic axis of the domain, that may be the way round the end.
func NewKronecker[T stencil.Number](codomain, domain *stencil.Grid, factors ...*CSR[T]) (*Matrix[T], error) {
	return made[T]("NewKronecker")(kron.New((*mesh.Grid)(codomain), (*mesh.Grid)(domain), innerTerms(factors)))
}

// NewKroneckerSum returns a sum of products, each with its factors as for [NewKronecker]. One exchange of ghosts serves all.
func NewKroneckerSum[T stencil.Number](codomain, domain *stencil.Grid, terms ...[]*CSR[T]) (*Matrix[T], error) {
	return made[T]("NewKroneckerSum")(kron.New((*mesh.Grid)(codomain), (*mesh.Grid)(domain), innerTerms(terms...)))
}

func innerTerms[T stencil.Number](terms ...[]*CSR[T]) [][]*op.CSR[T] {
	inner := make([][]*op.CSR[T], len(terms))
	for n, factors := range terms {
		inner[n] = mesh.Cast[op.CSR[T]](factors)
	}
	return inner
}
