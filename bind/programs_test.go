package bind_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libmpi"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
)

// programEnv makes the test binary one of the programs.
const programEnv = "HALOGO_TEST_PROGRAM"

func TestMain(m *testing.M) {
	if name := os.Getenv(programEnv); name != "" {
		programs[name]()
	}
	os.Exit(m.Run())
}

var programs = map[string]func(){
	"auto":        func() { bind.Main(describe) },
	"cpu":         func() { bind.Main(describe, bind.WithBackend(bind.CPU)) },
	"cuda":        func() { bind.Main(describe, bind.WithBackend(bind.CUDA)) },
	"direct":      func() { bind.Main(describe, bind.WithTransport(mpi.CUDAAware)) },
	"closes":      func() { bind.Main(func(job *bind.Job) error { return job.Stream.Close() }) },
	"nilOption":   func() { bind.Main(describe, nil) },
	"nilFunction": func() { bind.Main(nil, bind.WithBackend(bind.CPU)) },
	"threads": func() {
		bind.Main(func(*bind.Job) error {
			var level int32
			lib := libmpi.Started()
			lib.Query_thread(&level)
			fmt.Println("multiple:", level == lib.ThreadMultiple)
			return nil
		}, bind.WithBackend(bind.CPU), bind.WithThreadMultiple())
	},
	"faults": func() { bind.Main(fault) },
	"embeds": func() {
		job, err := bind.Init()
		if err == nil {
			err = errors.Join(describe(job), job.Finalize())
		}
		fmt.Printf("error: %v; running: %v\n", err, mpi.Finalize() == nil)
		os.Exit(0)
	},
	"embedsOrExits": func() {
		if _, err := bind.Init(); err != nil {
			log.Fatal(err)
		}
	},
	"second": func() { bind.Main(describe, bind.WithGPU("1")) },
	"late":   late,

	"simulator":  func() { bind.Main(describe, bind.WithBackend(bind.Simulator)) },
	"namesAuto":  func() { bind.Main(describe, bind.WithBackend(bind.Auto)) },
	"localRank":  func() { bind.Main(describe, bind.WithGPU(bind.LocalRank)) },
	"roundRobin": func() { bind.Main(describe, bind.WithGPU(bind.RoundRobin)) },

	"goroutinePanics": rankOneDoes(func() { panic("the index is off") }),
	"logsFatal":       rankOneDoes(func() { log.SetFlags(0); log.Fatal("the disk is full") }),
	"runtimeFails":    rankOneDoes(func() { new(sync.Mutex).Unlock() }),
	"leavesAChild":    rankOneDoes(leaveAChild),
}

// leaveAChild dies while a child holds the launcher's socket open and has yet to
// write, so that MPICH's launcher is sure to reap the rank before the socket closes.
func leaveAChild() {
	child := exec.Command("sh", "-c", "sleep 0.1; echo >&2; sleep 0.1")
	child.Stderr = os.Stderr
	if err := child.Start(); err != nil {
		panic(err)
	}
	log.SetFlags(0)
	log.Fatal("the disk is full")
}

// late starts and ends MPI itself, as C code around halogo would.
func late() {
	runtime.LockOSThread()
	lib := must.Get(libmpi.Load(launch.Detect()))
	var provided, code int32
	dl.KeepSignals(func() { code = lib.Init_thread(dl.Context{}, nil, nil, lib.ThreadMultiple, &provided) })
	if err := lib.Check("MPI_Init_thread", code); err != nil {
		log.Fatal(err)
	}
	job := must.Get(bind.Init())
	if err := errors.Join(describe(job), job.Finalize(), lib.Check("MPI_Finalize", lib.Finalize(dl.Context{}))); err != nil {
		log.Fatal(err)
	}
	dl.Exit(0)
}

// rankOneDoes runs f where Main cannot recover, while every rank waits for a message that never comes.
func rankOneDoes(f func()) func() {
	return func() {
		bind.Main(func(job *bind.Job) error {
			if job.World.Rank() == 1 {
				go f()
			}
			return must.Err(mpi.Recv(job.World, []int{0}, mpi.AnySource, 0))
		}, bind.WithBackend(bind.CPU))
	}
}

// describe prints the rank's device, having summed the ranks' numbers on it.
func describe(job *bind.Job) error {
	rank := job.World.Rank()
	if job.Device == nil && job.Stream == nil {
		fmt.Printf("rank %d has the CPU: %s\n", rank, job.Reason)
		return nil
	}
	x, err := cuda.Alloc[int](job.Stream, 1)
	if err != nil {
		return err
	}
	sum := []int{rank}
	err = errors.Join(x.Upload(job.Stream, sum), mpi.Allreduce(job.World, x, x, mpi.Sum), x.Download(job.Stream, sum), x.Close())
	transport, _ := job.World.Transport()
	fmt.Printf("rank %d has GPU %d: %s; sum %d, %s\n", rank, job.Stream.Device().Properties().Index, job.Reason, sum[0], transport)
	return err
}

// fault leaves behind a kernel that the simulator will object to.
func fault(job *bind.Job) error {
	module, err := job.Device.Compile(nvrtc.Program{Source: "__global__ void set(int* x) { *x = 1; }", Kernels: []string{"set"}})
	if err != nil {
		return err
	}
	set, err := module.Kernel("set")
	if err != nil {
		return err
	}
	x, err := cuda.Alloc[int32](job.Stream, 1)
	if err != nil {
		return err
	}
	return set.Launch(job.Stream, cuda.Over(1), cuda.In(x))
}
