package stencil_test

import (
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
)

// Package bind makes no such job, but a caller may fill one in.
func TestAGridRefusesMixedBackEnds(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		job := &bind.Job{World: world}
		if world.Rank() == 0 {
			job.Device, job.Stream = cudatest.Device(t), cudatest.Stream(t)
		}
		must.Say(t, must.Err(stencil.NewGrid(job, []int{8})), "different grids", "on a GPU", "on the CPU")
	}, mpitest.WithGPU())
}
