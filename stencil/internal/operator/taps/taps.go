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

// New returns the tap at a global index. The number is that of its source among the amplitudes of a launch.
func New[T mesh.Real](g *mesh.Grid, at geom.Vec, number int, weight float64) Tap[T] {
	return Tap[T]{at.Sub(g.Owned().Lo).Int32(), int32(number), T(weight)}
}

// Program returns the kernels.
func Program[T mesh.Real]() nvrtc.Program {
	p := source.Program[T]("points.cu", source.Kernel("points.cu"), "inject", "inject_row", "sample")
	p.Options = append(p.Options, fmt.Sprint("-DBATCH=", Batch))
	return p
}

// Table is groups of taps on a device. Its launches allocate nothing.
type Table[T mesh.Real] struct {
	starts               device.Array[int32] // group n has the taps from starts[n] up to starts[n+1]
	taps                 device.Array[Tap[T]]
	groupRoom, tapRoom   int
	inject, play, sample device.Kernel
	shape                device.Shape
	version              int

	count       any // groupRoom, as an argument
	at, scaleAt device.Slot[geom.Strides]
	args        []any
}

// Fill replaces the groups, after the launches that are queued. A table never shrinks: it ends with empty
// groups if it has had more. It is to be freed even after an error.
func (t *Table[T]) Fill(d device.Device, groups [][]Tap[T]) error {
	all := slices.Concat(groups...)
	if len(all) > math.MaxInt32 {
		return errors.New("the positions touch more than 2^31 points of one rank")
	}
	if t.count == nil || len(groups) > t.groupRoom || len(all) > t.tapRoom {
		if err := t.grow(d, max(len(groups), t.groupRoom), max(len(all), t.tapRoom)); err != nil {
			return err
		}
	}
	starts := make([]int32, t.groupRoom+1)
	for n := range t.groupRoom {
		starts[n+1] = starts[n]
		if n < len(groups) {
			starts[n+1] += int32(len(groups[n]))
		}
	}
	all = append(all, make([]Tap[T], t.tapRoom-len(all))...)
	return cmp.Or(t.starts.Assign(starts), t.taps.Assign(all))
}

func (t *Table[T]) grow(d device.Device, groups, taps int) error {
	t.version++
	t.count = nil
	errs := [6]error{t.Free()}
	t.starts, errs[1] = device.NewArray[int32](d, groups+1)
	t.taps, errs[2] = device.NewArray[Tap[T]](d, taps)
	program := Program[T]()
	t.inject, errs[3] = device.Written[T](d, program, "inject")
	t.play, errs[4] = device.Written[T](d, program, "inject_row")
	t.sample, errs[5] = device.Written[T](d, program, "sample")
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	t.groupRoom, t.tapRoom, t.count = groups, taps, groups
	t.shape = device.Spread(cuda.Over(groups), taps)
	return nil
}

// Version grows when captured launches go out of date. A Fill that fits leaves them valid.
func (t *Table[T]) Version() int { return t.version }

// Inject adds weight * amplitude * scale to u, at taps whose groups each have one point.
// The scale may be nil, and the amplitudes are an argument for [Amplitudes].
func (t *Table[T]) Inject(s *cuda.Stream, u, scale *mesh.Field[T], amplitudes any) error {
	if err := t.startArgs(u, scale); err != nil {
		return err
	}
	t.args = append(t.args, amplitudes)
	return t.inject.Launch(s, t.shape, t.args...)
}

// InjectRow is Inject with amplitudes that start at an offset in rows, unless that is negative.
// The offset is an argument for an int.
func (t *Table[T]) InjectRow(s *cuda.Stream, u, scale *mesh.Field[T], rows device.Array[T], offset any) error {
	if err := t.startArgs(u, scale); err != nil {
		return err
	}
	t.args = append(t.args, rows.Arg(false), offset)
	return t.play.Launch(s, t.shape, t.args...)
}

// startArgs sets the arguments that come before the amplitudes.
func (t *Table[T]) startArgs(u, scale *mesh.Field[T]) error {
	read := cmp.Or(scale, u) // a stand-in is not read
	values, err1 := u.Array()
	factors, err2 := read.Array()
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	t.args = append(t.args[:0], values.Arg(true), t.at.Holding(u.Layout().Strides()),
		factors.Arg(false), t.scaleAt.Holding(read.Layout().Strides()), scale != nil,
		t.starts.Arg(false), t.taps.Arg(false), t.count)
	return nil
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
