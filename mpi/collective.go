package mpi

import (
	"errors"
	"fmt"
)

// Barrier returns once every rank has called it. It does not wait for devices.
func (c *Comm) Barrier() error {
	r, err := c.ibarrier()
	if err == nil {
		_, err = r.Wait()
	}
	return err
}

func (c *Comm) ibarrier() (*Request, error) {
	r := &Request{comm: c, call: "Comm.Barrier", active: true, posted: true}
	err := c.usable()
	if err == nil {
		r.ticket, err = c.engine.ibarrier()
	}
	return r, wrap(r.call, err)
}

// operands returns the memory of a collective call's two buffers, which have one
// element type. One that matters on the root alone is not looked at elsewhere.
func operands[W, P Buffer](c *Comm, whole W, part P, root int, rooted bool) (w, p memory, err error) {
	if err = c.usable(); err == nil && rooted {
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

// Bcast copies root's buf into every other rank's, which has the same length.
func Bcast[B Buffer](c *Comm, buf B, root int) error {
	_, m, err := operands(c, buf, buf, root, true)
	if err != nil {
		return wrap("Bcast", err)
	}
	a := writes
	if c.rank == root {
		a = reads
	}
	return wrap("Bcast", c.session.lend(m, a, func(r region) error { return c.engine.bcast(r, root) }))
}

// Gather fills root's dst with every rank's src, all of one length, in the order
// of the ranks. Elsewhere dst is ignored. Root's src may be its own block of dst.
func Gather[D, S Buffer](c *Comm, dst D, src S, root int) error {
	return wrap("Gather", passBlocks(c, gather, dst, src, root))
}

// Scatter is the inverse of [Gather]: each rank's dst gets its block of root's src.
func Scatter[D, S Buffer](c *Comm, dst D, src S, root int) error {
	return wrap("Scatter", passBlocks(c, scatter, src, dst, root))
}

// Allgather is [Gather] to every rank.
func Allgather[D, S Buffer](c *Comm, dst D, src S) error {
	return wrap("Allgather", passBlocks(c, allgather, dst, src, 0))
}

// Alltoall sends block i of src to rank i, and fills block i of dst with what
// rank i sends. The two have one length, and may be the same buffer, on all ranks or on none.
func Alltoall[D, S Buffer](c *Comm, dst D, src S) error {
	return wrap("Alltoall", passBlocks(c, alltoall, dst, src, 0))
}

func passBlocks[W, P Buffer](c *Comm, pattern pattern, wholeBuf W, partBuf P, root int) error {
	whole, part, err := operands(c, wholeBuf, partBuf, root, pattern == gather || pattern == scatter)
	if err != nil {
		return err
	}
	b := blocks{pattern: pattern, bytes: part.Length, root: root}
	wholeAccess, partAccess := writes, reads
	if pattern == scatter {
		wholeAccess, partAccess = reads, writes
	}
	if whole.Elem == nil {
		return c.session.lend(part, partAccess, func(r region) error { b.part = r; return c.engine.pass(b) })
	}

	own := whole
	switch {
	case pattern == alltoall && (whole.Length != part.Length || part.len()%c.size != 0):
		return fmt.Errorf("%d and %d elements are not the same %d blocks", whole.len(), part.len(), c.size)
	case pattern == alltoall:
		b.bytes /= c.size
	case whole.Length != c.size*part.Length:
		return fmt.Errorf("%d elements of %v do not hold %d times %d", whole.len(), whole.Elem, c.size, part.len())
	default:
		own = whole.bytes(c.rank*b.bytes, b.bytes)
	}
	if b.inPlace = part.Length > 0 && part.is(own); !b.inPlace && part.overlaps(whole) {
		return errOverlap
	}
	if b.inPlace {
		if wholeAccess |= reads; pattern == alltoall {
			wholeAccess |= computes // libraries swap through host memory of their own
		}
		return c.session.lend(whole, wholeAccess, func(r region) error { b.whole = r; return c.engine.pass(b) })
	}
	return c.session.lend(part, partAccess, func(p region) error {
		return c.session.lend(whole, wholeAccess, func(w region) error { b.whole, b.part = w, p; return c.engine.pass(b) })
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
