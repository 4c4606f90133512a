package mesh

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Direction is the way that an exchange carries values.
type Direction int

// The directions. Each is the other's adjoint.
const (
	Fill       Direction = iota // copies points to the ghosts that stand for them
	Accumulate                  // adds ghosts to those points, and clears the ghosts
)

// Need is a field's level and the ghosts wanted of it, for which its layout must have room.
type Need[T Number] struct {
	Field *Field[T]
	Reach geom.Reach
}

// Exchange serves the ghosts of fields on one grid: one launch packs all that
// leaves, one message passes each way for a neighbour, and one launch unpacks.
// Between Begin and End the caller computes on Interior. An exchange follows its
// fields through Deepen and Join, without a message.
type Exchange[T Number] struct {
	Interior geom.Box   // the points, in local indices, whose neighbours are in place after Begin
	Rim      []geom.Box // the others
	Needs    []Need[T]

	grid     *Grid
	version  int // the sum of the fields', when all below was made
	pool     device.Pool
	supplies []supply[T]
	arrays   []device.Array[T]
	local    []link // those that need no message
	boxes    [firstSupply]mailbox[T]
	inboxes  []Inbox
	routes   [2]*route[T] // by direction, each made on first need
	active   *route[T]
	stream   *cuda.Stream // of the active route
	holdsAll bool
}

// supply is the level of a store that a field's ghosts read.
type supply[T Number] struct {
	reader *Field[T]
	store  *store[T]
}

// NewExchange is local. The caller frees the exchange.
func NewExchange[T Number](g *Grid, needs []Need[T]) *Exchange[T] {
	return &Exchange[T]{Needs: needs, grid: g, version: -1, pool: device.Pool{Device: g.Device()}}
}

// Exchange returns the exchange for the given ghosts, which the layout must have room for. It belongs to the field.
func (f *Field[T]) Exchange(reach geom.Reach) (*Exchange[T], error) {
	s, need := f.store, Need[T]{f, reach}
	if s.exchanges[need] == nil {
		s.exchanges[need] = NewExchange(s.grid, []Need[T]{need})
	}
	return s.exchanges[need], s.exchanges[need].Prepare(Fill)
}

// Prepare makes all that a direction needs for the fields as they are now, Interior included.
func (e *Exchange[T]) Prepare(d Direction) error {
	version, tag := 0, 0
	for _, n := range e.Needs {
		if err := n.Field.Usable(); err != nil {
			return err
		}
		version, tag = version+n.Field.store.version, n.Field.Tag()
	}
	if version != e.version {
		if err := e.Free(); err != nil {
			return err
		}
		e.plan()
		e.version = version
	}
	if e.routes[d] == nil {
		e.routes[d] = e.newRoute(d, tag)
	}
	if err := e.pool.Err; err != nil {
		e.pool.Err = nil // its cause may pass
		return errors.Join(err, e.Free())
	}
	return nil
}

func (e *Exchange[T]) plan() {
	e.Interior, e.supplies, e.local = e.grid.points(), nil, nil
	remote := [firstSupply]map[int][]link{{}, {}}
	for _, n := range e.Needs {
		own, first := n.Field.store, firstSupply+len(e.supplies)
		for _, s := range own.joined {
			e.supplies = append(e.supplies, supply[T]{n.Field, s})
		}
		plan := own.patch.Plan(e.grid.Comm().Rank(), n.Reach)
		e.Interior = e.Interior.Intersect(plan.Interior)
		e.local = append(e.local, own.links(first, plan.Local)...)
		for box, messages := range [...][]geom.Message{owed: plan.Sends, wanted: plan.Receives} {
			for _, m := range messages {
				links := own.links(first, m.Pieces)
				if box == wanted {
					e.markInboxes(n, links)
				}
				remote[box][m.Peer] = append(remote[box][m.Peer], links...)
			}
		}
	}
	e.Rim = e.grid.points().Around(e.Interior)
	e.arrays = make([]device.Array[T], firstSupply+len(e.supplies))
	for box, links := range remote {
		if len(links) > 0 {
			e.pool.Fail(e.grid.Home().Direct("a ghost exchange"))
		}
		e.boxes[box] = newMailbox[T](&e.pool, box, links)
		e.arrays[box] = e.boxes[box].memory
	}
	e.inboxes = listInboxes(e.boxes[wanted].links)
}

