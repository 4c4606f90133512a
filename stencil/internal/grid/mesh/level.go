package mesh

import (
	"errors"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/flow"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// Operand is a field's level or a profile, of any element type.
type Operand interface {
	Usable() error
	Due() *Due
	Grid() *Grid
	Layout() geom.Layout
	Patch() *geom.Patch
	// Ref returns its memory. A caller that changes no value may peek, and gets none for a level that has none yet.
	Ref(peek bool) (device.Ref, error)
}

// Level is a [Field] of any element type.
type Level interface {
	Operand
	Name() string
	Joined() bool
	SpacingBeyond(face geom.Face) (spacing float64, joined bool)
	Flow() *flow.Node
	Deepen(depth geom.Vec) error
	Allocate() error
	Allocated() bool
	Drop() error
	Sibling(level int) Level
	Shadow() Level
	Advance(next Level)
	Trade(other Level)
	AppendArrays(key []int) []int
	Version() int
	Stamp() int
	Uses() int64
	Number() int
	Tag() int
	Twin(edges geom.Edges) Level
	FrameBytes(how Keeping) int64
	NewReel(frames int, how Keeping) (Reel, error)
	Close() error
}

// Reading is a [Need] of any element type.
type Reading struct {
	Level
	geom.Reach
}

// Exchanges fills the ghosts of fields of several element types, with an [Exchange] for each.
type Exchanges struct {
	points geom.Box
	parts  []anyExchange
}

type anyExchange interface {
	Prepare(Direction) error
	Begin(*cuda.Stream) error
	End() error
	Launches() int
	Free() error
	interior() geom.Box
	mail() ([]Inbox, device.Ref)
}

func (e *Exchange[T]) interior() geom.Box { return e.Interior }

// NewExchanges is local. The caller frees them.
func NewExchanges(g *Grid, readings []Reading) *Exchanges {
	e := &Exchanges{points: g.points()}
	addExchange[float32](e, g, readings)
	addExchange[float64](e, g, readings)
	addExchange[complex128](e, g, readings)
	return e
}

func addExchange[T Number](to *Exchanges, g *Grid, readings []Reading) {
	var needs []Need[T]
	for _, r := range readings {
		if f, is := r.Level.(*Field[T]); is {
			needs = append(needs, Need[T]{f, r.Reach})
		}
	}
	if needs != nil {
		to.parts = append(to.parts, NewExchange(g, needs))
	}
}

func (e *Exchanges) each(do func(anyExchange) error) (err error) {
	for i := 0; i < len(e.parts) && err == nil; i++ {
		err = do(e.parts[i])
	}
	return err
}

// Prepare is [Exchange.Prepare].
func (e *Exchanges) Prepare() error {
	return e.each(func(part anyExchange) error { return part.Prepare(Fill) })
}

// Begin is [Exchange.Begin].
func (e *Exchanges) Begin(s *cuda.Stream) error {
	return e.each(func(part anyExchange) error { return part.Begin(s) })
}

// End is [Exchange.End].
func (e *Exchanges) End() error { return e.each(anyExchange.End) }

// Run is a whole exchange.
func (e *Exchanges) Run(s *cuda.Stream) error {
	if err := e.Begin(s); err != nil {
		return err
	}
	return e.End()
}

// Interior returns the points, in local indices, whose neighbours are in place after Begin.
func (e *Exchanges) Interior() geom.Box {
	box := e.points
	for _, part := range e.parts {
		box = box.Intersect(part.interior())
	}
	return box
}

// Launches returns how many the last filling of clean ghosts took.
func (e *Exchanges) Launches() (n int) {
	for _, part := range e.parts {
		n += part.Launches()
	}
	return n
}

// Free is [Exchange.Free]. It accepts nil.
func (e *Exchanges) Free() (err error) {
	for i := 0; e != nil && i < len(e.parts); i++ {
		err = errors.Join(err, e.parts[i].Free())
	}
	return err
}
