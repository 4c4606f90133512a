package spline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// form is a sum of integrals that is linear in the test function and, if there is one, the trial function.
type form struct {
	*reading
	options     settings
	test, trial *Space
	rules       []quadrature
	regions     []region
	meetings    []*meeting // of the regions that are interfaces
	diagonal    bool       // only that of the matrix is wanted
	rectangular bool       // the spaces are parts of two that differ, even if they do not on this patch
	lumped      bool       // the matrix is that of [component.lumpedTable]
}

// region is the volume or a face, with the form's terms there.
type region struct {
	face        face
	terms       []term
	derivatives []symbolic.Derivative // that must not meet a jump
	doubts      doubts                // of the default rules
}

// term is a weight times a logical derivative of a component of each function. On an interface, the neighbour's
// components are numbered after the patch's own.
type term struct {
	weight      *symbolic.Node
	test, trial symbolic.Leaf
}

// readForm is collective. On a patch with neighbours, the form must be closed, even after an error.
func readForm(test, trial *Space, text string, names Names, options ...Option) (*form, error) {
	s, err := test.domain.settingsOf(options)
	if err != nil {
		return nil, err
	}
	f := &form{reading: newReading(test.domain, s.purpose, text), options: s, test: test, trial: trial}
	if text != "" || len(s.onFaces) == 0 {
		f.addRegion(volume, []faceTerm{{integrand: text}}, names)
	}
	onFaces := map[face][]faceTerm{}
	for _, t := range s.onFaces {
		f.text += "; " + t.integrand
		for side := range t.faces.each() {
			onFaces[side] = append(onFaces[side], t)
		}
	}
	for side := range (Boundary - 1).each() {
		if onFaces[side] != nil {
			f.addRegion(side, onFaces[side], names)
		}
	}
	if err := f.fetchTraces(); err != nil {
		return f, err
	}
	f.rules = f.quadratures(s.gauss)
	if err := f.check(); err != nil || s.integrand != nil || s.purpose == scattered || s.state != nil {
		return f, err
	}
	return f, f.refine()
}

// check settles the reading, and refuses derivatives that would miss a jump. It is collective.
func (f *form) check() error {
	var terms strings.Builder
	for _, in := range f.regions {
		for _, t := range in.terms {
			fmt.Fprint(&terms, in.face, t.test, t.trial)
		}
	}
	err := f.settle(weightsOf(f.regions), f.options.gauss, f.options.piecewise, " points and the terms ", &terms)
	for _, in := range f.regions {
		if err != nil || f.options.piecewise {
			break
		}
		if err = f.checkJumps(in.derivatives, in.face); err == nil && in.face == volume {
			err = f.checkSeams(in.terms)
		}
		if err == nil && in.face == volume {
			err = f.checkInterfaces(in.derivatives, f.options.neighbours)
		}
	}
	return err
}

func weightsOf(regions []region) (weights []*symbolic.Node) {
	for _, in := range regions {
		for _, t := range in.terms {
			weights = append(weights, t.weight)
		}
	}
	return weights
}

// space returns that of the test or the trial function.
func (f *form) space(role symbolic.Kind) *Space {
	if role == symbolic.Trial {
		return f.trial
	}
	return f.test
}

// argument returns the test or the trial function on the domain of a reading.
func (f *form) argument(r *reading, role symbolic.Kind) symbolic.Tensor {
	return r.here.push(f.space(role), func(i int) *symbolic.Node { return f.Input(symbolic.Leaf{Kind: role, Index: i}) })
}

// ownNames returns those that the form defines in the volume or on a face of a reading's domain.
func (f *form) ownNames(r *reading, on face, names Names) map[string]symbolic.Tensor {
	own := map[string]symbolic.Tensor{}
	if f.options.integrand == nil {
		own["v"] = f.argument(r, symbolic.Test)
	}
	if f.options.state != nil {
		own["u"] = f.state()
	} else if f.trial != nil {
		own["u"] = f.argument(r, symbolic.Trial)
	}
	if on == volume {
		return own
	}
	_, own["n"] = r.here.surface(on)
	if _, bound := names["hn"]; !bound {
		b := r.domain.bases[on.axis]
		cell := on.side * (b.cells() - 1)
		own["hn"] = symbolic.Scalar(r.here.thickness(on, r.number(b.breaks[cell+1]-b.breaks[cell])))
	}
	return own
}

// scalar returns what is integrated, given the value of a term's formula.
func (f *form) scalar(t faceTerm, value symbolic.Tensor) *symbolic.Node {
	if f.options.integrand != nil {
		value = f.Dot(f.options.integrand(f.reading, value), f.argument(f.reading, symbolic.Test))
	}
	if len(value.Nodes) != 1 {
		f.Fail("%q is %v, and an integrand is a scalar", t.integrand, value)
	}
	return value.Nodes[0]
}

