package spline

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/lazy"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// misfit returns the logarithm of what the products leave of some weights, in the mean.
func (p *probes) misfit(weights []profile, fits []fit) (left profile) {
	for along, r := range p.rules {
		left = append(left, slices.Collect(slices.Chunk(make([]float64, len(r.points)*p.lines[along]), p.lines[along])))
		for point, lines := range left[along] {
			for line := range lines {
				for i, f := range fits {
					lines[line] += (p.residue(weights[i], f, 1, along, point, line) - f.level) / float64(len(fits))
				}
			}
		}
	}
	return left
}

// worthScaling compares two estimates of the condition number. Without scaling it is the range of the misfit.
// With it, the misfit's slope adds to each derivative, so that a jump costs as much as there are cells.
func (p *probes) worthScaling(left profile, order int) bool {
	least, most, roughness := math.Inf(1), math.Inf(-1), 0.0
	for along, b := range p.test.domain.bases {
		stride, lines := len(left[along])/b.cells(), make([]float64, p.lines[along])
		for point, values := range left[along] {
			least, most = min(least, slices.Min(values)), max(most, slices.Max(values))
			for line := 0; line < len(values) && point >= stride; line++ {
				step := p.rules[along].points[point].At - p.rules[along].points[point-stride].At
				rise := (values[line] - left[along][point-stride][line]) / 2
				lines[line] += min(1, rise*rise) * b.length() / step / float64(4*stride)
			}
		}
		roughness = max(roughness, floats.Max(lines))
	}
	const negligible = 0.05
	return most-least > negligible+float64(max(0, 2*order-1))*math.Log1p(roughness/4)
}

// divide takes the misfit out of a weight, since the scaling will put it back.
func (w profile) divide(left profile) {
	for along := range w {
		for point, lines := range w[along] {
			for line := range lines {
				lines[line] /= math.Exp(left[along][point][line])
			}
		}
	}
}

// rescaled returns S*inverse*S, where S is the root of the approximation's diagonal over the form's. It takes inverse
// over.
func (a *approximation) rescaled(inverse *op.Matrix[float64]) (*op.Matrix[float64], error) {
	grid := (*mesh.Grid)(a.grid)
	fields, err := op.NewVector[float64](op.Space{grid, grid, grid})
	if err == nil {
		err = a.rootOfRatio(fields[0], fields[1], fields[2])
	}
	var root, scaling, m *op.Matrix[float64]
	if err == nil {
		root, err = lazy.Diagonal(fields[:1], false)
	}
	if err == nil {
		var jacobi *linop.Matrix[float64] // which has a copy of its own
		jacobi, err = solve.NewJacobi[float64]((*linop.Matrix[float64])(root))
		scaling = (*op.Matrix[float64])(jacobi)
	}
	if err = errors.Join(err, op.Release(root), op.Release(fields...)); err == nil {
		m, err = lazy.Product(1, []*op.Matrix[float64]{scaling, inverse, scaling})
	}
	return op.Owning(m, err, scaling, inverse)
}

// rootOfRatio adds to zeros: the diagonal of the terms taken, that of their approximation, and the root of the first
// over the second.
func (a *approximation) rootOfRatio(root, exact, approximate *mesh.Field[float64]) error {
	d := a.test.domain
	w, taken := sample.NewWork(d.home()), *a.form
	taken.regions, taken.diagonal = a.taken, true
	taken.add(w, w.ViewOf(exact), a.index, a.index)

	// Formulas read the diagonals as splines of degree 0, with a cell for each coefficient.
	products, ratio := make([]sample.Term, len(a.products)), sample.Term{}
	one, centres := make([][]sample.Point, d.axes()), make([][]sample.Point, d.axes())
	var steps []*sample.Basis
	for axis, b := range a.bases {
		lo, hi := d.owned(a.grid, axis)
		for i, factors := range a.products {
			products[i].Weight = a.Const(1)
			products[i].Tables = append(products[i].Tables,
				sample.NewTable(hi-lo, 1, func(set func(row, slot, column int, weight float64)) {
					for row := lo; row < hi; row++ {
						set(row-lo, 0, 0, diagonalEntry(factors[axis], row))
					}
				}))
		}
		for row := lo; row < hi; row++ {
			centres[axis] = append(centres[axis], sample.Point{At: float64(row) + 0.5})
		}
		one[axis], ratio.Tables = make([]sample.Point, 1), append(ratio.Tables, sample.Identity(hi-lo))
		steps = append(steps, &sample.Basis{Knots: floats.Span(make([]float64, b.Len()+1), 0, float64(b.Len())),
			Last: b.Len() - 1})
	}
	w.Add(w.ViewOf(approximate), &sample.Inputs{}, one, products)
	var g symbolic.Graph
	above, below := g.Input(symbolic.Leaf{Kind: symbolic.Spline}),
		g.Input(symbolic.Leaf{Kind: symbolic.Spline, Index: 1})
	// fixed rows have none
	ratio.Weight = g.Call("where", g.Call("max", above, g.Const(0)), g.Call("sqrt", g.Div(above, below)), g.Const(1))
	both := sample.Inputs{Splines: []sample.Spline{{Coefficients: exact, Bases: steps},
		{Coefficients: approximate, Bases: steps}}}
	w.Add(w.ViewOf(root), &both, centres, []sample.Term{ratio})
	return finish(w, a.text)
}

func diagonalEntry(m *linop.CSR[float64], i int) float64 {
	if at := slices.Index(m.Indices[m.Starts[i]:m.Starts[i+1]], i); at >= 0 {
		return m.Values[m.Starts[i]+at]
	}
	return 0
}
