package solve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
)

// NewtonOption is a setting of a [Newton] solver: [Linear], [Renew], [RenewMultigrid], or one of these options:
//
//   - [Tolerance] stops a solve once |F(x)| <= absolute, or once |F(x)| is at most relative times that of the first
//     guess and the next step is predicted to be within relative of each field. That keeps a wild guess from easing the test.
//   - [MaxIterations] limits the steps. The default is 50.
//   - [Callback] gets |F(x)| after each step.
type NewtonOption interface {
	setNewton(*newtonSettings) error
}

type newtonSettings struct {
	own        krylovSettings // the tolerances, the limit and the callback
	forLinear  []Option
	fixedShare bool // the user has given the linear solves a tolerance
	renew      any  // a renewal
	multigrid  bool
}

// renewal makes a preconditioner for a Jacobian.
type renewal[T stencil.Real] func(linop.Operator[T]) (linop.Operator[T], error)

type newtonOption func(*newtonSettings) error

func (o newtonOption) setNewton(s *newtonSettings) error { return o(s) }

func (o Option) setNewton(s *newtonSettings) error {
	if o == nil {
		return api.ErrNilOption
	}
	return o(&s.own)
}

// Linear gives options to the Krylov solves of a [Newton] solver, such as [Restart] or a fixed [Preconditioner].
// A [Tolerance] here takes the place of those that Eisenstat and Walker's rule chooses for each step.
func Linear(options ...Option) NewtonOption {
	options = slices.Clone(options)
	return newtonOption(func(s *newtonSettings) error {
		s.forLinear = append(s.forLinear, options...)
		return nil
	})
}

// Renew has a [Newton] solver make a preconditioner for the Jacobian of each step, as in Renew(NewJacobi[float64]).
// The solver closes each one that has a method Close. If one has a method "Update() error", and the Jacobian is the
// same matrix of package linop as before, the solver calls that instead of making another.
func Renew[T stencil.Real, M linop.Operator[T]](precondition func(jacobian linop.Operator[T]) (M, error)) NewtonOption {
	return newtonOption(func(s *newtonSettings) error {
		if precondition == nil {
			return errors.New("the function of Renew is nil")
		}
		s.renew = renewal[T](func(a linop.Operator[T]) (linop.Operator[T], error) { return precondition(a) })
		return nil
	})
}

// RenewMultigrid is [Renew] for the cycle of [NewMultigrid].
func RenewMultigrid() NewtonOption {
	return newtonOption(func(s *newtonSettings) error {
		s.multigrid = true
		return nil
	})
}

func (s newtonSettings) shared() string {
	return fmt.Sprintf(" (tolerances %v and %v, limit %d, linear tolerance %t, renewal %t, multigrid %t)",
		s.own.relative, s.own.absolute, s.own.limit, s.fixedShare, s.renew != nil, s.multigrid)
}

func newtonSettingsOf[T stencil.Real](method Method, options []NewtonOption) (s newtonSettings, err error) {
	if s.own, err = krylovSettingsOf[T](method, []Option{MaxIterations(50)}); err != nil {
		return s, err
	}
	for _, option := range options {
		if option == nil {
			return s, api.ErrNilOption
		} else if err := option.setNewton(&s); err != nil {
			return s, err
		}
	}
	if o := s.own; o.restart != 0 || o.preconditioner != nil || o.givenWeights != nil || o.nulls != nil {
		return s, errors.New("a restart, a preconditioner, weights and a null space are options of the linear " +
			"solves: give them to solve.Linear")
	} else if o.fromZero || o.inexact {
		return s, errors.New("the options FromZero and Inexact are not for Newton's method: drop them")
	}
	unset := func(k *krylovSettings) error {
		k.relative = -1
		return nil
	}
	linear, err := krylovSettingsOf[T](method, slices.Concat([]Option{unset}, s.forLinear))
	s.fixedShare = linear.relative >= 0
	switch renews := s.renew != nil || s.multigrid; {
	case err != nil:
		return s, fmt.Errorf("the linear solves: %w", err)
	case linear.relative >= 1:
		return s, fmt.Errorf("the linear solves have a tolerance of %v, which no step at all would meet: "+
			"give one below 1", linear.relative)
	case renews && linear.preconditioner != nil, s.renew != nil && s.multigrid:
		return s, errors.New("there are two preconditioners: give one of Renew, RenewMultigrid and Preconditioner")
	}
	return s, nil
}
