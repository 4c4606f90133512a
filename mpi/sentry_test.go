package mpi_test

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/halogo/halogo/internal/testing/mpirun"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// shortStall is the time after which the ranks of these tests say that they wait.
// A fault is found after three times that, and a circle of waits after five.
const shortStall = 100 * time.Millisecond

func TestHopelessWaitsEndAndSlowRanksDoNot(t *testing.T) {
	t.Cleanup(mpi.Hurry(shortStall))
	libraries := testenv.Extent([]mpitest.Option{mpitest.EveryLibrary()}, nil)
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		waitsInACircleEnd(t, world)
		locksInACircleEnd(t, world)
		slowRanksAreWaitedFor(t, world)
		callOnAClosedCommunicatorEnds(t, world, must(world.Dup()))
		callOnAClosedCommunicatorEnds(t, world, must(world.Between(mpi.Group{0, 1}, mpi.Group{2})))
		waitsForAReturnedRankEnd(t, world)
	}, libraries...)
}

func waitsInACircleEnd(t *testing.T, world *mpi.Comm) {
	_, stop := signal.NotifyContext(t.Context(), syscall.SIGUSR2) // whose goroutine can end no wait
	defer stop()
	left, right := ring(world)
	c := private(t, world)
	err := errOf(mpi.Recv(c, []int{0}, left, 0))
	wantIs(t, err, mpi.ErrMismatch)
	wantText(t, err, "rank 0, like [1 2], waits in mpi.Recv (sentry_test.go:")
	wantIs(t, c.Barrier(), mpi.ErrMismatch)

	a, b := private(t, world), private(t, world)
	switch world.Rank() {
	case 0:
		err = a.Barrier()
	case 1:
		err = mpi.Send(b, ramp(0, large), right, 0)
	case 2: // in a goroutine, for which the first one waits
		var wg sync.WaitGroup
		wg.Add(1)
		go func() {
			defer wg.Done()
			err = errOf(mpi.Probe[int](b, mpi.AnySource, 1))
		}()
		wg.Wait()
	}
	for _, text := range []string{"0 waits in mpi.Comm.Barrier", "1 waits in mpi.Send", "2 waits in mpi.Probe"} {
		wantText(t, err, text)
	}
}

func slowRanksAreWaitedFor(t *testing.T, world *mpi.Comm) {
	const slow = 6 * shortStall
	if world.Rank() == 1 {
		time.Sleep(slow)
	}
	check(t, world.Barrier())

	// Every rank waits for the one before it, and only a goroutine that waits for a timer can end that.
	left, right := ring(world)
	sent := make(chan error, 1)
	if world.Rank() == 2 {
		go func() {
			<-time.After(slow)
			sent <- mpi.Send(world, []int{1}, right, 0)
		}()
	}
	must(mpi.Recv(world, []int{0}, left, 0))
	if world.Rank() != 2 {
		sent <- mpi.Send(world, []int{1}, right, 0)
	}
	check(t, <-sent)

	// No goroutine shows that this receive will be given up. Meanwhile rank 1 waits for its one neighbour, and not for
	// rank 2, which starts the same call only when rank 1 has ended it.
	sources, dests := [][]int{nil, {0}, nil}[world.Rank()], [][]int{{1}, nil, nil}[world.Rank()]
	pair := must(world.Graph(sources, dests))
	ones := []int{1}
	passing := must(mpi.NeighbourAlltoallvInit(pair, []int{0}, ones[:len(sources)], ones, ones[:len(dests)]))
	if world.Rank() == 0 {
		r := must(mpi.Irecv(world, []int{0}, 1, 0))
		time.AfterFunc(2*slow, func() { sent <- r.Cancel() })
		check(t, errors.Join(errOf(r.Wait()), <-sent))
	}
	if world.Rank() == 2 {
		must(mpi.Recv(world, []int{0}, 1, 0))
	}
	check(t, ended(passing, passing.Start()))
	if world.Rank() == 1 {
		check(t, mpi.Send(world, ones, 2, 0))
	}
	check(t, errors.Join(world.Barrier(), passing.Close(), pair.Close()))
}

