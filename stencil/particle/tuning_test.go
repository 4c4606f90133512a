package particle_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
)

// The push changes what it reads, so each run that tuning left in place would show.
func TestTuningAPushChangesNoValue(t *testing.T) {
	if !testenv.Isolated(t, "HALOGO_TUNE=always", cache.Env+"="+t.TempDir()) {
		return
	}
	const n, steps = 4100, 3
	job := testjob.GPU(t)
	set := must.Get(particle.New(optest.Grid(t, job, []int{4}, stencil.Periodic(0)), particle.Scalars("age")))
	choices := func() int { return len(must.Get(filepath.Glob(filepath.Join(os.Getenv(cache.Env), "tuning", "*")))) }
	must.OK(t, set.Insert(map[string][]float64{"s": make([]float64, n)}))
	for step := range steps {
		must.OK(t, set.Push("age += 1 + id", nil))
		if got, want := choices(), min(step, 1); got != want {
			t.Errorf("after %d pushes, tuning has made %d choices, want %d", step+1, got, want)
		}
	}
	want := make([]float64, n)
	for id := range want {
		want[id] = float64(steps * (1 + id))
	}
	near(t, "the ages", must.Get(set.Evaluate("age", nil)), want, 0)
}
