package spline

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/swarm"
)

// Points is scattered points of a domain that stay in their place. Each rank has its own, anywhere. They are sent once
// to the ranks whose cells hold them, and kept there on the back end. Their values come from the host and go to it.
type Points struct {
	medium *medium
	inner  *swarm.Points
}

// NewPoints takes the rank's logical coordinates: all of one point, then all of the next. It may have none.
func (d *Domain) NewPoints(coordinates []float64) (*Points, error) {
	if err := d.usable(); err != nil {
		return nil, wrap("Domain.NewPoints", err)
	}
	p, err := d.newPoints(coordinates)
	return p, wrap("Domain.NewPoints", err)
}

func (d *Domain) newPoints(coordinates []float64) (*Points, error) {
	within, err := d.confine(coordinates)
	if err := mesh.Agree(d.home().Comm(), err); err != nil {
		return nil, err
	}
	p := &Points{medium: newMedium(d)}
	if p.inner, err = swarm.NewPoints(d.home().Home(), p.medium, within); err != nil {
		return nil, err
	}
	return p, nil
}

// confine returns the points' images in the box.
func (b *box) confine(coordinates []float64) ([]float64, error) {
	n, within := b.axes(), make([]float64, len(coordinates))
	if len(coordinates)%n != 0 {
		return nil, fmt.Errorf("%d coordinates are not whole points of %d", len(coordinates), n)
	}
	for i, x := range coordinates {
		p, err := b.bases[i%n].point(x)
		if err != nil {
			return nil, fmt.Errorf("point %d, axis %d: %w", i/n, i%n, err)
		}
		within[i] = p.At
	}
	return within, nil
}

func (p *Points) usable() error {
	if p == nil || p.inner == nil {
		return errors.New("the points are nil")
	} else if p.inner.Usable() != nil {
		return fmt.Errorf("points: %w", cuda.ErrClosed)
	}
	return nil
}

// Evaluate returns a formula at the rank's points: all entries of its value at one point, then all at the next.
// It is an error if one is not finite.
func (p *Points) Evaluate(formula string, names Names) ([]float64, error) {
	if err := p.usable(); err != nil {
		return nil, wrap("Points.Evaluate", err)
	}
	values, _, err := p.evaluate(formula, names)
	return values, wrap("Points.Evaluate", err)
}

// evaluate also returns how many entries the formula has.
func (p *Points) evaluate(formula string, names Names) (_ []float64, entries int, err error) {
	d := p.medium.domain
	r := newReading(d, scattered, formula)
	nodes := r.read(d, formula, names, nil).Nodes
	if err := r.settle(nodes, "points"); err != nil {
		return nil, 0, err
	}
	values, err := p.values(r, nodes)
	if err != nil {
		return nil, 0, err
	}
	spoilt := []int{device.Flag(slices.ContainsFunc(values, func(x float64) bool { return !elem.Finite(x) }))}
	if err := mpi.Allreduce(d.home().Comm(), spoilt, spoilt, mpi.Max); err != nil {
		return nil, 0, err
	} else if spoilt[0] > 0 {
		return nil, 0, r.notFinite()
	}
	return values, len(nodes), nil
}

// values returns those of some nodes, even where they are not finite. It is collective.
func (p *Points) values(r *reading, nodes []*symbolic.Node) ([]float64, error) {
	in, err := p.inputs(r, nodes)
	if err != nil {
		return nil, err
	}
	return p.inner.Evaluate(in, nodes)
}

// at returns the nodes at the rank's own points, as [Points.values] does. It is collective.
func (r *reading) at(nodes []*symbolic.Node, coordinates []float64) ([]float64, error) {
	p, err := r.domain.newPoints(coordinates)
	if err != nil {
		return nil, err
	}
	values, err := p.values(r, nodes)
	return values, errors.Join(err, p.inner.Close())
}

// inputs returns what some nodes read. A Go function becomes the list of its values. It is collective.
func (p *Points) inputs(r *reading, nodes []*symbolic.Node) (in swarm.Inputs, err error) {
	in.Numbers, in.Sources = r.inputs.Numbers, make([]swarm.Source, len(r.inputs.Splines))
	for _, leaf := range symbolic.Leaves(nodes, symbolic.Spline) {
		in.Sources[leaf.Index] = p.medium.named(r, leaf.Index)
	}
	opaque := symbolic.Leaves(nodes, symbolic.Opaque)
	if opaque == nil {
		return in, nil
	}
	in.Lists = make([][]float64, len(r.inputs.Opaques))
	for _, i := range slices.Sorted(maps.Keys(r.lists)) {
		if in.Lists[i] = r.lists[i]; len(in.Lists[i]) != p.inner.Len() {
			err = fmt.Errorf("a list has %d values for %d points", len(in.Lists[i]), p.inner.Len())
		}
	}
	if err := mesh.Agree(r.domain.home().Comm(), err); err != nil {
		return in, err
	}
	for _, leaf := range opaque {
		if f := r.inputs.Opaques[leaf.Index]; f != nil && err == nil {
			in.Lists[leaf.Index], err = p.call(r, f)
		}
	}
	return in, err
}

// call returns a Go function at the rank's points. It is collective.
func (p *Points) call(r *reading, f func([]float64) float64) ([]float64, error) {
	positions, err := p.values(r, r.inputs.Position)
	values := make([]float64, 0, p.inner.Len())
	for x := range slices.Chunk(positions, len(r.inputs.Position)) {
		values = append(values, f(x))
	}
	return values, err
}

// Deposit sets dst to the sums of a form over all ranks' points, with each basis function of its space as v.
// With a list of weights w, "w*v" is the transpose of evaluating a scalar, and "dot(vec(wx, wy), v)" of a vector.
// The sums of fixed coefficients are zero. No bit of a sum depends on the order of the points, or on the ranks.
func (p *Points) Deposit(dst *Function, form string, names Names) error {
	return wrap("Points.Deposit", p.deposit(dst, form, names))
}

func (p *Points) deposit(dst *Function, form string, names Names) error {
	if err := errors.Join(p.usable(), dst.usable()); err != nil {
		return err
	} else if dst.Space.domain != p.medium.domain {
		return errors.New("mismatched spaces: the function and the points must be of one domain, with one mapping")
	}
	atPoints := func(s *settings) { s.purpose, s.logical, s.piecewise = scattered, true, true }
	f, err := readForm(dst.Space, nil, form, names, atPoints)
	if err != nil {
		return err
	}
	in, err := p.inputs(f.reading, weightsOf(f.regions))
	if err != nil {
		return err
	}
	var terms []symbolic.Term
	for _, t := range f.regions[0].terms {
		terms = append(terms, symbolic.Term{Leaf: t.test, Weight: t.weight})
	}
	err = p.inner.Deposit(in, p.medium.targets(dst), terms)
	if errors.Is(err, swarm.ErrNotFinite) {
		return f.notFinite()
	}
	return err
}

// Close frees the points.
func (p *Points) Close() error {
	if err := p.usable(); err != nil {
		return wrap("Points.Close", err)
	}
	return wrap("Points.Close", p.inner.Close())
}
