package fd

import (
	"errors"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/rows"
	"github.com/halogo/halogo/stencil/linop"
)

// NewOperator returns equations that are linear in x, such as "y = x - c*laplace(x, 2)", as the operator from x to y.
// The options set the boundaries of x, and where x and y lie, whatever the vectors' own are. To use other names, or
// several fields, bind [Input] and [Output]. The names x and y are then coordinates, as they always are in a boundary's
// formula.
//
// The first equation for an output sets all its points, and later ones may change a region. Where x has no unknown, as
// on a Dirichlet wall, y is x. The operator is the one with boundary values of 0. A solver adds the true values to the
// right-hand side by itself, and [linop.RightHandSide] does that for other uses.
//
// The operator stores no entries. It works them out for its diagonal, its transpose, an export or multigrid.
func NewOperator[T stencil.Real](grid *stencil.Grid, equations string, names Names, options ...stencil.FieldOption) (*linop.Matrix[T], error) {
	g := (*mesh.Grid)(grid)
	if err := g.Usable(); err != nil {
		return nil, wrap("NewOperator", err)
	}
	l := &linear[T]{grid: g, text: equations}
	if err := l.declare(names, options, (*unknown[T]).placeZeroed); err != nil {
		return nil, wrap("NewOperator", errors.Join(err, l.free()))
	}
	g.Expect("equation", equations)
	var err error
	l.owner, err = op.New[T](&operator[T]{linear: l}, l.space(), l.space(), l.check())
	return (*linop.Matrix[T])(l.owner), wrap("NewOperator", err)
}

// operator is an op.Core: linear equations, or their transpose.
type operator[T stencil.Real] struct {
	*linear[T]
	transposed bool
	plain      []op.StandIn[T] // for the transpose's inputs
	steps      []bound[T]
	diagonals  []*rows.Storer // by field
}

// bound is a step for some vectors.
type bound[T stencil.Real] struct {
	*step[T]
	lifts    bool
	dst, src algebra.Vector[T]
}

// maxSteps bounds the memory for messages of an operator that meets ever new vectors.
const maxSteps = 256

func (o *operator[T]) Apply(q op.Queue, dst, src algebra.Vector[T]) error {
	read, err := o.standIns(q, src)
	if err != nil {
		return err
	}
	s, err := o.step(bound[T]{dst: dst, src: src}, func() (*step[T], error) {
		if o.transposed {
			return o.transpose(dst, read)
		}
		return o.product(dst, src, read)
	})
	if err != nil {
		return err
	}
	return s.queue(q.Stream, &s.numbers[0])
}

// standIns returns the input, with a copy for each field whose ghosts would not be the right ones.
func (o *operator[T]) standIns(q op.Queue, src algebra.Vector[T]) (read algebra.Vector[T], err error) {
	if err := o.usable(); err != nil {
		return nil, err
	}
	read = slices.Clone(src)
	for i := 0; i < len(src) && err == nil; i++ {
		x, own := src[i], o.unknowns[i].field
		switch {
		case o.transposed:
			read[i], err = o.plain[i].For(q, x, o.depth)
		case x.Edges() != own.Edges() || x.Stagger() != own.Stagger() || x.Joined() || own.Patch().HasImages():
			// An exchange would overwrite the input's own images.
			read[i], err = own, algebra.Do(q.Stream, algebra.Copy, algebra.Vector[T]{own}, src[i:i+1])
		}
	}
	return read, err
}

// step returns the one for some vectors, which it builds on first need.
func (o *operator[T]) step(b bound[T], parse func() (*step[T], error)) (_ *step[T], err error) {
	for _, known := range o.steps {
		if known.lifts == b.lifts && slices.Equal(known.dst, b.dst) && slices.Equal(known.src, b.src) {
			return known.step, known.usable()
		}
	}
	if err := o.drop(len(o.steps) >= maxSteps); err != nil {
		return nil, err
	}
	if b.step, err = parse(); err == nil {
		err = b.build(false)
	}
	if err != nil {
		return nil, errors.Join(err, b.free())
	}
	b.dst, b.src = slices.Clone(b.dst), slices.Clone(b.src)
	o.steps = append(o.steps, b)
	return b.step, nil
}

// drop frees the steps of closed fields, or all.
func (o *operator[T]) drop(all bool) (err error) {
	closed := func(f *mesh.Field[T]) bool { return f.Usable() != nil }
	o.steps = slices.DeleteFunc(o.steps, func(b bound[T]) bool {
		drops := all || slices.ContainsFunc(b.dst, closed) || slices.ContainsFunc(b.src, closed)
		if drops {
			err = errors.Join(err, b.free())
		}
		return drops
	})
	return err
}

func (o *operator[T]) Transposed(bool) (*op.Matrix[T], error) {
	if err := o.usable(); err != nil {
		return nil, err
	} else if o.transposed {
		return op.Conjugated(o.owner, false)
	}
	t := &operator[T]{linear: o.linear, transposed: true, plain: make([]op.StandIn[T], len(o.unknowns))}
	return op.New[T](t, o.space(), o.space(), nil)
}

func (o *operator[T]) Reads(f *mesh.Field[T]) bool {
	return slices.Contains(o.coefficients, mesh.Operand(f))
}

func (o *operator[T]) Stamp() (stamp int, replays bool) {
	for _, u := range o.unknowns {
		stamp += u.field.Stamp()
	}
	for _, c := range o.coefficients {
		if f, is := c.(mesh.Level); is {
			if stamp += f.Stamp(); f.Joined() { // what lies beyond its seams may move
				return stamp, false
			}
		}
	}
	if o.usable() != nil {
		return stamp + 1, false
	}
	return stamp, true
}

// Lifts implements op.Bounded.
func (o *operator[T]) Lifts() (changes, inhomogeneous bool) {
	for _, u := range o.unknowns {
		p := u.field.Patch()
		inhomogeneous = inhomogeneous || u.given != p.Edges
		changes = changes || inhomogeneous || p.Free().Size() != p.Shape
	}
	return changes && !o.transposed, inhomogeneous && !o.transposed
}

// Lift implements op.Bounded.
func (o *operator[T]) Lift(dst, b algebra.Vector[T]) error {
	s, err := o.step(bound[T]{lifts: true, dst: dst, src: b}, func() (*step[T], error) { return o.lift(dst, b) })
	if err != nil {
		return err
	}
	s.live.Sample(s.numbers[0][:])
	return s.queue(o.grid.Stream(), &s.numbers[0])
}

func (o *operator[T]) Close() error {
	err := o.drop(true)
	for i := range o.plain {
		err = errors.Join(err, o.plain[i].Close())
	}
	for _, d := range o.diagonals {
		err = errors.Join(err, d.Free())
	}
	if o.transposed {
		return err
	}
	return errors.Join(err, o.free())
}