// links places pieces of the store's ghosts. The arrays of the joined stores are numbered from first on.
func (s *store[T]) links(first int, pieces []geom.Piece) (all []link) {
	for _, p := range pieces {
		i := slices.IndexFunc(s.joined, func(o *store[T]) bool { return &o.patch == p.Patch })
		own, source := s.layout, s.joined[i].layout
		all = append(all, link{
			Piece: p, copies: s.copies,
			ghosts: side{first + slices.Index(s.joined, s), own.Index(p.Ghosts.Lo), own.Stride, own.Len},
			points: side{first + i, source.Index(p.Map.Apply(p.Ghosts.Lo)), p.Map.Strides(source.Stride), source.Len},
		})
	}
	return all
}

// Begin starts to fill the ghosts, on the grid's stream or that of a capture. Those that need no message are then in place.
func (e *Exchange[T]) Begin(s *cuda.Stream) error { return e.Start(s, Fill) }

// Run is a whole exchange.
func (e *Exchange[T]) Run(s *cuda.Stream, d Direction) error {
	if err := e.Start(s, d); err != nil {
		return err
	}
	return e.End()
}

// Start packs what leaves. It never waits for a GPU.
func (e *Exchange[T]) Start(s *cuda.Stream, d Direction) (err error) {
	if err := e.Prepare(d); err != nil {
		return err
	}
	if err := e.land(); err != nil { // an operator may have failed before its End
		return err
	}
	r := e.routes[d]
	e.stream = s
	for i, s := range e.supplies {
		if e.arrays[firstSupply+i], err = s.store.arrayFor(s.reader); err != nil {
			return err
		}
	}
	for i := 0; i < len(e.Needs) && d == Fill; i++ {
		if err := e.Needs[i].Field.cleanFor(s, e.Needs[i].Reach); err != nil {
			return err
		}
	}
	if err := r.before.run(s, e.arrays); err != nil {
		return err
	}
	e.active = r
	return r.mail.Start(s)
}

// End waits for the messages and unpacks them.
func (e *Exchange[T]) End() error {
	r := e.active
	if r == nil {
		return errors.New("the exchange has not begun")
	}
	if err := errors.Join(r.mail.Wait(), e.land()); err != nil {
		return err
	}
	if err := r.after.run(e.stream, e.arrays); err != nil || r == e.routes[Fill] {
		return err
	}
	for _, n := range e.Needs {
		if err := n.Field.clearGhosts(e.stream); err != nil {
			return err
		}
	}
	return nil
}

// land completes the messages that are under way, and leaves no route active.
func (e *Exchange[T]) land() error {
	r := e.active
	if r == nil {
		return nil
	}
	e.active = nil
	return r.mail.Land()
}

// Hold keeps all others from the fields, and the patches joined to them from changing their
// memory, or ends that. It is for an exchange that stays open while a user's code runs.
func (e *Exchange[T]) Hold(on bool) {
	if on {
		e.holdsAll = e.active == e.routes[Accumulate] // which writes the joined patches
	}
	for _, s := range e.supplies {
		if e.holdsAll {
			s.store.held = on
		}
		if s.reader.store.held = on; on {
			s.store.pins++
		} else {
			s.store.pins--
		}
	}
}

// Free releases the exchange's memory, which a later use would allocate again.
func (e *Exchange[T]) Free() error {
	e.routes, e.version = [2]*route[T]{}, -1
	return errors.Join(e.land(), e.pool.Free())
}

// cleanFor clears ghosts that an exchange would leave, and that its reader takes for zeros.
func (f *Field[T]) cleanFor(stream *cuda.Stream, reach geom.Reach) (err error) {
	a := f.array()
	extends := reach.Fallback != geom.Fallback{}
	if a.scribbled || a.extended && !extends {
		err = f.clearGhosts(stream)
	}
	if a.extended != extends { // what was captured before relies on the other state
		a.extended = extends
		f.store.scribbles++
		f.store.moved++
	}
	return err
}

// clearGhosts zeroes all the level's ghosts. Those beyond a zero edge then stay so, as no exchange writes them.
func (f *Field[T]) clearGhosts(stream *cuda.Stream) error {
	s := f.store
	if s.clearer == nil {
		var moves []move
		for _, b := range f.Stored().Around(geom.Box{Hi: f.InnerSize()}) {
			m := newMove(inLayout(s.layout, b.Lo), side{}, b.Size(), s.copies)
			m.op = opClear
			moves = append(moves, m)
		}
		clearer := newMover[T](&s.pool, moves)
		if err := s.pool.Check(); err != nil {
			return err
		}
		s.clearer = clearer
	}
	a := f.array()
	err := s.clearer.run(stream, []device.Array[T]{a.Array})
	a.scribbled = err != nil
	s.scribbles++
	return err
}
