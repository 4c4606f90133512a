// Package testjob runs one test on both back ends and on several rank counts.
package testjob

import (
	"sync"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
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

// Each runs f on the CPU and on the GPU: on one rank without MPI, and on each of the given rank counts.
func Each(t *testing.T, f func(t *testing.T, job *bind.Job), ranks ...int) {
	t.Helper()
	t.Run("cpu", func(t *testing.T) {
		t.Run("alone", func(t *testing.T) { f(t, CPU(t)) })
		for _, n := range ranks {
			mpitest.Run(t, n, func(t *testing.T, world *mpi.Comm) { f(t, &bind.Job{World: world}) })
		}
	})
	t.Run("gpu", func(t *testing.T) {
		t.Run("alone", func(t *testing.T) { f(t, GPU(t)) })
		for _, n := range ranks {
			mpitest.Run(t, n, func(t *testing.T, world *mpi.Comm) { f(t, onGPU(t, world)) }, mpitest.WithGPU())
		}
	})
}
