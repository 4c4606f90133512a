package spline

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
)

// The terms that have the test or the trial function of a neighbour. One rule, the minus side's, serves all four
// blocks of an interface, so a symmetric form gives a symmetric matrix.

// couples reports whether a term is one of those.
func (f *form) couples(t term) bool {
	return t.test.Index >= len(f.test.components) || f.trial != nil && t.trial.Index >= len(f.trial.components)
}

// couplings groups a region's such terms by a key, in the order in which the keys first appear.
func (f *form) couplings(in region, key func(term) [2]int) (groups [][]term) {
	for _, t := range in.terms {
		if !f.couples(t) {
			continue
		}
		i := slices.IndexFunc(groups, func(group []term) bool { return key(group[0]) == key(t) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], t)
	}
	return groups
}

// rim returns the functions of a joined space that a leaf on a face stands for, and their component's place there.
func (f *form) rim(s *Space, on face, l symbolic.Leaf) (r rim, field int, err error) {
	way, count := f.options.neighbours[on].seam, len(s.parts[0].components)
	if l.Index < count {
		way = ownSeam(way.sides[0])
	}
	field = way.sides[1].patch*count + l.Index%count
	r, err = newRim(f.domain, way, s.components[field])
	return r, field, err
}

// alone returns the form with one component in each space. There may be no trial component.
func (f *form) alone(test, trial *component) *form {
	own := *f
	own.test = &Space{domain: f.domain, components: []*component{test}}
	if trial != nil {
		own.trial = &Space{domain: f.domain, components: []*component{trial}}
	}
	return &own
}

// loadNeighbours adds the integrals with the neighbours' test functions to a load on all patches. It is collective.
func (f *form) loadNeighbours(whole *Function) error {
	for _, in := range f.regions {
		key := func(t term) [2]int { return [2]int{t.test.Index, t.test.Order[in.face.axis]} }
		for _, terms := range f.couplings(in, key) {
			if err := f.loadRim(whole, in.face, terms); err != nil {
				return err
			}
		}
	}
	return nil
}

// loadRim takes terms that have one component, and one order of derivative across the face.
func (f *form) loadRim(whole *Function, on face, terms []term) (err error) {
	r, field, err := f.rim(whole.Space, on, terms[0].test)
	if err != nil {
		return err
	}
	onFace, in := f.alone(r.seen, nil), region{face: on}
	for _, t := range terms {
		t.test.Index, t.test.Order[on.axis] = 0, 0
		in.terms = append(in.terms, t)
	}
	onFace.regions = []region{in}
	both, err := stencil.NewBlock[float64](stencil.Space{r.seen.grid, r.grid})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, both.Close()) }()
	if err := onFace.load(both[:1]); err != nil {
		return err
	}
	spread, err := r.traceMatrix(terms[0].test.Order[on.axis], true)
	if err != nil {
		return err
	}
	if err := errors.Join(spread.Apply(both[1], both[0]), spread.Close()); err != nil {
		return err
	}
	return stencil.Axpy(whole.Block[field], 1.0, both[1])
}

// coupled returns the sum of the patches' own matrices, which it takes over, and of a sparse one with the terms that
// couple them. It is collective.
func (w patchwork) coupled(broken *matrix) (*matrix, error) {
	var p parts
	p.add(broken, nil)
	all, found := newOwnRows(w.test), false
	err := w.test.domain.union.each(func(i int, _ *Domain) error {
		f := w.forms[i]
		for _, in := range f.regions {
			for _, terms := range f.couplings(in, func(t term) [2]int { return [2]int{t.test.Index, t.trial.Index} }) {
				block, err := w.couplingBlock(f, in.face, terms)
				if err != nil {
					return err
				}
				// All repeats of an entry in a block come from one rank, so the order of their sum is fixed.
				mine, err := op.Deliver(f.domain.home().Comm(), block, func(e op.Entry[float64]) int {
					return all.numbers.Owner(e.Row)
				})
				if err != nil {
					return err
				}
				all.entries, found = append(all.entries, slices.Concat(mine...)...), true
			}
		}
		return nil
	})
	if err != nil {
		return p.giveTo(nil, err)
	} else if !found {
		return broken, nil
	}
	return p.giveTo(linop.Sum[float64](broken, p.add(all.matrixFrom(newOwnRows(w.trial).grids))))
}

// couplingBlock returns the rank's share of the entries for terms that have one pair of components. It is collective.
func (w patchwork) couplingBlock(f *form, on face, terms []term) (block entries, err error) {
	test, rowField, err := f.rim(w.test, on, terms[0].test)
	if err != nil {
		return nil, err
	}
	trial, columnField, err := f.rim(w.trial, on, terms[0].trial)
	if err != nil {
		return nil, err
	}
	lines, sums := f.alone(test.seen, trial.seen).overLayers(on, terms, test, trial)
	rows, columns := newOwnRows(w.test).numbers, newOwnRows(w.trial).numbers
	first := test.seen.grid.Owned().Lo
	visit := func(row, slot [3]int, sum float64) {
		var v, u [3]int
		for axis, b := range trial.seen.bases {
			if axis != on.axis {
				v[axis] = first[axis] + row[axis]
				j := v[axis] + slot[axis] - f.pad(test.seen.bases[axis], b)
				u[axis] = j - geom.FloorDiv(j, b.Len())*b.Len()
			}
		}
		v, u = test.behind(v, row[on.axis]), trial.behind(u, slot[on.axis])
		if !test.isFixed(v) && !trial.isFixed(u) {
			block = append(block, op.Entry[float64]{
				Row: rows.Of(rowField, test.widen(v)), Column: columns.Of(columnField, trial.widen(u)), Value: sum,
			})
		}
	}
	err = f.run(func(work *sample.Work) { work.Sums(&f.inputs, lines, sums, visit) })
	return block, err
}

// overLayers returns the sums of a form on the seen components of two rims. Across the face, their rows are the test
// function's layers and their slots the trial function's. Only the ranks that own the face have any rows.
func (f *form) overLayers(on face, terms []term, test, trial rim) (lines [][]sample.Point, sums []sample.Term) {
	var rows, slots int
	for _, t := range terms {
		rows = max(rows, len(test.slopes(t.test.Order[on.axis])))
		slots = max(slots, len(trial.slopes(t.trial.Order[on.axis])))
	}
	lo, hi := owned(test.seen.grid, on.axis)
	if outermost := on.side * (test.seen.bases[on.axis].Len() - 1); outermost < lo || outermost >= hi {
		rows = 0
	}
	across := func(orders [2]int) *sample.Table {
		return sample.NewTable(rows, slots, func(set sample.Setter) {
			for i, v := range test.slopes(orders[0]) {
				for j, u := range trial.slopes(orders[1]) {
					if i < rows {
						set(i, j, 0, v*u)
					}
				}
			}
		})
	}
	sums = make([]sample.Term, len(terms))
	for axis := range f.domain.bases {
		r, tables := f.rule(test.seen, axis, on), map[[2]int]*sample.Table{}
		for i, t := range terms {
			orders := [2]int{t.test.Order[axis], t.trial.Order[axis]}
			if tables[orders] == nil && axis == on.axis {
				tables[orders] = across(orders)
			} else if tables[orders] == nil {
				tables[orders] = f.table(r, axis, 0, 0, orders)
			}
			sums[i] = sample.Term{Weight: t.weight, Tables: append(sums[i].Tables, tables[orders])}
		}
		lines = append(lines, r.points)
	}
	return lines, sums
}
