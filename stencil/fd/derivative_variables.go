package fd

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/derive"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// describe gives the system all variables, none of them active.
func (d *derivative[T]) describe() {
	s := d.primal
	d.system = derive.System{
		Sparse: graph.Sparse{Graph: &s.graph}, Partition: d.grid.Geometry().Partition, Memory: supplier[T]{&d.duals},
		Updates: s.updates, Arrays: map[derive.Variable]derive.Array{},
	}
	var tapped, changed []mesh.Level
	for _, f := range s.advanced {
		d.number(f)
		d.number(f.Sibling(mesh.Previous))
	}
	for _, a := range s.actions {
		for _, f := range a.fields() {
			d.number(f)
			tapped = append(tapped, f)
		}
		if sourcesOf(a) != nil {
			changed = append(changed, a.fields()[0].Sibling(mesh.Present))
		}
	}
	for _, u := range s.updates {
		if u.Reduce == "" {
			changed = append(changed, d.field(u.Target.Index).Sibling(mesh.Present))
		}
	}
	for o, operand := range d.operands {
		a := derive.Array{Patch: operand.Patch(), Fallback: d.fallbacks[o], Lasts: true}
		if f := d.field(o); f != nil {
			_, a.Complex = f.(*mesh.Field[complex128])
			a.Changes, a.Tapped = slices.Contains(changed, f.Sibling(mesh.Present)), slices.Contains(tapped, f)
			a.Lasts = f.Number() <= mesh.Previous
		} else {
			a.Profile, a.Fallback = true, geom.Clamping()
		}
		d.system.Arrays[operandAt(o)] = a
	}
	d.describeScalars()
}

func (d *derivative[T]) describeScalars() {
	for n, c := range d.cells {
		own, _ := c.(*algebra.Scalar[T])
		a := derive.Array{Lasts: !slices.Contains(d.primal.totals, own)}
		_, a.Complex = c.(*algebra.Scalar[complex128])
		for _, u := range d.primal.updates {
			if u.Reduce != "" && u.Cell == n {
				a.Changes, a.Complex = true, a.Complex || u.Reduce == "imag"
			}
		}
		d.system.Arrays[derive.Variable{Op: graph.Cell, Index: n}] = a
	}
}

func operandAt(index int) derive.Variable { return derive.Variable{Op: graph.Load, Index: index} }

// variable returns that of a field's level, a profile or a scalar, with a negative index if the step has none.
func (d *derivative[T]) variable(of any) derive.Variable {
	if c, is := of.(cell); is {
		return derive.Variable{Op: graph.Cell, Index: slices.Index(d.cells, c)}
	}
	return operandAt(slices.Index(d.operands, of.(mesh.Operand)))
}

// levels returns the variables of all the levels that the step has of a field.
func (d *derivative[T]) levels(f mesh.Level) (all []derive.Variable) {
	for o := range d.operands {
		if other := d.field(o); other != nil && other.Sibling(mesh.Present) == f.Sibling(mesh.Present) {
			all = append(all, operandAt(o))
		}
	}
	return all
}

func (d *derivative[T]) isActive(f *mesh.Field[T]) bool {
	return f != nil && d.system.Arrays[d.variable(f)].Active
}

// active returns the variables that follow the inputs, in order.
func (d *derivative[T]) active() []derive.Variable {
	return d.system.Variables(func(a derive.Array) bool { return a.Active })
}

// mark makes a variable active, with the other levels of its field.
func (d *derivative[T]) mark(v derive.Variable) {
	all := []derive.Variable{v}
	if v.Op == graph.Load && d.field(v.Index) != nil {
		all = d.levels(d.field(v.Index))
	}
	for _, v := range all {
		a := d.system.Arrays[v]
		a.Active = true
		d.system.Arrays[v] = a
	}
}

// find returns an input as the step holds it, and its variable.
func (d *derivative[T]) find(input any) (inner interface{ Usable() error }, v derive.Variable, err error) {
	switch input := input.(type) {
	case *stencil.Field[T]:
		inner = (*mesh.Field[T])(input)
	case *stencil.Field[complex128]:
		inner = (*mesh.Field[complex128])(input)
	case *stencil.Profile[T]:
		inner = (*mesh.Profile[T])(input)
	case *stencil.Scalar[T]:
		inner = (*algebra.Scalar[T])(input)
	default:
		return inner, v, fmt.Errorf("it is a %T, not a field, a profile, a scalar or sources of %T: "+
			"to differentiate by a number, bind a stencil.Scalar in its place", input, T(0))
	}
	if err := inner.Usable(); err != nil {
		return inner, v, err
	}
	v = d.variable(inner)
	if f, is := inner.(mesh.Level); is && v.Index < 0 && d.levels(f) != nil {
		v = d.levels(f)[0]
	}
	if v.Index < 0 {
		return inner, v, errors.New("the step does not use it")
	}
	return inner, v, nil
}

// take makes an input active, or each of a list.
func (d *derivative[T]) take(input any) (err error) {
	if list := reflect.ValueOf(input); list.Kind() == reflect.Slice || list.Kind() == reflect.Array {
		for i := 0; i < list.Len() && err == nil; i++ {
			err = d.take(list.Index(i).Interface())
		}
		return err
	}
	sources, is := input.(*Sources[T])
	if !is {
		_, v, err := d.find(input)
		if err == nil {
			d.mark(v)
		}
		return err
	}
	if sources == nil || !slices.ContainsFunc(d.primal.actions, func(a action[T]) bool { return sourcesOf(a) == sources }) {
		return errors.New("the step does not add these sources: give them to Inject or Play")
	}
	d.sources = append(d.sources, sources)
	d.mark(d.variable(sources.field))
	return nil
}

// activate marks the inputs and all that follows them, in any number of steps.
func (d *derivative[T]) activate(inputs Wrt) error {
	if len(inputs) == 0 {
		return errors.New("there is no input: list some in Wrt")
	}
	for i, input := range inputs {
		if err := d.take(input); err != nil {
			return fmt.Errorf("input %d: %w", i, err)
		}
	}
	for before := 0; before < len(d.active()); {
		before = len(d.active())
		d.spread()
	}
	for _, jump := range d.primal.jumps {
		if d.system.Follows(jump.Value) {
			return jump.Err()
		}
	}
	for _, f := range d.primal.advanced {
		if d.system.Arrays[d.variable(f)].Active {
			d.system.Advances = append(d.system.Advances, schedule.Advance{
				Previous: d.number(f.Sibling(mesh.Previous)), Present: d.number(f), Next: d.number(f.Sibling(mesh.Spare)),
			})
		}
	}
	return d.usable()
}

// spread marks what one step works out from active variables.
func (d *derivative[T]) spread() {
	for _, u := range d.primal.updates {
		if target, _ := derive.Target(u); !d.system.Arrays[target].Active && d.system.Follows(u.Value) {
			d.mark(target)
		}
	}
	for _, a := range d.primal.actions {
		if s := sourcesOf(a); s != nil && d.isActive(s.scale) {
			d.mark(d.variable(s.field))
		}
	}
}
