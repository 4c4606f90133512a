package fd_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

var moreSystems = flag.Int("systems", 0, "how many random systems to run on one rank, instead of the usual number")

// modelled puts a field like f on a grid, with zeros.
func modelled[T stencil.Real](grid *stencil.Grid, f *modelField) *stencil.Field[T] {
	return must.Get(stencil.NewField[T](grid, f.options(0)...))
}

// compileSystem gives the arrays their first values. If the steps cannot share a pass as some options ask, it takes single ones.
func compileSystem[T stencil.Real](t *testing.T, job *bind.Job, s *randomSystem, asked ...fd.Option) (*stencil.Grid, fd.Names, *fd.Step) {
	options := []stencil.GridOption{stencil.Spacing(s.spacing...), stencil.Origin(s.origin...), stencil.Reproducible()}
	for axis, a := range s.axes {
		if a.stretched {
			options = append(options, stencil.Coordinates(axis, a.points))
		}
	}
	if job.World.Size() == 4 {
		options = append(options, stencil.Ranks(s.ranks...))
	}
	grid, clock := s.open(job, options...), &fd.Clock{Start: 0.25, Dt: randomDt}
	scalars := []*stencil.Scalar[T]{must.Get(stencil.NewScalar[T](grid)), must.Get(stencil.NewScalar[T](grid))}
	steps := 0
	names := fd.Names{"b1": s.boxes[1], "b2": s.boxes[2], "s0": scalars[0], "s1": scalars[1], "live": func() float64 {
		steps++
		return (&randomSystem{step: steps - 1}).live()
	}}
	names["faces"] = s.boxes[3:]
	for axis, model := range s.profiles {
		p := must.Get(stencil.NewProfile[T](grid, axis, model.options(axis)...))
		must.OK(t, p.Fill(func(i int) T { return T(profileValue(axis, i)) }))
		names[fmt.Sprint("p", axis)] = p
	}
	for i, model := range s.fields {
		f := modelled[T](grid, model)
		start := *model
		start.levels = [3][]float64{levelValues(s.global, i, 0).values, levelValues(s.global, i, 1).values}
		fill(t, f, start.stored(0))
		fill(t, f.Prev(), start.stored(1))
		names[fmt.Sprint("f", i)] = f
	}
	text := strings.Join(s.lines, "\n")
	step, err := fd.Compile(grid, text, names, append(asked, fd.WithClock(clock))...)
	if err != nil && strings.Contains(err.Error(), "cannot share a pass") {
		step, err = fd.Compile(grid, text, names, fd.WithClock(clock))
	}
	if err != nil {
		t.Fatalf("%v\n%v", s, err)
	}
	return grid, names, step
}

// runSystem returns, on rank 0, both levels of each field and then the scalars.
func runSystem[T stencil.Real](t *testing.T, job *bind.Job, s *randomSystem, asked ...fd.Option) (results []T) {
	grid, names, step := compileSystem[T](t, job, s, asked...)
	defer func() { must.OK(t, grid.Close()) }() // a sweep's grids together would pass the limit on a process's mappings
	must.OK(t, step.Repeat(randomSteps))
	for i := range s.fields {
		f := names[fmt.Sprint("f", i)].(*stencil.Field[T])
		results = slices.Concat(results, must.Get(f.Gather(grid.Bounds())), must.Get(f.Prev().Gather(grid.Bounds())))
	}
	for _, name := range []string{"s0", "s1"} {
		if v := must.Get(names[name].(*stencil.Scalar[T]).Value()); job.World.Rank() == 0 {
			results = append(results, v)
		}
	}
	return results
}

// String describes the system for a failure's message.
func (s *randomSystem) String() string {
	text := fmt.Sprintln("on", s.shape)
	for axis, a := range s.axes {
		text += fmt.Sprintf("axis %d is periodic: %v, and stretched: %v\n", axis, a.periodic, a.stretched)
	}
	for i, f := range slices.Concat(s.fields, s.profiles) {
		text += fmt.Sprintln("array", i, "lies at", f.stagger[:len(f.shape)], "with", f.walls[:len(f.shape)])
	}
	return text + strings.Join(s.lines, "\n") + "\n"
}

// unpinned returns results without the values on Dirichlet walls, which equations set but never read.
func unpinned[T stencil.Real](s *randomSystem, results []T) (kept []T) {
	box := s.boxes[0]
	for level := 0; level < 2*len(s.fields) && results != nil; level++ {
		for i, p := range box.Points() {
			if !s.fields[level/2].isPinned(p) {
				kept = append(kept, results[i])
			}
		}
		results = results[box.Len():]
	}
	return append(kept, results...)
}

func widened[T stencil.Real](values []T) (wide []float64) {
	for _, v := range values {
		wide = append(wide, float64(v))
	}
	return wide
}

func sameBits[T stencil.Real](t *testing.T, what string, got, want []T) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i := range got {
		if math.Float64bits(float64(got[i])) != math.Float64bits(float64(want[i])) {
			t.Fatalf("%s: value %d is %v, want the bits of %v", what, i, got[i], want[i])
		}
	}
}

// eachAlone returns a job of this rank alone.
func eachAlone(t *testing.T, job *bind.Job) *bind.Job {
	alone := *job
	alone.World = must.Get(job.World.Split(job.World.Rank(), 0))
	t.Cleanup(func() { must.OK(t, alone.World.Close()) })
	return &alone
}

func checkSystem[T stencil.Real](t *testing.T, job, alone *bind.Job, seed int) {
	s := newRandomSystem(seed)
	what := fmt.Sprintf("seed %d, %v", seed, s)
	var want []float64
	for _, f := range s.fields {
		want = append(append(want, f.stored(0).values...), f.stored(1).values...)
	}
	got, tolerance := runSystem[T](t, job, s), 100*rounding[T]() // three steps of up to six equations, each of which may amplify
	agree(t, job, what+"against the interpreter", unpinned(s, got), unpinned(s, append(want, s.scalars[:]...)), tolerance)
	switch {
	case job.World.Size() > 1 && job.World.Rank() == 0:
		sameBits(t, what+"against one rank", got, runSystem[T](t, alone, s))
	case job.World.Size() == 1 && job.Stream != nil:
		agree(t, job, what+"against the CPU", got, widened(runSystem[T](t, &bind.Job{World: job.World}, s)), tolerance)
	}
}

func randomSystems(t *testing.T, job *bind.Job) {
	n := testenv.Extent(240, 12)
	switch {
	case *moreSystems > 0:
		n = *moreSystems
	case job.Stream != nil && job.World.Size() > 1:
		n = testenv.Extent(6, 2)
	case job.Stream != nil: // each stage is a compile
		n = testenv.Extent(6, 4)
	case job.World.Size() > 1:
		n = testenv.Extent(48, 6)
	}
	alone := eachAlone(t, job)
	for seed := range n {
		check := checkSystem[float64]
		if seed%4 == 3 {
			check = checkSystem[float32]
		}
		if !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { check(t, job, alone, seed) }) && job.World.Size() > 1 {
			return // the other ranks are no longer in step
		}
	}
}
