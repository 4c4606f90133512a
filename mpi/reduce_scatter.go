package mpi

import (
	"errors"
	"fmt"
)

// ReduceScatter sets dst on rank i to op over all ranks' block i of src, which has a block of dst's length for each
// rank. Dst may be any part of src.
func ReduceScatter[D, S Buffer](c *Comm, dst D, src S, op Op) error {
	return newScatteredReduction(c, dst, src, layout{rule: evenly}, op).run("ReduceScatter")
}

// IreduceScatter starts a [ReduceScatter].
func IreduceScatter[D, S Buffer](c *Comm, dst D, src S, op Op) (*Request, error) {
	return newScatteredReduction(c, dst, src, layout{rule: evenly}, op).start("IreduceScatter")
}

// ReduceScatterv is [ReduceScatter] with counts[i] elements for rank i, which lie in src as in that of [Scatterv].
// All ranks have the same counts.
func ReduceScatterv[D, S Buffer](c *Comm, dst D, src S, counts []int, op Op) error {
	return newScatteredReduction(c, dst, src, listed(counts), op).run("ReduceScatterv")
}

// IreduceScatterv starts a [ReduceScatterv].
func IreduceScatterv[D, S Buffer](c *Comm, dst D, src S, counts []int, op Op) (*Request, error) {
	return newScatteredReduction(c, dst, src, listed(counts), op).start("IreduceScatterv")
}

var scatteredReduction = recipe{plan: func(x *collective) work {
	return &harvest{x: x, transfer: newTransfer(x.comm, &links{sends: x.sends})}
}}

func newScatteredReduction(c *Comm, dst, src Buffer, l layout, op Op) *collective {
	if c.isBridge() {
		return c.harvestBetween(everyone, dst, src, l, op)
	}
	x, usable := describe(c, &scatteredReduction)
	if !usable {
		return x
	}
	whole, part, err := operands(c, l.place(src), dst, NoRank, false)
	if err != nil {
		return x.refuse(err)
	}
	blocks, err := c.cutAround(&l, whole, part)
	if err != nil {
		return x.refuse(err)
	}
	x.to, x.op, x.sources = part, op, c.ranks()
	x.sends = c.staggered(linksTo(x.sources, blocks))
	for i := range x.sends {
		x.sends[i].overwritten = x.sends[i].overlaps(part)
	}
	x.call = x.call.on(part)
	if l.rule == byCounts {
		x.call.count, x.call.details = varies, fmt.Sprint("the counts ", l.counts)
	}
	x.call.op, x.method, err = op.on(part.Elem)
	return x.refuse(err)
}

// harvest is the work of a scattered reduction. Each rank gets its block from every source, and combines those in the
// order of the sources, so that each value travels once.
type harvest struct {
	transfer
	x      *collective
	room   []byte // for the blocks
	result loan
}

func (h *harvest) block(i int) []byte { return h.room[i*h.x.to.Length:][:h.x.to.Length] }

func (h *harvest) lend(agreed bool) (err error) {
	c := h.comm
	if h.room, err = c.session.scratch.take(len(h.x.sources) * h.x.to.Length); err != nil {
		return err
	}
	h.links.receives = h.links.receives[:0]
	for i, rank := range h.x.sources {
		h.links.receives = append(h.links.receives, link{memory: bytesAt(h.block(i)), peer: rank})
	}
	if err := h.transfer.lend(agreed); err != nil {
		return err
	}
	return h.result.begin(c.session, &h.x.to, writes|computes)
}

func (h *harvest) advance(m *meeting) (bool, error) {
	if done, err := h.transfer.advance(m); !done || err != nil {
		return false, err
	}
	totals := h.result.slice()
	copy(totals, h.block(0))
	for i := 1; i < len(h.x.sources); i++ {
		h.x.method.fold(totals, h.block(i), h.x.op)
	}
	return true, nil
}

func (h *harvest) abandon() {
	h.transfer.abandon()
	h.room = nil
}

func (h *harvest) end(complete bool) error {
	err := errors.Join(h.transfer.end(complete), h.result.settle(complete))
	h.comm.session.scratch.giveBack(h.room)
	h.room = nil
	return err
}
