package spline

import (
	"errors"
	"fmt"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
	"github.com/halogo/halogo/stencil/internal/operator/sample"
)

// Points is scattered points of a domain, such as particles. Each rank has its own, anywhere. They are sent once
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
	r, arrived, err := newRoute(d.box, coordinates)
	if err != nil {
		return nil, wrap("Domain.NewPoints", err)
	}
	p := &Points{domain: d, route: r}
	p.cloud, err = sample.NewCloud(d.home(), arrived, r.cells.Size(), r.starts)
	if err := d.home().Home().Adopt(p, err); err != nil {
		return nil, wrap("Domain.NewPoints", err)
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
	r := newReading()
	r.lists, r.pointwise = true, true
	value, err := r.read(p.domain, formula, names, nil)
	if err := r.settle(p.domain, err, value.Nodes, "points"); err != nil {
		return nil, wrap("Points.Evaluate", err)
	}
	values, err := p.evaluate(r, value.Nodes, formula)
	return values, wrap("Points.Evaluate", err)
}

// evaluate demands finite values if the nodes have a text.
func (p *Points) evaluate(r *reading, nodes []*symbolic.Node, text string) ([]float64, error) {
	if err := p.sendLists(r); err != nil {
		return nil, err
	}
	w := sample.NewWork(p.domain.home())
	planes := w.At(p.cloud, &r.inputs, nodes)
	if err := finish(w, text); err != nil {
		return nil, err
	}
	return p.route.back(planes, len(nodes))
}

// sendLists replaces the values that the user has bound with those at the cloud's points.
func (p *Points) sendLists(r *reading) (err error) {
	for i, o := range r.inputs.Opaques {
		if o.Func != nil {
			continue
		} else if len(o.Values) != len(p.route.homes) {
			err = fmt.Errorf("a list has %d values for %d points", len(o.Values), len(p.route.homes))
		}
		if err = agree(p.domain.home().Comm(), err); err == nil {
			r.inputs.Opaques[i].Values, err = p.route.forth(o.Values)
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
	r := newReading()
	r.lists, r.pointwise = true, true
	terms, err := r.pointTerms(dst.Space, form, names)
	var weights []*symbolic.Node
	var leaves []symbolic.Leaf
	for _, t := range terms {
		weights, leaves = append(weights, t.Weight), append(leaves, t.Leaf)
	}
	if err = r.settle(p.domain, err, weights, leaves); err == nil {
		err = p.sendLists(r)
	}
	if err != nil {
		return wrap("Points.Deposit", err)
	}
	return wrap("Points.Deposit", dst.replace(func(fresh *Function) error {
		var deposits []sample.Deposit
		for _, t := range terms {
			c := dst.Space.components[t.Leaf.Index]
			deposits = append(deposits, sample.Deposit{To: c.spline(fresh.Block[t.Leaf.Index]), Order: t.Leaf.Order, Weight: t.Weight, Cells: p.route.cellsOf(c)})
		}
		w := sample.NewWork(p.domain.home())
		w.Deposit(p.cloud, &r.inputs, deposits)
		return finish(w, form)
	}))
}

func (r *reading) pointTerms(s *Space, text string, names Names) ([]symbolic.Term, error) {
	v, err := r.argument(s, symbolic.Test)
	if err != nil {
		return nil, err
	}
	value, err := r.read(s.domain, text, names, map[string]symbolic.Tensor{"v": v})
	if err != nil {
		return nil, err
	}
	terms, linear := r.Terms(value.Nodes[0], symbolic.Test)
	if len(value.Nodes) != 1 || !linear {
		return nil, fmt.Errorf("%q must be a scalar that is linear in the test function: each term must have v once", text)
	}
	return terms, nil
}

// Close frees the points.
func (p *Points) Close() error {
	if err := p.usable(); err != nil {
		return wrap("Points.Close", err)
	}
	p.closed = true
	return wrap("Points.Close", errors.Join(p.domain.home().Home().Disown(p), p.cloud.Free()))
}
