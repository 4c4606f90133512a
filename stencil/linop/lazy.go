package linop

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/lazy"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// Identity returns the identity on a space.
func Identity[T stencil.Number](s stencil.Space) (*Matrix[T], error) {
	return made[T]("Identity")(lazy.Identity[T](mesh.Cast[mesh.Grid](s)))
}

// NewDiagonal returns the matrix that multiplies by d, point by point. It follows later changes to d's values.
func NewDiagonal[T stencil.Number](d stencil.Vector[T]) (*Matrix[T], error) {
	fields := op.Inner[T](d)
	if len(fields) > 0 && fields[0].Usable() == nil {
		mesh.ExpectFields(fields[0].Grid().Home(), "NewDiagonal", fields)
	}
	return made[T]("NewDiagonal")(lazy.Diagonal(fields, false))
}

// Sum returns the operator that applies each term and adds the results, in order.
func Sum[T stencil.Number](terms ...Operator[T]) (*Matrix[T], error) {
	return made[T]("Sum")(combined(terms, lazy.Sum[T]))
}

// Product returns the operator that applies the last factor first. It keeps a vector between each two.
func Product[T stencil.Number](factors ...Operator[T]) (*Matrix[T], error) {
	product := func(list []*op.Matrix[T]) (*op.Matrix[T], error) { return lazy.Product(1, list) }
	return made[T]("Product")(combined(factors, product))
}

// Scale returns the operator that applies a, and multiplies the result by a number.
func Scale[T stencil.Number](number T, a Operator[T]) (*Matrix[T], error) {
	m, err := inside(a)
	if err != nil {
		return nil, wrap("Scale", err)
	}
	m.Home().Expect("number", number)
	return made[T]("Scale")(lazy.Product(number, []*op.Matrix[T]{m}))
}

// NewBlock returns the operator with the given rows of blocks, of which a nil one is zero. Its codomain
// is the rows' codomains, one after another, and its domain the columns' domains; each may have several grids.
func NewBlock[T stencil.Number](rows [][]Operator[T]) (*Matrix[T], error) {
	blocks := make([][]*op.Matrix[T], len(rows))
	for i, row := range rows {
		blocks[i] = make([]*op.Matrix[T], len(row))
		for j, a := range row {
			if a == nil {
				continue
			}
			var err error
			if blocks[i][j], err = inside(a); err != nil {
				return nil, wrap("NewBlock", fmt.Errorf("block (%d, %d): %w", i, j, err))
			}
		}
	}
	return made[T]("NewBlock")(lazy.Block(blocks))
}

func combined[T stencil.Number](operators []Operator[T],
	combine func([]*op.Matrix[T]) (*op.Matrix[T], error)) (*op.Matrix[T], error) {
	if len(operators) == 0 {
		return nil, errors.New("there is no operand")
	}
	list := make([]*op.Matrix[T], len(operators))
	for i, a := range operators {
		var err error
		if list[i], err = inside(a); err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
	}
	return combine(list)
}
