package solve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
)

const (
	firstShare   = 0.01  // of the residual that the first linear solve may leave
	loosestShare = 0.1   // likewise, for any
	sufficient   = 1e-4  // of the decrease that the Jacobian predicts, which a step must bring
	shortestStep = 1e-12 // as a part of the full one
)

// search is one solve. After an error its operations do nothing, and its norms are NaN.
// Every decision follows from norms, which are the same on all ranks.
type search[T stencil.Real] struct {
	*Newton[T]
	NewtonResult
	guess algebra.Vector[T]
	err   error

	target    float64 // for the residual, by the relative tolerance
	undefined error   // the cause of the last residual's NaN, if the equations gave one

	// These describe the last direction.
	left    float64   // the share of the residual that its linear solve has left
	lengths []float64 // by field
	small   bool      // it is accurate, and changes each field so little that Newton's method may be in its last steps
	settled bool      // it is even within the tolerance
	shrinks bool      // it is clearly shorter than the one before
	ends    bool      // if it shrinks quadratically, the next is within the tolerance. A large offset alone makes it small.
}

// run returns why the solve has ended, and the cause of a failure. Neither counts if s.err is set.
func (s *search[T]) run(ctx context.Context) (Reason, error) {
	s.do(algebra.Copy, s.tried, s.guess)
	s.accept(s.evaluate())
	if !elem.Finite(s.Residual) {
		return NotFinite, errors.Join(errors.New("the residual of the first guess has a NaN or an infinity: "+
			"start where the equations have a value, and check their coefficients"), s.undefined)
	}
	s.target, s.lengths = s.own.relative*s.Residual, slices.Repeat([]float64{math.Inf(1)}, len(s.x))
	for share := firstShare; s.Residual > s.own.absolute && (s.Residual > s.target || !s.small || !s.ends); {
		if s.Iterations == s.own.limit {
			return IterationLimit, errors.New("raise MaxIterations if the residual still falls; if it does not, " +
				noSolution)
		}
		before := s.Residual
		if reason, cause := s.direct(ctx, share); reason != 0 || s.err != nil {
			return reason, cause
		}
		if reason, cause := s.advance(); reason != 0 || s.err != nil {
			return reason, cause
		}
		s.Iterations++
		if s.own.callback != nil {
			s.own.callback(s.Iterations, s.Residual)
		}
		share = s.nextShare(before)
	}
	return Converged, nil
}

const noSolution = "the equations may have no solution near the first guess: start from the solution of an easier " +
	"problem, and change that in small steps"

// nextShare is Eisenstat and Walker's second choice of the linear tolerance, which keeps the convergence quadratic.
// It asks for no more than the solve needs, or than rounding allows.
func (s *search[T]) nextShare(before float64) float64 {
	fall := s.Residual / before
	share := max(0.9*fall*fall, math.Pow(elem.Epsilon[T](), 0.6))
	if enough := max(s.target, s.own.absolute); s.Residual > enough {
		share = max(share, 0.5*enough/s.Residual)
	}
	return min(share, loosestShare)
}

// direct solves J*d = r, up to a share of r. It returns a reason if there is no direction.
func (s *search[T]) direct(ctx context.Context, share float64) (Reason, error) {
	jacobian, err := s.f.Jacobian(given(s.x))
	if err = s.agree(err); err == nil {
		err = s.linear.follow(jacobian, s.space)
	}
	switch {
	case errors.Is(err, ErrNotFinite):
		return NotFinite, err
	case errors.Is(err, errors.ErrUnsupported) && s.Iterations > 0: // it is this iterate that does not suit
		return Breakdown, fmt.Errorf("%w; or %s", err, noSolution)
	case err != nil:
		s.err = err
		return 0, nil
	}
	if !s.fixedShare {
		s.linear.solver.k.relative = share
	}
	result, err := s.linear.solver.solve(ctx, outer(s.d), outer(s.r), true)
	s.LinearIterations += result.Iterations
	if result.Reason == 0 {
		s.err = err
		return 0, nil
	} else if err != nil {
		return result.Reason, fmt.Errorf("with the Jacobian, which must be finite at each iterate, %w", err)
	}
	if s.left = math.Hypot(result.Residual, result.LeftOut) / s.Residual; !(s.left < 1) {
		return Breakdown, fmt.Errorf("%v has found no step that lowers the residual (%v): give it a better "+
			"preconditioner; if the Jacobian is singular, %s", s.linear.method, result.Reason, noSolution)
	}
	s.judge()
	return 0, nil
}

// judge compares the direction with x field by field, so that a large one hides no small one.
func (s *search[T]) judge() {
	const shrinking = 0.75 // as at a root of up to third order
	epsilon := elem.Epsilon[T]()
	near, noise := math.Sqrt(max(s.own.relative, epsilon)), math.Pow(epsilon, 0.75)*s.norm(s.x)
	s.small, s.settled, s.shrinks, s.ends = s.left <= 0.5, true, true, true
	for i, before := range s.lengths {
		length := s.norm(s.d[i : i+1])
		// A solution of zero has no size to compare with, so the first guess lends it one.
		size := max(s.norm(s.x[i:i+1]), near*s.norm(s.guess[i:i+1]))
		s.lengths[i] = length
		if length <= noise {
			continue
		}
		fall, allowed := length/before, max(s.own.relative, math.Pow(epsilon, 0.6))*size
		s.small = s.small && length <= near*size
		s.settled = s.settled && length <= allowed
		s.shrinks = s.shrinks && fall <= shrinking
		s.ends = s.ends && length*fall*fall <= allowed
	}
}

