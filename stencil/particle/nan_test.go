package particle_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
)

// The first particle has a = NaN, and the second a = 3.
func TestAZeroHidesNoNaN(t *testing.T) {
	job := testjob.CPU(t)
	grid := optest.Grid(t, job, []int{4, 4})
	set, f := must.Get(particle.New(grid, particle.Scalars("a", "b"))), field(t, grid, nil)
	insert(t, job, set, map[string][]float64{"s": {1, 1, 2, 2}, "a": {math.NaN(), 3}})
	zeros := []string{
		"0*a", "a*0", "0/a", "-0*a", "a - a", "a/a - 1", "(1 - 1)*a", "nought*a", "dot(vec(0, 1), vec(a, 0))",
		"cross(vec(0, 1), vec(0, a))", "det(vec(vec(a, 0), vec(1, 0)))", "dot(2*vec(0, x), vec(a, 0))",
		"dot(vec(1, 2) - vec(1, 2), vec(a, a))", "abs(vec(0, x)[0])*a", "dx(a*x*0)",
	}
	names := particle.Names{"nought": "0"}
	for _, zero := range zeros {
		must.OK(t, set.Push("b = 1 + ("+zero+")", names))
		if got := must.Get(set.Evaluate("b", nil)); !math.IsNaN(got[0]) || got[1] != 1 {
			t.Errorf("1 + %s is %v, want NaN and 1", zero, got)
		}
		names["zero"] = zero
		for _, form := range []string{"zero*v", "v + zero*dx(v)"} {
			must.Say(t, set.Deposit(f, form, names), "not finite")
		}
	}
	for _, form := range []string{"v + 0*a", "a*v - a*v", "v + a*dy(v) - dy(v)*a"} {
		must.Say(t, set.Deposit(f, form, nil), "not finite")
	}
	for _, form := range []string{"0*a*u*v", "u*v + 0*a*v", "u*v + (a - a)*dx(u)*v"} {
		must.Say(t, must.Err(set.DepositMatrix(f, f, form, nil)), "not finite")
	}
	must.Be(t, set.Push("x += 0*a", nil), particle.ErrPosition)

	// A power of 0 is 1 on grids too, and the zeros of a derivative are none that the text has.
	near(t, "what has no NaN", byID(t, job, set, "vec(pow(a, 0), dx(x + a*y), dx(pow(x - 1, 0)))", nil),
		[]float64{1, 1, 0, 1, 1, 0}, 0)
	must.Get(set.Remove("a != a", nil))
	want := make([]float64, 16)
	want[2*4+2] = 3
	must.OK(t, set.Deposit(f, "a*v + (a - a)*dx(v) + 0*a", nil))
	near(t, "a deposit without a NaN", optest.Values[float64](t, f), want, 0)
	for _, form := range []string{"0*a*v", "0*v", "0"} {
		must.OK(t, set.Deposit(f, form, nil))
		near(t, form, optest.Values[float64](t, f), make([]float64, 16), 0)
	}
}
