package spline

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// DegreesOfFreedom sets dst to those of a physical function, once that is pulled back to the box. Along an axis
// with B-splines they are its values at the Greville points, and along one with M-splines its integrals from each
// of those to the next. [Quadrature] is for each part of such an interval between breaks. Fixed ones are zero.
func DegreesOfFreedom(dst *Function, formula string, names Names, options ...Option) error {
	if err := dst.usable(); err != nil {
		return wrap("DegreesOfFreedom", err)
	}
	return wrap("DegreesOfFreedom", dst.replace(func(fresh *Function) error { return measure(fresh, formula, names, settingsOf(options)) }))
}

// Project sets dst to the spline that has the [DegreesOfFreedom] of a physical function.
// These projectors commute with each [Derivative], up to the error of the quadrature, but for a [Clamped] space.
func Project(dst *Function, formula string, names Names, options ...Option) error {
	if err := dst.usable(); err != nil {
		return wrap("Project", err)
	}
	return wrap("Project", dst.replace(func(fresh *Function) error {
		freedom, err := dst.Space.NewFunction()
		if err != nil {
			return err
		}
		err = measure(freedom, formula, names, settingsOf(options))
		for i, c := range dst.Space.components {
			var projector *linop.Matrix[float64]
			if err == nil {
				projector, err = dst.Space.domain.projector(c)
			}
			if err == nil {
				err = projector.Apply(fresh.Block[i], freedom.Block[i])
			}
		}
		return errors.Join(err, freedom.Close())
	}))
}

type projectorKey struct {
	bases [3]*Basis
	fixed [3][2]int
}

func (b *box) projector(c *component) (m *linop.Matrix[float64], err error) {
	key := projectorKey{fixed: c.fixed}
	if copy(key.bases[:], c.bases); b.projectors[key] != nil {
		return b.projectors[key], nil
	}
	factors := make([]*linop.CSR[float64], b.axes())
	for axis, basis := range c.bases {
		var e entries
		if basis.core.Unit {
			e = basis.histopolation(b.bases[axis].greville(0, basis.Len()+1))
		} else {
			for i, x := range basis.Greville() {
				e.addRow(basis, i, 1, basis.image(x), 0)
			}
		}
		factors[axis] = c.decoupled(axis, e)
	}
	b.projectors[key], err = solve.NewKronecker(c.grid, factors...)
	return b.projectors[key], err
}

// measure adds the degrees of freedom to zeros.
func measure(dst *Function, text string, names Names, s settings) error {
	d, r := dst.Space.domain, newReading()
	r.pointwise = dst.Space.kind == H1
	err := s.check(d.box)
	if len(s.onFaces) > 0 {
		err = errors.New("degrees of freedom have no terms on faces")
	}
	if err := agree(d.home().Comm(), err); err != nil {
		return err
	}
	var logical []*symbolic.Node
	physical, err := r.read(d, text, names, nil)
	if err == nil {
		if logical, err = r.geometries[d].pull(dst.Space.kind, physical); err != nil {
			err = fmt.Errorf("%q %w", text, err)
		}
	}
	if err := r.settle(d, err, logical, fmt.Sprint(s.gauss, s.piecewise, " points in ", dst.Space.kind)); err != nil {
		return err
	}
	if !r.pointwise && !s.piecewise {
		if err := r.checkJumps(d, text, r.derivatives, nil); err != nil {
			return err
		}
	}
	rules := r.quadratures(d, s)
	w := sample.NewWork(d.home())
	for i, c := range dst.Space.components {
		t, lines := sample.Term{Weight: logical[i], Tables: make([]*sample.Table, d.axes())}, make([][]sample.Point, d.axes())
		for axis := range lines {
			lines[axis], t.Tables[axis] = d.functionals(c, axis, rules[axis])
		}
		w.Add(w.ViewOf((*mesh.Field[float64])(dst.Block[i])), &r.inputs, lines, []sample.Term{t})
	}
	return finish(w, text)
}

// functionals returns the rank's degrees of freedom along an axis, as weights of points.
func (b *box) functionals(c *component, axis int, q quadrature) ([]sample.Point, *sample.Table) {
	lo, hi := b.owned(c.grid, axis)
	basis := b.bases[axis]
	var r rule
	starts := []int{0}
	if c.bases[axis].core.Unit {
		r, starts = basis.between(q, basis.greville(lo, hi+1))
	} else {
		for i, x := range basis.greville(lo, hi) {
			r.points, r.weights, starts = append(r.points, basis.image(x)), append(r.weights, 1), append(starts, i+1)
		}
	}
	return r.points, sample.NewTable(hi-lo, 1, func(set func(row, slot, column int, weight float64)) {
		for row, end := range starts[1:] {
			for k := starts[row]; k < end && c.free(axis, lo+row); k++ {
				set(row, 0, k, r.weights[k])
			}
		}
	})
}
