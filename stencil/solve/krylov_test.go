package solve_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

func TestKrylov(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		// The simulator compiles each pass for each type, and is slow on several ranks.
		alone, cpu := job.World.Size() == 1, job.Stream == nil
		// A case that does not depend on how the grid is cut takes one count of several ranks.
		aloneOrOn := func(ranks int) bool { return alone || cpu && job.World.Size() == ranks }
		for _, c := range []struct {
			name string
			runs bool
			test func(*testing.T, *bind.Job)
		}{
			{"float64", true, krylovMatchesGonum[float64]},
			{"complex128", testenv.Extent(aloneOrOn(3), alone), krylovMatchesGonum[complex128]},
			{"float32", testenv.Extent(aloneOrOn(2), cpu && alone), krylovMatchesGonum[float32]},
			{"Blocks", testenv.Extent(cpu || alone, alone), krylovOnBlocks},
			{"Volume", cpu || alone, cgOnAVolume},
			{"Rectangular", cpu || alone, lsmrOnRectangles},
			{"InnerSolvers", testenv.Extent(aloneOrOn(4), alone), innerSolvers},
			{"Degenerate", cpu || alone, degenerateSystems},
			{"Drift", testenv.Extent(aloneOrOn(2), alone), driftedResiduals},
			{"Scales", testenv.Extent(aloneOrOn(2), cpu && alone), systemsOfAnyScale},
			{"UnevenRows", aloneOrOn(3), unevenRows},
			{"Weighted", testenv.Extent(aloneOrOn(3), alone), weightedProducts[float64]},
			{"WeightedComplex", testenv.Extent(alone, cpu && alone), weightedProducts[complex128]},
			{"WeightedSingle", testenv.Extent(alone, cpu && alone), weightedProducts[float32]},
			{"Skew", testenv.Extent(aloneOrOn(2), alone), skewOperators},
			{"Singular", testenv.Extent(true, cpu || alone), singularSystems[float64]},
			{"SingularComplex", testenv.Extent(alone, cpu && alone), singularSystems[complex128]},
			{"SingularSingle", testenv.Extent(alone, cpu && alone), singularSystems[float32]},
			{"SingularBlocks", testenv.Extent(cpu || alone, alone), nullSpacesOfBlocks},
			{"BoundaryValues", testenv.Extent(cpu || alone, alone), boundaryValues},
			{"SinglePreconditioners", testenv.Extent(aloneOrOn(3), alone), singlePreconditioners},
			{"IllConditioned", alone, illConditionedSquares},
			{"Frozen", alone, frozenIterates},
			{"Cancelled", cpu || job.World.Size() <= 2, cancelledSolves},
			{"BadInput", cpu || alone, badKrylovInput},
		} {
			if c.runs && !t.Run(c.name, func(t *testing.T) { c.test(t, job) }) && !alone {
				return
			}
		}
	}, 2, 3, 4)
}

func krylovMatchesGonum[T stencil.Number](t *testing.T, job *bind.Job) {
	const n, epsilons = 29, 64
	relative := epsilons * elem.Epsilon[T]()
	b, guess := optest.Numbers[T](n, 1), optest.Numbers[T](n, 2)
	grids := []*stencil.Grid{optest.Grid(t, job, []int{n}), optest.Grid(t, job, []int{n}, stencil.Periodic(0))}
	for i, method := range everyMethod {
		if _, single := any(T(0)).(float32); single && job.Stream != nil && method != solve.CG && method != solve.GMRES {
			continue // the others' kernels differ from float64's in nothing that these do not try
		}
		for kind, name := range []string{"plain", "NewJacobi", "stencil"} {
			if job.Stream != nil && job.World.Size() > 1 && (i%3 != job.World.Size()%3 || kind != 1+i/3) {
				continue
			}
			if testing.Short() && (job.Stream != nil) != (job.World.Size() > 1) && kind != i%3 {
				continue // the CPU alone tries every pair
			}
			g, what := grids[(i+kind)%2], fmt.Sprint(method, ", ", name)
			a, options := suitedSystem[T](t, method, g), []solve.Option{solve.Tolerance(relative, 0)}
			switch {
			case name == "NewJacobi" && method == solve.MINRES: // its own diagonal is not definite
				options = append(options, solve.Preconditioner(must.Get(solve.NewJacobi(suitedSystem[T](t, solve.CG, g).Stencil))))
			case name == "NewJacobi":
				options = append(options, solve.Preconditioner(must.Get(solve.NewJacobi(a.Stencil))))
			case name == "stencil":
				options = append(options, solve.Preconditioner(secondDifference[T](t, g, 8)))
			}
			if method == solve.GMRES {
				options = append(options, solve.Restart([]int{13, 3, 1}[kind]))
			}
			o := solveOnce(t, method, a.Stencil, guess, b, options...)
			o.ends(t, what, solve.Converged)
			optest.Near(t, what, o.x, gonumSolution(t, a.dense, b), 16*epsilons)
			size := denseResidual(a.dense, make([]T, n), b)
			if want := denseResidual(a.dense, o.x, b); !(o.Residual <= relative*size && math.Abs(o.Residual-want) <= 2*elem.Epsilon[T]()*size) {
				t.Errorf("%s: the residual is given as %v, is %v, and should be below %v", what, o.Residual, want, relative*size)
			}
			// A wrong recurrence could still get there, by restarts.
			early := solveOnce(t, method, a.Stencil, guess, b, append(options, solve.MaxIterations(3))...)
			if early.ends(t, what, solve.IterationLimit); !(math.Abs(early.history[2]-early.Residual) <= relative*size) {
				t.Errorf("%s: the recurrence has a residual of %v, and the iterate one of %v", what, early.history[2], early.Residual)
			}
		}
	}
}

