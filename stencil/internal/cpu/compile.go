// Package cpu evaluates an equation's tree in plain Go, a row at a time: each
// node, or each group of nodes that one loop covers, makes one pass over a stretch
// of a row that stays in the first-level cache. It is the reference for the GPU's
// kernels, and shares nothing with them but the tree.
package cpu

import (
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// slot is where a row of values lies: in an operand, or else in scratch memory.
type slot struct {
	operand int // -1 for scratch
	offset  int // from the point, in the operand's array; or the number of the scratch row
	uniform bool
}

type pass[T mesh.Real] struct {
	run    rowFunc[T]
	weight T
	dst    slot
	args   []slot
	leaf   *expr.Node // instead of run
}

type compiler[T mesh.Real] struct {
	layouts   []geom.Layout
	passes    []pass[T]
	rows      int
	free      []int
	constants map[int]T      // by scratch row; these are filled once
	rowOf     map[uint64]int // of a constant, by its bits
}

func (c *compiler[T]) scratch(uniform bool) slot {
	row := c.rows
	if n := len(c.free); n > 0 {
		row, c.free = c.free[n-1], c.free[:n-1]
	} else {
		c.rows++
	}
	return slot{operand: -1, offset: row, uniform: uniform}
}

// constant gives equal numbers one row: a difference repeats those of its argument at every offset.
func (c *compiler[T]) constant(x float64) slot {
	row, found := c.rowOf[math.Float64bits(x)]
	if !found {
		row = c.rows
		c.rows++
		c.rowOf[math.Float64bits(x)], c.constants[row] = row, T(x)
	}
	return slot{operand: -1, offset: row, uniform: true}
}

func (c *compiler[T]) isConstant(s slot) bool {
	_, found := c.constants[s.offset]
	return s.operand < 0 && found
}

func (c *compiler[T]) release(slots ...slot) {
	for _, s := range slots {
		if s.operand < 0 && !c.isConstant(s) {
			c.free = append(c.free, s.offset)
		}
	}
}

// widen gives a value that is the same along the row, and so was computed once, a whole row.
func (c *compiler[T]) widen(s slot) slot {
	if !s.uniform || c.isConstant(s) {
		return s
	}
	c.release(s)
	dst := c.scratch(false)
	c.passes = append(c.passes, pass[T]{run: broadcast[T], dst: dst, args: []slot{s}})
	return dst
}

func (c *compiler[T]) emit(run rowFunc[T], weight float64, args ...slot) slot {
	uniform := !slices.ContainsFunc(args, func(s slot) bool { return !s.uniform })
	if !uniform {
		for i := range args {
			args[i] = c.widen(args[i])
		}
	}
	c.release(args...)
	dst := c.scratch(uniform)
	c.passes = append(c.passes, pass[T]{run: run, weight: T(weight), dst: dst, args: args})
	return dst
}

func (c *compiler[T]) all(nodes ...*expr.Node) []slot {
	slots := make([]slot, len(nodes))
	for i, n := range nodes {
		slots[i] = c.node(n)
	}
	return slots
}

func (c *compiler[T]) node(n *expr.Node) slot {
	switch n.Op {
	case expr.Const:
		return c.constant(n.Value)
	case expr.Load:
		stride := c.layouts[n.Operand].Stride
		return slot{operand: n.Operand, offset: n.Offset.Dot(stride), uniform: stride[2] == 0}
	case expr.Live, expr.Cell, expr.Coord, expr.Inside:
		return c.leaf(n)
	case expr.Sum:
		sum := c.node(n.Args[0])
		for _, term := range n.Args[1:] {
			sum = c.emit(add[T], 0, sum, c.node(term))
		}
		return sum
	case expr.Sub:
		return c.emit(sub[T], 0, c.all(n.Args...)...)
	case expr.Div:
		return c.emit(div[T], 0, c.all(n.Args...)...)
	case expr.Neg:
		return c.emit(scale[T], -1, c.node(n.Args[0]))
	case expr.Mul:
		if n.Args[0].Op == expr.Const {
			return c.emit(scale[T], n.Args[0].Value, c.node(n.Args[1]))
		}
		return c.emit(mul[T], 0, c.all(n.Args...)...)
	case expr.Fma:
		return c.fma(n.Args[0], n.Args[1], n.Args[2])
	default:
		return c.emit(apply[T](n.Func.Eval), 0, c.all(n.Args...)...)
	}
}

func (c *compiler[T]) fma(a, b, addend *expr.Node) slot {
	if a.Op == expr.Const && b.Op == expr.Sum {
		if ring := map[int]rowFunc[T]{2: ring2[T], 4: ring4[T], 6: ring6[T]}[len(b.Args)]; ring != nil {
			return c.emit(ring, a.Value, c.all(append([]*expr.Node{addend}, b.Args...)...)...)
		}
	}
	switch {
	case a.Op == expr.Const && b.Op == expr.Sub:
		return c.emit(slope[T], a.Value, c.all(addend, b.Args[0], b.Args[1])...)
	case addend.Op == expr.Neg:
		return c.emit(mulSub[T], 0, c.all(a, b, addend.Args[0])...)
	case a.Op == expr.Const:
		return c.emit(ring1[T], a.Value, c.all(addend, b)...)
	}
	return c.emit(mulAdd[T], 0, c.all(a, b, addend)...)
}

// leaf returns the row of a node that depends on the point's index, or on the step. The worker fills it.
func (c *compiler[T]) leaf(n *expr.Node) slot {
	dst := c.scratch(n.Op != expr.Inside && (n.Op != expr.Coord || n.Operand != 2))
	c.passes = append(c.passes, pass[T]{leaf: n, dst: dst})
	return dst
}

// compile returns the passes that leave each update's value in its target.
func compile[T mesh.Real](stage expr.Stage, layouts []geom.Layout) *compiler[T] {
	c := &compiler[T]{layouts: layouts, constants: map[int]T{}, rowOf: map[uint64]int{}}
	for _, u := range stage.Updates {
		result := c.widen(c.node(u.Value))
		if result.operand >= 0 || c.isConstant(result) {
			c.passes = append(c.passes, pass[T]{run: copyRow[T], args: []slot{result}})
		}
		c.passes[len(c.passes)-1].dst = slot{operand: u.Target}
		c.release(result)
	}
	return c
}
