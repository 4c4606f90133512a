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

// geometry returns that of the box if the mapping cannot be read.
func (r *reading) geometry(d *Domain) *geometry {
	if g := r.geometries[d]; g != nil {
		return g
	}
	g := &geometry{Graph: r.Graph}
	g.logical = symbolic.Build([]int{d.axes()}, func(axis int) *symbolic.Node {
		return r.Input(symbolic.Leaf{Kind: symbolic.Coordinate, Index: axis})
	})
	g.position = g.logical
	mapped := d.parent != nil && r.Err == nil
	if mapped {
		r.mappings++
		image := r.read(d.parent, d.mapping, d.names, nil)
		r.mappings--
		if len(image.Nodes) == d.axes() && len(image.Shape) < 2 {
			g.position = symbolic.Vector(image.Nodes...)
		} else {
			r.Fail("it is %v, and must be a vector of %d", image, d.axes())
		}
	}
	g.jacobian = r.Partials(g.position, d.axes())
	if mapped {
		r.Explain(fmt.Sprintf("the mapping %q", d.mapping))
	}
	g.adjugate, g.det = r.Adjugate(g.jacobian)
	if r.purpose != integrals {
		g.det = r.Add(g.det, g.spoiler(d))
	}
	g.inverse = r.Over(g.adjugate, g.det)
	r.geometries[d] = g
	return g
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

// checkStrangers refuses functions whose domains put a logical point elsewhere than the formula's does.
// It is collective.
func (r *reading) checkStrangers() error {
	if len(r.strangers) == 0 {
		return nil
	}
	d, nodes := r.domain, slices.Clone(r.here.position.Nodes)
	for _, g := range r.strangers {
		nodes = append(nodes, g.position.Nodes...)
	}
	values, err := r.valuesAt(nodes, d.lattice(volume, 1<<12).points())
	var extent, size, distance float64
	for _, at := range values {
		for i, x := range at {
			axis := i % d.axes()
			extent, size = max(extent, math.Abs(at[axis]-values[0][axis])), max(size, math.Abs(at[axis]))
			distance = max(distance, math.Abs(x-at[axis]))
		}
	}
	if distance > 1e-10*extent+noiseUnit*size {
		return badf("a named function is under another mapping, which puts the same logical point "+
			"up to %.3g away: to read it at the logical point, bind its Block with a Space of this domain", distance)
	}
	return err
}

// push returns the physical function of a space that has the given logical components.
func (g *geometry) push(s *Space, component func(i int) *symbolic.Node) symbolic.Tensor {
	logical := symbolic.Build([]int{len(s.components)}, component)
	switch s.kind {
	case Hcurl:
		return g.Dot(logical, g.inverse)
	case Hdiv:
		return g.Over(g.Dot(g.jacobian, logical), g.det)
	case L2:
		return symbolic.Scalar(g.Div(logical.Nodes[0], g.det))
	}
	return symbolic.Scalar(logical.Nodes[0])
}

// pull undoes push, for the value of a formula.
func (g *geometry) pull(kind Kind, text string, physical symbolic.Tensor) symbolic.Tensor {
	want := symbolic.Scalar(g.det)
	if kind.isVector() {
		want = g.logical
	}
	if !physical.Matches(want) {
		return g.Wrong("%q is %v, and a function of %v is %v", text, physical, kind, want)
	}
	physical.Shape = want.Shape
	switch kind {
	case Hcurl:
		return g.Dot(physical, g.jacobian)
	case Hdiv:
		return g.Dot(symbolic.Scalar(g.det), g.Dot(g.inverse, physical))
	case L2:
		return g.Dot(symbolic.Scalar(g.det), physical)
	}
	return physical
}

// volume returns the physical measure of a logical one.
func (g *geometry) volume() *symbolic.Node { return g.Call("abs", g.det) }

// thickness returns the physical one of the cells at a face, given their logical one.
func (g *geometry) thickness(f face, logical *symbolic.Node) *symbolic.Node {
	area, _ := g.surface(f)
	return g.Mul(logical, g.Div(g.volume(), area))
}

// surface is volume for a face, with its outward unit normal.
func (g *geometry) surface(f face) (area *symbolic.Node, normal symbolic.Tensor) {
	// The adjugate's rows stay finite where the mapping collapses another face.
	n := len(g.logical.Nodes)
	across := symbolic.Vector(g.adjugate.Nodes[f.axis*n:][:n]...)
	area = g.Call("sqrt", g.Inner(across, across))
	sign := g.Mul(g.Const(float64(2*f.side-1)), g.Div(g.det, g.volume()))
	return area, g.Dot(symbolic.Scalar(g.Div(sign, area)), across)
}
