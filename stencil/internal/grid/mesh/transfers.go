package mesh

import (
	"fmt"

	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/mpi"
)

// ErrTransfer means that data would have moved between host and device unasked, on a grid that forbids it.
var ErrTransfer = track.ErrTransfer

// Implicit is called before a transfer that the user has not asked for by name. If the grid is on a GPU
// and forbids those, it returns an error that says what would have moved, and the cure.
func (g *Grid) Implicit(what, cure string) error {
	if !g.geometry.NoTransfers || g.stream == nil {
		return nil
	}
	return fmt.Errorf("%w, but %s: %s, or make the grid without stencil.NoImplicitTransfers", ErrTransfer, what, cure)
}

// Direct is Implicit for device memory that is about to be given to MPI, which may stage it. All ranks get the same answer.
func (g *Grid) Direct(what string) error {
	transport, reason := g.Comm().Transport()
	if !g.geometry.NoTransfers || transport == mpi.CUDAAware {
		return nil
	}
	return g.Implicit(fmt.Sprintf("MPI would stage %s through the host (%s)", what, reason), "use a CUDA-aware MPI")
}
