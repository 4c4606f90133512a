package mesh

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/geom"
)

// Array is flat memory on a grid's back end: one of Host and Device is set, or neither if it is not allocated.
type Array[T any] struct {
	Host   []T
	Device *cuda.Buffer[T]

	in, out any // Device as a kernel's argument, boxed once
}

// Arg returns an array from NewArray as a kernel's argument, without allocating.
func (a Array[T]) Arg(written bool) any {
	if written {
		return a.out
	}
	return a.in
}

// lanes returns how many values a vector holds.
func lanes[T Real]() int { return geom.VectorBytes / int(bytesOf[T](1)) }

func bytesOf[T any](n int) int64 {
	var zero T
	return int64(n) * int64(unsafe.Sizeof(zero))
}

// NewArray returns n zeros.
func NewArray[T any](g *Grid, n int) (a Array[T], err error) {
	if g.stream != nil {
		if a.Device, err = cuda.Alloc[T](g.stream, n); err == nil {
			a.in, a.out = cuda.In(a.Device), cuda.Out(a.Device)
		}
	} else if err = g.share.Reserve(bytesOf[T](n)); err == nil {
		a.Host = make([]T, n)
	}
	return a, err
}

// ArrayOf returns a copy of values.
func ArrayOf[T any](g *Grid, values []T) (Array[T], error) {
	a, err := NewArray[T](g, len(values))
	if err == nil {
		if err = a.Assign(g, values); err != nil {
			_ = a.Free(g) // the first error is the one that matters
		}
	}
	return a, err
}

// Assign replaces all the values.
func (a Array[T]) Assign(g *Grid, values []T) error {
	if a.Device != nil {
		return a.Device.Upload(g.stream, values)
	}
	copy(a.Host, values)
	return nil
}

func (a Array[T]) allocated() bool { return a.Host != nil || a.Device != nil }

// Free releases the memory, if there is any.
func (a *Array[T]) Free(g *Grid) (err error) {
	if a.Device != nil {
		err = a.Device.Close()
	}
	g.share.Release(bytesOf[T](len(a.Host)))
	*a = Array[T]{}
	return err
}

func (a Array[T]) slice(lo, hi int) (part Array[T], err error) {
	if a.Device != nil {
		part.Device, err = a.Device.Slice(lo, hi)
	} else {
		part.Host = a.Host[lo:hi]
	}
	return part, err
}

// request returns a persistent request that sends or receives the array.
func (a Array[T]) request(c *mpi.Comm, send bool, peer, tag int) (*mpi.Request, error) {
	switch {
	case send && a.Device != nil:
		return mpi.SendInit(c, a.Device, peer, tag)
	case send:
		return mpi.SendInit(c, a.Host, peer, tag)
	case a.Device != nil:
		return mpi.RecvInit(c, a.Device, peer, tag)
	}
	return mpi.RecvInit(c, a.Host, peer, tag)
}
