package fd_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/solve"
)

// onesActAsOne gives equations the number 1 for rho, and then fields and profiles of ones without stated edges.
func onesActAsOne(t *testing.T, job *bind.Job) {
	ones := []func(*stencil.Grid) any{
		func(grid *stencil.Grid) any { return filled(t, grid, constant(1)) },
		func(grid *stencil.Grid) any { return filled(t, grid, constant(1), stencil.Staggered(0, 1)) },
		func(grid *stencil.Grid) any {
			p := must.Get(stencil.NewProfile[float64](grid, 0))
			must.OK(t, p.Fill(func(int) float64 { return 1 }))
			return p
		},
	}
	for _, text := range affordable(job, []string{
		"vx -= 0.25/rho*dx(p, 4); vz -= 0.25/rho*dz(p, 4); p -= 0.25*rho*(dx(vx, 4) + dz(vz, 4))",
		"next(p) = dx(p/rho, 2)",
		"next(p) = p + div(rho*grad(p))/8",
		"next(p) = dx(rho*p) + dy(p/sqrt(rho))",
		"next(p) = dxy(rho*p)",
		"vx = rho*dx(p)",
	}, 6) {
		run := func(rho func(*stencil.Grid) any) []float64 {
			grid := optest.Grid(t, job, []int{7, 6})
			p := filled(t, grid, scrambled(1))
			vx := filled(t, grid, scrambled(2), stencil.Staggered(0))
			vz := filled(t, grid, scrambled(3), stencil.Staggered(1))
			advance(t, grid, text, fd.Names{"p": p, "vx": vx, "vz": vz, "rho": rho(grid)}, 3)
			return gathered(t, p, vx, vz)
		}
		want := run(func(*stencil.Grid) any { return 1 })
		for i, rho := range affordable(job, ones, 3) {
			within(t, fmt.Sprint(text, ", with ones of kind ", i), run(rho), want, 1e-14)
		}
	}
}

// mirroredCoefficient diffuses between walls that let nothing through, with a steep coefficient whose edges are unstated.
func mirroredCoefficient(t *testing.T, job *bind.Job) {
	shape := []int{9, 8}
	steep := func(p []int) float64 { return 0.5 + 0.4*scrambled(4)(p) }
	profile := func(options ...stencil.FieldOption) func(*stencil.Grid) any {
		return func(grid *stencil.Grid) any {
			p := must.Get(stencil.NewProfile[float64](grid, 0, options...))
			must.OK(t, p.Fill(func(i int) float64 { return steep([]int{i, 0}) }))
			return p
		}
	}
	line := optest.Grid(t, job, shape[:1])
	held := zeros(line, both(0, stencil.Dirichlet(3)))
	advance(t, line, "next(u) = u + div(k*grad(u))/8", fd.Names{"u": held, "k": profile()(line)}, 1)
	values := gathered(t, held)
	within(t, "the values on Dirichlet walls", []float64{values[0], values[8]}, []float64{3, 3}, 0)

	field := func(grid *stencil.Grid) any { return filled(t, grid, steep) }
	for i, c := range affordable(job, []struct {
		k    func(*stencil.Grid) any
		wall stencil.Boundary
		term string
	}{
		{field, stencil.Mirror, "div(k*grad(u))"},
		{func(grid *stencil.Grid) any { return filled(t, grid, steep, stencil.Staggered(0)) }, stencil.Neumann(0), "div(k*grad(u))"},
		{profile(), stencil.Mirror, "div(k*grad(u))"},
		{profile(stencil.Staggered(0)), stencil.Mirror, "div(k*grad(u, 4), 4)"},
		{field, stencil.HalfCell(stencil.Mirror), "div(k*grad(u, 4), 4)"},
	}, 5) {
		grid, walls := optest.Grid(t, job, shape), []stencil.FieldOption{both(0, c.wall), both(1, c.wall)}
		u, k := filled(t, grid, scrambled(1), walls...), c.k(grid)
		total := func() (sum float64) {
			for n, v := range gathered(t, u) {
				for axis, index := range []int{n / shape[1], n % shape[1]} {
					if i < 4 && index%(shape[axis]-1) == 0 { // half of such a point's cell is inside
						v /= 2
					}
				}
				sum += v
			}
			return sum
		}
		before := total()
		advance(t, grid, "next(u) = u + "+c.term+"/8", fd.Names{"u": u, "k": k}, 5)
		within(t, fmt.Sprint("the sum in case ", i), []float64{total()}, []float64{before}, 1e-13)

		names := fd.Names{"u": fd.Input(0, walls...), "w": fd.Output(0), "k": k}
		cg := must.Get(solve.New(solve.CG, must.Get(fd.NewOperator[float64](grid, "w = u - 100*"+c.term, names))))
		must.Get(cg.Solve(t.Context(), zeros(grid, walls...), u))
	}
}

