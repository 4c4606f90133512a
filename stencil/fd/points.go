package fd

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// corner is a grid point around a position, with its multilinear weight.
type corner struct {
	at     geom.Vec // global
	weight float64
}

// snap is how near, in cells, a position must be to a point to count as on it.
// It absorbs the rounding of origin + index*spacing.
const snap = 1e-9

// corners appends the points around a position whose weight is not zero, in row-major order.
func corners(list []corner, g mesh.Geometry, position []float64) ([]corner, error) {
	if len(position) != g.Axes {
		return nil, fmt.Errorf("the position %v does not have %d coordinates", position, g.Axes)
	}
	var below geom.Vec
	var fraction [3]float64
	for i, axis := range geom.Axes(g.Axes) {
		x := (position[i] - g.Origin[axis]) / g.Spacing[axis]
		if math.Abs(x-math.Round(x)) < snap {
			x = math.Round(x)
		}
		last := float64(g.Shape[axis] - 1)
		if g.Periodic[axis] {
			last++
		}
		if !(x >= 0 && x <= last) {
			return nil, fmt.Errorf("the position %v is outside the grid, which spans %g to %g on axis %d",
				position, g.Origin[axis], g.Origin[axis]+last*g.Spacing[axis], i)
		}
		below[axis], fraction[axis] = int(x), x-math.Floor(x)
	}
	for sides := range 8 {
		c := corner{weight: 1}
		for axis := range 3 {
			side := sides >> (2 - axis) & 1
			c.at[axis] = (below[axis] + side) % g.Shape[axis]
			c.weight *= [2]float64{1 - fraction[axis], fraction[axis]}[side]
		}
		if c.weight != 0 {
			list = append(list, c)
		}
	}
	return list, nil
}

// tap is the Tap of csrc/kernels/points.cu: a corner that this rank owns.
type tap[T stencil.Real] struct {
	at     [3]int32 // local
	source int32
	weight T
}

func newTap[T stencil.Real](g *mesh.Grid, c corner, source int) tap[T] {
	at := c.at.Sub(g.Owned().Lo)
	return tap[T]{[3]int32{int32(at[0]), int32(at[1]), int32(at[2])}, int32(source), T(c.weight)}
}

func (t tap[T]) index(l geom.Layout) int {
	return l.Index(geom.Vec{int(t.at[0]), int(t.at[1]), int(t.at[2])})
}

// tapTable is groups of taps on a grid's back end. Group n has those from starts[n] up to starts[n+1].
type tapTable[T stencil.Real] struct {
	groups int
	starts mesh.Array[int32]
	taps   mesh.Array[tap[T]]
}

func newTapTable[T stencil.Real](g *mesh.Grid, groups [][]tap[T]) (t tapTable[T], err error) {
	starts := []int32{0}
	var taps []tap[T]
	for _, group := range groups {
		taps = append(taps, group...)
		starts = append(starts, int32(len(taps)))
	}
	if len(taps) > math.MaxInt32 {
		return t, errors.New("the positions touch more than 2^31 points of one rank")
	}
	t.groups = len(groups)
	if t.starts, err = mesh.ArrayOf(g, starts); err == nil {
		t.taps, err = mesh.ArrayOf(g, taps)
	}
	return t, err
}

// group is for the CPU.
func (t *tapTable[T]) group(n int) []tap[T] { return t.taps.Host[t.starts.Host[n]:t.starts.Host[n+1]] }

func (t *tapTable[T]) free(g *mesh.Grid) error { return errors.Join(t.starts.Free(g), t.taps.Free(g)) }

// pointKernel returns nil on the CPU.
func pointKernel[T stencil.Real](g *mesh.Grid, name string) (*cuda.Kernel, error) {
	if g.Stream() == nil {
		return nil, nil
	}
	return g.Kernel(gpu.PointsProgram[T](), name)
}
