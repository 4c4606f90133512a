package element_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/cache"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/element"
)

// runner is a part that also runs alone.
type runner interface {
	element.Part
	Run() error
}

// recipe makes some parts and returns them with the matrices whose values last. It takes the others from temporary.
type recipe[T stencil.Real] func(b *element.Backend[T], temporary func(rows, variables, elements int) (*element.Matrix[T], error)) (
	parts []runner, results []*element.Matrix[T])

// sameAsItsParts compares two runs of a plan with those of its parts one by one on the CPU, bit for bit. It returns the plan.
func sameAsItsParts[T stencil.Real](t *testing.T, job *bind.Job, what string, build recipe[T]) *element.Plan {
	t.Helper()
	plain, b := backend[T](t, &bind.Job{World: job.World}), backend[T](t, job)
	apart, want := build(plain, plain.NewMatrix)
	parts, got := build(b, b.NewScratch)
	var list []element.Part
	for _, part := range parts {
		list = append(list, part)
	}
	plan := must.Get(b.NewPlan(list...))
	for range 2 {
		must.OK(t, plan.Run())
		for _, part := range apart {
			must.OK(t, part.Run())
		}
	}
	sameBits := func(a, b T) bool { return math.Float64bits(float64(a)) == math.Float64bits(float64(b)) }
	for i := range got {
		if !slices.EqualFunc(must.Get(got[i].Values()), must.Get(want[i].Values()), sameBits) {
			t.Errorf("%s, with the launches of %v parts: matrix %d differs", what, plan.Fused(), i)
		}
	}
	return plan
}

func generated[T stencil.Real](b *element.Backend[T], c *element.Matrix[T], a mat.Matrix, x *element.Matrix[T], alpha, beta float64) runner {
	return must.Get(b.Mul(c, a, x, element.Factors(alpha, beta), element.Using(element.Generated)))
}

// scheme is shaped like a right-hand side and its update, with all that a chain's kernel may read.
func scheme[T stencil.Real](t *testing.T, variables, elements int) recipe[T] {
	return func(b *element.Backend[T], temporary func(int, int, int) (*element.Matrix[T], error)) ([]runner, []*element.Matrix[T]) {
		input, faces := random(t, b, 7, variables, elements, 1).Matrix, random(t, b, 3, variables, elements, 2).Matrix
		slopes, change := must.Get(temporary(10, variables, elements)), must.Get(temporary(5, variables, elements))
		u, along, across := must.Get(input.Rows(0, 5)), must.Get(slopes.Rows(0, 5)), must.Get(slopes.Rows(5, 10))
		rate, dt, mean := 0.25, 0.125, must.Get(b.NewScalar())
		must.OK(t, mean.Set(3))
		names := element.Names{
			"u": u, "along": along, "across": across, "change": change, "rate": &rate, "dt": &dt, "mean": mean,
			"size": random(t, b, 1, 2, elements, 3).Matrix, "weight": random(t, b, 5, 1, 1, 4).Matrix,
		}
		return []runner{
			generated(b, slopes, holey(10, 7), input, 1, 0),
			generated(b, faces, holey(3, 5), across, -0.5, 0.25),
			must.Get(b.Compile("old := along; along = rate*across*u[0] + size[1]; across = old/(mean + weight*weight)", names)),
			generated(b, change, holey(5, 10), slopes, 1, 0),
			generated(b, change, holey(5, 3), faces, 1, 1),
			must.Get(b.Compile("u -= dt*change", names)),
		}, []*element.Matrix[T]{input, faces}
	}
}

func TestJoinedPartsKeepTheirBits(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for turn := range testenv.Extent(4, 1) {
			undo := element.JoinLongest(2 * turn)
			double := sameAsItsParts(t, job, "float64", scheme[float64](t, 3, 70))
			single := sameAsItsParts(t, job, "float32", scheme[float32](t, 10, 33))
			undo()
			if !slices.Equal(double.Fused(), []int{6}) || !slices.Equal(single.Fused(), []int{6}) {
				t.Errorf("the launches join %v and %v parts, want all 6", double.Fused(), single.Fused())
			}
		}
	})
}

