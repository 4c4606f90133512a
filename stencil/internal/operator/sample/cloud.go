package sample

import (
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Cloud is scattered points on a back end, sorted by the cells of a box, in row-major order.
type Cloud struct {
	pool    device.Pool
	count   int
	cells   geom.Vec
	corners [][]Point // the least and the greatest along each axis
	at      array     // all points' first coordinates, then their second
	turns   device.Array[int32]
	starts  device.Array[int32] // of each cell's points, and the end of the last
}

// NewCloud takes each axis's part of the points. It is local.
func NewCloud(g *mesh.Grid, points [][]Point, cells geom.Vec, starts []int32) (*Cloud, error) {
	c := &Cloud{count: len(points[0]), cells: cells, corners: make([][]Point, len(points))}
	at, turns := make([]float64, 0, len(points)*c.count), make([]int32, 0, len(points)*c.count)
	before := func(a, b Point) bool { return a.Turn < b.Turn || a.Turn == b.Turn && a.At < b.At }
	for axis, line := range points {
		for _, p := range line {
			at, turns = append(at, p.At), append(turns, int32(p.Turn))
			switch ends := c.corners[axis]; {
			case ends == nil:
				c.corners[axis] = []Point{p, p}
			case before(p, ends[0]):
				ends[0] = p
			case before(ends[1], p):
				ends[1] = p
			}
		}
	}
	c.pool.Device = g.Device()
	c.at, c.turns, c.starts = device.Upload(&c.pool, at), device.Upload(&c.pool, turns), device.Upload(&c.pool, starts)
	return c, c.pool.Err
}

// Free releases the memory.
func (c *Cloud) Free() error { return c.pool.Free() }

// atPoints is a derivative of the functions of a basis that are not zero at each point of a cloud.
type atPoints struct {
	first  device.Array[int32]
	values array // those of all points' first functions, then of their second
}

// cloudSum is the state of one pass over a cloud.
type cloudSum struct {
	*Work
	*Cloud
	bases map[tableKey]atPoints
}

// basisFrame is the Basis of csrc/kernels/splines.cu.
type basisFrame struct{ count, offset, degree, last, period, unit, order int }

func (s *cloudSum) basis(b *Basis, axis, order int) atPoints {
	key, w := tableKey{basis: b, axis: axis, order: order}, s.Work
	if t, known := s.bases[key]; known {
		return t
	}
	n := s.count
	t := atPoints{zeros[int32](w, n), zeros[float64](w, n*(b.Degree+1))}
	s.bases[key] = t
	f := basisFrame{n, axis * n, b.Degree, b.Last, b.Period, device.Flag(b.Unit), order}
	w.launch("spline_basis", n, (b.Degree+1)*(b.Degree+1),
		t.first.Arg(true), t.values.Arg(true), s.at.Arg(false), s.turns.Arg(false), upload(w, b.Knots).Arg(false), f)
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
	f = tensorFrame{count: s.count, offset: offset, origin: layout.Origin, stride: layout.Stride, first: owned.Lo, rows: owned.Size(), cells: s.cells}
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

func (s *cloudSum) gather(spline Spline, order [3]int, to array, offset int) {
	from := s.ViewOf(spline.Coefficients).array
	f, args := s.tensor(spline, order, offset)
	args = append([]any{to.Arg(true), from.Arg(false)}, args...)
	s.launch("spline_gather", s.count, f.width.Max(oneSlot).Count(), args...)
}

// sample returns the planes of the results at a cloud. It is collective.
func (w *Work) sample(c *Cloud, in *Inputs, results []*symbolic.Node) (*cloudSum, array) {
	s, sampler := &cloudSum{w, c, map[tableKey]atPoints{}}, w.newSampler(in, results, c.corners)
	sampler.coordinates = c.at
	at := places{count: c.count, size: geom.Vec{1, 1, c.count}, first: geom.Vec{0, c.count, 2 * c.count}, along: geom.Vec{2, 2, 2}}
	return s, sampler.run(at, func(l symbolic.Leaf, to array, offset int) { s.gather(sampler.Splines[l.Index], l.Order, to, offset) })
}

// At returns the first result at all points of a cloud, then the second, and so on. It is collective.
func (w *Work) At(c *Cloud, in *Inputs, results []*symbolic.Node) []float64 {
	_, out := w.sample(c, in, results)
	return w.download(out, len(results)*c.count)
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
	s, out := w.sample(c, in, weights)
	for plane, d := range deposits {
		to := w.ViewOf(d.To.Coefficients).array
		f, args := s.tensor(d.To, d.Order, plane*c.count)
		var cells []int32
		for _, rows := range geom.Widen(d.Cells, [][2]int32{{0, 1}}) {
			for _, row := range rows {
				cells = append(cells, row[:]...)
			}
		}
		const warp = 32
		threads := warp * f.rows.Count()
		args = append([]any{to.Arg(true), out.Arg(false), upload(w, cells).Arg(false), c.starts.Arg(false)}, args...)
		w.launch("spline_deposit", threads, 1+c.count*f.width.Max(oneSlot).Count()/threads, args...)
	}
}
