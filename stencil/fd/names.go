package fd

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Names binds the names of equations, each to one of these:
//
//	*stencil.Field, *stencil.Profile  on the step's grid
//	*stencil.Scalar                   read on the device, or set by a sum
//	a number                          compiled in
//	*float64, func() float64          read before each step, without compiling again
//	stencil.Box                       a region
//	a slice or an array of any        its entries, as f[0], f[q] in a loop, or c[q][1]
//
// Fields, profiles and scalars have one element type. A name here hides pi or a coordinate.
type Names map[string]any

// The limits keep a kernel's parameters within 4 KiB.
const (
	maxOperands = 64
	maxScalars  = 32
)

// operand is a field's level or a profile.
type operand[T stencil.Real] interface {
	Usable() error
	Due() *mesh.Due
	Grid() *mesh.Grid
	Layout() geom.Layout
	Array() (device.Array[T], error)
}

// binder numbers what equations refer to, as the parser meets it.
type binder[T stencil.Real] struct {
	grid     *mesh.Grid
	names    Names
	operands []operand[T]
	advanced []*mesh.Field[T]          // those whose next level is named. For now that is their spare.
	named    map[string]*mesh.Field[T] // those that the equations use
	cells    []*algebra.Scalar[T]
	live     lang.Changing
}

// errOtherType is the cause when a name is of the other element type.
var errOtherType = errors.New("equations cannot mix float32 and float64")

func (b *binder[T]) lookup(name string, level lang.Level) (lang.Symbol, error) {
	value, _, err := lang.Names(b.names).Find(name)
	if err != nil {
		return lang.Symbol{}, err
	}
	s, err := b.bind(name, value, level)
	switch {
	case err != nil:
		return s, fmt.Errorf("%s: %w", name, err)
	case level != lang.Present && s.Kind != lang.Field:
		return s, fmt.Errorf("%s is not a field, and so has no previous level and no next one", name)
	case len(b.operands) > maxOperands || len(b.cells) > maxScalars || len(b.live.Names) > len(graph.Numbers{}):
		return s, fmt.Errorf("%s passes the limit of %d arrays, %d scalars and %d changing numbers",
			name, maxOperands, maxScalars, len(graph.Numbers{}))
	}
	return s, nil
}

func (b *binder[T]) bind(name string, value any, level lang.Level) (s lang.Symbol, err error) {
	switch v := value.(type) {
	case *stencil.Field[T]:
		b.named[name] = (*mesh.Field[T])(v)
		return b.level((*mesh.Field[T])(v), level)
	case placed[T]:
		s, err = b.level(v.field, level)
		s.Stagger = v.stagger
	case *stencil.Profile[T]:
		p := (*mesh.Profile[T])(v)
		if s.Index, err = b.array(p); err == nil {
			s.Kind, s.Axis = lang.Profile, p.Axis()
		}
	case *stencil.Scalar[T]:
		cell := (*algebra.Scalar[T])(v)
		if err = cell.Usable(); err == nil && !cell.Home().SameJob(b.grid.Home()) {
			err = errors.New("it belongs to another job")
		}
		s.Kind, s.Index = lang.Scalar, lang.Place(&b.cells, cell)
	case *stencil.Field[float32], *stencil.Field[float64], *stencil.Profile[float32], *stencil.Profile[float64], *stencil.Scalar[float32], *stencil.Scalar[float64]:
		err = errOtherType
	case *stencil.Field[complex128], *stencil.Scalar[complex128]:
		err = errors.New("it is complex, and equations are real")
	case stencil.Box:
		s.Kind = lang.Region
		s.Box, err = b.grid.Box(v.Lo, v.Hi)
	default:
		var is bool
		if s, is, err = b.live.Bind(name, value); !is {
			return s, fmt.Errorf("it is a %T, not a field, a profile, a scalar, a real number, a *float64 or a box",
				value)
		}
	}
	return s, err
}

func (b *binder[T]) level(f *mesh.Field[T], level lang.Level) (s lang.Symbol, err error) {
	if err := f.Usable(); err != nil {
		return s, err
	}
	switch {
	case level == lang.Present:
	case f.Prev() == nil:
		return s, errors.New("prev and next take a field's present level, not its previous one")
	case level == lang.Previous:
		f = f.Prev()
	default:
		lang.Place(&b.advanced, f)
		f = f.Spare()
	}
	s.Kind, s.Stagger = lang.Field, f.Stagger()
	s.Index, err = b.array(f)
	return s, err
}

func (b *binder[T]) array(o operand[T]) (int, error) {
	if err := o.Usable(); err != nil {
		return 0, err
	}
	if o.Grid() != b.grid {
		return 0, errors.New("it is on another grid")
	}
	return lang.Place(&b.operands, o), nil
}

// number returns that of a field's level among the operands, to which it may add it.
func (b *binder[T]) number(f *mesh.Field[T]) int { return lang.Place[operand[T]](&b.operands, f) }

// field returns an operand, or nil if it is a profile.
func (b *binder[T]) field(o int) *mesh.Field[T] {
	f, _ := b.operands[o].(*mesh.Field[T])
	return f
}
