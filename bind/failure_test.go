package bind_test

import (
	"go/version"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/native/libmpi"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/testenv"
)

// wantPromptEnd is want for a job that must fail by itself, well before the time limit ends it.
func wantPromptEnd(t *testing.T, cmd *exec.Cmd, program string, env []string, texts ...string) string {
	t.Helper()
	start := time.Now()
	out := want(t, cmd, program, env, anyFailure, texts...)
	if took := time.Since(start); took > hangLimit/2 {
		t.Errorf("the job ended only after %v:\n%s", took, out)
	}
	return out
}

func TestMistakeFailsBeforeMPIStarts(t *testing.T) {
	const malformed = "use local-rank, round-robin, an index, or a UUID"
	library := probe(t)
	for settings, text := range map[string]string{
		"HALOGO_GPU=first":            `HALOGO_GPU asks for the GPU "first": ` + malformed,
		"HALOGO_GPU=-1":               malformed,
		"HALOGO_GPU=0,1":              malformed,
		"HALOGO_GPU=GPU-":             malformed,
		"HALOGO_GPU=GPU-xyz " + noGPU: malformed,
		"HALOGO_GPU=3":                "it fits 0 of those visible",
		"HALOGO_GPU=GPU-dead":         "2 (" + thirdUUID + ")",
		"HALOGO_GPU=GPU-51":           "it fits 3 of those visible",
		"HALOGO_DEVICE=gpu":           "use auto, cpu, cuda or sim",
		"HALOGO_MPI_TRANSPORT=direct": `HALOGO_MPI_TRANSPORT asks for the transport "direct": use auto`,
	} {
		for _, program := range []string{"auto", "embedsOrExits"} {
			env := node(t, "", "", slices.Concat(library, strings.Fields(settings))...)
			wantNo(t, want(t, alone(t), program, env, 1, text), "MPI starts")
		}
	}
	want(t, alone(t), "auto", node(t, "", "2", append(library, "HALOGO_GPU=2")...), 0, "MPI starts")
}

func TestNilIsAMistake(t *testing.T) {
	want(t, alone(t), "nilOption", nil, 1, "an option is nil")
	want(t, alone(t), "nilFunction", nil, 1, "the function is nil")
}

func TestThreadLevelFollowsTheOptionAndTheVariable(t *testing.T) {
	l := mpirun.All(t)[0]
	want(t, l.Command(t, hangLimit, 1, self(t)), "threads", nil, 0, "multiple: true")
	want(t, l.Command(t, hangLimit, 1, self(t)), "threads", []string{"HALOGO_MPI_THREADS=serialized"}, 0, "multiple: false")
}

func TestMistakeOnOneRankEndsTheJob(t *testing.T) {
	mpirun.Each(t, func(t *testing.T, l mpirun.Launcher) {
		t.Parallel() // rank 1 mostly sleeps
		on := func(rank int, setting string) *exec.Cmd {
			return l.Command(t, hangLimit, 2, mpirun.OnRank(rank, setting, self(t))...)
		}
		wantPromptEnd(t, on(1, "HALOGO_GPU=GPU-dead"), "auto", simulated(t), `rank 1: HALOGO_GPU asks for the GPU "GPU-dead"`)
		wantPromptEnd(t, on(0, "HALOGO_GPU=first"), "embedsOrExits", simulated(t), `rank 0: HALOGO_GPU asks for the GPU "first"`)
		wantPromptEnd(t, on(0, "HALOGO_MPI_TRANSPORT=direct"), "auto", simulated(t), "rank 0: HALOGO_MPI_TRANSPORT asks")
	})
}

func TestDeathBeyondRecoverEndsTheJobAndNamesTheRank(t *testing.T) {
	label := regexp.MustCompile(`goroutine \d+ \[running.*rank"?: "?1\b`)
	mpirun.Each(t, func(t *testing.T, l mpirun.Launcher) {
		wantPromptEnd(t, l.Command(t, hangLimit, 2, self(t)), "logsFatal", nil, "rank 1: the disk is full")
		for program, text := range map[string]string{
			"goroutinePanics": "panic: the index is off",
			"runtimeFails":    "fatal error: sync: unlock of unlocked mutex",
		} {
			out := wantPromptEnd(t, l.Command(t, hangLimit, 2, self(t)), program, nil, text)
			if version.Compare(runtime.Version(), "go1.26") >= 0 && !label.MatchString(out) {
				t.Errorf("no traceback names rank 1:\n%s", out)
			}
		}
	})
}

func TestDeathThatTheLauncherOverlooksEndsTheJob(t *testing.T) {
	mpirun.Each(t, func(t *testing.T, l mpirun.Launcher) {
		t.Parallel()
		wantPromptEnd(t, l.Command(t, hangLimit, 2, self(t)), "leavesAChild", nil, "rank 1: the disk is full")
		lacking := mpirun.OnRank(1, libmpi.Env+"=/nowhere/libmpi.so", self(t))
		wantPromptEnd(t, l.Command(t, hangLimit, 2, lacking...), "cpu", nil, "/nowhere/libmpi.so")
	})
}

// MPICH 5's launcher fails 4 jobs in 10 whose ranks skip libc's exit.
func TestCleanJobsExitZeroEveryTimeUnderMPICH5(t *testing.T) {
	mpirun.Each(t, func(t *testing.T, l mpirun.Launcher) {
		runs := 1
		if strings.HasPrefix(l.Name, "mpich5") {
			runs = testenv.Extent(25, 3)
		}
		for range runs {
			want(t, l.Command(t, hangLimit, 2, self(t)), "cpu", nil, 0, "rank 0 has the CPU", "rank 1 has the CPU")
		}
	})
}
