// Package mpirun starts MPI jobs for tests, on shared memory and loopback alone.
package mpirun

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testenv"
)

// Env names the variable that replaces the search: a launcher's command line, without the rank count.
const Env = "HALOGO_TEST_MPIRUN"

// Launcher is an mpirun with its flags.
type Launcher struct {
	Name    string
	command []string
}

var find = sync.OnceValue(func() []Launcher {
	if line := strings.Fields(os.Getenv(Env)); len(line) > 0 {
		return []Launcher{{"mpirun", line}}
	}
	var found []Launcher
	for _, program := range []string{"mpirun.openmpi", "mpirun.mpich", "mpirun"} {
		l := identify(program)
		if l.Name != "" && !slices.ContainsFunc(found, func(o Launcher) bool { return o.Name == l.Name }) {
			found = append(found, l)
		}
	}
	return found
})

func identify(program string) Launcher {
	out, _ := exec.Command(program, "--version").Output()
	switch version := string(out); {
	case strings.Contains(version, "Open MPI") || strings.Contains(version, "OpenRTE"):
		// Open MPI 5 knows its shared-memory transport by the old name too.
		return Launcher{"openmpi", strings.Fields(program + " --allow-run-as-root --oversubscribe --bind-to none" +
			" --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0")}
	case strings.Contains(version, "HYDRA"):
		return Launcher{"mpich", strings.Fields(program + " -launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm")}
	}
	return Launcher{}
}

// All returns a launcher for each MPI family installed, and skips the test if there is none.
func All(t testing.TB) []Launcher {
	t.Helper()
	if len(find()) == 0 {
		testenv.Missing(t, testenv.MPI, "no mpirun of Open MPI or MPICH is on the PATH")
	}
	return find()
}

// Command returns a job that is ended after the limit, or with the test.
func (l Launcher) Command(t testing.TB, limit time.Duration, ranks int, program ...string) *exec.Cmd {
	t.Helper()
	// Open MPI jobs that start together race to create a shared folder, and its sockets need a short path.
	dir, err := os.MkdirTemp("", "mpi")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(func() {
		cancel()
		_ = os.RemoveAll(dir)
	})
	cmd := exec.CommandContext(ctx, l.command[0], slices.Concat(l.command[1:], []string{"-n", strconv.Itoa(ranks)}, program)...)
	cmd.Env = append(os.Environ(), "OMPI_MCA_orte_tmpdir_base="+dir)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // the launcher then ends its ranks
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// OnRank returns a command line that runs the program, with the setting, NAME=value, on one rank alone.
func OnRank(rank int, setting, program string) []string {
	const script = `if [ "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$PMIX_RANK}}" = "$1" ]; then export "$2"; fi; exec "$0"`
	return []string{"sh", "-c", script, program, strconv.Itoa(rank), setting}
}
