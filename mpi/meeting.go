package mpi

// Every collective call starts with a meeting, in which the ranks compare their calls. A meeting is made of passes.
// In round k of a pass each rank tells the one 2^k places behind it all that it knows, so that after ceil(log2 P)
// rounds all know the same. The messages of a pass look alike whatever the call, so ranks in different calls still
// meet. They have room for the data of a small call, which then needs no other message.

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/halogo/halogo/internal/order"
)

// carriedBytes is the most data that a meeting carries, for all ranks together. Tests lower it.
var carriedBytes = 8 << 10

// meetingBytes bounds a meeting's messages.
const meetingBytes = 16 << 10

// span holds the least and the greatest of the ranks' values.
type span struct{ least, greatest uint64 }

func only(value uint64) span    { return span{value, value} }
func (s span) join(o span) span { return span{min(s.least, o.least), max(s.greatest, o.greatest)} }
func (s span) same() bool       { return s.least == s.greatest }

// head starts each message of a pass that compares.
type head struct {
	signature, tally, deeds span
	least                   uint64
	carried, closes         bool // by all ranks; on some rank
}

const headBytes = int(unsafe.Sizeof(head{}))

func (h *head) join(o *head) {
	h.signature, h.tally, h.deeds = h.signature.join(o.signature), h.tally.join(o.tally), h.deeds.join(o.deeds)
	h.least = min(h.least, o.least)
	h.carried = h.carried && o.carried && h.signature.same()
	h.closes = h.closes || o.closes
}

func (h *head) deedsDiffer() bool { return h.tally.same() && !h.deeds.same() }

// witness is a rank's account of its call, for the pass that follows a difference.
type witness struct {
	Rank int
	Key  uint64
	Text string
}

// venue is where a communicator's meetings take place, one at a time and in the order of their calls.
type venue struct {
	mu      sync.Mutex
	queue   []*meeting
	count   atomic.Int64
	out, in []byte // out holds the head, then the blocks of this rank and of those after it
	tickets [2][1]uintptr
}

// meeting is one collective call's.
type meeting struct {
	comm  *Comm
	call  call
	site  site
	entry order.Entry
	block []byte // this rank's data; nil if it cannot be carried

	// If the caller does not wait, any goroutine advances the meeting. It calls then once the ranks have agreed.
	then   func(*meeting) error
	result struct {
		tickets []uintptr
		after   func()
	}

	head      head
	distance  int // of the round under way; 0 before the first
	receive   []uintptr
	send      []uintptr
	witnesses []witness // nil unless the ranks differ
	err       error
	over      atomic.Bool
}

// carries reports whether a meeting has room for so many bytes from each rank.
func (c *Comm) carries(bytes int) bool { return bytes <= carriedBytes/c.size }

// convene queues a meeting.
func (c *Comm) convene(k call, block []byte, then func(*meeting) error) *meeting {
	m := &meeting{comm: c, call: k, block: block, then: then}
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
		least: k.least, carried: block != nil, closes: k.closes,
	}
	c.venue.queue = append(c.venue.queue, m)
	c.venue.count.Add(1)
	return m
}

// meet is a collective call that waits. If the ranks agree, it calls f, while no other call can use the venue.
func (c *Comm) meet(k call, block []byte, f func(*meeting) error) error {
	m := c.convene(k, block, nil)
	defer m.leave()
	if err := m.attend(); err != nil || f == nil {
		return err
	}
	return f(m)
}

// attend waits for the end of a pass.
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

