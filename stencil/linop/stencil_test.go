package linop_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
)

// bandCase has one number an axis in each list.
type bandCase struct {
	rows, columns, pads, rowShifts, columnShifts []int
	periodic                                     []int
	symmetric                                    bool
	split                                        int // the axis that 2 and 3 ranks cut
}

func TestStencils(t *testing.T) {
	type ints = []int
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		cases := []func(*testing.T){
			matchesDense[float64](job, bandCase{ints{13}, ints{27}, ints{3}, ints{1}, ints{2}, nil, false, 0}),
			matchesDense[complex128](job, bandCase{ints{12}, ints{8}, ints{2}, ints{3}, ints{2}, ints{0}, false, 0}),
			matchesDense[float32](job, bandCase{ints{8, 7}, ints{4, 20}, ints{3, 1}, ints{2, 1}, ints{1, 3}, ints{0}, false, 1}),
			matchesDense[complex128](job, bandCase{ints{4, 9}, ints{4, 9}, ints{5, 2}, ints{2, 3}, ints{2, 3}, ints{0}, false, 0}),
			matchesDense[float64](job, bandCase{ints{6, 5, 4}, ints{5, 5, 8}, ints{1, 2, 1}, ints{1, 1, 1}, ints{1, 1, 2}, ints{1, 2}, false, 1}),
			matchesDense[float64](job, bandCase{ints{7, 6, 5}, ints{7, 6, 5}, ints{2, 1, 2}, ints{1, 1, 1}, ints{1, 1, 1}, nil, true, 2}),
			matchesDense[complex128](job, bandCase{ints{4, 2, 9}, ints{4, 2, 9}, ints{1, 2, 1}, ints{1, 1, 1}, ints{1, 1, 1}, ints{0, 1}, true, 0}),
			matchesDense[float32](job, bandCase{ints{14}, ints{14}, ints{3}, ints{2}, ints{2}, ints{0}, true, 0}),
			matchesDense[float64](job, bandCase{ints{4}, ints{4}, ints{3}, ints{1}, ints{1}, nil, true, 0}), // 2 ranks have fewer other rows than the pad
			func(t *testing.T) { constants(t, job) },
			func(t *testing.T) { badStencils(t, job) },
		}
		for i, run := range testjob.ShareOnRanks(job, cases) {
			if !t.Run(fmt.Sprint(i), run) {
				return
			}
		}
	}, 2, 3, 4)
}

func (c bandCase) grids(t *testing.T, job *bind.Job) (codomain, domain *stencil.Grid) {
	ranks := slices.Repeat([]int{1}, len(c.rows))
	if ranks[c.split] = job.World.Size(); job.World.Size() == 4 && len(ranks) > 1 {
		ranks[c.split], ranks[(c.split+1)%len(ranks)] = 2, 2
	}
	codomain = optest.Grid(t, job, c.rows, stencil.Periodic(c.periodic...), stencil.Ranks(ranks...))
	if slices.Equal(c.rows, c.columns) {
		return codomain, codomain
	}
	return codomain, optest.Grid(t, job, c.columns, stencil.Periodic(c.periodic...), stencil.Ranks(ranks...))
}

// slots and column state the band's definition afresh.
func (c bandCase) slots() stencil.Box {
	box := stencil.Box{Lo: make([]int, len(c.pads))}
	for a, p := range c.pads {
		if c.symmetric {
			box.Hi = append(box.Hi, 2*p+1)
		} else {
			box.Hi = append(box.Hi, max(p, (int(math.Ceil(float64(p+1)/float64(c.rowShifts[a])))-1)*c.columnShifts[a])+p+1)
		}
	}
	return box
}

func (c bandCase) column(row, slot []int) (column []int) {
	for a, i := range row {
		if !c.symmetric {
			i = int(math.Floor(float64(i)/float64(c.rowShifts[a]))) * c.columnShifts[a]
		}
		column = append(column, i+slot[a]-(c.slots().Hi[a]-c.pads[a]-1))
	}
	return column
}

// number returns a point's, or -1 beyond an edge.
func (c bandCase) number(at, shape []int) (n int) {
	for a, i := range at {
		if slices.Contains(c.periodic, a) {
			i = (i + 100*shape[a]) % shape[a]
		}
		if i < 0 || i >= shape[a] {
			return -1
		}
		n = n*shape[a] + i
	}
	return n
}

// addRows adds to a dense matrix what a box of rows stands for.
func addRows[T stencil.Number](c bandCase, dense *mat.CDense, rows stencil.Box, values []T) {
	slots := c.slots()
	for n, row := range rows.Points() {
		for k, slot := range slots.Points() {
			i, j, value := c.number(row, c.rows), c.number(c.column(row, slot), c.columns), elem.Complex(values[n*slots.Len()+k])
			switch main := slots.Len() / 2; {
			case i < 0 || j < 0 || c.symmetric && k < main:
			case c.symmetric && k == main:
				dense.Set(i, j, dense.At(i, j)+complex(real(value), 0))
			case c.symmetric:
				dense.Set(j, i, dense.At(j, i)+cmplx.Conj(value))
				fallthrough
			default:
				dense.Set(i, j, dense.At(i, j)+value)
			}
		}
	}
}

