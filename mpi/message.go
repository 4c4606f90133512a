package mpi

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"

	"github.com/halogo/halogo/internal/dl"
)

// Special ranks and tags.
const (
	AnySource = -1 // a receive takes a message from any rank
	NoRank    = -2 // a message to or from it ends at once and moves nothing
	AnyTag    = -1 // a receive takes a message with any tag
)

// Status describes a received message.
type Status struct {
	Source, Tag int
	Count       int // of elements, which may be fewer than the buffer holds
}

// Request is a message under way. It holds its buffer until Wait returns or Test reports it done.
type Request struct {
	comm     *Comm
	call     string
	elemSize int // of a receive; 0 otherwise

	mu     sync.Mutex
	ticket uintptr
	loan   loan
	done   bool
	status Status
	err    error
}

// Isend starts sending buf to rank dest. It first waits for the device work that writes buf.
func Isend[B Buffer](c *Comm, buf B, dest, tag int) (*Request, error) {
	return post(c, "Isend", buf, reads, dest, tag)
}

// Irecv starts receiving into buf a message from rank source, or [AnySource].
// The message may be shorter than buf. A longer one is an error, and one not to
// go on from: Open MPI may have written past the end of buf by then.
func Irecv[B Buffer](c *Comm, buf B, source, tag int) (*Request, error) {
	return post(c, "Irecv", buf, writes, source, tag)
}

// Send sends buf to rank dest, and returns when buf may be changed again.
func Send[B Buffer](c *Comm, buf B, dest, tag int) error {
	r, err := post(c, "Send", buf, reads, dest, tag)
	if err == nil {
		_, err = r.Wait()
	}
	return err
}

// Recv is [Irecv] and [Request.Wait] in one.
func Recv[B Buffer](c *Comm, buf B, source, tag int) (Status, error) {
	r, err := post(c, "Recv", buf, writes, source, tag)
	if err != nil {
		return Status{}, err
	}
	return r.Wait()
}

func post[B Buffer](c *Comm, call string, buf B, a access, peer, tag int) (*Request, error) {
	m, err := memoryOf(buf)
	r := &Request{comm: c, call: call}
	if err == nil {
		err = r.start(m, a, peer, tag)
	}
	if err != nil {
		return nil, wrap(call, err)
	}
	return r, nil
}

func (r *Request) start(m memory, a access, peer, tag int) error {
	c, receive := r.comm, a == writes
	if err := c.usable(); err != nil {
		return err
	}
	if (tag < 0 || tag > math.MaxInt32) && (!receive || tag != AnyTag) {
		return fmt.Errorf("the tag %d is out of range", tag)
	}
	if peer == NoRank {
		r.done, r.status = true, Status{Source: NoRank, Tag: AnyTag}
		return nil
	}
	if err := c.checkRank(peer); err != nil && (!receive || peer != AnySource) {
		return err
	}
	err := r.loan.begin(c.session, m, a)
	if err != nil {
		return err
	}
	if receive {
		r.elemSize = int(m.Elem.Size())
		r.ticket, err = c.engine.irecv(r.loan.region, peer, tag)
	} else {
		r.ticket, err = c.engine.isend(r.loan.region, peer, tag)
	}
	if err != nil {
		return errors.Join(err, r.loan.end(0))
	}
	pending.add(r)
	return nil
}

// pending keeps requests alive while MPI may touch their memory, even if the user drops them.
var pending = requestSet{set: map[*Request]struct{}{}}

type requestSet struct {
	mu  sync.Mutex
	set map[*Request]struct{}
}

func (s *requestSet) add(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set[r] = struct{}{}
}

func (s *requestSet) remove(r *Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.set, r)
}

// Test reports whether the request has ended, with the status if it received.
// Once it has, Test and Wait keep returning the same result.
func (r *Request) Test() (done bool, s Status, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done {
		return true, r.status, r.err
	}
	if r.comm.session.ended.Load() {
		done, err = true, r.comm.usable()
	} else if done, s, err = r.comm.engine.test(r.ticket, r.elemSize > 0); !done && err == nil {
		return false, Status{}, nil
	}
	if err == nil && r.elemSize > 0 && s.Count%r.elemSize != 0 {
		err = fmt.Errorf("%d bytes arrived, which is no whole number of %d-byte elements: the sender used another type", s.Count, r.elemSize)
	}
	if err != nil {
		s = Status{}
	}
	err = errors.Join(err, r.loan.end(s.Count))
	pending.remove(r)
	if r.elemSize > 0 {
		s.Count /= r.elemSize
	}
	r.done, r.status, r.err = true, s, wrap(r.call, err)
	return true, r.status, r.err
}

// Wait blocks until the request has ended, and returns the status if it received.
func (r *Request) Wait() (Status, error) {
	// MPI's own wait spins, which starves the peer where ranks outnumber cores.
	const patientPolls = 200
	for polls := 0; ; polls++ {
		if done, s, err := r.Test(); done {
			return s, err
		}
		if polls > patientPolls {
			runtime.Gosched()
			dl.Yield()
		}
	}
}

// WaitAll waits for every request that is not nil, and joins their errors.
func WaitAll(requests ...*Request) error {
	var all error
	for _, r := range requests {
		if r != nil {
			if _, err := r.Wait(); err != nil {
				all = errors.Join(all, err)
			}
		}
	}
	return all
}
