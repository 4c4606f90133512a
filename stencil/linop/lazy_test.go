package linop_test

import (
	"errors"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/cblas128"
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
)

func denseSum(a, b *mat.CDense) *mat.CDense {
	rows, columns := a.Dims()
	return denseOf(rows, columns, func(i, j int) complex128 { return a.At(i, j) + b.At(i, j) })
}

func denseProduct(number complex128, a, b *mat.CDense) *mat.CDense {
	c := mat.NewCDense(a.RawCMatrix().Rows, b.RawCMatrix().Cols, nil)
	cblas128.Gemm(blas.NoTrans, blas.NoTrans, number, a.RawCMatrix(), b.RawCMatrix(), 0, c.RawCMatrix())
	return c
}

func denseDiagonal[T stencil.Number](values []T) *mat.CDense {
	m := mat.NewCDense(len(values), len(values), nil)
	for i, v := range values {
		m.Set(i, i, elem.Complex(v))
	}
	return m
}

// paste writes a block with its first entry at a row and column.
func paste(m *mat.CDense, row, column int, block *mat.CDense) {
	rows, columns := block.Dims()
	m.Slice(row, row+rows, column, column+columns).(*mat.CDense).Copy(block)
}

// usersOwn hides all of a matrix but what a user's type would have.
type usersOwn[T stencil.Number] struct {
	linop.Operator[T]
	adjoint linop.Operator[T]
}

func (u usersOwn[T]) ApplyAdjoint(dst, src stencil.Vector[T]) error { return u.adjoint.Apply(dst, src) }

func lazyOperators[T stencil.Number](t *testing.T, job *bind.Job) {
	g, h := optest.Grid(t, job, []int{6, 4}, ranksAlong(job, 2, -1)), optest.Grid(t, job, []int{4, 5}, ranksAlong(job, 2, -1))
	both := stencil.Space{g, h}
	gg, denseGG := randomKronecker[T](g, g, nil, 1, []int{1, 1})
	gh, denseGH := randomKronecker[T](g, h, nil, 2, []int{1, 2})
	hg, denseHG := randomKronecker[T](h, g, nil, 3, []int{2, 1})
	square := func(what string, a linop.Operator[T], want *mat.CDense) {
		t.Helper()
		agrees(t, job, what, a, want)
		hasDiagonal(t, what, a, want)
	}

	one, denseOne := must.Get(linop.Identity[T](both)), mat.NewCDense(44, 44, nil)
	for i := range 44 {
		denseOne.Set(i, i, 1)
	}
	square("identity", one, denseOne)

	d, _ := optest.Random[T](t, both, 4)
	diagonal := must.Get(linop.NewDiagonal(d))
	adjoint := must.Get(linop.Adjoint(must.Get(linop.Sum(diagonal, one))))
	later, values := optest.Random[T](t, both, 5)
	must.OK(t, stencil.Copy(d, later))
	square("diagonal", diagonal, denseDiagonal(values))
	optest.Acts(t, "an adjoint after a change", adjoint, denseSum(denseDiagonal(values), denseOne).H())

	block, denseBlock := must.Get(linop.NewBlock([][]linop.Operator[T]{{gg, gh}, {hg, nil}})), mat.NewCDense(44, 44, nil)
	paste(denseBlock, 0, 0, denseGG)
	paste(denseBlock, 0, 24, denseGH)
	paste(denseBlock, 24, 0, denseHG)
	square("block", block, denseBlock)

	number := elem.From[T](-1.5 + 0.5i)
	scaled, denseScaled := must.Get(linop.Scale(number, block)), denseProduct(elem.Complex(number), denseOne, denseBlock)
	square("scaled", scaled, denseScaled)
	square("sum", must.Get(linop.Sum(scaled, one, diagonal)), denseSum(denseSum(denseScaled, denseOne), denseDiagonal(values)))
	product := must.Get(linop.Product(hg, gg, gh))
	agrees(t, job, "product", product, denseProduct(1, denseHG, denseProduct(1, denseGG, denseGH)))

	column := must.Get(linop.NewBlock([][]linop.Operator[T]{{gg}, {hg}}))
	nested, denseNested := must.Get(linop.NewBlock([][]linop.Operator[T]{{nil, hg}, {block, column}})), mat.NewCDense(64, 68, nil)
	paste(denseNested, 0, 44, denseHG)
	paste(denseNested, 20, 0, denseBlock)
	paste(denseNested, 20, 44, denseGG)
	paste(denseNested, 44, 44, denseHG)
	agrees(t, job, "nested blocks", nested, denseNested)

	mixed := must.Get(linop.Sum(gg, must.Get(linop.Product[T](usersOwn[T]{gh, must.Get(linop.Adjoint(gh))}, hg))))
	denseMixed := denseSum(denseGG, denseProduct(1, denseGH, denseHG))
	optest.Acts(t, "with a user's operator", mixed, denseMixed)
	optest.Acts(t, "with a user's operator, transposed", must.Get(linop.Transpose(mixed)), denseMixed.T())
	if _, replays := must.Get(linop.Inside[T](mixed)).Stamp(); replays {
		t.Error("a user's operator would be captured")
	}
	matches(t, errors.ErrUnsupported, must.Err(linop.ExportCOO(mixed, linop.Natural)), linop.DiagonalOf(d[1], product))
}

