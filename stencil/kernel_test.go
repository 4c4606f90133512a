package stencil_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/cuda/nvrtc"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
)

// The kernel adds to v, so a point computed twice shows, and weights each tap differently, so a wrong ghost does.
const tapsCUDA = `
#include "field.h"
using namespace halogo;
#if HALOGO_AXES == 1
#define AT(p) p[0]
#elif HALOGO_AXES == 2
#define AT(p) p[0], p[1]
#else
#define AT(p) p[0], p[1], p[2]
#endif
__global__ void taps(Region r, value* __restrict__ v, Layout v_at, const value* __restrict__ u, Layout u_at,
                     const value* c, Layout c_at, const int* offsets, int n, value scale) {
  int p[3], q[3], place = 0;
  if (!r.point(AT(p))) return;
  value sum = scale * c[c_at(AT(p))];
  for (int t = 0; t < n; t++) {
    for (int a = 0; a < axes; a++) q[a] = p[a] + offsets[3 * t + a];
    sum += (t + 1) * u[u_at(AT(q))];
  }
  for (int a = 0; a < axes; a++) place = place * r.shape[a] + p[a];
  v[v_at(AT(p))] += sum + place;
}`

type tapsCase struct {
	shape, periodic, depth []int
	box                    bool
	edges                  [][2]stencil.Edge // of the first axes
	cut                    []int             // among 4 ranks; by default the grid's choice
	block                  int               // if set, a launch of the test's own, with this many threads along x
}

