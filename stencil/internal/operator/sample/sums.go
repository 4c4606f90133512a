package sample

import (
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Sums is Add for few rows, which the host wants. It shows visit each sum that is not zero, with its row and its slot
// along each of the lines. It is collective.
func (w *Work) Sums(in *Inputs, lines [][]Point, terms []Term, visit func(row, slot [3]int, sum float64)) {
	axes, rows, slots := geom.Axes(len(lines)), geom.Box{Hi: oneSlot}, oneSlot
	for i, axis := range axes {
		rows.Hi[axis], slots[axis] = terms[0].Tables[i].rows, terms[0].Tables[i].slots
	}
	count := rows.Size().Count() * slots.Count()
	zeros, err := device.NewArray[float64](w.Device, max(count, 1))
	w.Fail(err)
	to := dense(zeros, 0, rows, slots)
	w.Add(to, in, lines, terms)
	sums := w.download(zeros, count)
	w.Fail(zeros.Free())
	narrow := func(v geom.Vec) (n [3]int) {
		for i, axis := range axes {
			n[i] = v[axis]
		}
		return n
	}
	for row := range rows.Points() {
		for slot := range (geom.Box{Hi: slots}).Points() {
			if sum := sums[row.Dot(to.row)+slot.Dot(to.slot)]; sum != 0 {
				visit(narrow(row), narrow(slot), sum)
			}
		}
	}
}
