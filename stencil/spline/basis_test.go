package spline_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/spline"
)

// rough returns a basis on the unit interval whose cells differ in length, and in which every third knot has the given multiplicity.
func rough(cells, degree, multiplicity int, periodic bool) *spline.Basis {
	var breaks []float64
	var repeats []int
	for i := range cells + 1 {
		s := float64(i) / float64(cells)
		breaks, repeats = append(breaks, s+0.4*s*(1-s)), append(repeats, []int{multiplicity, 1, 1}[i%3])
	}
	if periodic {
		return must.Get(spline.NewBasis(breaks, degree, spline.Periodic(), spline.Multiplicity(repeats[:cells]...)))
	}
	return must.Get(spline.NewBasis(breaks, degree, spline.Multiplicity(repeats[1:cells]...)))
}

// recursive is the textbook definition of a derivative of the B-spline on some knots.
func recursive(t []float64, x float64, derivative int) float64 {
	p := len(t) - 2
	if p == 0 {
		if derivative == 0 && t[0] <= x && x < t[1] {
			return 1
		}
		return 0
	}
	sum := 0.0
	for _, side := range []struct {
		knots       []float64
		value, sign float64
	}{{t[:p+1], x - t[0], 1}, {t[1:], t[p+1] - x, -1}} {
		if width := side.knots[p] - side.knots[0]; width > 0 && derivative > 0 {
			sum += side.sign * float64(p) / width * recursive(side.knots, x, derivative-1)
		} else if width > 0 {
			sum += side.value / width * recursive(side.knots, x, 0)
		}
	}
	return sum
}

// byDefinition returns a derivative of all the functions of a basis.
func byDefinition(b *spline.Basis, x float64, derivative int) []float64 {
	values, t, p := make([]float64, b.Len()), b.Knots(), b.Degree()
	for i := range len(t) - p - 1 {
		value := recursive(t[i:i+p+2], x, derivative)
		if b.Derived() == nil {
			value *= float64(p+1) / (t[i+p+1] - t[i])
		}
		values[i%b.Len()] += value
	}
	return values
}

func rowOf(m *linop.CSR[float64], i int) []float64 {
	row := make([]float64, m.Columns)
	for k := m.Starts[i]; k < m.Starts[i+1]; k++ {
		row[m.Indices[k]] += m.Values[k]
	}
	return row
}

// near compares to a share of want's largest value, or of 1.
func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	scale := 1.0
	for _, w := range want {
		scale = max(scale, math.Abs(w))
	}
	if len(got) != len(want) {
		t.Fatalf("%s: there are %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*scale) {
			t.Errorf("%s: value %d of %d is %v, want %v", what, i, len(want), got[i], want[i])
			return
		}
	}
}

func eachBasis(f func(name string, b *spline.Basis)) {
	for degree := 1; degree <= 7; degree++ {
		for _, cells := range []int{1, 2, 7} {
			for _, m := range slices.Compact([]int{1, min(2, degree), degree}) {
				for _, periodic := range []bool{false, true} {
					f(fmt.Sprintf("%d cells of degree %d, multiplicity %d, periodic %t", cells, degree, m, periodic), rough(cells, degree, m, periodic))
				}
			}
		}
	}
}

func TestBasesFollowTheDefinition(t *testing.T) {
	eachBasis(func(name string, b *spline.Basis) {
		points := slices.Concat(b.Breaks()[:len(b.Breaks())-1], []float64{0.013, 0.52, 0.999})
		for _, b := range []*spline.Basis{b, b.Derived()} {
			for _, derivative := range []int{0, 1, 2, b.Degree(), b.Degree() + 1} {
				m := must.Get(b.Collocation(points, derivative))
				for i, x := range points {
					first, values, err := b.Values(x, derivative)
					must.OK(t, err)
					all, want := make([]float64, b.Len()), byDefinition(b, x, derivative)
					for j, value := range values {
						all[(first+j)%b.Len()] += value
					}
					near(t, name, all, want, 1e-9)
					near(t, name+", collocation", rowOf(m, i), want, 1e-9)
					if span, knots := must.Get(b.Span(x)), b.Knots(); span != first+b.Degree() || knots[span] > x || knots[span+1] <= x {
						t.Errorf("%s: the span of %v is %d, and its first function %d", name, x, span, first)
					}
				}
			}
		}
	})
}