// In exact arithmetic every method ends within as many iterations as there are unknowns, whatever the preconditioner.
func TestKrylovMethodsTerminate(t *testing.T) {
	const n = 6
	g := optest.Grid(t, testjob.CPU(t), []int{n}, stencil.Periodic(0))
	for _, method := range everyMethod {
		m := suitedSystem[complex128](t, method, g)
		if method == solve.MINRES {
			m = suitedSystem[complex128](t, solve.CG, g)
		}
		for _, options := range [][]solve.Option{nil, {solve.Preconditioner(m.Stencil)}} {
			o := solveOnce(t, method, suitedSystem[complex128](t, method, g).Stencil, nil, optest.Numbers[complex128](n, 1), append(options, solve.MaxIterations(n))...)
			o.ends(t, method.String(), solve.Converged)
		}
	}
}

func krylovOnBlocks(t *testing.T, job *bind.Job) {
	g, h := optest.Grid(t, job, []int{13}), optest.Grid(t, job, []int{9}, stencil.Periodic(0))
	b := optest.Numbers[float64](22, 1)
	for _, method := range everyMethod {
		first, second := suitedSystem[float64](t, method, g), suitedSystem[float64](t, method, h)
		a, m := newOwnBlocks[float64](first.Stencil, second.Stencil), newOwnBlocks[float64](secondDifference[float64](t, g, 8), secondDifference[float64](t, h, 6))
		o := solveOnce(t, method, a, nil, b, solve.Preconditioner(m), solve.Tolerance(0x1p-46, 0))
		o.ends(t, method.String(), solve.Converged)
		optest.Near(t, method.String(), o.x, slices.Concat(gonumSolution(t, first.dense, b[:13]), gonumSolution(t, second.dense, b[13:])), 1024)
		library := must.Get(linop.NewBlock([][]linop.Operator[float64]{{first.Stencil, nil}, {nil, second.Stencil}}))
		libraryM := must.Get(linop.NewBlock([][]linop.Operator[float64]{{m.parts[0], nil}, {nil, m.parts[1]}}))
		solveOnce(t, method, library, nil, b, solve.Preconditioner(libraryM), solve.Tolerance(0x1p-46, 0)).equals(t, method.String()+" on the library's blocks", o)
	}

	a := suitedSystem[float64](t, solve.CG, g)
	for i := range 13 {
		a.dense.Set(i, i, a.dense.At(i, i)+1)
	}
	o := solveOnce(t, solve.CG, plusIdentity{a.Stencil}, nil, b[:13], solve.Tolerance(0x1p-46, 0))
	optest.Near(t, "an operator that overrides Apply", o.x, gonumSolution(t, a.dense, b[:13]), 1024)
}

// cgOnAVolume has half storage, and sums that take several thread blocks.
func cgOnAVolume(t *testing.T, job *bind.Job) {
	g := optest.Grid(t, job, []int{8, 9, 11}, stencil.Periodic(1))
	a := must.Get(linop.NewStencil[float64](g, g, linop.Band{Pads: []int{1}, Symmetric: true}))
	must.OK(t, a.Fill(func(i, j []int) float64 {
		if slices.Equal(i, j) {
			return 26 + float64(i[0])
		}
		return -1
	}))
	x, xs := optest.Random[float64](t, a.Domain(), 1)
	b, want := must.Get(stencil.NewField[float64](g)), make([]complex128, len(xs))
	for i := range xs {
		want[i] = complex(xs[i], 0)
	}
	must.OK(t, a.Apply(b, x))
	o := solveOnce(t, solve.CG, a, nil, optest.Values(t, b), solve.Preconditioner(must.Get(solve.NewJacobi(a))), solve.Tolerance(0x1p-48, 0))
	o.ends(t, "CG", solve.Converged)
	optest.Near(t, "CG", o.x, want, 1024)
}

