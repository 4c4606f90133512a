package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Weighting chooses the weights of a field's values around a position. The zero value gives multilinear ones.
// Without Images, sources are the transpose of the receivers that have the same positions and Weighting.
type Weighting struct {
	// Sinc is 0, or the radius of a Kaiser-windowed sinc, from 2 to 8 points. It is made for waves of four
	// points a wavelength or more, and 4 is the usual radius. It reflects in mirrors and anti-mirrors, and wraps
	// around a periodic axis. Where it would cross any other edge, and on a stretched axis, the weights are
	// those of the polynomial through as many values on either side as fit, up to the radius.
	Sinc int

	// Images adds a source's image in each wall to it. A value on a reflecting wall stands for half a cell, so a
	// source there needs twice the weight to radiate as it does just inside. It is for sources alone.
	Images bool
}

func (w Weighting) check() error {
	if w.Sinc != 0 && (w.Sinc < 2 || w.Sinc > maxRadius) {
		return fmt.Errorf("a sinc cannot have the radius %d: give 2 to %d, or 0 for none", w.Sinc, maxRadius)
	}
	return nil
}

// corner is a grid point around a position, with its weight.
type corner struct {
	at     geom.Vec // global
	weight float64
}

// share is a corner along one axis.
type share struct {
	index  int
	weight float64
}

// weigh returns, for each position, the field's values around it whose weight is not zero, in an order that
// no rank count changes.
func weigh[T stencil.Real](f *mesh.Field[T], w Weighting, positions [][]float64) ([][]corner, error) {
	if err := w.check(); err != nil {
		return nil, err
	}
	g := f.Grid().Geometry()
	var lines []line
	for _, axis := range geom.Axes(g.Axes) {
		walls := [2]geom.Wall{f.Patch().Wall(axis, 0), f.Patch().Wall(axis, 1)}
		lines = append(lines, line{g.Lines[axis], axis, g.Shape[axis], f.Stagger()[axis], walls})
	}
	weights := make([][]corner, len(positions))
	for n, position := range positions {
		if len(position) != g.Axes {
			return nil, fmt.Errorf("the position %v does not have %d coordinates", position, g.Axes)
		}
		along := [3][]share{{{0, 1}}, {{0, 1}}, {{0, 1}}}
		for i, l := range lines {
			var err error
			if along[l.axis], err = l.shares(position[i], w); err != nil {
				return nil, fmt.Errorf("the position %v %w on axis %d", position, err, i)
			}
		}
		weights[n] = product(along)
	}
	return weights, nil
}

func product(along [3][]share) []corner {
	list := make([]corner, 0, len(along[0])*len(along[1])*len(along[2]))
	for _, i := range along[0] {
		for _, j := range along[1] {
			for _, k := range along[2] {
				if weight := i.weight * j.weight * k.weight; weight != 0 {
					list = append(list, corner{geom.Vec{i.index, j.index, k.index}, weight})
				}
			}
		}
	}
	return list
}

// line is one axis of a field.
type line struct {
	geom.Line
	axis, n, stagger int
	walls            [2]geom.Wall
}

// shares returns the weights of a coordinate. Its error goes on from "the position".
func (l line) shares(x float64, w Weighting) ([]share, error) {
	first, last := l.walls[0].Place, l.walls[1].Place // in half cells
	if l.Periodic {
		last += 2
	}
	size := (math.Abs(x) + math.Abs(l.Origin)) / l.Spacing
	if halves := snapped(2*l.Index(x, 0), 2*size); !(halves >= float64(first) && halves <= float64(last)) {
		return nil, fmt.Errorf("is outside the grid, which spans %g to %g", l.At(first), l.At(last))
	}
	shares := l.interpolate(x, snapped(l.Index(x, l.stagger), size), w.Sinc)
	for i, s := range shares {
		shares[i] = l.folded(s)
	}
	if w.Images {
		return l.stored(l.withImages(shares)), nil
	}
	err := l.clamp(shares)
	return l.stored(shares), err
}

// snapped returns the index of a point if x, in cells, is on it but for rounding. That grows with the size
// of the coordinates, also in cells, as it does for a map's.
func snapped(x, size float64) float64 {
	if math.Abs(x-math.Round(x)) < min(1e-9+0x1p-51*size, 0.125) {
		return math.Round(x)
	}
	return x
}

// reflects reports whether the field is even or odd about a wall, at any distance.
func reflects(w geom.Wall) bool { return w.Kind == geom.Mirror || w.Sign() < 0 }

func beyond(w geom.Wall, index int) bool { return (index-w.Last)*w.Outward() > 0 }

// folded takes a share around a periodic axis, or back through the walls that reflect.
func (l line) folded(s share) share {
	if l.Periodic {
		return share{s.index - l.n*geom.FloorDiv(s.index, l.n), s.weight}
	}
	for _, w := range l.walls {
		switch {
		case w.Sign() < 0 && w.Image(s.index) == s.index: // an odd field is zero on its wall
			return share{s.index, 0}
		case reflects(w) && beyond(w, s.index):
			return l.folded(share{w.Image(s.index), w.Sign() * s.weight})
		}
	}
	return s
}

var errBesideWall = errors.New("must move inwards: a boundary's formula would count where it lies, " +
	"between a wall and the first value")

// clamp deals with the shares beyond the walls that do not reflect.
func (l line) clamp(shares []share) error {
	for i, s := range shares {
		for _, w := range l.walls {
			switch {
			case !beyond(w, s.index) || s.weight == 0:
			case w.Computed():
				return errBesideWall
			default:
				shares[i] = share{w.Image(s.index), w.Sign() * s.weight}
			}
		}
	}
	return nil
}

// withImages adds a source's image in each wall. It has the sign that the wall gives an unknown when its value is 0.
func (l line) withImages(shares []share) []share {
	for _, w := range l.walls {
		sign := w.Sign()
		switch w.Kind {
		case geom.Dirichlet:
			sign = -1
		case geom.Clamp: // it mirrors in the middle of the cell beyond its last value
			w.Kind, w.Pivot = geom.Mirror, w.Pivot+w.Outward()
		case geom.Outflow:
			continue
		}
		for _, s := range shares {
			shares = append(shares, share{w.Image(s.index), sign * s.weight})
		}
	}
	return shares
}

// stored adds up the shares of each index that the field has.
func (l line) stored(shares []share) []share {
	sums := shares[:0]
	for _, s := range shares {
		if i := slices.IndexFunc(sums, func(sum share) bool { return sum.index == s.index }); i >= 0 {
			sums[i].weight += s.weight
		} else if s.index >= 0 && s.index < l.n {
			sums = append(sums, s)
		}
	}
	return sums
}
