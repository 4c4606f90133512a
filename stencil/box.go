package stencil

import (
	"iter"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Box is the points whose index is at least Lo and below Hi on each of 1 to 3
// axes. Values for a box are stored row-major, with the last axis varying fastest.
type Box struct{ Lo, Hi []int }

// Shape returns the number of points along each axis.
func (b Box) Shape() []int {
	shape := make([]int, min(len(b.Lo), len(b.Hi)))
	for axis := range shape {
		shape[axis] = max(0, b.Hi[axis]-b.Lo[axis])
	}
	return shape
}

// Len returns the number of points.
func (b Box) Len() int {
	n := 1
	for _, extent := range b.Shape() {
		n *= extent
	}
	return n
}

// Points yields each point's place in the row-major order, and its index. The index's slice is reused.
func (b Box) Points() iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		at := append([]int(nil), b.Lo[:len(b.Shape())]...)
		shown := make([]int, len(at))
		for n := range b.Len() {
			copy(shown, at)
			if !yield(n, shown) {
				return
			}
			for axis := len(at) - 1; axis >= 0; axis-- {
				if at[axis]++; at[axis] < b.Hi[axis] {
					break
				}
				at[axis] = b.Lo[axis]
			}
		}
	}
}

// Chunks cuts the box into boxes of at most limit points that follow each other
// in its row-major order, for work whose memory must not grow with the grid.
func (b Box) Chunks(limit int) iter.Seq[Box] {
	return func(yield func(Box) bool) {
		axes := len(b.Lo)
		if axes < 1 || axes > 3 || len(b.Hi) != axes {
			yield(b) // for the call that receives it to refuse
			return
		}
		for chunk := range (geom.Box{Lo: geom.Widen(b.Lo, 0), Hi: geom.Widen(b.Hi, 1)}).Chunks(max(1, limit)) {
			if !yield(narrow(chunk, axes)) {
				return
			}
		}
	}
}

func narrow(b geom.Box, axes int) Box { return Box{geom.Narrow(b.Lo, axes), geom.Narrow(b.Hi, axes)} }

func (g *Grid) narrow(b geom.Box) Box { return narrow(b, g.orEmpty().Geometry().Axes) }