// lists fails the test unless the entries and the diagonal that a reports are those of want.
func lists[T stencil.Number](t *testing.T, job *bind.Job, what string, a linop.Operator[T], want mat.CMatrix) {
	t.Helper()
	rows, columns := want.Dims()
	got, flat := make([]T, rows*columns), make([]complex128, rows*columns)
	must.OK(t, must.Get(linop.Inside(a)).Entries(func(i, j int, value T) { got[i*columns+j] += value }), mpi.Allreduce(job.World, got, got, mpi.Sum))
	for n := range flat {
		flat[n] = want.At(n/columns, n%columns)
	}
	optest.Near(t, what+", as entries", got, flat, 8)
	if slices.Equal(a.Domain(), a.Codomain()) {
		diagonal, _ := optest.Random[T](t, a.Domain(), 1)
		must.OK(t, linop.DiagonalOf(diagonal, a))
		for i := range rows {
			flat[i] = want.At(i, i)
		}
		optest.Near(t, what+", its diagonal", optest.Values(t, diagonal), flat[:rows], 8)
	}
}

func matchesDense[T stencil.Number](job *bind.Job, c bandCase) func(*testing.T) {
	return func(t *testing.T) {
		codomain, domain := c.grids(t, job)
		band := linop.Band{Pads: c.pads, RowShifts: c.rowShifts, ColumnShifts: c.columnShifts, Symmetric: c.symmetric}
		a := must.Get(linop.NewStencil[T](codomain, domain, band))
		all, slots := codomain.Bounds(), c.slots()
		if !slices.Equal(a.Slots(), slots.Hi) || a.Column(0, -3, 1) != c.column([]int{-3}, []int{1})[0] {
			t.Fatalf("the slots are %v, want %v, and slot 1 of row -3 is column %d", a.Slots(), slots.Hi, a.Column(0, -3, 1))
		}
		follower := must.Get(linop.Adjoint(a))
		values, dense := optest.Numbers[T](all.Len()*slots.Len(), 1), mat.NewCDense(all.Len(), domain.Bounds().Len(), nil)
		addRows(c, dense, all, values)
		must.OK(t, a.Set(all, values))
		check := func(what string, a linop.Operator[T], want mat.CMatrix) {
			t.Helper()
			optest.Acts(t, what, a, want)
			lists(t, job, what, a, want)
		}
		check("the matrix", a, dense)
		check("its transpose", must.Get(a.Transpose()), dense.T())
		check("the adjoint of its adjoint", must.Get(must.Get(a.Adjoint()).Adjoint()), dense)
		check("an adjoint taken before it was set", follower, dense.H())
		check("the transpose of that", must.Get(linop.Transpose(follower)), dense.H().T())

		// Rows returns all slots, so its result stands for the same matrix without half storage.
		whole, box := c, a.Box()
		if whole.symmetric = false; c.symmetric {
			whole.rowShifts, whole.columnShifts = []int{1, 1, 1}, []int{1, 1, 1}
		}
		read := optest.Numbers[T](box.Len()*slots.Len(), 2)
		must.OK(t, a.Rows(box, read))
		for n, row := range box.Points() {
			one, got := stencil.Box{Lo: row, Hi: slices.Clone(row)}, mat.NewCDense(all.Len(), domain.Bounds().Len(), nil)
			for axis := range row {
				one.Hi[axis]++
			}
			entries, i := read[n*slots.Len():][:slots.Len()], c.number(row, c.rows)
			if addRows(whole, got, one, entries); i < 0 && slices.ContainsFunc(entries, func(v T) bool { return v != 0 }) {
				t.Errorf("row %v, beyond an edge, is %v", row, entries)
			}
			for j := 0; i >= 0 && j < domain.Bounds().Len(); j++ {
				if !(cmplx.Abs(got.At(i, j)-dense.At(i, j)) < 1e-14) {
					t.Errorf("row %v has %v in column %d, want %v", row, got.At(i, j), j, dense.At(i, j))
					break
				}
			}
		}

		b := must.Get(linop.NewStencil[T](codomain, domain, band))
		must.OK(t, b.Fill(func(row, column []int) T {
			slot := 0
			for axis, first := range c.column(row, slots.Lo) {
				slot = slot*slots.Hi[axis] + column[axis] - first
			}
			return values[c.number(row, c.rows)*slots.Len()+slot]
		}))
		check("a filled matrix", b, dense)

		added, mine := mat.NewCDense(all.Len(), domain.Bounds().Len(), nil), optest.Numbers[T](len(read), uint64(10+job.World.Rank()))
		addRows(c, added, box, mine)
		sums := added.RawCMatrix().Data
		must.OK(t, mpi.Allreduce(job.World, sums, sums, mpi.Sum), b.Scale(0), b.Accumulate(box, mine))
		check("an assembled matrix", b, added)

		factor := elem.From[T](0.5 - 1i)
		wider := must.Get(linop.NewStencil[T](codomain, domain, linop.Band{Pads: c.pads, RowShifts: whole.rowShifts[:len(c.pads)], ColumnShifts: whole.columnShifts[:len(c.pads)]}))
		must.OK(t, b.Add(-2, a), b.Add(1, b), wider.Add(factor, b), wider.Scale(factor))
		for n, v := range dense.RawCMatrix().Data {
			sums[n] = 2 * (sums[n] - 2*v) * elem.Complex(factor*factor)
		}
		check("a combination", wider, added)

		// A mirror must not show through the slots without a column.
		if !slices.Contains(c.periodic, 0) {
			x, y := must.Get(stencil.NewField[T](domain, stencil.Edges(0, stencil.Mirror, stencil.AntiMirror))), must.Get(stencil.NewField[T](codomain))
			xs := optest.Numbers[T](domain.Bounds().Len(), 3)
			must.OK(t, x.Set(domain.Bounds(), xs), a.Apply(y, x))
			optest.Near(t, "on a mirrored field", optest.Values(t, y), optest.Product(dense, xs), 32)

			// Nor must a patch that the input is joined to, open or closed.
			x, other := optest.Vector(t, a.Domain(), xs)[0], must.Get(stencil.NewField[T](domain))
			must.OK(t, stencil.SetAll(other, elem.From[T](cmplx.NaN())),
				stencil.Join(stencil.Face[T]{Field: x, High: true}, stencil.Face[T]{Field: other}, stencil.Orientation{}), a.Apply(y, x))
			optest.Near(t, "on a joined field", optest.Values(t, y), optest.Product(dense, xs), 32)
			must.OK(t, other.Close(), a.Apply(y, x))
		}
	}
}

