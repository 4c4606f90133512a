package linop

import (
	"fmt"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// ExportDense returns all of a real operator on every rank, in the [Natural] numbering. It is for those of at most 2^28 rows times columns.
func ExportDense[T stencil.Real](a Operator[T]) (*mat.Dense, error) {
	rows, columns, values, err := whole(a, func(v T) float64 { return float64(v) })
	if err != nil {
		return nil, wrap("ExportDense", err)
	}
	return mat.NewDense(rows, columns, values), nil
}

// ExportCDense is [ExportDense] for any operator, with complex entries.
func ExportCDense[T stencil.Number](a Operator[T]) (*mat.CDense, error) {
	rows, columns, values, err := whole(a, elem.Complex[T])
	if err != nil {
		return nil, wrap("ExportCDense", err)
	}
	return mat.NewCDense(rows, columns, values), nil
}

func whole[T stencil.Number, D any](a Operator[T], convert func(T) D) (rows, columns int, values []D, err error) {
	const most = 1 << 28
	m, err := inside(a)
	if err != nil {
		return 0, 0, nil, err
	}
	codomain, domain := m.Spaces()
	if rows, columns = op.Number(codomain).Len(), op.Number(domain).Len(); rows > most/columns {
		return 0, 0, nil, fmt.Errorf("a matrix of %d by %d is too large to be dense: use ExportCSR", rows, columns)
	}
	mine, err := m.List()
	if err != nil {
		return 0, 0, nil, err
	}
	mine = op.Merge(mine)
	comm := m.Home().Comm()
	counts, total := make([]int, comm.Size()), 0
	if err := mpi.Allgather(comm, counts, []int{len(mine)}); err != nil {
		return 0, 0, nil, err
	}
	for _, n := range counts {
		total += n
	}
	all := make([]op.Entry[T], total)
	if err := mpi.Allgatherv(comm, all, counts, mine); err != nil {
		return 0, 0, nil, err
	}
	values = make([]D, rows*columns)
	for _, e := range all {
		values[e.Row*columns+e.Column] = convert(e.Value)
	}
	return rows, columns, values, nil
}

// FromMatrix returns the entries of m that are not zero. It is local.
// For a nil m it returns an empty matrix, which every call refuses.
func FromMatrix[T stencil.Number](m mat.Matrix) *CSR[T] {
	if isNil(m) {
		return &CSR[T]{}
	}
	rows, columns := m.Dims()
	return nonzeros(rows, columns, func(i, j int) T { return elem.From[T](complex(m.At(i, j), 0)) })
}

// FromCMatrix is [FromMatrix] for a complex matrix.
func FromCMatrix(m mat.CMatrix) *CSR[complex128] {
	if isNil(m) {
		return &CSR[complex128]{}
	}
	rows, columns := m.Dims()
	return nonzeros(rows, columns, m.At)
}

func isNil(m any) bool {
	v := reflect.ValueOf(m)
	return !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil()
}

func nonzeros[T stencil.Number](rows, columns int, at func(i, j int) T) *CSR[T] {
	m := &CSR[T]{Rows: rows, Columns: columns, Starts: make([]int, rows+1)}
	for i := range rows {
		for j := range columns {
			if v := at(i, j); v != 0 {
				m.Indices, m.Values = append(m.Indices, j), append(m.Values, v)
			}
		}
		m.Starts[i+1] = len(m.Values)
	}
	return m
}
