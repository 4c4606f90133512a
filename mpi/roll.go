package mpi

// The ranks of a group have no communicator yet in which they could meet, and might not even agree on who they are.
// So the lowest of them calls the roll, with plain messages on the parent's shadow. Those wait as any message does, so
// the sentry finds a rank that never comes.

import (
	"fmt"
	"slices"
	"time"

	"github.com/halogo/halogo/internal/order"
)

// CreateGroup is a [Comm.Create] that is collective over the group alone. Any other rank need not call it, and gets
// nil at once if it does. Ranks that share several groups create those in the same order.
func (c *Comm) CreateGroup(g Group) (*Comm, error) {
	const name = "Comm.CreateGroup"
	part, err := c.createGroup(g, order.MixText(0, name))
	return part, wrap(name, err)
}

// createGroup takes a hash of all else in which the ranks must agree.
func (c *Comm) createGroup(g Group, hash uint64) (*Comm, error) {
	if err := c.ordinary(); err != nil {
		return nil, err
	}
	ranks, err := c.ranksOf(g)
	if err != nil || !slices.Contains(ranks, c.rank) {
		return nil, err
	}
	r := roll{line: c.shadow, ranks: slices.Sorted(slices.Values(ranks)), hash: g.hash(hash)}
	var e, twin engine
	err = r.together(func() (err error) {
		// Open MPI passes messages on the communicator that it is given, which a program's wildcard could take.
		if e, err = c.shadow.engine.subset(ranks); err == nil {
			twin, err = e.dup()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.session.newComm(e, twin)
}

// roll lists some ranks of a communicator, in rising order.
type roll struct {
	line  *Comm
	ranks []int
	hash  uint64
}

// reply is a rank's word to the first one, or that one's to all.
type reply struct {
	hash      uint64
	dissenter int // a rank with another hash than the first one's, or NoRank
	ready     bool
}

// together is [meeting.together] for the ranks of a roll, which it compares first.
func (r *roll) together(f func() error) error {
	s := r.line.session
	if _, err := r.call(false); err != nil { // with no token, since a rank may be long in coming
		return err
	}
	if len(r.ranks) == 1 || !s.tokens {
		return f()
	}
	for attempt := 0; ; attempt++ {
		got := s.token.TryLock()
		all, err := r.call(got)
		if all {
			defer s.token.Unlock()
			return f()
		}
		if got {
			s.token.Unlock()
		}
		if err != nil {
			return err
		}
		s.progress()
		time.Sleep(backOff(r.hash^r.line.id.Load(), attempt))
	}
}

// call reports whether the ranks agree, and all are ready.
func (r *roll) call(ready bool) (all bool, err error) {
	word := []reply{{r.hash, NoRank, ready}}
	first := r.ranks[0]
	if r.line.rank == first {
		err = r.lead(word)
	} else if err = r.pass(word, reads, first); err == nil {
		err = r.pass(word, writes, first)
	}
	if err == nil && word[0].dissenter != NoRank {
		err = fmt.Errorf("%w: rank %d and rank %d differ in their groups or calls; "+
			"all ranks of a group pass the same ranks in the same order", ErrMismatch, first, word[0].dissenter)
	}
	return err == nil && word[0].ready, err
}

// lead adds the other ranks' words to its own, and tells them the result.
func (r *roll) lead(word []reply) error {
	heard := make([]reply, 1)
	for _, rank := range r.ranks[1:] {
		if err := r.pass(heard, writes, rank); err != nil {
			return err
		}
		word[0].ready = word[0].ready && heard[0].ready
		if heard[0].hash != r.hash {
			word[0].dissenter = rank
		}
	}
	for _, rank := range r.ranks[1:] {
		if err := r.pass(word, reads, rank); err != nil {
			return err
		}
	}
	return nil
}

func (r *roll) pass(word []reply, a access, peer int) error {
	if a == reads {
		return Send(r.line, word, peer, rollTag)
	}
	_, err := Recv(r.line, word, peer, rollTag)
	return err
}
