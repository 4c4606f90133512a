package lang

import (
	"cmp"
	"go/token"
	"maps"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// A mirrored coefficient has a kink at the wall. A flux through the wall, such as k*du/dn or k*u, would then take the
// coefficient half a cell inside, which is of first order. So the points near a Neumann or a Robin wall gain the
// difference that an extrapolated coefficient makes to the straight line with the wall's slope. Unlike an extrapolation
// in the stencil itself, that leaves the stencil conservative and symmetric.

// line is an unknown near such a wall: its last value, and from there the slope that the wall gives it.
type line struct {
	boundary
	values, slope number
}

// crossing is a value that reads beyond such walls. Its coefficients are known only when all equations have been read.
type crossing struct {
	plain    graph.Value // without its boundary conditions
	box      geom.Box
	extended map[int]number // the arrays that have them, by operand
	lines    map[geom.Face]map[int]line
}

// line returns that of an array with those values.
func (b boundary) line(values number) (line, error) {
	r := b.reader
	given, err := b.given()
	if err != nil || b.Level() || b.A == "0" && b.B == "1" {
		return line{b, values, given[2]}, err
	}
	// A Robin condition takes the last value, not a ghost's image, so that only the diagonal changes and symmetry is kept.
	toWall := number{re: r.Const(math.Abs(r.Lines[b.Axis].At(b.Place) - b.position(b.Axis, b.Last)))}
	above := r.times(given[0], values.each(r.Neg))
	if b.Value != "0" {
		above = r.combine(token.ADD, above, given[2])
	}
	return line{b, values, r.over(above, r.combine(token.ADD, given[1], r.times(toWall, given[0])))}, nil
}

// at returns the line's value at an index, for a point whose own index is that of the last value.
func (l line) at(index int) number {
	r := l.reader
	if l.Level() {
		return l.values
	}
	return r.combine(token.ADD, l.values, r.times(number{re: r.Const(l.distance(l.Last, index))}, l.slope))
}

func shifted(z number, axis, by int) number {
	return z.each(func(v graph.Value) graph.Value { return v.Shift(moved(geom.Vec{}, axis, by)) })
}

// marked returns a value with its boundary conditions, and with a mark if it reads beyond a wall that gives a slope.
func (r *reader) marked(walled graph.Value, c crossing) (graph.Value, error) {
	reads := graph.Reads(c.plain)
	c.lines = map[geom.Face]map[int]line{}
	for _, operand := range slices.Sorted(maps.Keys(reads)) {
		s, named := r.arrays[operand]
		if !named {
			continue
		}
		offsets, values := reads[operand], cmp.Or(c.extended[operand], r.leaf(s))
		for _, w := range r.patch(s).Walls() {
			if !w.GivesSlope() || len(rowsBeyond(w, c.box, geom.Hull(offsets...))) == 0 {
				continue
			}
			l, err := boundary{r, s, w, r.when(s), geom.ReachOf(offsets).Depth}.line(values)
			if err != nil {
				return walled, err
			}
			if c.lines[w.Face] == nil {
				c.lines[w.Face] = map[int]line{}
			}
			c.lines[w.Face][operand] = l
		}
	}
	if len(c.lines) == 0 {
		return walled, nil
	}
	r.crossings = append(r.crossings, c)
	return r.Make(graph.Recipe{Op: graph.Convert, Args: [3]graph.Value{walled}, Single: walled.Single, Tag: uint64(len(r.crossings))}), nil
}

// rowsBeyond returns the indices of a box, along a wall's axis, from which some offsets lead beyond the wall.
func rowsBeyond(w geom.Wall, box, offsets geom.Box) (rows []int) {
	depth := [2]int{-offsets.Lo[w.Axis], offsets.Hi[w.Axis] - 1}[w.Side]
	end := [2]int{box.Lo[w.Axis], box.Hi[w.Axis] - 1}[w.Side]
	for i := w.Last + w.Outward()*(1-depth); (end-i)*w.Outward() >= 0; i += w.Outward() {
		if box.Lo[w.Axis] <= i && i < box.Hi[w.Axis] {
			rows = append(rows, i)
		}
	}
	return rows
}

// mendFluxes replaces the marks in the updates.
func (r *reader) mendFluxes(fallbacks map[int]geom.Fallback) {
	isMark := func(n *graph.Node) bool { return n.Tag != 0 }
	for i, u := range r.updates {
		if !slices.ContainsFunc(graph.Nodes(u.Value), isMark) {
			continue
		}
		r.updates[i].Value = r.Rewrite(func(old, rebuilt graph.Value) graph.Value {
			if !isMark(old.Node) {
				return rebuilt
			}
			return r.mended(rebuilt.Arg(0), r.crossings[old.Tag-1], fallbacks)
		}, u.Value)[0]
	}
}

// mended returns a crossing's value with the terms for all its walls.
func (r *reader) mended(v graph.Value, c crossing, fallbacks map[int]geom.Fallback) graph.Value {
	reads := graph.Reads(c.plain)
	for n := range 6 {
		face := geom.Face{Axis: n / 2, Side: n % 2}
		coefficients, rows := map[int]boundary{}, []int{}
		for operand, offsets := range reads {
			if b, is := r.kinked(operand, face, fallbacks); is && c.lines[face] != nil {
				coefficients[operand] = b
				rows = append(rows, rowsBeyond(b.Wall, c.box, geom.Hull(offsets...))...)
			}
		}
		slices.Sort(rows)
		for _, row := range slices.Compact(rows) {
			term := r.Difference(r.straightened(c, face, row, coefficients), r.straightened(c, face, row, nil))
			if term.Node != nil && c.takesLine(term, face) {
				v = r.Op(graph.Select, r.Between(face.Axis, row, row+1), r.Op(graph.Add, v, term), v)
			}
		}
	}
	return v
}

// takesLine reports whether a term reads an unknown that has a line on a face.
func (c crossing) takesLine(term graph.Value, face geom.Face) bool {
	for operand := range graph.Reads(term) {
		if _, is := c.lines[face][operand]; is {
			return true
		}
	}
	return false
}

// kinked returns the wall of a coefficient whose edge is unstated on a face.
func (r *reader) kinked(operand int, face geom.Face, fallbacks map[int]geom.Fallback) (b boundary, is bool) {
	const fewest = 3 // values, for two slopes
	s, named := r.arrays[operand]
	f, is := fallbacks[operand]
	if !named || s.Edges[face.Axis][face.Side].Kind != geom.Unstated || !is && s.Kind != Profile {
		return b, false
	} else if s.Kind == Profile {
		f = r.fallback(s)
	}
	p := r.patch(s).With(f)
	b = boundary{reader: r, of: s, Wall: p.Wall(face.Axis, face.Side)}
	return b, r.leaf(s).re.Varies[face.Axis] && p.Inner().Hi[face.Axis] >= fewest
}

// straightened returns a crossing's value in one row, with lines for its unknowns and with some coefficients extrapolated.
func (r *reader) straightened(c crossing, face geom.Face, row int, coefficients map[int]boundary) graph.Value {
	box, axis := c.box, face.Axis
	box.Lo[axis], box.Hi[axis] = row, row+1
	v := r.Rewrite(func(old, rebuilt graph.Value) graph.Value {
		if old.Op != graph.Load {
			return rebuilt
		}
		index, at := row+old.At[axis], old.At
		if l, is := c.lines[face][old.Index]; is {
			at[axis] = l.Last - row
			return r.Convert(l.at(index).parts()[old.Part], old.Single).Shift(at)
		}
		v := old
		if z, is := c.extended[old.Index]; is {
			v = z.parts()[old.Part].Shift(at)
		}
		if b, is := coefficients[old.Index]; is && (index-b.Last)*b.Outward() > 0 {
			slope := b.limitedSlope(v.Shift(moved(geom.Vec{}, axis, b.Last-index)))
			v = r.Add(v, r.Mul(r.Const(b.distance(b.Image(index), index)), slope))
		}
		return v
	}, c.plain)[0]
	return r.Rewrite(func(_, rebuilt graph.Value) graph.Value { return graph.Decided(rebuilt, box) }, v)[0]
}

// limitedSlope returns the outward slope of an array, given its last value. It is the mean of the last two, times a weight
// that falls from 1 to 0 as they differ, so that a jump near the wall is not taken for a slope. The weight is van Albada's,
// cut off smoothly. It has a derivative for level and for straight arrays too, which adjoints need.
func (b boundary) limitedSlope(last graph.Value) graph.Value {
	const level, cut, tiny = 1e-3, 0.1, 1e-30 // slopes count as equal below level times the value a cell
	r := b.reader
	inward := func(n int) graph.Value { return last.Shift(moved(geom.Vec{}, b.Axis, -n*b.Outward())) }
	width := func(n int) float64 { return b.distance(b.Last-(n+1)*b.Outward(), b.Last-n*b.Outward()) }
	size := r.Const(tiny) // by which the squares stay in range
	for n := range 3 {
		size = r.Add(size, r.Call(graph.Funcs["abs"], inward(n)))
	}
	outer, inner := r.Sub(last, inward(1)), r.Mul(r.Const(width(0)/width(1)), r.Sub(inward(1), inward(2)))
	p, q, least := r.Div(outer, size), r.Div(inner, size), r.Mul(r.Const(level), r.Div(last, size))
	slack := r.Add(r.Mul(least, least), r.Const(tiny))
	alike := r.Div(r.Add(r.Mul(r.Add(p, p), q), slack), r.Add(r.Add(r.Mul(p, p), r.Mul(q, q)), slack))
	weight := r.Call(graph.Funcs["max"], r.Sub(alike, r.Const(cut)), r.Const(0))
	return r.Mul(r.Mul(weight, weight), r.Mul(r.Const(0.5/width(0)/((1-cut)*(1-cut))), r.Add(outer, inner)))
}
