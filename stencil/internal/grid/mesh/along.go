package mesh

import (
	"errors"
	"io"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// axisComms is the service behind AxisComms.
type axisComms struct {
	comms [3]*mpi.Comm
	err   error
}

// AxisComms returns, for each axis that is split, the ranks that share this one's lines along it,
// in order. The first call is collective, and they are closed with the grid.
func (g *Grid) AxisComms() ([3]*mpi.Comm, error) {
	a := g.Home().Service(axisComms{}, func() io.Closer {
		a := &axisComms{}
		for i, axis := range geom.Axes(g.geometry.Axes) {
			if g.geometry.Ranks[axis] > 1 && a.err == nil {
				var sub *mpi.Cart
				if sub, a.err = g.cart.Sub(i); a.err == nil {
					a.comms[axis] = sub.Comm
				}
			}
		}
		return a
	}).(*axisComms)
	return a.comms, a.err
}

func (a *axisComms) Close() (err error) {
	for _, c := range a.comms {
		if c != nil {
			err = errors.Join(err, c.Close())
		}
	}
	return err
}
