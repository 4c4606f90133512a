// Package mpirun starts MPI jobs for tests, on shared memory and loopback alone.
package mpirun

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/testenv"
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
		return []Launcher{{"mpirun", withRawOutput(line)}}
	}
	var found []Launcher
	for _, program := range []string{"mpirun.openmpi", "mpirun.mpich", "mpirun"} {
		l := identify(program)
		if l.Name != "" && !slices.ContainsFunc(found, func(o Launcher) bool { return o.Name == l.Name }) {
			found = append(found, l)
		}
	}
	return append(found, mpich5()...)
})

// needMPICH5 is met by conda-forge's MPICH 5, which `make test` installs into $HALOGO_TEST_TOOLS.
const needMPICH5 testenv.Need = "mpich5"

// mpich5 returns MPICH 5's launcher twice: with the library's own ABI, and with the standard one.
func mpich5() []Launcher {
	tools := os.Getenv("HALOGO_TEST_TOOLS")
	if tools == "" {
		return nil
	}
	prefix := filepath.Join(tools, "mpich-5")
	l := identify(filepath.Join(prefix, "bin", "mpirun"))
	if l.Name == "" {
		return nil
	}
	standard := []string{"-genv", "HALOGO_MPI_LIB", filepath.Join(prefix, "lib", "libmpi_abi.so")}
	return []Launcher{{"mpich5", l.command}, {"mpich5_abi", slices.Concat(l.command, standard)}}
}

func identify(program string) Launcher {
	launcher := func(name, flags string) Launcher {
		return Launcher{name, withRawOutput(append([]string{program}, strings.Fields(flags)...))}
	}
	out, _ := exec.Command(program, "--version").Output()
	switch version := string(out); {
	case strings.Contains(version, "Open MPI") || strings.Contains(version, "OpenRTE"):
		// Open MPI 5 knows its shared-memory transport by the old name too.
		return launcher("openmpi", "--allow-run-as-root --oversubscribe --bind-to none"+
			" --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0")
	case strings.Contains(version, "HYDRA"):
		// A build has UCX, libfabric or both, and either would take every network that it finds.
		return launcher("mpich", "-launcher fork -hosts 127.0.0.1 -iface lo -genv UCX_TLS self,sm"+
			" -genv FI_PROVIDER shm,tcp,sockets -genv FI_TCP_IFACE lo -genv FI_SOCKETS_IFACE lo")
	}
	return Launcher{}
}

// All returns a launcher for each MPI library and ABI installed, those on the PATH first, and skips the test if there is none.
func All(t testing.TB) []Launcher {
	t.Helper()
	if len(find()) == 0 {
		testenv.Missing(t, testenv.MPI, "no mpirun of Open MPI or MPICH is on the PATH")
	}
	isMPICH5 := func(l Launcher) bool { return l.Name == "mpich5" }
	if testenv.Required(needMPICH5) && os.Getenv(Env) == "" && !slices.ContainsFunc(find(), isMPICH5) {
		testenv.Missing(t, needMPICH5, "no working mpich-5/bin/mpirun is in $HALOGO_TEST_TOOLS; `make test` installs it")
	}
	return find()
}

// Each runs f as a subtest for each launcher, or under go test -short for the first and the last.
func Each(t *testing.T, f func(*testing.T, Launcher)) {
	t.Helper()
	all := All(t)
	for _, l := range testenv.Sample(all, max(1, len(all)-1)) {
		t.Run(l.Name, func(t *testing.T) { f(t, l) })
	}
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
	// The folder holds no plugin of hwloc. Those load X11, OpenCL and ICU into every rank, and look for displays.
	cmd.Env = append(os.Environ(), "OMPI_MCA_orte_tmpdir_base="+dir, "HWLOC_PLUGINS_PATH="+dir)
	cmd.Env = append(cmd.Env, sleepWhenIdle(t, ranks, dir)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // the launcher then ends its ranks
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// OnRank returns a command line that runs the program, with the setting, NAME=value, on one rank alone.
func OnRank(rank int, setting, program string) []string {
	const script = `if [ "${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$PMIX_RANK}}" = "$1" ]; then export "$2"; fi; exec "$0"`
	return []string{"sh", "-c", script, program, strconv.Itoa(rank), setting}
}

// withRawOutput keeps Open MPI 5 from holding back what follows a stream's last line. It would put
// the NUL that ends a warning on standard error before the rank's next output, on standard output too.
func withRawOutput(command []string) []string {
	version, _ := exec.Command(command[0], "--version").Output()
	_, release, found := strings.Cut(string(version), "(Open MPI) ")
	major, _, _ := strings.Cut(release, ".")
	if n, _ := strconv.Atoi(major); !found || n < 5 || slices.Contains(command, "--output") {
		return command
	}
	return slices.Insert(command, 1, "--output", ":raw")
}
