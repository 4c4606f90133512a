package spline

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// A term on an interface is integrated on one patch, the minus side. The formula is read on both sides, and the leaves
// of the plus side are then written in the minus side's coordinates. So rules and kernels see only one patch.

// neighbour is the patch beyond a face.
type neighbour struct {
	seam  // whose first side is that face
	patch *Domain
	names Names
}

// reversed returns the seam as its second side sees it.
func (way seam) reversed(axes int) seam {
	back := seam{sides: [2]side{way.sides[1], way.sides[0]}}
	for axis := range axes {
		back.along[way.along[axis]], back.flips[way.along[axis]] = axis, way.flips[axis]
	}
	return back
}

// neighbours returns those of a patch, given the names on each patch.
func (u *union) neighbours(patch int, names []Names) map[face]neighbour {
	all := map[face]neighbour{}
	for _, s := range u.seams {
		for _, way := range []seam{s, s.reversed(u.axes())} {
			if here, there := way.sides[0], way.sides[1]; here.patch == patch {
				all[here.face] = neighbour{way, u.patches[there.patch], names[there.patch]}
			}
		}
	}
	return all
}

// seenFromFirst returns a flag for each axis of the first side, given one for each of the second's.
func (way seam) seenFromFirst(flags [3]bool, axes int) (seen [3]bool) {
	for axis := range axes {
		seen[axis] = flags[way.along[axis]]
	}
	return seen
}

// meeting reads the terms on a face that is an interface.
type meeting struct {
	*form
	neighbour
	far    *reading // of the plus side, in the same graph
	traces []*trace // of the splines that it names
}

func (f *form) newMeeting(n neighbour) *meeting {
	m := &meeting{form: f, neighbour: n}
	m.far = &reading{Graph: f.Graph, domain: n.patch, purpose: f.purpose, text: f.text, steps: f.steps,
		geometries: map[*Domain]*geometry{}, minus: m}
	m.far.here = m.far.geometry(n.patch)
	f.meetings = append(f.meetings, m)
	return m
}

// scopes returns those of the two sides, which have one normal. It points from the first to the second, unless the
// sides are swapped.
func (m *meeting) scopes(names Names, swapped bool) (near, far scope) {
	here, there := m.sides[0].face, m.sides[1].face
	own := m.ownNames(m.reading, here, names)
	if swapped {
		own["n"] = own["n"].Map(m.Neg)
	}
	theirs := m.ownNames(m.far, there, names)
	theirs["n"] = m.Flip(own["n"])
	near, far = m.newScope(m.domain, names, own), m.far.newScope(m.patch, m.names, theirs)
	near.side = &symbolic.Side{Plus: swapped, Axes: [3]int{0, 1, 2}}
	far.side = &symbolic.Side{Plus: !swapped, Axes: m.along}
	near.side.Other, far.side.Other = far.symbolic, near.symbolic
	return near, far
}

// value returns that of a term's formula, which may have leaves of the plus side.
func (m *meeting) value(t faceTerm, names Names) symbolic.Tensor {
	near, _ := m.scopes(names, false)
	return near.read(t.integrand)
}

// checkEven takes the sum of the terms that both sides share. It refuses one whose mean over the two choices of the
// minus side algebra shows to be zero, although the sum is not.
func (m *meeting) checkEven(terms []faceTerm, names Names, sum *symbolic.Node) {
	if m.Err != nil || !symbolic.Crosses(sum) {
		return
	}
	var texts []string
	known, swapped := len(m.Derivatives), m.Const(0)
	for _, t := range terms {
		if t.shared {
			near, far := m.scopes(names, true)
			for _, name := range []string{"x", "y", "z"} { // algebra cannot show that both sides have one position
				if x, is := near.names.Known[name]; is {
					far.names.Known[name] = m.Flip(x)
				}
			}
			swapped = m.Add(swapped, m.scalar(t, m.Flip(far.read(t.integrand))))
			texts = append(texts, t.integrand)
		}
	}
	m.Derivatives = m.Derivatives[:known]
	// Each reading has leaves of its own for the numbers.
	both := m.Replace([]*symbolic.Node{sum, swapped}, func(l symbolic.Leaf) *symbolic.Node {
		if l.Kind != symbolic.Number {
			return nil
		}
		return m.Const(m.inputs.Numbers[l.Index])
	})
	if !symbolic.Vanishes(both[0]) && symbolic.Vanishes(m.Add(both[0], both[1])) {
		m.Fail("%q changes its sign with the choice of the minus side, so its mean over both is zero: give it "+
			"a factor with n, or name the minus side, as in On(X1, term, patch)", strings.Join(texts, " + "))
	}
}

// stretch returns the derivative of the plus side's logical coordinate by that along an axis of the minus side.
func (m *meeting) stretch(axis int) float64 {
	ratio := m.patch.bases[m.along[axis]].length() / m.domain.bases[axis].length()
	if m.flips[axis] {
		return -ratio
	}
	return ratio
}

