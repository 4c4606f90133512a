package pencil

import (
	"errors"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// resources makes an operator's memory and kernels, and frees them. After its
// first error it makes nothing more, and the operator is never applied.
type resources[T mesh.Number] struct {
	grid  *mesh.Grid
	mover device.Kernel
	room  int                // the most points that the rank holds at any step
	rooms [4]device.Array[T] // of that size, each made on first need
	frees []func() error
	err   error
}

// The uses of the rooms, which all steps share.
const (
	outbound = iota
	inbound
	between // holds the field between two steps, if the second cannot work in place
	scratch // within one operation
)

func (r *resources[T]) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

func allocate[E any, T mesh.Number](r *resources[T], n int) (a device.Array[E]) {
	if r.err == nil {
		if a, r.err = device.NewArray[E](r.grid.Device(), n); r.err == nil {
			r.frees = append(r.frees, func() error { return a.Free() })
		}
	}
	return a
}

// table returns a copy of values as a kernel's argument. An empty one still gives a valid pointer.
func table[E any, T mesh.Number](r *resources[T], values []E) any {
	a := allocate[E](r, max(1, len(values)))
	if r.err == nil && len(values) > 0 {
		r.err = a.Assign(values)
	}
	return a.Arg(false)
}

func (r *resources[T]) shared(use int) device.Array[T] {
	if !r.rooms[use].Allocated() {
		r.rooms[use] = allocate[T](r, r.room)
	}
	return r.rooms[use]
}

// reserve counts host memory for as long as the operator lives.
func (r *resources[T]) reserve(bytes int64) {
	share := r.grid.Share()
	if r.err == nil {
		r.err = share.Reserve(bytes)
	}
	if r.err == nil {
		r.frees = append(r.frees, func() error { share.Release(bytes); return nil })
	}
}

// hostMemory returns n values on the host, and the array that carries them.
func (r *resources[T]) hostMemory(n int) (values []T, a device.Array[T]) {
	r.reserve(int64(n) * int64(elem.Size[T]()))
	if r.err != nil {
		return nil, a
	}
	values = make([]T, n)
	a, r.err = device.Beside(r.grid.Device(), values)
	r.frees = append(r.frees, a.Free)
	return values, a
}

func (r *resources[T]) kernel(p nvrtc.Program, name string) (k device.Kernel) {
	if r.err == nil {
		k, r.err = device.Written[T](r.grid.Device(), p, name)
	}
	return k
}

func (r *resources[T]) free() (err error) {
	for _, free := range r.frees {
		err = errors.Join(err, free())
	}
	r.frees = nil
	return err
}

// program returns the file that is named for its first kernel.
func program[T mesh.Number](kernels ...string) nvrtc.Program {
	file := kernels[0] + ".cu"
	p := source.Program[T](file, source.Kernel(file), kernels...)
	p.Headers["pencil.h"] = source.Kernel("pencil.h")
	return p
}

// The kernels.
const (
	moveKernel       = "pencil_move"
	bandedKernel     = "pencil_banded"
	longBandedKernel = "pencil_banded_long"
	denseKernel      = "pencil_dense"
	fourierKernel    = "pencil_fourier"
)

// Programs returns all the package's kernels.
func Programs[T mesh.Number]() []nvrtc.Program {
	return []nvrtc.Program{program[T](moveKernel), program[T](bandedKernel, longBandedKernel), program[T](denseKernel), program[T](fourierKernel)}
}

func blocks(n, threads, sharedBytes, operations int) device.Shape {
	shape := cuda.Shape{Grid: cuda.Dim{X: n}, Block: cuda.Dim{X: threads}, SharedBytes: sharedBytes}
	return device.Spread(shape, operations)
}

// epsilon is the spacing of T's numbers at one.
func epsilon[T mesh.Number]() float64 {
	if _, single := any(T(0)).(float32); single {
		return 0x1p-23
	}
	return 0x1p-52
}

func rounded[T mesh.Number](values []complex128) []T {
	out := make([]T, len(values))
	for i, v := range values {
		out[i] = elem.From[T](v)
	}
	return out
}

func finite[T mesh.Number](values ...T) bool {
	for _, v := range values {
		if v*0 != 0 {
			return false
		}
	}
	return true
}
