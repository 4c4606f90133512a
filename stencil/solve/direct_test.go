package solve_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/elem"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

func tridiagonals[T stencil.Number](shape []int, beside, centre T, periodic bool) (factors []*linop.CSR[T]) {
	for _, n := range shape {
		factors = append(factors, linop.Banded(n, n, 1, 1, periodic, func(i, j int) T {
			if i == j {
				return centre
			}
			return beside
		}))
	}
	return factors
}

// pivotingFactor returns a well-conditioned random matrix whose diagonal is zero: its large entries exchange pairs of points.
func pivotingFactor[T stencil.Number](n, below, above int, periodic bool) *linop.CSR[T] {
	width := below + above + 1
	random := optest.Numbers[T](n*width, uint64(n))
	return linop.Banded(n, n, below, above, periodic, func(i, j int) T {
		switch j {
		case min(i^1, n-1):
			return random[i*width+below+j-i] + elem.From[T](complex(float64(width+2), 0))
		case i:
			return 0
		}
		return random[i*width+below+j-i]
	})
}

func denseOfFactor[T stencil.Number](m *linop.CSR[T]) *mat.CDense {
	dense := mat.NewCDense(m.Rows, m.Columns, nil)
	for i := range m.Rows {
		for k := m.Starts[i]; k < m.Starts[i+1]; k++ {
			dense.Set(i, m.Indices[k], elem.Complex(m.Values[k]))
		}
	}
	return dense
}

// inverseByGonum inverts A+iB as the real [A -B; B A].
func inverseByGonum(t *testing.T, m mat.CMatrix) mat.CMatrix {
	n, _ := m.Dims()
	doubled := mat.NewDense(2*n, 2*n, nil)
	for k := range 4 * n * n {
		i, j := k/(2*n), k%(2*n)
		doubled.Set(i, j, real(m.At(i%n, j%n)*[]complex128{-1i, 1, 1i}[j/n-i/n+1]))
	}
	must.OK(t, doubled.Inverse(doubled))
	return denseOfEntries(n, func(i, j int) complex128 { return complex(doubled.At(i, j), doubled.At(n+i, j)) })
}

func solvesFactors[T stencil.Number](t *testing.T, what string, g gridPair, factors ...*linop.CSR[T]) (*linop.Matrix[T], []mat.CMatrix) {
	t.Helper()
	inverses := make([]mat.CMatrix, len(factors))
	for axis, f := range factors {
		if f != nil {
			inverses[axis] = inverseByGonum(t, denseOfFactor(f))
		}
	}
	build := func(g *stencil.Grid) (*linop.Matrix[T], error) { return solve.NewKronecker(g, factors...) }
	return matchesAlone(t, what, g, build, byFactors[T](g.Shape(), inverses), 32), inverses
}

func kroneckerSolves[T stencil.Number](t *testing.T, g gridPair) {
	factors := make([]*linop.CSR[T], len(g.Shape()))
	solvesFactors(t, "identities", g, factors...)
	for _, periodic := range []bool{false, true} {
		for axis, n := range g.Shape() {
			factors[axis] = pivotingFactor[T](n, 1+axis, 2, periodic)
		}
		what := fmt.Sprint("Kronecker, periodic ", periodic)
		if a, inverses := solvesFactors(t, what, g, factors...); periodic {
			transposesByFactors(t, what, a, inverses, 32)
		}
	}
}

// TestDirectSizes reaches each width of band and of tile, several tiles, and lines that shared memory cannot hold.
func TestDirectSizes(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		g := newGridPair(t, job, []int{37, 70})
		for _, p := range []int{1, 2, 3, 5, 9} {
			solvesFactors(t, fmt.Sprint("band ", p), g, pivotingFactor[float64](37, p, p, false), pivotingFactor[float64](70, p, p, true))
		}
		solvesFactors(t, "one point", newGridPair(t, job, []int{1, 1}), tridiagonals([]int{1, 1}, 1.0, 2, true)...)
		for _, n := range []int{150, 300, 2000} {
			for axis, shape := range [][]int{{n, 35}, {35, n}} {
				f, factors := pivotingFactor[complex128](n, 2, 1, axis == 1), make([]*linop.CSR[complex128], 2)
				factors[axis] = f
				x, step := optest.Numbers[complex128](35*n, 1), []int{35, 1}[axis]
				b := make([]complex128, len(x))
				for i := range b {
					row := i / step % n
					for k := f.Starts[row]; k < f.Starts[row+1]; k++ {
						b[i] += f.Values[k] * x[i+(f.Indices[k]-row)*step]
					}
				}
				a := must.Get(solve.NewKronecker(optest.Grid(t, job, shape), factors...))
				optest.Near(t, fmt.Sprint(shape), appliedTo(t, a, b), x, 32)
			}
		}
		solvesSum(t, "several tiles", newGridPair(t, job, []int{67, 131}), randomSeparable[float64]([]int{67, 131}, true))
		solvesSum(t, "several complex tiles", newGridPair(t, job, []int{70, 65}), randomSeparable[complex128]([]int{70, 65}, false))
	})
}

