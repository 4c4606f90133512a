package spline

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// probes is lines of points along each axis, which have all its Gauss points. A few lines tell the weights well enough, at a cost that is next to none.
type probes struct {
	*form
	points []point
	rules  []rule
	lines  []int // along each axis
}

func (f *form) newProbes() *probes {
	d := f.test.domain
	p := &probes{form: f}
	for axis, b := range d.bases {
		p.rules = append(p.rules, b.gauss(plainGauss(max(f.rules[axis].points, b.Degree()+1)), 0, b.cells()))
	}
	for along, r := range p.rules {
		p.lines = append(p.lines, int(math.Pow(across, float64(d.axes()-1))))
		for n := range len(r.points) * p.lines[along] {
			var at point
			for axis, k := range p.place(along, n/p.lines[along], n%p.lines[along]) {
				at[axis] = p.rules[axis].points[k].At
			}
			p.points = append(p.points, at)
		}
	}
	return p
}

// across is the number of lines over each other axis.
const across = 6

// place returns a probe's Gauss point along each axis.
func (p *probes) place(along, point, line int) []int {
	place := slices.Repeat([]int{point}, len(p.rules))
	for axis, r := range p.rules {
		if axis != along {
			place[axis], line = (2*(line%across)+1)*len(r.points)/(2*across), line/across
		}
	}
	return place
}

// profile is a weight at the probes: by axis, by Gauss point, and by line.
type profile [][][]float64

// profiles is collective.
func (p *probes) profiles(weights []*symbolic.Node) ([]profile, error) {
	values, err := p.valuesAt(p.test.domain, weights, p.points)
	if err != nil {
		return nil, err
	}
	all := make([]profile, len(weights))
	for i := range all {
		n := 0
		for axis, r := range p.rules {
			along := make([]float64, len(r.points)*p.lines[axis])
			for k := range along {
				along[k], n = values[n][i], n+1
			}
			all[i] = append(all[i], slices.Collect(slices.Chunk(along, p.lines[axis])))
		}
	}
	return all, nil
}

// fit is a weight as a product: exp(level + the sum over the axes of shape[axis][point]). Each shape has the mean 0.
type fit struct {
	level float64
	shape [][]float64
}

// fit reports whether the weight is positive and finite, too.
func (p *probes) fit(w profile) (f fit, positive bool) {
	for _, along := range w {
		shape := make([]float64, len(along))
		for k, lines := range along {
			for _, x := range lines {
				shape[k] += math.Log(x) / float64(len(lines))
			}
		}
		level := stat.Mean(shape, nil)
		for k := range shape {
			shape[k] -= level
		}
		f.level, f.shape = f.level+level/float64(len(w)), append(f.shape, shape)
	}
	// The spread that is left bounds the iterations. For a weight that is far from a product, a part of the shapes leaves less, or none.
	parts := []float64{1, 0.5, 0}
	best := slices.MinFunc(parts, func(a, b float64) int { return cmp.Compare(p.spread(w, f, a), p.spread(w, f, b)) })
	for _, shape := range f.shape {
		floats.Scale(best, shape)
	}
	return f, !math.IsNaN(f.level - f.level)
}

// residue returns the logarithm of a weight at a probe, less a part of the shapes.
func (p *probes) residue(w profile, f fit, part float64, along, point, line int) float64 {
	left := math.Log(w[along][point][line])
	for axis, k := range p.place(along, point, line) {
		left -= part * f.shape[axis][k]
	}
	return left
}

// spread returns the range of the residues.
func (p *probes) spread(w profile, f fit, part float64) float64 {
	least, most := math.Inf(1), math.Inf(-1)
	for along := range w {
		for point, lines := range w[along] {
			for line := range lines {
				left := p.residue(w, f, part, along, point, line)
				least, most = min(least, left), max(most, left)
			}
		}
	}
	return most - least
}
