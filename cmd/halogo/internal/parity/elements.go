package parity

import (
	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

// elements is a number that fills more than one block of threads, and ends within a group.
const elements = 301

func elementChecks[T stencil.Real]() []check {
	const variables = 2
	return []check{
		newCheck[T]("pointwise", equal, func(t *trial) {
			b := backend[T](t)
			u, f := matrix(t, b, 5, variables, elements), matrix(t, b, 5, variables, elements)
			c := number[float64](t)
			names := element.Names{"u": u, "f": f, "w": matrix(t, b, 5, 1, 1), "c": &c}
			do(get(b.Compile("f[0] = c*u[0]*u[1] + w; f[1] -= where(u[0] > 0, u[1], w)", names)).Run())
			keep(t, get(f.Values())...)
		}),
		newCheck[T]("pointwise", equal, func(t *trial) {
			b := backend[T](t)
			pair := []*element.Matrix[T]{matrix(t, b, 3, variables, elements), matrix(t, b, 4, variables, elements)}
			view := func(row int) *element.View[T] { // in a random order, and across both matrices
				return get(b.NewView(variables, convert(t.rand.Perm(elements), func(e int) element.Point[T] {
					return element.Point[T]{Matrix: pair[e%2], Row: row, Element: e}
				})))
			}
			do(get(b.Compile("to += 0.3*from", element.Names{"to": view(2), "from": view(0)})).Run())
			for _, m := range pair {
				keep(t, get(m.Values())...)
			}
		}),
		newCheck[T]("operator_product", equal, func(t *trial) {
			const rows, inner = 13, 9
			a := mat.NewDense(rows, inner, nil)
			for range rows * inner / 2 { // the last row stays zero
				a.Set(t.rand.IntN(rows-1), t.rand.IntN(inner), number[float64](t))
			}
			b := backend[T](t)
			for _, beta := range []float64{0, -0.7} {
				c := matrix(t, b, rows, variables, elements)
				do(get(b.Mul(c, a, matrix(t, b, inner, variables, elements), element.Factors(1.3, beta), element.Using(element.Generated))).Run())
				keep(t, get(c.Values())...)
			}
		}),
	}
}

// backend returns one that is closed, with all that it has made, after the case.
func backend[T stencil.Real](t *trial) *element.Backend[T] {
	b := get(element.New[T](t.job))
	t.open = append(t.open, b)
	return b
}

// matrix returns one of random numbers. Outputs start so too, which shows a point that is left out.
func matrix[T stencil.Real](t *trial, b *element.Backend[T], rows, variables, elements int) *element.Matrix[T] {
	m := get(b.NewMatrix(rows, variables, elements))
	do(m.Set(numbers[T](t, rows*variables*elements)))
	return m
}
