package particle_test

import (
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/particle"
)

// Each step sends most particles to another rank.
func TestAStepMovesOnlyScalarsToTheHost(t *testing.T) {
	const n, steps, fewBytes = 6000, 3, 256
	check := func(t *testing.T, job *bind.Job) {
		cudatest.NoLeaks(t)
		grid := optest.Grid(t, job, []int{12}, stencil.Periodic(0), stencil.NoImplicitTransfers())
		set, rho := must.Get(particle.New(grid)), field(t, grid, nil)
		must.OK(t, set.Add(n, "x = 12*uniform()", nil))
		var before cuda.Counters
		for step := range 1 + steps {
			if step == 1 {
				before = job.Device.Counters()
			}
			must.OK(t, set.Push("x += 5 + rho/1e4", particle.Names{"rho": rho}), set.Deposit(rho, "v", nil))
		}
		after := job.Device.Counters()
		if up, down := after.UploadBytes-before.UploadBytes, after.DownloadBytes-before.DownloadBytes; up > 0 || down > steps*fewBytes {
			t.Errorf("%d bytes were uploaded and %d downloaded", up, down)
		}
		near(t, "the charge", []float64{must.Get(stencil.Norm(rho, 1))}, []float64{n}, 1e-15)
	}
	t.Run("alone", func(t *testing.T) { check(t, testjob.GPU(t)) })
	t.Run("nccl", func(t *testing.T) { testjob.UnderNCCL(t, 3, check) })
}

// All particles go to the first rank, whose memory is taken.
func TestAFullRankLosesNoParticle(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		const n = 300_000
		job := &bind.Job{World: world}
		grid := optest.Grid(t, job, []int{10})
		set, f := must.Get(particle.New(grid)), field(t, grid, func(p []int) float64 { return float64(p[0]) })
		must.OK(t, set.Add(n, "x = 9*uniform()", nil))
		share := (*mesh.Grid)(grid).Share()
		taken := int64(0)
		if world.Rank() == 0 {
			taken = share.Left() - 1<<20
		}
		must.OK(t, share.Reserve(taken))
		err := set.Push("x = 2", nil)
		must.Be(t, err, cuda.ErrOutOfMemory)
		must.Say(t, err, "none is lost")
		names := particle.Names{"f": f}
		must.Be(t, must.Err(set.Sum("f", names)), cuda.ErrOutOfMemory)
		near(t, "the positions", []float64{must.Get(set.Sum("x", nil))}, []float64{2 * n}, 0)
		share.Release(taken)
		near(t, "the sums", []float64{must.Get(set.Sum("f", names)), must.Get(set.Sum("id", nil))}, []float64{2 * n, n * (n - 1) / 2}, 0)
	})
}
