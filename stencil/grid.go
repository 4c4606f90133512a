package stencil

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Grid is a box of points with 1 to 3 axes, shared among a job's ranks.
type Grid mesh.Grid

// ErrTooManyRanks means that the ranks cannot be arranged so that each owns a point.
var ErrTooManyRanks = errors.New("too many ranks for the grid")

// ErrTransfer means that a call would have moved data between host and GPU, which NoImplicitTransfers forbids.
var ErrTransfer = mesh.ErrTransfer

// GridOption changes a new grid.
type GridOption func(*gridSettings)

type gridSettings = mesh.Settings

// Spacing sets the distance between points: one number, or one an axis. The default is 1.
func Spacing(h ...float64) GridOption { return func(s *gridSettings) { s.Spacing = h } }

// Origin sets the position of the first point: one number, or one an axis. The default is 0.
func Origin(x ...float64) GridOption { return func(s *gridSettings) { s.Origin = x } }

// Coordinates stretches an axis: it gives the position of each point, in rising order, in place of an origin and a spacing.
// A periodic axis takes one more, which lies a period after the first. Staggered values lie in the middles of the cells.
func Coordinates(axis int, positions []float64) GridOption {
	return func(s *gridSettings) { s.Coordinates[axis] = slices.Clone(positions) }
}

// Periodic joins the ends of the given axes. If it is given several times, all their axes are periodic.
func Periodic(axes ...int) GridOption {
	return func(s *gridSettings) { s.Periodic = append(s.Periodic, axes...) }
}

// WrapThroughMPI has a rank that is its own neighbour along these periodic axes send itself
// messages, where it would copy. Results do not change: it is for testing and timing the transport on few ranks.
func WrapThroughMPI(axes ...int) GridOption {
	return func(s *gridSettings) { s.Looped = append(s.Looped, axes...) }
}

// Ranks sets the number of ranks along each axis. The default has the least
// exchange, and prefers to cut the slow axes. Results do not depend on it, but see [Reproducible].
func Ranks(counts ...int) GridOption { return func(s *gridSettings) { s.Ranks = counts } }

// Reproducible makes inner products, norms and transforms on the grid have the same bits on any number of
// ranks, and on the CPU and the GPU alike. They take longer. Without it, sums have the same bits on every run.
func Reproducible() GridOption { return func(s *gridSettings) { s.Reproducible = true } }

// NoImplicitTransfers forbids copies of data between host and GPU that no call asks for by name:
// whatever would need one fails with ErrTransfer. On the CPU it changes nothing.
func NoImplicitTransfers() GridOption { return func(s *gridSettings) { s.NoTransfers = true } }

// NewGrid returns a grid with the given number of points along each axis. Its
// work runs on the job's stream, or on the CPU if the job has none.
func NewGrid(job *bind.Job, shape []int, options ...GridOption) (*Grid, error) {
	if job == nil || job.World == nil {
		return nil, errors.New("stencil.NewGrid: the job is nil or has no World")
	}
	s, err := mesh.Settle(job, "grids", shape, options)
	if err != nil {
		return nil, wrap("NewGrid", err)
	}
	compact := slices.Equal(s.Ranks, []int{byNode})
	if compact {
		s.Ranks = nil
	}
	geometry, err := geometryOf(s, shape, job.World.Size())
	if err != nil {
		return nil, wrap("NewGrid", err)
	}
	if compact {
		nodes, err := nodesOf(job.World)
		if err != nil {
			return nil, wrap("NewGrid", err)
		}
		geometry.Ranks = arrangeByNode(geometry.Partition, nodes)
	}
	g, err := mesh.NewGrid(job, geometry, s.Policy)
	return (*Grid)(g), wrap("NewGrid", err)
}

// The limits keep an index within 32 bits, and a field's bytes far within 64.
const (
	maxExtent = 1 << 30
	maxPoints = 1 << 50
)

func geometryOf(s gridSettings, shape []int, ranks int) (g mesh.Geometry, err error) {
	g.Axes = len(shape)
	if g.Axes < 1 || g.Axes > 3 {
		return g, fmt.Errorf("a grid has 1 to 3 axes, not %d", g.Axes)
	}
	g.Shape = geom.Widen(shape, 1)
	if slices.Min(shape) < 1 || slices.Max(shape) > maxExtent || g.Shape[0]*g.Shape[1] > maxPoints/g.Shape[2] {
		return g, fmt.Errorf("the shape %v must have 1 to 2^30 points an axis, and at most 2^50 in all", shape)
	}
	for _, axis := range s.Periodic {
		wide, err := widenAxis(axis, g.Axes)
		if err != nil {
			return g, err
		}
		g.Periodic[wide] = true
	}
	if g.Lines, err = linesOf(s, g); err != nil {
		return g, err
	}
	for _, axis := range s.Looped {
		if !slices.Contains(s.Periodic, axis) {
			return g, fmt.Errorf("axis %d is not periodic, and so has no wrap to send through MPI", axis)
		}
		g.Looped[geom.Axes(g.Axes)[axis]] = true
	}

	var fits bool
	if s.Ranks == nil {
		g.Ranks, fits = geom.ChooseRanks(g.Shape, ranks)
	} else {
		if len(s.Ranks) != g.Axes || slices.Min(s.Ranks) < 1 || slices.Max(s.Ranks) > ranks || geom.Vec(geom.Widen(s.Ranks, 1)).Count() != ranks {
			return g, fmt.Errorf("the counts %v do not arrange %d ranks on %d axes", s.Ranks, ranks, g.Axes)
		}
		g.Ranks = geom.Widen(s.Ranks, 1)
		fits = g.Ranks.Max(g.Shape) == g.Shape
	}
	if !fits {
		return g, fmt.Errorf("%w: %d ranks cannot each own a box of %v points; use fewer", ErrTooManyRanks, ranks, shape)
	}
	return g, nil
}

