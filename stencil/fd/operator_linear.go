package fd

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/operator/op"
)

// linear is an operator's equations. Each use of them is a step whose updates it makes from theirs.
type linear[T stencil.Real] struct {
	grid     *mesh.Grid
	text     string
	names    Names
	unknowns []unknown[T]
	owner    *op.Matrix[T]
	state    algebra.Vector[T] // if set, the equations are nonlinear, and this is their derivative there

	model        *reading[T] // on the stand-ins; it never runs
	coefficients []mesh.Operand
	depth        geom.Vec // how far a row reaches
}

// reading is the equations on some fields, as one value for each output.
type reading[T stencil.Real] struct {
	*step[T]
	of     *linear[T]
	inputs []int // their numbers as operands
	values []graph.Value
	images []int
	primal []graph.Value // of a derivative: the equations' own values, which read the state
}

func (l *linear[T]) space() op.Space { return slices.Repeat(op.Space{l.grid}, len(l.unknowns)) }

// standing returns a level of each stand-in.
func (l *linear[T]) standing(level int) (v algebra.Vector[T]) {
	for _, u := range l.unknowns {
		v = append(v, u.field.Sibling(level).(*mesh.Field[T]))
	}
	return v
}

// read returns the linear map, with the boundaries' true values or with zeros. The caller frees the step, even after an
// error.
func (l *linear[T]) read(dst, src algebra.Vector[T], valued bool) (*reading[T], error) {
	if l.state != nil {
		return l.derivative(dst, src)
	}
	return l.equations(dst, src, valued)
}

// equations is read for the equations as they are written.
func (l *linear[T]) equations(dst, src algebra.Vector[T], valued bool) (r *reading[T], err error) {
	names := maps.Clone(l.names)
	for i, u := range l.unknowns {
		edges := u.field.Edges()
		if valued {
			edges = u.given
		}
		names = with(names, u.input, placed[T]{src[i], u.field.Stagger(), edges, true})
		names = with(names, u.output, placed[T]{dst[i], u.field.Stagger(), edges, false})
	}
	r = &reading[T]{of: l}
	if r.step, err = parse[T](l.grid, l.text, names, settings{}); err != nil {
		return r, err
	}
	var outputs []int
	for i := range l.unknowns {
		r.inputs, outputs = append(r.inputs, r.number(src[i])), append(outputs, r.number(dst[i]))
	}
	return r, r.compose(outputs)
}

// compose puts each update into those that follow it.
func (r *reading[T]) compose(outputs []int) error {
	g, shape := &r.graph, r.grid.Geometry().Shape
	r.values = make([]graph.Value, len(outputs))
	for _, group := range graph.Groups(r.updates) {
		before := slices.Clone(r.values)
		for _, u := range group {
			i := slices.IndexFunc(outputs, u.Sets)
			if i < 0 || r.advanced != nil {
				return fmt.Errorf(`an operator's equations set its outputs alone, as in "%s =", and take no sums`, r.of.unknowns[0].output)
			} else if err := r.checkReads(u, outputs, before, i); err != nil {
				return err
			}
			r.values[i] = g.Substitute(func(leaf graph.Value) graph.Value {
				if j := slices.Index(outputs, leaf.Index); j >= 0 && leaf.Op == graph.Load {
					return before[j]
				}
				return leaf
			})(u.Value)
			if u.Box != (geom.Box{Hi: shape}) {
				r.values[i] = g.Op(graph.Select, g.Inside(u.Box, shape), r.values[i], before[i])
			}
			r.images = append(r.images, u.Images...)
		}
	}
	if i := slices.Index(r.values, graph.Value{}); i >= 0 {
		return fmt.Errorf("no equation sets the output %s", r.of.unknowns[i].output)
	}
	return nil
}

// checkReads refuses an update that needs values of an output which are not known at its own point.
func (r *reading[T]) checkReads(u graph.Update, outputs []int, before []graph.Value, target int) error {
	whole := u.Box == geom.Box{Hi: r.grid.Geometry().Shape}
	for j, output := range outputs {
		name := r.of.unknowns[j].output
		switch {
		case before[j].Node == nil && (graph.Has(graph.Load, output, u.Value) || j == target && !whole):
			return fmt.Errorf(`the equations are not linear, as they leave or read a value that %s had before: `+
				`start with one for all points, such as "%[1]s = 0"`, name)
		case u.Ghosts()[output]:
			return fmt.Errorf(`an operator cannot read neighbours of its output %s: give that value a name by ":="`, name)
		}
	}
	return nil
}