func constants(t *testing.T, job *bind.Job) {
	type ints = []int
	for _, c := range []bandCase{
		{ints{5, 4, 6}, ints{4, 4, 8}, ints{1, 0, 2}, ints{1, 1, 1}, ints{1, 1, 1}, ints{1}, false, 0},
		{ints{2, 9}, ints{2, 9}, ints{2, 1}, ints{1, 1}, ints{1, 1}, ints{0}, false, 1},
		{ints{6, 4}, ints{4, 3}, ints{0, 0}, ints{1, 1}, ints{1, 1}, nil, false, 0},
	} {
		codomain, domain := c.grids(t, job)
		weights, dense := optest.Numbers[complex128](c.slots().Len(), 1), mat.NewCDense(codomain.Bounds().Len(), domain.Bounds().Len(), nil)
		clear(weights[:len(weights)/4])
		addRows(c, dense, codomain.Bounds(), slices.Repeat(weights, codomain.Bounds().Len()))
		a := must.Get(linop.NewConstant(codomain, domain, c.pads, weights))
		optest.Acts(t, "a constant stencil", a, dense)
		lists(t, job, "a constant stencil", a, dense)
		optest.Acts(t, "its adjoint", must.Get(linop.Adjoint(a)), dense.H())

		axis := len(c.rows) - 1
		x, y := must.Get(stencil.NewField[complex128](domain, stencil.Edges(axis, stencil.Mirror, stencil.Mirror))), must.Get(stencil.NewField[complex128](codomain))
		xs := optest.Numbers[complex128](domain.Bounds().Len(), 3)
		must.OK(t, x.Set(domain.Bounds(), xs), a.Apply(y, x))
		optest.Near(t, "on a mirrored field", optest.Values(t, y), optest.Product(dense, xs), 32)
	}
}

