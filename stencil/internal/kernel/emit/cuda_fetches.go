package emit

import (
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// fetches reports whether a value is an input of several steps, which is read a turn before it is needed.
// That takes no branch: where the input is not needed, any of its values will do.
func (b *Block) fetches(v *schedule.Value) bool {
	return b.Steps > 0 && v.Node != nil && v.Roots[0].Op == graph.Load
}

// prepareFetch points to the first plane that is needed, and reads it.
func (b *Block) prepareFetch(v *schedule.Value) {
	o, column := v.Roots[0].Index, "0"
	if v.Roots[0].Varies[2] {
		column = "k"
	}
	b.Prologue.Add("const T* from%d = b%d + at%d.index(%s, 0, 0);",
		v.Number, b.Operands[o].Buffers[0], o, plus("first", v.Need.Lo[0]))
	b.Prologue.Add("T ahead%d[rows];", v.Number)
	for r := range b.Rows {
		b.Prologue.Add("const int across%d_%d = on%[1]d_%[2]d ? (j + %[2]d) * at%[3]d.row + %[4]s : 0;",
			v.Number, r, o, column)
		b.Prologue.Add("ahead%d[%d] = __ldg(from%[1]d + across%[1]d_%[2]d);", v.Number, r)
	}
}

// advanceFetch takes the plane that the last turn has read, reads the next, and calls a later one into the cache.
func (b *Block) advanceFetch(to *Lines, v *schedule.Value) {
	o, next := v.Roots[0].Index, v.Lead[0]+1
	later, soon := v.Need, v.Need // the planes after the first, and those that have one so far ahead
	later.Lo[0]++
	soon.Hi[0] -= b.Ahead
	to.Add("if (%s) from%d += at%d.plane;", b.due(later, "i", next), v.Number, o)
	for r := range b.Rows {
		to.Add("v%d[0][%d][0] = ahead%[1]d[%[2]d];", v.Number, r)
		to.Add("ahead%d[%d] = __ldg(from%[1]d + across%[1]d_%[2]d);", v.Number, r)
		if b.Ahead > 0 {
			to.Add("if (%s) prefetch(from%d + across%[2]d_%[3]d + %[4]d * at%[5]d.plane);",
				b.due(soon, "i", next), v.Number, r, b.Ahead, o)
		}
	}
}
