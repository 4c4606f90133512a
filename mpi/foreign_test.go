package mpi_test

import (
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/internal/launch"
	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libmpi"
	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/mpi"
)

// The raw library stands for C code here.
func countInC(t *testing.T, lib *libmpi.MPI, comm uintptr) int {
	one := (*int32)(dl.Alloc(4))
	defer dl.Free(unsafe.Pointer(one))
	*one = 1
	check(t, lib.Check("C", lib.Allreduce(dl.Context{}, lib.InPlace, uintptr(unsafe.Pointer(one)), 1, lib.Types[reflect.Int32], lib.Sum, comm)))
	return int(*one)
}

func TestMPIThatCStartedIsAdoptedAndLeftRunning(t *testing.T) {
	const onRank = "HALOGO_TEST_ADOPT"
	cudatest.Device(t)
	for _, l := range mpirun.All(t) {
		t.Run(l.Name, func(t *testing.T) {
			if os.Getenv(onRank) == "" {
				cmd := l.Command(t, time.Minute, 2, must(os.Executable()), testenv.Only(t), "-test.v")
				cmd.Env = append(cmd.Env, onRank+"=1")
				if out, err := cmd.CombinedOutput(); err != nil || strings.Count(string(out), "C ends MPI") != 2 {
					t.Errorf("%v\n%s", err, out)
				}
				return
			}
			lib := must(libmpi.Load(launch.Detect()))
			var provided int32
			dl.KeepSignals(func() {
				check(t, lib.Check("C", lib.Init_thread(dl.Context{}, nil, nil, lib.ThreadMultiple, &provided)))
			})
			for range 2 {
				if !t.Run("session", func(t *testing.T) { adoptedSession(t, lib) }) || countInC(t, lib, lib.World) != 2 {
					dl.Exit(1)
				}
			}
			check(t, lib.Check("C", lib.Finalize(dl.Context{})))
			wantText(t, errOf(mpi.Init()), "cannot start twice")
			if !t.Failed() {
				t.Log("C ends MPI")
			}
			dl.Exit(0)
		})
	}
}

func adoptedSession(t *testing.T, lib *libmpi.MPI) {
	world := must(mpi.Init(mpi.WithDevice(cudatest.Device(t))))
	t.Cleanup(func() { check(t, mpi.Finalize()) })
	if transport, why := world.Transport(); transport != mpi.Standard || !strings.Contains(why, "started before") {
		t.Errorf("the transport is %s: %s", transport, why)
	}
	sendrecvPassesARing(t, world, onDevice)
	handle, free, err := world.Lend()
	check(t, err)
	alone, both := must(mpi.Adopt(lib.Self)), must(mpi.Adopt(handle))
	if n := countInC(t, lib, handle); n != 2 || alone.Size() != 1 {
		t.Errorf("C counts %d ranks, and its own communicator has %d", n, alone.Size())
	}
	// A receive goes on while C waits for its sender.
	left, right := ring(world)
	r := must(mpi.Irecv(world, make([]float64, large), left, 0))
	check(t, world.Barrier())
	if world.Rank() == 0 {
		check(t, mpi.Send(world, ramp(0, large), right, 0))
	}
	countInC(t, lib, handle)
	if world.Rank() != 0 {
		check(t, mpi.Send(world, ramp(0, large), right, 0))
	}
	check(t, errors.Join(errOf(r.Wait()), free()))
	sendrecvPassesARing(t, both, inSlice)
	check(t, errors.Join(alone.Close(), both.Close()))
}

func TestWorldWithoutALibraryHasNoHandles(t *testing.T) {
	_, _, err := solo(t).Lend()
	wantText(t, err, "mpirun")
	wantText(t, errOf(mpi.Adopt(1)), "mpirun")
}
