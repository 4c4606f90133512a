package fd_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// pace is a way to take steps: by Repeat, or each by its own launches.
type pace func(s *fd.Step, n int) error

// replayEqualsEager runs a story at both paces, compares the bits of what it returns, and returns the number of replays.
func replayEqualsEager(t *testing.T, job *bind.Job, story func(pace) []float32) int64 {
	t.Helper()
	start := job.Device.Counters().Replays
	want := story(fd.Eagerly)
	if n := job.Device.Counters().Replays - start; n != 0 {
		t.Fatalf("the reference took %d replays", n)
	}
	got := story((*fd.Step).Repeat)
	if !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }) {
		t.Errorf("replays give\n%v, and eager steps\n%v", got, want)
	}
	if slices.Max(want) == 0 || !(slices.Max(want) < math.MaxFloat32) {
		t.Errorf("the values reach %v, which tells nothing", slices.Max(want))
	}
	return job.Device.Counters().Replays - start
}

func valuesOf(fields ...*stencil.Field[float32]) (all []float32) {
	for _, f := range fields {
		all = append(all, must.Get(f.Gather(f.Grid().Bounds()))...)
	}
	return all
}

var pond = global{shape: []int{7, 6}, edges: map[int][2]stencil.Edge{1: {stencil.AntiMirror, stencil.Zero}}}.like(scrambled(5))

const (
	heatText = "next(u) = u + 0.125*laplace(u, 2)"
	waveText = "next(u) = 2*u - prev(u) + 0.125*laplace(u, 2)"
)

func TestReplayOfBatches(t *testing.T) {
	job := testjob.GPU(t)
	for _, text := range []string{heatText, "next(u) = 0.5*u + 0.25*at(prev(u), 1, 0)"} { // two levels rotate, or three
		replays := replayEqualsEager(t, job, func(do pace) []float32 {
			u := field[float32](t, pond.grid(t, job), pond)
			step := must.Get(fd.Compile(u.Grid(), text, fd.Names{"u": u}))
			must.OK(t, do(step, 48), do(step, 1), do(step, 36))
			return valuesOf(u, u.Prev())
		})
		if replays < 4 || replays > 5 { // the first batch on each set of arrays is eager, and may allocate a level
			t.Errorf("%s: %d replays, want 4 or 5 batches, and no graph of a step with so few launches", text, replays)
		}
	}
}

func TestReplayOfAShot(t *testing.T) {
	job := testjob.GPU(t)
	replays := replayEqualsEager(t, job, func(do pace) []float32 {
		u := field[float32](t, pond.grid(t, job), pond)
		var positions [][]float64
		for i := range 130 { // more than one launch takes
			positions = append(positions, []float64{float64(i) / 22, float64(i%9) / 2})
		}
		clock := fd.Clock{Dt: 0.25, Step: 7}
		sources := must.Get(fd.NewSources(u, nil, positions...))
		before, after := must.Get(fd.NewReceivers(u, positions[3:6]...)), must.Get(fd.NewReceivers(u, positions[3:6]...))
		step := must.Get(fd.Compile(u.Grid(), waveText, fd.Names{"u": u}, fd.WithClock(&clock), fd.Record(before, 5),
			fd.Inject(sources, func(a []float32) { a[clock.Step%130], a[129] = 1, float32(math.Sin(clock.Time())) }), fd.Record(after, 1)))
		must.OK(t, do(step, 15), after.Record(), do(step, 252)) // more rows than a block has
		return slices.Concat(must.Get(after.Arrived()), must.Get(after.Traces()), must.Get(before.Traces()), valuesOf(u))
	})
	if replays != 21 {
		t.Errorf("%d replays, want 20 batches and a single step", replays)
	}
}

func TestReplayOfSumsAndChangingNumbers(t *testing.T) {
	job := testjob.GPU(t)
	replays := replayEqualsEager(t, job, func(do pace) []float32 {
		grid := pond.grid(t, job)
		u, v, s := field[float32](t, grid, pond), field[float32](t, grid, pond), must.Get(stencil.NewScalar[float32](grid))
		gain, clock := 0.0, fd.Clock{Dt: 0.125, Backward: true}
		step := must.Get(fd.Compile(grid, "next(u) = 0.5*at(u, 1, 0) + gain*t + 0.01*s\nv = 0.5*v + at(next(u), 0, 1)\ns = sum(0.1*v)",
			fd.Names{"u": u, "v": v, "s": s, "gain": &gain}, fd.WithClock(&clock)))
		for _, n := range []int{13, 1, 1, 1, 24} {
			gain--
			must.OK(t, do(step, n))
		}
		return append(valuesOf(u, v), must.Get(s.Value()), float32(clock.Step))
	})
	if replays != 4 {
		t.Errorf("%d replays, want 2 batches and 2 single steps", replays)
	}
}

