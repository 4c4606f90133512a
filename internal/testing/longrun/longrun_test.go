package longrun

import (
	"context"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/linop"
	"github.com/halogo/halogo/stencil/solve"
)

// A workload returns the function that does more of its steps, and checks that they were done.
type workload func(t *testing.T, job *bind.Job) (advance func(steps int))

const full = 100_000 // steps

func TestRun(t *testing.T)         { onOneRank(t, full, shot(run)) }
func TestRepeat(t *testing.T)      { onOneRank(t, full, shot((*fd.Step).Repeat)) }
func TestCG(t *testing.T)          { onOneRank(t, 2000, solves) }
func TestElementPlan(t *testing.T) { onOneRank(t, full, plan) }

func TestTwoRanks(t *testing.T) {
	both := func(step *fd.Step, n int) error {
		if err := run(step, n/2); err != nil {
			return err
		}
		return step.Repeat(n - n/2)
	}
	t.Run("cpu", func(t *testing.T) {
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) { check(t, &bind.Job{World: world}, full, shot(both)) })
	})
	t.Run("gpu", func(t *testing.T) {
		testjob.OnGPUs(t, 2, func(t *testing.T, job *bind.Job) {
			check(t, job, full/10, shot(both)) // ranks that share a GPU take turns, at some 200 µs each
		})
	})
}

func onOneRank(t *testing.T, cpuSteps int, w workload) {
	t.Run("cpu", func(t *testing.T) { check(t, testjob.CPU(t), cpuSteps, w) })
	t.Run("gpu", func(t *testing.T) { check(t, testjob.GPU(t), full, w) })
}

func check(t *testing.T, job *bind.Job, steps int, w workload) {
	if job.Device != nil && job.Device.Properties().Simulated {
		steps = testenv.Extent(1000, 100)
	}
	steps = testenv.Extent(steps, min(steps, 1000))
	staysFlat(t, job, steps, w(t, job))
}

func newGrid(t *testing.T, job *bind.Job, shape ...int) *stencil.Grid {
	grid := must.Get(stencil.NewGrid(job, shape))
	t.Cleanup(func() { must.OK(t, grid.Close()) })
	return grid
}

func run(step *fd.Step, n int) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = step.Run()
	}
	return err
}

// shot is a damped wave with a source and receivers, whose traces are taken as it goes.
func shot(do func(step *fd.Step, n int) error) workload {
	return func(t *testing.T, job *bind.Job) func(int) {
		grid := newGrid(t, job, 8, 8)
		u := must.Get(stencil.NewField[float32](grid))
		positions := [][]float64{{1, 1}, {3.5, 3.5}, {6.2, 5.7}} // one between the ranks
		sources := must.Get(fd.NewSources(u, nil, []float64{3.4, 3.6}))
		receivers, clock := must.Get(fd.NewReceivers(u, positions...)), &fd.Clock{Dt: 1}
		step := must.Get(fd.Compile(grid, "next(u) = 1.9*u - 0.9*prev(u) + laplace(u, 4)/5", fd.Names{"u": u}, fd.WithClock(clock),
			fd.Inject(sources, func(a []float32) { a[0] = float32(math.Sin(float64(clock.Step) / 10)) }), fd.Record(receivers, 1)))
		return func(steps int) {
			var count int
			var energy float64
			take := func(traces []float32) {
				for _, v := range traces {
					count, energy = count+1, energy+float64(v*v)
				}
			}
			for left := steps; left > 0; left -= 100 {
				must.OK(t, do(step, min(left, 100)))
				take(must.Get(receivers.Arrived()))
			}
			take(must.Get(receivers.Traces()))
			if job.World.Rank() == 0 && (count != steps*len(positions) || !(energy > 0)) {
				t.Fatalf("%d steps gave %d samples, with an energy of %v", steps, count, energy)
			}
		}
	}
}

// solves counts an iteration as a step.
func solves(t *testing.T, job *bind.Job) func(int) {
	grid := newGrid(t, job, 100) // a solve takes 50 iterations
	a := must.Get(linop.NewStencil[float64](grid, grid, linop.Band{Pads: []int{1}}))
	x, b := must.Get(stencil.NewField[float64](grid)), must.Get(stencil.NewField[float64](grid))
	must.OK(t, a.Fill(func(row, column []int) float64 { return []float64{-1, 2, -1}[column[0]-row[0]+1] }), stencil.SetAll(b, 1))
	cg := must.Get(solve.New(solve.CG, a, solve.Preconditioner(must.Get(solve.NewJacobi(a))), solve.FromZero()))
	return func(steps int) {
		for steps > 0 {
			steps -= must.Get(cg.Solve(context.Background(), x, b)).Iterations
		}
	}
}

// plan adds 1 to a matrix in each step, by way of a product, a view and a message.
func plan(t *testing.T, job *bind.Job) func(int) {
	const elements = 8
	b := must.Get(element.New[float64](job))
	t.Cleanup(func() { must.OK(t, b.Close()) })
	u, faces, theirs := must.Get(b.NewMatrix(2, 1, elements)), must.Get(b.NewMatrix(1, 1, elements)), must.Get(b.NewMatrix(1, 1, elements))
	var edge []element.Point[float64]
	for e := range elements {
		edge = append(edge, element.Point[float64]{Matrix: faces, Element: (e + 1) % elements})
	}
	p := must.Get(b.NewPlan(
		must.Get(b.Mul(faces, mat.NewDense(1, 2, []float64{0.5, 0.5}), u)),
		must.Get(b.Send(must.Get(b.NewView(1, edge)), 0, 0)),
		must.Get(b.Recv(theirs, 0, 0)),
		must.Get(b.Compile("u = theirs + 1", element.Names{"u": u, "theirs": theirs}))))
	done := 0
	return func(steps int) {
		for range steps {
			must.OK(t, p.Run())
		}
		done += steps
		if got := must.Get(u.Values())[0]; got != float64(done) {
			t.Fatalf("after %d steps u is %v", done, got)
		}
	}
}
