package fd

import (
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

const maxRadius = 8

// kaiserShape has the window's parameter for each radius, as in Hicks's method. Each about minimises the
// largest error over the wavenumbers up to half of Nyquist's.
var kaiserShape = [maxRadius + 1]float64{2: 2.94, 4.53, 6.31, 7.91, 9.42, 10.95, 12.53}

// interpolate returns the weights of the values around x, which has that index among them. Some may lie beyond a wall.
func (l line) interpolate(x, index float64, radius int) []share {
	below, fraction := int(math.Floor(index)), index-math.Floor(index)
	fits := 0
	for fits < radius && l.continues(below-fits) && l.continues(below+1+fits) {
		fits++
	}
	if fits < 2 || fraction == 0 {
		return []share{{below, 1 - fraction}, {below + 1, fraction}}
	}
	shares := make([]share, 2*fits)
	for i := range shares {
		shares[i].index = below + 1 - fits + i
	}
	for i, s := range shares {
		if fits == radius && l.Points == nil {
			shares[i].weight = windowedSinc(float64(s.index-below)-fraction, radius)
		} else {
			shares[i].weight = l.lagrange(shares, s.index, x)
		}
	}
	return shares
}

// continues reports whether an index holds a value of the field, or one that a period or reflections give exactly.
func (l line) continues(index int) bool {
	s := l.folded(share{index, 1})
	return s.weight == 0 || !slices.ContainsFunc(l.walls[:], func(w geom.Wall) bool { return beyond(w, s.index) })
}

// place returns the position of an index at which the field continues.
func (l line) place(index int) float64 {
	for _, w := range l.walls {
		if reflects(w) && beyond(w, index) && w.Image(index) != index {
			return 2*l.At(w.Place) - l.place(w.Image(index))
		}
	}
	return l.At(2*index + l.stagger)
}

// lagrange returns the value at x of the polynomial that is 1 at one of the nodes, and 0 at the others.
func (l line) lagrange(nodes []share, index int, x float64) float64 {
	weight := 1.0
	for _, other := range nodes {
		if other.index != index {
			weight *= (x - l.place(other.index)) / (l.place(index) - l.place(other.index))
		}
	}
	return weight
}

// windowedSinc takes a distance in cells that is within the radius.
func windowedSinc(distance float64, radius int) float64 {
	if distance == 0 {
		return 1
	}
	shape, part := kaiserShape[radius], distance/float64(radius)
	window := besselI0(shape*math.Sqrt(1-part*part)) / besselI0(shape)
	return window * math.Sin(math.Pi*distance) / (math.Pi * distance)
}

// besselI0 sums the power series of the modified Bessel function, whose terms are all positive.
func besselI0(x float64) float64 {
	sum, term := 1.0, 1.0
	for k := 1.0; term > 0x1p-53*sum; k++ {
		term *= x * x / (4 * k * k)
		sum += term
	}
	return sum
}
