package wave

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/node"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/stencil"
	"github.com/halogo/halogo/stencil/checkpoint"
)

func TestSavesInTheForegroundWithoutRoomForASnapshot(t *testing.T) {
	if _, _, err := hdf5.Library(); err != nil {
		testenv.Missing(t, testenv.HDF5, err)
	}
	// A limit is read once, and unlike the host's free memory does not vary.
	var limit syscall.Rlimit
	must.OK(t, syscall.Getrlimit(syscall.RLIMIT_DATA, &limit))
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: min(limit.Cur, 1280<<20), Max: limit.Max}))
	share := node.Share{Ranks: 1}
	err := share.Reserve(0)
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_DATA, &limit))
	if err != nil {
		t.Skip("the process is too large already, as under the race detector:", err)
	}

	job := testjob.CPU(t)
	grid := must.Get(stencil.NewGrid(job, []int{2048, 1024}))
	state := checkpoint.State{Data: map[string]any{}}
	for _, name := range []string{"a", "b"} {
		f := must.Get(stencil.NewField[float32](grid))
		must.OK(t, f.Fill(func([]int) float32 { return 1 }))
		state.Data[name] = f
	}
	const mib, left = 1 << 20, 10 // room for one field's snapshot or for a save in the foreground, but not for both
	var booked int64
	for ; share.Reserve(mib) == nil; booked++ {
	}
	share.Release(left * mib)
	defer share.Release((booked - left) * mib)

	dir := t.TempDir()
	s := must.Get(openSaver(job.World, settings{saving: saving{folder: dir, every: 1}}))
	must.OK(t, must.Err(s.begin(state, 2)), s.save(state, false))
	if _, err := os.Stat(filepath.Join(dir, "step-0000000000.h5")); err != nil || !s.foreground {
		t.Errorf("foreground is %v, and the file: %v", s.foreground, err)
	}
	must.OK(t, s.close(), grid.Close())
}
