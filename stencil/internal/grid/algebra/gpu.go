package algebra

import (
	"unsafe"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

const (
	blockThreads = 256
	blocksEach   = 4 // multiprocessor, for a pass that ends in its last block: all are then resident at once

	sumWords = int(unsafe.Sizeof(sum{}) / 8)
	// Where the rank's totals and the sets to be merged start in a workspace's words, as in csrc/kernels/sums.h.
	totalsAt = 16
	setsAt   = totalsAt + maxSums*sumWords
)

// variant is what a pass is compiled for.
type variant struct {
	pass    *Pass
	element any
	exact   bool
}

// frame is the Frame of csrc/kernels/sums.h.
type frame struct {
	items, perRow, rows, columns int64
	carries, ranks, finishes     int64
}

// cell is the Cell of csrc/kernels/sums.h.
type cell struct {
	value complex128
	at, _ int64
}

func (c *call[T]) onGPU(s *cuda.Stream) error {
	w := c.work
	kernel, err := c.kernel()
	if err != nil {
		return err
	}
	comm := w.grid.Comm()
	gathers := comm.Size() > 1 && len(c.pass.sums) > 0
	if gathers {
		if err := w.grid.Home().Direct("a sum over ranks"); err != nil {
			return err
		}
	}
	for part := range c.parts {
		if err := c.launch(s, kernel, part, frame{carries: flag(part > 0), finishes: flag(part == c.parts-1 && !gathers)}); err != nil {
			return err
		}
	}
	switch {
	case c.parts == 0:
		return c.launch(s, kernel, 0, frame{finishes: 1})
	case !gathers:
		return nil
	}
	// Every rank merges all ranks' totals in one order, so all decide alike, whatever MPI's reductions would do.
	words := len(c.pass.sums)
	if c.exact {
		words *= sumWords
	}
	mine, err := w.words.Slice(totalsAt, totalsAt+words)
	if err != nil {
		return err
	}
	all, err := w.words.Slice(setsAt, setsAt+comm.Size()*words)
	if err == nil {
		err = mpi.Allgather(comm, all.Device, mine.Device)
	}
	if err != nil {
		return err
	}
	return c.launch(s, kernel, 0, frame{ranks: int64(comm.Size()), finishes: 1})
}

func flag(b bool) int64 { return int64(real(truth(b))) }

func (w *Workspace) mostBlocks() int {
	return blocksEach * w.grid.Stream().Device().Properties().Multiprocessors
}

func (c *call[T]) kernel() (k *cuda.Kernel, err error) {
	w, key := c.work, variant{c.pass, T(0), c.exact}
	if w.words.Device == nil {
		if w.words, err = device.NewArray[uint64](w.grid.Device(), setsAt+max(w.mostBlocks(), w.grid.Comm().Size())*maxSums*sumWords); err != nil {
			return nil, err
		}
	}
	if k = w.kernels[key]; k == nil {
		k, err = w.grid.Generated(Program[T](c.pass, c.exact))
		w.kernels[key] = k
	}
	return k, err
}

func (c *call[T]) launch(s *cuda.Stream, kernel *cuda.Kernel, part int, f frame) error {
	g, arrays, err := c.arrays(part)
	if err != nil {
		return err
	}
	if g != nil && f.ranks == 0 {
		size := g.Owned().Size()
		f.rows, f.columns = int64(size[1]), int64(size[2])
		f.perRow = int64(geom.CeilDiv(size[2], geom.Lanes[T]()))
		f.items = int64(size[0]) * f.rows * f.perRow
	}
	const warp = 32
	threads := int(max(f.items, f.ranks, 1))
	shape := cuda.Shape{Grid: cuda.Dim{X: 1}, Block: cuda.Dim{X: min(blockThreads, geom.RoundUp(threads, warp))}}
	ends := len(c.pass.tail) > 0
	if f.ranks == 0 {
		most := 1 << 30
		if ends {
			most = c.work.mostBlocks()
		}
		shape.Grid.X = min(most, geom.CeilDiv(threads, blockThreads))
	}

	words := c.work.words.Arg(ends)
	args := append(make([]any, 0, 2+2*len(arrays)), f, words)
	for p, param := range c.pass.params {
		switch arg := c.cells[p]; {
		case param.kind == vector:
			args = append(args, arrays[p].Arg(param.written), c.vectors[p][part].Layout().Strides())
		case arg.memory == nil:
			args = append(args, words, cell{value: arg.value, at: -1}) // the pointer goes unused
		default:
			args = append(args, arg.memory.Arg(param.written), cell{at: int64(arg.at)})
		}
	}
	return kernel.Launch(s, shape, args...)
}