func badStencils(t *testing.T, job *bind.Job) {
	grid, longer, ring := optest.Grid(t, job, []int{8}), optest.Grid(t, job, []int{9}), optest.Grid(t, job, []int{8}, stencil.Periodic(0))
	one := []int{1}
	create := func(codomain, domain *stencil.Grid, b linop.Band) error {
		return must.Err(linop.NewStencil[complex128](codomain, domain, b))
	}
	must.Say(t, create(grid, nil, linop.Band{Pads: one}), "nil")
	must.Say(t, create(grid, grid, linop.Band{}), "pads")
	must.Say(t, create(grid, grid, linop.Band{Pads: one, RowShifts: []int{4}}), "shifts")
	must.Say(t, create(grid, ring, linop.Band{Pads: one}), "mismatched spaces", "periodic")
	must.Say(t, create(ring, ring, linop.Band{Pads: one, RowShifts: []int{2}}), "mismatched spaces", "cells")
	must.Say(t, create(grid, longer, linop.Band{Pads: one, Symmetric: true}), "mismatched spaces", "one grid")
	must.Say(t, must.Err(linop.NewConstant(grid, grid, one, []float64{1, 2})), "2 weights for 3 slots")
	must.Say(t, must.Err(linop.NewConstant(grid, grid, one, []float64{1, math.NaN(), 1})), "weight 1 is NaN")
	if n := job.World.Size(); n > 1 {
		must.Say(t, create(grid, grid, linop.Band{Pads: []int{job.World.Rank()}}), "different matrices")
		must.Say(t, create(optest.Grid(t, job, []int{8, 8}, stencil.Ranks(n, 1)), optest.Grid(t, job, []int{8, 8}, stencil.Ranks(1, n)), linop.Band{Pads: one}), "stencil.Ranks")
	}

	build := func(domain *stencil.Grid, pad int, symmetric bool) *linop.Stencil[complex128] {
		return must.Get(linop.NewStencil[complex128](grid, domain, linop.Band{Pads: []int{pad}, Symmetric: symmetric}))
	}
	a, half := build(grid, 1, false), build(grid, 1, true)
	x, y := must.Get(stencil.NewField[complex128](grid)), must.Get(stencil.NewField[complex128](longer))
	must.Say(t, a.Apply(x, x), "aliased")
	must.Say(t, a.Apply(y, x), "mismatched spaces", "output")
	must.Say(t, a.Add(1, build(grid, 2, false)), "wider")
	must.Say(t, a.Add(1, build(longer, 1, false)), "mismatched spaces")
	must.Say(t, half.Add(1, a), "symmetric")
	must.Say(t, half.Scale(1i), "Hermitian")
	must.Say(t, linop.DiagonalOf(x, build(longer, 1, false)), "no main diagonal")
	must.Say(t, a.Set(longer.Bounds(), nil), "not within")
	values := make([]complex128, 3*a.Box().Len())
	if job.World.Rank() == job.World.Size()-1 {
		values = nil
	}
	must.Say(t, a.Accumulate(a.Box(), values), "0 values")
	adjoint := must.Get(linop.Adjoint(a))
	must.OK(t, a.Close())
	must.Be(t, a.Scale(2), cuda.ErrClosed)
	must.Be(t, adjoint.Apply(x, must.Get(stencil.NewField[complex128](grid))), cuda.ErrClosed)
}

// A product has one order of summation, whether a row has one thread or one for each plane, and on any rank count.
func TestStencilProductsHaveTheSameBitsOnAnyRanks(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		alone := must.Get(job.World.Split(job.World.Rank(), 0))
		t.Cleanup(func() { must.OK(t, alone.Close()) })
		side := 12
		if job.Device != nil {
			side = int(math.Cbrt(float64(600*job.Device.Properties().Multiprocessors))) + 1
		}
		for _, symmetric := range []bool{false, true} {
			product := func(job *bind.Job) []float64 {
				grid := optest.Grid(t, job, []int{side, side, side}, stencil.Periodic(1))
				a := must.Get(linop.NewStencil[float64](grid, grid, linop.Band{Pads: []int{1}, Symmetric: symmetric}))
				x, _ := optest.Random[float64](t, a.Domain(), 1)
				y := must.Get(stencil.NewField[float64](grid))
				must.OK(t, a.Set(grid.Bounds(), optest.Numbers[float64](27*grid.Bounds().Len(), 2)), a.Apply(y, x))
				return optest.Values(t, y)
			}
			if !slices.Equal(product(job), product(&bind.Job{World: alone, Device: job.Device, Stream: job.Stream})) {
				t.Errorf("symmetric %v: the product differs from one rank's", symmetric)
			}
		}
	}, 3)
}

func TestAStencilTakesTheMemoryOfItsEntries(t *testing.T) {
	job := testjob.GPU(t)
	grid := optest.Grid(t, job, []int{9, 10, 11})
	for slots, symmetric := range map[int]bool{125: false, 63: true} {
		before := job.Device.Counters().Bytes
		a := must.Get(linop.NewStencil[float64](grid, grid, linop.Band{Pads: []int{2}, Symmetric: symmetric}))
		must.OK(t, a.Accumulate(a.Box(), make([]float64, 125*a.Box().Len())), must.Get(a.Transpose()).Close())
		if taken, entries := job.Device.Counters().Bytes-before, int64(8*slots*grid.Bounds().Len()); taken < entries || float64(taken) > 1.02*float64(entries) {
			t.Errorf("%d bytes of entries take %d", entries, taken)
		}
	}
}
