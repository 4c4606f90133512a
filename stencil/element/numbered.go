package element

import (
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/table"
)

type tableSource = table.Source

// Numbered is a matrix whose elements have numbers, as the data of a checkpoint take it.
type Numbered struct{ tableSource }

// Numbered gives each of the rank's elements its number. All ranks together must give each number from 0 on once,
// which a save or a load checks. The result stands for the matrix itself, and not for its present values.
func (m *Matrix[T]) Numbered(numbers []int) Numbered {
	numbers = slices.Clone(numbers)
	return Numbered{table.NewSource(func() (*table.Table, error) { return m.table(numbers) })}
}

func (m *Matrix[T]) table(numbers []int) (*table.Table, error) {
	if err := m.usable(); err != nil {
		return nil, err
	}
	t := &table.Table{
		Comm: m.backend.home.Comm, Key: *m, Len: m.elements, Numbered: true, Numbers: numbers,
		Columns: []table.Column{{Shape: []int{m.rows, m.variables}, Single: elem.Size[T]() == 4}},
	}
	t.Take = func(int) (any, error) {
		values := make([]T, m.elements*m.rows*m.variables)
		return values, m.onHost(false, func(extent []T) {
			m.byElement(func(at, i int) { values[i] = extent[at] })
		})
	}
	if m.writable() == nil {
		t.Put = func(_ int, columns []any) error {
			values := columns[0].([]T)
			return m.onHost(true, func(extent []T) {
				m.byElement(func(at, i int) { extent[at] = values[i] })
			})
		}
	}
	return t, nil
}

// byElement lists where each value lies in the matrix's extent, and where in the order of elements, rows and variables.
func (m *Matrix[T]) byElement(f func(at, i int)) {
	for first := 0; first < m.elements; first += Group { // a group at a time, so that both sides stay in the cache
		for row := range m.rows {
			for e := first; e < min(first+Group, m.elements); e++ {
				at, i := m.index(row, e)-m.origin, (e*m.rows+row)*m.variables
				for v := range m.variables {
					f(at+v*Group, i+v)
				}
			}
		}
	}
}
