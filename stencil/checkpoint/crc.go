package checkpoint

import (
	"hash/crc32"
	"iter"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*elem.Size[T]())
}

// runs yields the stretches of a box's bytes that are consecutive in the dataset, each with its offset there.
func (d datasetInfo) runs(box geom.Box, data []byte) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		shape, width, rest := d.flat(), widths[d.kind], data
		for run := range box.Runs(shape) {
			n := run.Size().Count() * width
			if !yield(int64(run.Lo.Dot(shape.Dense())*width), rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// partialCRC is some stretches' share of the CRC-32 of a whole array. That of A followed by B is A's
// times x^(bits of B), plus B's. So the shares of ranks, however they cut the array, add up by exclusive or.
type partialCRC struct {
	sum    uint32
	end    int64            // of the last stretch
	powers map[int64]uint32 // x^(8n), by n
}

// add takes stretches that lie after the earlier ones.
func (c *partialCRC) add(runs iter.Seq2[int64, []byte]) {
	for offset, run := range runs {
		c.sum = c.extend(offset+int64(len(run))) ^ crc32.ChecksumIEEE(run)
	}
}

// extend returns the share in an array that ends at end.
func (c *partialCRC) extend(end int64) uint32 {
	n := end - c.end
	power, known := c.powers[n]
	if !known {
		const one, xToThe8 = 1 << 31, 1 << 23
		power = one
		for square, rest := uint32(xToThe8), n; rest > 0; square, rest = times(square, square), rest/2 {
			if rest%2 == 1 {
				power = times(power, square)
			}
		}
		if c.powers == nil {
			c.powers = map[int64]uint32{}
		}
		c.powers[n] = power
	}
	c.sum, c.end = times(c.sum, power), end
	return c.sum
}

// times multiplies modulo the CRC's polynomial. The highest bit is the constant term.
func times(a, b uint32) (product uint32) {
	for ; a != 0; a, b = a<<1, b>>1^crc32.IEEE&-(b&1) {
		product ^= b & -(a >> 31)
	}
	return product
}
