package element

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/cpu"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/expr"
	"github.com/halogo/halogo/stencil/internal/gpu"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/grid/mesh"
)

// task returns the one that computes the equations at each point.
func (e *equations[T]) task(rows, elements int) (t *task, err error) {
	t, numbers := &task{}, &mesh.Numbers{}
	for i, o := range e.sources {
		use(t, o, e.writes(i))
	}
	cells := e.cells[:expr.Count(e.updates, expr.Cell)]
	for _, c := range cells {
		t.reads = append(t.reads, c)
	}
	t.prepare = func() error {
		e.live.Sample(numbers[:])
		for _, c := range cells {
			if err := c.Usable(); err != nil {
				return err
			}
		}
		return nil
	}
	o := mesh.Operands[T]{Numbers: numbers}
	for _, c := range cells {
		o.Cells = append(o.Cells, *c.Memory())
	}
	switch {
	case elements == 0:
		t.queue = func(*cuda.Stream) error { return nil }
	case e.backend.grid.Stream() == nil:
		t.queue = e.onCPU(o, rows, elements)
	default:
		t.queue, err = e.onGPU(o, rows, elements)
	}
	return t, err
}

// place repeats a matrix's one row, or its one element.
func (m *Matrix[T]) place() gpu.Place {
	p := gpu.Place{Origin: m.origin, Row: m.stride, Group: Group * m.variables, Lane: 1}
	if m.rows == 1 {
		p.Row = 0
	}
	if m.elements == 1 {
		p.Group, p.Lane = 0, 0
	}
	return p
}

func (e *equations[T]) onGPU(o mesh.Operands[T], rows, elements int) (func(*cuda.Stream) error, error) {
	p := &gpu.Pointwise{Updates: e.updates, Variables: e.variables}
	var arrays []*storage[T]
	var places, args []any
	for i, source := range e.sources {
		var s gpu.Source
		for _, memory := range source.memory() {
			a := expr.Place(&arrays, memory)
			if s.Arrays = append(s.Arrays, a); a == len(p.Written) {
				p.Written = append(p.Written, false)
			}
			p.Written[a] = p.Written[a] || e.writes(i)
		}
		if v, is := source.(*View[T]); is {
			s.View, places = true, append(places, v.onDevice.Arg(false))
		} else {
			places = append(places, source.(*Matrix[T]).place())
		}
		p.Sources = append(p.Sources, s)
	}
	if len(arrays) > maxArrays {
		return nil, fmt.Errorf("the operands span %d matrices, and the limit is %d", len(arrays), maxArrays)
	}
	for a, s := range arrays {
		args = append(args, s.Arg(p.Written[a]))
	}
	args = append(args, places...)
	for _, c := range o.Cells {
		args = append(args, c.Arg(false))
	}
	if expr.Count(e.updates, expr.Live) > 0 {
		args = append(args, cuda.Live(o.Numbers))
	}
	args = append(args, rows, elements)

	const threads = 256
	block := cuda.Dim{X: min(threads, geom.RoundUp(elements, Group))}
	block.Y = min(rows, threads/block.X)
	shape := cuda.Shape{Grid: cuda.Dim{X: geom.CeilDiv(elements, block.X) * geom.CeilDiv(rows, block.Y)}, Block: block}
	if shape.Grid.X > math.MaxInt32 {
		return nil, errors.New("the operands are too large for one kernel")
	}
	kernel, err := e.backend.grid.Generated(gpu.PointwiseProgram[T](p))
	return func(s *cuda.Stream) error { return kernel.Launch(s, shape, args...) }, err
}

// onCPU gathers each variable for a stretch of a row, computes on those copies, and scatters the ones that are written.
func (e *equations[T]) onCPU(o mesh.Operands[T], rows, elements int) func(*cuda.Stream) error {
	const stretch = min(cpu.Stretch, 8*Group)
	g, stage := e.backend.grid, expr.Stage{Updates: e.updates}
	update := cpu.New[T](g, stage, slices.Repeat([]geom.Layout{{Stride: geom.Vec{0, 0, 1}}}, len(e.variables)))
	workers := slices.Repeat([]mesh.Operands[T]{o}, g.Share().Workers)
	var read, written []int
	for operand := range e.variables {
		for w := range workers {
			workers[w].Arrays = append(workers[w].Arrays, device.Array[T]{Host: make([]T, stretch)})
		}
		if len(stage.Offsets(operand)) > 0 {
			read = append(read, operand)
		}
		if e.variables[operand].Source >= 0 && stage.Writes(operand) {
			written = append(written, operand)
		}
	}
	perRow := geom.CeilDiv(elements, stretch)
	return func(*cuda.Stream) error {
		g.Share().Each(rows*perRow, func(worker, item int) {
			o, row, first := &workers[worker], item/perRow, item%perRow*stretch
			n := min(stretch, elements-first)
			moveAll := func(operands []int, scatters bool) {
				for _, operand := range operands {
					v := e.variables[operand]
					move(e.sources[v.Source], o.Arrays[operand].Host[:n], row, v.Index, first, scatters)
				}
			}
			moveAll(read, false)
			update.Line(worker, o, n)
			moveAll(written, true)
		})
		return nil
	}
}

// move copies a variable of the elements from first on, which starts a group, to line or from it.
func move[T stencil.Real](o Operand[T], line []T, row, variable, first int, scatters bool) {
	m, isMatrix := o.(*Matrix[T])
	switch {
	case !isMatrix:
		v := o.(*View[T])
		for k := range line {
			if s, at := v.at(first + k); scatters {
				s.Host[at+variable*Group] = line[k]
			} else {
				line[k] = s.Host[at+variable*Group]
			}
		}
	case m.elements == 1 && !scatters:
		for k := range line {
			line[k] = m.storage.Host[m.index(row%m.rows, 0)+variable*Group]
		}
	default:
		for k := 0; k < len(line); k += Group {
			part := line[k:min(k+Group, len(line))]
			if values := m.storage.Host[m.index(row%m.rows, first+k)+variable*Group:]; scatters {
				copy(values, part)
			} else {
				copy(part, values)
			}
		}
	}
}
