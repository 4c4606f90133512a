package bench

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func wave(job *bind.Job, size int) ([]result, error) {
	r, err := timeWave(job, size, false)
	return []result{r}, err
}

// timeWave checks and times the step. A periodic cube wraps its two slow axes through MPI.
func timeWave(job *bind.Job, size int, periodic bool) (r result, err error) {
	var options []stencil.GridOption
	if periodic {
		options = append(options, stencil.Periodic(0, 1, 2), stencil.WrapThroughMPI(0, 1))
	}
	grid, err := stencil.NewGrid(job, []int{size, size, size}, options...)
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	u, err := stencil.NewField[float32](grid)
	if err != nil {
		return r, err
	}
	c, err := stencil.NewField[float32](grid)
	if err != nil {
		return r, err
	}
	step, err := fd.Compile(grid, "next(u) = 2*u - prev(u) + c*laplace(u, 8)", fd.Names{"u": u, "c": c})
	if err != nil {
		return r, err
	}
	now, before, speed := noise{1, 1, size, periodic}, noise{2, 1, size, periodic}, noise{3, 0.1, size, periodic} // slow enough to be stable
	if err := errors.Join(fill(u, now), fill(u.Prev(), before), fill(c, speed), step.Run()); err != nil {
		return r, err
	}
	if err := mpi.Agree(job.World, checkWave(u, now, before, speed)); err != nil {
		return r, err
	}

	t, err := repeat(job, 7, 0.05, step.Run)
	r = newResult(fmt.Sprintf("%d^3 float32, order 8", size), t)
	r.Rate = 16 * float64(grid.Bounds().Len()) / t.median / 1e9
	if job.Device != nil {
		r.DeviceSize = job.Device.Counters().Bytes
	}
	return r, err
}

// checkWave compares the first step with the formula, on both faces and a middle plane of each axis.
func checkWave(u *stencil.Field[float32], now, before, speed noise) error {
	weights := []float64{-205.0 / 72, 8.0 / 5, -1.0 / 5, 8.0 / 315, -1.0 / 560}
	formula := func(p []int) float64 {
		laplace := 3 * weights[0] * float64(now.at(p))
		for axis, home := range [3]int(p) {
			for k := 1; k < len(weights); k++ {
				for _, p[axis] = range []int{home - k, home + k} {
					laplace += weights[k] * float64(now.at(p))
				}
			}
			p[axis] = home
		}
		return 2*float64(now.at(p)) - float64(before.at(p)) + float64(speed.at(p))*laplace
	}
	var wrong error
	for axis := range 3 {
		for _, index := range []int{0, now.size / 2, now.size - 1} {
			plane := u.Grid().Bounds()
			plane.Lo[axis], plane.Hi[axis] = index, index+1
			values, err := u.Gather(plane)
			if err != nil {
				return err
			}
			for n, p := range plane.Points() {
				if values == nil || wrong != nil {
					break
				}
				if want := formula(p); !(math.Abs(float64(values[n])-want) < 2e-6) {
					wrong = fmt.Errorf("wrong value at %v: %v, not %v", p, values[n], want)
				}
			}
		}
	}
	return wrong
}
