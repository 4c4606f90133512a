package launch

import (
	"context"
	"log"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Defer pauses the ranks other than 0 before they report a mistake without MPI.
// If it is common to all, the launcher ends them meanwhile, and it is reported once.
func (l Launcher) Defer() {
	if l.Size > 1 && l.Rank != 0 {
		time.Sleep(2 * time.Second)
	}
}

// OverlooksExit reports whether the launcher is MPICH's, which misses the exit
// of a rank that never started MPI, and lets the others wait in MPI_Init for ever.
func (l Launcher) OverlooksExit() bool {
	fd, from := first("PMI_FD")
	if from == "" || l.Family != MPICH || l.Size < 2 {
		return false
	}
	_, err := syscall.Getsockname(fd) // a wrapper may have closed it, and a file taken its number
	return err == nil
}

// Abort asks a launcher that overlooks exits to end the job, as MPI_Abort would. Others need no asking.
func (l Launcher) Abort() {
	if !l.OverlooksExit() {
		return
	}
	time.Sleep(300 * time.Millisecond) // it drops the output that it has yet to forward
	fd, _ := first("PMI_FD")
	if _, err := syscall.Write(fd, []byte("cmd=abort exitcode=1\n")); err == nil {
		time.Sleep(5 * time.Second) // until it kills this process: it may not read from one that has gone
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
