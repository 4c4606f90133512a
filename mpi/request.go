package mpi

import (
	"errors"
	"fmt"
	"sync"

	"github.com/halogo/halogo/internal/track"
)

// Request is a message, a collective call or a window's access, under way. It holds its buffer from its start until
// Wait returns or Test reports it done. Only a persistent collective call needs [Request.Close].
type Request struct {
	comm *Comm
	call string
	message
	plain  bool                 // a part of a larger message, which goes as it is
	handed bool                 // to the user, who may cancel it
	repeat func(*Request) error // starts a collective call, an access, or the receive of a matched message
	owns   bool                 // its communicator, as a persistent collective call does

	synchronous bool // a send that ends only once its receive has started
	duplicates  bool // an Idup, which must give up the rank's token also after a fault

	mu        sync.Mutex
	active    bool
	unmatched bool // the receipt was last seen in the inbox
	receipt   receipt
	meeting   *meeting  // of a collective call, until it has ended
	errand    *errand   // of an access, until it has ended
	number    int       // of a collective call, among those of its communicator
	tickets   []uintptr // that MPI has not yet ended
	work      work      // of a collective call, which has its buffers
	loan      loan
	reserved  track.Hold
	parts     []*Request // which must end too; those beyond the length are kept for reuse
	header    []byte
	packing   packing // of a view
	status    Status  // counts bytes while active
	err       error
	slot      int // in the session's pending list, counted from 1
}

var errNilRequest = errors.New("the request is nil")

func (r *Request) isNil() bool { return r == nil || r.comm == nil }

