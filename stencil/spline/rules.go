package spline

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
)

// rule is weighted sums over points along an axis, which are in order.
type rule struct {
	points  []sample.Point
	weights []float64
	sums    [][2]int // the first point of each, and the end
}

// pointRule has a sum for each point, which is the value there.
func pointRule(points ...sample.Point) rule {
	r := rule{points: points, weights: slices.Repeat([]float64{1}, len(points))}
	for i := range points {
		r.sums = append(r.sums, [2]int{i, i + 1})
	}
	return r
}

// each visits the points of all sums.
func (r rule) each(visit func(sum, point int)) {
	for i, sum := range r.sums {
		for k := sum[0]; k < sum[1]; k++ {
			visit(i, k)
		}
	}
}

// addSums adds to a field a weight's sums under a rule for each axis, which has a sum for each of the rank's rows.
func addSums(w *sample.Work, to *stencil.Field[float64], in *sample.Inputs, weight *symbolic.Node, rules []rule) {
	t := sample.Term{Weight: weight}
	var lines [][]sample.Point
	for _, r := range rules {
		lines = append(lines, r.points)
		t.Tables = append(t.Tables, sample.NewTable(len(r.sums), 1, func(set sample.Setter) {
			r.each(func(sum, k int) { set(sum, 0, k, r.weights[k]) })
		}))
	}
	w.Add(w.ViewOf((*mesh.Field[float64])(to)), in, lines, []sample.Term{t})
}

// maxGauss stays below 26, for which gonum's table has wrong weights.
const maxGauss = 24

func checkGauss(n int) error {
	if n < 1 || n > maxGauss {
		return fmt.Errorf("a cell takes 1 to %d Gauss points, not %d", maxGauss, n)
	}
	return nil
}

// quadrature says how to integrate along an axis: cells are cut at some breaks, and the pieces into equal parts with
// Gauss points.
type quadrature struct {
	points, parts int
	cuts          []float64
}

func plainGauss(n int) quadrature { return quadrature{points: n, parts: 1} }

// count returns the number of points along the axis, if the cuts have all breaks.
func (q quadrature) count() int { return q.points * q.parts * (len(q.cuts) - 1) }

// count returns the number of points in the volume or on a face.
func count(rules []quadrature, on face) int {
	n := 1
	for axis, q := range rules {
		if axis != on.axis {
			n *= q.count()
		}
	}
	return n
}

func (q quadrature) length() float64 { return q.cuts[len(q.cuts)-1] - q.cuts[0] }

// widths returns those of the pieces.
func (q quadrature) widths() []float64 {
	return floats.SubTo(make([]float64, len(q.cuts)-1), q.cuts[1:], q.cuts[:len(q.cuts)-1])
}

// sliver is the width of a piece that is not worth its points.
func (q quadrature) sliver() float64 { return 0x1p-46 * max(-q.cuts[0], q.cuts[len(q.cuts)-1]) }

// within returns the cuts above lo and below hi.
func (q quadrature) within(lo, hi float64) []float64 {
	above := q.cuts[sort.SearchFloat64s(q.cuts, math.Nextafter(lo, hi)):]
	return above[:sort.SearchFloat64s(above, hi)]
}

// with returns the quadrature with more cuts, but for those that would leave a sliver.
func (q quadrature) with(cuts []float64) quadrature {
	var added []float64
	last := math.Inf(-1)
	for _, x := range slices.Sorted(slices.Values(cuts)) {
		if x-last > q.sliver() && len(q.within(x-q.sliver(), x+q.sliver())) == 0 {
			added, last = append(added, x), x
		}
	}
	if added != nil {
		q.cuts = slices.Sorted(slices.Values(append(added, q.cuts...)))
	}
	return q
}

// spread returns the quadrature with each piece cut evenly, so that it has its share of some points.
func (q quadrature) spread(points int) quadrature {
	var cuts []float64
	for i, width := range q.widths() {
		parts := math.Ceil(width/q.length()*float64(points)/float64(q.points) - 1e-9)
		for part := 1.0; part < parts; part++ {
			cuts = append(cuts, q.cuts[i]+width*part/parts)
		}
	}
	return q.with(cuts)
}

