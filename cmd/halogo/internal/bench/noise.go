package bench

import (
	"runtime"

	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/stencil"
)

// noise is a random field in [least, least+scale) that any rank can evaluate anywhere.
// Outside the grid it repeats, or is zero.
type noise struct {
	seed     uint64
	least    float32
	scale    float32
	shape    [3]int
	periodic bool
}

func cube(n int) [3]int { return [3]int{n, n, n} }

func (n noise) at(index []int) float32 {
	place := 0
	for axis, i := range index {
		size := n.shape[axis]
		if i < 0 || i >= size {
			if !n.periodic {
				return 0
			}
			i = (i%size + size) % size
		}
		place = place*size + i
	}
	return n.number(place)
}

// number returns the value at a place in row-major order.
func (n noise) number(place int) float32 {
	x := uint64(place)*32 + n.seed
	for range 2 {
		x *= 0x9e3779b97f4a7c15
		x ^= x >> 29
	}
	return n.least + n.scale*float32(x>>40)/(1<<24)
}

// fill sets a field to the noise. Field.Fill would take longer than the benchmark.
func fill[T stencil.Real](f *stencil.Field[T], n noise) error {
	const limit = 1 << 22
	values := make([]T, min(limit, f.Grid().Owned().Len()))
	for box := range f.Grid().Owned().Chunks(limit) {
		shape := box.Shape()
		node.Share{Workers: runtime.GOMAXPROCS(0)}.Each(shape[0]*shape[1], func(_, line int) {
			first := ((box.Lo[0]+line/shape[1])*n.shape[1]+box.Lo[1]+line%shape[1])*n.shape[2] + box.Lo[2]
			for k := range shape[2] {
				values[line*shape[2]+k] = T(n.number(first + k))
			}
		})
		if err := f.Set(box, values[:box.Len()]); err != nil {
			return err
		}
	}
	return nil
}
