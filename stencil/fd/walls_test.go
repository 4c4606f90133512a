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
	"github.com/halogo/halogo/stencil/solve"
)

func TestWalls(t *testing.T) {
	runChecks(t,
		check{"AnImageIsKeptAndNotCounted", staggeredImage},
		check{"OnesActAsTheNumberOne", onesActAsOne},
		check{"GhostsFollowTheTable", ghostTable},
		check{"UnstatedEdges", unstatedEdges},
		check{"ACoefficientIsMirroredInTheUnknownsWall", mirroredCoefficient},
		check{"AFluxHasTheCoefficientOnTheWall", fluxThroughAWall},
		check{"ARobinWallKeepsTheSymmetry", robinSymmetry},
		check{"AFluxHasAGradient", fluxGradient},
		check{"ACoefficientThatChanges", changingCoefficient},
		check{"ACoefficientIsZeroEdgedForOthers", sharedCoefficient},
		check{"ARankOwnsOnlyImages", thinRanks},
		check{"EachLevelHasItsTime", wallTimes},
		check{"DirichletValuesAreStored", dirichletCorners},
		check{"AFormulaTakesBoundNames", wallNames},
		check{"AFormulaFollowsAScalarWithinAStep", wallScalar},
		check{"AnImageIsNoNeighbour", updateInPlace},
		check{"ReceiversStayAwayFromGhosts", receiversAtWalls},
	)
}

// staggeredImage has eight cells between two mirrors, and a ninth value beyond them.
func staggeredImage(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{9})
	u := zeros(grid, stencil.Staggered(0), both(0, stencil.Mirror))
	total, cells, peak := scalar(t, grid, 0.0), scalar(t, grid, 0.0), scalar(t, grid, 0.0)
	names := fd.Names{"u": u, "total": total, "cells": cells, "peak": peak}
	advance(t, grid, "u = x", names, 1)
	within(t, "the start", gathered(t, u), []float64{0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 7.5}, 0)
	advance(t, grid, "next(u) = u + laplace(u, 2)/4", names, 2000)
	within(t, "the end", gathered(t, u), slices.Repeat([]float64{4}, 9), 1e-12)

	must.OK(t, u.Fill(func(p []int) float64 { return 4 + 96*truth(p[0] == 8) }))
	norms := []float64{must.Get(stencil.Inner(u, u))}
	for _, order := range []float64{1, 2, math.Inf(1)} {
		norms = append(norms, must.Get(stencil.Norm(u, order)))
	}
	within(t, "the inner product and the norms", norms, []float64{128, 32, math.Sqrt(128), 4}, 1e-14)
	advance(t, grid, "total = sum(u); cells = sum(u/u); peak = max(u)", names, 1)
	sums := []float64{must.Get(total.Value()), must.Get(cells.Value()), must.Get(peak.Value())}
	within(t, "the sums", sums, []float64{32, 8, 4}, 0)
}

// thinRanks gives each of three ranks one index of the first axis, so that the last owns nothing but images.
func thinRanks(t *testing.T, job *bind.Job) {
	for _, c := range affordable(job, []struct {
		wall  stencil.Boundary
		ghost func(inside float64) float64
		sign  float64 // of the stored image
	}{
		{stencil.Mirror, func(u float64) float64 { return u }, 1},
		{stencil.Dirichlet(3), func(u float64) float64 { return 6 - u }, 1},
		{stencil.AntiMirror, func(u float64) float64 { return -u }, -1},
		{stencil.Neumann(2), func(u float64) float64 { return u + 2 }, 1},
		{stencil.Clamp, func(u float64) float64 { return u }, 1},
	}, 3) {
		for _, perPass := range testenv.Extent([]int{1, 2}, []int{1}) {
			grid := optest.Grid(t, job, []int{3}, stencil.Ranks(job.World.Size()))
			u := filled(t, grid, func(p []int) float64 { return []float64{1, 8, 99}[p[0]] }, stencil.Staggered(0), both(0, c.wall))
			advance(t, grid, "next(u) = u + laplace(u, 2)/4", fd.Names{"u": u}, 5, fd.StepsPerPass(perPass))
			a, b := 1.0, 8.0
			for range 5 {
				a, b = (c.ghost(a)+2*a+b)/4, (a+2*b+c.ghost(b))/4
			}
			what := fmt.Sprint(c.wall, " with ", perPass, " steps a pass")
			within(t, what, gathered(t, u), []float64{a, b, c.sign * b}, 0)
			within(t, what+": the norm", []float64{must.Get(stencil.Norm(u, 1))}, []float64{math.Abs(a) + math.Abs(b)}, 0)
		}
	}
}

