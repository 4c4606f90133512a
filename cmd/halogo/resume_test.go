package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
)

// echoing has no damping, so that an error at any step lasts to the end.
const echoing = "wave --shape 24,18 --order 4 --damping 0 --freq 30 --source 113,84"

func stepFile(dir string, step int) string {
	return filepath.Join(dir, fmt.Sprintf("step-%010d.h5", step))
}

// savedSteps lists the folder's checkpoints, oldest first.
func savedSteps(dir string) (steps []int) {
	for _, path := range must.Get(filepath.Glob(filepath.Join(dir, "step-*.h5"))) {
		steps = append(steps, must.Get(strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "step-"), ".h5"))))
	}
	return steps
}

func wantSteps(t *testing.T, dir string, want ...int) {
	t.Helper()
	if got := savedSteps(dir); !slices.Equal(got, want) {
		t.Errorf("the checkpoints are of the steps %v, want %v", got, want)
	}
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	other := t.TempDir()
	must.OK(t, os.CopyFS(other, os.DirFS(dir)))
	return other
}

func textFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "receivers.csv")
	must.OK(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (o outcome) says(t *testing.T, phrases ...string) {
	t.Helper()
	must.Say(t, errors.New(o.stderr), phrases...)
}

func TestResumeOnOtherRankCounts(t *testing.T) {
	needHDF5(t)
	// Some of 6 ranks own nothing but padding. The first checkpoint has no row yet, and none is at a recorded step.
	line := "wave --shape 7,4,30 --order 4 --damping 8 --freq 25 --record-every 7 --receivers " + textFile(t, "33,12,145\n0,0,0\n60,30,288.8\n")
	want, launchers, dir := onCPU.succeed(t, line+" --steps 60"), mpirun.All(t), filepath.Join(t.TempDir(), "new")
	onCPU.on(launchers[0], 4).succeed(t, line+" --steps 33 --every 5 --keep 2 --resume --checkpoint "+dir).says(t, "starting afresh")
	wantSteps(t, dir, 30, 33)
	for _, s := range []setup{onCPU, onCPU.on(launchers[len(launchers)-1], 3), onCPU.on(launchers[0], 6)} {
		dir := copyOf(t, dir)
		o := s.succeed(t, line+" --steps 60 --every 25 --json --resume --checkpoint "+dir)
		o.says(t, "resuming from "+stepFile(dir, 33))
		sameBits(t, o, want)
		wantSteps(t, dir, 33, 50, 60)
		var r struct {
			Seconds float64
			Rate    float64 `json:"points_per_s"`
		}
		if o.decode(t, &r); math.Round(r.Rate*r.Seconds) != 23*20*46*27 {
			t.Errorf("the speed is not that of 27 steps: %+v", r)
		}
	}
}

func TestResumeOnTheOtherBackEnd(t *testing.T) {
	needHDF5(t)
	line := echoing + " --precision 64 --every 15"
	for _, pair := range [][2]setup{{onGPU(t), onCPU}, {onCPU, onGPU(t)}} {
		dir := t.TempDir()
		resume := line + " --resume --checkpoint " + dir
		first := pair[0].succeed(t, resume+" --steps 40")
		sameBits(t, pair[1].succeed(t, resume+" --steps 40"), first) // with no step left to take
		must.OK(t, os.Remove(stepFile(dir, 40)))                     // which leaves one that was saved in the background
		sameBits(t, pair[0].succeed(t, resume+" --steps 40"), first)
		shotsAgree(t, pair[1].succeed(t, resume+" --steps 80"), onCPU.succeed(t, echoing+" --precision 64 --steps 80"), 1e-11)
	}
}

func TestResumeRefusesAnotherRun(t *testing.T) {
	vp := newArray([]int{12, 8}, func(n int) float64 { return 1500 + float64(n) })
	dir := t.TempDir()
	rest := " --dt 0.001 --damping 2 --source 30,30 --steps 20 --checkpoint " + dir
	line := "wave --model " + writeModel(t, vp, 10.0, "vp") + rest
	onCPU.succeed(t, line)
	before, moved := must.Get(os.ReadFile(stepFile(dir, 20))), writeModel(t, vp, 10.0, "elsewhere")
	vp.values[17], vp.values[18] = vp.values[18], vp.values[17]
	for flags, phrase := range map[string]string{
		"--spacing 10,11":     "--spacing was 10,10, and is now 10,11",
		"--order 4":           "--order was 8, and is now 4",
		"--dt 0.002":          "--dt was 0.001, and is now 0.002",
		"--freq 11":           "--freq was 10, and is now 11",
		"--source 30,31":      "--source was 30,30, and is now 30,31",
		"--receiver-depth 25": "--receiver-depth was 20, and is now 25",
		"--damping 3":         "--damping was 2, and is now 3",
		"--free-surface":      "--free-surface was false, and is now true",
		"--precision 64":      "--precision was 32, and is now 64",
		"--record-every 2":    "--record-every was 1, and is now 2",
		"--steps 19":          "at step 20, beyond --steps 19",
		"--resume=false":      "give --resume",

		"--receivers " + textFile(t, "1,2"):                   "--receivers was not given, and is now 1 position",
		"--model " + writeModel(t, vp, 10.0, "vp"):            "--model was speeds with the digest",
		"--model " + writeModel(t, uniform(8, 12), 10.0, "v"): "--shape was 12,8, and is now 8,12",
		"--out " + stepFile(dir, 20):                          "named like a checkpoint",
	} {
		refused(t, onCPU, line+" --resume "+flags, 2, phrase)
	}
	for _, flags := range []string{"--every 5", "--keep 1", "--resume", "--checkpoint --resume"} {
		refused(t, onCPU, "wave "+flags, 2, "--checkpoint", "needs")
	}
	refused(t, onCPU, "wave --checkpoint "+moved, 2, "not a directory")
	if wantSteps(t, dir, 20); !slices.Equal(must.Get(os.ReadFile(stepFile(dir, 20))), before) {
		t.Error("the checkpoint changed")
	}
	onCPU.succeed(t, "wave --resume --model "+moved+rest).says(t, "resuming")
}

func TestResumeBeforeTheFirstRow(t *testing.T) {
	needHDF5(t)
	dir := t.TempDir()
	line := echoing + " --steps 20 --every 10 --freq 10 --record-every 15 --resume --checkpoint " + dir
	want := onCPU.succeed(t, line)
	must.OK(t, os.Remove(stepFile(dir, 20)))
	o := onCPU.succeed(t, line)
	o.says(t, "at step 10")
	sameBits(t, o, want)
}

func TestResumePassesOverDamage(t *testing.T) {
	needHDF5(t)
	dir := t.TempDir()
	line := echoing + " --steps 60 --every 20 --resume --checkpoint " + dir
	want := onCPU.succeed(t, line)
	flip := func(step int) {
		data := must.Get(os.ReadFile(stepFile(dir, step)))
		data[len(data)-1000] ^= 1 // among the values of a dataset
		must.OK(t, os.WriteFile(stepFile(dir, step), data, 0o644))
	}
	flip(40)
	must.OK(t, os.Truncate(stepFile(dir, 60), 5000))
	o := onCPU.succeed(t, line)
	o.says(t, "passed over "+stepFile(dir, 60), "passed over "+stepFile(dir, 40), "checksum", "resuming from "+stepFile(dir, 20))
	sameBits(t, o, want)

	for _, step := range savedSteps(dir) {
		must.OK(t, os.Truncate(stepFile(dir, step), 100))
	}
	refused(t, onCPU.on(mpirun.All(t)[0], 1), line, 1, "no checkpoint in "+dir+" is good")
}
