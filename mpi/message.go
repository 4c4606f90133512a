package mpi

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"unsafe"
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
}

func newMessage[B Buffer](c *Comm, buf B, a access, peer, tag int) (message, error) {
	m, err := memoryOf(buf)
	if err == nil {
		err = c.checkEnvelope(a, peer, tag)
	}
	return message{m, a, peer, tag}, err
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

// Irecv starts receiving into buf a message from rank source, or [AnySource].
// The message may be shorter than buf. A longer one is an error, and one not to
// go on from: Open MPI may have written past the end of buf by then.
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
	return &Request{comm: c, call: call, message: m}, nil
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

// Send sends buf to rank dest, and returns when buf may be changed again.
func Send[B Buffer](c *Comm, buf B, dest, tag int) error {
	if data, n, size := numbersIn(buf); size != 0 && n*size != headerBytes {
		if lib := c.plainly(dest, tag); lib != nil {
			err := lib.send(region{uintptr(data), n * size}, dest, tag)
			runtime.KeepAlive(data)
			return wrap("Send", err)
		}
	}
	m, err := newMessage(c, buf, reads, dest, tag)
	if err != nil {
		return wrap("Send", err)
	}
	switch lib := c.atOnce(&m); {
	case lib == nil || c.pipe.carries(&m):
		_, err = complete(&Request{comm: c, call: "Send", message: m})
		return err
	case m.Allocation != nil:
		err = c.session.lend(m.memory, reads, func(r region) error { return lib.send(r, dest, tag) })
	default:
		err = lib.send(region{uintptr(m.host), m.Length}, dest, tag)
		runtime.KeepAlive(m.host)
	}
	return wrap("Send", err)
}

// Recv is [Irecv] and [Request.Wait] in one.
func Recv[B Buffer](c *Comm, buf B, source, tag int) (Status, error) {
	if data, n, size := numbersIn(buf); size != 0 {
		if lib := c.plainly(source, tag); lib != nil {
			s, err := lib.recv(region{uintptr(data), n * size}, source, tag)
			if err == nil && s.Count == n*size && s.Count != headerBytes {
				runtime.KeepAlive(data)
				return Status{Source: s.Source, Tag: s.Tag, Count: n}, nil
			}
			m, _ := newMessage(c, buf, writes, source, tag) // it has passed the checks
			return c.received(&m, s, err)
		}
	}
	m, err := newMessage(c, buf, writes, source, tag)
	if err != nil {
		return Status{}, wrap("Recv", err)
	}
	lib := c.atOnce(&m)
	if lib == nil {
		return complete(&Request{comm: c, call: "Recv", message: m})
	}
	if m.Allocation != nil {
		s, err := c.receiveTracked(lib, &m)
		return s, wrap("Recv", err)
	}
	s, err := lib.recv(region{uintptr(m.host), m.Length}, source, tag)
	return c.received(&m, s, err)
}

// numbersIn returns the start, length and element size of a slice of numbers, and zeros for anything else.
func numbersIn[B Buffer](buf B) (data unsafe.Pointer, n, size int) {
	if t := reflect.TypeFor[B](); t.Kind() == reflect.Slice {
		if e := t.Elem(); e.Kind() <= reflect.Complex128 {
			header := *(*[]byte)(unsafe.Pointer(&buf))
			return unsafe.Pointer(unsafe.SliceData(header)), len(header), int(e.Size())
		}
	}
	return nil, 0, 0
}

// plainly is atOnce for a slice with a valid envelope and no wildcard. Building a
// message would be a large part of a small one's latency.
func (c *Comm) plainly(peer, tag int) *library {
	if c == nil || uint(peer) >= uint(c.size) || peer == c.rank || uint(tag) > math.MaxInt32 ||
		c.closed.Load() || c.session.ended.Load() || !c.session.slices.none() {
		return nil
	}
	lib, _ := c.engine.(*library)
	return lib
}

// received ends a blocking receive into a slice, given MPI's result.
func (c *Comm) received(m *message, s Status, err error) (Status, error) {
	if err != nil {
		c.pipe.noteFailure(m.Length)
	} else if c.pipe.announces(s) {
		r := &Request{comm: c, call: "Recv", message: *m, active: true, status: s}
		r.err = r.receivePieces(readHeader(region{uintptr(m.host), m.Length}))
		return r.Wait()
	}
	runtime.KeepAlive(m.host)
	if err == nil {
		s, err = inElements(s, int(m.Elem.Size()))
	}
	if err != nil {
		return Status{}, wrap("Recv", err)
	}
	return s, nil
}

// receiveTracked is one blocking call into pinned or device memory.
func (c *Comm) receiveTracked(lib *library, m *message) (Status, error) {
	var l loan
	if err := l.begin(c.session, m.memory, writes); err != nil {
		return Status{}, err
	}
	s, err := lib.recv(l.region, m.peer, m.tag)
	written := s.Count
	if err == nil {
		s, err = inElements(s, int(m.Elem.Size()))
	}
	if err != nil {
		return Status{}, errors.Join(err, l.end(0))
	}
	return s, l.end(written)
}

// atOnce returns the library if one blocking call can pass the message. A slice
// needs no pinning then: it is on the heap, as a request may keep it, and the heap does not move.
func (c *Comm) atOnce(m *message) *library {
	lib, _ := c.engine.(*library)
	if m.peer == NoRank || m.peer == c.rank || m.Allocation == nil && !c.session.slices.none() || m.Allocation != nil && c.pipe != nil {
		return nil
	}
	return lib
}

func complete(r *Request) (Status, error) {
	if err := r.Start(); err != nil {
		return Status{}, err
	}
	return r.Wait()
}

// Sendrecv sends out and receives into in at once, so that ranks in a ring cannot deadlock. The two must not overlap.
func Sendrecv[O, I Buffer](c *Comm, out O, dest, outTag int, in I, source, inTag int) (Status, error) {
	send, err1 := newMessage(c, out, reads, dest, outTag)
	receive, err2 := newMessage(c, in, writes, source, inTag)
	if err := errors.Join(err1, err2); err != nil {
		return Status{}, wrap("Sendrecv", err)
	}
	if send.overlaps(receive.memory) {
		return Status{}, wrap("Sendrecv", errOverlap)
	}
	requests, err := c.exchange("Sendrecv", []message{receive, send})
	if err != nil {
		return Status{}, err
	}
	return requests[0].Wait()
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
	if found, s, err = c.engine.iprobe(source, tag); found && c.pipe.announces(s) {
		found, s.Count, err = c.announcedLength(s)
	}
	if err == nil {
		s, err = inElements(s, int(m.Elem.Size()))
	}
	return found, s, wrap("Iprobe", err)
}

// Probe waits until [Iprobe] finds a message.
func Probe[T any](c *Comm, source, tag int) (s Status, err error) {
	poll(func() (found bool) {
		found, s, err = Iprobe[T](c, source, tag)
		return found || err != nil
	})
	return s, err
}
