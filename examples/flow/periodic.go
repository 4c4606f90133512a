package main

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/spatial/kdtree"
)

var periodicName = regexp.MustCompile(`^periodic[ _-](.+)[ _-]([lr])$`)

// periodicPartner returns the boundary that one is joined to, or "" for a wall.
func (m *mesh) periodicPartner(name string) (string, error) {
	if !strings.HasPrefix(name, "periodic") {
		return "", nil
	}
	var partners []string
	ours := periodicName.FindStringSubmatch(name)
	for _, other := range slices.Sorted(maps.Keys(m.boundaries)) {
		theirs := periodicName.FindStringSubmatch(other)
		if ours != nil && theirs != nil && other != name && theirs[1] == ours[1] {
			partners = append(partners, other)
		}
	}
	if len(partners) != 1 {
		return "", fmt.Errorf("the boundary %q has no single partner: name a pair periodic_NAME_l and periodic_NAME_r",
			name)
	}
	return partners[0], nil
}

// joinPeriodic joins two boundaries, of which one is the other moved along a line.
func (c *connector) joinPeriodic(name, partner string) error {
	ours, err := c.take(name)
	if err != nil {
		return err
	}
	theirs, err := c.take(partner)
	if err != nil {
		return err
	} else if len(ours) != len(theirs) {
		return fmt.Errorf("the boundary %q has %d faces, and %q has %d", name, len(ours), partner, len(theirs))
	}
	shift := c.middle(theirs...).minus(c.middle(ours...))
	waiting := map[point]side{}
	var middles kdtree.Points
	for _, s := range theirs {
		middle := c.middle(s)
		waiting[middle] = s
		middles = append(middles, middle[:])
	}
	tree := kdtree.New(middles, false)

	// One node that is out of place moves the shift, and so all faces a little. The worst face is the one to name.
	var worst side
	var most float64
	pairs := make([]struct {
		side
		images [4]int
	}, len(ours))
	for i, s := range ours {
		image := c.middle(s).plus(shift)
		nearest, _ := tree.Nearest(kdtree.Point(image[:]))
		pairs[i].side = waiting[point(nearest.(kdtree.Point))]
		var miss float64
		pairs[i].images, miss = c.images(s, shift, pairs[i].side)
		if !(miss <= most) {
			worst, most = s, miss
		}
	}
	if !(most <= widestGap) {
		return fmt.Errorf("%s, has a face on %q that misses those on %q by %.2g of its size, when moved by %v: "+
			"give both the same mesh", c.name(worst.element), name, partner, most, shift)
	}
	for i := 0; i < len(ours) && err == nil; i++ {
		err = c.join(ours[i], pairs[i].images, pairs[i].side, shift)
	}
	return err
}

// middle returns the mean of some sides' corners.
func (m *mesh) middle(sides ...side) (sum point) {
	for _, s := range sides {
		for _, node := range m.corners(s) {
			sum = sum.plus(m.nodes[node])
		}
	}
	return sum.times(1 / float64(4*len(sides)))
}

// images returns the nodes of b that are nearest to a's shifted corners, and the largest distance over a's size.
func (m *mesh) images(a side, shift point, b side) (images [4]int, miss float64) {
	for corner, node := range m.corners(a) {
		least := math.Inf(1)
		for _, other := range m.corners(b) {
			if distance := m.nodes[node].plus(shift).minus(m.nodes[other]).length(); distance < least {
				least, images[corner] = distance, other
			}
		}
		miss = max(miss, least)
	}
	return images, miss / m.size(a)
}
