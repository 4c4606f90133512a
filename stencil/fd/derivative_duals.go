package fd

import (
	"cmp"
	"errors"
	"io"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// duals is a step's variables with those that a derivative adds. It is local.
type duals[T stencil.Real] struct {
	binder[T]
	fallbacks map[int]geom.Fallback

	// An adjoint's duals are fields that are zero beyond the grid, also those of profiles. A tangent's are like their variables.
	plain bool
	of    map[any]any // by a field's present level, a profile or a scalar

	fields []mesh.Level      // all that it has made
	points []io.Closer       // the sources and receivers that it has made
	taped  []derive.Variable // those that are kept for each step
	err    error             // the first, after which nothing runs
}

func (d *duals[T]) own(f mesh.Level) mesh.Level {
	d.fields = append(d.fields, f)
	return f
}

func (d *duals[T]) newScalar() *algebra.Scalar[T] {
	c, err := algebra.NewScalar[T](d.grid.Home())
	d.totals, d.err = append(d.totals, c), cmp.Or(d.err, err)
	return c
}

// dual returns that of a field's level, a profile or a scalar, which it makes on first need.
func (d *duals[T]) dual(of any) any {
	f, isField := of.(mesh.Level)
	if isField && f.Number() != mesh.Present {
		return d.dual(f.Sibling(mesh.Present)).(mesh.Level).Sibling(f.Number())
	} else if d.of[of] != nil {
		return d.of[of]
	}
	switch p, isProfile := of.(*mesh.Profile[T]); {
	case isField && d.plain:
		d.of[of] = d.own(f.Twin(geom.Edges{}))
	case isField:
		d.of[of] = d.own(f.Twin(f.Patch().Edges))
	case isProfile && d.plain:
		d.of[of] = d.own(mesh.NewScratch[T](d.grid, 0))
	case isProfile:
		twin, err := p.Twin()
		d.of[of], d.tables, d.err = twin, append(d.tables, twin), cmp.Or(d.err, err)
	default:
		d.of[of] = d.newScalar()
	}
	return d.of[of]
}

func (d *duals[T]) dualField(f *mesh.Field[T]) *mesh.Field[T] { return d.dual(f).(*mesh.Field[T]) }

// like numbers an operand that is read beyond the grid as another is.
func (d *duals[T]) like(other int, o mesh.Operand) int {
	n := lang.Place(&d.operands, o)
	if fallback, has := d.fallbacks[other]; has {
		d.fallbacks[n] = fallback
	}
	return n
}

// dualAt returns the index of a variable's dual.
func (d *duals[T]) dualAt(v derive.Variable) int {
	if v.Op == graph.Cell {
		return lang.Place(&d.cells, d.dual(d.cells[v.Index]).(cell))
	}
	dual := d.dual(d.operands[v.Index]).(mesh.Operand)
	if d.plain {
		return lang.Place(&d.operands, dual)
	}
	return d.like(v.Index, dual)
}

// supplier implements derive.Memory.
type supplier[T stencil.Real] struct{ *duals[T] }

func (d supplier[T]) Dual(v derive.Variable) int { return d.dualAt(v) }

func (d supplier[T]) Taped(v derive.Variable) int {
	if v.Op == graph.Cell {
		v.Index = d.NewCell()
	} else {
		f := d.field(v.Index)
		v.Index = d.like(v.Index, d.own(f.Twin(f.Patch().Edges)))
	}
	d.taped = append(d.taped, v)
	return v.Index
}

func (d supplier[T]) NewArray(isComplex, taped bool) (n int) {
	if isComplex {
		n = d.number(d.own(mesh.NewScratch[complex128](d.grid, 0)))
	} else {
		n = d.number(d.own(mesh.NewScratch[T](d.grid, 0)))
	}
	if taped {
		d.taped = append(d.taped, operandAt(n))
	}
	return n
}

func (d supplier[T]) NewCell() int { return lang.Place[cell](&d.cells, d.newScalar()) }

// newSources returns sources with given weights, or nil after an error. It is collective.
func (d *duals[T]) newSources(u, scale *mesh.Field[T], weights [][]corner) (s *Sources[T]) {
	if d.err == nil {
		if s, d.err = sourcesFrom(u, scale, weights); d.err == nil {
			d.points = append(d.points, s)
		}
	}
	return s
}

// newReceivers is newSources for receivers.
func (d *duals[T]) newReceivers(u *mesh.Field[T], weights [][]corner) (r *Receivers[T]) {
	if d.err == nil {
		if r, d.err = receiversFrom(u, weights); d.err == nil {
			d.points = append(d.points, r)
		}
	}
	return r
}

// onLevels runs a pass without sums on levels of one type, which may be complex. Its other arguments are numbers.
func onLevels[T stencil.Real](stream *cuda.Stream, p *algebra.Pass, first mesh.Level, rest ...any) error {
	if _, is := first.(*mesh.Field[T]); is {
		return onFields[T](stream, p, first, rest)
	}
	return onFields[complex128](stream, p, first, rest)
}

func onFields[T mesh.Number](stream *cuda.Stream, p *algebra.Pass, first mesh.Level, rest []any) error {
	for i, arg := range rest {
		if f, is := arg.(*mesh.Field[T]); is {
			rest[i] = algebra.Vector[T]{f}
		}
	}
	return algebra.Do(stream, p, algebra.Vector[T]{first.(*mesh.Field[T])}, rest...)
}

func (d *duals[T]) release() (err error) {
	for _, p := range d.points {
		err = errors.Join(err, p.Close())
	}
	return errors.Join(err, op.Release(d.fields...), d.freeOwn())
}
