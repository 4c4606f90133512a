package fd

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Names binds the names of equations, each to one of these:
//
//	*stencil.Field, *stencil.Profile  on the step's grid
//	*stencil.Scalar                   read on the device, or set by a sum
//	a number                          compiled in
//	*float64, func() float64          read before each step, without compiling again
//	stencil.Box                       a region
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
	Grid() *mesh.Grid
	Layout() geom.Layout
	Array() (device.Array[T], error)
}

// binder numbers what equations refer to, as the parser meets it.
type binder[T stencil.Real] struct {
	grid     *mesh.Grid
	names    Names
	operands []operand[T]
	advanced []*mesh.Field[T] // those whose next level is named. For now that is their spare.
	cells    []*algebra.Scalar[T]
	live     expr.Changing
}

// errOtherType is the cause when a name is of the other element type.
var errOtherType = errors.New("equations cannot mix float32 and float64")

func (b *binder[T]) lookup(name string, level expr.Level) (expr.Symbol, error) {
	value, known := b.names[name]
	if !known {
		return expr.Symbol{}, fmt.Errorf("the name %s is %w; there are: %s", name, expr.ErrUnknown, strings.Join(slices.Sorted(maps.Keys(b.names)), ", "))
	}
	s, err := b.bind(name, value, level)
	switch {
	case err != nil:
		return s, fmt.Errorf("%s: %w", name, err)
	case level != expr.Present && s.Kind != expr.Field:
		return s, fmt.Errorf("%s is not a field, and so has no previous level and no next one", name)
	case len(b.operands) > maxOperands || len(b.cells) > maxScalars || len(b.live.Names) > len(mesh.Numbers{}):
		return s, fmt.Errorf("%s passes the limit of %d arrays, %d scalars and %d changing numbers", name, maxOperands, maxScalars, len(mesh.Numbers{}))
	}
	return s, nil
}

func (b *binder[T]) bind(name string, value any, level expr.Level) (s expr.Symbol, err error) {
	switch v := value.(type) {
	case *stencil.Field[T]:
		return b.field((*mesh.Field[T])(v), level)
	case placed[T]:
		s, err = b.field(v.field, level)
		s.Stagger = v.stagger
	case *stencil.Profile[T]:
		p := (*mesh.Profile[T])(v)
		if s.Index, err = b.array(p); err == nil {
			s.Kind, s.Axis = expr.Profile, p.Axis()
		}
	case *stencil.Scalar[T]:
		cell := (*algebra.Scalar[T])(v)
		if err = cell.Usable(); err == nil && !cell.Grid().SameJob(b.grid) {
			err = errors.New("it belongs to another job")
		}
		s.Kind, s.Index = expr.Scalar, expr.Place(&b.cells, cell)
	case *stencil.Field[float32], *stencil.Field[float64], *stencil.Profile[float32], *stencil.Profile[float64], *stencil.Scalar[float32], *stencil.Scalar[float64]:
		err = errOtherType
	case *stencil.Field[complex128], *stencil.Scalar[complex128]:
		err = errors.New("it is complex, and equations are real")
	case stencil.Box:
		s.Kind = expr.Region
		s.Box, err = b.grid.Box(v.Lo, v.Hi)
	default:
		var is bool
		if s, is, err = b.live.Bind(name, value); !is {
			return s, fmt.Errorf("it is a %T, not a field, a profile, a scalar, a real number, a *float64 or a box", value)
		}
	}
	return s, err
}

func (b *binder[T]) field(f *mesh.Field[T], level expr.Level) (s expr.Symbol, err error) {
	if err := f.Usable(); err != nil {
		return s, err
	}
	switch {
	case level == expr.Present:
	case f.Prev() == nil:
		return s, errors.New("prev and next take a field's present level, not its previous one")
	case level == expr.Previous:
		f = f.Prev()
	default:
		expr.Place(&b.advanced, f)
		f = f.Spare()
	}
	s.Kind, s.Stagger = expr.Field, f.Stagger()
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
	return expr.Place(&b.operands, o), nil
}
