package spline

import (
	"errors"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// DegreesOfFreedom sets dst to those of a physical function, once that is pulled back to the box. Along an axis
// with B-splines they are its values at the Greville points, and along one with M-splines its integrals from each
// of those to the next. [Quadrature] is for each part of such an interval between breaks. Fixed ones are zero.
func DegreesOfFreedom(dst *Function, formula string, names Names, options ...Option) error {
	return wrap("DegreesOfFreedom", dst.replace(func(fresh *Function) error {
		if dst.joined() {
			return measureJoined(fresh, formula, names, options)
		}
		return measure(fresh, formula, names, options)
	}))
}

// Project sets dst to the spline that has the [DegreesOfFreedom] of a physical function.
// These projectors commute with each [Derivative], up to the error of the quadrature, but for a [Clamped] space.
func Project(dst *Function, formula string, names Names, options ...Option) error {
	return wrap("Project", dst.replace(func(fresh *Function) error {
		if dst.joined() {
			return projectJoined(fresh, formula, names, options)
		}
		freedom, err := dst.Space.NewFunction()
		if err != nil {
			return err
		}
		if err = measure(freedom, formula, names, options); err == nil {
			err = interpolate(fresh, freedom)
		}
		return errors.Join(err, freedom.Close())
	}))
}

// interpolate sets dst to the spline on one patch that has some degrees of freedom.
func interpolate(dst, freedom *Function) error {
	for i, c := range dst.Space.components {
		projector, err := dst.Space.domain.projector(c)
		if err != nil {
			return err
		}
		if err := projector.Apply(dst.Block[i], freedom.Block[i]); err != nil {
			return err
		}
	}
	return nil
}

type projectorKey struct {
	bases [3]*Basis
	fixed [3][2]int
}

func (b *box) projector(c *component) (m *matrix, err error) {
	key := projectorKey{fixed: c.fixed}
	if copy(key.bases[:], c.bases); b.projectors[key] != nil {
		return b.projectors[key], nil
	}
	factors := make([]*linop.CSR[float64], b.axes())
	for axis, basis := range c.bases {
		freedoms := b.freedoms(c, axis, basis.exactGauss(), 0, basis.Len())
		factors[axis] = c.decoupled(axis, basis.entries(freedoms, 0))
	}
	b.projectors[key], err = solve.NewKronecker(c.grid, factors...)
	return b.projectors[key], err
}

// measure adds the degrees of freedom to zeros.
func measure(dst *Function, text string, names Names, options []Option) error {
	d, kind := dst.Space.domain, dst.Space.kind
	s, err := d.settingsOf(options)
	if len(s.onFaces) > 0 {
		err = errors.New("degrees of freedom have no terms on faces")
	}
	if err := mesh.Agree(d.home().Comm(), err); err != nil {
		return err
	}
	if kind == H1 {
		s.purpose = pointwise
	}
	r := newReading(d, s.purpose, text)
	logical := r.here.pull(kind, text, r.read(d, text, names, nil)).Nodes
	if err = r.settle(logical, s.gauss, s.piecewise, " points in ", kind); err == nil && kind != H1 && !s.piecewise {
		if err = r.checkJumps(r.Derivatives, volume); err == nil {
			err = r.checkInterfaces(r.Derivatives, s.neighbours)
		}
	}
	if err != nil {
		return err
	}
	f := form{reading: r, options: s, rules: r.quadratures(s.gauss), regions: []region{{face: volume}}}
	for i := 0; i < len(logical) && kind != H1; i++ {
		f.regions[0].terms = append(f.regions[0].terms, term{weight: logical[i]})
	}
	if err := f.refine(); err != nil {
		return err
	}
	return r.run(func(w *sample.Work) {
		for i, c := range dst.Space.components {
			rules := make([]rule, d.axes())
			for axis, q := range f.rules {
				lo, hi := owned(c.grid, axis)
				rules[axis] = d.freedoms(c, axis, q, lo, hi)
				for _, p := range s.poles {
					if p.axis == axis && kind.isVector() {
						rules[axis] = p.avoid(rules[axis], c, len(r.Derivatives)+len(r.named) > 0)
					}
				}
				for row := range hi - lo {
					if !c.free(axis, lo+row) {
						rules[axis].sums[row] = [2]int{}
					}
				}
			}
			addSums(w, dst.Block[i], &r.inputs, logical[i], rules)
		}
	})
}

// freedoms returns a component's degrees of freedom along an axis, from lo up to hi.
func (b *box) freedoms(c *component, axis int, q quadrature, lo, hi int) rule {
	basis := b.bases[axis]
	if c.bases[axis].core.Unit {
		return basis.between(q, basis.greville(lo, hi+1)...)
	}
	var points []sample.Point
	for _, x := range basis.greville(lo, hi) {
		points = append(points, basis.image(x))
	}
	return pointRule(points...)
}
