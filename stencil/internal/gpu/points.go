package gpu

import (
	"fmt"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// SourceBatch is how many amplitudes one launch of the kernel "inject" takes. They
// travel among its arguments, so a step uploads nothing.
const SourceBatch = 128

// PointsProgram returns the kernels for point sources and receivers.
func PointsProgram[T mesh.Real]() nvrtc.Program {
	p := source.Program[T]("points.cu", source.Kernel("points.cu"), "inject", "sample")
	p.Options = append(p.Options, fmt.Sprint("-DBATCH=", SourceBatch))
	return p
}
