package stencil_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

func TestExchanges(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, c := range []struct {
			name string
			run  func(*testing.T, *bind.Job)
		}{
			{"Misuse", exchangeMisuse}, {"BadJoins", badJoins}, {"OutlivesDeepening", outlivesDeepening},
			{"ManyFields", moreThanOneLaunch}, {"Scatter", scatter}, {"PatchesStepLikeOne", patchesStepLikeOne},
			{"StepFollowsALaterJoin", stepFollowsALaterJoin}, {"Steady", steadyExchange},
		} {
			if !t.Run(c.name, func(t *testing.T) { c.run(t, job) }) {
				return
			}
		}
	}, 3)
}

func tempGrid(t *testing.T, job *bind.Job, shape []int, options ...stencil.GridOption) *stencil.Grid {
	grid := must.Get(stencil.NewGrid(job, shape, options...))
	t.Cleanup(func() { must.OK(t, grid.Close()) })
	return grid
}

func tempField(grid *stencil.Grid, options ...stencil.FieldOption) *stencil.Field[float32] {
	return must.Get(stencil.NewField[float32](grid, options...))
}

var oneDeep = stencil.Halo{Pads: []int{1}}

func exchangeMisuse(t *testing.T, job *bind.Job) {
	grid := tempGrid(t, job, []int{9}, stencil.Periodic(0))
	u, v := tempField(grid), tempField(grid)
	must.Say(t, must.Err(stencil.NewGrid(job, []int{9}, stencil.WrapThroughMPI(0))), "not periodic")
	must.Say(t, must.Err(stencil.NewExchange[float32](oneDeep)), "no field")
	must.Say(t, must.Err(stencil.NewExchange(oneDeep, u, u)), "twice")
	must.Say(t, must.Err(stencil.NewExchange(oneDeep, u, nil)), "nil")
	must.Say(t, must.Err(stencil.NewExchange(oneDeep, u, tempField(tempGrid(t, job, []int{9})))), "another grid")
	must.Say(t, must.Err(stencil.NewExchange(stencil.Halo{Pads: []int{1, 1}}, u)), "pads")
	must.Say(t, must.Err(stencil.NewExchange(stencil.Halo{Pads: []int{1}, Shifts: []int{4}}, u)), "shifts")
	if job.World.Size() > 1 {
		must.Say(t, must.Err(stencil.NewExchange(stencil.Halo{Pads: []int{job.World.Rank()}}, u)), "different exchanges")
	}

	e, other := must.Get(stencil.NewExchange(oneDeep, u)), must.Get(stencil.NewExchange(oneDeep, v, u))
	must.Say(t, v.ReadLocal(stencil.Box{Lo: []int{-2}, Hi: []int{0}}, make([]float32, 2)), "not within")
	must.Say(t, v.WriteLocal(e.Box(), nil), "0 values")
	must.Say(t, e.End(), "not begun")
	must.OK(t, e.Begin())
	for _, err := range []error{
		e.Begin(), e.Accumulate(), other.Run(), u.Fill(nil), u.Close(), u.ReadLocal(e.Box(), nil),
		must.Err(u.Gather(grid.Bounds())),
	} {
		must.Be(t, err, stencil.ErrExchanging)
	}
	must.Say(t, must.Err(fd.Compile(grid, "v = laplace(u, 8)", fd.Names{"u": u, "v": v})), "being exchanged")
	must.OK(t, e.End(), other.BeginAccumulate(), other.Close(), u.Close())
	must.Be(t, e.Run(), cuda.ErrClosed)
	must.Be(t, other.Close(), cuda.ErrClosed)
	must.OK(t, must.Get(stencil.NewExchange(oneDeep, v)).Begin()) // for the grid to close
}

