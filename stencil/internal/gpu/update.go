package gpu

import (
	"math/bits"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// The shape of a block. On an H100 the neighbouring choices are within 1% of
// this one, as is compiling the strides in; capping the registers to fit more
// blocks costs 15% or more.
const (
	blockThreads = 256
	rowThreads   = 32 // of them along a row
	blockPlanes  = 32 // that a block marches through, at most
)

// Layout is the Layout of csrc/kernels/prelude.h.
type Layout struct{ Origin, Plane, Row int }

// LayoutOf returns l as kernels take it.
func LayoutOf(l geom.Layout) Layout { return Layout{l.Origin, l.Stride[0], l.Stride[1]} }

// sweep is the Sweep of csrc/kernels/update.cu.tmpl.
type sweep struct {
	lo, hi                       [3]int32
	rowTiles, planeTiles, planes int32
}

// Update is an equation compiled for the layouts of its operands.
type Update[T mesh.Real] struct {
	stream *cuda.Stream
	module *cuda.Module
	kernel *cuda.Kernel
	out    int
	args   []any // an array and a layout for each operand, then the sweep
}

// New compiles the update that stores the tree's value in the operand out.
func New[T mesh.Real](s *cuda.Stream, tree *expr.Node, layouts []geom.Layout, out int) (*Update[T], error) {
	module, err := s.Device().Compile(Program[T](tree, layouts, out))
	if err != nil {
		return nil, err
	}
	u := &Update[T]{stream: s, module: module, out: out}
	for _, l := range layouts {
		u.args = append(u.args, nil, LayoutOf(l))
	}
	u.args = append(u.args, nil)
	u.kernel, err = module.Kernel("update")
	return u, err
}

// Run queues the computation of the points of box, in local indices.
func (u *Update[T]) Run(operands []mesh.Array[T], box geom.Box) error {
	if box.Empty() {
		return nil
	}
	for o, a := range operands {
		if u.args[2*o] = cuda.In(a.Device); o == u.out {
			u.args[2*o] = cuda.Out(a.Device)
		}
	}
	shape, s := u.plan(box)
	u.args[len(u.args)-1] = s
	return u.kernel.Launch(u.stream, shape, u.args...)
}

// plan covers the box with blocks.
func (u *Update[T]) plan(box geom.Box) (cuda.Shape, sweep) {
	size := box.Size()
	vectors := ceilDiv(box.Hi[2], lanes[T]()) - box.Lo[2]/lanes[T]()
	// A box that is thin along one axis of the block leaves its threads to the other.
	y := min(ceilPow2(size[1]), blockThreads/min(rowThreads, ceilPow2(vectors)))
	x := min(ceilPow2(vectors), blockThreads/y)
	rowTiles := ceilDiv(vectors, x)
	planeTiles := rowTiles * ceilDiv(size[1], y)
	// A small box marches less far, so that it still has blocks for every multiprocessor.
	const blocksEach = 8
	planes := min(blockPlanes, max(1, size[0]*planeTiles/(blocksEach*u.stream.Device().Properties().Multiprocessors)))

	s := sweep{rowTiles: int32(rowTiles), planeTiles: int32(planeTiles), planes: int32(planes)}
	for axis := range 3 {
		s.lo[axis], s.hi[axis] = int32(box.Lo[axis]), int32(box.Hi[axis])
	}
	return cuda.Shape{Grid: cuda.Dim{X: planeTiles * ceilDiv(size[0], planes)}, Block: cuda.Dim{X: x, Y: y}}, s
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }

// Close unloads the kernel.
func (u *Update[T]) Close() error { return u.module.Close() }
