package sample

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// View is memory with a row and a slot along each axis.
type View struct {
	array array
	place
}

// place is the Place of csrc/kernels/splines.cu.
type place struct {
	origin       int
	row, slot    geom.Vec // strides
	skippedSlots int      // slots whose offset is below this are not stored
}

// ViewOf returns a field's own points and ghosts, in local indices.
func (w *Work) ViewOf(f *mesh.Field[float64]) View {
	a, err := f.Array()
	w.Fail(err)
	return View{a, place{origin: f.Layout().Origin, row: f.Layout().Stride}}
}

// StackOf is ViewOf for a matrix's diagonals, of which the first are skipped.
func (w *Work) StackOf(f *mesh.Field[float64], slots geom.Vec, skipped int) View {
	v, n := w.ViewOf(f), f.Layout().Len
	v.origin, v.skippedSlots = v.origin-skipped*n, skipped*n
	for a, stride := range slots.Dense() {
		v.slot[a] = stride * n
	}
	return v
}

// dense returns a box, with some slots to each row, that starts at an offset of an array.
func dense(a array, offset int, box geom.Box, slots geom.Vec) View {
	v, stride := View{array: a}, 1
	for axis := 2; axis >= 0; axis-- {
		v.row[axis], v.slot[axis] = stride, stride*box.Size()[axis]
		stride = v.slot[axis] * slots[axis]
	}
	v.origin = offset - box.Lo.Dot(v.row)
	return v
}

var oneSlot = geom.Vec{1, 1, 1}

// product is some values times a table along each of the grid's axes.
type product struct {
	from   View
	tables [3]*Table
}

// reach returns the columns that some rows of the products read, and the rows that read any.
func reach(products []product, rows geom.Box) (columns, busy geom.Box) {
	columns, busy = rows, rows
	for axis := range 3 {
		if products[0].tables[axis] == nil {
			continue
		}
		read, reading := nowhere, nowhere
		for _, group := range groups(products, axis) {
			c, b := group[0].tables[axis].reach(span{rows.Lo[axis], rows.Hi[axis]})
			read, reading = read.join(c), reading.join(b)
		}
		columns.Lo[axis], columns.Hi[axis], busy.Lo[axis], busy.Hi[axis] = read.lo, read.hi, reading.lo, reading.hi
	}
	return columns, busy
}

// groups sorts the products by their table along an axis.
func groups(products []product, axis int) (all [][]product) {
	for _, p := range products {
		i := slices.IndexFunc(all, func(group []product) bool { return group[0].tables[axis] == p.tables[axis] })
		if i < 0 {
			i, all = len(all), append(all, nil)
		}
		all[i] = append(all[i], p)
	}
	return all
}

// contract sets some rows to the sum of the products, or adds that to them.
func (w *Work) contract(to View, rows geom.Box, products []product, adds bool) {
	columns, _ := reach(products, rows)
	w.contractFrom(geom.Axes(w.grid.Geometry().Axes), to, rows, columns, products, adds)
}

// contractFrom does the first of the axes last. Products with one table there share that sweep.
func (w *Work) contractFrom(axes []int, to View, rows, columns geom.Box, products []product, adds bool) {
	axis, slots := axes[0], oneSlot
	for _, later := range axes[1:] {
		slots[later] = products[0].tables[later].slots
	}
	if len(axes) == 1 {
		for i, p := range products {
			w.sweep(to, p.from, axis, p.tables[axis], rows, slots, adds || i > 0)
		}
		return
	}
	box := rows
	box.Lo[axis], box.Hi[axis] = columns.Lo[axis], columns.Hi[axis]
	for i, group := range groups(products, axis) {
		between := dense(w.reserve(&w.between[len(axes)-2], box.Size().Count()*slots.Count()), 0, box, slots)
		w.contractFrom(axes[1:], between, box, columns, group, false)
		w.sweep(to, between, axis, group[0].tables[axis], rows, slots, adds || i > 0)
	}
}

// sweepFrame is the Sweep of csrc/kernels/splines.cu.
type sweepFrame struct {
	to, from                 place
	lo, rows, slots          [3]int32
	axis, tableRows, windows int32
	adds                     int32
	count                    uint32
}

// sweep applies a table along an axis, for a box of rows with so many slots along the others.
func (w *Work) sweep(to, from View, axis int, t *Table, rows geom.Box, slots geom.Vec, adds bool) {
	slots[axis] = t.slots
	if w.Err != nil || rows.Empty() {
		return
	}
	count := rows.Size().Count() * slots.Count()
	f := sweepFrame{
		to: to.place, from: from.place, lo: rows.Lo.Int32(), rows: rows.Size().Int32(), slots: slots.Int32(),
		axis: int32(axis), tableRows: int32(t.rows), windows: int32(t.rows * t.slots), count: uint32(count),
		adds: int32(device.Flag(adds)),
	}
	if !t.windowsOnDevice.Allocated() {
		t.windowsOnDevice = device.Upload(&w.Pool, t.windows)
		t.weightsOnDevice = device.Upload(&w.Pool, t.weights)
	}
	w.launch("spline_sweep", count, t.width,
		to.array.Arg(true), from.array.Arg(false), t.windowsOnDevice.Arg(false), t.weightsOnDevice.Arg(false), f)
}
