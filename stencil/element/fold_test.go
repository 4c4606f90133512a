package element_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

func TestReductionsOverAnElementsRows(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		folds[float32](t, job, 0, 70)
		folds[float64](t, job, 1, 300)
	})
}

func folds[T stencil.Real](t *testing.T, job *bind.Job, counts ...int) {
	const rows = 9
	b := backend[T](t, job)
	for _, elements := range counts {
		u, weight, size := random(t, b, rows+2, 3, elements, 1), random(t, b, rows, 1, 1, 2), random(t, b, 1, 1, elements, 3)
		mean, bounds, top := random(t, b, 1, 3, elements, 4), random(t, b, 2, 2, elements, 5), random(t, b, 1, 1, elements, 6)
		var backward []element.Point[T]
		for e := range elements {
			backward = append(backward, element.Point[T]{Matrix: top.Matrix, Element: elements - 1 - e})
		}
		shift := 0.0
		k := must.Get(b.Compile(`
			p := u[2]*size + shift
			mean = sum(weight*u)
			bounds[1] = min(p)
			top = max(abs(u))`, element.Names{
			"u": must.Get(u.Rows(1, rows+1)), "weight": weight.Matrix, "size": size.Matrix, "shift": &shift,
			"mean": mean.Matrix, "bounds": must.Get(bounds.Rows(1, 2)), "top": must.Get(b.NewView(1, backward)),
		}))
		shift = 2
		must.OK(t, must.Get(b.NewPlan(k)).Run())
		clear(mean.host)
		clear(top.host)
		for e := range elements {
			least, highest := bounds.at(1, 1, e), top.at(0, 0, elements-1-e)
			*least = T(math.Inf(1))
			for row := range rows {
				*least = min(*least, *u.at(row+1, 2, e)*size.host[e]+2)
				for v := range 3 {
					x := *u.at(row+1, v, e)
					*mean.at(0, v, e) += weight.host[row] * x
					*highest = max(*highest, x, -x)
				}
			}
		}
		mean.check(t, "the means", rows)
		bounds.check(t, "the minima", 2)
		top.check(t, "the maxima", 0)
	}
}

func TestAReductionKeepsANaNToItsElement(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		u, ends := filled(t, b, 3, 1, 2, 5), filled(t, b, 1, 3, 2, 0)
		*u.at(1, 0, 0) = math.NaN()
		k := must.Get(b.Compile("r[0] = min(u); r[1] = max(u); r[2] = sum(1)", element.Names{"u": u.Matrix, "r": ends.Matrix}))
		must.OK(t, u.Set(u.host), k.Run())
		got := must.Get(ends.Values())
		if !math.IsNaN(got[0]) || got[1] != 5 || !math.IsNaN(got[2]) || got[3] != 5 || got[4] != 3 {
			t.Errorf("the minima, the maxima and the counts are %v", got)
		}
	})
}

func TestBadReductionsAreRefused(t *testing.T) {
	b := backend[float64](t, testjob.CPU(t))
	matrix := func(rows, variables, elements int) *element.Matrix[float64] {
		return must.Get(b.NewMatrix(rows, variables, elements))
	}
	u := matrix(4, 2, 40)
	names := element.Names{
		"u": u, "v": matrix(4, 2, 40), "top": must.Get(u.Rows(0, 1)), "r": matrix(1, 2, 40), "q": matrix(1, 2, 40),
		"one": matrix(1, 2, 1), "three": matrix(1, 3, 40), "tall": matrix(20000, 2, 40), "s": must.Get(b.NewScalar()),
		"c": must.Get(b.NewConstant(1, 1, 40, make([]float64, 40))),
	}
	for equations, cause := range map[string]string{
		"v = sum(u)":                "4 rows",
		"r = sum(u); v = u":         "make two",
		"r = sum(u); s = sum(u)":    "make two",
		"r = max(u); q = max(u*r)":  "cannot be read",
		"r = max(u); r[0] = min(u)": "two reductions",
		"r = sum(q*c); q = max(u)":  "count it again",
		"r = 2*sum(u)":              "stands alone",
		"r += sum(u)":               "stands alone",
		"p := u; p = sum(u)":        "cannot take a reduction",
		"top = sum(u)":              "aliased",
		"one = sum(u)":              "mismatched shapes",
		"three = sum(u)":            "variables",
		"c = sum(u)":                "constant",
		"r = sum(tall)":             "limit",
	} {
		must.Say(t, must.Err(b.Compile(equations, names)), cause)
	}
}
