package spline

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

func (r *reading) missedJump(where string) error {
	return badf("%q differentiates something that jumps %s, and the integral would miss the jump: "+
		"integrate by parts, make the function or the mapping smoother, or differentiate each side by itself",
		r.text, where)
}

// checkJumps refuses derivatives that have a delta function within the volume, or within a face. It is collective.
// Those of the trial and the test function at their own breaks are left to [form.split].
func (r *reading) checkJumps(derivatives []symbolic.Derivative, on face) error {
	d := r.domain
	var arguments, fluxes []*symbolic.Node
	regular := r.regularDivisors()
	for _, derivative := range derivatives {
		for axis := range d.axes() {
			if on.axis != axis && r.jumpsAtBreaks(derivative, axis) {
				return r.missedJump(fmt.Sprint("between the cells of a function or the mapping, or between patches, "+
					"along axis ", axis))
			}
		}
		if len(r.Surfaces(derivative.Of, regular, d.axes())) == 0 {
			continue
		}
		arguments = append(arguments, derivative.Of...)
		var byAxis []*symbolic.Node
		for axis := range d.axes() {
			byAxis = append(byAxis, derivative.Flux(axis)...)
		}
		flux := symbolic.Tensor{Shape: []int{d.axes(), len(byAxis) / d.axes()}, Nodes: byAxis}
		fluxes = append(fluxes, r.Transpose(flux).Nodes...)
	}
	arguments = r.Replace(arguments, r.anyValue)
	surfaces := r.Surfaces(arguments, regular, d.axes())
	if len(surfaces) == 0 {
		return nil
	}
	crossings, err := r.findCrossings(arguments, surfaces, on)
	if err != nil {
		return err
	}
	return r.checkFluxes(r.Rough(r.Replace(fluxes, r.anyValue), regular), crossings)
}

// regularDivisors returns those of the mappings, which Map has checked.
func (r *reading) regularDivisors() (divisors []*symbolic.Node) {
	for _, g := range r.geometries {
		divisors = append(divisors, g.det)
		for _, n := range symbolic.Steps(g.position.Nodes...) {
			if n.Op == graph.Div {
				divisors = append(divisors, n.Args[1].Node)
			}
		}
	}
	return divisors
}

// anyValue gives each derivative of the trial and the test function a number that has no relation to the others.
func (r *reading) anyValue(l symbolic.Leaf) *symbolic.Node {
	if l.Kind != symbolic.Trial && l.Kind != symbolic.Test {
		return nil
	}
	return r.Const(2 + math.Sin(float64(int(l.Kind)+7*(l.Index+6*(l.Order[0]+9*(l.Order[1]+9*l.Order[2]))))))
}

// jumpsAtBreaks reports whether a derivative of a named function that is not continuous along an axis stays in the
// flux, or a value of a [ByPatch] does.
func (r *reading) jumpsAtBreaks(d symbolic.Derivative, axis int) bool {
	otherSide := func(l symbolic.Leaf) *symbolic.Node {
		switch {
		case l.Kind == symbolic.Spline && l.Order[axis] >= r.named[l.Index].smoothness(axis):
			l.Index = -1 - l.Index
		case l.Kind == symbolic.Number && r.steps[l.Index][axis]:
			l.Index = -1 - len(r.named) - l.Index
		default:
			return nil
		}
		l.Kind = symbolic.Opaque
		return r.Input(l)
	}
	stays := func(nodes []*symbolic.Node) bool {
		return !slices.EqualFunc(nodes, r.Replace(nodes, otherSide), symbolic.Same)
	}
	return len(r.named)+len(r.steps) > 0 && stays(d.Of) && stays(d.Flux(axis))
}

// checkSeams refuses a second derivative across the end of a period, if the mapping has a kink there. It is collective.
// The two ends may be turned against each other, so it compares products of gradients of the logical position.
func (f *form) checkSeams(terms []term) error {
	d, g := f.domain, f.here
	for axis, b := range d.bases {
		twice := func(t term) bool { return max(t.test.Order[axis], t.trial.Order[axis]) > 1 }
		if d.parent == nil || !b.Periodic() || !slices.ContainsFunc(terms, twice) {
			continue
		}
		var crossings []crossing
		for _, at := range d.lattice(face{axis, 0}, mostCrossings).points() {
			crossings = append(crossings, crossing{from: at, axis: axis, level: g.logical.Nodes[axis], wraps: true})
		}
		if err := f.checkFluxes(f.Dot(g.adjugate, f.Transpose(g.inverse)).Nodes, crossings); err != nil {
			return err
		}
	}
	return nil
}

