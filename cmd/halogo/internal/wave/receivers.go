package wave

import (
	"errors"
	"os"
	"slices"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// readOnce gives all ranks what rank 0 reads. As no other opens the file, it may be a pipe.
func readOnce(world *mpi.Comm, name string, read func() ([]float64, error)) (values []float64, err error) {
	if world.Rank() == 0 {
		values, err = read()
	}
	if err := mpi.Agree(world, err); err != nil {
		return nil, cli.Badf("%s: %w", name, err)
	}
	count := []int{len(values)}
	if err := mpi.Bcast(world, count, 0); err != nil {
		return nil, err
	}
	if world.Rank() != 0 {
		values = make([]float64, count[0])
	}
	return values, mpi.Bcast(world, values, 0)
}

func (t *shot) readPositionFile(world *mpi.Comm, flag, path string) ([][]float64, error) {
	values, err := readOnce(world, flag+" "+path, func() ([]float64, error) {
		f, err := os.Open(path)
		if err != nil {
			return nil, errors.Unwrap(err) // readOnce names the file
		}
		defer func() { _ = f.Close() }() // it was only read
		return readPositions(f, len(t.shape), t.checkInside)
	})
	return slices.Collect(slices.Chunk(values, len(t.shape))), err
}

// readReceivers takes the positions from --receivers.
func (t *shot) readReceivers(world *mpi.Comm) (err error) {
	if t.receiverFile != "" {
		t.positions, err = t.readPositionFile(world, "--receivers", t.receiverFile)
		t.positionsDigest = digestOf(t.positions)
	}
	return err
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
