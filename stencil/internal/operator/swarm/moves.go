package swarm

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// move gives the particle a new position. The names from ":=" keep the values that they had at the old one.
func (c *script) move(to []*symbolic.Node) {
	for _, name := range slices.Sorted(maps.Keys(c.names.Known)) {
		if !lang.IsKept(name) {
			continue
		}
		c.names.Known[name] = c.names.Known[name].Map(func(n *symbolic.Node) *symbolic.Node {
			if symbolic.Leaves([]*symbolic.Node{n}, symbolic.Coordinate, symbolic.Spline) == nil {
				return n
			}
			return c.add(symbolic.Earlier, step{node: n, column: -1})
		})
	}
	if further := c.obliquely(c.jump(to)); !slices.Equal(further, c.Logical.Nodes) {
		c.jump(further)
	}
}

// jump moves the particle, and applies the walls. It returns the position as it was before those.
func (c *script) jump(to []*symbolic.Node) (aim []*symbolic.Node) {
	for axis, n := range to {
		aim = append(aim, c.add(symbolic.Held, step{node: n, column: -1, moves: axis == len(to)-1}))
	}
	bounces := make([]*symbolic.Node, len(to))
	for axis := range to {
		bounces[axis] = c.add(symbolic.Held, step{column: -1, bounces: axis})
	}
	for axis, walls := range c.set.walls {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(walls[0].Vectors, walls[1].Vectors)))) {
			c.mirror(name, axis, bounces[axis])
		}
	}
	return aim
}

// obliquely returns the position at which a reflection ends. The walls have mirrored it along a logical axis, which a
// mapping may have made oblique to the physical normal.
func (c *script) obliquely(aim []*symbolic.Node) []*symbolic.Node {
	position := slices.Clone(c.Logical.Nodes)
	for axis, walls := range c.set.walls {
		back := c.Sub(c.Logical.Nodes[axis], aim[axis])
		for other := range position {
			slant := c.Inner(c.normal(axis), c.normal(other))
			if other != axis && (walls[0].Reflects || walls[1].Reflects) && !symbolic.Vanishes(slant) {
				shift := c.Mul(back, c.Div(slant, c.Inner(c.normal(axis), c.normal(axis))))
				position[other] = c.Add(position[other], c.Call("where", back, shift, c.Const(0)))
			}
		}
	}
	return position
}

// normal returns a vector that is normal to the faces across an axis.
func (c *script) normal(axis int) symbolic.Tensor {
	axes := len(c.Logical.Nodes)
	return symbolic.Vector(c.Normals.Nodes[axis*axes:][:axes]...)
}

// mirror reflects an attribute in the faces across an axis, where a test holds. A single number changes its sign.
func (c *script) mirror(name string, axis int, test *symbolic.Node) {
	old, normal := c.names.Known[name].Nodes, c.normal(axis)
	if len(old) == 1 {
		normal = symbolic.Vector(c.Const(1))
	}
	along := c.Div(c.Inner(normal, symbolic.Vector(old[:len(normal.Nodes)]...)), c.Inner(normal, normal))
	nodes := slices.Clone(old)
	for entry, n := range normal.Nodes {
		nodes[entry] = c.Call("where", test, c.Sub(old[entry], c.Mul(c.Mul(c.Const(2), along), n)), old[entry])
	}
	first, _ := c.set.columnsOf(name)
	c.setAttribute(name, first, nodes)
}
