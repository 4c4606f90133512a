package cudatest

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/track"
)

// NoLeaks fails the test if a buffer, stream, event, module or graph that is
// opened from now on is still open when the test has ended, and says where it
// was opened. Call it first, so that it looks after the test's other cleanups.
// It watches the whole process, so it does not suit parallel tests.
func NoLeaks(t testing.TB) {
	ledger := track.Watch()
	t.Cleanup(func() {
		if open := ledger.Stop(); len(open) > 0 {
			slices.Sort(open)
			t.Errorf("never closed:\n%s", strings.Join(open, "\n"))
		}
	})
}

var tracing sync.Mutex

// Trace runs f and returns what the process asked of its devices meanwhile, a
// line each, with the streams called by the given names:
//
//	a: launch fill      also: copy, zero, replay, free
//	b: wait for a       on the device, by an event
//	host: wait for b
//	host: free
func Trace(names map[*cuda.Stream]string, f func()) []string {
	tracing.Lock()
	defer tracing.Unlock()
	known := map[*track.Stream]string{nil: "host"}
	for s, name := range names {
		known[track.StreamOf(s)] = name
	}
	name := func(s *track.Stream) string {
		if known[s] == "" {
			known[s] = fmt.Sprint("stream ", len(known)-len(names))
		}
		return known[s]
	}

	var mu sync.Mutex
	var lines []string
	listen := func(what string, s, on *track.Stream) {
		mu.Lock()
		defer mu.Unlock()
		line := name(s) + ": " + what
		if on != nil {
			line += " for " + name(on)
		}
		lines = append(lines, line)
	}
	track.Tracer.Store(&listen)
	defer track.Tracer.Store(nil)
	f()
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(lines)
}
