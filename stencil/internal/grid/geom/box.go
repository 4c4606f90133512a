// Package geom is the one definition of ownership, ghost cells and indexing.
//
// Everything here has three axes, of which the last varies fastest. Grids with
// fewer have extent 1 on the others: see [Axes]. Ranges are half-open.
package geom

import (
	"iter"
	"slices"

	"github.com/halogo/halogo/internal/elem"
)

// Vec is an index, an extent or a set of strides.
type Vec [3]int

// Axes says which of the three axes a grid with n uses. A grid of two keeps the
// slowest, along which GPU kernels march.
func Axes(n int) []int { return [][]int{1: {2}, 2: {0, 2}, 3: {0, 1, 2}}[n] }

// Widen spreads one value for each of a grid's axes over all three.
func Widen[T any](values []T, otherwise T) [3]T {
	wide := [3]T{otherwise, otherwise, otherwise}
	for i, axis := range Axes(len(values)) {
		wide[axis] = values[i]
	}
	return wide
}

// Narrow undoes Widen for a grid of n axes.
func Narrow[T any](wide [3]T, n int) []T {
	values := make([]T, n)
	for i, axis := range Axes(n) {
		values[i] = wide[axis]
	}
	return values
}

// Sub returns v - w.
func (v Vec) Sub(w Vec) Vec { return Vec{v[0] - w[0], v[1] - w[1], v[2] - w[2]} }

// Add returns v + w.
func (v Vec) Add(w Vec) Vec { return Vec{v[0] + w[0], v[1] + w[1], v[2] + w[2]} }

// Max returns the larger of v and w on each axis.
func (v Vec) Max(w Vec) Vec { return Vec{max(v[0], w[0]), max(v[1], w[1]), max(v[2], w[2])} }

// Neg returns -v.
func (v Vec) Neg() Vec { return Vec{}.Sub(v) }

// Compare orders offsets as a row-major array does.
func Compare(v, w Vec) int { return slices.Compare(v[:], w[:]) }

// Int32 returns v as kernels take it.
func (v Vec) Int32() [3]int32 { return [3]int32{int32(v[0]), int32(v[1]), int32(v[2])} }

// Dot returns the offset of index v under strides w.
func (v Vec) Dot(w Vec) int { return v[0]*w[0] + v[1]*w[1] + v[2]*w[2] }

// Count returns the number of points in an extent.
func (v Vec) Count() int { return v[0] * v[1] * v[2] }

// Dense returns the strides of an array of extent v without gaps.
func (v Vec) Dense() Vec { return Vec{v[1] * v[2], v[2], 1} }

// Box is the points from Lo up to Hi.
type Box struct{ Lo, Hi Vec }

// Size returns the extent, which is never negative.
func (b Box) Size() Vec { return b.Hi.Sub(b.Lo).Max(Vec{}) }

// Empty reports whether the box has no point.
func (b Box) Empty() bool { return b.Size().Count() == 0 }

// Has reports whether a point is in the box.
func (b Box) Has(at Vec) bool {
	return at.Max(b.Lo) == at && at[0] < b.Hi[0] && at[1] < b.Hi[1] && at[2] < b.Hi[2]
}

// Points yields them in row-major order.
func (b Box) Points() iter.Seq[Vec] {
	return func(yield func(Vec) bool) {
		for point := range b.Tiles(Vec{1, 1, 1}) {
			if !yield(point.Lo) {
				return
			}
		}
	}
}

// Intersect returns the points in both boxes.
func (b Box) Intersect(o Box) Box {
	return Box{b.Lo.Max(o.Lo), Vec{min(b.Hi[0], o.Hi[0]), min(b.Hi[1], o.Hi[1]), min(b.Hi[2], o.Hi[2])}}
}

// Grow returns the box with depth more points on either side.
func (b Box) Grow(depth Vec) Box { return Box{b.Lo.Sub(depth), b.Hi.Add(depth)} }

// Join returns the least box that holds both.
func (b Box) Join(o Box) Box {
	if b.Empty() {
		return o
	} else if o.Empty() {
		return b
	}
	return Box{b.Lo.Add(o.Lo).Sub(b.Lo.Max(o.Lo)), b.Hi.Max(o.Hi)}
}

// Hull returns the least box that holds some points.
func Hull(points ...Vec) (hull Box) {
	for _, p := range points {
		hull = hull.Join(Box{p, p.Add(Vec{1, 1, 1})})
	}
	return hull
}

// Shift returns the box at an offset.
func (b Box) Shift(by Vec) Box { return Box{b.Lo.Add(by), b.Hi.Add(by)} }

// Spread returns the hull of the box at each of some offsets.
func (b Box) Spread(offsets Box) Box {
	return Box{b.Lo.Add(offsets.Lo), b.Hi.Add(offsets.Hi).Sub(Vec{1, 1, 1})}
}

// Corners returns the eight outermost points, some of which may be the same.
func (b Box) Corners() (corners []Vec) {
	far := b.Size().Sub(Vec{1, 1, 1})
	for c := range (Box{Hi: Vec{2, 2, 2}}).Points() {
		corners = append(corners, b.Lo.Add(Vec{c[0] * far[0], c[1] * far[1], c[2] * far[2]}))
	}
	return corners
}

