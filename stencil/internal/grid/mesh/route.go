package mesh

import (
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// The arrays that an exchange's moves name: its two mailboxes, then its supplies.
const (
	owed   = iota // this rank has the points, and its peers the ghosts
	wanted        // the reverse
	firstSupply
)

// link is a piece with both of its ends placed in arrays. An end that another rank has lies in a mailbox.
type link struct {
	geom.Piece
	ghosts, points side
	copies         int
	inbox          *Inbox // if the ghosts stay in the mailbox
}

// moves returns what carries the links' values one way.
func moves(d Direction, op int, links []link) (all []move) {
	for _, l := range links {
		to, from := l.ghosts, l.points
		if d == Accumulate {
			to, from = from, to
		}
		m := newMove(to, from, l.Ghosts.Size(), l.copies)
		m.op, m.negate = op, device.Flag(l.Negate)
		all = append(all, m)
	}
	return all
}

// rounds puts links that share a point in successive lists, so that adding to it needs no atomic.
func rounds(links []link) (all [][]link) {
	points, round := make([]geom.Box, len(links)), make([]int, len(links))
	for n, l := range links {
		points[n] = l.Map.Image(l.Ghosts)
		for i, earlier := range links[:n] {
			if earlier.Patch == l.Patch && !points[i].Intersect(points[n]).Empty() {
				round[n] = max(round[n], round[i]+1)
			}
		}
		if round[n] == len(all) {
			all = append(all, nil)
		}
		all[round[n]] = append(all[round[n]], l)
	}
	return all
}

// mailbox is one message for each peer, end to end. It leaves in one direction, and arrives in the other.
type mailbox[T Number] struct {
	memory device.Array[T]
	links  []link
	peers  []int
	bounds []int // of their messages
}

// newMailbox places the other ranks' ends of some links, which it takes by peer.
func newMailbox[T Number](p *device.Pool, array int, links map[int][]link) mailbox[T] {
	b, at := mailbox[T]{peers: slices.Sorted(maps.Keys(links)), bounds: []int{0}}, 0
	for _, peer := range b.peers {
		for _, l := range links[peer] {
			size := l.Ghosts.Size()
			length := geom.RoundUp(size.Count(), geom.Lanes[T]()) // so that it can move in vectors
			far := side{array, at, size.Dense(), length}
			if array == owed {
				l.ghosts = far
			} else {
				l.points, l.Negate = far, false // their owner mirrors them
			}
			b.links = append(b.links, l)
			at += l.copies * length
		}
		b.bounds = append(b.bounds, at)
	}
	if at > 0 {
		b.memory = device.Zeros[T](p, at)
	}
	return b
}

func (b mailbox[T]) messages(p *device.Pool, sends bool) (all []Message[T]) {
	for i := 0; i < len(b.peers) && p.Err == nil; i++ {
		values, err := b.memory.Slice(b.bounds[i], b.bounds[i+1])
		p.Fail(err)
		all = append(all, Message[T]{values, b.peers[i], sends})
	}
	return all
}

// route is one direction of an exchange, for the layouts of the moment.
type route[T Number] struct {
	before, after mover[T] // the messages travel
	mail          *Mail
}

func (e *Exchange[T]) newRoute(d Direction, tag int) *route[T] {
	p, r := &e.pool, &route[T]{}
	out, in := e.boxes[owed], e.boxes[wanted]
	if d == Fill {
		// Ghosts that need no message are filled by the launch that packs.
		r.before = newMover[T](p, moves(d, opAssign, slices.Concat(out.links, e.local)))
		r.after = newMover[T](p, moves(d, opAssign, unpacked(in.links)))
	} else {
		out, in = in, out
		r.before = newMover[T](p, moves(d, opAssign, out.links))
		// A point takes its rank's own ghosts first, then the other ranks' in their order.
		for _, links := range rounds(slices.Concat(e.local, in.links)) {
			r.after = append(r.after, newMover[T](p, moves(d, opAdd, links))...)
		}
	}
	r.mail = NewMail(p, e.grid.home, tag, append(in.messages(p, false), out.messages(p, true)...))
	return r
}
