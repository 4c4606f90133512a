package linop_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
)

// byRank returns the natural numbers of a space's points, as LocalValues lists them on one rank after
// another, and where this rank's start and end.
func byRank(t *testing.T, job *bind.Job, s stencil.Space) (natural []int, lo, hi int) {
	numbers := make([]float64, optest.Points(s))
	for i := range numbers {
		numbers[i] = float64(i)
	}
	mine := must.Get(linop.LocalValues(optest.Vector(t, s, numbers)))
	counts := make([]int, job.World.Size())
	must.OK(t, mpi.Allgather(job.World, counts, []int{len(mine)}))
	must.OK(t, mpi.Allgatherv(job.World, numbers, counts, mine))
	for _, n := range numbers {
		natural = append(natural, int(n))
	}
	for _, n := range counts[:job.World.Rank()] {
		lo += n
	}
	return natural, lo, lo + len(mine)
}

// listed returns some rows of a dense matrix, whose rows and columns are taken in the given orders.
func listed[T stencil.Number](m mat.CMatrix, rows, columns, some []int) *linop.COO[T] {
	coo := &linop.COO[T]{Rows: len(rows), Columns: len(columns)}
	for _, i := range some {
		for j, column := range columns {
			if z := m.At(rows[i], column); z != 0 {
				coo.RowIndices, coo.ColumnIndices, coo.Values = append(coo.RowIndices, i), append(coo.ColumnIndices, j), append(coo.Values, elem.From[T](z))
			}
		}
	}
	return coo
}

func expanded[T stencil.Number](m *linop.CSR[T]) *linop.COO[T] {
	coo := &linop.COO[T]{Rows: m.Rows, Columns: m.Columns, ColumnIndices: m.Indices, Values: m.Values}
	for i, end := range m.Starts[1:] {
		coo.RowIndices = append(coo.RowIndices, slices.Repeat([]int{m.First + i}, end-m.Starts[i])...)
	}
	return coo
}

