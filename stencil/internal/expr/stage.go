package expr

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Stage is updates on one box that one sweep can do, in order at each point: none reads a neighbour's
// value of what the stage writes. Its operands are numbered anew, in the order in which it meets them.
type Stage struct {
	Updates  []Update
	Operands []int // their numbers in the system
}

// Fuse groups consecutive updates into as few stages as their order allows.
func Fuse(updates []Update) (stages []Stage) {
	for len(updates) > 0 {
		n := 1
		for n < len(updates) && !slices.ContainsFunc(updates[:n], updates[n].follows) {
			n++
		}
		var s Stage
		number := func(operand int) int {
			if !slices.Contains(s.Operands, operand) {
				s.Operands = append(s.Operands, operand)
			}
			return slices.Index(s.Operands, operand)
		}
		for _, u := range updates[:n] {
			s.Updates = append(s.Updates, u.Renumbered(number))
		}
		stages, updates = append(stages, s), updates[n:]
	}
	return stages
}

// follows reports whether u needs a later sweep than an earlier update.
func (u Update) follows(earlier Update) bool {
	none := geom.Vec{}
	return u.Box != earlier.Box || u.Value.Reach(earlier.Target).Depth != none || earlier.Value.Reach(u.Target).Depth != none ||
		earlier.Reduce != "" && u.Value.Uses(Cell, earlier.Cell)
}

// Renumbered returns the update with other numbers for its operands.
func (u Update) Renumbered(number func(operand int) int) Update {
	u.Target = number(u.Target)
	u.Value = u.Value.Rewrite(func(leaf *Node) {
		if leaf.Op == Load {
			leaf.Operand = number(leaf.Operand)
		}
	})
	return u
}

// Box returns the points that the stage updates.
func (s Stage) Box() geom.Box { return s.Updates[0].Box }

// Reach returns the ghosts of an operand that the stage reads.
func (s Stage) Reach(operand int) geom.Reach {
	all := node(Sum)
	for _, u := range s.Updates {
		all.Args = append(all.Args, u.Value)
	}
	return all.Reach(operand)
}

// Writes reports whether the stage writes an operand.
func (s Stage) Writes(operand int) bool {
	return slices.ContainsFunc(s.Updates, func(u Update) bool { return u.Target == operand })
}

// Offsets returns where the stage reads the values that an operand had before it.
func (s Stage) Offsets(operand int) (offsets []geom.Vec) {
	for _, u := range s.Updates {
		u.Value.Walk(func(n *Node) {
			if n.Op == Load && n.Operand == operand && !slices.Contains(offsets, n.Offset) {
				offsets = append(offsets, n.Offset)
			}
		})
		if u.Target == operand {
			break
		}
	}
	return offsets
}

// Count returns one more than the highest number of the updates' leaves of a kind.
func Count(updates []Update, op Op) (n int) {
	for _, u := range updates {
		u.Value.Walk(func(leaf *Node) {
			if leaf.Op == op {
				n = max(n, leaf.Operand+1)
			}
		})
	}
	return n
}
