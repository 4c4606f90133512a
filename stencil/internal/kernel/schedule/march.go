package schedule

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Value is a kept value, or all the results of a kernel.
type Value struct {
	Number int
	Node   *graph.Node   // the Keep, or nil
	Roots  []graph.Value // what it computes
	Reads  []graph.Value // the loads and the kept values that it reads
	Tests  []graph.Value // its regions
	Need   geom.Box      // the offsets from a point of the results at which it must be right

	Lead  geom.Vec // in a turn it is computed this many planes, and on the host rows, ahead of the results
	Queue int      // planes that a GPU's thread keeps in registers
	Ring  int      // planes that a tile shares
	Shown int      // the lead of the newest of those
}

// Values returns a kernel's kept values, each after those that it reads, and last its results.
// Those come with any further roots.
func Values(k *graph.Kernel, further ...graph.Value) (values []*Value) {
	results := append(k.Results(), further...)
	of := map[*graph.Node]*Value{}
	for _, n := range graph.Nodes(results...) {
		if n.Op == graph.Keep {
			of[n] = &Value{Number: len(values), Node: n, Roots: n.Arguments()}
			values = append(values, of[n])
		}
	}
	values = append(values, &Value{Number: len(values), Roots: results, Need: geom.Hull(geom.Vec{})})
	for _, v := range slices.Backward(values) {
		for _, step := range graph.Inline(v.Roots...) {
			switch step.Op {
			case graph.Inside:
				v.Tests = append(v.Tests, step)
			case graph.Load:
				v.Reads = append(v.Reads, step)
			case graph.Keep:
				v.Reads = append(v.Reads, step)
				of[step.Node].Need = of[step.Node].Need.Join(v.Need.Shift(step.At))
			}
		}
	}
	return values
}

// March is how a tile moves along the slowest axis. In each turn it computes one plane of every value,
// as late as the value's readers allow. Tiles overlap by the Halo, in which they compute only kept values.
type March struct {
	*graph.Kernel
	Schedule
	Values []*Value
	Of     map[*graph.Node]*Value
	Halo   geom.Box // the hull of all needs
	Start  geom.Vec // the first turn, and on the host the first row, counted from the tile's first
	Lanes  int      // points of a row that a GPU's thread owns
}

// NewMarch schedules a placed kernel. If a dry run must store back what it has read, those loads
// end the results' roots.
func NewMarch(k *graph.Kernel, s Schedule, dry bool) *March {
	var old []graph.Value
	for _, store := range k.Stores {
		if dry && graph.Has(graph.Load, store.To.Index, k.Results()...) {
			old = append(old, store.To)
		}
	}
	m := &March{Kernel: k, Schedule: s, Values: Values(k, old...), Of: map[*graph.Node]*Value{}, Lanes: max(1, s.Bytes/k.ElementSize())}
	for _, v := range m.Values {
		m.Of[v.Node] = v
		m.Halo = m.Halo.Join(v.Need)
	}
	reads := map[*Value][]reading{}
	for _, v := range slices.Backward(m.Values) {
		m.time(v, reads[v])
		m.Start = geom.Hull(m.Start, v.Need.Lo.Sub(v.Lead)).Lo
		for _, r := range v.Reads {
			if r.Op == graph.Keep {
				reads[m.Of[r.Node]] = append(reads[m.Of[r.Node]], reading{v.Lead.Add(r.At), r.At})
			}
		}
	}
	return m
}

// reading is a read of a kept value: where it lands, counted from the results, and its offset.
type reading struct{ lead, by geom.Vec }

// time gives a value its lead and its storage. On a GPU a plane is shared a turn before any other thread reads it,
// so that one barrier a turn is enough.
func (m *March) time(v *Value, reads []reading) {
	var all, own, shared geom.Box
	for _, r := range reads {
		at := geom.Hull(r.lead)
		all = all.Join(at)
		if m.Owns(r.by) {
			own = own.Join(at)
		}
		if r.by[1] != 0 || r.by[2] != 0 {
			shared = shared.Join(at)
		}
	}
	switch {
	case reads == nil:
	case m.Threads == 0:
		v.Lead = geom.Vec{all.Hi[0] - 1, all.Hi[1] - 1}
		v.Ring, v.Shown = all.Size()[0], v.Lead[0]
	default:
		if !shared.Empty() {
			v.Ring, v.Shown = shared.Size()[0]+1, shared.Hi[0]
			own = own.Join(geom.Hull(geom.Vec{v.Shown}))
		}
		v.Lead[0], v.Queue = own.Hi[0]-1, own.Size()[0]
	}
}

// Owns reports whether a read at an offset may land on the points of a GPU's thread.
func (m *March) Owns(by geom.Vec) bool {
	return max(by[1], -by[1]) < m.Rows && max(by[2], -by[2]) < m.Lanes
}

// Shares reports whether a block's threads read each other's values.
func (m *March) Shares() bool {
	return m.Staged || slices.ContainsFunc(m.Values, func(v *Value) bool { return v.Ring > 0 })
}

// Overlap returns the points that a tile has before its own and after them. Along a row they are whole vectors.
func (m *March) Overlap(lanes int) (before, after geom.Vec) {
	before, after = geom.Vec{}.Sub(m.Halo.Lo), m.Halo.Hi.Sub(geom.Vec{1, 1, 1})
	before[2], after[2] = geom.RoundUp(before[2], lanes), geom.RoundUp(after[2], lanes)
	return before, after
}

// Usual returns the largest box of the results' points on which no value's test of a region changes, and the
// tests' outcomes there. Code for that box needs no tests, so a region costs only what its own points cost.
func (m *March) Usual() (box geom.Box, outcomes map[*Value][]bool) {
	for axis, n := range m.Shape {
		cuts := []int{0, n}
		for _, v := range m.Values {
			for _, test := range v.Tests {
				b := m.tested(v, test)
				cuts = append(cuts, min(max(b.Lo[axis], 0), n), min(max(b.Hi[axis], 0), n))
			}
			if m.Periodic[axis] && axis == 0 {
				cuts = append(cuts, min(max(-v.Lead[0], 0), n), min(max(n-v.Lead[0], 0), n))
			}
		}
		slices.Sort(cuts)
		for i, hi := range cuts[1:] {
			if hi-cuts[i] > box.Size()[axis] {
				box.Lo[axis], box.Hi[axis] = cuts[i], hi
			}
		}
	}
	outcomes = map[*Value][]bool{}
	for _, v := range m.Values {
		for _, test := range v.Tests {
			outcomes[v] = append(outcomes[v], m.tested(v, test).Has(box.Lo))
		}
		if m.Periodic[0] && (box.Lo[0]+v.Lead[0] < 0 || box.Hi[0]+v.Lead[0] > m.Shape[0]) {
			box.Hi[0] = box.Lo[0] // on so short an axis, the value's planes wrap there
		}
	}
	return box, outcomes
}

// tested returns the points of the results at whose turn a test holds.
func (m *March) tested(v *Value, test graph.Value) geom.Box {
	return test.Box.Shift(geom.Vec{-v.Lead[0]}.Sub(test.At))
}