func badLazy(t *testing.T, job *bind.Job) {
	g, h := stencil.Space{optest.Grid(t, job, []int{6})}, stencil.Space{optest.Grid(t, job, []int{6})}
	a, b := must.Get(linop.Identity[float64](g)), must.Get(linop.Identity[float64](h))
	x, _ := optest.Random[float64](t, g, 1)
	y, _ := optest.Random[float64](t, g, 2)
	d, _ := optest.Random[float64](t, g, 3)
	diagonal := must.Get(linop.NewDiagonal(d))
	type rows = [][]linop.Operator[float64]
	saysWhy(t, map[string]error{
		"a space has no grid":            must.Err(linop.Identity[float64](nil)),
		"a vector is nil":                must.Err(linop.NewDiagonal[float64](nil)),
		"there is no operand":            must.Err(linop.Sum[float64]()),
		"operand 1: the operator is nil": must.Err(linop.Product(a, nil)),
		"mismatched spaces: term 0":      must.Err(linop.Sum(a, b)),
		"mismatched spaces: factor 0":    must.Err(linop.Product(a, b)),
		"there is no block":              must.Err(linop.NewBlock(rows{})),
		"row 1 has 1":                    must.Err(linop.NewBlock(rows{{a, a}, {a}})),
		"block (0, 1) has a codomain":    must.Err(linop.NewBlock(rows{{a, b}})),
		"block (1, 0) has a domain":      must.Err(linop.NewBlock(rows{{a}, {b}})),
		"column 1 has only nil blocks":   must.Err(linop.NewBlock(rows{{a, nil}})),
	})
	sum := must.Get(linop.Sum(a, diagonal)) // its first term would overwrite the second
	for _, m := range []*linop.Matrix[float64]{diagonal, sum, must.Get(linop.Adjoint(must.Get(linop.Product(sum, a))))} {
		must.Say(t, m.Apply(d, x), "aliased operator and output")
	}

	// Closing what an operator refers to, however deep, stops it and its graphs.
	for _, c := range []struct {
		operand linop.Operator[float64]
		close   func() error
	}{{a, a.Close}, {diagonal, d.Close}} {
		outer := must.Get(linop.Sum(must.Get(linop.Identity[float64](g)), must.Get(linop.Scale(2, c.operand))))
		before, _ := must.Get(linop.Inside[float64](outer)).Stamp()
		must.OK(t, outer.Apply(y, x), c.close())
		if after, replays := must.Get(linop.Inside[float64](outer)).Stamp(); after <= before || replays {
			t.Errorf("the stamp went from %d to %d, and replays is %v", before, after, replays)
		}
		matches(t, cuda.ErrClosed, outer.Apply(y, x), must.Err(linop.Transpose(outer)), linop.DiagonalOf(y, outer), must.Err(linop.ExportCSR(outer, linop.ByRank)))
	}
}

func sparseMatrices[T stencil.Number](t *testing.T, job *bind.Job) {
	rows := stencil.Space{optest.Grid(t, job, []int{4, 2, 3}), optest.Grid(t, job, []int{9})}
	columns := stencil.Space{optest.Grid(t, job, []int{7}), optest.Grid(t, job, []int{5, 4})}
	m, want := randomFactor[T](33, 27, 15, true, 1)
	if job.World.Size() > 1 {
		saysWhy(t, map[string]error{"serves one rank": must.Err(linop.NewSparse(rows, columns, m))})
		return
	}
	a := must.Get(linop.NewSparse(rows, columns, m))
	agrees(t, job, "sparse", a, want)
	optest.Acts(t, "sparse, added", must.Get(linop.Sum(a, a)), denseSum(want, want))
	saysWhy(t, map[string]error{
		"the matrix is nil":  must.Err(linop.NewSparse[T](rows, columns, nil)),
		"should be 27 by 33": must.Err(linop.NewSparse(columns, rows, m)),
	})

	m, want = randomFactor[T](33, 33, 2, false, 2)
	hasDiagonal(t, "sparse", must.Get(linop.NewSparse(rows, rows, m)), want)
	m, want = randomFactor[T](24, 20, 3, true, 3)
	ignoresSurroundings(t, must.Get(linop.NewSparse(rows[:1], columns[1:], m)), want)
	empty := &linop.CSR[T]{Rows: 33, Columns: 27, Starts: make([]int, 34)}
	agrees(t, job, "no entries", must.Get(linop.NewSparse(rows, columns, empty)), mat.NewCDense(33, 27, nil))
}
