package element

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Names binds the names of equations, each to one of these:
//
//	*Matrix, *View            u[0] is its first variable
//	*stencil.Scalar           read on the device, or set by a sum
//	a number                  compiled in
//	*float64, func() float64  read before each run, without compiling again
//	a slice or an array of any  its entries, as m[0], or m[i][1] for a variable in a loop
type Names map[string]any

// The limits keep a kernel's parameters within 4 KiB.
const (
	maxSources = 64
	maxArrays  = 128
	maxScalars = 32
)

// Repeat implements lang.Elements.
func (e *equations[T]) Repeat(n int) bool {
	if e.current = n; n == 0 {
		e.repeats = append(e.repeats, 1)
	}
	return n < e.repeats[len(e.repeats)-1]
}

// Define implements lang.Elements.
func (e *equations[T]) Define(name string) int {
	e.values[name] = append(e.values[name], e.temporary())
	return e.values[name][e.current]
}

// temporary returns a new operand without memory.
func (e *equations[T]) temporary() int {
	e.variables = append(e.variables, variable{source: -1})
	return len(e.variables) - 1
}

func (e *equations[T]) lookup(text string, level lang.Level) (s lang.Symbol, err error) {
	// The reader names a kept value after the left side of its statement, which may have brackets of its own.
	left := text[:strings.LastIndex(text, lang.KeptMark)+1]
	name, index, indexed := strings.Cut(strings.TrimSuffix(text[len(left):], "]"), "[")
	value, indices, unknown := lang.Names(e.names).Find(text[len(left):])
	name = left + name
	if unknown == nil {
		index, indexed = strings.Join(indices, "]["), len(indices) > 0
		name = strings.TrimSuffix(text, "["+index+"]")
	}
	o, isOperand := value.(Operand[T])
	s.Kind = lang.Field
	switch operands := e.values[name]; {
	case unknown != nil && operands == nil:
		return s, unknown
	case level != lang.Present:
		return s, errors.New("a matrix has no time levels")
	case unknown != nil:
		s.Index, err = e.which(len(operands), index, indexed)
		s.Index = operands[s.Index]
	case isOperand:
		s.Index, err = e.variable(name, o, index, indexed)
	default:
		if s, err = e.bind(name, value); err == nil && indexed {
			err = errors.New("it takes no index")
		}
	}
	if err != nil {
		return s, fmt.Errorf("%s: %w", name, err)
	} else if len(e.sources) > maxSources || len(e.cells) > maxScalars || len(e.live.Names) > len(graph.Numbers{}) {
		return s, fmt.Errorf("%s passes the limit of %d operands, %d scalars and %d changing numbers",
			name, maxSources, maxScalars, len(graph.Numbers{}))
	}
	return s, nil
}

func (e *equations[T]) bind(name string, value any) (lang.Symbol, error) {
	if s, is := value.(*stencil.Scalar[T]); is {
		return lang.Symbol{Kind: lang.Scalar, Index: lang.Place(&e.cells, (*algebra.Scalar[T])(s))}, e.backend.ownsScalar(s)
	}
	s, is, err := e.live.Bind(name, value)
	if !is {
		err = fmt.Errorf("it is a %T, not a matrix, a view or a scalar of %T, a real number or a *float64", value, T(0))
	}
	return s, err
}

func (b *Backend[T]) ownsScalar(s *stencil.Scalar[T]) error {
	cell := (*algebra.Scalar[T])(s)
	if err := cell.Usable(); err != nil {
		return err
	} else if !cell.Home().SameJob(b.home) {
		return errors.New("the scalar belongs to another job")
	}
	return nil
}

// variable returns the parser's number for one of an operand.
func (e *equations[T]) variable(name string, o Operand[T], index string, indexed bool) (int, error) {
	if err := e.backend.computesOn(o); err != nil {
		return 0, err
	}
	v := variable{source: slices.IndexFunc(e.sources, func(s Operand[T]) bool { return same(s, o) })}
	if v.source < 0 {
		v.source, e.sources, e.labels = len(e.sources), append(e.sources, o), append(e.labels, name)
	}
	_, n, _ := o.Shape()
	var err error
	v.index, err = e.which(n, index, indexed)
	return lang.Place(&e.variables, v), err
}

// which returns the one of n variables that a name stands for.
func (e *equations[T]) which(n int, index string, indexed bool) (int, error) {
	repeats := &e.repeats[len(e.repeats)-1]
	switch i, err := strconv.Atoi(index); {
	case indexed && (err != nil || i < 0 || i >= n):
		return 0, fmt.Errorf("its variables are 0 to %d, and not %s", n-1, index)
	case indexed:
		return i, nil
	case n == 1:
		return 0, nil
	case *repeats > 1 && n != *repeats:
		return 0, fmt.Errorf("it has %d variables, and another name without an index has %d", n, *repeats)
	}
	*repeats = n
	return e.current, nil
}
