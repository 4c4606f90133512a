package checkpoint_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/halogo/halogo/bind"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
	"github.com/halogo/halogo/stencil/internal/operator/optest"
)

func staggered(t *testing.T, job *bind.Job) {
	dir, grid := commonDir(t, job.World), optest.Grid(t, job, []int{7, 11}, stencil.Spacing(2, 3), stencil.Origin(10, 20))
	field := func(axes ...int) *stencil.Field[float32] {
		return must.Get(stencil.NewField[float32](grid, stencil.Staggered(axes...)))
	}
	state := checkpoint.State{Data: map[string]any{"p": field(), "vx": field(0), "vz": field(1)}}
	s := must.Get(checkpoint.NewSeries(job.World, dir, 0))
	must.OK(t, s.Save(state))
	state.Step = 5 // and still no time
	must.OK(t, s.Save(state))
	path := must.Get(s.Resume(&state)).Path
	r := must.Get(checkpoint.Open(job.World, path))
	for _, c := range []struct {
		name   string
		origin []float64
	}{{"p", []float64{10, 20}}, {"vx", []float64{11, 20}}, {"vz", []float64{10, 21.5}}} {
		if diff := cmp.Diff(c.origin, must.Get(must.Get(r.Dataset(c.name)).Attr("origin"))); diff != "" {
			t.Error(c.name, diff)
		}
		must.Be(t, checkpoint.Load(job.World, path, &checkpoint.State{Data: map[string]any{c.name: field(0, 1)}}), checkpoint.ErrMismatch)
	}
	xml := string(must.Get(os.ReadFile(filepath.Join(dir, "series.xmf"))))
	for _, want := range []string{">0 10 20<", ">0 11 20<", ">0 10 21.5<", `Time Value="0"`, `Time Value="5"`} {
		if !strings.Contains(xml, want) {
			t.Errorf("the viewer's file lacks %s:\n%s", want, xml)
		}
	}
	must.OK(t, r.Close(), s.Close())
}

// What could not be saved or resumed later is refused at the first call, on all ranks.
func earlyRefusals(t *testing.T, job *bind.Job) {
	type names = map[string]any
	dir, r := commonDir(t, job.World), newRun(t, job)
	s := must.Get(checkpoint.NewSeries(job.World, dir, 0))
	must.Say(t, must.Err(s.Resume(nil)), "nil")
	must.Say(t, must.Err(checkpoint.NewLog[float32](job.World, dir, slices.Repeat([]int{1}, 32)...)), "32 axes")
	must.Say(t, must.Err(s.Resume(&checkpoint.State{Data: names{"u": r.u, "old": r.u.Prev()}})), "same")
	must.Say(t, s.Start(checkpoint.State{Data: names{"..": r.e}}), "cannot name")
	must.Say(t, s.Start(checkpoint.State{Attrs: names{"a": "b\x00"}}), "NUL")
	must.Say(t, s.Start(checkpoint.State{Attrs: names{strings.Repeat("a", 65535): 1}}), "65534 bytes")
	if job.World.Size() > 1 {
		must.Say(t, s.Start(checkpoint.State{Parameters: names{"seed": job.World.Rank()}}), "different states", "seed")
	}
	must.OK(t, s.Save(checkpoint.State{Attrs: names{strings.Repeat("a", 65534): job.World.Rank()}}), s.Close())

	w, f := must.Get(checkpoint.Create(job.World, filepath.Join(dir, "a.h5"))), r.u
	if job.World.Rank() == job.World.Size()-1 {
		f = nil
	}
	must.Say(t, checkpoint.Write(w, "u", f, r.u.Grid().Bounds()), "nil")
	must.Say(t, w.Commit(), "nil")
}

