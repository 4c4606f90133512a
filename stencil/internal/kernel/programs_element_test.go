package kernel_test

import (
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/unrolled"
)

func addElements[T mesh.Real]() {
	m := unrolled.New([]T{1, 0, -2, 0, 0, 0}, 3)
	more = append(more, m.Program(unrolled.Variant{Bytes: 8, Threads: 128, Parts: 1}, false), m.Program(unrolled.Variant{Bytes: 16, Threads: 32, Parts: 2, Staged: true}, true))
}

func init() {
	addElements[float32]()
	addElements[float64]()
}
