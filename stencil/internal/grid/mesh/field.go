package mesh

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/flow"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// The arrays of a field.
const (
	Present = iota
	Previous
	Spare  // takes the next level while both others are being read
	second // spare, which takes the previous level while several steps are done at once
	Work   // the first of three, which hold the stages of a time integrator
	levels = Work + 3
)

// ErrExchanging means that a field was used between the beginning and the end of its exchange.
var ErrExchanging = errors.New("the field is being exchanged: call Exchange.End first")

// Field is one time level of a distributed array. Its fields are unexported
// because stencil.Field has the same ones.
type Field[T Number] struct {
	store *store[T]
	level int
}

// store is what a field's levels share. They have one layout, so that they can trade places.
type store[T Number] struct {
	grid      *Grid
	tag       int // the first of its own, so that goroutines on different fields cannot mix up messages
	patch     geom.Patch
	layout    geom.Layout
	copies    int                   // arrays in a level, layout.Len apart
	stack     bool                  // its rows have no gaps
	arrays    [levels]levelArray[T] // each allocated on first need
	views     [levels]Field[T]
	used      bool // if not, all is still zero
	exchanges map[Need[T]]*Exchange[T]
	clearer   mover[T]
	pool      device.Pool // the clearer's
	joined    []*store[T] // all that seams lead to, and itself
	version   int         // counts the changes to their layouts and seams
	moved     int         // counts the other events after which a captured use would be out of date
	scribbles int         // counts the writes to ghosts, and their clearings
	serials   int         // counts the arrays
	uses      atomic.Int64
	due       Due
	held      bool // by a user's open exchange
	pins      int  // users' open exchanges that refer to its memory
	flow      *flow.Node
	closed    bool
}

// levelArray is an array with what must follow it from level to level.
type levelArray[T Number] struct {
	device.Array[T]
	serial    int  // tells it from the field's others
	time      int  // the step whose values it holds
	scribbled bool // ghosts beyond a zero edge may not be zero. Clearing them takes no message, so ranks may disagree.
	extended  bool // ghosts beyond an unstated edge hold a coefficient's values
}

// NewField is collective.
func NewField[T Number](g *Grid, edges geom.Edges, stagger geom.Vec) (*Field[T], error) {
	return (&store[T]{grid: g, patch: geom.Patch{Edges: edges, Stagger: stagger}, copies: 1}).open(geom.Vec{})
}

// NewStack returns a field with n values a point, such as a matrix's diagonals. They lie in n arrays
// without gaps, Layout().Len apart, which exchanges and visits treat together. It is collective.
func NewStack[T Number](g *Grid, n int, ghost geom.Vec) (*Field[T], error) {
	return (&store[T]{grid: g, copies: n, stack: true}).open(ghost)
}

// NewScratch returns a field, or with n > 0 a stack, that takes its memory on first need. It is local, but all
// ranks must make theirs in one order.
func NewScratch[T Number](g *Grid, n int) *Field[T] {
	f := (&store[T]{grid: g, copies: max(n, 1), stack: n > 0}).start(geom.Vec{})
	g.Home().Keep(f)
	return f
}

// Twin returns a field of the same type and staggering. Like [NewScratch], it is local and takes its memory on first need.
func (f *Field[T]) Twin(edges geom.Edges) Level {
	twin := NewScratch[T](f.Grid(), 0)
	twin.store.patch.Edges, twin.store.patch.Stagger = edges, f.Stagger()
	return twin
}

func (s *store[T]) open(ghost geom.Vec) (*Field[T], error) {
	f := s.start(ghost)
	s.grid.Expect("type, edges and staggering", fmt.Sprintf("%T", T(0)), s.patch.Edges, s.patch.Stagger)
	if err := s.grid.Home().Adopt(f, f.Allocate()); err != nil {
		return nil, err
	}
	return f, nil
}

func (s *store[T]) start(ghost geom.Vec) *Field[T] {
	g := s.grid
	s.patch.Partition, s.exchanges, s.joined = g.geometry.Partition, map[Need[T]]*Exchange[T]{}, []*store[T]{s}
	s.arrays[Previous].time = -1
	for level := Spare; level < levels; level++ {
		s.arrays[level].time = math.MinInt/2 - level
	}
	s.layout, s.pool.Device = s.layoutFor(ghost), g.Device()
	const tags = 1 << 15 // that MPI guarantees
	s.flow = new(flow.Node)
	s.tag = int(g.fields.Add(1)-1) * (levels + 1) % tags
	for level := range s.views {
		s.views[level] = Field[T]{s, level}
	}
	return &s.views[Present]
}

