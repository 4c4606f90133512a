package solve

import (
	"reflect"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

var wrap = api.Wrapper("solve")

// inside returns an operator's inner face, which stays the caller's to close. It is local.
// A user's type that embeds one of the library's may have its own Apply, and so is foreign.
func inside[T stencil.Number](a linop.Operator[T]) (*op.Matrix[T], error) {
	switch a := a.(type) {
	case *linop.Matrix[T]:
		return (*op.Matrix[T])(a).Given()
	case *linop.Stencil[T]:
		return (*op.Matrix[T])(a).Given()
	}
	return op.Foreign[T, stencil.Block[T]](a)
}

func init() { op.Unwrap = unwrap }

// unwrap returns the inner face of an operator of this package that has one, or nil.
func unwrap(a any) any {
	t := reflect.TypeOf(a)
	if t.Kind() != reflect.Pointer || t.Elem().PkgPath() != reflect.TypeFor[Method]().PkgPath() {
		return nil // a user's type may have the method by embedding, and an Apply of its own
	}
	switch a := a.(type) {
	case interface{ inner() *op.Matrix[float32] }:
		return a.inner()
	case interface{ inner() *op.Matrix[float64] }:
		return a.inner()
	case interface{ inner() *op.Matrix[complex128] }:
		return a.inner()
	}
	return nil
}

// outer returns a vector as package stencil takes it.
func outer[T stencil.Number](v algebra.Vector[T]) stencil.Vector[T] {
	return stencil.Block[T](mesh.Cast[stencil.Field[T]](v))
}