func callOnAClosedCommunicatorEnds(t *testing.T, world, c *mpi.Comm) {
	if world.Rank() == 1 {
		check(t, errors.Join(c.Close(), world.Barrier())) // it does not wait for the others, who come after the barrier
		return
	}
	check(t, world.Barrier())
	wantText(t, c.Barrier(), "rank 1 is in mpi.Comm.Close")
	wantIs(t, errOf(mpi.Recv(c, []int{0}, 0, 0)), mpi.ErrMismatch)
}

func waitsForAReturnedRankEnd(t *testing.T, world *mpi.Comm) {
	a, b, c := must(world.Dup()), must(world.Dup()), must(world.Dup())
	circle := must(world.Cart([]int{world.Size()}, []bool{true}))
	ones := []int{1, 1}
	halo := must(mpi.NeighbourAlltoallvInit(circle.Comm, []int{0, 0}, ones, ones, ones))
	d, e, w := must(world.Dup()), must(world.Dup()), must(mpi.NewWindow(world, []int{7}))
	unposted, unstarted := must(mpi.NewWindow(world, ones)), must(mpi.NewWindow(world, []int{7}))
	rollCall, inter := must(world.Dup()), must(world.Between(mpi.Group{2, 0}, mpi.Group{1}))
	late, birth, err := world.Idup() // for which only rank 1 waits
	check(t, err)
	if world.Rank() == 2 {
		check(t, w.Lock(0))
	}
	check(t, world.Barrier())
	if world.Rank() != 1 {
		return
	}
	listening := must(mpi.Irecv(c, []int{0}, 0, 0))
	heard := make(chan error)
	go func() { heard <- errOf(listening.Wait()) }()
	busy := make(chan struct{})
	go func() { <-busy }() // so that this rank cannot be shown to be at a standstill

	wantText(t, errOf(mpi.Recv(a, []int{0}, 2, 0)), "rank 2 has returned")
	wantText(t, mpi.Bcast(b, []int{0}, 1), "waits in mpi.Bcast")
	wantText(t, ended(mpi.IneighbourAllgather(circle.Comm, []int{0, 0}, []int{0})), "has returned")
	wantText(t, ended(halo, halo.Start()), "has returned")
	wantText(t, ended(mpi.Issend(d, []int{}, 0, 0)), "rank 0 has returned")
	wantText(t, errOf(rollCall.CreateGroup(mpi.Group{1, 2})), "rank 2 has returned")
	wantText(t, errOf(mpi.Recv(inter, []int{0}, 0, 0)), "rank 2 has returned")
	wantIs(t, inter.Barrier(), mpi.ErrMismatch)
	must(birth.Wait())
	wantText(t, late.Barrier(), "has returned")
	_, _, err = mpi.Mprobe[int](e, 2, 0)
	wantText(t, err, "waits in mpi.Mprobe")
	check(t, errors.Join(w.Lock(2), mpi.Put(w, []int{1}, 2, 0), w.Unlock(2))) // a rank that has returned still serves
	wantText(t, w.Lock(0), "rank 2 has returned")
	wantText(t, unposted.Start(0), "rank 0 has returned")
	wantText(t, errors.Join(unstarted.Post(2), unstarted.Wait()), "rank 2 has returned")
	// A receive that may yet be cancelled is no fault.
	check(t, errors.Join(listening.Cancel(), <-heard))
	close(busy)
}

func TestIgnoredFaultFailsTheJob(t *testing.T) {
	mpirun.Each(t, func(t *testing.T, l mpirun.Launcher) {
		// The shell hides each rank's code from the launcher, which would kill the other rank.
		cmd := l.Command(t, hangLimit, 2, "sh", "-c", `"$0"; echo "exit code $?"`, must(os.Executable()))
		o := finish(t, cmd, "firstGoesOn", nil)
		o.want(t, 0, "rank 0 waits in mpi.Recv (programs_test.go:", "rank 1 has returned")
		if strings.Count(o.out, "exit code 1\n") != 2 || strings.Contains(o.out, "WARN") {
			t.Errorf("want exit code 1 twice, and no warning of the message that the fault left:\n%s", o.out)
		}
	})
}

func TestFailureOutranksTheMismatchThatItCauses(t *testing.T) {
	job(t, mpirun.All(t)[0], "lastFailsAndCloses").want(t, 7, "rank 1: the disk is full")
}

func TestWaitOfASingleRankForItselfEnds(t *testing.T) {
	o := alone(t, "waitsForItself")
	o.want(t, 1, "rank 0 waits in mpi.Recv")
}
