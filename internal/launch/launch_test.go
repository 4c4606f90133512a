package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/testing/testenv"
)

func TestInnermostLauncherIsDetected(t *testing.T) {
	const (
		batch = "SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NTASKS=8 "
		step  = "SLURM_PROCID=5 SLURM_LOCALID=1 SLURM_STEP_NUM_TASKS=8 "
		ompi  = "OMPI_COMM_WORLD_RANK=6 OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_SIZE=16 PMIX_RANK=6"
		hydra = "PMI_RANK=6 MPI_LOCALRANKID=2 PMI_SIZE=16"
	)
	for _, c := range []struct {
		name, env string
		want      Launcher
	}{
		{"Nothing", "", Launcher{}},
		{"Nonsense", "PMI_RANK=x PMI_SIZE=-4 LOCAL_RANK=-1", Launcher{}},
		{"BatchScript", batch, Launcher{}},
		{"StepOfOne", batch + "SLURM_STEP_NUM_TASKS=1", Launcher{false, "", 1, SlurmTasks, 0, 0}},
		{"StepWithoutPMI", step, Launcher{true, "", 8, SlurmTasks, 5, 1}},
		{"StepWithPMIx", step + "PMIX_RANK=5", Launcher{true, "", 8, SlurmTasks, 5, 1}},
		{"OpenMPI", ompi, Launcher{true, OpenMPI, 16, "OMPI_COMM_WORLD_SIZE", 6, 2}},
		{"OpenMPIInAStep", step + ompi, Launcher{true, OpenMPI, 16, "OMPI_COMM_WORLD_SIZE", 6, 2}},
		{"Hydra", hydra, Launcher{true, MPICH, 16, "PMI_SIZE", 6, 2}},
		{"HydraInAStep", step + hydra, Launcher{true, MPICH, 16, "PMI_SIZE", 6, 2}},
		{"HydraWithoutSizeInAStep", step + "PMI_ID=6 MPI_LOCALRANKID=2", Launcher{true, MPICH, 0, "", 6, 2}},
		{"MVAPICH", "MV2_COMM_WORLD_RANK=3 MV2_COMM_WORLD_LOCAL_RANK=1 MV2_COMM_WORLD_SIZE=4", Launcher{true, MPICH, 4, "MV2_COMM_WORLD_SIZE", 3, 1}},
		{"Flux", "FLUX_TASK_RANK=3 FLUX_TASK_LOCAL_ID=1 FLUX_JOB_SIZE=4", Launcher{true, "", 4, "FLUX_JOB_SIZE", 3, 1}},
		{"PALS", "PALS_RANKID=3 PALS_LOCAL_RANKID=1", Launcher{true, "", 0, "", 3, 1}},
		{"WorldRankAlone", "ALPS_APP_PE=3", Launcher{true, "", 0, "", 3, 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, name := range slices.Concat(sizeVars, rankVars, localVars, []string{SlurmTasks, "SLURM_PROCID"}) {
				t.Setenv(name, "")
			}
			for _, setting := range strings.Fields(c.env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv(name, value)
			}
			if got := Detect(); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

// install copies the shell to bin/name under a new prefix.
func install(t *testing.T, name string) (program, lib string) {
	t.Helper()
	prefix, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	program = filepath.Join(prefix, "bin", name)
	if out, err := exec.Command("install", "-D", "/bin/sh", program).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program, filepath.Join(prefix, "lib")
}

func TestLibraryIsSoughtBesideTheLauncherNotAWrapper(t *testing.T) {
	if testenv.IsChild(t) {
		fmt.Println("folders:", Launcher{Present: true}.LibraryDirs())
		return
	}
	launcher, lib := install(t, "prterun")
	wrapper, _ := install(t, "profiler")
	under := func(program string) []string { return []string{program, "-c", `"$@"; exit`, "-"} }
	for _, c := range []struct {
		parents []string
		want    string
	}{
		{under(launcher), lib},
		{slices.Concat(under(launcher), under(wrapper)), lib},
		{under(wrapper), ""},
	} {
		cmd := testenv.Child(t)
		cmd.Path, cmd.Args = c.parents[0], slices.Concat(c.parents, cmd.Args)
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "folders: ["+c.want+"]") {
			t.Errorf("under %q: want [%s], got %v\n%s", c.parents, c.want, err, out)
		}
	}
}

func TestWithoutALauncherThePathIsAsked(t *testing.T) {
	mpirun, lib := install(t, "mpirun")
	t.Setenv("PATH", filepath.Dir(mpirun))
	if got := (Launcher{}).LibraryDirs(); !slices.Equal(got, []string{lib}) {
		t.Errorf("got %q, want %s", got, lib)
	}
	if err := os.Remove(mpirun); err != nil {
		t.Fatal(err)
	}
	if got := (Launcher{}).LibraryDirs(); got != nil {
		t.Errorf("without mpirun, got %q", got)
	}
}
