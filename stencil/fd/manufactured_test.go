package fd_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

// The solutions here are rational, since the CPU would compile a kernel for a library's function.

func TestManufacturedSolutions(t *testing.T) {
	runChecks(t,
		check{"Diffusion", diffusionOrders},
		check{"Outflow", outflowOrders},
		check{"Corners", cornerOrders},
		check{"Coefficients", coefficientOrders},
		check{"Fluxes", fluxOrders},
		check{"Drift", driftOrders},
		check{"Clamp", clampOrders},
	)
}

// layout says how values and walls lie on the unit interval, along each axis, and gives the order of the differences.
type layout struct {
	stretched, staggered, halfCell bool
	order                          int
}

// layouts returns one of every n with differences up to an order, from a start that the turn gives.
// Jobs that only compare with the CPU's bits take one.
func layouts(job *bind.Job, highest, n, turn int) (some []layout) {
	count := 4 * highest
	if !isReference(job) {
		n, turn = count, 5*turn+3*job.World.Size()+2
	}
	for i := turn % n; i < count; i += n {
		some = append(some, layout{i&1 != 0, i&2 != 0, i&4 != 0, 2 + i&8/4})
	}
	return some
}

func isReference(job *bind.Job) bool { return job.Device == nil && job.World.Size() == 1 }

// points returns the positions of the grid's points, for some cells.
func (l layout) points(cells int) (points []float64) {
	for i := range cells + 1 - int(truth(l.halfCell)) {
		x := (float64(i) + truth(l.halfCell)/2) / float64(cells)
		points = append(points, x+truth(l.stretched)*0.2*x*(1-x))
	}
	return points
}

// places returns the positions of a field's values, without an image.
func (l layout) places(cells int) (places []float64) {
	x := l.points(cells)
	if !l.staggered {
		return x
	}
	if n := len(x); l.halfCell {
		x = append(x, 2*x[n-1]-x[n-2])
	}
	for i := range x[1:] {
		places = append(places, (x[i]+x[i+1])/2)
	}
	return places
}

func (l layout) grid(t *testing.T, job *bind.Job, axes, cells int) *stencil.Grid {
	points := l.points(cells)
	options := []stencil.GridOption{stencil.Origin(points[0]), stencil.Spacing(1 / float64(cells))}
	if l.stretched {
		options = nil
		for axis := range axes {
			options = append(options, stencil.Coordinates(axis, points))
		}
	}
	return optest.Grid(t, job, slices.Repeat([]int{len(points)}, axes), options...)
}

// options places a field that has the given walls, two an axis.
func (l layout) options(walls ...stencil.Boundary) (options []stencil.FieldOption) {
	for axis := range len(walls) / 2 {
		low, high := walls[2*axis], walls[2*axis+1]
		if l.halfCell {
			low, high = stencil.HalfCell(low), stencil.HalfCell(high)
		}
		options = append(options, stencil.Edges(axis, low, high))
		if l.staggered {
			options = append(options, stencil.Staggered(axis))
		}
	}
	return options
}

// problem is an equation for u with a known solution.
type problem struct {
	layout
	text  string
	walls []stencil.Boundary
	exact func(x, y, t float64) float64
	end   float64
	steps func(cells int) int
	bind  func(grid *stencil.Grid, cells int, names fd.Names) // adds names, if it is not nil
}

// errors returns those of u at the end.
func (p problem) errors(t *testing.T, job *bind.Job, cells int) (all []float64) {
	axes, places := len(p.walls)/2, p.places(cells)
	grid := p.grid(t, job, axes, cells)
	exact := func(index []int, time float64) float64 {
		var at [2]float64
		for axis, i := range index {
			at[axis] = places[min(i, len(places)-1)]
		}
		return p.exact(at[0], at[1], time)
	}
	u := filled(t, grid, func(index []int) float64 { return exact(index, 0) }, p.options(p.walls...)...)
	clock := &fd.Clock{Dt: p.end / float64(p.steps(cells))}
	names := fd.Names{"u": u, "dt": clock.Dt, "order": p.order}
	if p.bind != nil {
		p.bind(grid, cells, names)
	}
	advance(t, grid, p.text, names, p.steps(cells), fd.WithClock(clock))
	got := gathered(t, u)
	for i, index := range grid.Bounds().Points() {
		if slices.Max(index) < len(places) {
			all = append(all, math.Abs(got[i]-exact(index, p.end)))
		}
	}
	return all
}

// converges checks for the second order of the largest error, on the CPU alone.
// Other jobs take long for a step, and must have its bits on a coarse grid.
func converges(t *testing.T, job *bind.Job, what string, cells int, errors func(*testing.T, *bind.Job, int) []float64) {
	t.Helper()
	if isReference(job) {
		wantOrder(t, what, slices.Max(errors(t, job, cells)), slices.Max(errors(t, job, 2*cells)), 2)
		return
	}
	sameBits(t, what, errors(t, job, 8), errors(t, &bind.Job{World: eachAlone(t, job).World}, 8))
}

// hyperbola has the time derivative e*e, and the slopes -e*e along x and -e*e/2 along y.
func hyperbola(x, y, t float64) float64 { return 1 / (3 + x + y/2 - t) }

