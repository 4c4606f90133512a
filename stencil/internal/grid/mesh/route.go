package mesh

import (
	"errors"
	"maps"
	"slices"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// The arrays that a route's moves name: its messages, then the exchange's supplies.
const (
	outbox = iota
	inbox
	firstSupply
)

// route is one direction of an exchange, for the layouts of the moment.
type route[T Number] struct {
	before, after mover[T] // the messages travel
	boxes         [firstSupply]device.Array[T]
	requests      []*mpi.Request // receives first, so that no message arrives unexpected
	started       int
}

// link is a piece with both of its ends placed in arrays. A rank has use for those that it holds.
type link struct {
	ghosts, points side
	size           geom.Vec
	copies         int
	negate         bool
	owned          geom.Box    // the points
	patch          *geom.Patch // that has them
}

// traffic is all the links of an exchange, those with other ranks by peer.
type traffic struct {
	local        []link
	owed, wanted map[int][]link // this rank has their points; their ghosts
}

func (l link) move(to, from side) move { return newMove(to, from, l.size).times(l.copies) }

// read returns the move from a link's points, which mirrors them on the way.
func (l link) read(to side) move {
	m := l.move(to, l.points)
	if l.negate {
		m.negate = 1
	}
	return m
}

// fill builds the route from points to ghosts. Ghosts that need no message are filled by the launch that packs.
func (r *route[T]) fill(g *Grid, tag int, t traffic) error {
	var pack, unpack []move
	if err := r.open(g, tag, inbox, t.wanted, func(l link, from side) { unpack = append(unpack, l.move(l.ghosts, from)) }); err != nil {
		return err
	}
	if err := r.open(g, tag, outbox, t.owed, func(l link, to side) { pack = append(pack, l.read(to)) }); err != nil {
		return err
	}
	for _, l := range t.local {
		pack = append(pack, l.read(l.ghosts))
	}
	return errors.Join(r.before.add(g, byArray(pack)), r.after.add(g, byArray(unpack)))
}

// accumulate builds the route from ghosts to points. A point takes its rank's own ghosts first, then the
// other ranks' in their order. Additions that share a point go to successive rounds, so none needs an atomic.
func (r *route[T]) accumulate(g *Grid, tag int, t traffic) error {
	var pack []move
	var rounds [][]move
	var links []link
	var roundOf []int
	add := func(l link, from side) {
		round := 0
		for i, earlier := range links {
			if roundOf[i] >= round && earlier.patch == l.patch && !earlier.owned.Intersect(l.owned).Empty() {
				round = roundOf[i] + 1
			}
		}
		if round == len(rounds) {
			rounds = append(rounds, nil)
		}
		m := l.move(l.points, from)
		if m.op = opAdd; l.negate {
			m.negate = 1
		}
		links, roundOf, rounds[round] = append(links, l), append(roundOf, round), append(rounds[round], m)
	}
	for _, l := range t.local {
		add(l, l.ghosts)
	}
	if err := r.open(g, tag, inbox, t.owed, add); err != nil {
		return err
	}
	if err := r.open(g, tag, outbox, t.wanted, func(l link, to side) { pack = append(pack, l.move(to, l.ghosts)) }); err != nil {
		return err
	}
	err := r.before.add(g, byArray(pack))
	for _, moves := range rounds {
		err = errors.Join(err, r.after.add(g, byArray(moves)))
	}
	return err
}

// byArray brings each field's moves together, so that many fields take few launches.
func byArray(moves []move) []move {
	slices.SortStableFunc(moves, func(a, b move) int { return max(a.toArray, a.fromArray) - max(b.toArray, b.fromArray) })
	return moves
}

// open lays one message for each peer end to end in a box, and reports where each link lies in it.
func (r *route[T]) open(g *Grid, tag, box int, links map[int][]link, place func(link, side)) (err error) {
	if len(links) > 0 {
		if err := g.Home().Direct("a ghost exchange"); err != nil {
			return err
		}
	}
	peers := slices.Sorted(maps.Keys(links))
	bounds, at := []int{0}, 0
	for _, peer := range peers {
		for _, l := range links[peer] {
			next := geom.RoundUp(l.size.Count(), geom.Lanes[T]()) // so that it can move in vectors
			place(l, side{box, at, l.size.Dense(), next})
			at += l.copies * next
		}
		bounds = append(bounds, at)
	}
	if r.boxes[box], err = device.NewArray[T](g.Device(), at); err != nil {
		return err
	}
	for i, peer := range peers {
		part, err := r.boxes[box].Slice(bounds[i], bounds[i+1])
		if err != nil {
			return err
		}
		request, err := part.Request(g.Comm(), box == outbox, peer, tag)
		if err != nil {
			return err
		}
		r.requests = append(r.requests, request)
	}
	return nil
}

// post starts the messages that are not under way.
func (r *route[T]) post() error {
	for ; r.started < len(r.requests); r.started++ {
		if err := r.requests[r.started].Start(); err != nil {
			return err
		}
	}
	return nil
}

// wait completes the messages that are under way.
func (r *route[T]) wait() error {
	started := r.requests[:r.started]
	r.started = 0
	return mpi.WaitAll(started...)
}

func (r *route[T]) free() error {
	if r == nil {
		return nil
	}
	return errors.Join(r.wait(), r.before.free(), r.after.free(), freeAll(r.boxes[:]))
}
