package spline

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// probes is lines of points along each axis, which have all its Gauss points. A few lines tell the weights well enough,
// at a cost that is next to none.
type probes struct {
	*form
	rules []rule
	lines int     // along each axis
	all   []probe // by axis, by Gauss point, and by line
}

// probe is a point of a line.
type probe struct {
	along int
	at    [3]int // its Gauss point along each axis
}

func (f *form) newProbes() *probes {
	const across = 6 // lines over each other axis
	p := &probes{form: f, lines: int(math.Pow(across, float64(f.domain.axes()-1)))}
	for axis, b := range f.domain.bases {
		p.rules = append(p.rules, b.gauss(plainGauss(max(f.rules[axis].points, b.Degree()+1)), 0, b.cells()))
	}
	for along, r := range p.rules {
		p.all = slices.Grow(p.all, len(r.points)*p.lines)
		for n := range len(r.points) * p.lines {
			next, line := probe{along: along}, n%p.lines
			next.at[along] = n / p.lines
			for axis, other := range p.rules {
				if axis != along {
					next.at[axis] = (2*(line%across) + 1) * len(other.points) / (2 * across)
					line /= across
				}
			}
			p.all = append(p.all, next)
		}
	}
	return p
}

// profile is a value at each probe.
type profile []float64

// profiles is collective.
func (p *probes) profiles(weights []*symbolic.Node) ([]profile, error) {
	points := make([]point, len(p.all))
	for k, probe := range p.all {
		for axis, r := range p.rules {
			points[k][axis] = r.points[probe.at[axis]].At
		}
	}
	values, err := p.valuesAt(weights, points)
	all := make([]profile, len(weights))
	for i := range all {
		all[i] = make(profile, len(values))
		for k, at := range values {
			all[i][k] = at[i]
		}
	}
	return all, err
}

// means returns that over the lines of a function of a profile, by axis and by Gauss point.
func (p *probes) means(w profile, of func(x float64, where probe) float64) (means [][]float64) {
	for _, r := range p.rules {
		means = append(means, make([]float64, len(r.points)))
	}
	for k, probe := range p.all {
		means[probe.along][probe.at[probe.along]] += of(w[k], probe) / float64(p.lines)
	}
	return means
}

// fit is a weight as a product: exp(level + the sum over the axes of shape[axis][point]). Each shape has the mean 0.
type fit struct {
	level float64
	shape [][]float64
}

// fit returns what it leaves of the weight's logarithm too, with the level.
// That is not finite unless the weight is positive and finite.
func (p *probes) fit(w profile) (f fit, left profile) {
	logs := make(profile, len(w))
	for k, x := range w {
		logs[k] = math.Log(x)
	}
	f.shape = p.means(logs, func(x float64, _ probe) float64 { return x })
	for _, shape := range f.shape {
		level := stat.Mean(shape, nil)
		floats.AddConst(-level, shape)
		f.level += level / float64(len(f.shape))
	}
	// The spread that is left bounds the iterations. For a weight that is far from a product, a part of the shapes
	// leaves less, or none.
	best, least := 1.0, math.Inf(1)
	left = make(profile, len(w))
	for _, part := range []float64{1, 0.5, 0} {
		if spread := p.residues(left, logs, f, part).spread(); spread < least {
			best, least = part, spread
		}
	}
	for _, shape := range f.shape {
		floats.Scale(best, shape)
	}
	return f, p.residues(left, logs, f, 1)
}

// residues sets dst to some logarithms less a part of the shapes, and returns it.
func (p *probes) residues(dst, logs profile, f fit, part float64) profile {
	for k, probe := range p.all {
		dst[k] = logs[k]
		for axis, shape := range f.shape {
			dst[k] -= part * shape[probe.at[axis]]
		}
	}
	return dst
}

func (w profile) spread() float64 { return floats.Max(w) - floats.Min(w) }
