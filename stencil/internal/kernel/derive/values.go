package derive

import (
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Tangent returns the change of a value, given that of each leaf. A Value without a node is no change.
func Tangent(g graph.Sparse, v graph.Value, ofLeaf func(leaf *graph.Node) graph.Value) graph.Value {
	changes, risks := map[*graph.Node]graph.Value{}, hazards{}
	of := func(v graph.Value) graph.Value { return shifted(changes[v.Node], v) }
	for _, n := range graph.Nodes(v) {
		if n.Op <= graph.Total {
			changes[n] = ofLeaf(n)
			continue
		}
		var sum graph.Value
		for i, arg := range slices.Backward(n.Arguments()) { // the sum so far comes first, so that products fuse with it
			if change := of(arg); change.Node != nil && follows(n, i) {
				l := linkOf(g, n, i)
				sum = g.Sum(sum, l.gate(g, product(g, change, l.slope, risks.in(l.slope))))
			}
		}
		changes[n] = sum
	}
	return of(v)
}

// shifted returns a value, which may have no node, at the offset of another.
func shifted(v, like graph.Value) graph.Value {
	if v.Node == nil {
		return v
	}
	return v.Shift(like.At)
}

// term is a value with a constant factor. Kept apart, the factors of a stencil's terms can be shared.
type term struct {
	factor  float64
	value   graph.Value
	guarded bool // it may be a zero that stands for no term at all
}

// total adds some terms, those with factors of one size first.
func total(g graph.Sparse, terms []term) (sum term) {
	factors, sizes, sums := map[graph.Value]float64{}, []float64{}, map[float64]graph.Value{}
	for _, t := range terms {
		factors[t.value] += t.factor
		sum.guarded = sum.guarded || t.guarded
	}
	for _, t := range terms {
		factor := factors[t.value]
		if delete(factors, t.value); factor == 0 {
			continue
		}
		size := math.Abs(factor)
		if sums[size].Node == nil {
			sizes = append(sizes, size)
		}
		if factor > 0 {
			sums[size] = g.Sum(sums[size], t.value)
		} else {
			sums[size] = g.Minus(sums[size], t.value)
		}
	}
	if len(sizes) == 1 {
		sum.factor, sum.value = sizes[0], sums[sizes[0]]
		return sum
	}
	for _, size := range sizes {
		sum.factor, sum.value = 1, g.Sum(sum.value, g.Times(g.Const(size), sums[size]))
	}
	return sum
}

// transpose returns what each chosen leaf gathers at a point from the seeds of some values at all points.
//
// It takes each node as an array without bounds. A node that reads another at an offset hands its own share back by the
// opposite one. So the result is a stencil again, with about as many nodes, and needs no scatter.
func transpose(g graph.Sparse, values []graph.Value, seeds []term, chosen func(leaf *graph.Node) bool) map[*graph.Node]graph.Value {
	depends, risks := dependents(chosen, values...), hazards{}
	shares, leaves := map[*graph.Node][]term{}, map[*graph.Node]graph.Value{}
	hand := func(to graph.Value, t term) {
		if depends[to.Node] && t.value.Node != nil {
			t.value = t.value.Shift(to.At.Neg())
			shares[to.Node] = append(shares[to.Node], t)
		}
	}
	for i, v := range values {
		hand(v, seeds[i])
	}
	for _, n := range slices.Backward(graph.Nodes(values...)) {
		share := total(g, shares[n])
		if share.value.Node == nil {
			continue
		} else if n.Op <= graph.Total {
			leaves[n] = g.Times(g.Const(share.factor), share.value)
		}
		for i, arg := range n.Arguments() {
			if depends[arg.Node] && follows(n, i) {
				hand(arg, share.through(g, linkOf(g, n, i), risks))
			}
		}
	}
	return leaves
}

// through returns the share of an argument, given its node's.
func (t term) through(g graph.Sparse, l link, risks hazards) term {
	t.guarded = t.guarded || l.test.Node != nil || risks.in(l.slope)
	t.value = l.gate(g, t.value)
	if l.slope.Op == graph.Const {
		t.factor *= l.slope.Number()
	} else {
		t.value = product(g, t.value, l.slope, t.guarded)
	}
	return t
}
