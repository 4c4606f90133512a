package checkpoint_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func TestAllRanksLearnTheStepsOfASeries(t *testing.T) {
	needLibrary(t)
	testjob.Each(t, func(t *testing.T, job *bind.Job) {
		r, series := newRun(t, job), must.Get(checkpoint.NewSeries(job.World, commonDir(t, job.World), 2))
		if steps := must.Get(series.Steps()); len(steps) > 0 {
			t.Errorf("a new series has the steps %v", steps)
		}
		must.OK(t, series.Save(r.at(t, 1)), series.Save(r.at(t, 9)), series.Start(r.at(t, 10)))
		if steps := must.Get(series.Steps()); !slices.Equal(steps, []int{9, 10}) {
			t.Errorf("the steps are %v, want the two that are kept, with the one from the background", steps)
		}
		must.OK(t, series.Close())
	}, 2)
}

func TestALogIsWrittenAsADatasetOfRows(t *testing.T) {
	needLibrary(t)
	world, dir := testjob.CPU(t).World, t.TempDir()
	path, want := filepath.Join(dir, "a.h5"), []float32{1, 2, 3, 4, 5, 6}
	log, w := must.Get(checkpoint.NewLog[float32](world, dir, 2)), must.Get(checkpoint.Create(world, path))
	must.OK(t, log.Append(want[:2]), log.Append(want[2:]), checkpoint.WriteLog(w, "rows", log), w.Commit())

	reader := must.Get(checkpoint.Open(world, path))
	d, got := must.Get(reader.Dataset("rows")), make([]float32, 6)
	must.OK(t, checkpoint.ReadArray(d, stencil.Box{Lo: []int{0, 0}, Hi: d.Shape()}, got))
	if !slices.Equal(d.Shape(), []int{3, 2}) || !slices.Equal(got, want) {
		t.Errorf("the dataset has the shape %v and the values %v", d.Shape(), got)
	}
	for range 2 { // a file may be closed again, as by a deferred call
		must.OK(t, log.Close(), w.Close(), reader.Close())
	}
}
