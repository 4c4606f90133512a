package cpu

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

const (
	stretch    = 1024    // points of a row in one pass
	tileRows   = 16      // so that the planes that a difference spans stay in the second-level cache
	tilePoints = 1 << 13 // the least work that is worth handing to a goroutine
)

// Update is a stage made ready for the layouts of its operands.
type Update[T mesh.Real] struct {
	origin  geom.Vec
	layouts []geom.Layout
	passes  []pass[T]
	workers []worker[T]
}

type worker[T mesh.Real] struct {
	scratch []T
	points  []int // where the stretch starts in each operand
	args    [][]T
}

// New prepares a stage.
func New[T mesh.Real](g *mesh.Grid, stage expr.Stage, layouts []geom.Layout) *Update[T] {
	c := compile[T](stage, layouts)
	scratch := make([]T, c.rows*stretch)
	for row, value := range c.constants {
		broadcast(scratch[row*stretch:][:stretch], 0, [][]T{{value}})
	}
	u := &Update[T]{origin: g.Owned().Lo, layouts: layouts, passes: c.passes}
	for range g.Share().Workers {
		// The spare capacity keeps the workers' small slices on different cache lines.
		u.workers = append(u.workers, worker[T]{slices.Clone(scratch), make([]int, len(layouts), len(layouts)+16), make([][]T, 16)})
	}
	return u
}

// Over returns a function that computes the points of the boxes, in local indices.
func (u *Update[T]) Over(boxes ...geom.Box) (mesh.Sweep[T], error) {
	var tiles []geom.Box
	for _, box := range boxes {
		if size := box.Size(); !box.Empty() {
			tile := geom.Vec{1, min(size[1], tileRows), min(size[2], tilePoints)}
			tile[0] = max(tilePoints/tile.Count(), min(64, size.Count()/tile.Count()/(8*len(u.workers))), 1)
			tiles = slices.AppendSeq(tiles, box.Tiles(tile))
		}
	}
	var (
		operands *mesh.Operands[T]
		next     atomic.Int64
		busy     sync.WaitGroup
	)
	// Starting a goroutine on a function that exists already allocates nothing.
	loops := make([]func(), max(1, min(len(u.workers), len(tiles))))
	for w := range loops {
		loops[w] = func() {
			defer busy.Done()
			for t := int(next.Add(1)) - 1; t < len(tiles); t = int(next.Add(1)) - 1 {
				u.tile(&u.workers[w], operands, tiles[t])
			}
		}
	}
	return func(o *mesh.Operands[T]) error {
		operands = o
		next.Store(0)
		busy.Add(len(loops))
		for _, loop := range loops[1:] {
			go loop()
		}
		loops[0]()
		busy.Wait()
		return nil
	}, nil
}

// Stretch is the most points that Line takes.
const Stretch = stretch

// Line computes the first n points of a row, on the caller's goroutine, which is one of the grid's workers.
func (u *Update[T]) Line(worker int, operands *mesh.Operands[T], n int) {
	u.row(&u.workers[worker], operands, geom.Vec{}, n)
}

func (u *Update[T]) tile(w *worker[T], operands *mesh.Operands[T], tile geom.Box) {
	for i := tile.Lo[0]; i < tile.Hi[0]; i++ {
		for j := tile.Lo[1]; j < tile.Hi[1]; j++ {
			for k := tile.Lo[2]; k < tile.Hi[2]; k += stretch {
				u.row(w, operands, geom.Vec{i, j, k}, min(stretch, tile.Hi[2]-k))
			}
		}
	}
}

func (u *Update[T]) row(w *worker[T], operands *mesh.Operands[T], start geom.Vec, n int) {
	for o := range w.points {
		w.points[o] = u.layouts[o].Index(start)
	}
	find := func(s slot) []T {
		if s.operand < 0 {
			return w.scratch[s.offset*stretch:]
		}
		return operands.Arrays[s.operand].Host[w.points[s.operand]+s.offset:]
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
		if p.leaf != nil {
			fill(find(p.dst)[:length], p.leaf, start.Add(u.origin), operands)
		} else {
			p.run(find(p.dst)[:length], p.weight, args)
		}
	}
}
