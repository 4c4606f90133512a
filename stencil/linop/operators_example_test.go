package linop_test

import (
	"fmt"
	"os"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
)

// onOneRank stands in for bind.Main, which ends the process.
func onOneRank(f func(job *bind.Job)) {
	f(&bind.Job{World: orPanic(mpi.Init())})
	orPanic(0, mpi.Finalize())
}

func orPanic[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func ExampleNewKroneckerSum() {
	onOneRank(func(job *bind.Job) {
		g := orPanic(stencil.NewGrid(job, []int{3, 4}, stencil.Periodic(1)))
		second := func(i, j int) float64 { return []float64{-1, 2, -1}[j-i+1] }
		laplacian := orPanic(linop.NewKroneckerSum(g, g,
			[]*linop.CSR[float64]{linop.Banded(3, 3, 1, 1, false, second), nil},
			[]*linop.CSR[float64]{nil, linop.Banded(4, 4, 1, 1, true, second)}))

		x, y := orPanic(stencil.NewField[float64](g)), orPanic(stencil.NewField[float64](g))
		orPanic(0, x.Set(stencil.Box{Lo: []int{1, 0}, Hi: []int{2, 1}}, []float64{1}))
		orPanic(0, laplacian.Apply(y, x))
		fmt.Println(orPanic(y.Gather(g.Bounds())), g.Close())
	})
	// Output: [-1 0 0 0 4 -1 0 -1 -1 0 0 0] <nil>
}

func ExampleNewBlock() {
	onOneRank(func(job *bind.Job) {
		nodes, cells := orPanic(stencil.NewGrid(job, []int{3})), orPanic(stencil.NewGrid(job, []int{2}))
		difference := orPanic(linop.NewKronecker(cells, nodes, linop.Banded(2, 3, 0, 1, false, func(i, j int) float64 { return float64(2*(j-i) - 1) })))
		mass := orPanic(linop.Scale(0.5, orPanic(linop.Identity[float64](stencil.Space{nodes}))))
		saddle := orPanic(linop.NewBlock([][]linop.Operator[float64]{
			{mass, orPanic(linop.Transpose(difference))},
			{difference, nil},
		}))
		m := orPanic(linop.ExportDense(saddle))
		for i := range 5 {
			fmt.Println(m.RawRowView(i))
		}
		fmt.Println(nodes.Close(), cells.Close())
	})
	// Output:
	// [0.5 0 0 -1 0]
	// [0 0.5 0 1 -1]
	// [0 0 0.5 0 1]
	// [-1 1 0 0 0]
	// [0 -1 1 0 0]
	// <nil> <nil>
}

func ExampleNewInterface() {
	onOneRank(func(job *bind.Job) {
		left, right := orPanic(stencil.NewGrid(job, []int{2, 3})), orPanic(stencil.NewGrid(job, []int{4, 3}))
		coupling := orPanic(linop.NewInterface(
			linop.Side{Grid: left, Axis: 0, High: true, Layers: 1}, linop.Side{Grid: right, Axis: 0, Layers: 1},
			stencil.Orientation{Flip: []int{1}}, linop.Band{Pads: []int{0}},
			func(row, _ []int) float64 { return 1 / float64(1+row[1]) }))
		orPanic(0, linop.WriteMatrixMarket(os.Stdout, coupling))
		fmt.Println(left.Close(), right.Close())
	})
	// Output:
	// %%MatrixMarket matrix coordinate real general
	// 6 12 3
	// 4 3 1
	// 5 2 0.5
	// 6 1 0.3333333333333333
	// <nil> <nil>
}
