package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// tape collects rows of samples on the host, in blocks. A GPU fills one block
// while the other is copied out on a stream of its own, and the host takes a
// block only after the next is queued, so the GPU never runs dry.
type tape[T stencil.Real] struct {
	grid             *mesh.Grid
	width, blockRows int
	rows             int   // since the last take
	done             [][]T // the blocks on the host

	filling mesh.Array[T]

	stream   *cuda.Stream // nil on the CPU
	other    mesh.Array[T]
	pinned   [2]*cuda.Pinned[T] // the first is the one last copied to
	inFlight int                // values in pinned[0] that are not yet in done; -1 for no block
}

// newTape has blocks of the same number of rows on every rank: as suits the widest.
func newTape[T stencil.Real](g *mesh.Grid, width, widest int) (t *tape[T], err error) {
	const blockValues, maxRows = 1 << 21, 256
	t = &tape[T]{grid: g, width: width, blockRows: min(max(1, blockValues/max(1, widest)), maxRows), inFlight: -1}
	n := width * t.blockRows
	if t.filling, err = mesh.NewArray[T](g, n); err != nil || g.Stream() == nil {
		return t, err
	}
	device := g.Stream().Device()
	if t.other, err = mesh.NewArray[T](g, n); err == nil {
		t.stream, err = device.NewStream()
	}
	for i := 0; i < len(t.pinned) && err == nil; i++ {
		t.pinned[i], err = cuda.AllocPinned[T](device, n)
	}
	return t, err
}

// append has write fill the next row.
func (t *tape[T]) append(write func(block mesh.Array[T], row int) error) error {
	if err := write(t.filling, t.rows%t.blockRows); err != nil {
		return err
	}
	if t.rows++; t.rows%t.blockRows == 0 {
		return t.ship(t.blockRows * t.width)
	}
	return nil
}

// ship sends the first n values of the filling block to the host.
func (t *tape[T]) ship(n int) error {
	if t.stream == nil {
		t.done = append(t.done, slices.Clone(t.filling.Host[:n]))
		return nil
	}
	if err := cuda.Copy(t.stream, t.pinned[1], t.filling.Device); err != nil {
		return err
	}
	if err := t.land(); err != nil {
		return err
	}
	t.filling, t.other, t.pinned[0], t.pinned[1], t.inFlight = t.other, t.filling, t.pinned[1], t.pinned[0], n
	return nil
}

// land waits for the block in flight, if any, and keeps it.
func (t *tape[T]) land() error {
	n := t.inFlight
	if t.inFlight = -1; n < 0 {
		return nil
	}
	return t.pinned[0].Read(func(values []T) { t.done = append(t.done, slices.Clone(values[:n])) })
}

// take hands over the blocks, of which only the last may be short, and the number of rows in them.
func (t *tape[T]) take() (blocks [][]T, rows int, err error) {
	if partial := t.rows % t.blockRows; partial > 0 {
		err = t.ship(partial * t.width)
	}
	if err = errors.Join(err, t.land()); err != nil {
		return nil, 0, err
	}
	blocks, rows, t.done, t.rows = t.done, t.rows, nil, 0
	return blocks, rows, nil
}

func (t *tape[T]) close() error {
	if t == nil {
		return nil
	}
	err := errors.Join(t.filling.Free(t.grid), t.other.Free(t.grid))
	for _, p := range t.pinned {
		if p != nil {
			err = errors.Join(err, p.Close())
		}
	}
	if t.stream != nil {
		err = errors.Join(err, t.stream.Close())
	}
	return err
}
