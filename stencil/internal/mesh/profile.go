package mesh

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/geom"
)

// Profile is a coefficient that varies along one axis, stored for this rank's
// indices on it. Its fields are unexported because stencil.Profile has the same ones.
type Profile[T Real] struct {
	grid   *Grid
	axis   int // of the three
	values Array[T]
}

// NewProfile is collective.
func NewProfile[T Real](g *Grid, axis int) (*Profile[T], error) {
	p := &Profile[T]{grid: g, axis: axis}
	var err error
	p.values, err = NewArray[T](g, p.length())
	if err := g.Adopt(p, err); err != nil {
		return nil, err
	}
	return p, nil
}

// length leaves room for whole vectors.
func (p *Profile[T]) length() int {
	return geom.RoundUp(p.grid.owned.Size()[p.axis], Lanes[T]())
}

// Usable reports a profile that is nil or closed.
func (p *Profile[T]) Usable() error {
	switch {
	case p == nil || p.grid == nil:
		return errors.New("the profile is nil")
	case !p.values.Allocated():
		return fmt.Errorf("profile: %w", cuda.ErrClosed)
	}
	return nil
}

// Grid returns the profile's grid.
func (p *Profile[T]) Grid() *Grid { return p.grid }

// Layout addresses the profile like a field whose other strides are zero.
func (p *Profile[T]) Layout() geom.Layout {
	var l geom.Layout
	l.Stride[p.axis] = 1
	return l
}

// Array returns the profile's memory.
func (p *Profile[T]) Array() (Array[T], error) { return p.values, p.Usable() }

// Fill sets each value from its global index.
func (p *Profile[T]) Fill(value func(index int) T) error {
	if err := p.Usable(); err != nil {
		return err
	}
	values := make([]T, p.length())
	for i := range p.grid.owned.Size()[p.axis] {
		values[i] = value(p.grid.owned.Lo[p.axis] + i)
	}
	return p.values.Assign(p.grid, values)
}

// Close frees the profile.
func (p *Profile[T]) Close() error {
	if p == nil || p.grid == nil {
		return p.Usable()
	}
	return errors.Join(p.grid.Disown(p), p.values.Free(p.grid))
}
