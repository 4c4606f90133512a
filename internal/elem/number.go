package elem

import (
	"math/cmplx"
	"slices"
)

// Number is the type of a field's values.
type Number interface{ float32 | float64 | complex128 }

// IsComplex reports whether T is complex128.
func IsComplex[T Number]() bool {
	_, ok := any(T(0)).(complex128)
	return ok
}

// Complex returns x exactly. Go converts nothing between real and complex types.
func Complex[T Number](x T) complex128 {
	switch x := any(x).(type) {
	case float32:
		return complex(float64(x), 0)
	case float64:
		return complex(x, 0)
	}
	return any(x).(complex128)
}

// From returns z rounded to T. A real type takes the real part.
func From[T Number](z complex128) (x T) {
	switch p := any(&x).(type) {
	case *float32:
		*p = float32(real(z))
	case *float64:
		*p = real(z)
	case *complex128:
		*p = z
	}
	return x
}

// Conj returns the complex conjugate, which for a real type is x.
func Conj[T Number](x T) T {
	if p, ok := any(&x).(*complex128); ok {
		*p = cmplx.Conj(*p)
	}
	return x
}

// Epsilon returns the spacing of T's numbers at one.
func Epsilon[T Number]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 0x1p-23
	}
	return 0x1p-52
}

// Finite reports whether none of the values is infinite or NaN.
func Finite[T Number](values ...T) bool {
	return !slices.ContainsFunc(values, func(x T) bool { return x*0 != 0 })
}
