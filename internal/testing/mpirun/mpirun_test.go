package mpirun

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestLauncherIsKnownByItsVersion(t *testing.T) {
	for version, want := range map[string]string{
		"mpirun (Open MPI) 5.0.8": "openmpi", "orterun (OpenRTE) 4.1.4": "openmpi", "HYDRA build details:": "mpich", "another": "",
	} {
		program := filepath.Join(t.TempDir(), "mpirun")
		if err := os.WriteFile(program, []byte("#!/bin/sh\necho '"+version+"'\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := identify(program); got.Name != want || want != "" && !slices.Contains(got.command, "lo") {
			t.Errorf("%q gives %v, want %q on loopback", version, got, want)
		}
	}
}

func TestVariableReplacesTheSearch(t *testing.T) {
	if !testenv.Isolated(t, Env+"=echo  --flag") {
		return
	}
	all := All(t)
	out, err := all[0].Command(t, time.Minute, 3, "program", "argument").Output()
	if got := strings.TrimSpace(string(out)); len(all) != 1 || err != nil || got != "--flag -n 3 program argument" {
		t.Errorf("%v ran %q: %v", all, got, err)
	}
}

func TestRequiredLibraryIsNeverSilentlyAbsent(t *testing.T) {
	launchers := All(t)
	if testenv.IsChild(t) {
		return
	}
	if testenv.Required(testenv.Headers) && testenv.Required(needMPICH5) && os.Getenv(Env) == "" { // as in CI
		var names []string
		for _, l := range launchers {
			names = append(names, l.Name)
		}
		if want := []string{"openmpi", "mpich", "mpich5", "mpich5_abi"}; !slices.Equal(names, want) {
			t.Errorf("got %v, want %v", names, want)
		}
	}
	out, err := testenv.Child(t, Env+"=", "HALOGO_TEST_TOOLS="+t.TempDir(), "HALOGO_TEST_REQUIRE=mpi,mpich5").CombinedOutput()
	if err == nil || !strings.Contains(string(out), " is required here") {
		t.Errorf("without MPICH 5: %v\n%s", err, out)
	}
}

func TestLimitEndsTheRanks(t *testing.T) {
	for _, l := range All(t) {
		t.Run(l.Name, func(t *testing.T) {
			t.Parallel()
			cmd, start := l.Command(t, time.Second, 2, "sleep", "50"), time.Now()
			out, _ := cmd.CombinedOutput() // a surviving rank or launcher would hold this up for the WaitDelay
			if took := time.Since(start); took < time.Second/2 || took >= cmd.WaitDelay {
				t.Errorf("the job ended after %v:\n%s", took, out)
			}
		})
	}
}

func TestOpenMPI5IsAskedForRawOutput(t *testing.T) {
	for version, want := range map[string]bool{"mpirun (Open MPI) 5.0.8": true, "mpirun (Open MPI) 4.1.6": false} {
		program := filepath.Join(t.TempDir(), "mpirun")
		if err := os.WriteFile(program, []byte("#!/bin/sh\necho '"+version+"'\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if got := slices.Contains(withRawOutput([]string{program, "--flag"}), ":raw"); got != want {
			t.Errorf("%q gets raw output: %v", version, got)
		}
	}
}

// Open MPI's warnings, such as that of ob1's smcuda, end with a NUL after their last line.
func TestWarningLeavesStandardOutputAlone(t *testing.T) {
	for _, l := range All(t) {
		out, err := l.Command(t, time.Minute, 1, "sh", "-c", `printf 'warning\n\0' >&2; sleep 0.1; echo result`).Output()
		if string(out) != "result\n" || err != nil {
			t.Errorf("%s printed %q: %v", l.Name, out, err)
		}
	}
}
