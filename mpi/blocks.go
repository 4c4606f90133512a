package mpi

import "fmt"

// Gather fills root's dst with every rank's src, all of one length, in the order
// of the ranks. Elsewhere dst is ignored. Root's src may be its own block of dst.
func Gather[D, S Buffer](c *Comm, dst D, src S, root int) error {
	return newPassage(c, gather, dst, src, root).run("Gather")
}

// Igather starts a [Gather].
func Igather[D, S Buffer](c *Comm, dst D, src S, root int) (*Request, error) {
	return newPassage(c, gather, dst, src, root).start("Igather")
}

// Scatter is the inverse of [Gather]: each rank's dst gets its block of root's src.
func Scatter[D, S Buffer](c *Comm, dst D, src S, root int) error {
	return newPassage(c, scatter, src, dst, root).run("Scatter")
}

// Iscatter starts a [Scatter].
func Iscatter[D, S Buffer](c *Comm, dst D, src S, root int) (*Request, error) {
	return newPassage(c, scatter, src, dst, root).start("Iscatter")
}

// Allgather is [Gather] to every rank.
func Allgather[D, S Buffer](c *Comm, dst D, src S) error {
	return newPassage(c, allgather, dst, src, NoRank).run("Allgather")
}

// Iallgather starts an [Allgather].
func Iallgather[D, S Buffer](c *Comm, dst D, src S) (*Request, error) {
	return newPassage(c, allgather, dst, src, NoRank).start("Iallgather")
}

// Alltoall sends block i of src to rank i, and fills block i of dst with what rank i sends. The two
// have one length, and may be the same buffer, which costs a copy of it on the host.
func Alltoall[D, S Buffer](c *Comm, dst D, src S) error {
	return newPassage(c, alltoall, dst, src, NoRank).run("Alltoall")
}

// Ialltoall starts an [Alltoall].
func Ialltoall[D, S Buffer](c *Comm, dst D, src S) (*Request, error) {
	return newPassage(c, alltoall, dst, src, NoRank).start("Ialltoall")
}

var passages = [...]recipe{
	gather:    {unpack: unpackBlocks, block: passAtOnce, plan: planPassage},
	scatter:   {block: passAtOnce, plan: planPassage},
	allgather: {unpack: unpackBlocks, block: passAtOnce, plan: planAllgather},
	alltoall:  {block: passAtOnce, plan: planPassage},
}

// pipelinedPassage serves long blocks in a job that stages. The library's call could not start before all had left
// the device.
var pipelinedPassage = recipe{plan: planPassage}

// newPassage describes a call that passes blocks of one length. Its whole is empty where the rank needs none.
func newPassage[W, P Buffer](c *Comm, p pattern, wholeBuf W, partBuf P, root int) *collective {
	if c.isBridge() {
		return c.passageBetween(p, wholeBuf, layout{rule: evenly}, partBuf, root)
	}
	x, usable := describe(c, &passages[p])
	if !usable {
		return x
	}
	whole, part, err := operands(c, wholeBuf, partBuf, root, p == gather || p == scatter)
	x.blocks = blocks{pattern: p, bytes: part.Length, root: root}
	if err == nil && whole.Elem != nil {
		err = x.blocks.fit(c, whole, part)
	}
	x.to, x.from = whole, part
	if p == scatter {
		x.to, x.from = part, whole
	}
	if c.session.inPieces && x.blocks.long(c.size) {
		x.recipe = &pipelinedPassage
	}
	x.call = call{root: root, refusal: err}.on(part)
	return x
}

// long reports whether there are enough bytes for a pipeline, and the number of messages does not matter.
func (b *blocks) long(ranks int) bool {
	return b.bytes >= pieceBytes/8 && b.bytes*ranks >= 2*pieceBytes
}

// fit checks the whole against the part.
func (b *blocks) fit(c *Comm, whole, part memory) error {
	own := whole
	switch {
	case b.pattern == alltoall && (whole.Length != part.Length || part.len()%c.size != 0):
		return fmt.Errorf("%d and %d elements are not the same %d blocks", whole.len(), part.len(), c.size)
	case b.pattern == alltoall:
		b.bytes /= c.size
	case whole.Length != c.size*part.Length:
		return fmt.Errorf("%d elements of %v do not hold %d times %d", whole.len(), whole.Elem, c.size, part.len())
	default:
		own = whole.bytes(c.rank*b.bytes, b.bytes)
	}
	b.inPlace = part.Length > 0 && part.is(own)
	if !b.inPlace && part.overlaps(whole) {
		return errOverlap
	}
	return nil
}

// sides returns the buffers of a passage by their shapes, with what it does to each.
func (x *collective) sides() (whole, part memory, wholeAccess, partAccess access) {
	if x.blocks.pattern == scatter {
		return x.from, x.to, reads, writes
	}
	return x.to, x.from, writes, reads
}

func unpackBlocks(x *collective, dst []byte, m *meeting) {
	for rank := range x.comm.size {
		copy(dst[rank*x.blocks.bytes:], m.blockOf(rank))
	}
}

func passAtOnce(x *collective, _ *meeting) (err error) {
	s, b := x.comm.session, x.blocks
	whole, part, wholeAccess, partAccess := x.sides()
	if b.inPlace && b.pattern == alltoall {
		// MPI demands that all ranks work in place, or none, and libraries then swap through the host.
		if part, err = s.copyOf(part); err != nil {
			return err
		}
		b.inPlace = false
	}
	pass := func(whole region) error {
		b.whole = whole
		return x.comm.engine.pass(b)
	}
	if b.inPlace {
		return s.lend(whole, wholeAccess|reads, pass)
	}
	return s.lend(part, partAccess, func(part region) error {
		b.part = part
		return s.lend(whole, wholeAccess, pass)
	})
}

// planPassage makes the call of messages, which unlike the library's calls that do not block can take device memory.
func planPassage(x *collective) work {
	c, even := x.comm, &layout{rule: evenly}
	whole, part, _, _ := x.sides()
	t := newTransfer(c, nil)
	// The description has ruled out the errors.
	if x.blocks.pattern == alltoall {
		all, _ := everyone(c)
		t.links, _ = c.across(all, whole, even, part, even)
		return &t
	}
	var blocks []memory
	if whole.Elem != nil {
		blocks, _ = even.cut(whole, c.size)
	}
	t.links = c.around(x.blocks.pattern, blocks, part, x.blocks.root)
	return &t
}

// planAllgather leaves short blocks to the library's call, which needs fewer messages than one to every rank.
func planAllgather(x *collective) work {
	if x.blocks.long(x.comm.size) {
		return planPassage(x)
	}
	return newSweep(x, oneCall(func(w *sweep) error {
		return w.flight.issued(w.comm.engine.iallgather(blocks{whole: w.window, bytes: w.blocks.bytes}))
	}))
}
