package algebra

import (
	"math"
	"slices"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

const (
	tilePoints = 1 << 14 // that one worker takes. Tiles do not depend on the workers, and so neither do sums.
	rowPoints  = 512     // that an expression is evaluated on at once, within the first cache
)

func (c *call[T]) onCPU() error {
	s := newScalars(c.pass, c.cells)
	if c.pass.guard != nil && s.value(c.pass.guard) != 0 {
		return nil
	}
	s.sums = c.pass.empty(make([]sum, len(c.pass.sums)))
	for part := range c.parts {
		if err := c.partOnCPU(s, part); err != nil {
			return err
		}
	}
	if comm := c.work.grid.Comm(); comm.Size() > 1 && len(s.sums) > 0 {
		all := make([]sum, comm.Size()*len(s.sums))
		if err := mpi.Allgather(comm, all, s.sums); err != nil {
			return err
		}
		c.pass.empty(s.sums)
		c.merge(s.sums, all)
	}
	s.run(c.pass.tail)
	return nil
}

// empty resets the pass's accumulators.
func (p *Pass) empty(sums []sum) []sum {
	for i, n := range p.sums {
		if sums[i] = (sum{}); n.isMaximum() {
			sums[i].plain = math.Inf(-1)
		}
	}
	return sums
}

// merge adds sets of accumulators to the totals, in order.
func (c *call[T]) merge(totals, sets []sum) {
	for i, s := range sets {
		if k := i % len(totals); c.pass.sums[k].isMaximum() {
			totals[k].raise(s.plain)
		} else {
			totals[k].merge(s)
		}
	}
}

func (c *call[T]) partOnCPU(s *scalars, part int) error {
	g, arrays, err := c.arrays(part)
	if err != nil {
		return err
	}
	tiles := slices.Collect(geom.Box{Hi: g.Owned().Size()}.Chunks(tilePoints))
	sums := make([]sum, len(tiles)*len(s.sums))
	workers := make([]rows[T], g.Share().Workers)
	g.Share().Each(len(tiles), func(worker, tile int) {
		r := &workers[worker]
		if r.vectors == nil {
			*r = rows[T]{scalars: s, exact: c.exact, vectors: make([][]T, len(arrays)), constants: map[*node][]T{}}
		}
		var mine [maxSums]sum // apart from the other workers' cache lines
		c.pass.empty(mine[:])
		for row := range tiles[tile].Tiles(geom.Vec{1, 1, rowPoints}) {
			r.n = row.Size()[2]
			for p, v := range c.vectors {
				if v != nil {
					r.vectors[p] = arrays[p].Host[v[part].Layout().Index(row.Lo):][:r.n]
				}
			}
			r.run(c.pass.body, mine[:])
		}
		copy(sums[tile*len(s.sums):], mine[:len(s.sums)])
	})
	c.merge(s.sums, sums)
	return nil
}

// rows evaluates a body on one row of each vector.
type rows[T mesh.Number] struct {
	scalars   *scalars
	exact     bool
	n         int
	vectors   [][]T         // by parameter
	constants map[*node][]T // a row of each scalar operand
	scratch   [][]T         // by depth in the tree
	terms     [2][rowPoints]float64
}

func (r *rows[T]) run(body []statement, sums []sum) {
	for _, s := range body {
		value := s.values[0]
		if s.kind == "sum" {
			r.sum(value, sums[value.index:])
		} else if dst := r.vectors[s.targets[0].index]; value.vector && value.op != vector {
			r.operate(dst, value, 0)
		} else {
			copy(dst, r.row(value, 0))
		}
	}
}

func (r *rows[T]) row(n *node, depth int) []T {
	switch {
	case n.op == vector:
		return r.vectors[n.index]
	case !n.vector:
		if r.constants[n] == nil {
			r.constants[n] = slices.Repeat([]T{elem.From[T](r.scalars.value(n))}, rowPoints)
		}
		return r.constants[n][:r.n]
	}
	for len(r.scratch) <= depth {
		r.scratch = append(r.scratch, make([]T, rowPoints))
	}
	dst := r.scratch[depth][:r.n]
	r.operate(dst, n, depth)
	return dst
}

func (r *rows[T]) operate(dst []T, n *node, depth int) {
	a := r.row(n.args[0], depth)[:len(dst)]
	b := a
	if len(n.args) > 1 {
		b = r.row(n.args[1], depth+1)[:len(dst)]
	}
	switch n.op {
	case "+":
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case "-":
		for i := range dst {
			dst[i] = a[i] - b[i]
		}
	case "*":
		for i := range dst {
			dst[i] = a[i] * b[i]
		}
	case "/":
		for i := range dst {
			dst[i] = a[i] / b[i]
		}
	case "negate":
		for i := range dst {
			dst[i] = -a[i]
		}
	default:
		for i := range dst {
			dst[i] = elem.Conj(a[i])
		}
	}
}

func (r *rows[T]) sum(n *node, sums []sum) {
	a := r.row(n.args[0], 0)
	b, scale := a, 1.0
	if n.op == "dot" {
		b = r.row(n.args[1], 1)
	} else if len(n.args) > 1 {
		scale = real(r.scalars.value(n.args[1]))
	}
	re, im := r.terms[0][:r.n], r.terms[1][:0]
	switch a := any(a).(type) {
	case []float32:
		realTerms(n.op, re, a, any(b).([]float32), scale)
	case []float64:
		realTerms(n.op, re, a, any(b).([]float64), scale)
	case []complex128:
		if n.op == "dot" {
			im = im[:r.n]
		}
		complexTerms(n.op, re, im, a, any(b).([]complex128), scale)
	}
	for part, terms := range [][]float64{re, im} {
		r.add(sums[part:], n.isMaximum(), terms)
	}
}

func (r *rows[T]) add(to []sum, maximum bool, terms []float64) {
	switch {
	case len(terms) == 0:
	case maximum:
		for _, x := range terms {
			to[0].raise(x)
		}
	case r.exact:
		for _, x := range terms {
			to[0].addExactly(x)
		}
	default:
		total := 0.0
		for _, x := range terms {
			total += x
		}
		to[0].plain += total
	}
}

// realTerms and complexTerms round exactly as csrc/kernels/sums.h does, which reproducible sums rely on.
func realTerms[R mesh.Real](op string, terms []float64, a, b []R, scale float64) {
	if op == "dot" || op == "squares" {
		for i := range terms {
			terms[i] = float64(a[i]) * scale * (float64(b[i]) * scale)
		}
		return
	}
	signed := op == "total" || op == "largest"
	for i := range terms {
		if terms[i] = float64(a[i]); !signed {
			terms[i] = math.Abs(terms[i])
		}
	}
}

func complexTerms(op string, re, im []float64, a, b []complex128, scale float64) {
	for i := range re {
		if op != "dot" && op != "squares" {
			re[i] = modulus(a[i])
			continue
		}
		ar, ai, br, bi := real(a[i])*scale, imag(a[i])*scale, real(b[i])*scale, imag(b[i])*scale
		if re[i] = float64(ar*br) + float64(ai*bi); op == "dot" {
			im[i] = float64(ar*bi) - float64(ai*br)
		}
	}
}
