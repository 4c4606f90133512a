package mpi_test

import (
	"os"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

func TestManagedRegisteredAndSharedMemory(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		s, other := cudatest.Stream(t), 1-c.Rank()
		managed := must(cuda.Alloc[float64](s, large, cuda.Managed))
		registered := must(cuda.Register(s.Device(), make([]float64, max(large, 1<<13))))
		part := must(registered.Slice(0, large))
		check(t, slowRamp(s, managed, c.Rank()))
		must(mpi.Sendrecv(c, managed, other, 0, part, other, 0))
		must(mpi.Sendrecv(c, part, other, 0, managed, other, 0))
		check(t, part.Read(func(values []float64) { wantEqual(t, values, ramp(other, large)) }))
		check(t, managed.Read(func(values []float64) { wantEqual(t, values, ramp(c.Rank(), large)) }))
		check(t, managed.Close())
		check(t, registered.Close())
		shareBuffers(t, c, s)
	}, mpitest.WithGPU())
}

// shareBuffers has each rank double the upper half of the other's buffer.
func shareBuffers(t *testing.T, c *mpi.Comm, s *cuda.Stream) {
	const half = large / 2
	own, other := alloc[float64](t, s, 2*half), 1-c.Rank()
	check(t, slowRamp(s, own, 10*c.Rank()))
	mine, theirs := []cuda.Shared{must(must(own.Slice(half, 2*half)).Share())}, make([]cuda.Shared, 1)
	if name := mine[0]; name.Bytes != 8*half || name.Process != int64(os.Getpid()) {
		t.Errorf("the name of %d values in process %d is %+v", half, os.Getpid(), name)
	}
	must(mpi.Sendrecv(c, mine, other, 1, theirs, other, 1))
	if _, err := cuda.OpenShared[float32](s.Device(), theirs[0]); err == nil {
		t.Error("a buffer of float64 opens as float32")
	}
	if _, err := cuda.OpenShared[float64](s.Device(), mine[0]); err == nil {
		t.Error("a process opens its own buffer")
	}
	opened := must(cuda.OpenShared[float64](s.Device(), theirs[0]))
	check(t, slowTwice(s, opened, opened))
	check(t, opened.Close()) // which waits
	check(t, c.Barrier())
	want := ramp(10*c.Rank(), 2*half)
	doubled(want[half:])
	wantEqual(t, download(s, own), want)
}
