package algebra

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// The passes that several packages use.
var (
	Fill     = Define("vector_fill", `func(y vector, a scalar) { y = a }`)
	Copy     = Define("vector_copy", `func(y, x vector) { y = x }`)
	Conj     = Define("vector_conj", `func(y, x vector) { y = conj(x) }`)
	Scale    = Define("vector_scale", `func(y vector, a scalar, x vector) { y = a*x }`)
	Axpy     = Define("vector_axpy", `func(y vector, a scalar, x vector) { y += a*x }`)
	Axpby    = Define("vector_axpby", `func(y vector, a scalar, x vector, b scalar) { y = a*x + b*y }`)
	Multiply = Define("vector_multiply", `func(z, x, y vector) { z = x*y }`)
	Divide   = Define("vector_divide", `func(z, x, y vector) { z = x/y }`)
	Invert   = Define("vector_invert", `func(y vector) { y = 1/y }`)
	Inner    = Define("vector_inner", `func(s scalar, x, y vector) { s = dot(x, y) }`)
	Norm1    = Define("vector_norm1", `func(s scalar, x vector) { s = sumabs(x) }`)
	NormInf  = Define("vector_norm_inf", `func(s scalar, x vector) { s = maxabs(x); if s < 0 { s = 0 } }`) // there may be no value

	SetScalar = Define("scalar_set", `func(s, a scalar) { s = a }`)

	// Norm2 sums at three scales, and takes the one at which the squares neither overflow nor vanish.
	Norm2 = Define("vector_norm2", `func(s scalar, x vector) {
		plain := squares(x)
		shrunk := squares(x, 0x1p-600)
		grown := squares(x, 0x1p600)
		if !finite(plain) {
			s = real(sqrt(shrunk) * 0x1p600)
		} else if plain < 0x1p-900 {
			s = sqrt(grown) * 0x1p-600
		} else {
			s = sqrt(plain)
		}
	}`)
)

// Do runs a pass without sums, whose first argument is a vector, in the workspace of that vector's grid.
func Do[T mesh.Number](s *cuda.Stream, p *Pass, first Vector[T], rest ...any) error {
	if err := Match(first, first); err != nil {
		return err
	}
	return Run[T](Shared(first[0].Grid().Home()), s, p, append([]any{first}, rest...)...)
}
