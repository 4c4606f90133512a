package parity

import (
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/spline"
)

// splineChecks are in float64, as package spline is.
func splineChecks() []check {
	return []check{
		newCheck[float64]("spline_sweep spline_formula", summed, func(t *trial) {
			d, f := randomSpline(t)
			names := spline.Names{"f": f, "c": number[float64](t)}
			apply(t, get(spline.Assemble(f.Space, f.Space, "(2 + f*sin(x*y))*dot(grad(u), grad(v)) + c*dz(u)*v", names)))
			values := field[float64](t, t.grid(awkward))
			do(d.Sample(values, "exp(c*z)*f + dy(f)", names, convert(awkward, func(n int) []float64 { return positions(t, n) })...))
			keepField(t, values)
		}),
	}
}

// randomSpline returns a function whose axes have unequal cells, are periodic, and repeat their knots, in turn.
func randomSpline(t *trial) (*spline.Domain, *spline.Function) {
	d := get(spline.NewDomain(t.job, []*spline.Basis{
		get(spline.NewBasis([]float64{0, 0.1, 0.35, 0.7, 1}, 1)),
		get(spline.Uniform(5, 2, spline.Periodic())),
		get(spline.Uniform(6, 3, spline.Multiplicity(2))),
	}))
	t.open = append(t.open, d)
	space := get(d.NewSpace(spline.H1))
	return d, &spline.Function{Space: space, Block: stencil.Block[float64]{field[float64](t, space.Grids()[0])}}
}

// positions returns random coordinates in the unit interval.
func positions(t *trial, n int) []float64 {
	return convert(make([]float64, n), func(float64) float64 { return t.rand.Float64() })
}