func (s *store[T]) layoutFor(ghost geom.Vec) geom.Layout {
	if s.stack {
		return geom.NewDenseLayout(s.grid.owned.Size(), ghost)
	}
	return geom.NewLayout(s.grid.owned.Size(), ghost, elem.Size[T]())
}

// Usable reports a field that is nil, closed or held by an open exchange.
func (f *Field[T]) Usable() error {
	switch {
	case f == nil || f.store == nil:
		return errors.New("the field is nil; only a field's present level has a previous one")
	case f.store.closed:
		return fmt.Errorf("field: %w", cuda.ErrClosed)
	case f.store.held:
		return ErrExchanging
	}
	f.store.uses.Add(1)
	return f.store.due.Settle()
}

// Uses grows with every call that may change the field, since each first asks whether it is usable.
func (f *Field[T]) Uses() int64 { return f.store.uses.Load() }

// Grid returns the field's grid.
func (f *Field[T]) Grid() *Grid {
	if f == nil || f.store == nil {
		return nil
	}
	return f.store.grid
}

// Tag is that under which the level's ghosts travel.
func (f *Field[T]) Tag() int { return f.store.tag + f.level }

// GatherTag is the tag under which the field's values go to rank 0. Each level's ghosts have one below it.
func (f *Field[T]) GatherTag() int { return f.store.tag + levels }

// Name tells a grid's fields and levels apart, alike on all ranks.
func (f *Field[T]) Name() string {
	if f == nil || f.store == nil {
		return "no field"
	}
	return fmt.Sprintf("field %d, level %d", f.store.tag/(levels+1), f.level)
}

// Stamp grows whenever work that was captured on the field can no longer be replayed.
func (f *Field[T]) Stamp() int { return f.store.version + f.store.moved }

// Plain reports whether the field is zero beyond the ends of all axes that are not periodic.
func (f *Field[T]) Plain() bool {
	walls := f.Patch().Walls()
	return !f.Joined() && !slices.ContainsFunc(walls[:], func(w geom.Wall) bool { return w.Kind > geom.Zero })
}

// Patch returns the field's geometry, with its walls.
func (f *Field[T]) Patch() *geom.Patch { return &f.store.patch }

// Exchangeable reports a field whose ghosts only equations can work out, if some of those are wanted.
func (f *Field[T]) Exchangeable(depth geom.Vec) error {
	for _, w := range f.Patch().Walls() {
		if w.Computed() && depth[w.Axis] > 0 {
			return errors.New("only equations can read beyond an Outflow edge, a Robin condition, " +
				"or a Dirichlet or Neumann condition whose value is not 0: use package fd, or a field with other edges")
		}
	}
	return nil
}

// Joined reports whether a face of the field leads to another.
func (f *Field[T]) Joined() bool { return f.store.patch.Seams != [3][2]*geom.Seam{} }

// Flow returns the field's place among those that steps work out from each other.
func (f *Field[T]) Flow() *flow.Node { return f.store.flow }

// Edges returns what lies beyond the grid.
func (f *Field[T]) Edges() geom.Edges { return f.store.patch.Edges }

// Stagger is 1 along the axes on which the values lie half a cell above the grid's points.
func (f *Field[T]) Stagger() geom.Vec { return f.store.patch.Stagger }

// Layout returns the layout of the field's arrays, which Deepen changes.
func (f *Field[T]) Layout() geom.Layout { return f.store.layout }

// InnerSize returns the extent of the rank's points, without those that are images of others.
func (f *Field[T]) InnerSize() geom.Vec {
	return f.store.grid.owned.Intersect(f.Patch().Inner()).Size()
}

// Stored returns the points and ghosts that the layout has room for, in local indices.
func (f *Field[T]) Stored() geom.Box { return f.store.grid.points().Grow(f.store.layout.Ghost) }

func (f *Field[T]) array() *levelArray[T] { return &f.store.arrays[f.level] }

// Prev returns the level before the present one, and nil for any other level.
func (f *Field[T]) Prev() *Field[T] {
	if f == nil || f.store == nil || f.level != Present {
		return nil
	}
	return &f.store.views[Previous]
}

// Sibling returns a level of the same field.
func (f *Field[T]) Sibling(level int) Level { return &f.store.views[level] }

// Number returns which of the field's levels this is.
func (f *Field[T]) Number() int { return f.level }

// Shadow returns the level that no user sees, and that can take this one's new values while its old ones are being read.
func (f *Field[T]) Shadow() Level { return f.Sibling(Spare + f.level%Spare) }

