package element

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Point is all variables at a row and an element of a matrix.
type Point[T stencil.Real] struct {
	Matrix       *Matrix[T]
	Row, Element int
}

// View is points of any matrices, such as those on one side of some faces. It
// acts as a matrix of one row, with an element for each point: reading it gathers, and writing it scatters.
type View[T stencil.Real] struct {
	backend   *Backend[T]
	life      *resource
	variables int
	needs     []*resource // of the matrices
	storages  []*storage[T]
	indices   []int64 // the place in a storage, and in the lowest byte the storage's number
	onDevice  device.Array[int64]
}

const maxViewMatrices = 32

// NewView returns that of some points, whose matrices have the given number of variables. It may have none.
func (b *Backend[T]) NewView(variables int, points []Point[T]) (*View[T], error) {
	if _, err := b.shaped(1, variables, len(points)); err != nil {
		return nil, wrap("Backend.NewView", err)
	}
	v := &View[T]{backend: b, variables: variables, indices: make([]int64, len(points))}
	for i, p := range points {
		if err := v.add(i, p); err != nil {
			return nil, fmt.Errorf("element.Backend.NewView: point %d: %w", i, err)
		}
	}
	v.life = newResource(b.home, "view")
	var err error
	if len(points) > 0 {
		v.onDevice, err = device.ArrayOf(b.home.Device, v.indices)
		v.life.own(func() error { return v.onDevice.Free() })
	}
	if err := v.life.made(err); err != nil {
		return nil, wrap("Backend.NewView", err)
	}
	return v, nil
}

func (v *View[T]) add(i int, p Point[T]) error {
	m := p.Matrix
	switch err := v.backend.owns(m); {
	case err != nil:
		return err
	case m.variables != v.variables:
		return fmt.Errorf("its matrix has %d variables, and the view %d", m.variables, v.variables)
	case p.Row < 0 || p.Row >= m.rows || p.Element < 0 || p.Element >= m.elements:
		return fmt.Errorf("row %d and element %d are not within %v", p.Row, p.Element, m)
	}
	if !slices.Contains(v.needs, m.life) {
		v.needs = append(v.needs, m.life)
	}
	v.indices[i] = int64(m.index(p.Row, p.Element))<<8 | int64(lang.Place(&v.storages, m.storage))
	if len(v.storages) > maxViewMatrices {
		return fmt.Errorf("a view spans at most %d matrices", maxViewMatrices)
	}
	return nil
}

// Shape returns 1, the number of variables and that of the points.
func (v *View[T]) Shape() (rows, variables, elements int) {
	if v == nil {
		return 0, 0, 0
	}
	return 1, v.variables, len(v.indices)
}

func (v *View[T]) usable() error {
	if v == nil || v.life == nil {
		return errors.New("the view is nil")
	}
	return allUsable(v.resources())
}

func allUsable(resources []*resource) error {
	for _, r := range resources {
		if err := r.usable(); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the view. Its matrices stay.
func (v *View[T]) Close() error {
	if v == nil || v.life == nil {
		return errors.New("element.View.Close: the view is nil")
	}
	return wrap("View.Close", v.life.Close())
}