func linesOf(s gridSettings, g mesh.Geometry) (lines [3]geom.Line, err error) {
	spacing, err := perAxis("spacing", s.Spacing, g.Axes)
	if err != nil {
		return lines, err
	} else if slices.Min(s.Spacing) <= 0 {
		return lines, fmt.Errorf("the spacing %v is not positive", s.Spacing)
	}
	origin, err := perAxis("origin", s.Origin, g.Axes)
	if err != nil {
		return lines, err
	}
	for axis := range lines {
		lines[axis] = geom.Line{Origin: origin[axis], Spacing: spacing[axis], Periodic: g.Periodic[axis]}
	}
	for _, axis := range slices.Sorted(maps.Keys(s.Coordinates)) {
		wide, err := widenAxis(axis, g.Axes)
		if err != nil {
			return lines, err
		} else if err := stretch(&lines[wide], s.Coordinates[axis], g.Shape[wide]); err != nil {
			return lines, fmt.Errorf("the coordinates of axis %d: %w", axis, err)
		}
	}
	return lines, nil
}

// stretch gives a line of n points their positions.
func stretch(l *geom.Line, positions []float64, n int) error {
	switch {
	case l.Periodic && len(positions) != n+1:
		return fmt.Errorf("%d periodic points take %d, the last a period after the first, and not %d", n, n+1, len(positions))
	case !l.Periodic && (len(positions) != n || n < 2):
		return fmt.Errorf("there are %d for %d points; there must be one for each, and two at least", len(positions), n)
	}
	for i, x := range positions[1:] {
		if step := x - positions[i]; !(step > 0 && step <= math.MaxFloat64) {
			return fmt.Errorf("they must be finite and rise, and %v at index %d follows %v", x, i+1, positions[i])
		}
	}
	l.Points, l.Origin = positions, positions[0]
	l.Spacing = l.Length() / float64(len(positions)-1)
	return nil
}

func perAxis(what string, values []float64, axes int) ([3]float64, error) {
	if len(values) == 1 {
		values = slices.Repeat(values, axes)
	}
	if len(values) != axes || slices.ContainsFunc(values, func(x float64) bool { return math.IsNaN(x - x) }) {
		return [3]float64{}, fmt.Errorf("the %s %v must be one finite number, or %d", what, values, axes)
	}
	return geom.Widen(values, 1), nil
}

func widenAxis(axis, axes int) (int, error) {
	if axis < 0 || axis >= axes {
		return 0, fmt.Errorf("there is no axis %d among %d", axis, axes)
	}
	return geom.Axes(axes)[axis], nil
}

func (g *Grid) inner() *mesh.Grid { return (*mesh.Grid)(g) }

// orEmpty gives the nil grid no axes, for the calls that cannot fail.
func (g *Grid) orEmpty() *mesh.Grid { return cmp.Or(g.inner(), &mesh.Grid{}) }

// Shape returns the number of points along each axis.
func (g *Grid) Shape() []int { return g.Bounds().Hi }

// Ranks returns the number of ranks along each axis.
func (g *Grid) Ranks() []int {
	geometry := g.orEmpty().Geometry()
	return geom.Narrow(geometry.Ranks, geometry.Axes)
}

// Bounds returns the box of all the points.
func (g *Grid) Bounds() Box { return g.narrow(geom.Box{Hi: g.orEmpty().Geometry().Shape}) }

// The ends of an axis.
const (
	Low  = false
	High = true
)

// Face returns the points at the [Low] or the [High] end of an axis. Without that axis it returns a box that no call takes.
func (g *Grid) Face(axis int, high bool) Box {
	b := g.Bounds()
	switch {
	case axis < 0 || axis >= len(b.Hi):
		return Box{}
	case high:
		b.Lo[axis] = b.Hi[axis] - 1
	default:
		b.Hi[axis] = 1
	}
	return b
}

// Interior returns the points that are on no face. A periodic axis has none.
func (g *Grid) Interior() Box {
	geometry := g.orEmpty().Geometry()
	b := g.Bounds()
	for axis, periodic := range geom.Narrow(geometry.Periodic, geometry.Axes) {
		if !periodic {
			b.Lo[axis], b.Hi[axis] = 1, max(1, b.Hi[axis]-1)
		}
	}
	return b
}

// Owned returns the box of this rank's points.
func (g *Grid) Owned() Box { return g.narrow(g.orEmpty().Owned()) }

// Close closes the grid, and every field, profile and operator still open on it.
func (g *Grid) Close() error { return wrap("Grid.Close", g.inner().Close()) }

var wrap = api.Wrapper("stencil")
