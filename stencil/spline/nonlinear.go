package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// Nonlinear is the equations that a form is zero for all test functions, with their exact Jacobian, as
// [solve.NewNewton] takes them. It is closed with its domain, if not before.
type Nonlinear struct {
	space   *Space
	text    string
	names   Names
	options []Option

	free  *Function // 1 for a free coefficient, and 0 for a fixed one
	state *Function // of the Jacobian

	// One rule serves all states, or else the residual would jump between them. It is chosen for some numbers.
	rules   []quadrature
	numbers []float64

	linearized *form
	jacobian   *matrix
}

// NewNonlinear returns the equations of a form that is linear in the test function v, and any function of the unknown
// u, such as "(1 + u*u)*dot(grad(u), grad(v)) - f*v". Both are of the space. The options are those of [Load].
//
// The coefficients that the space fixes are no unknowns, and keep the values of a solve's first guess.
// So a guess from [Lift], in the space without conditions, gives the solution its trace.
func NewNonlinear(space *Space, form string, names Names, options ...Option) (*Nonlinear, error) {
	if err := space.usable(); err != nil {
		return nil, wrap("NewNonlinear", err)
	}
	n := &Nonlinear{space: space, text: form, names: maps.Clone(names), options: slices.Clone(options)}
	if err := n.prepare(); err != nil {
		return nil, wrap("NewNonlinear", errors.Join(err, n.release()))
	}
	return n, nil
}

func (n *Nonlinear) prepare() (err error) {
	if n.state, err = n.space.NewFunction(); err != nil {
		return err
	}
	if _, err := n.read(nil, n.state); err != nil {
		return err
	}
	f, err := n.read(n.space, n.state)
	if err != nil {
		return err
	} else if len(weightsOf(f.regions)) == 0 {
		return badf("%q has no derivative by u, so its Jacobian is zero: write it in u, and not in the function "+
			"that will hold the solution", f.text)
	}
	if n.free, err = n.space.NewFunction(); err != nil {
		return err
	}
	for i, c := range n.space.components {
		if err := n.free.Block[i].Fill(c.freedom); err != nil {
			return err
		}
	}
	return nil
}

// freedom returns 1 for a coefficient that no condition fixes, and 0 for the others.
func (c *component) freedom(index []int) float64 {
	for axis, i := range index {
		if !c.free(axis, i) {
			return 0
		}
	}
	return 1
}

// read returns the form at a state or, with a trial space, its derivative there.
func (n *Nonlinear) read(trial *Space, state *Function) (*form, error) {
	at := func(s *settings) { s.state = state }
	return readForm(n.space, trial, n.text, n.names, append(slices.Clip(n.options), at)...)
}

// readResidual is read without a trial space, with the rules that all states share.
func (n *Nonlinear) readResidual(state *Function) (*form, error) {
	f, err := n.read(nil, state)
	if err != nil {
		return nil, err
	}
	if n.rules == nil || !slices.Equal(n.numbers, f.inputs.Numbers) {
		if err := f.refine(); err != nil {
			return nil, f.undefined(err)
		}
		n.rules, n.numbers = f.rules, slices.Clone(f.inputs.Numbers)
	}
	f.rules = slices.Clone(n.rules)
	return f, nil
}

// functions returns some vectors as functions of the space.
func (n *Nonlinear) functions(vectors ...stencil.Vector[float64]) (all []*Function, err error) {
	if err := n.usable(); err != nil {
		return nil, err
	}
	for _, v := range vectors {
		if v == nil {
			return nil, errors.New("a vector is nil")
		}
		f := &Function{n.space, v.Fields()}
		if err := f.usable(); err != nil {
			return nil, err
		}
		all = append(all, f)
	}
	return all, nil
}

func (n *Nonlinear) usable() error {
	if n == nil || n.state == nil {
		return errors.New("the equations are nil")
	}
	return n.state.usable()
}

// undefined marks for a solver the error of integrals that are not finite.
func (f *form) undefined(err error) error {
	var bad badFormula
	if errors.As(err, &bad) && bad.Error() == f.notFinite().Error() {
		return fmt.Errorf("%w: %w", solve.ErrNotFinite, err)
	}
	return err
}

