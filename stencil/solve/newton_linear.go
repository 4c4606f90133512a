package solve

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

// linearization is the Krylov solver of Newton's steps. It lasts, with its graphs, while the Jacobian and the
// preconditioner are the same operators.
type linearization[T stencil.Real] struct {
	method  Method
	options []Option
	renew   renewal[T] // nil if the preconditioner is fixed, or if there is none

	solver  *Solver[T]
	renewed linop.Operator[T]
}

func newLinearization[T stencil.Real](method Method, s newtonSettings) (linearization[T], error) {
	l := linearization[T]{method: method, options: slices.Concat(s.forLinear, []Option{Inexact()})}
	if s.multigrid {
		l.renew = func(a linop.Operator[T]) (linop.Operator[T], error) { return NewMultigrid(a, l.weights()...) }
	} else if s.renew != nil {
		var is bool
		if l.renew, is = s.renew.(renewal[T]); !is {
			return l, fmt.Errorf("the function of Renew is for other elements than the equations' %T", T(0))
		}
	}
	return l, nil
}

// weights returns the one option of the linear solves that a cycle needs.
func (l *linearization[T]) weights() []Option {
	given, err := krylovSettingsOf[T](l.method, l.options)
	return []Option{func(s *krylovSettings) error {
		s.givenWeights = given.givenWeights
		return err
	}}
}

// follow makes the solver and the preconditioner suit a Jacobian, which must map a space to itself.
func (l *linearization[T]) follow(jacobian linop.Operator[T], space op.Space) error {
	a, err := inside(jacobian)
	if err != nil {
		return fmt.Errorf("the Jacobian: %w", err)
	}
	if to, from := a.Spaces(); !slices.Equal(to, space) || !slices.Equal(from, space) {
		return fmt.Errorf("mismatched spaces: the Jacobian maps %v to %v, and both must be the very grids of x, of %v",
			from, to, space)
	}
	if l.solver != nil && l.solver.k.a == a {
		if l.renew == nil {
			return nil
		} else if m, updates := l.renewed.(interface{ Update() error }); updates {
			return l.ofPreconditioner(m.Update())
		}
	}
	if err := l.release(); err != nil {
		return err
	}
	options := l.options
	if l.renew != nil {
		m, err := l.renew(jacobian)
		if err != nil {
			return l.ofPreconditioner(err)
		}
		l.renewed, options = m, slices.Concat(options, []Option{Preconditioner(m)})
	}
	l.solver, err = New(l.method, jacobian, options...)
	return err
}

// ofPreconditioner explains a failure to renew it, after which the next solve starts afresh.
func (l *linearization[T]) ofPreconditioner(err error) error {
	if err == nil {
		return nil
	}
	return errors.Join(fmt.Errorf("the preconditioner of the Jacobian: %w", err), l.release())
}

// release closes what its grid has not closed yet.
func (l *linearization[T]) release() (err error) {
	if l.solver != nil && !l.solver.k.closed {
		err = l.solver.Close()
	}
	if m, closes := l.renewed.(io.Closer); closes {
		if failure := m.Close(); !errors.Is(failure, cuda.ErrClosed) {
			err = errors.Join(err, failure)
		}
	}
	l.solver, l.renewed = nil, nil
	return err
}
