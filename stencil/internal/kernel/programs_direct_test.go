package kernel_test

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/operator/pencil"
)

func init() {
	more = slices.Concat(more, pencil.Programs[float32](), pencil.Programs[float64](), pencil.Programs[complex128]())
}
