package checkpoint

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"github.com/halogo/halogo/mpi"
)

// pollLag is how many calls of Poll a reduction has to finish in, before it is waited for.
const pollLag = 4

// Interrupt turns a signal to any one rank into a request to stop that all
// ranks see at the same step. It serves one goroutine at a time.
type Interrupt struct {
	caught  chan os.Signal
	polls   int
	request *mpi.Request // the reduction under way, into news
	news    [1]int
	agreed  os.Signal
	closed  bool
}

// NewInterrupt catches the signals, or SIGTERM, SIGINT and SIGUSR1 if none is given, until Close.
// It is local and needs no MPI, so a call before bind.Main covers the job's start too.
func NewInterrupt(signals ...syscall.Signal) *Interrupt {
	if len(signals) == 0 {
		signals = []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1}
	}
	i := &Interrupt{caught: make(chan os.Signal, 1)}
	for _, s := range signals {
		signal.Notify(i.caught, s)
	}
	return i
}

// Poll returns nil, or from some call on, which is the same on all ranks, a signal that one of them caught.
// That is at most 8 calls after the signal. It suits every step of a time loop: ranks
// do not wait for each other in it, unless one is more than 4 calls ahead.
func (i *Interrupt) Poll(c *mpi.Comm) (os.Signal, error) {
	err := i.usable(c)
	if err != nil {
		return nil, wrap("Interrupt.Poll", err)
	}
	if i.polls++; i.polls%pollLag == 0 {
		err = i.turn(c)
	} else if i.request != nil {
		_, _, err = i.request.Test() // only to drive it on: ranks may see it end at different calls
	}
	return i.agreed, wrap("Interrupt.Poll", err)
}

// Check is Poll without the delay, for use between long phases. It waits for all ranks.
func (i *Interrupt) Check(c *mpi.Comm) (os.Signal, error) {
	err := i.usable(c)
	if err != nil {
		return nil, wrap("Interrupt.Check", err)
	}
	if err = i.turn(c); err == nil {
		err = i.finish()
	}
	return i.agreed, wrap("Interrupt.Check", err)
}

func (i *Interrupt) usable(c *mpi.Comm) error {
	switch {
	case i == nil || i.caught == nil:
		return errors.New("the interrupt is nil")
	case i.closed:
		return fs.ErrClosed
	case c == nil:
		return errors.New("the communicator is nil")
	}
	return nil
}

// turn ends the reduction under way, and unless that brought a signal, starts the next.
func (i *Interrupt) turn(c *mpi.Comm) (err error) {
	if err := i.finish(); err != nil || i.agreed != nil {
		return err
	}
	select {
	case s := <-i.caught:
		i.news[0] = int(s.(syscall.Signal))
	default:
	}
	i.request, err = mpi.Iallreduce(c, i.news[:], i.news[:], mpi.Max)
	return err
}

func (i *Interrupt) finish() error {
	if i.request == nil {
		return nil
	}
	_, err := i.request.Wait()
	if i.request = nil; err == nil && i.news[0] != 0 {
		i.agreed = syscall.Signal(i.news[0])
	}
	return err
}

// Close gives the signals back the effect that they had. After a Poll, it must come before MPI ends.
func (i *Interrupt) Close() error {
	if i == nil || i.caught == nil {
		return wrap("Interrupt.Close", i.usable(nil))
	} else if i.closed {
		return nil
	}
	i.closed = true
	signal.Stop(i.caught)
	return wrap("Interrupt.Close", i.finish())
}
