package cli

import (
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/halogo/halogo/bind"
)

// Progress returns a function that reports, from rank 0, how many of total
// steps are done: as a bar on a terminal, and otherwise as a line now and then.
func Progress(job *bind.Job, total int) func(done int) {
	if job.World.Rank() != 0 {
		return func(int) {}
	}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		return func(done int) { _ = bar.Set(done) } // a bar that cannot be drawn is no reason to stop
	}
	last := time.Now()
	return func(done int) {
		if time.Since(last) > 10*time.Second {
			last = time.Now()
			fmt.Fprintf(os.Stderr, "step %d of %d\n", done, total)
		}
	}
}
