package spline

import (
	"errors"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Integrate returns the integral of a scalar formula over the domain. It may be empty if there are terms [On] faces.
// Without [Quadrature], the rule is refined until that changes the result by under a thousandth.
func (d *Domain) Integrate(formula string, names Names, options ...Option) (float64, error) {
	sum := 0.0
	err := d.eachPatch(names, options, func(patch *Domain, names Names, options []Option) error {
		part, err := patch.integrate(formula, names, options...)
		sum += part
		return err
	})
	if err != nil {
		return 0, wrap("Domain.Integrate", err)
	}
	return sum, nil
}

func (d *Domain) integrate(formula string, names Names, options ...Option) (float64, error) {
	itself := func(_ *reading, value symbolic.Tensor) symbolic.Tensor { return value }
	t, err := d.newTotal(formula, names, options, itself)
	if err != nil {
		return 0, err
	}
	sum, err := t.value()
	return sum, errors.Join(err, t.close())
}

// Norm returns the L2 norm of a formula, which may be a vector or a matrix. So "uh - exact" gives the error
// of a solution, and "grad(uh - exact)" its H1 seminorm. Terms [On] faces add their squares. The rule is that of
// [Domain.Integrate].
func (d *Domain) Norm(formula string, names Names, options ...Option) (float64, error) {
	norm := 0.0
	err := d.eachPatch(names, options, func(patch *Domain, names Names, options []Option) error {
		part, err := patch.norm(formula, names, options)
		norm = math.Hypot(norm, part)
		return err
	})
	if err != nil {
		return 0, wrap("Domain.Norm", err)
	}
	return norm, nil
}

func (d *Domain) norm(formula string, names Names, options []Option) (_ float64, failed error) {
	var scale *symbolic.Node
	t, err := d.newTotal(formula, names, options, func(r *reading, value symbolic.Tensor) symbolic.Tensor {
		if scale == nil {
			scale = r.number(1)
		}
		value = r.Dot(symbolic.Scalar(scale), value)
		return symbolic.Scalar(r.Inner(value, value))
	})
	if err != nil || scale == nil {
		return 0, err
	}
	defer func() { failed = errors.Join(failed, t.close()) }()
	sum, err := t.value()
	// Squares that overflow or vanish are taken again, at another scale.
	factor := 0x1p600
	if errors.Is(err, ErrFormula) || math.IsInf(sum, 0) {
		factor = 0x1p-600
	} else if err != nil || sum > 0x1p-900 {
		return math.Sqrt(sum), err
	}
	t.inputs.Numbers[symbolic.LeafOf(scale).Index], t.err = factor, nil
	if again, failure := t.value(); err == nil || failure == nil && again > 0x1p-600 {
		return math.Sqrt(again) / factor, failure
	}
	return 0, err
}

// total adds up a load on H1, whose functions have the sum 1. After an error its sums are zero.
type total struct {
	*form
	err error
}

func (d *Domain) newTotal(formula string, names Names, options []Option, of integrand) (*total, error) {
	space, err := d.space(H1)
	if err != nil {
		return nil, err
	}
	options = append(slices.Clip(options), func(s *settings) { s.integrand = of })
	f, err := readForm(space, nil, formula, names, options...)
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	// The functions of the finest domain share the points out best, among ranks and among tiles.
	for _, named := range f.named {
		if named.domain.grids[0].Bounds().Len() > d.grids[0].Bounds().Len() {
			d = named.domain
		}
	}
	if len(f.options.gauss) == 0 {
		f.thicken(volume) // the square of an error has twice the degree of the first power that the splines lack
		if err := f.cut(); err != nil {
			return nil, errors.Join(err, f.close())
		}
	}
	f.test, err = d.space(H1)
	return &total{form: f}, err
}

// sum returns the integral, or that of what change makes of the integrands.
func (t *total) sum(change func(*symbolic.Node) *symbolic.Node) (sum float64) {
	if t.err != nil {
		return 0
	}
	f := *t.form
	f.regions = slices.Clone(f.regions)
	for i, in := range f.regions {
		if change != nil && len(in.terms) > 0 {
			f.regions[i].terms = []term{{weight: change(in.terms[0].weight), test: in.terms[0].test}}
		}
	}
	both, err := stencil.NewBlock[float64](append(f.test.Grids(), f.test.Grids()...))
	if err != nil {
		t.err = err
		return 0
	}
	if err = f.load(both[:1]); err == nil {
		err = stencil.SetAll(both[1], 1.0)
	}
	if err == nil {
		sum, err = stencil.Inner(both[0], both[1])
	}
	t.err = errors.Join(err, both.Close())
	return sum
}

// noise returns a bound on the rounding errors of the sum, or zero if there is none.
func (t *total) noise() float64 {
	if t.err != nil {
		return 0
	}
	noise := noiseUnit * t.sum(func(n *symbolic.Node) *symbolic.Node { return t.rounding(n)[0] })
	if errors.Is(t.err, ErrFormula) { // only the bound is not finite
		noise, t.err = 0, nil
	}
	return noise
}

const (
	roughly   = 5e-3 // the relative change at which an integral has settled, if no rule can resolve all of it
	mostDoubt = 0.02 // that which is no error, once there are too many points
)

// rough reports whether bounds show a feature that the rules only sample.
func (t *total) rough() bool {
	return slices.ContainsFunc(t.regions, func(in region) bool { return in.doubts&(curved|coarse) != 0 })
}

// mostPoints returns how many the rules may get by halving, however few they had.
func (t *total) mostPoints() int {
	return budget(2*mostSampled, t.features(weightsOf(t.regions), volume))
}

// value tries one more point a cell, and if that changes the sum, halves the cells of each axis in turn.
func (t *total) value() (float64, error) {
	before := t.sum(nil)
	if len(t.options.gauss) > 0 {
		return before, t.err
	}
	for axis := range t.rules {
		t.rules[axis].points++
	}
	sum, noise, tolerance := t.sum(nil), 0.0, 1e-3
	rough := t.rough()
	if rough {
		tolerance = roughly
	}
	settled := func(other float64) bool {
		return t.err != nil || math.Abs(other-sum) <= tolerance*math.Abs(sum)+noise
	}
	if !settled(before) && !rough { // the bound on a formula of many features takes long to compile
		noise = t.noise()
	}
	if settled(before) {
		return sum, t.err
	}
	mostPoints, doubt, toCome := t.mostPoints(), 0.0, math.Abs(sum-before)
	if !rough {
		mostPoints = max(mostPoints, 8*count(t.rules, volume))
	}
	for axis := range t.rules {
		q := &t.rules[axis]
		for mostAlong := max(1<<16, 4*q.count()); ; {
			full := 2*count(t.rules, volume) > mostPoints || q.count() > mostAlong
			if full && (rough || q.parts > 1) {
				doubt = max(doubt, toCome)
				break
			}
			q.parts *= 2
			finer := t.sum(nil)
			if t.err != nil {
				return 0, t.err
			} else if settled(finer) {
				q.parts /= 2
				break
			}
			toCome = math.Abs(finer - sum)
			// Beside a singularity the changes keep their sign and fall slowly, so many more are to come.
			if ratio := (finer - sum) / (sum - before); ratio > 0.8 && ratio < 1.1 {
				toCome *= 8
			}
			before, sum = sum, finer
		}
	}
	magnitude := func(n *symbolic.Node) *symbolic.Node { return t.Call("abs", n) }
	if doubt > mostDoubt*math.Abs(sum) && doubt > mostDoubt*t.sum(magnitude) && doubt > t.noise() && t.err == nil {
		t.err = t.unsettled()
	}
	return sum, t.err
}

func (f *form) unsettled() error {
	return badf("the integral for %q does not settle as its rule is refined, and may be "+
		"infinite: use more cells where the formula varies fast, or choose a rule with Quadrature", f.text)
}
