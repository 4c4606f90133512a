package examples

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/native/hdf5"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// inTutorial fails the test unless the tutorial shows the output. A GPU bundle has no pages to compare with.
func inTutorial(t *testing.T, printed string) {
	t.Helper()
	if testenv.Root() != "" && !strings.Contains(manual(t)["docs/start/tutorial.md"], "\n"+printed) {
		t.Errorf("the tutorial does not show:\n%s", printed)
	}
}

func TestMessage(t *testing.T) {
	cudatest.Device(t) // leaves its choice in the environment
	const want = "rank 1 received [0 1 4 9 16 25]\n"
	if got := output(t, mpirun.All(t)[0].Command(t, time.Minute, 2, build(t, "message"))); got != want {
		t.Errorf("it printed %q, want %q", got, want)
	}
	inTutorial(t, want)
}

// centreAfter returns the exact value at the centre of the cube: each step divides a sine mode by 1 + its eigenvalue.
func centreAfter(steps int) (sum float64) {
	const n = 33
	var eigenvalues []float64 // of the odd modes, as the even ones vanish at the centre
	for k := 1.0; k <= n; k += 2 {
		eigenvalues = append(eigenvalues, 2-2*math.Cos(math.Pi*k/(n+1)))
	}
	for _, a := range eigenvalues {
		for _, b := range eigenvalues {
			for _, c := range eigenvalues {
				sum += math.Pow(1+a+b+c, -float64(steps))
			}
		}
	}
	const norm = (n + 1) / 2.0 // the sum of a mode's squares along an axis
	return sum / (norm * norm * norm)
}

func TestImplicitResumesOnOtherRanks(t *testing.T) {
	spareTheSimulator(t)
	program := build(t, "implicit")
	whole := output(t, exec.Command(program))
	lines := slices.Collect(strings.Lines(whole))
	if len(lines) != 6 {
		t.Fatalf("it printed %q, want 6 steps", whole)
	}
	for i, line := range lines {
		if want := fmt.Sprintf("step %d: %.8f after ", i+1, centreAfter(i+1)); !strings.HasPrefix(line, want) {
			t.Errorf("it printed %q, want %q", line, want)
		}
	}
	inTutorial(t, whole)

	if _, _, err := hdf5.Library(); err != nil {
		testenv.Missing(t, testenv.HDF5, err)
	}
	launcher, folder := mpirun.All(t)[0], filepath.Join(t.TempDir(), "run")
	// Most steps are on one rank, since ranks that share cores make every sum slow.
	attempts := []string{
		output(t, exec.Command(program, "--checkpoint", folder, "--steps", "4")),
		output(t, launcher.Command(t, time.Minute, 3, program, "--checkpoint", folder, "--steps", "5")),
		output(t, launcher.Command(t, time.Minute, 2, program, "--checkpoint", folder)),
	}
	if want := []string{strings.Join(lines[:4], ""), lines[4], lines[5]}; !slices.Equal(attempts, want) {
		t.Errorf("1, 3 and 2 ranks printed %q, want %q", attempts, want)
	}
	saved := must.Get(filepath.Glob(filepath.Join(folder, "*")))
	for i, file := range saved {
		saved[i] = filepath.Base(file)
	}
	inTutorial(t, strings.Join(saved, "  ")+"\n")
}