func lsmrOnRectangles(t *testing.T, job *bind.Job) {
	long, short := optest.Grid(t, job, []int{21}), optest.Grid(t, job, []int{20})
	random := optest.Numbers[complex128](21*21, 3)
	entry := func(i, j int) complex128 { return random[21*i+j] + complex(float64(2*(i-j+1)), 0) }
	tolerance := solve.Tolerance(0x1p-40, 0)

	tall, b := newBandSystem[complex128](t, long, short, entry), optest.Numbers[complex128](21, 1)
	for _, options := range [][]solve.Option{{tolerance}, {tolerance, solve.Preconditioner(suitedSystem[complex128](t, solve.LSMR, short).Stencil)}} {
		o := solveOnce(t, solve.LSMR, tall.Stencil, nil, b, options...)
		o.ends(t, "tall", solve.LeastSquares)
		optest.Near(t, "tall", o.x, gonumSolution(t, tall.dense, b), 1<<16)
	}

	wide := newBandSystem[complex128](t, short, long, func(i, j int) complex128 { return entry(j, i) })
	o := solveOnce(t, solve.LSMR, wide.Stencil, nil, b[:20], tolerance)
	o.ends(t, "wide", solve.Converged)
	optest.Near(t, "the shortest solution", o.x, gonumSolution(t, wide.dense, b[:20]), 1<<16)
}

func innerSolvers(t *testing.T, job *bind.Job) {
	const n = 40
	g := optest.Grid(t, job, []int{n})
	a, b := secondDifference[float64](t, g, 0.1), optest.Numbers[float64](n, 1)
	dense := mat.NewCDense(n, n, nil)
	for i := range n * n {
		dense.Set(i/n, i%n, map[int]complex128{-1: -1, 0: 2.1, 1: -1}[i/n-i%n])
	}
	few := must.Get(solve.New(solve.CG, a, solve.MaxIterations(3), solve.Inexact()))
	for _, method := range []solve.Method{solve.CG, solve.GMRES} {
		plain, o := solveOnce(t, method, a, nil, b), solveOnce(t, method, a, nil, b, solve.Preconditioner(few))
		if o.ends(t, method.String(), solve.Converged); 3*o.Iterations > 2*plain.Iterations {
			t.Errorf("%v takes %d iterations with an inner solver, and %d without", method, o.Iterations, plain.Iterations)
		}
		optest.Near(t, method.String(), o.x, gonumSolution(t, dense, b), 41e-8/0x1p-52) // the condition number times the tolerance
		solveOnce(t, method, a, nil, slices.Repeat([]float64{math.NaN()}, n), solve.Preconditioner(few)).ends(t, "NaN", solve.NotFinite)
	}

	// Apply starts from zero, and so does Solve on request.
	var inverse linop.Operator[float64] = must.Get(solve.New(solve.CG, a))
	nans, want := slices.Repeat([]float64{math.NaN()}, n), solveOnce(t, solve.CG, a, nil, b)
	x := optest.Vector(t, a.Domain(), nans)
	if must.OK(t, inverse.Apply(x, optest.Vector(t, a.Domain(), b))); !slices.Equal(optest.Values(t, x), want.x) {
		t.Error("Apply is not Solve from zero")
	}
	solveOnce(t, solve.CG, a, nans, b, solve.FromZero()).equals(t, "FromZero", want)
}

func frozenIterates(t *testing.T, job *bind.Job) {
	const n, absolute = 48, 1e-7
	g := optest.Grid(t, job, []int{n})
	a, b := secondDifference[float64](t, g, 1), optest.Numbers[float64](n, 1)
	for _, method := range everyMethod {
		options := []solve.Option{solve.Preconditioner(diagonalSystem[float64](t, g, func(i int) float64 { return float64(2 + i%2) }))}
		if method == solve.GMRES {
			options = append(options, solve.Restart(7))
		}
		o := solveOnce(t, method, a, nil, b, append(options, solve.Tolerance(0, absolute))...)
		o.ends(t, method.String(), solve.Converged)
		if first := slices.IndexFunc(o.history, func(r float64) bool { return r <= absolute }); first != o.Iterations-1 {
			t.Errorf("%v met the tolerance in iteration %d, and reports %d", method, first+1, o.Iterations)
		}
		// BiCGStab may stop halfway through an iteration, and so needs the tolerance.
		limit := func(n int) outcome[float64] {
			tolerance := solve.Tolerance(0, map[solve.Method]float64{solve.BiCGStab: absolute}[method])
			return solveOnce(t, method, a, nil, b, append(options, tolerance, solve.MaxIterations(n))...)
		}
		if !slices.Equal(limit(o.Iterations).x, o.x) {
			t.Errorf("%v: the iterate is not that of iteration %d", method, o.Iterations)
		}
		if before := limit(o.Iterations - 1); before.Residual <= absolute {
			t.Errorf("%v: the iteration before the last has %+v", method, before.Result)
		}
	}
}
