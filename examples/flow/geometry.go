package main

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/examples/internal/lagrange"
)

// The variables of the geometry at a point. The first nine are the gradients of the three reference coordinates.
const (
	volumeVariables = 10 // and the Jacobian determinant
	faceVariables   = 13 // and the unit outward normal, and the ratio of areas
)

// geometry has the rank's, in the order of Matrix.Set. If all of a mesh's elements are parallelepipeds, one row serves
// a whole volume and one a whole face, and the kernels then read next to nothing of it.
type geometry struct {
	volumeRows, rowsAFace int
	volume, faces         []float64 // the latter on the leading faces
}

// newGeometry reports an element of this rank that is folded or flat.
func newGeometry(d *domain, r reference) (geometry, error) {
	samples, points := even(r.n-1), r.points
	if d.isAffine() {
		samples, points = even(1), []float64{0}
	}
	n, count := len(points), len(d.mine)
	g := geometry{volumeRows: n * n * n, rowsAFace: n * n}
	g.volume = make([]float64, g.volumeRows*volumeVariables*count)
	g.faces = make([]float64, len(d.leading)*g.rowsAFace*faceVariables*count)

	line := lagrange.Interpolation(samples, points)
	parts := []mat.Matrix{tensor(line, line, line)}
	for _, face := range d.leading {
		each := [3]mat.Matrix{line, line, line}
		each[faces[face].axis] = lagrange.Interpolation(samples, []float64{outward(face)})
		parts = append(parts, tensor(each[0], each[1], each[2]))
	}
	toPoints, positions, metrics := stacked(parts...), d.sampler(samples), newMetrics(samples)
	probe := newProbe(samples)
	folded := func(e int, determinant float64) error {
		return fmt.Errorf("%s, is flat, folded or inside out: its Jacobian determinant falls to %.3g", d.name(e), determinant)
	}
	for place, e := range d.mine {
		shape := positions(e)
		// An edge whose faces meet at a straight angle has a zero, which does no harm, as no point of the scheme is there.
		if least, most := probe.determinants(shape); least < -1e-9*most {
			return g, folded(e, least)
		}
		all := product(toPoints, metrics.of(shape))
		for row := range all.RawMatrix().Rows {
			cofactors, determinant := all.RawRowView(row)[:9], all.At(row, 9)
			if !(determinant > 0) {
				return g, folded(e, determinant)
			}
			values := make([]float64, 0, faceVariables)
			for _, cofactor := range cofactors {
				values = append(values, cofactor/determinant)
			}
			if row < g.volumeRows {
				scatter(g.volume, row, place, count, append(values, determinant))
				continue
			}
			face := d.leading[(row-g.volumeRows)/g.rowsAFace]
			normal := point(cofactors[3*faces[face].axis:])
			unit := normal.times(outward(face) / normal.length())
			scatter(g.faces, row-g.volumeRows, place, count, append(values, unit[0], unit[1], unit[2], normal.length()))
		}
	}
	return g, nil
}

// probe takes a cube of samples to the slopes along each axis on a lattice twice as fine, with corners, edges and faces.
type probe [3]*mat.Dense

func newProbe(samples []float64) (p probe) {
	finer := resampling(samples, even(2*(len(samples)-1)))
	for axis, slopes := range newMetrics(samples) {
		p[axis] = product(finer, slopes)
	}
	return p
}

// determinants returns the range of the Jacobian's in an element.
func (p probe) determinants(positions *mat.Dense) (least, most float64) {
	a, b, c := product(p[0], positions), product(p[1], positions), product(p[2], positions)
	least, most = math.Inf(1), math.Inf(-1)
	for i := range a.RawMatrix().Rows {
		determinant := point(a.RawRowView(i)).dot(point(b.RawRowView(i)).cross(point(c.RawRowView(i))))
		least, most = min(least, determinant), max(most, determinant)
	}
	return least, most
}

// scatter sets the variables of one row and element, among values in the order of Matrix.Set.
func scatter(all []float64, row, element, elements int, variables []float64) {
	for v, value := range variables {
		all[(row*len(variables)+v)*elements+element] = value
	}
}

// isAffine reports whether all elements are parallelepipeds, but for the rounding of their nodes.
func (m *mesh) isAffine() bool {
	const tolerance = 1e-10
	for _, h := range m.hexes {
		origin := m.nodes[h.nodes[0]]
		var edges [3]point
		for axis := range edges {
			var at [3]int
			at[axis] = 1
			edges[axis] = m.nodes[h.corner(at)].minus(origin).times(1 / float64(h.order))
		}
		size := min(edges[0].length(), edges[1].length(), edges[2].length())
		for i, at := range cube(h.order + 1) {
			miss := m.nodes[h.nodes[i]].minus(origin)
			for axis, edge := range edges {
				miss = miss.minus(edge.times(float64(at[axis])))
			}
			if miss.length() > tolerance*size {
				return false
			}
		}
	}
	return true
}

// sampler returns the function that gives an element's positions, a row each, at a cube of reference points.
func (m *mesh) sampler(points []float64) func(element int) *mat.Dense {
	byOrder := map[int]*mat.Dense{}
	return func(element int) *mat.Dense {
		h := m.hexes[element]
		if byOrder[h.order] == nil {
			byOrder[h.order] = resampling(even(h.order), points)
		}
		nodes := mat.NewDense(len(h.nodes), 3, nil)
		for i, node := range h.nodes {
			nodes.SetRow(i, m.nodes[node][:])
		}
		return product(byOrder[h.order], nodes)
	}
}

// metrics differentiates along each axis of a cube of samples.
type metrics [3]*mat.Dense

func newMetrics(samples []float64) (m metrics) {
	for axis := range m {
		m[axis] = alongAxis(axis, lagrange.Differentiation(samples))
	}
	return m
}

// of returns, at each sample, the Jacobian's nine cofactors and its determinant. The cofactors are taken as a curl,
// so that their discrete divergence vanishes, and a uniform stream stays uniform in a curved element.
func (m metrics) of(positions *mat.Dense) *mat.Dense {
	n, _ := positions.Dims()
	at := func(a *mat.Dense, row int) point { return point(a.RawRowView(row)) }
	var tangents, moments [3]*mat.Dense
	for axis := range m {
		tangents[axis], moments[axis] = product(m[axis], positions), mat.NewDense(n, 3, nil)
		for i := range n {
			moment := at(positions, i).minus(at(positions, 0)).cross(at(tangents[axis], i)).times(0.5)
			moments[axis].SetRow(i, moment[:])
		}
	}
	all := mat.NewDense(n, volumeVariables, nil)
	for axis := range m {
		next, last := (axis+1)%3, (axis+2)%3
		cofactors := all.Slice(0, n, 3*axis, 3*axis+3).(*mat.Dense)
		cofactors.Sub(product(m[next], moments[last]), product(m[last], moments[next]))
	}
	for i := range n {
		all.Set(i, 9, at(tangents[0], i).dot(at(tangents[1], i).cross(at(tangents[2], i))))
	}
	return all
}