func TestReplayNoticesWhatOutdatesAGraph(t *testing.T) {
	job := testjob.GPU(t)
	type fields struct{ u, scale *stencil.Field[float32] }
	compile := func(f *stencil.Field[float32], text string) *fd.Step {
		return must.Get(fd.Compile(f.Grid(), text, fd.Names{"u": f}))
	}
	const deeper = "next(u) = at(u, 2, 0)"
	scribble := func(f *stencil.Field[float32]) error {
		return f.WriteLocal(stencil.Box{Lo: []int{-1, 2}, Hi: []int{0, 3}}, []float32{9})
	}
	for name, c := range map[string]struct {
		change  func(fields) error
		replays int64 // of 6 batches, of which the first is eager in any case
	}{
		"deeper ghosts":            {func(f fields) error { return compile(f.u, deeper).Close() }, 4},
		"a scale laid out anew":    {func(f fields) error { return compile(f.scale, deeper).Close() }, 4},
		"written ghosts":           {func(f fields) error { return scribble(f.u) }, 3},
		"written previous ghosts":  {func(f fields) error { return scribble(f.u.Prev()) }, 3},
		"levels that others moved": {func(f fields) error { return compile(f.u, heatText).Run() }, 4},
		"a join": {func(f fields) error {
			return stencil.Join(stencil.Face[float32]{Field: f.u}, stencil.Face[float32]{Field: f.u, High: true}, stencil.Orientation{})
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			plain := global{shape: pond.shape}.like(scrambled(6))
			replays := replayEqualsEager(t, job, func(do pace) []float32 {
				grid := plain.grid(t, job)
				f := fields{field[float32](t, grid, plain), field[float32](t, grid, plain)}
				source := must.Get(fd.NewSources(f.u, f.scale, []float64{2, 2.5}))
				step := must.Get(fd.Compile(grid, waveText, fd.Names{"u": f.u}, fd.Inject(source, func(a []float32) { a[0] = 1 })))
				must.OK(t, do(step, 24), c.change(f), do(step, 48))
				return valuesOf(f.u, f.u.Prev())
			})
			if replays != c.replays {
				t.Errorf("%d replays, want %d", replays, c.replays)
			}
		})
	}
}

func TestReplayRefusesWhatIsClosed(t *testing.T) {
	job := testjob.GPU(t)
	for closed := range 4 {
		grid := pond.grid(t, job)
		u, scale := field[float32](t, grid, pond), field[float32](t, grid, pond)
		sources, receivers := must.Get(fd.NewSources(u, scale, []float64{1, 1})), must.Get(fd.NewReceivers(u, []float64{1, 1}))
		step := must.Get(fd.Compile(grid, waveText, fd.Names{"u": u}, fd.Inject(sources, func([]float32) {}), fd.Record(receivers, 1)))
		must.OK(t, step.Repeat(13), []func() error{u.Close, scale.Close, sources.Close, receivers.Close}[closed]())
		if err := step.Repeat(12); !errors.Is(err, cuda.ErrClosed) {
			t.Errorf("case %d: got %v, want ErrClosed", closed, err)
		}
	}
}

func TestEagerShotAllocatesNothing(t *testing.T) {
	u := field[float32](t, pond.grid(t, testjob.GPU(t)), pond)
	sources, receivers := must.Get(fd.NewSources(u, nil, []float64{1, 1})), must.Get(fd.NewReceivers(u, []float64{1, 1}))
	step := must.Get(fd.Compile(u.Grid(), waveText, fd.Names{"u": u}, fd.Inject(sources, func(a []float32) { a[0] = 1 }), fd.Record(receivers, 1)))
	var err error
	if n := testing.AllocsPerRun(20, func() { err = errors.Join(err, fd.Eagerly(step, 1), sources.Add(1)) }); n != 0 || err != nil {
		t.Errorf("a step takes %v allocations, with the error %v", n, err)
	}
}
