package checkpoint_test

import (
	"path/filepath"
	"testing"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/nils"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func TestNilIsAnError(t *testing.T) {
	needLibrary(t)
	nils.Receivers(t, (*checkpoint.Reader)(nil), (*checkpoint.Dataset)(nil), (*checkpoint.Writer)(nil),
		(*checkpoint.Series)(nil), (*checkpoint.Log[float32])(nil), (*checkpoint.Interrupt)(nil))

	job, dir := testjob.CPU(t), t.TempDir()
	path, r := filepath.Join(dir, "a.h5"), newRun(t, job)
	state, box := r.at(t, 1), r.u.Grid().Bounds()
	must.OK(t, checkpoint.Save(job.World, path, state))
	nils.Arguments(t, checkpoint.Save, job.World, path, state)
	nils.Arguments(t, checkpoint.Load, job.World, path, &state)
	nils.Arguments(t, checkpoint.NewSeries, job.World, dir, 1)
	nils.Arguments(t, checkpoint.NewLog[float32], job.World, dir)
	nils.Arguments(t, checkpoint.Open, job.World, path)
	nils.Arguments(t, checkpoint.Create, job.World, path)

	reader := must.Get(checkpoint.Open(job.World, path))
	d := must.Get(reader.Dataset("u"))
	nils.Arguments(t, checkpoint.Read[float32], d, r.u)
	nils.Arguments(t, checkpoint.ReadArray[float32], d, box, make([]float32, box.Len()))
	a, b := must.Get(checkpoint.Create(job.World, path)), must.Get(checkpoint.Create(job.World, path))
	nils.Arguments(t, checkpoint.WriteArray[float32], a, "x", []int{1}, []float32{1})
	nils.Arguments(t, checkpoint.Write[float32], a, "u", r.u, box)
	nils.Arguments(t, checkpoint.WriteLog[float64], b, "log", r.log)
	interrupt := checkpoint.NewInterrupt()
	nils.Arguments(t, interrupt.Poll, job.World)
	nils.Arguments(t, interrupt.Check, job.World)
	must.OK(t, interrupt.Close(), a.Close(), b.Close(), reader.Close())
}

// A nil on one rank is an error on all, unless it takes the place of what leads to the others.
func nilOnOneRank(t *testing.T, job *bind.Job) {
	path, r := filepath.Join(commonDir(t, job.World), "a.h5"), newRun(t, job)
	must.OK(t, checkpoint.Save(job.World, path, r.at(t, 1)))
	reader := must.Get(checkpoint.Open(job.World, path))
	u, log, w := r.u, r.log, must.Get(checkpoint.Create(job.World, path))
	if job.World.Rank() == job.World.Size()-1 {
		u, log = nil, nil
	}
	must.Say(t, checkpoint.Read(must.Get(reader.Dataset("u")), u), "nil")
	must.Say(t, checkpoint.WriteLog(w, "log", log), "nil")
	must.OK(t, w.Close(), reader.Close())
}
