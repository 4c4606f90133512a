package checkpoint

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/must"
	"github.com/halogo/halogo/internal/testing/testjob"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// raise returns once this process has caught the signal.
func raise(t *testing.T, i *Interrupt, s syscall.Signal) {
	t.Helper()
	must.OK(t, syscall.Kill(os.Getpid(), s))
	for len(i.caught) == 0 {
		time.Sleep(time.Millisecond)
	}
}

func TestInterruptStopsAllRanksAtOneStep(t *testing.T) {
	t.Run("alone", func(t *testing.T) { stopTogether(t, testjob.CPU(t).World) })
	mpitest.Run(t, 3, stopTogether)
}

func stopTogether(t *testing.T, world *mpi.Comm) {
	for at := range pollLag + 1 {
		want := []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGUSR1}[at%3]
		i := NewInterrupt()
		var got os.Signal
		step := 0
		for ; got == nil && step < 100; step++ {
			if step == 10+at && world.Rank() == at%world.Size() {
				raise(t, i, want)
			}
			got = must.Get(i.Poll(world))
		}
		ends := []int{step, -step}
		must.OK(t, mpi.Allreduce(world, ends, ends, mpi.Max))
		if delay := step - 10 - at; got != want || ends[0] != -ends[1] || delay < 1 || delay > 8 {
			t.Errorf("%v after step %d gave %v at steps %d to %d", want, 10+at, got, -ends[1], ends[0])
		}
		if must.Get(i.Poll(world)) != want || must.Get(i.Check(world)) != want {
			t.Error("the signal was forgotten")
		}
		must.OK(t, i.Close(), i.Close())
		must.Be(t, must.Err(i.Poll(world)), fs.ErrClosed)
	}

	// The last rank starts late. All would hang if Poll waited for it.
	i, last, side := NewInterrupt(syscall.SIGUSR2), world.Rank() == world.Size()-1, must.Get(world.Dup())
	if last {
		must.OK(t, side.Barrier())
	}
	for range 2*pollLag - 1 {
		if got := must.Get(i.Poll(world)); got != nil {
			t.Errorf("%v came from nowhere", got)
		}
	}
	if last {
		raise(t, i, syscall.SIGUSR2)
	} else {
		must.OK(t, side.Barrier())
	}
	if got := must.Get(i.Check(world)); got != syscall.SIGUSR2 {
		t.Errorf("Check found %v", got)
	}
	must.OK(t, i.Close(), side.Close())
}

func TestClosedInterruptLetsTheSignalKill(t *testing.T) {
	const asChild = "HALOGO_TEST_CLOSED_INTERRUPT"
	if os.Getenv(asChild) != "" {
		must.OK(t, NewInterrupt().Close(), syscall.Kill(os.Getpid(), syscall.SIGTERM))
		time.Sleep(time.Minute)
		return
	}
	child := exec.CommandContext(t.Context(), must.Get(os.Executable()), "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), asChild+"=1")
	must.Say(t, child.Run(), "signal: terminated")
}
