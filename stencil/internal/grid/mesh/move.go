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

// newMove returns a plain copy, for a stack of so many arrays.
func newMove(to, from side, size geom.Vec, copies int) move {
	m := move{
		to: to.at, from: from.at, toStride: to.stride, fromStride: from.stride, size: size,
		toArray: to.array, fromArray: from.array, copies: copies,
	}
	if copies > 1 { // or else they would only keep the move from being widened
		m.toNext, m.fromNext = to.next, from.next
	}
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

// transfer reads a box of the field, in local indices, into another array, or writes it from there.
func (f *Field[T]) transfer(a Access, box geom.Box, other device.Array[T], layout geom.Layout) error {
	own, err := f.Array()
	if err != nil {
		return err
	}
	kernel, err := device.Written[T](f.Grid().Device(), CopyProgram[T](), "copy_box")
	if err != nil {
		return err
	}
	dst, to, src, from := other, layout, own, f.Layout()
	if a == Write {
		dst, to, src, from = src, from, dst, to
	}
	const launchPoints = 1 << 30
	for part := range box.Chunks(launchPoints) {
		m := newMove(inLayout(to, part.Lo), inLayout(from, part.Lo), part.Size(), f.store.copies)
		m = m.widened(geom.Lanes[T]())
		if err := kernel.Launch(f.Grid().Stream(), copyShape(m), dst.Arg(true), src.Arg(false), m); err != nil {
			return err
		}
	}
	return nil
}
