package linop

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Inside shows the tests an operator's inner face.
func Inside[T stencil.Number](a Operator[T]) (*op.Matrix[T], error) { return inside(a) }
