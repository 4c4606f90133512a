package gpu

import (
	"math/bits"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// The shape of a block. On an H100 the neighbouring choices are within 1% of
// this one, as is compiling the strides in; capping the registers to fit more
// blocks costs 10% or more.
const (
	blockThreads = 256
	rowThreads   = 32 // of them along a row
	blockPlanes  = 32 // that a block marches through, at most
)

// sweep is the Sweep of csrc/kernels/update.cu.tmpl.
type sweep struct {
	lo, hi                       [3]int32
	rowTiles, planeTiles, planes int32
	rowShift                     int32
}

// sweeps has room for a box's whole rim.
type sweeps struct {
	of      [6]sweep
	columns int32
}

// Update is an equation compiled for the layouts of its operands.
type Update[T mesh.Real] struct {
	grid   *mesh.Grid
	module *cuda.Module
	kernel *cuda.Kernel
	out    int
	args   []any // an array and a layout for each operand, then the sweeps
}

// Wraps reports whether a kernel can take an operand's neighbours along the last axis from the row's
// other end. That saves filling ghosts there, which lie a few words to a cache line. All ranks agree on it.
func Wraps[T mesh.Real](g *mesh.Grid, reach geom.Reach) bool {
	geometry, n := g.Geometry(), g.Geometry().Shape[2]
	return g.Stream() != nil && geometry.Periodic[2] && geometry.Ranks[2] == 1 && !geometry.Looped[2] &&
		!reach.Corners && n%mesh.Lanes[T]() == 0 && reach.Depth[2] <= n
}

// New compiles the update that stores the tree's value in the operand out.
func New[T mesh.Real](g *mesh.Grid, tree *expr.Node, layouts []geom.Layout, out int) (*Update[T], error) {
	wraps := make([]bool, len(layouts))
	for o := range wraps {
		wraps[o] = Wraps[T](g, tree.Reach(o))
	}
	module, err := g.Stream().Device().Compile(Program[T](tree, layouts, wraps, out))
	if err != nil {
		return nil, err
	}
	u := &Update[T]{grid: g, module: module, out: out}
	for _, l := range layouts {
		u.args = append(u.args, nil, mesh.LayoutOf(l))
	}
	u.args = append(u.args, nil)
	u.kernel, err = module.Kernel("update")
	return u, err
}

// Over returns a function that queues the computation of up to six boxes, in local indices, as one launch.
func (u *Update[T]) Over(boxes ...geom.Box) func(s *cuda.Stream, operands []mesh.Array[T]) error {
	if boxes = slices.DeleteFunc(slices.Clone(boxes), geom.Box.Empty); len(boxes) == 0 {
		return func(*cuda.Stream, []mesh.Array[T]) error { return nil }
	}
	shape, all := u.plan(boxes)
	args := slices.Clone(u.args)
	args[len(args)-1] = all
	return func(s *cuda.Stream, operands []mesh.Array[T]) error {
		for o, a := range operands {
			args[2*o] = a.Arg(o == u.out)
		}
		return u.kernel.Launch(s, shape, args...)
	}
}

// plan covers the boxes with blocks.
func (u *Update[T]) plan(boxes []geom.Box) (shape cuda.Shape, all sweeps) {
	for n, box := range boxes {
		vectors := geom.CeilDiv(box.Hi[2], mesh.Lanes[T]()) - box.Lo[2]/mesh.Lanes[T]()
		// A box that is thin along one axis of the block leaves its threads to the other.
		y := min(ceilPow2(box.Size()[1]), blockThreads/min(rowThreads, ceilPow2(vectors)))
		x := min(ceilPow2(vectors), blockThreads/y)
		all.of[n] = sweep{rowTiles: int32(geom.CeilDiv(vectors, x)), rowShift: int32(bits.TrailingZeros(uint(x)))}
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
	blocksEach := 8
	if len(boxes) > 1 {
		blocksEach = 4
	}
	planes := min(blockPlanes, max(1, tiles/(blocksEach*u.grid.Stream().Device().Properties().Multiprocessors)))
	for n, box := range boxes {
		s := &all.of[n]
		s.planes = int32(planes)
		for axis := range 3 {
			s.lo[axis], s.hi[axis] = int32(box.Lo[axis]), int32(box.Hi[axis])
		}
		shape.Grid.X = max(shape.Grid.X, int(s.planeTiles)*geom.CeilDiv(box.Size()[0], planes))
	}
	shape.Grid.Y, all.columns = len(boxes), int32(u.grid.Owned().Size()[2])
	return shape, all
}

func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }

// Close unloads the kernel.
func (u *Update[T]) Close() error { return u.module.Close() }
