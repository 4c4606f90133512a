package element_test

import (
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/element"
)

func TestVectorsLoopsAndFunctionsInEquations(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		u := filled(t, b, 1, 3, 1, 0)
		n := []mirror[float64]{filled(t, b, 1, 1, 1, 1), filled(t, b, 1, 1, 1, -2), filled(t, b, 1, 1, 1, 3)}
		names := element.Names{"u": u.Matrix, "n": []*element.Matrix[float64]{n[0].Matrix, n[1].Matrix, n[2].Matrix}, "c": []int{3, 5, 7}}
		for _, c := range testjob.ShareOnRanks(job, []struct {
			equations string
			want      []float64
		}{
			{"v := vec(u[0], u[1], u[2]); u[0] = dot(v, n); u[1] = cross(v, n)[0]; u[2] = dot(c, n)", []float64{18, 28, 14}},
			{"vec(u[0], u[2]) = vec(u[2], u[0] + u[1])", []float64{8, 4, 6}},
			{"for i := range 3 { u[i] *= c[2-i] }", []float64{14, 20, 24}},
			{"twice := func(a) { return 2*a }; n = twice(cross(n, c)); for i, m := range n { u[i] += m }", []float64{-56, 8, 30}},
		}) {
			must.OK(t, u.Set([]float64{2, 4, 8}), must.Get(b.Compile(c.equations, names)).Run())
			u.host = c.want
			u.check(t, c.equations, 0)
		}
		for equations, cause := range map[string]string{
			"u = div(n)":                      "div",
			"u = 2i*u":                        "complex",
			"for range rk4(1) { ddt(u) = u }": "grid",
			"u[0] = dot(n, vec(1, 2))":        "one length",
		} {
			must.Say(t, must.Err(b.Compile(equations, names)), cause)
		}
	})
}
