package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Option changes a call that integrates.
type Option func(*settings)

type settings struct {
	nilOption bool
	gauss     []int
	onFaces   []faceTerm
	logical   bool // the measure is that of the box
	piecewise bool
}

type faceTerm struct {
	faces     Faces
	integrand string
}

// Quadrature sets the number of Gauss points in a cell: one number, or one an axis. Cells are cut at the breaks of the
// functions that a formula names. The default is the highest of the degrees plus 1, and for [Domain.Integrate] and
// [Domain.Norm] as many as it takes.
func Quadrature(points ...int) Option { return func(s *settings) { s.gauss = slices.Clone(points) } }

// On adds to a form the integral over some faces, in which n is the outward unit normal.
func On(faces Faces, integrand string) Option {
	return func(s *settings) { s.onFaces = append(s.onFaces, faceTerm{faces, integrand}) }
}

func settingsOf(options []Option) (s settings) {
	for _, option := range options {
		if option == nil {
			s.nilOption = true
		} else {
			option(&s)
		}
	}
	return s
}

func (s settings) check(b *box) (err error) {
	if s.nilOption {
		return errNilOption
	}
	if n := len(s.gauss); n > 1 && n != b.axes() {
		return fmt.Errorf("there are %d numbers of Gauss points for %d axes", n, b.axes())
	}
	for _, n := range s.gauss {
		err = errors.Join(err, checkGauss(n))
	}
	return err
}

// form is a sum of integrals that is linear in the test function and, if there is one, the trial function.
type form struct {
	*reading
	test, trial *Space
	text        string // for messages
	rules       []quadrature
	regions     []region
	diagonal    bool // only that of the matrix is wanted
}

// region is the volume or a face, with the form's terms there.
type region struct {
	face        *face
	terms       []term
	derivatives []symbolic.Derivative // that must not meet a jump
}

// term is a weight times a logical derivative of a component of each function.
type term struct {
	weight      *symbolic.Node
	test, trial symbolic.Leaf
}

// integrand makes one from a formula's value and the test function.
type integrand func(r *reading, value, v symbolic.Tensor) symbolic.Tensor

// readForm is collective. Without an integrand, the formula is that itself.
func readForm(test, trial *Space, text string, names Names, s settings, integrand integrand) (*form, error) {
	d := test.domain
	f := &form{reading: newReading(), test: test, trial: trial, text: text}
	err := s.check(d.box)
	texts := map[Faces][]string{}
	for _, t := range s.onFaces {
		faces, wrong := d.faces(t.faces)
		err, f.text = errors.Join(err, wrong), f.text+"; "+t.integrand
		for side := range faces.each() {
			texts[side.set()] = append(texts[side.set()], t.integrand)
		}
	}
	if err := agree(d.home().Comm(), err); err != nil {
		return nil, err
	}
	if _, err = f.geometry(d); text != "" || len(s.onFaces) == 0 {
		texts[0] = []string{text}
	}
	for _, faces := range slices.Sorted(maps.Keys(texts)) {
		var in region
		for side := range faces.each() {
			in.face = &side
		}
		known := len(f.derivatives)
		f.readsNormal = false
		if err == nil {
			in.terms, err = f.read(in.face, texts[faces], names, s, integrand)
		}
		// across a face, a derivative is that of one side anyway
		if !s.piecewise && (in.face == nil || !f.readsNormal) {
			in.derivatives = f.derivatives[known:]
		}
		f.regions = append(f.regions, in)
	}
	var weights []*symbolic.Node
	var purpose strings.Builder
	for _, in := range f.regions {
		for _, t := range in.terms {
			weights = append(weights, t.weight)
			fmt.Fprint(&purpose, in.face, t.test, t.trial)
		}
	}
	f.rules = f.quadratures(d, s)
	err = f.settle(d, err, weights, fmt.Sprint(s.gauss, s.piecewise, " points and the terms ", purpose.String()))
	for _, in := range f.regions {
		if err == nil {
			err = f.checkJumps(d, f.text, in.derivatives, in.face)
		}
		if err == nil && in.face == nil && !s.piecewise {
			err = f.checkSeams(in.terms)
		}
	}
	return f, err
}

