package kernel

import (
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/emit"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// product is the target for CUDA if the kernel is one. Its results are too many for the registers of one thread,
// so a block has several rows of threads, each for a part of them. Its box is one row of whole vectors, from 0 on.
type product struct {
	*gpu
	columns int
}

func (p *product) seeds() (all []schedule.Schedule) {
	const registers = 56 // of 8 bytes, that a thread can spare for rows
	rows := len(p.kernel.Stores)
	live := func(parts int) int { return min(p.columns, geom.CeilDiv(rows, parts)) }
	add := func(bytes, threads, parts int, staged bool) {
		s := schedule.Schedule{Bytes: bytes, Threads: threads * parts, RowThreads: threads, Staged: staged}
		fits := parts <= rows && live(parts)*bytes/8 <= 2*registers && p.stagedBytes(s) <= p.sharedBytes/2
		if len(all) == 0 || fits && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	fewest := 1
	for fewest < 8 && live(fewest) > registers {
		fewest *= 2
	}
	add(8, 256/max(2, fewest), fewest, false)
	for _, parts := range []int{1, 2, 4, 8} {
		add(8, max(warp, 128/parts), parts, false)
		add(16, max(warp, 64/parts), parts, false)
	}
	for _, parts := range []int{4, 8} {
		add(8, warp, parts, true)
		add(16, warp, parts, true)
	}
	add(8, warp, 16, true)
	return all
}

func (p *product) stagedBytes(s schedule.Schedule) int {
	return device.Flag(s.Staged) * p.columns * s.RowThreads * s.Bytes
}

func (*product) code(s schedule.Schedule, _ bool) schedule.Schedule { return s }

func (*product) fits(*schedule.March) bool { return true }

func (*product) program(m *schedule.March, _ []graph.Place) device.Program {
	return device.Program{Name: m.Name, CUDA: emit.Product(m)}
}

func (p *product) launch(of *part, how schedule.Schedule, boxes []geom.Box, _ bool) (Launch, error) {
	kernel, err := of.load()
	width := boxes[0].Hi[2]
	shape := device.Shape{Shape: cuda.Shape{
		Grid:        cuda.Dim{X: geom.CeilDiv(width, how.RowThreads*of.Lanes)},
		Block:       cuda.Dim{X: how.RowThreads, Y: how.Threads / how.RowThreads},
		SharedBytes: p.stagedBytes(how),
	}}
	return func(o *Operands) error {
		return kernel.Launch(o.Stream, shape, o.Buffers[0].Out, o.Places[0], o.Buffers[1].In, o.Places[1], width)
	}, err
}
