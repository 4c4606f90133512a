package stencil

import (
	"fmt"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// ReadLocal copies a box of this rank's points and ghosts, such as [Exchange.Box], to
// dst. It is local: ghosts hold what the last exchange or WriteLocal left in them.
func (f *Field[T]) ReadLocal(box Box, dst []T) error {
	return wrap("Field.ReadLocal", f.local(box, mesh.Read, dst))
}

// WriteLocal copies values to a box of this rank's points and ghosts. It is local. What it
// writes to ghosts is for [Exchange.Accumulate]: an operator that reads the ghosts discards it first.
func (f *Field[T]) WriteLocal(box Box, values []T) error {
	return wrap("Field.WriteLocal", f.local(box, mesh.Write, values))
}

func (f *Field[T]) local(box Box, a mesh.Access, values []T) error {
	if err := f.inner().Usable(); err != nil {
		return err
	}
	g := f.Grid()
	stored := g.inner().Owned().Grow(f.inner().Layout().Ghost)
	if axes := g.inner().Geometry().Axes; len(box.Lo) != axes || len(box.Hi) != axes {
		return fmt.Errorf("the box %v does not have %d axes", box, axes)
	}
	b := geom.Box{Lo: geom.Widen(box.Lo, 0), Hi: geom.Widen(box.Hi, 1)}
	switch {
	case b.Intersect(stored) != b || b.Hi.Max(b.Lo) != b.Hi:
		return fmt.Errorf("the box %v is not within this rank's points and ghosts, %v: NewExchange makes room for ghosts", box, g.narrow(stored))
	case len(values) != box.Len():
		return fmt.Errorf("%d values for a box of %d points", len(values), box.Len())
	}
	return f.inner().Copy(a, b, b, values)
}
