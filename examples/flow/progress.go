package main

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// newProgress returns what reports a step from rank 0: in a bar on a terminal, and otherwise in a line now and then.
func newProgress(rank, first, last int) func(step int, now float64) {
	if rank != 0 || first >= last {
		return func(int, float64) {}
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progressbar.NewOptions(last-first, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		return func(step int, _ float64) { _ = bar.Set(step - first) } // a bar that cannot be drawn stops nothing
	}
	shown := time.Now()
	return func(step int, now float64) {
		if time.Since(shown) > 10*time.Second {
			shown = time.Now()
			fmt.Fprintf(os.Stderr, "step %d of %d, t = %.6g\n", step, last, now)
		}
	}
}
