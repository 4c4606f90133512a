package spline

import (
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// mostSampled is the most points of a rule that is compared with a finer one although nothing speaks against it.
const mostSampled = 1 << 21

// cut adds to the rules the cuts that the weights need, and notes the doubts of each region. It is collective.
func (f *form) cut() error {
	plain := f.rules
	if !f.cutAt(plain, 0) {
		return f.tooFine()
	}
	for i := range f.regions {
		if f.regions[i].doubts&singular != 0 {
			if err := f.approachPoles(plain, f.regions[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *form) tooFine() error {
	return badf("%q varies so fast within the cells that its integral needs too many points: use more cells, widen "+
		"its narrow features or give each a call of its own, or choose a rule with Quadrature", f.text)
}

// cutAt cuts the plain rules at the highest density that all regions can afford, and reports whether there is one.
func (f *form) cutAt(plain []quadrature, approach int) bool {
	for _, density := range densities(len(plain)) {
		f.rules = plain
		for i, in := range f.regions {
			own, left := f.resolve(plain, weightsOf([]region{in}), in.face, effort{density, approach})
			f.rules = merged(f.rules, own)
			f.regions[i].doubts = left
		}
		costly := func(in region) bool {
			return in.doubts&tooFine != 0 || !affordable(f.rules, plain, in.face, density, nil)
		}
		if !slices.ContainsFunc(f.regions, costly) {
			return true
		}
	}
	return false
}

// approachPoles moves the cuts nearer to a region's poles until the last step has added little to its integral.
func (f *form) approachPoles(plain []quadrature, in region) error {
	probe, err := f.probe(f.magnitude(in), in)
	if err != nil {
		return err
	}
	farther := *f
	farther.regions = slices.Clone(f.regions)
	farther.cutAt(plain, -1)
	probe.rules = farther.rules
	before := probe.sum(nil)
	for approach := 1; ; approach++ {
		probe.rules = f.rules
		sum := probe.sum(nil)
		change := math.Abs(sum - before)
		if !(change > roughly*sum) || change <= probe.noise() || probe.err != nil {
			if errors.Is(probe.err, ErrFormula) { // the call's own pass tells whether its values are finite
				return nil
			}
			return probe.err
		}
		if !f.cutAt(plain, approach) || count(f.rules, in.face) <= count(probe.rules, in.face) {
			return f.unsettled()
		}
		before = sum
	}
}

// magnitude returns the sum of those of a region's weights. Each is multiplied by what vanishes at the faces as its
// test and trial function do.
func (f *form) magnitude(in region) *symbolic.Node {
	vanishing := func(weight *symbolic.Node, s *Space, l symbolic.Leaf) *symbolic.Node {
		for axis := 0; s != nil && l.Index < len(s.components) && axis < len(f.rules); axis++ {
			lo, hi := f.domain.bases[axis].ends()
			for side, end := range []float64{lo, hi} {
				distance := f.Div(f.Sub(f.here.logical.Nodes[axis], f.Const(end)), f.Const(hi-lo))
				for range s.components[l.Index].fixed[axis][side] - l.Order[axis] {
					weight = f.Mul(weight, distance)
				}
			}
		}
		return weight
	}
	sum := f.Const(0)
	for _, t := range in.terms {
		sum = f.Add(sum, f.Call("abs", vanishing(vanishing(t.weight, f.test, t.test), f.trial, t.trial)))
	}
	return sum
}

// probe returns the integral of another weight over a region, with a copy of the rules.
func (f *form) probe(weight *symbolic.Node, in region) (*total, error) {
	space, err := f.domain.space(H1)
	in.terms = []term{{weight: weight}}
	own := &form{reading: f.reading, test: space, rules: slices.Clone(f.rules), regions: []region{in}}
	return &total{form: own}, err
}

// refine makes the default rules fit the weights. It is collective.
func (f *form) refine() error {
	if len(f.options.gauss) > 0 {
		return nil
	}
	err := f.cut()
	for _, in := range f.regions {
		if in.doubts&coarse == 0 && (in.doubts&(unbounded|curved) == 0 || count(f.rules, in.face) > mostSampled) {
			continue
		}
		// The weights of v and of its derivatives have other units, so neither may hide the other.
		sums := []*symbolic.Node{f.Const(0), f.Const(0)}
		for i, t := range in.terms {
			k := min(1, slices.Max(t.test.Order[:]))
			sums[k] = f.Add(sums[k], f.Div(t.weight, f.Const(float64(i+1)))) // so that opposite ones do not cancel
		}
		for _, weight := range sums {
			if err == nil && !symbolic.Vanishes(weight) {
				err = f.compare(weight, in)
			}
		}
	}
	return err
}

// compare takes the load of a weight by the rules and by finer ones. If the two differ by much more than they would
// for a smooth weight, it refines the rules as for an integral.
func (f *form) compare(weight *symbolic.Node, in region) (err error) {
	probe, err := f.probe(weight, in)
	if err != nil {
		return err
	}
	loads, err := stencil.NewBlock[float64](append(probe.test.Grids(), probe.test.Grids()...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, loads.Close()) }()
	size := func(load *stencil.Field[float64]) (norm float64) {
		if err == nil {
			norm, err = stencil.Norm(load, 1)
		}
		return norm
	}
	if err := probe.load(loads[:1]); err != nil {
		return err
	}
	probe.thicken(in.face)
	err = probe.load(loads[1:])
	finer := size(loads[1])
	change := math.Abs(size(loads[0]) - finer)
	difference := change
	// The entries along a curved jump differ under any two rules, so only their sum tells.
	if err == nil && in.doubts&(curved|unbounded) != curved {
		err = stencil.Axpy(loads[0], -1.0, loads[1])
		difference = size(loads[0])
	}
	if err != nil || difference <= 0.01*finer {
		return err
	}
	if probe.rough() && 4*count(probe.rules, in.face) > probe.mostPoints() { // there is no room for a third rule
		if change > mostDoubt*finer {
			return f.tooFine()
		}
		f.rules = probe.rules
		return nil
	}
	probe.regions[0].terms[0].weight = f.Call("abs", weight)
	_, err = probe.value()
	f.rules = probe.rules
	return err
}

// thicken gives the rules along the volume or a face another point a piece, and at least the fewest for an axis.
func (f *form) thicken(on face) {
	for axis, q := range f.rules {
		if axis != on.axis {
			q.points++
			f.rules[axis] = q.spread(fewestPoints[len(f.rules)])
		}
	}
}
