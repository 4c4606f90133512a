package wave

import (
	"errors"
	"os"
	"slices"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// readReceivers takes the positions from --receivers. Rank 0 alone opens the file, so it may be a pipe.
func (t *shot) readReceivers(world *mpi.Comm) (err error) {
	if t.receiverFile == "" {
		return nil
	}
	var values []float64
	if world.Rank() == 0 {
		values, err = t.readReceiverFile()
	}
	if err := mpi.Agree(world, err); err != nil {
		return cli.Badf("--receivers %s: %w", t.receiverFile, err)
	}
	count := []int{len(values)}
	if err := mpi.Bcast(world, count, 0); err != nil {
		return err
	}
	if world.Rank() != 0 {
		values = make([]float64, count[0])
	}
	if err := mpi.Bcast(world, values, 0); err != nil {
		return err
	}
	t.positions = slices.Collect(slices.Chunk(values, len(t.shape)))
	t.positionsDigest = digestOf(t.positions)
	return nil
}

func (t *shot) readReceiverFile() ([]float64, error) {
	f, err := os.Open(t.receiverFile)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer func() { _ = f.Close() }() // it was only read
	return readPositions(f, len(t.shape), t.checkInside)
}

// columns is the box of the model's horizontal indices: without --receivers, one receiver each.
func (t *shot) columns() stencil.Box {
	return stencil.Box{Lo: make([]int, t.depthAxis()), Hi: t.shape[:t.depthAxis()]}
}

// rowShape is that of the record at one time.
func (t *shot) rowShape() []int {
	if t.positions != nil {
		return []int{len(t.positions)}
	}
	return t.columns().Shape()
}

func (t *shot) receiverCount() int {
	if t.positions != nil {
		return len(t.positions)
	}
	return t.columns().Len()
}

func (t *shot) receivers() [][]float64 {
	if t.positions != nil {
		return t.positions
	}
	positions := make([][]float64, t.columns().Len())
	for n, column := range t.columns().Points() {
		for axis, i := range column {
			positions[n] = append(positions[n], float64(i)*t.spacing[axis])
		}
		positions[n] = append(positions[n], t.receiverDepth)
	}
	return positions
}
