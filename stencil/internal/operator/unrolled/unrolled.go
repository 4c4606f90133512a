// Package unrolled multiplies a small constant matrix into a wide one, with its zeros dropped.
// On a GPU its entries are in the kernel's source. Each result adds its terms in the order of the columns, so no variant changes a bit.
package unrolled

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/internal/source"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// MaxEntries bounds the time of a compile, to some seconds.
const MaxEntries = 1 << 15

type entry[T mesh.Real] struct {
	column int
	value  T
}

// Matrix is the entries that are not zero.
type Matrix[T mesh.Real] struct {
	rows             [][]entry[T]
	Columns, Entries int
}

// New takes dense rows.
func New[T mesh.Real](values []T, columns int) *Matrix[T] {
	m := &Matrix[T]{Columns: columns}
	for dense := range slices.Chunk(values, columns) {
		var row []entry[T]
		for k, value := range dense {
			if value != 0 {
				row = append(row, entry[T]{k, value})
			}
		}
		m.rows, m.Entries = append(m.rows, row), m.Entries+len(row)
	}
	return m
}

// Wide is rows of an array. Those of a GPU start on whole vectors.
type Wide[T mesh.Real] struct {
	Array          device.Array[T]
	Origin, Stride int
}

// OnCPU sets c = alpha*m*b + beta*c, in stretches of columns that stay in the caches.
func (m *Matrix[T]) OnCPU(share node.Share, c, b Wide[T], columns int, alpha, beta T) {
	const stretch = 256
	share.Each(geom.CeilDiv(columns, stretch), func(_, item int) {
		var room [stretch]T
		sums := room[:min(stretch, columns-item*stretch)]
		for i, row := range m.rows {
			clear(sums)
			for _, e := range row {
				for k, x := range b.Array.Host[b.Origin+e.column*b.Stride+item*stretch:][:len(sums)] {
					sums[k] += T(e.value * x)
				}
			}
			y := c.Array.Host[c.Origin+i*c.Stride+item*stretch:][:len(sums)]
			for k, sum := range sums {
				if sum = T(alpha * sum); beta != 0 {
					sum += T(beta * y[k])
				}
				y[k] = sum
			}
		}
	})
}

// Variant is one way to cut the work. See csrc/kernels/operator.h.
type Variant struct {
	Bytes   int // of a row, that a thread has
	Threads int // along the columns, in a block
	Parts   int
	Staged  bool
}

func size[T mesh.Real]() int { return int(unsafe.Sizeof(T(0))) }

// Variants returns those that are worth timing on a device, the likeliest first.
func (m *Matrix[T]) Variants(device cuda.Properties) (all []Variant) {
	const registers = 56 // of 8 bytes, that a thread can spare for rows
	parts := 1
	for parts < 8 && min(m.Columns, geom.CeilDiv(len(m.rows), parts)) > registers {
		parts *= 2
	}
	for _, v := range []Variant{
		{8, 256 / max(2, parts), parts, false},
		{8, 128, 1, false}, {16, 64, 1, false}, {8, 64, 2, false}, {16, 32, 2, false}, {8, 32, 4, false}, {16, 32, 4, false}, {8, 32, 8, false}, {16, 32, 8, false},
		{8, 32, 4, true}, {16, 32, 4, true}, {8, 32, 8, true}, {16, 32, 8, true}, {8, 32, 16, true},
	} {
		live := min(m.Columns, geom.CeilDiv(len(m.rows), v.Parts)) * v.Bytes / 8
		if len(all) == 0 || !slices.Contains(all, v) && v.Parts <= len(m.rows) && live <= 2*registers && m.sharedBytes(v) <= device.SharedBytes/2 {
			all = append(all, v)
		}
	}
	return all
}

func (m *Matrix[T]) sharedBytes(v Variant) int {
	if v.Staged {
		return m.Columns * v.Threads * v.Bytes
	}
	return 0
}

// Program returns the kernel "operator_product". Only if adds is set does it read c.
func (m *Matrix[T]) Program(v Variant, adds bool) nvrtc.Program {
	var text strings.Builder
	fmt.Fprintf(&text, "constexpr int width = %d, parts = %d, threads = %d, staged = %d;\nconstexpr bool adds = %t;\n#include \"operator.h\"\n\n",
		v.Bytes/size[T](), v.Parts, v.Threads, m.sharedBytes(v)/(v.Threads*v.Bytes), adds)
	text.WriteString("INLINE void compute(const Columns& at) {\n")
	// Parts have about the same work, in which a store counts as several terms.
	const store = 4
	first, done := 0, 0
	for part := range v.Parts {
		end := first
		for ; end < len(m.rows) && done*v.Parts < (part+1)*(m.Entries+store*len(m.rows)); end++ {
			done += len(m.rows[end]) + store
		}
		fmt.Fprintf(&text, "  if (parts == 1 || threadIdx.y == %d) {\n", part)
		m.spell(&text, first, end)
		text.WriteString("    return;\n  }\n")
		first = end
	}
	p := source.Program[T]("operator.cu", text.String()+"}\n", "operator_product")
	p.Headers["operator.h"] = source.Kernel("operator.h")
	return p
}

// spell writes some rows. It keeps in registers whichever are fewer: their sums, or the rows of b that they read.
func (m *Matrix[T]) spell(text *strings.Builder, first, end int) {
	type term struct{ row, place int }
	var terms []term
	read := map[int]bool{}
	for i := first; i < end; i++ {
		for place, e := range m.rows[i] {
			terms, read[e.column] = append(terms, term{i, place}), true
		}
		if len(m.rows[i]) == 0 {
			fmt.Fprintf(text, "    at.store(%d, Pack{});\n", i)
		}
	}
	if end-first < len(read) {
		slices.SortStableFunc(terms, func(a, b term) int { return m.rows[a.row][a.place].column - m.rows[b.row][b.place].column })
	}
	for _, t := range terms {
		e := m.rows[t.row][t.place]
		if read[e.column] {
			read[e.column] = false
			fmt.Fprintf(text, "    const Pack b%d = at.load(%[1]d);\n", e.column)
		}
		value := "T(" + strconv.FormatFloat(float64(e.value), 'x', -1, 64) + ")"
		if t.place == 0 {
			fmt.Fprintf(text, "    Pack c%d = times(%s, b%d);\n", t.row, value, e.column)
		} else {
			fmt.Fprintf(text, "    add(c%d, %s, b%d);\n", t.row, value, e.column)
		}
		if t.place == len(m.rows[t.row])-1 {
			fmt.Fprintf(text, "    at.store(%d, c%[1]d);\n", t.row)
		}
	}
}

// Launch queues a variant's kernel, for a number of columns that is whole vectors.
func (m *Matrix[T]) Launch(s *cuda.Stream, kernel *cuda.Kernel, v Variant, c, b Wide[T], columns int, alpha, beta T) error {
	shape := cuda.Shape{
		Grid:  cuda.Dim{X: geom.CeilDiv(columns, v.Threads*v.Bytes/size[T]())},
		Block: cuda.Dim{X: v.Threads, Y: v.Parts}, SharedBytes: m.sharedBytes(v),
	}
	return kernel.Launch(s, shape, c.Array.Arg(true), c.Origin, c.Stride, b.Array.Arg(b.Array.Device == c.Array.Device), b.Origin, b.Stride, columns, alpha, beta)
}
