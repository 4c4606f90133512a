package spline

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/linop"
)

// A curl-curl form gives gradients only the energy of its mass, as a grad-div form does curls. No preconditioner that
// keeps the components apart can see that, so those functions are treated in the space of their potentials.

// needsPotentials reports whether the form in the volume is a positive mass, plus terms in which u and v enter by the
// space's own derivative alone. It is collective.
func (f *form) needsPotentials() (bool, error) {
	in := f.regions[0]
	if !f.test.kind.isVector() || f.domain.axes() == 1 || in.face != volume {
		return false, nil
	}
	var slopes []term
	var masses []*symbolic.Node
	for _, t := range in.terms {
		if t.derives() {
			slopes = append(slopes, t)
		} else if t.test.Index == t.trial.Index {
			masses = append(masses, t.weight)
		}
	}
	if slopes == nil || len(masses) < len(f.test.components) || len(f.onPotentials(slopes)) > 0 {
		return false, nil
	}
	return f.positive(masses)
}

// order returns that of a derivative, over all axes.
func order(l symbolic.Leaf) int { return l.Order[0] + l.Order[1] + l.Order[2] }

// derives reports whether the term has a derivative of u or of v.
func (t term) derives() bool { return order(t.test)+order(t.trial) > 0 }

// positive reports whether some weights are, at all the points of the volume's rule. It is collective.
func (f *form) positive(weights []*symbolic.Node) (bool, error) {
	fails := f.Const(0)
	for _, w := range weights {
		fails = f.Call("where", f.Call("max", w, f.Const(0)), fails, f.Const(1))
	}
	if symbolic.Vanishes(fails) {
		return true, nil
	}
	probe, err := f.probe(fails, region{face: volume})
	if err != nil {
		return false, err
	}
	size := probe.sum(nil)
	return size == 0 && probe.err == nil, probe.err
}

// potentialKind returns the kind whose [Derivative] leads to that of a vector's space.
func (s *Space) potentialKind() Kind {
	if s.kind == Hdiv && s.domain.axes() == 3 {
		return Hcurl
	}
	return H1
}

// onPotentials returns what some terms become when u and v are the derivatives of potentials. Those that cancel are
// left out.
func (f *form) onPotentials(terms []term) (result []term) {
	for _, t := range terms {
		for _, v := range f.test.fromPotential(t.test) {
			for _, u := range f.test.fromPotential(t.trial) {
				next := term{t.weight, v.Leaf, u.Leaf}
				if v.sign != u.sign {
					next.weight = f.Neg(t.weight)
				}
				alike := func(o term) bool { return o.test == next.test && o.trial == next.trial }
				if at := slices.IndexFunc(result, alike); at >= 0 {
					result[at].weight = f.Add(result[at].weight, next.weight)
				} else {
					result = append(result, next)
				}
			}
		}
	}
	return slices.DeleteFunc(result, func(t term) bool { return symbolic.Vanishes(t.weight) })
}

type signedLeaf struct {
	symbolic.Leaf
	sign int
}

// fromPotential returns a derivative of a component as a sum of those of the potential's components.
func (s *Space) fromPotential(l symbolic.Leaf) (sum []signedLeaf) {
	kind, components := s.potentialKind(), 1
	if kind.isVector() {
		components = s.domain.axes()
	}
	entry := pattern(s.kind, kind, s.domain.axes())
	for j := range components {
		if axis, sign := entry(l.Index, j); sign != 0 {
			leaf := l
			leaf.Index = j
			leaf.Order[axis]++
			sum = append(sum, signedLeaf{leaf, sign})
		}
	}
	return sum
}

// potentialForm returns the form's terms without derivatives, on the potentials of its space. It is collective.
func (f *form) potentialForm() (*form, error) {
	potential := *f
	potential.regions = nil
	for _, in := range f.regions {
		plain := slices.DeleteFunc(slices.Clone(in.terms), func(t term) bool { return t.derives() || f.couples(t) })
		potential.regions = append(potential.regions, region{face: in.face, terms: f.onPotentials(plain)})
	}
	space, err := f.domain.space(f.test.potentialKind(), Zero(f.test.fixedFaces()))
	potential.test, potential.trial = space, space
	return &potential, err
}

// fixedFaces returns those with a condition.
func (s *Space) fixedFaces() (faces Faces) {
	for side := range (Boundary - 1).each() {
		if slices.ContainsFunc(s.components, func(c *component) bool { return c.fixed[side.axis][side.side] > 0 }) {
			faces |= side.set()
		}
	}
	return faces
}

// harmonic reports whether a component's logical constants are in the space and have no potential, as a flow around a
// periodic axis, or the field between two conductors, has none.
func (s *Space) harmonic(i int) bool {
	c, fixed := s.components[i], s.fixedFaces()
	for axis, b := range c.bases {
		ends := (X0 | X1) << (2 * axis)
		if b.core.Unit && !b.Periodic() && fixed&ends != ends {
			return false
		}
	}
	return c.fixed == [3][2]int{}
}

// withPotentials returns blocks + D*P*Dᵀ, where P is the preconditioner of the potentials and D their derivative.
// It takes blocks over.
func (f *form) withPotentials(blocks *matrix) (*matrix, error) {
	var p parts
	p.add(blocks, nil)
	potential, err := f.potentialForm()
	if err != nil {
		return p.giveTo(nil, err)
	}
	inverse := p.add(potential.preconditioner())
	derivative := p.add(Derivative(f.test, potential.test))
	transpose := p.add(linop.Transpose[float64](derivative))
	auxiliary := p.add(linop.Product[float64](derivative, inverse, transpose))
	return p.giveTo(linop.Sum[float64](blocks, auxiliary))
}
