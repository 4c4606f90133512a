package parity

import (
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
)

func operatorChecks[T stencil.Number]() []check {
	// kronecker has a random factor along each of the axes.
	kronecker := func(axes ...int) func(*trial) {
		return func(t *trial) {
			g, factors := t.grid(awkward, stencil.Periodic(1)), make([]*linop.CSR[T], len(awkward))
			for _, axis := range axes {
				factors[axis] = dominant[T](t, awkward[axis], axis == 1)
			}
			apply(t, get(linop.NewKronecker(g, g, factors...)))
		}
	}
	checks := []check{
		newCheck[T]("band_product", equal, func(t *trial) {
			g := t.grid(awkward, stencil.Periodic(1))
			apply(t, randomStencil[T](t, g, g, linop.Band{Pads: []int{1, 1, 2}}))
			apply(t, randomStencil[T](t, g, g, linop.Band{Pads: []int{1}, Symmetric: true}))
			apply(t, shifted[T](t))
			apply(t, get(linop.NewConstant(g, g, []int{1}, numbers[T](t, 27))))
		}),
		newCheck[T]("band_combine", equal, func(t *trial) {
			a := get(shifted[T](t).Adjoint())
			do(a.Add(number[T](t), get(get(a.Transpose()).Adjoint())))
			do(a.Scale(number[T](t)))
			rows := a.Codomain()[0].Owned()
			values := make([]T, rows.Len()*slotsOf(a))
			do(a.Rows(rows, values))
			keep(t, values...)
		}),
		newCheck[T]("kronecker_across", equal, kronecker(0, 1)),
		newCheck[T]("kronecker_along", equal, kronecker(2)),
		newCheck[T]("kronecker_both", equal, kronecker(0, 1, 2)),
		newCheck[T]("sparse_gather sparse_multiply", equal, coupling[T]),
	}
	if elem.IsComplex[T]() { // a real diagonal is its own adjoint
		checks = append(checks, newCheck[T]("vector_multiply_conj", pointwise, func(t *trial) {
			apply(t, get(linop.Adjoint[T](get(linop.NewDiagonal[T](field[T](t, t.grid(awkward)))))))
		}))
	}
	return checks
}

// apply keeps a times a random vector.
func apply[T stencil.Number](t *trial, a linop.Operator[T]) {
	y := field[T](t, a.Codomain()[0])
	do(a.Apply(y, field[T](t, a.Domain()[0])))
	keepField(t, y)
}

func slotsOf[T stencil.Number](a *linop.Stencil[T]) int {
	n := 1
	for _, slots := range a.Slots() {
		n *= slots
	}
	return n
}

func randomStencil[T stencil.Number](t *trial, codomain, domain *stencil.Grid, b linop.Band) *linop.Stencil[T] {
	a := get(linop.NewStencil[T](codomain, domain, b))
	do(a.Set(codomain.Bounds(), numbers[T](t, codomain.Bounds().Len()*slotsOf(a))))
	return a
}

// shifted returns a matrix between unequal spaces.
func shifted[T stencil.Number](t *trial) *linop.Stencil[T] {
	codomain := t.grid([]int{26, 37})
	domain := t.grid([]int{39, 35}, stencil.Ranks(codomain.Ranks()...))
	return randomStencil[T](t, codomain, domain, linop.Band{Pads: []int{2, 1}, RowShifts: []int{2, 1}, ColumnShifts: []int{3, 1}})
}

// dominant returns a random band of one diagonal below and two above. The main one outweighs them, so it is well conditioned.
func dominant[T stencil.Number](t *trial, n int, periodic bool) *linop.CSR[T] {
	return linop.Banded(n, n, 1, 2, periodic, func(i, j int) T {
		if i == j {
			return 5 + number[T](t)
		}
		return number[T](t)
	})
}

// hermitian returns a random tridiagonal matrix that is positive definite.
func hermitian[T stencil.Number](t *trial, n int) *linop.CSR[T] {
	diagonal, above := numbers[float64](t, n), numbers[T](t, n)
	return linop.Banded(n, n, 1, 1, false, func(i, j int) T {
		switch {
		case i < j:
			return above[i]
		case i > j:
			return elem.Conj(above[j])
		}
		return elem.From[T](complex(4+diagonal[i], 0))
	})
}

// coupling applies an interface matrix, which is sparse and, unlike linop.NewSparse, takes any number of ranks.
func coupling[T stencil.Number](t *trial) {
	const along = 301
	rows := linop.Side{Grid: t.grid([]int{9, along}), High: true, Layers: 2}
	columns := linop.Side{Grid: t.grid([]int{along, 7}), Axis: 1, Layers: 3}
	entries := numbers[T](t, 1009) // by index, as each rank is asked for other rows
	apply(t, get(linop.NewInterface(rows, columns, stencil.Orientation{}, linop.Band{Pads: []int{2}}, func(row, column []int) T {
		return entries[(401*row[0]+31*row[1]+3*column[0]+column[1])%len(entries)]
	})))
}
