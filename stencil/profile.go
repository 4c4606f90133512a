package stencil

import (
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Profile is a coefficient that varies along one axis only, such as a damping
// layer's. It is stored as one line of values, so reading it costs no memory traffic.
type Profile[T Real] mesh.Profile[T]

// NewProfile returns a profile of zeros along an axis.
func NewProfile[T Real](g *Grid, axis int) (*Profile[T], error) {
	if err := g.inner().Usable(); err != nil {
		return nil, wrap("NewProfile", err)
	}
	axis, err := widenAxis(axis, g.inner().Geometry().Axes)
	if err := mpi.Agree(g.inner().Comm(), err); err != nil {
		return nil, wrap("NewProfile", err)
	}
	p, err := mesh.NewProfile[T](g.inner(), axis)
	return (*Profile[T])(p), wrap("NewProfile", err)
}

// Fill sets each value from its index along the axis. It is local: value is called for this
// rank's indices and for those near them. Beyond the ends of an axis that is not periodic, a profile is zero.
func (p *Profile[T]) Fill(value func(index int) T) error {
	return wrap("Profile.Fill", (*mesh.Profile[T])(p).Fill(value))
}

// Close frees the profile.
func (p *Profile[T]) Close() error { return wrap("Profile.Close", (*mesh.Profile[T])(p).Close()) }
