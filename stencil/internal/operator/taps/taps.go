// Package taps adds to a field, and reads it, at weighted points: the device's part of sources and receivers.
package taps

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Batch is how many amplitudes one launch takes. They travel among its arguments, so a step uploads nothing.
const Batch = 128

// Amplitudes is that of csrc/kernels/points.cu.
type Amplitudes[T mesh.Real] [Batch]T

// Tap is that of csrc/kernels/points.cu: a point that this rank owns.
type Tap[T mesh.Real] struct {
	at     [3]int32 // local
	number int32    // of its source
	weight T
}

// New returns the tap at a global index. The number is that of its source within a batch.
func New[T mesh.Real](g *mesh.Grid, at geom.Vec, number int, weight float64) Tap[T] {
	return Tap[T]{at.Sub(g.Owned().Lo).Int32(), int32(number), T(weight)}
}

// Program returns the kernels.
func Program[T mesh.Real]() nvrtc.Program {
	p := source.Program[T]("points.cu", source.Kernel("points.cu"), "inject", "sample")
	p.Options = append(p.Options, fmt.Sprint("-DBATCH=", Batch))
	return p
}

// Table is groups of taps on a device. Its launches allocate nothing.
type Table[T mesh.Real] struct {
	starts         device.Array[int32] // group n has the taps from starts[n] up to starts[n+1]
	taps           device.Array[Tap[T]]
	inject, sample device.Kernel
	shape          device.Shape

	count       any // of groups
	at, scaleAt device.Slot[geom.Strides]
	args        []any
}

// Fill gives an empty table its groups. It is to be freed even after an error.
func (t *Table[T]) Fill(d device.Device, groups [][]Tap[T]) error {
	starts, all := []int32{0}, slices.Concat(groups...)
	if len(all) > math.MaxInt32 {
		return errors.New("the positions touch more than 2^31 points of one rank")
	}
	for n, group := range groups {
		starts = append(starts, starts[n]+int32(len(group)))
	}
	t.count, t.shape = len(groups), device.Spread(cuda.Over(len(groups)), len(all))
	var errs [4]error
	t.starts, errs[0] = device.ArrayOf(d, starts)
	t.taps, errs[1] = device.ArrayOf(d, all)
	t.inject, errs[2] = device.Written[T](d, Program[T](), "inject")
	t.sample, errs[3] = device.Written[T](d, Program[T](), "sample")
	return cmp.Or(errs[:]...)
}

// Inject adds weight * amplitude * scale to u, at taps whose groups each have one point.
// The scale may be nil, and the amplitudes are an argument for [Amplitudes].
func (t *Table[T]) Inject(s *cuda.Stream, u, scale *mesh.Field[T], amplitudes any) error {
	read := cmp.Or(scale, u) // a stand-in is not read
	values, err1 := u.Array()
	factors, err2 := read.Array()
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	t.args = append(t.args[:0], values.Arg(true), t.at.Holding(u.Layout().Strides()),
		factors.Arg(false), t.scaleAt.Holding(read.Layout().Strides()), scale != nil,
		t.starts.Arg(false), t.taps.Arg(false), t.count, amplitudes)
	return t.inject.Launch(s, t.shape, t.args...)
}

// Sample writes each group's weighted sum of u to a row of out, unless that is negative.
// The row is an argument for an int.
func (t *Table[T]) Sample(s *cuda.Stream, out device.Array[T], row any, u *mesh.Field[T]) error {
	values, err := u.Array()
	if err != nil {
		return err
	}
	t.args = append(t.args[:0], out.Arg(true), row, values.Arg(false), t.at.Holding(u.Layout().Strides()),
		t.starts.Arg(false), t.taps.Arg(false), t.count)
	return t.sample.Launch(s, t.shape, t.args...)
}

// Free releases the memory.
func (t *Table[T]) Free() error { return errors.Join(t.starts.Free(), t.taps.Free()) }
