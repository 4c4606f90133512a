package bench

import (
	"errors"
	"fmt"
	"slices"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/cli"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/linop"
)

// system is a matrix with (2*pad+1)^3 diagonals on a float64 cube, and two vectors.
type system struct {
	job       *bind.Job
	size, pad int
	grid      *stencil.Grid
	x, y      *stencil.Field[float64]
	values    noise // those of x
	entry     func(row, column []int) float64
}

// withSystem calls f with x filled at random.
func withSystem(job *bind.Job, size, pad int, f func(*system) (result, error)) (_ []result, err error) {
	s := &system{job: job, size: size, pad: pad, values: noise{seed: 1, scale: 1, shape: cube(size)}}
	if s.grid, err = stencil.NewGrid(job, []int{size, size, size}); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.grid.Close()) }()
	pair, err := stencil.NewBlock[float64](stencil.Space{s.grid, s.grid})
	if err != nil {
		return nil, err
	}
	s.x, s.y = pair[0], pair[1]
	if err := fill(s.x, s.values); err != nil {
		return nil, err
	}
	r, err := f(s)
	r.Case = fmt.Sprintf("%d^3 float64, %d diagonals", size, s.diagonals())
	r.DeviceSize = cli.Counters(job).Bytes
	return []result{r}, err
}

func (s *system) diagonals() int { return (2*s.pad + 1) * (2*s.pad + 1) * (2*s.pad + 1) }

// random is an entry that stays the same when its row and column trade places.
func (s *system) random(row, column []int) float64 {
	i, j := (row[0]*s.size+row[1])*s.size+row[2], (column[0]*s.size+column[1])*s.size+column[2]
	return float64(noise{seed: 2, scale: 1}.number(min(i, j)<<24 + max(i, j)))
}

func (s *system) stored(symmetric bool, entry func(row, column []int) float64) (*linop.Stencil[float64], error) {
	a, err := linop.NewStencil[float64](s.grid, s.grid, linop.Band{Pads: []int{s.pad}, Symmetric: symmetric})
	if s.entry = entry; err == nil {
		err = a.Fill(entry)
	}
	return a, err
}

// check compares a's product with the entries.
func (s *system) check(a linop.Operator[float64]) error {
	if err := a.Apply(s.y, s.x); err != nil {
		return err
	}
	return agrees(s.job, s.y, 1e-13, s.product)
}

func (s *system) product(at [3]int) (sum float64) {
	row := at[:]
	columns := stencil.Box{Lo: slices.Clone(row), Hi: slices.Clone(row)}
	for a, i := range row {
		columns.Lo[a], columns.Hi[a] = max(0, i-s.pad), min(s.size, i+s.pad+1)
	}
	for _, column := range columns.Points() {
		sum += s.entry(row, column) * float64(s.values.at(column))
	}
	return sum
}

// time checks and times a's product, which reads the given number of stored entries a row.
func (s *system) time(a linop.Operator[float64], entries int, err error) (result, error) {
	if err == nil {
		err = s.check(a)
	}
	if err != nil {
		return result{}, err
	}
	t, err := measure.Repeat(s.job, 7, 0.02, func() error { return a.Apply(s.y, s.x) })
	r := newResult("", t)
	r.Rate = 8 * float64((entries+2)*s.grid.Bounds().Len()) / t.Median / 1e9
	return r, err
}

func matvec(job *bind.Job, most int) (all []result, err error) {
	for i, size := range []int{64, 96, 128} {
		results, err := withSystem(job, min(size, most), 3-i, func(s *system) (result, error) {
			a, err := s.stored(false, s.random)
			return s.time(a, s.diagonals(), err)
		})
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

func matvecSymmetric(job *bind.Job, most int) ([]result, error) {
	return withSystem(job, min(64, most), 3, func(s *system) (result, error) {
		a, err := s.stored(true, s.random)
		return s.time(a, s.diagonals()/2+1, err)
	})
}

func matvecKronecker(job *bind.Job, most int) ([]result, error) {
	return withSystem(job, min(64, most), 3, func(s *system) (result, error) {
		entry := func(axis, i, j int) float64 {
			return float64(noise{seed: uint64(3 + axis), scale: 1}.number(i*s.size + j))
		}
		factors := make([]*linop.CSR[float64], 3)
		for axis := range factors {
			factors[axis] = linop.Banded(s.size, s.size, s.pad, s.pad, false, func(i, j int) float64 { return entry(axis, i, j) })
		}
		s.entry = func(i, j []int) float64 { return entry(0, i[0], j[0]) * entry(1, i[1], j[1]) * entry(2, i[2], j[2]) }
		a, err := linop.NewKronecker(s.grid, s.grid, factors...)
		return s.time(a, 0, err)
	})
}
