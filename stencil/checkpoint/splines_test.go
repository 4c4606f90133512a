package checkpoint_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/spline"
)

// twoSquares returns a function on them that is zero, with a break between the cells of each first axis.
func twoSquares(t *testing.T, job *bind.Job, at float64, second string, conditions ...spline.Condition) (
	*spline.Domain, *spline.Function) {
	bases := []*spline.Basis{must.Get(spline.NewBasis([]float64{0, at, 1}, 2)), must.Get(spline.Uniform(3, 2))}
	square := must.Get(spline.NewDomain(job, bases))
	d := must.Get(spline.Join(square, must.Get(square.Map(second, nil))))
	t.Cleanup(func() { must.OK(t, d.Close()) })
	return d, must.Get(must.Get(d.NewSpace(spline.Hcurl, conditions...)).NewFunction())
}

func TestSplineFunctionsResumeAndViewsAreShown(t *testing.T) {
	needLibrary(t)
	const beside, field = "vec(1 + 2*x, y)", "vec(y, x*x)"
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		dir := commonDir(t, job.World)
		d, e := twoSquares(t, job, 0.5, beside)
		must.OK(t, spline.Project(e, field, nil))
		view := must.Get(d.NewView(2))
		must.OK(t, view.Set("E", "x", nil), view.Set("E", "e", spline.Names{"e": e}))
		series := must.Get(checkpoint.NewSeries(job.World, dir, 1))
		state := checkpoint.State{Step: 1, Data: map[string]any{"e": e, "part": e.Patch(1), "view": view}}
		must.OK(t, series.Start(state), series.Close())
		path := filepath.Join(dir, "step-0000000001.h5")

		// Each rank resumes alone, with a view that has no values yet.
		alone := *job
		alone.World = must.Get(job.World.Split(job.World.Rank(), 0))
		t.Cleanup(func() { must.OK(t, alone.World.Close()) })
		other, loaded := twoSquares(t, &alone, 0.5, beside)
		state = checkpoint.State{Data: map[string]any{"e": loaded, "view": must.Get(other.NewView(1))}}
		must.OK(t, checkpoint.Load(alone.World, path, &state))
		if miss := must.Get(other.Norm("e - "+field, spline.Names{"e": loaded})); !(miss < 1e-13) {
			t.Errorf("the function has come back with the error %v", miss)
		}
		if len(state.Attrs) != 1 || state.Attrs["part/space"] != e.Patch(1).Signature() {
			t.Errorf("the attributes are %v", state.Attrs)
		}

		// These have blocks of the same shapes.
		_, knots := twoSquares(t, &alone, 0.4, beside)
		_, turned := twoSquares(t, &alone, 0.5, "vec(1 + 2*x, 1 - y)")
		_, fixed := twoSquares(t, &alone, 0.5, beside, spline.Zero(spline.Y0))
		for _, f := range []*spline.Function{knots, turned, fixed} {
			err := checkpoint.Load(alone.World, path, &checkpoint.State{Data: map[string]any{"e": f}})
			must.Be(t, err, checkpoint.ErrMismatch)
			must.Say(t, err, "e/space")
		}
		state.Data["e"] = (*spline.Function)(nil)
		must.Say(t, checkpoint.Load(alone.World, path, &state), "nil")
		must.Say(t, view.Set("position", "x", nil), "cannot name")

		checkView(t, &alone, path)
		xml := string(must.Get(os.ReadFile(filepath.Join(dir, "series.xmf"))))
		if strings.Count(xml, `"3DSMesh" Dimensions="1 5 7"`) != 2 || strings.Count(xml, `Name="E/1"`) != 2 ||
			!strings.Contains(xml, "h5:/view/1/position/2") || strings.Contains(xml, "RectMesh") {
			t.Errorf("viewers get\n%s", xml)
		}
		must.OK(t, view.Close(), job.World.Barrier())
	}, 2)
}

// checkView reads the second patch's mesh back.
func checkView(t *testing.T, job *bind.Job, path string) {
	r := must.Get(checkpoint.Open(job.World, path))
	grid := must.Get(stencil.NewGrid(job, []int{5, 7}))
	read := func(name string) []float64 {
		f := must.Get(stencil.NewField[float64](grid))
		must.OK(t, checkpoint.Read(must.Get(r.Dataset("view/1/"+name)), f))
		return must.Get(linop.LocalValues(f))
	}
	var x, square []float64
	for i := range 5 * 7 {
		x = append(x, 1+float64(i/7)/2)
		square = append(square, x[i]*x[i])
	}
	near := func(a, b float64) bool { return math.Abs(a-b) < 1e-13 }
	if !slices.EqualFunc(read("position/0"), x, near) || !slices.EqualFunc(read("E/1"), square, near) {
		t.Errorf("the view has %v at %v", read("E/1"), read("position/0"))
	}
	must.OK(t, r.Close(), grid.Close())
}

// A change to the text would make the functions in older checkpoints mismatch.
func TestASplinesSignatureStays(t *testing.T) {
	_, f := twoSquares(t, testjob.CPU(t), 0.5, "vec(1 + 2*x, 1 - y)", spline.Zero(spline.X0))
	const patch = "(2 cells of degree 2, fixed [%d 0], knots ad01accabaf16c62 by " +
		"3 cells of degree 2, fixed [0 0], knots 126c2ac6038621f3) "
	want := fmt.Sprintf("Hcurl "+patch+patch+"0:x1=1:x0[0 1][false true]", 1, 0)
	if got := f.Signature(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
