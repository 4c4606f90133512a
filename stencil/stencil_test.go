package stencil_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
)

func TestFields(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		_ = t.Run("EveryPointHasOneOwner", func(t *testing.T) { oneOwner(t, job) }) &&
			t.Run("BoxesCrossRanks", func(t *testing.T) { boxes(t, job) }) &&
			t.Run("BadInputFailsOnAllRanks", func(t *testing.T) { badInput(t, job) })
	}, 6)
}

func oneOwner(t *testing.T, job *bind.Job) {
	for _, shape := range [][]int{{6}, {100}, {2, 3}, {1, 7, 1}, {5, 7, 11}} {
		grid := must.Get(stencil.NewGrid(job, shape))
		owners := make([]int, grid.Bounds().Len())
		owned := grid.Owned()
		for n, p := range grid.Bounds().Points() {
			owners[n] = 1
			for axis, i := range p {
				if i < owned.Lo[axis] || i >= owned.Hi[axis] {
					owners[n] = 0
				}
			}
		}
		must.OK(t, mpi.Allreduce(job.World, owners, owners, mpi.Sum), grid.Close())
		if slices.Min(owners) != 1 || slices.Max(owners) != 1 || owned.Len() == 0 {
			t.Errorf("shape %v: this rank owns %v, and the points have these numbers of owners: %v", shape, owned, owners)
		}
	}
}

func boxes(t *testing.T, job *bind.Job) {
	var before cuda.Counters
	if job.Device != nil {
		before = job.Device.Counters()
	}
	grid := must.Get(stencil.NewGrid(job, []int{5, 7, 11}))
	f := must.Get(stencil.NewField[float32](grid))
	must.OK(t, f.Fill(func(p []int) float32 { return float32(10000*p[0] + 100*p[1] + p[2]) }))
	must.OK(t, f.Set(stencil.Box{Lo: []int{1, 3, 4}, Hi: []int{4, 4, 6}}, []float32{-1, -2, -3, -4, -5, -6}))
	got := must.Get(f.Gather(stencil.Box{Lo: []int{2, 2, 5}, Hi: []int{5, 4, 7}}))
	want := []float32{20205, 20206, -4, 20306, 30205, 30206, -6, 30306, 40205, 40206, 40305, 40306}
	if job.World.Rank() != 0 {
		want = nil
	}
	if !slices.Equal(got, want) {
		t.Errorf("gathered %v, want %v", got, want)
	}
	if got := must.Get(f.Prev().Gather(grid.Bounds())); slices.ContainsFunc(got, func(v float32) bool { return v != 0 }) {
		t.Errorf("the previous level starts as %v", got)
	}
	if got := must.Get(f.Gather(stencil.Box{Lo: []int{1, 1, 1}, Hi: []int{3, 1, 3}})); len(got) != 0 {
		t.Errorf("an empty box gave %v", got)
	}

	must.Get(stencil.NewProfile[float64](grid, 1))
	must.OK(t, grid.Close())
	must.Be(t, f.Fill(nil), cuda.ErrClosed)
	must.Be(t, grid.Close(), cuda.ErrClosed)
	must.Be(t, must.Err(stencil.NewField[float32](grid)), cuda.ErrClosed)
	if job.Device != nil && job.Device.Counters().Bytes != before.Bytes {
		t.Errorf("closing the grid left %d bytes on the device", job.Device.Counters().Bytes-before.Bytes)
	}
}

