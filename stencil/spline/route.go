package spline

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// route is the way of scattered points to the ranks whose functions are not zero there. A point near a rank's
// edge has a copy on either side, and one near a periodic end has an image beyond the other.
type route struct {
	*box
	given, inCloud terminal

	cells  geom.Box // those of the cloud, which may be beyond the period
	starts []int32  // in the cloud, of each cell's points
}

// terminal is one end of a route: the rank's points as they were given, or as its cloud has them.
type terminal struct {
	points int
	copies []int   // that travel, by rank
	places []int32 // of each copy, among the points
}

// parcel is a copy of a point.
type parcel struct {
	At   [3]float64
	Cell [3]int32
	Rank int32
}

// stop is a rank's place along an axis, and its image of a cell.
type stop struct{ rank, cell int }

// stops returns those of each cell along an axis, and the cells that this rank takes.
func (b *box) stops(axis int) (byCell [][]stop, lo, hi int) {
	basis, wide := b.bases[axis], geom.Axes(b.axes())[axis]
	ofM := b.home().Geometry().Partition
	ofB := ofM
	ofB.Shape[wide] = basis.Len()
	stride := ofM.Ranks.Dense()[wide]
	byCell = make([][]stop, basis.cells())
	for place := range ofM.Ranks[wide] {
		ownB, ownM := ofB.Owned(place*stride), ofM.Owned(place*stride)
		first, end := basis.support(ownB.Lo[wide], ownB.Hi[wide])
		firstM, endM := basis.derived.support(ownM.Lo[wide], ownM.Hi[wide])
		first, end = min(first, firstM), max(end, endM)
		for cell := first; cell < end; cell++ {
			home := cell - geom.FloorDiv(cell, basis.cells())*basis.cells()
			byCell[home] = append(byCell[home], stop{place * stride, cell})
		}
		if place == b.home().Comm().Rank()/stride%ofM.Ranks[wide] {
			lo, hi = first, end
		}
	}
	return byCell, lo, hi
}

// newRoute returns the copies that arrive too, an axis at a time, in the cloud's order. It is collective.
func newRoute(b *box, coordinates []float64, byCell bool) (*route, [][]sample.Point, error) {
	comm := b.home().Comm()
	r := &route{box: b, cells: geom.Box{Hi: geom.Vec{1, 1, 1}}}
	leaving, err := r.pack(coordinates)
	if err := mesh.Agree(comm, err); err != nil {
		return nil, nil, err
	}
	arriving, err := op.Deliver(comm, leaving, func(p parcel) int { return int(p.Rank) })
	for _, parcels := range arriving {
		r.inCloud.copies = append(r.inCloud.copies, len(parcels))
		r.inCloud.points += len(parcels)
	}
	if max(len(leaving), r.inCloud.points) > math.MaxInt32 {
		err = errors.New("a rank would handle over 2^31 points: use more ranks")
	}
	if err := mesh.Agree(comm, err); err != nil {
		return nil, nil, err
	}
	return r, r.sort(arriving, byCell), nil
}

func (r *route) pack(coordinates []float64) ([]parcel, error) {
	n := r.axes()
	if len(coordinates)%n != 0 {
		return nil, fmt.Errorf("%d coordinates are not whole points of %d", len(coordinates), n)
	}
	stops := [3][][]stop{{{{}}}, {{{}}}, {{{}}}}
	for axis, wide := range geom.Axes(n) {
		stops[wide], r.cells.Lo[wide], r.cells.Hi[wide] = r.stops(axis)
	}
	r.given.points = len(coordinates) / n
	parcels, places := make([]parcel, 0, r.given.points), make([][]int32, r.home().Comm().Size())
	for i := range r.given.points {
		var at [3]float64
		var cell geom.Vec
		for axis, wide := range geom.Axes(n) {
			p, err := r.bases[axis].point(coordinates[i*n+axis])
			if err != nil {
				return nil, fmt.Errorf("point %d, axis %d: %w", i, axis, err)
			}
			at[wide], cell[wide] = p.At, r.bases[axis].breakOf[r.bases[axis].core.Span(p.At)]
		}
		for _, x := range stops[0][cell[0]] {
			for _, y := range stops[1][cell[1]] {
				for _, z := range stops[2][cell[2]] {
					rank := x.rank + y.rank + z.rank
					parcels = append(parcels, parcel{at, geom.Vec{x.cell, y.cell, z.cell}.Int32(), int32(rank)})
					places[rank] = append(places[rank], int32(i))
				}
			}
		}
	}
	for _, list := range places {
		r.given.copies = append(r.given.copies, len(list))
	}
	r.given.places = slices.Concat(places...)
	return parcels, nil
}

// sort keeps the order of arrival within a cell. Without byCell, all points count as being in one.
func (r *route) sort(bySender [][]parcel, byCell bool) [][]sample.Point {
	stride, cells := geom.Vec{}, 1
	if byCell {
		stride, cells = r.cells.Size().Dense(), r.cells.Size().Count()
	}
	number := func(p parcel) int {
		return geom.Vec{int(p.Cell[0]), int(p.Cell[1]), int(p.Cell[2])}.Sub(r.cells.Lo).Dot(stride)
	}
	parcels := slices.Concat(bySender...)
	next := make([]int32, cells+2)
	for _, p := range parcels {
		next[number(p)+2]++
	}
	for i := 1; i < len(next); i++ {
		next[i] += next[i-1]
	}
	lines := make([][]sample.Point, r.axes())
	for axis := range lines {
		lines[axis] = make([]sample.Point, len(parcels))
	}
	r.inCloud.places = make([]int32, len(parcels))
	for i, p := range parcels {
		place := next[number(p)+1]
		next[number(p)+1]++ // so it ends as the next cell's start
		r.inCloud.places[i] = place
		for axis, wide := range geom.Axes(r.axes()) {
			turn := geom.FloorDiv(int(p.Cell[wide]), r.bases[axis].cells())
			lines[axis][place] = sample.Point{At: p.At[wide], Turn: turn}
		}
	}
	r.starts = next[:len(next)-1]
	return lines
}

// carry takes n planes of values at the points of one end, and returns those of each point at the other end in turn.
// All copies of a point have the same.
func (r *route) carry(planes []float64, n int, from, to terminal) ([]float64, error) {
	leaving, arriving := make([]float64, len(from.places)), make([]float64, len(to.places))
	values := make([]float64, n*to.points)
	for plane := range n {
		for i, place := range from.places {
			leaving[i] = planes[plane*from.points+int(place)]
		}
		if err := mpi.Alltoallv(r.home().Comm(), arriving, to.copies, leaving, from.copies); err != nil {
			return nil, err
		}
		for i, place := range to.places {
			values[int(place)*n+plane] = arriving[i]
		}
	}
	return values, nil
}

// cellsOf returns, along each axis, the cloud's cells in which each of the rank's free functions is not zero.
func (r *route) cellsOf(c *component) [][][2]int32 {
	all := make([][][2]int32, r.axes())
	for axis, wide := range geom.Axes(r.axes()) {
		lo, hi := owned(c.grid, axis)
		all[axis] = make([][2]int32, hi-lo)
		for i := lo; i < hi; i++ {
			if first, end := c.bases[axis].support(i, i+1); c.free(axis, i) {
				all[axis][i-lo] = [2]int32{int32(first - r.cells.Lo[wide]), int32(end - r.cells.Lo[wide])}
			}
		}
	}
	return all
}
