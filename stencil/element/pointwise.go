package element

import (
	"fmt"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/algebra"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/lang"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// variable is one of a source's, which is an operand of the parser. With a negative source it has
// no memory, and is written first.
type variable struct{ source, index int }

// task returns the one that computes the equations at each point.
// To the compiler, the points are a box of rows, groups and the elements of a group.
func (e *equations[T]) task(rows, elements int, work *algebra.Workspace) (*task, error) {
	t := &task{writes: []any{work}}
	k, o, err := e.kernel(t)
	if err != nil {
		return nil, err
	}
	o.Sums = work.Workspace
	if arrays := len(o.Buffers) - len(k.Uses().Indices); arrays > maxArrays {
		return nil, fmt.Errorf("the operands span %d matrices, and the limit is %d", arrays, maxArrays)
	}
	for i, source := range e.sources {
		use(t, source, e.writes(i))
	}
	for _, c := range e.cells[:k.Uses().Cells] {
		t.reads, o.Cells = append(t.reads, c), append(o.Cells, c.Cell())
	}
	t.prepare = func() (err error) {
		for i := 0; i < len(o.Cells) && err == nil; i++ {
			err = e.cells[i].Usable()
		}
		return err
	}
	whole := elements / Group
	launch, err := kernel.New(e.backend.home.Device, k, kernel.Setting{}).Over(
		geom.Box{Hi: geom.Vec{rows, whole, Group}},
		geom.Box{Lo: geom.Vec{0, whole}, Hi: geom.Vec{rows, whole + 1, elements % Group}},
	)
	t.renew = func(t *task) {
		own := *o
		own.Numbers = &graph.Numbers{}
		t.sample = func() { e.live.Sample(own.Numbers[:]) }
		t.queue = func(s *cuda.Stream) error {
			own.Stream = s
			return launch(&own)
		}
		if s := e.stage(k, &own, rows, elements); s != nil {
			s.offer(t)
		}
	}
	t.renew(t)
	return t, err
}

// stage returns nil for a kernel with a view or a reduction.
func (e *equations[T]) stage(k *graph.Kernel, o *kernel.Operands, rows, elements int) *stage[T] {
	if len(k.Sums) > 0 || e.folds != nil {
		return nil
	}
	s := &stage[T]{Stage: graph.Stage{Rows: rows, Kernel: k}, elements: elements, operands: o, numbers: k.Uses().Numbers}
	for i, source := range e.sources {
		m, is := source.(*Matrix[T])
		if !is {
			return nil
		}
		s.matrices, s.written = append(s.matrices, m), append(s.written, e.writes(i))
	}
	return s
}

// noteScratch tells a task what the equations do to scratch matrices. The kernel's operands are still the variables.
func (e *equations[T]) noteScratch(t *task, k *graph.Kernel) {
	note := func(v variable, written bool) {
		if v.source >= 0 {
			touchScratch(t, e.sources[v.source], v.index, written)
		}
	}
	for _, n := range graph.Nodes(k.Results()...) {
		if n.Op == graph.Load {
			note(e.variables[n.Index], false)
		}
	}
	for _, s := range k.Stores {
		note(e.variables[s.To.Index], true)
	}
	for _, f := range e.folds {
		note(f.target, true)
	}
}

// kernel returns that of the equations, in which each source is an operand, and its memory.
func (e *equations[T]) kernel(t *task) (*graph.Kernel, *kernel.Operands, error) {
	k, o := schedule.Fuse(graph.Kernel{Name: "pointwise", Graph: &e.graph}, e.updates), &kernel.Operands{}
	e.noteScratch(t, k)
	var arrays []any
	number := func(owner any, a device.Ref) int {
		if !slices.Contains(arrays, owner) {
			o.Buffers = append(o.Buffers, a)
		}
		return lang.Place(&arrays, owner)
	}
	for _, source := range e.sources {
		described, place := graph.Operand{Step: Group}, graph.Place{Row: Group}
		for _, memory := range source.memory() {
			described.Buffers = append(described.Buffers, number(memory, memory.Ref()))
		}
		if v, is := source.(*View[T]); is {
			described.View, described.Indices, described.Varies = true, number(v, v.onDevice.Ref()), [3]bool{false, true, true}
		} else {
			place, described.Varies = source.(*Matrix[T]).place()
		}
		k.Operands, o.Places = append(k.Operands, described), append(o.Places, place)
	}
	if e.folds != nil {
		return k, o, e.foldRows(k, o)
	}
	locate := k.Substitute(func(leaf graph.Value) graph.Value {
		if leaf.Op != graph.Load {
			return leaf
		}
		v := e.variables[leaf.Index]
		return k.Load(v.source, v.index, k.Operands[v.source].Varies)
	})
	k.Stores = slices.DeleteFunc(k.Stores, func(s graph.Store) bool { return e.variables[s.To.Index].source < 0 })
	for i, s := range k.Stores {
		k.Stores[i].To = locate(s.To)
	}
	return k.With(locate), o, nil
}

// place repeats a matrix's one row, or its one element.
func (m *Matrix[T]) place() (p graph.Place, varies [3]bool) {
	p.Origin, varies = m.origin, [3]bool{m.rows != 1, m.elements != 1, m.elements != 1}
	if varies[0] {
		p.Plane = m.stride
	}
	if varies[1] {
		p.Row = Group * m.variables
	}
	return p, varies
}
