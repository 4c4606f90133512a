package mesh

import (
	"errors"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/geom"
)

// Exchange fills the ghosts of one level of a field: one launch packs all that
// leaves, one message passes each way for a neighbour, and one launch unpacks.
// Between Begin and End the caller computes on Interior.
type Exchange[T Real] struct {
	Interior geom.Box // the points, in local indices, whose neighbours are in place after Begin

	field               *Field[T]
	pack, local, unpack mover[T]
	outbox, inbox       mailbox[T]
	requests            []*mpi.Request
}

// mailbox is the messages of one direction, end to end in one array.
type mailbox[T Real] struct {
	all   Array[T]
	parts []Array[T]
	peers []int
}

type exchangeKey struct {
	level int
	reach geom.Reach
}

// Exchange returns the exchange for the given ghosts, which the layout must
// have room for. It belongs to the field, and is valid until the next Deepen.
func (f *Field[T]) Exchange(reach geom.Reach) (*Exchange[T], error) {
	s, key := f.store, exchangeKey{f.level, reach}
	if e := s.exchanges[key]; e != nil {
		return e, nil
	}
	g := s.grid
	plan := g.geometry.Plan(g.Comm().Rank(), reach, s.edges)
	e := &Exchange[T]{Interior: plan.Interior, field: f}

	// Mirroring happens on the way out of the owner's points.
	fromPoints := func(to side, p geom.Piece) move {
		from := inLayout(s.layout, p.From)
		for axis, step := range p.Step {
			from.stride[axis] *= step
		}
		m := newMove(to, from, p.Size)
		if p.Negate {
			m.negate = 1
		}
		return m
	}
	var local []move
	for _, p := range plan.Local {
		local = append(local, fromPoints(inLayout(s.layout, p.At), p))
	}
	pack, err1 := e.outbox.open(g, plan.Sends, fromPoints)
	unpack, err2 := e.inbox.open(g, plan.Receives, func(from side, p geom.Piece) move {
		return newMove(inLayout(s.layout, p.At), from, p.Size)
	})
	err := errors.Join(err1, err2)
	for m, moves := range map[*mover[T]][]move{&e.pack: pack, &e.local: local, &e.unpack: unpack} {
		if err == nil {
			*m, err = newMover[T](g, moves)
		}
	}
	if err != nil {
		return nil, errors.Join(err, e.free())
	}
	s.exchanges[key] = e
	return e, nil
}

// open allocates the messages and returns the move of each piece, given its place among them.
func (b *mailbox[T]) open(g *Grid, messages []geom.Message, moveOf func(side, geom.Piece) move) (moves []move, err error) {
	bounds := []int{0}
	at := 0
	for _, m := range messages {
		for _, p := range m.Pieces {
			moves = append(moves, moveOf(side{at, p.Size.Dense()}, p))
			at += p.Size.Count()
		}
		bounds, b.peers = append(bounds, at), append(b.peers, m.Peer)
	}
	if b.all, err = NewArray[T](g, at); err != nil {
		return nil, err
	}
	b.parts = make([]Array[T], len(messages))
	for i := range b.parts {
		if b.parts[i], err = b.all.slice(bounds[i], bounds[i+1]); err != nil {
			return nil, err
		}
	}
	return moves, nil
}

// Begin packs, fills the ghosts that need no message, and posts the receives.
func (e *Exchange[T]) Begin() error {
	g := e.field.Grid()
	values, err := e.field.Array()
	if err != nil {
		return err
	}
	if err := errors.Join(e.pack.run(g, e.outbox.all, values), e.local.run(g, values, values)); err != nil {
		return err
	}
	e.requests = e.requests[:0]
	if err := e.post(&e.inbox, Array[T].irecv); err != nil || g.stream != nil {
		return err // a send would wait for the pack, and leave the GPU idle until the interior is queued
	}
	return e.post(&e.outbox, Array[T].isend)
}

// End waits for the messages and unpacks them.
func (e *Exchange[T]) End() error {
	g := e.field.Grid()
	if g.stream != nil {
		if err := e.post(&e.outbox, Array[T].isend); err != nil {
			return err
		}
	}
	if err := mpi.WaitAll(e.requests...); err != nil {
		return err
	}
	values, err := e.field.Array()
	if err != nil {
		return err
	}
	return e.unpack.run(g, values, e.inbox.all)
}

func (e *Exchange[T]) post(b *mailbox[T], start func(Array[T], *mpi.Comm, int, int) (*mpi.Request, error)) error {
	for i, part := range b.parts {
		r, err := start(part, e.field.Grid().Comm(), b.peers[i], e.field.store.tag+e.field.level)
		if err != nil {
			return err
		}
		e.requests = append(e.requests, r)
	}
	return nil
}

func (e *Exchange[T]) free() error {
	g := e.field.Grid()
	return errors.Join(e.outbox.all.Free(g), e.inbox.all.Free(g), e.pack.moves.Free(g), e.local.moves.Free(g), e.unpack.moves.Free(g))
}
