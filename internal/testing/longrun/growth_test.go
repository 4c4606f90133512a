package longrun

import (
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
)

const (
	heapSlack     = 64 << 10 // less than a byte a step, in a full run
	residentSlack = 2 << 20  // 21 bytes a step
	parts         = 10       // of a run, and the warm-up is one more
	attempts      = 3
)

// usage is what the process holds, or the growth of that.
type usage struct{ heap, resident, buffers, driver, goroutines int64 }

func (u usage) String() string {
	return fmt.Sprintf("Go heap %+d B, resident %+d B, device buffers %+d B, driver %+d B, goroutines %+d",
		u.heap, u.resident, u.buffers, u.driver, u.goroutines)
}

func measure(t *testing.T, job *bind.Job) (u usage) {
	if job.Device != nil {
		must.OK(t, job.Stream.Sync())
		u.buffers, u.driver = job.Device.Counters().Bytes, -must.Get(job.Device.FreeBytes())
	}
	u.resident = must.Get(Resident())
	runtime.GC() // a sync.Pool outlives the one collection that Resident makes
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	u.heap, u.goroutines = int64(stats.HeapAlloc), int64(runtime.NumGoroutine())
	return u
}

// growth does the steps in parts. Other processes move the driver's free memory too, so only
// what is lost in every part counts. A goroutine may be seen as it ends, so the same goes for those.
func growth(t *testing.T, job *bind.Job, steps int, advance func(steps int)) usage {
	early := measure(t, job)
	late, driver, goroutines := early, int64(math.MaxInt64), int64(math.MaxInt64)
	for range parts {
		advance(steps / parts)
		now := measure(t, job)
		driver, goroutines = min(driver, now.driver-late.driver), min(goroutines, now.goroutines-late.goroutines)
		late = now
	}
	return usage{
		heap: late.heap - early.heap, resident: late.resident - early.resident, buffers: late.buffers - early.buffers,
		driver: parts * max(driver, 0), goroutines: parts * max(goroutines, 0),
	}
}

// staysFlat fails the test if the steps leak. It is collective.
func staysFlat(t *testing.T, job *bind.Job, steps int, advance func(steps int)) {
	advance(steps / parts)
	measure(t, job) // whose own first call takes memory
	for range attempts {
		start := time.Now()
		g := growth(t, job, steps, advance)
		t.Logf("%d steps in %.1f s: %v", steps, time.Since(start).Seconds(), g)
		if g.buffers > 0 || g.goroutines > 0 {
			t.Fatal("the steps leave device buffers or goroutines behind")
		}
		// A new thread, graph or huge page comes once, where a leak shows again.
		again := []int{0}
		if g.heap > heapSlack || g.resident > residentSlack || g.driver > 0 {
			again[0] = 1
		}
		if must.OK(t, mpi.Allreduce(job.World, again, again, mpi.Max)); again[0] == 0 {
			return
		}
	}
	t.Fatalf("memory grew in each of %d runs: the Go heap may gain %d B, resident memory %d B and the driver none", attempts, heapSlack, residentSlack)
}
