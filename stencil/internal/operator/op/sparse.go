package op

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// CSR is linop.CSR.
type CSR[T mesh.Number] struct {
	Rows, Columns int
	First         int
	Starts        []int
	Indices       []int
	Values        []T
}

// Entry is one of a sparse matrix.
type Entry[T mesh.Number] struct {
	Row, Column int
	Value       T
}

// Compress returns count rows, from first on, that hold the entries, which it overwrites.
// Repeated ones add, in the order given.
func Compress[T mesh.Number](rows, columns, first, count int, entries []Entry[T]) *CSR[T] {
	m := &CSR[T]{Rows: rows, Columns: columns, First: first, Starts: make([]int, count+1)}
	for _, e := range addRepeated(entries) {
		m.Indices, m.Values = append(m.Indices, e.Column), append(m.Values, e.Value)
		m.Starts[e.Row-first+1]++
	}
	for i := range count {
		m.Starts[i+1] += m.Starts[i]
	}
	return m
}

// Whole checks a user's matrix, which must be rows by columns and hold all its rows, and returns its entries, merged.
func (m *CSR[T]) Whole(rows, columns int) ([]Entry[T], error) {
	switch {
	case m.Starts == nil && m.Rows == 0:
		return nil, errors.New("the matrix is empty, as is one made from a nil matrix or function")
	case m.Rows != rows || m.Columns != columns:
		return nil, fmt.Errorf("mismatched spaces: the matrix is %d by %d, and should be %d by %d",
			m.Rows, m.Columns, rows, columns)
	case m.First != 0 || len(m.Starts) != rows+1:
		return nil, fmt.Errorf("the matrix holds %d of its %d rows, and should hold all", max(0, len(m.Starts)-1), rows)
	case m.Starts[0] != 0 || !slices.IsSorted(m.Starts) ||
		m.Starts[rows] != len(m.Indices) || len(m.Indices) != len(m.Values):
		return nil, fmt.Errorf("the starts must rise from 0 to the number of indices, %d, and of values, %d", len(m.Indices), len(m.Values))
	}
	entries := make([]Entry[T], 0, len(m.Values))
	for row := range rows {
		for k := m.Starts[row]; k < m.Starts[row+1]; k++ {
			if m.Indices[k] < 0 || m.Indices[k] >= columns {
				return nil, fmt.Errorf("row %d has an entry in column %d, of %d", row, m.Indices[k], columns)
			}
			entries = append(entries, Entry[T]{row, m.Indices[k], m.Values[k]})
		}
	}
	return Merge(entries), nil
}

// Identity returns the entries of that matrix.
func Identity[T mesh.Number](n int) []Entry[T] {
	entries := make([]Entry[T], n)
	for i := range entries {
		entries[i] = Entry[T]{i, i, 1}
	}
	return entries
}

// Checksum is short, and differs for values that fmt prints differently, so that ranks can compare large arguments.
func Checksum(values ...any) string {
	return fmt.Sprintf("%x", crc64.Checksum(fmt.Append(nil, values...), crc64.MakeTable(crc64.ECMA)))
}

// List returns the entries in this rank's rows, as they come. It is collective, and fails on all ranks or none.
func (m *Matrix[T]) List() (entries []Entry[T], err error) {
	if err := m.Usable(); err != nil {
		return nil, err
	}
	err = m.Entries(func(row, column int, value T) { entries = append(entries, Entry[T]{row, column, value}) })
	return entries, mesh.Agree(m.Home().Comm(), err)
}

// Merge sorts entries in place, adds repeated ones in the order given, and drops those that are then zero.
func Merge[T mesh.Number](entries []Entry[T]) []Entry[T] {
	return slices.DeleteFunc(addRepeated(entries), func(e Entry[T]) bool { return e.Value == 0 })
}

func addRepeated[T mesh.Number](entries []Entry[T]) []Entry[T] {
	slices.SortStableFunc(entries, byPlace)
	merged := entries[:0]
	for _, e := range entries {
		if n := len(merged); n > 0 && byPlace(merged[n-1], e) == 0 {
			merged[n-1].Value += e.Value
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

func byPlace[T mesh.Number](a, b Entry[T]) int { return cmp.Or(a.Row-b.Row, a.Column-b.Column) }

// Transpose returns the entries of the transpose, or of the conjugate one.
func Transpose[T mesh.Number](entries []Entry[T], conjugate bool) []Entry[T] {
	transposed := make([]Entry[T], len(entries))
	for i, e := range entries {
		transposed[i] = Entry[T]{e.Column, e.Row, ConjIf(conjugate, e.Value)}
	}
	return transposed
}

// ConjIf returns x, or its conjugate.
func ConjIf[T mesh.Number](conjugate bool, x T) T {
	if conjugate {
		return elem.Conj(x)
	}
	return x
}
