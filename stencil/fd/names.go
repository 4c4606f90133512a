package fd

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/geom"
	"github.com/halogo/halogo/stencil/internal/mesh"
)

// Names binds an equation's names to a *stencil.Field, a *stencil.Profile or a
// number. Fields and profiles have one element type; numbers are compiled in. The name pi is known.
type Names map[string]any

// operand is a field's level or a profile.
type operand[T stencil.Real] interface {
	Usable() error
	Grid() *mesh.Grid
	Layout() geom.Layout
	Array() (mesh.Array[T], error)
}

// binder numbers the operands of an equation as the parser meets them.
type binder[T stencil.Real] struct {
	grid     *mesh.Grid
	names    Names
	operands []operand[T]
}

func (b *binder[T]) number(o operand[T]) int {
	if !slices.Contains(b.operands, o) {
		b.operands = append(b.operands, o)
	}
	return slices.Index(b.operands, o)
}

// errOtherType is the cause when a name is of the other element type.
var errOtherType = errors.New("an equation cannot mix float32 and float64")

func (b *binder[T]) lookup(name string, previous bool) (expr.Symbol, error) {
	value, known := b.names[name]
	if !known && name == "pi" {
		value, known = math.Pi, true
	}
	if !known {
		return expr.Symbol{}, fmt.Errorf("the name %s is unknown; there are: %s", name, strings.Join(slices.Sorted(maps.Keys(b.names)), ", "))
	}
	var o operand[T]
	field, isField := value.(*stencil.Field[T])
	switch v := value.(type) {
	case *stencil.Field[T]:
		if previous {
			field = v.Prev()
		}
		o = (*mesh.Field[T])(field)
	case *stencil.Profile[T]:
		o = (*mesh.Profile[T])(v)
	case *stencil.Field[float32], *stencil.Field[float64], *stencil.Profile[float32], *stencil.Profile[float64]:
		return expr.Symbol{}, fmt.Errorf("%s: %w", name, errOtherType)
	}
	if _, complex := value.(*stencil.Field[complex128]); complex {
		return expr.Symbol{}, fmt.Errorf("%s is complex, and equations are real", name)
	}
	if previous && !isField {
		return expr.Symbol{}, fmt.Errorf("%s is not a field, and so has no previous level", name)
	}
	if o == nil {
		v := reflect.ValueOf(value)
		if value == nil || !v.CanConvert(reflect.TypeFor[float64]()) {
			return expr.Symbol{}, fmt.Errorf("%s is a %T, not a field, a profile or a real number", name, value)
		}
		x := v.Convert(reflect.TypeFor[float64]()).Float()
		return expr.Symbol{Number: &x}, nil
	}
	if err := o.Usable(); err != nil {
		return expr.Symbol{}, fmt.Errorf("%s: %w", name, err)
	}
	if o.Grid() != b.grid {
		return expr.Symbol{}, fmt.Errorf("%s is on another grid", name)
	}
	return expr.Symbol{Operand: b.number(o), Field: isField}, nil
}
