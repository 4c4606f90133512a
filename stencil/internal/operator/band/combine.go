package band

import (
	"errors"
	"math"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// table is entries in memory: a stack with an array for each slot, or for each from the main diagonal on.
type table[T mesh.Number] struct {
	Map
	stack *mesh.Field[T]
	half  bool // the slots before the main diagonal are mirror images of the others
}

func (t table[T]) skipped() int {
	if t.half {
		return t.centre()
	}
	return 0
}

func (t table[T]) count() int { return t.Slots().Count() - t.skipped() }

// newTable is collective.
func newTable[T mesh.Number](g *mesh.Grid, m Map, half bool, ghostRows geom.Vec) (t table[T], err error) {
	t = table[T]{Map: m, half: half}
	t.stack, err = mesh.NewStack[T](g, t.count(), ghostRows)
	return t, err
}

func (t table[T]) exchange(d mesh.Direction) error {
	e := mesh.NewExchange(t.stack.Grid(), []mesh.Need[T]{{Field: t.stack, Reach: geom.Reach{Depth: t.stack.Layout().Ghost, Corners: true}}})
	return errors.Join(e.Run(t.stack.Grid().Stream(), d), e.Free())
}

// stored returns the rows in memory, in global indices.
func (t table[T]) stored() geom.Box { return t.stack.Grid().Owned().Grow(t.stack.Layout().Ghost) }

// combination sets each entry of to in the rank's own rows from the entry of from with the same
// row and column. That is zero outside its slots, and in rows that it does not store.
type combination[T mesh.Number] struct {
	to, from                     table[T]
	scale                        T
	adds, transposes, conjugates bool
	beyond                       geom.Vec // added to each column
}

// CombineProgram returns the kernel "band_combine".
func CombineProgram[T mesh.Number]() nvrtc.Program {
	return source.Program[T]("band_combine.cu", source.Kernel("band_combine.cu"), "band_combine")
}

// deviceBand is the Band of csrc/kernels/band_combine.cu.
type deviceBand struct {
	at                                 geom.Strides
	diagonal                           int
	rowShift, columnShift, left, slots [3]int32
	origin, lo, hi                     [3]int32
	skipped                            int32
}

func (t table[T]) onDevice(rows geom.Box) deviceBand {
	layout := t.stack.Layout()
	b := deviceBand{
		at: layout.Strides(), diagonal: layout.Len, skipped: int32(t.skipped()),
		origin: t.stack.Grid().Owned().Lo.Int32(), lo: rows.Lo.Int32(), hi: rows.Hi.Int32(),
	}
	for a, axis := range t.Map {
		b.rowShift[a], b.columnShift[a], b.left[a], b.slots[a] = int32(axis.RowShift), int32(axis.ColumnShift), int32(axis.Left), int32(axis.Slots)
	}
	return b
}

func (c combination[T]) run() error {
	g := c.to.stack.Grid()
	to, err1 := c.to.stack.Array()
	from, err2 := c.from.stack.Array()
	kernel, err3 := device.Written[T](g.Device(), CombineProgram[T](), "band_combine")
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	args := struct {
		to, from      deviceBand
		diagonals     int32
		flags, beyond [3]int32
		_             int32
	}{
		to: c.to.onDevice(g.Owned()), from: c.from.onDevice(c.from.stored()),
		diagonals: int32(c.to.count()), beyond: c.beyond.Int32(),
		flags: geom.Vec{device.Flag(c.adds), device.Flag(c.transposes), device.Flag(c.conjugates)}.Int32(),
	}
	rows := g.Owned().Size().Count()
	shape := device.Spread(cuda.Over(rows), rows*c.to.count())
	shape.Grid.Y = min(c.to.count(), math.MaxUint16)
	return kernel.Launch(g.Stream(), shape, to.Arg(true), from.Arg(false), c.scale, args)
}
