package gpu

import (
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/unrolled"
)

func addElements[T mesh.Real]() {
	m := unrolled.New([]T{1, 0, -2, 0, 0, 0}, 3)
	sum := &expr.Node{Op: expr.Sum, Args: []*expr.Node{{Op: expr.Load, Operand: 1}, {Op: expr.Live}, {Op: expr.Cell}}}
	more = append(more, m.Program(unrolled.Variant{Bytes: 8, Threads: 128, Parts: 1}, false), m.Program(unrolled.Variant{Bytes: 16, Threads: 32, Parts: 2, Staged: true}, true),
		PointwiseProgram[T](&Pointwise{
			Updates: []expr.Update{{Value: sum}}, Variables: []Variable{{0, 1}, {1, 0}},
			Sources: []Source{{Arrays: []int{0}}, {Arrays: []int{0, 1}, View: true}}, Written: []bool{true, false},
		}))
}

func init() {
	addElements[float32]()
	addElements[float64]()
}