// jumble is random parts on slices that overlap in every way. A sum in their midst ends a chain.
func jumble(t *testing.T, seed uint64) recipe[float64] {
	const rows, variables, elements = 6, 2, 40
	return func(b *element.Backend[float64], temporary func(int, int, int) (*element.Matrix[float64], error)) (
		parts []runner, results []*element.Matrix[float64],
	) {
		r := rand.New(rand.NewPCG(seed, 1))
		for i := range uint64(2) {
			results = append(results, random(t, b, rows, variables, elements, seed+i).Matrix)
		}
		all := append(slices.Clone(results), must.Get(temporary(rows, variables, elements)))
		slice := func(m *element.Matrix[float64], count int) *element.Matrix[float64] {
			first := r.IntN(rows - count + 1)
			return must.Get(m.Rows(first, first+count))
		}
		parts = append(parts, generated(b, all[2], holey(rows, rows), all[0], 1, 0))
		for range 8 {
			order, n, m := r.Perm(len(all)), 1+r.IntN(4), 1+r.IntN(4)
			y, x := slice(all[order[0]], n), all[order[1]]
			names := element.Names{"y": y, "x": slice(x, n), "s": must.Get(b.NewScalar())}
			switch kind := r.IntN(9); {
			case kind < 4:
				parts = append(parts, generated(b, y, holey(n, m), slice(x, m), 1, float64(kind%2)))
			default:
				text := []string{"y = x/2", "y[1] = x[0]*y[0]", "y[0] = 1 - x[1]", "y += x", "s = sum(x)"}[kind-4]
				parts = append(parts, must.Get(b.Compile(text, names)))
			}
		}
		return append(parts, generated(b, slice(all[1], 2), holey(2, 3), slice(all[2], 3), 1, 1)), results
	}
}

func TestChainsOnOverlappingSlices(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		seeds, joined := testenv.Extent(24, 4), 0
		if job.Device != nil && job.Device.Properties().Simulated { // where each launch takes a second to compile
			seeds = testenv.Extent(3, 1)
		}
		for seed := range seeds {
			undo := element.JoinLongest(seed)
			joined += len(sameAsItsParts(t, job, fmt.Sprint("seed ", seed), jumble(t, uint64(seed))).Fused())
			undo()
		}
		if joined < seeds {
			t.Errorf("%d plans have only %d chains", seeds, joined)
		}
	})
}

func TestTimingChainsChangesNoValue(t *testing.T) {
	t.Setenv("HALOGO_TUNE", "always")
	t.Setenv(cache.Env, t.TempDir())
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		sameAsItsParts(t, job, "after timing", func(b *element.Backend[float64], _ func(int, int, int) (*element.Matrix[float64], error)) (
			[]runner, []*element.Matrix[float64],
		) {
			x, y := random(t, b, 2, 1, 40, 1).Matrix, random(t, b, 2, 1, 40, 2).Matrix
			names := element.Names{"x": x, "y": y}
			return []runner{must.Get(b.Compile("y += x", names)), must.Get(b.Compile("x -= y/4", names))}, []*element.Matrix[float64]{x, y}
		})
	})
}

func TestWhatChainsLeaveApart(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		defer element.JoinLongest(0)()
		for what, spans := range map[string][4]int{"two slices of a matrix": {0, 64, 32, 96}, "a ragged slice": {0, 40, 0, 40}} {
			plan := sameAsItsParts(t, job, what, func(b *element.Backend[float64], _ func(int, int, int) (*element.Matrix[float64], error)) (
				[]runner, []*element.Matrix[float64],
			) {
				m, y := random(t, b, 2, 1, 96, 1).Matrix, random(t, b, 2, 1, spans[1], 2).Matrix
				first := must.Get(b.Compile("y += x", element.Names{"y": y, "x": must.Get(m.Elements(spans[0], spans[1]))}))
				second := must.Get(b.Compile("y += x", element.Names{"y": must.Get(m.Elements(spans[2], spans[3])), "x": y}))
				return []runner{first, second}, []*element.Matrix[float64]{m, y}
			})
			if plan.Fused() != nil {
				t.Errorf("%s: launches join %v parts", what, plan.Fused())
			}
		}

		// Were the kernels joined, each rank's send would wait for its receive.
		b, peer := backend[float64](t, job), job.World.Size()-1-job.World.Rank()
		ours, theirs := filled(t, b, 2, 1, 40, 1), filled(t, b, 2, 1, 40, 0)
		names := element.Names{"ours": ours.Matrix, "theirs": theirs.Matrix}
		must.OK(t, must.Get(b.NewPlan(
			must.Get(b.Recv(theirs.Matrix, peer, 0)), must.Get(b.Compile("ours *= 2", names)),
			must.Get(b.Compile("theirs += ours", names)), must.Get(b.Send(ours.Matrix, peer, 0)),
		)).Run())
		theirs.each(func(_, _, _ int, x *float64) { *x = 4 })
		theirs.check(t, "the sum of both sides", 0)
	}, 2)
}

