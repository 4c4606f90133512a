package particle_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
	"github.com/halogo/halogo/stencil/spline"
)

type check struct {
	name string
	run  func(*testing.T, *bind.Job)
}

func runChecks(t *testing.T, checks ...check) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range testjob.Share(job, checks) {
			if !t.Run(c.name, func(t *testing.T) { c.run(t, job) }) && job.World.Size() > 1 {
				return // the other ranks may no longer be in step
			}
		}
	}, 3)
}

// alone returns a job of this rank alone, on the CPU.
func alone(t *testing.T, job *bind.Job) *bind.Job {
	world := must.Get(job.World.Split(job.World.Rank(), 0))
	t.Cleanup(func() { must.OK(t, world.Close()) })
	return &bind.Job{World: world}
}

// everywhere returns the ranks' lists, one after another.
func everywhere(t *testing.T, job *bind.Job, own []float64) []float64 {
	counts := make([]int, job.World.Size())
	must.OK(t, mpi.Allgather(job.World, counts, []int{len(own)}))
	total := 0
	for _, n := range counts {
		total += n
	}
	all := make([]float64, total)
	must.OK(t, mpi.Allgatherv(job.World, all, counts, own))
	return all
}

// byID returns a formula at all ranks' particles, by rising id.
func byID(t *testing.T, job *bind.Job, set *particle.Set, formula string, names particle.Names) []float64 {
	t.Helper()
	ids := everywhere(t, job, must.Get(set.Evaluate("id", nil)))
	values := everywhere(t, job, must.Get(set.Evaluate(formula, names)))
	if len(ids) != set.Len() {
		t.Fatalf("the ranks have %d particles, and Len is %d", len(ids), set.Len())
	}
	var rows [][]float64
	for i, id := range ids {
		width := len(values) / len(ids)
		rows = append(rows, append([]float64{id}, values[i*width:][:width]...))
	}
	slices.SortFunc(rows, func(a, b []float64) int { return cmp.Compare(a[0], b[0]) })
	var sorted []float64
	for _, row := range rows {
		sorted = append(sorted, row[1:]...)
	}
	return sorted
}

// insert adds particles from the last rank, so that all others get theirs by message.
func insert(t *testing.T, job *bind.Job, set *particle.Set, lists map[string][]float64) {
	t.Helper()
	if job.World.Rank() != job.World.Size()-1 {
		lists = nil
	}
	must.OK(t, set.Insert(lists))
}

// fractions returns random numbers from 0 to 1.
func fractions(n int, seed uint64) []float64 {
	numbers := optest.Numbers[float64](n, seed)
	for i, x := range numbers {
		numbers[i] = math.Abs(x)
	}
	return numbers
}

func field(t *testing.T, grid *stencil.Grid, value func(p []int) float64, options ...stencil.FieldOption) *stencil.Field[float64] {
	f := must.Get(stencil.NewField[float64](grid, options...))
	if value != nil {
		must.OK(t, f.Fill(value))
	}
	return f
}

func newDomain(t *testing.T, job *bind.Job, bases ...*spline.Basis) *spline.Domain {
	d := must.Get(spline.NewDomain(job, bases))
	t.Cleanup(func() { must.OK(t, d.Close()) })
	return d
}

func randomFunction(t *testing.T, space *spline.Space, seed uint64) *spline.Function {
	block, _ := optest.Random[float64](t, space.Grids(), seed)
	return &spline.Function{Space: space, Block: block}
}

// near compares to a tolerance times the largest of the wanted values.
func near(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Errorf("%s: there are %d values, want %d", what, len(got), len(want))
		return
	}
	size := 0.0
	for _, x := range want {
		size = max(size, math.Abs(x))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*size) {
			t.Errorf("%s: value %d is %v, want %v", what, i, got[i], want[i])
			return
		}
	}
}
