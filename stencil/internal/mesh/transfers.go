package mesh

import (
	"errors"
	"fmt"
)

// ErrTransfer means that data would have moved between host and device unasked, on a grid that forbids it.
var ErrTransfer = errors.New("implicit transfers are off")

// Implicit is called before a transfer that the user has not asked for by name. If the grid is on a GPU
// and forbids those, it returns an error that says what would have moved, and the cure.
func (g *Grid) Implicit(what, cure string) error {
	if !g.geometry.NoTransfers || g.stream == nil {
		return nil
	}
	return fmt.Errorf("%w, but %s: %s, or make the grid without stencil.NoImplicitTransfers", ErrTransfer, what, cure)
}