// condition returns one that the hyperbola e meets, where its outward slope is slope*e*e.
func condition(kind, e string, slope float64) stencil.Boundary {
	switch kind {
	case "Dirichlet":
		return stencil.Dirichlet(e)
	case "Neumann":
		return stencil.Neumann(fmt.Sprintf("e := %s; %v*e*e", e, slope))
	}
	return stencil.Robin("1 + t", "2 + x", fmt.Sprintf("e := %s; (1 + t)*e + (2 + x)*%v*e*e", e, slope))
}

// conditions returns those of some kinds, two an axis. A low wall that is half a cell below staggered values takes Dirichlet's.
func (l layout) conditions(e string, kinds ...string) (walls []stencil.Boundary) {
	for i, kind := range kinds {
		if l.staggered && l.halfCell && i%2 == 0 {
			kind = "Dirichlet"
		}
		walls = append(walls, condition(kind, e, []float64{1, -1, 0.5, -0.5}[i]))
	}
	return walls
}

const (
	onALine  = "1/(3 + x - t)"
	onAPlane = "1/(3 + x + y/2 - t)"
)

// diffusion returns a problem whose steps shrink with the square of the spacing.
func diffusion(l layout, text string, walls []stencil.Boundary) problem {
	steps := func(cells int) int { return cells * cells * len(walls) / 8 }
	return problem{layout: l, text: text, walls: walls, exact: hyperbola, end: 0.04, steps: steps}
}

func diffusionOrders(t *testing.T, job *bind.Job) {
	const text = "e := " + onALine + "; next(u) = u + dt*(dxx(u, order) + e*e - 2*e*e*e)"
	for turn, kind := range []string{"Dirichlet", "Neumann", "Robin"} {
		for _, l := range layouts(job, 4, testenv.Extent(1, 5), turn) {
			p := diffusion(l, text, l.conditions(onALine, kind, kind))
			converges(t, job, fmt.Sprintf("%s, %+v", kind, l), 48, p.errors)
		}
	}
}

// cornerOrders has a mixed derivative, which reads the ghosts beyond two walls.
func cornerOrders(t *testing.T, job *bind.Job) {
	const text = "e := " + onAPlane + "; next(u) = u + dt*(laplace(u, order) + dxy(u, order)/2 + e*e - 3*e*e*e)"
	for turn, kinds := range affordable(job, [][]string{
		{"Neumann", "Dirichlet", "Robin", "Dirichlet"},
		{"Robin", "Neumann", "Neumann", "Robin"},
	}, 2) {
		for _, l := range layouts(job, 4, testenv.Extent(5, 15), 3*turn+1) {
			p := diffusion(l, text, l.conditions(onAPlane, kinds...))
			converges(t, job, fmt.Sprintf("%s, %+v", kinds, l), 32, p.errors)
		}
	}
}

// outflowOrders carries the hyperbola to the right, and its mirror image to the left.
func outflowOrders(t *testing.T, job *bind.Job) {
	for turn, c := range affordable(job, []struct {
		rate  string
		walls []stencil.Boundary
		exact func(x, y, t float64) float64
	}{
		{"-dx(u, order)", []stencil.Boundary{stencil.Dirichlet(onALine), stencil.Outflow}, hyperbola},
		{
			"upwind(dx(u, order/2 + 1), -1)", []stencil.Boundary{stencil.Outflow, stencil.Dirichlet("1/(4 - x - t)")},
			func(x, y, t float64) float64 { return hyperbola(1-x, y, t) },
		},
	}, 2) {
		for _, l := range layouts(job, 4, testenv.Extent(1, 5), turn) {
			p := problem{layout: l, walls: c.walls, exact: c.exact, end: 0.25, steps: func(cells int) int { return cells }}
			p.text = "for range rk4(dt) { ddt(u) = " + c.rate + " }"
			converges(t, job, fmt.Sprintf("%s, %+v", c.rate, l), 48, p.errors)
		}
	}
}

// clampOrders has a cubic whose slope is 0 at a and b, half a cell beyond the first and the last value.
func clampOrders(t *testing.T, job *bind.Job) {
	const text = "s := (x - a)/(b - a); next(u) = u + dt*(dxx(u, order) + s*s*(3 - 2*s) - (1 + t)*(6 - 12*s)/pow(b - a, 2))"
	for _, l := range layouts(job, 2, 1, 0) {
		l.halfCell = !l.staggered
		converges(t, job, fmt.Sprintf("%+v", l), 24, func(t *testing.T, job *bind.Job, cells int) []float64 {
			x := l.points(cells)
			a, b := x[0], x[len(x)-1]
			if l.halfCell {
				a, b = a-(x[1]-a)/2, b+(b-x[len(x)-2])/2
			}
			p := diffusion(l, text, []stencil.Boundary{stencil.Clamp, stencil.Clamp})
			p.bind = func(_ *stencil.Grid, _ int, names fd.Names) { names["a"], names["b"] = a, b }
			p.exact = func(x, _, t float64) float64 {
				s := (x - a) / (b - a)
				return (1 + t) * s * s * (3 - 2*s)
			}
			return p.errors(t, job, cells)
		})
	}
}

