package fd_test

import (
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func TestPlayAndMove(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		t.Run("Play", func(t *testing.T) { playEqualsInject(t, job) })
		t.Run("Move", func(t *testing.T) { movesEqualNewPoints(t, job) })
	}, 3)
}

func sameValues(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if !slices.Equal(got, want) || len(want) > 0 && slices.Max(want) == 0 {
		t.Errorf("%s: got\n%v, want\n%v, which must not be all zeros", what, got, want)
	}
}

// scatter returns positions in the pond.
func scatter(n int) (positions [][]float64) {
	for i := range n {
		positions = append(positions, []float64{6 * scrambled(1)([]int{i}), 5 * scrambled(2)([]int{i})})
	}
	return positions
}

func playEqualsInject(t *testing.T, job *bind.Job) {
	const count = 130 // more than a launch of Inject takes
	grid := pond.grid(t, job)
	u, v, scale := field[float32](t, grid, pond), field[float32](t, grid, pond), field[float32](t, grid, pond)
	var clocks [2]fd.Clock
	rows := map[int][]float32{} // by step
	played := must.Get(fd.NewSources(u, scale, scatter(count)...))
	injected := must.Get(fd.NewSources(v, scale, scatter(count)...))
	play := must.Get(fd.Compile(grid, waveText, fd.Names{"u": u}, fd.WithClock(&clocks[0]), fd.Play(played)))
	inject := must.Get(fd.Compile(grid, waveText, fd.Names{"u": v}, fd.WithClock(&clocks[1]),
		fd.Inject(injected, func(a []float32) { copy(a, rows[clocks[1].Step]) })))
	for n, c := range []struct {
		clock              fd.Clock
		rows, first, every int
	}{{fd.Clock{}, 30, 1, 1}, {fd.Clock{Step: 31, Backward: true}, 30, 1, 1}, {fd.Clock{Step: -9}, 7, -2, 3}} {
		clear(rows)
		var table []float32
		for row := range c.rows {
			for i := range count {
				table = append(table, float32(scrambled(n)([]int{row, i})))
			}
			rows[c.first+row*c.every] = table[row*count:]
		}
		if job.World.Rank() != 0 {
			table = nil
		}
		clocks = [2]fd.Clock{c.clock, c.clock}
		must.OK(t, played.Load(table, c.first, c.every), play.Repeat(37), inject.Repeat(37))
		sameValues(t, "the field", valuesOf(u), valuesOf(v))
	}
}

func TestPlayTakesOneLaunchAndNoUpload(t *testing.T) {
	const count, steps = 100_000, 3
	job := testjob.GPU(t)
	u := field[float32](t, pond.grid(t, job), global{shape: pond.shape})
	sources := must.Get(fd.NewSources(u, nil, slices.Repeat([][]float64{{2, 3}}, count)...))
	step := must.Get(fd.Compile(u.Grid(), "u = u + 1", fd.Names{"u": u}, fd.Play(sources)))
	must.OK(t, sources.Load(slices.Repeat([]float32{1}, count*(steps+1)), 1, 1), step.Run())
	before := job.Device.Counters()
	must.OK(t, step.Repeat(steps))
	if after := job.Device.Counters(); after.Uploads != before.Uploads || after.Launches-before.Launches != 2*steps {
		t.Errorf("the steps took the counters from %+v to %+v", before, after)
	}
	if got, want := slices.Max(valuesOf(u)), float32((steps+1)*(count+1)); got != want {
		t.Errorf("the point has %v, want %v", got, want)
	}
}

// voyage sets positions that start together on a point, part, and cross all ranks.
func voyage(step int, positions [][]float64) {
	for i, p := range positions {
		phase := float64(step*(i+1)) / 23
		p[0], p[1] = 3-3*math.Cos(phase), 1+2*math.Sin(phase)*math.Sin(phase)
	}
}

func voyagers(step int) [][]float64 {
	positions := [][]float64{{0, 0}, {0, 0}, {0, 0}}
	voyage(step, positions)
	return positions
}

