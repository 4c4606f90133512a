package mesh

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Profile is a coefficient that varies along one axis, stored for this rank's
// indices on it. Its fields are unexported because stencil.Profile has the same ones.
type Profile[T Real] struct {
	grid   *Grid
	axis   int // of the three
	due    Due
	values device.Array[T]
}

// NewProfile is collective.
func NewProfile[T Real](g *Grid, axis int) (*Profile[T], error) {
	p := &Profile[T]{grid: g, axis: axis}
	g.Expect("type and axis", fmt.Sprintf("%T", T(0)), axis)
	var err error
	p.values, err = device.NewArray[T](g.Device(), p.length())
	if err := g.Home().Adopt(p, err); err != nil {
		return nil, err
	}
	return p, nil
}

// ProfileMargin is how many of the neighbours' values a profile has on either side, so that it needs no exchange.
const ProfileMargin = 128

func (p *Profile[T]) length() int { return p.grid.owned.Size()[p.axis] + 2*ProfileMargin }

// Axis returns the one of the three along which the profile varies.
func (p *Profile[T]) Axis() int { return p.axis }

// Usable reports a profile that is nil or closed.
func (p *Profile[T]) Usable() error {
	switch {
	case p == nil || p.grid == nil:
		return errors.New("the profile is nil")
	case !p.values.Allocated():
		return fmt.Errorf("profile: %w", cuda.ErrClosed)
	}
	return p.due.Settle()
}

// Grid returns the profile's grid.
func (p *Profile[T]) Grid() *Grid { return p.grid }

// Layout addresses the profile like a field whose other strides are zero.
func (p *Profile[T]) Layout() geom.Layout {
	l := geom.Layout{Origin: ProfileMargin}
	l.Stride[p.axis] = 1
	return l
}

// Array returns the profile's memory.
func (p *Profile[T]) Array() (device.Array[T], error) { return p.values, p.Usable() }

// Fill sets each value from its global index. Beyond an edge it is zero.
func (p *Profile[T]) Fill(value func(index int) T) error {
	if err := p.Usable(); err != nil {
		return err
	}
	if value == nil {
		return errors.New("the function is nil")
	}
	values := make([]T, p.length())
	n := p.grid.geometry.Shape[p.axis]
	for i := range values {
		index := p.grid.owned.Lo[p.axis] - ProfileMargin + i
		if turns := geom.FloorDiv(index, n); turns == 0 || p.grid.geometry.Periodic[p.axis] {
			values[i] = value(index - turns*n)
		}
	}
	return p.values.Assign(values)
}

// Close frees the profile.
func (p *Profile[T]) Close() error {
	if p == nil || p.grid == nil {
		return p.Usable()
	}
	return errors.Join(p.grid.Home().Disown(p), p.values.Free())
}
