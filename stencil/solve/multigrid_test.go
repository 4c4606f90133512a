package solve_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// elliptic is a problem with a coefficient k, and the most iterations that it may take.
type elliptic struct {
	name     string
	shape    []int
	grid     []stencil.GridOption
	walls    []stencil.FieldOption
	equation string
	k        func(x, y, z float64) float64 // on the unit cube
	most     int
}

const diffusion = "y = -div(k*grad(x))"

func smoothly(x, y, z float64) float64 { return 1 + x*y*z }

func checkers(x, y, z float64) float64 {
	return math.Pow(1e6, math.Mod(math.Floor(8*x)+math.Floor(8*y)+math.Floor(8*z), 2))
}

func ball(x, y, z float64) float64 {
	if math.Hypot(math.Hypot(x-0.5, y-0.5), z-0.5) < 0.25 {
		return 1e4
	}
	return 1
}

func all(axes int, b stencil.Boundary) (options []stencil.FieldOption) {
	for axis := range axes {
		options = append(options, stencil.Edges(axis, b, b))
	}
	return options
}

func clustered(axis, n int) stencil.GridOption {
	points := make([]float64, n)
	for i := range points {
		points[i] = math.Tanh(3 * (2*float64(i)/float64(n-1) - 1))
	}
	return stencil.Coordinates(axis, points)
}

func elliptics() []elliptic {
	type grid = []stencil.GridOption
	type walls = []stencil.FieldOption
	zero, cube, square := stencil.Dirichlet(0), []int{20, 17, 22}, []int{65, 50}
	return []elliptic{
		{"smooth", cube, nil, nil, diffusion, smoothly, 8},
		{"checkers", cube, nil, nil, diffusion, checkers, 14},
		{"ball", cube, nil, nil, diffusion, ball, 14},
		{"one axis", []int{1000}, nil, all(1, zero), diffusion, checkers, 6},
		{"one strong axis", cube, nil, nil, "y = -dxx(x) - 1000*dyy(x) - dzz(x)", nil, 8},
		{"two strong axes", cube, grid{stencil.Spacing(1, 31.6, 1)}, nil, diffusion, smoothly, 8},
		{"an axis without coupling", square, nil, nil, "y = -dxx(x)", nil, 6},
		{"no coupling", square, nil, nil, "y = k*x", checkers, 1},
		{"mirrors", square, nil, all(2, stencil.Mirror), "y = x - 100*laplace(x)", nil, 8},
		{"pure Neumann", square, nil, all(2, stencil.Neumann(0)), diffusion, smoothly, 8},
		{"pure Neumann in cells", cube, nil, all(3, stencil.HalfCell(stencil.Neumann(0))), diffusion, ball, 14},
		{"periodic", []int{33, 50}, grid{stencil.Periodic(0, 1)}, nil, diffusion, smoothly, 9},
		{"coordinates across a wrap", []int{37, 40}, grid{stencil.Periodic(0)}, nil, "f = -div((2 + sin(2*pi*x/37))*grad(u))", nil, 9},
		{"cells", square, nil, all(2, stencil.HalfCell(zero)), diffusion, smoothly, 8},
		{"staggered", square, nil, append(all(2, zero), stencil.Staggered(1)), diffusion, smoothly, 8},
		{"Robin", square, nil, walls{stencil.Edges(0, stencil.Robin(1, 2, 3), stencil.Dirichlet("y"))}, "y = -laplace(x)", nil, 8},
		{"stretched", square, grid{clustered(0, 65), clustered(1, 50)}, all(2, zero), diffusion, smoothly, 10},
		{"negative", square, nil, all(2, zero), "y = laplace(x)", nil, 5},
		{"order 4", square, nil, nil, "y = -laplace(x, 4)", nil, 9},
		{"mixed derivatives", square, nil, nil, "y = -laplace(x) - dxy(x)", nil, 10},
		{"a flow", square, nil, all(2, zero), "y = 2*backward(dx(x, 1)) + backward(dy(x, 1)) - laplace(x)", nil, 9},
		{"a solid", square, nil, nil, "y = -1e4*laplace(x); y[k > 2] = x", ball, 6},
		{"a mask alone", square, nil, nil, "y = -laplace(x); y[k < 2] = x", ball, 6},
		{"an electrode", square, nil, all(2, stencil.Mirror), "y = -laplace(x); y[k > 2] = x", ball, 6},
		{"pure upwinding", []int{50}, nil, all(1, zero), "y = backward(dx(x, 1))", nil, 6},
		{"one unknown across", []int{3, 40}, nil, all(2, zero), "y = x - laplace(x)", nil, 6},
		{"a huge scale", square, nil, nil, "y = -1e200*laplace(x)", nil, 8},
	}
}

