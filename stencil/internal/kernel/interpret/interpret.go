// Package interpret runs a kernel's graph in plain Go. It is the reference for compiled code, with which it shares
// no schedule, and it serves where there is no compiler or too little work to pay for one.
//
// It computes each node once on a tile, grown by the offsets at which the node is read. Values are held as float64.
// Rounding the result of + - * / or sqrt on two float32 values to float64 and then to float32 gives the float32 result.
package interpret

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
)

// Memory is what a kernel works on.
type Memory struct {
	Buffers [][]byte
	Places  []graph.Place // by operand
	Cells   []complex128
	Numbers *graph.Numbers
	Tallies []uint64 // of each sum, a copy for each worker
	Origin  geom.Vec // the global index of the first local point
}

// Program is a kernel, made ready. It serves any number of workers.
type Program struct {
	kernel  *graph.Kernel
	steps   []step
	results []argument
	slots   int
}

// step is a node, with the offsets at which it is needed and the slot that holds it.
type step struct {
	*graph.Node
	need geom.Box
	args []argument
	slot int
}

type argument struct {
	slot int
	at   geom.Vec
}

// New prepares a kernel without kept values.
func New(k *graph.Kernel) *Program {
	results := k.Results()
	nodes, offsets := graph.Nodes(results...), graph.Offsets(results...)
	last := map[*graph.Node]*graph.Node{} // reader; a result has none
	for _, n := range nodes {
		for _, arg := range n.Arguments() {
			last[arg.Node] = n
		}
	}
	for _, v := range results {
		last[v.Node] = nil
	}
	p, slots := &Program{kernel: k}, map[*graph.Node]int{}
	var free []int
	for _, n := range nodes {
		if len(free) == 0 {
			free = append(free, p.slots)
			p.slots++
		}
		s := step{Node: n, need: geom.Hull(offsets[n]...), slot: free[len(free)-1]}
		slots[n], free = s.slot, free[:len(free)-1]
		for _, arg := range n.Arguments() {
			s.args = append(s.args, argument{slots[arg.Node], arg.At})
			if last[arg.Node] == n {
				last[arg.Node], free = nil, append(free, slots[arg.Node])
			}
		}
		p.steps = append(p.steps, s)
	}
	for _, v := range results {
		p.results = append(p.results, argument{slots[v.Node], v.At})
	}
	widest := 0
	for _, s := range p.steps {
		widest = max(widest, s.need.Size()[2])
	}
	for i := range p.steps {
		if !p.steps[i].Varies[2] {
			p.steps[i].need.Hi[2] = widest
		}
	}
	return p
}

// Worker is the scratch memory of one goroutine.
type Worker struct{ slots []slot }

// slot is a node's values on a box. Along a slower axis on which the node does not vary, it has one row.
// Along the last, it then has a row that is long enough for any reader.
type slot struct {
	values     []float64
	lo, stride geom.Vec
}

func (s *slot) row(at geom.Vec, n int) []float64 { return s.values[at.Sub(s.lo).Dot(s.stride):][:n] }

// Run computes a tile on one of some workers.
func (p *Program) Run(workers []Worker, worker int, m *Memory, tile geom.Box) {
	w := &workers[worker]
	if w.slots == nil {
		w.slots = make([]slot, p.slots)
	}
	for i := range p.steps {
		p.compute(w, m, &p.steps[i], tile)
	}
	k, n := p.kernel, tile.Size()[2]
	for i := tile.Lo[0]; i < tile.Hi[0]; i++ {
		for j := tile.Lo[1]; j < tile.Hi[1]; j++ {
			at := geom.Vec{i, j, tile.Lo[2]}
			for r, result := range p.results {
				row := w.slots[result.slot].row(at.Add(result.at), n)
				if sum := r - len(k.Stores); sum < 0 {
					p.move(m, k.Stores[r].To.Node, at, row, true)
				} else {
					addTerms(m.Tallies[(k.Sums[sum].Tally*len(workers)+worker)*TallyWords:], row, k.Sums[sum].Max)
				}
			}
		}
	}
}

