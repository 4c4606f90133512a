package sample

import (
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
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

// Inputs is what leaves stand for, by their index.
type Inputs struct {
	Numbers  []float64
	Splines  []Spline
	Opaques  []func(x []float64) float64 // of the physical position, which only the host can call
	Position []*symbolic.Node            // the physical one, which has no opaque leaf
}

// sampler computes some nodes, a box of points at a time.
type sampler struct {
	*Work
	Inputs
	leaves               []symbolic.Leaf // of splines and opaque functions, by plane
	main, position       formula         // the second has results only if a Go function needs them
	numbers, coordinates array
}

// newSampler brings the ghosts of all splines for the lines of points, which span what it will be asked for.
// It is collective.
func (w *Work) newSampler(in *Inputs, results []*symbolic.Node, lines [][]Point) *sampler {
	s := &sampler{Work: w, Inputs: *in, main: formula{results: results}}
	s.Splines = slices.Clone(in.Splines)
	s.leaves = symbolic.Leaves(results, symbolic.Spline, symbolic.Opaque)
	if slices.ContainsFunc(s.leaves, func(l symbolic.Leaf) bool { return l.Kind == symbolic.Opaque }) {
		s.position.results = in.Position
		s.leaves = symbolic.Leaves(slices.Concat(results, in.Position), symbolic.Spline, symbolic.Opaque)
	}
	s.numbers = device.Upload(&w.Pool, in.Numbers)
	for i := range s.Splines {
		reads := func(l symbolic.Leaf) bool { return l.Kind == symbolic.Spline && l.Index == i }
		if slices.ContainsFunc(s.leaves, reads) {
			w.bringGhosts(&s.Splines[i], lines)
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
			w.Defer(f.Close)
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

// resultPlanes returns how many the results of either formula need.
func (s *sampler) resultPlanes() int { return max(len(s.main.results), len(s.Position)) }

// run leaves the planes of results in the work's out. It has evaluate write each derivative of a spline at an offset
// of the work's in.
func (s *sampler) run(at places, evaluate func(l symbolic.Leaf, offset int)) {
	count := at.size.Count()
	s.reserve(&s.in, len(s.leaves)*count)
	s.reserve(&s.out, s.resultPlanes()*count)
	for plane, l := range s.leaves {
		if l.Kind == symbolic.Spline {
			evaluate(l, plane*count)
		}
	}
	var positions []float64
	if s.position.results != nil {
		s.compute(&s.position, at)
		positions = s.download(s.out.Array, len(s.Position)*count)
	}
	for plane, l := range s.leaves {
		if l.Kind != symbolic.Opaque || s.Err != nil || count == 0 {
			continue
		}
		s.Fail(s.in.Upload(plane*count, callAt(s.Opaques[l.Index], positions, count)))
	}
	s.compute(&s.main, at)
}

// callAt returns a function at n points, given the planes of their coordinates.
func callAt(f func([]float64) float64, positions []float64, n int) []float64 {
	values, x := make([]float64, n), make([]float64, len(positions)/n)
	for k := range values {
		for axis := range x {
			x[axis] = positions[axis*n+k]
		}
		values[k] = f(x)
	}
	return values
}
