package swarm

import (
	"go/token"
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// This file finds a particle's cell and basis functions. All that differs between ranks lies in tables, but for the
// strides of fields, so ranks mostly share their kernels.

// entry returns that of a table. Equal tables are one, so that what is read from them is shared.
func (t *site) entry(values []float64, index value, offset int) value {
	same := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
	i := slices.IndexFunc(t.placed, func(p span) bool { return slices.EqualFunc(t.tables[p.first:][:p.count], values, same) })
	if i < 0 {
		i, t.placed = len(t.placed), append(t.placed, span{len(t.tables), len(values)})
		t.tables = append(t.tables, values...)
	}
	return t.Entry(tablesBuffer, index, t.placed[i].first+offset)
}

// parameter returns a number that may differ between ranks.
func (t *site) parameter(n int) value { return t.entry([]float64{float64(n)}, t.Const(0), 0) }

// byPiece returns one of some numbers. It is a constant if they differ by no more than a tolerance, and has no node if that is 0.
func (t *site) byPiece(values []float64, piece value, tolerance float64) value {
	lo, hi := slices.Min(values), slices.Max(values)
	switch {
	case hi-lo > tolerance:
		return t.entry(values, piece, 0)
	case max(-lo, hi) <= tolerance:
		return value{}
	}
	return t.Const(values[0])
}

// search returns the piece that holds x, or the nearest.
func (t *site) search(breaks []float64, x value) value {
	n := len(breaks) - 1
	// No comparison with a NaN holds, so the search stays within the pieces.
	inner := slices.Repeat([]float64{math.NaN()}, 1<<bits.Len(uint(n)))
	copy(inner[1:], breaks[1:n])
	density := float64(n) / (breaks[n] - breaks[0])
	even := true
	for i, at := range breaks {
		even = even && math.Abs((at-breaks[0])*density-float64(i)) < 0.75
	}
	if even { // the guess is then off by one at most
		guess := t.clamp(t.apply("floor", t.Mul(t.Sub(x, t.Const(breaks[0])), t.Const(density))), 0, float64(n-1))
		above, below := t.is(x, token.GEQ, t.entry(inner, guess, 1)), t.is(x, token.LSS, t.entry(inner, guess, 0))
		return t.Add(guess, t.Sub(above, below))
	}
	piece := t.Const(0)
	for step := len(inner) / 2; step > 0; step /= 2 {
		piece = t.where(t.is(x, token.GEQ, t.entry(inner, piece, step)), t.Add(piece, t.Const(float64(step))), piece)
	}
	return piece
}

func (t *site) piece(s *Shape, axis int) value { return t.search(s.Breaks, t.columns[axis]) }

// functions returns a derivative of those that are not zero at the particle. One that vanishes has no node.
func (t *site) functions(s *Shape, axis, order int) []value {
	values, degree := make([]value, s.width()), s.degree()-order
	if degree < 0 {
		return values
	}
	piece, x, inverses := t.piece(s, axis), t.columns[axis], make([]float64, len(s.First))
	for i := range inverses {
		inverses[i] = 1 / (s.Breaks[i+1] - s.Breaks[i])
	}
	inverse := t.entry(inverses, piece, 0)
	rising := t.powers(t.Mul(t.Sub(x, t.entry(s.Breaks, piece, 0)), inverse), degree)
	falling := t.powers(t.Mul(t.Sub(t.entry(s.Breaks, piece, 1), x), inverse), degree)
	// Pieces that differ only by the rounding of their breaks have one polynomial, which needs no table.
	tolerance := 0.0
	if !t.call.set.literal {
		tolerance = s.rounding() * slices.Min(s.bounds(order))
	}
	for function := range values {
		factors := s.factors(function, order)
		for m := range degree + 1 {
			binomial, column := float64(combin.Binomial(degree, m)), make([]float64, len(factors))
			for i, c := range factors {
				column[i] = binomial * c[m]
			}
			monomial := t.Times(rising[m], falling[degree-m])
			values[function] = t.Sum(values[function], t.Times(t.byPiece(column, piece, binomial*tolerance), monomial))
		}
	}
	return values
}

func (t *site) powers(x value, highest int) []value {
	powers := []value{t.Const(1)}
	for n := range highest {
		powers = append(powers, t.Times(powers[n], x))
	}
	return powers
}

// place returns where the first function at the particle lies in a field's array. It is within the array wherever the particle is.
func (t *site) place(f *mesh.Field[float64], shapes [3]*Shape) (place value) {
	layout, owned := f.Layout(), f.Grid().Owned()
	for axis, wide := range geom.Axes(len(t.position())) {
		s, ghost := shapes[axis], layout.Ghost[wide]
		offsets := make([]float64, len(s.First))
		for i, first := range s.First {
			index := max(-ghost, min(first-owned.Lo[wide], owned.Size()[wide]+ghost-s.width()))
			if offsets[i] = float64(index * layout.Stride[wide]); axis == 0 {
				offsets[i] += float64(layout.Origin)
			}
		}
		place = t.Sum(place, t.entry(offsets, t.piece(s, axis), 0))
	}
	return place
}

// gather returns a derivative of a source at the particle. It sums along one axis at a time, so derivatives share the inner sums.
func (t *site) gather(source int, order [3]int) value {
	from, axes := t.call.sources[source], geom.Axes(len(t.position()))
	functions, first := make([][]value, len(axes)), t.place(from.Field, from.Shapes)
	for axis := range axes {
		functions[axis] = t.functions(from.Shapes[axis], axis, order[axis])
	}
	// With constant offsets all coefficients share one address, which spares a GPU many registers.
	var along func(axis, offset int) value
	along = func(axis, offset int) (sum value) {
		if axis == len(axes) {
			return t.Entry(firstSource+source, first, offset)
		}
		for i, f := range functions[axis] {
			sum = t.Sum(sum, t.Times(f, along(axis+1, offset+i*from.Field.Layout().Stride[axes[axis]])))
		}
		return sum
	}
	return t.Or(along(0, 0))
}

// key returns that by which a particle at a position is sorted.
func (t *site) key(position []value) value {
	s := t.call.set
	var cell, owner value
	stride := 1
	for axis, a := range slices.Backward(s.axes) {
		lo, hi := s.cellsOf(s.home.Comm.Rank(), axis)
		own, owners := make([]float64, len(a.Breaks)-1), make([]float64, len(a.Breaks)-1)
		for share, start := range a.Starts[:len(a.Starts)-1] {
			for i := start; i < a.Starts[share+1]; i++ {
				own[i], owners[i] = float64((i-lo)*stride), float64(share*s.rankStep(axis))
			}
		}
		index := t.search(a.Breaks, position[axis])
		cell, owner = t.Sum(cell, t.entry(own, index, 0)), t.Sum(owner, t.byPiece(owners, index, 0))
		stride *= hi - lo
	}
	if s.home.Comm.Size() == 1 {
		return cell
	}
	stays := t.is(t.Or(owner), token.EQL, t.parameter(s.home.Comm.Rank()))
	return t.where(stays, cell, t.Sum(t.parameter(s.cells()), owner))
}

// changesCell returns the test whether a particle is in another cell than at an earlier position.
func (t *site) changesCell(earlier []value) (changes value) {
	for axis, a := range t.call.set.axes {
		if now := t.columns[axis]; now != earlier[axis] {
			changes = t.or(changes, t.is(t.search(a.Breaks, now), token.NEQ, t.search(a.Breaks, earlier[axis])))
		}
	}
	return t.Or(changes)
}

// goneKey returns the key of a particle that has gone.
func (t *site) goneKey() value { return t.parameter(t.call.set.cells() + t.call.set.home.Comm.Size()) }
