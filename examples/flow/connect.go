package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// faces are those of a hexahedron, each at the low (0) or the high (1) end of an axis. Where two meet, the earlier
// is the left side. That is PyFR's choice on one rank too, so both codes solve the same discrete equations.
var faces = [6]struct{ axis, end int }{{2, 0}, {1, 0}, {0, 1}, {1, 1}, {0, 0}, {2, 1}}

// within returns the two axes along a face. Its corners and its points run along the first of them first.
func within(face int) (s, t int) {
	others := [3][2]int{{1, 2}, {0, 2}, {0, 1}}[faces[face].axis]
	return others[0], others[1]
}

func (h hex) corners(face int) (nodes [4]int) {
	s, t := within(face)
	for i := range nodes {
		var at [3]int
		at[faces[face].axis], at[s], at[t] = faces[face].end, i%2, i/2
		nodes[i] = h.corner(at)
	}
	return nodes
}

// side is a face of an element.
type side struct{ element, face int }

// joint is two sides that meet.
type joint struct {
	left, right side
	corners     [4]int // the right side's, at each of the left's
}

// opposite returns the right side's point at one of the left's n by n.
func (j joint) opposite(point, n int) int {
	along := func(corner int) int { return corner%2 + corner/2*n }
	origin := along(j.corners[0])
	return origin*(n-1) + point%n*(along(j.corners[1])-origin) + point/n*(along(j.corners[2])-origin)
}

// connections says what lies beyond each side of a mesh.
type connections struct {
	joints []joint
	walls  map[string][]side
}

// digest differs if any side of as many elements meets another side or wall. The order of a file's facets does not count.
func (c connections) digest(elements int) string {
	beyond := make([]int64, elements*len(faces))
	number := func(s side) int64 { return int64(s.element*len(faces) + s.face) }
	for _, j := range c.joints {
		beyond[number(j.left)] = number(j.right)
		beyond[number(j.right)] = number(j.left)
	}
	for i, name := range slices.Sorted(maps.Keys(c.walls)) {
		for _, s := range c.walls[name] {
			beyond[number(s)] = int64(-1 - i)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(must(binary.Append(nil, binary.LittleEndian, beyond))))
}

// connector holds the sides that have met nothing yet, by their sorted corners.
type connector struct {
	*mesh
	connections
	open   map[[4]int]side
	closed map[[4]int]side // for the errors
}

func sorted(corners [4]int) [4]int {
	slices.Sort(corners[:])
	return corners
}

func (m *mesh) corners(s side) [4]int { return m.hexes[s.element].corners(s.face) }

// connect reports a side that meets neither one other side nor one boundary.
func connect(m *mesh) (connections, error) {
	c := &connector{mesh: m, open: map[[4]int]side{}, closed: map[[4]int]side{}}
	c.walls = map[string][]side{}
	err := c.joinNeighbours()
	for _, name := range slices.Sorted(maps.Keys(m.boundaries)) {
		if err == nil {
			err = c.closeBoundary(name)
		}
	}
	if err == nil && len(c.open) > 0 {
		first := slices.MinFunc(slices.Collect(maps.Values(c.open)), func(a, b side) int { return a.element - b.element })
		err = fmt.Errorf("%s, has a face with no neighbour and on no boundary (there are %d such faces): "+
			"merge the nodes that coincide, and put each outer surface in a physical group",
			m.name(first.element), len(c.open))
	}
	return c.connections, err
}

func (c *connector) joinNeighbours() error {
	for e := range c.hexes {
		for face := range faces {
			s := side{e, face}
			key := sorted(c.corners(s))
			if other, taken := c.closed[key]; taken {
				return fmt.Errorf("%s, has a face that %s, already shares with another", c.name(e), c.name(other.element))
			}
			other, waits := c.open[key]
			if !waits {
				c.open[key] = s
				continue
			}
			delete(c.open, key)
			c.closed[key] = other
			if err := c.join(other, c.corners(other), s, point{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// join adds the joint of two sides. images are the second's nodes at the corners of the first, which shift moves there.
func (c *connector) join(a side, images [4]int, b side, shift point) error {
	theirs := c.corners(b)
	j, flipped := joint{left: a, right: b}, joint{left: b, right: a}
	for corner, node := range images {
		j.corners[corner] = slices.Index(theirs[:], node)
		flipped.corners[j.corners[corner]] = corner
	}
	if j.corners[0]+j.corners[3] != 3 {
		return fmt.Errorf("%s, is twisted: its face has the corners of that of %s, but other edges",
			c.name(b.element), c.name(a.element))
	}
	if miss := c.gap(j, shift); !(miss <= widestGap) {
		return fmt.Errorf("%s, has a face that meets that of %s, at the corners, but misses it by %.2g of its size "+
			"between them: give both faces the same curved shape", c.name(a.element), c.name(b.element), miss)
	}
	if cmp.Or(a.face-b.face, a.element-b.element) > 0 {
		j = flipped
	}
	c.joints = append(c.joints, j)
	return nil
}

// take returns the sides on a boundary, which are then closed.
func (c *connector) take(name string) (sides []side, err error) {
	for _, q := range c.boundaries[name] {
		key := sorted(q.corners)
		s, isOpen := c.open[key]
		if other, taken := c.closed[key]; taken {
			return nil, fmt.Errorf("%s, has a face on the boundary %q that also has a neighbour or another boundary",
				c.name(other.element), name)
		} else if !isOpen {
			return nil, fmt.Errorf("element %d of the boundary %q is no face of any hexahedron", q.label, name)
		}
		delete(c.open, key)
		c.closed[key] = s
		sides = append(sides, s)
	}
	return sides, nil
}

func (c *connector) closeBoundary(name string) (err error) {
	partner, err := c.periodicPartner(name)
	switch {
	case err != nil:
		return err
	case partner == "":
		c.walls[name], err = c.take(name)
		return err
	case name < partner:
		return c.joinPeriodic(name, partner)
	}
	return nil
}
