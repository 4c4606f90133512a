package cublas

import (
	"math"
	"math/cmplx"
	"reflect"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/native/libblas"
	"github.com/halogo/halogo/internal/track"
)

// scalar is a checked Scalar.
type scalar struct {
	kind    kind
	value   complex128 // on the host, rounded to the kind
	address uintptr    // on the device, or 0
}

func (a scalar) onDevice() bool { return a.address != 0 }

// zero reports whether the host knows the scalar to be zero.
func (a scalar) zero() bool { return !a.onDevice() && a.value == 0 }

func (c *call) scalar(name string, v Scalar) scalar     { return c.scalarOf(c.kind, name, v) }
func (c *call) realScalar(name string, v Scalar) scalar { return c.scalarOf(c.kind.real(), name, v) }

// scalarOf keeps v from escaping, so that a call allocates nothing.
func (c *call) scalarOf(k kind, name string, v Scalar) scalar {
	if view, has, ok := bufferIn(v); ok {
		return scalar{kind: k, address: c.in(name, c.single(name, view, has, k)).address()}
	}
	var z complex128
	switch r := reflect.ValueOf(v); {
	case r.CanFloat():
		z = complex(r.Float(), 0)
	case r.CanInt():
		z = complex(float64(r.Int()), 0)
	case r.CanUint():
		z = complex(float64(r.Uint()), 0)
	case r.CanComplex():
		z = r.Complex()
	default:
		c.fail("%s must be a number or a *cuda.Buffer[%v], not %v", name, k, reflect.TypeOf(v))
	}
	if imag(z) != 0 && !k.complex() {
		c.fail("%s must be real, not %v", name, z)
	}
	if k.real() == kindS {
		rounded := complex128(complex64(z))
		if cmplx.IsInf(rounded) && !cmplx.IsInf(z) {
			c.fail("%s does not fit a %v: it exceeds %g", name, k, math.MaxFloat32)
		}
		z = rounded
	}
	return scalar{kind: k, value: z}
}

// bufferIn spells out each type, because through generic code the buffer, and so v, would escape.
func bufferIn(v Scalar) (view track.View, k kind, ok bool) {
	switch b := v.(type) {
	case *cuda.Buffer[float32]:
		if k = kindS; b != nil {
			view = track.Reveal(b)
		}
	case *cuda.Buffer[float64]:
		if k = kindD; b != nil {
			view = track.Reveal(b)
		}
	case *cuda.Buffer[complex64]:
		if k = kindC; b != nil {
			view = track.Reveal(b)
		}
	case *cuda.Buffer[complex128]:
		if k = kindZ; b != nil {
			view = track.Reveal(b)
		}
	default:
		return view, k, false
	}
	return view, k, true
}

// single checks that the view is one number of the wanted kind.
func (c *call) single(name string, v track.View, has, wanted kind) operand {
	if has != wanted {
		c.fail("%s must be a buffer of %v, not of %v", name, wanted, has)
	}
	return c.only(name, v)
}

func (c *call) only(name string, v track.View) operand {
	o := viewed(v, 1, 1, 1)
	if length := int64(v.Length); length > o.size {
		c.fail("%s must have one element, not %d: pass a Slice", name, length/o.size)
	}
	return o
}

// scalars returns the addresses of two factors, and sets the pointer mode to suit.
func (q *session) scalars(a, b scalar) (uintptr, uintptr) {
	first, second := q.place(a, b)
	q.pointTo(a.onDevice() || b.onDevice())
	return first, second
}

func (q *session) scalar(a scalar) uintptr {
	address, _ := q.scalars(a, a)
	return address
}

// place puts two factors on the same side, as cuBLAS has one pointer mode for both.
func (q *session) place(a, b scalar) (uintptr, uintptr) {
	switch {
	case a.onDevice() && b.onDevice():
		return a.address, b.address
	case a.onDevice():
		return a.address, q.stage(1, b)
	case b.onDevice():
		return q.stage(0, a), b.address
	}
	return q.host.store(0, a), q.host.store(1, b)
}

func (q *session) pointTo(device bool) {
	mode := int32(libblas.CUBLAS_POINTER_MODE_HOST)
	if device {
		mode = libblas.CUBLAS_POINTER_MODE_DEVICE
	}
	if q.pointerMode != mode && q.did(q.lib.SetPointerMode(q.ctx, q.handle, mode)) {
		q.pointerMode = mode
	}
}
