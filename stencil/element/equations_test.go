package element_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

func TestEquationsHoldAtEachPoint(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		equations[float32](t, job)
		equations[float64](t, job)
	})
}

func equations[T stencil.Real](t *testing.T, job *bind.Job) {
	b := backend[T](t, job)
	for _, elements := range []int{0, 1, 45, 300} {
		u, f := random(t, b, 11, 3, elements, 1), random(t, b, 22, 3, elements, 2)
		size, weight := random(t, b, 1, 1, elements, 3), random(t, b, 11, 1, 1, 4)
		time, scale := 0.0, must.Get(b.NewScalar())
		names := element.Names{
			"u": u.Matrix, "same": must.Get(u.Rows(0, 11)), "f": must.Get(f.Rows(0, 11)), "g": must.Get(f.Rows(11, 22)),
			"size": size.Matrix, "weight": weight.Matrix, "t": &time, "scale": scale, "gamma": 1.4,
		}
		mixed := must.Get(b.Compile("p := gamma*u[0]*u[2]; f[1] = p + t; same[1] = sin(f[1]); g[0] += where(u[1] > 0, u[1], scale)", names))
		all := must.Get(b.Compile("f = f*size - weight*u", names))
		time = 0.25
		must.OK(t, scale.Set(3), mixed.Run(), all.Run())
		for row := range 11 {
			for e := range elements {
				*f.at(row, 1, e) = 1.4**u.at(row, 0, e)**u.at(row, 2, e) + 0.25
				if *u.at(row, 1, e) = T(math.Sin(float64(*f.at(row, 1, e)))); *u.at(row, 1, e) > 0 {
					*f.at(11+row, 0, e) += *u.at(row, 1, e)
				} else {
					*f.at(11+row, 0, e) += 3
				}
			}
		}
		u.each(func(row, v, e int, x *T) { *f.at(row, v, e) = *f.at(row, v, e)*size.host[e] - weight.host[row]**x })
		u.check(t, "u", 8)
		f.check(t, "f", 8)
	}
}

func TestAnEquationHoldsForAllVariablesAtOnce(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		u, v, rho := filled(t, b, 1, 3, 1, 0), filled(t, b, 1, 3, 1, 0), filled(t, b, 1, 1, 1, 10)
		s, z := must.Get(b.NewScalar()), must.Get(b.NewScalar())
		doubling := "a0 := u[0]" // written out, it would have 2^40 terms
		for i := range 40 {
			doubling += fmt.Sprintf("; a%d := (a%d + a%[2]d)/2", i+1, i)
		}
		for _, c := range []struct {
			equations string
			u, v      []float64
		}{
			{"u = u/u[0]; v = u", []float64{1, 2, 4}, []float64{1, 2, 4}},
			{"r := u[0]; u = u/r; w := 2*u; v = w/w[2]", []float64{1, 2, 4}, []float64{0.25, 0.5, 1}},
			{"old := u; u[0] = old[1]; u[1] = old[0]; v = old; s = sum(rho); z = sum(u)", []float64{4, 2, 8}, []float64{2, 4, 8}},
			{doubling + "; v = a40", []float64{2, 4, 8}, []float64{2, 2, 2}},
		} {
			must.OK(t, u.Set([]float64{2, 4, 8}), must.Get(b.Compile(c.equations, element.Names{"u": u.Matrix, "v": v.Matrix, "rho": rho.Matrix, "s": s, "z": z})).Run())
			u.host, v.host = c.u, c.v
			u.check(t, c.equations, 0)
			v.check(t, c.equations, 0)
		}
		if mass, total := must.Get(s.Value()), must.Get(z.Value()); mass != 10 || total != 14 {
			t.Errorf("the sums are %v and %v, want 10 and 14", mass, total)
		}
	})
}

func TestViewsGatherAndScatterAcrossMatrices(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		all := []mirror[float64]{random(t, b, 4, 2, 70, 1), random(t, b, 3, 2, 33, 2), random(t, b, 5, 2, 9, 3)}
		var points []element.Point[float64]
		host := map[element.Point[float64]][2]*float64{}
		for _, m := range all {
			m.each(func(row, v, e int, x *float64) {
				if p := (element.Point[float64]{Matrix: m.Matrix, Row: row, Element: e}); v == 0 {
					points, host[p] = append(points, p), [2]*float64{x, m.at(row, 1, e)}
				}
			})
		}
		rand.New(rand.NewPCG(1, 2)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
		const n = 150
		left, right, repeated := points[:n], points[n:2*n], make([]element.Point[float64], n)
		for i := range repeated {
			repeated[i] = points[2*n+i%7]
		}
		normal := random(t, b, 1, 1, n, 4)
		must.OK(t, must.Get(b.Compile("l[0] = n*(l[1] + r[1]) + c[0]; r[1] = -l[0]", element.Names{
			"l": must.Get(b.NewView(2, left)), "r": must.Get(b.NewView(2, right)), "c": must.Get(b.NewView(2, repeated)), "n": normal.Matrix,
		})).Run())
		for i := range n {
			l, r := host[left[i]], host[right[i]]
			*l[0] = normal.host[i]*(*l[1]+*r[1]) + *host[repeated[i]][0]
			*r[1] = -*l[0]
		}
		for _, m := range all {
			m.check(t, "a matrix", 4)
		}
	})
}