// quadratures returns the rules that suit the domain and all the functions that the formulas name.
func (r *reading) quadratures(gauss []int) (rules []quadrature) {
	for axis, b := range r.domain.bases {
		q := quadrature{b.Degree() + 1, 1, b.Breaks()}
		for _, f := range r.named {
			q.points, q.cuts = max(q.points, f.bases[axis].fullDegree()+1), append(q.cuts, f.bases[axis].breaks...)
		}
		if len(gauss) > 0 {
			q.points = gauss[axis%len(gauss)]
		}
		slices.Sort(q.cuts)
		q.cuts = slices.Compact(q.cuts)
		rules = append(rules, q)
	}
	return rules
}

// legendre is a quadrature's rule for a piece that is the unit interval.
type legendre struct{ at, weights, cuts []float64 }

func newLegendre(q quadrature) legendre {
	l, parts := legendre{cuts: q.cuts}, float64(q.parts)
	for part := range q.parts {
		for k := q.points - 1; k >= 0; k-- {
			at, weight := quad.Legendre{}.FixedLocationSingle(q.points, k, 0, 1)
			l.at, l.weights = append(l.at, (float64(part)+at)/parts), append(l.weights, weight/parts)
		}
	}
	return l
}

// add appends the rule for the part of a cell from lo to hi. The cell may be beyond the period.
func (r *rule) add(b *Basis, l legendre, cell int, lo, hi float64) {
	turn := geom.FloorDiv(cell, b.cells())
	start, end := b.breaks[cell-turn*b.cells()], b.breaks[cell-turn*b.cells()+1]
	if lo == b.breakAt(cell) && hi == b.breakAt(cell+1) { // so that a cell's images have the same points
		lo, hi = start, end
	} else {
		lo, hi = lo-b.breakAt(cell)+start, hi-b.breakAt(cell)+start
	}
	for lo < hi {
		next, sliver := hi, 0x1p-50*max(-lo, hi) // two ways to compute one break may differ by that
		if i := sort.SearchFloat64s(l.cuts, lo+2*sliver); i < len(l.cuts) && l.cuts[i] < hi-sliver {
			next = l.cuts[i]
		}
		for k, s := range l.at {
			x := min(max(lo+float64(s*(next-lo)), start), math.Nextafter(end, start))
			r.points, r.weights = append(r.points, sample.Point{At: x, Turn: turn}),
				append(r.weights, l.weights[k]*(next-lo))
		}
		lo = next
	}
}

// gauss returns the rule for the cells from first up to end.
func (b *Basis) gauss(q quadrature, first, end int) rule {
	return b.between(q, b.breakAt(first), b.breakAt(end))
}

// cellOf returns the one that holds x, which may be beyond the period. A clamped basis has its end in its last cell.
func (b *Basis) cellOf(x float64) int {
	if !b.Periodic() {
		return b.breakOf[b.core.Span(x)]
	}
	first := (int(math.Floor((x-b.breaks[0])/b.length())) - 1) * b.cells()
	return first + sort.Search(3*b.cells(), func(i int) bool { return b.breakAt(first+i+1) > x })
}

// between returns the rule with a sum for each interval between edges, which it cuts at the breaks.
func (b *Basis) between(q quadrature, edges ...float64) (r rule) {
	l := newLegendre(q)
	for i, hi := range edges[1:] {
		first := len(r.points)
		for cell, lo := b.cellOf(edges[i]), edges[i]; lo < hi; cell, lo = cell+1, b.breakAt(cell+1) {
			r.add(b, l, cell, lo, min(hi, b.breakAt(cell+1)))
		}
		r.sums = append(r.sums, [2]int{first, len(r.points)})
	}
	return r
}

// image returns the point for an x that may be beyond the period.
func (b *Basis) image(x float64) sample.Point {
	cell := b.cellOf(x)
	turn := geom.FloorDiv(cell, b.cells())
	if turn != 0 {
		x = min(x-b.breakAt(cell)+b.breaks[cell-turn*b.cells()], b.breaks[b.cells()])
	}
	return sample.Point{At: x, Turn: turn}
}

