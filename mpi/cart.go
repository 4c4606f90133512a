package mpi

import (
	"fmt"
	"slices"
)

// Cart is a communicator whose ranks form a grid, numbered with the last axis varying fastest.
type Cart struct {
	*Comm
	dims     []int
	periodic []bool
}

// Cart arranges all the ranks, which keep their numbers, in a grid with dims
// ranks along each axis. A nil periodic means that no axis wraps. It is collective.
func (c *Comm) Cart(dims []int, periodic []bool) (*Cart, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Comm.Cart", err)
	}
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	if len(dims) == 0 || len(periodic) != len(dims) {
		return nil, fmt.Errorf("mpi.Comm.Cart: %d extents and %d periodic flags do not describe a grid", len(dims), len(periodic))
	}
	extents, wraps := make([]int32, len(dims)), make([]int32, len(dims))
	left := c.size
	for a, n := range dims {
		if n < 1 || left%n != 0 {
			left = 0
			break
		}
		left /= n
		if extents[a] = int32(n); periodic[a] {
			wraps[a] = 1
		}
	}
	if left != 1 {
		return nil, fmt.Errorf("mpi.Comm.Cart: a grid of %v does not have %d ranks", dims, c.size)
	}
	comm, err := c.derive("Comm.Cart", func() (engine, error) { return c.engine.cart(extents, wraps) })
	if err != nil {
		return nil, err
	}
	return &Cart{Comm: comm, dims: slices.Clone(dims), periodic: slices.Clone(periodic)}, nil
}

// Sub returns the grid of the ranks that differ from this one along the given
// axes alone, such as its row. The axes keep their order. It is collective.
func (c *Cart) Sub(axes ...int) (*Cart, error) {
	if len(axes) == 0 || slices.Min(axes) < 0 || slices.Max(axes) >= len(c.dims) {
		return nil, fmt.Errorf("mpi.Cart.Sub: %v are not some of the %d axes", axes, len(c.dims))
	}
	sub, keep := &Cart{}, make([]int32, len(c.dims))
	for axis := range keep {
		if slices.Contains(axes, axis) {
			keep[axis], sub.dims, sub.periodic = 1, append(sub.dims, c.dims[axis]), append(sub.periodic, c.periodic[axis])
		}
	}
	var err error
	if sub.Comm, err = c.derive("Cart.Sub", func() (engine, error) { return c.engine.cartSub(keep) }); err != nil {
		return nil, err
	}
	return sub, nil
}

// Dims returns the number of ranks along each axis.
func (c *Cart) Dims() []int { return slices.Clone(c.dims) }

// Coords returns this rank's place in the grid.
func (c *Cart) Coords() []int {
	coords := make([]int, len(c.dims))
	for a, rank := len(coords)-1, c.rank; a >= 0; a-- {
		coords[a], rank = rank%c.dims[a], rank/c.dims[a]
	}
	return coords
}

// Shift returns the ranks that lie by places behind and ahead of this one along
// an axis. Beyond an end that does not wrap lies [NoRank].
func (c *Cart) Shift(axis, by int) (source, dest int, err error) {
	if axis < 0 || axis >= len(c.dims) {
		return NoRank, NoRank, fmt.Errorf("mpi.Cart.Shift: there is no axis %d among %d", axis, len(c.dims))
	}
	n, here, stride := c.dims[axis], c.Coords()[axis], 1
	for _, extent := range c.dims[axis+1:] {
		stride *= extent
	}
	at := func(i int) int {
		if !c.periodic[axis] && (i < 0 || i >= n) {
			return NoRank
		}
		return c.rank + ((i%n+n)%n-here)*stride
	}
	return at(here - by), at(here + by), nil
}
