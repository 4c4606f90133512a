package kernel_test

import (
	"github.com/halogo/halogo/stencil/internal/operator/kron"
	_ "github.com/halogo/halogo/stencil/internal/operator/lazy" // for its passes
	"github.com/halogo/halogo/stencil/internal/operator/sparse"
)

func init() {
	more = append(more,
		kron.Program[float32](), kron.Program[float64](), kron.Program[complex128](),
		sparse.Program[float32](), sparse.Program[float64](), sparse.Program[complex128]())
}
