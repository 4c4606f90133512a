package wave

import (
	"math"
	"slices"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// speeds sums up a model's values.
type speeds struct {
	least, most float64
	digest      uint64 // a sum over the points, so that it does not matter who reads which
}

// summarise has each rank check its part of the model. Each point must be in just one part that counts.
func (m *model) summarise(world *mpi.Comm, part stencil.Box, counts bool) (_ speeds, err error) {
	digest := []uint64{0}
	extremes := []float64{math.Inf(-1), math.Inf(-1)} // of -v and v
	var bad error
	first := []int{math.MaxInt} // in row-major order, so that any number of ranks names the same point
	values := make([]float64, min(part.Len(), chunkPoints))
	for chunk := range part.Chunks(chunkPoints) {
		values := values[:chunk.Len()]
		if err = m.read(values, chunk); err != nil {
			break
		}
		if i := slices.IndexFunc(values, func(v float64) bool { return !positive(v) }); i >= 0 {
			var index []int
			index, first[0] = m.locate(chunk, i)
			bad = m.badSpeed(values[i], index)
			break
		}
		extremes[0], extremes[1] = max(extremes[0], -slices.Min(values)), max(extremes[1], slices.Max(values))
		if counts {
			digest[0] += m.digest(chunk, values)
		}
	}
	mine := first[0]
	if err = mpi.Agree(world, err); err == nil {
		err = mpi.Allreduce(world, first, first, mpi.Min)
	}
	if first[0] != mine {
		bad = nil
	}
	if err == nil {
		err = mpi.Agree(world, bad)
	}
	if err == nil {
		err = mpi.Allreduce(world, extremes, extremes, mpi.Max)
	}
	if err == nil {
		err = mpi.Allreduce(world, digest, digest, mpi.Sum)
	}
	return speeds{-extremes[0], extremes[1], digest[0]}, err
}

// badSpeed names the point as the file has it.
func (m *model) badSpeed(v float64, index []int) error {
	point := stencil.Box{Lo: index, Hi: slices.Clone(index)}
	for axis := range index {
		point.Hi[axis]++
	}
	why := "speeds must be positive and finite"
	if math.IsNaN(v) {
		why += "; a fill value, or one outside the valid range, reads as NaN"
	}
	stored := m.layout.inFile(point, m.shape).Lo
	return cli.Badf("%s has the speed %v at index (%s), but %s", m.name, v, cli.List(stored), why)
}

// checkUnit refuses speeds that cannot be in the unit that was assumed, or that an attribute gave.
func (m *model) checkUnit(v speeds) error {
	const slowest, fastest = 20, 1e5 // in m/s; no rock reaches 20 km/s, and sound in air is far above 20 m/s
	switch {
	case m.unit == "" && v.most < slowest:
		return cli.Badf("%s states no unit, and its speeds, %.4g to %.4g, look like km/s: give --units km/s, or --units m/s",
			m.name, v.least, v.most)
	case m.labelled && metresASecond(m.unit) > 1 && v.least > fastest:
		return cli.Badf("%s says %s, which makes its speeds %.4g to %.4g m/s: give --units m/s, or --units %[2]q",
			m.name, m.unit, v.least, v.most)
	}
	return nil
}

// locate returns the index of the n-th point of box, and its place in the model's row-major order.
func (m *model) locate(box stencil.Box, n int) (index []int, place int) {
	index = box.Shape()
	for axis, stride := len(index)-1, 1; axis >= 0; axis-- {
		index[axis], n = box.Lo[axis]+n%index[axis], n/index[axis]
		place, stride = place+index[axis]*stride, stride*m.shape[axis]
	}
	return index, place
}

// digest returns the share of a box, whose values are given.
func (m *model) digest(box stencil.Box, values []float64) (sum uint64) {
	last := len(m.shape) - 1
	depths := box.Hi[last] - box.Lo[last]
	for n, column := range (stencil.Box{Lo: box.Lo[:last], Hi: box.Hi[:last]}).Points() {
		place := 0
		for axis, i := range column {
			place = (place + i) * m.shape[axis+1]
		}
		for k, v := range values[n*depths:][:depths] {
			sum += scramble(scramble(uint64(place+box.Lo[last]+k)) ^ math.Float64bits(v))
		}
	}
	return sum
}

// scramble is SplitMix64's last stage: one to one, and every bit depends on all.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