func TestCombinationsAndCopies(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		y, x, z, copied := filled(t, b, 3, 2, 50, math.NaN()), random(t, b, 3, 2, 50, 1), random(t, b, 3, 2, 50, 2), random(t, b, 3, 2, 50, 3)
		weights := []float64{0, 2, -1}
		k := must.Get(b.Combine(y.Matrix, weights, y.Matrix, x.Matrix, z.Matrix))
		must.OK(t, k.Run())
		weights[0], weights[2] = 0.5, 3
		must.OK(t, k.Run(), must.Get(b.Copy(copied.Matrix, y.Matrix)).Run())
		for i := range y.host {
			copied.host[i] = 0.5*(2*x.host[i]-z.host[i]) + 2*x.host[i] + 3*z.host[i]
		}
		copied.check(t, "the combination", 4)
	})
}

func TestSumsCoverAllRanksAndNoPadding(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b, rank := backend[float64](t, job), job.World.Rank()
		elements := []int{75, 0, 32}[rank]
		// The slice's last group goes on with values that must not count.
		wide, x := filled(t, b, 3, 2, elements+5, 1e9), random(t, b, 3, 2, elements, uint64(rank))
		x.Matrix = must.Get(wide.Elements(0, elements))
		y, before, after := random(t, b, 2, 1, 7, uint64(10+rank)), random(t, b, 3, 2, elements, 4), random(t, b, 3, 2, elements, 5)
		must.OK(t, x.Set(x.host))

		sums, most := make([]float64, 4), []float64{0, math.Inf(-1), 0}
		for i, v := range append(x.host, y.host...) {
			sums[0], sums[1], most[0] = sums[0]+math.Abs(v), sums[1]+v*v, max(most[0], math.Abs(v))
			if i < len(x.host) {
				scaled := v / (0.01 + 0.1*max(math.Abs(before.host[i]), math.Abs(after.host[i])))
				sums[2], sums[3], most[1], most[2] = sums[2]+v*before.host[i], sums[3]+scaled*scaled, max(most[1], -v-2), max(most[2], math.Abs(scaled))
			}
		}
		must.OK(t, mpi.Allreduce(job.World, sums, sums, mpi.Sum), mpi.Allreduce(job.World, most, most, mpi.Max))

		s, estimate := must.Get(b.NewScalar()), element.Estimate[float64]{Error: x.Matrix, Before: before.Matrix, After: after.Matrix}
		names := element.Names{"s": s, "x": x.Matrix, "w": before.Matrix}
		for i, c := range []struct {
			kernel *element.Kernel
			want   float64
		}{
			{must.Get(b.Norm(s, 1, x.Matrix, y.Matrix)), sums[0]},
			{must.Get(b.Norm(s, 2, x.Matrix, y.Matrix)), math.Sqrt(sums[1])},
			{must.Get(b.Norm(s, math.Inf(1), x.Matrix, y.Matrix)), most[0]},
			{must.Get(b.Norm(s, math.Inf(1), must.Get(b.NewMatrix(1, 1, 0)))), 0},
			{must.Get(b.Compile("s = sum(x*w)", names)), sums[2]},
			{must.Get(b.Compile("s = min(x + 2)", names)), -most[1]},
			{must.Get(b.ErrorNorm(s, 2, 0.1, 0.01, estimate)), math.Sqrt(sums[3])},
			{must.Get(b.ErrorNorm(s, math.Inf(1), 0.1, 0.01, estimate, estimate)), most[2]},
		} {
			must.OK(t, c.kernel.Run())
			if got := must.Get(s.Value()); !(math.Abs(got-c.want) <= 1e-13*math.Abs(c.want)) {
				t.Errorf("sum %d is %v, want %v", i, got, c.want)
			}
		}
	}, 3)
}

