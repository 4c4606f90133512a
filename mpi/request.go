package mpi

import (
	"errors"
	"runtime"
	"sync"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/track"
)

// Request is a message, or a collective call, under way. It holds its buffer
// from its start until Wait returns or Test reports it done. It needs no Close.
type Request struct {
	comm *Comm
	call string
	message
	plain bool   // a part of a larger message, which goes as it is
	after func() // what ends a collective call, once MPI has

	mu        sync.Mutex
	active    bool
	ticket    uintptr
	posted    bool // MPI has not yet ended the ticket
	cancelled bool
	loan      loan
	reserved  track.Hold
	parts     []*Request // which must end too; those beyond the length are kept for reuse
	header    []byte
	status    Status // counts bytes while active
	err       error
	slot      int // in the session's pending list, counted from 1
}

// Start sends or receives again. The request must have ended, or be new from [SendInit] or [RecvInit].
func (r *Request) Start() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.access == 0:
		return errors.New("mpi.Request.Start: only a message can be repeated")
	case r.active:
		return errors.New("mpi.Request.Start: the request is under way; wait for it first")
	}
	if err := r.comm.usable(); err != nil {
		return wrap(r.call, err)
	}
	r.status, r.err, r.cancelled, r.parts = noMessage, nil, false, r.parts[:0]
	if r.peer == NoRank {
		return nil
	}
	var err error
	if !r.plain && r.comm.pipe.carries(&r.message) {
		err = r.sendPieces()
	} else {
		err = r.post()
	}
	if err != nil {
		r.reserved.Release()
		r.reserved = track.Hold{}
		r.err = wrap(r.call, errors.Join(err, r.loan.end(0))) // for Wait too, which must not vouch for the old data
		return r.err
	}
	r.activate()
	return nil
}

func (r *Request) activate() {
	r.active = true
	r.comm.session.pending.add(r)
}

func (r *Request) post() error {
	c := r.comm
	err := r.loan.begin(c.session, r.memory, r.access)
	if err == nil && r.access == writes {
		r.ticket, err = c.engine.irecv(r.loan.region, r.peer, r.tag)
	} else if err == nil {
		r.ticket, err = c.engine.isend(r.loan.region, r.peer, r.tag)
	}
	r.posted = err == nil
	return err
}

// advance sees whether MPI has ended the ticket, and if that brought a header, asks for the pieces.
func (r *Request) advance() {
	if !r.posted {
		return
	}
	c := r.comm
	if c.session.ended.Load() {
		r.posted, r.err = false, c.usable()
		return
	}
	done, s, err := c.engine.test(r.ticket, r.cancelled)
	if !done && err == nil {
		return
	}
	if r.posted, r.err = false, err; err == nil && r.access == writes {
		if r.status = s; !r.plain && c.pipe.announces(s) {
			h := readHeader(r.loan.region)
			r.err = errors.Join(r.loan.end(0), r.receivePieces(h))
		}
	} else if r.access == writes {
		c.pipe.noteFailure(r.Length)
	}
}

// Test reports whether the request has ended, with the status if it received.
// Once it has, Test and Wait keep returning the same result.
func (r *Request) Test() (done bool, s Status, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.active {
		return true, r.status, r.err
	}
	if r.advance(); r.posted {
		return false, Status{}, nil
	}
	done, err = TestAll(r.parts...)
	if !done {
		return false, Status{}, nil
	}
	r.finish(errors.Join(r.err, err))
	return true, r.status, r.err
}

func (r *Request) finish(err error) {
	written := r.status.Count
	if r.after != nil {
		r.after()
		written = r.loan.bytes
	}
	if err == nil && r.access == writes {
		r.status, err = inElements(r.status, int(r.Elem.Size()))
	} else {
		r.status = Status{}
	}
	if err != nil {
		written = 0
	}
	r.reserved.Release()
	r.reserved, r.active, r.err = track.Hold{}, false, wrap(r.call, errors.Join(err, r.loan.end(written)))
	r.comm.session.pending.remove(r)
}

// poll waits until f reports true. MPI's own waits spin, which starves the peer where ranks outnumber cores.
func poll(f func() bool) {
	const patientPolls = 200
	for polls := 0; !f(); polls++ {
		if polls > patientPolls {
			runtime.Gosched()
			dl.Yield()
		}
	}
}

// Wait blocks until the request has ended, and returns the status if it received.
func (r *Request) Wait() (s Status, err error) {
	poll(func() (done bool) {
		done, s, err = r.Test()
		return done
	})
	return s, err
}

// Cancel takes back a receive that no message has matched yet. The request must
// still be waited for, and its status then tells whether it was cancelled or received.
func (r *Request) Cancel() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.access != writes {
		return errors.New("mpi.Request.Cancel: only a receive can be cancelled")
	}
	if r.advance(); !r.posted || r.cancelled {
		return nil
	}
	r.cancelled = true
	return wrap("Request.Cancel", r.comm.engine.cancel(r.ticket))
}

// TestAll reports whether every request that is not nil has ended, and if so joins their errors.
func TestAll(requests ...*Request) (done bool, err error) {
	done = true
	for _, r := range requests {
		if r == nil {
			continue
		}
		ended, _, failure := r.Test()
		if done = done && ended; failure != nil {
			err = errors.Join(err, failure)
		}
	}
	if !done {
		return false, nil
	}
	return true, err
}

// WaitAll waits for every request that is not nil, and joins their errors.
func WaitAll(requests ...*Request) (err error) {
	poll(func() (done bool) {
		done, err = TestAll(requests...)
		return done
	})
	return err
}

// TestAny returns the index and result of a request that has ended, and sets it
// to nil in the slice so that the next call finds another. If there is none, the index is -1.
func TestAny(requests []*Request) (index int, s Status, err error) {
	for i, r := range requests {
		if r == nil {
			continue
		}
		if done, s, err := r.Test(); done {
			requests[i] = nil
			return i, s, err
		}
	}
	return -1, Status{}, nil
}

// WaitAny waits until [TestAny] finds a request. Its index is -1 only if all are nil.
func WaitAny(requests []*Request) (index int, s Status, err error) {
	left := false
	for _, r := range requests {
		left = left || r != nil
	}
	poll(func() bool {
		index, s, err = TestAny(requests)
		return index >= 0 || !left
	})
	return index, s, err
}
