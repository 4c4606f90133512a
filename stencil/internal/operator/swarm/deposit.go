package swarm

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/band"
	"github.com/halogo/halogo/stencil/internal/operator/lazy"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// form is a sum over the particles that is linear in the test function and, if there is one, in the trial function.
type form struct {
	*call
	text        string
	test, trial []Source
	terms       []term
}

// term is a weight times a logical derivative of a component of each function.
type term struct {
	weight      *symbolic.Node
	test, trial symbolic.Leaf
}

// readForm takes vectors of the functions' spaces. It is collective.
func (s *Set) readForm(text string, names map[string]any, vectors ...any) (*form, error) {
	c, f := s.begin(text, names), &form{text: text}
	for i, vector := range vectors {
		name, role, sources := "vu"[i:i+1], []symbolic.Kind{symbolic.Test, symbolic.Trial}[i], []*[]Source{&f.test, &f.trial}[i]
		if _, bound := names[name]; bound {
			c.Fail("the name %s is a function of the form: bind another", name)
		}
		c.names.Known[name], *sources = c.reading.Argument(vector, role)
	}
	f.terms = c.terms(text, len(vectors) > 1)
	if err := s.order(); err != nil {
		return nil, err
	}
	weights, leaves := f.parts()
	var err error
	f.call, err = c.prepare(weights, "a form", len(vectors), leaves)
	return f, err
}

// order sorts the particles if a deposit needs that, or would gain by it. It is collective.
func (s *Set) order() (err error) {
	s.deposits = true
	for range 2 { // the particles that arrive in a sort are out of order themselves
		if err == nil && (s.astray || s.isDisordered()) {
			err = s.tidy()
		}
	}
	return err
}

// parts returns the terms' weights, and what they multiply.
func (f *form) parts() (weights []*symbolic.Node, leaves []symbolic.Leaf) {
	for _, t := range f.terms {
		weights, leaves = append(weights, t.weight), append(leaves, t.test, t.trial)
	}
	return weights, leaves
}

// terms takes a form apart.
func (c *script) terms(text string, bilinear bool) (terms []term) {
	var vanishing []*symbolic.Node
	split := func(n *symbolic.Node, role symbolic.Kind, name string) []symbolic.Term {
		parts, rest, linear := c.Split(n, role)
		if !linear {
			c.Fail("%q is not linear in %s: each term must have it once", text, name)
		}
		vanishing = append(vanishing, rest...)
		return parts
	}
	for _, test := range split(c.scalar(text), symbolic.Test, "v") {
		trials := []symbolic.Term{{Weight: test.Weight}}
		if bilinear {
			trials = split(test.Weight, symbolic.Trial, "u")
		}
		for _, trial := range trials {
			terms = append(terms, term{trial.Weight, test.Leaf, trial.Leaf})
		}
	}
	// What vanishes gets no term of its own, and yet must show a NaN.
	for _, n := range c.Fix(vanishing, symbolic.Trial, 1) {
		if n.Op == graph.Const && n.Number() == 0 {
			continue
		} else if terms == nil {
			terms = []term{{weight: c.Const(0)}}
		}
		terms[0].weight = c.Add(terms[0].weight, c.Mul(c.Written(0), n))
	}
	return terms
}

func (f *form) block(test, trial int) []term {
	return slices.DeleteFunc(slices.Clone(f.terms), func(t term) bool { return t.test.Index != test || t.trial.Index != trial })
}

// Deposit sets a vector to the sums of a form with each basis function as v. It is collective.
func (s *Set) Deposit(dst any, text string, names map[string]any) error {
	f, err := s.readForm(text, names, dst)
	if err != nil {
		return err
	}
	defer f.done()
	return f.deposit()
}

// deposit sets the test function's vector to the sums. It is collective.
func (f *form) deposit() error {
	s := f.set
	// The form may read the vector, which an error must leave as it was too.
	var vector, sums algebra.Vector[float64]
	for i, source := range f.test {
		t, err := s.targetFor(source, i)
		if err == nil {
			err = algebra.Do(s.home.Device.Stream(), algebra.Fill, algebra.Vector[float64]{t.sums}, 0.0)
		}
		if err == nil {
			err = f.add(t, t.sums, i, 0)
		}
		if err != nil {
			delete(s.targets, targetKey{reader{source.Field.Grid(), source.Shapes}, i}) // its digits may not be zero
			return errors.Join(err, t.close())
		}
		vector, sums = append(vector, source.Field), append(sums, t.sums)
	}
	return algebra.Do(s.home.Device.Stream(), algebra.Copy, vector, sums)
}

// DepositMatrix returns the sums of a form with each pair of basis functions, of the spaces of two vectors. It is collective.
func (s *Set) DepositMatrix(test, trial any, text string, names map[string]any) (*op.Matrix[float64], error) {
	f, err := s.readForm(text, names, test, trial)
	if err != nil {
		return nil, err
	}
	defer f.done()
	rows, columns := len(f.test), len(f.trial)
	if rows*columns == 1 {
		return f.matrix(0, 0)
	}
	blocks := make([]*op.Matrix[float64], rows*columns)
	for n := 0; n < len(blocks) && err == nil; n++ {
		i, j := n/columns, n%columns
		// Each row and each column of blocks needs one, to tell its space.
		if i == min(j, rows-1) || j == min(i, columns-1) || len(f.block(i, j)) > 0 {
			blocks[n], err = f.matrix(i, j)
		}
	}
	var whole *op.Matrix[float64]
	if err == nil {
		whole, err = lazy.Block(slices.Collect(slices.Chunk(blocks, columns)))
	}
	return op.Owning(whole, err, blocks...)
}

