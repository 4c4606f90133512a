package stencil

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Access is what a [Kernel] does with a field.
type Access struct {
	writes, ghosts, corners bool
	depth                   []int
}

// Write is for a field that the kernel writes, and may read, at the point that it computes.
func Write() Access { return Access{writes: true} }

// Read is for a field that the kernel reads at the point that it computes.
func Read() Access { return Access{} }

// ReadStar is for a field that the kernel reads up to depth points away, along
// one axis at a time. The depth is one number, or one an axis.
func ReadStar(depth ...int) Access { return Access{ghosts: true, depth: slices.Clone(depth)} }

// ReadBox is like [ReadStar], with the diagonal neighbours too.
func ReadBox(depth ...int) Access {
	return Access{ghosts: true, corners: true, depth: slices.Clone(depth)}
}

// maxDepth keeps a ghost's index within 32 bits, and the size of an array with ghosts within 64.
const maxDepth = 1 << 10

func (a Access) reach(axes int) (geom.Reach, error) {
	if !a.ghosts {
		return geom.Reach{}, nil
	}
	depth, err := geom.PerAxis("depth", a.depth, axes, 0, maxDepth)
	return geom.Reach{Depth: depth, Corners: a.corners}, err
}

// Region is the points that one call of a kernel computes. Indices are global
// and in axis order. Beyond the grid's axes, it has the one index 0.
type Region struct {
	Lo, Hi        [3]int // from Lo up to Hi
	Origin, Owned [3]int // this rank's first point, and its number of points
	Shape         [3]int // of the whole grid
}

// View is a field as a kernel's Go function sees it. Data holds the rank's
// points and ghosts, of which only those that the kernel declares are valid.
type View[T Number] struct {
	Data   []T
	Stride [3]int // in axis order; 1 for the grid's last axis

	offset, axes int
}

// Index returns the place in Data of the point with a global index, which has one number an axis.
func (v *View[T]) Index(index ...int) int {
	if len(index) != v.axes {
		panic("stencil.View: an index needs one number for each axis of the grid")
	}
	place := v.offset
	for axis, i := range index {
		place += i * v.Stride[axis]
	}
	return place
}

// At returns the value at a global index.
func (v *View[T]) At(index ...int) T { return v.Data[v.Index(index...)] }

// frame turns the three local axes of package geom into the user's global ones.
type frame struct {
	axes  []int
	owned geom.Box
	shape geom.Vec
}

func frameOf(g *mesh.Grid) frame {
	return frame{geom.Axes(g.Geometry().Axes), g.Owned(), g.Geometry().Shape}
}

func (f frame) region(local geom.Box) Region {
	one := [3]int{1, 1, 1}
	r := Region{Hi: one, Owned: one, Shape: one}
	for a, wide := range f.axes {
		origin := f.owned.Lo[wide]
		r.Lo[a], r.Hi[a] = origin+local.Lo[wide], origin+local.Hi[wide]
		r.Origin[a], r.Owned[a], r.Shape[a] = origin, f.owned.Hi[wide]-origin, f.shape[wide]
	}
	return r
}

// globalLayout is the Layout of csrc/kernels/field.h.
type globalLayout struct {
	offset int // of the grid's first point, which may lie far outside the array
	stride [3]int
}

func (f frame) layout(l geom.Layout) globalLayout {
	global := globalLayout{offset: l.Origin - f.owned.Lo.Dot(l.Stride)}
	for a, wide := range f.axes {
		global.stride[a] = l.Stride[wide]
	}
	return global
}
