package checkpoint_test

import (
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func TestFiles(t *testing.T) {
	needLibrary(t)
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		dir := must.Get(mpi.AllgatherText(job.World, t.TempDir()))[0]
		_ = t.Run("RoundTrip", func(t *testing.T) { roundTrip(t, job, filepath.Join(dir, "a.h5")) }) &&
			t.Run("FailedWriteKeepsTheOldFile", func(t *testing.T) { failedWrite(t, job, filepath.Join(dir, "a.h5")) })
		must.OK(t, job.World.Barrier()) // before rank 0 removes the folder
	}, 3)
}

// Neither the back end nor the number of ranks changes what is asked of HDF5.
func TestUnderHDF5v2(t *testing.T) {
	testenv.UnderHDF5v2(t, "-test.skip=HDF5v2|LongField|^Test(Files|Checkpoints)$/gpu|././_ranks$")
}

func code(p []int) float64 { return float64(10000*p[0] + 100*p[1] + p[2]) }

func roundTrip(t *testing.T, job *bind.Job, path string) {
	grid := must.Get(stencil.NewGrid(job, []int{7, 9, 14}))
	f := must.Get(stencil.NewField[float64](grid))
	must.OK(t, f.Fill(code))
	z := must.Get(stencil.NewField[complex128](grid))
	must.OK(t, z.Fill(func(p []int) complex128 { return complex(1, code(p)) }))
	w := must.Get(checkpoint.Create(job.World, path))
	must.OK(t,
		checkpoint.Write(w, "fields/u", f, stencil.Box{Lo: []int{1, 2, 3}, Hi: []int{6, 9, 14}}),
		checkpoint.WriteArray(w, "table", []int{2, 3}, []float32{1, 2, 3, 4, 5, 6}),
		checkpoint.WriteArray(w, "wide", []int{2}, []float64{math.Inf(-1), 1e300}),
		checkpoint.Write(w, "z", z, grid.Bounds()),
		w.SetAttr("fields/u", "spacing", []float64{1, 2, 3}), w.SetAttr("", "title", "test"))
	if _, err := os.Stat(path); err == nil {
		t.Error("the file has its name before Commit")
	}
	must.OK(t, job.World.Barrier(), w.Commit(), w.Close(), grid.Close())

	r := must.Get(checkpoint.Open(job.World, path))
	d := must.Get(r.Dataset("/fields/u"))
	attributes := []any{must.Get(d.Attr("spacing")), must.Get(r.Attr("title")), must.Get(d.Attr("absent")), d.File()}
	if diff := cmp.Diff([]any{[]float64{1, 2, 3}, "test", nil, path}, attributes); diff != "" {
		t.Error(diff)
	}
	// Another decomposition, and another type.
	grid = must.Get(stencil.NewGrid(job, []int{5, 7, 11}, stencil.Ranks(1, 1, job.World.Size())))
	g := must.Get(stencil.NewField[float32](grid))
	must.OK(t, checkpoint.Read(d, g))
	values := must.Get(g.Gather(grid.Bounds()))
	for n, p := range grid.Bounds().Points() {
		if job.World.Rank() == 0 && float64(values[n]) != code(p)+10203 {
			t.Fatalf("point %v holds %v", p, values[n])
		}
	}
	table, column := must.Get(r.Dataset("table")), make([]float64, 2)
	must.OK(t, checkpoint.ReadArray(table, stencil.Box{Lo: []int{0, 1}, Hi: []int{2, 2}}, column))
	if !slices.Equal(column, []float64{2, 5}) {
		t.Errorf("the table's second column is %v", column)
	}

	wide := must.Get(r.Dataset("wide"))
	must.OK(t, checkpoint.ReadArray(wide, stencil.Box{Lo: []int{0}, Hi: []int{1}}, make([]float32, 1)))
	must.Say(t, checkpoint.ReadArray(wide, stencil.Box{Lo: []int{0}, Hi: []int{2}}, make([]float32, 2)), "1e+300 at [1]", "float32")
	must.Say(t, checkpoint.Read(table, g), "[2 3]", "[5 7 11]")
	must.Say(t, must.Err(r.Dataset("v")), "fields/u", "table")
	must.Say(t, must.Err(r.Dataset("")), "4 datasets", "fields/u, table")
	must.Be(t, must.Err(checkpoint.Open(job.World, path+"x")), fs.ErrNotExist)
	must.OK(t, grid.Close())

	grid = must.Get(stencil.NewGrid(job, []int{7, 9, 14}))
	z = must.Get(stencil.NewField[complex128](grid))
	must.OK(t, checkpoint.Read(must.Get(r.Dataset("z")), z))
	pairs := must.Get(z.Gather(grid.Bounds()))
	for n, p := range grid.Bounds().Points() {
		if job.World.Rank() == 0 && pairs[n] != complex(1, code(p)) {
			t.Fatalf("point %v holds %v", p, pairs[n])
		}
	}
	must.Say(t, checkpoint.Read(must.Get(r.Dataset("z")), must.Get(stencil.NewField[float64](grid))), "complex")
	must.OK(t, r.Close(), grid.Close())
}

func failedWrite(t *testing.T, job *bind.Job, path string) {
	old := must.Get(os.ReadFile(path))
	must.Be(t, must.Err(checkpoint.Create(job.World, filepath.Join(path+"x", "b.h5"))), fs.ErrNotExist)
	w := must.Get(checkpoint.Create(job.World, path))
	must.OK(t, checkpoint.WriteArray(w, "x", []int{1}, []float64{1}))
	must.Say(t, checkpoint.WriteArray(w, "x", []int{1}, []float64{1}), path+":")
	must.Say(t, w.Commit(), path+":")
	abandoned := must.Get(checkpoint.Create(job.World, path))
	must.OK(t, abandoned.Close(), job.World.Barrier())
	must.Be(t, abandoned.Commit(), fs.ErrClosed)
	if files := must.Get(os.ReadDir(filepath.Dir(path))); len(files) != 1 || !slices.Equal(must.Get(os.ReadFile(path)), old) {
		t.Errorf("the old file changed, or has company: %v", files)
	}
}
