package mpirun

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// Open MPI's waits and halogo's call sched_yield in a loop. Beside a busy process, each call costs a rank a whole
// time slice, and a job of many small messages runs into its time limit. A rank that sleeps gets its core back at once.
const sleepingYield = `#include <time.h>
int sched_yield(void) { return nanosleep(&(struct timespec){0, 20000}, 0); }
`

// yieldLibrary returns sleepingYield as a shared library, or nil where there is no C compiler.
var yieldLibrary = sync.OnceValue(func() []byte {
	dir, err := os.MkdirTemp("", "yield")
	if err != nil {
		return nil
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := filepath.Join(dir, "yield.so")
	cc := exec.Command("cc", "-shared", "-fPIC", "-o", path, "-xc", "-")
	cc.Stdin = strings.NewReader(sleepingYield)
	if cc.Run() != nil {
		return nil
	}
	library, _ := os.ReadFile(path)
	return library
})

// sleepWhenIdle returns the settings under which waiting ranks sleep, if the job leaves no core free. It puts a file
// in dir. A launcher of the user's choice is left alone, since its ranks may run on other hosts.
func sleepWhenIdle(t testing.TB, ranks int, dir string) []string {
	t.Helper()
	if ranks < runtime.NumCPU() || os.Getenv(Env) != "" || strings.ContainsAny(dir, " :") || yieldLibrary() == nil {
		return nil
	}
	path := filepath.Join(dir, "yield")
	if err := os.WriteFile(path, yieldLibrary(), 0o755); err != nil {
		t.Fatal(err)
	}
	return []string{"LD_PRELOAD=" + strings.TrimSpace(os.Getenv("LD_PRELOAD")+" "+path)}
}
