package mpi

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"unsafe"
)

// Linux's scheduling policies.
const schedOther, schedBatch = 0, 3

// calmMonitor keeps Go's monitor thread from interrupting a rank that has one CPU. While
// a goroutine makes C calls that thread wakes every 20 µs or so, and each time the peers
// wait too. As a batch thread it keeps its share, but waits for the end of a time slice.
func calmMonitor() {
	if runtime.NumCPU() > 1 || os.Getenv("HALOGO_MPI_BATCH_SYSMON") == "0" {
		return
	}
	if thread := monitorThread(); thread != 0 && policyOf(thread) == schedOther {
		var priority int32
		_, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_SETSCHEDULER, thread, schedBatch, uintptr(unsafe.Pointer(&priority))) // a refusal costs only speed
	}
}

func policyOf(thread uintptr) uintptr {
	policy, _, _ := syscall.RawSyscall(syscall.SYS_SCHED_GETSCHEDULER, thread, 0, 0)
	return policy
}

// monitorThread returns the thread that sleeps in the runtime's usleep, or 0 if none is seen to.
func monitorThread() uintptr {
	for range 10 { // it may be awake or parked just now
		threads, _ := os.ReadDir("/proc/self/task")
		for _, thread := range threads {
			if id, _ := strconv.Atoi(thread.Name()); sleepsIn(thread.Name()) == "runtime.usleep" {
				return uintptr(id)
			}
		}
	}
	return 0
}

// sleepsIn names the Go function in which a thread is blocked, if any.
func sleepsIn(thread string) string {
	f, err := os.Open("/proc/self/task/" + thread + "/syscall")
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	var text [256]byte
	for range 5 {
		n, _ := f.ReadAt(text[:], 0)
		if words := strings.Fields(string(text[:n])); len(words) > 1 { // else it is "running"
			pc, _ := strconv.ParseUint(words[len(words)-1], 0, 64)
			return runtime.FuncForPC(uintptr(pc)).Name()
		}
		// Let it fall asleep. Go must not know of this pause, or the monitor would park.
		nap := syscall.NsecToTimespec(1000)
		_, _, _ = syscall.RawSyscall(syscall.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&nap)), 0, 0)
	}
	return ""
}
