package mpi

import (
	"errors"
	"fmt"
	"math"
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
	Count       int  // of elements, which may be fewer than the buffer holds
	Cancelled   bool // nothing was received, because of [Request.Cancel]
}

var (
	noMessage       = Status{Source: NoRank, Tag: AnyTag}
	cancelledStatus = Status{Source: NoRank, Tag: AnyTag, Cancelled: true}
)

// message is a send or a receive, checked.
type message struct {
	memory
	access    access // reads to send, writes to receive
	peer, tag int
	view      *view // if there is one, the memory is its packed copy, which exists only while a request is active
}

func newMessage[B Buffer](c *Comm, buf B, a access, peer, tag int) (m message, err error) {
	err = setMessage(&m, c, buf, a, peer, tag)
	return m, err
}

// setMessage fills a zero message in place.
func setMessage[B Buffer](m *message, c *Comm, buf B, a access, peer, tag int) error {
	m.access, m.peer, m.tag = a, peer, tag
	err := setMemory(&m.memory, buf)
	if err == errView { //nolint:errorlint // it is never wrapped, and this is the path of every message
		err = m.setView(any(buf).(*view))
	}
	if err != nil {
		return err
	}
	err = c.checkEnvelope(a, peer, tag)
	m.looped = err == nil && a == writes && (peer == c.rank || peer == AnySource)
	return err
}

func (c *Comm) checkEnvelope(a access, peer, tag int) error {
	if err := c.usable(); err != nil {
		return err
	}
	if (tag < 0 || tag > math.MaxInt32) && (a != writes || tag != AnyTag) {
		return fmt.Errorf("the tag %d is out of range", tag)
	}
	if peer == NoRank || a == writes && peer == AnySource {
		return nil
	}
	return c.checkRank(peer)
}

// inElements turns a status that counts bytes into one that counts elements.
func inElements(s Status, size int) (Status, error) {
	if s.Count%size != 0 {
		return Status{}, fmt.Errorf("%d bytes arrived, which is no whole number of %d-byte elements: the sender used another type", s.Count, size)
	}
	s.Count /= size
	return s, nil
}

// Isend starts sending buf to rank dest. It first waits for the device work that writes buf.
func Isend[B Buffer](c *Comm, buf B, dest, tag int) (*Request, error) {
	return started(newRequest(c, "Isend", buf, reads, dest, tag))
}

// Issend is an [Isend] that ends only once its receive has started.
func Issend[B Buffer](c *Comm, buf B, dest, tag int) (*Request, error) {
	r, err := newRequest(c, "Issend", buf, reads, dest, tag)
	if err == nil {
		r.synchronous = true
	}
	return started(r, err)
}

// Irecv starts receiving into buf a message from rank source, or [AnySource].
// The message may be shorter than buf. A longer one is an error: it is dropped,
// and buf stays as it was.
func Irecv[B Buffer](c *Comm, buf B, source, tag int) (*Request, error) {
	return started(newRequest(c, "Irecv", buf, writes, source, tag))
}

// SendInit returns a persistent [Isend], which each [Request.Start] repeats without allocating.
func SendInit[B Buffer](c *Comm, buf B, dest, tag int) (*Request, error) {
	return newRequest(c, "SendInit", buf, reads, dest, tag)
}

// RecvInit returns a persistent [Irecv], which each [Request.Start] repeats without allocating.
func RecvInit[B Buffer](c *Comm, buf B, source, tag int) (*Request, error) {
	return newRequest(c, "RecvInit", buf, writes, source, tag)
}

func newRequest[B Buffer](c *Comm, call string, buf B, a access, peer, tag int) (*Request, error) {
	m, err := newMessage(c, buf, a, peer, tag)
	if err != nil {
		return nil, wrap(call, err)
	}
	return &Request{comm: c, call: call, message: m, handed: true}, nil
}

