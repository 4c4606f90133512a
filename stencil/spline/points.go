package spline

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Points is scattered points of a domain that stay in their place. Each rank has its own, anywhere. They are sent once
// to the ranks whose functions they meet, and kept there on the back end. Their values come from the host and go to it.
type Points struct {
	domain *Domain
	route  *route
	cloud  *sample.Cloud
	closed bool
}

// NewPoints takes the rank's logical coordinates: all of one point, then all of the next. It may have none.
func (d *Domain) NewPoints(coordinates []float64) (*Points, error) {
	if err := d.usable(); err != nil {
		return nil, wrap("Domain.NewPoints", err)
	}
	p, err := d.newPoints(coordinates, true)
	return p, wrap("Domain.NewPoints", err)
}

// newPoints spares points that take no deposit a table as long as the cells.
func (d *Domain) newPoints(coordinates []float64, deposits bool) (*Points, error) {
	r, arrived, err := newRoute(d.box, coordinates, deposits)
	if err != nil {
		return nil, err
	}
	p := &Points{domain: d, route: r}
	p.cloud, err = sample.NewCloud(d.home(), arrived, r.cells.Size(), r.starts)
	if err := d.home().Home().Adopt(p, err); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Points) usable() error {
	if p == nil || p.domain == nil {
		return errors.New("the points are nil")
	} else if p.closed {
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
	r := newReading(p.domain, scattered, formula)
	nodes := r.read(p.domain, formula, names, nil).Nodes
	if err := r.settle(nodes, "points"); err != nil {
		return nil, wrap("Points.Evaluate", err)
	}
	values, err := p.evaluate(r, nodes, r.notFinite())
	return values, wrap("Points.Evaluate", err)
}

// evaluate takes values that are not finite if notFinite is nil.
func (p *Points) evaluate(r *reading, nodes []*symbolic.Node, notFinite error) ([]float64, error) {
	if err := p.sendLists(r); err != nil {
		return nil, err
	}
	var planes []float64
	err := sample.Run(p.domain.home(), notFinite, func(w *sample.Work) { planes = w.At(p.cloud, &r.inputs, nodes) })
	if err != nil {
		return nil, err
	}
	return p.route.carry(planes, len(nodes), p.route.inCloud, p.route.given)
}

// sendLists replaces the values that the user has bound with those at the cloud's points.
func (p *Points) sendLists(r *reading) (err error) {
	for i, o := range r.inputs.Opaques {
		if o.Func != nil {
			continue
		} else if len(o.Values) != p.route.given.points {
			err = fmt.Errorf("a list has %d values for %d points", len(o.Values), p.route.given.points)
		}
		if err = mesh.Agree(p.domain.home().Comm(), err); err == nil {
			r.inputs.Opaques[i].Values, err = p.route.carry(o.Values, 1, p.route.given, p.route.inCloud)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Deposit sets dst to the sums of a form over all ranks' points, with each basis function of its space as v.
// With a list of weights w, "w*v" is the transpose of evaluating a scalar, and "dot(vec(wx, wy), v)" of a vector.
// The sums of fixed coefficients are zero. Each has a fixed order: by cell, then by rank, then as the points were given.
func (p *Points) Deposit(dst *Function, form string, names Names) error {
	if err := errors.Join(p.usable(), dst.usable()); err != nil {
		return wrap("Points.Deposit", err)
	} else if dst.Space.domain != p.domain {
		return errors.New("spline.Points.Deposit: mismatched spaces: the function and the points must be of one domain, with one mapping")
	}
	atPoints := func(s *settings) { s.purpose, s.logical, s.piecewise = scattered, true, true }
	f, err := readForm(dst.Space, nil, form, names, atPoints)
	if err == nil {
		err = p.sendLists(f.reading)
	}
	if err != nil {
		return wrap("Points.Deposit", err)
	}
	return wrap("Points.Deposit", dst.replace(func(fresh *Function) error {
		var deposits []sample.Deposit
		for _, t := range f.regions[0].terms {
			c := dst.Space.components[t.test.Index]
			deposits = append(deposits, sample.Deposit{To: c.spline(fresh.Block[t.test.Index]),
				Order: t.test.Order, Weight: t.weight, Cells: p.route.cellsOf(c)})
		}
		return f.run(func(w *sample.Work) { w.Deposit(p.cloud, &f.inputs, deposits) })
	}))
}

// Close frees the points.
func (p *Points) Close() error {
	if err := p.usable(); err != nil {
		return wrap("Points.Close", err)
	}
	p.closed = true
	return wrap("Points.Close", errors.Join(p.domain.home().Home().Disown(p), p.cloud.Free()))
}
