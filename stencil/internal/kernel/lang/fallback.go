package lang

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// A wall that makes an unknown's ghosts from their images mirrors the coefficients too. Only then do the fluxes on its two
// sides match, so that div(k*grad(u)) conserves its sum and is symmetric. Any other unstated edge clamps them.

// fallback returns a coefficient's.
func (r *reader) fallback(of Symbol) geom.Fallback {
	const narrowest = 3 // points, so that an image lies inside
	f := geom.Clamping()
	_, unknowns, _ := r.sort()
	for _, w := range r.patch(of).Walls() {
		stands := map[bool]bool{} // by whether such a wall is half a cell out
		for operand, s := range r.arrays {
			e := s.Edges[w.Axis][w.Side]
			if r.setOf(operand)&(unknowns|r.alone) != 0 && e.Kind > geom.Zero && e.Kind != geom.Clamp && e.Kind != geom.Outflow {
				stands[e.Half] = true
			}
		}
		edge := &f[w.Axis][w.Side]
		onWall := stands[true] && w.Side == 0 && of.Stagger[w.Axis] == 1
		if len(stands) == 1 && !onWall && r.Shape[w.Axis] >= narrowest {
			edge.Kind, edge.Half = geom.Mirror, stands[true]
		}
	}
	return f
}

// reflect has the updates mirror what no exchange does: a profile, and the last value of a staggered field.
func (r *reader) reflect(fallbacks map[int]geom.Fallback) {
	for i, u := range r.updates {
		reads, mirrored := graph.Reads(u.Value), map[int]number{}
		for _, operand := range slices.Sorted(maps.Keys(reads)) {
			s, f := r.arrays[operand], fallbacks[operand]
			if s.Kind == Profile {
				f = r.fallback(s)
			}
			if z := r.mirrored(s, f, u.Box, geom.Hull(reads[operand]...)); z != r.leaf(s) {
				mirrored[operand] = z
			}
		}
		r.updates[i].Value = r.withArrays(u.Value, mirrored, u.Box) // pinned values are stored too
	}
}

// mirrored returns an array's value at any point that lies at some offsets from a box.
func (r *reader) mirrored(s Symbol, f geom.Fallback, box, offsets geom.Box) number {
	z, reached := r.leaf(s), box.Spread(offsets)
	for _, w := range r.patch(s).With(f).Walls() {
		axis := w.Axis
		centred := offsets.Lo[axis] == 0 && offsets.Hi[axis] == 1
		if w.Kind != geom.Mirror || s.Edges[axis][w.Side].Kind != geom.Unstated || centred || box.Empty() {
			continue
		}
		end := [2]int{reached.Lo[axis], reached.Hi[axis] - 1}[w.Side]
		if s.Kind == Field {
			end = min(max(end, 0), r.Shape[axis]-1)
		}
		inside := z
		for i := w.Last + w.Outward(); (end-i)*w.Outward() >= 0; i += w.Outward() {
			z = r.either(r.Between(axis, i, i+1), shifted(inside, axis, w.Image(i)-i), z)
		}
	}
	return z
}
