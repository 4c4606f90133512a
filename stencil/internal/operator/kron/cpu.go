package kron

import (
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// onCPU does a sweep with one factor, in pieces of lines that stay in the first cache.
func (s *sweep[T]) onCPU(share node.Share, to, from view[T], adds bool) {
	const piece, batch = 512, 16
	y, x := s.linesOf(to), s.linesOf(from)
	perLine := geom.CeilDiv(s.size[2], piece)
	pieces := s.size[0] * s.size[1] * perLine
	share.Each(geom.CeilDiv(pieces, batch), func(_, item int) {
		var room [piece]T
		for n := item * batch; n < min(pieces, (item+1)*batch); n++ {
			sheet, line, column := n/perLine/s.size[s.axis], n/perLine%s.size[s.axis], n%perLine*piece
			sums, source := room[:min(piece, s.size[2]-column)], from.array.Host[x.origin+sheet*x.sheet:]
			if s.across != nil {
				s.across.acrossLines(sums, source[column:], x.line, line)
			} else {
				s.along.alongLine(sums, source[line*x.line:], column)
			}
			result := to.array.Host[y.origin+sheet*y.sheet+line*y.line+column:][:len(sums)]
			if !adds {
				copy(result, sums)
				continue
			}
			for k, sum := range sums {
				result[k] += sum
			}
		}
	})
}

// acrossLines sets sums to one row of the factor times the lines of x.
func (f *factor[T]) acrossLines(sums, x []T, stride, row int) {
	clear(sums)
	at := int(f.starts.Host[row])
	for w := range f.width {
		weight := f.weights.Host[w*f.rows+row]
		for k, v := range x[at*stride:][:len(sums)] {
			sums[k] += T(weight * v)
		}
		if at++; at == f.wrap {
			at = 0
		}
	}
}

// alongLine sets sums to the factor's rows from first on times x.
func (f *factor[T]) alongLine(sums, x []T, first int) {
	clear(sums)
	starts := f.starts.Host[first:][:len(sums)]
	for w := range f.width {
		for k, weight := range f.weights.Host[w*f.rows+first:][:len(sums)] {
			at := int(starts[k]) + w
			if at >= f.wrap {
				at -= f.wrap
			}
			sums[k] += T(weight * x[at])
		}
	}
}
