package mpi

import (
	"fmt"
	"slices"
	"sync"
)

// solo is a communicator of one rank that needs no library. Messages to the
// rank itself match by tag, in the order posted, as MPI's do.
type solo struct {
	mu       sync.Mutex
	sent     []letter
	waiting  []receipt
	finished map[uintptr]outcome // receives that have not been tested yet
	tickets  uintptr             // the last one given to a receive; ticket 0 is always done
}

type letter struct {
	tag  int
	data []byte
}

type receipt struct {
	ticket uintptr
	tag    int
	dst    region
}

type outcome struct {
	status Status
	err    error
}

func newSolo() *solo { return &solo{finished: map[uintptr]outcome{}} }

func (r receipt) accepts(l letter) bool { return r.tag == AnyTag || r.tag == l.tag }

func (s *solo) deliver(l letter, r receipt) {
	o := outcome{status: Status{Tag: l.tag, Count: copy(r.dst.slice(), l.data)}}
	if len(l.data) > r.dst.bytes {
		o.err = fmt.Errorf("message truncated: %d bytes do not fit in %d", len(l.data), r.dst.bytes)
	}
	s.finished[r.ticket] = o
}

func (s *solo) isend(src region, _, tag int) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := letter{tag, src.slice()}
	if i := slices.IndexFunc(s.waiting, func(r receipt) bool { return r.accepts(l) }); i >= 0 {
		s.deliver(l, s.waiting[i])
		s.waiting = slices.Delete(s.waiting, i, i+1)
	} else {
		s.sent = append(s.sent, letter{tag, slices.Clone(l.data)})
	}
	return 0, nil
}

func (s *solo) irecv(dst region, _, tag int) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tickets++
	r := receipt{s.tickets, tag, dst}
	if i := slices.IndexFunc(s.sent, r.accepts); i >= 0 {
		s.deliver(s.sent[i], r)
		s.sent = slices.Delete(s.sent, i, i+1)
	} else {
		s.waiting = append(s.waiting, r)
	}
	return r.ticket, nil
}

func (s *solo) test(ticket uintptr, _ bool) (bool, Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, done := s.finished[ticket]
	delete(s.finished, ticket)
	return done || ticket == 0, o.status, o.err
}

func (s *solo) iprobe(_, tag int) (bool, Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.sent, receipt{tag: tag}.accepts); i >= 0 {
		return true, Status{Tag: s.sent[i].tag, Count: len(s.sent[i].data)}, nil
	}
	return false, Status{}, nil
}

func (s *solo) cancel(ticket uintptr) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.waiting, func(r receipt) bool { return r.ticket == ticket }); i >= 0 {
		s.waiting, s.finished[ticket] = slices.Delete(s.waiting, i, i+1), outcome{status: cancelledStatus}
	}
	return nil
}

func (*solo) pass(b blocks) error {
	if b.pattern == scatter {
		b.whole, b.part = b.part, b.whole
	}
	copy(b.whole.slice(), b.part.slice()) // in place, one of them is empty
	return nil
}

func (*solo) ibarrier() (uintptr, error)        { return 0, nil }
func (*solo) bcast(region, int) error           { return nil }
func (*solo) combine(folding) (uintptr, error)  { return 0, nil }
func (*solo) shape() (int, int, error)          { return 0, 1, nil }
func (*solo) dup() (engine, error)              { return newSolo(), nil }
func (*solo) split(_, _ int) (engine, error)    { return newSolo(), nil }
func (*solo) splitByNode() (engine, error)      { return newSolo(), nil }
func (*solo) cart(_, _ []int32) (engine, error) { return newSolo(), nil }
func (*solo) cartSub([]int32) (engine, error)   { return newSolo(), nil }
func (*solo) free() error                       { return nil }
func (*solo) abort(int)                         {}
