package spline

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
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
func newRoute(b *box, coordinates []float64) (*route, [][]sample.Point, error) {
	comm := b.home().Comm()
	sent, received := make([]int, comm.Size()), make([]int, comm.Size())
	r := &route{box: b, cells: geom.Box{Hi: geom.Vec{1, 1, 1}}}
	leaving, err := r.pack(coordinates, sent)
	if err = agree(comm, err); err == nil {
		err = mpi.Alltoall(comm, received, sent)
	}
	if err == nil && sumOf(received) > math.MaxInt32 {
		err = errTooManyPoints
	}
	if err := agree(comm, err); err != nil {
		return nil, nil, err
	}
	arriving := make([]parcel, sumOf(received))
	if err := mpi.Alltoallv(comm, arriving, received, leaving, sent); err != nil {
		return nil, nil, err
	}
	r.inCloud = terminal{len(arriving), received, make([]int32, len(arriving))}
	return r, r.sort(arriving), nil
}

var errTooManyPoints = errors.New("a rank would handle over 2^31 points: use more ranks")

func sumOf(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// pack counts the copies for each rank in sent.
func (r *route) pack(coordinates []float64, sent []int) ([]parcel, error) {
	n := r.axes()
	if len(coordinates)%n != 0 {
		return nil, fmt.Errorf("%d coordinates are not whole points of %d", len(coordinates), n)
	}
	stops := [3][][]stop{{{{}}}, {{{}}}, {{{}}}}
	for axis, wide := range geom.Axes(n) {
		stops[wide], r.cells.Lo[wide], r.cells.Hi[wide] = r.stops(axis)
	}
	points := make([]parcel, len(coordinates)/n)
	for i := range points {
		for axis, wide := range geom.Axes(n) {
			basis := r.bases[axis]
			p, err := basis.point(coordinates[i*n+axis])
			if err != nil {
				return nil, fmt.Errorf("point %d, axis %d: %w", i, axis, err)
			}
			points[i].At[wide], points[i].Cell[wide] = p.At, int32(basis.breakOf[basis.core.Span(p.At)])
		}
	}
	copies := func(send func(point, rank int, cell geom.Vec)) {
		for i, p := range points {
			for _, x := range stops[0][p.Cell[0]] {
				for _, y := range stops[1][p.Cell[1]] {
					for _, z := range stops[2][p.Cell[2]] {
						send(i, x.rank+y.rank+z.rank, geom.Vec{x.cell, y.cell, z.cell})
					}
				}
			}
		}
	}
	copies(func(_, rank int, _ geom.Vec) { sent[rank]++ })
	if sumOf(sent) > math.MaxInt32 {
		return nil, errTooManyPoints
	}
	next, parcels := make([]int32, len(sent)), make([]parcel, sumOf(sent))
	for rank := 1; rank < len(next); rank++ {
		next[rank] = next[rank-1] + int32(sent[rank-1])
	}
	r.given = terminal{len(points), sent, make([]int32, len(parcels))}
	copies(func(point, rank int, cell geom.Vec) {
		parcels[next[rank]] = parcel{points[point].At, cell.Int32()}
		r.given.places[next[rank]] = int32(point)
		next[rank]++
	})
	return parcels, nil
}

// sort keeps the order of arrival within a cell.
func (r *route) sort(parcels []parcel) [][]sample.Point {
	stride := r.cells.Size().Dense()
	number := func(p parcel) int {
		return geom.Vec{int(p.Cell[0]), int(p.Cell[1]), int(p.Cell[2])}.Sub(r.cells.Lo).Dot(stride)
	}
	next := make([]int32, r.cells.Size().Count()+2)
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
	for i, p := range parcels {
		r.inCloud.places[i] = next[number(p)+1]
		next[number(p)+1]++ // so it ends as the next cell's start
		for axis, wide := range geom.Axes(r.axes()) {
			lines[axis][r.inCloud.places[i]] = sample.Point{At: p.At[wide], Turn: geom.FloorDiv(int(p.Cell[wide]), r.bases[axis].cells())}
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
