package mesh

import (
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Reel keeps numbered frames of one level or one scalar. Its calls are local, and never wait for a device.
type Reel interface {
	// Begin comes before a frame's values are written, and Save after that.
	Begin(frame int) error
	Save(frame int) error
	Load(frame int) error
	Close() error
}

// Keeping is where a reel's frames lie.
type Keeping int

// The ways.
const (
	Copied   Keeping = iota // in the back end's memory
	Streamed                // in pinned memory, for a grid on a GPU
	Lent                    // each serves in turn as the level's own array, which saves the copies. Its layout must stay.
)

// StreamSlots is one frame in use, one crossing, and one so that the next copy is queued when that ends.
const StreamSlots = 3

// FrameBytes returns the memory that a reel takes for one frame.
func (f *Field[T]) FrameBytes(how Keeping) int64 {
	if how != Lent {
		return FrameBytes[T](f.Grid())
	}
	return int64(f.lentLen()) * int64(elem.Size[T]())
}

// lentLen keeps each frame aligned like an array of its own.
func (f *Field[T]) lentLen() int {
	const alignment = 256
	return geom.RoundUp(f.store.layout.Len, alignment/elem.Size[T]())
}

// NewReel returns room for n frames of the level.
func (f *Field[T]) NewReel(n int, how Keeping) (_ Reel, err error) {
	c := copied[T]{of: f}
	switch how {
	case Copied:
		c.Frames, err = NewResident[T](f.Grid(), n)
	case Streamed:
		c.Frames, err = NewStreamed[T](f.Grid(), n, min(n, StreamSlots))
	default:
		return f.lend(n)
	}
	return c, err
}

type copied[T Number] struct {
	Frames[T]
	of *Field[T]
}

func (copied[T]) Begin(int) error        { return nil }
func (c copied[T]) Save(frame int) error { return c.Frames.Save(frame, c.of) }
func (c copied[T]) Load(frame int) error { return c.Frames.Load(frame, c.of) }

type lent[T Number] struct {
	to  *Field[T]
	all device.Array[T]
}

func (f *Field[T]) lend(n int) (Reel, error) {
	err := f.Drop()
	l := &lent[T]{to: f}
	if err == nil {
		l.all, err = device.NewArray[T](f.Grid().Device(), n*f.lentLen())
	}
	if err == nil {
		err = l.Load(0)
	}
	return l, err
}

func (l *lent[T]) Begin(frame int) error { return l.Load(frame) }
func (*lent[T]) Save(int) error          { return nil }

func (l *lent[T]) Load(frame int) (err error) {
	n := l.to.lentLen()
	l.to.array().Array, err = l.all.Slice(frame*n, (frame+1)*n)
	return err
}

func (l *lent[T]) Close() error {
	l.to.array().Array = device.Array[T]{}
	return l.all.Free()
}
