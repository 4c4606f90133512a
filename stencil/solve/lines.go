package solve

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/pencil"
	"github.com/halogo/halogo/stencil/linop"
)

// NewLinewise returns the operator that has a routine of the host's change each whole line along an axis,
// in place. A rank calls it for its share of the lines, one at a time, and it must not keep the slice. From a GPU,
// the lines come in one copy and return in another. If it fails on any rank, Apply returns an error
// on all, and the output is undefined. The operator has no transpose, and cannot be captured.
func NewLinewise[T stencil.Number](g *stencil.Grid, axis int, routine func(line []T) error) (*linop.Matrix[T], error) {
	return alongAxes("NewLinewise", "a host routine", g, fmt.Sprint("axis ", axis), func(shape []int) (steps[T], error) {
		if axis < 0 || axis >= len(shape) {
			return nil, fmt.Errorf("there is no axis %d among %d", axis, len(shape))
		}
		if routine == nil {
			return nil, errors.New("the routine is nil")
		}
		return steps[T]{pencil.OnHost(axis, routine)}, nil
	})
}

type steps[T stencil.Number] = []pencil.Step[T]

// alongAxes makes an operator that works on lines. All ranks must have been given the same.
// If prepare fails on any rank, it fails on all.
func alongAxes[T stencil.Number](call, name string, g *stencil.Grid, given any,
	prepare func(shape []int) (steps[T], error)) (*linop.Matrix[T], error) {
	grid := (*mesh.Grid)(g)
	if err := grid.Usable(); err != nil {
		return nil, wrap(call, err)
	}
	if err := mesh.SameEverywhere(grid.Comm(), "operators", fmt.Sprint(name, " with ", given)); err != nil {
		return nil, wrap(call, err)
	}
	list, err := prepare(g.Shape())
	m, err := pencil.New(grid, name, list, err)
	return (*linop.Matrix[T])(m), wrap(call, err)
}