func (c tapsCase) offsets() (offsets [][3]int32) {
	around := stencil.Box{}
	for _, d := range c.depth {
		around.Lo, around.Hi = append(around.Lo, -d), append(around.Hi, d+1)
	}
	for _, p := range around.Points() {
		var offset [3]int32
		moved := 0
		for a, d := range p {
			if offset[a] = int32(d); d != 0 {
				moved++
			}
		}
		if c.box || moved < 2 {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

func (c tapsCase) spec() stencil.KernelSpec[float64] {
	offsets, axes := c.offsets(), len(c.shape)
	spec := stencil.KernelSpec[float64]{
		Fields: []stencil.Access{stencil.Write(), stencil.ReadStar(c.depth...), stencil.Read()},
		CUDA:   nvrtc.Program{Source: tapsCUDA, Kernels: []string{"taps"}},
		Go: func(r stencil.Region, f []stencil.View[float64], numbers []float64) {
			for i := r.Lo[0]; i < r.Hi[0]; i++ {
				for j := r.Lo[1]; j < r.Hi[1]; j++ {
					for k := r.Lo[2]; k < r.Hi[2]; k++ {
						p := []int{i, j, k}[:axes]
						sum := numbers[1]*f[2].At(p...) + float64((i*r.Shape[1]+j)*r.Shape[2]+k)
						for t, o := range offsets[:int(numbers[0])] {
							sum += float64(t+1) * f[1].At([]int{i + int(o[0]), j + int(o[1]), k + int(o[2])}[:axes]...)
						}
						f[0].Data[f[0].Index(p...)] += sum
					}
				}
			}
		},
	}
	if c.box {
		spec.Fields[1] = stencil.ReadBox(c.depth...)
	}
	if c.block > 0 {
		spec.Shape = func(r stencil.Region) cuda.Shape {
			return cuda.Shape{Grid: cuda.Dim{X: (r.Hi[0]-r.Lo[0])/c.block + 1}, Block: cuda.Dim{X: c.block}}
		}
	}
	return spec
}

// value reads a global array at an index that may lie outside it.
func (c tapsCase) value(u []float64, p []int, offset [3]int32) float64 {
	place, sign := 0, 1.0
	for a, n := range c.shape {
		i, edge := p[a]+int(offset[a]), stencil.Zero
		switch {
		case slices.Contains(c.periodic, a):
			i, edge = (i+n)%n, stencil.Mirror
		case i >= 0 && i < n:
			edge = stencil.Mirror // for its sign
		case a < len(c.edges) && i < 0:
			i, edge = -i, c.edges[a][0]
		case a < len(c.edges):
			i, edge = 2*(n-1)-i, c.edges[a][1]
		}
		switch edge {
		case stencil.Zero:
			return 0
		case stencil.AntiMirror:
			sign = -sign
		}
		place = place*n + i
	}
	return sign * u[place]
}

// tapsOn returns the kernel of a case, three fields of zeros, and the table of offsets as an argument.
func tapsOn(t *testing.T, job *bind.Job, c tapsCase) (*stencil.Kernel[float64], []*stencil.Field[float64], cuda.Arg) {
	options := []stencil.GridOption{stencil.Periodic(c.periodic...)}
	if c.cut != nil && job.World.Size() == 4 {
		options = append(options, stencil.Ranks(c.cut...))
	}
	grid := must.Get(stencil.NewGrid(job, c.shape, options...))
	t.Cleanup(func() { must.OK(t, grid.Close()) })
	var edges []stencil.FieldOption
	for axis, e := range c.edges {
		edges = append(edges, stencil.Edges(axis, e[0], e[1]))
	}
	fields := make([]*stencil.Field[float64], 3)
	for n := range fields {
		fields[n] = must.Get(stencil.NewField[float64](grid, edges...))
	}
	var table *cuda.Buffer[[3]int32]
	if job.Stream != nil {
		table = must.Get(cuda.Alloc[[3]int32](job.Stream, len(c.offsets())))
		t.Cleanup(func() { must.OK(t, table.Close()) })
		must.OK(t, table.Upload(job.Stream, c.offsets()))
	}
	return must.Get(stencil.NewKernel(grid, c.spec())), fields, cuda.In(table)
}

func TestKernels(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		mirrors := [][2]stencil.Edge{{stencil.Mirror, stencil.AntiMirror}, {stencil.Zero, stencil.Mirror}}
		for _, c := range []tapsCase{
			{shape: []int{301}, depth: []int{2}, edges: mirrors[:1]},
			{shape: []int{6}, depth: []int{3}, periodic: []int{0}, block: 5}, // ghosts from several ranks, and no interior
			{shape: []int{13, 37}, depth: []int{1, 2}, box: true, periodic: []int{0, 1}, cut: []int{2, 2}},
			{shape: []int{70, 131}, depth: []int{2, 0}, edges: mirrors}, // several parts on the CPU
			{shape: []int{7, 9, 11}, depth: []int{1, 2, 1}, box: true, edges: mirrors, periodic: []int{2}, cut: []int{1, 2, 2}},
			{shape: []int{9, 5, 6}, depth: []int{2, 1, 3}, cut: []int{2, 2, 1}},
		} {
			t.Run(fmt.Sprint("MatchesGlobalReference", c.shape), func(t *testing.T) { matchesReference(t, job, c) })
		}
		t.Run("RegionsKnowTheirRank", func(t *testing.T) { regionsKnowTheirRank(t, job) })
		t.Run("ServesManyFields", func(t *testing.T) { manyFields(t, job) })
		t.Run("MisuseIsRefused", func(t *testing.T) { kernelMisuse(t, job) })
		if job.Stream != nil && job.World.Size() > 1 {
			t.Run("InteriorIsQueuedBeforeTheHostWaits", func(t *testing.T) { interiorFirst(t, job) })
		} else { // messages that are staged through the host may allocate
			t.Run("SteadyRunAllocatesNothing", func(t *testing.T) { steadyRun(t, job) })
		}
		if job.Stream == nil {
			t.Run("PanicReachesTheCaller", func(t *testing.T) { panicReachesCaller(t, job) })
		}
	}, 4)
}

// matchesReference rotates the fields through the roles, passes one twice, and has an equation lay one out anew.
func matchesReference(t *testing.T, job *bind.Job, c tapsCase) {
	kernel, fields, table := tapsOn(t, job, c)
	grid, offsets := fields[0].Grid(), c.offsets()
	want := make([][]float64, len(fields))
	for f := range fields {
		for n := range grid.Bounds().Len() {
			want[f] = append(want[f], float64((n*n+7*f)%11)) // integers, so every sum is exact
		}
		must.OK(t, fields[f].Set(grid.Bounds(), want[f]))
	}
	for step, roles := range [][3]int{{0, 1, 2}, {1, 0, 2}, {0, 1, 1}, {2, 0, 1}} {
		v, u, coefficient := roles[0], roles[1], roles[2]
		if step == 2 {
			must.Get(fd.Compile(grid, "v = laplace(u, 8)", fd.Names{"v": fields[0], "u": fields[1]}))
		}
		must.OK(t, kernel.Run([]*stencil.Field[float64]{fields[v], fields[u], fields[coefficient]}, table, len(offsets), step+2))
		for n, p := range grid.Bounds().Points() {
			want[v][n] += float64(step+2)*want[coefficient][n] + float64(n)
			for tap, offset := range offsets {
				want[v][n] += float64(tap+1) * c.value(want[u], p, offset)
			}
		}
		if got := must.Get(fields[v].Gather(grid.Bounds())); job.World.Rank() == 0 && !slices.Equal(got, want[v]) {
			t.Errorf("step %d differs from the reference", step)
		}
	}
}

// manyFields has two fields read with ghosts, and more choices of them than a kernel keeps exchanges for.
func manyFields(t *testing.T, job *bind.Job) {
	cudatest.NoLeaks(t)
	c := tapsCase{shape: []int{8}, depth: []int{1}, periodic: []int{0}}
	_, f, table := tapsOn(t, job, c)
	grid, spec := f[0].Grid(), c.spec()
	spec.Fields[2] = stencil.ReadBox(2)
	kernel := must.Get(stencil.NewKernel(grid, spec))
	const runs = 20
	for range runs {
		u := must.Get(stencil.NewField[float64](grid))
		must.OK(t, u.Fill(func([]int) float64 { return 1 }), kernel.Run([]*stencil.Field[float64]{f[0], u, u}, table, 3, 4), u.Close())
	}
	for n, got := range must.Get(f[0].Gather(grid.Bounds())) {
		if want := float64(runs * (1 + 2 + 3 + 4 + n)); got != want {
			t.Errorf("point %d has %v, want %v", n, got, want)
		}
	}
}

const placeCUDA = `
#include "field.h"
__global__ void place(halogo::Region r, float* v, halogo::Layout v_at) {
  int i, j;
  if (r.point(i, j)) v[v_at(i, j)] = 1000 * r.origin[0] + 100 * r.origin[1] + 10 * r.owned[0] + r.owned[1];
}`

func placeSpec() stencil.KernelSpec[float32] {
	return stencil.KernelSpec[float32]{
		Fields: []stencil.Access{stencil.Write()},
		CUDA:   nvrtc.Program{Source: placeCUDA, Kernels: []string{"place"}},
		Go: func(r stencil.Region, f []stencil.View[float32], _ []float64) {
			for _, p := range (stencil.Box{Lo: r.Lo[:2], Hi: r.Hi[:2]}).Points() {
				f[0].Data[f[0].Index(p...)] = float32(1000*r.Origin[0] + 100*r.Origin[1] + 10*r.Owned[0] + r.Owned[1])
			}
		},
	}
}

func regionsKnowTheirRank(t *testing.T, job *bind.Job) {
	side := min(job.World.Size(), 2)
	grid := must.Get(stencil.NewGrid(job, []int{4, 6}, stencil.Ranks(side, side)))
	v := must.Get(stencil.NewField[float32](grid))
	must.OK(t, must.Get(stencil.NewKernel(grid, placeSpec())).Run([]*stencil.Field[float32]{v}))
	for n, got := range must.Get(v.Gather(grid.Bounds())) {
		rows, columns := 4/side, 6/side
		if want := 1000*(n/6/rows*rows) + 100*(n%6/columns*columns) + 10*rows + columns; got != float32(want) {
			t.Errorf("point %d has %v, want %v", n, got, want)
		}
	}
	must.OK(t, grid.Close())
}

var kernelLine = tapsCase{shape: []int{10000}, depth: []int{1}, periodic: []int{0}}

func wantKernelError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func kernelMisuse(t *testing.T, job *bind.Job) {
	kernel, f, table := tapsOn(t, job, kernelLine)
	_, foreign, _ := tapsOn(t, job, kernelLine)
	run := func(fields ...*stencil.Field[float64]) error { return kernel.Run(fields, table, 3, 1.5) }
	wantKernelError(t, run(f[0], f[1]), "takes 3 fields, not 2")
	wantKernelError(t, run(f[0], f[0], f[2]), "fields 0 and 1 are the same, and it is written")
	wantKernelError(t, run(f[0], foreign[1], f[2]), "field 1 is on another grid")
	wantKernelError(t, run(f[0], f[1], nil), "field 2: the field is nil")
	wantKernelError(t, kernel.Run(f, table, 3, "1.5"), "string")
	if job.Stream != nil {
		wantKernelError(t, kernel.Run(f, table, 3), "takes 10 arguments, not 9")
		wantKernelError(t, kernel.Run(f, table, 3.5, 1), "takes a int32, not float64")
		wantKernelError(t, kernel.Run(f, make([]any, 200)...), "exceed the limit")
	} else {
		wantKernelError(t, kernel.Run(f, 3, 1<<53+1), "no number that a float64 holds")
	}
	must.OK(t, run(f...), f[2].Close()) // a refusal leaves no message pending
	closedField := run(f...)
	must.OK(t, kernel.Close())
	for _, err := range []error{closedField, run(f[0], f[1], f[1]), kernel.Close()} {
		if !errors.Is(err, cuda.ErrClosed) {
			t.Errorf("got %v, want ErrClosed", err)
		}
	}

	refuse := func(text string, change func(*stencil.KernelSpec[float64])) {
		t.Helper()
		spec := kernelLine.spec()
		change(&spec)
		_, err := stencil.NewKernel(f[0].Grid(), spec)
		wantKernelError(t, err, text)
	}
	for _, depth := range [][]int{nil, {-1}, {1, 1}, {1 << 40}} {
		refuse("field 1: the depth", func(s *stencil.KernelSpec[float64]) { s.Fields[1] = stencil.ReadBox(depth...) })
	}
	if job.World.Size() > 1 {
		refuse("different ghosts", func(s *stencil.KernelSpec[float64]) { s.Fields[1] = stencil.ReadStar(job.World.Rank()) })
	}
	if job.Stream == nil {
		refuse("no Go function", func(s *stencil.KernelSpec[float64]) { s.Go = nil })
		return
	}
	refuse("no CUDA source", func(s *stencil.KernelSpec[float64]) { s.CUDA = nvrtc.Program{} })
	refuse("must name one kernel", func(s *stencil.KernelSpec[float64]) { s.CUDA.Kernels = nil })
	refuse("is the library's", func(s *stencil.KernelSpec[float64]) { s.CUDA.Headers = map[string]string{"field.h": ""} })
}

func steadyRun(t *testing.T, job *bind.Job) {
	kernel, f, table := tapsOn(t, job, kernelLine)
	scale := 0.5
	allocations := testing.AllocsPerRun(10, func() {
		f[0], f[1], scale = f[1], f[0], scale+1
		if err := errors.Join(kernel.Run(f, table, 3, scale), kernel.Run([]*stencil.Field[float64]{f[1], f[0], f[2]}, table, 3, scale)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("two runs allocate %v times", allocations)
	}
}

func interiorFirst(t *testing.T, job *bind.Job) {
	kernel, f, table := tapsOn(t, job, kernelLine)
	run := func() { must.OK(t, kernel.Run(f, table, 3, 1)) }
	run()
	trace := cudatest.Trace(map[*cuda.Stream]string{job.Stream: "s"}, run)
	const launch = "s: launch taps"
	wait := slices.IndexFunc(trace, func(line string) bool { return strings.HasPrefix(line, "host: wait") })
	if wait < 0 || !slices.Contains(trace[:wait], launch) || trace[len(trace)-1] != launch {
		t.Errorf("want the interior, then the host's wait, then the rim; got:\n%s", strings.Join(trace, "\n"))
	}
}

func panicReachesCaller(t *testing.T, job *bind.Job) {
	_, f, _ := tapsOn(t, job, kernelLine)
	cause := errors.New("out of cheese")
	spec, failing := kernelLine.spec(), true
	spec.Go = func(stencil.Region, []stencil.View[float64], []float64) {
		if failing {
			panic(cause)
		}
	}
	kernel := must.Get(stencil.NewKernel(f[0].Grid(), spec))
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, cause) || !strings.Contains(err.Error(), "kernel_test.go") {
			t.Errorf("recovered %v, want the cause and its stack", err)
		}
		failing = false
		must.OK(t, kernel.Run(f))
	}()
	t.Errorf("Run returned %v", kernel.Run(f))
}

func TestKernelSpansMoreRowsThanOneLaunch(t *testing.T) {
	const rows = 70000
	grid := must.Get(stencil.NewGrid(testjob.GPU(t), []int{rows, 1}))
	v := must.Get(stencil.NewField[float32](grid))
	spec := placeSpec()
	spec.Shape = func(r stencil.Region) cuda.Shape {
		return cuda.Shape{Grid: cuda.Dim{X: 1, Y: r.Hi[0] - r.Lo[0]}, Block: cuda.Dim{X: 1}}
	}
	must.OK(t, must.Get(stencil.NewKernel(grid, spec)).Run([]*stencil.Field[float32]{v}))
	if got := must.Get(v.Gather(grid.Bounds())); slices.Min(got) != 10*rows+1 || slices.Max(got) != 10*rows+1 {
		t.Errorf("the values lie between %v and %v", slices.Min(got), slices.Max(got))
	}
	must.OK(t, grid.Close())
}

func TestAViewsStridesLeadToTheNeighbours(t *testing.T) {
	grid := tempGrid(t, testjob.CPU(t), []int{2, 3}, stencil.Periodic(0, 1))
	u, v := tempField(grid), tempField(grid)
	must.OK(t, u.Fill(func(i []int) float32 { return float32(1 + 3*i[0] + i[1]) }))
	k := must.Get(stencil.NewKernel(grid, stencil.KernelSpec[float32]{
		Fields: []stencil.Access{stencil.Write(), stencil.ReadStar(1)},
		Go: func(r stencil.Region, f []stencil.View[float32], _ []float64) {
			to, from := &f[0], &f[1]
			for _, i := range (stencil.Box{Lo: r.Lo[:2], Hi: r.Hi[:2]}).Points() {
				at := from.Index(i...)
				to.Data[to.Index(i...)] = 10*from.Data[at+from.Stride[0]] + from.Data[at+from.Stride[1]]
			}
		},
	}))
	must.OK(t, k.Run([]*stencil.Field[float32]{v, u}))
	if got := must.Get(v.Gather(grid.Bounds())); !slices.Equal(got, []float32{42, 53, 61, 15, 26, 34}) {
		t.Errorf("the neighbours are %v", got)
	}
}
