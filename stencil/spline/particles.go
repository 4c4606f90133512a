package spline

import (
	"errors"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/swarm"
	"github.com/halogo/halogo/stencil/internal/table"
	"github.com/halogo/halogo/stencil/particle"
)

// NewParticles returns a set without particles, which live in the domain's box. They read its functions, and deposit on them.
func (d *Domain) NewParticles(options ...particle.Option) (*particle.Set, error) {
	if err := d.usable(); err != nil {
		return nil, wrap("Domain.NewParticles", err)
	}
	settings, err := swarm.Settle(options)
	if settings.Degree != nil || settings.HalfCell != nil {
		err = errors.New("the options Degree and HalfCell are for grids: on a domain, the splines give a particle its shape")
	}
	if err := mesh.Agree(d.home().Comm(), err); err != nil {
		return nil, wrap("Domain.NewParticles", err)
	}
	set, err := swarm.New(d.home().Home(), newMedium(d), settings)
	return (*particle.Set)(set), wrap("Domain.NewParticles", err)
}

// medium is a domain as particles see it.
type medium struct {
	domain *Domain
	shapes map[shapeKey]*swarm.Shape
}

func newMedium(d *Domain) *medium { return &medium{d, map[shapeKey]*swarm.Shape{}} }

// shapeKey is a basis whose functions at each end are left out.
type shapeKey struct {
	*Basis
	fixed [2]int
}

func (*medium) Kind() string { return table.OnDomain }

// Axes gives a rank the cells around its functions of L2.
func (m *medium) Axes() (axes []swarm.Axis) {
	cuts := m.domain.home().Geometry().Explicit()
	for axis, wide := range geom.Axes(m.domain.axes()) {
		b := m.domain.bases[axis]
		a := swarm.Axis{Breaks: b.breaks, Periodic: b.Periodic(), Starts: []int{0}}
		for _, first := range cuts.Starts[wide][1 : len(cuts.Starts[wide])-1] {
			a.Starts = append(a.Starts, max(0, min(b.derived.breakOf[first+b.derived.Degree()/2], b.cells())))
		}
		a.Starts = append(a.Starts, b.cells())
		axes = append(axes, a)
	}
	return axes
}

func (m *medium) shape(key shapeKey) *swarm.Shape {
	if m.shapes[key] != nil {
		return m.shapes[key]
	}
	s, b, degree := &swarm.Shape{Breaks: key.breaks}, &key.core, key.Degree()
	for cell := range key.cells() {
		span := b.Span(key.breaks[cell])
		functions := swarm.BSplines(b.Knots, degree, span, key.breaks[cell], key.breaks[cell+1])
		for j, function := range functions {
			if i := span - degree + j; !key.Periodic() && (i < key.fixed[0] || i >= key.Len()-key.fixed[1]) {
				clear(function)
			} else if b.Unit {
				floats.Scale(float64(degree+1)/(b.Knots[span+1+j]-b.Knots[i]), function)
			}
		}
		s.First, s.Pieces = append(s.First, span-degree), append(s.Pieces, functions)
	}
	m.shapes[key] = s
	return s
}

func (m *medium) source(c *component, f *mesh.Field[float64], fixed [3][2]int) swarm.Source {
	source := swarm.Source{Field: f}
	for axis, b := range c.bases {
		source.Shapes[axis] = m.shape(shapeKey{b, fixed[axis]})
	}
	return source
}

// targets returns the components of a function, as a deposit sets them.
func (m *medium) targets(f *Function) (sources []swarm.Source) {
	for i, c := range f.Space.components {
		sources = append(sources, m.source(c, (*mesh.Field[float64])(f.Block[i]), c.fixed))
	}
	return sources
}

// named returns a spline among the inputs of a reading.
func (m *medium) named(r *reading, index int) swarm.Source {
	return m.source(r.named[index].component, r.inputs.Splines[index].Coefficients, [3][2]int{})
}

func (m *medium) Read(text string) swarm.Reading {
	return &particleReading{m, newReading(m.domain, pointwise, text)}
}

// particleReading is that of a text for particles.
type particleReading struct {
	medium *medium
	*reading
}

func (r *particleReading) Geometry() swarm.Geometry {
	g := r.here
	return swarm.Geometry{Graph: g.Graph, Logical: g.logical, Position: g.position, Jacobian: g.jacobian, Inverse: g.inverse, Normals: g.adjugate}
}

func (r *particleReading) Bind(value any) symbolic.Tensor {
	return r.newScope(r.domain, nil, nil).bind(value)
}

func (r *particleReading) Argument(vector any, role symbolic.Kind) (symbolic.Tensor, []swarm.Source) {
	f, is := vector.(*Function)
	if !is {
		return r.Wrong("particles on a domain deposit on a *spline.Function, not on a %T", vector), nil
	} else if err := f.usable(); err != nil {
		return r.Wrong("%w", err), nil
	} else if f.Space.domain != r.domain {
		return r.Wrong("mismatched spaces: the function and the particles must be of one domain, with one mapping"), nil
	}
	leaf := func(i int) *symbolic.Node { return r.Input(symbolic.Leaf{Kind: role, Index: i}) }
	return r.here.push(f.Space, leaf), r.medium.targets(f)
}

func (r *particleReading) Inputs() (numbers []float64, sources []swarm.Source) {
	for i := range r.inputs.Splines {
		sources = append(sources, r.medium.named(r.reading, i))
	}
	return slices.Clone(r.inputs.Numbers), sources
}

func (r *particleReading) Settle(description string) error { return r.settle(nil, description) }
