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
	Interior geom.Box // the points, in local indices, whose neighbours are in place after Begin

	grid     *Grid
	needs    []Need[T]
	version  int // the sum of the fields', when all below was made
	supplies []supply[T]
	arrays   []device.Array[T]
	traffic  traffic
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
	return &Exchange[T]{grid: g, needs: needs, version: -1}
}

type exchangeKey struct {
	level int
	reach geom.Reach
}

// Exchange returns the exchange for the given ghosts, which the layout must have room for. It belongs to the field.
func (f *Field[T]) Exchange(reach geom.Reach) (*Exchange[T], error) {
	s, key := f.store, exchangeKey{f.level, reach}
	if s.exchanges[key] == nil {
		s.exchanges[key] = NewExchange(s.grid, []Need[T]{{f, reach}})
	}
	return s.exchanges[key], s.exchanges[key].Prepare(Fill)
}

// Prepare makes all that a direction needs for the fields as they are now, Interior included.
func (e *Exchange[T]) Prepare(d Direction) error {
	version, tag := 0, 0
	for _, n := range e.needs {
		if err := n.Field.Usable(); err != nil {
			return err
		}
		version, tag = version+n.Field.store.version, n.Field.store.tag+n.Field.level
	}
	if version != e.version {
		if err := e.Free(); err != nil {
			return err
		}
		e.plan()
		e.version = version
	}
	if e.routes[d] != nil {
		return nil
	}
	r := &route[T]{}
	build := r.fill
	if d == Accumulate {
		build = r.accumulate
	}
	if err := build(e.grid, tag, e.traffic); err != nil {
		return errors.Join(err, r.free())
	}
	e.routes[d] = r
	return nil
}

func (e *Exchange[T]) plan() {
	e.Interior, e.supplies = geom.Box{Hi: e.grid.owned.Size()}, nil
	t := traffic{owed: map[int][]link{}, wanted: map[int][]link{}}
	for _, n := range e.needs {
		own, first := n.Field.store, firstSupply+len(e.supplies)
		for _, s := range own.joined {
			e.supplies = append(e.supplies, supply[T]{n.Field, s})
		}
		linkAll := func(links []link, pieces []geom.Piece) []link {
			for _, p := range pieces {
				i := slices.IndexFunc(own.joined, func(s *store[T]) bool { return &s.patch == p.Patch })
				layout := own.joined[i].layout
				links = append(links, link{
					ghosts: side{first + slices.Index(own.joined, own), own.layout.Index(p.Ghosts.Lo), own.layout.Stride, own.layout.Len},
					points: side{first + i, layout.Index(p.Map.Apply(p.Ghosts.Lo)), p.Map.Strides(layout.Stride), layout.Len},
					size:   p.Ghosts.Size(), copies: own.copies, negate: p.Negate, owned: p.Map.Image(p.Ghosts), patch: p.Patch,
				})
			}
			return links
		}
		plan := own.patch.Plan(e.grid.Comm().Rank(), n.Reach)
		t.local, e.Interior = linkAll(t.local, plan.Local), e.Interior.Intersect(plan.Interior)
		for _, m := range plan.Sends {
			t.owed[m.Peer] = linkAll(t.owed[m.Peer], m.Pieces)
		}
		for _, m := range plan.Receives {
			t.wanted[m.Peer] = linkAll(t.wanted[m.Peer], m.Pieces)
		}
	}
	e.traffic, e.arrays = t, make([]device.Array[T], firstSupply+len(e.supplies))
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
	if abandoned := e.active; abandoned != nil { // an operator failed before its End
		e.active = nil
		if err := abandoned.wait(); err != nil {
			return err
		}
	}
	r := e.routes[d]
	e.stream = s
	copy(e.arrays, r.boxes[:])
	for i, s := range e.supplies {
		if e.arrays[firstSupply+i], err = s.store.arrayFor(s.reader); err != nil {
			return err
		}
	}
	for _, n := range e.needs {
		if d == Fill && n.Field.array().scribbled {
			if err := n.Field.clearGhosts(s); err != nil {
				return err
			}
		}
	}
	if err := r.before.run(s, e.arrays); err != nil {
		return err
	}
	e.active = r
	if e.grid.Device().Traits().Queues {
		return nil // MPI would wait for the pack, and leave the GPU idle until the interior is queued
	}
	return r.post()
}

// End waits for the messages and unpacks them.
func (e *Exchange[T]) End() error {
	r := e.active
	if r == nil {
		return errors.New("the exchange has not begun")
	}
	if err := r.post(); err != nil {
		return err
	}
	e.active = nil
	if err := r.wait(); err != nil {
		return err
	}
	if err := r.after.run(e.stream, e.arrays); err != nil || r == e.routes[Fill] {
		return err
	}
	for _, n := range e.needs {
		if err := n.Field.clearGhosts(e.stream); err != nil {
			return err
		}
	}
	return nil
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
	routes := e.routes
	e.routes, e.active = [2]*route[T]{}, nil
	return errors.Join(routes[Fill].free(), routes[Accumulate].free())
}

// clearGhosts zeroes all the level's ghosts. Those beyond a zero edge then stay so, as no exchange writes them.
func (f *Field[T]) clearGhosts(stream *cuda.Stream) error {
	s := f.store
	if s.clearer.batches == nil {
		var moves []move
		for _, b := range f.Stored().Around(geom.Box{Hi: s.grid.owned.Size()}) {
			m := newMove(inLayout(s.layout, b.Lo), side{}, b.Size()).times(s.copies)
			m.op = opClear
			moves = append(moves, m)
		}
		if err := s.clearer.add(s.grid, moves); err != nil {
			return errors.Join(err, s.clearer.free())
		}
	}
	a := f.array()
	err := s.clearer.run(stream, []device.Array[T]{a.Array})
	a.scribbled = err != nil
	s.scribbles++
	return err
}
