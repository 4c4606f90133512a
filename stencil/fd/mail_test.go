package fd_test

import (
	"math"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

// A GPU takes the ghosts beyond the ends of the rows straight from their messages. The CPU unpacks them.

func TestRowEndsFromMessages(t *testing.T) {
	cases := func(t *testing.T, job *bind.Job) {
		const wave = "next(u) = 2*u - prev(u) + laplace(u, 8)/64"
		all := []int{0, 1, 2}
		sameOnTheCPU[float32](t, job, "whole vectors", wave, 48, all)
		sameOnTheCPU[float32](t, job, "rows of no whole vectors", wave, 39, all)
		sameOnTheCPU[float64](t, job, "walls", "next(u) = u + dzz(u, 2)/8 + dxx(u, 2)/8 + at(v, 0, 0, 2)", 24, nil)
		sameOnTheCPU[float64](t, job, "a later reader", "v = at(u, 0, 0, -1); next(u) = at(v, 0, 0, 1)/2 + dz(u, 2)", 24, all[2:])
	}
	t.Run("gpu", func(t *testing.T) {
		t.Run("alone", func(t *testing.T) { cases(t, testjob.GPU(t)) })
		testjob.OnGPUs(t, 3, cases)
	})
}

func sameOnTheCPU[T stencil.Real](t *testing.T, job *bind.Job, what, text string, length int, periodic []int) {
	t.Helper()
	run := func(job *bind.Job) []T {
		grid := optest.Grid(t, job, []int{10, 11, length},
			stencil.Ranks(1, 1, job.World.Size()), stencil.Periodic(periodic...), stencil.WrapThroughMPI(periodic...))
		var walls []stencil.FieldOption
		if periodic == nil {
			walls = append(walls, both(2, stencil.AntiMirror))
		}
		wavy := func(p []int) T { return T(math.Sin(float64(p[0] + 3*p[1] + 7*p[2]*p[2]))) }
		u, v := filled(t, grid, wavy, walls...), filled(t, grid, wavy, walls...)
		advance(t, grid, text, fd.Names{"u": u, "v": v}, 3, fd.StepsPerPass(1))
		return gathered(t, u, v)
	}
	sameBits(t, what, run(job), run(&bind.Job{World: job.World}))
}

func TestRowEndsAreNotUnpacked(t *testing.T) {
	job := testjob.GPU(t)
	grid := optest.Grid(t, job, []int{4, 4, 24}, stencil.Periodic(2), stencil.WrapThroughMPI(2))
	step := must.Get(fd.Compile(grid, "next(u) = u + dzz(u, 2)/8", fd.Names{"u": zeros(grid)}))
	must.OK(t, step.Run(), step.Run())
	before := job.Device.Counters().Launches
	must.OK(t, step.Run())
	if got := job.Device.Counters().Launches - before; got != 3 {
		t.Errorf("a step takes %d launches, want one each to pack, for the interior and for the rows' ends", got)
	}
}
