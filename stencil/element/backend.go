package element

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cublas"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Backend makes matrices and the work on them, on the job's GPU or else on the CPU. It and all that it makes serve one goroutine at a time.
type Backend[T stencil.Real] struct {
	grid      *mesh.Grid // with a point for each rank. It has the communicator, the kernels and the list of all that is open.
	constants map[[sha256.Size]byte]*storage[T]
	scalars   []*algebra.Scalar[T] // in the order of their making, by which ranks compare them
	blas      *cublas.Handle       // made on first need
}

// New is collective. Of the options, [stencil.NoImplicitTransfers] has an effect, and [stencil.Reproducible]: with it, sums do
// not depend on how the ranks share the elements, nor do products, which are [Generated] unless another provider is asked for.
func New[T stencil.Real](job *bind.Job, options ...stencil.GridOption) (*Backend[T], error) {
	if job == nil || job.World == nil {
		return nil, errors.New("element.New: the job is nil or has no World")
	}
	g, err := stencil.NewGrid(job, []int{job.World.Size()}, options...)
	if err != nil {
		return nil, wrap("New", err)
	}
	return &Backend[T]{grid: (*mesh.Grid)(g), constants: map[[sha256.Size]byte]*storage[T]{}}, nil
}

func (b *Backend[T]) usable() error {
	if b == nil || b.grid == nil {
		return errors.New("the back end is nil")
	} else if b.grid.Usable() != nil {
		return fmt.Errorf("back end: %w", cuda.ErrClosed)
	}
	return nil
}

// NewScalar returns a zero that stays on the back end, for the result of a sum. It is collective.
func (b *Backend[T]) NewScalar() (*stencil.Scalar[T], error) {
	if err := b.usable(); err != nil {
		return nil, wrap("Backend.NewScalar", err)
	}
	s, err := stencil.NewScalar[T]((*stencil.Grid)(b.grid))
	if err == nil {
		b.scalars = append(b.scalars, (*algebra.Scalar[T])(s))
	}
	return s, err
}

// Sync returns once the GPU has done all that is queued. Nothing needs it for a right result.
func (b *Backend[T]) Sync() error {
	if err := b.usable(); err != nil || b.grid.Stream() == nil {
		return wrap("Backend.Sync", err)
	}
	return wrap("Backend.Sync", b.grid.Stream().Sync())
}

// Close frees the back end and all that it has made. It is collective.
func (b *Backend[T]) Close() error {
	if err := b.usable(); err != nil {
		return wrap("Backend.Close", err)
	}
	err := b.grid.Close()
	if b.blas != nil {
		err = errors.Join(err, b.blas.Close())
	}
	return wrap("Backend.Close", err)
}

// resource is what a back end closes, unless the user has.
type resource struct {
	grid   *mesh.Grid
	what   string
	frees  []func() error
	closed bool
}

func newResource(g *mesh.Grid, what string) *resource {
	r := &resource{grid: g, what: what}
	g.Home().Keep(r)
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
	err := r.grid.Home().Disown(r)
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

// wrap names the call in which err arose.
func wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("element.%s: %w", call, err)
}
