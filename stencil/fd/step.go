package fd

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/cpu"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// Step is a compiled equation.
type Step struct {
	impl interface {
		run(*cuda.Stream) error
		Close() error
	}
	stream *cuda.Stream
}

// Compile checks an equation and makes it ready to run on the grid's back end.
// Fields get the ghosts and time levels that it needs, and keep their values.
// A field that already has values needs room for a second copy meanwhile, so
// where memory is tight, compile before filling.
func Compile(grid *stencil.Grid, equation string, names Names) (*Step, error) {
	g := (*mesh.Grid)(grid)
	if err := g.Usable(); err != nil {
		return nil, wrap("Compile", err)
	}
	// The field on the left is the first name read, and so decides the element type.
	if single, err := parse[float32](g, equation, names); len(single.operands) > 0 || !errors.Is(err, errOtherType) {
		return single.finish(err)
	}
	double, err := parse[float64](g, equation, names)
	return double.finish(err)
}

// Run applies the equation once. On a GPU it may return before the work is
// done; whatever reads the fields next waits by itself.
func (s *Step) Run() error { return wrap("Step.Run", s.impl.run(s.stream)) }

// Close frees the step's kernel. The fields stay.
func (s *Step) Close() error { return wrap("Step.Close", s.impl.Close()) }

// Weights returns the centred difference of an even order from 2 to 16 for the
// first or second derivative, at unit spacing, for the offsets 0 to order/2.
// Negative offsets have the same weights, negated for the first derivative.
func Weights(derivative, order int) ([]float64, error) {
	weights, err := expr.Weights(derivative, order)
	return weights, wrap("Weights", err)
}

// update is an equation on one back end.
type update[T stencil.Real] interface {
	Over(boxes ...geom.Box) func(s *cuda.Stream, operands []mesh.Array[T]) error
	Close() error
}

type step[T stencil.Real] struct {
	binder[T]
	tree     *expr.Node
	out      int            // the operand written
	advanced *mesh.Field[T] // the field whose next level that is, if any
	closed   bool

	exchange *mesh.Exchange[T] // of all the ghosts that the tree reads

	// These follow from the layouts, which compiling another equation may change, and from the interior, which a join may.
	layouts       []geom.Layout
	update        update[T]
	inner         geom.Box
	interior, rim func(s *cuda.Stream, operands []mesh.Array[T]) error

	arrays []mesh.Array[T]
}

func parse[T stencil.Real](g *mesh.Grid, text string, names Names) (*step[T], error) {
	s := &step[T]{binder: binder[T]{grid: g, names: names}}
	geometry := g.Geometry()
	equation, err := expr.Parse(text, expr.Scope{
		Spacing: geom.Narrow(geometry.Spacing, geometry.Axes), Single: unsafe.Sizeof(T(0)) == 4, Lookup: s.lookup,
	})
	if err != nil {
		return s, err
	}
	s.tree, s.out = equation.Value, equation.Target
	if equation.Next {
		s.advanced = s.operands[equation.Target].(*mesh.Field[T])
		if s.advanced.Prev() == nil {
			return s, errors.New("next takes a field's present level, not its previous one")
		}
		// A point may overwrite its own previous value, unless a neighbour reads that too.
		if s.out = s.number(s.advanced.Prev()); s.tree.Reach(s.out).Depth != (geom.Vec{}) {
			s.out = s.number(s.advanced.Spare())
		}
	}
	return s, nil
}

// finish completes the collective part of Compile, after parsing gave err.
func (s *step[T]) finish(err error) (*Step, error) {
	if err == nil {
		err = s.makeRoom()
	}
	if err == nil {
		err = s.prepare()
	}
	if err := s.grid.Adopt(s, err); err != nil {
		return nil, wrap("Compile", err)
	}
	return &Step{s, s.grid.Stream()}, nil
}

// makeRoom gives the fields their ghosts, and only then memory for every level, as ghosts change its size.
func (s *step[T]) makeRoom() error {
	var needs []mesh.Need[T]
	for o, operand := range s.operands {
		if f, ok := operand.(*mesh.Field[T]); ok {
			reach := s.tree.Reach(o)
			if gpu.Wraps[T](s.grid, reach) {
				reach.Depth[2] = 0
			}
			if err := f.Deepen(reach.Depth); err != nil {
				return err
			}
			if reach.Depth != (geom.Vec{}) {
				needs = append(needs, mesh.Need[T]{Field: f, Reach: reach})
			}
		}
	}
	s.exchange = mesh.NewExchange(s.grid, needs)
	for _, operand := range s.operands {
		if f, ok := operand.(*mesh.Field[T]); ok {
			if err := f.Allocate(); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare builds all that depends on the layouts. It sends no message.
func (s *step[T]) prepare() error {
	if err := s.dropUpdate(); err != nil {
		return err
	}
	if err := s.exchange.Prepare(mesh.Fill); err != nil {
		return err
	}
	layouts := make([]geom.Layout, len(s.operands))
	for o, operand := range s.operands {
		layouts[o] = operand.Layout()
	}
	if s.grid.Stream() == nil {
		s.update = cpu.New[T](s.grid.Share(), s.tree, layouts, s.out)
	} else {
		u, err := gpu.New[T](s.grid, s.tree, layouts, s.out)
		if err != nil {
			return err
		}
		s.update = u
	}
	s.layouts, s.arrays = layouts, make([]mesh.Array[T], len(layouts))
	s.divide()
	return nil
}

// divide separates the points that need no message from the rim.
func (s *step[T]) divide() {
	s.inner = s.exchange.Interior
	s.interior, s.rim = s.update.Over(s.inner), s.update.Over(geom.Box{Hi: s.grid.Owned().Size()}.Around(s.inner)...)
}

func (s *step[T]) dropUpdate() error {
	old := s.update
	if s.update, s.layouts = nil, nil; old != nil {
		return old.Close()
	}
	return nil
}

// gather finds the operands' memory, which moves as time levels advance.
func (s *step[T]) gather() (err error) {
	if s.closed {
		return cuda.ErrClosed
	}
	if !slices.EqualFunc(s.operands, s.layouts, func(o operand[T], l geom.Layout) bool { return o.Layout() == l }) {
		for _, o := range s.operands {
			err = errors.Join(err, o.Usable())
		}
		if err == nil {
			err = s.prepare()
		}
	}
	for o := 0; o < len(s.operands) && err == nil; o++ {
		s.arrays[o], err = s.operands[o].Array()
	}
	return err
}

func (s *step[T]) run(stream *cuda.Stream) error {
	if err := s.gather(); err != nil {
		return err
	}
	if err := s.exchange.Begin(stream); err != nil {
		return err
	}
	if s.inner != s.exchange.Interior {
		s.divide()
	}
	if err := s.interior(stream, s.arrays); err != nil {
		return err
	}
	if err := s.exchange.End(); err != nil {
		return err
	}
	if err := s.rim(stream, s.arrays); err != nil {
		return err
	}
	if s.advanced != nil {
		s.advanced.Advance(s.operands[s.out].(*mesh.Field[T]))
	}
	return nil
}

func (s *step[T]) Close() error { return errors.Join(s.grid.Disown(s), s.free()) }

func (s *step[T]) free() error {
	s.closed = true
	err := s.dropUpdate()
	if s.exchange != nil {
		err = errors.Join(err, s.exchange.Free())
	}
	return err
}

// wrap names the call in which err arose.
func wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("fd.%s: %w", call, err)
}
