package graph

import "slices"

// Chain is pointwise kernels and constant products on the same elements, in their order. No stage reads another
// element's values, so one launch can take a few elements at a time through all the stages.
type Chain struct {
	Single bool
	Group  int // elements of one variable that lie together in memory
	Arrays []Array
	Stages []Stage
	Spent  map[Slot]bool // the values that nothing reads after the chain
}

// Array has some variables at each row and element.
type Array struct {
	Variables int
	Uniform   bool // it has one element, which serves all
}

// Slot is one value of each element.
type Slot struct{ Array, Row, Variable int }

// Band is some rows of an array. A band of one row serves all the rows of a stage.
type Band struct{ Array, First, Rows int }

// Meets reports whether two bands have a row in common.
func (b Band) Meets(other Band) bool {
	return b.Array == other.Array && b.First < other.First+other.Rows && other.First < b.First+b.Rows
}

// Stage is a Kernel that has neither views nor sums, or else an Operator.
type Stage struct {
	Rows     int
	Bands    []Band // by operand. Those of an operator are c and x.
	Kernel   *Kernel
	Operator *Operator

	Numbers, Cells int // where the kernel's own start, among those of the chain
}

// Operator is c = Alpha*a*x + Beta*c for a constant matrix a, with the arithmetic of [NewProduct].
type Operator struct {
	Rows        [][]Factor // the entries of a that are not zero, in the order of their columns
	Alpha, Beta float64
}

// Factor is an entry of a row of an operator.
type Factor struct {
	Column int
	Value  float64
}

// Access is a stage's reading of an operand, or its writing.
type Access struct {
	Band
	Operand   int
	Written   bool
	Variables []int
}

// Slots returns those that it touches.
func (a Access) Slots() (slots []Slot) {
	for row := range a.Rows {
		for _, v := range a.Variables {
			slots = append(slots, Slot{a.Array, a.First + row, v})
		}
	}
	return slots
}

// Accesses returns those of a stage, the reads first.
func (c *Chain) Accesses(s Stage) (all []Access) {
	add := func(operand, variable int, written bool) {
		i := slices.IndexFunc(all, func(a Access) bool { return a.Operand == operand && a.Written == written })
		if i < 0 {
			i, all = len(all), append(all, Access{Band: s.Bands[operand], Operand: operand, Written: written})
		}
		all[i].Variables = append(all[i].Variables, variable)
	}
	if s.Operator != nil {
		for v := range c.Arrays[s.Bands[0].Array].Variables {
			add(1, v, false)
			if s.Operator.Beta != 0 {
				add(0, v, false)
			}
			add(0, v, true)
		}
		return all
	}
	for _, n := range Nodes(s.Kernel.Results()...) {
		if n.Op == Load {
			add(n.Index, n.Part, false)
		}
	}
	for _, store := range s.Kernel.Stores {
		add(store.To.Index, store.To.Part, true)
	}
	return all
}
