package stencil_test

import (
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/fd"
	"github.com/halogo/halogo/stencil/solve"
)

func TestPlacement(t *testing.T) {
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		_ = t.Run("MirrorsCopyWhenTheySay", func(t *testing.T) { mirrorCopies(t, job) }) &&
			t.Run("MirrorMisuse", func(t *testing.T) { mirrorMisuse(t, job) }) &&
			t.Run("TransfersOff", func(t *testing.T) { transfersOff(t, job) })
	}, 4)
}

// withoutTransfers fails the test if f copies anything between host and device.
func withoutTransfers(t *testing.T, job *bind.Job, f func()) {
	t.Helper()
	count := func() (c cuda.Counters) {
		if job.Device != nil {
			c = job.Device.Counters()
		}
		return c
	}
	before := count()
	f()
	if after := count(); after.Uploads != before.Uploads || after.Downloads != before.Downloads {
		t.Errorf("the counters went from %+v to %+v", before, after)
	}
}

func ramp(n int, offset, slope float32) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = offset + slope*float32(i)
	}
	return values
}

func mirrorCopies(t *testing.T, job *bind.Job) {
	for _, copies := range []stencil.Copies{stencil.CopyNever, stencil.CopyIn, stencil.CopyOut, stencil.CopyInOut} {
		for _, byGrid := range []bool{false, true} {
			grid := must.Get(stencil.NewGrid(job, []int{5, 6}))
			n := grid.Owned().Len()
			host := ramp(n, 0, 1)
			want := func(when string, offset, slope float32) {
				t.Helper()
				if !slices.Equal(host, ramp(n, offset, slope)) {
					t.Errorf("with the copies %d, %s the slice is %v, want %v", copies, when, host, ramp(n, offset, slope))
				}
			}
			m := must.Get(stencil.NewMirrored(grid, host, copies))
			step := must.Get(fd.Compile(grid, "next(u) = u + 1", fd.Names{"u": m.Field}))
			withoutTransfers(t, job, func() { must.OK(t, step.Run()) })
			want("after a step", 0, 1)
			must.OK(t, m.Download())
			want("after Download", 1, float32(copies&stencil.CopyIn))
			copy(host, ramp(n, 0, 2))
			must.OK(t, m.Upload(), step.Run())
			if !byGrid {
				must.OK(t, m.Close())
			}
			must.OK(t, grid.Close())
			want("after Close", float32(copies/stencil.CopyOut), 2)
			must.Be(t, m.Close(), cuda.ErrClosed)
			must.Be(t, m.Download(), cuda.ErrClosed)
		}
	}
}

func mirrorMisuse(t *testing.T, job *bind.Job) {
	grid := tempGrid(t, job, []int{5, 6})
	n := grid.Owned().Len()
	host := ramp(n, 1, 1)
	given := host
	if job.World.Rank() == 0 {
		given = host[1:]
	}
	must.Say(t, must.Err(stencil.NewMirrored(grid, given, stencil.CopyOut)), "that this rank owns")
	must.Say(t, must.Err(stencil.NewMirrored(grid, host, 4)), "Copies")
	m := must.Get(stencil.NewMirrored(grid, host, stencil.CopyOut))
	must.OK(t, m.Field.Close())
	must.Say(t, m.Close(), "close the mirror")
	if !slices.Equal(host, ramp(n, 1, 1)) {
		t.Errorf("failures changed the slice to %v", host)
	}
}

func transfersOff(t *testing.T, job *bind.Job) {
	refused := func(err error, needed bool, phrases ...string) {
		t.Helper()
		if !needed {
			must.OK(t, err)
			return
		}
		must.Be(t, err, stencil.ErrTransfer)
		must.Say(t, err, phrases...)
	}
	transport, _ := job.World.Transport()
	staged := job.Device != nil && job.World.Size() > 1 && transport != mpi.CUDAAware
	grid := tempGrid(t, job, []int{8, 8}, stencil.NoImplicitTransfers())
	host := ramp(grid.Owned().Len(), 1, 0)

	var u *stencil.Field[float32]
	withoutTransfers(t, job, func() {
		u = tempField(grid)
		refused(must.Err(stencil.NewMirrored(grid, host, stencil.CopyOut)), job.Device != nil, "mirrored field", "CopyNever")
	})
	m := must.Get(stencil.NewMirrored(grid, host, stencil.CopyNever))
	must.OK(t, m.Upload())
	step, err := fd.Compile(grid, "u = at(m, 1, 0) + at(m, 0, 1)", fd.Names{"u": u, "m": m.Field})
	refused(err, staged, "ghost exchange", "CUDA-aware")
	refused(must.Err(solve.NewLinewise(grid, 0, func([]float32) error { return nil })), job.Device != nil, "lines")
	sum := must.Get(stencil.NewScalar[float32](grid))
	withoutTransfers(t, job, func() {
		if !staged {
			must.OK(t, step.Run())
		}
		refused(sum.Norm(u, 1), staged, "sum over ranks", "CUDA-aware")
	})
	if got := must.Get(sum.Value()); !staged && got != 2*7*8 {
		t.Errorf("the sum is %v", got)
	}
}

func TestAMirrorActsAsItsFieldAndLeavesTheSlice(t *testing.T) {
	grid := tempGrid(t, testjob.CPU(t), []int{4})
	host := []float32{9, 9, 9, 9}
	m := must.Get(stencil.NewMirrored(grid, host, stencil.CopyIn))
	point := func(i int) stencil.Box { return stencil.Box{Lo: []int{i}, Hi: []int{i + 1}} }
	local := make([]float32, 4)
	must.OK(t,
		m.Fill(func([]int) float32 { return 1 }),
		m.Set(point(1), []float32{2}),
		m.Scatter(point(2), []float32{3}),
		m.WriteLocal(point(3), []float32{4}),
		stencil.Scale[float32](m, 2, m),
		m.ReadLocal(grid.Owned(), local))
	if got := must.Get(m.Gather(grid.Bounds())); !slices.Equal(got, []float32{2, 4, 6, 8}) || !slices.Equal(local, got) {
		t.Errorf("Gather gives %v, and ReadLocal %v", got, local)
	}
	if m.Grid() != grid || m.Prev() != m.Field.Prev() || !slices.Equal(m.Fields(), m.Field.Fields()) {
		t.Error("the mirror's grid, previous level or parts are not its field's")
	}
	if !slices.Equal(host, []float32{9, 9, 9, 9}) {
		t.Errorf("without a download the slice has become %v", host)
	}
}