// movesEqualNewPoints has a reference that makes new sources and receivers for each step.
func movesEqualNewPoints(t *testing.T, job *bind.Job) {
	const steps = 74
	grid, w := pond.grid(t, job), fd.Weighting{Sinc: 2}
	amplitudes := []float32{1, -2, 3}
	reference := func(leg func(step int) int) (values []float32) {
		u := field[float32](t, grid, pond)
		step := must.Get(fd.Compile(grid, waveText, fd.Names{"u": u}))
		for n := 1; n <= steps; n++ {
			s := must.Get(fd.NewSourcesWith(w, u, nil, voyagers(leg(n))...))
			r := must.Get(fd.NewReceiversWith(w, u, voyagers(2*leg(n))...))
			must.OK(t, step.Run(), r.Record(), s.Add(amplitudes...), s.Add(amplitudes...))
			values = append(values, must.Get(r.Traces())...)
			must.OK(t, s.Close(), r.Close())
		}
		return append(values, valuesOf(u)...)
	}
	type shot struct {
		*fd.Sources[float32]
		receivers *fd.Receivers[float32]
		clock     fd.Clock
	}
	run := func(towed bool, during func(*shot), drive func(*shot, *fd.Step)) []float32 {
		u := field[float32](t, grid, pond)
		s := &shot{Sources: must.Get(fd.NewSourcesWith(w, u, nil, voyagers(0)...))}
		s.receivers = must.Get(fd.NewReceiversWith(w, u, voyagers(0)...))
		must.OK(t, s.Load(slices.Repeat(amplitudes, steps), 1, 1))
		options := []fd.Option{
			fd.WithClock(&s.clock), fd.Record(s.receivers, 1), fd.Play(s.Sources),
			fd.Inject(s.Sources, func(a []float32) { copy(a, amplitudes); during(s) }),
		}
		if towed {
			options = append(options, fd.Tow(s.Sources, func(p [][]float64) { voyage(s.clock.Step, p) }),
				fd.Tow(s.receivers, func(p [][]float64) { voyage(2*s.clock.Step, p) }))
		}
		drive(s, must.Get(fd.Compile(grid, waveText, fd.Names{"u": u}, options...)))
		return slices.Concat(must.Get(s.receivers.Arrived()), must.Get(s.receivers.Traces()), valuesOf(u))
	}
	idle := func(*shot) {}
	atOnce := func(_ *shot, step *fd.Step) { must.OK(t, step.Repeat(steps)) }

	want := reference(func(step int) int { return step })
	sameValues(t, "towed in Repeat", run(true, idle, atOnce), want)
	sameValues(t, "towed in Run", run(true, idle, func(_ *shot, step *fd.Step) {
		for range steps {
			must.OK(t, step.Run())
		}
	}), want)

	want = reference(func(step int) int { return (step - 1) / 37 * 30 })
	sameValues(t, "moved between runs", run(false, idle, func(s *shot, step *fd.Step) {
		must.OK(t, step.Repeat(37), s.Move(voyagers(30)...), s.receivers.Move(voyagers(60)...), step.Repeat(37))
	}), want)
	sameValues(t, "receivers moved by a step's function", run(false, func(s *shot) {
		if s.clock.Step == 37 {
			must.OK(t, s.receivers.Move(voyagers(60)...))
		}
	}, func(s *shot, step *fd.Step) {
		must.OK(t, step.Repeat(37), s.Move(voyagers(30)...), step.Repeat(37))
	}), want)
}

