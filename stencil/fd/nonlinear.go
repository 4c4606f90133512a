package fd

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/linop"
)

// Nonlinear is equations F(x) = 0 with their exact Jacobian, as solve.NewNewton takes them.
// It serves one goroutine at a time, and is closed with its grid, if not before.
type Nonlinear[T stencil.Real] struct {
	written *operator[T] // keeps the steps of the equations as they are written; its owner is the Jacobian
}

// NewNonlinear returns the function from x to y that some equations define, such as "y = -laplace(x) - exp(x)".
// The text, the names and the options are those of [NewOperator], but the equations may be any function of x, and
// hold their sources. A number that changes must be a [stencil.Scalar], also in a boundary's value.
func NewNonlinear[T stencil.Real](grid *stencil.Grid, equations string, names Names,
	options ...stencil.FieldOption) (*Nonlinear[T], error) {
	g := (*mesh.Grid)(grid)
	if err := g.Usable(); err != nil {
		return nil, wrap("NewNonlinear", err)
	}
	l := &linear[T]{grid: g, text: equations}
	err := l.declare(names, options, (*unknown[T]).placeValued)
	if err == nil {
		err = l.allocateState()
	}
	if err != nil {
		return nil, wrap("NewNonlinear", errors.Join(err, l.free()))
	}
	g.Expect("equation", equations)
	l.owner, err = op.New[T](&operator[T]{linear: l}, l.space(), l.space(), l.checkNonlinear())
	written := &operator[T]{linear: l}
	if _, err := op.Owning(l.owner, err, writtenSteps[T]{written}); err != nil {
		return nil, wrap("NewNonlinear", err)
	}
	return &Nonlinear[T]{written}, nil
}

// writtenSteps is the op.Resource that frees an operator's steps, and nothing else.
type writtenSteps[T stencil.Real] struct{ of *operator[T] }

func (writtenSteps[T]) Usable() error  { return nil }
func (s writtenSteps[T]) Close() error { return s.of.drop(true) }

func (l *linear[T]) allocateState() error {
	for _, u := range l.unknowns {
		f, err := mesh.NewField[T](l.grid, u.given, u.field.Stagger())
		if err != nil {
			return err
		}
		l.state = append(l.state, f)
	}
	return nil
}

// checkNonlinear is check, and refuses an equation that no unknown could meet.
func (l *linear[T]) checkNonlinear() error {
	if err := l.check(); err != nil {
		return err
	}
	for i, v := range l.model.values {
		if u := l.unknowns[i]; v.Is(0) {
			return fmt.Errorf("the equation for %s has no derivative by any input, such as %s, so its Jacobian is "+
				"singular: write it in the inputs, and not in the field that will hold the solution", u.output, u.input)
		}
	}
	return nil
}

// jacobian returns the matrix that owns all, or nil.
func (n *Nonlinear[T]) jacobian() *op.Matrix[T] {
	if n == nil || n.written == nil {
		return nil
	}
	return n.written.owner
}

func (n *Nonlinear[T]) usable() error {
	if err := n.jacobian().Usable(); err != nil {
		return err
	}
	return n.written.usable()
}

// Domain returns the space of x, which is also that of the residual.
func (n *Nonlinear[T]) Domain() stencil.Space { return (*linop.Matrix[T])(n.jacobian()).Domain() }

// Residual sets dst to F(x), with the boundaries' true values. On a Dirichlet wall that is x minus the wall's value,
// and beyond a wall it is x. The two vectors share no field.
func (n *Nonlinear[T]) Residual(dst, x stencil.Vector[T]) error {
	return wrap("Nonlinear.Residual", n.residual(op.Inner[T](dst), op.Inner[T](x)))
}

func (n *Nonlinear[T]) residual(dst, x algebra.Vector[T]) error {
	if err := n.usable(); err != nil {
		return err
	}
	o := n.written
	if err := op.CheckPair(o.space(), o.space(), dst, x, o.Reads); err != nil {
		return err
	}
	mesh.Note(o.grid.Home(), "the residual of equations", 0, 1, dst, x)
	q := op.Queue{Stream: o.grid.Stream()}
	read, err := o.standIns(q, x)
	if err != nil {
		return err
	}
	s, err := o.step(bound[T]{dst: dst, src: x}, func() (*step[T], error) { return o.residual(dst, x, read) })
	if err != nil {
		return err
	}
	return s.queue(q.Stream, &s.numbers[0])
}

