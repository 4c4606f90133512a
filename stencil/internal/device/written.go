package device

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/twin"
)

// Written loads a hand-written kernel for elements of type T: one of the program's, or its twin.
// The twin alone is given the constants, after the arguments of each launch.
func Written[T elem.Number](d Device, p nvrtc.Program, name string, constants ...any) (Kernel, error) {
	return d.Load(Program{Name: name, CUDA: p, Twin: twin.Of[T](name), Constants: constants})
}

// Spread returns a GPU's shape, with as many parts for the host as so many operations are worth.
func Spread(shape cuda.Shape, operations int) Shape {
	const leastEach, most = 1 << 15, 256
	return Shape{Shape: shape, Parts: min(max(1, operations/leastEach), most)}
}

// Flag returns a condition as kernels take it.
func Flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// Beside returns an array that carries a slice's values to and from kernels which only copy, through
// [Array.Assign] and [Array.Values]. On the host it is the slice itself, and those two have nothing to do.
func Beside[T any](d Device, values []T) (Array[T], error) {
	if d.Traits().Queues {
		return NewArray[T](d, len(values))
	}
	return Array[T]{Host: values, on: d}.boxed(), nil
}

// Slot passes a value without pointers to one launch after another, and allocates only for the first.
// It must not be copied. Unlike with [Live], a GPU's recording keeps the value that it was captured with.
type Slot[T any] struct {
	value T
	arg   any // a T that lies at value
}

// Holding returns the value as an argument, which is valid until the next call.
func (s *Slot[T]) Holding(value T) any {
	s.value = value
	if s.arg == nil {
		s.arg = s.value
		(*[2]unsafe.Pointer)(unsafe.Pointer(&s.arg))[1] = unsafe.Pointer(&s.value)
	}
	return s.arg
}
