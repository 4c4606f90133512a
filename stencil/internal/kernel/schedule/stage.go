// Package schedule decides which updates share a kernel, and where each of a kernel's values lives:
// inline or in a register, in a queue along the march, in memory that a tile shares, or in a temporary array.
// No decision here changes a bit of a result.
package schedule

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Stages groups consecutive updates into as few kernels as their order allows. The updates of a stage
// have one box, and none reads neighbours of what the stage writes, or the result of one of its sums.
func Stages(updates []graph.Update) (stages [][]graph.Update) {
	var written, shifted, summed map[int]bool // in the last stage
	for _, u := range updates {
		neighbours := map[int]bool{}
		for operand, offsets := range graph.Reads(u.Value) {
			neighbours[operand] = geom.ReachOf(offsets).Depth != geom.Vec{}
		}
		last := len(stages) - 1
		follows := last < 0 || u.Box != stages[last][0].Box || u.Reduce == "" && shifted[u.Target.Index]
		for _, n := range graph.Nodes(u.Value) {
			follows = follows || n.Op == graph.Cell && summed[n.Index] ||
				n.Op == graph.Load && written[n.Index] && neighbours[n.Index]
		}
		if follows {
			stages = append(stages, nil)
			written, shifted, summed = map[int]bool{}, map[int]bool{}, map[int]bool{}
		}
		stages[len(stages)-1] = append(stages[len(stages)-1], u)
		for operand, is := range neighbours {
			shifted[operand] = shifted[operand] || is
		}
		if u.Reduce == "" {
			written[u.Target.Index] = true
		} else {
			summed[u.Cell] = true
		}
	}
	return stages
}

// Fuse gives a kernel the stores and the sums of a stage. A read of what an earlier update has set takes that value.
// The terms of a minimum are negated, which makes it a maximum.
func Fuse(k graph.Kernel, stage []graph.Update) *graph.Kernel {
	place := func(variable graph.Value) int {
		return slices.IndexFunc(k.Stores, func(s graph.Store) bool { return s.To == variable })
	}
	for _, u := range stage {
		value := k.Substitute(func(leaf graph.Value) graph.Value {
			if i := place(leaf); i >= 0 {
				return k.Stores[i].Value
			}
			return leaf
		})(u.Value)
		if u.Reduce == "min" {
			value = k.Neg(value)
		}
		switch i := place(u.Target); {
		case u.Reduce != "":
			k.Sums = append(k.Sums, graph.Sum{Terms: k.Convert(k.Round(value), false), Max: u.Reduce != "sum", Tally: u.Tally})
		case i >= 0:
			k.Stores[i].Value = value
		default:
			k.Stores = append(k.Stores, graph.Store{To: u.Target, Value: value})
		}
	}
	return &k
}
