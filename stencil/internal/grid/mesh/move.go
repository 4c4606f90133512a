package mesh

import (
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// move copies a strided box from one array to another. It is the Move of csrc/kernels/copy.cu.
type move struct {
	to, from                   int
	toStride, fromStride, size geom.Vec
	negate, op                 int
	toArray, fromArray         int // among those of a mover
	wide                       int
	copies, toNext, fromNext   int // it repeats for each array of a stack
}

// What a move does to its destination.
const (
	opAssign = iota
	opAdd
	opClear
)

// side is one end of a move: where its first point lies, and its strides.
type side struct {
	array  int
	at     int
	stride geom.Vec
	next   int // from one array of a stack to the next
}

func inLayout(l geom.Layout, at geom.Vec) side {
	return side{at: l.Index(at), stride: l.Stride, next: l.Len}
}

// inBox is the side of a point in a dense array that holds box.
func inBox(box geom.Box, at geom.Vec) side {
	stride := box.Size().Dense()
	return side{at: at.Sub(box.Lo).Dot(stride), stride: stride, next: box.Size().Count()}
}

func newMove(to, from side, size geom.Vec) move {
	return move{
		to: to.at, from: from.at, toStride: to.stride, fromStride: from.stride, size: size,
		toArray: to.array, fromArray: from.array, copies: 1, toNext: to.next, fromNext: from.next,
	}
}

// times returns the move for a stack of n arrays.
func (m move) times(n int) move {
	m.copies = n
	return m
}

// widened returns the move in units of vectors, if it is a plain copy of rows of whole aligned ones.
func (m move) widened(lanes int) move {
	if m.op != opAssign || m.negate != 0 || m.toStride[2] != 1 || m.fromStride[2] != 1 {
		return m
	}
	w := m
	for _, n := range []*int{&w.to, &w.from, &w.size[2], &w.toStride[0], &w.toStride[1], &w.fromStride[0], &w.fromStride[1], &w.toNext, &w.fromNext} {
		if *n%lanes != 0 {
			return m
		}
		*n /= lanes
	}
	w.wide = 1
	return w
}

// copyRows copies a box between two slices, each of which holds a box around it without gaps.
func copyRows[T Number](dst []T, dstBox geom.Box, src []T, srcBox, box geom.Box) {
	n := box.Size()[2]
	for row := range box.Tiles(geom.Vec{1, 1, n}) {
		copy(dst[inBox(dstBox, row.Lo).at:][:n], src[inBox(srcBox, row.Lo).at:])
	}
}

// CopyProgram returns the kernels that move boxes.
func CopyProgram[T Number]() nvrtc.Program {
	return source.Program[T]("copy.cu", source.Kernel("copy.cu"), "copy_box", "copy_boxes")
}

// copyShape gives each thread a few points of the largest move.
func copyShape(moves ...move) device.Shape {
	largest, copies, all := 0, 1, 0
	for _, m := range moves {
		largest, copies = max(largest, m.size.Count()), max(copies, m.copies)
		all += m.size.Count() * m.copies
	}
	shape := cuda.Over((largest + 3) / 4)
	shape.Grid.Y, shape.Grid.Z = len(moves), min(copies, math.MaxUint16)
	return device.Spread(shape, all)
}

// moveOnce does a move of fewer than 2^31 points.
func moveOnce[T Number](g *Grid, dst, src device.Array[T], m move) error {
	kernel, err := device.Written[T](g.Device(), CopyProgram[T](), "copy_box")
	if err != nil {
		return err
	}
	return kernel.Launch(g.Stream(), copyShape(m), dst.Arg(true), src.Arg(false), m)
}
