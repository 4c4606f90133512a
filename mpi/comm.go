package mpi

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"

	"github.com/halogo/halogo/internal/track"
)

// Comm is a group of ranks whose messages mix with no other group's.
type Comm struct {
	session    *session
	engine     engine
	rank, size int
	closed     atomic.Bool

	shadow *Comm // a twin for this package's own messages
	pipe   *pipe
}

// Rank returns this process's number, from 0.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.size }

// Transport returns [CUDAAware] or [Standard], the same on all ranks, and the reason for it.
func (c *Comm) Transport() (t Transport, reason string) { return c.session.transport, c.session.reason }

// usable keeps calls from a dead handle, on which MPI would crash.
func (c *Comm) usable() error {
	switch {
	case c == nil || c.session == nil:
		return errors.New("the communicator is nil")
	case c.session.ended.Load():
		return fmt.Errorf("MPI has ended: %w", track.ErrClosed)
	case c.closed.Load():
		return fmt.Errorf("communicator: %w", track.ErrClosed)
	}
	return nil
}

func (c *Comm) checkRank(rank int) error {
	if rank < 0 || rank >= c.size {
		return fmt.Errorf("there is no rank %d among %d", rank, c.size)
	}
	return nil
}

// newComm completes a communicator. It is collective over it.
func (s *session) newComm(e engine) (*Comm, error) {
	rank, size, err := e.shape()
	if err != nil {
		return nil, err
	}
	twin, err := e.dup()
	if err != nil {
		return nil, err
	}
	c := &Comm{session: s, engine: e, rank: rank, size: size, shadow: &Comm{session: s, engine: twin, rank: rank, size: size}}
	if s.inPieces {
		c.pipe = &pipe{notes: map[int][]header{}}
	}
	return c, nil
}

func (c *Comm) derive(call string, make func() (engine, error)) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, wrap(call, err)
	}
	e, err := make()
	if err != nil {
		return nil, wrap(call, err)
	}
	child, err := c.session.newComm(e)
	return child, wrap(call, err)
}

// Dup returns a communicator with the same ranks. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	return c.derive("Comm.Dup", func() (engine, error) { return c.engine.dup() })
}

// Split returns a communicator of the ranks with this one's colour, ordered by
// key and then by rank. A rank with a negative colour gets nil. It is collective.
func (c *Comm) Split(colour, key int) (*Comm, error) {
	const outside = math.MaxInt32
	if colour >= outside || key != int(int32(key)) {
		return nil, fmt.Errorf("mpi.Comm.Split: the colour %d or the key %d exceeds 31 bits", colour, key)
	}
	group := colour
	if colour < 0 {
		group = outside
	}
	part, err := c.derive("Comm.Split", func() (engine, error) { return c.engine.split(group, key) })
	if err == nil && colour < 0 {
		return nil, part.Close()
	}
	return part, err
}

// SplitByNode returns a communicator of the ranks that can share memory with this one. It is collective.
func (c *Comm) SplitByNode() (*Comm, error) {
	return c.derive("Comm.SplitByNode", func() (engine, error) { return c.engine.splitByNode() })
}

// Close frees a communicator other than the world, once its requests have ended. It is collective.
func (c *Comm) Close() error {
	err := c.usable()
	switch {
	case err != nil:
	case c == c.session.world:
		err = errors.New("the world lasts until Finalize")
	case c.session.pending.on(c):
		err = fmt.Errorf("%w: wait for the communicator's requests first", track.ErrBusy)
	case c.closed.Swap(true):
		err = c.usable()
	default:
		err = errors.Join(c.engine.free(), c.shadow.engine.free())
	}
	return wrap("Comm.Close", err)
}

// Abort ends every rank of the job with the exit code. It does not return.
func (c *Comm) Abort(code int) {
	if c != nil && c.session != nil && !c.session.ended.Load() {
		c.engine.abort(code)
	}
	os.Exit(code)
}