// advance takes the longest part of the step that lowers the residual enough. It returns a reason if it takes none.
func (s *search[T]) advance() (Reason, error) {
	residual := s.try(1)
	if s.small && !(residual < 0.5*s.Residual) {
		noisy := s.Residual <= s.target || s.rounded()
		residual = s.try(1)
		takes := noisy && s.shrinks && elem.Finite(residual) // only the steps still tell of progress
		if takes {
			s.accept(residual)
		}
		if noisy && s.settled {
			return Converged, nil
		} else if takes {
			return 0, nil
		}
	}
	finite := false
	for length := 1.0; s.err == nil; residual = s.try(length) {
		if residual < s.Residual && residual <= (1-sufficient*length*(1-s.left))*s.Residual {
			s.accept(residual)
			return 0, nil
		}
		finite = finite || elem.Finite(residual)
		if length = shorter(length, residual/s.Residual); length < shortestStep {
			break
		}
	}
	if !finite {
		return NotFinite, errors.Join(errors.New("the residual has a NaN or an infinity however short the step is: "+
			"start further from where the equations have no value"), s.undefined)
	}
	return Stagnated, errors.New("no part of the step lowers the residual: the Jacobian is nearly singular, or is " +
		"not the residual's derivative, or x has too few digits; " + noSolution)
}

// shorter returns the next length to try, after one that has multiplied the residual by a ratio.
// That is the minimum of a parabola for the squared residual, within bounds.
func shorter(length, ratio float64) float64 {
	if !elem.Finite(ratio) {
		return 0.5 * length
	}
	best := length * length / (ratio*ratio - 1 + 2*length)
	return min(max(best, 0.1*length), 0.5*length)
}

// rounded reports whether the residual is about as small as what the last bits of x change in it.
// That must hold on both sides of x, lest a jump in F pass for rounding.
func (s *search[T]) rounded() bool {
	for _, ulps := range []float64{-3, 3} {
		s.do(algebra.Copy, s.tried, s.x)
		s.do(algebra.Axpy, s.tried, ulps*elem.Epsilon[T](), s.x)
		s.evaluate()
		s.do(algebra.Axpy, s.rTried, -1, s.r)
		if change := s.norm(s.rTried); !(s.Residual <= 4*change) || !elem.Finite(change) || s.undefined != nil {
			return false
		}
	}
	return true
}

// try returns the residual after a part of the step.
func (s *search[T]) try(length float64) float64 {
	s.do(algebra.Copy, s.tried, s.x)
	s.do(algebra.Axpy, s.tried, -length, s.d)
	return s.evaluate()
}

// evaluate constrains the vector that is tried, and returns the norm of its residual.
func (s *search[T]) evaluate() float64 {
	if c, constrains := s.f.(Constrainer[T]); constrains && s.err == nil {
		s.err = s.agree(c.Constrain(given(s.tried), given(s.guess)))
	}
	if s.err != nil {
		return math.NaN()
	}
	err := s.agree(s.f.Residual(given(s.rTried), given(s.tried)))
	if errors.Is(err, ErrNotFinite) {
		s.undefined = err
		return math.NaN()
	}
	s.err, s.undefined = err, nil
	return s.norm(s.rTried)
}

// accept makes the vector that was tried the iterate. It copies, as operators keep kernels for each vector.
func (s *search[T]) accept(residual float64) {
	s.do(algebra.Copy, s.x, s.tried)
	s.do(algebra.Copy, s.r, s.rTried)
	s.Residual = residual
}

// agree gives all ranks an error of the equations on any. It matches ErrNotFinite on all ranks or on none.
func (s *search[T]) agree(mine error) error {
	comm, fault := s.space[0].Comm(), mine
	undefined := []int{0}
	if errors.Is(mine, ErrNotFinite) {
		fault, undefined[0] = nil, 1
	}
	if err := mpi.Agree(comm, fault); err != nil {
		return err
	} else if err := mpi.Allreduce(comm, undefined, undefined, mpi.Max); err != nil {
		return err
	} else if undefined[0] == 1 && mine == nil {
		return fmt.Errorf("on another rank, the equations are %w", ErrNotFinite)
	}
	return mine
}

func (s *search[T]) do(p *algebra.Pass, dst algebra.Vector[T], args ...any) {
	if s.err == nil {
		s.err = algebra.Do(s.space[0].Stream(), p, dst, args...)
	}
}

func (s *search[T]) norm(v algebra.Vector[T]) (norm float64) {
	if s.err == nil {
		norm, s.err = stencil.Norm(outer(v), 2)
	}
	if s.err != nil {
		return math.NaN()
	}
	return norm
}

// given returns a vector as a user's function gets it: one field as itself, and several as a block.
func given[T stencil.Real](v algebra.Vector[T]) stencil.Vector[T] {
	if len(v) == 1 {
		return (*stencil.Field[T])(v[0])
	}
	return outer(v)
}
