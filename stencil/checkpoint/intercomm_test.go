package checkpoint_test

import (
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda/nccl"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func TestAnIntercommunicatorIsRefused(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		c, path := must.Get(world.Between(mpi.Group{0}, mpi.Group{1})), filepath.Join(t.TempDir(), "a.h5")
		for _, err := range []error{
			checkpoint.Save(c, path, checkpoint.State{}), must.Err(checkpoint.Create(c, path)),
			must.Err(stencil.NewGrid(&bind.Job{World: c}, []int{4})), must.Err(nccl.FromMPI(c, nil)),
		} {
			must.Say(t, err, "intercommunicator", "Merge")
		}
		must.OK(t, c.Close())
	})
}
