package bench

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// scheme is a time step, with what its first step must give.
type scheme[T stencil.Real] struct {
	equations, detail string
	shape             [3]int
	options           []stencil.GridOption
	arrays            int // that a step must read or write

	now, before map[string]noise // each field at the start, and the previous level of those that have one
	after       map[string]formula

	layouts map[string][]stencil.FieldOption
	clock   *fd.Clock
	bind    func(fields fd.Names) fd.Names // gives the equations' names, if they are not those of the fields
}

// time checks the first step, and times single steps.
func (s scheme[T]) time(job *bind.Job) (_ result, err error) {
	grid, err := stencil.NewGrid(job, s.shape[:], s.options...)
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	step, err := s.checkedStep(job, grid)
	if err != nil {
		return result{}, err
	}
	t, err := measure.Repeat(job, 7, 0.05, step.Run)
	number := reflect.TypeFor[T]()
	return stepResult(job, grid, number.Name()+", "+s.detail, int(number.Size())*s.arrays, t), err
}

func (s scheme[T]) checkedStep(job *bind.Job, grid *stencil.Grid) (*fd.Step, error) {
	order := slices.Sorted(maps.Keys(s.now)) // the same on all ranks
	fields, names := map[string]*stencil.Field[T]{}, fd.Names{}
	for _, name := range order {
		f, err := stencil.NewField[T](grid, s.layouts[name]...)
		if err != nil {
			return nil, err
		}
		fields[name], names[name] = f, f
	}
	if s.bind != nil {
		names = s.bind(names)
	}
	var options []fd.Option
	if s.clock != nil {
		options = append(options, fd.WithClock(s.clock))
	}
	step, err := fd.Compile(grid, s.equations, names, options...)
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
	tolerance := 2e-6
	if elem.Size[T]() == 8 {
		tolerance = 1e-14
	}
	for _, name := range slices.Sorted(maps.Keys(s.after)) {
		if err := agrees(job, fields[name], tolerance, s.after[name]); err != nil {
			return nil, err
		}
	}
	return step, nil
}

// stepResult is the result of a step that must move so many bytes a point.
func stepResult(job *bind.Job, grid *stencil.Grid, detail string, bytes int, t measure.Timing) result {
	r := newResult(named([3]int(grid.Shape()))+" "+detail, t)
	r.PointRate = float64(grid.Bounds().Len()) / t.Median / 1e9
	r.Rate = float64(bytes) * r.PointRate
	r.DeviceSize = cli.Counters(job).Bytes
	return r
}

// smallCube is the shape for a scheme with many fields.
func smallCube(job *bind.Job, size int) [3]int {
	if job.Device == nil {
		return cube(min(size, 128))
	}
	return cube(min(size, 256))
}

func only(r result, err error) ([]result, error) { return []result{r}, err }