// hermitianFactor returns a random matrix whose eigenvalues are within 3 of centre.
func hermitianFactor[T stencil.Number](n int, centre T, periodic bool, seed uint64) *linop.CSR[T] {
	random := optest.Numbers[T](n, seed)
	return linop.Banded(n, n, 1, 1, periodic, func(i, j int) T {
		switch {
		case j > i:
			return random[i]
		case j < i:
			return elem.Conj(random[(j+n)%n])
		}
		return centre
	})
}

func randomSeparable[T stencil.Number](shape []int, periodic bool) solve.Separable[T] {
	sum := solve.Separable[T]{Shift: elem.From[T](0.5 + 1i)}
	for axis, n := range shape {
		sum.Stiffness = append(sum.Stiffness, hermitianFactor[T](n, 4, periodic, uint64(axis)))
		sum.Mass = append(sum.Mass, hermitianFactor[T](n, 5, periodic, uint64(3+axis)))
	}
	return sum
}

// bySum returns the sum times x, with each factor and the shift in the given form.
func bySum[T stencil.Number](shape []int, sum solve.Separable[T], x []T, form func(mat.CMatrix) mat.CMatrix) []T {
	masses := make([]mat.CMatrix, len(shape))
	for axis, m := range sum.Mass {
		masses[axis] = form(denseOfFactor(m))
	}
	total := byFactors[T](shape, masses)(x)
	shift := form(mat.NewCDense(1, 1, []complex128{elem.Complex(sum.Shift)})).At(0, 0)
	for i := range total {
		total[i] *= shift
	}
	for axis, k := range sum.Stiffness {
		factors := slices.Clone(masses)
		factors[axis] = form(denseOfFactor(k))
		for i, v := range byFactors[T](shape, factors)(x) {
			total[i] += v
		}
	}
	b := make([]T, len(x))
	for i, v := range total {
		b[i] = elem.From[T](v)
	}
	return b
}

func sameForm(m mat.CMatrix) mat.CMatrix { return m }

// solvesSum has the solver and its transposes recover a random vector from its product with the sum.
func solvesSum[T stencil.Number](t *testing.T, what string, g gridPair, sum solve.Separable[T]) {
	t.Helper()
	const epsilons = 128 // of six dense products, and the eigenvectors
	x := optest.Numbers[T](g.Bounds().Len(), 5)
	want := byFactors[T](nil, nil)(x)
	a, b := must.Get(solve.NewFastDiagonalization(g.Grid, sum)), bySum(g.Shape(), sum, x, sameForm)
	got := appliedTo(t, a, b)
	optest.Near(t, what, got, want, epsilons)
	if g.alone != nil && !slices.Equal(got, appliedTo(t, must.Get(solve.NewFastDiagonalization(g.alone, sum)), b)) {
		t.Errorf("%s: one rank gives other bits", what)
	}
	if elem.IsComplex[T]() && len(x) < 1000 {
		optest.Near(t, what+", transposed", appliedTo(t, must.Get(linop.Transpose[T](a)), bySum(g.Shape(), sum, x, mat.CMatrix.T)), want, epsilons)
		optest.Near(t, what+", adjoint", appliedTo(t, must.Get(linop.Adjoint[T](a)), bySum(g.Shape(), sum, x, mat.CMatrix.H)), want, epsilons)
	}
}

func separableSolves[T stencil.Number](t *testing.T, g gridPair) {
	shape := g.Shape()
	solvesSum(t, "separable", g, randomSeparable[T](shape, len(shape) > 1))

	// The periodic Laplacian loses the mean, and nothing else.
	sum := solve.Separable[T]{Stiffness: tridiagonals[T](shape, -1, 2, true), Mass: tridiagonals[T](shape, 1, 4, true)}
	must.Say(t, must.Err(solve.NewFastDiagonalization(g.Grid, sum)), "singular", "PseudoInverse")
	sum.PseudoInverse = true
	x := optest.Numbers[T](g.Bounds().Len(), 6)
	b, want, mean := bySum(shape, sum, x, sameForm), byFactors[T](nil, nil)(x), 0i
	for _, v := range want {
		mean += v / complex(float64(len(x)), 0)
	}
	for i := range want {
		want[i] -= mean
		b[i]++
	}
	optest.Near(t, "pseudo-inverse", appliedTo(t, must.Get(solve.NewFastDiagonalization(g.Grid, sum)), b), want, 128)
}

