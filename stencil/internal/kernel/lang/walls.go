package lang

import (
	"cmp"
	"go/ast"
	"go/token"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// An exchange gives a ghost the value of its image. A boundary condition makes the ghost's true value a function of that one,
// of the place and of the time, so it becomes a part of each read. No state then depends on the ranks or on the steps a pass.

// moment is a time: that at which a step starts, moved by whole steps of the clock and then by a value, if there is one.
type moment struct {
	steps int
	after graph.Value
}

func (s Symbol) isTime() bool {
	return s.name != nil && s.name.Name == "t" && (s.Kind == LiveNumber || s.Kind == Scalar && !s.Complex)
}

// time returns the value of t at a moment.
func (r *reader) time(name *ast.Ident, m moment) (graph.Value, error) {
	level := Present
	if r.Tick != nil {
		level = []Level{Previous, Present, Next}[m.steps+1]
	}
	s, err := r.lookup(name, level)
	if err == nil && r.stage != nil {
		err = r.mayReadTime(name)
	}
	if err != nil {
		return graph.Value{}, err
	} else if m.after.Node == nil {
		return r.leaf(s).re, nil
	}
	return r.Add(r.leaf(s).re, m.after), nil
}

// when returns the moment of an array's values. Those that the step has set are at its end.
func (r *reader) when(s Symbol) moment {
	switch {
	case r.stage != nil:
		return r.now
	case s.Level == Previous:
		return moment{steps: -1}
	case r.lastWrite[written{s.Kind, s.Index}] > 0:
		return moment{steps: 1}
	}
	return moment{}
}

// walled returns a value whose reads from the points of a box meet the arrays' boundary conditions.
func (r *reader) walled(v graph.Value, box geom.Box) (graph.Value, error) {
	reads, extended := graph.Reads(v), map[int]number{}
	for _, operand := range slices.Sorted(maps.Keys(reads)) {
		s, named := r.arrays[operand]
		if !named {
			continue
		}
		z, err := r.extended(s, box, reads[operand])
		if err != nil {
			return v, err
		} else if z != r.leaf(s) {
			extended[operand] = z
		}
	}
	return r.marked(r.withArrays(v, extended, box), crossing{plain: v, box: box, extended: extended})
}

// withArrays returns a value for the points of a box, with others in place of the loads of some operands.
func (r *reader) withArrays(v graph.Value, arrays map[int]number, box geom.Box) graph.Value {
	if len(arrays) == 0 {
		return v
	}
	changed := r.Substitute(func(leaf graph.Value) graph.Value {
		if z, is := arrays[leaf.Index]; is && leaf.Op == graph.Load {
			return z.parts()[leaf.Part]
		}
		return leaf
	})(v)
	if schedule.Keeps(&graph.Kernel{Graph: r.Graph, Stores: []graph.Store{{Value: v}}}) {
		return changed
	}
	// Each read meets only some of the walls. That tells reads apart, so it suits a value that shares little among them.
	return r.Rewrite(func(_, rebuilt graph.Value) graph.Value { return graph.Decided(rebuilt, box) }, changed)[0]
}

// extended returns an array's value at any point that lies at one of some offsets from a box.
func (r *reader) extended(s Symbol, box geom.Box, offsets []geom.Vec) (z number, err error) {
	z = r.leaf(s)
	p, depth, reached := r.patch(s), geom.ReachOf(offsets).Depth, box.Spread(geom.Hull(offsets...))
	for _, w := range p.Walls() {
		outermost := [2]int{reached.Lo[w.Axis], reached.Hi[w.Axis] - 1}[w.Side]
		_, pinned := w.Pinned()
		if beyond := (outermost - w.Last) * w.Outward(); box.Empty() || (!w.Computed() || beyond <= 0) && (!pinned || beyond < 0) {
			continue
		} else if depth[w.Axis] >= p.Inner().Hi[w.Axis] {
			return none, r.errorf(r.lastRead[s.Index], "this is read so far away that a ghost's image lies beyond the opposite wall")
		}
		b := boundary{r, s, w, r.when(s), depth}
		if z, err = b.beyond(z); err != nil {
			return none, err
		}
	}
	return z, nil
}

// pinned returns an array's new value, with that of each Dirichlet condition on the points of its wall.
func (r *reader) pinned(s Symbol, z number, box geom.Box, m moment) (number, error) {
	for _, w := range r.patch(s).Walls() {
		if index, is := w.Pinned(); is && box.Lo[w.Axis] <= index && index < box.Hi[w.Axis] {
			value, err := boundary{reader: r, of: s, Wall: w, moment: m}.read(w.Value)
			if err != nil {
				return none, err
			}
			z = r.either(r.Between(w.Axis, index, index+1), value, z)
		}
	}
	return z, nil
}

// boundary is a wall of an array at a moment, for reads within a depth of the grid.
type boundary struct {
	reader *reader
	of     Symbol
	geom.Wall
	moment moment
	depth  geom.Vec
}

// ghosts returns the indices beyond a wall that the reads may meet.
func (b boundary) ghosts(w geom.Wall) (indices []int) {
	end := w.Side*(b.reader.Shape[w.Axis]-1) + w.Outward()*b.depth[w.Axis]
	for i := w.Last + w.Outward(); (end-i)*w.Outward() >= 0; i += w.Outward() {
		indices = append(indices, i)
	}
	return indices
}

// position returns that of one of the array's indices along an axis.
func (b boundary) position(axis, index int) float64 {
	return b.reader.Lines[axis].At(2*index + b.of.Stagger[axis])
}

// distance returns how far outward one index lies from another.
func (b boundary) distance(from, to int) float64 {
	if !b.reader.isStretched(b.Axis) { // without the rounding of a large origin
		return float64(b.Outward()*(to-from)) * b.reader.Lines[b.Axis].Spacing
	}
	return float64(b.Outward()) * (b.position(b.Axis, to) - b.position(b.Axis, from))
}

// coordinate returns that of a place on the wall. A ghost beyond the wall of a faster axis too is made from its image in that one.
func (b boundary) coordinate(axis int) graph.Value {
	r := b.reader
	if axis == b.Axis {
		return r.Const(r.Lines[axis].At(b.Place))
	}
	x := r.coordinate(axis, b.of.Stagger[axis])
	if r.Periodic[axis] && b.depth[axis] > 0 {
		return r.Sub(x, r.periods(axis))
	}
	for side := range 2 {
		if w := r.patch(b.of).Wall(axis, side); axis > b.Axis && w.Computed() {
			for _, ghost := range b.ghosts(w) {
				x = r.Op(graph.Select, r.Between(axis, ghost, ghost+1), r.Const(b.position(axis, w.Image(ghost))), x)
			}
		}
	}
	return x
}

// read returns one of the wall's formulas.
func (b boundary) read(formula string) (number, error) {
	r := b.reader
	own := newReader(formula, r.Scope)
	own.now, own.stage, own.onWall, own.tables, own.readings = b.moment, r.stage, b.coordinate, r.tables, r.readings
	z, err := own.formula(b.of.Stagger)
	r.readings, r.jumps = own.readings, append(r.jumps, own.jumps...)
	if err == nil && !z.real() && !b.of.Complex {
		err = own.errorAt(0, errComplex)
	}
	if err = cmp.Or(err, r.failure); err != nil {
		return none, r.errorf(b.of.name, "the %s boundary of %s on axis %d: %w",
			[]string{"low", "high"}[b.Side], b.of.name.Name, slices.Index(geom.Axes(r.Axes), b.Axis), err)
	}
	return z, nil
}

// given returns the wall's formulas, as in A*u + B*du/dn = Value.
func (b boundary) given() (given [3]number, err error) {
	for i, formula := range []string{b.A, b.B, b.Value} {
		if formula != "" && err == nil {
			given[i], err = b.read(formula)
		}
	}
	return given, err
}

// beyond returns the array's value at any point, given one that is a plain image beyond the wall.
func (b boundary) beyond(image number) (z number, err error) {
	r := b.reader
	given, err := b.given()
	z = image
	for _, ghost := range b.ghosts(b.Wall) {
		if b.Computed() && err == nil {
			z = r.either(r.Between(b.Axis, ghost, ghost+1), b.ghost(ghost, image, given), z)
		}
	}
	if index, is := b.Pinned(); is && err == nil {
		z = r.either(r.Between(b.Axis, index, index+1), given[2], z)
	}
	return z, err
}

// ghost returns one from its image. Their mean stands for u on the wall, and their difference for its slope,
// which are both of second order.
func (b boundary) ghost(index int, image number, given [3]number) number {
	r := b.reader
	scaled := func(by float64, z number) number { return r.times(number{re: r.Const(by)}, z) }
	switch b.Kind {
	case geom.Outflow:
		last := shifted(image, b.Axis, b.Last-index)
		inside, outside := b.position(b.Axis, b.Image(index)), b.position(b.Axis, index)
		ratio := (outside - inside) / (b.position(b.Axis, b.Last) - inside)
		if !r.isStretched(b.Axis) {
			ratio = 2
		}
		return r.combine(token.ADD, image, scaled(ratio, r.combine(token.SUB, last, image)))
	case geom.Dirichlet:
		return r.combine(token.SUB, scaled(2, given[2]), image)
	}
	distance := b.distance(b.Image(index), index)
	if b.A == "0" && b.B == "1" && b.Value != "0" {
		return r.combine(token.ADD, image, scaled(distance, given[2]))
	}
	value, slope := scaled(0.5, given[0]), scaled(1/distance, given[1])
	both := r.combine(token.ADD, value, slope)
	z := r.times(r.over(r.combine(token.SUB, slope, value), both), image)
	if b.Value == "0" { // which stays linear
		return z
	}
	return r.combine(token.ADD, r.over(given[2], both), z)
}

// bound returns a number for the points of a box, whose reads meet the arrays' boundary conditions.
func (r *reader) bound(z number, box geom.Box) (_ number, err error) {
	z = z.each(func(v graph.Value) graph.Value {
		walled, bad := r.walled(v, box)
		err = cmp.Or(err, bad)
		return walled
	})
	return z, err
}
