package launch

import (
	"context"
	"log"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"
)

// Defer pauses the ranks other than 0 before they report a mistake without MPI.
// If it is common to all, the launcher ends them meanwhile, and it is reported once.
func (l Launcher) Defer() {
	if l.Size > 1 && l.Rank != 0 {
		time.Sleep(2 * time.Second)
	}
}

// NameRank puts the rank into the last words of a process that dies beyond the
// reach of recover: the standard logger's lines and, from Go 1.26, the
// tracebacks of this goroutine and of all that descend from it.
func NameRank(rank int) {
	number := strconv.Itoa(rank)
	if prefix := "rank " + number + ": "; !strings.HasPrefix(log.Prefix(), prefix) {
		log.SetPrefix(prefix + log.Prefix())
	}
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("rank", number)))
	if debug := os.Getenv("GODEBUG"); !strings.Contains(debug, "tracebacklabels=") {
		_ = os.Setenv("GODEBUG", strings.TrimPrefix(debug+",tracebacklabels=1", ",")) // the runtime watches the variable
	}
}