func TestDirectComplexFactorWithRepeatedEigenvalues(t *testing.T) {
	const n = 12
	twisted := linop.Banded(n, n, 1, 1, true, func(i, j int) complex128 { // the periodic Laplacian under a change of phases
		return cmplx.Rect([]float64{-1, 2, -1}[j-i+1], math.Sqrt(float64(i))-math.Sqrt(float64((j+n)%n)))
	})
	g := newGridPair(t, testjob.CPU(t), []int{n})
	solvesSum(t, "twisted", g, solve.Separable[complex128]{Stiffness: []*linop.CSR[complex128]{twisted}, Shift: 1})
}

func badDirectFactors(t *testing.T, job *bind.Job) {
	g := optest.Grid(t, job, []int{8, 50})
	refused := func(f *linop.CSR[float64], phrases ...string) {
		t.Helper()
		must.Say(t, must.Err(solve.NewKronecker(g, nil, f)), append(phrases, "solve.NewKronecker", "axis 1")...)
	}
	line := []int{50}
	refused(tridiagonals(line, 0.0, 0, false)[0], "singular")
	refused(tridiagonals(line, -0.1, 0.2, true)[0], "singular")
	refused(tridiagonals(line, -0.15, math.Nextafter(0.3, 1), true)[0], "singular", "condition")
	refused(tridiagonals(line, 1, math.NaN(), false)[0], "not finite")
	refused(tridiagonals([]int{49}, 1.0, 4, false)[0], "49 by 49", "50 by 50")
	must.Say(t, must.Err(solve.NewKronecker[float64](g, nil)), "1 factors for 2 axes")
	must.Say(t, must.Err(solve.NewKronecker(g, nil, tridiagonals[float32](line, -0.15, 0.30000003, true)[0])), "precision of float32")
	must.Say(t, must.Err(solve.NewKronecker(g, nil, tridiagonals[float32](line, 0, 1e-40, false)[0])), "axis 1", "overflows")

	penalised := tridiagonals(line, -1.0, 2, false)[0]
	penalised.Values[0] = 1e30
	a := must.Get(solve.NewKronecker(g, nil, penalised))
	x, other := must.Get(stencil.NewField[float64](g)), must.Get(stencil.NewField[float64](optest.Grid(t, job, g.Shape())))
	must.Say(t, a.Apply(x, x), "aliased")
	must.Say(t, a.Apply(x, other), "mismatched spaces")

	penalised.Values[1] = math.Inf(1)
	refused(penalised, "not finite")
}

func badSeparableSums(t *testing.T, job *bind.Job) {
	g := optest.Grid(t, job, []int{8, 6})
	type sum = solve.Separable[float64]
	refused := func(s sum, phrases ...string) {
		t.Helper()
		must.Say(t, must.Err(solve.NewFastDiagonalization(g, s)), phrases...)
	}
	good := tridiagonals(g.Shape(), -1.0, 2, false)
	refused(sum{Stiffness: good[:1]}, "1 stiffnesses", "2 axes")
	refused(sum{Stiffness: good, Shift: math.NaN()}, "shift is not finite")
	refused(sum{Stiffness: good, Mass: tridiagonals([]int{8, 7}, 1.0, 4, false)}, "mass of axis 1", "7 by 7")
	refused(sum{Stiffness: good, Mass: tridiagonals(g.Shape(), 1.0, 1, false)}, "axis 0", "not positive definite")
	refused(sum{Stiffness: good, Mass: tridiagonals(g.Shape(), -0.1, 0.2, true)}, "axis 0", "not positive definite")
	refused(sum{Stiffness: []*linop.CSR[float64]{nil, pivotingFactor[float64](6, 1, 1, false)}}, "axis 1", "stiffness is not Hermitian")
	refused(sum{Stiffness: make([]*linop.CSR[float64], 2), Shift: -2}, "singular")
}

// The second mode is real, and below what float32 can tell from zero.
func TestDirectPseudoInverseDropsNoRealMode(t *testing.T) {
	const n = 12
	steep := linop.Banded(n, n, 0, 0, false, func(i, _ int) float32 { return []float32{0, 1e-7, 4e-7, 1}[min(i, 3)] })
	sum := solve.Separable[float32]{Stiffness: []*linop.CSR[float32]{steep}, PseudoInverse: true}
	must.Say(t, must.Err(solve.NewFastDiagonalization(optest.Grid(t, testjob.CPU(t), []int{n}), sum)), "cannot tell from zero")
}

func TestDirectOperatorsDifferentOnEachRankAreRefused(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
		g := optest.Grid(t, &bind.Job{World: world}, []int{4})
		must.Say(t, must.Err(solve.NewKronecker(g, linop.Banded(4, 4, 0, 0, false, func(int, int) float64 { return float64(1 + world.Rank()) }))), "different operators")
		must.Say(t, must.Err(solve.NewTransform[float64](g, solve.DCT1+solve.Transform(world.Rank()))), "different operators")
	})
}
