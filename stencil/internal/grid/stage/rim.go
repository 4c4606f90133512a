package stage

import (
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// findMail gives the rim a sweep of its own if the exchange leaves ghosts in their messages. That sweep has a further
// operand for each inbox. The exchange must have been prepared.
func (st *Stage) findMail() {
	inboxes, memory := st.Exchange.Inboxes()
	own := len(st.Operands)
	if len(inboxes) > 0 {
		st.Now.Buffers = append(st.Now.Buffers[:own], memory)
	}
	if st.rimSweep != nil && slices.Equal(inboxes, st.inboxes) {
		return
	}
	st.inboxes, st.rimSweep, st.interior = inboxes, st.Sweep, nil
	if len(inboxes) == 0 {
		return
	}
	k := *st.Kernel
	k.Operands, st.Now.Places = slices.Clone(k.Operands), slices.Clip(st.Now.Places[:own])
	for _, in := range inboxes {
		o := slices.Index(st.Operands, Memory(in.Level))
		k.Operands[o].Beyond[in.Side] = len(k.Operands)
		k.Operands = append(k.Operands, graph.Operand{Buffers: []int{own}, Varies: graph.Everywhere})
		st.Now.Places = append(st.Now.Places, graph.PlaceOf(in.Layout))
	}
	st.rimSweep = kernel.New(st.Grid.Device(), &k, kernel.Setting{Owned: st.Grid.Owned(), Places: st.Now.Places, Tuned: true})
}
