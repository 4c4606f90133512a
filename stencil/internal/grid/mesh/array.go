package mesh

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Array is flat memory on a grid's back end: one of Host and Device is set, or neither if it is not allocated.
type Array[T any] struct {
	Host   []T
	Device *cuda.Buffer[T]

	in, out any // Device as a kernel's argument, boxed once
}

// Arg returns the array as a kernel's argument, without allocating.
func (a Array[T]) Arg(written bool) any {
	if written {
		return a.out
	}
	return a.in
}

// Lanes returns how many values a vector holds.
func Lanes[T Number]() int { return geom.VectorBytes / int(bytesOf[T](1)) }

// Layout is the Layout of csrc/kernels/prelude.h.
type Layout struct{ Origin, Plane, Row int }

// LayoutOf returns l as kernels take it.
func LayoutOf(l geom.Layout) Layout { return Layout{l.Origin, l.Stride[0], l.Stride[1]} }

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

// Allocated reports whether the array has memory.
func (a Array[T]) Allocated() bool { return a.Host != nil || a.Device != nil }

// Free releases the memory, if there is any.
func (a *Array[T]) Free(g *Grid) (err error) {
	if a.Device != nil {
		err = a.Device.Close()
	}
	g.share.Release(bytesOf[T](len(a.Host)))
	*a = Array[T]{}
	return err
}

// Slice returns a part of the array, which is not freed by itself.
func (a Array[T]) Slice(lo, hi int) (part Array[T], err error) {
	if a.Device != nil {
		if part.Device, err = a.Device.Slice(lo, hi); err == nil {
			part.in, part.out = cuda.In(part.Device), cuda.Out(part.Device)
		}
	} else {
		part.Host = a.Host[lo:hi]
	}
	return part, err
}

// Buffer returns the array as package mpi takes it.
func (a Array[T]) Buffer() mpi.Buffer {
	if a.Device != nil {
		return a.Device
	}
	return a.Host
}

// Values copies the array to dst, which has its length.
func (a Array[T]) Values(g *Grid, dst []T) error {
	if a.Device != nil {
		return a.Device.Download(g.stream, dst)
	}
	copy(dst, a.Host)
	return nil
}

// Request returns a persistent request that sends or receives the array.
func (a Array[T]) Request(c *mpi.Comm, send bool, peer, tag int) (*mpi.Request, error) {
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
