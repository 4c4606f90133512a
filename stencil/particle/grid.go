package particle

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/swarm"
	"github.com/halogo/halogo/stencil/internal/table"
)

// New returns a set without particles, which live between a grid's end points, or within its period.
func New(grid *stencil.Grid, options ...Option) (*Set, error) {
	g := &onGrid{grid: (*mesh.Grid)(grid), degree: 1, shapes: map[shapeKey]*swarm.Shape{}}
	if err := g.grid.Usable(); err != nil {
		return nil, wrap("New", err)
	}
	settings, err := swarm.Settle(options)
	if err == nil {
		err = g.apply(settings)
	}
	if err := mesh.AgreeOn(g.grid.Comm(), err, "shapes of particles", fmt.Sprint(g.degree, g.half)); err != nil {
		return nil, wrap("New", err)
	}
	s, err := swarm.New(g.grid.Home(), g, settings)
	return (*Set)(s), wrap("New", err)
}

// onGrid is a grid as a medium.
type onGrid struct {
	grid   *mesh.Grid
	degree int
	half   geom.Vec // 1 where the walls stand half a cell out
	shapes map[shapeKey]*swarm.Shape
}

func (g *onGrid) apply(settings swarm.Settings) error {
	const highest = 5
	geometry := g.grid.Geometry()
	if settings.Degree != nil {
		g.degree = *settings.Degree
	}
	if g.degree < 1 || g.degree > highest {
		return fmt.Errorf("the degree must be from 1 to %d, not %d", highest, g.degree)
	}
	for _, axis := range settings.HalfCell {
		if axis < 0 || axis >= geometry.Axes || geometry.Periodic[g.axes()[axis]] {
			return fmt.Errorf("axis %d is periodic or is not there, and so has no walls to move", axis)
		}
		g.half[g.axes()[axis]] = 1
	}
	for axis, wide := range g.axes() {
		if least := g.degree + 2; !geometry.Periodic[wide] && geometry.Shape[wide] < least {
			return fmt.Errorf("axis %d has %d points, and particles of degree %d need %d", axis, geometry.Shape[wide], g.degree, least)
		}
	}
	return nil
}

func (g *onGrid) axes() []int { return geom.Axes(g.grid.Geometry().Axes) }

// ends returns those of an axis, in half cells from its first point.
func (g *onGrid) ends(axis int) (lo, hi int) {
	geometry := g.grid.Geometry()
	if geometry.Periodic[axis] {
		return 0, 2 * geometry.Shape[axis]
	}
	return -g.half[axis], 2*(geometry.Shape[axis]-1) + g.half[axis]
}

func (*onGrid) Kind() string { return table.OnGrid }

func (g *onGrid) Axes() (axes []swarm.Axis) {
	geometry := g.grid.Geometry()
	for _, axis := range g.axes() {
		a := swarm.Axis{Periodic: geometry.Periodic[axis]}
		for at, hi := g.ends(axis); at <= hi; at += 2 {
			a.Breaks = append(a.Breaks, geometry.Lines[axis].At(at))
		}
		for _, start := range geometry.Explicit().Starts[axis] {
			a.Starts = append(a.Starts, min(start, len(a.Breaks)-1))
		}
		axes = append(axes, a)
	}
	return axes
}

func (g *onGrid) Read(string) swarm.Reading { return &reading{on: g} }

// reading is that of a text on a grid.
type reading struct {
	symbolic.Graph
	on      *onGrid
	numbers []float64
	sources []swarm.Source
}

func (r *reading) Geometry() swarm.Geometry {
	axes := len(r.on.axes())
	position := symbolic.Build([]int{axes}, func(axis int) *symbolic.Node { return r.Input(symbolic.Leaf{Kind: symbolic.Coordinate, Index: axis}) })
	identity := r.Partials(position, axes)
	return swarm.Geometry{Graph: &r.Graph, Logical: position, Position: position, Jacobian: identity, Inverse: identity, Normals: identity}
}

func (r *reading) Bind(value any) symbolic.Tensor {
	if f, is := value.(*stencil.Field[float64]); is {
		source, err := r.on.source(f, true)
		if err != nil {
			return r.Wrong("%w", err)
		}
		return symbolic.Scalar(r.Input(symbolic.Leaf{Kind: symbolic.Spline, Index: lang.Place(&r.sources, source)}))
	}
	x, is, err := lang.NumberOf(value)
	switch {
	case !is:
		return r.Wrong("this %T is no number, formula, *stencil.Field[float64] or slice of those", value)
	case err != nil:
		return r.Wrong("%w", err)
	}
	r.numbers = append(r.numbers, x)
	return symbolic.Scalar(r.Input(symbolic.Leaf{Kind: symbolic.Number, Index: len(r.numbers) - 1}))
}

func (r *reading) Argument(vector any, role symbolic.Kind) (symbolic.Tensor, []swarm.Source) {
	var fields []*stencil.Field[float64]
	if v, is := vector.(stencil.Vector[float64]); is {
		fields = v.Fields()
	}
	sources := make([]swarm.Source, len(fields))
	for i, f := range fields {
		var err error
		if sources[i], err = r.on.source(f, role == symbolic.Trial); err != nil {
			return r.Wrong("%w", err), nil
		} else if slices.Contains(fields[:i], f) {
			return r.Wrong("the block has one field twice"), nil
		}
	}
	if len(fields) == 0 {
		return r.Wrong("the vector is nil, or has no field"), nil
	}
	t := symbolic.Build([]int{len(fields)}, func(i int) *symbolic.Node { return r.Input(symbolic.Leaf{Kind: role, Index: i}) })
	if len(fields) == 1 {
		t.Shape = nil
	}
	return t, sources
}

func (r *reading) Inputs() ([]float64, []swarm.Source) { return r.numbers, r.sources }

func (r *reading) Settle(description string) error {
	what := fmt.Sprintf("%s with the numbers %v", description, r.numbers)
	for _, source := range r.sources {
		what += ", " + source.Field.Name()
	}
	return mesh.AgreeOn(r.on.grid.Comm(), r.Err, "texts", what)
}

// source returns a field as particles read it, or else as they deposit on it.
func (g *onGrid) source(field *stencil.Field[float64], reads bool) (swarm.Source, error) {
	f := (*mesh.Field[float64])(field)
	if err := f.Usable(); err != nil {
		return swarm.Source{}, err
	} else if f.Grid() != g.grid {
		return swarm.Source{}, errors.New("the field is on another grid than the particles")
	}
	source := swarm.Source{Field: f}
	for axis, wide := range g.axes() {
		source.Shapes[axis] = g.shape(f.Patch(), wide, reads)
	}
	return source, nil
}
