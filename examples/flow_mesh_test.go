package examples

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
)

// testMesh is a box of hexahedra as Gmsh would number them, from 1 on.
type testMesh struct {
	nodes  [][3]float64
	hexes  [][]int
	groups [6][][]int // the quadrilaterals on the low and the high side along each axis
	names  [6]string
}

var hexCorners = [8][3]int{{0, 0, 0}, {1, 0, 0}, {1, 1, 0}, {0, 1, 0}, {0, 0, 1}, {1, 0, 1}, {1, 1, 1}, {0, 1, 1}}

// scrambled returns a periodic mesh of [-pi, pi]^3, moved by a map, whose elements are shuffled and turned at random.
func scrambled(cells [3]int, move func(p [3]float64) [3]float64) *testMesh {
	m, random := &testMesh{}, rand.New(rand.NewPCG(1, 2))
	tags := map[[3]int]int{}
	node := func(at [3]int) int {
		if tags[at] == 0 {
			var p [3]float64
			for axis := range p {
				p[axis] = math.Pi * (2*float64(at[axis])/float64(cells[axis]) - 1)
			}
			m.nodes = append(m.nodes, move(p))
			tags[at] = len(m.nodes)
		}
		return tags[at]
	}
	for _, cell := range random.Perm(cells[0] * cells[1] * cells[2]) {
		first := [3]int{cell % cells[0], cell / cells[0] % cells[1], cell / cells[0] / cells[1]}
		nodesAt := func(corners ...[3]int) (nodes []int) {
			for _, c := range corners {
				nodes = append(nodes, node([3]int{first[0] + c[0], first[1] + c[1], first[2] + c[2]}))
			}
			return nodes
		}
		turned := hexCorners
		for range 12 {
			axis := random.IntN(3)
			for i, c := range turned {
				turned[i][axis], turned[i][(axis+1)%3] = 1-c[(axis+1)%3], c[axis]
			}
		}
		m.hexes = append(m.hexes, nodesAt(turned[:]...))
		for side := range m.groups {
			axis, end := side/2, side%2
			m.names[side] = fmt.Sprintf("periodic_%d_%c", axis, "lr"[end])
			if first[axis] == end*(cells[axis]-1) {
				face := slices.Clone(hexCorners[:4])
				for i, c := range face {
					face[i][axis], face[i][(axis+1)%3], face[i][(axis+2)%3] = end, c[0], c[1]
				}
				m.groups[side] = append(m.groups[side], nodesAt(face...))
			}
		}
	}
	return m
}

// quadratic returns a periodic mesh of 2^3 elements, of which the first few have 27 nodes. They share only their corners.
func quadratic(count int) *testMesh {
	m := scrambled([3]int{2, 2, 2}, func(p [3]float64) [3]float64 { return p })
	const between = "01 03 04 12 15 23 26 37 45 47 56 67 0123 0145 0347 1256 2367 4567 01234567"
	for e := range count {
		for _, corners := range strings.Fields(between) {
			var mean [3]float64
			for _, corner := range corners {
				for axis, x := range m.nodes[m.hexes[e][corner-'0']-1] {
					mean[axis] += x / float64(len(corners))
				}
			}
			m.nodes = append(m.nodes, mean)
			m.hexes[e] = append(m.hexes[e], len(m.nodes))
		}
	}
	return m
}

// moved returns the mesh's text, with the first node of the first element that a test picks moved along each axis.
func (m *testMesh) moved(by float64, picks func(p [3]float64) bool) string {
	nodes := m.hexes[0]
	p := &m.nodes[nodes[slices.IndexFunc(nodes, func(node int) bool { return picks(m.nodes[node-1]) })]-1]
	for axis := range p {
		p[axis] += by
	}
	return m.text("2.2")
}

func words(values any) string { return strings.Trim(fmt.Sprint(values), "[]") }

// text returns the mesh in the format 2.2 or 4.1. The hexahedra are labelled from 1 on.
func (m *testMesh) text(version string) string {
	lines := []string{"$MeshFormat", version + " 0 8", "$EndMeshFormat", "$PhysicalNames", "7", `3 7 "fluid"`}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	blocks, total := append([][][]int{m.hexes}, m.groups[:]...), len(m.hexes)
	for side, name := range m.names {
		add("2 %d %q", side+1, name)
		total += len(m.groups[side])
	}
	add("$EndPhysicalNames")
	if version == "2.2" {
		add("$Nodes\n%d", len(m.nodes))
		for i, p := range m.nodes {
			add("%d %s", i+1, words(p))
		}
		add("$EndNodes\n$Elements\n%d", total)
	} else {
		add("$Entities\n0 0 6 1")
		for group := 1; group <= 7; group++ {
			add("%d -9 -9 -9 9 9 9 1 %d 0", 10*group, group)
		}
		add("$EndEntities\n$Nodes\n1 %d 1 %[1]d\n3 70 0 %[1]d", len(m.nodes))
		for i := range m.nodes {
			add("%d", i+1)
		}
		for _, p := range m.nodes {
			add("%s", words(p))
		}
		add("$EndNodes\n$Elements\n7 %d 1 %[1]d", total)
	}
	label := 0
	for group, block := range blocks {
		dimension, kind := 2, 3
		if group == 0 {
			dimension, kind, group = 3, 5, 7
		}
		if version != "2.2" {
			add("%d %d %d %d", dimension, 10*group, kind, len(block))
		}
		for _, nodes := range block {
			label++
			switch {
			case len(nodes) == 27: // only in the format 2.2
				add("%d 12 2 %d %d %s", label, group, 10*group, words(nodes))
			case version == "2.2":
				add("%d %d 2 %d %d %s", label, kind, group, 10*group, words(nodes))
			default:
				add("%d %s", label, words(nodes))
			}
		}
	}
	return strings.Join(lines, "\n") + "\n$EndElements\n"
}

// channel has walls along y, and elements that are sheared and of several sizes.
func channel() *testMesh {
	m := scrambled([3]int{4, 3, 3}, func(p [3]float64) [3]float64 {
		y := p[1] + 0.3*math.Sin(p[1])
		return [3]float64{p[0] + 0.2*y, y, p[2] - 0.1*y}
	})
	m.names[2], m.names[3] = "Floor", "lid"
	return m
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "input")
	must.OK(t, os.WriteFile(path, []byte(text), 0o666))
	return path
}
