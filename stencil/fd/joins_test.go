package fd_test

import (
	"testing"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func TestADifferenceCrossesAJoinOnlyAtOneSpacing(t *testing.T) {
	job := testjob.CPU(t)
	for _, c := range []struct {
		text    string
		spacing []float64 // of the other grid, whose second axis goes on from the first of ours
		refused bool
	}{
		{"w = dx(u, 2)", []float64{2, 0.25}, true},
		{"w = dx(u, 2)", []float64{0.25, 0.5}, false},
		{"w = dy(u, 2) + at(u, 1, 0)", []float64{2, 0.25}, false},
		{"w[inner] = dx(u, 2)", []float64{2, 0.25}, false},
	} {
		grid := optest.Grid(t, job, []int{4, 3}, stencil.Spacing(0.5, 2))
		u, v := zeros(grid), zeros(optest.Grid(t, job, []int{3, 5}, stencil.Spacing(c.spacing...)))
		names := fd.Names{"u": u, "w": zeros(grid), "inner": stencil.Box{Lo: []int{0, 0}, Hi: []int{3, 3}}}
		step := must.Get(fd.Compile(grid, c.text, names))
		must.OK(t, stencil.Join(stencil.Face[float64]{Field: u, High: true}, stencil.Face[float64]{Field: v, Axis: 1}, stencil.Orientation{}))
		if c.refused {
			must.Say(t, step.Run(), "axis 0", "spacing 0.5 to 0.25")
		} else {
			must.OK(t, step.Run())
		}
	}
}
