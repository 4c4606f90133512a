package sample

import (
	"math"

	"github.com/halogo/halogo/stencil/internal/device"
)

// Table is a matrix along one axis. It has a window of consecutive columns for each slot of each row.
type Table struct {
	rows, slots, width int
	windows            []int32   // the first column and the count, by slot and then by row
	weights            []float64 // by place in the window, and then like the windows

	windowsOnDevice device.Array[int32]
	weightsOnDevice array
}

// Setter takes an entry of a table.
type Setter func(row, slot, column int, weight float64)

// NewTable returns the table of the entries, which it asks for twice. It serves one Add.
func NewTable(rows, slots int, entries func(set Setter)) *Table {
	t := &Table{rows: rows, slots: slots, windows: make([]int32, 2*rows*slots)}
	entries(func(row, slot, column int, _ float64) {
		w, c := t.windows[2*(slot*rows+row):], int32(column)
		lo, hi := c, c+1
		if w[1] > 0 {
			lo, hi = min(lo, w[0]), max(hi, w[0]+w[1])
		}
		w[0], w[1], t.width = lo, hi-lo, max(t.width, int(hi-lo))
	})
	t.weights = make([]float64, rows*slots*t.width)
	entries(func(row, slot, column int, weight float64) {
		n := slot*rows + row
		t.weights[(column-int(t.windows[2*n]))*rows*slots+n] = weight
	})
	return t
}

// span is the indices from lo up to hi.
type span struct{ lo, hi int }

var nowhere = span{math.MaxInt32, math.MinInt32}

func (s span) join(o span) span { return span{min(s.lo, o.lo), max(s.hi, o.hi)} }

// reach returns the columns that some rows read, and those of the rows that read any.
func (t *Table) reach(rows span) (columns, busy span) {
	columns, busy = nowhere, nowhere
	for slot := range t.slots {
		for row := rows.lo; row < rows.hi; row++ {
			if w := t.windows[2*(slot*t.rows+row):]; w[1] > 0 {
				columns, busy = columns.join(span{int(w[0]), int(w[0] + w[1])}), busy.join(span{row, row + 1})
			}
		}
	}
	return columns, busy
}