func started(r *Request, err error) (*Request, error) {
	if err == nil {
		err = r.Start()
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Sendrecv sends out and receives into in at once, so that ranks in a ring cannot deadlock. The two must not overlap.
func Sendrecv[O, I Buffer](c *Comm, out O, dest, outTag int, in I, source, inTag int) (Status, error) {
	send, err1 := newMessage(c, out, reads, dest, outTag)
	receive, err2 := newMessage(c, in, writes, source, inTag)
	if err := errors.Join(err1, err2); err != nil {
		return Status{}, wrap("Sendrecv", err)
	}
	if send.collides(&receive) {
		return Status{}, wrap("Sendrecv", errOverlap)
	}
	requests, err := c.exchange("Sendrecv", []message{receive, send})
	if err != nil {
		return Status{}, err
	}
	return requests[0].Wait()
}

// SendrecvReplace sends the values of buf, and receives others in their place.
func SendrecvReplace[B Buffer](c *Comm, buf B, dest, outTag, source, inTag int) (Status, error) {
	const call = "SendrecvReplace"
	receive, err := newMessage(c, buf, writes, source, inTag)
	if err == nil {
		err = c.checkEnvelope(reads, dest, outTag)
	}
	if err != nil {
		return Status{}, wrap(call, err)
	}
	send := message{memory: receive.memory, access: reads, peer: dest, tag: outTag, view: receive.view}
	if send.view == nil { // a view is sent from a copy
		send.view = &view{of: send.memory, parts: []lattice{{width: send.Length}}}
	}
	if err := send.view.admit(c.session, writes); err != nil { // a refusal must come before the message has left
		return Status{}, wrap(call, err)
	}
	requests, err := c.exchange(call, []message{send, receive})
	if err != nil {
		return Status{}, err
	}
	return requests[1].Wait()
}

// exchange starts the messages in order, and waits for all. If one cannot start, it takes back the receives before it.
func (c *Comm) exchange(call string, messages []message) ([]*Request, error) {
	var requests []*Request
	for _, m := range messages {
		r, err := started(&Request{comm: c, call: call, message: m}, nil)
		if err != nil {
			for _, earlier := range requests {
				if earlier.access == writes && earlier.Cancel() == nil {
					_, _ = earlier.Wait() // the first error is the one that matters
				}
			}
			return nil, err
		}
		requests = append(requests, r)
	}
	return requests, WaitAll(requests...)
}

// Iprobe reports whether a receive would find a message now. Its status counts
// elements of type T. If other goroutines receive such messages too, one of them may get this one.
func Iprobe[T any](c *Comm, source, tag int) (found bool, s Status, err error) {
	m, err := newMessage(c, []T(nil), writes, source, tag)
	if err != nil || source == NoRank {
		return err == nil, noMessage, wrap("Iprobe", err)
	}
	if found, s, err = c.probe(&m); !found {
		c.session.progress()
	}
	return found, s, wrap("Iprobe", err)
}

func (c *Comm) probe(m *message) (found bool, s Status, err error) {
	if err := c.usable(); err != nil {
		return false, Status{}, err
	}
	if found, s, err = c.peek(m.peer, m.tag); found && c.pipe.announces(s) {
		found, s.Count, err = c.announcedLength(s)
	}
	if err == nil {
		s, err = inElements(s, int(m.Elem.Size()))
	}
	return found, s, err
}

// Probe waits until [Iprobe] finds a message.
func Probe[T any](c *Comm, source, tag int) (s Status, err error) {
	m, err := newMessage(c, []T(nil), writes, source, tag)
	if err != nil || source == NoRank {
		return noMessage, wrap("Probe", err)
	}
	c.session.await(briefly, func() wait { return c.waitOn(source) }, func() (found bool) {
		found, s, err = c.probe(&m)
		return found || err != nil
	})
	return s, wrap("Probe", err)
}

// waitOn describes a wait that only one rank, or [AnySource], can end.
func (c *Comm) waitOn(peer int) wait {
	return wait{Call: callSite().String(), Needs: []need{{Comm: c.id.Load(), Peer: c.inWhole(peer)}}}
}