// unstatedEdges runs each text without edges, and with those that its fields should get.
func unstatedEdges(t *testing.T, job *bind.Job) {
	run := func(text string, edge func(name string) []stencil.FieldOption) []float64 {
		grid, names := optest.Grid(t, job, []int{7}), fd.Names{}
		var fields []*stencil.Field[float64]
		for i, name := range []string{"u", "v", "k", "w"} {
			options := edge(name)
			if name == "v" {
				options = append(options, stencil.Staggered(0))
			}
			fields = append(fields, filled(t, grid, func(p []int) float64 { return 1 + scrambled(i)(p) }, options...))
			names[name] = fields[i]
		}
		advance(t, grid, text, names, 2)
		return gathered(t, fields...)
	}
	for _, c := range affordable(job, []struct{ text, clamped string }{
		{"next(u) = u + div(k*grad(u))/8", "k"},
		{"w = dx(u/k)", "k"},
		{"next(u) = at(u, 1)", ""},
		{"u += 1; w = dx(u)", ""},
		{"next(u) = 1/(1 + at(u, 1))", ""},
		{"w = 1/at(k, 2)", "k"},
		{"k = 2 + u; next(u) = dx(u/k)", "k"},
		{"next(u) = dx(k*u)", "k"},
		{"w = div(k*grad(u))", "k"},
		{"v = k*dx(u)", "k"},
		{"w = at(u, -1) + dxx(k)", ""},
		{"w = v*v", ""},
		{"w = laplace(u/(k + 1e-20), 4)", "k"},
		{"w = k*u; next(u) = u + dx(w)", ""},
	}, 6) {
		want := run(c.text, func(name string) []stencil.FieldOption {
			if name == c.clamped {
				return []stencil.FieldOption{both(0, stencil.Clamp)}
			}
			return []stencil.FieldOption{both(0, stencil.Zero)}
		})
		within(t, c.text, run(c.text, func(string) []stencil.FieldOption { return nil }), want, 0)
	}
}

func TestAFieldThatCouldBeEitherNeedsEdges(t *testing.T) {
	grid := optest.Grid(t, testjob.CPU(t), []int{7})
	names := fd.Names{"u": zeros(grid), "walled": zeros(grid, both(0, stencil.Mirror)), "inner": grid.Interior()}
	names["v"] = zeros(grid, stencil.Staggered(0))
	for _, text := range []string{
		"next(u) = u + dx(k)*dx(u)",
		"next(u) = u + dx(u + k)",
		"walled += dx(k)",
		"v += -dx(u) - 9.8*k",
		"v = k",
		"v += dx(walled) + dx(k)",
	} {
		names["k"] = zeros(grid)
		must.Say(t, must.Err(fd.Compile(grid, text, names)), "k is read beyond the grid", "stencil.Edges", "Clamp", "Zero")

		// Stated edges, a profile or a region that keeps away from the ends each settle the matter.
		inside := strings.NewReplacer(" = ", "[inner] = ", " += ", "[inner] += ").Replace(text)
		must.OK(t, must.Err(fd.Compile(grid, inside, names)))
		for _, k := range []any{
			zeros(grid, both(0, stencil.Clamp)),
			zeros(grid, both(0, stencil.Zero)),
			must.Get(stencil.NewProfile[float64](grid, 0)),
		} {
			names["k"] = k
			must.OK(t, must.Err(fd.Compile(grid, text, names)))
		}
	}
}