// Domain returns the grids of the space.
func (n *Nonlinear) Domain() stencil.Space {
	if n == nil {
		return nil
	}
	return n.space.Grids()
}

// Residual sets dst to the form's integrals, as [Load] does, with the coefficients x for u.
// If they are not finite, the error matches [solve.ErrNotFinite] too.
//
// Without [Quadrature], the first call chooses the rule for all later ones, until a number among the names changes.
func (n *Nonlinear) Residual(dst, x stencil.Vector[float64]) error {
	both, err := n.functions(dst, x)
	if err != nil {
		return wrap("Nonlinear.Residual", err)
	}
	return wrap("Nonlinear.Residual", both[0].replace(func(fresh *Function) error {
		f, err := n.readResidual(both[1])
		if err != nil {
			return err
		}
		return f.undefined(f.load(fresh.Block))
	}))
}

// Jacobian assembles the derivative of the residual at x, as [Assemble] would, in a new *linop.Matrix.
// That is closed by the next call, or with n.
func (n *Nonlinear) Jacobian(x stencil.Vector[float64]) (linop.Operator[float64], error) {
	if err := n.linearize(x); err != nil {
		return nil, wrap("Nonlinear.Jacobian", err)
	}
	return n.jacobian, nil
}

func (n *Nonlinear) linearize(x stencil.Vector[float64]) error {
	if _, err := n.functions(x); err != nil {
		return err
	} else if err := errors.Join(n.dropJacobian(), stencil.Copy(n.state, x)); err != nil {
		return err
	}
	residual, err := n.readResidual(n.state)
	if err != nil {
		return err
	}
	if n.linearized, err = n.read(n.space, n.state); err != nil {
		return err
	}
	n.linearized.rules = residual.rules
	n.jacobian, err = n.linearized.assemble()
	return n.linearized.undefined(err)
}

// Preconditioner returns what the function [Preconditioner] gives for the last Jacobian, which must be the argument.
// It is for [solve.Renew].
func (n *Nonlinear) Preconditioner(jacobian linop.Operator[float64]) (*linop.Matrix[float64], error) {
	if err := n.usable(); err != nil {
		return nil, wrap("Nonlinear.Preconditioner", err)
	} else if m, _ := jacobian.(*matrix); m == nil || m != n.jacobian {
		return nil, wrap("Nonlinear.Preconditioner", errors.New("the operator is not what Jacobian has last returned"))
	}
	m, err := n.linearized.preconditioner()
	return m, wrap("Nonlinear.Preconditioner", err)
}

// Constrain gives x the fixed coefficients of a guess. It implements [solve.Constrainer].
func (n *Nonlinear) Constrain(x, guess stencil.Vector[float64]) error {
	both, err := n.functions(x, guess)
	if err != nil {
		return wrap("Nonlinear.Constrain", err)
	}
	// Each sum has a zero or two opposite terms, so that nothing rounds.
	return wrap("Nonlinear.Constrain", both[0].replace(func(fresh *Function) error {
		return errors.Join(
			stencil.Multiply(fresh, n.free, guess),
			stencil.Axpby(fresh, 1.0, guess, -1.0),
			stencil.Multiply(x, n.free, x),
			stencil.Axpy(fresh, 1.0, x))
	}))
}

func (n *Nonlinear) dropJacobian() error {
	err := op.Release((*op.Matrix[float64])(n.jacobian))
	n.jacobian, n.linearized = nil, nil
	return err
}

func (n *Nonlinear) release() error {
	own := slices.Concat(op.Inner[float64](n.state), op.Inner[float64](n.free))
	return errors.Join(n.dropJacobian(), op.Release(own...))
}

// Close frees the equations' own memory, and their last Jacobian.
func (n *Nonlinear) Close() error {
	if err := n.usable(); err != nil {
		return wrap("Nonlinear.Close", err)
	}
	return wrap("Nonlinear.Close", n.release())
}
