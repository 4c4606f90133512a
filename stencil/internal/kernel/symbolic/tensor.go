package symbolic

import (
	"fmt"
	"slices"
)

// Tensor is a scalar, a vector, a matrix or more, in row-major order.
type Tensor struct {
	Shape []int
	Nodes []*Node
}

// Scalar returns a tensor without indices.
func Scalar(n *Node) Tensor { return Tensor{Nodes: []*Node{n}} }

// Vector returns a tensor with one index.
func Vector(nodes ...*Node) Tensor { return Tensor{[]int{len(nodes)}, nodes} }

// Build returns the tensor with the given entry at each place of the row-major order.
func Build(shape []int, entry func(place int) *Node) Tensor {
	t, n := Tensor{Shape: shape}, 1
	for _, extent := range shape {
		n *= extent
	}
	for place := range n {
		t.Nodes = append(t.Nodes, entry(place))
	}
	return t
}

// String describes the shape.
func (t Tensor) String() string {
	switch len(t.Shape) {
	case 0:
		return "a scalar"
	case 1:
		return fmt.Sprint("a vector of ", t.Shape[0])
	case 2:
		return fmt.Sprintf("a matrix of %d by %d", t.Shape[0], t.Shape[1])
	}
	return fmt.Sprint("a tensor of ", t.Shape)
}

// Matches reports whether both have one shape, or else one entry, as a gradient on one axis has.
func (t Tensor) Matches(o Tensor) bool {
	return slices.Equal(t.Shape, o.Shape) || len(t.Nodes)+len(o.Nodes) == 2
}

// Map returns the tensor of f's results.
func (t Tensor) Map(f func(*Node) *Node) Tensor {
	return Build(t.Shape, func(i int) *Node { return f(t.Nodes[i]) })
}

// Wrong is Fail for a tensor.
func (g *Graph) Wrong(format string, args ...any) Tensor { return Scalar(g.Fail(format, args...)) }

func (g *Graph) sum(n int, term func(int) *Node) *Node {
	total := g.Const(0)
	for i := range n {
		total = g.Add(total, term(i))
	}
	return total
}

func (g *Graph) add(a, b Tensor) Tensor {
	if !a.Matches(b) {
		return g.Wrong("%v and %v do not add", a, b)
	}
	return Build(a.Shape, func(i int) *Node { return g.Add(a.Nodes[i], b.Nodes[i]) })
}

func (g *Graph) mul(a, b Tensor) Tensor {
	if len(a.Nodes) > 1 {
		a, b = b, a
	}
	if len(a.Nodes) > 1 {
		return g.Wrong("* multiplies by a scalar: for %v and %v, use dot, inner or cross", b, a)
	} else if len(b.Nodes) == 1 && len(a.Shape) > len(b.Shape) {
		a, b = b, a
	}
	return b.Map(func(n *Node) *Node { return g.Mul(a.Nodes[0], n) })
}

// Over returns t/n.
func (g *Graph) Over(t Tensor, n *Node) Tensor {
	return t.Map(func(entry *Node) *Node { return g.Div(entry, n) })
}

// Dot sums over the last index of a and the first of b. With a scalar, it multiplies.
func (g *Graph) Dot(a, b Tensor) Tensor {
	if len(a.Shape) == 0 || len(b.Shape) == 0 {
		return g.mul(a, b)
	}
	n := b.Shape[0]
	if a.Shape[len(a.Shape)-1] != n {
		return g.Wrong("%v and %v have no dot product", a, b)
	}
	columns := len(b.Nodes) / n
	return Build(slices.Concat(a.Shape[:len(a.Shape)-1], b.Shape[1:]), func(i int) *Node {
		return g.sum(n, func(k int) *Node { return g.Mul(a.Nodes[i/columns*n+k], b.Nodes[k*columns+i%columns]) })
	})
}

// Inner sums the products of all entries.
func (g *Graph) Inner(a, b Tensor) *Node {
	if !a.Matches(b) {
		return g.Fail("%v and %v have no inner product", a, b)
	}
	return g.sum(len(a.Nodes), func(i int) *Node { return g.Mul(a.Nodes[i], b.Nodes[i]) })
}

// crossed returns the cross product, given the product of entries i and j. That of vectors of 2 is a scalar.
func (g *Graph) crossed(n int, product func(i, j int) *Node) Tensor {
	part := func(k int) *Node { return g.Sub(product((k+1)%3, (k+2)%3), product((k+2)%3, (k+1)%3)) }
	if n == 2 {
		return Scalar(part(2))
	}
	return Build([]int{3}, part)
}

// Cross returns that product of two vectors of 2 or 3.
func (g *Graph) Cross(a, b Tensor) Tensor {
	n := len(a.Nodes)
	if len(a.Shape) != 1 || !slices.Equal(a.Shape, b.Shape) || n != 2 && n != 3 {
		return g.Wrong("%v and %v have no cross product", a, b)
	}
	return g.crossed(n, func(i, j int) *Node { return g.Mul(a.Nodes[i], b.Nodes[j]) })
}

// Transpose swaps a matrix's indices.
func (g *Graph) Transpose(m Tensor) Tensor {
	if len(m.Shape) != 2 {
		return g.Wrong("%v has no transpose", m)
	}
	rows, columns := m.Shape[0], m.Shape[1]
	return Build([]int{columns, rows}, func(i int) *Node { return m.Nodes[i%rows*columns+i/rows] })
}

// Adjugate returns the determinant of a matrix, and its inverse times that.
func (g *Graph) Adjugate(m Tensor) (adjugate Tensor, det *Node) {
	if len(m.Shape) != 2 || m.Shape[0] != m.Shape[1] || m.Shape[0] > 3 {
		return g.Wrong("det and inv take a square matrix of up to 3 rows, not %v", m), g.Const(1)
	}
	n := m.Shape[0]
	at := func(i, j int) *Node { // of the matrix within the identity of 3 rows
		switch i, j = i%3, j%3; {
		case i < n && j < n:
			return m.Nodes[i*n+j]
		case i == j:
			return g.Const(1)
		}
		return g.Const(0)
	}
	adjugate = Build(m.Shape, func(place int) *Node {
		j, i := place/n, place%n
		return g.Sub(g.Mul(at(i+1, j+1), at(i+2, j+2)), g.Mul(at(i+1, j+2), at(i+2, j+1)))
	})
	return adjugate, g.sum(n, func(k int) *Node { return g.Mul(m.Nodes[k], adjugate.Nodes[k*n]) })
}

// Partials appends an index to t, for the logical axis along which it is differentiated.
func (g *Graph) Partials(t Tensor, axes int) Tensor {
	return Build(append(slices.Clone(t.Shape), axes), func(i int) *Node {
		n, axis := t.Nodes[i/axes], i%axes
		if g.marks != nil {
			return g.Add(g.Partial(n, axis), g.marks(axis))
		}
		return g.Partial(n, axis)
	})
}

// Stack returns the tensor whose first index runs over some parts.
func (g *Graph) Stack(parts []Tensor) Tensor {
	const mostEntries = 1 << 10
	t := Tensor{Shape: append([]int{len(parts)}, parts[0].Shape...)}
	for _, p := range parts {
		if !slices.Equal(p.Shape, parts[0].Shape) {
			return g.Wrong("vec has both %v and %v", parts[0], p)
		}
		if t.Nodes = append(t.Nodes, p.Nodes...); len(t.Nodes) > mostEntries {
			return g.Wrong("vec has over %d entries", mostEntries)
		}
	}
	return t
}
