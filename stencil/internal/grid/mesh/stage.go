package mesh

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Stage is host memory that takes boxes of fields, without their ghosts. On a GPU it is pinned,
// and the host does not wait for a copy. It may outlive its grid.
type Stage[T Number] struct {
	pool   device.Pool
	host   device.Array[T] // unless there is pinned memory
	pinned *cuda.Pinned[T]
}

// NewStage returns room for n points. It is local.
func NewStage[T Number](g *Grid, n int) (*Stage[T], error) {
	s := &Stage[T]{pool: device.Pool{Device: g.Device()}}
	if g.Device().Traits().Queues {
		s.pinned = device.Pinned[T](&s.pool, n)
	} else {
		s.host = device.Zeros[T](&s.pool, n)
	}
	return s, s.pool.Check()
}

// Take copies a box of the rank's points, in global indices, to the start of the stage.
func (s *Stage[T]) Take(f *Field[T], box geom.Box) error {
	box = box.Shift(geom.Vec{}.Sub(f.Grid().owned.Lo))
	if s.pinned == nil {
		return f.transfer(Read, box, s.host, box.Layout())
	}
	a, err := f.Array()
	if err != nil {
		return err
	}
	l := f.Layout()
	// From the first ghost row's first owned column on, the array is a box whose rows include the gaps.
	before := geom.Vec{l.Ghost[0], l.Ghost[1], 0}
	rows, err := a.Device.Slice(l.Origin-before.Dot(l.Stride), l.Len)
	if err != nil {
		return err
	}
	at, size, shape := box.Lo.Add(before), box.Size(), f.Stored().Size()
	return cuda.CopyBox(f.Grid().Stream(), cuda.Window[T]{Memory: s.pinned, Shape: size[:]},
		cuda.Window[T]{Memory: rows, Shape: []int{shape[0], shape[1], l.Stride[1]}, At: at[:]}, size[:]...)
}

// Read waits for the last Take, and shows f the values. Any goroutine may call it.
func (s *Stage[T]) Read(f func([]T)) error {
	if s.pinned != nil {
		return s.pinned.Read(f)
	}
	f(s.host.Host)
	return nil
}

// Close frees the stage.
func (s *Stage[T]) Close() error { return s.pool.Free() }
