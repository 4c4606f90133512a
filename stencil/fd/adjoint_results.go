package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// core returns nil for a nil adjoint.
func (a *Adjoint[T]) core() *derivative[T] {
	if a == nil {
		return nil
	}
	return &a.derivative
}

// Field returns the dual of a field that is an input or follows one. It lasts until Close, and has the field's time levels.
func (a *Adjoint[T]) Field(f *stencil.Field[T]) (*stencil.Field[T], error) {
	dual, err := dualOf[mesh.Field[T]](a.core(), f)
	return (*stencil.Field[T])(dual), wrap("Adjoint.Field", err)
}

// Complex is Field for a complex one. Its real and imaginary parts count as two real variables.
func (a *Adjoint[T]) Complex(f *stencil.Field[complex128]) (*stencil.Field[complex128], error) {
	dual, err := dualOf[mesh.Field[complex128]](a.core(), f)
	return (*stencil.Field[complex128])(dual), wrap("Adjoint.Complex", err)
}

// Scalar is Field for a scalar.
func (a *Adjoint[T]) Scalar(s *stencil.Scalar[T]) (*stencil.Scalar[T], error) {
	dual, err := dualOf[algebra.Scalar[T]](a.core(), s)
	return (*stencil.Scalar[T])(dual), wrap("Adjoint.Scalar", err)
}

// Profile returns the gradient by each value of a profile, on all ranks.
func (a *Adjoint[T]) Profile(p *stencil.Profile[T]) ([]T, error) {
	dual, err := dualOf[mesh.Field[T]](a.core(), p)
	if err != nil {
		return nil, wrap("Adjoint.Profile", err)
	}
	gradient, err := sumsAcross(dual, (*mesh.Profile[T])(p).Axis())
	return gradient, wrap("Adjoint.Profile", err)
}

// sumsAcross returns the sum of a field at each index along an axis. Rank 0 adds, so that no bit depends on the cut.
func sumsAcross[T stencil.Real](f *mesh.Field[T], axis int) ([]T, error) {
	comm, layer := f.Grid().Comm(), f.Patch().Inner()
	sums := make([]T, layer.Hi[axis])
	var values []T
	for i := range sums {
		if layer.Lo[axis], layer.Hi[axis] = i, i+1; comm.Rank() == 0 && values == nil {
			values = make([]T, layer.Size().Count())
		}
		if err := f.Gather(layer, values); err != nil {
			return nil, err
		}
		sum := 0.0
		for _, v := range values {
			sum += float64(v)
		}
		sums[i] = T(sum)
	}
	return sums, mpi.Bcast(comm, sums, 0)
}

// Amplitudes returns the gradient by the amplitudes of sources that are an input, on all ranks: a row for each step, with a
// value for each source.
func (a *Adjoint[T]) Amplitudes(sources *Sources[T]) ([]T, error) {
	err := a.core().usable()
	if err == nil && !slices.Contains(a.sources, sources) {
		err = errNoInput
	} else if err == nil && a.amplitudes == nil {
		err = errors.New("there is no gradient yet: call Misfit, Sum or Backward first")
	}
	if err != nil {
		return nil, wrap("Adjoint.Amplitudes", err)
	}
	return slices.Clone(a.amplitudes[sources]), nil
}
