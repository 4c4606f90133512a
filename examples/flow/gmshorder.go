package main

// Gmsh lists an element's corners, then the nodes within each edge, and then those within each face and within
// the volume, which it orders as a smaller element of their own.
var (
	gmshCorners = []point{{0, 0, 0}, {1, 0, 0}, {1, 1, 0}, {0, 1, 0}, {0, 0, 1}, {1, 0, 1}, {1, 1, 1}, {0, 1, 1}}
	gmshEdges   = [][2]int{{0, 1}, {0, 3}, {0, 4}, {1, 2}, {1, 5}, {2, 3}, {2, 6}, {3, 7}, {4, 5}, {4, 7}, {5, 6}, {6, 7}}
	gmshFaces   = [][4]int{{0, 3, 2, 1}, {0, 1, 5, 4}, {0, 4, 7, 3}, {1, 2, 6, 5}, {2, 3, 7, 6}, {4, 5, 6, 7}}
)

// gmshOrder returns, for each node of a hexahedron in a file, its place among those of a hex.
func gmshOrder(order int) (places []int) {
	n := float64(order + 1)
	for _, p := range cubeNodes(point{}, float64(order)) {
		places = append(places, int(p.dot(point{1, n, n * n})))
	}
	return places
}

func cubeNodes(first point, side float64) (nodes []point) {
	if side < 0 {
		return nil
	} else if side == 0 {
		return []point{first}
	}
	towards := func(from, to int) point { return gmshCorners[to].minus(gmshCorners[from]) }
	for _, c := range gmshCorners {
		nodes = append(nodes, first.plus(c.times(side)))
	}
	for _, e := range gmshEdges {
		nodes = append(nodes, edgeNodes(nodes[e[0]], towards(e[0], e[1]), side)...)
	}
	for _, f := range gmshFaces {
		s, t := towards(f[0], f[1]), towards(f[0], f[3])
		nodes = append(nodes, squareNodes(nodes[f[0]].plus(s).plus(t), s, t, side-2)...)
	}
	return append(nodes, cubeNodes(first.plus(point{1, 1, 1}), side-2)...)
}

func squareNodes(first, s, t point, side float64) []point {
	if side < 0 {
		return nil
	} else if side == 0 {
		return []point{first}
	}
	nodes := []point{first, first.plus(s.times(side)), first.plus(s.plus(t).times(side)), first.plus(t.times(side))}
	for corner, along := range []point{s, t, s.times(-1), t.times(-1)} {
		nodes = append(nodes, edgeNodes(nodes[corner], along, side)...)
	}
	return append(nodes, squareNodes(first.plus(s).plus(t), s, t, side-2)...)
}

func edgeNodes(first, along point, side float64) (nodes []point) {
	for i := 1.0; i < side; i++ {
		nodes = append(nodes, first.plus(along.times(i)))
	}
	return nodes
}
