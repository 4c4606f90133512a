package linop

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// CSR is consecutive rows of a sparse matrix, on the host. Row First+i has Values[k] in column
// Indices[k], for k from Starts[i] up to Starts[i+1]. Repeated entries add.
type CSR[T stencil.Number] struct {
	Rows, Columns int // of the whole matrix
	First         int
	Starts        []int
	Indices       []int
	Values        []T
}

// Banded returns the matrix with entry(i, j) for i-below <= j <= i+above, as a factor of a Kronecker
// product. If periodic is set, a j beyond either end is passed as it is, and its entry wraps around.
// For a nil entry it returns an empty matrix, which every call refuses.
func Banded[T stencil.Number](rows, columns, below, above int, periodic bool, entry func(i, j int) T) *CSR[T] {
	if entry == nil {
		return &CSR[T]{}
	}
	var entries []op.Entry[T]
	for i := 0; i < rows && columns > 0; i++ {
		first, last := i-below, i+above
		if !periodic {
			first, last = max(first, 0), min(last, columns-1)
		}
		for j := first; j <= last; j++ {
			entries = append(entries, op.Entry[T]{Row: i, Column: (j%columns + columns) % columns, Value: entry(i, j)})
		}
	}
	return (*CSR[T])(op.Compress(rows, columns, 0, max(rows, 0), entries))
}
