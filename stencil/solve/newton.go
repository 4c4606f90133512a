package solve

import (
	"context"
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

// Nonlinear is equations F(x) = 0, such as those of fd.NewNonlinear and spline.NewNonlinear. A type of your own can be
// one. From a solver, a vector of one field comes as a *stencil.Field, and any other as a stencil.Block.
type Nonlinear[T stencil.Real] interface {
	// Domain returns the space of x and of F(x).
	Domain() stencil.Space

	// Residual sets dst to F(x), and leaves x as it is. Where F has no value, it gives a NaN or [ErrNotFinite].
	Residual(dst, x stencil.Vector[T]) error

	// Jacobian returns the derivative of F at x. The solver uses it until the next call, and never closes it.
	// It may be the same operator each time, with new entries.
	Jacobian(x stencil.Vector[T]) (linop.Operator[T], error)
}

// Constrainer is a [Nonlinear] in whose vectors some values are no unknowns, such as those on a Dirichlet wall.
type Constrainer[T stencil.Real] interface {
	Nonlinear[T]

	// Constrain sets those values in x. A solver calls it for each x that it tries, with the first guess of the solve.
	Constrain(x, guess stencil.Vector[T]) error
}

// ErrNotFinite is matched by the error of a [Nonlinear] that has no finite value at some x.
var ErrNotFinite = errors.New("not finite")

// NewtonResult tells how a nonlinear solve ended. It is the same on all ranks.
type NewtonResult struct {
	Iterations       int     // the steps that were taken
	LinearIterations int     // those of the Krylov method, over all steps
	Residual         float64 // the 2-norm of F at the x that is returned
	Reason           Reason
}

// Newton solves nonlinear equations by Newton's method, with inexact steps from a Krylov method and a line search.
// It serves one goroutine at a time.
type Newton[T stencil.Real] struct {
	newtonSettings
	f      Nonlinear[T]
	space  op.Space
	linear linearization[T]

	work          op.Parts[T]
	x, r          algebra.Vector[T] // the iterate and its residual
	d             algebra.Vector[T] // the full step is -d
	tried, rTried algebra.Vector[T]

	busy, closed bool
}

// NewNewton returns a solver of f, whose steps come from a Krylov method that suits the Jacobian.
// It takes five vectors, and the first solve adds those of the method.
func NewNewton[T stencil.Real](method Method, f Nonlinear[T], options ...NewtonOption) (*Newton[T], error) {
	n, err := newNewton(method, f, options)
	return n, wrap("NewNewton", err)
}

func newNewton[T stencil.Real](method Method, f Nonlinear[T], options []NewtonOption) (*Newton[T], error) {
	settings, err := newtonSettingsOf[T](method, options)
	if err != nil {
		return nil, err
	} else if f == nil {
		return nil, errors.New("the equations are nil")
	}
	n := &Newton[T]{newtonSettings: settings, f: f, space: mesh.Cast[mesh.Grid](f.Domain())}
	if err := op.CheckSpaces(n.space); err != nil {
		return nil, fmt.Errorf("the equations, a %T: %w", f, err)
	}
	if n.linear, err = newLinearization[T](method, settings); err != nil {
		return nil, err
	}
	if err := mesh.SameEverywhere(n.space[0].Comm(), "Newton solvers", method.String()+settings.shared()); err != nil {
		return nil, err
	}
	for _, v := range []*algebra.Vector[T]{&n.x, &n.r, &n.d, &n.tried, &n.rTried} {
		if *v, err = n.work.NewVector(n.space); err != nil {
			return nil, errors.Join(err, n.work.Close())
		}
	}
	return n, nil
}

// Solve improves the first guess x until F(x) meets the tolerance, or is no more than its own rounding errors.
// If it stops short, the error matches [ErrNotConverged], the result says why, and x is the last iterate.
// After any other error x is as it was. It changes only at the end, so the equations may read it as the old state.
//
// A context that ends on any rank stops all at the same iteration, with an error that matches the context's too.
func (n *Newton[T]) Solve(ctx context.Context, x stencil.Vector[T]) (NewtonResult, error) {
	result, err := n.solve(ctx, op.Inner[T](x))
	return result, wrap("Newton.Solve", err)
}

func (n *Newton[T]) solve(ctx context.Context, x algebra.Vector[T]) (NewtonResult, error) {
	if err := n.ready(); err != nil {
		return NewtonResult{}, err
	} else if ctx == nil {
		return NewtonResult{}, errors.New("the context is nil")
	} else if err := op.Check("first guess", x, n.space); err != nil {
		return NewtonResult{}, err
	}
	n.busy = true
	defer func() { n.busy = false }()
	s := &search[T]{Newton: n, guess: x}
	reason, cause := s.run(ctx)
	if s.err != nil {
		return NewtonResult{}, fmt.Errorf("in step %d: %w", s.Iterations+1, s.err)
	}
	if err := n.deliver(x); err != nil {
		return NewtonResult{}, err
	}
	s.Reason = reason
	if reason == Converged {
		return s.NewtonResult, nil
	}
	return s.NewtonResult, fmt.Errorf("the equations have %w (%v) after %d steps, with a residual of %.3g: %w",
		ErrNotConverged, reason, s.Iterations, s.Residual, cause)
}

// deliver gives the user's vector the iterate.
func (n *Newton[T]) deliver(x algebra.Vector[T]) error {
	if err := algebra.Do(n.space[0].Stream(), algebra.Copy, x, n.x); err != nil {
		return err
	}
	for _, f := range x {
		f.Flow().Carry()
	}
	return setImages(x)
}

func (n *Newton[T]) ready() error {
	switch {
	case n == nil || n.f == nil:
		return errors.New("the solver is nil")
	case n.closed || n.x[0].Usable() != nil:
		return fmt.Errorf("solver: %w", cuda.ErrClosed)
	case n.busy:
		return errors.New("the solver is in the middle of a solve; its callback and its equations need another")
	}
	return nil
}

// Close frees the solver, and the preconditioner that it has renewed. The equations stay.
func (n *Newton[T]) Close() error {
	if err := n.ready(); err != nil {
		return wrap("Newton.Close", err)
	}
	n.closed = true
	return wrap("Newton.Close", errors.Join(n.linear.release(), n.work.Close()))
}
