package main

import (
	"fmt"
	"image"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

type poissonReport struct {
	Device, Reason    string
	Ranks, Iterations int
	Cells, Degree     []int
	Residual          *float64
	Tolerance         float64
	L2Error           *float64 `json:"l2_error"`
}

// poisson demands convergence to the default tolerance.
func (s setup) poisson(t *testing.T, flags string) (r poissonReport, o outcome) {
	t.Helper()
	o = s.succeed(t, "poisson --json "+flags)
	if o.decode(t, &r); r.Reason != "converged" || r.Residual == nil || *r.Residual > 1e-10 ||
		r.Tolerance != 1e-10 || (r.L2Error != nil) != strings.Contains(flags, "--exact") {
		t.Fatalf("%s: %s", flags, o.stdout)
	}
	return r, o
}

// eigenmode returns the flags for a solution whose Laplacian is -factor*pi*pi times itself.
func eigenmode(factor float64, u string) string {
	return fmt.Sprintf(" --rhs %v*pi*pi*%s --exact %[2]s", factor, u)
}

// The figures are those of the tests of Psydac (github.com/pyccel/psydac, MIT licence).
func TestPoissonGivesPsydacsErrors(t *testing.T) {
	for flags, want := range map[string]float64{
		"--cells 8,8" + eigenmode(2, "sin(pi*x)*sin(pi*y)"):                               0.00021808678604760232,
		"--cells 8,8 --neumann y1" + eigenmode(1.25, "sin(pi*x)*sin(pi*y/2)"):             0.00015546057796339546,
		"--cells 8,8 --neumann x0,y0" + eigenmode(0.5, "cos(pi*x/2)*cos(pi*y/2)"):         2.6119892736036942e-05,
		"--cells 4,4,4" + eigenmode(3, "sin(pi*x)*sin(pi*y)*sin(pi*z)"):                   0.0017546148822053188,
		"--cells 4,4,4 --neumann x1" + eigenmode(2.25, "sin(pi*x/2)*sin(pi*y)*sin(pi*z)"): 0.0014388350122198999,
	} {
		if r, o := onCPU.poisson(t, "--degree 2 --quadrature 3 "+flags); math.Abs(*r.L2Error-want) > 1e-7 {
			t.Errorf("%s: want the error %v in %s", flags, want, o.stdout)
		}
	}
}

// At the ends of the cells, linear splines have the exact solution if they have the exact load. That of a point source
// at one of those is a hat.
func TestPoissonSeesANarrowSource(t *testing.T) {
	const flags = "--cells 4 --degree 1 --rhs exp(-pow((x-0.5)/1e-6,2))/1e-6/sqrt(pi) --exact min(x,1-x)/2"
	if r, o := onCPU.poisson(t, flags); *r.L2Error > 1e-5 {
		t.Errorf("the source is missed: %s", o.stdout)
	}
}

// Each solution lies in its space, and each right-hand side is worked out without the formulas' derivatives.
func TestPoissonReproducesPolynomials(t *testing.T) {
	for _, flags := range []string{
		"--cells 5 --degree 2 --kappa 1+x --exact x*(1-x) --rhs 1+4*x",
		"--cells 3 --degree 7 --reaction -2 --neumann x0 --exact 1-x*x --rhs 2*x*x",
		"--cells 3,4 --degree 3,1 --reaction 5 --neumann x0,x1,y0,y1 --exact x*x*(3-2*x) --rhs 12*x-6+5*x*x*(3-2*x)",
		"--cells 2,3,4 --degree 1,1,2 --kappa 1+x*y --neumann x0,x1,y0,y1,z1 --exact z*(2-z) --rhs 2+2*x*y",
		"--cells 4,4 --rhs 0 --exact 0",
	} {
		if r, o := onCPU.poisson(t, flags); *r.L2Error > 1e-9 {
			t.Errorf("%s: %s", flags, o.stdout)
		}
	}
}

func TestPoissonsIterationsStayFlat(t *testing.T) {
	const problem = "--kappa 1+4*x*y --reaction 3 --neumann x0 "
	coarse, _ := onCPU.poisson(t, problem+"--cells 32,32 --degree 2") // with fewer unknowns, CG ends before its bound
	for _, space := range []string{"--cells 256,256 --degree 1", "--cells 128,96 --degree 3", "--cells 64,64 --degree 7"} {
		if r, _ := onCPU.poisson(t, problem+space); r.Iterations > coarse.Iterations+2 || r.Iterations > 30 {
			t.Errorf("%s takes %d iterations, and the coarse space %d", space, r.Iterations, coarse.Iterations)
		}
	}
}

// disk returns a kappa that has a value within a circle or a cylinder, and is 1 around it.
func disk(value float64) string { return fmt.Sprintf("where(hypot(x-0.5,y-0.5)<0.25,%g,1)", value) }

func TestPoissonTakesAJumpInFewIterations(t *testing.T) {
	for _, flags := range testenv.Sample([]string{
		"--cells 32,32 --kappa " + disk(1e6),
		"--cells 512,512 --kappa " + disk(1e6),
		"--cells 128,128 --kappa " + disk(1e-6),
		"--cells 100,37 --degree 7,1 --neumann x0,y1 --kappa " + disk(1e6),
		"--cells 16,16,16 --kappa " + disk(1e6),
		"--cells 1300,1300 --degree 1", // which is too long for the direct preconditioner
	}, 6) {
		var r poissonReport
		o := onCPU.succeed(t, "poisson --json "+flags)
		o.decode(t, &r)
		if r.Reason != "converged" || r.Iterations > 25 || *r.Residual > r.Tolerance || r.Tolerance > 1e-5 {
			t.Errorf("%s: %s", flags, o.stdout)
		}
	}
}

// The solution lies in the space, and is constant around the stiff disk. It is far from zero there, so rounding keeps
// the residual above the default tolerance.
func TestPoissonsToleranceYieldsToRoundingAlone(t *testing.T) {
	const flags = "poisson --cells 16,16 --degree 2 --neumann x1,y0,y1 --kappa where(hypot(x-0.75,y-0.5)<0.2,1e6,1) " +
		"--rhs where(x<0.5,2,0) --exact where(x<0.5,x*(1-x),0.25)"
	for _, s := range testenv.Sample([]setup{onCPU, onCPU.on(mpirun.All(t)[0], 3), onGPU(t)}, 3) {
		var r poissonReport
		o := s.succeed(t, flags+" --json")
		o.decode(t, &r)
		if *r.Residual < 1e-10 || *r.Residual > r.Tolerance || r.Tolerance > 1e-6 || *r.L2Error > r.Tolerance {
			t.Errorf("%s on %d ranks: %s", s.name, s.ranks, o.stdout)
		}
	}
	if o := onCPU.succeed(t, flags); !strings.Contains(o.stdout, "rounding in float64 does not allow 1e-10") {
		t.Error(o.stdout)
	}
	refused(t, onCPU, flags+" --tol 1e-10", 1, "stagnated", "raise --tol")
}

func TestPoissonsErrorIsThatOfTheSolution(t *testing.T) {
	for _, s := range []setup{onCPU, onGPU(t)} {
		// On one axis, linear splines interpolate this solution, and so miss it by h^2/sqrt(30).
		r, o := s.poisson(t, "--cells 8 --degree 1 --rhs 2 --exact x*(1-x)")
		if math.Abs(*r.L2Error*64*math.Sqrt(30)-1) > 1e-9 {
			t.Error(o.stdout)
		}
	}
	const exact = "sin(pi*x)*sin(pi*y)"
	r, o := onCPU.poisson(t, "--cells 64,64 --kappa exp(30*x*y) --exact "+exact+" --rhs "+
		"-div(exp(30*x*y)*grad("+exact+"))")
	if r.Iterations > 30 || *r.L2Error > 5e-9 {
		t.Error(o.stdout)
	}
	if r, o := onCPU.poisson(t, "--cells 2,5000 --degree 2 --neumann y0,y1 --reaction 1e4 --exact x*(1-x) --rhs "+
		"2+1e4*x*(1-x)"); *r.L2Error > 1e-9 {
		t.Error(o.stdout)
	}
}

func (o outcome) solution() string { return filepath.Join(o.dir, "u.h5") }

func TestPoissonAgreesOnRanksAndDevices(t *testing.T) {
	needHDF5(t)
	const flags = "--cells 7,6 --degree 3,2 --kappa 1+x*y --reaction 2 --neumann y1 --rhs exp(x-y) --out u.h5"
	_, want := onCPU.poisson(t, flags)
	launchers := mpirun.All(t)
	for _, s := range []setup{onCPU.on(launchers[0], 4), onGPU(t), onGPU(t).on(launchers[len(launchers)-1], 3)} {
		r, got := s.poisson(t, flags)
		if r.Ranks != max(1, s.ranks) || (r.Device == "CPU") != (s.device == "cpu") || !slices.Equal(r.Cells, []int{7, 6}) || !slices.Equal(r.Degree, []int{3, 2}) {
			t.Errorf("%s on %d ranks reports %s", s.name, s.ranks, got.stdout)
		}
		for _, name := range []string{"coefficients", "u"} {
			within(t, name, readArray(t, got.solution(), name).values, readArray(t, want.solution(), name).values, 1e-9)
		}
	}
}

func TestPoissonsFile(t *testing.T) {
	needHDF5(t)
	const exact, rhs = "x*(1-x)*y*(2-y)", "2*y*(2-y)+2*x*(1-x)"
	r, o := onCPU.poisson(t, "--cells 4,2 --degree 2 --neumann y1 --out u.h5 --exact "+exact+" --rhs "+rhs)
	x, y := []float64{0, 0, 0, 0.25, 0.5, 0.75, 1, 1, 1}, []float64{0, 0, 0, 0.5, 1, 1, 1}
	// A quadratic's coefficient is its polar form at the function's two inner knots.
	polar := func(knots []float64, i int, root float64) float64 {
		return root*(knots[i+1]+knots[i+2])/2 - knots[i+1]*knots[i+2]
	}
	for name, want := range map[string]array{
		"knots_x": {[]int{9}, x}, "knots_y": {[]int{7}, y},
		"coefficients": newArray([]int{6, 4}, func(n int) float64 { return polar(x, n/4, 1) * polar(y, n%4, 2) }),
		"u": newArray([]int{5, 3}, func(n int) float64 {
			x, y := x[2+n/3], y[2+n%3]
			return x * (1 - x) * y * (2 - y)
		}),
	} {
		got := readArray(t, o.solution(), name)
		if within(t, name, got.values, want.values, 1e-12); !slices.Equal(got.shape, want.shape) {
			t.Errorf("%s has the shape %v", name, got.shape)
		}
	}
	want := map[string]any{
		"cells": []float64{4, 2}, "degree": []float64{2, 2}, "rhs": rhs, "exact": exact, "kappa": "1", "reaction": []float64{0},
		"neumann": "y1", "tol": []float64{1e-10}, "max_iterations": []float64{1000},
		"iterations": []float64{float64(r.Iterations)}, "residual": []float64{*r.Residual}, "l2_error": []float64{*r.L2Error},
	}
	f, got := must.Get(hdf5.Open(o.solution())), map[string]any{}
	for name := range want {
		got[name] = must.Get(f.Attr(name))
	}
	must.OK(t, f.Close())
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// peakOf returns the middle of the pixels that have the scale's top colour, in fractions of the picture from its top left.
func peakOf(picture image.Image) (x, y float64) {
	size, n := picture.Bounds().Size(), 0.0
	for i := range size.X * size.Y {
		if r, g, b, _ := picture.At(i%size.X, i/size.X).RGBA(); r > 0xe000 && g > 0xe000 && b < 0x8000 {
			x, y, n = x+float64(i%size.X), y+float64(i/size.X), n+1
		}
	}
	return x / n / float64(size.X), y / n / float64(size.Y)
}

func TestPoissonsPictures(t *testing.T) {
	draw := func(s setup, flags string) image.Image {
		_, o := s.poisson(t, "--png u.png "+flags)
		f := must.Get(os.Open(filepath.Join(o.dir, "u.png")))
		defer func() { must.OK(t, f.Close()) }()
		return must.Get(png.Decode(f))
	}
	if x, y := peakOf(draw(onCPU, "--cells 4,4 --neumann x0,y1")); !(x < 0.4 && y < 0.4) {
		t.Errorf("the peak is at x = 0 and y = 1, and shows at %.2f, %.2f", x, y)
	}
	if reflect.DeepEqual(draw(onCPU, "--cells 4 --neumann x0"), draw(onCPU, "--cells 4 --neumann x1")) {
		t.Error("two solutions have the same curve")
	}
	// This one is largest at z = 1, so not in the first of its three planes.
	if x, y := peakOf(draw(onCPU.on(mpirun.All(t)[0], 2), "--cells 4,4,4 --neumann z1 --rhs z")); !(x > 0.5 && y < 0.4) {
		t.Errorf("the peak is at z = 1, and shows at %.2f, %.2f", x, y)
	}
}

func TestPoissonRefuses(t *testing.T) {
	needHDF5(t)
	const command = "poisson --json --out u.h5 --png u.png --cells 4,4 "
	for flags, phrases := range map[string][]string{
		"--cells 4,0":        {"--cells", "positive"},
		"--cells 2,2,2,2":    {"1 to 3"},
		"--cells 20000000":   {"--cells", "2^24"},
		"--quadrature 0":     {"--quadrature", "from 1 to 24"},
		"--quadrature 3,3,3": {"--quadrature", "one for each"},
		"--rhs -div(where(x<0.25,1,10)*grad(sin(pi*x)))": {"--rhs", "jump"},
		"--degree 8":                          {"from 1 to 7"},
		"--degree 2,2,2":                      {"--degree", "one for each"},
		"--rhs sin(":                          {"--rhs", "column 5"},
		"--rhs kappa":                         {"--rhs", "no name kappa"},
		"--rhs vec(x,y)":                      {"--rhs", "scalar"},
		"--rhs log(x-0.5)":                    {"--rhs", "not finite"},
		"--rhs=":                              {"--rhs", "needs a formula"},
		"--exact z":                           {"--exact", "no name z"},
		"--exact solution":                    {"--exact", "no name solution"},
		"--kappa 1+u":                         {"--kappa", "no name u"},
		"--kappa x":                           {"--kappa must be positive", "cell corner"},
		"--kappa cos(8*pi*x)":                 {"--kappa must be positive", "Gauss point"},
		"--neumann x0,x1,y0,y1":               {"no unique solution"},
		"--neumann x0,x1,y0,y1 --reaction -1": {"may not be unique"},
		"--reaction -2*pi":                    {"--reaction", "finite number"},
		"--reaction -19.74":                   {"may not be unique", "-19.7392"},
		"--reaction -12.4 --neumann y0":       {"may not be unique", "-12.337"},
		"--reaction -10 --kappa 0.5+x":        {"may not be unique"},
		"--reaction NaN":                      {"--reaction", "finite"},
		"--neumann z0":                        {"z0", "x0,x1,y0,y1"},
		"--neumann top":                       {"no face"},
		"--tol 0":                             {"--tol", "above 0"},
		"--tol 1":                             {"--tol", "below 1"},
		"--max-iterations 0":                  {"--max-iterations", "positive"},
		"--out no/such.h5":                    {"cannot write no/such.h5"},
		"--png no/such.png":                   {"cannot write no/such.png"},
		"--png ./u.h5":                        {"same file"},
		"--out --json":                        {"--out", "needs a file"},
	} {
		refused(t, onCPU, command+flags, 2, phrases...)
	}
	onCPU.poisson(t, "--cells 4,4 --reaction -19.7") // just inside the bound
	refused(t, onCPU, command+"--cells 4000,4000,4000", 1, "does not fit", "out of memory")
	refused(t, setup{device: "cpu", env: []string{"HALOGO_HDF5_LIB=/absent.so"}}, command, 1, "HALOGO_HDF5_LIB")

	ranks := onCPU.on(mpirun.All(t)[0], 3)
	refused(t, ranks, command+"--cells 2 --degree 1", 2, "too many ranks")
	refused(t, ranks, command+"--kappa 2-x-y", 2, "cell corner") // which one rank alone has
}

func TestPoissonWithoutConvergence(t *testing.T) {
	needHDF5(t)
	const command = "poisson --out u.h5 --png u.png "
	for flags, c := range map[string]struct{ reason, cure string }{
		"--kappa 1+x*y --max-iterations 2":     {"iteration limit", "raise --max-iterations"},
		"--tol 1e-300":                         {"stagnated", "raise --tol"},
		"--cells 20000 --degree 1 --tol 1e-10": {"stagnated", "fewer --cells"},
		"--kappa " + disk(1e12):                {"stagnated", "less contrast"},
		"--rhs 1e300 --kappa 1e-300":           {"not finite", "scale --rhs"},
	} {
		refused(t, onCPU, command+flags, 1, c.reason, c.cure)
		var r poissonReport
		o := onCPU.run(t, command+flags+" --json")
		if o.decode(t, &r); o.code != 1 || r.Reason != c.reason || r.Iterations > 100 || len(must.Get(os.ReadDir(o.dir))) > 0 {
			t.Errorf("%s: exit %d with %s", flags, o.code, o.stdout)
		}
	}
}

func TestBenchPoissonReportsItsStages(t *testing.T) {
	var report struct {
		Results []struct {
			Case       string
			Seconds    float64
			Assembly   float64 `json:"assembly_seconds"`
			Solve      float64 `json:"solve_seconds"`
			Iterations int
		}
	}
	onCPU.succeed(t, "bench poisson --size 8 --json").decode(t, &report)
	if r := report.Results; len(r) != 2 || !strings.HasPrefix(r[0].Case, "8^3") || !strings.HasPrefix(r[1].Case, "4^3") ||
		r[0].Assembly <= 0 || r[0].Solve <= 0 || r[0].Seconds != r[0].Assembly+r[0].Solve || r[0].Iterations < 2 || r[0].Iterations > 30 {
		t.Errorf("the report is %+v", report)
	}
}
