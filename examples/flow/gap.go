package main

import (
	"math"

	"github.com/halogo/halogo/examples/internal/lagrange"
)

// widestGap is what may part the two sides of a joint, as a fraction of their size.
const widestGap = 1e-6

// gap returns how far a joint's right side is from its shifted left one between their corners, over their size.
// The sides may differ in order. Both are polynomials, so they are equal if they are so at the higher order's nodes.
func (m *mesh) gap(j joint, shift point) (miss float64) {
	order := max(m.hexes[j.left.element].order, m.hexes[j.right.element].order)
	if order == 1 {
		return 0
	}
	right := m.surface(j.right, order)
	for i, p := range m.surface(j.left, order) {
		miss = max(miss, p.plus(shift).minus(right[j.opposite(i, order+1)]).length())
	}
	return miss / m.size(j.left)
}

// surface returns the nodes that a side would have at some order.
func (m *mesh) surface(of side, order int) []point {
	h, f := m.hexes[of.element], faces[of.face]
	n, k := h.order+1, order+1
	line := lagrange.Interpolation(even(h.order), even(order))
	strides := [3]int{1, n, n * n}
	s, t := within(of.face)
	points := make([]point, k*k)
	for from := range n * n {
		node := m.nodes[h.nodes[f.end*h.order*strides[f.axis]+from%n*strides[s]+from/n*strides[t]]]
		for to, p := range points {
			points[to] = p.plus(node.times(line.At(to%k, from%n) * line.At(to/k, from/n)))
		}
	}
	return points
}

// size returns the shortest distance between a side's corners.
func (m *mesh) size(s side) float64 {
	corners, least := m.corners(s), math.Inf(1)
	for i, node := range corners {
		for _, other := range corners[:i] {
			least = min(least, m.nodes[node].minus(m.nodes[other]).length())
		}
	}
	return least
}
