package kernel

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
	"github.com/halogo/halogo/stencil/internal/kernel/emit"
	"github.com/halogo/halogo/stencil/internal/kernel/graph"
	"github.com/halogo/halogo/stencil/internal/kernel/schedule"
)

// gpu is the target for CUDA.
type gpu struct {
	*Sweep
	sharedBytes int
}

const warp = 32

// block is a block's threads, those of them along a row, and the blocks that must fit a multiprocessor.
type block [3]int

func setBlock(s *schedule.Schedule, b block) {
	s.Threads, s.RowThreads, s.Blocks = b[0], b[1], cmp.Or(b[2], s.Blocks)
}

// flat reports whether the rank's planes are single rows, as on a grid of one or two axes.
func (s *Sweep) flat() bool { return s.Owned.Size()[1] == 1 }

func (g *gpu) seeds() []schedule.Schedule {
	word := g.kernel.ElementSize()
	plain := schedule.Schedule{Bytes: geom.VectorBytes, Rows: 1, Threads: 256, RowThreads: warp, Blocks: 1, Queue: 2}
	narrow, baked := plain, plain
	narrow.Bytes, baked.Baked = word, true
	switch {
	case slices.ContainsFunc(g.kernel.Operands, func(o graph.Operand) bool { return o.Complex }):
		return g.complexSeeds(narrow)
	case !slices.ContainsFunc(g.kernel.Operands, func(o graph.Operand) bool { return o.Padded }):
		return []schedule.Schedule{narrow}
	case g.kernel.Steps > 0:
		even, fast := narrow, narrow
		even.Baked, even.Even = true, true
		fast.Baked, fast.Unroll, fast.Ahead = true, 2, 2
		return append(g.passSeeds(fast), g.passSeeds(even)...)
	}
	// Narrower vectors give more threads with fewer registers each, which suits wide differences and many arrays.
	inline := vary(setBytes, geom.VectorBytes, 8, word)(baked)
	inline[0].Blocks = 2
	inline = slices.Insert(slices.Compact(inline), 0, plain)
	if !schedule.Keeps(g.kernel) {
		return inline
	}
	return append(g.keepingSeeds(baked), inline...)
}

// complexSeeds are for a kernel with complex fields, whose parts a thread reads one by one.
func (g *gpu) complexSeeds(narrow schedule.Schedule) []schedule.Schedule {
	if !schedule.Keeps(g.kernel) {
		return []schedule.Schedule{narrow}
	}
	return append(slices.DeleteFunc(g.keepingSeeds(narrow), func(s schedule.Schedule) bool { return s.Staged }), narrow)
}

// passSeeds are for several steps at once. A thread has a few rows of one column.
func (g *gpu) passSeeds(from schedule.Schedule) (seeds []schedule.Schedule) {
	type tiling struct {
		block
		rows int
	}
	tilings := []tiling{{block{1024, 64, 1}, 2}, {block{512, 64, 1}, 4}, {block{512, 32, 1}, 2}, {block{256, 32, 1}, 2}, {block{512, 32, 1}, 1}}
	if g.flat() {
		tilings = []tiling{{block{256, 256, 4}, 1}, {block{512, 512, 2}, 1}, {block{256, 256, 1}, 1}, {block{128, 128, 1}, 1}}
	}
	seeds = g.fitting(vary(func(s *schedule.Schedule, t tiling) {
		setBlock(s, t.block)
		s.Rows = t.rows
	}, tilings...)(from))
	return seeds[:min(2, len(seeds))]
}

// keepingSeeds are for a kernel with values that are worth keeping: along more or fewer axes, and in arrays.
func (g *gpu) keepingSeeds(from schedule.Schedule) (seeds []schedule.Schedule) {
	blocks := []block{{512, 16, 1}, {256, 16, 1}, {128, 16, 2}}
	if g.flat() {
		blocks = []block{{128, 128, 1}}
	}
	arrays := from
	arrays.Across, arrays.Temporaries = 3, true
	for _, from.Across = range []int{3, 2, 1} {
		staged, direct := from, from
		staged.Staged, staged.Queue, direct.Ahead = true, 4, 2
		seeds = append(seeds, vary(setBlock, blocks...)(staged)...)
		staged.Bytes = 8
		setBlock(&staged, blocks[0])
		setBlock(&direct, blocks[min(1, len(blocks)-1)])
		seeds = append(seeds, staged, direct)
	}
	return append(seeds, arrays)
}

