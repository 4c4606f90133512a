package op

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// Parts is what an operator or a solver is made of. A Core that embeds it has its Stamp, Reads and Close.
// With no parts, those suit an operator whose memory never moves.
type Parts[T mesh.Number] struct {
	Operands []*Matrix[T]      // which it refers to
	work     algebra.Vector[T] // which it owns
}

// NewVector returns zeros that are closed with the parts. It is collective.
func (p *Parts[T]) NewVector(s Space) (algebra.Vector[T], error) {
	v, err := NewVector[T](s)
	p.work = append(p.work, v...)
	return v, err
}

// Usable reports a closed operand. It comes before any is applied, so that a failure leaves the result as it was.
func (p *Parts[T]) Usable() error {
	for _, m := range p.Operands {
		if err := m.Usable(); err != nil {
			return fmt.Errorf("an operand: %w", err)
		}
	}
	return nil
}

// OfTransposes returns what combine makes of the operands' transposes, and has it own them.
func (p *Parts[T]) OfTransposes(conjugate bool,
	combine func([]*Matrix[T]) (*Matrix[T], error)) (m *Matrix[T], err error) {
	transposes := make([]*Matrix[T], len(p.Operands))
	for i := 0; i < len(transposes) && err == nil; i++ {
		transposes[i], err = p.Operands[i].Transposed(conjugate)
	}
	if err == nil {
		m, err = combine(transposes)
	}
	return Owning(m, err, transposes...)
}

// Reads reports whether an operand is made of a user's field.
func (p *Parts[T]) Reads(f *mesh.Field[T]) bool {
	return slices.ContainsFunc(p.Operands, func(m *Matrix[T]) bool { return m.Reads(f) })
}

// Stamp sums those of the parts, and replays if all operands do.
func (p *Parts[T]) Stamp() (stamp int, replays bool) {
	stamp, replays = Stamps(p.work), true
	for _, m := range p.Operands {
		more, also := m.Stamp()
		stamp, replays = stamp+more, replays && also
	}
	return stamp, replays
}

// Close frees the vectors.
func (p *Parts[T]) Close() error { return Release(p.work...) }

// NewVector returns zeros, for an operator's or a solver's own use. It is collective.
func NewVector[T mesh.Number](s Space) (v algebra.Vector[T], err error) {
	if err := CheckSpaces(s); err != nil {
		return nil, err
	}
	for _, g := range s {
		f, err := mesh.NewField[T](g, geom.Edges{}, geom.Vec{})
		if err != nil {
			return nil, errors.Join(err, Release(v...))
		}
		v = append(v, f)
	}
	return v, nil
}

// Stamps returns the sum of the fields' stamps.
func Stamps[T mesh.Number](v algebra.Vector[T]) (stamp int) {
	for _, f := range v {
		stamp += f.Stamp()
	}
	return stamp
}

// Resource is a field or a matrix.
type Resource interface {
	Usable() error
	Close() error
}

// Release closes resources, unless their grids have done so already. They may be nil.
func Release[R Resource](own ...R) (err error) {
	for _, r := range own {
		if r.Usable() == nil {
			err = errors.Join(err, r.Close())
		}
	}
	return err
}

// Owning ends the making of a matrix from resources that were made for it alone.
// They are released with the matrix, or at once if there is an error.
func Owning[T mesh.Number, R Resource](m *Matrix[T], err error, own ...R) (*Matrix[T], error) {
	if err != nil {
		return nil, errors.Join(err, Release(own...))
	}
	for _, r := range own {
		m.owned = append(m.owned, r)
	}
	return m, nil
}