func (f *form) read(on *face, texts []string, names Names, s settings, integrand integrand) ([]term, error) {
	v, err := f.argument(f.test, symbolic.Test)
	if err != nil {
		return nil, err
	}
	own, g := map[string]symbolic.Tensor{}, f.geometries[f.test.domain]
	if integrand == nil {
		own["v"] = v
	}
	if f.trial != nil {
		if own["u"], err = f.argument(f.trial, symbolic.Trial); err != nil {
			return nil, err
		}
	}
	measure, sum := g.volume(), f.Const(0)
	if on != nil {
		measure, own["n"] = g.surface(*on)
	} else if s.logical {
		measure = f.Const(1)
	}
	for _, text := range texts {
		value, err := f.reading.read(f.test.domain, text, names, own)
		if err != nil {
			return nil, err
		} else if integrand != nil {
			value = integrand(f.reading, value, v)
		}
		if len(value.Nodes) != 1 {
			return nil, fmt.Errorf("%q is %v, and an integrand is a scalar", text, value)
		}
		sum = f.Add(sum, value.Nodes[0])
	}
	terms, err := f.split(f.Mul(sum, measure), on != nil || s.piecewise)
	if err != nil {
		return nil, fmt.Errorf("%q %w", strings.Join(texts, " + "), err)
	}
	return terms, nil
}

func (f *form) split(integrand *symbolic.Node, piecewise bool) (terms []term, err error) {
	tests, linear := f.Terms(integrand, symbolic.Test)
	if !linear {
		return nil, errors.New("is not linear in the test function: each term must have v once")
	}
	for _, v := range tests {
		trials := []symbolic.Term{{Weight: v.Weight}}
		if f.trial != nil {
			if trials, linear = f.Terms(v.Weight, symbolic.Trial); !linear {
				return nil, errors.New("is not linear in the trial function: each term must have u once")
			}
		}
		for _, u := range trials {
			if err = f.test.conforms(v.Leaf); err == nil && f.trial != nil {
				err = f.trial.conforms(u.Leaf)
			}
			if err != nil && !piecewise {
				return nil, err
			}
			terms = append(terms, term{u.Weight, v.Leaf, u.Leaf})
		}
	}
	return terms, nil
}

// conforms reports a derivative that has a delta function between cells, which the integral would miss.
func (s *Space) conforms(l symbolic.Leaf) error {
	for axis, b := range s.components[l.Index].bases {
		if order := l.Order[axis]; order > 0 && order > b.smoothness() {
			return fmt.Errorf("has a derivative of order %d along axis %d, for which these functions of %v are not smooth enough: "+
				"raise the degree, or lower the multiplicity", order, axis, s.kind)
		}
	}
	return nil
}

// block returns a region's terms for two components.
func (in region) block(test, trial int) []term {
	return slices.DeleteFunc(slices.Clone(in.terms), func(t term) bool { return t.test.Index != test || t.trial.Index != trial })
}

// pad returns how many functions apart two of the bases may overlap.
func pad(test, trial *Basis) int { return max(test.Degree(), trial.Degree()) }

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
func (f *form) rule(c *component, axis int, on *face) rule {
	b := c.bases[axis]
	first, end := b.support(f.test.domain.owned(c.grid, axis))
	if on == nil || on.axis != axis {
		return b.gauss(f.rules[axis], first, end)
	} else if at := on.side * b.cells(); at == first || at == end {
		return rule{[]sample.Point{{At: b.breaks[at]}}, []float64{1}}
	}
	return rule{}
}

// table returns, along an axis, the rule's weights times the derivatives of each test function and of each trial function near it.
func (f *form) table(r rule, axis, test, trial int, orders [2]int) *sample.Table {
	rows, reach := f.test.components[test], 0
	lo, hi := f.test.domain.owned(rows.grid, axis)
	var columns *component
	if f.trial != nil {
		columns = f.trial.components[trial]
	}
	if f.trial != nil && !f.diagonal {
		reach = pad(rows.bases[axis], columns.bases[axis])
	}
	return sample.NewTable(hi-lo, 2*reach+1, func(set func(row, slot, column int, weight float64)) {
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
