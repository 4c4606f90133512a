package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// noRow has the kernels "sample" and "inject_row" do nothing.
const noRow = -1

// tape collects rows of samples. They are written to one block, which never moves, so that graphs
// can refer to it. A GPU sets a full block aside and copies it out on a stream of its own, and the
// host takes a block only after the next is queued, so the GPU never runs dry.
type tape[T stencil.Real] struct {
	grid             *mesh.Grid
	width, blockRows int

	block  device.Array[T]
	filled int // rows of it

	kept []device.Array[T] // earlier blocks, on a GPU that may not transfer them unasked

	stream *cuda.Stream // nil unless blocks are copied out
	aside  device.Array[T]
	pinned [2]*cuda.Pinned[T] // the first is the one last copied to
	away   int                // rows in pinned[0] or kept

	// Ranks have the same number of rows on the host, as no timing decides it.
	host     []T
	hostRows int
	lastLen  int // of host when it was last handed over, which predicts the next
}

// rows returns how many have not been handed over.
func (t *tape[T]) rows() int { return t.filled + t.away + t.hostRows }

// newTape has blocks of the same number of rows on every rank: as suits the widest.
func newTape[T stencil.Real](g *mesh.Grid, width, widest int) (t *tape[T], err error) {
	const blockValues, maxRows = 1 << 21, 256
	t = &tape[T]{grid: g, width: width, blockRows: min(max(1, blockValues/max(1, widest)), maxRows)}
	n := width * t.blockRows
	t.block, err = device.NewArray[T](g.Device(), n)
	if err != nil || !g.Device().Traits().Queues || g.Home().NoTransfers {
		return t, err
	}
	gpu := g.Stream().Device()
	if t.aside, err = device.NewArray[T](g.Device(), n); err == nil {
		t.stream, err = gpu.NewStream()
	}
	for i := 0; i < len(t.pinned) && err == nil; i++ {
		t.pinned[i], err = cuda.AllocPinned[T](gpu, n)
	}
	return t, err
}

// nextRow returns a reserved row of the block, for the caller to write.
func (t *tape[T]) nextRow() int {
	t.filled++
	return t.filled - 1
}

// reserve empties the block unless it has room for so many rows. The writes of all its rows must be queued.
func (t *tape[T]) reserve(rows int) (err error) {
	switch {
	case t.filled+rows <= t.blockRows:
		return nil
	case t.stream != nil:
		err = t.ship()
	case t.grid.Device().Traits().Queues:
		err = t.keep()
	default:
		err = t.fetch()
	}
	if err == nil {
		t.filled = 0
	}
	return err
}

// ship starts the block on its way to the host.
func (t *tape[T]) ship() error {
	n := t.filled * t.width
	aside, err1 := t.aside.Device.Slice(0, n)
	pinned, err2 := t.pinned[1].Slice(0, n)
	err := errors.Join(err1, err2)
	if err == nil {
		err = t.copyTo(aside)
	}
	if err == nil {
		err = cuda.Copy(t.stream, pinned, aside)
	}
	if err == nil {
		err = t.land()
	}
	if err == nil {
		t.pinned[0], t.pinned[1], t.away = t.pinned[1], t.pinned[0], t.filled
	}
	return err
}

// keep copies the block to new memory on the device.
func (t *tape[T]) keep() error {
	a, err := device.NewArray[T](t.grid.Device(), t.filled*t.width)
	if err != nil {
		return err
	}
	if err := t.copyTo(a.Device); err != nil {
		return errors.Join(err, a.Free())
	}
	t.kept, t.away = append(t.kept, a), t.away+t.filled
	return nil
}

func (t *tape[T]) copyTo(dst *cuda.Buffer[T]) error {
	rows, err := t.block.Device.Slice(0, dst.Len())
	if err != nil {
		return err
	}
	return cuda.Copy(t.grid.Stream(), dst, rows)
}

// arrive has read fill so many more rows on the host.
func (t *tape[T]) arrive(rows int, read func(dst []T) error) error {
	have, n := len(t.host), rows*t.width
	if n > 0 {
		t.host = slices.Grow(t.host, max(n, t.lastLen-have))
		if err := read(t.host[have : have+n]); err != nil {
			return err
		}
	}
	t.host, t.hostRows = t.host[:have+n], t.hostRows+rows
	return nil
}

// land waits for the rows that have left the block.
func (t *tape[T]) land() error {
	err := t.arrive(t.away, func(dst []T) error {
		if t.stream != nil {
			return t.pinned[0].Read(func(values []T) { copy(dst, values) })
		}
		for _, a := range t.kept {
			if err := a.Values(dst[:a.Device.Len()]); err != nil {
				return err
			}
			dst = dst[a.Device.Len():]
		}
		return nil
	})
	if err != nil {
		return err
	}
	t.away = 0
	return t.freeKept()
}

// fetch waits for all rows.
func (t *tape[T]) fetch() error {
	if err := t.land(); err != nil {
		return err
	}
	err := t.arrive(t.filled, func(dst []T) error {
		rows, err := t.block.Slice(0, len(dst))
		if err != nil {
			return err
		}
		return rows.Values(dst)
	})
	if err == nil {
		t.filled = 0
	}
	return err
}

// take hands over the rows that are on the host.
func (t *tape[T]) take() (values []T, rows int) {
	values, rows, t.lastLen = t.host, t.hostRows, len(t.host)
	t.host, t.hostRows = nil, 0
	return values, rows
}

// takeOver starts a new tape with all the rows of one that is no wider. Their writes must be queued.
func (t *tape[T]) takeOver(old *tape[T]) error {
	if err := old.fetch(); err != nil {
		return err
	}
	t.host, t.hostRows = make([]T, old.hostRows*t.width), old.hostRows
	for row := range old.hostRows {
		copy(t.host[row*t.width:], old.host[row*old.width:][:old.width])
	}
	return nil
}

func (t *tape[T]) freeKept() (err error) {
	for i := range t.kept {
		err = errors.Join(err, t.kept[i].Free())
	}
	t.kept = nil
	return err
}

func (t *tape[T]) close() error {
	if t == nil {
		return nil
	}
	err := errors.Join(t.block.Free(), t.aside.Free(), t.freeKept())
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
