package invert

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// Unknown is a field whose values are sought.
type Unknown[T stencil.Real] struct {
	// Field holds the first guess when the problem is made, and the point at hand during an evaluation.
	Field *stencil.Field[T]

	// Gradient is where the objective leaves its derivative by each value of Field.
	Gradient *stencil.Field[T]

	// Scale is how far each value first moves for a unit of the optimiser's vector, and so is a diagonal
	// preconditioner. Where it is zero the value is fixed. It is read when the problem is made, and nil means ones.
	Scale *stencil.Field[T]

	// Min and Max bound the values that are not fixed, unless both are zero. Those must start strictly between them.
	Min, Max float64
}

// part maps a piece of the optimiser's vector to an unknown's values.
type part[T stencil.Real] struct {
	Unknown[T]
	values []T
	free   []entry
}

// entry is a value that is not fixed. Before the bounds are applied, it is start + scale*x.
type entry struct {
	index        int
	start, scale float64
}

func newPart[T stencil.Real](comm *mpi.Comm, u Unknown[T]) (*part[T], error) {
	p := &part[T]{Unknown: u}
	switch {
	case u.Gradient == u.Field:
		return nil, errors.New("its Gradient is its Field: give the gradient a field of its own")
	case u.Gradient.Grid() != u.Field.Grid() || u.Scale != nil && u.Scale.Grid() != u.Field.Grid():
		return nil, errors.New("its Gradient and Scale must be on the grid of its Field")
	case p.bounded() && !(u.Min < u.Max && finite(u.Max-u.Min)):
		return nil, fmt.Errorf("it has the bounds %g and %g: give finite ones, with Min below Max", u.Min, u.Max)
	}
	var scales []T
	var err error
	if p.values, err = everywhere(comm, u.Field); err == nil && u.Scale != nil {
		scales, err = everywhere(comm, u.Scale)
	}
	if err != nil {
		return nil, err
	}
	for i, value := range p.values {
		e := entry{i, float64(value), 1}
		if scales != nil {
			e.scale = float64(scales[i])
		}
		if e.scale == 0 {
			continue
		}
		if !finite(e.start) || !finite(e.scale) {
			return nil, fmt.Errorf("value %d is %g and has the scale %g: both must be finite", i, e.start, e.scale)
		}
		if p.bounded() {
			if !(u.Min < e.start && e.start < u.Max) {
				return nil, fmt.Errorf("value %d is %g, not strictly between %g and %g: "+
					"widen the bounds, or fix it by Scale", i, value, u.Min, u.Max)
			}
			e.start = math.Asin(math.Sqrt((e.start - u.Min) / (u.Max - u.Min)))
			_, slope := p.bound(e.start)
			e.scale /= slope
		}
		p.free = append(p.free, e)
	}
	return p, nil
}

func (p *part[T]) bounded() bool { return p.Min != 0 || p.Max != 0 }

// bound maps any number to a value within the bounds. It is smooth, so that optimisers need not know of them.
// A step too far turns back at a bound, where a map that flattens out would lose the gradient.
func (p *part[T]) bound(y float64) (value, slope float64) {
	if !p.bounded() {
		return y, 1
	}
	sin, cos := math.Sincos(y)
	return min(p.Min+(p.Max-p.Min)*sin*sin, p.Max), (p.Max - p.Min) * sin * cos * 2
}

// store sets the field from its piece of the vector.
func (p *part[T]) store(x []float64) error {
	for n, e := range p.free {
		value, _ := p.bound(e.start + e.scale*x[n])
		p.values[e.index] = T(value)
	}
	return p.Field.Set(p.Field.Grid().Bounds(), p.values)
}

// gradient sets dst to the objective's derivatives by x.
func (p *part[T]) gradient(comm *mpi.Comm, dst, x []float64) error {
	byValue, err := everywhere(comm, p.Gradient)
	if err != nil {
		return err
	}
	for n, e := range p.free {
		if !finite(float64(byValue[e.index])) {
			return fmt.Errorf("value %d of its gradient is %g: %s", e.index, byValue[e.index], cure)
		}
		_, slope := p.bound(e.start + e.scale*x[n])
		dst[n] = float64(byValue[e.index]) * slope * e.scale
	}
	return nil
}

// everywhere returns all of a field's values on every rank.
func everywhere[T stencil.Real](comm *mpi.Comm, f *stencil.Field[T]) ([]T, error) {
	box := f.Grid().Bounds()
	values, err := f.Gather(box)
	if err != nil {
		return nil, err
	}
	if comm.Rank() != 0 {
		values = make([]T, box.Len())
	}
	return values, mpi.Bcast(comm, values, 0)
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
