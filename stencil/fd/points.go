package fd

import (
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// corner is a grid point around a position, with its multilinear weight.
type corner struct {
	at     geom.Vec // global
	weight float64
}

// snapped returns the index of a point if x, in cells, is on it but for rounding. That grows with the size
// of the coordinates, also in cells, as it does for a map's.
func snapped(x, size float64) float64 {
	if math.Abs(x-math.Round(x)) < min(1e-9+0x1p-51*size, 0.125) {
		return math.Round(x)
	}
	return x
}

// share is a corner along one axis.
type share struct {
	index  int
	weight float64
}

// line is one axis of a field.
type line struct {
	n, stagger int
	edges      [2]geom.Edge
}

// image returns a share's reflection in the low or the high edge. Its weight is zero unless that is a mirror.
func (l line) image(s share, side int) share {
	sign := [...]float64{geom.Zero: 0, geom.Mirror: 1, geom.AntiMirror: -1}[l.edges[side]]
	return share{side*2*(l.n-1) - l.stagger - s.index, sign * s.weight}
}

// reading is for a receiver, which takes a value beyond the low edge from its image.
// No position is near a value beyond the last, which a staggered field has outside the grid.
func (l line) reading(shares []share) []share {
	if shares[0].index < 0 {
		shares[0] = l.image(shares[0], 0)
	}
	return shares
}

// spreading is for a source, whose image in each mirror is a source too.
func (l line) spreading(shares []share) []share {
	for side := range l.edges {
		for _, s := range shares {
			shares = append(shares, l.image(s, side))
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

// corners appends the field's values around a position whose weight is not zero, in an order that
// no rank count changes.
func corners[T stencil.Real](list []corner, f *mesh.Field[T], position []float64, atEdges func(line, []share) []share) ([]corner, error) {
	g := f.Grid().Geometry()
	if len(position) != g.Axes {
		return nil, fmt.Errorf("the position %v does not have %d coordinates", position, g.Axes)
	}
	along := [3][]share{{{0, 1}}, {{0, 1}}, {{0, 1}}}
	for i, axis := range geom.Axes(g.Axes) {
		l := line{g.Shape[axis], f.Stagger()[axis], f.Edges()[axis]}
		size := (math.Abs(position[i]) + math.Abs(g.Origin[axis])) / g.Spacing[axis]
		x, last := snapped((position[i]-g.Origin[axis])/g.Spacing[axis], size), float64(l.n-1)
		if g.Periodic[axis] {
			last++
		}
		if !(x >= 0 && x <= last) {
			return nil, fmt.Errorf("the position %v is outside the grid, which spans %g to %g on axis %d",
				position, g.Origin[axis], g.Origin[axis]+last*g.Spacing[axis], i)
		}
		x = snapped(x-float64(l.stagger)/2, size)
		below, fraction := int(math.Floor(x)), x-math.Floor(x)
		if g.Periodic[axis] {
			along[axis] = l.stored([]share{{(below + l.n) % l.n, 1 - fraction}, {(below + 1) % l.n, fraction}})
		} else {
			along[axis] = l.stored(atEdges(l, []share{{below, 1 - fraction}, {below + 1, fraction}}))
		}
	}
	for _, i := range along[0] {
		for _, j := range along[1] {
			for _, k := range along[2] {
				if weight := i.weight * j.weight * k.weight; weight != 0 {
					list = append(list, corner{geom.Vec{i.index, j.index, k.index}, weight})
				}
			}
		}
	}
	return list, nil
}
