package sample

import (
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Spline is a scalar function on a tensor product of bases.
type Spline struct {
	Coefficients *mesh.Field[float64]
	Bases        []*Basis
}

// Opaque is a function that the host knows: by a physical position, or else at each point of a cloud.
type Opaque struct {
	Func   func(x []float64) float64
	Values []float64
}

// Inputs is what leaves stand for, by their index.
type Inputs struct {
	Numbers  []float64
	Splines  []Spline
	Opaques  []Opaque
	Position []*symbolic.Node // the physical one, which has no opaque leaf
}

// sampler computes some nodes, a box of points at a time.
type sampler struct {
	*Work
	*Inputs
	main, position *formula // the second only if a Go function needs it
	in, out        *room
	operands
}

// newSampler brings the ghosts of all splines for the lines of points, which span what it will be asked for. It is collective.
func (w *Work) newSampler(in *Inputs, results []*symbolic.Node, lines [][]Point) *sampler {
	own := *in
	own.Splines = slices.Clone(in.Splines)
	s := &sampler{Work: w, Inputs: &own, main: newFormula(results, nil), in: w.newRoom(), out: w.newRoom()}
	if slices.ContainsFunc(s.main.inputs, func(l symbolic.Leaf) bool { return l.Kind == symbolic.Opaque && in.Opaques[l.Index].Func != nil }) {
		s.position = newFormula(in.Position, s.main.inputs)
		s.main.inputs = s.position.inputs
	}
	s.numbers = upload(w, in.Numbers)
	var done []int
	for _, l := range s.main.inputs {
		if l.Kind == symbolic.Spline && !slices.Contains(done, l.Index) {
			done = append(done, l.Index)
			w.bringGhosts(&own.Splines[l.Index], lines)
		}
	}
	return s
}

// bringGhosts replaces the coefficients with a copy if the points are far from them, as a field keeps its room for ghosts.
func (w *Work) bringGhosts(s *Spline, lines [][]Point) {
	f, depth := s.Coefficients, geom.Vec{}
	if owned := f.Grid().Owned(); !slices.ContainsFunc(lines, func(line []Point) bool { return len(line) == 0 }) {
		for i, axis := range geom.Axes(len(lines)) {
			lo, hi := s.Bases[i].reach(lines[i])
			depth[axis] = max(0, owned.Lo[axis]-lo, hi-owned.Hi[axis])
		}
	}
	if w.Fail(mpi.Allreduce(w.grid.Comm(), depth[:], depth[:], mpi.Max)); depth == (geom.Vec{}) {
		return
	}
	var e *mesh.Exchange[float64]
	var err error
	if slices.Max(depth[:]) > 2*(MaxDegree+1) {
		if f, err = mesh.NewField[float64](f.Grid(), geom.Edges{}, geom.Vec{}); err == nil {
			w.borrowed = append(w.borrowed, f.Close)
			err = algebra.Do(w.grid.Stream(), algebra.Copy, algebra.Vector[float64]{f}, algebra.Vector[float64]{s.Coefficients})
			s.Coefficients = f
		}
	}
	if err == nil {
		err = f.Deepen(depth)
	}
	if err == nil {
		e, err = f.Exchange(geom.Reach{Depth: depth, Corners: true})
	}
	if w.Fail(err); w.agree() {
		w.Fail(e.Run(w.grid.Stream(), mesh.Fill))
	}
}

// planes returns how many a box needs.
func (s *sampler) planes() int { return len(s.main.inputs) + max(len(s.main.results), len(s.Position)) }

// run returns the planes of results. It has evaluate write each derivative of a spline at an offset of an array.
func (s *sampler) run(at places, evaluate func(l symbolic.Leaf, to array, offset int)) array {
	s.places, s.operands.in = at, s.reserve(s.in, len(s.main.inputs)*at.count)
	out := s.reserve(s.out, (s.planes()-len(s.main.inputs))*at.count)
	for plane, l := range s.main.inputs {
		if l.Kind == symbolic.Spline {
			evaluate(l, s.operands.in, plane*at.count)
		}
	}
	var positions []float64
	if s.position != nil {
		s.compute(s.position, out, s.operands)
		positions = s.download(out, len(s.Position)*at.count)
	}
	for plane, l := range s.main.inputs {
		if l.Kind != symbolic.Opaque || s.err != nil || at.count == 0 {
			continue
		}
		part, err := s.operands.in.Slice(plane*at.count, (plane+1)*at.count)
		if err == nil {
			err = part.Assign(s.Opaques[l.Index].at(positions, at.count))
		}
		s.Fail(err)
	}
	s.compute(s.main, out, s.operands)
	return out
}

func (o Opaque) at(positions []float64, n int) []float64 {
	if o.Func == nil {
		return o.Values
	}
	values, x := make([]float64, n), make([]float64, len(positions)/n)
	for k := range values {
		for axis := range x {
			x[axis] = positions[axis*n+k]
		}
		values[k] = o.Func(x)
	}
	return values
}

// download returns an array's first values.
func (w *Work) download(a array, n int) []float64 {
	values := make([]float64, n)
	if w.err == nil && n > 0 {
		part, err := a.Slice(0, n)
		if err == nil {
			err = part.Values(values)
		}
		w.Fail(err)
	}
	return values
}
