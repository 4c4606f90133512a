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

func moveOnHost[T Number](dst, src []T, m move) {
	for range m.copies {
		moveOneOnHost(dst, src, m)
		m.to, m.from = m.to+m.toNext, m.from+m.fromNext
	}
}

func moveOneOnHost[T Number](dst, src []T, m move) {
	n := m.size[2]
	signed := func(x T) T {
		if m.negate != 0 {
			return -x
		}
		return x
	}
	toStep, fromStep := m.toStride[2], m.fromStride[2]
	for i := range m.size[0] {
		for j := range m.size[1] {
			to, from := m.to+i*m.toStride[0]+j*m.toStride[1], m.from+i*m.fromStride[0]+j*m.fromStride[1]
			switch {
			case m.op == opClear: // of ghosts, whose rows have no gaps
				clear(dst[to:][:n])
			case m.op == opAdd:
				for k := range n {
					dst[to+k*toStep] += signed(src[from+k*fromStep])
				}
			case toStep == 1 && fromStep == 1 && m.negate == 0:
				copy(dst[to:][:n], src[from:])
			default:
				for k := range n {
					dst[to+k*toStep] = signed(src[from+k*fromStep])
				}
			}
		}
	}
}

// CopyProgram returns the kernels that move boxes.
func CopyProgram[T Number]() nvrtc.Program {
	return source.Program[T]("copy.cu", source.Kernel("copy.cu"), "copy_box", "copy_boxes")
}

// copyShape gives each thread a few points of the largest move.
func copyShape(largest, moves, copies int) cuda.Shape {
	shape := cuda.Over((largest + 3) / 4)
	shape.Grid.Y, shape.Grid.Z = moves, min(copies, math.MaxUint16)
	return shape
}

// moveOnce does a move of at most chunkPoints.
func moveOnce[T Number](g *Grid, dst, src device.Array[T], m move) error {
	if g.Stream() == nil {
		moveOnHost(dst.Host, src.Host, m)
		return nil
	}
	kernel, err := g.Kernel(CopyProgram[T](), "copy_box")
	if err != nil {
		return err
	}
	return kernel.Launch(g.Stream(), copyShape(m.size.Count(), 1, m.copies), cuda.Out(dst.Device), cuda.In(src.Device), m)
}
