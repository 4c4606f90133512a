package sample

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Cloud is scattered points on a back end, sorted by the cells of a box, in row-major order.
type Cloud struct {
	device.Pool
	count   int
	cells   geom.Vec
	corners [][]Point // the least and the greatest along each axis
	at      array     // all points' first coordinates, then their second
	turns   device.Array[int32]
	starts  device.Array[int32] // of each cell's points, and the end of the last
}

// NewCloud takes each axis's part of the points. It is local.
func NewCloud(g *mesh.Grid, points [][]Point, cells geom.Vec, starts []int32) (*Cloud, error) {
	c := &Cloud{Pool: device.Pool{Device: g.Device()}, count: len(points[0]), cells: cells}
	c.corners = make([][]Point, len(points))
	at, turns := make([]float64, 0, len(points)*c.count), make([]int32, 0, len(points)*c.count)
	for axis, line := range points {
		for _, p := range line {
			at, turns = append(at, p.At), append(turns, int32(p.Turn))
		}
		if c.count > 0 {
			c.corners[axis] = []Point{slices.MinFunc(line, Point.compare), slices.MaxFunc(line, Point.compare)}
		}
	}
	c.at = device.Upload(&c.Pool, at)
	c.turns = device.Upload(&c.Pool, turns)
	c.starts = device.Upload(&c.Pool, starts)
	return c, c.Err
}

// atPoints is a derivative of the functions of a basis that are not zero at each point of a cloud.
type atPoints struct {
	first  device.Array[int32]
	values array // those of all points' first functions, then of their second
}

// cloudSum is the state of one pass over a cloud.
type cloudSum struct {
	*sampler
	cloud *Cloud
	bases map[tableKey]atPoints
}

// basisFrame is the Basis of csrc/kernels/splines.cu.
type basisFrame struct{ count, offset, degree, last, period, unit, order int }

func (s *cloudSum) basis(b *Basis, axis, order int) atPoints {
	key, c := tableKey{basis: b, axis: axis, order: order}, s.cloud
	if t, known := s.bases[key]; known {
		return t
	}
	t := atPoints{device.Zeros[int32](&s.Pool, c.count), device.Zeros[float64](&s.Pool, c.count*(b.Degree+1))}
	s.bases[key] = t
	knots := device.Upload(&s.Pool, b.Knots)
	f := basisFrame{c.count, axis * c.count, b.Degree, b.Last, b.Period, device.Flag(b.Unit), order}
	s.launch("spline_basis", c.count, (b.Degree+1)*(b.Degree+1),
		t.first.Arg(true), t.values.Arg(true), c.at.Arg(false), c.turns.Arg(false), knots.Arg(false), f)
	return t
}

// tensorFrame is the Tensor of csrc/kernels/splines.cu. An axis that the grid lacks has the width 0.
type tensorFrame struct {
	count, offset, origin int
	stride, width         geom.Vec
	first, rows, cells    geom.Vec
}

// tensor returns all that relates a derivative of a spline to the points, whose values lie at an offset of their array.
func (s *cloudSum) tensor(spline Spline, order [3]int, offset int) (f tensorFrame, args []any) {
	var tables [3]atPoints
	owned, layout := spline.Coefficients.Grid().Owned(), spline.Coefficients.Layout()
	f = tensorFrame{count: s.cloud.count, offset: offset, origin: layout.Origin, stride: layout.Stride,
		first: owned.Lo, rows: owned.Size(), cells: s.cloud.cells}
	for i, axis := range geom.Axes(len(spline.Bases)) {
		tables[axis], f.width[axis] = s.basis(spline.Bases[i], i, order[i]), spline.Bases[i].Degree+1
	}
	for axis, t := range tables {
		if f.width[axis] == 0 {
			t = tables[2] // not read
		}
		args = append(args, t.first.Arg(false), t.values.Arg(false))
	}
	return f, append(args, f)
}

// sample leaves the planes of the results at a cloud in the work's out. It is collective.
func (w *Work) sample(c *Cloud, in *Inputs, results []*symbolic.Node) *cloudSum {
	s := &cloudSum{w.newSampler(in, results, c.corners), c, map[tableKey]atPoints{}}
	s.coordinates = c.at
	at := places{size: geom.Vec{1, 1, c.count}, first: geom.Vec{0, c.count, 2 * c.count}, along: geom.Vec{2, 2, 2}}
	s.run(at, func(l symbolic.Leaf, offset int) {
		from := w.ViewOf(s.Splines[l.Index].Coefficients).array
		f, args := s.tensor(s.Splines[l.Index], l.Order, offset)
		args = append([]any{w.in.Arg(true), from.Arg(false)}, args...)
		w.launch("spline_gather", c.count, f.width.Max(oneSlot).Count(), args...)
	})
	return s
}

// At returns the first result at all points of a cloud, then the second, and so on. It is collective.
func (w *Work) At(c *Cloud, in *Inputs, results []*symbolic.Node) []float64 {
	w.sample(c, in, results)
	return w.download(w.out.array, len(results)*c.count)
}

// Deposit is a weight at each point, times a derivative there of each function of a spline.
type Deposit struct {
	To     Spline
	Order  [3]int
	Weight *symbolic.Node
	Cells  [][][2]int32 // by axis and by the rank's row: those of the cloud in which its function is not zero
}

// Deposit adds to each coefficient the sum over the points. It is collective.
func (w *Work) Deposit(c *Cloud, in *Inputs, deposits []Deposit) {
	var weights []*symbolic.Node
	for _, d := range deposits {
		weights = append(weights, d.Weight)
	}
	s := w.sample(c, in, weights)
	for plane, d := range deposits {
		to := w.ViewOf(d.To.Coefficients).array
		f, args := s.tensor(d.To, d.Order, plane*c.count)
		byAxis := geom.Widen(d.Cells, [][2]int32{{0, 1}})
		cells := device.Upload(&w.Pool, slices.Concat(byAxis[:]...))
		const warp = 32
		threads := warp * f.rows.Count()
		args = append([]any{to.Arg(true), w.out.Arg(false), cells.Arg(false), c.starts.Arg(false)}, args...)
		w.launch("spline_deposit", threads, 1+c.count*f.width.Max(oneSlot).Count()/threads, args...)
	}
}
