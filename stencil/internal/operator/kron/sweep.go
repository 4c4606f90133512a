package kron

import (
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
	across, along *factor[T]
	axis          int      // 0 or 1, which counts the lines of a sheet; the other counts the sheets
	size          geom.Vec // of the result
	fromLength    int

	kernel        device.Kernel
	shape         device.Shape
	tiles, groups int
	tables        []any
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
	name, length := "kronecker_along", geom.RoundUp(s.size[2], warp)
	threadRows := geom.CeilDiv(s.size[s.axis], threadLines)
	y := min(threadRows, blockThreads/min(64, length))
	both := s.across != nil && s.along != nil
	switch {
	case both: // A short line takes one round of the threads. Of long ones a block has few, so that several blocks fit on a multiprocessor.
		name, length = "kronecker_both", max(length, geom.RoundUp(s.fromLength, warp))
		y = max(1, min(threadRows, blockThreads/min(128, length), sharedBytes/3/lineBytes[T](s.fromLength)))
		s.shape.SharedBytes = y * lineBytes[T](s.fromLength)
	case s.across != nil:
		name = "kronecker_across"
	}
	x := min(blockThreads/y/warp*warp, length)
	if s.tiles, s.groups = geom.CeilDiv(s.size[2], x), geom.CeilDiv(threadRows, y); both {
		s.tiles = 1
	}
	s.shape.Grid, s.shape.Block = cuda.Dim{X: s.tiles * s.groups * s.size[1-s.axis]}, cuda.Dim{X: x, Y: y}
	width := 0
	for _, f := range []*factor[T]{s.across, s.along} {
		if f != nil {
			s.tables, width = append(s.tables, f.starts.Arg(false), f.weights.Arg(false)), width+f.width
		}
	}
	s.shape = device.Spread(s.shape.Shape, s.size.Count()*width)
	s.kernel = device.Load[T](p, Program[T](), name, s.size[1-s.axis])
}

func (s *sweep[T]) launch(stream *cuda.Stream, to, from view[T], adds bool) error {
	f := frame{
		to: s.linesOf(to), from: s.linesOf(from), lines: s.size[s.axis], length: s.size[2], fromLength: s.fromLength,
		tiles: s.tiles, groups: s.groups, adds: device.Flag(adds),
	}
	if s.across != nil {
		f.across = s.across.extent
	}
	if s.along != nil {
		f.along = s.along.extent
	}
	args := append(make([]any, 0, 7), to.array.Arg(true), from.array.Arg(false), f)
	return s.kernel.Launch(stream, s.shape, append(args, s.tables...)...)
}
