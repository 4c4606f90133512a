package multigrid

import (
	"go/token"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/operator/rows"
)

// The arrays that every kernel between two levels starts with. They are those of a [coarsening].
const (
	outputAt   = iota
	positionAt // a table on the coarse level: the fine index of each point
	gapAt      // a profile on it: the fine points from each to the next, 1 or 2
	lagAt      // another: twice its index, less the fine one
	weightsAt  // a stack on it: how much of a point goes to the fine one before it and after it, and is taken from them
	inputAt
)

// The parts of the weights. A symmetric operator has only the first pair.
const (
	interpolating = 0
	restricting   = 2
)

// shape is what the kernels of a coarsening depend on, but for the fine level's kind.
type shape struct {
	form
	kept []int // the fine indices, which only the finest level's regions need
}

// form is the part of a shape that lets coarse levels share a kernel.
type form struct {
	axis      int
	regular   bool // every other point is dropped
	symmetric bool
	length    int // of the coarse axis, up to where it bounds the reach
	periodic  bool
}

// fine returns values of the fine level, at the coarse level's points.
func (s shape) fine(b builder, values ...value) []value {
	index := func() value {
		twice := b.Mul(b.Const(2), b.Index(s.axis))
		if s.regular {
			return twice
		}
		return b.Sub(twice, b.Convert(b.Read(lagAt, 0), false))
	}
	return b.Across(stage.Link{Axis: s.axis, Table: positionAt, Indices: s.kept, Index: index}, values...)
}

// shares returns how much a point takes from the one before it and after it along the axis: its row, summed across the
// axis and solved for it.
//
// A row's sum ties it to zero. Only a wall along the axis or a strong reaction should lower the shares, and
// not a wall beside the line, as the solution is as smooth along that as anywhere.
func (s shape) shares(b builder, r row, off rows.Entries) (before, after value) {
	side := func(sign int) value {
		sum := b.total(off, func(offset geom.Vec, entry value) value {
			if offset[s.axis]*sign <= 0 {
				return zero
			}
			return entry
		})
		return b.max(b.signed(r, b.Negative(sum)), zero)
	}
	across := b.total(off, func(offset geom.Vec, entry value) value {
		if offset[s.axis] != 0 {
			return zero
		}
		return b.abs(entry)
	})
	before, after = side(-1), side(1)
	sum := b.max(b.signed(r, r.sum), zero)
	tie := b.max(b.min(sum, b.abs(b.Minus(after, before))), b.Minus(sum, across))
	all := b.Sum(before, after, tie)
	return b.over(before, all), b.over(after, all)
}

// weigh writes the weights. Without symmetry, those that interpolate come from the symmetric part and those that
// restrict from the transpose, which keeps the coarse levels of a flow upwind.
func (s shape) weigh(b builder, m *matrix) {
	r := m.read(b, inputAt)
	sources := map[int]rows.Entries{interpolating: r.off}
	if !s.symmetric {
		sources[interpolating], sources[restricting] = rows.Entries{}, mirrored(r, m.offsets)
		for _, offset := range m.offsets {
			sources[interpolating][offset] = b.Times(b.Const(0.5), b.Sum(r.off[offset], sources[restricting][offset]))
		}
	}
	for _, part := range slices.Sorted(maps.Keys(sources)) {
		before, after := s.shares(b, r, sources[part])
		for side, weight := range s.fine(b, shifted(after, step(s.axis, -1)), shifted(before, step(s.axis, 1))) {
			if !s.regular { // the neighbour may be a coarse point
				gap := b.Read(gapAt, 0).Shift(step(s.axis, side-1))
				weight = b.Either(b.test(gap, token.EQL, b.Const(2)), weight, zero)
			}
			b.Write(outputAt, part+side, weight)
		}
	}
}

// weights returns those of the fine points before, at and after a coarse one.
func (s shape) weights(b builder, part int) [3]value {
	if s.symmetric {
		part = interpolating
	}
	return [3]value{b.Read(weightsAt, part), b.Const(1), b.Read(weightsAt, part+1)}
}

// span is a way from a coarse point to another along the axis: so many coarse points, and so many fine ones.
type span struct{ coarse, fine int }

// reach returns the most coarse points along the axis that a fine stencil can span.
func (s shape) reach(offsets []geom.Vec) int {
	fine := geom.ReachOf(offsets).Depth[s.axis]
	if s.regular {
		return fine/2 + 1
	}
	return fine
}

// spans returns all those along which a fine stencil can couple two coarse points.
func (s shape) spans(offsets []geom.Vec) (all []span) {
	reach := s.reach(offsets)
	for far := -reach; far <= reach; far++ {
		for fine := min(far, 2*far); fine <= max(far, 2*far); fine++ {
			if fine == 2*far || !s.regular {
				all = append(all, span{far, fine})
			}
		}
	}
	return all
}

// holds returns a value where the span is the true one, and 0 elsewhere.
func (s shape) holds(b builder, way span, v value) value {
	if s.regular || way.coarse == 0 {
		return v
	}
	var distance value
	for i := min(way.coarse, 0); i < max(way.coarse, 0); i++ {
		distance = b.Sum(distance, b.Read(gapAt, 0).Shift(step(s.axis, i)))
	}
	return b.Either(b.test(distance, token.EQL, b.Const(float64(max(way.fine, -way.fine)))), v, zero)
}

