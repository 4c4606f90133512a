package multigrid

import (
	"fmt"
	"slices"
	"sort"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
)

// coarsening leads from a level to the next, which lacks some points along one axis. A point stays on its rank.
type coarsening[T mesh.Real] struct {
	shape
	level[T]
	h        *hierarchy[T]
	from     *mesh.Grid
	down, up []stage.Array // from positionAt to weightsAt, for kernels on the coarse level and on the fine one
}

// coarsen adds the set-up of the level that keeps some points.
func (h *hierarchy[T]) coarsen(m *matrix, axis int, kept []int) *coarsening[T] {
	geometry := m.grid.Geometry()
	line := positions{kept, geometry.Shape[axis], geometry.Periodic[axis]}
	c := &coarsening[T]{h: h, from: m.grid}
	c.shape = shape{form{axis: axis, regular: line.regular(), symmetric: h.Symmetric, periodic: line.periodic}, kept}
	c.length = min(len(kept), c.reach(m.offsets)+1)
	h.spacing[axis] = h.spacing[axis].thinned(kept)

	extent, cuts := geometry.Shape, geometry.Explicit()
	extent[axis], cuts.Starts[axis] = len(kept), slices.Clone(cuts.Starts[axis])
	for i, start := range cuts.Starts[axis] {
		cuts.Starts[axis][i] = sort.SearchInts(kept, start)
	}
	g := m.grid.Derived(extent, cuts)
	c.level = h.newLevel(g, c.coarse(m.offsets))
	parts := 2
	if !h.Symmetric {
		parts += 2
	}
	weights := h.field(g, parts)
	c.tabulate(line, stage.Array{Memory: weights, Fresh: true})

	launch := func(name string, to *mesh.Field[T], write func(builder, *matrix)) {
		o := &order{name: name, grid: g, arrays: slices.Concat(stage.Arrays(to), c.down, m.arrays), cells: h.rows.Cells}
		o.write = func(b builder) { write(b, m) }
		if m.kind != "" {
			o.key = fmt.Sprint(c.form, m.kind)
		}
		h.setUp = append(h.setUp, h.ask(o))
		h.share(to)
	}
	launch("weigh", weights, c.weigh)
	launch("galerkin", c.stack, c.galerkin)
	return c
}

// positions is the points that stay of so many along an axis.
type positions struct {
	kept     []int
	points   int
	periodic bool
}

// gap returns the distance from a coarse point to the next. Beyond a wall, every other point is dropped.
func (p positions) gap(i int) int {
	switch last := len(p.kept) - 1; {
	case i >= 0 && i < last:
		return p.kept[i+1] - p.kept[i]
	case i == last && p.periodic:
		return p.points - p.kept[last]
	}
	return 2
}

func (p positions) regular() bool {
	for i := range p.kept {
		if p.gap(i) != 2 {
			return false
		}
	}
	return true
}

// parent returns the coarse point at or before a fine one, and whether it is before.
func (p positions) parent(fine int) (coarse int, dropped bool) {
	coarse, found := slices.BinarySearch(p.kept, fine)
	if found {
		return coarse, false
	}
	return coarse - 1, true
}

// tabulate makes the tables and the profiles.
func (c *coarsening[T]) tabulate(p positions, weights stage.Array) {
	coarse, fine := c.grid.Owned(), c.from.Owned()
	first, firstFine := coarse.Lo[c.axis], fine.Lo[c.axis]
	var below, above []int
	for i := first; i < coarse.Hi[c.axis]; i++ {
		below = append(below, p.kept[i]-firstFine)
	}
	for i := firstFine; i < fine.Hi[c.axis]; i++ {
		parent, _ := p.parent(i)
		above = append(above, parent-first)
	}
	var gaps, lags stage.Memory = stage.Flat{}, stage.Flat{}
	if !c.regular {
		gaps = c.profile(c.grid, p.gap)
		lags = c.profile(c.grid, func(i int) int { return 2*i - p.kept[min(max(i, 0), len(p.kept)-1)] })
	}
	dropped := c.profile(c.from, func(i int) int {
		_, is := p.parent(i)
		return device.Flag(is)
	})
	c.down = append(stage.Arrays(c.table(below), gaps, lags), weights)
	c.up = append(stage.Arrays(c.table(above), dropped, stage.Flat{}), weights)
}

func (c *coarsening[T]) table(indices []int) stage.Memory {
	return stage.Flat{Array: device.Upload(&c.h.pool, indices).Ref()}
}

func (c *coarsening[T]) profile(g *mesh.Grid, value func(index int) int) stage.Memory {
	p, err := mesh.NewTable[T](g, c.axis, func(index int) float64 { return float64(value(index)) })
	c.h.pool.Fail(err)
	c.h.pool.Defer(p.Free)
	return p
}

// restrict returns what makes the coarse level's right-hand side.
func (c *coarsening[T]) restrict(residual *mesh.Field[T]) action {
	return c.h.ask(&order{
		name: "restrict", key: fmt.Sprint(c.axis), grid: c.grid, write: c.shape.restrict,
		arrays: slices.Concat(stage.Arrays(c.vector), c.down, stage.Arrays(residual)),
	})
}

// interpolate returns what sets a field of the fine level to a correction, or adds that.
func (c *coarsening[T]) interpolate(to, correction *mesh.Field[T], adds bool) action {
	return c.h.ask(&order{
		name: "interpolate", key: fmt.Sprint(c.axis, adds), grid: c.from,
		arrays: slices.Concat(stage.Arrays(to), c.up, stage.Arrays(correction)),
		write:  func(b builder) { c.shape.interpolate(b, adds) },
	})
}
