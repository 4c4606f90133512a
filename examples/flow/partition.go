package main

import (
	"cmp"
	"slices"
)

// partition says where each element is.
type partition struct {
	owner, place []int // by an element's number: its rank, and its place among that rank's
	mine         []int // the numbers of this rank's, rising
}

// share cuts the mesh across its longest extent, again and again, into parts of equal counts.
func share(m *mesh, rank, ranks int) partition {
	n := len(m.hexes)
	p := partition{owner: make([]int, n), place: make([]int, n)}
	centres, all := make([]point, n), make([]int, n)
	for e := range all {
		all[e], centres[e] = e, m.centre(e)
	}
	p.bisect(centres, all, 0, ranks)
	counts := make([]int, ranks)
	for e, owner := range p.owner {
		p.place[e] = counts[owner]
		counts[owner]++
		if owner == rank {
			p.mine = append(p.mine, e)
		}
	}
	return p
}

func (p partition) bisect(centres []point, elements []int, first, ranks int) {
	if ranks == 1 || len(elements) == 0 {
		for _, e := range elements {
			p.owner[e] = first
		}
		return
	}
	along := func(axis int) func(a, b int) int {
		return func(a, b int) int { return cmp.Or(cmp.Compare(centres[a][axis], centres[b][axis]), a-b) }
	}
	longest, most := 0, 0.0
	for axis := range 3 {
		low, high := slices.MinFunc(elements, along(axis)), slices.MaxFunc(elements, along(axis))
		if extent := centres[high][axis] - centres[low][axis]; extent >= most {
			longest, most = axis, extent
		}
	}
	slices.SortFunc(elements, along(longest))
	half := ranks / 2
	cut := len(elements) * half / ranks
	p.bisect(centres, elements[:cut], first, half)
	p.bisect(centres, elements[cut:], first+half, ranks-half)
}
