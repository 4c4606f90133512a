package element

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
)

var errScratch = errors.New("a scratch matrix has values only within a plan, and serves only as an operand of " +
	"Compile, Mul, Copy and Combine: take one from NewMatrix")

// NewScratch returns a matrix that carries values from one part of a plan to later ones, and no further. Where the plan
// joins those parts into one launch, the values then never reach memory.
//
// It and its slices of rows may be operands of [Backend.Compile], [Backend.Mul], [Backend.Copy] and [Backend.Combine].
// Those parts run only in a plan, which must set each value before it reads it. Any other use is an error.
func (b *Backend[T]) NewScratch(rows, variables, elements int) (*Matrix[T], error) {
	m, err := b.matrix(rows, variables, elements)
	if err != nil {
		return nil, wrap("Backend.NewScratch", err)
	}
	m.storage.scratch, m.storage.shape = true, m.String()
	return m, nil
}

// touch is a task's reading or writing of a variable in some rows of a scratch matrix.
type touch struct {
	variableOf
	first, rows int
	written     bool
	shape       string // of the whole matrix
}

type variableOf struct {
	storage  any
	variable int
}

// touchScratch notes the use of a variable if the operand is a scratch matrix. A task's reads are noted before its writes.
func touchScratch[T stencil.Real](t *task, o Operand[T], variable int, written bool) {
	if m, is := o.(*Matrix[T]); is && m.storage.scratch {
		t.touches = append(t.touches, touch{variableOf{m.storage, variable}, m.firstRow, m.rows, written, m.storage.shape})
	}
}

// awaited returns the rows of scratch matrices that some steps read before they set them.
func awaited(steps []step) map[variableOf][]bool {
	rows := map[variableOf][]bool{}
	for _, s := range slices.Backward(steps) {
		for _, t := range slices.Backward(s.touches) {
			read := rows[t.variableOf]
			read = append(read, make([]bool, max(0, t.first+t.rows-len(read)))...)
			for row := range t.rows {
				read[t.first+row] = !t.written
			}
			rows[t.variableOf] = read
		}
	}
	return rows
}

// checkScratch reports a plan that would read what an earlier run has left in a scratch matrix.
func checkScratch(steps []step) error {
	rows := awaited(steps)
	for _, s := range steps {
		for _, t := range s.touches {
			if row := slices.Index(rows[t.variableOf], true); row >= 0 {
				return fmt.Errorf("the plan reads variable %d in row %d of the scratch matrix of %s before it sets it: "+
					"add the part that sets it, or take the matrix from NewMatrix", t.variable, row, t.shape)
			}
		}
	}
	return nil
}
