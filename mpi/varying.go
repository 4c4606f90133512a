package mpi

// The collective calls with a count for each rank are made of messages on the
// shadow communicator. MPI's own take offsets as ints, and ranks that do not
// know each other's counts could not agree on when to avoid them.

import (
	"errors"
	"fmt"
	"slices"
)

// Gatherv is [Gather] with counts[i] elements from rank i, end to end in dst. Only the root's counts matter.
func Gatherv[D, S Buffer](c *Comm, dst D, counts []int, src S, root int) error {
	return wrap("Gatherv", rooted(c, dst, counts, src, root, writes))
}

// Scatterv is the inverse of [Gatherv].
func Scatterv[D, S Buffer](c *Comm, dst D, src S, counts []int, root int) error {
	return wrap("Scatterv", rooted(c, src, counts, dst, root, reads))
}

// rooted passes each rank's part to or from its block of root's whole, to which a is the access.
func rooted[W, P Buffer](c *Comm, wholeBuf W, counts []int, partBuf P, root int, a access) error {
	whole, part, err := operands(c, wholeBuf, partBuf, root, true)
	if err != nil {
		return err
	}
	messages := []message{{part, a ^ (reads | writes), root, collectiveTag}}
	if c.rank != root {
		return c.passAll(messages)
	}
	blocks, inPlace, err := c.cutAround(whole, counts, part)
	if err != nil {
		return err
	}
	if inPlace {
		messages = nil
	}
	for rank, block := range blocks {
		if rank != root || !inPlace {
			messages = append(messages, message{block, a, rank, collectiveTag})
		}
	}
	return c.passAll(messages)
}

// Allgatherv is [Gatherv] to every rank. All have the same counts.
func Allgatherv[D, S Buffer](c *Comm, dst D, counts []int, src S) error {
	whole, part, err := operands(c, dst, src, 0, false)
	if err != nil {
		return wrap("Allgatherv", err)
	}
	blocks, inPlace, err := c.cutAround(whole, counts, part)
	if err == nil && !inPlace {
		err = c.passAll([]message{{blocks[c.rank], writes, c.rank, collectiveTag}, {part, reads, c.rank, collectiveTag}})
	}
	behind := func(n int) int { return (c.rank - n + c.size) % c.size }
	for step := 1; step < c.size && err == nil; step++ { // around a ring, each passing on what it got last
		err = c.passAll([]message{
			{blocks[behind(step)], writes, behind(1), collectiveTag}, {blocks[behind(step-1)], reads, behind(-1), collectiveTag},
		})
	}
	return wrap("Allgatherv", err)
}

// Alltoallv sends srcCounts[i] elements to rank i, and receives dstCounts[i]
// from it. Blocks lie end to end. Src may be the same buffer as dst, which costs a copy of it on the host.
func Alltoallv[D, S Buffer](c *Comm, dst D, dstCounts []int, src S, srcCounts []int) error {
	to, from, err := operands(c, dst, src, 0, false)
	if err == nil && from.is(to) {
		from, err = c.session.copyOf(from)
	} else if err == nil && from.overlaps(to) {
		err = errOverlap
	}
	if err != nil {
		return wrap("Alltoallv", err)
	}
	in, err1 := c.cut(to, dstCounts)
	out, err2 := c.cut(from, srcCounts)
	if err = errors.Join(err1, err2); err == nil && dstCounts[c.rank] != srcCounts[c.rank] {
		err = fmt.Errorf("rank %d sends itself %d elements and expects %d", c.rank, srcCounts[c.rank], dstCounts[c.rank])
	}
	if err != nil {
		return wrap("Alltoallv", err)
	}
	var messages []message
	for step := range c.size { // each rank starts with another, so that none is swamped
		rank := (c.rank + step) % c.size
		messages = append(messages, message{in[rank], writes, rank, collectiveTag}, message{out[rank], reads, rank, collectiveTag})
	}
	return wrap("Alltoallv", c.passAll(messages))
}

// cut returns each rank's block of m.
func (c *Comm) cut(m memory, counts []int) ([]memory, error) {
	var blocks []memory
	size, at := int(m.Elem.Size()), 0
	for _, n := range counts {
		if n < 0 || n > m.len()-at {
			break
		}
		blocks, at = append(blocks, m.bytes(at*size, n*size)), at+n
	}
	if len(counts) != c.size || len(blocks) != c.size || at != m.len() {
		return nil, fmt.Errorf("the counts %v do not share %d elements among %d ranks", counts, m.len(), c.size)
	}
	return blocks, nil
}

// cutAround also checks this rank's own part against its block.
func (c *Comm) cutAround(whole memory, counts []int, part memory) (blocks []memory, inPlace bool, err error) {
	if blocks, err = c.cut(whole, counts); err != nil {
		return nil, false, err
	}
	switch inPlace = part.is(blocks[c.rank]); {
	case part.len() != counts[c.rank]:
		err = fmt.Errorf("rank %d has %d elements, and its count is %d", c.rank, part.len(), counts[c.rank])
	case !inPlace && part.overlaps(whole):
		err = errOverlap
	}
	return blocks, inPlace, err
}

// passAll passes the messages, receives first, and demands that each fills its block.
func (c *Comm) passAll(messages []message) error {
	slices.SortStableFunc(messages, func(a, b message) int { return int(b.access) - int(a.access) })
	requests, err := c.shadow.exchange("a block", messages)
	for _, r := range requests {
		if s, _ := r.Wait(); err == nil && r.access == writes && s.Count != r.len() {
			err = fmt.Errorf("rank %d sent %d elements where rank %d expects %d", r.peer, s.Count, c.rank, r.len())
		}
	}
	return err
}
