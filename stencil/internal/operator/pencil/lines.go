// Package pencil applies one-dimensional operations to all the lines of a field along an axis: banded
// solves, dense products, Fourier transforms and routines of the host's. [New] makes an operator of a list of them.
//
// An operation always sees whole lines, and treats each by itself in an order that does not depend
// on where it lies. That is why results have the same bits on any number of ranks.
package pencil

import (
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// lines says where some lines lie in an array. It is the Lines of csrc/kernels/pencil.h.
type lines struct {
	origin, outer, inner, step int
	across                     int // lines for each step of outer
	first, count, n            int
}

// others returns the two axes that number the lines along a third, the slower first.
func others(axis int) (outer, inner int) {
	pair := [3][2]int{{1, 2}, {0, 2}, {0, 1}}[axis]
	return pair[0], pair[1]
}

// along returns the lines of a rank's points.
func along(axis int, size geom.Vec, l geom.Layout) lines {
	outer, inner := others(axis)
	return lines{
		origin: l.Origin, outer: l.Stride[outer], inner: l.Stride[inner], step: l.Stride[axis],
		across: size[inner], count: size[outer] * size[inner], n: size[axis],
	}
}

// sideBySide returns lines without gaps, whose first points come first.
func sideBySide(origin, count, n int) lines {
	return lines{origin: origin, outer: 1, step: count, across: 1, count: count, n: n}
}

// endToEnd returns lines without gaps, each of them contiguous.
func endToEnd(count, n int) lines { return lines{outer: n, step: 1, across: 1, count: count, n: n} }

func (l lines) start(line int) int {
	line += l.first
	return l.origin + line/l.across*l.outer + line%l.across*l.inner
}

func (l lines) part(first, count int) lines {
	l.first, l.count = l.first+first, count
	return l
}

// view is an array with its lines.
type view[T mesh.Number] struct {
	array device.Array[T]
	lines
}

// bundle is how many lines the CPU takes at once, so that it uses whole cache lines across them.
const bundle = 16

// copyOnHost copies at most a bundle of lines.
func copyOnHost[T mesh.Number](dst []T, to lines, src []T, from lines) {
	var toStart, fromStart [bundle]int
	for l := range from.count {
		toStart[l], fromStart[l] = to.start(l), from.start(l)
	}
	if to.step == 1 && from.step == 1 {
		for l := range from.count {
			copy(dst[toStart[l]:][:from.n], src[fromStart[l]:])
		}
		return
	}
	for p := range from.n {
		for l, start := range fromStart[:from.count] {
			dst[toStart[l]+p*to.step] = src[start+p*from.step]
		}
	}
}

// move copies lines to others of the same number and length.
func (r *resources[T]) move(s *cuda.Stream, dst, src view[T]) error {
	if s == nil {
		r.grid.Share().Each(geom.CeilDiv(src.count, bundle), func(_, i int) {
			first, count := i*bundle, min(bundle, src.count-i*bundle)
			copyOnHost(dst.array.Host, dst.part(first, count), src.array.Host, src.part(first, count))
		})
		return nil
	}
	const side, threads = 32, 256
	shape := blocks(geom.CeilDiv(src.count, side)*geom.CeilDiv(src.n, side), threads, 0)
	return r.mover.Launch(s, shape, dst.array.Arg(true), dst.lines, src.array.Arg(false), src.lines)
}

// onCPU returns the operation of changing each line in place, by a function that start makes for each worker.
func (b *batch[T]) onCPU(start func() func(number int, line []T)) operation[T] {
	share := b.grid.Share()
	workers := min(share.Workers, geom.CeilDiv(b.count, bundle))
	work, buffers := make([]func(int, []T), workers), make([][]T, workers)
	for w := range workers {
		work[w], buffers[w] = start(), allocate[T](b.resources, min(bundle, b.count)*b.n).Host
	}
	return operation[T]{run: func(_ *cuda.Stream, dst, src view[T]) error {
		share.Each(geom.CeilDiv(b.count, bundle), func(w, i int) {
			first, count := i*bundle, min(bundle, b.count-i*bundle)
			copyOnHost(buffers[w], endToEnd(count, b.n), src.array.Host, src.part(first, count))
			for l := range count {
				work[w](first+l, buffers[w][l*b.n:][:b.n])
			}
			copyOnHost(dst.array.Host, dst.part(first, count), buffers[w], endToEnd(count, b.n))
		})
		return nil
	}}
}

// OnHost returns the step that has f change each line, on the caller's goroutine, until it fails.
// From a GPU, all the rank's lines come in one copy and return in another.
func OnHost[T mesh.Number](axis int, f func(line []T) error) Step[T] {
	return Step[T]{axis: axis, onHost: true, build: func(b *batch[T]) operation[T] {
		b.fail(b.grid.Home().Implicit("a Go function on lines needs them copied to the host and back", "use a solver that runs on the device"))
		staged := view[T]{allocate[T](b.resources, b.count*b.n), endToEnd(b.count, b.n)}
		values := staged.array.Host
		if b.onGPU() {
			values = b.hostMemory(b.count * b.n)
		}
		return operation[T]{run: func(s *cuda.Stream, dst, src view[T]) error {
			err := b.move(s, staged, src)
			if err == nil && s != nil {
				err = staged.array.Device.Download(s, values)
			}
			for at := 0; at < len(values) && err == nil; at += b.n {
				err = f(values[at : at+b.n : at+b.n])
			}
			if err == nil && s != nil {
				err = staged.array.Device.Upload(s, values)
			}
			if err != nil {
				return err
			}
			return b.move(s, dst, staged)
		}}
	}}
}
