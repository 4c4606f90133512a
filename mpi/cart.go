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
	if err := c.ordinary(); err != nil {
		return nil, wrap("Comm.Cart", err)
	}
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	k := named("Comm.Cart")
	k.details, k.refusal = fmt.Sprintf("the extents %v, periodic %v", dims, periodic), c.checkGrid(dims, periodic)
	comm, err := c.derive(k, func() (engine, error) {
		if len(dims) == 0 {
			return c.engine.dup()
		}
		extents, wraps := make([]int32, len(dims)), make([]int32, len(dims))
		for a, n := range dims {
			extents[a] = int32(n)
			if periodic[a] {
				wraps[a] = 1
			}
		}
		return c.engine.cart(extents, wraps)
	})
	if err != nil {
		return nil, err
	}
	cart := &Cart{Comm: comm, dims: slices.Clone(dims), periodic: slices.Clone(periodic)}
	cart.connect()
	return cart, nil
}

// connect gives the communicator the grid's neighbours.
func (c *Cart) connect() {
	var ranks []int
	for axis := range c.dims {
		behind, ahead, _ := c.Shift(axis, 1) // the axis exists
		ranks = append(ranks, behind, ahead)
	}
	c.topology = &topology{sources: ranks, dests: ranks, paired: true}
}

func (c *Comm) checkGrid(dims []int, periodic []bool) error {
	if len(periodic) != len(dims) {
		return fmt.Errorf("%d extents and %d periodic flags do not describe a grid", len(dims), len(periodic))
	}
	left := c.size
	for _, n := range dims {
		if n < 1 || left%n != 0 {
			left = 0
			break
		}
		left /= n
	}
	if left != 1 {
		return fmt.Errorf("a grid of %v does not have %d ranks", dims, c.size)
	}
	return nil
}

// Sub returns the grid of the ranks that differ from this one along the given
// axes alone, such as its row. The axes keep their order. With none, the rank is alone. It is collective.
func (c *Cart) Sub(axes ...int) (*Cart, error) {
	if c.isNil() {
		return nil, wrap("Cart.Sub", errNilComm)
	}
	sub, keep := &Cart{}, make([]int32, len(c.dims))
	var kept []int
	for axis := range keep {
		if slices.Contains(axes, axis) {
			keep[axis], kept = 1, append(kept, axis)
			sub.dims, sub.periodic = append(sub.dims, c.dims[axis]), append(sub.periodic, c.periodic[axis])
		}
	}
	k := named("Cart.Sub")
	k.details = fmt.Sprint("the axes ", kept)
	if slices.ContainsFunc(axes, func(axis int) bool { return axis < 0 || axis >= len(c.dims) }) {
		k.refusal = fmt.Errorf("%v are not some of the %d axes", axes, len(c.dims))
	}
	var err error
	sub.Comm, err = c.derive(k, func() (engine, error) {
		if len(axes) == 0 { // on which libraries differ
			return c.engine.split(c.rank, 0)
		}
		return c.engine.cartSub(keep)
	})
	if err != nil {
		return nil, err
	}
	sub.connect()
	return sub, nil
}

func (c *Cart) isNil() bool { return c == nil || c.Comm == nil }

// Dims returns the number of ranks along each axis.
func (c *Cart) Dims() []int {
	if c.isNil() {
		return nil
	}
	return slices.Clone(c.dims)
}

// Coords returns this rank's place in the grid.
func (c *Cart) Coords() []int {
	if c.isNil() {
		return nil
	}
	return c.coordsOf(c.rank)
}

// CoordsOf returns any rank's place in the grid.
func (c *Cart) CoordsOf(rank int) ([]int, error) {
	if c.isNil() {
		return nil, wrap("Cart.CoordsOf", errNilComm)
	}
	if err := c.checkRank(rank); err != nil {
		return nil, wrap("Cart.CoordsOf", err)
	}
	return c.coordsOf(rank), nil
}

func (c *Cart) coordsOf(rank int) []int {
	coords := make([]int, len(c.dims))
	for a := len(coords) - 1; a >= 0; a-- {
		coords[a], rank = rank%c.dims[a], rank/c.dims[a]
	}
	return coords
}

// RankAt returns the rank at a place in the grid. Beyond an end that does not wrap lies [NoRank].
func (c *Cart) RankAt(coords ...int) (int, error) {
	if c.isNil() {
		return NoRank, wrap("Cart.RankAt", errNilComm)
	}
	if len(coords) != len(c.dims) {
		return NoRank, fmt.Errorf("mpi.Cart.RankAt: %v is no place on %d axes", coords, len(c.dims))
	}
	return c.rankAt(coords), nil
}

func (c *Cart) rankAt(coords []int) (rank int) {
	for axis, n := range c.dims {
		i := coords[axis]
		if !c.periodic[axis] && (i < 0 || i >= n) {
			return NoRank
		}
		rank = rank*n + (i%n+n)%n
	}
	return rank
}

// Shift returns the ranks that lie by places behind and ahead of this one along
// an axis. Beyond an end that does not wrap lies [NoRank].
func (c *Cart) Shift(axis, by int) (source, dest int, err error) {
	if c.isNil() {
		return NoRank, NoRank, wrap("Cart.Shift", errNilComm)
	}
	if axis < 0 || axis >= len(c.dims) {
		return NoRank, NoRank, fmt.Errorf("mpi.Cart.Shift: there is no axis %d among %d", axis, len(c.dims))
	}
	behind, ahead := c.Coords(), c.Coords()
	behind[axis] -= by
	ahead[axis] += by
	return c.rankAt(behind), c.rankAt(ahead), nil
}
