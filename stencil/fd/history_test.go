package fd_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func TestHistory(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		ok := true // after a failure the other ranks are no longer in step
		run := func(name string, f func(*testing.T)) { ok = ok && t.Run(name, f) }
		for _, p := range []fd.Placement{fd.Resident, fd.Streamed} {
			run("DevitoSaved/"+string(p), func(t *testing.T) { devitoSaved(t, job, p) })
			run("DevitoCorrelation/"+string(p), func(t *testing.T) { devitoCorrelation(t, job, p) })
			run("AnyOrder/"+string(p), func(t *testing.T) { historyInAnyOrder(t, job, p) })
		}
		run("Placement", func(t *testing.T) { historyPlacement(t, job) })
		run("Misuse", func(t *testing.T) { historyMisuse(t, job) })
		run("TransfersOff", func(t *testing.T) { historyWithTransfersOff(t, job) })
	}, 4)
}

func blankField(grid *stencil.Grid) *stencil.Field[float32] {
	return must.Get(stencil.NewField[float32](grid))
}

// countingHistory returns a history whose i-th frame is i everywhere, and the field that it saves.
func countingHistory(t *testing.T, grid *stencil.Grid, frames, every int, options ...fd.HistoryOption) (*fd.History[float32], *stencil.Field[float32]) {
	t.Helper()
	u := blankField(grid)
	h := must.Get(fd.NewHistory(u, frames*every, append(options, fd.SaveEvery(every))...))
	for step := range frames * every {
		must.OK(t, stencil.SetAll(u, float32(step)/float32(every)), h.Save(step))
	}
	return h, u
}

func wantEverywhere(t *testing.T, what string, f *stencil.Field[float32], want float32) {
	t.Helper()
	values := make([]float32, f.Grid().Owned().Len())
	must.OK(t, f.ReadLocal(f.Grid().Owned(), values))
	if i := slices.IndexFunc(values, func(v float32) bool { return v != want }); i >= 0 {
		t.Errorf("%s: point %d is %v, want %v", what, i, values[i], want)
	}
}

func wantPlacement(t *testing.T, job *bind.Job, h *fd.History[float32], want fd.Placement) {
	t.Helper()
	if job.Device == nil {
		want = fd.Resident
	}
	if got, reason := h.Placement(); got != want || reason == "" {
		t.Errorf("the history is %s (%s), want %s", got, reason, want)
	}
}

// devitoSaved has the values of test_gpu_create_forward and test_gpu_create_backward,
// in tests/test_gpu_common.py of github.com/devitocodes/devito (MIT) at 436199c.
func devitoSaved(t *testing.T, job *bind.Job, p fd.Placement) {
	grid := global{shape: []int{4, 4}}.grid(t, job)
	h, saved := countingHistory(t, grid, 10, 1, fd.Keep(p))
	wantPlacement(t, job, h, p)
	for _, c := range []struct {
		direction, first, last int
		buffers                [2]float32
	}{{1, 0, 8, [2]float32{28, 36}}, {-1, 8, 1, [2]float32{36, 35}}} {
		u := blankField(grid)
		step := must.Get(fd.Compile(grid, "next(u) = u + saved", fd.Names{"u": u, "saved": saved}))
		end := c.last + c.direction
		for time := c.first; time != end; time += c.direction {
			must.OK(t, h.Load(time, saved), step.Run())
		}
		wantEverywhere(t, "the last level", u, c.buffers[end%2])
		wantEverywhere(t, "the level before", u.Prev(), c.buffers[c.last%2])
	}
}

// devitoCorrelation has the values of test_xcor_from_saved, in the same file. All points are alike, so only a real GPU has its shape.
func devitoCorrelation(t *testing.T, job *bind.Job, p fd.Placement) {
	n := 6
	if job.Device != nil && !job.Device.Properties().Simulated {
		n = 300
	}
	grid := global{shape: []int{n, n, n}}.grid(t, job)
	h, saved := countingHistory(t, grid, 5, 2, fd.Keep(p))
	wantPlacement(t, job, h, p)
	v, g := blankField(grid), blankField(grid)
	names := fd.Names{"v": v, "g": g, "saved": saved}
	back, image := must.Get(fd.Compile(grid, "next(v) = v - 1", names)), must.Get(fd.Compile(grid, "g = g + saved*v/2", names))
	must.OK(t, stencil.SetAll(v, 9))
	for time := 9; time >= 1; time-- {
		if h.Has(time) {
			must.OK(t, h.Load(time, saved), image.Run())
		}
		must.OK(t, back.Run())
	}
	wantEverywhere(t, "g", g, 30)
}

