package mpi

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/halogo/halogo/internal/order"
	"github.com/halogo/halogo/internal/track"
)

// Comm is a group of ranks whose messages mix with no other group's.
//
// An intercommunicator, from [Comm.Between], joins two groups. Its calls name the ranks of the other one.
type Comm struct {
	*group
	engine engine
	inbox  inbox
	closed atomic.Bool

	shadow *Comm // a twin for this package's own messages
	pipe   *pipe
	venue  venue
	log    *order.Log // nil on one rank

	window atomic.Pointer[Window] // that has the communicator to itself, or nil

	topology *topology // nil unless it is a grid's or a graph's

	neighbours map[int]*neighbour // by rank; nil unless MPI_Send has passed its trial

	bridge *bridge // nil unless it is an intercommunicator
}

// group is what a communicator shares with its shadow.
type group struct {
	session    *session
	rank, size int                   // the size is that of the other group, in an intercommunicator
	id         atomic.Uint64         // the same on all its ranks
	fault      atomic.Pointer[error] // after which no call on it can be trusted to end
	side       atomic.Pointer[group] // of the intercommunicator whose union this is, or nil
}

func init() {
	order.Of = func(comm any) *order.Log { return comm.(*Comm).log }
}

var errNilComm = errors.New("the communicator is nil")

func (c *Comm) isNil() bool { return c == nil || c.group == nil }

// Rank returns this process's number, from 0. In the nil communicator it is [NoRank].
func (c *Comm) Rank() int {
	if c.isNil() {
		return NoRank
	}
	return c.rank
}

// Size returns the number of ranks, of which the nil communicator has none. In an intercommunicator it counts
// this rank's group.
func (c *Comm) Size() int {
	switch {
	case c.isNil():
		return 0
	case c.bridge != nil:
		return len(c.bridge.ours)
	}
	return c.size
}

// Transport returns [CUDAAware] or [Standard], the same on all ranks, and the reason for it.
func (c *Comm) Transport() (t Transport, reason string) {
	if c.isNil() {
		return Standard, errNilComm.Error()
	}
	return c.session.transport, c.session.reason
}

// usable keeps calls from a dead handle, on which MPI would crash.
func (c *Comm) usable() error {
	switch {
	case c.isNil():
		return errNilComm
	case c.closed.Load():
		return fmt.Errorf("communicator: %w", track.ErrClosed)
	}
	return c.failure()
}

var errEnded = fmt.Errorf("MPI has ended: %w", track.ErrClosed)

// failure returns why the calls that are under way cannot go on, or nil.
func (g *group) failure() error {
	if g.session.ended.Load() {
		return errEnded
	}
	if fault := g.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// spoil ends the calls that are under way with err, which all later ones return too.
func (g *group) spoil(err error) {
	g.session.fault.CompareAndSwap(nil, &err)
	g.fault.CompareAndSwap(&errUnborn, &err)
	g.fault.CompareAndSwap(nil, &err)
	if side := g.side.Load(); side != nil {
		side.spoil(err)
	}
}

func (c *Comm) checkRank(rank int) error {
	if rank < 0 || rank >= c.size {
		return fmt.Errorf("there is no rank %d among %d", rank, c.size)
	}
	return nil
}

// blankComm returns a communicator that has neither engines nor an id yet.
func (s *session) blankComm(rank, size int) *Comm {
	g := &group{session: s, rank: rank, size: size}
	c := &Comm{group: g, shadow: &Comm{group: g}}
	if size > 1 {
		c.log = &order.Log{}
	}
	if s.inPieces {
		c.pipe = &pipe{notes: map[int][]header{}}
	}
	return c
}

// newComm makes a communicator of an engine and its duplicate. It is collective over them.
func (s *session) newComm(e, twin engine) (*Comm, error) {
	rank, size, err := e.shape()
	if err != nil {
		return nil, err
	}
	c := s.blankComm(rank, size)
	c.engine, c.shadow.engine = e, twin
	k := call{name: "a new communicator", root: NoRank, least: rand.Uint64(), anywhere: true}
	err = c.meet(k, nil, func(m *meeting) error {
		c.id.Store(m.head.least)
		s.comms.add(c)
		return nil
	})
	if err != nil || !s.overUCX {
		return c, err
	}
	ranks, err := c.sharers()
	c.adoptNeighbours(ranks)
	return c, err
}

// derive is a collective call that makes a communicator.
func (c *Comm) derive(k call, make func() (engine, error)) (*Comm, error) {
	if err := c.ordinary(); err != nil {
		return nil, wrap(k.name, err)
	}
	var e, twin engine
	err := c.meet(k, nil, func(m *meeting) error {
		return m.together(func() (err error) {
			if e, err = make(); err == nil {
				twin, err = e.dup()
			}
			return err
		})
	})
	if err != nil {
		return nil, wrap(k.name, err)
	}
	child, err := c.session.newComm(e, twin)
	if err != nil {
		return nil, wrap(k.name, err)
	}
	return child, nil
}

// Dup returns a communicator with the same ranks and neighbours. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	if c.isBridge() {
		return c.bridge.derive(c.bridge.union.Dup())
	}
	twin, err := c.derive(named("Comm.Dup"), func() (engine, error) { return c.engine.dup() })
	if err == nil {
		twin.topology = c.topology
	}
	return twin, err
}