func TestLoopsAndFunctionsOverVariables(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		u, f, g := random(t, b, 2, 3, 40, 1), random(t, b, 2, 3, 40, 2), random(t, b, 2, 3, 40, 3)
		must.OK(t, must.Get(b.Compile(`
			square := func(a) { return a*a }
			energy := 0
			for i := range 3 { part := square(u[i]); energy += w[i]*part }
			for d, flux := range fluxes { for i := range 3 { flux[i] = u[d]*u[2-i] + energy } }`,
			element.Names{"u": u.Matrix, "fluxes": []*element.Matrix[float64]{f.Matrix, g.Matrix}, "w": [3]int{1, 2, 3}})).Run())
		for d, flux := range []mirror[float64]{f, g} {
			flux.each(func(row, v, e int, value *float64) {
				*value = *u.at(row, d, e) * *u.at(row, 2-v, e)
				for i := range 3 {
					*value += float64(i+1) * math.Pow(*u.at(row, i, e), 2)
				}
			})
			flux.check(t, fmt.Sprint("flux ", d), 8)
		}
	})
}

func TestBadEquationsAreRefused(t *testing.T) {
	job := testjob.CPU(t)
	b := backend[float64](t, job)
	u := random(t, b, 2, 2, 40, 1)
	view := func(elements ...int) *element.View[float64] {
		var points []element.Point[float64]
		for _, e := range elements {
			points = append(points, element.Point[float64]{Matrix: u.Matrix, Element: e})
		}
		return must.Get(b.NewView(2, points))
	}
	s := must.Get(b.NewScalar())
	names := element.Names{
		"u": u.Matrix, "three": must.Get(b.NewMatrix(2, 3, 40)), "short": must.Get(b.NewMatrix(2, 2, 39)), "row": must.Get(b.NewMatrix(1, 2, 40)), "top": must.Get(u.Rows(0, 1)),
		"c": must.Get(b.NewConstant(2, 2, 40, u.host)), "l": view(1, 2), "r": view(3, 1), "twice": view(5, 5), "s": s, "a": 2,
		"stranger": must.Get(backend[float64](t, job).NewScalar()),
		"single":   must.Get(backend[float32](t, job).NewMatrix(2, 2, 40)), "foreign": must.Get(backend[float64](t, job).NewMatrix(2, 2, 40)), "none": (*element.View[float64])(nil),
	}
	for _, c := range [][2]string{
		{"u[2] = 1", "0 to 1"}, {"u[a] = 1", "0 to 1"}, {"u[s] = 1", "known when compiling"}, {"u = a[0]", "no index"}, {"u = x", "unknown"}, {"u = dx(u, 2)", "no neighbours"}, {"u = at(c, 1)", "no neighbours"},
		{"next(u) = u", "no time levels"}, {"u = three", "3 variables"}, {"u[0] = c", "one variable from each"}, {"u = short", "mismatched shapes"}, {"row = u", "is written at 2 rows"},
		{"c = u", "constant"}, {"u = top", "aliased"}, {"l = r", "aliased"}, {"twice = 1", "a point twice"}, {"s = sum(u); u = s", "make two"}, {"s = sum(1)", "no matrix"},
		{"u = single", "float64"}, {"u = foreign", "another back end"}, {"u = none", "nil"}, {"u = u^2", "pow"}, {"stranger = sum(u)", "NewScalar"}, {"r2 := row*row; s = sum(r2); u = 1", "count them again"},
		{"a := 1; u = a", "taken"}, {"for range 2 { p := u }; u = p", "p is unknown"},
	} {
		must.Say(t, must.Err(b.Compile(c[0], names)), c[1])
	}
	must.Say(t, must.Err(b.Copy(u.Matrix, must.Get(u.Rows(0, 1)))), "mismatched shapes")
	must.Say(t, must.Err(b.Copy(u.Matrix, nil)), "nil")
	must.Say(t, must.Err(b.Combine(u.Matrix, []float64{1, 2}, u.Matrix)), "2 weights for 1 terms")
	must.Say(t, must.Err(b.Norm(s, 3, u.Matrix)), "not 3")
	must.Say(t, must.Err(b.Norm(names["stranger"].(*stencil.Scalar[float64]), 2, u.Matrix)), "NewScalar")
	must.Say(t, must.Err(b.Norm(nil, 2, u.Matrix)), "nil")
	must.Say(t, must.Err(b.ErrorNorm(s, 2, 1, 0, element.Estimate[float64]{Error: u.Matrix, Before: u.Matrix, After: u.Matrix})), "positive")
	u.check(t, "u", 0)
}
