package mpi

// The collective calls of an intercommunicator are made of links on its union. Those check the lengths, in which the
// two groups may differ.

import (
	"cmp"
	"fmt"
	"slices"
)

// Ours names a root in this rank's own group, in a collective call on an intercommunicator. All ranks of the root's
// group pass Ours(root), and all those of the other group pass root. Of the root's group only the root moves data.
// A buffer that a rank does not use may be empty, but has the call's element type.
func Ours(root int) int { return firstOfOurs - max(root, -1) }

// firstOfOurs lies below the special ranks.
const firstOfOurs = NoRank - 1

// star returns the edges between a root and the other group, which lead to the root if inwards, and its rank in the
// union.
func (b *bridge) star(root int, inwards bool) (edges reach, centre int, err error) {
	var in, out []int // if the edges lead outwards
	switch own := firstOfOurs - root; {
	case root >= 0 && root < len(b.theirs):
		centre = b.theirs[root]
		in = []int{centre}
	case root <= firstOfOurs && own < len(b.ours):
		if centre = b.ours[own]; centre == b.union.rank {
			out = b.theirs
		}
	default:
		err = fmt.Errorf("the root is none of the other group's %d ranks, nor Ours of one of this group's %d",
			len(b.theirs), len(b.ours))
	}
	if inwards {
		in, out = out, in
	}
	return func(*Comm) (*topology, error) { return &topology{sources: in, dests: out}, err }, centre, err
}

// passageBetween describes a call between each rank's part and the blocks of a whole in the other group.
func (c *Comm) passageBetween(p pattern, whole Buffer, blocks layout, part Buffer, root int) *collective {
	single := layout{rule: entire}
	switch p {
	case alltoall:
		return newCrossing(c, everyone, whole, blocks, part, blocks)
	case allgather:
		return newCrossing(c, everyone, whole, blocks, part, single)
	}
	edges, centre, err := c.bridge.star(root, p == gather)
	if err != nil || centre != c.bridge.union.rank {
		whole, blocks = part, single // the whole matters on the root alone
	}
	var x *collective
	if p == gather {
		x = newCrossing(c, edges, whole, blocks, part, single)
	} else {
		x = newCrossing(c, edges, part, single, whole, blocks)
	}
	x.call.root = centre
	return x
}

func (c *Comm) broadcastBetween(buf Buffer, root int) *collective {
	edges, centre, _ := c.bridge.star(root, false)
	var in, out []Buffer
	if peers, err := edges(c); err == nil { // otherwise the description refuses
		in = slices.Repeat([]Buffer{buf}, len(peers.sources))
		out = slices.Repeat([]Buffer{buf}, len(peers.dests))
	}
	x := newAssortment(c, edges, in, out)
	m, _, err := memoryOrView(buf)
	x.call.elem, x.call.root = m.Elem, centre
	return x.refuse(cmp.Or(err, x.call.refusal))
}

func (c *Comm) reductionBetween(f fold, dst, src Buffer, op Op, root int) *collective {
	single := layout{rule: entire}
	if f == allreduce {
		return c.harvestBetween(everyone, dst, src, single, op)
	}
	edges, centre, err := c.bridge.star(root, true)
	if err != nil || centre != c.bridge.union.rank {
		dst = src // which gives it the type, and has no source
	}
	x := c.harvestBetween(edges, dst, src, single, op)
	x.call.root = centre
	return x
}

// harvestBetween describes a call that sends a block of src to each destination, and combines those of its sources.
func (c *Comm) harvestBetween(r reach, dst, src Buffer, l layout, op Op) *collective {
	x, usable := describe(c.whole(), &scatteredReduction)
	if !usable {
		return x
	}
	peers, err := r(c)
	if err != nil {
		return x.refuse(err)
	}
	to, from, err := operands(c, dst, l.place(src), NoRank, false)
	if err != nil {
		return x.refuse(err)
	}
	blocks, err := l.cut(from, len(peers.dests))
	if err != nil {
		return x.refuse(err)
	}
	if len(peers.sources) == 0 {
		to = to.bytes(0, 0)
	}
	x.to, x.op, x.sources, x.sends = to, op, peers.sources, linksTo(peers.dests, blocks)
	for i := range x.sends { // Iallreduce and Ireduce have read their source when they return
		x.sends[i].overwritten = l.rule == entire || x.sends[i].overlaps(to)
	}
	expected := linksTo(x.sources, slices.Repeat([]memory{to}, len(x.sources))) // for their lengths
	x.call.elem, x.call.count, x.call.links = from.Elem, varies, &links{sends: x.sends, receives: expected}
	x.call.op, x.method, err = op.on(from.Elem)
	return x.refuse(err)
}

// gatherText returns the texts of the other group.
func (b *bridge) gatherText(text string) ([]string, error) {
	all, err := AllgatherText(b.union, text)
	if err != nil {
		return nil, err
	}
	texts := make([]string, len(b.theirs))
	for i, rank := range b.theirs {
		texts[i] = all[rank]
	}
	return texts, nil
}
