package device

import (
	"cmp"
	"errors"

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

// Free releases all that the pool has made.
func (p *Pool) Free() (err error) {
	for _, free := range p.frees {
		err = errors.Join(err, free())
	}
	p.frees = nil
	return err
}
