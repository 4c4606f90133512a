package node

import (
	"errors"
	"math"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

func TestRanksDoNotOversubscribeTheHost(t *testing.T) {
	cores := runtime.NumCPU()
	for _, ranks := range []int{1, 3} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			share, err := Survey(world)
			if err != nil || share.Ranks != ranks {
				t.Fatalf("got %+v, %v; want %d ranks", share, err, ranks)
			}
			// A launcher may give each rank cores of its own, or all of them the same.
			lists, err := mpi.AllgatherText(world, field("/proc/self/status", "Cpus_allowed_list:"))
			if err != nil {
				t.Fatal(err)
			}
			sharing := 0
			for _, list := range lists {
				if list == lists[world.Rank()] {
					sharing++
				}
			}
			if want := max(1, min(cores/sharing, runtime.GOMAXPROCS(0))); share.Workers != want {
				t.Errorf("%d ranks share %d cores, with %d workers each", sharing, cores, share.Workers)
			}
		})
	}
}

func TestEachItemIsDoneOnceAndNoWorkerIsShared(t *testing.T) {
	for _, workers := range []int{1, 4} {
		for _, n := range []int{0, 1, 3, 1000} {
			done, busy := make([]atomic.Int32, n), make([]sync.Mutex, workers)
			Share{Workers: workers}.Each(n, func(worker, item int) {
				if !busy[worker].TryLock() {
					t.Errorf("worker %d runs twice at once", worker)
					return
				}
				defer busy[worker].Unlock()
				runtime.Gosched()
				done[item].Add(1)
			})
			for item := range done {
				if got := done[item].Load(); got != 1 {
					t.Fatalf("%d workers did item %d of %d %d times", workers, item, n, got)
				}
			}
		}
	}
}

func TestReservationsStayWithinTheShare(t *testing.T) {
	share := Share{Ranks: 4}
	all := available() / 4
	for _, step := range []struct {
		bytes int64
		fits  bool
	}{{all + 1, false}, {all - 1, true}, {2, false}, {math.MaxInt64, false}, {-8, false}, {1, true}} {
		if err := share.Reserve(step.bytes); (err == nil) != step.fits || err != nil && !errors.Is(err, cuda.ErrOutOfMemory) {
			t.Fatalf("reserving %d of %d bytes: %v", step.bytes, all, err)
		}
	}
	share.Release(all)
	if err := share.Reserve(all); err != nil {
		t.Fatalf("after a release: %v", err)
	}
	share.Release(all)
}

func TestTightestMemoryLimitCounts(t *testing.T) {
	const meminfo = "MemTotal: 99 kB\nMemAvailable:   10 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"NoFiles": {nil, math.MaxInt64},
		"Host":    {map[string]string{"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, 10240},
		"Container": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "4000\n"}, 4000},
		"EnclosingGroup": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/job/step\n", "sys/fs/cgroup/other/memory.max": "1\n",
			"sys/fs/cgroup/job/memory.max": "3000\n", "sys/fs/cgroup/job/step/memory.max": "max\n"}, 3000},
		"Version1": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "5:cpu:/other\n4:memory:/job\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes":       "9223372036854771712\n",
			"sys/fs/cgroup/memory/other/memory.limit_in_bytes": "1\n",
			"sys/fs/cgroup/memory/job/memory.limit_in_bytes":   "2000\n"}, 2000},
	} {
		top, files := t.TempDir(), fstest.MapFS{}
		for path, text := range c.files {
			files[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(top, files); err != nil {
			t.Fatal(err)
		}
		if got := availableMemory(top); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
