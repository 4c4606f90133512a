package sample

import (
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/symbolic"
)

// Term is a function on a tensor grid of points, times a table along each axis whose columns are those points.
type Term struct {
	Weight *symbolic.Node
	Tables []*Table
}

// Tiles is the number of values in the largest scratch array of a tile, on the CPU and on a GPU. Tests lower it.
var Tiles = struct{ CPU, GPU int }{1 << 22, 1 << 25}

// gridSum is the state of one Add.
type gridSum struct {
	*sampler
	to       View
	lines    [][]Point
	products []product
	planeOf  []int // each product's
	tables   map[tableKey]*Table
}

type tableKey struct {
	basis              *Basis
	axis, order, first int
}

// Add adds the terms to the rank's rows of a view, which is of no input. It is collective.
func (w *Work) Add(to View, in *Inputs, lines [][]Point, terms []Term) {
	if len(terms) == 0 {
		return
	}
	s := &gridSum{to: to, lines: lines, tables: map[tableKey]*Table{}}
	var results []*symbolic.Node
	for _, t := range terms {
		s.products = append(s.products, product{tables: geom.Widen(t.Tables, nil)})
		s.planeOf = append(s.planeOf, lang.Place(&results, t.Weight))
	}
	s.sampler = w.newSampler(in, results, lines)

	var coordinates []float64
	rows := geom.Box{Hi: oneSlot}
	for i, axis := range geom.Axes(len(lines)) {
		for _, p := range lines[i] {
			coordinates = append(coordinates, p.At)
		}
		rows.Hi[axis] = terms[0].Tables[i].rows
	}
	s.coordinates = device.Upload(&w.Pool, coordinates)
	s.cover(rows)
	w.Fail(w.Free())
}

// cover halves the rows until they are a tile. Tiles repeat the points that they share, so none is made thin.
func (s *gridSum) cover(rows geom.Box) {
	const thinnest = 6
	points, rows := reach(s.products, rows)
	if rows.Empty() || s.Err != nil {
		return
	}
	values, entries, longest := float64(len(s.leaves)+s.resultPlanes()), float64(rows.Size().Count()), 0
	for axis, t := range s.products[0].tables {
		if t != nil {
			values *= float64(points.Size()[axis])
			entries *= float64(t.slots)
		}
		if rows.Size()[axis] > rows.Size()[longest] {
			longest = axis
		}
	}
	limit := Tiles.CPU
	if s.Device.Traits().Queues {
		limit = Tiles.GPU
	}
	if max(values, entries) <= float64(limit) || rows.Size()[longest] < 2*thinnest {
		s.tile(rows, points)
		return
	}
	low, high := rows, rows
	low.Hi[longest] -= rows.Size()[longest] / 2
	high.Lo[longest] = low.Hi[longest]
	s.cover(low)
	s.cover(high)
}

func (s *gridSum) tile(rows, points geom.Box) {
	at, start := places{size: points.Size()}, 0
	for i, axis := range geom.Axes(len(s.lines)) {
		at.first[i], at.along[i] = start+points.Lo[axis], axis
		start += len(s.lines[i])
	}
	s.run(at, func(l symbolic.Leaf, offset int) {
		s.contract(dense(s.in.Array, offset, points, oneSlot), points, []product{s.evaluation(l)}, false)
	})
	for i, plane := range s.planeOf {
		s.products[i].from = dense(s.out.Array, plane*at.size.Count(), points, oneSlot)
	}
	s.contract(s.to, rows, s.products, true)
}

// evaluation takes a spline's coefficients to its derivative at the points.
func (s *gridSum) evaluation(l symbolic.Leaf) product {
	spline := s.Splines[l.Index]
	p := product{from: s.ViewOf(spline.Coefficients)}
	for i, axis := range geom.Axes(len(s.lines)) {
		key := tableKey{spline.Bases[i], axis, l.Order[i], spline.Coefficients.Grid().Owned().Lo[axis]}
		if s.tables[key] == nil {
			s.tables[key] = NewTable(len(s.lines[i]), 1, func(set Setter) {
				for k, point := range s.lines[i] {
					first, values := key.basis.At(point, key.order)
					for j, value := range values[:key.basis.Degree+1] {
						set(k, 0, first+j-key.first, value)
					}
				}
			})
		}
		p.tables[axis] = s.tables[key]
	}
	return p
}