func (f *form) matrix(i, j int) (*op.Matrix[float64], error) {
	rows, columns, one := f.test[i], f.trial[j], geom.Vec{1, 1, 1}
	var pads geom.Vec
	for axis, wide := range geom.Axes(len(f.set.axes)) {
		pads[wide] = pad(rows.Shapes[axis], columns.Shapes[axis])
	}
	m, err := band.NewMap(rows.Field.Grid(), columns.Field.Grid(), pads, one, one)
	if err != nil {
		return nil, err
	}
	a, err := band.New[float64](rows.Field.Grid(), columns.Field.Grid(), m, false)
	if err != nil {
		return nil, err
	}
	t, err := f.set.newTarget(rows, m.Slots())
	if err == nil {
		var own error // which keeps its cause on all ranks
		err = a.Compute(func(stack *mesh.Field[float64], _ int) error {
			own = f.add(t, stack, i, j)
			return own
		})
		if own != nil {
			err = own
		}
	}
	if err = errors.Join(err, t.close()); err != nil {
		return nil, errors.Join(err, a.Op.Close())
	}
	return a.Op, nil
}

// add adds the sums for two components to a field or a stack.
func (f *form) add(t *target, to *mesh.Field[float64], test, trial int) error {
	terms := f.block(test, trial)
	if len(terms) == 0 {
		return nil
	}
	rows, part := Source{t.digits, f.test[test].Shapes}, fmt.Sprint(test, trial)
	var columns [3]*Shape
	if f.trial != nil {
		columns = f.trial[trial].Shapes
		part += describe(Source{t.digits, columns})
	}
	p, err := f.program(part+describe(rows), func(p *program) {
		site := f.observer()
		site.compileScatter(p, site.scatterOf(terms, t, rows.Shapes, columns))
	})
	if err != nil {
		return err
	}
	into := sink{step: t.slots.Count() * t.digits.Layout().Len, repeats: 1, collect: func(scales [2]float64) error { return t.collect(to, scales) }}
	for axis, wide := range geom.Axes(len(f.set.axes)) {
		into.repeats *= geom.CeilDiv(rows.Shapes[axis].width(), t.digits.Grid().Geometry().Shape[wide])
	}
	if into.array, err = t.digits.Array(); err != nil {
		return err
	}
	if err = f.scatter(p, into); errors.Is(err, ErrNotFinite) {
		return fmt.Errorf("%q: %w", f.text, err)
	}
	return err
}

// scatterOf returns what a particle adds to a target. A vector has no columns.
func (t *site) scatterOf(terms []term, to *target, rows, columns [3]*Shape) scatter {
	c := scatter{place: t.place(to.digits, rows), offsets: [3][]int{{0}, {0}, {0}}, terms: make([]product, len(terms))}
	one := []value{t.Const(1)}
	for n, term := range terms {
		c.terms[n] = product{weight: t.value(term.weight), bound: one[0], factors: [3][]value{one, one, one}}
	}
	layout := to.digits.Layout()
	for axis, wide := range geom.Axes(len(t.position())) {
		r, k, slotStep := rows[axis], columns[axis], to.slots.Dense()[wide]*layout.Len
		trials := 1
		if k != nil {
			trials = k.width()
			ahead := t.Sub(t.first(k, axis), t.first(r, axis))
			c.place = t.Add(c.place, t.Mul(t.Add(ahead, t.Const(float64(to.slots[wide]/2))), t.parameter(slotStep)))
		}
		c.offsets[wide] = nil
		for pair := range r.width() * trials {
			i, j := pair/trials, pair%trials
			c.offsets[wide] = append(c.offsets[wide], i*layout.Stride[wide]+device.Flag(k != nil)*(j-i)*slotStep)
		}
		for n, term := range terms {
			p := &c.terms[n]
			p.factors[wide], p.bound = t.functions(r, axis, term.test.Order[axis]), t.Mul(p.bound, t.bound(r, axis, term.test.Order[axis]))
			if k != nil {
				p.factors[wide] = t.pairs(p.factors[wide], t.functions(k, axis, term.trial.Order[axis]))
				p.bound = t.Mul(p.bound, t.bound(k, axis, term.trial.Order[axis]))
			}
		}
	}
	return c
}

// first returns the number of the first function at the particle.
func (t *site) first(s *Shape, axis int) value {
	firsts := make([]float64, len(s.First))
	for i, first := range s.First {
		firsts[i] = float64(first)
	}
	return t.entry(firsts, t.piece(s, axis), 0)
}

// bound returns one on a derivative of the functions at the particle.
func (t *site) bound(s *Shape, axis, order int) value {
	if order > s.degree() {
		return t.Const(0)
	}
	return t.entry(s.bounds(order), t.piece(s, axis), 0)
}

// pairs returns the products of each of some values with each of others.
func (t *site) pairs(rows, columns []value) (products []value) {
	for _, a := range rows {
		for _, b := range columns {
			products = append(products, t.Mul(t.Or(a), t.Or(b)))
		}
	}
	return products
}
