package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// checkJoins reports what the step cannot do with its fields as they are joined now, which may be later than its compiling.
func (s *step[T]) checkJoins() error {
	if slices.ContainsFunc(s.fields, func(f mesh.Level) bool { return f.Number() >= mesh.Work && f.Joined() }) {
		return errors.New("a time integrator cannot step a joined field, as a patch takes all its stages before the next patch's first")
	}
	const rounding = 1e-6 // of a spacing that has passed through float32
	g := s.grid.Geometry()
	for o := range s.operands {
		f := s.field(o)
		if f == nil {
			continue
		}
		for _, w := range f.Patch().Walls() {
			own := g.Lines[w.Axis].Spacing
			other, joined := f.SpacingBeyond(w.Face)
			if joined && s.differenced[w.Axis] && math.Abs(other-own) > rounding*own && s.readsToward(o, w.Face) {
				return fmt.Errorf("a difference along axis %d crosses a join from the spacing %g to %g: "+
					"give both grids the same, or write the scheme with at", slices.Index(geom.Axes(g.Axes), w.Axis), own, other)
			}
		}
	}
	return nil
}

// readsToward reports whether some update reads an operand beyond a face.
func (s *step[T]) readsToward(operand int, face geom.Face) bool {
	shape := s.grid.Geometry().Shape
	return slices.ContainsFunc(s.updates, func(u graph.Update) bool {
		offsets := graph.Reads(u.Value)[operand]
		if offsets == nil || u.Box.Empty() {
			return false
		}
		reached := u.Box.Spread(geom.Hull(offsets...))
		return [2]bool{reached.Lo[face.Axis] < 0, reached.Hi[face.Axis] > shape[face.Axis]}[face.Side]
	})
}