func TestAFieldThatNoStepAdvancesNeedsEdgesBesideAnUnknown(t *testing.T) {
	grid := optest.Grid(t, testjob.CPU(t), []int{5})
	for _, text := range []string{
		"next(u) = u + laplace(u) - laplace(k)",
		"next(u) = laplace(k)",
		"u += at(k, 1) - k",
		"v -= u*dx(k)",
		"v -= 0.5*dx(k)",
		"w = 2*k; u += laplace(w)",
		"w = 1; u += laplace(w)",
		"w = laplace(k); u += w",
		"for range rk4(0.1) { ddt(u) = laplace(k) }",
	} {
		u, v := zeros(grid), zeros(grid, stencil.Staggered(0))
		names := fd.Names{"u": u, "v": v, "w": zeros(grid), "k": filled(t, grid, constant(1))}
		if strings.Contains(text, "u*dx") {
			must.OK(t, u.Fill(constant(1)))
		}
		before := gathered(t, u, v)
		step := must.Get(fd.Compile(grid, text, names))
		for _, err := range []error{step.Run(), step.Repeat(30)} {
			must.Say(t, err, "is read beyond the grid", "stencil.Edges", "Clamp", "Zero")
		}
		within(t, text+", once refused", gathered(t, u, v), before, 0)

		names["k"], names["w"] = filled(t, grid, constant(1), both(0, stencil.Clamp)), zeros(grid, both(0, stencil.Clamp))
		advance(t, grid, text, names, 2)
		within(t, text, gathered(t, u, v), before, 0)
	}
}

