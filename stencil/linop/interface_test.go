package linop_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
)

// scattered returns entries without a pattern, none of which is zero.
func scattered[T stencil.Number](row, column []int) T {
	angle := 0.0
	for _, i := range slices.Concat(row, column) {
		angle = 37*math.Sin(angle) + float64(i) + 0.3
	}
	return elem.From[T](cmplx.Rect(1, angle))
}

type interfaceCase struct {
	rowShape, columnShape []int
	rows, columns         linop.Side
	orientation           stencil.Orientation
	pairs                 [][2]int // the axes of the rows and of the columns that lie on each other
	periodic              bool     // the first pair is
	pad, rowShift, shift  int
	left                  int // the slots before the cell's first column
}

func (c interfaceCase) arguments(t *testing.T, job *bind.Job, rowSplit, columnSplit int) (rows, columns linop.Side, band linop.Band) {
	var periodic [2][]int
	if c.periodic {
		periodic = [2][]int{{c.pairs[0][0]}, {c.pairs[0][1]}}
	}
	rows, columns = c.rows, c.columns
	rows.Grid = optest.Grid(t, job, c.rowShape, stencil.Periodic(periodic[0]...), ranksAlong(job, len(c.rowShape), rowSplit))
	columns.Grid = optest.Grid(t, job, c.columnShape, stencil.Periodic(periodic[1]...), ranksAlong(job, len(c.rowShape), columnSplit))
	return rows, columns, linop.Band{Pads: []int{c.pad}, RowShifts: []int{c.rowShift}, ColumnShifts: []int{c.shift}}
}

// entry tries a pair of points, and each periodic image of the column.
func (c interfaceCase) entry(row, column []int, value func(row, column []int) complex128) (sum complex128) {
	within := func(s linop.Side, at, shape []int) bool {
		return s.High && at[s.Axis] >= shape[s.Axis]-s.Layers || !s.High && at[s.Axis] < s.Layers
	}
	for image := -2; image <= 2 && within(c.rows, row, c.rowShape) && within(c.columns, column, c.columnShape); image++ {
		moved, inBand := slices.Clone(column), image == 0 || c.periodic
		for n, pair := range c.pairs {
			if n == 0 {
				moved[pair[1]] += image * c.columnShape[pair[1]]
			}
			j := moved[pair[1]]
			if slices.Contains(c.orientation.Flip, pair[0]) {
				j = c.columnShape[pair[1]] - 1 - j
			}
			offset := j - row[pair[0]]/c.rowShift*c.shift
			inBand = inBand && -c.left <= offset && offset <= c.pad
		}
		if inBand {
			sum += value(row, moved)
		}
	}
	return sum
}

func interfaces[T stencil.Number](t *testing.T, job *bind.Job) {
	type side = linop.Side
	for n, c := range []interfaceCase{
		{[]int{6}, []int{5}, side{High: true, Layers: 2}, side{Layers: 3}, stencil.Orientation{}, nil, false, 0, 1, 1, 0},
		{[]int{5, 7}, []int{4, 7}, side{High: true, Layers: 2}, side{Layers: 1}, stencil.Orientation{}, [][2]int{{1, 1}}, false, 2, 1, 1, 2},
		{[]int{8, 4}, []int{5, 4}, side{Axis: 1, Layers: 1}, side{Layers: 2}, stencil.Orientation{Flip: []int{0}}, [][2]int{{0, 1}}, true, 3, 2, 1, 3},
		{[]int{4, 5}, []int{13, 4}, side{Layers: 2}, side{Axis: 1, High: true, Layers: 2}, stencil.Orientation{Flip: []int{1}}, [][2]int{{1, 0}}, false, 2, 1, 3, 6},
		{
			[]int{4, 3, 5}, []int{5, 4, 4}, side{Axis: 1, High: true, Layers: 2}, side{Axis: 2, High: true, Layers: 1},
			stencil.Orientation{Swap: true, Flip: []int{2}}, [][2]int{{0, 1}, {2, 0}}, true, 1, 1, 1, 1,
		},
	} {
		var first []T
		last := len(c.rowShape) - 1
		for _, split := range [][2]int{{0, last}, {last, -1}}[:min(last, 1)+1] {
			rows, columns, band := c.arguments(t, job, split[0], split[1])
			a := must.Get(linop.NewInterface(rows, columns, c.orientation, band, scattered[T]))
			want := mat.NewCDense(rows.Grid.Bounds().Len(), columns.Grid.Bounds().Len(), nil)
			for i, row := range rows.Grid.Bounds().Points() {
				for j, column := range columns.Grid.Bounds().Points() {
					want.Set(i, j, c.entry(row, column, func(row, column []int) complex128 { return elem.Complex(scattered[T](row, column)) }))
				}
			}
			what := fmt.Sprint("case ", n, ", cut along ", split)
			agrees(t, job, what, a, want)
			optest.Acts(t, what+", added", must.Get(linop.Sum(a, a)), denseSum(want, want))
			if n == 1 {
				ignoresSurroundings(t, a, want)
			}

			x, _ := optest.Random[T](t, a.Domain(), 1)
			y, _ := optest.Random[T](t, a.Codomain(), 2)
			must.OK(t, a.Apply(y, x))
			if got := optest.Values(t, y); first == nil {
				first = got
			} else if !slices.Equal(got, first) {
				t.Errorf("%s: the bits depend on the cut", what)
			}
		}
	}
}