// ghostTable reads two ghosts at each end of the values 1, 2, 4, ..., 32, of a field and of a profile. The spacing is 1/2.
func ghostTable(t *testing.T, job *bind.Job) {
	half := stencil.HalfCell
	for _, c := range affordable(job, []struct {
		wall      stencil.Boundary
		staggered bool
		want      []float64 // at the indices -2, -1, 6 and 7
	}{
		{stencil.Dirichlet(5), false, []float64{6, 8, -6, 2}},
		{stencil.Neumann(3), false, []float64{10, 5, 19, 14}},
		{stencil.Robin(2, 3, 8), false, []float64{4, 3, 10, 4.8}},
		{stencil.Outflow, false, []float64{-2, 0, 48, 56}},
		{stencil.Clamp, false, []float64{1, 1, 32, 32}},
		{stencil.Mirror, false, []float64{4, 2, 16, 8}},
		{stencil.AntiMirror, false, []float64{-4, -2, -16, -8}},
		{stencil.Zero, false, []float64{0, 0, 0, 0}},
		{stencil.Dirichlet("2*x"), false, []float64{-4, -2, -6, 2}},
		{stencil.Robin(2, 0, 10), false, []float64{6, 8, -6, 2}},
		{half(stencil.Dirichlet("4*x")), false, []float64{-4, -3, -10, 6}},
		{half(stencil.Neumann(2)), false, []float64{5, 2, 33, 19}},
		{half(stencil.Mirror), false, []float64{2, 1, 32, 16}},
		{half(stencil.AntiMirror), false, []float64{-2, -1, -32, -16}},
		{half(stencil.Clamp), false, []float64{1, 1, 32, 32}},
		{stencil.Dirichlet(5), true, []float64{8, 9, 2, 6}},
		{stencil.Neumann(2), true, []float64{5, 2, 11, 9}},
		{stencil.Clamp, true, []float64{1, 1, 16, 16}},
		{stencil.Outflow, true, []float64{-2, 0, 28, 30}},
		{half(stencil.Dirichlet(5)), true, []float64{9, 5, -6, 2}},
	}, 6) {
		grid := optest.Grid(t, job, []int{6}, stencil.Spacing(0.5))
		var place []stencil.FieldOption
		if c.staggered {
			place = append(place, stencil.Staggered(0))
		}
		options := append(slices.Clone(place), both(0, c.wall))
		u := filled(t, grid, func(p []int) float64 { return math.Exp2(float64(p[0])) }, options...)
		p := must.Get(stencil.NewProfile[float64](grid, 0, options...))
		must.OK(t, p.Fill(func(i int) float64 { return math.Exp2(float64(i)) }))
		place = append(place, both(0, stencil.Zero))
		out := stencil.Block[float64]{zeros(grid, place...), zeros(grid, place...), zeros(grid, place...), zeros(grid, place...)}
		advance(t, grid, "out = vec(at(u, -2), at(u, 2), at(p, -2), at(p, 2))", fd.Names{"u": u, "p": p, "out": out}, 1)
		got, what := gathered(t, out...), fmt.Sprint(c.wall, ", staggered: ", c.staggered)
		within(t, what+": the field", slices.Concat(got[:2], got[10:12]), c.want, 1e-14)
		within(t, what+": the profile", slices.Concat(got[12:14], got[22:]), c.want, 1e-14)
	}
}

