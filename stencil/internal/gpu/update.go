package gpu

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// blockThreads is the most that a block has.
const blockThreads = 256

// choice is how a stage is run. Its fields are exported for the cache.
type choice struct {
	Variant
	Threads, RowThreads int     // of a block, and those of them along a row
	Planes              int     // that a block marches through, or 0 for as many as keep the device busy
	Seconds             float64 // that it took, if it was timed
}

var untuned = choice{Variant: Plain, Threads: blockThreads, RowThreads: 32}

// sweep is the Sweep of csrc/kernels/update.cu.tmpl.
type sweep struct {
	lo, hi                       [3]int32
	rowTiles, planeTiles, planes int32
	rowShift                     int32
}

// sweeps has room for a box's whole rim.
type sweeps struct {
	of           [6]sweep
	origin       [3]int32
	columns, dry int32
}

// Update is a stage compiled for the layouts of its operands.
type Update[T mesh.Real] struct {
	grid    *mesh.Grid
	stage   expr.Stage
	layouts []geom.Layout
	wraps   []bool
	scalars scalars
	choices map[string]choice // by the boxes that were tuned
}

// Wraps reports whether a kernel can take an operand's neighbours along the last axis from the row's
// other end. That saves filling ghosts there, which lie a few words to a cache line. All ranks agree on it.
func Wraps[T mesh.Real](g *mesh.Grid, reach geom.Reach) bool {
	geometry, n := g.Geometry(), g.Geometry().Shape[2]
	return g.Stream() != nil && geometry.Periodic[2] && geometry.Ranks[2] == 1 && !geometry.Looped[2] &&
		!reach.Corners && n%geom.Lanes[T]() == 0 && reach.Depth[2] <= n
}

// New returns the stage as it runs without tuning. It compiles nothing yet, and serves a CPU's grid for Source.
func New[T mesh.Real](g *mesh.Grid, stage expr.Stage, layouts []geom.Layout) *Update[T] {
	u := &Update[T]{grid: g, stage: stage, layouts: layouts, scalars: scalarsOf(stage.Updates), choices: map[string]choice{}}
	for o := range layouts {
		u.wraps = append(u.wraps, Wraps[T](g, stage.Reach(o)))
	}
	return u
}

func (u *Update[T]) choice(boxes []geom.Box) choice {
	return cmp.Or(u.choices[fmt.Sprint(boxes)], untuned)
}

// Source returns the CUDA C++ of the kernel for some boxes.
func (u *Update[T]) Source(boxes ...geom.Box) string {
	return Program[T](u.stage, u.layouts, u.wraps, u.choice(boxes).Variant).Source
}

// Over returns what queues the computation of up to six boxes, in local indices, as one launch.
func (u *Update[T]) Over(boxes ...geom.Box) (mesh.Sweep[T], error) {
	return u.over(u.choice(boxes), false, boxes)
}

// Beside is Over for a box that is computed while messages travel. A large one takes two launches: MPI may copy with
// a kernel of its own, which gets no multiprocessor until all the blocks of a launch before it have started.
func (u *Update[T]) Beside(box geom.Box) (mesh.Sweep[T], error) {
	const splitFrom, planes = 1 << 24, 32
	c, early, late := u.choice([]geom.Box{box}), box, box
	if box.Size().Count() < splitFrom {
		return u.Over(box)
	}
	early.Hi[0] = box.Lo[0] + box.Size()[0]/2/planes*planes
	late.Lo[0] = early.Hi[0]
	first, err1 := u.over(c, false, []geom.Box{early})
	second, err2 := u.over(c, false, []geom.Box{late})
	return func(o *mesh.Operands[T]) error { return errors.Join(first(o), second(o)) }, errors.Join(err1, err2)
}

func (u *Update[T]) over(c choice, dry bool, boxes []geom.Box) (mesh.Sweep[T], error) {
	if boxes = slices.DeleteFunc(slices.Clone(boxes), geom.Box.Empty); len(boxes) == 0 {
		return func(*mesh.Operands[T]) error { return nil }, nil
	}
	kernel, err := u.grid.Generated(Program[T](u.stage, u.layouts, u.wraps, c.Variant))
	if err != nil {
		return nil, err
	}
	shape, all := u.plan(c, boxes)
	if dry {
		all.dry = 1
	}
	written := make([]bool, len(u.layouts))
	for o := range written {
		written[o] = u.stage.Writes(o)
	}
	return launcher[T](kernel, shape, u.layouts, written, u.scalars, all), nil
}

// launcher returns what passes a kernel each array with its layout, then the scalars, then last.
func launcher[T mesh.Real](kernel *cuda.Kernel, shape cuda.Shape, layouts []geom.Layout, written []bool, s scalars, last any) mesh.Sweep[T] {
	var args []any
	for _, l := range layouts {
		args = append(args, nil, l.Strides())
	}
	if args = append(args, make([]any, s.cells)...); s.live {
		args = append(args, nil)
	}
	args = append(args, last)
	return func(o *mesh.Operands[T]) error {
		for n, a := range o.Arrays {
			args[2*n] = a.Arg(written[n])
		}
		for c := range s.cells {
			args[2*len(layouts)+c] = o.Cells[c].Arg(false)
		}
		if s.live {
			args[len(args)-2] = cuda.Live(o.Numbers)
		}
		return kernel.Launch(o.Stream, shape, args...)
	}
}

// plan covers the boxes with blocks.
func (u *Update[T]) plan(c choice, boxes []geom.Box) (shape cuda.Shape, all sweeps) {
	lanes := c.VectorBytes / sizeOf[T]()
	for n, box := range boxes {
		vectors := geom.CeilDiv(box.Hi[2], lanes) - box.Lo[2]/lanes
		// A box that is thin along one axis of the block leaves its threads to the other.
		y := min(ceilPow2(box.Size()[1]), c.Threads/min(c.RowThreads, ceilPow2(vectors)))
		x := min(ceilPow2(vectors), c.Threads/y)
		all.of[n] = sweep{lo: box.Lo.Int32(), hi: box.Hi.Int32(), rowTiles: int32(geom.CeilDiv(vectors, x)), rowShift: int32(bits.TrailingZeros(uint(x)))}
		shape.Block.X = max(shape.Block.X, x*y)
	}
	tiles := 0
	for n, box := range boxes {
		s := &all.of[n]
		s.planeTiles = s.rowTiles * int32(geom.CeilDiv(box.Size()[1], shape.Block.X>>s.rowShift))
		tiles += box.Size()[0] * int(s.planeTiles)
	}
	// Small boxes march less far, so that there are still blocks for every multiprocessor. A rim
	// makes do with fewer: each block first reads the planes before its own, which doubles a short march.
	const mostPlanes = 8
	planes, blocksEach := c.Planes, 8
	if len(boxes) > 1 {
		blocksEach = 4
	}
	if planes == 0 {
		planes = min(mostPlanes, max(1, tiles/(blocksEach*u.grid.Stream().Device().Properties().Multiprocessors)))
	}
	for n, box := range boxes {
		all.of[n].planes = int32(planes)
		shape.Grid.X = max(shape.Grid.X, int(all.of[n].planeTiles)*geom.CeilDiv(box.Size()[0], planes))
	}
	owned := u.grid.Owned()
	shape.Grid.Y, all.origin, all.columns = len(boxes), owned.Lo.Int32(), int32(owned.Size()[2])
	return shape, all
}

func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }
