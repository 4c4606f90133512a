package mesh

import (
	"errors"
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
type mover[T Number] struct {
	batches []*batch
	kernel  device.Kernel
}

// batch is the moves of one launch. They number the arrays by their place in the batch.
type batch struct {
	moves   device.Array[move]
	arrays  []int
	written [batchArrays]bool
	shape   device.Shape
	args    [batchArrays + 1]any
}

// add appends moves that may run at once, after all earlier ones. They take one launch if its limits allow.
func (m *mover[T]) add(g *Grid, moves []move) (err error) {
	if len(moves) > 0 {
		m.kernel, err = device.Written[T](g.Device(), CopyProgram[T](), "copy_boxes")
	}
	for len(moves) > 0 && err == nil {
		b := &batch{}
		var taken []move
		for len(moves) > 0 && len(taken) < batchMoves {
			mv, fits := b.admit(moves[0])
			if !fits {
				break
			}
			if mv.size.Count() > math.MaxInt32 {
				return fmt.Errorf("a face of %d ghosts exceeds the limit of 2^31", mv.size.Count())
			}
			taken, moves = append(taken, mv.widened(geom.Lanes[T]())), moves[1:]
		}
		b.shape = copyShape(taken...)
		b.moves, err = device.ArrayOf(g.Device(), append(taken, move{})) // which ends the list for the twin
		m.batches = append(m.batches, b)
	}
	return err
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

func (m *mover[T]) run(s *cuda.Stream, arrays []device.Array[T]) error {
	for _, b := range m.batches {
		for i := range batchArrays {
			n := min(i, len(b.arrays)-1) // spare parameters repeat the last
			b.args[i] = arrays[b.arrays[n]].Arg(b.written[n])
		}
		b.args[batchArrays] = b.moves.Arg(false)
		if err := m.kernel.Launch(s, b.shape, b.args[:]...); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover[T]) free() (err error) {
	for _, b := range m.batches {
		err = errors.Join(err, b.moves.Free())
	}
	*m = mover[T]{}
	return err
}
