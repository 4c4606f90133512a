package element_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func simulated(job *bind.Job) bool { return job.Device != nil && job.Device.Properties().Simulated }

func providers(job *bind.Job) []element.Provider {
	if simulated(job) {
		return []element.Provider{element.Generated}
	}
	return []element.Provider{element.Generated, element.BLAS}
}

// multiply does the product on the host's copies, by gonum.
func multiply[T stencil.Real](c mirror[T], a mat.Matrix, x mirror[T], alpha, beta float64) {
	rows, variables, elements := x.Shape()
	wide := mat.NewDense(rows, variables*elements, nil)
	for i, v := range x.host {
		wide.RawMatrix().Data[i] = float64(v)
	}
	var product mat.Dense
	product.Mul(a, wide)
	for i, v := range product.RawMatrix().Data {
		if v *= alpha; beta != 0 {
			v += beta * float64(c.host[i])
		}
		c.host[i] = T(v)
	}
}

func matchesGonum[T stencil.Real](t *testing.T, job *bind.Job, name string, a mat.Matrix, betas ...float64) {
	b := must.Get(element.New[T](job))
	defer func() { must.OK(t, b.Close()) }()
	rows, columns := a.Dims()
	for _, provider := range providers(job) {
		for _, shape := range [][2]int{{1, 1}, {3, 45}, {1, 301}} {
			x, c := random(t, b, columns, shape[0], shape[1], 1), filled(t, b, rows, shape[0], shape[1], math.NaN())
			for i, beta := range betas {
				p := must.Get(b.Mul(c.Matrix, a, x.Matrix, element.Using(provider), element.Factors(float64(1+i), beta)))
				if got, _ := p.Provider(); got != provider {
					t.Errorf("%s: the provider is %v, want %v", name, got, provider)
				}
				must.OK(t, p.Run(), p.Close())
				multiply(c, a, x, float64(1+i), beta)
				c.check(t, fmt.Sprintf("%s by %v in %T, for %v with beta %v", name, provider, T(0), shape, beta), 16)
			}
		}
	}
}

func TestPyFRsOperatorsMatchGonum(t *testing.T) {
	paths := must.Get(filepath.Glob(filepath.Join(testenv.Reference(t, "operators"), "*.mtx")))
	if len(paths) == 0 {
		t.Fatal("there is no operator")
	}
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, path := range testjob.Share(job, testenv.Sample(paths, 3)) {
			a := must.Get(element.ReadMatrixMarket(strings.NewReader(string(must.Get(os.ReadFile(path))))))
			matchesGonum[float32](t, job, filepath.Base(path), a, 0)
			matchesGonum[float64](t, job, filepath.Base(path), a, 0)
		}
	})
}

// holey returns an operator with zeros, among which are all of row 1 and of column 2.
func holey(rows, columns int) *mat.Dense {
	a := mat.NewDense(rows, columns, optest.Numbers[float64](rows*columns, 7))
	a.Apply(func(i, j int, v float64) float64 {
		if i == 1 || j == 2 || math.Abs(v) < 0.5 {
			return 0
		}
		return v
	}, a)
	return a
}

func TestProductsScaleAndAdd(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		matchesGonum[float64](t, job, "a tall operator", holey(9, 5), 0, 1, -0.5)
		matchesGonum[float32](t, job, "a transposed one", holey(9, 5).T(), 0, 1, -0.5)
	})
}

func TestEveryCutOfAProductHasTheInterpretersBits(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		cutsAgree[float32](t, job, holey(17, 3))
		sparse := holey(16, 150) // whose staging takes several rounds
		sparse.Apply(func(_, _ int, v float64) float64 { return v * math.Floor(math.Abs(v)/0.9) }, sparse)
		cutsAgree[float64](t, job, sparse)
	})
}

func cutsAgree[T stencil.Real](t *testing.T, job *bind.Job, a *mat.Dense) {
	product := func(job *bind.Job) []T {
		const elements = 160 // no whole number of any cut's blocks
		b := backend[T](t, job)
		x, c := random(t, b, a.RawMatrix().Cols, 1, elements, 2), random(t, b, a.RawMatrix().Rows, 1, elements, 3)
		must.OK(t, must.Get(b.Mul(c.Matrix, a, x.Matrix, element.Using(element.Generated), element.Factors(2, -1))).Run())
		return must.Get(c.Values())
	}
	t.Setenv(node.ExecutorEnv, "interpreted")
	want := product(&bind.Job{World: job.World})
	t.Setenv(node.ExecutorEnv, "compiled")
	defer func() { kernel.Override = nil }()
	for cut, cuts := 0, 1; cut < cuts; cut += testenv.Extent(1, 5) {
		kernel.Override = func(all []schedule.Schedule) schedule.Schedule {
			cuts = len(all)
			return all[cut]
		}
		if !slices.Equal(product(job), want) {
			t.Errorf("cut %d differs from the interpreter in %T", cut, T(0))
		}
	}
}

