package element

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Backend makes matrices and the work on them, on the job's GPU or else on the CPU. It and all that
// it makes serve one goroutine at a time.
type Backend[T stencil.Real] struct {
	home      *mesh.Home
	constants map[[sha256.Size]byte]*storage[T]
	scalars   []*algebra.Scalar[T] // in the order of their making, by which ranks compare them
	blas      *cublas.Handle       // made on first need
}

// New is collective. Of the options, [stencil.NoImplicitTransfers] has an effect, and
// [stencil.Reproducible]: with it, norms do not depend on how the ranks share the elements, nor do
// products, which are [Generated] unless another provider is asked for.
func New[T stencil.Real](job *bind.Job, options ...stencil.GridOption) (*Backend[T], error) {
	if job == nil || job.World == nil {
		return nil, errors.New("element.New: the job is nil or has no World")
	}
	home, err := newHome(job, options)
	if err != nil {
		return nil, wrap("New", err)
	}
	return &Backend[T]{home: home, constants: map[[sha256.Size]byte]*storage[T]{}}, nil
}

func newHome(job *bind.Job, options []stencil.GridOption) (*mesh.Home, error) {
	settings, err := mesh.Settle(job, "back ends", nil, options)
	if err != nil {
		return nil, err
	}
	comm, err := job.World.Dup()
	if err != nil {
		return nil, err
	}
	return mesh.NewHome(job, comm, "back end", settings.Policy, false)
}

func (b *Backend[T]) usable() error {
	if b == nil || b.home == nil {
		return errors.New("the back end is nil")
	}
	return b.home.Usable()
}

// NewScalar returns a zero that stays on the back end, for the result of a sum. It is collective.
func (b *Backend[T]) NewScalar() (*stencil.Scalar[T], error) {
	if err := b.usable(); err != nil {
		return nil, wrap("Backend.NewScalar", err)
	}
	inner, err := algebra.NewScalar[T](b.home)
	s := (*stencil.Scalar[T])(inner)
	if err := b.home.Adopt(s, err); err != nil {
		return nil, wrap("Backend.NewScalar", err)
	}
	b.scalars = append(b.scalars, inner)
	return s, nil
}

// Sync returns once the GPU has done all that is queued. Nothing needs it for a right result.
func (b *Backend[T]) Sync() error {
	if err := b.usable(); err != nil {
		return wrap("Backend.Sync", err)
	}
	return wrap("Backend.Sync", b.home.Device.Sync())
}

// Close frees the back end and all that it has made. It is collective.
func (b *Backend[T]) Close() error {
	if err := b.usable(); err != nil {
		return wrap("Backend.Close", err)
	}
	err := b.home.Close()
	if b.blas != nil {
		err = errors.Join(err, b.blas.Close())
	}
	return wrap("Backend.Close", err)
}

// resource is what a back end closes, unless the user has.
type resource struct {
	home   *mesh.Home
	what   string
	frees  []func() error
	closed bool
}

func newResource(home *mesh.Home, what string) *resource {
	r := &resource{home: home, what: what}
	home.Keep(r)
	return r
}

// own has Close call free. The last comes first.
func (r *resource) own(free func() error) { r.frees = append(r.frees, free) }

// made ends the making of a resource, which it closes if that has failed.
func (r *resource) made(err error) error {
	if err != nil {
		return errors.Join(err, r.Close())
	}
	return nil
}

func (r *resource) usable() error {
	if r.closed {
		return fmt.Errorf("%s: %w", r.what, cuda.ErrClosed)
	}
	return nil
}

// Close frees all that it owns.
func (r *resource) Close() error {
	if err := r.usable(); err != nil {
		return err
	}
	r.closed = true
	err := r.home.Disown(r)
	for i := len(r.frees) - 1; i >= 0; i-- {
		err = errors.Join(err, r.frees[i]())
	}
	return err
}

// adopt has Close close another resource too, unless the back end has done so.
func (r *resource) adopt(other *resource) {
	r.own(func() error {
		if other.closed {
			return nil
		}
		return other.Close()
	})
}

var wrap = api.Wrapper("element")