// wallTimes reads a wall whose value is the time.
func wallTimes(t *testing.T, job *bind.Job) {
	const text = "a = u; b = prev(u); next(u) = u + 1; c = next(u); v = v + 1; d = v"
	own := 7.0
	for _, c := range []struct {
		name string
		want []float64
	}{
		{"a clock", []float64{11, 10.5, 11.5, 11.5, 11.5}},
		{"a number", []float64{7, 7, 7, 7, 7}},
	} {
		grid := optest.Grid(t, job, []int{5})
		wall := stencil.Edges(0, stencil.Dirichlet("t"), stencil.Zero)
		out := []*stencil.Field[float64]{zeros(grid), zeros(grid), zeros(grid), zeros(grid), zeros(grid, wall)}
		names := fd.Names{"a": out[0], "b": out[1], "c": out[2], "d": out[3], "u": out[4], "v": zeros(grid, wall)}
		if c.name == "a clock" {
			advance(t, grid, text, names, 3, fd.WithClock(&fd.Clock{Start: 10, Dt: 0.5}))
		} else {
			names["t"] = &own
			advance(t, grid, text, names, 3)
		}
		var got []float64
		for _, f := range out {
			got = append(got, gathered(t, f)[0])
		}
		within(t, "u, prev(u), next(u), a field that was set and what is stored, under "+c.name, got, c.want, 0)
	}
}

func dirichletCorners(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{3, 4})
	u := zeros(grid,
		stencil.Edges(0, stencil.Dirichlet(1), stencil.Dirichlet("10 + y")),
		stencil.Edges(1, stencil.Dirichlet(3), stencil.Outflow))
	read := zeros(grid)
	advance(t, grid, "read = u; u = 7", fd.Names{"u": u, "read": read}, 1)
	within(t, "what is read", gathered(t, read), []float64{3, 1, 1, 1, 3, 0, 0, 0, 3, 11, 12, 13}, 0)
	within(t, "what is stored", gathered(t, u), []float64{3, 1, 1, 1, 3, 7, 7, 7, 3, 11, 12, 13}, 0)
}

func wallNames(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{4, 3})
	const formula = "twice := func(a) { return 2*a }; twice(inlet)*s + k + live"
	u, ghost := zeros(grid, both(0, stencil.HalfCell(stencil.Dirichlet(formula)))), zeros(grid)
	inlet := must.Get(stencil.NewProfile[float64](grid, 1))
	s, live := scalar(t, grid, 0.0), 0.0
	names := fd.Names{"u": u, "ghost": ghost, "inlet": inlet, "s": s, "k": 100, "live": &live}
	step := must.Get(fd.Compile(grid, "ghost = at(u, -1, 0)", names))
	for _, n := range []float64{1, 2} {
		live = 1000 * n
		must.OK(t, s.Set(n), inlet.Fill(func(i int) float64 { return n + float64(i) }), step.Run())
		var want []float64
		for i := range 3 {
			want = append(want, 2*(2*(n+float64(i))*n+100+live))
		}
		within(t, "the ghosts", gathered(t, ghost)[:3], want, 0)
	}
}

// wallScalar has a sum between two reads of a ghost that depends on it.
func wallScalar(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{3})
	u := filled(t, grid, constant(1), both(0, stencil.HalfCell(stencil.Dirichlet("s"))))
	before, after := zeros(grid), zeros(grid)
	names := fd.Names{"u": u, "before": before, "after": after, "s": scalar(t, grid, 10.0)}
	advance(t, grid, "before = at(u, -1); s += sum(u); after = at(u, 1)", names, 2)
	within(t, "the ghosts", gathered(t, before, after), []float64{25, 1, 1, 1, 1, 31}, 0)
}

// updateInPlace has an image that Outflow makes from other points, though the equation reads none of them.
func updateInPlace(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{5})
	u := filled(t, grid, func(p []int) float64 { return float64(p[0]) }, stencil.Staggered(0), both(0, stencil.Outflow))
	advance(t, grid, "u += 1; u[u > 2] *= 2", fd.Names{"u": u}, 1)
	within(t, "the values and the image", gathered(t, u), []float64{1, 2, 6, 8, 6}, 0)
}

func receiversAtWalls(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{4})
	half := stencil.HalfCell
	u := filled(t, grid, constant(8), stencil.Edges(0, half(stencil.Dirichlet(0)), half(stencil.Mirror)))
	receivers := must.Get(fd.NewReceivers(u, []float64{-0.5}, []float64{-0.25}, []float64{3.5}))
	must.OK(t, receivers.Record())
	agree(t, job, "between the walls and the values", must.Get(receivers.Traces()), []float64{0, 4, 8}, 0)
	must.Say(t, must.Err(fd.NewReceivers(u, []float64{3.6})), "outside the grid", "-0.5 to 3.5")
	must.Say(t, must.Err(fd.NewReceivers(zeros(grid, both(0, half(stencil.Dirichlet(1)))), []float64{-0.25})), "-0.25", "axis 0")
}