func TestScratchIsNeverReadStale(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		scratch, m := must.Get(b.NewScratch(3, 2, 40)), must.Get(b.NewMatrix(3, 2, 40))
		names := element.Names{"scratch": scratch, "m": m, "top": must.Get(scratch.Rows(0, 2))}
		compile := func(text string) *element.Kernel { return must.Get(b.Compile(text, names)) }
		read := compile("m = scratch")
		must.Say(t, must.Err(b.NewPlan(read)), "variable 0 in row 0", "before it sets it")
		must.Say(t, must.Err(b.NewPlan(compile("scratch[0] = 1"), read)), "variable 1 in row 0")
		must.Say(t, must.Err(b.NewPlan(compile("top = 1"), read)), "in row 2")
		must.Say(t, must.Err(b.NewPlan(compile("scratch += 1"))), "before it sets it")
		must.Say(t, must.Err(b.NewPlan(generated(b, scratch, holey(3, 3), m, 1, 1))), "before it sets it")
		must.Say(t, read.Run(), "only within a plan")
		for _, err := range []error{
			must.Err(scratch.Values()), scratch.Set(make([]float64, 3*2*40)), must.Err(scratch.Elements(0, 32)),
			must.Err(b.NewView(2, []element.Point[float64]{{Matrix: scratch}})), must.Err(b.Send(scratch, 0, 0)),
			must.Err(b.Norm(must.Get(b.NewScalar()), 2, scratch)),
		} {
			must.Say(t, err, "scratch matrix", "NewMatrix")
		}
		must.OK(t, scratch.Close())
	})
}

func TestCancellingTermsKeepTheSignOfZero(t *testing.T) {
	t.Setenv(node.ExecutorEnv, "compiled")
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		defer element.JoinLongest(0)()
		b := backend[float64](t, job)
		x, c, d := filled(t, b, 2, 1, 40, 1), filled(t, b, 1, 1, 40, 1), filled(t, b, 1, 1, 40, 1)
		product := generated(b, c.Matrix, mat.NewDense(1, 2, []float64{3, -3}), x.Matrix, -1, 0)
		kernel := must.Get(b.Compile("d = -(x*x - x)", element.Names{"d": d.Matrix, "x": must.Get(x.Rows(0, 1))}))
		for what, runs := range map[string][]func() error{
			"apart": {product.Run, kernel.Run}, "joined": {must.Get(b.NewPlan(product, kernel)).Run},
		} {
			for _, run := range runs {
				must.OK(t, run())
			}
			all := slices.Concat(must.Get(c.Values()), must.Get(d.Values()))
			if i := slices.IndexFunc(all, func(z float64) bool { return z != 0 || !math.Signbit(z) }); i >= 0 {
				t.Errorf("%s: value %d is %v, want -0", what, i, all[i])
			}
		}
	})
}

func TestEachUseOfAKernelReadsItsOwnNumbers(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		b := backend[float64](t, job)
		for _, joins := range []bool{false, true} {
			if joins {
				defer element.JoinLongest(0)()
			}
			u, ticks := filled(t, b, 1, 1, 40, 0), 0.0
			tick := func() float64 { ticks++; return ticks }
			kernel := must.Get(b.Compile("u = 10*u + tick", element.Names{"u": u.Matrix, "tick": tick}))
			plan := must.Get(b.NewPlan(kernel, kernel))
			must.OK(t, plan.Run(), plan.Run())
			u.each(func(_, _, _ int, x *float64) { *x = 1234 })
			u.check(t, fmt.Sprint("joining ", plan.Fused()), 0)
		}
	})
}
