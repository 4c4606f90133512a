package mpi_test

import (
	"os"
	"testing"

	"github.com/halogo/halogo/mpi"
)

// The search rests on a name inside the runtime, which a release of Go may change.
func TestGosMonitorIsFound(t *testing.T) {
	if _, err := os.ReadFile("/proc/self/syscall"); err != nil {
		t.Skip(err)
	}
	for range 100 {
		if mpi.MonitorThread() != 0 {
			return
		}
	}
	t.Error("no thread sleeps where the monitor does")
}