// Trade exchanges the memory of two levels.
func (f *Field[T]) Trade(other Level) {
	f.store.moved++
	a, b := f.array(), &f.store.arrays[other.Number()]
	*a, *b = *b, *a
	a.time, b.time = b.time, a.time
}

// Drop frees the memory of a level whose values nobody needs.
func (f *Field[T]) Drop() error {
	f.store.moved++
	f.array().serial = 0
	return f.array().Free()
}

// Advance makes next, the previous or the spare level, the present one, and the present one the previous.
func (f *Field[T]) Advance(next Level) {
	f.store.moved++
	a := &f.store.arrays
	a[next.Number()].time = a[Present].time + 1
	a[Previous], a[next.Number()] = a[next.Number()], a[Previous]
	a[Present], a[Previous] = a[Previous], a[Present]
}

// Allocated reports whether the level has its memory. One that has not is zero.
func (f *Field[T]) Allocated() bool { return f.array().Allocated() }

// Allocate makes sure that the level has its memory.
func (f *Field[T]) Allocate() error {
	if err := f.Usable(); err != nil {
		return err
	}
	return f.store.allocate(f.level)
}

func (s *store[T]) newArray(l geom.Layout) (device.Array[T], error) {
	const beyondAnyMemory = 1 << 55 // and far from overflowing as bytes
	if l.Len > beyondAnyMemory/s.copies {
		return device.Array[T]{}, cuda.ErrOutOfMemory
	}
	return device.NewArray[T](s.grid.Device(), s.copies*l.Len)
}

func (s *store[T]) allocate(level int) (err error) {
	if a := &s.arrays[level]; !a.Allocated() {
		s.serials++
		a.serial = s.serials
		if a.Array, err = s.newArray(s.layout); err != nil {
			err = fmt.Errorf("a field with %v points on this rank does not fit; use fewer points or more nodes: %w",
				geom.Narrow(s.grid.owned.Size(), s.grid.geometry.Axes), err)
		}
	}
	return err
}

// Array returns the level's memory, which is valid until the next Advance or Deepen.
func (f *Field[T]) Array() (device.Array[T], error) {
	if err := f.Allocate(); err != nil {
		return device.Array[T]{}, err
	}
	f.store.used = true
	return f.array().Array, nil
}

// Ref is Array for any element type. A peek leaves a field that is still all zeros free to be laid out anew without a copy.
func (f *Field[T]) Ref(peek bool) (_ device.Ref, err error) {
	a := f.array().Array
	if !peek {
		a, err = f.Array()
	}
	return a.Ref(), err
}

// Deepen lays the field out anew if its ghosts are shallower than depth. If it fails, the values are kept.
func (f *Field[T]) Deepen(depth geom.Vec) error {
	if err := f.Usable(); err != nil {
		return err
	}
	s := f.store
	layout := s.layoutFor(depth.Max(s.layout.Ghost))
	if layout == s.layout {
		return nil
	}
	if s.pins > 0 {
		return ErrExchanging
	}
	var fresh [levels]device.Array[T]
	for level, old := range s.arrays {
		if !s.used || !old.Allocated() {
			continue // zeros need no copy, and so no room for two
		}
		var err error
		if fresh[level], err = s.newArray(layout); err == nil {
			// The ghosts come along: they may hold sums that are yet to be accumulated.
			err = s.views[level].transfer(Read, f.Stored(), fresh[level], layout)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("making room for ghosts: %w", err), freeAll(fresh[:]))
		}
	}
	err := s.release()
	for level, a := range fresh {
		s.arrays[level].Array = a
	}
	s.layout = layout
	s.changed()
	return err
}

func freeAll[T any](arrays []device.Array[T]) (err error) {
	for i := range arrays {
		err = errors.Join(err, arrays[i].Free())
	}
	return err
}

// release frees all that depends on the layout.
func (s *store[T]) release() error {
	s.clearer = nil
	err := s.pool.Free()
	for level := range s.arrays {
		err = errors.Join(err, s.arrays[level].Free())
	}
	for _, e := range s.exchanges {
		err = errors.Join(err, e.Free())
	}
	return err
}

// Close frees all the field's levels.
func (f *Field[T]) Close() error {
	if err := f.Usable(); err != nil {
		return err
	}
	if f.level != Present {
		return errors.New("a previous level is closed with its field")
	}
	if f.store.pins > 0 {
		return ErrExchanging
	}
	f.store.closed = true
	f.store.flow.Close()
	f.store.moved++
	return errors.Join(f.store.grid.Home().Disown(f), f.store.release())
}
