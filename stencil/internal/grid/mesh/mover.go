package mesh

import (
	"fmt"
	"math"
	"slices"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/stencil/internal/device"
	"github.com/halogo/halogo/stencil/internal/grid/geom"
)

// The limits of one launch of copy_boxes.
const (
	batchArrays = 8
	batchMoves  = math.MaxUint16
)

// mover repeats moves among a list of arrays, which may be other ones each time.
type mover[T Number] []*batch

// batch is the moves of one launch. They number the arrays by their place in the batch.
type batch struct {
	kernel  device.Kernel
	arrays  []int
	written [batchArrays]bool
	shape   device.Shape
	args    [batchArrays + 1]any // the arrays, then the moves
}

// newMover takes moves that may run at once. They are one launch if its limits allow.
func newMover[T Number](p *device.Pool, moves []move) (m mover[T]) {
	// Each field's moves come together, so that many fields take few launches.
	field := func(m move) int { return max(m.toArray, m.fromArray) }
	slices.SortStableFunc(moves, func(a, b move) int { return field(a) - field(b) })
	for len(moves) > 0 {
		b := &batch{kernel: device.Load[T](p, CopyProgram[T](), "copy_boxes")}
		var taken []move
		for len(moves) > 0 && len(taken) < batchMoves {
			mv, fits := b.admit(moves[0])
			if !fits {
				break
			}
			if mv.size.Count() > math.MaxInt32 {
				p.Fail(fmt.Errorf("a face of %d ghosts exceeds the limit of 2^31", mv.size.Count()))
			}
			taken, moves = append(taken, mv.widened(geom.Lanes[T]())), moves[1:]
		}
		b.shape = copyShape(taken...)
		b.args[batchArrays] = device.Upload(p, append(taken, move{})).Arg(false) // which ends the list for the twin
		m = append(m, b)
	}
	return m
}

// admit renumbers a move's arrays, if the batch has room for them.
func (b *batch) admit(m move) (_ move, fits bool) {
	arrays := b.arrays
	for _, number := range []*int{&m.toArray, &m.fromArray} {
		if !slices.Contains(arrays, *number) {
			arrays = append(arrays, *number)
		}
		*number = slices.Index(arrays, *number)
	}
	if fits = len(arrays) <= batchArrays; fits {
		b.arrays, b.written[m.toArray] = arrays, true
	}
	return m, fits
}

func (m mover[T]) run(s *cuda.Stream, arrays []device.Array[T]) error {
	for _, b := range m {
		for i := range batchArrays {
			n := min(i, len(b.arrays)-1) // spare parameters repeat the last
			b.args[i] = arrays[b.arrays[n]].Arg(b.written[n])
		}
		if err := b.kernel.Launch(s, b.shape, b.args[:]...); err != nil {
			return err
		}
	}
	return nil
}