// fluxThroughAWall has the slope 2 at the low wall of the first axis, and mirrors elsewhere. The heat must grow by the slope
// times the conductivity on that wall, and the operator must stay symmetric.
func fluxThroughAWall(t *testing.T, job *bind.Job) {
	const n, m = 7, 4
	half := stencil.HalfCell
	for i, c := range affordable(job, []struct {
		low, others stencil.Boundary
		k           []float64
		onWall      float64
	}{
		{stencil.Neumann(2), stencil.Mirror, []float64{1, 1.25, 1.5, 1.75, 2, 2, 2}, 1},
		{half(stencil.Neumann(2)), half(stencil.Mirror), []float64{1, 1.25, 1.5, 1.75, 2, 2, 2}, 0.875},
		{half(stencil.Neumann(2)), half(stencil.Mirror), []float64{0.01, 2, 2, 2, 2, 2, 2}, 0.01}, // a jump is no slope
	}, 3) {
		grid := optest.Grid(t, job, []int{n, m})
		walls := []stencil.FieldOption{stencil.Edges(0, c.low, c.others), both(1, c.others)}
		u, k := filled(t, grid, scrambled(1), walls...), filled(t, grid, func(p []int) float64 { return c.k[p[0]] })
		onPoints := c.others == stencil.Mirror
		share := func(index, count int) float64 { return 1 - truth(onPoints && index%(count-1) == 0)/2 }
		heat := func() (sum float64) {
			for at, v := range gathered(t, u) {
				sum += v * share(at/m, n) * share(at%m, m)
			}
			return sum
		}
		before, width := heat(), m-truth(onPoints)
		advance(t, grid, "next(u) = u + div(k*grad(u))/16", fd.Names{"u": u, "k": k}, 4, fd.StepsPerPass(2-int(truth(onPoints))))
		within(t, fmt.Sprint("the gain in case ", i), []float64{heat() - before}, []float64{4 * 2 * c.onWall * width / 16}, 1e-13)

		a := must.Get(fd.NewOperator[float64](grid, "y = x - div(k*grad(x))", fd.Names{"k": k}, walls...))
		cg := must.Get(solve.New[float64](solve.CG, a))
		_, err := cg.Solve(t.Context(), zeros(grid, walls...), u)
		must.OK(t, err)
	}
}

// robinSymmetry has a conductivity that varies both across the walls and along them.
func robinSymmetry(t *testing.T, job *bind.Job) {
	grid, walls := optest.Grid(t, job, []int{7, 5}), both(0, stencil.Robin(1, 1, 0))
	k := filled(t, grid, func(p []int) float64 { return float64(1 + p[0] + p[1]*p[1]) })
	a := must.Get(fd.NewOperator[float64](grid, "y = x - div(k*grad(x))", fd.Names{"k": k}, walls))
	_, err := must.Get(solve.New[float64](solve.CG, a)).Solve(t.Context(), zeros(grid, walls), filled(t, grid, scrambled(1), walls))
	must.OK(t, err)
}

// fluxGradient takes that of the heat that a step gains, for a level conductivity and for a straight one. The heat follows
// the conductivity on the wall, which is k[0] + (k[0] - k[2])/4.
func fluxGradient(t *testing.T, job *bind.Job) {
	grid := optest.Grid(t, job, []int{6})
	for _, slope := range []float64{0, 0.25} {
		u := zeros(grid, stencil.Edges(0, stencil.HalfCell(stencil.Neumann(1)), stencil.HalfCell(stencil.Mirror)))
		k, heat := filled(t, grid, func(p []int) float64 { return 2 + slope*float64(p[0]) }), scalar(t, grid, 0.0)
		step := must.Get(fd.Compile(grid, "next(u) = u + div(k*grad(u)); heat = sum(next(u))", fd.Names{"u": u, "k": k, "heat": heat}))
		adjoint := must.Get(fd.NewAdjoint[float64](step, 1, fd.Wrt{k}))
		must.Get(adjoint.Sum(heat))
		within(t, fmt.Sprint("the slope ", slope), gathered(t, must.Get(adjoint.Field(k))), []float64{1.25, 0, -0.25, 0, 0, 0}, 1e-9)
	}
}
