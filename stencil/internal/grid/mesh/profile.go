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
	patch  geom.Patch
	due    Due
	values device.Array[T]
	fills  int
}

// NewProfile is collective.
func NewProfile[T Real](g *Grid, axis int, edges geom.Edges, stagger geom.Vec) (*Profile[T], error) {
	g.Expect("type, axis, edges and staggering", fmt.Sprintf("%T", T(0)), axis, edges, stagger)
	p, err := newProfile[T](g, axis)
	p.patch.Edges, p.patch.Stagger = edges, stagger
	if err := g.Home().Adopt(p, err); err != nil {
		return nil, err
	}
	return p, nil
}

// Twin returns a profile of zeros with the same edges and staggering. It is local, and the caller frees it, even after an error.
func (p *Profile[T]) Twin() (*Profile[T], error) {
	twin, err := newProfile[T](p.grid, p.axis)
	twin.patch = p.patch
	return twin, err
}

// NewTable returns a profile that has a value for every index, also beyond the grid. It is local, and
// the caller frees it, even after an error.
func NewTable[T Real](g *Grid, axis int, value func(index int) float64) (*Profile[T], error) {
	p, err := newProfile[T](g, axis)
	if err == nil {
		err = p.assign(func(index int) T { return T(value(index)) })
	}
	return p, err
}

func newProfile[T Real](g *Grid, axis int) (p *Profile[T], err error) {
	p = &Profile[T]{grid: g, axis: axis, patch: geom.Patch{Partition: g.geometry.Partition}}
	p.values, err = device.NewArray[T](g.Device(), p.length())
	return p, err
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

// Patch returns the profile's geometry, with its walls.
func (p *Profile[T]) Patch() *geom.Patch { return &p.patch }

// Ref returns the profile's memory.
func (p *Profile[T]) Ref(bool) (device.Ref, error) { return p.values.Ref(), p.Usable() }

// Fill sets each value from its global index. Those beyond the grid are what an exchange would give a coefficient.
func (p *Profile[T]) Fill(value func(index int) T) error {
	if err := p.Usable(); err != nil {
		return err
	}
	if value == nil {
		return errors.New("the function is nil")
	}
	return p.assign(func(index int) T {
		from, sign := p.patch.Source(p.axis, index)
		if sign == 0 {
			return 0
		}
		return T(sign) * value(from)
	})
}

// assign asks for the value of each index of the rank and its margins. On a periodic axis those wrap.
func (p *Profile[T]) assign(value func(index int) T) error {
	values := make([]T, p.length())
	n := p.patch.Shape[p.axis]
	for i := range values {
		index := p.grid.owned.Lo[p.axis] - ProfileMargin + i
		if p.patch.Periodic[p.axis] {
			index -= geom.FloorDiv(index, n) * n
		}
		values[i] = value(index)
	}
	p.fills++
	return p.values.Assign(values)
}

// Fills counts how often the values have been set.
func (p *Profile[T]) Fills() int { return p.fills }

// Free releases the memory.
func (p *Profile[T]) Free() error { return p.values.Free() }

// Close frees a profile from NewProfile.
func (p *Profile[T]) Close() error {
	if p == nil || p.grid == nil {
		return p.Usable()
	}
	return errors.Join(p.grid.Home().Disown(p), p.Free())
}
