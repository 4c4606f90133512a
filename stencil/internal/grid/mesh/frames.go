package mesh

import (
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
func FrameBytes[T Number](g *Grid) int64 { return bytesOf[T](frameLen[T](g)) }

// resident is frames in the back end's own memory. One stream uses them all, so they can share an allocation.
type resident[T Number] struct {
	grid *Grid
	all  device.Array[T]
}

// NewResident returns room for n frames on the grid's back end.
func NewResident[T Number](g *Grid, n int) (Frames[T], error) {
	all, err := device.NewArray[T](g.Device(), n*frameLen[T](g))
	if err != nil {
		return nil, err
	}
	return &resident[T]{g, all}, nil
}

func (r *resident[T]) Save(frame int, src *Field[T]) error {
	return src.moveFrame(Read, r.all, frame*frameLen[T](r.grid))
}

func (r *resident[T]) Load(frame int, dst *Field[T]) error {
	return dst.moveFrame(Write, r.all, frame*frameLen[T](r.grid))
}

func (r *resident[T]) Sync() error { return nil }

func (r *resident[T]) Close() error { return r.all.Free() }

// moveFrame reads the rank's points into dense, from at on, or writes them from there.
func (f *Field[T]) moveFrame(a Access, dense device.Array[T], at int) error {
	field, err := f.Array()
	if err != nil {
		return err
	}
	g := f.Grid()
	points, dst, src := geom.Box{Hi: g.owned.Size()}, dense, field
	if a == Write {
		dst, src = src, dst
	}
	const launchPoints = 1 << 30
	for part := range points.Chunks(launchPoints) {
		to, from := inBox(points, part.Lo), inLayout(f.Layout(), part.Lo)
		to.at += at
		to.next, from.next = 0, 0 // no stack, and they must not keep the move from being widened
		if a == Write {
			to, from = from, to
		}
		if err := moveOnce(g, dst, src, newMove(to, from, part.Size()).widened(geom.Lanes[T]())); err != nil {
			return err
		}
	}
	return nil
}
