package mpi

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/halogo/halogo/internal/order"
	"github.com/halogo/halogo/internal/track"
)

// slip starts each message of a window.
type slip struct {
	kind          slipKind
	id            int // of the origin's errand
	offset, bytes int
	op            uint64 // the hash of its name
	blocker       int
	causes        int // of a refusal: a bit for each of travelling
	fetches       bool
}

// slipBytes leaves the values after a slip aligned for any type.
const slipBytes = (int(unsafe.Sizeof(slip{})) + 15) &^ 15

type slipKind int

const (
	accessing slipKind = iota // any values follow, and then any that are expected
	locking
	sharing
	unlocking
	posting
	completing // the text of any failure follows

	granted // any values that were fetched follow
	refused // the reason follows
	blocked // no answer yet, but the rank that keeps a lock from being granted
)

func slipOf(data []byte) *slip { return &as[slip](data)[0] }

// newParcel returns a message with room for so many bytes after its slip.
func (w *Window) newParcel(s slip, bytes int) ([]byte, error) {
	data, err := w.comm.session.scratch.take(slipBytes + bytes)
	if err == nil {
		*slipOf(data) = s
	}
	return data, err
}

// The methods below are called with the window's lock held, but for nudge.

// post sends a message from newParcel. If one is lost its errand cannot end, so that is the end of the window.
func (w *Window) post(rank int, data []byte) {
	if w.closed || w.comm.failure() != nil {
		return
	}
	ticket, err := w.comm.engine.isend(regionOf(data), rank, 0)
	if err != nil {
		w.comm.spoil(err)
		return
	}
	w.outgoing = append(w.outgoing, parcel{ticket, data, NoRank})
}

// tell posts a slip with a text.
func (w *Window) tell(rank int, s slip, text string) {
	data, err := w.newParcel(s, len(text))
	if err != nil {
		w.comm.spoil(err)
		return
	}
	copy(data[slipBytes:], text)
	w.post(rank, data)
}

// nudge serves a window that no other goroutine is serving.
func (w *Window) nudge() {
	if w.mu.TryLock() {
		_ = w.serve() // the next call reports a fault
		w.mu.Unlock()
	}
}

// serve moves the messages on, and acts on those that have arrived. After a fault it ends all errands.
func (w *Window) serve() error {
	c := w.comm
	if !w.closed && c.failure() == nil {
		if err := errors.Join(w.collect(), w.retire()); err != nil {
			c.spoil(err)
		}
	}
	err := c.failure()
	if w.closed {
		err = errClosedWindow
	}
	if err != nil {
		for _, e := range w.errands {
			w.conclude(e, nil, err)
		}
		w.errands = nil
	}
	return err
}

func (w *Window) collect() error {
	e, scratch := w.comm.engine, &w.comm.session.scratch
	for len(w.incoming) < mostErrands {
		found, s, err := e.iprobe(AnySource, 0)
		if err != nil {
			return err
		}
		if !found {
			break
		}
		p := parcel{from: s.Source}
		if p.data, err = scratch.take(s.Count); err != nil {
			return err
		}
		if p.ticket, err = e.irecv(regionOf(p.data), s.Source, 0); err != nil {
			return err
		}
		w.incoming = append(w.incoming, p)
	}
	for len(w.incoming) > 0 {
		p := w.incoming[0]
		if done, err := e.test(p.ticket); !done || err != nil {
			return err
		}
		w.incoming = slices.Delete(w.incoming, 0, 1)
		w.act(p.from, *slipOf(p.data), p.data[slipBytes:])
		scratch.giveBack(p.data)
	}
	return nil
}

// retire takes back the memory of the messages that have left.
func (w *Window) retire() (err error) {
	w.outgoing = slices.DeleteFunc(w.outgoing, func(p parcel) bool {
		done, failure := w.comm.engine.test(p.ticket)
		if err = errors.Join(err, failure); done {
			w.comm.session.scratch.giveBack(p.data)
		}
		return done
	})
	return err
}

func (w *Window) act(from int, s slip, values []byte) {
	switch s.kind {
	case accessing:
		if err := w.access(from, s, values); err != nil {
			w.tell(from, slip{kind: refused, id: s.id, causes: causesOf(err)}, err.Error())
		}
	case locking, sharing:
		w.waiters = append(w.waiters, claim{rank: from, id: s.id, shared: s.kind == sharing, blocker: NoRank})
		w.grant()
	case unlocking:
		w.holders = slices.DeleteFunc(w.holders, func(c claim) bool { return c.rank == from })
		w.tell(from, slip{kind: granted, id: s.id}, "")
		w.grant()
	case posting:
		w.targets.hear(from, nil)
		w.tell(from, slip{kind: granted, id: s.id}, "")
	case completing:
		w.origins.hear(from, failureIn(from, s, values))
		w.tell(from, slip{kind: granted, id: s.id}, "")
	default:
		w.hear(s, values)
	}
}

// hear takes a target's word on an errand.
func (w *Window) hear(s slip, values []byte) {
	i := slices.IndexFunc(w.errands, func(e *errand) bool { return e.id == s.id })
	e := w.errands[i]
	switch s.kind {
	case blocked:
		e.blocker = s.blocker
		return
	case refused:
		text := fmt.Sprintf("an access to rank %d failed there: %s", e.rank, values)
		w.conclude(e, nil, &remoteError{text: text, code: 1, causes: s.causes})
	default:
		w.conclude(e, values, nil)
	}
	w.errands = slices.Delete(w.errands, i, i+1)
}

// access carries out another rank's access, or this one's, and answers it unless it fails.
func (w *Window) access(from int, s slip, values []byte) error {
	target, err := w.locate(s.offset, s.bytes)
	if err != nil {
		return err
	}
	fetched := 0
	if s.fetches {
		fetched = s.bytes
	}
	answer, err := w.newParcel(slip{kind: granted, id: s.id}, fetched)
	if err != nil {
		return err
	}
	session, old := w.comm.session, answer[slipBytes:]
	if s.fetches {
		err = session.transfer(target, old, reads)
	}
	compares := len(values) > s.bytes
	if err == nil && len(values) > 0 && (!compares || bytes.Equal(old, values[s.bytes:])) {
		err = w.combine(target, values[:s.bytes], s.op)
	}
	if err != nil {
		session.scratch.giveBack(answer)
		return err
	}
	w.post(from, answer)
	return nil
}

var replaceName = order.MixText(0, operations[Replace].name)

func (w *Window) combine(target memory, values []byte, name uint64) error {
	s := w.comm.session
	if name == replaceName {
		return s.transfer(target, values, writes)
	}
	op, m, err := opNamed(name, target.Elem)
	if err != nil {
		return err
	}
	totals, err := s.scratch.take(len(values))
	if err != nil {
		return err
	}
	defer s.scratch.giveBack(totals)
	if err := s.transfer(target, totals, reads); err != nil {
		return err
	}
	m.fold(totals, values, op)
	return s.transfer(target, totals, writes)
}

// transfer reads m into host, or writes it from there. Unlike a loan it holds nothing, since the owner of a window
// cannot know when it comes, and must not find its buffer busy.
func (s *session) transfer(m memory, host []byte, a access) error {
	if m.Allocation != nil {
		stream, err := s.stages.open(m.Allocation.Device)
		if err != nil {
			return err
		}
		return stream.Transfer(track.Use{Span: m.Span, Writes: a == writes}, unsafe.Pointer(&host[0]))
	}
	return s.view(m, a, func(own []byte) {
		if a == writes {
			copy(own, host)
		} else {
			copy(host, own)
		}
	})
}
