package spline

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// geometry is a domain's mapping, as functions of the logical point.
type geometry struct {
	*symbolic.Graph
	logical, position, jacobian, inverse symbolic.Tensor
	det                                  *symbolic.Node
}

func (r *reading) geometry(d *Domain) (*geometry, error) {
	if g := r.geometries[d]; g != nil {
		return g, nil
	}
	n := d.axes()
	g := &geometry{Graph: &r.Graph}
	g.logical = symbolic.Build([]int{n}, func(axis int) *symbolic.Node { return r.Input(symbolic.Leaf{Kind: symbolic.Coordinate, Index: axis}) })
	if g.position = g.logical; d.parent != nil {
		image, err := r.read(d.parent, d.mapping, d.names, nil)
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
	g.inverse, g.det = r.Adjugate(g.jacobian)
	g.inverse, r.geometries[d] = r.Over(g.inverse, g.det), g
	return g, nil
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
	adjugate, _ := g.Adjugate(g.jacobian)
	n := len(g.logical.Nodes)
	across := symbolic.Vector(adjugate.Nodes[f.axis*n:][:n]...)
	area = g.Call("sqrt", g.Inner(across, across))
	sign := g.Mul(g.Const(float64(2*f.side-1)), g.Div(g.det, g.volume()))
	return area, g.Dot(symbolic.Scalar(g.Div(sign, area)), across)
}
