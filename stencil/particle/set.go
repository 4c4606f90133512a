package particle

import (
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/swarm"
	"github.com/halogo/halogo/stencil/linop"
)

// Set is the particles of one kind, on all ranks. [New] makes one on a grid, and spline.Domain.NewParticles on a domain.
type Set swarm.Set

// Names binds the names of a text. Each is one of:
//
//   - a number, a *float64 or a func() float64. A new value needs no new kernel;
//   - a string: a formula, which may use the other names and the attributes;
//   - a *stencil.Field[float64] of the set's grid, or a *spline.Function of its domain. It stands for its value at the particle;
//   - a slice of any of these, such as a stencil.Block, which is a vector.
type Names map[string]any

// ErrPosition matches the error for a position that is not finite, or that lies beyond a wall which has no rule.
var ErrPosition = swarm.ErrPosition

func (s *Set) inner() *swarm.Set { return (*swarm.Set)(s) }

// call runs one on a set that is usable, and names it in an error.
func call[T any](s *Set, name string, f func(*swarm.Set) (T, error)) (result T, err error) {
	if err = s.inner().Usable(); err == nil {
		result, err = f(s.inner())
	}
	return result, wrap("Set."+name, err)
}

// do is call without a result.
func (s *Set) do(name string, f func(*swarm.Set) error) error {
	_, err := call(s, name, func(s *swarm.Set) (any, error) { return nil, f(s) })
	return err
}

var wrap = api.Wrapper("particle")

// Len returns the number of particles on all ranks.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return s.inner().Len()
}

// Left returns how many have left through walls, on all ranks.
func (s *Set) Left() int {
	if s == nil {
		return 0
	}
	return s.inner().Left()
}

// Add makes n particles, on all ranks together, and applies equations to them as [Set.Push] does. They have the next ids,
// and start at the low corner with attributes of 0. After an error none is added.
func (s *Set) Add(n int, equations string, names Names) error {
	return s.do("Add", func(s *swarm.Set) error { return s.Add(n, equations, names) })
}

// Insert adds the rank's own particles from the host. They may lie anywhere, and a rank may have none. Each list has all
// entries of an attribute for one particle, then all for the next. That of the positions is named s, and an attribute
// without a list is 0. The ids go on by rank. After an error none is added.
func (s *Set) Insert(lists map[string][]float64) error {
	return s.do("Insert", func(s *swarm.Set) error { return s.Insert(lists) })
}

// Remove drops the particles for which a formula is not 0, and returns their number on all ranks.
func (s *Set) Remove(test string, names Names) (int, error) {
	return call(s, "Remove", func(s *swarm.Set) (int, error) { return s.Remove(test, names) })
}

// Push applies equations to each particle, in order. They set its position, as s or as x, y and z, and its attributes.
// The walls act as soon as the position is set, and a field is read where the particle is at that statement.
//
// If the error matches [ErrPosition], the particles at fault have kept their values. The others have been pushed, up to
// the first statement after that move which reads a field.
func (s *Set) Push(equations string, names Names) error {
	return s.do("Push", func(s *swarm.Set) error { return s.Push(equations, names) })
}

// Deposit sets dst to the sums of a form over all particles, with each of its basis functions as v, as in "q*v" or
// "q*dot(velocity, v)". It is a field or a block of the set's grid, or a function of its domain. After an error it is as it was.
func (s *Set) Deposit(dst stencil.Vector[float64], form string, names Names) error {
	return s.do("Deposit", func(s *swarm.Set) error { return s.Deposit(dst, form, names) })
}

// DepositMatrix returns the sums of a form in u and v over all particles, as in "w*dot(u, v)". Its rows belong to the space
// of the vector test, and its columns to that of trial. Their values do not matter. The caller closes the matrix.
func (s *Set) DepositMatrix(test, trial stencil.Vector[float64], form string, names Names) (*linop.Matrix[float64], error) {
	return call(s, "DepositMatrix", func(s *swarm.Set) (*linop.Matrix[float64], error) {
		m, err := s.DepositMatrix(test, trial, form, names)
		return (*linop.Matrix[float64])(m), err
	})
}

// Sum returns that of a formula over all particles.
func (s *Set) Sum(formula string, names Names) (float64, error) {
	return call(s, "Sum", func(s *swarm.Set) (float64, error) { return s.Reduce(formula, names, false) })
}

// Max returns the largest value of a formula: NaN if one is, and -Inf if there is no particle.
func (s *Set) Max(formula string, names Names) (float64, error) {
	return call(s, "Max", func(s *swarm.Set) (float64, error) { return s.Reduce(formula, names, true) })
}

// Bin returns to all ranks a histogram: the sums of a weight over the particles in each bin, with the last axis fastest.
// It takes the rising edges of the bins for each entry of the formula. A bin holds its low edge, and the last one its
// high edge too. Particles beyond the edges are left out.
func (s *Set) Bin(formula, weight string, names Names, edges ...[]float64) ([]float64, error) {
	return call(s, "Bin", func(s *swarm.Set) ([]float64, error) { return s.Bin(formula, weight, names, edges) })
}

// Evaluate returns a formula at the rank's own particles, by rising id: all entries of its value at one, then all at the next.
func (s *Set) Evaluate(formula string, names Names) ([]float64, error) {
	return call(s, "Evaluate", func(s *swarm.Set) ([]float64, error) { return s.Evaluate(formula, names) })
}

// Close frees the set. Its grid or domain does that too.
func (s *Set) Close() error { return s.do("Close", (*swarm.Set).Close) }