// pose returns the operator, its coefficient, and a right-hand side in its range.
func pose[T stencil.Real](t *testing.T, grid *stencil.Grid, p elliptic) (a *linop.Matrix[T], k *stencil.Field[T], b stencil.Block[T]) {
	k = must.Get(stencil.NewField[T](grid))
	if p.k != nil {
		must.OK(t, k.Fill(func(at []int) T {
			place := [3]float64{0.5, 0.5, 0.5}
			for axis, i := range at {
				place[axis] = float64(i+1) / float64(p.shape[axis]+1)
			}
			return T(p.k(place[0], place[1], place[2]))
		}))
	}
	names := fd.Names{"k": k}
	if p.equation[0] == 'f' {
		names["u"], names["f"] = fd.Input(0), fd.Output(0)
	}
	a = must.Get(fd.NewOperator[T](grid, p.equation, names, p.walls...))
	smooth := must.Get(stencil.NewField[T](grid))
	must.OK(t, smooth.Fill(func(at []int) T { return T(math.Cos(5*float64(at[0])/float64(p.shape[0])) + float64(at[len(at)-1])/99) }))
	b = must.Get(stencil.NewBlock[T](a.Domain()))
	must.OK(t, a.Apply(b, smooth))
	return a, k, b
}

// checkSolution takes the residual itself.
func checkSolution(t *testing.T, what string, a linop.Operator[float64], x, b stencil.Vector[float64]) {
	t.Helper()
	right, r := must.Get(stencil.NewBlock[float64](a.Domain())), must.Get(stencil.NewBlock[float64](a.Domain()))
	must.OK(t, linop.RightHandSide(right, a, b), a.Apply(r, x), stencil.Axpy(r, -1, right))
	if got := must.Get(stencil.Norm(r, 2)) / must.Get(stencil.Norm(right, 2)); !(got <= 1.5e-8) {
		t.Errorf("%s: the residual is %g of b", what, got)
	}
}

// Only a stretching that all lines bear out may add levels, and not a coefficient's noise.
func TestARandomCoefficientHalvesEveryAxis(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := elliptic{shape: []int{128, 96}, equation: diffusion, k: func(_, _, _ float64) float64 { return math.Pow(1e4, random.Float64()) }}
	a, _, _ := pose[float64](t, optest.Grid(t, testjob.CPU(t), p.shape), p)
	if levels := must.Get(solve.NewMultigrid(a)).Levels(); !slices.Equal(levels[1], []int{64, 48}) || len(levels) > 9 {
		t.Errorf("the levels are %v", levels)
	}
}

func TestMultigridTakesFewIterations(t *testing.T) {
	onEach(t, func(t *testing.T, job *bind.Job) {
		for _, p := range elliptics() {
			a, _, b := pose[float64](t, optest.Grid(t, job, p.shape, p.grid...), p)
			mg, err := solve.NewMultigrid(a)
			if err != nil {
				t.Errorf("%s: %v", p.name, err)
				continue
			}
			if !slices.Equal(mg.Domain(), a.Domain()) || !slices.Equal(mg.Codomain(), a.Domain()) {
				t.Errorf("%s: the cycle maps %v to %v", p.name, mg.Domain(), mg.Codomain())
			}
			x := must.Get(stencil.NewBlock[float64](a.Domain()))
			result, err := mg.Solve(t.Context(), x, b)
			if err != nil || result.Iterations > p.most {
				t.Errorf("%s: %d iterations on the levels %v, want at most %d: %v", p.name, result.Iterations, mg.Levels(), p.most, err)
			}
			checkSolution(t, p.name, a, x, b)
		}
	}, 3)
}
