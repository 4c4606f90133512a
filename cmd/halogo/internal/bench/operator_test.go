package bench

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
)

func TestBuiltInOperatorsPassTheirValueChecks(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		results := must.Get(builtInOperators(job, 0))
		if len(results) != 3 || !strings.Contains(results[0].Case, "192x64 with 768 entries") || !strings.Contains(results[1].Case, "96x64 with 384 entries") {
			t.Errorf("the results are %+v", results)
		}
		if onRealGPU := job.Device != nil && !job.Device.Properties().Simulated; (speedupsOf(results) != nil) != onRealGPU {
			t.Errorf("against cuBLAS they give %+v", speedupsOf(results))
		}
	})
}

func TestProductCheckSeesEachCorner(t *testing.T) {
	const rows, inner, columns = 3, 5, 1000
	random := rand.New(rand.NewPCG(1, 2))
	p := wideProduct{a: mat.NewDense(rows, inner, uniform(random, rows*inner)), b: mat.NewDense(inner, columns, uniform(random, inner*columns))}
	var c mat.Dense
	c.Mul(p.a, p.b)
	must.OK(t, p.check(c.RawMatrix().Data))
	for _, at := range []int{0, columns - 1, (rows - 1) * columns, rows*columns - 1} {
		for _, fault := range []float64{1e-13, math.NaN()} {
			spoilt := mat.DenseCopyOf(&c).RawMatrix().Data
			if spoilt[at] += fault; p.check(spoilt) == nil {
				t.Errorf("adding %v to value %d passes", fault, at)
			}
		}
	}
}

func TestReportEndsWithTheSpeedups(t *testing.T) {
	r := report{CopyRate: 1, Results: []result{{provided: &provided{Speedup: 8}}, {Name: "heat"}, {provided: &provided{Speedup: 0.5}}}}
	r.Speedups = speedupsOf(r.Results)
	if !strings.HasSuffix(r.String(), "2.000 times the speed of cuBLAS in the geometric mean, and 0.500 at least\n") {
		t.Error(r)
	}
}