// Neither the matrix nor its product takes memory in proportion to a patch.
func interfaceMemory(t *testing.T, job *bind.Job) {
	if job.Device == nil {
		return // only a device counts its bytes
	}
	var taken []int64
	for _, length := range []int{8, 800} {
		g := optest.Grid(t, job, []int{length, 6}, ranksAlong(job, 2, 0))
		x, _ := optest.Random[float64](t, stencil.Space{g}, 1)
		y, _ := optest.Random[float64](t, stencil.Space{g}, 2)
		must.OK(t, stencil.SetAll(y, 0))
		before := job.Device.Counters().Bytes
		a := must.Get(linop.NewInterface(linop.Side{Grid: g, Layers: 2}, linop.Side{Grid: g, High: true, Layers: 2},
			stencil.Orientation{}, linop.Band{Pads: []int{1}}, scattered[float64]))
		must.OK(t, a.Apply(y, x))
		taken = append(taken, job.Device.Counters().Bytes-before)
	}
	if taken[0] != taken[1] {
		t.Errorf("short and long patches take %v bytes", taken)
	}
}

func badInterface(t *testing.T, job *bind.Job) {
	g, ring := optest.Grid(t, job, []int{5, 6}), optest.Grid(t, job, []int{5, 6}, stencil.Periodic(1))
	good, band, plain := linop.Side{Grid: g, Layers: 1}, linop.Band{Pads: []int{1}}, stencil.Orientation{}
	try := func(columns linop.Side, o stencil.Orientation, b linop.Band) error {
		return must.Err(linop.NewInterface(good, columns, o, b, scattered[float64]))
	}
	errs := map[string]error{
		"the grid is nil":         try(linop.Side{Layers: 1}, plain, band),
		"no axis 2":               try(linop.Side{Grid: g, Axis: 2, Layers: 1}, plain, band),
		"1 to 5 layers, not 6":    try(linop.Side{Grid: g, Layers: 6}, plain, band),
		"axis 1 is periodic, and": try(linop.Side{Grid: ring, Axis: 1, Layers: 1}, plain, band),
		"both must be":            try(linop.Side{Grid: ring, Layers: 1}, plain, band),
		"2 and 1 axes":            try(linop.Side{Grid: optest.Grid(t, job, []int{5}), Layers: 1}, plain, band),
		"two to swap":             try(good, stencil.Orientation{Swap: true}, band),
		"cannot be flipped":       try(good, stencil.Orientation{Flip: []int{0}}, band),
		"no symmetric storage":    try(good, plain, linop.Band{Pads: []int{1}, Symmetric: true}),
		"pads":                    try(good, plain, linop.Band{Pads: []int{-1}}),
		"the function is nil":     must.Err(linop.NewInterface[float64](good, good, plain, band, nil)),
	}
	if job.World.Size() > 1 {
		errs["different interfaces"] = try(good, plain, linop.Band{Pads: []int{job.World.Rank()}})
	}
	saysWhy(t, errs)
}