func (g *gpu) changes(p *plan) (free []change, compiled change) {
	// Short marches mostly win: the blocks at work then share their planes in the second-level cache.
	planes := vary(setPlanes, 1, 2, 4, 8, 12, 16, 32, 64)
	blocks := vary(setBlock, block{256, 32}, block{256, 128}, block{256, 16}, block{128, 16}, block{128, 32}, block{128, 64}, block{64, 32})
	if p.parts[0].Start[0] < 0 { // but each starts with turns that store nothing
		planes = vary(setPlanes, 24, 32, 48, 64, 80, 104, 128, 192)
	}
	unroll := vary(func(s *schedule.Schedule, n int) { s.Unroll = n }, 0, 2, 3)
	others := together(
		unroll,
		vary(setAhead, 0, 2, 3),
		vary(func(s *schedule.Schedule, n int) { s.Blocks = n }, 1, 2, 3, 4),
		vary(func(s *schedule.Schedule, n int) { s.Queue = n }, 2, 4, 6),
	)
	switch {
	case g.kernel.Steps > 0:
		return []change{planes}, together(unroll, vary(setAhead, 0, 1, 2))
	case !p.shares():
		return []change{blocks, planes}, together(others, vary(setBlock, block{512, 16, 1}, block{512, 32, 1}))
	case g.flat():
		blocks = vary(setBlock, block{64, 64}, block{128, 128}, block{256, 256})
	default:
		blocks = vary(setBlock, block{768, 32, 1}, block{512, 32, 1}, block{512, 16, 1}, block{384, 32, 1}, block{256, 32}, block{320, 16, 1},
			block{512, 8, 1}, block{384, 16, 1}, block{384, 8, 1}, block{256, 16}, block{256, 8}, block{128, 32}, block{128, 16})
	}
	return []change{planes}, together(others, blocks, vary(setThin, false, true))
}

func (*gpu) code(s schedule.Schedule, shares bool) schedule.Schedule {
	s.Planes = 0
	if !shares {
		s.Threads, s.RowThreads = max(256, s.Threads), 0
	}
	return s
}

func (g *gpu) fits(m *schedule.March) bool {
	const registers, mostEach, forTheRest = 1 << 16, 255, 20
	b := emit.NewBlock(m)
	for _, o := range m.Operands {
		for _, n := range o.Outside() { // its rows are as short as the ghosts are deep, and must hold whole vectors
			if g.Places[n].Origin%m.Lanes != 0 || g.Places[n].Row%m.Lanes != 0 {
				return false
			}
		}
	}
	if m.Shares() {
		overlap := b.Before.Add(b.After)
		if g.Owned.Size()[1]*g.Owned.Size()[2] > 1<<30 || overlap[1] >= m.Threads/m.RowThreads*m.Rows ||
			overlap[2] >= b.Width() {
			return false
		}
	} else if m.Halo.Size()[1]*m.Halo.Size()[2] > 1 {
		return false
	}
	return b.Bound*m.Blocks <= 2048 && b.Registers()+forTheRest <= min(mostEach, registers/(b.Bound*m.Blocks)) &&
		m.Blocks*b.Shared*m.ElementSize() <= g.sharedBytes
}

func (*gpu) program(m *schedule.March, places []graph.Place) device.Program {
	return device.Program{Name: m.Name, CUDA: emit.NewBlock(m).Program(places)}
}

// sweep is the Sweep of csrc/frames/sweep.cu.tmpl.
type sweep struct {
	lo, hi               [3]int32
	rowTiles, planeTiles uint32
	planes, rowShift     int32
}

// sweeps has room for a box's whole rim.
type sweeps struct {
	of           [6]sweep
	origin, size [3]int32
	dry          int32
}