func TestMSplinesAreTheDerivatives(t *testing.T) {
	eachBasis(func(name string, b *spline.Basis) {
		m := b.Derived()
		near(t, name+", integrals", rowOf(must.Get(m.Histopolation([]float64{0, 1})), 0), slices.Repeat([]float64{1}, m.Len()), 1e-13)
		// The integral of M[i] - M[i-1] is the fall of B[i]. A periodic basis takes edges beyond its ends.
		edges := []float64{0.1, 0.8}
		if b.Periodic() {
			edges = []float64{-0.9, 1.8}
		}
		integrals, fall := rowOf(must.Get(m.Histopolation(edges)), 0), byDefinition(b, 0.1, 0)
		got := make([]float64, b.Len())
		for i, integral := range integrals {
			got[i] += integral
			got[(i+1)%b.Len()] -= integral
		}
		for i, value := range byDefinition(b, 0.8, 0) {
			fall[i] -= value
		}
		near(t, name, got, fall, 1e-13)
	})
}

func TestGrevilleAndGaussPoints(t *testing.T) {
	near(t, "clamped", uniform(4, 3, false).Greville(), []float64{0, 1. / 12, 0.25, 0.5, 0.75, 11. / 12, 1}, 1e-15)
	near(t, "periodic", uniform(4, 2, true).Greville(), []float64{-0.125, 0.125, 0.375, 0.625}, 1e-15)
	near(t, "degree 0", uniform(2, 1, false).Derived().Greville(), []float64{0.25, 0.75}, 1e-15)
	near(t, "the last end", rowOf(must.Get(uniform(2, 2, false).Collocation([]float64{1}, 0)), 0), []float64{0, 0, 0, 1}, 0)
	near(t, "an image", rowOf(must.Get(uniform(4, 2, true).Collocation([]float64{-2.7}, 0)), 0), byDefinition(uniform(4, 2, true), 0.3, 0), 1e-14)
	for n := 1; n <= 24; n++ {
		points, weights, err := rough(3, 2, 1, false).Gauss(n)
		must.OK(t, err)
		sum := 0.0
		for k, x := range points {
			sum += weights[k] * math.Pow(x, float64(2*n-1))
		}
		if near(t, fmt.Sprint(n, " points"), []float64{sum * float64(2*n)}, []float64{1}, 1e-13); len(points) != 3*n || !slices.IsSorted(points) {
			t.Errorf("%d points a cell: %v", n, points)
		}
	}
}

func TestBadBasesAreRefused(t *testing.T) {
	b := uniform(4, 2, false)
	must.Say(t, must.Err(spline.Uniform(0, 2)), "cells")
	must.Say(t, must.Err(spline.Uniform(4, 0)), "from 1 to 7")
	must.Say(t, must.Err(spline.Uniform(4, 8)), "from 1 to 7")
	must.Say(t, must.Err(spline.Uniform(4, 2, spline.Multiplicity(3))), "from 1 to the degree")
	must.Say(t, must.Err(spline.Uniform(4, 2, spline.Multiplicity(1, 2))), "2 multiplicities for 3 breaks")
	must.Say(t, must.Err(spline.NewBasis([]float64{0}, 2)), "breaks")
	for _, last := range []float64{1, 0.5, math.NaN(), math.Inf(1)} {
		must.Say(t, must.Err(spline.NewBasis([]float64{0, 1, last}, 2)), "finite and rise")
	}
	must.Say(t, must.Err(b.Span(1.001)), "not between the ends")
	must.Say(t, must.Err(uniform(4, 2, true).Span(math.Inf(1))), "not between the ends")
	must.Say(t, must.Err(b.Collocation([]float64{0.5}, -1)), "order -1")
	must.Say(t, must.Err(b.Histopolation([]float64{0.5, 0.4})), "must rise")
	must.Say(t, must.Err(b.Histopolation(nil)), "two edges")
}