// coefficientOrders has the conductivity 1/(1 + x), whose ghosts matter where a flux passes through the wall.
func coefficientOrders(t *testing.T, job *bind.Job) {
	const text = "e := " + onALine + "; c := 1/(1 + x); next(u) = u + dt*(div(k*grad(u)) + e*e*(1 - 2*c*e - c*c))"
	const k = "1/(1 + x)"
	for turn, c := range affordable(job, []struct {
		kind      string
		isProfile bool
		edges     func(l layout) []stencil.Boundary
	}{
		{"Neumann", true, func(l layout) []stencil.Boundary { return l.conditions(k, "Dirichlet", "Neumann") }},
		{"Robin", true, func(l layout) []stencil.Boundary { return l.conditions(k, "Robin", "Dirichlet") }},
		{"Neumann", true, func(layout) []stencil.Boundary { return []stencil.Boundary{stencil.Outflow, stencil.Outflow} }},
		{"Neumann", false, func(layout) []stencil.Boundary { return []stencil.Boundary{stencil.Outflow, stencil.Outflow} }},
		{"Dirichlet", false, nil},
	}, 5) {
		for _, l := range layouts(job, 2, testenv.Extent(1, 5), turn) {
			p := diffusion(l, text, l.conditions(onALine, c.kind, c.kind))
			p.bind = func(grid *stencil.Grid, cells int, names fd.Names) {
				var options []stencil.FieldOption
				lies := layout{stretched: l.stretched, halfCell: l.halfCell}
				if c.edges != nil {
					lies, options = l, l.options(c.edges(l)...)
				}
				x := lies.places(cells)
				value := func(i int) float64 { return 1 / (1 + x[min(i, len(x)-1)]) }
				names["k"] = filled(t, grid, func(p []int) float64 { return value(p[0]) }, options...)
				if c.isProfile {
					profile := must.Get(stencil.NewProfile[float64](grid, 0, options...))
					must.OK(t, profile.Fill(value))
					names["k"] = profile
				}
			}
			converges(t, job, fmt.Sprintf("case %d, %+v", turn, l), 32, p.errors)
		}
	}
}

// fluxOrders has that conductivity with no edges of its own, as a field or a profile, and at the points or between them.
func fluxOrders(t *testing.T, job *bind.Job) {
	const source = "e := " + onALine + "; c := 1/(1 + x); next(u) = u + dt*(%s + e*e*(1 - 2*c*e - c*c))"
	for turn, c := range affordable(job, []struct {
		kind, term         string
		isProfile, between bool
	}{
		{"Neumann", "div(grad(u, order)/r, order)", false, false},
		{"Robin", "div(grad(u, order)/r, order)", true, true},
		{"Neumann", "div(grad(u, order)/r, order)*r*c", true, false},
	}, 3) {
		for _, l := range layouts(job, 4, testenv.Extent(1, 5), turn) {
			p := diffusion(l, fmt.Sprintf(source, c.term), l.conditions(onALine, c.kind, c.kind))
			p.bind = func(grid *stencil.Grid, cells int, names fd.Names) {
				lies := layout{stretched: l.stretched, halfCell: l.halfCell, staggered: l.staggered != c.between}
				var options []stencil.FieldOption
				if lies.staggered {
					options = append(options, stencil.Staggered(0))
				}
				x := lies.places(cells)
				value := func(i int) float64 { return 1 + x[min(i, len(x)-1)] }
				names["r"] = filled(t, grid, func(p []int) float64 { return value(p[0]) }, options...)
				if c.isProfile {
					profile := must.Get(stencil.NewProfile[float64](grid, 0, options...))
					must.OK(t, profile.Fill(value))
					names["r"] = profile
				}
			}
			converges(t, job, fmt.Sprintf("case %d, %+v", turn, l), 32, p.errors)
		}
	}
}

// driftOrders carries u through insulated walls, at a speed that has a slope there and no edges of its own.
func driftOrders(t *testing.T, job *bind.Job) {
	const text = `w := x*x*(3 - 2*x) + 1; source := w + (1 + t)*(2*w + (1 + 2*x)*6*x*(1 - x) - 6 + 12*x)
		next(u) = u + dt*(dxx(u, order) - dx(k*u, order) + source)`
	for turn, wall := range []stencil.Boundary{stencil.Neumann(0), stencil.Robin(0, 2, 0)} {
		for _, l := range layouts(job, 4, testenv.Extent(3, 5), turn) {
			l.staggered = false
			p := diffusion(l, text, []stencil.Boundary{wall, wall})
			p.exact = func(x, _, t float64) float64 { return (1 + t) * (x*x*(3-2*x) + 1) }
			p.bind = func(grid *stencil.Grid, cells int, names fd.Names) {
				x := l.places(cells)
				names["k"] = filled(t, grid, func(p []int) float64 { return 1 + 2*x[p[0]] })
			}
			converges(t, job, fmt.Sprintf("wall %d, %+v", turn, l), 32, p.errors)
		}
	}
}
