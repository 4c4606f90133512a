package sample

import (
	"cmp"
	"slices"
	"sort"
)

// MaxDegree is the highest that a basis may have.
const MaxDegree = 7

// Basis is the splines on some knots. Function i is not zero from knot i to knot i+Degree+1.
type Basis struct {
	Knots  []float64
	Degree int
	Last   int  // the span of the last cell; that of the first is Degree
	Period int  // functions, or 0 if it is not periodic
	Unit   bool // each function's integral is 1, where otherwise their sum is
}

// Span returns the last knot that starts a cell and is not beyond x.
func (b *Basis) Span(x float64) int {
	return b.Degree + sort.Search(b.Last-b.Degree, func(i int) bool { return b.Knots[b.Degree+1+i] > x })
}

// Values returns a derivative of the functions from first on, which are all that are not zero in the cell of x.
func (b *Basis) Values(x float64, derivative int) (first int, values [MaxDegree + 1]float64) {
	t, p, span := b.Knots, b.Degree, b.Span(x)
	if derivative <= p {
		values[0] = 1
	}
	// Each function passes itself on to the two of the next degree. In the last rounds it passes on their derivatives.
	for q := 1; q <= p; q++ {
		carried := 0.0
		for j := range q {
			lo, hi := t[span-q+1+j], t[span+1+j]
			share, down, up := values[j]/(hi-lo), hi-x, x-lo
			if q > p-derivative {
				down, up = -float64(q), float64(q)
			}
			values[j], carried = carried+float64(down*share), float64(up*share)
		}
		values[q] = carried
	}
	for j := 0; j <= p && b.Unit; j++ {
		values[j] *= float64(p+1) / (t[span+1+j] - t[span-p+j])
	}
	return span - p, values
}

// Point is a place on an axis. On a periodic one it stands for its image so many turns on.
type Point struct {
	At   float64
	Turn int
}

func (p Point) compare(o Point) int {
	return cmp.Or(cmp.Compare(p.Turn, o.Turn), cmp.Compare(p.At, o.At))
}

// At is Values with functions that are numbered on beyond the period.
func (b *Basis) At(p Point, derivative int) (first int, values [MaxDegree + 1]float64) {
	first, values = b.Values(p.At, derivative)
	return first + p.Turn*b.Period, values
}

// reach returns the functions that are not zero at some points, of which there is at least one.
func (b *Basis) reach(points []Point) (lo, hi int) {
	lo, _ = b.At(slices.MinFunc(points, Point.compare), 0)
	hi, _ = b.At(slices.MaxFunc(points, Point.compare), 0)
	return lo, hi + b.Degree + 1
}
