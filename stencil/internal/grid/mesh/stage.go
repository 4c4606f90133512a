package mesh

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Stage is host memory that takes boxes of fields, without their ghosts. On a GPU it is pinned, and the host does not wait for a copy. It may outlive its grid.
type Stage[T Number] struct {
	grid   *Grid
	n      int
	host   device.Array[T] // unless there is pinned memory
	pinned *cuda.Pinned[T]
}

// NewStage returns room for n points. It is local.
func NewStage[T Number](g *Grid, n int) (s *Stage[T], err error) {
	if err := g.Share().Reserve(bytesOf[T](n)); err != nil {
		return nil, err
	}
	s = &Stage[T]{grid: g, n: n}
	if g.Device().Traits().Queues {
		s.pinned, err = cuda.AllocPinned[T](g.Stream().Device(), n)
	} else {
		s.host, err = device.Beside(g.Device(), make([]T, n))
	}
	if err != nil {
		g.Share().Release(bytesOf[T](n))
		return nil, err
	}
	return s, nil
}

// Take copies a box of the rank's points, in global indices, to the start of the stage.
func (s *Stage[T]) Take(f *Field[T], box geom.Box) error {
	a, err := f.Array()
	if err != nil {
		return err
	}
	l, at, size := f.Layout(), box.Lo.Sub(f.Grid().owned.Lo), box.Size()
	if s.pinned == nil {
		return moveOnce(s.grid, s.host, a, newMove(inBox(box, box.Lo), inLayout(l, at), size))
	}
	// From the first ghost row's first owned column on, the array is a box whose rows include the gaps.
	before := geom.Vec{l.Ghost[0], l.Ghost[1], 0}
	rows, err := a.Device.Slice(l.Origin-before.Dot(l.Stride), l.Len)
	if err != nil {
		return err
	}
	at, shape := at.Add(before), f.Stored().Size()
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
func (s *Stage[T]) Close() error {
	s.grid.Share().Release(bytesOf[T](s.n))
	if s.pinned != nil {
		return s.pinned.Close()
	}
	return s.host.Free()
}

func bytesOf[T any](n int) int64 { return int64(n) * int64(elem.Size[T]()) }
