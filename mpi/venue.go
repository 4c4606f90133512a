package mpi

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halogo/halogo/internal/order"
)

// venue is where a communicator's meetings take place, one at a time and in the order of their calls. A meeting
// keeps it until its work is done, so the messages of two calls cannot mix.
type venue struct {
	mu      sync.Mutex
	queue   []*meeting
	count   atomic.Int64
	out, in []byte // out holds the head, then the blocks of this rank and of those after it
	tickets [2][1]uintptr
}

// convene queues a meeting that no caller attends.
func (c *Comm) convene(k call, then func(*meeting) error) *meeting {
	m := &meeting{comm: c, call: k, then: then}
	m.enter()
	return m
}

// enter queues a meeting, which starts by comparing the ranks.
func (m *meeting) enter() {
	c, k := m.comm, &m.call
	if c.size > 1 && !k.anywhere {
		m.site = callSite()
	}
	c.venue.mu.Lock()
	defer c.venue.mu.Unlock()
	m.entry = c.log.Enter()
	if m.entry.Anywhere {
		m.site.key = 0
	}
	m.head = head{
		signature: only(k.signature(m.site, m.entry)), tally: only(m.entry.Tally), deeds: only(m.entry.Deeds),
		least: k.least, carried: m.block != nil, closes: k.closes, balance: tally{run: k.links.balance(c.rank)},
	}
	c.venue.queue = append(c.venue.queue, m)
	c.venue.count.Add(1)
}

// unattended is what follows a meeting that needs only to be advanced by any goroutine.
func unattended(*meeting) error { return nil }

// meet is a collective call that waits. If the ranks agree, it calls f, while no other call can use the venue.
func (c *Comm) meet(k call, block []byte, f func(*meeting) error) error {
	m := spareMeetings.Get().(*meeting)
	m.comm, m.call, m.block = c, k, block
	m.enter()
	defer m.leave()
	if err := m.attend(); err != nil || f == nil {
		return err
	}
	return f(m)
}

// attend waits for the end of a pass, and of the work that follows it.
func (m *meeting) attend() error {
	c := m.comm
	needs := func() wait {
		return wait{Call: callSite().String(), Needs: []need{{Comm: c.id.Load(), Number: m.entry.Number}}}
	}
	c.session.await(briefly, needs, func() bool {
		c.advanceMeetings(m)
		return m.over.Load()
	})
	return m.err
}

var spareMeetings = sync.Pool{New: func() any { return new(meeting) }}

// leave ends a meeting that its caller has attended, and uses it up.
func (m *meeting) leave() {
	v := &m.comm.venue
	v.mu.Lock()
	m.dequeue()
	v.mu.Unlock()
	*m = meeting{}
	spareMeetings.Put(m)
}

func (m *meeting) dequeue() {
	v := &m.comm.venue
	i := slices.Index(v.queue, m)
	v.queue = slices.Delete(v.queue, i, i+1)
	v.count.Add(-1)
	m.comm.session.meetings.Add(1)
}

// advanceMeetings advances those that have no caller waiting, and the caller's own.
func (c *Comm) advanceMeetings(own *meeting) {
	v := &c.venue
	if v.count.Load() == 0 {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for len(v.queue) > 0 {
		m := v.queue[0]
		if m.then == nil && m != own || !m.advance() {
			return
		}
		if m == own {
			m.over.Store(true)
			return
		}
		if m.err == nil {
			m.err = m.then(m)
		}
		m.dequeue()
		m.over.Store(true)
	}
}

// together runs f, which makes blocking calls of the library, after the ranks have agreed.
//
// At the serialized level such a call shuts out all other goroutines. If two ranks entered calls on different
// communicators, each would wait for the other for ever. So each rank has one token, and the ranks go in only after
// a pass in which all have got theirs.
func (m *meeting) together(f func() error) error {
	c, token := m.comm, &m.comm.session.token
	if c.size == 1 || !c.session.tokens {
		return f()
	}
	agreed := m.head
	for attempt := 0; ; attempt++ {
		got := token.TryLock()
		m.head, m.distance, m.block = head{}, 0, nil
		if got {
			m.head.least = math.MaxUint64
		}
		m.over.Store(false)
		err := m.attend()
		if err == nil && m.head.least != 0 {
			defer token.Unlock()
			m.head = agreed
			return f()
		}
		if got {
			token.Unlock()
		}
		if err != nil {
			return err
		}
		c.session.progress() // an Idup may have the token
		time.Sleep(backOff(c.id.Load(), attempt))
	}
}

// backOff returns the pause after a failed attempt at the tokens. It is the same on all ranks with that id, and
// differs from that of their rivals.
func backOff(id uint64, attempt int) time.Duration {
	chance := order.Mix(id, uint64(attempt))
	return time.Duration(chance % uint64(50*time.Microsecond<<min(attempt, 12)))
}