func (m *meeting) leave() {
	v := &m.comm.venue
	v.mu.Lock()
	defer v.mu.Unlock()
	m.dequeue()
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

// advance reports whether the meeting has come to its end, with its error set.
func (m *meeting) advance() bool {
	c := m.comm
	for m.err == nil {
		if m.err = c.failure(); m.err != nil {
			break
		}
		if m.distance == 0 {
			m.err = m.open()
		} else if !m.roundEnded() {
			return false
		}
		switch {
		case m.err != nil:
		case m.distance < c.size:
			m.err = m.startRound()
		case m.witnesses != nil:
			m.err = m.difference()
			return true
		case m.head.signature.same() && !m.head.deedsDiffer():
			m.err = m.call.refusal
			return true
		default:
			m.testify()
		}
	}
	m.abandon()
	return true
}

// open starts a pass.
func (m *meeting) open() (err error) {
	v, scratch := &m.comm.venue, &m.comm.session.scratch
	if v.out == nil {
		if v.in, err = scratch.take(meetingBytes); err != nil {
			return err
		}
		if v.out, err = scratch.take(meetingBytes); err != nil {
			return err
		}
	}
	copy(v.out[headBytes:], m.block)
	m.distance = 1
	return nil
}

// passing returns the bytes of the blocks that pass in this round.
func (m *meeting) passing() int {
	if !m.head.carried {
		return 0
	}
	return min(m.distance, m.comm.size-m.distance) * len(m.block)
}

func (m *meeting) startRound() error {
	c, v := m.comm, &m.comm.venue
	length := headBytes + m.passing()
	if m.witnesses == nil {
		as[head](v.out)[0] = m.head
	} else {
		text, _ := json.Marshal(m.witnesses) // strings and numbers cannot fail
		as[int](v.out)[0] = len(text)
		length = 8 + copy(v.out[8:], text)
	}
	ticket, err := c.shadow.engine.isend(regionOf(v.out[:length]), (c.rank+c.size-m.distance)%c.size, meetingTag)
	if err != nil {
		return err
	}
	m.send = append(v.tickets[0][:0], ticket)
	if ticket, err = c.shadow.engine.irecv(regionOf(v.in), (c.rank+m.distance)%c.size, meetingTag); err == nil {
		m.receive = append(v.tickets[1][:0], ticket)
	}
	return err
}

// roundEnded reports whether the round's messages have passed, or failed. If so, it takes in what came.
func (m *meeting) roundEnded() bool {
	v, e := &m.comm.venue, m.comm.shadow.engine
	if m.send, m.err = testAll(e, m.send); m.err != nil {
		return true
	}
	if m.receive, m.err = testAll(e, m.receive); m.err != nil {
		return true
	}
	if len(m.send)+len(m.receive) > 0 {
		return false
	}
	if m.witnesses != nil {
		m.err = m.hear(v.in[8:][:as[int](v.in)[0]])
	} else if m.head.join(&as[head](v.in)[0]); m.head.carried {
		copy(v.out[headBytes+m.distance*len(m.block):], v.in[headBytes:][:m.passing()])
	}
	m.distance *= 2
	return true
}

// abandon gives up a pass that cannot end. MPI keeps its memory.
func (m *meeting) abandon() {
	c := m.comm
	if len(m.send)+len(m.receive) == 0 {
		return
	}
	if len(m.receive) > 0 && !c.session.stopped.Load() {
		c.shadow.engine.withdraw(m.receive[0])
	}
	m.send, m.receive, c.venue.out, c.venue.in = nil, nil, nil, nil
}

// testify starts the pass that finds two ranks to name.
func (m *meeting) testify() {
	const longest = 1200 // bytes of a text: two fit in a message, however JSON escapes them
	own := witness{m.comm.rank, m.call.signature(m.site, m.entry), m.call.describe(m.site, m.entry)}
	if m.head.signature.same() {
		own.Key = m.entry.Deeds
	}
	own.Text = own.Text[:min(len(own.Text), longest)]
	m.witnesses, m.distance = []witness{own}, 0
}

// hear keeps the lowest rank's account, and that of the lowest rank that differs from it.
func (m *meeting) hear(text []byte) error {
	var all []witness
	if err := json.Unmarshal(text, &all); err != nil {
		return err
	}
	all = append(all, m.witnesses...)
	slices.SortFunc(all, func(a, b witness) int { return a.Rank - b.Rank })
	m.witnesses = all[:1]
	if i := slices.IndexFunc(all, func(w witness) bool { return w.Key != all[0].Key }); i > 0 {
		m.witnesses = []witness{all[0], all[i]}
	}
	return nil
}

// difference returns the error of ranks that do not agree. Unless one has closed it, the communicator stays usable.
func (m *meeting) difference() error {
	cure := "make the same collective calls, with the same arguments and in the same order, on every rank"
	if m.head.deedsDiffer() {
		m.comm.log.Forgive(m.entry)
		cure = "their steps before these calls differed in kind, count or order, so the results are wrong"
	}
	a, b := m.witnesses[0], m.witnesses[len(m.witnesses)-1]
	err := fmt.Errorf("%w: rank %d is in %s, but rank %d is in %s; %s", ErrMismatch, a.Rank, a.Text, b.Rank, b.Text, cure)
	if m.head.closes {
		m.comm.spoil(err)
	}
	if m.call.refusal != nil {
		return m.call.refusal
	}
	return err
}

// blockOf returns a rank's data, after a meeting that has carried them.
func (m *meeting) blockOf(rank int) []byte {
	c := m.comm
	return c.venue.out[headBytes+(rank+c.size-c.rank)%c.size*len(m.block):][:len(m.block)]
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
			return f()
		}
		if got {
			token.Unlock()
		}
		if err != nil {
			return err
		}
		// The pause is the same on all ranks of the communicator, and differs from that of its rivals.
		chance := order.Mix(c.id.Load(), uint64(attempt))
		time.Sleep(time.Duration(chance % uint64(50*time.Microsecond<<min(attempt, 12))))
	}
}