// checkInterfaces refuses derivatives of a formula that jumps just where the patch meets another, and so not within
// either. It compares each flux with that which the formula has a step beyond the face. It is collective.
func (r *reading) checkInterfaces(derivatives []symbolic.Derivative, neighbours map[face]neighbour) error {
	for on := range (Boundary - 1).each() {
		if _, meets := neighbours[on]; !meets {
			continue
		}
		var fluxes []*symbolic.Node
		for _, d := range derivatives {
			if len(r.Surfaces(d.Of, r.regularDivisors(), r.domain.axes())) > 0 {
				fluxes = append(fluxes, r.Replace(d.Flux(on.axis), r.anyValue)...)
			}
		}
		limit := func(sign float64) []*symbolic.Node {
			return r.Limit(fluxes, func(l symbolic.Leaf, steps float64) *symbolic.Node {
				return r.stepped(l, on, sign*steps)
			})
		}
		inside, outside := limit(1), limit(-1)
		if slices.Equal(inside, outside) {
			continue
		}
		points := r.domain.lattice(on, 1<<12).points()
		values, err := r.valuesAt(slices.Concat(inside, outside, r.rounding(inside...)), points)
		if err != nil {
			return err
		}
		for i := range fluxes {
			n, size, worst, where := len(fluxes), 0.0, 0.0, 0
			for k, at := range values {
				if jump := math.Abs(at[i] - at[n+i]); jump > worst && jump > noiseUnit*at[2*n+i] {
					worst, where = jump, k
				}
				if elem.Finite(at[i]) {
					size = max(size, math.Abs(at[i]))
				}
			}
			if worst > 1e-9*size { // the patches need meet only to a tenth of that
				return r.missedJump(fmt.Sprintf("between patches, at the logical point %.6g",
					points[where][:r.domain.axes()]))
			}
		}
	}
	return nil
}

// checkFluxes compares each flux on the two sides of each crossing. The nodes have that of one entry along each axis,
// and then that of the next.
func (r *reading) checkFluxes(fluxes []*symbolic.Node, crossings []crossing) error {
	axes := r.domain.axes()
	var points []point
	nodes := slices.Concat(fluxes, r.rounding(fluxes...))
	normals := map[*symbolic.Node]int{} // where that of each level starts among the nodes
	for _, c := range crossings {
		points = append(points, c.around(r.domain.bases[c.axis])...)
		if _, known := normals[c.level]; !known {
			normals[c.level] = len(nodes)
			nodes = append(nodes, r.normal(c.level, axes)...)
		}
	}
	values, err := r.valuesAt(nodes, points)
	if err != nil {
		return err
	}
	for i, c := range crossings {
		around := values[6*i:][:6]
		normal := around[0][normals[c.level]:][:axes]
		if size := floats.Norm(normal, math.Inf(1)); size > 0 && !floats.HasNaN(normal) && !math.IsInf(size, 0) {
			floats.Scale(1/size, normal)
		} else { // any direction will do, as long as it has no zero
			copy(normal, []float64{1, 0.7, 0.4})
		}
		for start := 0; start < len(fluxes); start += axes {
			if jumps(around, normal, start, len(fluxes)) {
				return r.missedJump(fmt.Sprintf("at the logical point %.6g", c.from[:axes]))
			}
		}
	}
	return nil
}

// around returns a point on either side of a crossing, at each of three distances that rise.
func (c crossing) around(b *Basis) (points []point) {
	for _, distance := range []float64{b.tight(), 1e4 * b.tight(), 1e-3 * b.length()} {
		for _, sign := range []float64{1, -1} {
			at := c.from
			at[c.axis] += sign * distance
			if lo, hi := b.ends(); !c.wraps {
				at[c.axis] = min(max(at[c.axis], lo), hi)
			}
			points = append(points, at)
		}
	}
	return points
}

// normal returns the logical gradient of a level, or zeros if that has a Go function.
func (r *reading) normal(level *symbolic.Node, axes int) []*symbolic.Node {
	if symbolic.Has(level, symbolic.Opaque) {
		level = r.Const(0)
	}
	return r.Partials(symbolic.Scalar(level), axes).Nodes
}

// jumps takes the values around a crossing, among which a flux has a start, and its rounding errors a further offset.
// A jump is the same at the two least distances, where a slope or a root is not. It counts by how much the flux varies
// nearby, and not by how large that is, as a derivative does not see a constant.
func jumps(around [][]float64, normal []float64, start, offset int) bool {
	var across, noise [3]float64
	variation := 0.0
	for axis, m := range normal {
		least, most := math.Inf(1), math.Inf(-1)
		for k := 0; k < len(around) && m != 0; k++ {
			x := m * around[k][start+axis]
			across[k/2] += float64(1-k%2*2) * x
			noise[k/2] += math.Abs(m) * around[k][start+axis+offset]
			if elem.Finite(x) {
				least, most = min(least, x), max(most, x)
			}
		}
		variation = max(variation, most-least)
	}
	near := 0
	if !elem.Finite(across[0]) { // a divisor has rounded to zero
		near = 1
	}
	return math.Abs(across[near]) > max(math.Abs(across[near+1])/2, noiseUnit*noise[near], 1e-8*variation)
}

// noiseUnit turns the results of [reading.rounding] into a bound.
const noiseUnit = 0x1p-46

// rounding returns about how large the nodes' rounding errors are. A spline's derivative is a difference of its
// coefficients.
func (r *reading) rounding(nodes ...*symbolic.Node) []*symbolic.Node {
	return r.Rounding(nodes, func(l symbolic.Leaf) *symbolic.Node {
		if l.Kind != symbolic.Spline || l.Order == [3]int{} {
			return r.Const(0)
		}
		factor := 1.0
		for axis, b := range r.named[l.Index].bases {
			factor *= math.Pow(float64(b.Len())/b.length(), float64(l.Order[axis]))
		}
		l.Order = [3]int{}
		return r.Mul(r.number(factor), r.Call("abs", r.Input(l)))
	})
}