func changesDuringASave(t *testing.T, job *bind.Job) {
	dir, r, other := commonDir(t, job.World), newRun(t, job), newRun(t, job)
	path := filepath.Join(dir, "other.h5")
	must.OK(t, other.log.Append(ramp(12, 100)), checkpoint.Save(job.World, path, checkpoint.State{Data: map[string]any{"log": other.log}}))
	a, b := must.Get(checkpoint.NewSeries(job.World, filepath.Join(dir, "a"), 1)), must.Get(checkpoint.NewSeries(job.World, filepath.Join(dir, "b"), 1))
	state := r.at(t, 2)
	must.OK(t, a.Start(state), b.Start(state), checkpoint.Load(job.World, path, &checkpoint.State{Data: map[string]any{"log": r.log}}))
	for _, s := range []*checkpoint.Series{a, b} {
		state = other.state()
		must.Get(s.Resume(&state))
		other.isAt(t, state, 2)
	}

	must.OK(t, a.Start(other.at(t, 3)), other.log.Close(), other.u.Close())
	state = r.state()
	must.Get(a.Resume(&state))
	r.isAt(t, state, 3)
	must.OK(t, a.Close(), b.Close())
}

func TestNoDescriptorIsNoDamage(t *testing.T) {
	needLibrary(t)
	job, path := testjob.CPU(t), filepath.Join(t.TempDir(), "a.h5")
	var limit syscall.Rlimit
	must.OK(t, checkpoint.Save(job.World, path, checkpoint.State{}), syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	err := checkpoint.Load(job.World, path, &checkpoint.State{})
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, syscall.EMFILE) || errors.Is(err, checkpoint.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func ranksThatDiffer(t *testing.T, job *bind.Job) {
	c, dir, grid := job.World, commonDir(t, job.World), optest.Grid(t, job, []int{16})
	odd := min(c.Rank(), 1)
	paths := []string{filepath.Join(dir, "a.h5"), filepath.Join(dir, "b.h5")}
	u, v := must.Get(stencil.NewField[float32](grid)), must.Get(stencil.NewField[float32](grid))
	same := checkpoint.State{Data: map[string]any{"u": u, "v": v}}
	swapped := []checkpoint.State{same, {Data: map[string]any{"u": v, "v": u}}}[odd]
	must.OK(t, checkpoint.Save(c, paths[0], same), checkpoint.Save(c, paths[1], same))
	r := must.Get(checkpoint.Open(c, paths[0]))
	for _, err := range []error{
		checkpoint.Save(c, paths[odd], same),
		checkpoint.Save(c, paths[0], swapped),
		checkpoint.Load(c, paths[odd], &same),
		checkpoint.Load(c, paths[0], &swapped),
		must.Err(checkpoint.Open(c, paths[odd])),
		must.Err(r.Dataset([]string{"u", "v"}[odd])),
		must.Err(checkpoint.NewSeries(c, paths[odd]+".d", 1)),
		must.Err(checkpoint.NewSeries(c, dir, odd)),
		must.Err(checkpoint.NewLog[float32](c, dir, 1+odd)),
	} {
		must.Be(t, err, mpi.ErrMismatch)
	}
	must.OK(t, r.Close())
}

// An infinity has float32 values read again as float64, and a box of four axes is not cut into chunks for that.
func TestLargeBoxOfFourAxesAsFloat32(t *testing.T) {
	needLibrary(t)
	job, path := testjob.CPU(t), filepath.Join(t.TempDir(), "a.h5")
	box := stencil.Box{Lo: make([]int, 4), Hi: []int{2, 2, 1025, 1024}}
	want, got := make([]float32, box.Len()), make([]float32, box.Len())
	want[0], want[len(want)-1] = float32(math.Inf(1)), 7
	w := must.Get(checkpoint.Create(job.World, path))
	must.OK(t, checkpoint.WriteArray(w, "a", box.Hi, want), w.Commit())
	r := must.Get(checkpoint.Open(job.World, path))
	must.OK(t, checkpoint.ReadArray(must.Get(r.Dataset("a")), box, got), r.Close())
	if !slices.Equal(got, want) {
		t.Errorf("the values run from %v to %v", got[0], got[len(got)-1])
	}
}
