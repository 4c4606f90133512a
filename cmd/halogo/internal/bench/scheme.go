package bench

import (
	"errors"
	"maps"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// scheme is a time step on float32 fields, with what its first step must give.
type scheme struct {
	equations, detail string
	shape             [3]int
	options           []stencil.GridOption
	arrays            int // that a step must read or write

	now, before map[string]noise // each field at the start, and the previous level of those that have one
	after       map[string]formula
}

// time checks the first step, and times single steps.
func (s scheme) time(job *bind.Job) (_ result, err error) {
	grid, err := stencil.NewGrid(job, s.shape[:], s.options...)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	step, err := s.checkedStep(job, grid)
	if err != nil {
		return result{}, err
	}
	t, err := repeat(job, 7, 0.05, step.Run)
	return stepResult(job, grid, "float32, "+s.detail, 4*s.arrays, t), err
}

func (s scheme) checkedStep(job *bind.Job, grid *stencil.Grid) (*fd.Step, error) {
	order := slices.Sorted(maps.Keys(s.now)) // the same on all ranks
	fields, names := map[string]*stencil.Field[float32]{}, fd.Names{}
	for _, name := range order {
		f, err := stencil.NewField[float32](grid)
		if err != nil {
			return nil, err
		}
		fields[name], names[name] = f, f
	}
	step, err := fd.Compile(grid, s.equations, names)
	if err != nil {
		return nil, err
	}
	for _, name := range order {
		err := fill(fields[name], s.now[name])
		if before, ok := s.before[name]; ok && err == nil {
			err = fill(fields[name].Prev(), before)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := step.Run(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.after)) {
		if err := agrees(job, fields[name], 2e-6, s.after[name]); err != nil {
			return nil, err
		}
	}
	return step, nil
}

// stepResult is the result of a step that must move so many bytes a point.
func stepResult(job *bind.Job, grid *stencil.Grid, detail string, bytes int, t timing) result {
	r := newResult(named([3]int(grid.Shape()))+" "+detail, t)
	r.PointRate = float64(grid.Bounds().Len()) / t.median / 1e9
	r.Rate = float64(bytes) * r.PointRate
	r.DeviceSize = cli.Counters(job).Bytes
	return r
}

func only(r result, err error) ([]result, error) { return []result{r}, err }
