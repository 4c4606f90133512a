package mpi

import (
	"slices"
	"sync"
	"time"
)

// pending lists a session's active requests. That keeps them alive while MPI may
// touch their memory, even if the user drops them, and lets receives be advanced for their owners.
type pending struct {
	mu       sync.Mutex
	requests []*Request
	wake     chan struct{} // nil unless messages come in pieces
	stop     chan struct{}
}

func (p *pending) add(r *Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, r)
	if r.slot = len(p.requests); r.mayGetHeader() {
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
}

func (p *pending) remove(r *Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.slot == 0 {
		return
	}
	n := len(p.requests) - 1
	p.requests[r.slot-1], p.requests[n].slot = p.requests[n], r.slot
	p.requests[n], p.requests, r.slot = nil, p.requests[:n], 0
}

func (p *pending) empty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.requests) == 0
}

func (p *pending) on(c *Comm) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.requests, func(r *Request) bool { return r.comm == c })
}

// advanceReceives advances those that may get a header, and reports whether any is still waiting for one.
func (p *pending) advanceReceives(scratch *[]*Request) (waiting bool) {
	p.mu.Lock()
	for _, r := range p.requests {
		if r.mayGetHeader() {
			*scratch = append(*scratch, r)
		}
	}
	p.mu.Unlock()
	for _, r := range *scratch {
		r.mu.Lock()
		r.advance()
		waiting = waiting || r.posted
		r.mu.Unlock()
	}
	clear(*scratch)
	*scratch = (*scratch)[:0]
	return waiting
}

// watch answers headers while their receivers do something else. A sender waits
// for that answer, so without it a receive, then a barrier, could deadlock where MPI's would not.
func (p *pending) watch() {
	p.wake, p.stop = make(chan struct{}, 1), make(chan struct{})
	go func() {
		var scratch []*Request
		for {
			select {
			case <-p.stop:
				return
			case <-p.wake:
			}
			time.Sleep(200 * time.Microsecond) // mostly the owner gets there first
			if p.advanceReceives(&scratch) {
				select {
				case p.wake <- struct{}{}:
				default:
				}
			}
		}
	}()
}

// stopWatching returns once the watcher makes no more calls.
func (p *pending) stopWatching() {
	if p.stop != nil {
		p.stop <- struct{}{}
	}
}