func TestReplayOfTowedPoints(t *testing.T) {
	job := testjob.GPU(t)
	replays := replayEqualsEager(t, job, func(do pace) []float32 {
		u := field[float32](t, pond.grid(t, job), pond)
		sources := must.Get(fd.NewSources(u, nil, scatter(2)...))
		receivers := must.Get(fd.NewReceivers(u, scatter(3)...))
		drift := func(positions [][]float64) {
			for _, p := range positions {
				p[0], p[1] = math.Mod(p[0]+0.37, 6), 2.5
			}
		}
		step := must.Get(fd.Compile(u.Grid(), waveText, fd.Names{"u": u},
			fd.Tow(sources, drift), fd.Tow(receivers, drift),
			fd.Inject(sources, func(a []float32) { a[0], a[1] = 1, 2 }), fd.Record(receivers, 1)))
		must.OK(t, do(step, 72), sources.Add(3, 4), receivers.Record(), do(step, 12))
		return append(must.Get(receivers.Traces()), valuesOf(u)...)
	})
	if replays < 5 {
		t.Errorf("%d replays of 7 batches, want all but the first one or two", replays)
	}
}

// The last row of the tape's block is reserved when the function has the earlier steps done.
func TestInterruptionAtTheEndOfABlock(t *testing.T) {
	job := testjob.GPU(t)
	replayEqualsEager(t, job, func(do pace) []float32 {
		u, clock := field[float32](t, pond.grid(t, job), pond), fd.Clock{}
		receivers := must.Get(fd.NewReceivers(u, []float64{1, 1}))
		look := fd.Inject(must.Get(fd.NewSources(u, nil, []float64{2, 2})), func(a []float32) {
			if clock.Step == 256 {
				a[0] = valuesOf(u)[8]
			}
		})
		step := must.Get(fd.Compile(u.Grid(), waveText, fd.Names{"u": u}, fd.WithClock(&clock),
			fd.Record(receivers, 1), look))
		must.OK(t, do(step, 4), do(step, 264))
		return must.Get(receivers.Traces())
	})
}

func TestTowStopsAtTheEdgeAsRunWould(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		g := global{shape: []int{4}}
		u := field[float32](t, g.grid(t, job), g)
		sources := must.Get(fd.NewSources(u, nil, []float64{0}))
		step := must.Get(fd.Compile(u.Grid(), "u = u + 1", fd.Names{"u": u},
			fd.Inject(sources, func(a []float32) { a[0] = 10 }), fd.Tow(sources, func(p [][]float64) { p[0][0]++ })))
		must.Say(t, step.Repeat(24), "[4] is outside the grid")
		agree(t, job, "the field", valuesOf(u), []float64{4, 14, 14, 14}, 0)
	})
}

func TestPlayAndMovesAreChecked(t *testing.T) {
	g, at := global{shape: []int{4}}, []float64{1}
	u := field[float32](t, g.grid(t, testjob.CPU(t)), g)
	sources, receivers := must.Get(fd.NewSources(u, nil, at, at)), must.Get(fd.NewReceivers(u, at))
	compile := func(options ...fd.Option) (*fd.Step, error) {
		return fd.Compile(u.Grid(), "u = u", fd.Names{"u": u}, options...)
	}
	stay := func([][]float64) {}
	must.Say(t, must.Err(compile(fd.Play[float32](nil))), "nil")
	must.Say(t, must.Err(compile(fd.Tow(nil, stay))), "nil")
	must.Say(t, must.Err(compile(fd.Tow((*fd.Sources[float32])(nil), stay))), "nil")
	must.Say(t, must.Err(compile(fd.Tow(sources, nil))), "nil")
	must.Say(t, must.Err(compile(fd.Tow(receivers, stay), fd.Tow(receivers, stay))), "towed twice")
	must.Say(t, must.Get(compile(fd.Play(sources))).Run(), "no amplitudes", "Load")
	must.Say(t, sources.Load(make([]float32, 3), 1, 1), "whole rows for 2 sources")
	must.Say(t, sources.Load(nil, 1, 1), "whole rows")
	must.Say(t, sources.Load(make([]float32, 2), 1, 0), "0 steps apart")
	must.Say(t, receivers.Move(at, at), "2 positions cannot replace 1")
	must.Say(t, sources.Move([]float64{2}, []float64{9}), "outside the grid")
	must.OK(t, stencil.SetAll(u, 0), sources.Add(1, 2))
	sameValues(t, "after a refused move", valuesOf(u), []float32{0, 3, 0, 0})
}
