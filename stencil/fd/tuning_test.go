package fd_test

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// The first stage reads what it writes, and is tuned by Compile. The second does not, and waits for the first Run.
func TestTuningChangesNoBitAndIsRemembered(t *testing.T) {
	job := testjob.GPU(t)
	t.Setenv(cache.Env, t.TempDir())
	g := global{shape: []int{5, 7}}
	run := func(tune string) (results []float32, compiling, running int64) {
		t.Setenv("HALOGO_TUNE", tune)
		grid, before := g.grid(t, job), []global{g.like(scrambled(1)), g.like(scrambled(2)), g.like(scrambled(3))}
		u, v := field[float32](t, grid, before[0]), field[float32](t, grid, before[1])
		fill(t, v.Prev(), before[2])
		start := job.Device.Counters().Launches
		step := must.Get(fd.Compile(grid, "u += 0.1*at(v, 1, 0); next(v)[box] = at(u, 0, 1)/3",
			fd.Names{"u": u, "v": v, "box": stencil.Box{Lo: []int{1, 1}, Hi: []int{4, 6}}}))
		compiling = job.Device.Counters().Launches - start
		levels := []*stencil.Field[float32]{u, v, v.Prev()}
		for i, f := range levels {
			agreeField(t, job, "after Compile", f, before[i], 0)
		}
		start = job.Device.Counters().Launches
		must.OK(t, step.Run())
		running = job.Device.Counters().Launches - start
		for _, f := range levels {
			results = append(results, must.Get(f.Gather(grid.Bounds()))...)
		}
		return results, compiling, running
	}
	want, plainCompile, plainRun := run("0") // Compile's launches copy the fields to layouts with ghosts
	got, compiling, running := run("always")
	sameBits(t, "while tuning", got, want)
	if compiling <= plainCompile || running <= plainRun {
		t.Errorf("tuning took %d and %d launches, no more than the %d and %d without", compiling, running, plainCompile, plainRun)
	}
	got, compiling, running = run("always")
	sameBits(t, "after tuning", got, want)
	if compiling != plainCompile || running != plainRun {
		t.Errorf("what was tuned took %d and %d launches, want %d and %d", compiling, running, plainCompile, plainRun)
	}
}

func TestChangingNumberCompilesNothing(t *testing.T) {
	job, dir := testjob.GPU(t), t.TempDir()
	t.Setenv(cache.Env, dir)
	cached := func() (n int) {
		must.OK(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				n++
			}
			return err
		}))
		return n
	}
	g, k := global{shape: []int{5}}, 1.0
	grid := g.grid(t, job)
	u := field[float64](t, grid, g)
	step := must.Get(fd.Compile(grid, "u += k*t", fd.Names{"u": u, "k": &k}, fd.WithClock(&fd.Clock{Start: 1, Dt: 1})))
	before := cached()
	for range 3 {
		must.OK(t, step.Run())
		k *= 10
	}
	if after := cached(); before == 0 || after != before {
		t.Errorf("the cache had %d files after Compile, and has %d now", before, after)
	}
	agreeField(t, job, "u", u, g.like(func([]int) float64 { return 321 }), 0)
}