func badJoins(t *testing.T, job *bind.Job) {
	type face = stencil.Face[float32]
	grid := tempGrid(t, job, []int{4, 5})
	a, b, ring := tempField(grid), tempField(grid, stencil.Edges(0, stencil.Mirror, stencil.Zero)), tempField(tempGrid(t, job, []int{4, 5}, stencil.Periodic(0)))
	low, high := face{Field: a}, face{Field: b, High: true}
	for _, other := range []struct {
		face
		stencil.Orientation
		cause string
	}{
		{face: low, cause: "itself"}, {face: face{}, cause: "nil"}, {face: face{Field: b}, cause: "mirror"}, {face: face{Field: ring}, cause: "periodic"},
		{face: face{Field: b, Axis: 2}, cause: "no axis"}, {face: face{Field: b, Axis: 1}, cause: "differ"}, {face: face{Field: a.Prev()}, cause: "previous"},
		{high, stencil.Orientation{Swap: true}, "swap"}, {high, stencil.Orientation{Flip: []int{0}}, "flipped"},
	} {
		must.Say(t, stencil.Join(low, other.face, other.Orientation), other.cause)
	}
	must.OK(t, stencil.Join(low, high, stencil.Orientation{}))
	must.Say(t, stencil.Join(low, high, stencil.Orientation{}), "already")
	e := must.Get(stencil.NewExchange(oneDeep, a))
	must.OK(t, e.BeginAccumulate())
	must.Be(t, b.Close(), stencil.ErrExchanging)
	must.OK(t, e.End(), b.Close())
	must.Be(t, e.Run(), cuda.ErrClosed)
}

func outlivesDeepening(t *testing.T, job *bind.Job) {
	grid := tempGrid(t, job, []int{6}, stencil.Ranks(job.World.Size()))
	u, v := tempField(grid), tempField(grid)
	e := must.Get(stencil.NewExchange(oneDeep, u))
	ones := slices.Repeat([]float32{1}, e.Box().Len())
	must.OK(t, e.Run(), u.WriteLocal(e.Box(), ones))
	step := must.Get(fd.Compile(grid, "v = at(u, -2) + at(u, 2)", fd.Names{"u": u, "v": v}))
	must.OK(t, e.Accumulate())
	want := map[int][]float32{1: {1, 1, 1, 1, 1, 1}, 3: {1, 2, 2, 2, 2, 1}}[job.World.Size()]
	if got := must.Get(u.Gather(grid.Bounds())); got != nil && !slices.Equal(got, want) {
		t.Errorf("the sums are %v, want %v", got, want)
	}
	must.OK(t, u.WriteLocal(e.Box(), ones), step.Run())
	if got := must.Get(v.Gather(grid.Bounds())); got != nil && !slices.Equal(got, []float32{1, 1, 2, 2, 1, 1}) {
		t.Errorf("a step read what was written beyond a zero edge: %v", got)
	}
}

// moreThanOneLaunch has more fields than one launch takes.
func moreThanOneLaunch(t *testing.T, job *bind.Job) {
	grid := tempGrid(t, job, []int{6}, stencil.Periodic(0))
	var fields []*stencil.Field[float32]
	for n := range 10 {
		f := tempField(grid)
		fields = append(fields, f, f.Prev())
		must.OK(t, f.Prev().Fill(func(p []int) float32 { return float32(20*n + 10 + p[0]) }), f.Fill(func(p []int) float32 { return float32(20*n + p[0]) }))
	}
	e := must.Get(stencil.NewExchange(oneDeep, fields...))
	must.OK(t, e.Run())
	got := make([]float32, e.Box().Len())
	for n, f := range fields {
		must.OK(t, f.ReadLocal(e.Box(), got))
		for i, p := range e.Box().Points() {
			if got[i] != float32(10*n+(p[0]+6)%6) {
				t.Fatalf("field %d holds %v in %v", n, got, e.Box())
			}
		}
	}
}

func scatter(t *testing.T, job *bind.Job) {
	grid := tempGrid(t, job, []int{4, 7, 5})
	u, box := tempField(grid), stencil.Box{Lo: []int{1, 1, 0}, Hi: []int{4, 7, 3}}
	var values []float32
	for n := 0; n < box.Len() && job.World.Rank() == 0; n++ {
		values = append(values, float32(n))
	}
	must.Say(t, u.Scatter(grid.Bounds(), values), "54 values")
	must.OK(t, u.Scatter(box, values))
	if got := must.Get(u.Gather(box)); !slices.Equal(got, values) {
		t.Errorf("gathered %v", got)
	}
}