func TestProductsOfSlicesLeaveTheRest(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b, a := backend[float64](t, job), holey(3, 4)
		for _, provider := range providers(job) {
			m, x, c := random(t, b, 8, 2, 100, 1), random(t, b, 4, 2, 32, 2), random(t, b, 3, 2, 32, 3)
			from, to := must.Get(must.Get(m.Rows(0, 4)).Elements(0, 32)), must.Get(must.Get(m.Rows(4, 7)).Elements(32, 64))
			must.OK(t, must.Get(b.NewPlan(must.Get(b.Mul(to, a, from, element.Using(provider))))).Run())
			x.each(func(row, v, e int, value *float64) { *value = *m.at(row, v, e) })
			multiply(c, a, x, 1, 0)
			c.each(func(row, v, e int, value *float64) { *m.at(4+row, v, 32+e) = *value })
			m.check(t, provider.String(), 8)

			// With an alpha of zero, the input does not count either.
			must.OK(t, c.Set(c.host), must.Get(b.Mul(c.Matrix, a, filled(t, b, 4, 2, 32, math.NaN()).Matrix, element.Using(provider), element.Factors(0, 1))).Run())
			c.check(t, "with an alpha of zero", 0)
			must.OK(t, must.Get(b.Mul(must.Get(b.NewMatrix(3, 1, 0)), a, must.Get(b.NewMatrix(4, 1, 0)), element.Using(provider))).Run())
		}
	})
}

func TestTimingLeavesTheOutputAndIsRemembered(t *testing.T) {
	t.Setenv("HALOGO_TUNE", "always")
	t.Setenv(cache.Env, t.TempDir())
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b, a := backend[float64](t, job), holey(2, 5)
		x, c := random(t, b, 5, 1, 50, 1), random(t, b, 2, 1, 50, 2)
		choices := func() int { return len(must.Get(filepath.Glob(filepath.Join(cache.Dir(), "tuning", "*")))) }
		before := choices()
		p := must.Get(b.Mul(c.Matrix, a, x.Matrix, element.Factors(1, 1)))
		c.check(t, "after the timing", 0)
		first, reason := p.Provider()
		if first == element.Fastest || choices() == before || !simulated(job) && !strings.Contains(reason, "took") {
			t.Errorf("the provider is %v, as %q, and %d choices are new", first, reason, choices()-before)
		}
		if job.Device != nil {
			launches := job.Device.Counters().Launches
			must.Get(b.Mul(c.Matrix, a, x.Matrix, element.Factors(1, 1)))
			if now := job.Device.Counters().Launches; now != launches && first == element.Generated {
				t.Errorf("the same product took %d launches to make", now-launches)
			}
		}
		if second, again := must.Get(b.Mul(c.Matrix, a, x.Matrix, element.Factors(1, 1))).Provider(); second != first || again != reason {
			t.Errorf("it was %v, as %q, and is now %v, as %q", first, reason, second, again)
		}
		exact := backend[float64](t, job, stencil.Reproducible())
		got, why := must.Get(exact.Mul(must.Get(exact.NewMatrix(2, 1, 50)), a, must.Get(exact.NewMatrix(5, 1, 50)), element.Factors(1, 1))).Provider()
		if got != element.Generated || !strings.Contains(why, "reproducible") {
			t.Errorf("a reproducible back end takes %v, as %q", got, why)
		}
		must.OK(t, p.Run())
		multiply(c, a, x, 1, 1)
		c.check(t, "the product", 8)
	})
}

func TestBadProductsAreRefused(t *testing.T) {
	job := testjob.GPU(t)
	b, a := backend[float32](t, job), holey(3, 3)
	x, c := must.Get(b.NewMatrix(3, 1, 40)), must.Get(b.NewMatrix(3, 1, 40))
	must.Say(t, must.Err(b.Mul(c, holey(3, 4), x)), "3 by 4 cannot take")
	must.Say(t, must.Err(b.Mul(c, a, must.Get(b.NewMatrix(3, 1, 41)))), "mismatched shapes")
	must.Say(t, must.Err(b.Mul(c, a, c)), "aliased")
	failed, err := b.Mul(c, (*mat.SymDense)(nil), x, nil)
	for _, err := range []error{err, failed.Run(), failed.Close(), must.Err(b.NewPlan(failed))} {
		must.Say(t, err, "nil")
	}
	must.Say(t, must.Err(b.Mul(must.Get(c.Elements(0, 5)), a, must.Get(x.Elements(0, 5)))), "must end on a multiple")
	must.Say(t, must.Err(b.Mul(must.Get(b.NewConstant(3, 1, 40, make([]float32, 120))), a, x)), "constant")
	must.Say(t, must.Err(b.Mul(c, a, x, element.Factors(math.NaN(), 0))), "not finite")
	must.Say(t, must.Err(b.Mul(c, a, x, element.Using(7))), "no Provider(7)")
	must.Say(t, must.Err(b.Mul(c, mat.NewDiagDense(3, []float64{1, 1e60, 1}), x)), "entry (1, 1)")
	must.Say(t, must.Err(b.Mul(must.Get(b.NewMatrix(300, 1, 1)), holey(300, 300), must.Get(b.NewMatrix(300, 1, 1)), element.Using(element.Generated))), "not zero")
	if simulated(job) {
		must.Say(t, must.Err(b.Mul(c, a, x, element.Using(element.BLAS))), "no cuBLAS")
	}
}

func TestProductsAreTimedWithoutACompiler(t *testing.T) {
	if !testenv.Isolated(t, "HALOGO_CC=none", "HALOGO_TUNE=always", cache.Env+"="+t.TempDir()) {
		return
	}
	b, a := backend[float64](t, testjob.CPU(t)), holey(2, 5)
	x, c := random(t, b, 5, 1, 50, 1), random(t, b, 2, 1, 50, 2)
	must.OK(t, must.Get(b.Mul(c.Matrix, a, x.Matrix)).Run())
	multiply(c, a, x, 1, 0)
	c.check(t, "the product", 8)
}
