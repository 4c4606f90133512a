package mpi

import (
	"runtime"
	"strings"

	"github.com/halogo/halogo/internal/timers"
)

// standsStill reports whether nothing in the process can act before one of its long waits ends. Only a close look
// allows for the functions of time.AfterFunc. It seeks those first, so that one which starts meanwhile is a goroutine.
func standsStill(waits int, closely bool) bool {
	if closely && timers.Pending() {
		return false
	}
	return othersAreIdle(waits)
}

// othersAreIdle reports whether the process has just so many goroutines in long waits of this package, and none
// that could act before one of those does.
func othersAreIdle(waits int) bool {
	const most = 16 << 20 // of a dump; a process with more goroutines than fit is taken to be at work
	for size := 64 << 10; size <= most; size *= 4 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			return idleBesideWaits(string(dump[:n]), waits)
		}
	}
	return false
}

func idleBesideWaits(dump string, waits int) bool {
	for goroutine := range strings.SplitSeq(dump, "\n\n") {
		switch {
		case strings.Contains(goroutine, "\n"+module+"mpi.(*session).await("):
			waits--
		case !isIdle(goroutine):
			return false
		}
	}
	return waits == 0
}

// isIdle reports whether only another goroutine can make this one call MPI. A goroutine of the program that waits on
// a channel may be waiting for a timer or a signal, and so is not idle.
func isIdle(goroutine string) bool {
	for _, servant := range []string{
		module + "mpi.(*session).patrol(", module + "mpi/mpitest.watch(",
		"os/signal.loop(", "os/signal.NotifyContext.", "runtime.ensureSigM.",
	} {
		if strings.Contains(goroutine, "\n"+servant) {
			return true
		}
	}
	lines := strings.Split(goroutine, "\n")
	_, state, _ := strings.Cut(lines[0], "[")
	function, file := blockedIn(lines[1:])
	switch {
	case hasPrefix(state, "sync.Mutex", "sync.RWMutex"):
		return !inLibrary(function, file) // the library's locks are held for moments
	case hasPrefix(state, "sync.", "select (no cases)", "chan receive (nil chan)"):
		return true
	case hasPrefix(state, "chan ", "select"):
		return strings.HasPrefix(function, "testing.") || inLibrary(function, file)
	}
	return false
}

// blockedIn returns the innermost function of a traceback that is not the runtime's own.
func blockedIn(lines []string) (function, file string) {
	for i := 0; i+1 < len(lines); i += 2 {
		if !hasPrefix(lines[i], "runtime.", "sync.", "internal/") {
			file, _, _ = strings.Cut(lines[i+1], ":")
			return lines[i], file
		}
	}
	return "", ""
}
