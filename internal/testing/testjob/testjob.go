// Package testjob runs one test on both back ends and on several rank counts.
package testjob

import (
	"hash/crc32"
	"os"
	"sync"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/sim"
	"github.com/halogo/halogo/internal/testing/simnccl"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// solo is the world of the tests that are running, which the last of them ends.
var solo struct {
	sync.Mutex
	world *mpi.Comm
	users int
}

// CPU returns a job of one rank, in this process.
func CPU(t testing.TB) *bind.Job {
	t.Helper()
	solo.Lock()
	defer solo.Unlock()
	if solo.users == 0 {
		solo.world = must.Get(mpi.Init())
	}
	solo.users++
	t.Cleanup(func() {
		solo.Lock()
		defer solo.Unlock()
		if solo.users--; solo.users == 0 {
			must.OK(t, mpi.Finalize())
		}
	})
	return &bind.Job{World: solo.world}
}

// GPU is like CPU, on the real GPU or else the simulator.
func GPU(t testing.TB) *bind.Job { return onGPU(t, CPU(t).World) }

func onGPU(t testing.TB, world *mpi.Comm) *bind.Job {
	return &bind.Job{World: world, Device: cudatest.Device(t), Stream: cudatest.Stream(t)}
}

const (
	ncclEnv      = "HALOGO_TEST_NCCL"
	transportEnv = "HALOGO_MPI_TRANSPORT"
)

// UnderNCCL is [OnGPUs] with NCCL as the transport. HALOGO_TEST_NCCL=1 makes that so for every test.
func UnderNCCL(t *testing.T, ranks int, f func(t *testing.T, job *bind.Job)) {
	t.Helper()
	t.Setenv(ncclEnv, "1")
	OnGPUs(t, ranks, f)
}

// OnGPUs runs f on ranks that have the GPU. Under go test -short, the simulator's messages are only staged.
func OnGPUs(t *testing.T, ranks int, f func(t *testing.T, job *bind.Job)) {
	t.Helper()
	options := []mpitest.Option{mpitest.WithGPU()}
	if os.Getenv(ncclEnv) != "" {
		simnccl.Use(t)
		must.OK(t, os.Setenv(transportEnv, string(mpi.NCCL))) // a rank passes here too, before it starts MPI
		defer func() { must.OK(t, os.Unsetenv(transportEnv)) }()
	}
	if testing.Short() || os.Getenv(ncclEnv) != "" {
		options = append(options, mpitest.StagedOnly())
	}
	mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) { f(t, onGPU(t, world)) }, options...)
}

// Each runs f on the CPU and on the GPU: on one rank without MPI, and on each of the given rank counts.
// Under go test -short the CPU takes the last of those counts, and the GPU the first.
func Each(t *testing.T, f func(t *testing.T, job *bind.Job), ranks ...int) {
	t.Helper()
	cpuRanks, gpuRanks := ranks, ranks
	if testing.Short() && len(ranks) > 0 {
		cpuRanks, gpuRanks = ranks[len(ranks)-1:], ranks[:1]
	}
	t.Run("cpu", func(t *testing.T) {
		t.Run("alone", func(t *testing.T) { f(t, CPU(t)) })
		for _, n := range cpuRanks {
			mpitest.Run(t, n, func(t *testing.T, world *mpi.Comm) { f(t, &bind.Job{World: world}) })
		}
	})
	t.Run("gpu", func(t *testing.T) {
		t.Run("alone", func(t *testing.T) { f(t, GPU(t)) })
		takesTurns := alternate && os.Getenv(sim.TransportEnv) == ""
		first := int(crc32.ChecksumIEEE([]byte(t.Name())) % 2)
		for i, n := range gpuRanks {
			if takesTurns {
				t.Setenv(sim.TransportEnv, []string{sim.Staged, sim.Direct}[(first+i)%2])
			}
			OnGPUs(t, n, f)
		}
	})
}

var alternate bool

// AlternateTransports makes each job of [Each] on the simulator pass its messages in one way, staged or direct, and not
// in both. The ways take turns among a test's rank counts, and the test's name decides which is first. It suits
// a package with many such tests that leaves its messages to the layers below. HALOGO_TEST_TRANSPORT=both overrules it.
func AlternateTransports() { alternate = true }

// Share returns all the cases. Under go test -short it deals them in turn to the jobs of [Each]: the CPU alone,
// the GPU alone, the CPU on ranks, and the GPU on ranks. Each job gets at least one.
func Share[T any](job *bind.Job, cases []T) []T {
	if !testing.Short() || len(cases) == 0 {
		return cases
	}
	turn := 0
	if job.Device != nil {
		turn++
	}
	if job.World.Size() > 1 {
		turn += 2
	}
	return testenv.Sample(cases[turn%len(cases):], 4)
}

// ShareOnRanks is like [Share], but one rank gets all the cases, and on several the CPU and the GPU take turns.
func ShareOnRanks[T any](job *bind.Job, cases []T) []T {
	if !testing.Short() || job.World.Size() == 1 {
		return cases
	}
	if job.Device != nil && len(cases) > 1 {
		cases = cases[1:]
	}
	return testenv.Sample(cases, 2)
}
