package stencil_test

import (
	"math/rand/v2"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
)

// domain is the reference for ghosts: one global array, looked up a point at a time.
type domain struct {
	shape    []int
	periodic []bool
	edges    [][2]stencil.Edge
	cuts     []int // where an axis is cut into two patches, or 0
}

func randomDomain(r *rand.Rand, cut bool) (d domain) {
	for range 1 + r.IntN(3) {
		n, at := 1+r.IntN(9), 0
		if cut && r.IntN(3) > 0 {
			at = 2 + r.IntN(7)
			n = at + 2 + r.IntN(7)
		}
		periodic, edges := r.IntN(3) == 0, [2]stencil.Edge{}
		if !periodic && n > 1 {
			edges = [2]stencil.Edge{stencil.Edge(r.IntN(3)), stencil.Edge(r.IntN(3))}
		}
		d.shape, d.periodic, d.edges, d.cuts = append(d.shape, n), append(d.periodic, periodic), append(d.edges, edges), append(d.cuts, at)
	}
	return d
}

// find returns the row-major place of the point that an index stands for, and the factor on its value.
func (d domain) find(index []int) (place int, factor float64) {
	factor = 1
	sign := map[stencil.Edge]float64{stencil.Mirror: 1, stencil.AntiMirror: -1}
	for axis, i := range index {
		n := d.shape[axis]
		for i < 0 || i >= n {
			switch {
			case d.periodic[axis] || n == 1:
				if i = (i + 100*n) % n; !d.periodic[axis] {
					factor = 0
				}
			case i < 0:
				i, factor = -i, factor*sign[d.edges[axis][0]]
			default:
				i, factor = 2*(n-1)-i, factor*sign[d.edges[axis][1]]
			}
		}
		place = place*n + i
	}
	return place, factor
}

// patch is a box of a domain on a grid of its own, whose axis a follows the domain's axes[a].
type patch struct {
	stencil.Box
	axes     []int
	backward []bool // by the domain's axis
	grid     *stencil.Grid
}

func (p *patch) global(index []int) []int {
	at := make([]int, len(index))
	for a, axis := range p.axes {
		if at[axis] = p.Lo[axis] + index[a]; p.backward[axis] {
			at[axis] = p.Hi[axis] - 1 - index[a]
		}
	}
	return at
}

// patches cuts the domain, and turns, flips and shares out each part at random. It returns the first grid's refusal.
func (d domain) patches(job *bind.Job, r *rand.Rand) (all []*patch, err error) {
	choices := stencil.Box{Lo: make([]int, len(d.shape))}
	for _, at := range d.cuts {
		choices.Hi = append(choices.Hi, 1+min(at, 1))
	}
	for _, choice := range choices.Points() {
		p := &patch{axes: r.Perm(len(d.shape))}
		for axis, c := range choice {
			ends := slices.Compact([]int{0, d.cuts[axis], d.shape[axis]})
			p.Lo, p.Hi, p.backward = append(p.Lo, ends[c]), append(p.Hi, ends[c+1]), append(p.backward, r.IntN(2) == 0)
		}
		var shape, periodic []int
		for a, axis := range p.axes {
			if shape = append(shape, p.Shape()[axis]); d.periodic[axis] && d.cuts[axis] == 0 {
				periodic = append(periodic, a)
			}
		}
		options := []stencil.GridOption{stencil.Periodic(periodic...), stencil.WrapThroughMPI(periodic[:r.IntN(len(periodic)+1)]...)}
		if a := r.IntN(len(shape)); r.IntN(2) == 0 && shape[a] >= job.World.Size() {
			ranks := slices.Repeat([]int{1}, len(shape))
			ranks[a] = job.World.Size()
			options = append(options, stencil.Ranks(ranks...))
		}
		if p.grid, err = stencil.NewGrid(job, shape, options...); err != nil {
			break
		}
		all = append(all, p)
	}
	return all, err
}

// fieldsOn returns a field on each patch, joined into one over the domain.
func fieldsOn[T stencil.Real](d domain, patches []*patch) (fields []*stencil.Field[T], err error) {
	for _, p := range patches {
		var options []stencil.FieldOption
		for a, axis := range p.axes {
			var edges [2]stencil.Edge
			if p.Lo[axis] == 0 {
				edges[0] = d.edges[axis][0]
			}
			if p.Hi[axis] == d.shape[axis] {
				edges[1] = d.edges[axis][1]
			}
			if p.backward[axis] {
				slices.Reverse(edges[:])
			}
			if !d.periodic[axis] {
				options = append(options, stencil.Edges(a, edges[0], edges[1]))
			}
		}
		fields = append(fields, must.Get(stencil.NewField[T](p.grid, options...)))
	}
	for i, p := range patches {
		for axis := range d.shape {
			next := slices.Clone(p.Lo)
			if next[axis] = p.Hi[axis] % d.shape[axis]; d.cuts[axis] == 0 || next[axis] == 0 && !d.periodic[axis] {
				continue
			}
			j := slices.IndexFunc(patches, func(q *patch) bool { return slices.Equal(q.Lo, next) })
			q := patches[j]
			normal := func(other int) bool { return other == axis }
			o := stencil.Orientation{Swap: !slices.Equal(slices.DeleteFunc(slices.Clone(p.axes), normal), slices.DeleteFunc(slices.Clone(q.axes), normal))}
			for a, other := range p.axes {
				if other != axis && p.backward[other] != q.backward[other] {
					o.Flip = append(o.Flip, a)
				}
			}
			if err := stencil.Join(
				stencil.Face[T]{Field: fields[i], Axis: slices.Index(p.axes, axis), High: !p.backward[axis]},
				stencil.Face[T]{Field: fields[j], Axis: slices.Index(q.axes, axis), High: q.backward[axis]}, o); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}