// greville returns the points of the functions from lo up to hi, which on a periodic axis may be Len()+1.
func (b *Basis) greville(lo, hi int) (points []float64) {
	for i := lo; i < hi; i++ {
		knots := b.core.Knots[i+1:][:b.Degree()]
		if b.Degree() == 0 {
			knots = b.core.Knots[i:][:2]
		}
		x := 0.0
		for _, t := range knots {
			x += (t - knots[0]) / float64(len(knots))
		}
		x += knots[0]
		for _, t := range knots { // a point that is a knot must be so exactly, or an interval would have a sliver
			if math.Abs(x-t) <= 0x1p-50*max(-knots[0], knots[len(knots)-1]) {
				x = t
			}
		}
		points = append(points, x)
	}
	return points
}

// Greville returns each function's point: the mean of its inner knots. They rise, so on a periodic axis the first may lie below the first break.
func (b *Basis) Greville() []float64 { return b.orEmpty().greville(0, b.Len()) }

// Gauss returns the Gauss-Legendre rule with n points in each cell.
func (b *Basis) Gauss(n int) (points, weights []float64, err error) {
	if err := errors.Join(b.usable(), checkGauss(n)); err != nil {
		return nil, nil, wrap("Basis.Gauss", err)
	}
	r := b.gauss(plainGauss(n), 0, b.cells())
	for _, p := range r.points {
		points = append(points, p.At)
	}
	return points, r.weights, nil
}

// entries is a matrix in the making, whose columns are the functions of a basis.
type entries []op.Entry[float64]

// entries returns a rule's sums of a derivative of each function.
func (b *Basis) entries(r rule, derivative int) (e entries) {
	r.each(func(sum, k int) {
		first, values := b.core.Values(r.points[k].At, derivative)
		for j, value := range values[:b.Degree()+1] {
			e = append(e, op.Entry[float64]{Row: sum, Column: (first + j) % b.Len(), Value: r.weights[k] * value})
		}
	})
	return e
}

func (e entries) matrix(rows, columns int) *linop.CSR[float64] {
	return (*linop.CSR[float64])(op.Compress(rows, columns, 0, rows, op.Merge(e)))
}

// Collocation returns the matrix with a derivative of function j at point i.
func (b *Basis) Collocation(points []float64, derivative int) (*linop.CSR[float64], error) {
	inside, err := b.points(points...)
	if err = errors.Join(err, checkDerivative(derivative)); err != nil {
		return nil, wrap("Basis.Collocation", err)
	}
	return b.entries(pointRule(inside...), derivative).matrix(len(points), b.Len()), nil
}

// Histopolation returns the matrix with the integral of function j from edge i to edge i+1.
// The edges rise. On a periodic axis they may lie up to four periods beyond its ends.
func (b *Basis) Histopolation(edges []float64) (*linop.CSR[float64], error) {
	if err := b.usable(); err != nil {
		return nil, wrap("Basis.Histopolation", err)
	}
	lo, hi := b.ends()
	if b.Periodic() {
		lo, hi = lo-4*b.length(), hi+4*b.length()
	}
	for i, x := range edges {
		if !(x >= lo && x <= hi) || i > 0 && x <= edges[i-1] {
			return nil, fmt.Errorf("spline.Basis.Histopolation: edge %d is %v, and they must rise from %v to %v at most", i, x, lo, hi)
		}
	}
	if len(edges) < 2 {
		return nil, errors.New("spline.Basis.Histopolation: there must be two edges or more")
	}
	return b.entries(b.between(b.exactGauss(), edges...), 0).matrix(len(edges)-1, b.Len()), nil
}

// exactGauss integrates the functions themselves.
func (b *Basis) exactGauss() quadrature { return plainGauss(b.Degree()/2 + 1) }

// gram returns the sums over a rule of the products of a derivative of two functions.
func (b *Basis) gram(r rule, derivative int) (e entries) {
	n, p := b.Len(), b.Degree()
	band := make([][2*sample.MaxDegree + 1]float64, n)
	for k, point := range r.points {
		first, values := b.core.Values(point.At, derivative)
		for i := range p + 1 {
			for j := range p + 1 {
				band[(first+i)%n][p+j-i] += float64(r.weights[k] * (values[i] * values[j]))
			}
		}
	}
	for i := range band {
		for slot, value := range band[i][:2*p+1] {
			if value != 0 {
				e = append(e, op.Entry[float64]{Row: i, Column: (i + slot - p + p*n) % n, Value: value})
			}
		}
	}
	return e
}
