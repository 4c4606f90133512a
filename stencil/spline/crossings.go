package spline

import (
	"math"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// point is a logical one.
type point [3]float64

// valuesAt returns the nodes at each of some points. It is collective, and all ranks give and get the same.
func (r *reading) valuesAt(nodes []*symbolic.Node, points []point) ([][]float64, error) {
	if r.Err != nil {
		return nil, badFormula{r.Err}
	}
	const mostValues = 1 << 20 // at a time, as each is copied on its way
	all := make([][]float64, 0, len(points))
	for part := range slices.Chunk(points, 1+mostValues/max(1, len(nodes))) {
		values, err := r.shared(nodes, part)
		if err != nil {
			return nil, err
		}
		all = slices.AppendSeq(all, slices.Chunk(values, len(nodes)))
	}
	return all, nil
}

// shared returns to all ranks the nodes at one point after another.
func (r *reading) shared(nodes []*symbolic.Node, points []point) ([]float64, error) {
	d := r.domain
	coordinates := make([]float64, 0, len(points)*d.axes())
	for i := 0; i < len(points) && d.home().Comm().Rank() == 0; i++ {
		coordinates = append(coordinates, points[i][:d.axes()]...)
	}
	values, err := r.at(nodes, coordinates)
	if err != nil {
		return nil, err
	}
	values = slices.Grow(values, len(points)*len(nodes)-len(values))[:len(points)*len(nodes)]
	return values, mpi.Bcast(d.home().Comm(), values, 0)
}

// lattice is the coordinates along each axis of a tensor grid.
type lattice [][]float64

// lattice returns about as many points as the volume or a face has Gauss points, within bounds. They come
// close to the ends, and avoid the simple fractions at which a formula may be singular.
func (b *box) lattice(on face, most int) (l lattice) {
	for axis, basis := range b.bases {
		lo, _ := basis.ends()
		if on.axis == axis {
			l = append(l, []float64{basis.breaks[on.side*basis.cells()]})
			continue
		}
		n := max(basis.cells()*(basis.Degree()+1), fewestPoints[b.axes()])
		n = max(2, min(n, int(math.Pow(float64(most), 1/float64(b.axes())))))
		const margin = 1e-6
		line := []float64{lo + margin*basis.length()}
		for i := range n {
			line = append(line, lo+(float64(i)+irrational(axis))/float64(n)*basis.length())
		}
		l = append(l, append(line, lo+(1-margin)*basis.length()))
	}
	return l
}

// irrational returns a fraction for each axis, of which no two have a rational ratio.
func irrational(axis int) float64 { return 1 / math.Sqrt([]float64{2, 5, 3}[axis]) }

// fewestPoints is how many an axis gets to look at a formula, however few its cells, by the number of axes.
var fewestPoints = [4]int{1: 256, 2: 64, 3: 16}

// points lists them with the last axis fastest.
func (l lattice) points() []point {
	points := []point{{}}
	for axis, line := range l {
		var more []point
		for _, p := range points {
			for _, p[axis] = range line {
				more = append(more, p)
			}
		}
		points = more
	}
	return points
}

// crossing is a stretch along an axis whose ends are on two sides of a surface.
type crossing struct {
	from  point
	to    float64
	axis  int
	level *symbolic.Node
	wraps bool // it is at the end of a period
}

// tight is the distance from a crossing that is surely on one side of it.
func (b *Basis) tight() float64 { return max(1e-11*b.length(), 64*b.rounding()) }

const mostCrossings = 2048

// findCrossings looks between the points of a lattice, and then within what it finds, until that is a point. It is
// collective.
func (r *reading) findCrossings(of []*symbolic.Node, surfaces []symbolic.Surface, on face) ([]crossing, error) {
	var levels []*symbolic.Node
	for _, s := range surfaces {
		levels = append(levels, s.Level)
	}
	var found [][]crossing // by the first surface that is crossed
	compare := func(from, to point, axis int, before, after []float64) {
		for i, s := range surfaces {
			if s.Side(before[i]) != s.Side(after[i]) {
				found[i] = append(found[i], crossing{from: from, to: to[axis], axis: axis, level: s.Level})
				return
			}
		}
	}

	most := min(1<<18, 1<<22/len(levels))
	l := r.domain.lattice(on, most)
	plain := r.quadratures([]int{1})
	refined, _ := r.resolve(plain, of, on, effort{density: 1})
	for axis, q := range refined { // which lead to what is too small for the lattice
		var inner []float64
		for i, width := range q.widths() {
			if _, old := slices.BinarySearch(plain[axis].cuts, q.cuts[i]); !old {
				inner = append(inner, q.cuts[i]+width*irrational(axis))
			}
		}
		l[axis] = append(l[axis], evenly(inner, int(math.Pow(float64(most), 1/float64(len(l))))/2)...)
		slices.Sort(l[axis])
	}
	points := l.points()
	values, err := r.valuesAt(levels, points)
	found, stride := make([][]crossing, len(levels)), len(points)
	for axis, line := range l {
		stride /= len(line)
		for i := range values {
			if i/stride%len(line) > 0 {
				compare(points[i-stride], points[i], axis, values[i-stride], values[i])
			}
		}
	}

	const parts, rounds = 8, 13
	for round := 0; ; round++ {
		crossings := thinned(found)
		if round == rounds || len(crossings) == 0 || err != nil {
			return crossings, err
		}
		points, found = points[:0], make([][]crossing, len(levels))
		for _, c := range crossings {
			at := c.from
			for k := range parts {
				at[c.axis] = c.from[c.axis] + (c.to-c.from[c.axis])*float64(k)/parts
				points = append(points, at)
			}
			at[c.axis] = c.to
			points = append(points, at)
		}
		values, err = r.valuesAt(levels, points)
		for i := range values {
			if i%(parts+1) > 0 {
				compare(points[i-1], points[i], crossings[i/(parts+1)].axis, values[i-1], values[i])
			}
		}
	}
}

// thinned keeps an even choice of each surface's crossings.
func thinned(found [][]crossing) (kept []crossing) {
	for _, all := range found {
		kept = append(kept, evenly(all, max(16, mostCrossings/len(found)))...)
	}
	return kept
}

// evenly returns at most n of a list, from all parts of it.
func evenly[T any](all []T, n int) (kept []T) {
	n = min(len(all), n)
	for k := range n {
		kept = append(kept, all[k*len(all)/n])
	}
	return kept
}
