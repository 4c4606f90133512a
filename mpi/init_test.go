package mpi_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libmpi"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/sim"
	"github.com/halogo/halogo/internal/testing/standin"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/mpi"
)

// stubSource is a library of MPICH's ABI whose world has one rank, as a real one's has under a foreign launcher.
const stubSource = `
#include <stdlib.h>
#include <string.h>
int MPIR_Dup_fn;
int MPI_Get_library_version(char *text, int *n) { strcpy(text, "Stub Version:\t1.0\nmore"); return 0; }
int MPI_Error_string(int code, char *text, int *n) { strcpy(text, "the network\n is down"); return 0; }
int MPI_Initialized(int *flag) { *flag = getenv("STUB_STARTED") != 0; return 0; }
int MPI_Init_thread(int *argc, char ***argv, int wanted, int *provided) {
  *provided = getenv("STUB_LEVEL") ? atoi(getenv("STUB_LEVEL")) : wanted;
  return getenv("STUB_BROKEN") != 0;
}
int MPI_Comm_rank(int comm, int *rank) { *rank = 0; return 0; }
int MPI_Comm_size(int comm, int *size) { *size = 1; return 0; }
int MPI_Test(int *request, int *done, void *status) { *done = 1; return 0; }
#define IDLE(name) int MPI_##name(void) { return 0; }
IDLE(Finalize) IDLE(Abort) IDLE(Comm_set_errhandler) IDLE(Comm_dup) IDLE(Comm_free) IDLE(Cart_create)
IDLE(Finalized) IDLE(Query_thread) IDLE(Comm_split) IDLE(Comm_split_type) IDLE(Cart_sub) IDLE(Iprobe)
IDLE(Type_contiguous) IDLE(Type_create_struct) IDLE(Type_commit) IDLE(Type_free) IDLE(Cancel) IDLE(Request_free)
IDLE(Alltoall) IDLE(Gather) IDLE(Scatter) IDLE(Reduce) IDLE(Scan) IDLE(Iallreduce)
IDLE(Ibcast) IDLE(Iallgather) IDLE(Comm_idup)
IDLE(Isend) IDLE(Irecv) IDLE(Get_elements_x) IDLE(Bcast) IDLE(Allreduce) IDLE(Allgather)
`

// stub returns the setting that loads the stub.
func stub(t *testing.T) string {
	t.Helper()
	return "HALOGO_MPI_LIB=" + standin.Build(t, filepath.Join(t.TempDir(), "libstub.so"), stubSource)
}

func TestWrongLibraryNeverRunsAsJobsOfOne(t *testing.T) {
	library := stub(t)
	for _, c := range []struct {
		name, env string
		texts     []string
	}{
		{"OtherFamily", "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_LOCAL_RANK=0 OMPI_COMM_WORLD_SIZE=2",
			[]string{"Open MPI", "it is MPICH", "HALOGO_MPI_LIB"}},
		{"OtherSize", "PMI_RANK=0 PMI_SIZE=4", []string{"PMI_SIZE is 4 but Stub 1.0 (", "a world of 1", "use the mpirun that came with it"}},
		{"SrunStep", "SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2", []string{"SLURM_STEP_NUM_TASKS is 2", "srun --mpi=list"}},
		{"NoThreads", "PMI_RANK=0 STUB_LEVEL=1", []string{"below MPI_THREAD_SERIALIZED"}},
		{"FewerThreads", "PMI_RANK=0 STUB_LEVEL=2 HALOGO_MPI_THREADS=multiple", []string{"MPI_THREAD_MULTIPLE"}},
		{"UnknownLevel", "PMI_RANK=0 HALOGO_MPI_THREADS=many", []string{"use serialized or multiple"}},
		{"StartedWithoutThreads", "STUB_STARTED=1 " + strings.Replace(library, "HALOGO_MPI_LIB", "LD_PRELOAD", 1),
			[]string{"ask MPI_Init_thread for that level"}},
		{"FailsToStart", "PMI_RANK=0 STUB_BROKEN=1", []string{"MPI_Init_thread: the network is down"}},
		{"Absent", "PMI_RANK=0 HALOGO_MPI_LIB=/nonexistent/libmpi.so", []string{"/nonexistent/libmpi.so", "apt-get install"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			alone(t, "describe", slices.Concat([]string{library}, strings.Fields(c.env))...).want(t, 1, c.texts...)
		})
	}
	alone(t, "describe", library, "PMI_RANK=0", "PMI_SIZE=1").want(t, 0, "rank 0 of 1 is standard: this rank has no GPU")
}

func TestLibraryThatSaysItIsCUDAAwareIsStagedUntilItsUCXIs(t *testing.T) {
	if !testenv.Isolated(t, "UCX_TLS=") {
		return
	}
	build := func(name, source string) string { return standin.Build(t, filepath.Join(t.TempDir(), name), source) }
	t.Setenv(libmpi.Env, build("libstub.so", stubSource+"int MPIX_Query_cuda_support(void) { return 1; }"))
	lib := must(libmpi.Load(launch.Launcher{}))
	for _, c := range []struct {
		load string
		want mpi.Transport
	}{{"libucp.so.0", mpi.Standard}, {"libuct_cuda.so.0", mpi.CUDAAware}} {
		dl.Preload(build(c.load, "int module;"))
		if got, reason := mpi.DetectTransport(lib, false); got != c.want {
			t.Errorf("with %s the transport is %s: %s", c.load, got, reason)
		}
	}
}

func TestBatchScriptIsNoLaunch(t *testing.T) {
	alone(t, "describe", "SLURM_PROCID=0", "SLURM_LOCALID=0", "SLURM_NTASKS=8", "HALOGO_MPI_LIB=/nonexistent/libmpi.so").
		want(t, 0, "rank 0 of 1 is standard: no MPI launcher")
}

func TestRanksAgreeOnTheTransport(t *testing.T) {
	const direct = "HALOGO_MPI_TRANSPORT=cuda-aware"
	env := append(must(sim.Env()), programGPUEnv+"=1")
	l := mpirun.All(t)[0]
	job(t, l, "describe", append(env, direct)...).want(t, 0,
		"rank 0 of 2 is cuda-aware: HALOGO_MPI_TRANSPORT asks for it", "rank 1 of 2 is cuda-aware")
	unevenJob(t, l, "describe", direct, env...).want(t, 0,
		"rank 0 of 2 is standard: no library can reach a simulated device", "rank 1 of 2 is standard: rank 0 stages its device memory")
}
