package mpi

import (
	"errors"
	"fmt"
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

func (c *Comm) derive(e engine) *Comm {
	return &Comm{session: c.session, engine: e, rank: c.rank, size: c.size}
}

// Dup returns a communicator with the same ranks. It is collective.
func (c *Comm) Dup() (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, wrap("Comm.Dup", err)
	}
	e, err := c.engine.dup()
	if err != nil {
		return nil, wrap("Comm.Dup", err)
	}
	return c.derive(e), nil
}

// Close frees a communicator other than the world. It is collective.
func (c *Comm) Close() error {
	err := c.usable()
	switch {
	case err != nil:
	case c == c.session.world:
		err = errors.New("the world lasts until Finalize")
	case c.closed.Swap(true):
		err = c.usable()
	default:
		err = c.engine.free()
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
