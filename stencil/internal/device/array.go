package device

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/native/cc"
	"github.com/halogo/halogo/internal/native/offheap"
	"github.com/halogo/halogo/mpi"
)

// Array is flat memory on a device: one of Host and Device is set, or neither if it is not allocated.
type Array[T any] struct {
	Host   []T
	Device *cuda.Buffer[T]

	argument
	on     Device
	padded []byte // the allocation that Host lies in; nil for a slice
}

// argument is an array as kernels take it to read and to write, boxed once.
type argument struct{ In, Out any }

// hostPadding lies on either side of the host's arrays, so that loops may read whole vectors at their ends.
const hostPadding = 256

// NewArray returns n zeros. The host's lie outside Go's heap, so MPI takes them with no copy.
func NewArray[T any](d Device, n int) (Array[T], error) {
	a := Array[T]{on: d}
	if d.Traits().Queues {
		var err error
		a.Device, err = cuda.Alloc[T](d.Stream(), n)
		return a.boxed(), err
	}
	share, bytes := d.Traits().Share, n*elem.Size[T]()
	if err := share.Reserve(int64(bytes)); err != nil {
		return a, err
	}
	padded, err := offheap.Alloc[byte](bytes + 2*hostPadding)
	if err != nil {
		share.Release(int64(bytes))
		return a, err
	}
	first := unsafe.Pointer(&padded[hostPadding])
	if share.Workers > 1 && bytes >= share.Workers<<20 {
		cc.Touch(first, bytes, share.Workers)
	}
	a.Host, a.padded = unsafe.Slice((*T)(first), n), padded
	return a.boxed(), nil
}

func (a Array[T]) boxed() Array[T] {
	if a.Device != nil {
		a.In, a.Out = cuda.In(a.Device), cuda.Out(a.Device)
	} else {
		a.In = addressOf(unsafe.SliceData(a.Host))
		a.Out = a.In
	}
	return a
}

// ArrayOf returns a copy of values.
func ArrayOf[T any](d Device, values []T) (Array[T], error) {
	a, err := NewArray[T](d, len(values))
	if err == nil {
		err = a.Assign(values)
	}
	if err != nil {
		_ = a.Free() // the first error is the one that matters
	}
	return a, err
}

// Arg returns the array as a kernel's argument, without allocating. It is the same for as long as the memory is.
func (a argument) Arg(written bool) any {
	if written {
		return a.Out
	}
	return a.In
}

// Ref is an array of any type, as generated kernels take it.
type Ref struct {
	argument
	Host []byte // for the interpreter
}

// Ref returns the array's, without allocating.
func (a Array[T]) Ref() Ref {
	first := (*byte)(unsafe.Pointer(unsafe.SliceData(a.Host)))
	return Ref{a.argument, unsafe.Slice(first, len(a.Host)*elem.Size[T]())}
}

// Assign replaces all the values.
func (a Array[T]) Assign(values []T) error {
	if a.Device != nil {
		return a.Device.Upload(a.on.Stream(), values)
	}
	copy(a.Host, values)
	return nil
}

// Values copies the array to dst, which has its length.
func (a Array[T]) Values(dst []T) error {
	if a.Device != nil {
		return a.Device.Download(a.on.Stream(), dst)
	}
	copy(dst, a.Host)
	return nil
}

// Download returns n of the values, from a place on. It returns that many even after an error.
func (a Array[T]) Download(from, n int) ([]T, error) {
	values := make([]T, n)
	if n == 0 {
		return values, nil
	}
	part, err := a.Slice(from, from+n)
	if err != nil {
		return values, err
	}
	return values, part.Values(values)
}

// Upload replaces some of the values, from a place on.
func (a Array[T]) Upload(to int, values []T) error {
	if len(values) == 0 {
		return nil
	}
	part, err := a.Slice(to, to+len(values))
	if err != nil {
		return err
	}
	return part.Assign(values)
}

// Allocated reports whether the array has memory.
func (a Array[T]) Allocated() bool { return a.Host != nil || a.Device != nil }

// Free releases the memory, if there is any. No copy of the array may be used afterwards.
func (a *Array[T]) Free() (err error) {
	if a.Device != nil {
		err = a.Device.Close()
	} else if a.padded != nil {
		a.on.Traits().Share.Release(int64(len(a.padded) - 2*hostPadding))
		offheap.Free(a.padded)
	}
	*a = Array[T]{}
	return err
}

// Slice returns a part of the array, which is not freed by itself.
func (a Array[T]) Slice(lo, hi int) (part Array[T], err error) {
	part.on = a.on
	if a.Device != nil {
		part.Device, err = a.Device.Slice(lo, hi)
	} else {
		part.Host = a.Host[lo:hi]
	}
	return part.boxed(), err
}

// Copy copies n values between places in two arrays of one device.
func Copy[T any](dst Array[T], to int, src Array[T], from, n int) error {
	if n == 0 {
		return nil
	}
	dst, err := dst.Slice(to, to+n)
	if err == nil {
		src, err = src.Slice(from, from+n)
	}
	if err != nil || dst.Device == nil {
		copy(dst.Host, src.Host)
		return err
	}
	return cuda.Copy(dst.on.Stream(), dst.Device, src.Device)
}

// Buffer returns the array as package mpi takes it.
func (a Array[T]) Buffer() mpi.Buffer {
	if a.Device != nil {
		return a.Device
	}
	return a.Host
}

// Request returns a persistent request that sends or receives the array.
func (a Array[T]) Request(c *mpi.Comm, send bool, peer, tag int) (*mpi.Request, error) {
	if send {
		return mpi.SendInit(c, a.Buffer(), peer, tag)
	}
	return mpi.RecvInit(c, a.Buffer(), peer, tag)
}
