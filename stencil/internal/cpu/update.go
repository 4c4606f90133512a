package cpu

import (
	"slices"

	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

const (
	stretch    = 1024    // points of a row in one pass
	tileRows   = 16      // so that the planes that a difference spans stay in the second-level cache
	tilePoints = 1 << 13 // the least work that is worth handing to a goroutine
)

// Update is an equation made ready for the layouts of its operands.
type Update[T mesh.Real] struct {
	share   node.Share
	layouts []geom.Layout
	passes  []pass[T]
	workers []worker[T]
	tiles   []geom.Box
}

type worker[T mesh.Real] struct {
	scratch []T
	points  []int // where the stretch starts in each operand
	args    [][]T
}

// New prepares the update that stores the tree's value in the operand out.
func New[T mesh.Real](share node.Share, tree *expr.Node, layouts []geom.Layout, out int) *Update[T] {
	c := compile[T](tree, layouts, out)
	scratch := make([]T, c.rows*stretch)
	for row, value := range c.constants {
		broadcast(scratch[row*stretch:][:stretch], 0, [][]T{{value}})
	}
	u := &Update[T]{share: share, layouts: layouts, passes: c.passes}
	for range share.Workers {
		// The spare capacity keeps the workers' small slices on different cache lines.
		u.workers = append(u.workers, worker[T]{slices.Clone(scratch), make([]int, len(layouts), len(layouts)+16), make([][]T, 16)})
	}
	return u
}

// Run computes the points of box, in local indices.
func (u *Update[T]) Run(operands []mesh.Array[T], box geom.Box) error {
	size := box.Size()
	if size.Count() == 0 {
		return nil
	}
	tile := geom.Vec{1, min(size[1], tileRows), min(size[2], tilePoints)}
	tile[0] = max(tilePoints/tile.Count(), min(64, size.Count()/tile.Count()/(8*len(u.workers))), 1)
	u.tiles = slices.AppendSeq(u.tiles[:0], box.Tiles(tile))
	u.share.Each(len(u.tiles), func(w, t int) {
		tile := u.tiles[t]
		for i := tile.Lo[0]; i < tile.Hi[0]; i++ {
			for j := tile.Lo[1]; j < tile.Hi[1]; j++ {
				for k := tile.Lo[2]; k < tile.Hi[2]; k += stretch {
					u.row(&u.workers[w], operands, geom.Vec{i, j, k}, min(stretch, tile.Hi[2]-k))
				}
			}
		}
	})
	return nil
}

func (u *Update[T]) row(w *worker[T], operands []mesh.Array[T], start geom.Vec, n int) {
	for o := range w.points {
		w.points[o] = u.layouts[o].Index(start)
	}
	find := func(s slot) []T {
		if s.operand < 0 {
			return w.scratch[s.offset*stretch:]
		}
		return operands[s.operand].Host[w.points[s.operand]+s.offset:]
	}
	for i := range u.passes {
		p := &u.passes[i]
		args := w.args[:len(p.args)]
		for a, s := range p.args {
			args[a] = find(s)
		}
		length := n
		if p.dst.uniform {
			length = 1
		}
		p.run(find(p.dst)[:length], p.weight, args)
	}
}

// Close has nothing to free.
func (*Update[T]) Close() error { return nil }
