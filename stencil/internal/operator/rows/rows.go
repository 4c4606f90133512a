// Package rows gives the entries of a stencil operator as values of the compiler's graph, whether they are stored or
// come from an equation. Kernels that need them, such as a smoother's, then compute them where they use them.
package rows

import (
	"errors"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Entries is a point's row, by the offset of each column. An entry is 0 where its column lies beyond the grid.
// Beyond the end of a periodic axis, it is that of the row which the ghost stands for.
type Entries = map[geom.Vec]graph.Value

// Offsets returns those of some entries, in order.
func Offsets(e Entries) []geom.Vec { return slices.SortedFunc(maps.Keys(e), geom.Compare) }

// Rows is an operator from one field to another of the same grid.
type Rows struct {
	Grid    *mesh.Grid
	Single  bool
	Entries Entries
	Arrays  []stage.Array // by the number of each load
	Cells   []algebra.Cell
	Stored  bool         // the entries lie in a stack
	Usable  func() error // reports an array or a scalar that is closed
}

// Source is an op.Core that can tell its rows.
type Source interface {
	// Rows is local. It returns nil if the operator is not one on a single field.
	Rows() *Rows
}

// Nearest returns an offset without its whole turns round periodic axes, and whether any point has a column there.
func Nearest(p geom.Partition, offset geom.Vec) (_ geom.Vec, exists bool) {
	for axis, n := range p.Shape {
		if !p.Periodic[axis] && offset[axis]/n != 0 {
			return offset, false
		}
		offset[axis] %= n
	}
	return offset, true
}

// Tidy returns entries under their [Nearest] offsets, in a form that can be read at other points too.
func Tidy(g graph.Sparse, p geom.Partition, given Entries) Entries {
	tidy := Entries{}
	for _, offset := range Offsets(given) {
		if nearest, exists := Nearest(p, offset); exists {
			tidy[nearest] = g.Sum(tidy[nearest], g.Movable(p.Periods(), given[offset])[0])
		}
	}
	return tidy
}

// Within returns a value where the point, moved by an offset, lies in the grid, and 0 elsewhere.
func Within(g graph.Sparse, p geom.Partition, offset geom.Vec, v graph.Value) graph.Value {
	for axis, by := range offset {
		if by != 0 && !p.Periodic[axis] {
			v = g.Either(g.Between(axis, -by, p.Shape[axis]-by), v, graph.Value{})
		}
	}
	return v
}

// In returns the entries in a builder's graph. The rows' arrays follow so many others there.
func (r *Rows) In(b *stage.Builder, first int) Entries {
	copied := b.Substitute(func(leaf graph.Value) graph.Value {
		if leaf.Op == graph.Load {
			return b.Read(first+leaf.Index, leaf.Part)
		}
		return b.Make(leaf.Recipe)
	})
	entries := Entries{}
	for _, offset := range Offsets(r.Entries) {
		entries[offset] = copied(r.Entries[offset])
	}
	return entries
}

// Deepen makes room for reading the rows at so great a distance, at once, as each step would copy the arrays.
func (r *Rows) Deepen(distance geom.Vec) (err error) {
	for n, offsets := range graph.Reads(slices.Collect(maps.Values(r.Entries))...) {
		if f, is := r.Arrays[n].Memory.(mesh.Level); is {
			err = errors.Join(err, f.Deepen(geom.ReachOf(offsets).Depth.Add(distance)))
		}
	}
	return err
}
