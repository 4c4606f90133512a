// Package node works out a rank's share of the cores and memory of its host.
package node

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
)

// Share is what one rank may use.
type Share struct {
	Ranks   int // on this host
	Workers int // goroutines that keep its cores busy
}

// inherited has the Share of each *mpi.Comm that holds only some of a job's ranks.
var inherited sync.Map

// Inherit fixes the rank's share in a group, whose own survey would miss the other groups on the host.
// All ranks of the group call it.
func Inherit(group *mpi.Comm, s Share) { inherited.Store(group, s) }

// Forget undoes Inherit.
func Forget(group *mpi.Comm) { inherited.Delete(group) }

// Survey finds the rank's share. It is collective.
func Survey(c *mpi.Comm) (Share, error) {
	if s, found := inherited.Load(c); found {
		return s.(Share), nil
	}
	allowed()
	available()              // now, before any rank that shares the host has taken its part
	host, _ := os.Hostname() // nameless hosts count as one, which errs on the safe side
	mine := host + " " + field("/proc/self/status", "Cpus_allowed_list:")
	all, err := mpi.AllgatherText(c, mine)
	if err != nil {
		return Share{}, err
	}
	var s Share
	sameCores := 0
	for _, other := range all {
		if strings.HasPrefix(other, host+" ") {
			s.Ranks++
		}
		if other == mine {
			sameCores++
		}
	}
	s.Workers = max(1, min(runtime.GOMAXPROCS(0), runtime.NumCPU()/sameCores))
	return s, nil
}

// Each calls f for 0 to n-1 on the share's workers, and tells it which worker it is on.
func (s Share) Each(n int, f func(worker, item int)) {
	var next atomic.Int64
	work := func(worker int) {
		for item := int(next.Add(1)) - 1; item < n; item = int(next.Add(1)) - 1 {
			f(worker, item)
		}
	}
	var others sync.WaitGroup
	for worker := 1; worker < min(s.Workers, n); worker++ {
		others.Add(1)
		go func() {
			defer others.Done()
			work(worker)
		}()
	}
	work(0)
	others.Wait()
}

var (
	available = sync.OnceValue(func() int64 { return availableMemory("/") })
	reserved  struct {
		sync.Mutex
		bytes int64
	}
)

// Reserve books host memory. Go cannot recover from an allocation that fails,
// and Linux grants more than it has, so large arrays are counted beforehand.
func (s Share) Reserve(bytes int64) error {
	reserved.Lock()
	defer reserved.Unlock()
	if left := s.left(); bytes > left || bytes < 0 { // a size that overflowed
		return fmt.Errorf("%w: %.3g GB more of host memory are needed, and this rank has %.3g GB left",
			cuda.ErrOutOfMemory, float64(uint64(bytes))/1e9, float64(left)/1e9)
	}
	reserved.bytes += bytes
	return nil
}

// Left returns the host memory that this rank may still reserve.
func (s Share) Left() int64 {
	reserved.Lock()
	defer reserved.Unlock()
	return s.left()
}

func (s Share) left() int64 { return min(available()/int64(s.Ranks), allowed()) - reserved.bytes }

// Release undoes Reserve.
func (Share) Release(bytes int64) {
	reserved.Lock()
	defer reserved.Unlock()
	reserved.bytes -= bytes
}

// allowed is what ulimit leaves to this process, which batch systems often set.
var allowed = sync.OnceValue(func() int64 {
	const slack = 512 << 20 // the runtime takes address space in large pieces, and for each thread
	least := int64(math.MaxInt64)
	for resource, label := range map[int]string{syscall.RLIMIT_AS: "VmSize:", syscall.RLIMIT_DATA: "VmData:"} {
		var limit syscall.Rlimit
		used, _ := strconv.ParseInt(field("/proc/self/status", label), 10, 64)
		if syscall.Getrlimit(resource, &limit) == nil && limit.Cur < math.MaxInt64 {
			least = min(least, max(0, int64(limit.Cur)-1024*used-slack))
		}
	}
	return least
})

// availableMemory is the least of what the host has free and what each enclosing control group allows.
// The system's files lie under top.
func availableMemory(top string) int64 {
	least := int64(math.MaxInt64)
	limit := func(text string, unit int64) {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			least = min(least, n*unit)
		}
	}
	limit(field(filepath.Join(top, "proc/meminfo"), "MemAvailable:"), 1024)
	for _, line := range lines(filepath.Join(top, "proc/self/cgroup")) {
		root, file := filepath.Join(top, "sys/fs/cgroup"), "memory.max"
		_, group, unified := strings.Cut(line, "::")
		if !unified {
			root, file = filepath.Join(root, "memory"), "memory.limit_in_bytes"
			_, group, _ = strings.Cut(line, ":memory:")
		}
		for dir := filepath.Join(root, group); group != "" && strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
			limit(field(filepath.Join(dir, file), ""), 1)
		}
	}
	return least
}

// lines returns nothing for a file that the system lacks.
func lines(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Split(string(text), "\n")
}

// field returns the first word after the label that starts a line of the file.
func field(path, label string) string {
	for _, line := range lines(path) {
		if rest, ok := strings.CutPrefix(line, label); ok && len(strings.Fields(rest)) > 0 {
			return strings.Fields(rest)[0]
		}
	}
	return ""
}

// Processor names the kind of the host's processor.
var Processor = sync.OnceValue(func() string {
	for _, line := range lines("/proc/cpuinfo") {
		if label, name, _ := strings.Cut(line, ":"); strings.TrimSpace(label) == "model name" {
			return strings.TrimSpace(name)
		}
	}
	return runtime.GOARCH
})
