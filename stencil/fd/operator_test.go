package fd_test

import (
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

func TestAnEquationIsAnOperator(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		const n = 90
		grid := optest.Grid(t, job, []int{n})
		c := must.Get(stencil.NewField[float64](grid))
		names := fd.Names{"c": c}
		dense := func(scale float64, mirrored bool) *mat.CDense {
			must.OK(t, c.Fill(func(at []int) float64 { return scale * float64(at[0]+1) }))
			a := mat.NewCDense(n, n, nil)
			for i := range n {
				if a.Set(i, i, complex(2+scale*float64(i+1), 0)); i > 0 {
					a.Set(i, i-1, -1)
					a.Set(i-1, i, -1)
				}
			}
			if mirrored {
				a.Set(0, 1, -2)
			}
			return a
		}
		a := must.Get(fd.NewOperator[float64](grid, "y = c*x - laplace(x, 2)", names))
		optest.Acts(t, "zero edges", a, dense(1, false))
		optest.Acts(t, "a mirror", must.Get(fd.NewOperator[float64](grid, "y = c*x - laplace(x, 2)", names, stencil.Edges(0, stencil.Mirror, stencil.Zero))), dense(1, true))

		// The second solve must see the coefficient's new memory, and its new values.
		cg := must.Get(solve.New[float64](solve.CG, a, solve.Tolerance(1e-13, 0)))
		b, bs := optest.Random[float64](t, a.Domain(), 1)
		for depth, scale := range []float64{1e-4, 3e-4} {
			must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{depth}}, c))
			want, x := dense(scale, false), must.Get(stencil.NewField[float64](grid))
			must.OK(t, cg.Apply(x, b))
			optest.Near(t, "a solve", bs, optest.Product(want, optest.Values(t, x)), 1e4)
		}
		if job.Device != nil && job.World.Size() == 1 {
			before := job.Device.Counters().Replays
			if must.OK(t, cg.Apply(must.Get(stencil.NewField[float64](grid)), b)); job.Device.Counters().Replays == before {
				t.Error("the solve replayed no graph")
			}
		}

		for _, c := range [][2]string{
			{"y = x*x", "not linear"}, {"y = x + 1", "not linear"}, {"y = c/x", "not linear"}, {"y = sin(x)", "not linear"}, {"y = c", "not linear"},
			{"y = x + y", "not linear"}, {"c = x", `"y ="`}, {"next(x) = x", `"y ="`}, {"y = prev(x)", "previous level"}, {"y = k*x", "unknown"},
		} {
			must.Say(t, must.Err(fd.NewOperator[float64](grid, c[0], names)), c[1])
		}
		must.Say(t, must.Err(fd.NewOperator[float64](grid, "y = x", fd.Names{"x": c})), "names x and y")
		must.Say(t, a.Apply(c, b), "aliased")
		must.Say(t, cg.Apply(c, b), "aliased")
		one := must.Get(linop.Identity[float64](a.Domain()))
		must.Say(t, must.Get(linop.Sum(one, a)).Apply(c, b), "aliased")
		must.Say(t, must.Get(solve.New[float64](solve.CG, one, solve.Preconditioner(a))).Apply(c, b), "aliased")
	}, 3)
}