// fold writes the leaves of the plus side in the coordinates of the minus side.
//
// Component i of the trial or the test function becomes component i plus their number, and a named spline becomes a
// [trace]. Derivatives across the face stay those by the plus side's coordinate.
func (m *meeting) fold(nodes []*symbolic.Node) []*symbolic.Node {
	return m.Replace(nodes, func(l symbolic.Leaf) *symbolic.Node {
		if l.Kind&symbolic.Beyond == 0 {
			return nil
		}
		l.Kind ^= symbolic.Beyond
		var bases []*Basis
		normal, seen := m.sides[0].axis, symbolic.Leaf{Kind: l.Kind}
		for axis := range m.domain.bases {
			seen.Order[axis] = l.Order[m.along[axis]]
		}
		switch l.Kind {
		case symbolic.Coordinate:
			return m.coordinate(l.Index)
		case symbolic.Spline:
			bases = m.far.named[l.Index].bases
			seen.Index, seen.Order[normal] = m.trace(l.Index, seen.Order[normal]).index, 0
		default:
			components := m.space(l.Kind).components
			bases, seen.Index = components[l.Index].bases, len(components)+l.Index
		}
		factor := 1.0
		for axis := range bases {
			if axis == normal {
				continue
			}
			factor /= math.Pow(m.stretch(axis), float64(seen.Order[axis]))
			if bases[m.along[axis]].core.Unit { // its integral is 1 in either coordinate
				factor /= math.Abs(m.stretch(axis))
			}
		}
		return m.Mul(m.Const(factor), m.Input(seen))
	})
}

// coordinate returns a logical one of the plus side, on the face.
func (m *meeting) coordinate(theirs int) *symbolic.Node {
	b, there := m.patch.bases[theirs], m.sides[1]
	if theirs == there.axis {
		return m.Const(b.breaks[there.side*b.cells()])
	}
	axis := slices.Index(m.along[:], theirs)
	start, end := b.ends()
	if m.flips[axis] {
		start = end
	}
	distance := m.Sub(m.here.logical.Nodes[axis], m.Const(m.domain.bases[axis].breaks[0]))
	return m.Add(m.Const(start), m.Mul(m.Const(m.stretch(axis)), distance))
}

// limits returns those of some nodes as each side comes to the face, in the coordinates of the minus side. So a
// formula that jumps just there has each side's own value.
func (m *meeting) limits(nodes ...*symbolic.Node) []*symbolic.Node {
	return m.fold(m.Limit(nodes, func(l symbolic.Leaf, steps float64) *symbolic.Node {
		if l.Kind&symbolic.Beyond != 0 {
			return m.far.stepped(l, m.sides[1].face, steps)
		}
		return m.stepped(l, m.sides[0].face, steps)
	}))
}

// stepped returns a leaf some short steps inward from a face. A step is longer than the gap that [Join] allows.
func (r *reading) stepped(l symbolic.Leaf, from face, steps float64) *symbolic.Node {
	b := r.domain.bases[from.axis]
	step := r.Const(steps * float64(1-2*from.side) * (1e-9*b.length() + 16*b.rounding()))
	switch kind := l.Kind &^ symbolic.Beyond; {
	case kind == symbolic.Coordinate && l.Index == from.axis:
		return r.Add(r.Input(l), step)
	case kind == symbolic.Spline && l.Index >= 0:
		slope := l
		slope.Order[from.axis]++
		return r.Add(r.Input(l), r.Mul(step, r.Input(slope)))
	}
	return nil
}

// foldDerivatives is fold for those that must not meet a jump.
func (m *meeting) foldDerivatives(all []symbolic.Derivative) (folded []symbolic.Derivative) {
	for _, d := range all {
		var fluxes [][]*symbolic.Node
		for axis := range m.domain.bases {
			fluxes = append(fluxes, m.limits(d.Flux(axis)...))
		}
		flux := func(axis int) []*symbolic.Node { return fluxes[axis] }
		folded = append(folded, symbolic.Derivative{Of: m.limits(d.Of...), Flux: flux})
	}
	return folded
}

// fetchTraces gives the form what it reads of its neighbours' functions. It is collective.
func (f *form) fetchTraces() error {
	if len(f.meetings) == 0 {
		return nil
	}
	var err error
	var wanted []int
	if f.Err != nil {
		err = badFormula{f.Err}
	}
	for _, m := range f.meetings {
		wanted = append(wanted, len(m.traces), len(m.far.strangers))
	}
	if err := mesh.AgreeOn(f.domain.home().Comm(), err, "terms on interfaces", fmt.Sprint(wanted)); err != nil {
		return err
	}
	for _, m := range f.meetings {
		m.far.inputs.Numbers = f.inputs.Numbers
		if err := m.far.checkStrangers(); err != nil {
			return err
		}
		for _, t := range m.traces {
			if err := t.fetch(); err != nil {
				return err
			}
			f.inputs.Splines[t.index] = t.seen.spline(t.values)
		}
	}
	return nil
}

// close frees the traces that the form has fetched. A form that is nil has none.
func (f *form) close() (err error) {
	for i := 0; f != nil && i < len(f.meetings); i++ {
		for _, t := range f.meetings[i].traces {
			if t.values != nil {
				err = errors.Join(err, t.values.Close())
				t.values = nil
			}
		}
	}
	return err
}
