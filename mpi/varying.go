package mpi

import (
	"errors"
	"fmt"
	"slices"
)

// Gatherv is [Gather] with counts[i] elements from rank i. They lie end to end in dst, or where [At] says, and the
// rest of dst stays as it is. Only the root's counts matter.
func Gatherv[D, S Buffer](c *Comm, dst D, counts []int, src S, root int) error {
	return newVarying(c, gather, dst, counts, src, root).run("Gatherv")
}

// Igatherv starts a [Gatherv].
func Igatherv[D, S Buffer](c *Comm, dst D, counts []int, src S, root int) (*Request, error) {
	return newVarying(c, gather, dst, counts, src, root).start("Igatherv")
}

// Scatterv is the inverse of [Gatherv].
func Scatterv[D, S Buffer](c *Comm, dst D, src S, counts []int, root int) error {
	return newVarying(c, scatter, src, counts, dst, root).run("Scatterv")
}

// Iscatterv starts a [Scatterv].
func Iscatterv[D, S Buffer](c *Comm, dst D, src S, counts []int, root int) (*Request, error) {
	return newVarying(c, scatter, src, counts, dst, root).start("Iscatterv")
}

// Allgatherv is [Gatherv] to every rank. All have the same counts, and each its own displacements.
func Allgatherv[D, S Buffer](c *Comm, dst D, counts []int, src S) error {
	return newVarying(c, allgather, dst, counts, src, NoRank).run("Allgatherv")
}

// Iallgatherv starts an [Allgatherv].
func Iallgatherv[D, S Buffer](c *Comm, dst D, counts []int, src S) (*Request, error) {
	return newVarying(c, allgather, dst, counts, src, NoRank).start("Iallgatherv")
}

// Alltoallv sends srcCounts[i] elements to rank i, and receives dstCounts[i] from it. Blocks lie end to end, or where
// [At] says. Src may be the same buffer as dst, which costs a copy on the host of the blocks that are overwritten.
func Alltoallv[D, S Buffer](c *Comm, dst D, dstCounts []int, src S, srcCounts []int) error {
	return newCrossing(c, everyone, dst, listed(dstCounts), src, listed(srcCounts)).run("Alltoallv")
}

// Ialltoallv starts an [Alltoallv].
func Ialltoallv[D, S Buffer](c *Comm, dst D, dstCounts []int, src S, srcCounts []int) (*Request, error) {
	return newCrossing(c, everyone, dst, listed(dstCounts), src, listed(srcCounts)).start("Ialltoallv")
}

var linked = recipe{plan: planTransfer}

// newVarying describes a call between each rank's part and its block of a whole.
func newVarying(c *Comm, p pattern, wholeBuf Buffer, counts []int, partBuf Buffer, root int) *collective {
	if c.isBridge() {
		return c.passageBetween(p, wholeBuf, listed(counts), partBuf, root)
	}
	x, usable := describe(c, &linked)
	if !usable {
		return x
	}
	l := listed(counts)
	whole, part, err := operands(c, l.place(wholeBuf), partBuf, root, p != allgather)
	if err != nil {
		return x.refuse(err)
	}
	var blocks []memory
	if whole.Elem != nil {
		if blocks, err = c.cutAround(&l, whole, part); err != nil {
			return x.refuse(err)
		}
	}
	x.call = call{elem: part.Elem, count: varies, root: root, links: c.around(p, blocks, part, root)}
	if p == allgather {
		x.call.details = fmt.Sprint("the counts ", counts)
	}
	return x.refuse(x.call.links.separate(false))
}

// cutAround returns each rank's block of the whole, and checks this rank's part against its own.
func (c *Comm) cutAround(l *layout, whole, part memory) ([]memory, error) {
	blocks, err := l.cut(whole, c.size)
	if err == nil && part.Length != blocks[c.rank].Length {
		err = fmt.Errorf("rank %d has %d elements, and its count is %d", c.rank, part.len(), blocks[c.rank].len())
	}
	return blocks, err
}

// reach returns the ranks with which a crossing exchanges blocks.
type reach func(c *Comm) (*topology, error)

func everyone(c *Comm) (*topology, error) {
	if b := c.bridge; b != nil {
		return &topology{sources: b.theirs, dests: b.theirs}, nil
	}
	ranks := c.ranks()
	return &topology{sources: ranks, dests: ranks, complete: true}, nil
}

// newCrossing describes a call that sends a block to each of some ranks, and receives one from each of some.
func newCrossing(c *Comm, r reach, dst Buffer, in layout, src Buffer, out layout) *collective {
	x, usable := describe(c.whole(), &linked)
	if !usable {
		return x
	}
	peers, err := r(c)
	if err != nil {
		return x.refuse(err)
	}
	to, from, err := operands(c, in.place(dst), out.place(src), NoRank, false)
	if err != nil {
		return x.refuse(err)
	}
	x.call.elem, x.call.count = from.Elem, varies
	x.call.links, err = c.across(peers, to, &in, from, &out)
	return x.refuse(err)
}

// across returns the links of a crossing.
func (c *Comm) across(peers *topology, to memory, in *layout, from memory, out *layout) (*links, error) {
	received, err1 := in.cut(to, len(peers.sources))
	sent, err2 := out.cut(from, len(peers.dests))
	if err := errors.Join(within("the destination", err1), within("the source", err2)); err != nil {
		return nil, err
	}
	l := c.linksWith(peers, linksTo(peers.sources, received), linksTo(peers.dests, sent))
	return l, l.separate(to.is(from))
}

// linksWith takes a link for each source and each destination, in the topology's order.
func (c *Comm) linksWith(peers *topology, receives, sends []link) *links {
	// What goes backwards arrives from ahead. That decides if the same rank lies on both sides.
	for i := 0; peers.paired && i < len(receives); i += 2 {
		slices.Reverse(receives[i : i+2])
	}
	if peers.complete {
		return &links{sends: c.staggered(sends), receives: c.staggered(receives)}
	}
	void := func(l link) bool { return l.peer == NoRank }
	return &links{sends: slices.DeleteFunc(sends, void), receives: slices.DeleteFunc(receives, void)}
}

func within(buffer string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in %s, %w", buffer, err)
}
