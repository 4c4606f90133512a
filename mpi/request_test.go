package mpi_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/mpi"
)

func sendrecvPassesARing(t *testing.T, c *mpi.Comm, where place) {
	const n = 20000 // too long to be sent eagerly
	left, right := ring(c)
	out, in := put(t, where, ramp(c.Rank(), n)), junk(t, where, n)
	if s := must(mpi.Sendrecv(c, out.buf, right, 3, in.buf, left, mpi.AnyTag)); s != (mpi.Status{Source: left, Tag: 3, Count: n}) {
		t.Errorf("the status is %+v", s)
	}
	wantEqual(t, in.values(), ramp(left, n))
	wantText(t, errOf(mpi.Sendrecv(c, in.buf, right, 3, head(in, 1), left, 3)), "overlap")
}

func persistentMessagesRepeat(t *testing.T, c *mpi.Comm) {
	const n = 500
	left, right := ring(c)
	s := cudatest.Stream(t)
	out, in := alloc[float64](t, s, n), alloc[float64](t, s, n)
	send, receive := must(mpi.SendInit(c, out, right, 1)), must(mpi.RecvInit(c, in, left, 1))
	check(t, mpi.WaitAll(send, receive)) // neither has started
	for round := range 3 {
		check(t, errors.Join(slowRamp(s, out, 10*round+c.Rank()), receive.Start(), send.Start()))
		wantText(t, receive.Start(), "under way")
		check(t, mpi.WaitAll(send, receive))
		wantEqual(t, download(s, in), ramp(10*round+left, n))
	}
	if allocations := testing.AllocsPerRun(20, func() {
		if receive.Start() != nil || send.Start() != nil || mpi.WaitAll(send, receive) != nil {
			panic("a round failed")
		}
	}); allocations != 0 {
		t.Errorf("a round allocates %v times", allocations)
	}
}

func probeTellsTheLength(t *testing.T, world *mpi.Comm, where place) {
	c := private(t, world)
	left, right := ring(c)
	if found, _, err := mpi.Iprobe[float64](c, mpi.AnySource, mpi.AnyTag); found || err != nil {
		t.Errorf("before any send: %v, %v", found, err)
	}
	check(t, c.Barrier())
	length := func(rank, tag int) int { return 300*tag + rank }
	var sends []*mpi.Request
	for _, tag := range []int{1, 2} {
		sends = append(sends, must(mpi.Isend(c, put(t, where, ramp(tag, length(c.Rank(), tag))).buf, right, tag)))
	}
	wantText(t, errOf(mpi.Probe[[1009]byte](c, left, 1)), "no whole number")
	for _, tag := range []int{2, mpi.AnyTag} {
		s := must(mpi.Probe[float64](c, mpi.AnySource, tag))
		if want := max(tag, 1); s != (mpi.Status{Source: left, Tag: want, Count: length(left, want)}) {
			t.Fatalf("the probe for tag %d found %+v", tag, s)
		}
		in := junk(t, where, s.Count)
		must(mpi.Recv(c, in.buf, s.Source, s.Tag))
		wantEqual(t, in.values(), ramp(s.Tag, s.Count))
	}
	check(t, mpi.WaitAll(sends...))
}

func cancelledReceiveLeavesItsBuffer(t *testing.T, world *mpi.Comm, where place) {
	c := private(t, world)
	left, right := ring(c)
	in := junk(t, where, 100)
	r := must(mpi.Irecv(c, in.buf, left, 0))
	wantIs(t, c.Close(), cuda.ErrBusy)
	refused := must(mpi.RecvInit(c, in.buf, left, 0))
	wantIs(t, refused.Start(), cuda.ErrBusy)
	wantIs(t, errOf(refused.Wait()), cuda.ErrBusy)
	check(t, r.Cancel())
	if s := must(r.Wait()); !s.Cancelled || s.Count != 0 {
		t.Errorf("the status is %+v", s)
	}
	wantEqual(t, in.values(), ramp(-100, 100))

	check(t, errors.Join(c.Barrier(), r.Start()))
	send := must(mpi.Isend(c, ramp(0, 100), right, 0))
	wantText(t, send.Cancel(), "only a receive")
	must(mpi.Sendrecv(c, []int{}, right, 1, []int{}, left, 1)) // so the first message has matched
	check(t, r.Cancel())
	if s := must(r.Wait()); s.Cancelled || s.Count != 100 {
		t.Errorf("too late to cancel, the status is %+v", s)
	}
	wantEqual(t, in.values(), ramp(0, 100))
	must(send.Wait())
}

func anyAndAllFollowArrival(t *testing.T, world *mpi.Comm) {
	c := private(t, world)
	left, right := ring(c)
	requests := []*mpi.Request{nil}
	for tag := 1; tag <= 3; tag++ {
		requests = append(requests, must(mpi.Irecv(c, []int{0}, left, tag)))
	}
	all := slices.Clone(requests)
	for _, tag := range []int{2, 3, 1} {
		if index, _, _ := mpi.TestAny(requests); index != -1 || must(mpi.TestAll(all...)) {
			t.Errorf("before tag %d is sent, request %d or all have ended", tag, index)
		}
		check(t, errors.Join(c.Barrier(), mpi.Send(c, []int{tag}, right, tag)))
		if index, s, err := mpi.WaitAny(requests); index != tag || s.Tag != tag || err != nil {
			t.Errorf("tag %d ended request %d with %+v, %v", tag, index, s, err)
		}
	}
	if index, _, _ := mpi.WaitAny(requests); index != -1 || !must(mpi.TestAll(all...)) {
		t.Errorf("at the end, WaitAny gives %d", index)
	}
}

func pooledMemoryArrivesIntact(t *testing.T, c *mpi.Comm) {
	const n = 1 << 20 // long enough for pieces
	left, right := ring(c)
	s := cudatest.Stream(t)
	out, in := must(cuda.Alloc[float64](s, n, cuda.Pooled)), must(cuda.Alloc[float64](s, n, cuda.Pooled))
	check(t, errors.Join(out.Upload(s, ramp(c.Rank(), n)), stall(s)))
	before := s.Device().Counters().DownloadBytes
	must(mpi.Sendrecv(c, out, right, 0, in, left, 0))
	if staged := s.Device().Counters().DownloadBytes - before; staged != 8*n {
		t.Errorf("%d bytes were staged", staged)
	}
	wantEqual(t, download(s, in), ramp(left, n))
	check(t, errors.Join(out.Close(), in.Close()))
}