// agrees compares the dense export with a reference. The others must have that one's very values.
func exports[T stencil.Number](t *testing.T, job *bind.Job) {
	g := optest.Grid(t, job, []int{4, 5}, stencil.Periodic(1), ranksAlong(job, 2, 1))
	h := optest.Grid(t, job, []int{3, 6}, stencil.Periodic(1), ranksAlong(job, 2, 1))
	gg, _ := randomKronecker[T](g, g, []int{1}, 1, []int{1, 3}, []int{-1, 1})
	gh, _ := randomKronecker[T](g, h, []int{1}, 2, []int{1, 1})
	hg, _ := randomKronecker[T](h, g, nil, 3, []int{1, 1})
	nothing := must.Get(linop.Sum(gh, must.Get(linop.Scale(-1, gh))))
	a := must.Get(linop.NewBlock([][]linop.Operator[T]{{gg, nothing, gh}, {hg, nil, nil}}))
	dense := must.Get(linop.ExportCDense(a))

	rows, lo, hi := byRank(t, job, a.Codomain())
	columns, _, _ := byRank(t, job, a.Domain())
	allRows, allColumns := slices.Sorted(slices.Values(rows)), slices.Sorted(slices.Values(columns))
	for what, pair := range map[string][2]*linop.COO[T]{
		"natural COO": {must.Get(linop.ExportCOO(a, linop.Natural)), listed[T](dense, allRows, allColumns, rows[lo:hi])},
		"natural CSR": {expanded(must.Get(linop.ExportCSR(a, linop.Natural))), listed[T](dense, allRows, allColumns, allRows[lo:hi])},
		"COO by rank": {must.Get(linop.ExportCOO(a, linop.ByRank)), listed[T](dense, rows, columns, allRows[lo:hi])},
		"CSR by rank": {expanded(must.Get(linop.ExportCSR(a, linop.ByRank))), listed[T](dense, rows, columns, allRows[lo:hi])},
	} {
		if diff := cmp.Diff(pair[1], pair[0]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}

	v, values := optest.Random[T](t, a.Codomain(), 4)
	w, _ := optest.Random[T](t, a.Codomain(), 5)
	if must.OK(t, linop.SetLocalValues(w, must.Get(linop.LocalValues(v)))); !slices.Equal(optest.Values(t, w), values) {
		t.Error("SetLocalValues does not undo LocalValues")
	}

	var text strings.Builder
	if must.OK(t, linop.WriteMatrixMarket(&text, a)); job.World.Rank() > 0 {
		if text.Len() > 0 {
			t.Error("a rank other than 0 wrote")
		}
	} else if diff := cmp.Diff(listed[T](dense, allRows, allColumns, allRows), readMarket[T](t, text.String())); diff != "" {
		t.Errorf("Matrix Market (-want +got):\n%s", diff)
	}
}

func readMarket[T stencil.Number](t *testing.T, text string) *linop.COO[T] {
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	field, numbers := "real", 3
	if elem.IsComplex[T]() {
		field, numbers = "complex", 4
	}
	m, count := &linop.COO[T]{}, 0
	must.Get(fmt.Sscan(lines[1], &m.Rows, &m.Columns, &count))
	if lines[0] != "%%MatrixMarket matrix coordinate "+field+" general" || count != len(lines)-2 {
		t.Errorf("%d lines start with %q", len(lines), lines[:2])
	}
	for _, line := range lines[2:] {
		var i, j int
		var re, im float64
		if n, _ := fmt.Sscan(line, &i, &j, &re, &im); n != numbers {
			t.Errorf("the line %q has %d numbers", line, n)
		}
		m.RowIndices, m.ColumnIndices, m.Values = append(m.RowIndices, i-1), append(m.ColumnIndices, j-1), append(m.Values, elem.From[T](complex(re, im)))
	}
	return m
}

// fillsUp takes a number of writes.
type fillsUp struct{ left int }

func (w *fillsUp) Write(p []byte) (int, error) {
	if w.left--; w.left < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func badExport(t *testing.T, job *bind.Job) {
	s := stencil.Space{optest.Grid(t, job, []int{6})}
	a, huge := must.Get(linop.Identity[float64](s)), must.Get(linop.Identity[float64](stencil.Space{optest.Grid(t, job, []int{1 << 15})}))
	v, _ := optest.Random[float64](t, s, 1)
	saysWhy(t, map[string]error{
		"no numbering 2":        must.Err(linop.ExportCOO(a, 2)),
		"the operator is nil":   must.Err(linop.ExportCSR[float64](nil, linop.ByRank)),
		"too large to be dense": must.Err(linop.ExportDense(huge)),
		"the writer is nil":     linop.WriteMatrixMarket(nil, a),
		"short write":           linop.WriteMatrixMarket(&fillsUp{1}, a),
		"7 values":              linop.SetLocalValues(v, make([]float64, 7)),
		"a vector is nil":       must.Err(linop.LocalValues[float64](nil)),
	})
}

func TestGonumRoundTrip(t *testing.T) {
	job := testjob.CPU(t)
	rows, columns := optest.Grid(t, job, []int{2}), optest.Grid(t, job, []int{3})
	plain := mat.NewDense(2, 3, []float64{1, 0, 2, 0, -3, 0})
	m := linop.FromMatrix[float32](plain)
	if got := must.Get(linop.ExportDense(must.Get(linop.NewKronecker(rows, columns, m)))); !mat.Equal(got, plain) || len(m.Values) != 3 {
		t.Errorf("%v came back as %v, through %v", plain, got, m)
	}
	rotated := mat.NewCDense(3, 2, []complex128{1i, 0, 2, 0, 3 - 1i, 4}).H()
	if got := must.Get(linop.ExportCDense(must.Get(linop.NewKronecker(rows, columns, linop.FromCMatrix(rotated))))); !mat.CEqual(got, rotated) {
		t.Errorf("%v came back as %v", rotated, got)
	}
}
