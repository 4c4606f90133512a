package fd_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func TestPointsOnEveryBackEnd(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		_ = t.Run("Actions", func(t *testing.T) { actions(t, job) }) && t.Run("Staggered", func(t *testing.T) { staggeredPoints(t, job) })
	}, 4)
}

// actions has a field that counts: a step adds 1, and then the source adds the clock's step.
func actions(t *testing.T, job *bind.Job) {
	g := global{shape: []int{4, 4}}
	u, at := field[float32](t, g.grid(t, job), g), []float64{3, 2}
	source := must.Get(fd.NewSources(u, nil, at))
	before, after, unclocked := must.Get(fd.NewReceivers(u, at)), must.Get(fd.NewReceivers(u, at)), must.Get(fd.NewReceivers(u, at))
	clock := fd.Clock{Step: 4}
	step := must.Get(fd.Compile(u.Grid(), "u = u + 1", fd.Names{"u": u}, fd.WithClock(&clock),
		fd.Record(before, 3), fd.Inject(source, func(a []float32) { a[0] += float32(clock.Step) }), fd.Record(after, 1)))
	const steps = 530
	var wantBefore, wantAfter []float64
	sum := 0.0
	for n := 5; n < 5+steps; n++ {
		if sum++; n%3 == 0 {
			wantBefore = append(wantBefore, sum)
		}
		sum += float64(n)
		wantAfter = append(wantAfter, sum)
	}
	must.OK(t, step.Repeat(steps))
	early := must.Get(after.Arrived())
	spare := make([]float32, 0, steps)
	after.Reuse(spare)
	late := must.Get(after.Traces())
	agree(t, job, "the samples after the source", slices.Concat(early, late), wantAfter, 0)
	if job.World.Size() == 1 && &late[0] != &spare[:1][0] {
		t.Error("the later rows are not in the memory that was given back")
	}
	agree(t, job, "the samples before it", must.Get(before.Traces()), wantBefore, 0)
	if job.World.Rank() == 0 && (len(early) == 0 || len(early) == steps) {
		t.Errorf("%d rows of %d had arrived", len(early), steps)
	}

	step = must.Get(fd.Compile(u.Grid(), "u = u + 1", fd.Names{"u": u}, fd.Record(unclocked, 4)))
	must.OK(t, step.Repeat(3), step.Repeat(6))
	agree(t, job, "the samples without a clock", must.Get(unclocked.Traces()), []float64{sum + 4, sum + 8}, 0)
}

func TestActionsAreChecked(t *testing.T) {
	job, g, at := testjob.CPU(t), global{shape: []int{4}}, []float64{1}
	grid := g.grid(t, job)
	u, double, elsewhere := field[float32](t, grid, g), field[float64](t, grid, g), field[float32](t, g.grid(t, job), g)
	receivers, closed := must.Get(fd.NewReceivers(u, at)), must.Get(fd.NewReceivers(u, at))
	must.OK(t, closed.Close())
	for phrase, options := range map[string][]fd.Option{
		"are nil":         {fd.Inject(must.Get(fd.NewSources(u, nil, at)), nil)},
		"Record are nil":  {fd.Record[float32](nil, 1)},
		"every 0 steps":   {fd.Record(receivers, 0)},
		"twice":           {fd.Record(receivers, 1), fd.Record(receivers, 2)},
		"after Close":     {fd.Record(closed, 1)},
		"type, float32":   {fd.Inject(must.Get(fd.NewSources(double, nil, at)), func([]float64) {})},
		"on another grid": {fd.Record(must.Get(fd.NewReceivers(elsewhere, at)), 1)},
	} {
		if _, err := fd.Compile(grid, "u = u + 1", fd.Names{"u": u}, options...); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}

func TestReceiversTransferOnlyWhatTheyMay(t *testing.T) {
	job, g := testjob.GPU(t), global{shape: []int{4, 4}}
	for _, options := range [][]stencil.GridOption{nil, {stencil.NoImplicitTransfers()}} {
		u := field[float32](t, g.grid(t, job, options...), g)
		receivers := must.Get(fd.NewReceivers(u, []float64{1, 1}, []float64{2.5, 0}))
		step := must.Get(fd.Compile(u.Grid(), "u = u + 1", fd.Names{"u": u}, fd.Record(receivers, 1)))
		var want []float64
		for n := range 530 {
			want = append(want, float64(n+1), float64(n+1))
		}
		start := job.Device.Counters()
		must.OK(t, step.Repeat(len(want)/2))
		stepped := job.Device.Counters()
		early := must.Get(receivers.Arrived())
		if now := job.Device.Counters(); now != stepped {
			t.Errorf("Arrived took the counters from %+v to %+v", stepped, now)
		}
		if moved := stepped.Downloads > start.Downloads; stepped.Uploads != start.Uploads || moved != (options == nil) || moved != (len(early) > 0) {
			t.Errorf("with %d options, %d samples arrived, and the counters went from %+v to %+v", len(options), len(early), start, stepped)
		}
		agree(t, job, "the traces", append(early, must.Get(receivers.Traces())...), want, 0)
	}
}
