package spline

import (
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// geometry is a domain's mapping, as functions of the logical point.
type geometry struct {
	*symbolic.Graph
	logical, position, jacobian, adjugate, inverse symbolic.Tensor
	det                                            *symbolic.Node
}

func (r *reading) geometry(d *Domain) (*geometry, error) {
	if g := r.geometries[d]; g != nil {
		return g, nil
	}
	n := d.axes()
	g := &geometry{Graph: &r.Graph}
	g.logical = symbolic.Build([]int{n}, func(axis int) *symbolic.Node { return r.Input(symbolic.Leaf{Kind: symbolic.Coordinate, Index: axis}) })
	if g.position = g.logical; d.parent != nil {
		r.mappings++
		image, err := r.read(d.parent, d.mapping, d.names, nil)
		r.mappings--
		if err != nil {
			return nil, fmt.Errorf("the mapping: %w", err)
		} else if len(image.Nodes) != n || len(image.Shape) > 1 {
			return nil, fmt.Errorf("the mapping %q is %v, and must be a vector of %d", d.mapping, image, n)
		}
		g.position = symbolic.Vector(image.Nodes...)
	}
	if g.jacobian = r.Partials(g.position, n); r.Err != nil {
		return nil, fmt.Errorf("the mapping %q: %w", d.mapping, r.Err)
	}
	g.adjugate, g.det = r.Adjugate(g.jacobian)
	if r.pointwise {
		g.det = r.Add(g.det, g.spoiler(d))
	}
	g.inverse, r.geometries[d] = r.Over(g.adjugate, g.det), g
	return g, nil
}

// spoiler is NaN within rounding of a zero of the determinant, where a quotient by that is finite and yet has no right
// digit. Elsewhere it is zero.
func (g *geometry) spoiler(d *Domain) *symbolic.Node {
	reach := g.Const(0)
	for axis, b := range d.bases {
		reach = g.Add(reach, g.Mul(g.Const(16*b.rounding()), g.Call("abs", g.Partial(g.det, axis))))
	}
	if symbolic.Vanishes(reach) {
		return reach
	}
	return g.Call("where", g.Call("max", g.Sub(g.volume(), reach), g.Const(0)), g.Const(0), g.Const(math.NaN()))
}

// checkStrangers refuses functions whose domains put a logical point elsewhere than d does. It is collective.
func (r *reading) checkStrangers(d *Domain) error {
	if len(r.strangers) == 0 {
		return nil
	}
	nodes := slices.Clone(r.geometries[d].position.Nodes)
	for _, g := range r.strangers {
		nodes = append(nodes, g.position.Nodes...)
	}
	values, err := r.valuesAt(d, nodes, d.lattice(nil, 1<<12).points())
	var extent, size, distance float64
	for _, at := range values {
		for i, x := range at {
			axis := i % d.axes()
			extent, size = max(extent, math.Abs(at[axis]-values[0][axis])), max(size, math.Abs(at[axis]))
			distance = max(distance, math.Abs(x-at[axis]))
		}
	}
	if distance > 1e-10*extent+noiseUnit*size {
		return badFormula{fmt.Errorf("a named function is under another mapping, which puts the same logical point "+
			"up to %.3g away: to read it at the logical point, bind its Block with a Space of this domain", distance)}
	}
	return err
}

// push returns the physical function that has the given logical components.
func (g *geometry) push(kind Kind, logical []*symbolic.Node) symbolic.Tensor {
	switch kind {
	case Hcurl:
		return g.Dot(symbolic.Vector(logical...), g.inverse)
	case Hdiv:
		return g.Over(g.Dot(g.jacobian, symbolic.Vector(logical...)), g.det)
	case L2:
		return symbolic.Scalar(g.Div(logical[0], g.det))
	}
	return symbolic.Scalar(logical[0])
}

// pull undoes push.
func (g *geometry) pull(kind Kind, physical symbolic.Tensor) ([]*symbolic.Node, error) {
	want := symbolic.Scalar(g.det)
	if kind.isVector() {
		want = g.logical
	}
	if !slices.Equal(physical.Shape, want.Shape) && len(physical.Nodes)+len(want.Nodes) > 2 {
		return nil, fmt.Errorf("is %v, and a function of %v is %v", physical, kind, want)
	}
	switch physical.Shape = want.Shape; kind {
	case Hcurl:
		physical = g.Dot(physical, g.jacobian)
	case Hdiv:
		physical = g.Dot(symbolic.Scalar(g.det), g.Dot(g.inverse, physical))
	case L2:
		physical = g.Dot(symbolic.Scalar(g.det), physical)
	}
	return physical.Nodes, nil
}

// volume returns the physical measure of a logical one.
func (g *geometry) volume() *symbolic.Node { return g.Call("abs", g.det) }

// surface is volume for a face, with its outward unit normal.
func (g *geometry) surface(f face) (area *symbolic.Node, normal symbolic.Tensor) {
	// The adjugate's rows stay finite where the mapping collapses another face.
	n := len(g.logical.Nodes)
	across := symbolic.Vector(g.adjugate.Nodes[f.axis*n:][:n]...)
	area = g.Call("sqrt", g.Inner(across, across))
	sign := g.Mul(g.Const(float64(2*f.side-1)), g.Div(g.det, g.volume()))
	return area, g.Dot(symbolic.Scalar(g.Div(sign, area)), across)
}