func badInput(t *testing.T, job *bind.Job) {
	fails := func(want string, shape []int, options ...stencil.GridOption) {
		t.Helper()
		must.Say(t, must.Err(stencil.NewGrid(job, shape, options...)), want)
	}
	fails("1 to 3 axes", nil)
	fails("1 to 3 axes", []int{9, 9, 9, 9})
	fails("points an axis", []int{9, 0})
	fails("points an axis", []int{1 << 30, 1 << 30, 1 << 30})
	fails("not positive", []int{9, 9}, stencil.Spacing(1, 0))
	fails("finite", []int{9, 9}, stencil.Spacing(1, 2, 3))
	fails("finite", []int{9, 9}, stencil.Origin(math.Inf(1)))
	fails("no axis 2", []int{9, 9}, stencil.Periodic(2))
	fails("do not arrange", []int{9, 9}, stencil.Ranks(5, 1))
	if job.World.Size() > 1 {
		must.Be(t, must.Err(stencil.NewGrid(job, []int{2, 2})), stencil.ErrTooManyRanks)
		must.Be(t, must.Err(stencil.NewGrid(job, []int{2, 9}, stencil.Ranks(job.World.Size(), 1))), stencil.ErrTooManyRanks)
		fails("different grids", []int{9 + job.World.Rank()})
	}

	huge := must.Get(stencil.NewGrid(job, []int{1 << 15, 1 << 15, 1 << 15}))
	must.Be(t, must.Err(stencil.NewField[float64](huge)), cuda.ErrOutOfMemory)
	grid := must.Get(stencil.NewGrid(job, []int{9, 9, 1}, stencil.Periodic(0)))
	must.Say(t, must.Err(stencil.NewField[float64](grid, stencil.Edges(0, stencil.Mirror, stencil.Zero))), "periodic")
	must.Say(t, must.Err(stencil.NewField[float64](grid, stencil.Edges(2, stencil.Mirror, stencil.Zero))), "two points")
	must.Say(t, must.Err(stencil.NewProfile[float64](grid, 3)), "no axis 3")
	f := must.Get(stencil.NewField[float64](grid))
	must.Say(t, f.Set(grid.Bounds(), []float64{1}), "1 values for a box of 81")
	must.Say(t, must.Err(f.Gather(stencil.Box{Lo: []int{0, 0, 0}, Hi: []int{9, 10, 1}})), "not within the grid")
	must.Say(t, must.Err(f.Gather(stencil.Box{})), "not within the grid")
	if rank := job.World.Rank(); job.World.Size() > 1 {
		own := stencil.Box{Lo: []int{0, 0, 0}, Hi: []int{9, 9 - rank%2, 1}}
		must.Say(t, must.Err(f.Gather(own)), "different boxes")
		must.Say(t, f.Scatter(own, make([]float64, 81)), "different scatters")
		pair := []*stencil.Field[float64]{f, must.Get(stencil.NewField[float64](grid))}
		must.Say(t, must.Err(stencil.NewExchange(stencil.Halo{Pads: []int{1}}, pair[rank%2], pair[1-rank%2])), "different exchanges")
	}
	a, b := must.Get(stencil.NewGrid(job, []int{12})), must.Get(stencil.NewGrid(job, []int{12}))
	left, right := must.Get(stencil.NewField[float64](a)), must.Get(stencil.NewField[float64](b))
	must.OK(t, stencil.Join(stencil.Face[float64]{Field: left, High: true}, stencil.Face[float64]{Field: right}, stencil.Orientation{}))
	adding := must.Get(stencil.NewExchange(stencil.Halo{Pads: []int{1}}, left))
	must.OK(t, adding.BeginAccumulate())
	must.Be(t, must.Err(right.Gather(b.Bounds())), stencil.ErrExchanging)
	must.OK(t, adding.End(), must.Err(right.Gather(b.Bounds())), a.Close(), b.Close())
	must.Say(t, f.Prev().Close(), "with its field")
	must.OK(t, huge.Close(), grid.Close())
}

func TestFieldLargerThanOneChunk(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		grid := must.Get(stencil.NewGrid(job, []int{3, 1500, 1001}))
		f := must.Get(stencil.NewField[float32](grid))
		must.OK(t, f.Fill(func(p []int) float32 { return float32((p[0]*1500+p[1])*1001 + p[2]) }))
		for n, v := range must.Get(f.Gather(grid.Bounds())) {
			if v != float32(n) {
				t.Fatalf("point %d holds %v", n, v)
			}
		}
		must.OK(t, grid.Close())
	})
}

func TestChunksFollowRowMajorOrder(t *testing.T) {
	box := stencil.Box{Lo: []int{1, 2, 3}, Hi: []int{4, 7, 10}}
	var want [][]int
	for _, p := range box.Points() {
		want = append(want, slices.Clone(p))
	}
	for _, limit := range []int{1, 5, 7, 20, 35, 80, 1000} {
		var got [][]int
		for chunk := range box.Chunks(limit) {
			if chunk.Len() > limit {
				t.Errorf("the chunk %v exceeds %d points", chunk, limit)
			}
			for _, p := range chunk.Points() {
				got = append(got, slices.Clone(p))
			}
		}
		if len(got) != 105 || !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("chunks of %d give %v", limit, got)
		}
	}
}

func TestRanksByNodeAreTheDefaultOnOneNode(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		for _, shape := range [][]int{{8, 8}, {1, 9}, {4, 5, 30}} {
			got, want := tempGrid(t, job, shape, stencil.RanksByNode()).Ranks(), tempGrid(t, job, shape).Ranks()
			if !slices.Equal(got, want) {
				t.Errorf("%v has the ranks %v, want %v", shape, got, want)
			}
		}
	}, 4)
}

func TestASpacePrintsItsShapes(t *testing.T) {
	job := testjob.CPU(t)
	space := stencil.Space{tempGrid(t, job, []int{4, 5}), tempGrid(t, job, []int{6})}
	must.Say(t, fmt.Errorf("%s", space.String()), "[4 5]", "[6]")
}
