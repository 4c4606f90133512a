package op

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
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

// Compress returns count rows, from first on, that hold the entries, which it sorts. Repeated ones add, in the order given.
func Compress[T mesh.Number](rows, columns, first, count int, entries []Entry[T]) *CSR[T] {
	slices.SortStableFunc(entries, byPlace)
	m := &CSR[T]{Rows: rows, Columns: columns, First: first, Starts: make([]int, count+1)}
	for i, e := range entries {
		if i > 0 && e.Row == entries[i-1].Row && e.Column == entries[i-1].Column {
			m.Values[len(m.Values)-1] += e.Value
			continue
		}
		m.Indices, m.Values = append(m.Indices, e.Column), append(m.Values, e.Value)
		m.Starts[e.Row-first+1]++
	}
	for i := range count {
		m.Starts[i+1] += m.Starts[i]
	}
	return m
}

// Entries checks a user's matrix, and lists its entries.
func (m *CSR[T]) Entries() ([]Entry[T], error) {
	switch n := len(m.Starts) - 1; {
	case n < 0 || m.First < 0 || m.Columns < 0 || n > m.Rows || m.First > m.Rows-n:
		return nil, fmt.Errorf("%d starts from row %d on do not suit a matrix of %d by %d", n+1, m.First, m.Rows, m.Columns)
	case m.Starts[0] != 0 || !slices.IsSorted(m.Starts) || m.Starts[n] != len(m.Indices) || len(m.Indices) != len(m.Values):
		return nil, fmt.Errorf("the starts must rise from 0 to the number of indices, %d, and of values, %d", len(m.Indices), len(m.Values))
	}
	entries := make([]Entry[T], 0, len(m.Values))
	for i, start := range m.Starts[:len(m.Starts)-1] {
		for k := start; k < m.Starts[i+1]; k++ {
			if m.Indices[k] < 0 || m.Indices[k] >= m.Columns {
				return nil, fmt.Errorf("row %d has an entry in column %d, of %d", m.First+i, m.Indices[k], m.Columns)
			}
			entries = append(entries, Entry[T]{m.First + i, m.Indices[k], m.Values[k]})
		}
	}
	return entries, nil
}

// Whole is Entries for a matrix that must be rows by columns, and hold all its rows.
func (m *CSR[T]) Whole(rows, columns int) ([]Entry[T], error) {
	if m.Starts == nil && m.Rows == 0 {
		return nil, errors.New("the matrix is empty, as is one made from a nil matrix or function")
	}
	switch {
	case m.Rows != rows || m.Columns != columns:
		return nil, fmt.Errorf("mismatched spaces: the matrix is %d by %d, and should be %d by %d", m.Rows, m.Columns, rows, columns)
	case m.First != 0 || len(m.Starts) != rows+1:
		return nil, fmt.Errorf("the matrix holds %d of its %d rows, and should hold all", max(0, len(m.Starts)-1), rows)
	}
	return m.Entries()
}

// List returns the entries in this rank's rows, as they come. It is collective, and fails on all ranks or none.
func (m *Matrix[T]) List() (entries []Entry[T], err error) {
	if err := m.Usable(); err != nil {
		return nil, err
	}
	err = m.Entries(func(row, column int, value T) { entries = append(entries, Entry[T]{row, column, value}) })
	return entries, cmp.Or(err, mpi.Agree(m.Home().Comm(), err)) // a rank's own error keeps its cause
}

// Merge sorts entries in place, adds repeated ones in the order given, and drops those that are then zero.
func Merge[T mesh.Number](entries []Entry[T]) []Entry[T] {
	slices.SortStableFunc(entries, byPlace)
	merged := entries[:0]
	for _, e := range entries {
		if n := len(merged); n > 0 && byPlace(merged[n-1], e) == 0 {
			merged[n-1].Value += e.Value
		} else {
			merged = append(merged, e)
		}
	}
	return slices.DeleteFunc(merged, func(e Entry[T]) bool { return e.Value == 0 })
}

func byPlace[T mesh.Number](a, b Entry[T]) int { return cmp.Or(a.Row-b.Row, a.Column-b.Column) }

// Transpose returns the entries of the transpose, or of the conjugate one.
func Transpose[T mesh.Number](entries []Entry[T], conjugate bool) []Entry[T] {
	transposed := make([]Entry[T], len(entries))
	for i, e := range entries {
		if transposed[i] = (Entry[T]{e.Column, e.Row, e.Value}); conjugate {
			transposed[i].Value = elem.Conj(e.Value)
		}
	}
	return transposed
}
