package mesh

import (
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Frames keeps numbered copies of a rank's points, without ghosts. Its calls are local, and never wait for a device.
// The caller checks the numbers, and that the fields are on the grid.
type Frames[T Number] interface {
	Save(frame int, src *Field[T]) error
	Load(frame int, dst *Field[T]) error
	// Sync waits for the work that is not on the grid's stream.
	Sync() error
	Close() error
}

// frameLen is the values from one frame to the next, which keeps each aligned for vectors.
func frameLen[T Number](g *Grid) int { return geom.RoundUp(g.owned.Size().Count(), geom.Lanes[T]()) }

// FrameBytes returns the memory that one frame takes.
func FrameBytes[T Number](g *Grid) int64 { return int64(frameLen[T](g)) * int64(elem.Size[T]()) }

// resident is frames in the back end's own memory. One stream uses them all, so they can share an allocation.
type resident[T Number] struct{ all device.Array[T] }

// NewResident returns room for n frames on the grid's back end.
func NewResident[T Number](g *Grid, n int) (Frames[T], error) {
	all, err := device.NewArray[T](g.Device(), n*frameLen[T](g))
	if err != nil {
		return nil, err
	}
	return &resident[T]{all}, nil
}

func (r *resident[T]) Save(frame int, src *Field[T]) error { return src.moveFrame(Read, r.all, frame) }

func (r *resident[T]) Load(frame int, dst *Field[T]) error { return dst.moveFrame(Write, r.all, frame) }

func (r *resident[T]) Sync() error { return nil }

func (r *resident[T]) Close() error { return r.all.Free() }

// moveFrame reads the rank's points into one of an array's frames, or writes them from there.
func (f *Field[T]) moveFrame(a Access, frames device.Array[T], frame int) error {
	points := f.Grid().points()
	layout := points.Layout()
	layout.Origin = frame * frameLen[T](f.Grid())
	return f.transfer(a, points, frames, layout)
}
