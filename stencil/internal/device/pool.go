package device

import (
	"cmp"
	"errors"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
)

// Pool makes the memory and the kernels of one owner, and frees the memory.
// After its first error it makes nothing more, so the owner need look only once, before it uses any.
type Pool struct {
	Device Device
	Err    error

	frees []func() error
}

// Fail records an error, unless it is nil or there is one.
func (p *Pool) Fail(err error) { p.Err = cmp.Or(p.Err, err) }

// Defer adds to what Free does.
func (p *Pool) Defer(free func() error) { p.frees = append(p.frees, free) }

// Reserve counts host memory that is no array's against the rank's share.
func (p *Pool) Reserve(bytes int64) {
	share := p.Device.Traits().Share
	if p.Err == nil {
		p.Err = share.Reserve(bytes)
	}
	if p.Err == nil {
		p.Defer(func() error {
			share.Release(bytes)
			return nil
		})
	}
}

// Pinned returns host memory that the pool's GPU copies to and from while the host goes on.
func Pinned[T any](p *Pool, n int) (pinned *cuda.Pinned[T]) {
	p.Reserve(int64(n) * int64(elem.Size[T]()))
	if p.Err == nil {
		pinned, p.Err = cuda.AllocPinned[T](p.Device.Stream().Device(), n)
	}
	if p.Err == nil {
		p.Defer(pinned.Close)
	}
	return pinned
}

// Zeros returns n of them, or one, so that a kernel has something to point to.
func Zeros[T any](p *Pool, n int) (a Array[T]) {
	if p.Err == nil {
		a, p.Err = NewArray[T](p.Device, max(1, n))
		p.Defer(a.Free)
	}
	return a
}

// Upload returns a copy of the values.
func Upload[T any](p *Pool, values []T) Array[T] {
	a := Zeros[T](p, len(values))
	if p.Err == nil && len(values) > 0 {
		p.Err = a.Assign(values)
	}
	return a
}

// Load is [Written] on the pool's device.
func Load[T elem.Number](p *Pool, program nvrtc.Program, name string, constants ...any) (k Kernel) {
	if p.Err == nil {
		k, p.Err = Written[T](p.Device, program, name, constants...)
	}
	return k
}

// Check returns the pool's error. If there is one it frees all, and the pool can start afresh.
func (p *Pool) Check() error {
	if p.Err == nil {
		return nil
	}
	err := errors.Join(p.Err, p.Free())
	p.Err = nil
	return err
}

// Free releases all that the pool has made.
func (p *Pool) Free() (err error) {
	for _, free := range p.frees {
		err = errors.Join(err, free())
	}
	p.frees = nil
	return err
}
