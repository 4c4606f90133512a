package cpu

import (
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// The loops over one row. Each reads a point's inputs before it writes the
// point, so dst may be one of them. Reslicing to dst's length removes the bounds
// checks, and T(a*b) keeps the compiler from fusing where the processor could.

// rowFunc computes dst from the rows x and a weight.
type rowFunc[T mesh.Real] func(dst []T, w T, x [][]T)

func copyRow[T mesh.Real](dst []T, _ T, x [][]T) { copy(dst, x[0]) }

func broadcast[T mesh.Real](dst []T, _ T, x [][]T) {
	dst[0] = x[0][0]
	for n := 1; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

func add[T mesh.Real](dst []T, _ T, x [][]T) {
	a, b := x[0][:len(dst)], x[1][:len(dst)]
	for k := range dst {
		dst[k] = a[k] + b[k]
	}
}

func sub[T mesh.Real](dst []T, _ T, x [][]T) {
	a, b := x[0][:len(dst)], x[1][:len(dst)]
	for k := range dst {
		dst[k] = a[k] - b[k]
	}
}

func mul[T mesh.Real](dst []T, _ T, x [][]T) {
	a, b := x[0][:len(dst)], x[1][:len(dst)]
	for k := range dst {
		dst[k] = a[k] * b[k]
	}
}

func div[T mesh.Real](dst []T, _ T, x [][]T) {
	a, b := x[0][:len(dst)], x[1][:len(dst)]
	for k := range dst {
		dst[k] = a[k] / b[k]
	}
}

func scale[T mesh.Real](dst []T, w T, x [][]T) {
	a := x[0][:len(dst)]
	for k := range dst {
		dst[k] = w * a[k]
	}
}

func mulAdd[T mesh.Real](dst []T, _ T, x [][]T) {
	a, b, c := x[0][:len(dst)], x[1][:len(dst)], x[2][:len(dst)]
	for k := range dst {
		dst[k] = T(a[k]*b[k]) + c[k]
	}
}

func mulSub[T mesh.Real](dst []T, _ T, x [][]T) {
	a, b, c := x[0][:len(dst)], x[1][:len(dst)], x[2][:len(dst)]
	for k := range dst {
		dst[k] = T(a[k]*b[k]) - c[k]
	}
}

// The rings add w times the sum of 1, 2, 4 or 6 rows to x[0]: one weight of a difference in one pass.

func ring1[T mesh.Real](dst []T, w T, x [][]T) {
	n := len(dst)
	s, a := x[0][:n], x[1][:n]
	for k := range dst {
		dst[k] = T(w*a[k]) + s[k]
	}
}

func ring2[T mesh.Real](dst []T, w T, x [][]T) {
	n := len(dst)
	s, a, b := x[0][:n], x[1][:n], x[2][:n]
	for k := range dst {
		dst[k] = T(w*(a[k]+b[k])) + s[k]
	}
}

func ring4[T mesh.Real](dst []T, w T, x [][]T) {
	n := len(dst)
	s, a, b, c, d := x[0][:n], x[1][:n], x[2][:n], x[3][:n], x[4][:n]
	for k := range dst {
		dst[k] = T(w*(a[k]+b[k]+c[k]+d[k])) + s[k]
	}
}

func ring6[T mesh.Real](dst []T, w T, x [][]T) {
	n := len(dst)
	s, a, b, c, d, e, f := x[0][:n], x[1][:n], x[2][:n], x[3][:n], x[4][:n], x[5][:n], x[6][:n]
	for k := range dst {
		dst[k] = T(w*(a[k]+b[k]+c[k]+d[k]+e[k]+f[k])) + s[k]
	}
}

// slope adds w times the difference of two rows to x[0].
func slope[T mesh.Real](dst []T, w T, x [][]T) {
	n := len(dst)
	s, a, b := x[0][:n], x[1][:n], x[2][:n]
	for k := range dst {
		dst[k] = T(w*(a[k]-b[k])) + s[k]
	}
}

func apply[T mesh.Real](f func(a, b, c float64) float64) rowFunc[T] {
	return func(dst []T, _ T, x [][]T) {
		a, b, c := x[0][:len(dst)], x[1%len(x)][:len(dst)], x[len(x)-1][:len(dst)]
		for k := range dst {
			dst[k] = T(f(float64(a[k]), float64(b[k]), float64(c[k])))
		}
	}
}

// fill computes a leaf for a row that starts at a global index.
func fill[T mesh.Real](dst []T, leaf *expr.Node, at geom.Vec, o *mesh.Operands[T]) {
	for k := range dst {
		switch dst[k] = 0; leaf.Op {
		case expr.Live:
			dst[k] = T(o.Numbers[leaf.Operand])
		case expr.Cell:
			dst[k] = T(real(o.Cells[leaf.Operand].Host[0]))
		case expr.Coord:
			dst[k] = T(leaf.Line[0] + float64((float64(at[leaf.Operand])+leaf.Value)*leaf.Line[1]))
		default:
			if leaf.Box.Has(at) {
				dst[k] = 1
			}
		}
		at[2]++
	}
}
