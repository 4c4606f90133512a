package mesh

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
)

// Array is flat memory on a grid's back end: one of Host and Device is set, or neither if it is not allocated.
type Array[T any] struct {
	Host   []T
	Device *cuda.Buffer[T]
}

func bytesOf[T any](n int) int64 {
	var zero T
	return int64(n) * int64(unsafe.Sizeof(zero))
}

// NewArray returns n zeros.
func NewArray[T any](g *Grid, n int) (a Array[T], err error) {
	if g.stream != nil {
		a.Device, err = cuda.Alloc[T](g.stream, n)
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

func (a Array[T]) isend(c *mpi.Comm, peer, tag int) (*mpi.Request, error) {
	if a.Device != nil {
		return mpi.Isend(c, a.Device, peer, tag)
	}
	return mpi.Isend(c, a.Host, peer, tag)
}

func (a Array[T]) irecv(c *mpi.Comm, peer, tag int) (*mpi.Request, error) {
	if a.Device != nil {
		return mpi.Irecv(c, a.Device, peer, tag)
	}
	return mpi.Irecv(c, a.Host, peer, tag)
}
