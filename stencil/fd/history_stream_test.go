package fd_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/fd"
)

func TestStreamedHistoryOverlapsItsCopies(t *testing.T) {
	cudatest.NoLeaks(t)
	const frames, slots, frameBytes = 9, 3, 4 * 8 * 8
	job := testjob.GPU(t)
	grid := global{shape: []int{8, 8}}.grid(t, job)
	u, saved := blankField(grid), blankField(grid)
	step := must.Get(fd.Compile(grid, "next(u) = u + saved", fd.Names{"u": u, "saved": saved}))
	must.OK(t, step.Run())
	h := must.Get(fd.NewHistory(u, frames, fd.Keep(fd.Streamed)))

	// pass returns a letter for each operation: m for a move between field and slot, c for a copy over the bus, s for a step.
	pass := func(first, direction int, use func(int) error, uploads, downloads int64) (letters string) {
		t.Helper()
		before := job.Device.Counters()
		trace := cudatest.Trace(map[*cuda.Stream]string{job.Stream: "steps"}, func() {
			for i := range frames {
				must.OK(t, use(first+i*direction), step.Run())
			}
		})
		after := job.Device.Counters()
		if after.HostWaits != before.HostWaits || slices.Contains(trace, "steps: copy") ||
			after.UploadBytes-before.UploadBytes != uploads*frameBytes || after.DownloadBytes-before.DownloadBytes != downloads*frameBytes {
			t.Errorf("the counters went from %+v to %+v, by %q", before, after, trace)
		}
		for _, line := range trace {
			switch {
			case line == "steps: launch copy_box":
				letters += "m"
			case strings.HasSuffix(line, ": copy"):
				letters += "c"
			case strings.HasPrefix(line, "steps: launch") || line == "steps: replay":
				letters += "s"
			}
		}
		return letters
	}
	load := func(time int) error { return h.Load(time, saved) }
	if got, want := pass(0, 1, h.Save, 0, frames), strings.Repeat("mcs", frames); got != want {
		t.Errorf("saving does %s, want %s", got, want)
	}
	// The frames at the turn are still in the slots. Each other one is fetched two steps before its use.
	want := "ms" + strings.Repeat("mcs", frames-slots) + "msms"
	if got := pass(frames-1, -1, load, frames-slots, 0); got != want {
		t.Errorf("loading backward does %s, want %s", got, want)
	}
	if got := pass(0, 1, load, frames-slots, 0); got != want {
		t.Errorf("loading forward does %s, want %s", got, want)
	}

	before := job.Device.Counters().Uploads
	must.OK(t, load(4), load(1), load(5))
	if n := job.Device.Counters().Uploads - before; n != 3 {
		t.Errorf("three loads at random made %d uploads", n)
	}
}
