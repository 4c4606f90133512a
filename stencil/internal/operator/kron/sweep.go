package kron

import (
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Program returns the kernels.
func Program[T mesh.Number]() nvrtc.Program {
	return source.Program[T]("kronecker.cu", source.Kernel("kronecker.cu"), "kronecker_across", "kronecker_along", "kronecker_both")
}

const (
	threadLines  = 4 // the kernels' depth
	blockThreads = 256
	sharedBytes  = 48 << 10 // that any GPU gives a block
)

// view is a box in an array.
type view[T mesh.Number] struct {
	array  device.Array[T]
	origin int
	stride geom.Vec
}

// sweep is one pass over memory. It applies a factor across the lines, one along them, or both in turn.
type sweep[T mesh.Number] struct {
	across, along *factor
	axis          int      // 0 or 1, which counts the lines of a sheet; the other counts the sheets
	size          geom.Vec // of the result

	frame  frame // but for what depends on the vectors
	kernel device.Kernel
	shape  device.Shape
	tables []any
}

// lines and frame are the Lines and Sweep of csrc/kernels/kronecker.cu.
type (
	lines struct{ origin, sheet, line int }
	frame struct {
		to, from                                       lines
		across, along                                  extent
		lines, length, fromLength, tiles, groups, adds int
	}
)

func (s *sweep[T]) linesOf(v view[T]) lines {
	return lines{v.origin, v.stride[1-s.axis], v.stride[s.axis]}
}

// lineBytes is the shared memory that one row of a block's threads takes in a sweep with two factors.
func lineBytes[T mesh.Number](fromLength int) int {
	return threadLines * fromLength * elem.Size[T]()
}

// prepare works out all of a launch that does not depend on the vectors.
func (s *sweep[T]) prepare(p *device.Pool) {
	const warp = 32
	f := &s.frame
	f.lines, f.length = s.size[s.axis], s.size[2]
	name, length := "kronecker_along", geom.RoundUp(s.size[2], warp)
	threadRows := geom.CeilDiv(s.size[s.axis], threadLines)
	y := min(threadRows, blockThreads/min(64, length))
	both := s.across != nil && s.along != nil
	switch {
	case both: // A short line takes one round of the threads. Of long ones a block has few, so that several blocks fit on a multiprocessor.
		name, length = "kronecker_both", max(length, geom.RoundUp(f.fromLength, warp))
		y = max(1, min(threadRows, blockThreads/min(128, length), sharedBytes/3/lineBytes[T](f.fromLength)))
		s.shape.SharedBytes = y * lineBytes[T](f.fromLength)
	case s.across != nil:
		name = "kronecker_across"
	}
	x := min(blockThreads/y/warp*warp, length)
	f.tiles, f.groups = geom.CeilDiv(f.length, x), geom.CeilDiv(threadRows, y)
	if both {
		f.tiles = 1
	}
	s.shape.Grid, s.shape.Block = cuda.Dim{X: f.tiles * f.groups * s.size[1-s.axis]}, cuda.Dim{X: x, Y: y}
	if s.across != nil {
		f.across, s.tables = s.across.extent, s.across.tables
	}
	if s.along != nil {
		f.along, s.tables = s.along.extent, slices.Concat(s.tables, s.along.tables)
	}
	s.shape = device.Spread(s.shape.Shape, s.size.Count()*(f.across.width+f.along.width))
	s.kernel = device.Load[T](p, Program[T](), name, s.size[1-s.axis])
}

func (s *sweep[T]) launch(stream *cuda.Stream, to, from view[T], adds bool) error {
	f := s.frame
	f.to, f.from, f.adds = s.linesOf(to), s.linesOf(from), device.Flag(adds)
	args := append(make([]any, 0, 7), to.array.Arg(true), from.array.Arg(false), f)
	return s.kernel.Launch(stream, s.shape, append(args, s.tables...)...)
}
