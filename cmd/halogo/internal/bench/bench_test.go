package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

func init() { measure.Hurry() }

func TestOverlapPassesItsValueChecks(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		results := must.Get(overlap(job, 12))
		transport, _ := job.World.Transport()
		if len(results) != 3 || !strings.Contains(results[0].Case, string(transport)) || !strings.Contains(results[2].Case, "no exchange") {
			t.Errorf("the results are %+v", results)
		}
	})
}

func TestScalingTakesEverMoreRanks(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		results := must.Get(scaling(&bind.Job{World: world}, 8))
		for i, want := range []string{"8^3 float32, order 8, 1 rank, an efficiency of 100.0%", "16x8x8 float32, order 8, 2 ranks", "24x8x8"} {
			if world.Rank() == 0 && (len(results) != 3 || !strings.HasPrefix(results[i].Case, want)) {
				t.Fatalf("the results are %+v; want three, and %q at %d", results, want, i)
			}
		}
	})
}

func TestBenchmarksPassTheirValueChecks(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for name, cases := range map[string]int{
			"matvec": 3, "matvec-symmetric": 1, "matvec-kronecker": 1, "cg-small": 1,
			"heat": 2, "heat-steps": 1, "heat-residual": 1, "heat-walls": 1, "heat-conditions": 2,
			"elastic": 1, "density": 1, "tti": 1, "wave16": 1, "lbm": 2, "stokes": 1, "gradient": 2,
		} {
			if results := must.Get(benchmarks[name].run(job, 8)); len(results) != cases || !strings.HasPrefix(results[0].Case, "8^3") {
				t.Errorf("%s gives %+v", name, results)
			}
		}
		if results := must.Get(particles(job, 8)); !strings.HasPrefix(results[0].Case, "24414 particles") {
			t.Errorf("particles gives %+v", results)
		}
	})
}

// hypre's CG with PFMG takes 13, 16 and 21 iterations at this size.
func TestMultigridTakesFewerIterationsThanHypre(t *testing.T) {
	results := must.Get(multigrid(testjob.CPU(t), 32))
	for i, most := range []int{8, 11, 13} {
		if r := results[i]; r.Iterations > most || !(r.Residual <= 1e-8) {
			t.Errorf("%s takes %d iterations to a residual of %g, want at most %d", r.Name, r.Iterations, r.Residual, most)
		}
	}
}

// BenchmarkMultigrid goes beyond the size of halogo bench. The last size has ten times the points of the one before.
func BenchmarkMultigrid(b *testing.B) {
	for _, n := range []int{32, 64, 128, 238, 512} {
		for _, c := range conductivities {
			b.Run(fmt.Sprintf("%d/%s", n, c.name), func(b *testing.B) {
				runs := must.Get(solveConduction(testjob.GPU(b), n, c.formula))
				last := runs[len(runs)-1]
				b.ReportMetric(last.seconds*1e9, "ns/op")
				b.ReportMetric(float64(last.iterations), "iterations")
				b.ReportMetric(float64(last.held)/1e9, "GB")
			})
		}
	}
}

func TestPoissonsTransfersAndIterationsDoNotGrow(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		large, small := must.Get(solvePoisson(job, 6)), must.Get(solvePoisson(job, 3))
		if large.iterations > small.iterations+2 || large.Transfers > small.Transfers || (small.Transfers > 0) != (job.Device != nil) {
			t.Errorf("6^3 cells give %+v, and 3^3 give %+v", large, small)
		}
	})
}

func TestCheckpointBenchmarkLeavesNoFile(t *testing.T) {
	if lack := lacksHDF5(nil); lack != "" {
		testenv.Missing(t, testenv.HDF5, lack)
	}
	t.Chdir(t.TempDir())
	if results := must.Get(saves(testjob.GPU(t), 8)); len(results) != 2 || results[1].Baseline == "" || len(must.Get(os.ReadDir("."))) != 0 {
		t.Errorf("the results are %+v, and the folder holds %v", results, must.Get(os.ReadDir(".")))
	}
}
