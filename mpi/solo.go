package mpi

import (
	"slices"
	"sync"
)

// solo is a communicator of one rank that needs no library. Every call but a synchronous send ends at once: a send
// keeps a copy of its message, and a receive follows a probe that has found one.
type solo struct {
	mu    sync.Mutex
	sent  []letter
	spare [][]byte // of letters that were received

	claimed    []letter
	lastTicket uintptr
}

type letter struct {
	tag    int
	data   []byte
	ticket uintptr // 0 unless the send is synchronous or the letter is claimed
}

func (s *solo) find(tag int) int {
	return slices.IndexFunc(s.sent, func(l letter) bool { return tag == AnyTag || tag == l.tag })
}

func (s *solo) isend(src region, _, tag int) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var data []byte
	if last := len(s.spare) - 1; last >= 0 {
		data, s.spare = s.spare[last], s.spare[:last]
	}
	s.sent = append(s.sent, letter{tag: tag, data: append(data, src.slice()...)})
	return 0, nil
}

func (s *solo) issend(src region, _, tag int) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastTicket++
	s.sent = append(s.sent, letter{tag, slices.Clone(src.slice()), s.lastTicket})
	return s.lastTicket, nil
}

func withTicket(letters []letter, ticket uintptr) int {
	return slices.IndexFunc(letters, func(l letter) bool { return l.ticket == ticket })
}

func (s *solo) test(ticket uintptr) (bool, error) {
	if ticket == 0 {
		return true, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return withTicket(s.sent, ticket) < 0 && withTicket(s.claimed, ticket) < 0, nil
}

func (s *solo) claim(found Status) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.find(found.Tag)
	l := s.sent[i]
	if l.ticket == 0 {
		s.lastTicket++
		l.ticket = s.lastTicket
	}
	s.sent, s.claimed = slices.Delete(s.sent, i, i+1), append(s.claimed, l)
	return l.ticket, nil
}

func (s *solo) imrecv(dst region, handle uintptr) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := withTicket(s.claimed, handle)
	copy(dst.slice(), s.claimed[i].data)
	s.claimed = slices.Delete(s.claimed, i, i+1)
	return 0, nil
}

func (s *solo) irecv(dst region, _, tag int) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.find(tag)
	copy(dst.slice(), s.sent[i].data)
	s.spare = append(s.spare, s.sent[i].data[:0])
	s.sent = slices.Delete(s.sent, i, i+1)
	return 0, nil
}

func (s *solo) iprobe(_, tag int) (bool, Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.find(tag); i >= 0 {
		return true, Status{Tag: s.sent[i].tag, Count: len(s.sent[i].data)}, nil
	}
	return false, Status{}, nil
}

func (*solo) pass(b blocks) error {
	if b.pattern == scatter {
		b.whole, b.part = b.part, b.whole
	}
	copy(b.whole.slice(), b.part.slice()) // in place, one of them is empty
	return nil
}

func (s *solo) iallgather(b blocks) (uintptr, error) { return 0, s.pass(b) }
func (*solo) ibcast(region, int) (uintptr, error)    { return 0, nil }
func (*solo) members(engine, int) (Group, error)     { return Group{0}, nil }
func (*solo) withdraw(uintptr)                       {}
func (*solo) bcast(region, int) error                { return nil }
func (*solo) combine(folding) (uintptr, error)       { return 0, nil }
func (*solo) shape() (int, int, error)               { return 0, 1, nil }
func (*solo) dup() (engine, error)                   { return &solo{}, nil }
func (*solo) split(_, _ int) (engine, error)         { return &solo{}, nil }
func (*solo) splitByNode() (engine, error)           { return &solo{}, nil }
func (*solo) cart(_, _ []int32) (engine, error)      { return &solo{}, nil }
func (*solo) cartSub([]int32) (engine, error)        { return &solo{}, nil }
func (*solo) subset([]int) (engine, error)           { return &solo{}, nil }
func (*solo) idup([]byte) (uintptr, error)           { return 0, nil }
func (*solo) duplicate([]byte) (engine, error)       { return &solo{}, nil }
func (*solo) free() error                            { return nil }
func (*solo) abort(int)                              {}