// residual returns the step that applies the equations to what stands in for x.
func (l *linear[T]) residual(dst, x, standIns algebra.Vector[T]) (*step[T], error) {
	r, err := l.equations(dst, standIns, true)
	if err != nil {
		return r.step, err
	}
	g, atZero := graph.Sparse{Graph: &r.graph}, r.atZero()
	return r.sets(dst, func(i int) graph.Value {
		p := l.unknowns[i].field.Patch()
		fixed := r.within(p.Inner(), atZero(r.values[i]), graph.Value{})
		return r.within(p.Free(), r.values[i], g.Minus(r.load(x[i]), fixed))
	}), nil
}

// Jacobian returns the derivative of the residual at a copy of x. It is always the same *linop.Matrix, which each call
// moves to another x without compiling. It has a diagonal, a transpose and entries, as one from [NewOperator] has, and
// sees later changes to the equations' other fields and scalars. It is closed with n.
func (n *Nonlinear[T]) Jacobian(x stencil.Vector[T]) (linop.Operator[T], error) {
	at := op.Inner[T](x)
	err := n.usable()
	if err == nil {
		err = op.Check("state", at, n.written.space())
	}
	if err == nil {
		err = n.written.moveTo(at)
	}
	if err != nil {
		return nil, wrap("Nonlinear.Jacobian", err)
	}
	return (*linop.Matrix[T])(n.jacobian()), nil
}

// moveTo sets the state. An entry may read an image beyond a wall and no ghost, so that no exchange would set it.
func (l *linear[T]) moveTo(x algebra.Vector[T]) error {
	if err := algebra.Do(l.grid.Stream(), algebra.Copy, l.state, x); err != nil {
		return err
	}
	for _, f := range l.state {
		if !f.Patch().HasImages() {
			continue
		}
		exchange, err := f.Exchange(geom.Reach{})
		if err == nil {
			err = exchange.Run(l.grid.Stream(), mesh.Fill)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Constrain sets the values of x that are no unknowns, so that their residual is 0. It implements solve.Constrainer.
// It refuses a guess that has a wall where the equations state none, as they would not meet it.
func (n *Nonlinear[T]) Constrain(x, guess stencil.Vector[T]) error {
	return wrap("Nonlinear.Constrain", n.constrain(op.Inner[T](x), op.Inner[T](guess)))
}

// checkWalls looks for one that only the guess has.
func (l *linear[T]) checkWalls(guess algebra.Vector[T]) error {
	for i, f := range guess[:min(len(guess), len(l.unknowns))] {
		if err := f.Usable(); err != nil {
			return err
		}
		for _, w := range f.Patch().Walls() {
			if u := l.unknowns[i]; w.Kind > geom.Zero && u.given[w.Axis][w.Side].Kind == geom.Unstated {
				return fmt.Errorf("the field for %s has a wall that the equations lack: give its stencil.Edges to NewNonlinear too", u.input)
			}
		}
	}
	return nil
}

func (n *Nonlinear[T]) constrain(x, guess algebra.Vector[T]) error {
	if err := n.usable(); err != nil {
		return err
	}
	o := n.written
	if err := o.checkWalls(guess); err != nil {
		return err
	}
	if err := op.Check("state", x, o.space()); err != nil {
		return err
	} else if slices.ContainsFunc(x, o.Reads) {
		return errors.New("aliased equations and output: a field of x is a coefficient; constrain a copy")
	} else if fixes, _ := o.Lifts(); !fixes {
		return nil
	}
	s, err := o.step(bound[T]{lifts: true, dst: x}, func() (*step[T], error) { return o.constraint(x) })
	if err != nil {
		return err
	}
	return s.queue(o.grid.Stream(), &s.numbers[0])
}

// constraint returns the step that gives x its values on Dirichlet walls, and zeros beyond walls.
func (l *linear[T]) constraint(x algebra.Vector[T]) (*step[T], error) {
	r, err := l.equations(x, l.standing(mesh.Present), true)
	if err != nil {
		return r.step, err
	}
	atZero := r.atZero()
	return r.sets(x, func(i int) graph.Value {
		p := l.unknowns[i].field.Patch()
		return r.within(p.Free(), r.load(x[i]), r.within(p.Inner(), atZero(r.values[i]), graph.Value{}))
	}), nil
}

// Close frees the equations' own memory, and their Jacobian.
func (n *Nonlinear[T]) Close() error { return wrap("Nonlinear.Close", n.jacobian().Close()) }