// historyInAnyOrder reads each pass's values only at its end, so that no host wait can hide a missing order.
func historyInAnyOrder(t *testing.T, job *bind.Job, p fd.Placement) {
	const frames = 7
	for i, shape := range [][]int{{9}, {4, 32}, {5, 3, 7}} {
		slots, grid := i+1, global{shape: shape}.grid(t, job)
		owned, u := grid.Owned(), blankField(grid)
		options := []fd.HistoryOption{fd.Keep(p)}
		if p == fd.Streamed {
			options = append(options, fd.DeviceLimit(int64(slots*16*((owned.Len()+3)/4))))
		}
		h := must.Get(fd.NewHistory(u, frames, options...))
		order, noise := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, uint64(job.World.Rank())))
		var want [frames][]float32
		sources := make([]*stencil.Field[float32], frames)
		for pass, steps := range [][]int{{0, 1, 2, 3, 4, 5, 6}, {6, 5, 4, 3, 2, 1, 0}, {0, 2, 4, 6, 6, 3, 0}, order.Perm(frames), order.Perm(frames)} {
			changed := order.Perm(frames)[:frames-pass] // at first all, and later some that lie in slots
			for _, step := range changed {
				want[step] = make([]float32, owned.Len())
				for i := range want[step] {
					want[step][i] = noise.Float32()
				}
				sources[step] = blankField(grid)
				must.OK(t, sources[step].Set(owned, want[step]))
			}
			must.OK(t, must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{pass + 1}}, u)).Close()) // lays u out anew
			loaded := make([]*stencil.Field[float32], len(steps))
			for i := range loaded {
				loaded[i] = blankField(grid)
			}
			for _, step := range changed {
				must.OK(t, stencil.Copy(u, sources[step]), h.Save(step))
			}
			for i, step := range steps {
				must.OK(t, h.Load(step, u), stencil.Copy(loaded[i], u))
			}
			got := make([]float32, owned.Len())
			for i, step := range steps {
				if must.OK(t, loaded[i].ReadLocal(owned, got)); !slices.Equal(got, want[step]) {
					t.Fatalf("shape %v, pass %d: step %d is %v, want %v", shape, pass, step, got, want[step])
				}
			}
		}
	}
}

func historyPlacement(t *testing.T, job *bind.Job) {
	grid := global{shape: []int{8, 8}}.grid(t, job)
	frame := int64(4 * grid.Owned().Len())
	h, u := countingHistory(t, grid, 6, 1, fd.DeviceLimit(6*frame))
	wantPlacement(t, job, h, fd.Resident)

	// Rank 0 alone streams.
	limit, want := 6*frame, fd.Resident
	if job.World.Rank() == 0 {
		limit, want = limit-1, fd.Streamed
	}
	h, _ = countingHistory(t, grid, 6, 1, fd.DeviceLimit(limit))
	wantPlacement(t, job, h, want)
	must.OK(t, h.Load(1, u))
	wantEverywhere(t, "step 1", u, 1)

	for _, options := range [][]fd.HistoryOption{{fd.Keep(fd.Resident), fd.DeviceLimit(limit)}, {fd.DeviceLimit(frame - 1)}} {
		if _, err := fd.NewHistory(u, 6, options...); job.Device == nil {
			must.OK(t, err)
		} else {
			must.Say(t, err, "DeviceLimit")
		}
	}
	for _, steps := range []int{1 << 44, 1 << 62} {
		for _, p := range []fd.Placement{fd.Resident, fd.Streamed} {
			must.Be(t, must.Err(fd.NewHistory(u, steps, fd.Keep(p))), cuda.ErrOutOfMemory)
		}
	}
}

func historyMisuse(t *testing.T, job *bind.Job) {
	grid := global{shape: []int{4, 4}}.grid(t, job)
	u := blankField(grid)
	must.Say(t, must.Err(fd.NewHistory[float32](nil, 3)), "nil")
	must.Say(t, must.Err(fd.NewHistory(u, 3, nil)), "option is nil")
	must.Say(t, must.Err(fd.NewHistory(u, 0)), "positive")
	must.Say(t, must.Err(fd.NewHistory(u, 3, fd.SaveEvery(0))), "positive")
	must.Say(t, must.Err(fd.NewHistory(u, 3, fd.Keep("disk"))), "disk")
	must.Say(t, must.Err(fd.NewHistory(u, 3, fd.DeviceLimit(-1))), "negative")
	if job.World.Size() > 1 {
		must.Say(t, must.Err(fd.NewHistory(u, 3+job.World.Rank())), "different histories")
	}
	h := must.Get(fd.NewHistory(u, 5, fd.SaveEvery(2), fd.Keep(fd.Streamed)))
	must.OK(t, h.Save(1), h.Save(4))
	must.Say(t, h.Save(5), "out of range")
	must.Say(t, h.Load(-2, u), "out of range")
	must.Say(t, h.Load(0, u), "never saved")
	must.Say(t, h.Load(1, u), "never saved", "multiples of 2")
	must.Say(t, h.Load(4, nil), "nil")
	must.Say(t, h.Load(4, blankField(global{shape: []int{4, 4}}.grid(t, job))), "another grid")
	must.OK(t, u.Close(), h.Load(4, blankField(grid)))
	must.Be(t, h.Save(0), cuda.ErrClosed)
	must.OK(t, h.Close())
	for _, err := range []error{h.Load(4, blankField(grid)), h.Sync(), h.Close()} {
		must.Be(t, err, cuda.ErrClosed)
	}
}

func historyWithTransfersOff(t *testing.T, job *bind.Job) {
	grid := global{shape: []int{4, 4}}.grid(t, job, stencil.NoImplicitTransfers())
	var before cuda.Counters
	if job.Device != nil {
		before = job.Device.Counters()
	}
	h, u := countingHistory(t, grid, 5, 1)
	must.OK(t, h.Load(2, u))
	_, err := fd.NewHistory(u, 5, fd.Keep(fd.Streamed))
	if job.Device == nil {
		must.OK(t, err)
	} else {
		must.Be(t, err, stencil.ErrTransfer)
		must.Say(t, must.Err(fd.NewHistory(u, 1<<44)), "would stream", "to spare", "keep it Resident")
		if after := job.Device.Counters(); after.Uploads != before.Uploads || after.Downloads != before.Downloads {
			t.Errorf("the counters went from %+v to %+v", before, after)
		}
	}
	wantEverywhere(t, "step 2", u, 2)
}
