package element

import (
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// stage describes a task that works on each element by itself, so that a chain can do it in the task's place.
type stage[T stencil.Real] struct {
	graph.Stage // without the bands
	matrices    []*Matrix[T]
	written     []bool
	elements    int
	operands    *kernel.Operands // of a kernel, for its scalars and its numbers
	numbers     int              // that it reads
}

// mostChainedRows bounds the work of planning. No more would fit a block's memory.
const mostChainedRows = 1 << 12

// offer lets chains take a task. They would also write the rest of a slice's last group.
func (s *stage[T]) offer(t *task) {
	ragged := func(m *Matrix[T]) bool { return m.ragged && m.elements > 1 }
	tall := func(m *Matrix[T]) bool { return m.rows > mostChainedRows }
	if s.elements > 1 && !slices.ContainsFunc(s.matrices, ragged) && !slices.ContainsFunc(s.matrices, tall) {
		t.stage = s
	}
}

// array is what the slices of a matrix's rows have in common.
type array[T stencil.Real] struct {
	*storage[T]
	origin, stride int
	graph.Array
}

func (m *Matrix[T]) array() array[T] {
	return array[T]{m.storage, m.origin - m.firstRow*m.stride, m.stride, graph.Array{Variables: m.variables, Uniform: m.elements == 1}}
}

// chain is some steps in a row, as one launch.
type chain[T stencil.Real] struct {
	*kernel.Chain
	steps    []step
	arrays   []array[T]
	operands kernel.Operands
	elements int
}

// newChain returns nil for stages that one launch cannot do. The later steps tell which values outlast it.
func (b *Backend[T]) newChain(steps, later []step) *chain[T] {
	c := &chain[T]{steps: steps, elements: steps[0].stage.(*stage[T]).elements}
	described := &graph.Chain{Single: elem.Size[T]() == 4, Group: Group}
	written, numbers := map[*storage[T]]bool{}, 0
	for _, s := range steps {
		own := s.stage.(*stage[T])
		next := own.Stage
		next.Numbers, next.Cells = numbers, len(c.operands.Cells)
		for i, m := range own.matrices {
			next.Bands = append(next.Bands, graph.Band{Array: c.place(m.array()), First: m.firstRow, Rows: m.rows})
			written[m.storage] = written[m.storage] || own.written[i]
		}
		if own.operands != nil {
			c.operands.Cells = append(c.operands.Cells, own.operands.Cells...)
		}
		numbers += own.numbers
		described.Stages = append(described.Stages, next)
	}
	for n, a := range c.arrays {
		// In two slices of a matrix's elements, one block could read what another writes.
		if written[a.storage] && slices.ContainsFunc(c.arrays[:n], func(other array[T]) bool { return other.storage == a.storage }) {
			return nil
		}
		described.Arrays = append(described.Arrays, a.Array)
	}
	if numbers > len(graph.Numbers{}) || len(c.arrays) > maxSources || len(c.operands.Cells) > maxScalars {
		return nil
	}
	described.Spent = c.spent(described, later)
	c.Chain, c.operands.Numbers = kernel.NewChain(b.home.Device, described, len(c.operands.Cells)), &graph.Numbers{}
	return c
}

// place returns the number of an array.
func (c *chain[T]) place(a array[T]) int {
	if !slices.Contains(c.arrays, a) {
		c.arrays = append(c.arrays, a)
		c.operands.Buffers = append(c.operands.Buffers, a.Ref())
		c.operands.Places = append(c.operands.Places, graph.Place{Origin: a.origin, Plane: a.stride})
	}
	return slices.Index(c.arrays, a)
}

// spent returns the values of scratch matrices that no later step takes from the chain.
func (c *chain[T]) spent(described *graph.Chain, later []step) map[graph.Slot]bool {
	spent, read := map[graph.Slot]bool{}, awaited(later)
	for _, s := range described.Stages {
		for _, access := range described.Accesses(s) {
			storage := c.arrays[access.Array].storage
			if !storage.scratch {
				continue
			}
			for _, slot := range access.Slots() {
				rows := read[variableOf{storage, slot.Variable}]
				spent[slot] = slot.Row >= len(rows) || !rows[slot.Row]
			}
		}
	}
	return spent
}

// task returns the one that does the chain's steps by a launch.
func (c *chain[T]) task(launch kernel.Launch) *task {
	t := &task{joins: len(c.steps)}
	for _, s := range c.steps {
		t.reads = append(t.reads, s.reads...)
		t.writes = append(t.writes, s.writes...)
	}
	t.prepare = func() (err error) {
		for i := 0; i < len(c.steps) && err == nil; i++ {
			err = c.steps[i].usable()
		}
		return err
	}
	t.sample = func() {
		for i, s := range c.steps {
			if own := s.stage.(*stage[T]); own.operands != nil {
				s.sample()
				copy(c.operands.Numbers[c.Stages[i].Numbers:], own.operands.Numbers[:own.numbers])
			}
		}
	}
	t.queue = func(s *cuda.Stream) error {
		c.operands.Stream = s
		return launch(&c.operands)
	}
	return t
}