// patchesStepLikeOne reads both levels across the seam, with corners. Its values are small integers, and so exact.
func patchesStepLikeOne(t *testing.T, job *bind.Job) {
	d := domain{[]int{9, 4, 5}, []bool{false, true, false}, [][2]stencil.Edge{{stencil.Mirror}, {}, {1: stencil.AntiMirror}}, []int{4, 0, 0}}
	run := func(d domain) (values map[int]float32, last *fd.Step) {
		patches := must.Get(d.patches(job, rand.New(rand.NewPCG(2, 3))))
		fields, values := must.Get(fieldsOn[float32](d, patches)), map[int]float32{}
		var steps []*fd.Step
		for i, p := range patches {
			t.Cleanup(func() { must.OK(t, p.grid.Close()) })
			at := func(name string, offset ...int) string {
				for _, axis := range p.axes {
					name += fmt.Sprint(",", offset[axis]*(p.global([]int{1, 1, 1})[axis]-p.global([]int{0, 0, 0})[axis]))
				}
				return "at(" + name + ")"
			}
			equation := "next(u) = " + at("u", 2, 1, -1) + "-" + at("u", -1, 0, 1) + "+" + at("prev(u)", -1, 0, 0)
			steps = append(steps, must.Get(fd.Compile(p.grid, equation, fd.Names{"u": fields[i]})))
			must.OK(t, fields[i].Fill(func(index []int) float32 {
				place, _ := d.find(p.global(index))
				return float32(place)
			}))
		}
		for range 4 {
			for _, last = range steps {
				must.OK(t, last.Run())
			}
		}
		for i, p := range patches {
			all := must.Get(fields[i].Gather(p.grid.Bounds()))
			for n, index := range p.grid.Bounds().Points() {
				if place, _ := d.find(p.global(index)); all != nil {
					values[place] = all[n]
				}
			}
		}
		return values, last
	}
	got, step := run(d)
	must.OK(t, step.Run())
	must.Say(t, step.Run(), "in turn")
	d.cuts = []int{0, 0, 0}
	if want, _ := run(d); !maps.Equal(got, want) {
		t.Errorf("two patches give %v, and one %v", got, want)
	}
}

func stepFollowsALaterJoin(t *testing.T, job *bind.Job) {
	type face = stencil.Face[float32]
	grid := tempGrid(t, job, []int{15})
	u, v := tempField(grid), tempField(grid)
	step := must.Get(fd.Compile(grid, "v = at(u, -2) + at(u, 2)", fd.Names{"u": u, "v": v}))
	must.OK(t, u.Fill(func(p []int) float32 { return float32(p[0]) }), step.Run())
	must.OK(t, stencil.Join(face{Field: u}, face{Field: u, High: true}, stencil.Orientation{}), step.Run())
	for i, got := range must.Get(v.Gather(grid.Bounds())) {
		if want := float32((i+13)%15 + (i+2)%15); got != want {
			t.Errorf("point %d is %v, want %v", i, got, want)
		}
	}
}

func steadyExchange(t *testing.T, job *bind.Job) {
	grid := tempGrid(t, job, []int{24, 24, 8}, stencil.Periodic(0, 1, 2), stencil.WrapThroughMPI(0, 1))
	u, v := tempField(grid), tempField(grid)
	e := must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{1}, Corners: true}, u, v))
	step := must.Get(fd.Compile(grid, "next(u) = laplace(u, 2) + laplace(v, 2)", fd.Names{"u": u, "v": v}))
	calls := []func() error{e.Run, e.Accumulate, step.Run}
	for n, call := range calls {
		run := func() {
			if err := call(); err != nil {
				t.Fatal(err)
			}
		}
		run()
		if allocations := testing.AllocsPerRun(10, run); allocations != 0 {
			t.Errorf("call %d allocates %v times", n, allocations)
		}
	}
	if job.Device == nil {
		return
	}
	before := job.Device.Counters()
	must.OK(t, e.Begin())
	if c := job.Device.Counters(); c.Launches != before.Launches+1 || c.HostWaits != before.HostWaits {
		t.Errorf("Begin should launch once and not wait: %+v, then %+v", before, c)
	}
	must.OK(t, e.End())

	// The host posts its messages once the interior is queued, and the whole rim is one launch.
	trace := cudatest.Trace(map[*cuda.Stream]string{job.Stream: "job"}, func() { must.OK(t, step.Run()) })
	launches := slices.DeleteFunc(slices.Clone(trace), func(line string) bool { return !strings.Contains(line, "launch") })
	want := []string{"job: launch copy_boxes", "job: launch update", "job: launch copy_boxes", "job: launch update"}
	wait := slices.IndexFunc(trace, func(line string) bool { return strings.HasPrefix(line, "host: wait") })
	if !slices.Equal(launches, want) || wait < slices.Index(trace, want[1]) {
		t.Errorf("the step did %q", trace)
	}
}
