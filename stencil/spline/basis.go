package spline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Basis is the B-splines of one axis, or the M-splines that [Basis.Derived] gives. It never
// changes, lives on the host, and may serve any number of domains and goroutines.
type Basis struct {
	core    sample.Basis
	breaks  []float64
	breakOf []int // each knot's number among the breaks, which go on beyond a period
	derived *Basis
}

// BasisOption changes a new basis.
type BasisOption func(*basisSettings)

type basisSettings struct {
	periodic     bool
	multiplicity []int
}

// Periodic joins the ends. Otherwise the basis is clamped: each end is a knot degree+1 times.
func Periodic() BasisOption { return func(s *basisSettings) { s.periodic = true } }

// Multiplicity repeats the knots between cells, from 1 to degree times, and so lowers the smoothness there.
// It takes one number, or one for each break between two cells. On a periodic axis the first break is one of those.
func Multiplicity(m ...int) BasisOption {
	return func(s *basisSettings) { s.multiplicity = slices.Clone(m) }
}

const maxCells = 1 << 24

// Uniform returns the basis on equal cells of the unit interval.
func Uniform(cells, degree int, options ...BasisOption) (*Basis, error) {
	if cells < 1 || cells > maxCells {
		return nil, fmt.Errorf("spline.Uniform: there must be 1 to 2^24 cells, not %d", cells)
	}
	breaks := make([]float64, cells+1)
	for i := range breaks {
		breaks[i] = float64(i) / float64(cells)
	}
	b, err := newBasis(breaks, degree, options)
	return b, wrap("Uniform", err)
}

// NewBasis returns the basis of a degree from 1 to 7 on the cells between the breaks, which rise.
func NewBasis(breaks []float64, degree int, options ...BasisOption) (*Basis, error) {
	b, err := newBasis(slices.Clone(breaks), degree, options)
	return b, wrap("NewBasis", err)
}

func newBasis(breaks []float64, degree int, options []BasisOption) (*Basis, error) {
	s := basisSettings{multiplicity: []int{1}}
	if err := api.Apply(&s, options); err != nil {
		return nil, err
	}
	cells := len(breaks) - 1
	if degree < 1 || degree > sample.MaxDegree {
		return nil, fmt.Errorf("the degree must be from 1 to %d, not %d", sample.MaxDegree, degree)
	} else if cells < 1 || cells > maxCells {
		return nil, fmt.Errorf("there must be 2 to 2^24+1 breaks, not %d", len(breaks))
	}
	for i, x := range breaks[1:] {
		if !(x > breaks[i]) || math.IsInf(x-breaks[0], 0) {
			return nil, fmt.Errorf("the breaks must be finite and rise, but %d and %d are %v and %v; Multiplicity repeats a knot", i, i+1, breaks[i], x)
		}
	}
	inner, err := s.innerKnots(cells, degree)
	if err != nil {
		return nil, err
	}
	b := &Basis{core: sample.Basis{Degree: degree}, breaks: breaks}
	if s.periodic {
		// Knot number degree is the last copy of the first break.
		n, shift := len(inner), slices.IndexFunc(append(inner, 1), func(i int) bool { return i > 0 })-1-degree
		for i := range n + 2*degree + 1 {
			turn := geom.FloorDiv(i+shift, n)
			b.breakOf = append(b.breakOf, inner[i+shift-turn*n]+turn*cells)
		}
		b.core.Period = n
	} else {
		b.breakOf = slices.Concat(slices.Repeat([]int{0}, degree+1), inner, slices.Repeat([]int{cells}, degree+1))
	}
	for _, i := range b.breakOf {
		b.core.Knots = append(b.core.Knots, b.breakAt(i))
	}
	b.core.Last = slices.Index(b.breakOf, cells) - 1
	n := len(b.breakOf)
	b.derived = &Basis{breaks: breaks, breakOf: b.breakOf[1 : n-1], core: sample.Basis{
		Knots: b.core.Knots[1 : n-1], Degree: degree - 1, Last: b.core.Last - 1, Period: b.core.Period, Unit: true,
	}}
	return b, nil
}

// innerKnots lists the breaks between two cells, each as often as it is a knot.
func (s basisSettings) innerKnots(cells, degree int) (knots []int, err error) {
	first := 1
	if s.periodic {
		first = 0
	}
	if len(s.multiplicity) != 1 && len(s.multiplicity) != cells-first {
		return nil, fmt.Errorf("there are %d multiplicities for %d breaks between cells", len(s.multiplicity), cells-first)
	} else if slices.ContainsFunc(s.multiplicity, func(m int) bool { return m < 1 || m > degree }) {
		return nil, fmt.Errorf("the multiplicities %v must be from 1 to the degree, %d", s.multiplicity, degree)
	}
	for i := first; i < cells; i++ {
		knots = append(knots, slices.Repeat([]int{i}, s.multiplicity[(i-first)%len(s.multiplicity)])...)
	}
	return knots, nil
}

func (b *Basis) usable() error {
	if b == nil || b.breaks == nil {
		return errors.New("the basis is nil")
	}
	return nil
}

