package particle

import (
	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/operator/swarm"
)

// A value of a field has a B-spline that is centred on it, with knots a cell apart. The weight that a particle gives to a ghost
// beyond a wall is handed on to the values that the ghost stands for, so no kernel reads or writes there.

type shapeKey struct {
	axis, stagger int
	walls         [2]geom.Wall
	reads         bool
}

// shape returns the functions of a field along an axis.
func (g *onGrid) shape(p *geom.Patch, axis int, reads bool) *swarm.Shape {
	key := shapeKey{axis, p.Stagger[axis], [2]geom.Wall{p.Wall(axis, 0), p.Wall(axis, 1)}, reads}
	if g.shapes[key] == nil {
		g.shapes[key] = basis{g, key, g.grid.Geometry().Lines[axis]}.shape()
	}
	return g.shapes[key]
}

// basis makes one shape. Places count half cells from the grid's first point.
type basis struct {
	*onGrid
	shapeKey
	line geom.Line
}

func (b basis) shape() *swarm.Shape {
	knots := make([]float64, 2*b.degree+2)
	for i := range knots {
		knots[i] = float64(i - b.degree)
	}
	lo, hi := b.ends(b.axis)
	s := &swarm.Shape{Breaks: []float64{b.line.At(lo)}}
	for knot := lo - (lo+b.stagger+b.degree+1)&1; knot < hi; knot += 2 {
		fraction := func(place int) float64 {
			if b.line.Points == nil { // without the rounding of a large origin
				return float64(place-knot) / 2
			}
			return (b.line.At(place) - b.line.At(knot)) / (b.line.At(knot+2) - b.line.At(knot))
		}
		from, to := max(knot, lo), min(knot+2, hi)
		first, functions := (knot+1-b.stagger-b.degree)/2, swarm.BSplines(knots, b.degree, b.degree, fraction(from), fraction(to))
		if !b.grid.Geometry().Periodic[b.axis] {
			first, functions = b.folded(first, functions)
		}
		s.Breaks, s.First, s.Pieces = append(s.Breaks, b.line.At(to)), append(s.First, first), append(s.Pieces, functions)
	}
	return s
}

// hasGhosts reports whether an edge says what lies beyond it, for a sum as well as for a value.
func hasGhosts(w geom.Wall) bool { return w.Kind >= geom.Zero && w.Kind <= geom.Clamp }

// last returns the index of the last value that is one of the field's own.
func (b basis) last() int {
	w := b.walls[1]
	if !hasGhosts(w) {
		_, hi := b.ends(b.axis)
		return min(w.Last, geom.FloorDiv(hi-b.stagger, 2))
	}
	return w.Last
}

// folded returns as many functions, which all belong to the field's own values.
func (b basis) folded(first int, functions [][]float64) (int, [][]float64) {
	start := max(0, min(first, b.last()+1-len(functions)))
	folded := make([][]float64, len(functions))
	for i := range folded {
		folded[i] = make([]float64, len(functions))
	}
	for i, function := range functions {
		for index, factor := range b.standsFor(first + i) {
			floats.AddScaled(folded[index-start], factor, function)
		}
	}
	return start, folded
}

// standsFor returns the factors of the values that make up that at any index.
func (b basis) standsFor(index int) map[int]float64 {
	w, last := b.walls[0], 0
	if index > 0 {
		w, last = b.walls[1], b.last()
	}
	inside := func(i int) int { return max(0, min(i, b.last())) }
	switch {
	case index == inside(index):
		return map[int]float64{index: 1}
	case w.Kind == geom.Zero || w.Kind == geom.AntiMirror && w.Image(index) == index:
		return nil
	case hasGhosts(w):
		return map[int]float64{inside(w.Image(index)): w.Sign()}
	case !b.reads: // the mirror image keeps both the sum and an even density
		lo, hi := b.ends(b.axis)
		image := [2]int{lo, hi}[w.Side] - b.stagger - index
		return map[int]float64{inside(image): 1} // if the field has no value on the wall, the nearest takes that share
	}
	at := func(i int) float64 { return b.line.At(2*i + b.stagger) }
	before, beyond := last-w.Outward(), float64((index-last)*w.Outward())
	if b.line.Points != nil {
		beyond = (at(index) - at(last)) / (at(last) - at(before))
	}
	return map[int]float64{last: 1 + beyond, before: -beyond}
}
