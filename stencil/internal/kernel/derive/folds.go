package derive

import (
	"go/token"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// The transpose of an exchange would add ghosts to their points in an order that depends on the cut. So a point near a
// wall works out itself what the ghosts that stand for it gather.

// fold is what the points of a box take from the ghosts beyond one face.
type fold struct {
	value graph.Value
	box   geom.Box
}

// source returns the index that a ghost or an image copies along an axis, and the factor, which is 0 if there is none.
func (a Array) source(axis, index int) (from int, sign float64) {
	walls, end := a.Patch.With(a.Fallback), a.Patch.Inner().Hi[axis]
	for sign = 1; sign != 0 && (index < 0 || index >= end); {
		w := walls.Wall(axis, 0)
		if index >= end {
			w = walls.Wall(axis, 1)
		}
		if w.Image(index) == index {
			return index, 0
		}
		index, sign = w.Image(index), sign*w.Sign()
	}
	return index, sign
}

// ghosts yields the indices of a box that copy others along an axis.
func (a Array) ghosts(axis int, reached geom.Box, yield func(ghost, from int, sign float64)) {
	for i := reached.Lo[axis]; i < reached.Hi[axis] && !a.Patch.Periodic[axis]; i++ {
		if from, sign := a.source(axis, i); from != i && sign != 0 {
			yield(i, from, sign)
		}
	}
}

// hasGhostsIn reports whether any index of a box copies another.
func (a Array) hasGhostsIn(reached geom.Box) (has bool) {
	for axis := range 3 {
		a.ghosts(axis, reached, func(int, int, float64) { has = true })
	}
	return has
}

// folds returns those of all six faces, given what the array gathers at any point of a box. A ghost beyond several faces
// counts for the last of them.
func (a Array) folds(g graph.Sparse, gathered graph.Value, reached geom.Box) (faces [6]fold) {
	for axis := range 3 {
		r := restriction{g, axis, map[located]graph.Value{}}
		a.ghosts(axis, reached, func(ghost, from int, sign float64) {
			v := g.Times(g.Const(sign), r.at(gathered, ghost))
			if v.Node == nil {
				return
			}
			var by geom.Vec
			face, layer := &faces[2*axis], a.Patch.Inner()
			if ghost > 0 {
				face = &faces[2*axis+1]
			}
			by[axis], layer.Lo[axis], layer.Hi[axis] = ghost-from, from, from+1
			v = g.Either(g.Between(axis, from, from+1), v.Shift(by), graph.Value{})
			face.value, face.box = g.Sum(face.value, v), face.box.Join(layer)
		})
		gathered = g.Sum(gathered, faces[2*axis].value, faces[2*axis+1].value)
	}
	return faces
}

// restriction drops from values all that is zero at one index along an axis. Without that, a fold would have a whole
// stencil for each ghost.
type restriction struct {
	graph.Sparse
	axis  int
	known map[located]graph.Value
}

type located struct {
	*graph.Node
	index int
}

// at returns a value for the points with an index.
func (r restriction) at(v graph.Value, index int) graph.Value {
	if v.Node == nil || v.Is(0) {
		return graph.Value{}
	} else if !v.Varies[r.axis] {
		return v
	}
	key := located{v.Node, index + v.At[r.axis]}
	made, known := r.known[key]
	if !known {
		made = r.node(key)
		r.known[key] = made
	}
	return shifted(made, v)
}

func (r restriction) node(n located) graph.Value {
	arg := func(i int) graph.Value { return r.at(n.Args[i], n.index) }
	switch {
	case n.Op == graph.Inside && (n.index < n.Box.Lo[r.axis] || n.index >= n.Box.Hi[r.axis]):
		return graph.Value{}
	case n.Op == graph.Inside && !n.Varies[(r.axis+1)%3] && !n.Varies[(r.axis+2)%3]:
		return r.Const(1)
	case n.Op == graph.Select && arg(0).Node == nil:
		return arg(2)
	case n.Op == graph.Select && arg(0).Is(1):
		return arg(1)
	case n.Op == graph.Select:
		return r.Either(arg(0), arg(1), arg(2))
	case n.Op == graph.Add:
		return r.Sum(arg(0), arg(1))
	case n.Op == graph.Sub:
		return r.Minus(arg(0), arg(1))
	case n.Op == graph.Neg:
		return r.Negative(arg(0))
	case n.Op == graph.Mul, n.Op == graph.Fma:
		return r.Sum(arg(2), r.Times(arg(0), arg(1)))
	case n.Func == graph.Tests[token.LAND] && (arg(0).Node == nil || arg(1).Node == nil):
		return graph.Value{}
	}
	return r.Rebuild(graph.Value{Node: n.Node}, func(v graph.Value) graph.Value {
		return r.Convert(r.Or(r.at(v, n.index)), v.Single)
	})
}
