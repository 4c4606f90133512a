package spline_test

import (
	"fmt"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/spline"
)

func TestDegreesOfFreedomAreValuesAndIntegrals(t *testing.T) {
	greville := []float64{0, 0.125, 0.375, 0.625, 0.875, 1} // of four quadratic cells
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		d := must.Get(newBox(t, job, must.Get(spline.Uniform(4, 2))).Map("2*x", nil))
		var atPoints, between []float64
		for i, s := range greville {
			x := 2 * s
			atPoints = append(atPoints, 1+x*x*x)
			if i > 0 {
				w := 2 * greville[i-1]
				between = append(between, x-w+(x*x*x*x-w*w*w*w)/4)
			}
		}
		for what, c := range []struct {
			f    *spline.Function
			want []float64
		}{
			{zero(d, spline.H1), atPoints},
			{zero(d, spline.H1, spline.Zero(spline.X0)), append([]float64{0}, atPoints[1:]...)},
			{zero(d, spline.L2), between},
		} {
			must.OK(t, spline.DegreesOfFreedom(c.f, "1 + x*x*x", nil))
			near(t, fmt.Sprint("case ", what), values(t, c.f), c.want, 1e-14)
		}
	}, 2)
}

func TestKindsAndFacesPrintTheirNames(t *testing.T) {
	for want, got := range map[string]string{
		"H1":                  spline.H1.String(),
		"Hdiv":                spline.Hdiv.String(),
		"Kind(4)":             (spline.L2 + 1).String(),
		"x0,y1,z0":            (spline.Z0 | spline.X0 | spline.Y1).String(),
		"boundary,interfaces": (spline.Z1 | spline.Boundary | spline.Interfaces).String(),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAViewHoldsItsMeshAndValues(t *testing.T) {
	d := must.Get(newBox(t, testjob.CPU(t), must.Get(spline.Uniform(2, 2))).Map("2*x", nil))
	view := must.Get(d.NewView(2))
	must.OK(t, view.Set("square", "x*x", nil))
	mesh := view.Meshes()[0]
	near(t, "the positions", values(t, mesh["position"][0]), []float64{0, 0.5, 1, 1.5, 2}, 1e-15)
	near(t, "the values", values(t, mesh["square"]), []float64{0, 0.25, 1, 2.25, 4}, 1e-15)
}