// Split returns a communicator of the ranks with this one's colour, ordered by key and then by rank.
// A rank with a negative colour gets nil, on which every call is an error. It is collective.
//
// An intercommunicator splits into intercommunicators, and a colour that only one group has gives nil.
func (c *Comm) Split(colour, key int) (*Comm, error) {
	if c.isBridge() {
		return c.bridge.derive(c.bridge.union.Split(colour, key))
	}
	k := named("Comm.Split")
	if colour >= outside || key != int(int32(key)) {
		k.refusal = fmt.Errorf("the colour %d or the key %d exceeds 31 bits", colour, key)
	}
	return c.split(k, colour, key)
}

// outside is the colour of the ranks that get no communicator.
const outside = math.MaxInt32

func (c *Comm) split(k call, colour, key int) (*Comm, error) {
	group := colour
	if colour < 0 {
		group = outside
	}
	part, err := c.derive(k, func() (engine, error) { return c.engine.split(group, key) })
	if err == nil && colour < 0 {
		return nil, part.Close()
	}
	return part, err
}

// SplitByNode returns a communicator of the ranks that can share memory with this one. It is collective.
func (c *Comm) SplitByNode() (*Comm, error) {
	if c.isBridge() {
		return c.bridge.derive(c.bridge.union.SplitByNode())
	}
	return c.derive(named("Comm.SplitByNode"), func() (engine, error) { return c.engine.splitByNode() })
}

// Close frees a communicator other than the world, once its requests have ended. It is collective, but waits for the
// other ranks for a second at most: one that fails must get past its deferred calls, to end the job.
func (c *Comm) Close() error {
	switch {
	case c.isNil() || c.session.ended.Load():
		return wrap("Comm.Close", c.usable())
	case c == c.session.world:
		return errors.New("mpi.Comm.Close: the world lasts until Finalize")
	case c.fault.Load() == &errUnborn:
		return wrap("Comm.Close", errUnborn)
	case c.session.pending.on(c) || c.session.pending.on(c.whole()):
		return fmt.Errorf("mpi.Comm.Close: %w: wait for the communicator's requests first", track.ErrBusy)
	case c.closed.Swap(true):
		return wrap("Comm.Close", c.usable())
	case c.bridge != nil:
		c.session.comms.remove(c)
		return c.bridge.union.Close()
	case c.failure() != nil:
		return nil // the fault has been reported, and MPI may still hold messages that will never pass
	}
	m := c.convene(call{name: "Comm.Close", root: NoRank, closes: true}, func(*meeting) error { return c.free() })
	began := time.Now()
	c.session.await(briefly, nil, func() bool {
		c.advanceMeetings(nil)
		return m.over.Load() || time.Since(began) > c.session.sentry.stall
	})
	if !m.over.Load() {
		return nil
	}
	return wrap("Comm.Close", m.err)
}

// free releases a communicator that all its ranks have closed.
func (c *Comm) free() error {
	c.session.comms.remove(c)
	c.session.scratch.giveBack(c.venue.out)
	c.session.scratch.giveBack(c.venue.in)
	c.venue.out, c.venue.in = nil, nil
	return errors.Join(c.engine.free(), c.shadow.engine.free())
}

// Abort ends every rank of the job with the exit code. It does not return.
func (c *Comm) Abort(code int) {
	s := running()
	if !c.isNil() {
		s = c.session
	}
	if s != nil && !s.ended.Load() {
		s.world.engine.abort(code)
	}
	os.Exit(code)
}
