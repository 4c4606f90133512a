package main

import "fmt"

// newBox returns a mesh of equal elements. Its sides are the boundaries x0, x1, y0, y1, z0 and z1.
// An axis for whose sides there is no wall is periodic.
func newBox(low, high point, cells [3]int, walls map[string]wall) *mesh {
	m := &mesh{boundaries: map[string][]facet{}}
	counts := [3]int{cells[0] + 1, cells[1] + 1, cells[2] + 1}
	for _, at := range lattice(counts) {
		var p point
		for axis := range p {
			p[axis] = low[axis] + (high[axis]-low[axis])*float64(at[axis])/float64(cells[axis])
		}
		m.nodes = append(m.nodes, p)
	}
	for e, at := range lattice(cells) {
		h := hex{label: e + 1, order: 1}
		for _, by := range cube(2) {
			h.nodes = append(h.nodes, at[0]+by[0]+counts[0]*(at[1]+by[1]+counts[1]*(at[2]+by[2])))
		}
		m.hexes = append(m.hexes, h)
		for face, f := range faces {
			if at[f.axis] == f.end*(cells[f.axis]-1) {
				name := sideName(f.axis, f.end, walls)
				m.boundaries[name] = append(m.boundaries[name], facet{h.label, h.corners(face)})
			}
		}
	}
	return m
}

func sideName(axis, end int, walls map[string]wall) string {
	letter := "xyz"[axis : axis+1]
	_, low := walls[letter+"0"]
	_, high := walls[letter+"1"]
	if low || high {
		return fmt.Sprint(letter, end)
	}
	return fmt.Sprintf("periodic_%s_%c", letter, "lr"[end])
}
