// Package launch reads what an MPI launcher tells a process before MPI starts,
// and helps a rank that fails without MPI to be noticed.
package launch

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// Family is an MPI ABI.
type Family string

// The families.
const (
	OpenMPI Family = "Open MPI"
	MPICH   Family = "MPICH"
)

// Launcher describes how the process was started.
type Launcher struct {
	Present   bool   // an MPI launcher, or a Slurm step of several tasks, started it
	Family    Family // empty if the variables do not tell
	Size      int    // the number of ranks; 0 if unknown
	SizeFrom  string // the variable that gave Size
	Rank      int    // in the world; 0 if no variable gives it
	LocalRank int    // among the ranks of this node; the world rank if no variable gives it
}

// SlurmTasks is the variable that holds the size of an srun step. SLURM_PROCID
// proves nothing, as a plain batch script has it too.
const SlurmTasks = "SLURM_STEP_NUM_TASKS"

// Each list has the launchers that run inside a scheduler's job before the scheduler.
var (
	sizeVars  = []string{"OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE"}
	rankVars  = []string{"OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID", "FLUX_TASK_RANK", "PALS_RANKID", "ALPS_APP_PE"}
	localVars = []string{"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PMI_LOCAL_RANK", "PALS_LOCAL_RANKID", "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID", "LOCAL_RANK"}
)

// first returns the first of the variables that holds a count, and its name.
func first(names ...string) (int, string) {
	for _, name := range names {
		if n, err := strconv.Atoi(os.Getenv(name)); err == nil && n >= 0 {
			return n, name
		}
	}
	return 0, ""
}

// Detect reads the environment.
func Detect() Launcher {
	var l Launcher
	rank, rankFrom := first(rankVars...)
	local, localFrom := first(localVars...)
	l.Rank, _ = first(append(slices.Clone(rankVars), "SLURM_PROCID")...)
	if l.LocalRank = local; localFrom == "" {
		l.LocalRank = rank
	}
	switch localFrom {
	case "OMPI_COMM_WORLD_LOCAL_RANK":
		l.Family = OpenMPI
	case "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID":
		l.Family = MPICH
	}
	if l.Size, l.SizeFrom = first(sizeVars...); l.SizeFrom == "" && l.Family == "" {
		l.Size, l.SizeFrom = first(SlurmTasks)
	}
	l.Present = rankFrom != "" || l.Size > 1
	return l
}

// LibraryDirs returns the folders beside the launcher, which hold the one
// library sure to match it. A system folder is left to the loader, so that
// LD_LIBRARY_PATH keeps its say.
func (l Launcher) LibraryDirs() []string {
	prefix := l.prefix()
	if !filepath.IsAbs(prefix) || l.FromSystem() {
		return nil
	}
	dirs := []string{filepath.Join(prefix, "lib")}
	for _, other := range []string{"lib64", "lib/release"} { // the latter is Intel MPI's
		if _, err := os.Stat(filepath.Join(prefix, other)); err == nil {
			dirs = append(dirs, filepath.Join(prefix, other))
		}
	}
	return dirs
}

// FromSystem reports whether the launcher is the distribution's, whose library the loader finds by itself.
func (l Launcher) FromSystem() bool {
	prefix := l.prefix()
	return prefix == "/usr" || prefix == "/"
}

func (l Launcher) prefix() string {
	program, _ := exec.LookPath("mpirun")
	if l.Present {
		program = ancestor()
	}
	return filepath.Dir(filepath.Dir(program))
}

var (
	launcherName = regexp.MustCompile(`^(mpirun|mpiexec|mpispawn|orte|prte|hydra_|pmi_proxy)`)
	parentLine   = regexp.MustCompile(`(?m)^PPid:\s*([1-9]\d*)$`)
)

// ancestor returns the path of the launcher above this process, or "". A shell,
// a profiler or `go run` may lie between, whose folders say nothing about MPI.
func ancestor() string {
	for pid := "self"; ; {
		status, _ := os.ReadFile("/proc/" + pid + "/status")
		parent := parentLine.FindSubmatch(status)
		if parent == nil {
			return ""
		}
		pid = string(parent[1])
		if program, _ := os.Readlink("/proc/" + pid + "/exe"); launcherName.MatchString(filepath.Base(program)) {
			return program
		}
	}
}

// AskedTransport returns the transport that the job of an *mpi.Comm was started with, and what asked for it.
// Package mpi sets it.
var AskedTransport func(comm any) (transport, origin string)
