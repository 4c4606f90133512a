package timers

import (
	"context"
	"runtime"
	"testing"
	"time"
)

// A release of Go that lays out its timers in another way fails here.
func TestOnlyFunctionsThatAreYetToStartArePending(t *testing.T) {
	want := func(pending bool, when string) {
		t.Helper()
		if Pending() != pending {
			t.Errorf("%s, Pending is %v", when, !pending)
		}
	}
	ticker := time.NewTicker(time.Hour)
	defer ticker.Stop()
	want(false, "with a ticker and the test's time limit")

	ballast := make([]byte, 100<<20) // more than one arena
	fired := make(chan struct{})
	timer := time.AfterFunc(time.Hour, func() { close(fired) })
	want(true, "with a function to start")
	timer.Stop()
	want(false, "once that is stopped")
	timer.Reset(time.Hour)
	want(true, "once it is set again")
	timer.Reset(0)
	<-fired
	want(false, "once it has run")
	runtime.KeepAlive(ballast)

	_, cancel := context.WithTimeout(t.Context(), time.Hour)
	want(true, "with a deadline")
	cancel()
	want(false, "once that is cancelled")
}
