package mpi

// The collective calls with a count for each rank are made of messages on the
// shadow communicator. MPI's own take offsets as ints, and ranks that do not
// know each other's counts could not agree on when to avoid them.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/internal/order"
)

// Gatherv is [Gather] with counts[i] elements from rank i, end to end in dst. Only the root's counts matter.
func Gatherv[D, S Buffer](c *Comm, dst D, counts []int, src S, root int) error {
	return wrap("Gatherv", rooted(c, "Gatherv", dst, counts, src, root, writes))
}

// Scatterv is the inverse of [Gatherv].
func Scatterv[D, S Buffer](c *Comm, dst D, src S, counts []int, root int) error {
	return wrap("Scatterv", rooted(c, "Scatterv", src, counts, dst, root, reads))
}

// rooted passes each rank's part to or from its block of root's whole, to which a is the access.
func rooted[W, P Buffer](c *Comm, name string, wholeBuf W, counts []int, partBuf P, root int, a access) error {
	if err := c.usable(); err != nil {
		return err
	}
	whole, part, err := operands(c, wholeBuf, partBuf, root, true)
	messages := []message{{part, a ^ (reads | writes), root, collectiveTag}}
	if err == nil && c.rank == root {
		var blocks []memory
		var inPlace bool
		if blocks, inPlace, err = c.cutAround(whole, counts, part); inPlace {
			messages = nil
		}
		for rank, block := range blocks {
			if rank != root || !inPlace {
				messages = append(messages, message{block, a, rank, collectiveTag})
			}
		}
	}
	return c.passAgreed(call{name: name, elem: part.Elem, count: varies, root: root, refusal: err}, messages)
}

// Allgatherv is [Gatherv] to every rank. All have the same counts.
func Allgatherv[D, S Buffer](c *Comm, dst D, counts []int, src S) error {
	if err := c.usable(); err != nil {
		return wrap("Allgatherv", err)
	}
	var blocks []memory
	var inPlace bool
	whole, part, err := operands(c, dst, src, 0, false)
	if err == nil {
		blocks, inPlace, err = c.cutAround(whole, counts, part)
	}
	if err == nil {
		err = cmp.Or(c.session.admit(whole, writes), c.session.admit(part, reads))
	}
	k := call{name: "Allgatherv", root: NoRank, details: fmt.Sprint("the counts ", counts), refusal: err}.on(whole)
	return wrap(k.name, c.meet(k, nil, func(*meeting) (err error) {
		if !inPlace {
			err = c.passAll(
				message{blocks[c.rank], writes, c.rank, collectiveTag},
				message{part, reads, c.rank, collectiveTag})
		}
		behind := func(n int) int { return (c.rank - n + c.size) % c.size }
		for step := 1; step < c.size && err == nil; step++ { // around a ring, each passing on what it got last
			err = c.passAll(
				message{blocks[behind(step)], writes, behind(1), collectiveTag},
				message{blocks[behind(step-1)], reads, behind(-1), collectiveTag})
		}
		return err
	}))
}

// Alltoallv sends srcCounts[i] elements to rank i, and receives dstCounts[i]
// from it. Blocks lie end to end. Src may be the same buffer as dst, which costs a copy of it on the host.
func Alltoallv[D, S Buffer](c *Comm, dst D, dstCounts []int, src S, srcCounts []int) error {
	if err := c.usable(); err != nil {
		return wrap("Alltoallv", err)
	}
	var messages []message
	to, from, err := operands(c, dst, src, 0, false)
	if err == nil {
		messages, err = c.crossing(to, dstCounts, from, srcCounts)
	}
	k := call{name: "Alltoallv", elem: from.Elem, count: varies, root: NoRank, refusal: err}
	return wrap(k.name, c.passAgreed(k, messages))
}

// crossing returns the messages of an Alltoallv.
func (c *Comm) crossing(to memory, toCounts []int, from memory, fromCounts []int) (messages []message, err error) {
	if from.is(to) {
		from, err = c.session.copyOf(from)
	} else if from.overlaps(to) {
		err = errOverlap
	}
	in, err1 := c.cut(to, toCounts)
	out, err2 := c.cut(from, fromCounts)
	if err := errors.Join(err, err1, err2); err != nil {
		return nil, err
	}
	for step := range c.size { // each rank starts with another, so that none is swamped
		rank := (c.rank + step) % c.size
		messages = append(messages,
			message{in[rank], writes, rank, collectiveTag}, message{out[rank], reads, rank, collectiveTag})
	}
	return messages, nil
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

// passAgreed passes the messages, if all ranks agree on the call and each message has the length that its receiver
// expects. A sender adds a hash of its message's length to a sum, and the receiver takes it away again.
func (c *Comm) passAgreed(k call, messages []message) error {
	balance := []uint64{0}
	for _, m := range messages {
		if k.refusal == nil {
			k.refusal = c.session.admit(m.memory, m.access)
		}
		if m.access == reads {
			balance[0] += order.Mix(uint64(c.rank)<<32|uint64(m.peer), order.Mix(0, uint64(m.Length)))
		} else {
			balance[0] -= order.Mix(uint64(m.peer)<<32|uint64(c.rank), order.Mix(0, uint64(m.Length)))
		}
	}
	sum := newReduction(c, k.name, balance, balance, folding{fold: allreduce, op: Sum, root: NoRank})
	sum.call = k
	if err := sum.run(); err != nil {
		return err
	}
	if balance[0] != 0 {
		return c.wrongCount(messages)
	}
	return c.passAll(messages...)
}

// wrongCount finds a message whose ends disagree, and returns that as the error of all ranks.
func (c *Comm) wrongCount(messages []message) error {
	sent, coming := make([]int, c.size), make([]int, c.size)
	for _, m := range messages {
		if m.access == reads {
			sent[m.peer] = m.len()
		}
	}
	if err := Alltoall(c, coming, sent); err != nil {
		return err
	}
	for _, m := range messages {
		if m.access == writes && m.len() != coming[m.peer] {
			return Agree(c, fmt.Errorf("%w: rank %d sent %d elements where rank %d expects %d",
				ErrMismatch, m.peer, coming[m.peer], c.rank, m.len()))
		}
	}
	return Agree(c, nil)
}

// passAll passes the messages, receives first.
func (c *Comm) passAll(messages ...message) error {
	slices.SortStableFunc(messages, func(a, b message) int { return int(b.access) - int(a.access) })
	_, err := c.shadow.exchange("a block", messages)
	return err
}