// parents yields the coarse points that may give to the fine one at an offset from a coarse point: the way to each, its
// offset, and which of its three weights applies.
func (s shape) parents(spans []span, fine geom.Vec, yield func(way span, coarse geom.Vec, weight int)) {
	for _, way := range spans {
		if beyond := fine[s.axis] - way.fine; beyond >= -1 && beyond <= 1 {
			coarse := fine
			coarse[s.axis] = way.coarse
			yield(way, coarse, beyond+1)
		}
	}
}

// nearest returns the offset under which the coarse level stores an entry, and whether it has that column.
func (s shape) nearest(offset geom.Vec) (_ geom.Vec, exists bool) {
	exists = s.periodic || offset[s.axis]/s.length == 0
	offset[s.axis] %= s.length
	return offset, exists
}

// reached returns the offsets from a coarse point of the fine columns that its restriction meets.
func (s shape) reached(offsets []geom.Vec) (all []geom.Vec) {
	for _, offset := range append(slices.Clone(offsets), geom.Vec{}) {
		for by := -1; by <= 1; by++ {
			all = append(all, offset.Add(step(s.axis, by)))
		}
	}
	slices.SortFunc(all, geom.Compare)
	return slices.Compact(all)
}

// coarse returns the offsets of the coarse level.
func (s shape) coarse(offsets []geom.Vec) []geom.Vec {
	var all []geom.Vec
	spans := s.spans(offsets)
	for _, fine := range s.reached(offsets) {
		s.parents(spans, fine, func(_ span, coarse geom.Vec, _ int) {
			if nearest, exists := s.nearest(coarse); exists {
				all = append(all, nearest)
			}
		})
	}
	return pattern(all)
}

// galerkin writes the coarse level's stack: the restriction, times the fine level, times the interpolation.
func (s shape) galerkin(b builder, m *matrix) {
	restriction, interpolation := s.weights(b, restricting), s.weights(b, interpolating)
	spans, lines := s.spans(m.offsets), s.lines(b, m)
	entries, ones := rows.Entries{}, rows.Entries{}
	for _, fine := range s.reached(m.offsets) {
		var restricted, one value
		for i, r := range lines {
			entry, offset := r.centre, fine.Sub(step(s.axis, i-1))
			if offset != (geom.Vec{}) {
				entry = r.off[offset]
			}
			restricted = b.Sum(restricted, b.Times(restriction[i], entry))
		}
		s.parents(spans, fine, func(way span, coarse geom.Vec, weight int) {
			share := s.holds(b, way, interpolation[weight].Shift(coarse))
			one = b.Sum(one, share)
			if nearest, exists := s.nearest(coarse); exists {
				entries[nearest] = b.Sum(entries[nearest], b.Times(share, restricted))
			}
		})
		ones[fine] = b.exact(one)
	}

	// The sum is the coarse level's product with ones, in differences, which vanish where the interpolation keeps
	// constants.
	var sum value
	for i, r := range lines {
		here := step(s.axis, i-1)
		differences := b.total(r.off, func(offset geom.Vec, entry value) value {
			return b.Times(entry, b.Minus(ones[here.Add(offset)], ones[here]))
		})
		sum = b.Sum(sum, b.Times(restriction[i], b.Sum(differences, b.Times(r.sum, ones[here]))))
	}
	b.Write(outputAt, 0, sum)
	for part, offset := range stored(s.coarse(m.offsets), s.symmetric) {
		b.Write(outputAt, 1+part, entries[offset])
	}
}

// exact returns 1 for a sum of shares that only rounding keeps from that.
func (b builder) exact(one value) value {
	if one.Node == nil || one.Is(1) {
		return one
	}
	return b.Either(b.test(b.abs(b.Sub(one, b.Const(1))), token.LEQ, b.rounding(b.Single)), b.Const(1), one)
}

// lines returns the fine rows before, at and after a coarse point.
func (s shape) lines(b builder, m *matrix) (lines [3]row) {
	r := m.read(b, inputAt)
	offsets := rows.Offsets(r.off)
	for i := range lines {
		by := step(s.axis, i-1)
		values := []value{shifted(r.centre, by), shifted(r.sum, by)}
		for _, offset := range offsets {
			values = append(values, shifted(r.off[offset], by))
		}
		values = s.fine(b, values...)
		lines[i] = row{centre: values[0], sum: values[1], off: rows.Entries{}}
		for n, offset := range offsets {
			lines[i].off[offset] = values[2+n]
		}
	}
	return lines
}

// restrict writes the coarse level's right-hand side.
func (s shape) restrict(b builder) {
	fine := b.Read(inputAt, 0)
	values := s.fine(b, fine.Shift(step(s.axis, -1)), fine, fine.Shift(step(s.axis, 1)))
	w := s.weights(b, restricting)
	b.Write(outputAt, 0, b.Sum(values[1], b.Times(w[0], values[0]), b.Times(w[2], values[2])))
}

// interpolate writes the coarse level's correction to the fine one, or adds it. On the fine level, the
// table has the coarse point at or before each point, and the profile of gaps is 1 at the dropped ones.
func (s shape) interpolate(b builder, adds bool) {
	e, w, next := b.Read(inputAt, 0), s.weights(b, interpolating), step(s.axis, 1)
	values := b.Across(stage.Link{Axis: s.axis, Table: positionAt}, e, b.Sum(b.Times(w[2], e), b.Times(w[0], e).Shift(next)))
	correction := b.Either(b.Read(gapAt, 0), values[1], values[0])
	if adds {
		correction = b.Sum(b.Read(outputAt, 0), correction)
	}
	b.Write(outputAt, 0, correction)
}
