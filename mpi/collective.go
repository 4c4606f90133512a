package mpi

import (
	"errors"
	"fmt"
)

// Barrier returns once every rank has called it. It does not wait for devices.
func (c *Comm) Barrier() error {
	if err := c.usable(); err != nil {
		return wrap("Comm.Barrier", err)
	}
	return wrap("Comm.Barrier", c.meet(named("Comm.Barrier"), nil, nil))
}

// operands returns the memory of a collective call's two buffers, which have one
// element type. One that matters on the root alone is not looked at elsewhere.
func operands[W, P Buffer](c *Comm, whole W, part P, root int, rooted bool) (w, p memory, err error) {
	if rooted {
		err = c.checkRank(root)
	}
	if err == nil {
		p, err = memoryOf(part)
	}
	if err != nil || rooted && c.rank != root {
		return w, p, err
	}
	if w, err = memoryOf(whole); err == nil && w.Elem != p.Elem {
		err = fmt.Errorf("elements of %v do not hold those of %v", w.Elem, p.Elem)
	}
	return w, p, err
}

// blockFrom returns a copy of m for a meeting to carry, or nil if m is too large or goes to MPI from a device.
func (c *Comm) blockFrom(m memory, matters bool) ([]byte, error) {
	if !c.carries(m.Length) || c.session.direct(m) {
		return nil, nil
	}
	block := make([]byte, m.Length)
	if !matters {
		return block, nil
	}
	return block, c.session.view(m, reads, func(values []byte) { copy(block, values) })
}

// broadcast checks this rank's side of a broadcast.
func broadcast[B Buffer](c *Comm, name string, buf B, root int) (k call, m memory, a access) {
	_, m, err := operands(c, buf, buf, root, true)
	a = writes
	if c.rank == root {
		a = reads
	}
	if err == nil {
		err = c.session.admit(m, a)
	}
	return call{name: name, root: root, refusal: err}.on(m), m, a
}

// Bcast copies root's buf into every other rank's, which has the same length.
func Bcast[B Buffer](c *Comm, buf B, root int) error {
	if err := c.usable(); err != nil {
		return wrap("Bcast", err)
	}
	k, m, a := broadcast(c, "Bcast", buf, root)
	var block []byte
	if k.refusal == nil {
		block, k.refusal = c.blockFrom(m, a == reads)
	}
	return wrap(k.name, c.meet(k, block, func(met *meeting) error {
		switch {
		case met.head.carried && a == reads:
			return nil
		case met.head.carried:
			return c.session.view(m, writes, func(values []byte) { copy(values, met.blockOf(root)) })
		}
		return met.together(func() error {
			return c.session.lend(m, a, func(r region) error { return c.engine.bcast(r, root) })
		})
	}))
}

// Gather fills root's dst with every rank's src, all of one length, in the order
// of the ranks. Elsewhere dst is ignored. Root's src may be its own block of dst.
func Gather[D, S Buffer](c *Comm, dst D, src S, root int) error {
	return passBlocks(c, "Gather", gather, dst, src, root)
}

// Scatter is the inverse of [Gather]: each rank's dst gets its block of root's src.
func Scatter[D, S Buffer](c *Comm, dst D, src S, root int) error {
	return passBlocks(c, "Scatter", scatter, src, dst, root)
}

// Allgather is [Gather] to every rank.
func Allgather[D, S Buffer](c *Comm, dst D, src S) error {
	return passBlocks(c, "Allgather", allgather, dst, src, NoRank)
}

// Alltoall sends block i of src to rank i, and fills block i of dst with what rank i sends. The two
// have one length, and may be the same buffer, which costs a copy of it on the host.
func Alltoall[D, S Buffer](c *Comm, dst D, src S) error {
	return passBlocks(c, "Alltoall", alltoall, dst, src, NoRank)
}

// passage is this rank's side of a call that passes blocks. Its whole is empty where the rank needs none.
type passage struct {
	call                    call
	blocks                  blocks
	whole, part             memory
	wholeAccess, partAccess access
}

func newPassage[W, P Buffer](c *Comm, name string, pattern pattern, whole W, part P, root int) (p passage) {
	var err error
	p.whole, p.part, err = operands(c, whole, part, root, pattern == gather || pattern == scatter)
	p.blocks = blocks{pattern: pattern, bytes: p.part.Length, root: root}
	p.wholeAccess, p.partAccess = writes, reads
	if pattern == scatter {
		p.wholeAccess, p.partAccess = reads, writes
	}
	if err == nil && p.whole.Elem != nil {
		err = p.fit(c)
	}
	if err == nil {
		err = errors.Join(c.session.admit(p.whole, p.wholeAccess), c.session.admit(p.part, p.partAccess))
	}
	p.call = call{name: name, root: root, refusal: err}.on(p.part)
	return p
}

// fit checks the whole against the part.
func (p *passage) fit(c *Comm) error {
	whole, part, b := p.whole, p.part, &p.blocks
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

func passBlocks[W, P Buffer](c *Comm, name string, pattern pattern, whole W, part P, root int) error {
	if err := c.usable(); err != nil {
		return wrap(name, err)
	}
	p := newPassage(c, name, pattern, whole, part, root)
	var block []byte
	if p.call.refusal == nil && (pattern == gather || pattern == allgather) && !c.session.direct(p.whole) {
		block, p.call.refusal = c.blockFrom(p.part, true)
	}
	return wrap(name, c.meet(p.call, block, func(m *meeting) error {
		if !m.head.carried {
			return m.together(func() error { return p.throughLibrary(c) })
		}
		return c.session.view(p.whole, writes, func(all []byte) {
			for rank := 0; rank*len(block) < len(all); rank++ {
				copy(all[rank*len(block):], m.blockOf(rank))
			}
		})
	}))
}

func (p *passage) throughLibrary(c *Comm) error {
	s, b := c.session, p.blocks
	if b.inPlace && b.pattern == alltoall {
		// MPI demands that all ranks work in place, or none, and libraries then swap through the host.
		twin, err := s.copyOf(p.part)
		if err != nil {
			return err
		}
		p.part, b.inPlace = twin, false
	}
	pass := func(whole region) error {
		b.whole = whole
		return c.engine.pass(b)
	}
	if b.inPlace {
		return s.lend(p.whole, p.wholeAccess|reads, pass)
	}
	return s.lend(p.part, p.partAccess, func(part region) error {
		b.part = part
		return s.lend(p.whole, p.wholeAccess, pass)
	})
}

var errOverlap = errors.New("source and destination overlap")

// AllgatherText returns every rank's text, in the order of the ranks.
func AllgatherText(c *Comm, text string) ([]string, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("AllgatherText", err)
	}
	lengths := make([]int, c.size)
	if err := Allgather(c, lengths, []int{len(text)}); err != nil {
		return nil, err
	}
	width := 0
	for _, n := range lengths {
		width = max(width, n)
	}
	mine, all := make([]byte, width), make([]byte, width*c.size)
	copy(mine, text)
	if err := Allgather(c, all, mine); err != nil {
		return nil, err
	}
	texts := make([]string, c.size)
	for rank, n := range lengths {
		texts[rank] = string(all[rank*width:][:n])
	}
	return texts, nil
}
