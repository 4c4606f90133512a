package fd

import (
	"errors"
	"fmt"
	"maps"

	"github.com/halogo/halogo/internal/api"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
)

// Step is compiled equations. It serves one goroutine at a time.
type Step struct {
	impl interface {
		note(n int)
		repeat(n int) error
		source() string
		stepsPerPass() int
		Close() error
	}
}

// Compile checks equations and makes them ready to run on the grid's back end.
// Fields get the ghosts and time levels that they need, and keep their values.
// A field that already has values needs room for a second copy meanwhile, so
// where memory is tight, compile before filling.
func Compile(grid *stencil.Grid, equations string, names Names, options ...Option) (*Step, error) {
	g := (*mesh.Grid)(grid)
	if err := g.Usable(); err != nil {
		return nil, wrap("Compile", err)
	}
	var set settings
	var err error
	for _, option := range options {
		if option == nil {
			err = api.ErrNilOption
		} else {
			err = errors.Join(err, option(&set))
		}
	}
	if names = maps.Clone(names); set.clock != nil {
		if _, taken := names["t"]; taken {
			err = errors.New("the name t stands for the clock's time: call the other something else")
		}
		names = with(names, "t", lang.Plain(set.clock.Time))
	}
	// The first field, profile or scalar that is read decides the element type.
	single, bad := parse[float32](g, equations, names, set)
	if single.typed || !errors.Is(bad, errOtherType) {
		return single.finish(errors.Join(err, bad))
	}
	double, bad := parse[float64](g, equations, names, set)
	return double.finish(errors.Join(err, bad, single.free()))
}

func with(names Names, name string, value any) Names {
	if names == nil {
		names = Names{}
	}
	names[name] = value
	return names
}

// Run applies the equations once, in order. On a GPU it may return before the work is
// done; whatever reads the fields next waits by itself.
func (s *Step) Run() error { return s.do("Run", 1) }

// Repeat is n calls of Run, with the same bits. It can be much faster: see the package's text.
func (s *Step) Repeat(n int) error { return s.do("Repeat", n) }

func (s *Step) do(call string, n int) error {
	var err error
	switch {
	case s == nil || s.impl == nil:
		err = errors.New("the step is nil")
	case n < 0:
		err = fmt.Errorf("%d steps are too few", n)
	default:
		s.impl.note(n)
		err = s.impl.repeat(n)
	}
	if err != nil {
		return wrap("Step."+call, err)
	}
	return nil
}

// Source returns the CUDA C++ of the step's kernels; on the CPU, what a GPU would get. It is local.
func (s *Step) Source() string {
	if s == nil || s.impl == nil {
		return ""
	}
	return s.impl.source()
}

// StepsPerPass returns how many steps Repeat does in one pass over memory, as far as that is decided yet. It is local.
func (s *Step) StepsPerPass() int {
	if s == nil || s.impl == nil {
		return 0
	}
	return s.impl.stepsPerPass()
}

// Close frees the step's own memory. The fields stay.
func (s *Step) Close() error {
	if s == nil || s.impl == nil {
		return s.do("Close", 0)
	}
	return wrap("Step.Close", s.impl.Close())
}

// Weights returns the centred difference of an even order from 2 to 16 for the
// first or second derivative, at unit spacing, for the offsets 0 to order/2.
// Negative offsets have the same weights, negated for the first derivative.
func Weights(derivative, order int) ([]float64, error) {
	weights, err := lang.Weights(derivative, order)
	return weights, wrap("Weights", err)
}

var wrap = api.Wrapper("fd")
