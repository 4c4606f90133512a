package emit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

var productFrame = frame("product.cu.tmpl")

// product is the data of csrc/frames/product.cu.tmpl.
type product struct {
	*schedule.March
	Parts []Lines
}

// Product returns the CUDA of a kernel from [graph.NewProduct]. Each row of a block's threads has a part of the stores.
func Product(m *schedule.March) nvrtc.Program {
	const storeWork = 4 // in terms
	var work []int
	total := 0
	for _, s := range m.Stores {
		terms := slices.DeleteFunc(graph.Nodes(s.Value), func(n *graph.Node) bool { return n.Op != graph.Load })
		work, total = append(work, len(terms)+storeWork), total+len(terms)+storeWork
	}
	p := product{m, make([]Lines, m.Threads/m.RowThreads)}
	end, done := 0, 0
	for part := range p.Parts {
		first := end
		for ; end < len(work) && done*len(p.Parts) < (part+1)*total; end++ {
			done += work[end]
		}
		p.Parts[part] = p.part(m.Stores[first:end])
	}
	return program(m.Kernel, productFrame.Name(), fill(productFrame, p), m.Name)
}

// part spells some stores, each as soon as its value is known.
func (p product) part(stores []graph.Store) (all Lines) {
	names, rows := map[graph.Value]string{}, map[graph.Value][]int{}
	for _, s := range stores {
		rows[s.Value] = append(rows[s.Value], s.To.Part)
	}
	lane := func(v graph.Value, l int) string {
		if v.Op == graph.Const {
			return spell(v, nil, nil)
		} else if names[v] == "" {
			names[v] = fmt.Sprint("t", len(all))
			all.Add("const Pack %s = at.%s(%d);", names[v], []string{"old", "load"}[v.Index], v.Part)
		}
		return fmt.Sprintf("%s.of[%d]", names[v], l)
	}
	for _, v := range ordered(stores) {
		if v.Op <= graph.Total && rows[v] == nil {
			continue
		}
		lanes := make([]string, p.Lanes)
		for l := range lanes {
			var args []string
			for _, arg := range v.Inputs() {
				args = append(args, lane(arg, l))
			}
			lanes[l] = spell(v, args, nil)
		}
		names[v] = fmt.Sprint("t", len(all))
		all.Add("const Pack %s = {{%s}};", names[v], strings.Join(lanes, ", "))
		for _, row := range rows[v] {
			all.Add("at.store(%d, %s);", row, names[v])
		}
	}
	return all
}

// ordered returns the steps of some stores so that registers hold whichever are fewer: their sums,
// or the rows that they read.
func ordered(stores []graph.Store) []graph.Value {
	steps := graph.Inline((&graph.Kernel{Stores: stores}).Results()...)
	last, read := map[graph.Value]int{}, 0 // the last row of x that a step needs
	for _, v := range steps {
		if v.Op == graph.Load && v.Index == 1 {
			last[v], read = v.Part, read+1
		}
		for _, arg := range v.Inputs() {
			last[v] = max(last[v], last[arg])
		}
	}
	if len(stores) < read {
		slices.SortStableFunc(steps, func(a, b graph.Value) int { return last[a] - last[b] })
	}
	return steps
}