func (g *gpu) launch(p *part, how schedule.Schedule, boxes []geom.Box, dry bool) (Launch, error) {
	kernel, err := p.load()
	if err != nil {
		return nil, err
	}
	shape, all := g.cover(emit.NewBlock(p.March), how, boxes)
	if dry {
		all.dry = -1
	}
	uses, last := p.Uses(), any(all)
	var args []any
	places, boxed := make([]graph.Place, len(uses.Operands)), make([]any, len(uses.Operands))
	var numbers *graph.Numbers
	var live any
	return func(o *Operands) error {
		args = args[:0]
		for _, b := range uses.Buffers {
			args = append(args, o.Buffers[b].Arg(uses.Written[b]))
		}
		for i, operand := range uses.Operands {
			if boxed[i] == nil || places[i] != o.Places[operand] {
				places[i], boxed[i] = o.Places[operand], o.Places[operand]
			}
		}
		args = append(args, boxed...)
		for _, c := range o.Cells[:uses.Cells] {
			args = append(args, c.Memory.Arg(false))
		}
		if uses.Numbers > 0 {
			if numbers != o.Numbers {
				numbers, live = o.Numbers, device.Live(g.device, o.Numbers)
			}
			args = append(args, live)
		}
		if len(p.Sums) > 0 {
			args = append(args, o.Sums.tallies.Arg(true))
		}
		args = append(args, last)
		return kernel.Launch(o.Stream, shape, args...)
	}, nil
}

// cover lays blocks over the boxes.
func (g *gpu) cover(b *emit.Block, how schedule.Schedule, boxes []geom.Box) (shape device.Shape, all sweeps) {
	span := func(box geom.Box) int { return box.Hi[2] - box.Lo[2]&-b.Lanes }
	shape.Block.X, shape.SharedBytes = warp, b.Shared*b.ElementSize()
	across := make([]int, len(boxes))
	for n, box := range boxes {
		x, y := how.RowThreads, how.Threads/how.RowThreads
		if !b.Shares() { // a box that is thin along one axis of the block leaves its threads to the other
			vectors := ceilPow2(geom.CeilDiv(span(box), b.Lanes))
			y = min(ceilPow2(box.Size()[1]), how.Threads/min(x, vectors))
			x = min(vectors, how.Threads/y)
		}
		across[n], shape.Block.X = x, max(shape.Block.X, x*y)
	}
	overlap, tiles := b.Before.Add(b.After), 0
	for n, box := range boxes {
		rowTiles := geom.CeilDiv(span(box), across[n]*b.Lanes-overlap[2])
		planeTiles := rowTiles * geom.CeilDiv(box.Size()[1], shape.Block.X/across[n]*b.Rows-overlap[1])
		tiles += box.Size()[0] * planeTiles
		all.of[n] = sweep{
			lo: box.Lo.Int32(), hi: box.Hi.Int32(),
			rowTiles: uint32(rowTiles), planeTiles: uint32(planeTiles), rowShift: int32(bits.TrailingZeros(uint(across[n]))),
		}
	}
	planes := cmp.Or(how.Planes, g.usualPlanes(b, tiles, len(boxes)))
	for n, box := range boxes {
		marches := geom.CeilDiv(box.Size()[0], planes)
		all.of[n].planes = int32(planes)
		if b.Start[0] < 0 { // long marches are made even
			all.of[n].planes = int32(geom.CeilDiv(box.Size()[0], marches))
		}
		shape.Grid = cuda.Dim{X: max(shape.Grid.X, int(all.of[n].planeTiles)*marches), Y: len(boxes)}
	}
	all.origin, all.size = g.Owned.Lo.Int32(), g.Owned.Size().Int32()
	return shape, all
}

// usualPlanes has small boxes march less far, so that there are still blocks for every multiprocessor. A rim
// makes do with fewer: each block first reads the planes before its own, which doubles a short march.
func (g *gpu) usualPlanes(b *emit.Block, tiles, boxes int) int {
	idle, blocksEach := -b.Start[0], 8
	if boxes > 1 || idle > 0 {
		blocksEach = 4
	}
	return min(8+12*idle, max(1+idle, tiles/(blocksEach*g.device.Traits().Units)))
}

func ceilPow2(n int) int { return 1 << bits.Len(uint(n-1)) }
