package wave

import (
	"fmt"
	"io"
	"os"

	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

// readReceivers takes the positions from --receivers. Rank 0 alone opens the file, so it may be a pipe.
func (t *shot) readReceivers(world *mpi.Comm) (err error) {
	if t.receiverFile == "" {
		return nil
	}
	var data []byte
	if world.Rank() == 0 {
		data, err = readText(t.receiverFile)
	}
	if err := mpi.Agree(world, err); err != nil {
		return cli.Badf("--receivers: %w", err)
	}
	texts, err := mpi.AllgatherText(world, string(data))
	if err != nil {
		return err
	}
	if t.positions, err = parsePositions(texts[0], len(t.shape), t.checkInside); err != nil {
		return cli.Badf("--receivers %s: %w", t.receiverFile, err)
	}
	t.positionsDigest = digestOf(t.positions)
	return nil
}

func readText(path string) ([]byte, error) {
	const longest = 256 << 20
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }() // it was only read
	data, err := io.ReadAll(io.LimitReader(f, longest+1))
	if len(data) > longest {
		return nil, fmt.Errorf("%s is over 256 MiB, too long for a list of positions", path)
	}
	return data, err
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
