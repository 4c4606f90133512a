package fd

import (
	"errors"

	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
	"github.com/halogo/halogo/stencil/internal/grid/stage"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/operator/op"
	"github.com/halogo/halogo/stencil/internal/operator/rows"
)

// factors returns that of each read of one input, ghosts included, in one output.
func (r *reading[T]) factors(output, input int) rows.Entries {
	if r.primal != nil {
		return r.partials(output, input)
	}
	g, entries := graph.Sparse{Graph: &r.graph}, rows.Entries{}
	ofInput := func(n *graph.Node) bool { return n.Index == r.inputs[input] }
	for term, factor := range g.Terms(r.values[output], ofInput) {
		entries[term.At] = factor
	}
	return entries
}

// entries returns those of the block from one input to one output.
func (r *reading[T]) entries(output, input int) rows.Entries {
	g, entries := graph.Sparse{Graph: &r.graph}, r.factors(output, input)
	columns, free := *r.of.unknowns[input].field.Patch(), r.of.unknowns[output].field.Patch().Free()
	for _, w := range columns.Walls() {
		columns.Edges[w.Axis][w.Side].Kind = max(w.Kind, geom.Zero) // an unknown is not clamped
	}
	for axis, periodic := range columns.Periodic {
		if !periodic {
			entries = folded(g, entries, &columns, axis, free)
		}
	}
	var identity graph.Value
	if output == input {
		identity = g.Const(1)
	}
	diagonal := r.within(free, entries[geom.Vec{}], identity)
	for _, offset := range rows.Offsets(entries) {
		entries[offset] = r.within(free, entries[offset], graph.Value{})
	}
	if diagonal.Node != nil {
		entries[geom.Vec{}] = diagonal
	}
	return rows.Tidy(g, columns.Partition, entries)
}

// folded moves the entries of ghosts along an axis to the columns whose images they are, in a box of rows.
func folded(g graph.Sparse, given rows.Entries, columns *geom.Patch, axis int, box geom.Box) rows.Entries {
	entries, lo, hi := rows.Entries{}, box.Lo[axis], box.Hi[axis]
	add := func(offset geom.Vec, from, to int, entry graph.Value) {
		if from > lo || to < hi {
			entry = g.Either(g.Between(axis, from, to), entry, graph.Value{})
		}
		entries[offset] = g.Sum(entries[offset], entry)
	}
	for _, offset := range rows.Offsets(given) {
		first := min(max(lo, -offset[axis]), hi)
		end := max(min(hi, columns.Inner().Hi[axis]-offset[axis]), first)
		if first < end {
			add(offset, first, end, given[offset])
		}
		for _, beyond := range [][2]int{{lo, first}, {end, hi}} {
			for row := beyond[0]; row < beyond[1]; row++ {
				image := offset
				column, sign := columns.Source(axis, row+offset[axis])
				if image[axis] = column - row; sign != 0 {
					add(image, row, row+1, g.Times(g.Const(sign), given[offset]))
				}
			}
		}
	}
	return entries
}

// mirrored returns the entries of a block of the transpose.
func (r *reading[T]) mirrored(output, input int) rows.Entries {
	g, p := graph.Sparse{Graph: &r.graph}, r.grid.Geometry().Partition
	given, entries := r.entries(input, output), rows.Entries{}
	for _, offset := range rows.Offsets(given) {
		back := offset.Neg()
		entries[back] = rows.Within(g, p, back, given[offset].Shift(back))
	}
	return entries
}

// transpose returns the step that applies it to plain fields.
func (l *linear[T]) transpose(dst, src algebra.Vector[T]) (*step[T], error) {
	r, err := l.read(dst, l.standing(mesh.Present), false)
	if err != nil {
		return r.step, err
	}
	g := graph.Sparse{Graph: &r.graph}
	return r.sets(dst, func(output int) (sum graph.Value) {
		for input, x := range src {
			entries := r.mirrored(output, input)
			for _, offset := range rows.Offsets(entries) {
				sum = g.Sum(sum, g.Times(entries[offset], r.load(x).Shift(offset)))
			}
		}
		return g.Or(sum)
	}), nil
}

// block returns the rows of one.
func (o *operator[T]) block(output, input int) *rows.Rows {
	m := o.model
	r := &rows.Rows{Grid: o.grid, Single: m.graph.Single, Cells: m.places(), Usable: o.usable}
	if o.transposed {
		r.Entries = m.mirrored(output, input)
	} else {
		r.Entries = m.entries(output, input)
	}
	for n, operand := range m.operands {
		r.Arrays = append(r.Arrays, stage.Array{Memory: operand, Fallback: m.roles.Fallbacks[n]})
	}
	return r
}

// Rows implements rows.Source.
func (o *operator[T]) Rows() *rows.Rows {
	if len(o.unknowns) > 1 {
		return nil
	}
	return o.block(0, 0)
}

func (o *operator[T]) Diagonal(dst algebra.Vector[T]) (err error) {
	for i := 0; i < len(dst) && err == nil; i++ {
		if o.Reads(dst[i]) {
			return errors.New("aliased operator and output: a field of the diagonal is a " +
				"coefficient; write to another vector")
		}
		if i == len(o.diagonals) { // a solver asks at each test of its residual
			o.diagonals = append(o.diagonals, &rows.Storer{Rows: o.block(i, i), Offsets: []geom.Vec{{}}})
		}
		err = o.diagonals[i].Store(dst[i])
	}
	return err
}

func (o *operator[T]) Entries(yield func(row, column int, value T)) (err error) {
	fields, points := len(o.unknowns), op.Number(op.Space{o.grid}).Len()
	for n := 0; n < fields*fields && err == nil; n++ {
		output, input := n/fields, n%fields
		err = rows.Visit(o.block(output, input), func(row, column int, value T) {
			yield(output*points+row, input*points+column, value)
		})
	}
	return err
}
