package spline

import (
	"maps"
	"slices"
)

// classes is sets of numbered things that are equal but for their signs. The root of each is its least member.
type classes map[int]kin

// kin is another member of a thing's class, or for a root itself.
type kin struct {
	number int
	sign   float64 // the thing is that member times this

	twisted bool // of a root: its class is equal to its own opposite
}

// find returns the root of a thing, and its sign against that.
func (c classes) find(i int) (root int, sign float64) {
	k, known := c[i]
	if !known || k.number == i {
		return i, 1
	}
	root, sign = c.find(k.number)
	c[i] = kin{number: root, sign: sign * k.sign}
	return root, sign * k.sign
}

func (c classes) root(i int) int {
	root, _ := c.find(i)
	return root
}

// unite notes that one thing is another times a sign.
func (c classes) unite(i, j int, sign float64) {
	a, signA := c.find(i)
	b, signB := c.find(j)
	sign *= signA * signB
	root, other := min(a, b), max(a, b)
	twisted := c[a].twisted || c[b].twisted || a == b && sign < 0
	c[other] = kin{number: root, sign: sign}
	c[root] = kin{root, 1, twisted}
}

// lists returns the rising members of each class that unite has seen, by rising root.
func (c classes) lists() (all [][]int) {
	places := map[int]int{}
	for _, i := range slices.Sorted(maps.Keys(c)) {
		root := c.root(i)
		if root == i {
			places[root] = len(all)
			all = append(all, nil)
		}
		all[places[root]] = append(all[places[root]], i)
	}
	return all
}