// addRegion reads the sum of some integrands.
func (f *form) addRegion(on face, integrands []faceTerm, names Names) {
	var m *meeting
	if n, meets := f.options.neighbours[on]; meets {
		m = f.newMeeting(n)
	}
	own, measure := f.ownNames(f.reading, on, names), f.here.volume()
	if on != volume {
		measure, _ = f.here.surface(on)
	} else if f.options.logical {
		measure = f.Const(1)
	}
	var whole *symbolic.Node // of the terms that both sides share
	read := func() *symbolic.Node {
		sum := f.Const(0)
		whole = sum
		for _, t := range integrands {
			var share *symbolic.Node
			if m != nil {
				share = f.scalar(t, m.value(t, names))
			} else {
				share = f.scalar(t, f.read(f.domain, t.integrand, names, own))
			}
			if t.shared {
				whole, share = f.Add(whole, share), f.Mul(f.Const(0.5), share)
			}
			sum = f.Add(sum, share)
		}
		return sum
	}
	known := len(f.Derivatives)
	sum := read()
	if m != nil {
		m.checkEven(integrands, names, whole)
		sum = m.limits(sum)[0]
	}
	var texts []string
	for _, t := range integrands {
		texts = append(texts, t.integrand)
	}
	in, text := region{face: on}, strings.Join(texts, " + ")
	if f.options.state != nil && f.trial != nil {
		sum = f.linearize(sum, text)
	}
	for _, test := range f.split(f.Mul(sum, measure), symbolic.Test, on, text) {
		for _, trial := range f.split(test.Weight, symbolic.Trial, on, text) {
			in.terms = append(in.terms, term{trial.Weight, test.Leaf, trial.Leaf})
		}
	}
	in.derivatives = f.Derivatives[known:]
	if on != volume { // across a face, a derivative is that of one side anyway
		in.derivatives = f.Tangential(in.derivatives, on.axis, read)
	}
	if m != nil && !f.options.piecewise {
		in.derivatives = m.foldDerivatives(in.derivatives)
	}
	f.regions = append(f.regions, in)
}

// split takes an integrand apart by the derivatives of the test or the trial function. It refuses one that has a
// delta function between cells, which the integral would miss.
func (f *form) split(integrand *symbolic.Node, role symbolic.Kind, on face, text string) []symbolic.Term {
	s, function, name := f.test, "test", "v"
	if role == symbolic.Trial {
		s, function, name = f.trial, "trial", "u"
	}
	if s == nil {
		return []symbolic.Term{{Weight: integrand}}
	}
	terms, linear := f.Terms(integrand, role)
	if !linear {
		f.Fail("%q is not linear in the %s function: each term must have %s once", text, function, name)
	}
	if on != volume || f.options.piecewise {
		return terms
	}
	for _, t := range terms {
		c := s.components[t.Leaf.Index]
		for axis, b := range c.bases {
			if order := t.Leaf.Order[axis]; order > 0 && order > b.smoothness() {
				f.Fail("%q has a derivative of order %d along axis %d, for which these functions of %v are not smooth "+
					"enough: raise the degree, or lower the multiplicity", text, order, axis, s.kind)
			} else if order > c.smoothness(axis) {
				f.Fail("%q has a derivative of order %d across an interface, for which functions of %v are not smooth "+
					"enough there: integrate by parts, or take Piecewise and penalise the jumps on the Interfaces",
					text, order, s.kind)
			}
		}
	}
	return terms
}

// block returns a region's terms for two components.
func (in region) block(test, trial int) []term {
	return slices.DeleteFunc(slices.Clone(in.terms), func(t term) bool { return t.test.Index != test || t.trial.Index != trial })
}

// pad returns how many functions apart the matrix may couple two of the bases.
func (f *form) pad(test, trial *Basis) int {
	if f.lumped {
		return 1
	}
	return max(test.Degree(), trial.Degree())
}

// add adds the integrals for two components to the rank's rows.
func (f *form) add(w *sample.Work, to sample.View, test, trial int) {
	c := f.test.components[test]
	for _, in := range f.regions {
		terms := in.block(test, trial)
		sums, lines := make([]sample.Term, len(terms)), make([][]sample.Point, len(c.bases))
		for axis := range c.bases {
			r, tables := f.rule(c, axis, in.face), map[[2]int]*sample.Table{}
			for i, t := range terms {
				orders := [2]int{t.test.Order[axis], t.trial.Order[axis]}
				if tables[orders] == nil {
					tables[orders] = f.table(r, axis, test, trial, orders)
				}
				sums[i] = sample.Term{Weight: t.weight, Tables: append(sums[i].Tables, tables[orders])}
			}
			lines[axis] = r.points
		}
		w.Add(to, &f.inputs, lines, sums)
	}
}

// rule returns the points at which the rank's functions along an axis are not zero.
func (f *form) rule(c *component, axis int, on face) rule {
	b := c.bases[axis]
	first, end := b.support(owned(c.grid, axis))
	if on.axis != axis {
		return b.gauss(f.rules[axis], first, end)
	} else if at := on.side * b.cells(); at == first || at == end {
		return pointRule(sample.Point{At: b.breaks[at]})
	}
	return rule{}
}

// table returns, along an axis, the rule's weights times the derivatives of each test function and of each trial function near it.
func (f *form) table(r rule, axis, test, trial int, orders [2]int) *sample.Table {
	rows, reach := f.test.components[test], 0
	if f.lumped {
		return rows.lumpedTable(r, axis, orders[0])
	}
	lo, hi := owned(rows.grid, axis)
	var columns *component
	if f.trial != nil {
		columns = f.trial.components[trial]
	}
	if f.trial != nil && !f.diagonal {
		reach = f.pad(rows.bases[axis], columns.bases[axis])
	}
	return sample.NewTable(hi-lo, 2*reach+1, func(set sample.Setter) {
		for k, p := range r.points {
			firstV, v := rows.bases[axis].core.At(p, orders[0])
			var firstU int
			var u [sample.MaxDegree + 1]float64
			if columns != nil {
				firstU, u = columns.bases[axis].core.At(p, orders[1])
			}
			for i := max(lo, firstV); i < min(hi, firstV+rows.bases[axis].Degree()+1); i++ {
				if !rows.free(axis, i) {
					continue
				} else if columns == nil {
					set(i-lo, 0, k, r.weights[k]*v[i-firstV])
					continue
				}
				for j := firstU; j <= firstU+columns.bases[axis].Degree(); j++ {
					if columns.free(axis, j) && (j == i || !f.diagonal) {
						set(i-lo, reach+j-i, k, r.weights[k]*(v[i-firstV]*u[j-firstU]))
					}
				}
			}
		}
	})
}
