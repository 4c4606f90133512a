package mesh

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/geom"
)

// move copies a strided box from one array to another. It is the Move of csrc/kernels/copy.cu.
type move struct {
	to, from                   int
	toStride, fromStride, size geom.Vec
	negate, op                 int
	toArray, fromArray         int // among those of a mover
	wide                       int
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
}

func inLayout(l geom.Layout, at geom.Vec) side { return side{at: l.Index(at), stride: l.Stride} }

// inBox is the side of a point in a dense array that holds box.
func inBox(box geom.Box, at geom.Vec) side {
	stride := box.Size().Dense()
	return side{at: at.Sub(box.Lo).Dot(stride), stride: stride}
}

func newMove(to, from side, size geom.Vec) move {
	return move{to: to.at, from: from.at, toStride: to.stride, fromStride: from.stride, size: size, toArray: to.array, fromArray: from.array}
}

// widened returns the move in units of vectors, if it is a plain copy of rows of whole aligned ones.
func (m move) widened(lanes int) move {
	if m.op != opAssign || m.negate != 0 || m.toStride[2] != 1 || m.fromStride[2] != 1 {
		return m
	}
	w := m
	for _, n := range []*int{&w.to, &w.from, &w.size[2], &w.toStride[0], &w.toStride[1], &w.fromStride[0], &w.fromStride[1]} {
		if *n%lanes != 0 {
			return m
		}
		*n /= lanes
	}
	w.wide = 1
	return w
}

func moveOnHost[T Real](dst, src []T, m move) {
	n, sign := m.size[2], T(1-2*m.negate)
	toStep, fromStep := m.toStride[2], m.fromStride[2]
	for i := range m.size[0] {
		for j := range m.size[1] {
			to, from := m.to+i*m.toStride[0]+j*m.toStride[1], m.from+i*m.fromStride[0]+j*m.fromStride[1]
			switch {
			case m.op == opClear: // of ghosts, whose rows have no gaps
				clear(dst[to:][:n])
			case m.op == opAdd:
				for k := range n {
					dst[to+k*toStep] += sign * src[from+k*fromStep]
				}
			case toStep == 1 && fromStep == 1 && m.negate == 0:
				copy(dst[to:][:n], src[from:])
			default:
				for k := range n {
					dst[to+k*toStep] = sign * src[from+k*fromStep]
				}
			}
		}
	}
}

// CopyProgram returns the kernels that move boxes.
func CopyProgram[T Real]() nvrtc.Program {
	return source.Program[T]("copy.cu", source.Kernel("copy.cu"), "copy_box", "copy_boxes")
}

// copyShape gives each thread a few points of the largest move.
func copyShape(largest, moves int) cuda.Shape {
	shape := cuda.Over((largest + 3) / 4)
	shape.Grid.Y = moves
	return shape
}

// moveOnce does a move of at most chunkPoints.
func moveOnce[T Real](g *Grid, dst, src Array[T], m move) error {
	if g.stream == nil {
		moveOnHost(dst.Host, src.Host, m)
		return nil
	}
	kernel, err := g.Kernel(CopyProgram[T](), "copy_box")
	if err != nil {
		return err
	}
	return kernel.Launch(g.stream, copyShape(m.size.Count(), 1), cuda.Out(dst.Device), cuda.In(src.Device), m)
}