// Start repeats a message or a collective call, with the values that its buffers hold now. The request must be new, or
// have ended. A call such as [Iallreduce] compares the ranks at each start, and one such as [AllreduceInit] does not.
func (r *Request) Start() error {
	if r.isNil() {
		return wrap("Request.Start", errNilRequest)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.active {
		return errors.New("mpi.Request.Start: the request is under way; wait for it first")
	}
	r.status, r.parts = noMessage, r.parts[:0]
	err := r.comm.usable()
	switch {
	case err != nil:
	case r.repeat != nil:
		err = r.repeat(r)
	case r.peer == NoRank:
		r.err = nil
		return nil
	default:
		err = r.post()
	}
	if err != nil {
		r.reserved.Release()
		r.reserved = track.Hold{}
		err = errors.Join(err, r.loan.end(0), r.unpack(0))
		r.err = wrap(r.call, err) // for Wait too, which must not vouch for the old data
		return r.err
	}
	r.activate()
	if r.owns {
		r.advanceMeeting() // which starts the work
	}
	return nil
}

func (r *Request) activate() {
	r.active, r.err = true, nil
	r.comm.session.pending.add(r)
}

func (r *Request) post() error {
	c := r.comm
	if err := r.pack(); err != nil {
		return err
	}
	if !r.plain && c.pipe.carries(&r.message) {
		return r.sendPieces()
	}
	if err := r.loan.begin(c.session, &r.memory, r.access); err != nil {
		return err
	}
	if r.synchronous {
		return r.issued(c.engine.issend(r.loan.region, r.peer, r.tag))
	}
	if r.access == reads {
		return r.issued(c.engine.isend(r.loan.region, r.peer, r.tag))
	}
	r.expect()
	return nil
}

func (r *Request) expect() {
	r.receipt, r.unmatched = receipt{source: r.peer, tag: r.tag, room: r.loan.region}, true
	r.comm.expect(&r.receipt)
}

// reuse gives an ended request another message. A goroutine that makes progress may still be about to look at it.
func (r *Request) reuse(c *Comm, call string, m *message) {
	r.mu.Lock()
	r.comm, r.call, r.message = c, call, *m
	r.mu.Unlock()
}

// issued takes the result of an engine's call that starts an operation.
func (r *Request) issued(ticket uintptr, err error) error {
	if err == nil {
		r.tickets = append(r.tickets, ticket)
	}
	return err
}

// busy reports whether the request waits for anything but its parts.
func (r *Request) busy() bool {
	return r.unmatched || r.meeting != nil || r.errand != nil || len(r.tickets) > 0
}

// advance takes the request as far as it goes without waiting for another rank. The caller holds its lock.
func (r *Request) advance() {
	c := r.comm
	switch {
	case r.unmatched:
		r.advanceMatch()
	case r.meeting != nil:
		r.advanceMeeting()
	case r.errand != nil:
		r.advanceErrand()
	}
	if len(r.tickets) == 0 {
		return
	}
	var err error
	if !c.session.ended.Load() {
		r.tickets, err = testAll(c.engine, r.tickets)
	}
	// A matched message will arrive, whatever has become of the communicator.
	if len(r.tickets) > 0 && c.failure() != nil && (r.access != writes || c.session.ended.Load()) {
		r.tickets, err = nil, c.failure()
		r.loan.abandon()
	}
	if err != nil {
		r.err = err
	}
	if len(r.tickets) == 0 && r.access == writes && r.err == nil {
		r.err = r.arrived()
	}
}

func (r *Request) advanceMatch() {
	c := r.comm
	if c.matched(&r.receipt) {
		r.unmatched, r.status = false, r.receipt.status
		r.err = r.issued(r.receipt.ticket, r.receipt.err)
	} else if err := c.failure(); err != nil && c.withdraw(&r.receipt) {
		r.unmatched, r.err = false, err
	}
}

func (r *Request) advanceMeeting() {
	m := r.meeting
	var over bool
	if r.owns {
		over = m.perform(m.work)
	} else {
		r.comm.advanceMeetings(nil)
		over = m.over.Load()
	}
	if over {
		r.meeting, r.err = nil, m.err
	}
}

// arrived follows the end of a receive. If that brought a header, it asks for the pieces.
func (r *Request) arrived() error {
	landed, spill := r.loan.region, r.receipt.spill
	if spill != nil {
		defer r.comm.session.scratch.giveBack(spill)
		landed = regionOf(spill)
	}
	switch {
	case !r.plain && r.comm.pipe.announces(r.status):
		h := readHeader(landed)
		return errors.Join(r.loan.end(0), r.receivePieces(h))
	case spill != nil:
		return r.truncated()
	}
	return nil
}

func (r *Request) truncated() error {
	return fmt.Errorf("message truncated: %d bytes do not fit in %d, so nothing was received from rank %d; "+
		"Probe tells a message's length", r.status.Count, r.Length, r.status.Source)
}

// needsNudges reports whether other ranks may wait for a step that only the request's own advance takes.
func (r *Request) needsNudges() bool { return r.owns || r.duplicates || r.mayGetHeader() }

// nudge advances a request that no other goroutine is advancing.
func (r *Request) nudge() {
	if r.mu.TryLock() {
		r.advance()
		r.mu.Unlock()
	}
}

// Test reports whether the request has ended, with the status if it received.
// Once it has, Test and Wait keep returning the same result.
func (r *Request) Test() (done bool, s Status, err error) {
	if r.isNil() {
		return true, Status{}, wrap("Request.Test", errNilRequest)
	}
	if done, s, err = r.test(); !done {
		r.comm.session.progress()
	}
	return done, s, err
}

func (r *Request) test() (done bool, s Status, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.active {
		return true, r.status, r.err
	}
	if r.advance(); r.busy() {
		return false, Status{}, nil
	}
	if done, err = allEnded(r.parts); !done {
		return false, Status{}, nil
	}
	if r.err != nil {
		err = errors.Join(r.err, err)
	}
	r.finish(err)
	return true, r.status, r.err
}

func (r *Request) finish(err error) {
	written := r.status.Count
	if r.work != nil {
		err = errors.Join(err, r.work.end(err == nil))
	}
	if err == nil && r.access == writes {
		r.status, err = inElements(r.status, int(r.Elem.Size()))
	} else {
		r.status = Status{}
	}
	if err != nil {
		written = 0
	}
	if failure := r.loan.end(written); failure != nil {
		err = errors.Join(err, failure)
	}
	r.reserved.Release()
	if failure := r.unpack(written); failure != nil {
		err = errors.Join(err, failure)
	}
	r.reserved, r.active, r.err = track.Hold{}, false, wrap(r.call, err)
	r.comm.session.pending.remove(r)
}

// addNeeds adds what the request waits for to w.
func (r *Request) addNeeds(w *wait) {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := need{Comm: r.comm.id.Load(), Peer: r.comm.inWhole(r.peer), Optional: r.handed && r.unmatched}
	switch {
	case !r.active:
		return
	case r.access == 0:
		n.Number = r.number
		if t, ok := r.work.(*transfer); ok && r.owns && r.meeting != nil { // which has no meeting of all ranks
			n.Peer, n.Pair = t.awaited(), true
		}
	case r.access == writes && !r.unmatched || !r.busy():
		n.Peer = NoRank // on its way
	}
	if r.busy() {
		w.Needs = append(w.Needs, n)
	}
	for _, part := range r.parts {
		part.addNeeds(w)
	}
}

// waitFor describes a wait for some requests.
func waitFor(requests ...*Request) wait {
	w := wait{Call: callSite().String()}
	for _, r := range requests {
		if !r.isNil() {
			r.addNeeds(&w)
		}
	}
	return w
}

// Wait blocks until the request has ended, and returns the status if it received.
func (r *Request) Wait() (Status, error) {
	if r.isNil() {
		return Status{}, wrap("Request.Wait", errNilRequest)
	}
	return r.wait(briefly)
}

func (r *Request) wait(p pace) (s Status, err error) {
	r.comm.session.await(p, func() wait { return waitFor(r) }, func() (done bool) {
		done, s, err = r.test()
		return done
	})
	return s, err
}

// Cancel takes back a receive that no message has matched yet. The request must
// still be waited for, and its status then tells whether it was cancelled or received.
func (r *Request) Cancel() error {
	if r.isNil() {
		return wrap("Request.Cancel", errNilRequest)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.access != writes {
		return errors.New("mpi.Request.Cancel: only a receive can be cancelled")
	}
	r.advance()
	if r.unmatched && r.comm.withdraw(&r.receipt) {
		r.unmatched, r.status = false, cancelledStatus
	}
	return nil
}
