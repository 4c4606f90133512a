package derive

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// part is one of a variable's.
type part struct {
	Variable
	n int
}

// turn is the reversal of updates that apply at once.
type turn struct {
	*reverser
	updates []graph.Update // those whose targets' duals are not zero
	seeds   []graph.Value  // those duals
	box     geom.Box
	targets []Variable // whose duals the turn ends by replacing

	reach  map[Variable]geom.Box // the offsets at which each active variable is read
	sloped map[Variable]bool     // those that never change and are read at no offset, and all scalars
	shares map[part]graph.Value
	folds  [6]map[part]graph.Value
	slabs  [6]geom.Box
}

// reverse adds to the duals of what a group reads, and then takes from those of its targets what it has overwritten.
func (r *reverser) reverse(group []graph.Update) {
	t := &turn{reverser: r, box: group[0].Box, shares: map[part]graph.Value{}}
	for _, u := range group {
		target, n := Target(u)
		delete(r.copies, target)
		if _, lean := r.next[target]; !lean && r.owed[target] == nil {
			continue
		}
		r.settle(target)
		if !slices.Contains(t.targets, target) {
			t.targets = append(t.targets, target)
		}
		if !t.box.Empty() {
			t.updates, t.seeds = append(t.updates, u), append(t.seeds, r.dual(target)[n])
		}
	}
	t.survey()
	t.separate()
	t.gather()
	t.addSlopes()
	t.emit()
}

func (t *turn) values() (values []graph.Value) {
	for _, u := range t.updates {
		values = append(values, u.Value)
	}
	return values
}

// readsGhosts reports whether more of an operand is read than the stored value at each point.
func (t *turn) readsGhosts(v Variable) bool {
	a := t.Arrays[v]
	return v.Op == graph.Load && (a.Profile && a.Patch.HasImages() ||
		slices.ContainsFunc(t.updates, func(u graph.Update) bool { return u.Ghosts()[v.Index] }))
}

// survey finds the active variables that are read.
func (t *turn) survey() {
	t.reach, t.sloped = map[Variable]geom.Box{}, map[Variable]bool{}
	all := onePoint
	for n, offsets := range graph.Offsets(t.values()...) {
		v := variableOf(n)
		if all = all.Join(geom.Hull(offsets...)); t.isActive(n) && !t.isLean(v) {
			t.reach[v] = t.reach[v].Join(geom.Hull(offsets...))
		}
	}
	for v := range t.reach {
		a := t.Arrays[v]
		t.sloped[v] = v.Op == graph.Cell || !a.Changes && !t.readsGhosts(v)
		if a.Profile && !t.sloped[v] { // its dual is a field, which gathers wherever the profile's readers lie
			t.reach[v] = all
		}
	}
}

// separate moves the seeds of a target whose neighbours are read to another array, as its dual must gather from them.
func (t *turn) separate() {
	for _, v := range slices.Clone(t.targets) {
		if !t.readsGhosts(v) {
			continue
		}
		var group []graph.Update
		for n, leaf := range t.leaves(v, t.NewArray(t.Arrays[v].Complex, false)) {
			group = append(group, t.assign(leaf, t.dual(v)[n], t.box))
			t.seeds[slices.Index(t.seeds, t.dual(v)[n])] = leaf
		}
		t.Backward = append(t.Backward, together(group)...)
		t.store(t.box, []Variable{v}, func(Variable, int) graph.Value { return graph.Value{} })
		t.targets = slices.DeleteFunc(t.targets, func(other Variable) bool { return other == v })
	}
}

// seed returns that of an update, which is zero outside its box and at images. Beyond the grid a dual is zero by itself, so
// it has a test for that only on request.
func (t *turn) seed(i int, tested bool) term {
	box, seed := t.box, term{factor: 1, value: t.seeds[i]}
	if target, _ := Target(t.updates[i]); target.Op == graph.Load {
		box = box.Intersect(t.Arrays[target].Patch.Inner())
	}
	for axis, n := range t.Shape {
		if box.Lo[axis] > 0 || box.Hi[axis] < n || tested && !t.Periodic[axis] {
			test := t.Movable(t.Periods(), t.Between(axis, box.Lo[axis], box.Hi[axis]))[0]
			seed.value, seed.guarded = t.Either(test, seed.value, graph.Value{}), true
		}
	}
	return seed
}

// transposed returns what the variables that are not sloped gather.
func (t *turn) transposed(tested bool) map[part]graph.Value {
	var seeds []term
	for i := range t.updates {
		seeds = append(seeds, t.seed(i, tested || t.seeds[i].Op == graph.Cell))
	}
	chosen := func(leaf *graph.Node) bool {
		_, read := t.reach[variableOf(leaf)]
		return read && !t.sloped[variableOf(leaf)]
	}
	gathered := map[part]graph.Value{}
	for leaf, v := range transpose(t.Sparse, t.Movable(t.Periods(), t.values()...), seeds, chosen) {
		gathered[part{variableOf(leaf), leaf.Part}] = v
	}
	return gathered
}

func sortedParts(of map[part]graph.Value) []part {
	return slices.SortedFunc(maps.Keys(of), func(a, b part) int { return 2*compare(a.Variable, b.Variable) + a.n - b.n })
}