// Around returns disjoint boxes that cover b outside inner, the largest on the slowest axis.
func (b Box) Around(inner Box) []Box {
	if inner.Empty() {
		return []Box{b}
	}
	var rim []Box
	for a := range 3 {
		below, above := b, b
		below.Hi[a], above.Lo[a] = inner.Lo[a], inner.Hi[a]
		for _, part := range []Box{below, above} {
			if !part.Empty() {
				rim = append(rim, part)
			}
		}
		b.Lo[a], b.Hi[a] = inner.Lo[a], inner.Hi[a]
	}
	return rim
}

// Tiles cuts the box into parts no larger than size, in row-major order.
func (b Box) Tiles(size Vec) iter.Seq[Box] {
	return func(yield func(Box) bool) {
		for i := b.Lo[0]; i < b.Hi[0]; i += size[0] {
			for j := b.Lo[1]; j < b.Hi[1]; j += size[1] {
				for k := b.Lo[2]; k < b.Hi[2]; k += size[2] {
					if !yield(b.Intersect(Box{Vec{i, j, k}, Vec{i + size[0], j + size[1], k + size[2]}})) {
						return
					}
				}
			}
		}
	}
}

// Chunks cuts the box into parts of at most limit points that are consecutive in its row-major order.
func (b Box) Chunks(limit int) iter.Seq[Box] {
	n := b.Size().Max(Vec{1, 1, 1})
	return b.Tiles(Vec{max(1, limit/(n[1]*n[2])), max(1, limit/n[2]), limit})
}

// Runs cuts the box into the parts that are consecutive in a row-major array of the given shape.
func (b Box) Runs(shape Vec) iter.Seq[Box] {
	run := b.Size()
	if run[2] < shape[2] {
		run[0], run[1] = 1, 1
	} else if run[1] < shape[1] {
		run[0] = 1
	}
	return b.Tiles(run)
}

// Layout places a rank's points, and their ghosts, in an array. Indices count from the first owned point.
type Layout struct {
	Ghost  Vec // the depth on either side
	Stride Vec
	Origin int // where index {0, 0, 0} lies
	Len    int
}

// VectorBytes is the width of a GPU's widest access. Every row's first owned
// point is aligned to it, and the vector around any point or ghost is inside the array, as is one more on either side.
const VectorBytes = 16

// NewLayout lays out size points of elemSize bytes. Rows long enough to afford
// it start on 128-byte lines. One row's high ghosts and the next one's low ghosts share the gap.
func NewLayout(size, ghost Vec, elemSize int) Layout {
	const lineBytes = 128
	row, align := size[2]+2*ghost[2], VectorBytes/elemSize
	if row*elemSize >= 4*lineBytes {
		align = lineBytes / elemSize
	}
	l := Layout{Ghost: ghost}
	pitch, lead := RoundUp(row, align), RoundUp(ghost[2], align)+align
	l.Stride = Vec{pitch * (size[1] + 2*ghost[1]), pitch, 1}
	l.Origin = lead + ghost[0]*l.Stride[0] + ghost[1]*pitch
	l.Len = lead + (size[0]+2*ghost[0])*l.Stride[0] + 2*align
	return l
}

// NewDenseLayout lays out size points with no gap between rows. Its length, unless small, is a whole number of 128-byte lines of any element.
func NewDenseLayout(size, ghost Vec) Layout {
	const line = 32
	l := Box{Hi: size}.Grow(ghost).Layout()
	l.Ghost = ghost
	if l.Len >= 16*line {
		l.Len = RoundUp(l.Len, line)
	}
	return l
}

// Layout returns that of an array which holds the box and nothing else.
func (b Box) Layout() Layout {
	stride := b.Size().Dense()
	return Layout{Stride: stride, Origin: -b.Lo.Dot(stride), Len: b.Size().Count()}
}

// Index returns where a point lies in the array.
func (l Layout) Index(at Vec) int { return l.Origin + at.Dot(l.Stride) }

// Sum adds some counts.
func Sum(counts []int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

// FloorDiv returns a/b rounded down, for a positive b.
func FloorDiv(a, b int) int { return (a - (a%b+b)%b) / b }

// CeilDiv returns a/b rounded up, for a positive b and an a that is not negative.
func CeilDiv(a, b int) int { return (a + b - 1) / b }

// RoundUp returns the least multiple of unit that is not below n.
func RoundUp(n, unit int) int { return CeilDiv(n, unit) * unit }

// Strides is the Layout of csrc/kernels/prelude.h.
type Strides struct{ Origin, Plane, Row int }

// Strides returns the layout as kernels take it.
func (l Layout) Strides() Strides { return Strides{l.Origin, l.Stride[0], l.Stride[1]} }

// Lanes returns how many values a vector holds.
func Lanes[T any]() int { return VectorBytes / elem.Size[T]() }

// Wrapped returns the row-major number of the point that an index stands for, if all axes are periodic.
func Wrapped(at, shape Vec) (n int) {
	for a, length := range shape {
		n = n*length + at[a] - FloorDiv(at[a], length)*length
	}
	return n
}
