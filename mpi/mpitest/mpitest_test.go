package mpitest_test

import (
	"log"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// observe runs body as the test of another process, and checks its verdict and that it prints the texts.
func observe(t *testing.T, verdict string, body func(), texts ...string) (out string) {
	t.Helper()
	if testenv.IsChild(t) {
		body()
		return ""
	}
	mpirun.All(t)
	t.Parallel()
	bytes, err := testenv.Child(t).CombinedOutput()
	out = string(bytes)
	if (err != nil) != (verdict == "FAIL") {
		t.Errorf("the test ended with %v, want %s:\n%s", err, verdict, out)
	}
	for _, text := range append(texts, "--- "+verdict+": "+t.Name()) {
		if !strings.Contains(out, text) {
			t.Errorf("%q is missing from:\n%s", text, out)
		}
	}
	return out
}

func waitForEver(t *testing.T, world *mpi.Comm) {
	_, err := mpi.Recv(world, []int{0}, mpi.AnySource, 0)
	t.Fatalf("a receive without a send ended: %v", err)
}

// wantPromptFailure has rank 1 misbehave while rank 0 waits for it.
func wantPromptFailure(t *testing.T, misbehave func(*testing.T, *mpi.Comm), texts ...string) {
	t.Helper()
	options := []mpitest.Option{mpitest.Timeout(time.Minute)}
	if !testing.Short() {
		options = append(options, mpitest.EveryLibrary())
	}
	out := observe(t, "FAIL", func() {
		mpitest.Run(t, 2, func(t *testing.T, world *mpi.Comm) {
			if world.Rank() == 0 {
				waitForEver(t, world)
			}
			misbehave(t, world)
		}, options...)
	}, texts...)
	if strings.Contains(out, "no end within") {
		t.Errorf("only the time limit ended the job:\n%s", out)
	}
}

func TestFailedRankEndsTheOthers(t *testing.T) {
	wantPromptFailure(t, func(t *testing.T, _ *mpi.Comm) { t.Fatal("the sum is off") }, "the sum is off", "rank 1 failed")
}

func TestFailedRankThatThenBlocksEndsTheOthers(t *testing.T) {
	wantPromptFailure(t, func(t *testing.T, world *mpi.Comm) {
		t.Run("first", func(t *testing.T) { t.Fatal("the sum is off") })
		waitForEver(t, world)
	}, "the sum is off", "rank 1 failed")
}

func TestPanicKeepsItsText(t *testing.T) {
	wantPromptFailure(t, func(*testing.T, *mpi.Comm) { panic("the index is off") }, "panic: the index is off")
}

func TestPanicInASubtestKeepsItsText(t *testing.T) {
	wantPromptFailure(t, func(t *testing.T, _ *mpi.Comm) {
		t.Run("first", func(*testing.T) { panic("the index is off") })
	}, "panic: the index is off")
}

func TestFatalLogNamesItsRank(t *testing.T) {
	wantPromptFailure(t, func(*testing.T, *mpi.Comm) {
		log.SetFlags(0)
		log.Fatal("the disk is full")
	}, "rank 1: the disk is full")
}

func TestHangShowsWhereTheRanksAre(t *testing.T) {
	observe(t, "FAIL", func() { mpitest.Run(t, 2, waitForEver, mpitest.Timeout(2*time.Second)) },
		"no end within 2s", "test timed out after 2s", "mpitest_test.")
}

func TestRankThatExitsEarlyIsNoPass(t *testing.T) {
	observe(t, "FAIL", func() {
		mpitest.Run(t, 2, func(_ *testing.T, world *mpi.Comm) { world.Abort(0) })
	})
}

func TestSkipIsNoPass(t *testing.T) {
	observe(t, "SKIP", func() {
		mpitest.Run(t, 2, func(t *testing.T, _ *mpi.Comm) { t.Skip("no such hardware") })
	}, "no such hardware")
}

func TestNoRanksIsRefused(t *testing.T) {
	observe(t, "FAIL", func() { mpitest.Run(t, 0, waitForEver) }, "must be positive")
}

func TestNilOptionIsRefused(t *testing.T) {
	observe(t, "FAIL", func() { mpitest.Run(t, 1, waitForEver, nil) }, "an option is nil")
}

func TestNilFunctionIsRefused(t *testing.T) {
	observe(t, "FAIL", func() { mpitest.Run(t, 1, nil) }, "the function is nil")
}

func TestEachCallRunsItsOwnFunction(t *testing.T) {
	t.Chdir(t.TempDir()) // where a relative path no longer finds the test binary
	for i, ranks := range []int{2, 2, 1} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			if second := strings.HasSuffix(t.Name(), "#01"); world.Size() != ranks || second != (i == 1) {
				t.Errorf("call %d runs as %s on %d ranks", i, t.Name(), world.Size())
			}
		})
	}
}

func TestSimulatorRunsBothTransports(t *testing.T) {
	texts := []string{"on standard", "on cuda-aware"}
	if !cudatest.Device(t).Properties().Simulated {
		texts = []string{"fails on "}
	}
	observe(t, "FAIL", func() {
		mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
			transport, _ := world.Transport()
			t.Error("fails on", transport)
		}, mpitest.WithGPU())
	}, texts...)
}

func TestStagedOnlyRunsOneJob(t *testing.T) {
	out := observe(t, "FAIL", func() {
		fail := func(t *testing.T, _ *mpi.Comm) { t.Error("a job ran") }
		mpitest.Run(t, 1, fail, mpitest.WithGPU(), mpitest.StagedOnly())
	})
	if !testenv.IsChild(t) && (strings.Count(out, "a job ran") != 1 || strings.Contains(out, "_direct")) {
		t.Errorf("want one job, and not the direct one:\n%s", out)
	}
}