func (p *Program) compute(w *Worker, m *Memory, s *step, tile geom.Box) {
	box, out := tile.Spread(s.need), &w.slots[s.slot]
	for axis, varies := range s.Varies[:2] {
		if !varies {
			box.Hi[axis] = box.Lo[axis] + 1
		}
	}
	size := box.Size()
	out.values = slices.Grow(out.values[:0], size.Count())[:size.Count()]
	out.lo, out.stride = box.Lo, size.Dense()
	for axis, varies := range s.Varies {
		if !varies {
			out.stride[axis] = 0
		}
	}
	for i := box.Lo[0]; i < box.Hi[0]; i++ {
		for j := box.Lo[1]; j < box.Hi[1]; j++ {
			at := geom.Vec{i, j, box.Lo[2]}
			row := out.row(at, size[2])
			args := [3][]float64{row, row, row}
			for n, arg := range s.args {
				args[n] = w.slots[arg.slot].row(at.Add(arg.at), size[2])
			}
			switch {
			case s.Op == graph.Load:
				p.move(m, s.Node, at, row, false)
			case s.Op == graph.Entry:
				lookUp(row, s.Node, m, args[0])
			case s.Op < graph.Total:
				fill(row, s.Node, m, at.Add(m.Origin))
			default:
				operate(s.Node, row, args[0], args[1], args[2])
			}
		}
	}
}

// move copies a row of a variable from memory, or to it.
func (p *Program) move(m *Memory, load *graph.Node, at geom.Vec, row []float64, stores bool) {
	o, place := &p.kernel.Operands[load.Index], m.Places[load.Index]
	var table []int
	if o.Table != 0 {
		table = valuesOf[int](m.Buffers[o.Table])[at[o.Along]:]
		at[o.Along] = table[0]
	}
	first, stride := place.Origin+at[0]*place.Plane+at[1]*place.Row, 0
	if o.Varies[2] {
		first, stride = first+at[2], 1
	}
	if o.Complex {
		first, stride = 2*first, 2*stride
	}
	part, copyRow := load.Part*cmp.Or(o.Step, place.Step), copyDoubles
	if load.Single {
		copyRow = copySingles
	}
	switch {
	case o.View:
		for k, index := range valuesOf[int](m.Buffers[o.Indices])[first:][:len(row)] {
			copyRow(m.Buffers[o.Buffers[index&255]], index>>8+part, 0, row[k:k+1], stores)
		}
	case o.LooksUp(2):
		for k, index := range table[:len(row)] {
			copyRow(m.Buffers[o.Buffers[0]], first+part+stride*(index-at[2]), 0, row[k:k+1], stores)
		}
	default:
		copyRow(m.Buffers[o.Buffers[0]], first+part, stride, row, stores)
	}
}

var copySingles, copyDoubles = copyRow[float32], copyRow[float64]

func valuesOf[T any](bytes []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), len(bytes)/elem.Size[T]())
}

func copyRow[T float32 | float64](buffer []byte, first, stride int, row []float64, stores bool) {
	values := valuesOf[T](buffer)[first:]
	for k := range row {
		if stores {
			values[k*stride] = T(row[k])
		} else {
			row[k] = float64(values[k*stride])
		}
	}
}

// lookUp reads a row of a buffer's entries.
func lookUp(row []float64, entry *graph.Node, m *Memory, indices []float64) {
	copyRow := copyDoubles
	if entry.Single {
		copyRow = copySingles
	}
	for k := range row {
		copyRow(m.Buffers[entry.Index], int(indices[k])+entry.Part, 0, row[k:k+1], false)
	}
}

// fill computes a leaf for a row that starts at a global index.
func fill(row []float64, leaf *graph.Node, m *Memory, at geom.Vec) {
	for k := range row {
		switch leaf.Op {
		case graph.Const:
			row[k] = rounded(leaf.Number(), leaf.Single)
		case graph.Live:
			row[k] = m.Numbers[leaf.Index]
		case graph.Cell:
			row[k] = partOf(m.Cells[leaf.Index], leaf.Part)
		case graph.Coord:
			row[k] = leaf.Line[0] + float64((float64(at[leaf.Index])+leaf.Number())*leaf.Line[1])
		default:
			row[k] = 0
			if leaf.Box.Has(at) {
				row[k] = 1
			}
		}
		at[2]++
	}
}

func partOf(z complex128, part int) float64 { return [2]float64{real(z), imag(z)}[part] }

func rounded(x float64, single bool) float64 {
	if single {
		return float64(float32(x))
	}
	return x
}