// splitScheme compiles the steps that "|" separates and runs them twice, or compiles each just before its first run.
// The field k is constant, and v and q are staggered.
func splitScheme(t *testing.T, text string, late bool, edges func(name string) stencil.Boundary) ([]float64, error) {
	grid, names := optest.Grid(t, testjob.CPU(t), []int{6}), fd.Names{}
	var fields []*stencil.Field[float64]
	for i, name := range []string{"u", "v", "w", "q", "k"} {
		var options []stencil.FieldOption
		if edges != nil {
			options = append(options, both(0, edges(name)))
		}
		if name == "v" || name == "q" {
			options = append(options, stencil.Staggered(0))
		}
		fields = append(fields, filled(t, grid, func(p []int) float64 { return 2 + truth(name != "k")*scrambled(i)(p) }, options...))
		names[name] = fields[i]
	}
	var steps []*fd.Step
	for part := range strings.SplitSeq(text, "|") {
		step, err := fd.Compile(grid, part, names)
		if err == nil && late {
			err = step.Run()
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	for _, step := range slices.Repeat(steps, 2) {
		if err := step.Run(); err != nil {
			return nil, err
		}
	}
	return gathered(t, fields...), nil
}

func TestTheUnknownsOfASplitSchemeAreZeroOutside(t *testing.T) {
	for _, text := range []string{
		"v -= dx(u)/8 | u -= dx(v)/8",
		"v -= dx(u)/8 | next(u) = u - dx(u*v)/8",
		"v -= dx(u)/8 | u -= dx(k*v)/8",
		"k *= w | next(u) = u + div(k*grad(u))/64",
		"q = -k*dx(u) | u -= dx(q)/8",
		"w = k*u | v -= dx(w)/8 | u -= dx(v)/8",
		"w = u + laplace(u)/8 | u = w",
		"w = u + laplace(u)/8 | u = (u + w + laplace(w)/8)/2",
		"v -= dx(u)/8; u -= dx(v)/8 | w = k*u*v",
	} {
		got, err := splitScheme(t, text, false, nil)
		must.OK(t, err)
		within(t, text, got, must.Get(splitScheme(t, text, false, func(name string) stencil.Boundary {
			if name == "k" {
				return stencil.Clamp
			}
			return stencil.Zero
		})), 0)
	}
}

func TestASplitSchemeAsksForTheEdgesThatOneStepWould(t *testing.T) {
	for text, name := range map[string]string{
		"next(u) = u - dx(u*v)/8 | v -= dx(u)/8":              "v",
		"v -= dx(u)/w | w -= dx(v)/8; u -= dx(v)/8":           "w",
		"w = u + laplace(u)/8 + laplace(k) | u = w":           "k",
		"w = laplace(u) + laplace(k) | u += w/8":              "k",
		"q = dx(k) | v -= dx(u)/8 + q; u -= dx(v)/8":          "k",
		"w = at(k, 1) | next(u) = u + div(w*grad(u))/64":      "k",
		"w = at(k, 1) | w *= 2 | next(u) = w + laplace(u)/64": "k",
	} {
		for _, late := range []bool{false, true} {
			_, err := splitScheme(t, text, late, nil)
			if err == nil || !strings.Contains(err.Error(), "stencil.Edges") || !late && !strings.Contains(err.Error(), ": "+name+" ") {
				t.Errorf("%s, compiled late (%t): the error is %v; want one that asks for the edges of %s", text, late, err, name)
			}
		}
	}
}

func TestADoubtOutlivesItsFields(t *testing.T) {
	grid := optest.Grid(t, testjob.CPU(t), []int{5})
	k, w, slope := filled(t, grid, constant(1)), zeros(grid), zeros(grid)
	advance(t, grid, "w = dx(k)", fd.Names{"w": w, "k": k}, 1)
	advance(t, grid, "slope = w", fd.Names{"w": w, "slope": slope}, 1)
	must.OK(t, k.Close(), w.Close())
	must.Get(fd.Compile(grid, "slope *= 2", fd.Names{"slope": slope}))
	step := must.Get(fd.Compile(grid, "u += slope", fd.Names{"u": zeros(grid), "slope": slope}))
	must.Say(t, step.Run(), "k is read beyond the grid")
}

func TestWhatASolverSolvesForIsZeroOutside(t *testing.T) {
	grid := optest.Grid(t, testjob.CPU(t), []int{4})
	p, v := zeros(grid), zeros(grid, stencil.Staggered(0))
	step := must.Get(fd.Compile(grid, "v -= dx(p)", fd.Names{"p": p, "v": v}))
	cg := must.Get(solve.New(solve.CG, must.Get(fd.NewOperator[float64](grid, "y = x", nil))))
	must.Get(cg.Solve(t.Context(), p, filled(t, grid, constant(1))))
	must.OK(t, step.Run())
	within(t, "v", gathered(t, v), []float64{0, 0, 0, 1}, 0)
}

func TestABoundaryWithoutAValueIsRefused(t *testing.T) {
	grid := optest.Grid(t, testjob.CPU(t), []int{7})
	for want, walls := range map[string][]stencil.Boundary{
		"formula is empty": {
			stencil.Dirichlet(""), stencil.Neumann(" "), stencil.Robin("", 1, 1), stencil.Robin(1, 0, ""), stencil.HalfCell(stencil.Dirichlet("")),
		},
		"must be finite": {stencil.Dirichlet(math.Inf(1)), stencil.Neumann(math.NaN())},
		"other than 0":   {stencil.Robin(0, 0, 1)},
	} {
		for _, wall := range walls {
			must.Say(t, must.Err(stencil.NewField[float64](grid, stencil.Edges(0, wall, stencil.Zero))), want)
		}
	}
}

// changingCoefficient doubles one between steps, by the host, by another step and by a function that the step calls.
func changingCoefficient(t *testing.T, job *bind.Job) {
	const steps, every = 30, 15
	start := func(p []int) float64 { return 1 + float64(p[0]) }
	want := make([]float64, 7)
	for i := range want {
		sides := start([]int{max(i-1, 0)}) + start([]int{min(i+1, 6)})
		want[i] = every * (1 + 2) * sides
	}
	for _, c := range affordable(job, testenv.Sample([]struct {
		by      string
		perPass int
	}{{"a function", 1}, {"a function", 2}, {"Fill", 1}, {"a step", 2}, {"Scale", 1}, {"Fill", 2}, {"a step", 1}}, 2), 2) {
		grid := optest.Grid(t, job, []int{7})
		u, k, calls := zeros(grid), filled(t, grid, start), 0
		names := fd.Names{"u": u, "k": k, "unit": func() float64 {
			if calls++; calls == every+1 && c.by == "a function" {
				must.OK(t, stencil.Scale(k, 2.0, k))
			}
			return 1
		}}
		const text = "next(u) = u + unit*(at(k*k/k, -1) + at(k*k/k, 1))"
		step := must.Get(fd.Compile(grid, text, names, fd.StepsPerPass(c.perPass)))
		if c.by == "a function" {
			must.OK(t, step.Repeat(steps))
		} else {
			must.OK(t, step.Repeat(every))
			switch c.by {
			case "Fill":
				must.OK(t, k.Fill(func(p []int) float64 { return 2 * start(p) }))
			case "Scale":
				must.OK(t, stencil.Scale(k, 2.0, k))
			default:
				advance(t, grid, "k *= 2", names, 1)
			}
			must.OK(t, step.Run(), step.Repeat(every-1))
		}
		within(t, fmt.Sprintf("%+v", c), gathered(t, u), want, 0)
	}
}

// sharedCoefficient has a field that one step clamps, and that another step and an exchange take as zero outside.
func sharedCoefficient(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{6})
	k, a, b := filled(t, grid, constant(2)), zeros(grid), zeros(grid)
	names := fd.Names{"k": k, "a": a, "b": b}
	clamping := must.Get(fd.Compile(grid, "a = 2/at(k, -1) + 2/at(k, 1)", names))
	zeroing := must.Get(fd.Compile(grid, "b = at(k, -1) + at(k, 1)", names))
	exchange := must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{1}}, k))
	var want []float64
	for _, p := range exchange.Box().Points() {
		want = append(want, 2*truth(p[0] >= 0 && p[0] < 6))
	}
	for _, steps := range []int{1, 1, 30, 30} { // the longer ones may replay a graph
		must.OK(t, clamping.Repeat(steps), zeroing.Repeat(steps))
		within(t, "the clamped sides", gathered(t, a), []float64{2, 2, 2, 2, 2, 2}, 0)
		within(t, "the zero sides", gathered(t, b), []float64{2, 4, 4, 4, 4, 2}, 0)

		got := make([]float64, len(want))
		must.OK(t, clamping.Repeat(steps), exchange.Run(), k.ReadLocal(exchange.Box(), got))
		within(t, "the clamped sides after the zero ones", gathered(t, a), []float64{2, 2, 2, 2, 2, 2}, 0)
		within(t, "an exchange", got, want, 0)
	}
}

func TestAnUnknownThatDividesBeyondTheGridNeedsEdges(t *testing.T) {
	grid := optest.Grid(t, testjob.CPU(t), []int{6})
	const text = "next(a) = 1/(1/a + laplace(1/a)/8)"
	must.Say(t, must.Err(fd.Compile(grid, text, fd.Names{"a": zeros(grid)})), "divides beyond the grid")
	a := filled(t, grid, constant(2), both(0, stencil.Clamp))
	advance(t, grid, text, fd.Names{"a": a}, 2)
	within(t, text, gathered(t, a), slices.Repeat([]float64{2}, 6), 0)
}
