package fd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/taps"
)

// sites is where sources or receivers are. It is the same on all ranks.
type sites[T stencil.Real] struct {
	field     *mesh.Field[T]
	count     int
	weighting Weighting
	positions [][]float64 // nil if the weights were given
	weights   [][]corner  // of each position; they are replaced, and never changed
	moves     int         // how often the weights have been set

	growths int // of the device's memory, each of which outdates graphs
	closed  bool
}

// tapTable is some of the weights on the device. It is filled when it is about to be used.
type tapTable[T stencil.Real] struct {
	taps.Table[T]
	moves int // of the sites, when it was filled
}

// fill brings a table up to date.
func (p *sites[T]) fill(t *tapTable[T], groups func() [][]taps.Tap[T]) error {
	if t.moves == p.moves {
		return nil
	}
	before := t.Version()
	err := t.Fill(p.field.Grid().Device(), groups())
	p.growths += t.Version() - before
	if err == nil {
		t.moves = p.moves
	}
	return err
}

func (p *sites[T]) located() *sites[T] { return p }
func (p *sites[T]) version() int       { return p.growths }

// mover is sources or receivers.
type mover[T stencil.Real] interface {
	usable() error
	located() *sites[T]
	// reweigh replaces the weights by as many others, which suit the field's placement. All ranks give the same.
	reweigh(weights [][]corner) error
}

// moveTo is local. A bad position changes nothing.
func moveTo[T stencil.Real](m mover[T], positions [][]float64) error {
	p := m.located()
	if len(positions) != p.count {
		return fmt.Errorf("%d positions cannot replace %d: give as many", len(positions), p.count)
	}
	weights, err := weigh(p.field, p.weighting, positions)
	if err == nil {
		err = m.reweigh(weights)
	}
	if err == nil {
		p.positions = clonePositions(positions)
	}
	return err
}

// move is moveTo between steps, on all ranks together.
func move[T stencil.Real](m mover[T], positions [][]float64) error {
	if err := m.usable(); err != nil {
		return err
	}
	f := m.located().field
	if err := f.Due().Settle(); err != nil {
		return err
	}
	f.Grid().Expect(fmt.Sprint("field and ", len(positions), " positions"), f.Name(), positions)
	if err := mpi.Agree(f.Grid().Comm(), nil); err != nil {
		return err
	}
	return moveTo(m, positions)
}

func clonePositions(positions [][]float64) [][]float64 {
	clone := make([][]float64, len(positions))
	for i, position := range positions {
		clone[i] = slices.Clone(position)
	}
	return clone
}

// Movable is a *[Sources] or a *[Receivers].
type Movable interface {
	Move(positions ...[]float64) error
	towing(path func([][]float64)) any // an action, or nil for a nil pointer
}

// Tow moves sources or receivers in each step, before any of them add or record. The function gets their positions,
// and changes those in place, alike on all ranks. It is called once a step, after the equations and once the clock has
// moved. Each step uploads its weights, and graphs go on. A position outside the grid ends Repeat with an error.
func Tow(points Movable, path func(positions [][]float64)) Option {
	return func(s *settings) error {
		var a any
		if points != nil && path != nil {
			a = points.towing(path)
		}
		if a == nil {
			return errors.New("the points or the function of Tow are nil")
		}
		s.after = slices.Insert(s.after, 0, a)
		return nil
	}
}

// towing launches nothing. The actions after it keep the weights of each step of a batch in a table of its own.
type towing[T stencil.Real] struct {
	mover[T]
	path func([][]float64)
}

func (a *towing[T]) String() string {
	return fmt.Sprintf("the %d points of Tow in %s", a.located().count, a.located().field.Name())
}

func (a *towing[T]) prepare(int, int) error { return moveTo(a.mover, a.next()) }

// next asks the user's function for the positions.
func (a *towing[T]) next() [][]float64 {
	positions := clonePositions(a.located().positions)
	a.path(positions)
	return positions
}

func (a *towing[T]) fields() []*mesh.Field[T]      { return []*mesh.Field[T]{a.located().field} }
func (*towing[T]) run(int) error                   { return nil }
func (*towing[T]) capture(*cuda.Stream, int) error { return nil }
func (*towing[T]) launches() int                   { return 0 }
func (*towing[T]) longest() int                    { return math.MaxInt }
func (*towing[T]) reserve(int) error               { return nil }
func (*towing[T]) version() int                    { return 0 }

// follower is part of each action that reads tables.
type follower struct{ towed bool }

func (f *follower) follow() { f.towed = true }

// table returns the number of the table that serves a slot.
func (f *follower) table(slot int) int {
	if f.towed {
		return slot
	}
	return 0
}

// bindTows tells the actions whose sites a Tow moves.
func bindTows[T stencil.Real](actions []action[T]) error {
	towed := map[*sites[T]]bool{}
	for _, a := range actions { // those of Tow come first
		switch a := a.(type) {
		case *towing[T]:
			if towed[a.located()] {
				return fmt.Errorf("%v are towed twice: give them one path", a)
			}
			towed[a.located()] = true
		case interface {
			located() *sites[T]
			follow()
		}:
			if towed[a.located()] {
				a.follow()
			}
		}
	}
	return nil
}
