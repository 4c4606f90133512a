package nccl

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/internal/native/libnccl"
	"github.com/halogo/halogo/internal/track"
	"github.com/halogo/halogo/mpi"
)

// Comm is one rank of a group of GPUs.
type Comm struct {
	*comm
	unchecked bool
}

// comm is what a Comm shares with its unchecked form.
type comm struct {
	lib        *libnccl.Lib
	gpu        *cuda.Device
	device     *track.Device // the inner face of gpu
	rank, size int
	life       *track.Allocation // stands for the handle, so that work and graphs keep it
	hosts      *mpi.Comm         // on which the ranks compare their calls, or nil
	extrema    extrema
	closed     atomic.Bool

	turn    sync.Mutex // held from comparing a call until it is queued
	history tally      // of the calls that were queued without a comparison

	mu      sync.Mutex // held during every use of the handle. It follows the locks of streams.
	handle  uintptr    // 0 once NCCL has been told to free it
	aborted chan error // gives the result of ncclCommAbort
}

var (
	errNoComm = errors.New("the communicator is nil or was not made by this package")
	errClosed = fmt.Errorf("NCCL communicator: %w", cuda.ErrClosed)
)

func (c *Comm) isNil() bool { return c == nil || c.comm == nil }

// Rank returns this rank's number, from 0. In the nil communicator it is [mpi.NoRank].
func (c *Comm) Rank() int {
	if c.isNil() {
		return mpi.NoRank
	}
	return c.rank
}

// Size returns the number of ranks.
func (c *Comm) Size() int {
	if c.isNil() {
		return 0
	}
	return c.size
}

// Unchecked returns the same communicator in a form whose calls do not wait to be compared with the other ranks'.
// It suits a hot loop that is not a graph, and messages among some of the ranks. Each rank keeps a checksum of these
// calls, which the next call on c itself compares, as do Split and Close. By then NCCL may have given wrong data,
// or be waiting for ever. Closing either form closes both.
func (c *Comm) Unchecked() *Comm {
	if c.isNil() {
		return nil
	}
	return &Comm{comm: c.comm, unchecked: true}
}

// Err returns the failure that NCCL has met in the background, such as a lost connection, or nil. It does not wait
// for the device. The work of a communicator that has failed may not end until [Comm.Abort].
func (c *Comm) Err() error {
	if c.isNil() {
		return wrap("Comm.Err", errNoComm)
	}
	return wrap("Comm.Err", c.withHandle(func(handle uintptr) error {
		var failure int32
		if err := c.lib.Check("ncclCommGetAsyncError", c.lib.CommGetAsyncError(handle, &failure)); err != nil {
			return err
		}
		return c.lib.Check("in the background", failure)
	}))
}

// Close waits for the communicator's work and frees it. If a graph uses it, that happens when the graph is closed.
// It is collective, so a rank that has failed calls [Comm.Abort] instead. If the ranks' calls do not match, the
// communicator stays open.
func (c *Comm) Close() error {
	if c.isNil() {
		return wrap("Comm.Close", errNoComm)
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if err := c.compare(&call{name: "Comm.Close"}, nil); err != nil {
		return wrap("Comm.Close", err)
	}
	c.closed.Store(true)
	err := c.life.Close(c.release)
	if c.hosts != nil {
		err = errors.Join(err, c.hosts.Close())
	}
	return wrap("Comm.Close", err)
}

// Abort closes the communicator without the other ranks, and cuts its work short, which leaves the destinations
// undefined. Graphs that use it can no longer be launched. One goroutine may call it while another waits for the
// device, also inside Close. Once the communicator is freed it only returns [cuda.ErrClosed], so it may be deferred.
func (c *Comm) Abort() error {
	if c.isNil() {
		return wrap("Comm.Abort", errNoComm)
	}
	return wrap("Comm.Abort", c.abort())
}

// abort leaves c.hosts to the end of MPI, since closing it would be collective.
func (c *comm) abort() error {
	c.closed.Store(true)
	err := c.withHandle(func(handle uintptr) error {
		// ncclCommAbort stops the work at once, but does not return while a graph uses the communicator.
		c.handle, c.aborted = 0, make(chan error, 1)
		go func() { c.aborted <- c.lib.Check("ncclCommAbort", c.lib.CommAbort(c.device.Ctx, handle)) }()
		return nil
	})
	if err != nil {
		return err
	}
	c.life.Revoke()                                                      // not sooner: it takes the lock of a stream, which a Download holds until the work has ended
	if err := c.life.Close(c.release); !errors.Is(err, cuda.ErrClosed) { // or else Close has come first
		return err
	}
	return nil
}

// release runs once, when no work and no graph uses the communicator.
func (c *comm) release() error {
	c.mu.Lock()
	handle, aborted := c.handle, c.aborted
	c.handle = 0
	c.mu.Unlock()
	var err error
	if aborted != nil {
		err = <-aborted
	} else {
		err = c.lib.Check("ncclCommDestroy", c.lib.CommDestroy(c.device.Ctx, handle))
	}
	return errors.Join(err, c.extrema.close())
}

func (c *comm) withHandle(f func(handle uintptr) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.handle == 0 {
		return errClosed
	}
	return f(c.handle)
}

// use is that of the communicator by any of its work.
func (c *comm) use() track.Use { return track.Use{Span: c.life.Whole(), Writes: true} }

var wrap = api.Wrapper("nccl")
