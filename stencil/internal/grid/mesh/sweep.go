package mesh

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
)

// Numbers is the Numbers of csrc/kernels/equations.h: those that the host gives anew for each launch.
type Numbers [32]float64

// Operands is what equations work on at the moment.
type Operands[T Real] struct {
	Stream  *cuda.Stream // the grid's, or a capture's
	Arrays  []device.Array[T]
	Cells   []device.Array[complex128] // of one scalar each
	Numbers *Numbers                   // which a replay reads again
}

// Sweep computes some boxes of equations, on either back end.
type Sweep[T Real] func(*Operands[T]) error
