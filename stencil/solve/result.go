package solve

import (
	"errors"
	"fmt"
)

// ErrNotConverged is matched by the error of a solve that stopped short of its tolerance.
var ErrNotConverged = errors.New("not converged")

// Result tells how a solve ended. It is the same on all ranks.
type Result struct {
	Iterations int
	Residual   float64 // the 2-norm of b - A*x, computed anew from the x that is returned
	Reason     Reason

	// LeftOut is the 2-norm of the part of b that was left out, as no x can give it. It is zero
	// without a [NullSpace]. The residual and the tolerance refer to the rest of b.
	LeftOut float64
}

// Reason is why a solve stopped. It is zero if an error kept the solve from ending in order.
type Reason int

// The first two reasons are successes, and the others come with [ErrNotConverged].
const (
	Converged      Reason = iota + 1 // the residual meets the [Tolerance]
	LeastSquares                     // the residual does not, but x minimises it; from [LSMR] alone
	IterationLimit                   // see [MaxIterations]
	Breakdown                        // the recurrence met a zero divisor, and a restart did not help
	Stagnated                        // restarts no longer lower the residual
	NotFinite                        // a NaN or an infinity came in, or arose
	Cancelled                        // the context ended on some rank
	Indefinite                       // an operator that must be positive definite is not
	NotSymmetric                     // the operator of [CG] or [MINRES] is not, in any inner product that the solver has
)

// These end a round, and never a solve.
const (
	offScale = NotSymmetric + 1 + iota // the operators need gains
	goOn                               // the light rows have not converged
)

var reasons = [...]struct{ name, cure string }{
	Converged:      {name: "converged"},
	LeastSquares:   {name: "least squares"},
	IterationLimit: {"iteration limit", "raise MaxIterations, or use a better preconditioner"},
	Breakdown:      {"breakdown", "the operator may be singular; try GMRES or LSMR"},
	Stagnated: {"stagnated", "the tolerance may be below rounding errors, the operator singular or GMRES's Restart " +
		"too short; rows of very unequal size need a preconditioner that evens them out"},
	NotFinite: {"not finite", "check the operators, b and the first guess for NaN and overflow"},
	Cancelled: {name: "cancelled"},
	Indefinite: {"indefinite", "CG needs a positive definite operator, and CG and MINRES such a preconditioner; " +
		"try GMRES"},
	NotSymmetric: {"not symmetric", "CG and MINRES need a symmetric (Hermitian) operator, and this one is not: " +
		"use BiCGStab or GMRES, or give Weights if it is a symmetric one with each row divided by a number"},
}

// String returns the reason in words, such as "iteration limit".
func (r Reason) String() string {
	if r < Converged || int(r) >= len(reasons) {
		return fmt.Sprintf("Reason(%d)", int(r))
	}
	return reasons[r].name
}

// failure returns the error that goes with a result. If the cause is nil, it gives the reason's usual cure.
func (r Result) failure(method Method, cause error) error {
	if r.Reason == Converged || r.Reason == LeastSquares {
		return nil
	}
	if cause == nil {
		cause = errors.New(reasons[r.Reason].cure)
	}
	return fmt.Errorf("%v has %w (%v) after %d iterations, with a residual of %.3g: %w", method, ErrNotConverged, r.Reason, r.Iterations, r.Residual, cause)
}
