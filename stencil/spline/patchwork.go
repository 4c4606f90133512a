package spline

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
)

// The preconditioner of a joined domain. A projector changes a function's mass by a bounded factor, and at a pole the
// energy of its derivatives too. In those cases the patches' own preconditioners serve. The mean across an interface
// makes a layer as steep as the cells are short, so derivatives then need the cycle of levels.go.

func joinedPreconditioner(s *Space, text string, names Names, options []Option) (*matrix, error) {
	w, err := readJoined(s, s, text, names, options)
	if err != nil {
		return nil, err
	}
	return w.closeAfter(w.preconditioner())
}

func (w patchwork) preconditioner() (_ *matrix, err error) {
	s, build := w.test, w.fromPatches
	if len(s.domain.union.seams) > 0 && slices.ContainsFunc(w.forms, (*form).derives) {
		if w, err = w.definite(); err != nil {
			return nil, err
		}
		build = w.cycle
	}
	diagonal, err := w.diagonal()
	if err != nil {
		return nil, err
	}
	largest, err := stencil.Norm[float64](diagonal, math.Inf(1))
	if err = errors.Join(err, diagonal.Close()); err != nil {
		return nil, err
	}
	m, err := build()
	if err != nil {
		return nil, err
	}
	return s.regular(m, 1/cmp.Or(largest, 1))
}

// derives reports whether any term has a derivative of u or of v.
func (f *form) derives() bool {
	return slices.ContainsFunc(f.regions, func(in region) bool { return slices.ContainsFunc(in.terms, term.derives) })
}

// on returns the same forms for another space, with the terms that change makes of each.
func (w patchwork) on(s *Space, change func(f *form)) patchwork {
	other := patchwork{test: s, trial: s}
	for i, f := range w.forms {
		own := *f
		own.test, own.trial, own.regions = s.parts[i], s.parts[i], slices.Clone(f.regions)
		change(&own)
		other.forms = append(other.forms, &own)
	}
	return other
}

// diagonal returns that of the patches' matrices, with zeros in the fixed rows.
func (w patchwork) diagonal() (*Function, error) {
	diagonal, err := w.test.NewFunction()
	if err != nil {
		return nil, err
	}
	for i, f := range w.on(w.test, func(f *form) { f.diagonal = true }).forms {
		err := f.run(func(work *sample.Work) {
			for c, field := range diagonal.Patch(i).Block {
				f.add(work, work.ViewOf((*mesh.Field[float64])(field)), c, c)
			}
		})
		if err != nil {
			return nil, errors.Join(err, diagonal.Close())
		}
	}
	return diagonal, nil
}

// mean returns a projector whose means at interfaces are weighted by the diagonal, so that a stiff patch sets the
// trace of a soft one.
func (w patchwork) mean() (*matrix, error) {
	diagonal, err := w.diagonal()
	if err != nil {
		return nil, err
	}
	var p parts
	m := p.add(w.test.newProjector(orthogonal, diagonal))
	if err := errors.Join(p.err, diagonal.Close()); err != nil {
		return p.giveTo(nil, err)
	}
	return m, nil
}

// needsPotentials reports whether all patches' forms do. It is collective.
func (w patchwork) needsPotentials() (bool, error) {
	for _, f := range w.forms {
		if len(f.regions) == 0 {
			return false, nil
		}
		if needs, err := f.needsPotentials(); !needs || err != nil {
			return false, err
		}
	}
	return true, nil
}

// potentials returns the forms of [form.potentialForm]. It is collective.
func (w patchwork) potentials() (potentials patchwork, err error) {
	potentials.test, err = w.test.domain.spaceOf(func(i int) (*Space, error) {
		f, err := w.forms[i].potentialForm()
		potentials.forms = append(potentials.forms, f)
		return f.test, err
	})
	return potentials, err
}

// fromPatches returns the preconditioner that has the patches' own between a projector and its transpose.
func (w patchwork) fromPatches() (*matrix, error) {
	needs, err := w.needsPotentials()
	if err != nil {
		return nil, err
	}
	var p parts
	broken := p.add(w.test.byPatch(func(i int) (*matrix, error) { return w.forms[i].byComponent(needs) }))
	mean := p.add(w.mean())
	transpose := p.add(linop.Transpose[float64](mean))
	if !needs || p.err != nil {
		return p.giveTo(linop.Product[float64](mean, broken, transpose))
	}
	potentials, err := w.potentials()
	if err != nil {
		return p.giveTo(nil, err)
	}
	own := p.add(linop.Product[float64](mean, broken, transpose))
	inverse := p.add(potentials.fromPatches())
	derivative := p.add(joinedDerivative(w.test, potentials.test))
	back := p.add(linop.Transpose[float64](derivative))
	return p.giveTo(linop.Sum[float64](own, p.add(linop.Product[float64](derivative, inverse, back))))
}

// definite returns the symmetric part of the terms in which u and v have derivatives of one order, and those only
// where they are positive. The volume is each form's first region. It is collective.
func (w patchwork) definite() (patchwork, error) {
	part := w.on(w.test, func(f *form) {
		if len(f.regions) == 0 || f.regions[0].face != volume {
			f.regions = slices.Insert(f.regions, 0, region{face: volume})
		}
		for i, in := range f.regions {
			f.regions[i].terms = f.definite(in)
		}
	})
	return part, w.test.domain.union.each(func(i int, _ *Domain) error {
		f := part.forms[i]
		terms := f.regions[0].terms
		highest := 0
		for _, t := range terms {
			highest = max(highest, order(t.test))
		}
		positive, err := f.positive([]*symbolic.Node{f.trace(terms, highest)})
		if err == nil && !positive {
			err = f.notPositive()
		}
		return err
	})
}

// trace returns the sum of the weights of the terms in which u and v have the same derivative, of some order.
func (f *form) trace(terms []term, of int) *symbolic.Node {
	sum := f.Const(0)
	for _, t := range terms {
		if t.test.Index == t.trial.Index && t.test.Order == t.trial.Order && order(t.test) == of {
			sum = f.Add(sum, t.weight)
		}
	}
	return sum
}

func (f *form) definite(in region) (terms []term) {
	add := func(weight *symbolic.Node, test, trial symbolic.Leaf) {
		test.Kind, trial.Kind = symbolic.Test, symbolic.Trial
		if i := slices.IndexFunc(terms, func(t term) bool { return t.test == test && t.trial == trial }); i >= 0 {
			terms[i].weight = f.Add(terms[i].weight, weight)
		} else {
			terms = append(terms, term{weight, test, trial})
		}
	}
	for _, t := range in.terms {
		if order(t.test) == order(t.trial) {
			half := f.Mul(f.Const(0.5), t.weight)
			add(half, t.test, t.trial)
			add(half, t.trial, t.test)
		}
	}
	terms = slices.DeleteFunc(terms, func(t term) bool { return symbolic.Vanishes(t.weight) })
	clipped := slices.Clone(terms)
	for i, t := range terms {
		if in.face != volume || order(t.test) == 0 {
			// A factor leaves algebra to see which terms are equal, and which cancel.
			positive := f.Call("max", f.trace(terms, order(t.test)), f.Const(0))
			clipped[i].weight = f.Mul(f.Call("where", positive, f.Const(1), f.Const(0)), t.weight)
		}
	}
	return clipped
}
