package solve

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
)

// Method is a Krylov method.
type Method int

// The methods, and what they need. All but LSMR need an operator whose two spaces are the same.
const (
	CG       Method = iota + 1 // a Hermitian positive definite operator and preconditioner
	BiCG                       // the adjoints of the operator and of the preconditioner
	BiCGStab                   // nothing more; it applies the operator twice an iteration
	MINRES                     // a Hermitian operator, and a positive definite preconditioner
	GMRES                      // a vector for each iteration of a cycle, or two with a preconditioner, which may vary
	LSMR                       // the adjoints, as BiCG does; the operator may be rectangular or singular
)

var methodNames = [...]string{CG: "CG", BiCG: "BiCG", BiCGStab: "BiCGStab", MINRES: "MINRES", GMRES: "GMRES", LSMR: "LSMR"}

// String returns the name of the constant.
func (m Method) String() string {
	if m < CG || m > LSMR {
		return fmt.Sprintf("Method(%d)", int(m))
	}
	return methodNames[m]
}

// Option is a setting of a [Solver].
type Option func(*krylovSettings) error

type krylovSettings struct {
	relative, absolute float64
	limit, restart     int
	preconditioner     any // a linop.Operator
	givenWeights       any // a stencil.Vector
	nulls              []nullVector
	callback           func(int, float64)
	fromZero, inexact  bool
	regular            bool // multigrid has found that the constants are not in the null space
}

// shared describes the settings that ranks must agree on, lest one stop while the others wait for it.
func (s krylovSettings) shared() string {
	return fmt.Sprintf("(tolerances %v and %v, limit %d, restart %d, preconditioned %t, from zero %t, inexact %t, "+
		"weighted %t, null space %v)", s.relative, s.absolute, s.limit, s.restart, s.preconditioner != nil,
		s.fromZero, s.inexact, s.givenWeights != nil, s.nulls)
}

// Tolerance stops a solve once |b - A*x| <= max(relative*|b|, absolute), in the 2-norm.
// The default is a relative 1e-8, or 1e-4 for float32, and an absolute zero.
//
// Lest heavy rows hide light ones, the relative tolerance must also hold, to a factor of 16, with each row
// divided by its size. CG takes that from the diagonal if it can, and otherwise four more products with random vectors
// tell it. This is left out under [Inexact], and once the absolute tolerance is met.
func Tolerance(relative, absolute float64) Option {
	return func(s *krylovSettings) error {
		if !(relative >= 0 && absolute >= 0) || math.IsInf(max(relative, absolute), 0) {
			return fmt.Errorf("the tolerances are %v and %v, and must be finite and not negative", relative, absolute)
		}
		s.relative, s.absolute = relative, absolute
		return nil
	}
}

// MaxIterations limits the iterations of a solve, over all its restarts. The default is 10000.
func MaxIterations(n int) Option {
	return func(s *krylovSettings) error {
		if n < 1 {
			return fmt.Errorf("the iteration limit is %d, and must be at least 1", n)
		}
		s.limit = min(n, 1<<52) // the device counts in floating point
		return nil
	}
}

// Restart sets the iterations in a cycle of [GMRES]. The default is 30.
func Restart(n int) Option {
	return func(s *krylovSettings) error {
		if n < 1 || n > longestCycle {
			return fmt.Errorf("the restart length is %d, and must be from 1 to %d", n, longestCycle)
		}
		s.restart = n
		return nil
	}
}

// Preconditioner gives an operator that is close to the inverse, and maps the space of x to itself.
// For [LSMR] it is one whose product A*m is well conditioned. It does not change what the tolerance means.
// A float64 solver also takes one of float32, and converts its vectors on the device.
func Preconditioner[T stencil.Number](m linop.Operator[T]) Option {
	return func(s *krylovSettings) error {
		if m == nil {
			return errors.New("the preconditioner is nil")
		}
		s.preconditioner = m
		return nil
	}
}

// Callback has f called once for each iteration, in order and from 1 on, with the residual that the method's
// recurrence gives. On a GPU the calls come in bursts, after the fact. Ranks may differ in this option.
func Callback(f func(iteration int, residual float64)) Option {
	return func(s *krylovSettings) error { s.callback = f; return nil }
}

// FromZero has [Solver.Solve] ignore the values in x, which saves a product.
func FromZero() Option { return func(s *krylovSettings) error { s.fromZero = true; return nil } }

// Inexact makes it no error to stop at the iteration limit or to stagnate. With [MaxIterations], it turns
// a solver into a preconditioner of a few iterations. That is not linear, which [GMRES] and [CG] allow for.
func Inexact() Option { return func(s *krylovSettings) error { s.inexact = true; return nil } }

func krylovSettingsOf[T stencil.Number](method Method, options []Option) (krylovSettings, error) {
	s := krylovSettings{relative: 1e-8, limit: 10000}
	if _, single := any(T(0)).(float32); single {
		s.relative = 1e-4
	}
	for _, option := range options {
		if option == nil {
			return s, api.ErrNilOption
		}
		if err := option(&s); err != nil {
			return s, err
		}
	}
	switch {
	case method < CG || method > LSMR:
		return s, fmt.Errorf("%v is no method", method)
	case s.restart != 0 && method != GMRES:
		return s, fmt.Errorf("the option Restart is for GMRES, not %v", method)
	case len(s.nulls) > 0 && (method == BiCG || method == LSMR):
		return s, fmt.Errorf("%v takes no null space: use BiCGStab or GMRES, or LSMR without the option", method)
	}
	return s, nil
}
