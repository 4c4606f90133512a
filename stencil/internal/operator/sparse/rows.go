package sparse

import (
	"errors"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// rows is this rank's rows in one field, those without entries left out. Their entries are in
// the order of the global columns, so a sum's order does not depend on the ranks.
type rows[T mesh.Number] struct {
	numbers []int
	count   int // of entries
	points  device.Array[point]
	starts  device.Array[int]
	slots   device.Array[int32]
	values  device.Array[T]
}

// fill takes merged entries, all in the field on g.
func (r *rows[T]) fill(p *device.Pool, g *mesh.Grid, numbers op.Numbering,
	entries []op.Entry[T], slotOf map[int]int32) {
	r.count = len(entries)
	if r.count == 0 {
		return
	}
	var points []point
	var starts []int
	slots, values := make([]int32, r.count), make([]T, r.count)
	for i, e := range entries {
		if i == 0 || e.Row != entries[i-1].Row {
			_, at := numbers.Locate(e.Row)
			r.numbers, points, starts = append(r.numbers, e.Row), append(points, pointIn(g, at)), append(starts, i)
		}
		slots[i], values[i] = slotOf[e.Column], e.Value
	}
	r.points, r.starts = device.Upload(p, points), device.Upload(p, append(starts, r.count))
	r.slots, r.values = device.Upload(p, slots), device.Upload(p, values)
}

// multiply sets the points of f that have rows, or adds to them.
func (r *rows[T]) multiply(s *cuda.Stream, kernel device.Kernel, f *mesh.Field[T],
	gathered device.Array[T], adds bool) error {
	y, err := f.Array()
	if err != nil || r.count == 0 {
		return err
	}
	const team = 8 // as in the kernel
	n := len(r.numbers)
	return kernel.Launch(s, device.Spread(cuda.Over(n*team), r.count), y.Arg(true), f.Layout().Strides(),
		r.points.Arg(false), n, r.starts.Arg(false), r.slots.Arg(false), r.values.Arg(false),
		gathered.Arg(false), device.Flag(adds))
}

// entries reads the rows back. Columns has the number of the point in each slot.
func (r *rows[T]) entries(columns []int, yield func(row, column int, value T)) error {
	if r.count == 0 {
		return nil
	}
	starts, slots, values := make([]int, len(r.numbers)+1), make([]int32, r.count), make([]T, r.count)
	if err := errors.Join(r.starts.Values(starts), r.slots.Values(slots), r.values.Values(values)); err != nil {
		return err
	}
	for i, row := range r.numbers {
		for e := starts[i]; e < starts[i+1]; e++ {
			yield(row, columns[slots[e]], values[e])
		}
	}
	return nil
}
