package main

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
)

type point [3]float64

func (p point) plus(q point) point    { return point{p[0] + q[0], p[1] + q[1], p[2] + q[2]} }
func (p point) minus(q point) point   { return p.plus(q.times(-1)) }
func (p point) times(s float64) point { return point{s * p[0], s * p[1], s * p[2]} }
func (p point) dot(q point) float64   { return p[0]*q[0] + p[1]*q[1] + p[2]*q[2] }
func (p point) length() float64       { return math.Sqrt(p.dot(p)) }
func (p point) String() string        { return fmt.Sprintf("(%.6g, %.6g, %.6g)", p[0], p[1], p[2]) }

func (p point) cross(q point) point {
	return point{p[1]*q[2] - p[2]*q[1], p[2]*q[0] - p[0]*q[2], p[0]*q[1] - p[1]*q[0]}
}

// mesh is all elements, which every rank knows. An element's number is its place in hexes.
type mesh struct {
	nodes      []point
	hexes      []hex
	boundaries map[string][]facet
}

// hex is an element, whose nodes are evenly spaced in the reference cube. They run along its first axis first.
type hex struct {
	label int // by which the user knows it
	order int // one less than the nodes along an edge
	nodes []int
}

// facet is a face on a boundary.
type facet struct {
	label   int
	corners [4]int
}

// corner returns the node at the low (0) or the high (1) end of each axis.
func (h hex) corner(at [3]int) int {
	n := h.order + 1
	return h.nodes[h.order*(at[0]+n*(at[1]+n*at[2]))]
}

func (m *mesh) centre(element int) (mean point) {
	nodes := m.hexes[element].nodes
	for _, node := range nodes {
		mean = mean.plus(m.nodes[node])
	}
	return mean.times(1 / float64(len(nodes)))
}

// name tells the user which element is meant.
func (m *mesh) name(element int) string {
	centre := m.centre(element)
	size := centre.minus(m.nodes[m.hexes[element].nodes[0]]).length()
	for axis, x := range centre {
		if math.Abs(x) < 1e-9*size { // the rounding of a zero
			centre[axis] = 0
		}
	}
	return fmt.Sprintf("element %d, near %v", m.hexes[element].label, centre)
}

// digest differs between meshes with other elements, or with the same in another order.
func (m *mesh) digest() string {
	sum := sha256.New()
	var bytes []byte
	for _, h := range m.hexes {
		bytes = bytes[:0]
		for _, node := range h.nodes {
			for _, x := range m.nodes[node] {
				bytes = binary.LittleEndian.AppendUint64(bytes, math.Float64bits(x))
			}
		}
		sum.Write(bytes)
	}
	return fmt.Sprintf("%d hexahedra with the digest %x", len(m.hexes), sum.Sum(nil)[:8])
}

// lattice lists the indices of a box of points, along the first axis first.
func lattice(counts [3]int) (all [][3]int) {
	for k := range counts[2] {
		for j := range counts[1] {
			for i := range counts[0] {
				all = append(all, [3]int{i, j, k})
			}
		}
	}
	return all
}

func cube(n int) [][3]int { return lattice([3]int{n, n, n}) }