// check reads the model. It is local.
func (l *linear[T]) check() (err error) {
	inputs, outputs := l.standing(mesh.Present), l.standing(mesh.Spare)
	if l.model, err = l.read(outputs, inputs, false); err != nil {
		return err
	}
	m := l.model
	if len(m.live.Names) > 0 {
		return fmt.Errorf("%s changes on the host, where a solver's graph would not "+
			"see it: use a stencil.Scalar", m.live.Names[0])
	}
	for _, operand := range m.operands {
		f, _ := operand.(*mesh.Field[T])
		table, _ := operand.(*mesh.Profile[T])
		switch {
		case f != nil && f.Number() == mesh.Previous && l.owns(f):
			return errors.New("an operator's input and output have no previous level")
		case !slices.Contains(inputs, f) && !slices.Contains(outputs, f) && !slices.Contains(m.tables, table):
			l.coefficients = append(l.coefficients, operand)
		}
	}
	for i, v := range m.values {
		if l.state == nil && graph.Degree(v, m.isInput) != 1 && !v.Is(0) {
			return l.notLinear(l.unknowns[i])
		}
	}
	for o, offsets := range graph.Reads(m.values...) {
		if slices.Contains(m.inputs, o) {
			l.depth = l.depth.Max(geom.ReachOf(offsets).Depth)
		}
	}
	valued, err := l.read(outputs, inputs, true)
	return errors.Join(err, valued.free())
}

// owns reports whether a field is a level of a stand-in or of the state.
func (l *linear[T]) owns(f *mesh.Field[T]) bool {
	return slices.Contains(slices.Concat(l.standing(mesh.Present), l.state), f.Sibling(mesh.Present).(*mesh.Field[T]))
}

func (l *linear[T]) notLinear(u unknown[T]) error {
	hint := ""
	if l.names[u.input] == nil {
		hint = "; to use the coordinates x and y, give the input and the output other names by fd.Input and fd.Output"
	}
	return fmt.Errorf("the equation for %s is not linear: each term must have an input, such as %s, as a factor once, "+
		"a source belongs in the right-hand side, and other equations in fd.NewNonlinear%s", u.output, u.input, hint)
}

func (r *reading[T]) isInput(n *graph.Node) bool {
	return n.Op == graph.Load && slices.Contains(r.inputs, n.Index)
}

// usable reports what has been closed since.
func (l *linear[T]) usable() error { return l.model.usable() }

// sets replaces the step's updates by one for each output, which apply at once.
func (r *reading[T]) sets(dst algebra.Vector[T], value func(output int) graph.Value) *step[T] {
	whole := geom.Box{Hi: r.grid.Geometry().Shape}
	r.updates = nil
	for i, f := range dst {
		u := graph.Update{Target: r.load(f), Value: r.graph.Round(value(i)), Box: whole, Matters: whole}
		u.Along, u.Images = i > 0, r.images
		r.updates = append(r.updates, u)
	}
	return r.step
}

func (r *reading[T]) load(f *mesh.Field[T]) graph.Value {
	return r.graph.Load(r.number(f), 0, graph.Everywhere)
}

// within returns one value in a box, and another elsewhere.
func (r *reading[T]) within(box geom.Box, inside, outside graph.Value) graph.Value {
	g, shape := graph.Sparse{Graph: &r.graph}, r.grid.Geometry().Shape
	if box == (geom.Box{Hi: shape}) {
		return inside
	}
	return g.Either(g.Inside(box, shape), inside, outside)
}

// product returns the step that applies the equations to what stands in for an input. It is the identity on the values
// that are no unknowns: images, and points on a Dirichlet wall.
func (l *linear[T]) product(dst, src, standIns algebra.Vector[T]) (*step[T], error) {
	r, err := l.read(dst, standIns, false)
	if err != nil {
		return r.step, err
	}
	return r.sets(dst, func(i int) graph.Value {
		if free := l.unknowns[i].field.Patch().Free(); free.Size() != l.grid.Geometry().Shape {
			return r.within(free, r.values[i], r.load(src[i]))
		}
		return r.values[i]
	}), nil
}

// lift returns the step that takes from b what the equations give for an input of zeros, and sets the values on
// Dirichlet walls.
func (l *linear[T]) lift(dst, b algebra.Vector[T]) (*step[T], error) {
	r, err := l.read(dst, l.standing(mesh.Present), true)
	if err != nil {
		return r.step, err
	}
	g, atZero := &r.graph, r.atZero()
	return r.sets(dst, func(i int) graph.Value {
		p, v := l.unknowns[i].field.Patch(), atZero(r.values[i])
		return r.within(p.Free(), g.Sub(r.load(b[i]), v), r.within(p.Inner(), v, graph.Value{}))
	}), nil
}

// atZero returns what puts zeros in place of the inputs.
func (r *reading[T]) atZero() func(graph.Value) graph.Value {
	g := &r.graph
	return g.Substitute(func(leaf graph.Value) graph.Value {
		if r.isInput(leaf.Node) {
			return g.Round(g.Const(0))
		}
		return leaf
	})
}

func (l *linear[T]) free() error {
	err := op.Release(l.state...)
	if l.model != nil {
		err = errors.Join(err, l.model.free())
	}
	for _, u := range l.unknowns {
		err = errors.Join(err, op.Release(u.field))
	}
	return err
}
