package op

import (
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Numbering is the natural one of a space's points: row-major, one field after another.
type Numbering struct {
	parts  []geom.Partition
	firsts []int // of each field, and then the number of points
}

// Number returns the numbering of a space.
func Number(s Space) Numbering {
	n := Numbering{firsts: []int{0}}
	for i, g := range s {
		p := g.Geometry().Partition
		n.parts, n.firsts = append(n.parts, p), append(n.firsts, n.firsts[i]+p.Shape.Count())
	}
	return n
}

// Len returns the number of points.
func (n Numbering) Len() int { return n.firsts[len(n.parts)] }

// Of returns the number of a field's point.
func (n Numbering) Of(field int, at geom.Vec) int {
	return n.firsts[field] + at.Dot(n.parts[field].Shape.Dense())
}

// Locate inverts Of.
func (n Numbering) Locate(number int) (field int, at geom.Vec) {
	field, _ = slices.BinarySearch(n.firsts[1:], number+1)
	shape, i := n.parts[field].Shape, number-n.firsts[field]
	return field, geom.Vec{i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]}
}

// Owner returns the rank that has a point.
func (n Numbering) Owner(number int) int {
	field, at := n.Locate(number)
	return n.parts[field].Owner(at)
}

// ByRank returns the numbering in which each rank's points follow those of the rank before, in
// their natural order. Rank r has those from firsts[r] up to firsts[r+1].
func (n Numbering) ByRank() (renumber func(natural int) int, firsts []int) {
	ranks := n.parts[0].Ranks.Count()
	firsts = make([]int, ranks+1)
	var starts []int // by rank and field
	for rank := range ranks {
		firsts[rank+1] = firsts[rank]
		for _, p := range n.parts {
			starts = append(starts, firsts[rank+1])
			firsts[rank+1] += p.Owned(rank).Size().Count()
		}
	}
	return func(natural int) int {
		field, at := n.Locate(natural)
		rank := n.parts[field].Owner(at)
		owned := n.parts[field].Owned(rank)
		return starts[rank*len(n.parts)+field] + at.Sub(owned.Lo).Dot(owned.Size().Dense())
	}, firsts
}

// Deliver sends each item to the rank that to names. It returns what this rank is sent, by sender, each in the order sent.
func Deliver[E any](c *mpi.Comm, items []E, to func(E) int) ([][]E, error) {
	if c.Size() == 1 {
		return [][]E{items}, nil
	}
	parcels := make([][]E, c.Size())
	for _, item := range items {
		rank := to(item)
		parcels[rank] = append(parcels[rank], item)
	}
	sent, received := make([]int, c.Size()), make([]int, c.Size())
	for rank, p := range parcels {
		sent[rank] = len(p)
	}
	if err := mpi.Alltoall(c, received, sent); err != nil {
		return nil, err
	}
	total := 0
	for _, n := range received {
		total += n
	}
	all := make([]E, total)
	if err := mpi.Alltoallv(c, all, received, slices.Concat(parcels...), sent); err != nil {
		return nil, err
	}
	for rank, n := range received {
		parcels[rank], all = all[:n:n], all[n:]
	}
	return parcels, nil
}

// VisitPoints shows visit the number and the value of each of this rank's points, on the host.
func VisitPoints[T mesh.Number](s Space, v algebra.Vector[T], a mesh.Access, visit func(number int, value *T)) error {
	numbers := Number(s)
	for field, f := range v {
		err := f.Visit(f.Grid().Owned(), a, func(chunk geom.Box, values []T) error {
			for at := range chunk.Points() {
				visit(numbers.Of(field, at), &values[0])
				values = values[1:]
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
