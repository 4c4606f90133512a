package fd

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// SourcesAt returns sources in u with the weights of receivers.
func SourcesAt[T stencil.Real](u *stencil.Field[T], r *Receivers[T]) (*Sources[T], error) {
	return sourcesFrom((*mesh.Field[T])(u), nil, r.weights)
}

// ReceiversAt returns receivers in u with the weights of sources.
func ReceiversAt[T stencil.Real](u *stencil.Field[T], s *Sources[T]) (*Receivers[T], error) {
	return receiversFrom((*mesh.Field[T])(u), s.weights)
}
