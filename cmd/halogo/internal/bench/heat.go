package bench

import (
	"errors"
	"fmt"
	"math"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cmd/halogo/internal/measure"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

const (
	heatEquation     = "next(u) = u + 0.1*laplace(u, 2)"
	residualEquation = "\nresidual = sum(pow(next(u) - u, 2))"
	wallEquations    = `
		next(u)[west] = at(u, 1, 0, 0)
		next(u)[east] = 1
		next(u)[south] = 0
		next(u)[north] = at(u, 0, -1, 0)
		next(u)[bottom] = at(u, 0, 0, 1)
		next(u)[top] = 0.5`
)

// heatCase is a use of the heat step.
type heatCase struct {
	steps           int // a call
	walls, residual bool
}

func heat(job *bind.Job, size int) ([]result, error) {
	return evenAndOdd(size, func(shape [3]int) (result, error) { return heatCase{steps: 1}.time(job, shape) })
}

func heatResidual(job *bind.Job, size int) ([]result, error) {
	return only(heatCase{steps: 1, residual: true}.time(job, cube(size)))
}

func heatSteps(job *bind.Job, size int) ([]result, error) {
	return only(heatCase{steps: manySteps(job)}.time(job, cube(size)))
}

func heatWalls(job *bind.Job, size int) ([]result, error) {
	return only(heatCase{steps: manySteps(job), walls: true}.time(job, cube(size)))
}

func manySteps(job *bind.Job) int {
	if job.Device == nil {
		return 40
	}
	return 100
}

func (h heatCase) time(job *bind.Job, shape [3]int) (_ result, err error) {
	grid, err := stencil.NewGrid(job, shape[:])
	if err != nil {
		return result{}, err
	}
	defer func() { err = errors.Join(err, grid.Close()) }()
	u, step, err := h.checkedStep(job, grid)
	if err == nil && h.steps > 1 {
		err = h.checkRepeat(job, u, step)
	}
	if err != nil {
		return result{}, err
	}
	t, err := measure.Repeat(job, 7, 0.05, func() error { return step.Repeat(h.steps) })
	detail := "float64"
	if h.steps > 1 {
		detail += fmt.Sprintf(", a step of %d, %d a pass", h.steps, step.StepsPerPass())
	}
	n := float64(h.steps)
	return stepResult(job, grid, detail, 16, t.Per(n)), err
}

// checkedStep returns a field after its first step, which it has checked.
func (h heatCase) checkedStep(job *bind.Job, grid *stencil.Grid) (*stencil.Field[float64], *fd.Step, error) {
	u, err := stencil.NewField[float64](grid)
	if err != nil {
		return nil, nil, err
	}
	start := noise{seed: 1, scale: 1, shape: [3]int(grid.Shape())}
	equations, names := heatEquation, fd.Names{"u": u}
	want := func(p [3]int) float64 { return start.value(p) + 0.1*laplacian(start.value, 2)(p) }
	if h.walls {
		equations += wallEquations
		nameFaces(grid, names)
		want = walled(start, want)
	}
	var residual *stencil.Scalar[float64]
	if h.residual {
		residual, err = stencil.NewScalar[float64](grid)
		if err != nil {
			return nil, nil, err
		}
		equations += residualEquation
		names["residual"] = residual
	}
	step, err := fd.Compile(grid, equations, names)
	if err == nil {
		err = errors.Join(fill(u, start), step.Run())
	}
	if err == nil {
		err = agrees(job, u, 1e-14, want)
	}
	if err == nil && h.residual {
		err = checkResidual(u, start, residual)
	}
	return u, step, err
}

func nameFaces(grid *stencil.Grid, names fd.Names) {
	for axis, pair := range [][2]string{{"west", "east"}, {"south", "north"}, {"bottom", "top"}} {
		names[pair[0]], names[pair[1]] = grid.Face(axis, stencil.Low), grid.Face(axis, stencil.High)
	}
}

// walled is the result of wallEquations. Where faces meet, the later equation wins.
func walled(start noise, inside formula) formula {
	return func(p [3]int) float64 {
		switch {
		case p[2] == start.shape[2]-1:
			return 0.5
		case p[2] == 0:
			return start.value(moved(p, 2, 1))
		case p[1] == start.shape[1]-1:
			return start.value(moved(p, 1, -1))
		case p[1] == 0:
			return 0
		case p[0] == start.shape[0]-1:
			return 1
		case p[0] == 0:
			return start.value(moved(p, 0, 1))
		}
		return inside(p)
	}
}

// checkResidual compares the step's sum with the norm of the change in u.
func checkResidual(u *stencil.Field[float64], start noise, residual *stencil.Scalar[float64]) (err error) {
	change, err := stencil.NewField[float64](u.Grid())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, change.Close()) }()
	if err := errors.Join(fill(change, start), stencil.Axpy(change, -1, u)); err != nil {
		return err
	}
	norm, err := stencil.Norm(change, 2)
	if err != nil {
		return err
	}
	got, err := residual.Value()
	if err == nil && !(math.Abs(got-norm*norm) <= 1e-10*norm*norm) {
		err = fmt.Errorf("the residual is %v, not %v", got, norm*norm)
	}
	return err
}

// checkRepeat demands the bits of single steps, at every point.
func (h heatCase) checkRepeat(job *bind.Job, u *stencil.Field[float64], step *fd.Step) error {
	const steps = 19
	twin, single, err := h.checkedStep(job, u.Grid())
	for i := 0; i < steps && err == nil; i++ {
		err = single.Run()
	}
	if err == nil {
		err = errors.Join(step.Repeat(steps), stencil.Axpy(twin, -1, u))
	}
	if err != nil {
		return err
	}
	miss, err := stencil.Norm(twin, 1)
	if err == nil && miss != 0 {
		err = fmt.Errorf("%d steps in one call differ from single ones by %g in all", steps, miss)
	}
	return errors.Join(err, single.Close(), twin.Close())
}