func (b *Basis) cells() int { return len(b.breaks) - 1 }

func (b *Basis) ends() (lo, hi float64) { return b.breaks[0], b.breaks[b.cells()] }

func (b *Basis) length() float64 { return b.breaks[b.cells()] - b.breaks[0] }

// breakAt returns a break, which may be beyond the period.
func (b *Basis) breakAt(i int) float64 {
	if i >= 0 && i <= b.cells() {
		return b.breaks[i]
	}
	turn := geom.FloorDiv(i, b.cells())
	return b.breaks[i-turn*b.cells()] + float64(float64(turn)*b.length())
}

// fullDegree returns the degree of B-splines, or that of the B-splines from which M-splines are derived.
func (b *Basis) fullDegree() int {
	if b.core.Unit {
		return b.Degree() + 1
	}
	return b.Degree()
}

// support returns the cells in which some of the functions from lo up to hi are not zero.
func (b *Basis) support(lo, hi int) (first, end int) { return b.breakOf[lo], b.breakOf[hi+b.Degree()] }

// smoothness returns the highest derivative that is square-integrable.
func (b *Basis) smoothness() int {
	most, run := 0, 0
	for i, at := range b.breakOf {
		if run++; i > 0 && at != b.breakOf[i-1] {
			run = 1
		}
		if b.Periodic() || at > 0 && at < b.cells() {
			most = max(most, run)
		}
	}
	if most == 0 {
		return math.MaxInt
	}
	return b.Degree() + 1 - most
}

// Degree returns that of the polynomials.
func (b *Basis) Degree() int { return b.orEmpty().core.Degree }

// Periodic reports whether the ends are joined.
func (b *Basis) Periodic() bool { return b.orEmpty().core.Period > 0 }

// Len returns the number of functions.
func (b *Basis) Len() int {
	if b.Periodic() {
		return b.core.Period
	}
	return max(0, len(b.orEmpty().breakOf)-b.Degree()-1)
}

// Breaks returns the cells' ends.
func (b *Basis) Breaks() []float64 { return slices.Clone(b.orEmpty().breaks) }

// Knots returns them with their repeats. Function i is not zero from knot i to knot i+degree+1.
// Those of a periodic basis go on beyond both ends, and its function Len()+i is function i.
func (b *Basis) Knots() []float64 { return slices.Clone(b.orEmpty().core.Knots) }

// Derived returns the M-splines of a basis of B-splines, and nil for those. They have one degree less and the
// integral 1, so that a spline with the coefficients c has a derivative with the coefficients c[i+1] - c[i].
func (b *Basis) Derived() *Basis { return b.orEmpty().derived }

// orEmpty gives the nil basis no functions, for the calls that cannot fail.
func (b *Basis) orEmpty() *Basis { return cmp.Or(b, &Basis{}) }

// Span returns the number of the last knot that is not beyond x and starts a cell.
// A periodic axis takes any finite x, and another one those between its ends.
func (b *Basis) Span(x float64) (int, error) {
	p, err := b.point(x)
	if err != nil {
		return 0, wrap("Basis.Span", err)
	}
	return b.core.Span(p.At), nil
}

// Values returns the degree+1 functions that are not zero in the cell of x, or a derivative
// of them. The first is function Span(x) - degree. At a break, the cell is the one above.
func (b *Basis) Values(x float64, derivative int) (first int, values []float64, err error) {
	p, err := b.point(x)
	if err = errors.Join(err, checkDerivative(derivative)); err != nil {
		return 0, nil, wrap("Basis.Values", err)
	}
	first, all := b.core.Values(p.At, derivative)
	return first, all[:b.Degree()+1], nil
}

func checkDerivative(order int) error {
	if order < 0 {
		return fmt.Errorf("there is no derivative of order %d", order)
	}
	return nil
}

// point brings x between the ends. It forgives the rounding of a computed end.
func (b *Basis) point(x float64) (sample.Point, error) {
	if err := b.usable(); err != nil {
		return sample.Point{}, err
	}
	lo, hi := b.ends()
	switch {
	case x >= lo-b.rounding() && x <= hi+b.rounding():
	case math.IsNaN(x-x) || !b.Periodic():
		return sample.Point{}, fmt.Errorf("%v is not between the ends, %v and %v", x, lo, hi)
	default:
		x = lo + math.Mod(math.Mod(x-lo, b.length())+b.length(), b.length())
	}
	return sample.Point{At: min(max(x, lo), hi)}, nil
}

// points is point for a list.
func (b *Basis) points(list ...float64) ([]sample.Point, error) {
	points, err := make([]sample.Point, len(list)), b.usable()
	for i := 0; i < len(list) && err == nil; i++ {
		points[i], err = b.point(list[i])
	}
	return points, err
}

// rounding is how far apart two ways to compute one coordinate may end.
func (b *Basis) rounding() float64 {
	lo, hi := b.ends()
	return 0x1p-50 * max(-lo, hi)
}

var wrap = api.Wrapper("spline")
