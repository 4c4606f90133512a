package kernel_test

import (
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/band"
)

func addBands[T mesh.Number]() {
	plain := band.Axis{Pad: 1, RowShift: 1, ColumnShift: 1}.Shaped()
	shifted := band.Axis{Pad: 3, RowShift: 2, ColumnShift: 3}.Shaped()
	box, weights := band.Map{plain, plain, plain}, make([]T, 27)
	weights[4] = 0.5
	more = append(more, band.CombineProgram[T](), band.ProductProgram[T](band.Map{plain, shifted, plain}, false, geom.Vec{}, nil),
		band.ProductProgram[T](box, true, geom.Vec{1}, nil), band.ProductProgram(box, false, geom.Vec{}, weights))
}

func init() {
	addBands[float32]()
	addBands[float64]()
	addBands[complex128]()
}