// gather works out the shares and the folds of the variables that are not sloped.
func (t *turn) gather() {
	gathered := t.transposed(false)
	var tested map[part]graph.Value
	for _, p := range sortedParts(gathered) {
		t.shares[p] = t.taped(gathered[p])
		a, reached := t.Arrays[p.Variable], t.box.Spread(t.reach[p.Variable])
		if !t.readsGhosts(p.Variable) || !a.hasGhostsIn(reached) {
			continue
		} else if tested == nil {
			tested = t.transposed(true)
		}
		for face, f := range a.folds(t.Sparse, tested[p], reached) {
			if f.value.Node == nil {
				continue
			} else if t.folds[face] == nil {
				t.folds[face] = map[part]graph.Value{}
			}
			t.folds[face][p], t.slabs[face] = t.taped(f.value), t.slabs[face].Join(f.box)
		}
	}
}

// addSlopes gives the sloped variables their shares.
func (t *turn) addSlopes() {
	var parts []part
	var slopes []graph.Value // by part, and then by update
	for _, v := range slices.SortedFunc(maps.Keys(t.sloped), compare) {
		for n := 0; n < t.Arrays[v].parts() && t.sloped[v]; n++ {
			parts = append(parts, part{v, n})
			for _, u := range t.updates {
				slopes = append(slopes, t.slope(u.Value, v, n))
			}
		}
	}
	saved := t.saveSlopes(slopes)
	for n, slope := range slopes {
		p, seed := parts[n/len(t.updates)], t.seed(n%len(t.updates), false)
		if leaf, is := saved[slope]; is {
			slope = leaf
		}
		if slope.Node != nil {
			t.shares[p] = t.Sum(t.shares[p], product(t.Sparse, seed.value, t.taped(slope), seed.guarded))
		}
	}
}

// saveSlopes tapes the slopes that change, unless the arrays which they are worked out from are fewer.
func (t *turn) saveSlopes(slopes []graph.Value) map[graph.Value]graph.Value {
	var changing []graph.Value
	arrays := map[Variable]bool{}
	for _, slope := range slopes {
		for _, n := range graph.Nodes(slope) {
			v := variableOf(n)
			if _, taped := t.copies[v]; n.Op != graph.Load || !t.Arrays[v].Changes || taped {
				continue
			}
			if arrays[v] = true; !slices.Contains(changing, slope) {
				changing = append(changing, slope)
			}
		}
	}
	if len(changing) > len(arrays) {
		return nil
	}
	saved := map[graph.Value]graph.Value{}
	var group []graph.Update
	for _, slope := range changing {
		saved[slope] = t.leaf(graph.Load, t.NewArray(false, true), 0)
		save := t.assign(saved[slope], slope, t.box)
		save.Matters = geom.Box{}
		for _, u := range t.updates {
			save.Matters, save.Images = save.Matters.Join(u.Matters), append(save.Images, u.Images...)
		}
		group = append(group, save)
	}
	t.saves = append(t.saves, together(group)...)
	return saved
}

// variablesOf returns those of one kind that have a share, without the targets.
func (t *turn) variablesOf(shares map[part]graph.Value, op graph.Op) (variables []Variable) {
	for _, p := range sortedParts(shares) {
		if p.Op == op && !slices.Contains(t.targets, p.Variable) {
			variables = append(variables, p.Variable)
		}
	}
	return slices.Compact(variables)
}

// add adds shares to the duals of arrays, in a box. An image takes none.
func (t *turn) add(shares map[part]graph.Value, box geom.Box) {
	t.store(box, t.variablesOf(shares, graph.Load), func(v Variable, n int) graph.Value {
		share := shares[part{v, n}]
		if p := t.Arrays[v].Patch; p.HasImages() && share.Node != nil {
			share = t.Either(t.Inside(p.Inner(), t.Shape), share, graph.Value{})
		}
		return t.Sum(t.partOf(v, n), share)
	})
}

// reached returns the points that gather from the box.
func (t *turn) reached() (box geom.Box) {
	for _, v := range t.variablesOf(t.shares, graph.Load) {
		box = box.Join(t.box.Spread(t.reach[v]))
	}
	for axis, n := range t.Periods() {
		if n > 0 && (box.Lo[axis] < 0 || box.Hi[axis] > n) {
			box.Lo[axis], box.Hi[axis] = 0, n
		}
	}
	if box = box.Intersect(t.whole()); t.box == t.whole() || box.Empty() {
		return t.box
	}
	return box
}

// emit writes the turn's updates. The seeds last until the end.
func (t *turn) emit() {
	t.add(t.shares, t.reached())
	for face, shares := range t.folds {
		t.add(shares, t.slabs[face])
	}
	scalars := t.variablesOf(t.shares, graph.Cell)
	var replaced []Variable
	for _, v := range t.targets {
		shares := make([]graph.Value, t.Arrays[v].parts())
		for n := range shares {
			shares[n] = t.shares[part{v, n}]
		}
		switch none := !slices.ContainsFunc(shares, func(s graph.Value) bool { return s.Node != nil }); {
		case none && (v.Op == graph.Cell || t.box == t.whole()):
			defer delete(t.owed, v)
		case v.Op == graph.Cell:
			scalars = append(scalars, v)
		case !slices.Equal(shares, t.dual(v)):
			replaced = append(replaced, v)
		}
	}
	t.store(t.box, scalars, t.summed)
	t.store(t.box, replaced, func(v Variable, n int) graph.Value { return t.shares[part{v, n}] })
}

// summed returns the terms of a scalar's dual. What it had so far counts as one more.
func (t *turn) summed(v Variable, n int) graph.Value {
	terms, before := t.Convert(t.Or(t.shares[part{v, n}]), false), t.partOf(v, n)
	if before.Node == nil || slices.Contains(t.targets, v) {
		return terms
	}
	return t.Add(terms, t.Either(t.Inside(geom.Hull(t.box.Lo), t.Shape), before, graph.Value{}))
}
