package mesh

import (
	"fmt"
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/geom"
)

// move copies a strided box from one array to another. It is the Move of csrc/kernels/copy.cu.
type move struct {
	to, from                   int
	toStride, fromStride, size geom.Vec
	negate                     int
}

// side is one end of a move: where its first point lies, and its strides.
type side struct {
	at     int
	stride geom.Vec
}

func inLayout(l geom.Layout, at geom.Vec) side { return side{l.Index(at), l.Stride} }

// inBox is the side of a point in a dense array that holds box.
func inBox(box geom.Box, at geom.Vec) side {
	stride := box.Size().Dense()
	return side{at.Sub(box.Lo).Dot(stride), stride}
}

func newMove(to, from side, size geom.Vec) move {
	return move{to: to.at, from: from.at, toStride: to.stride, fromStride: from.stride, size: size}
}

// moveOnHost needs a last stride of 1 in dst.
func moveOnHost[T Real](dst, src []T, m move) {
	for i := range m.size[0] {
		for j := range m.size[1] {
			row := dst[m.to+i*m.toStride[0]+j*m.toStride[1]:][:m.size[2]]
			from := m.from + i*m.fromStride[0] + j*m.fromStride[1]
			if m.fromStride[2] == 1 && m.negate == 0 {
				copy(row, src[from:])
				continue
			}
			sign := T(1 - 2*m.negate)
			for k := range row {
				row[k] = sign * src[from+k*m.fromStride[2]]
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

// mover repeats a list of moves, in one launch on a GPU.
type mover[T Real] struct {
	moves  Array[move]
	kernel *cuda.Kernel
	shape  cuda.Shape
}

func newMover[T Real](g *Grid, moves []move) (m mover[T], err error) {
	if len(moves) == 0 {
		return m, nil
	}
	largest := 0
	for _, mv := range moves {
		largest = max(largest, mv.size.Count())
	}
	if largest > math.MaxInt32 {
		return m, fmt.Errorf("a face of %d ghosts exceeds the limit of 2^31", largest)
	}
	if g.stream != nil {
		if m.kernel, err = g.Kernel(CopyProgram[T](), "copy_boxes"); err != nil {
			return m, err
		}
		m.shape = copyShape(largest, len(moves))
	}
	m.moves, err = ArrayOf(g, moves)
	return m, err
}

func (m *mover[T]) run(g *Grid, dst, src Array[T]) error {
	if m.kernel != nil {
		return m.kernel.Launch(g.stream, m.shape, cuda.Out(dst.Device), cuda.In(src.Device), cuda.In(m.moves.Device))
	}
	for _, mv := range m.moves.Host {
		moveOnHost(dst.Host, src.Host, mv)
	}
	return nil
}
