package mpi_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/mpi"
)

func TestSendWaitsForKernel(t *testing.T) {
	everywhere(t, func(t *testing.T, c *mpi.Comm) {
		left, _ := ring(c)
		s := cudatest.Stream(t)
		x, in := alloc[float64](t, s, large), make([]float64, large)
		for round := 1; round <= 4; round++ { // in the first, a driver may wait of its own accord as it allocates
			check(t, slowRamp(s, x, 100*round+c.Rank()))
			must(pass(t, c, in, x))
			wantEqual(t, in, ramp(100*round+left, large))
		}
	})
}

func slowTwice(s *cuda.Stream, to, from *cuda.Buffer[float64]) error {
	return errors.Join(stall(s), kernel(s, "twice").Launch(s, cuda.Over(to.Len()), cuda.Out(to), cuda.In(from), to.Len()))
}

func doubled(values []float64) []float64 {
	for i := range values {
		values[i] *= 2
	}
	return values
}

func receiveSparesAQueuedReader(t *testing.T, c *mpi.Comm) {
	s := cudatest.Stream(t)
	x, y := alloc[float64](t, s, large), alloc[float64](t, s, large)
	for round := range 3 {
		check(t, x.Upload(s, ramp(round, large)))
		check(t, slowTwice(s, y, x))
		must(pass(t, c, x, ramp(1000, large)))
		wantEqual(t, download(cudatest.Stream(t), x), ramp(1000, large)) // which lets a staged copy run first
		wantEqual(t, download(s, y), doubled(ramp(round, large)))
	}
}

func kernelSeesWhatWasReceived(t *testing.T, c *mpi.Comm) {
	s := cudatest.Stream(t)
	var xs []*cuda.Buffer[float64]
	for i := range 4 { // the later ones reuse pinned memory whose copy may still be queued
		xs = append(xs, alloc[float64](t, s, large))
		check(t, slowRamp(s, xs[i], -large))
		must(pass(t, c, xs[i], ramp(i, large)))
	}
	y := alloc[float64](t, s, large)
	for i, x := range xs {
		check(t, kernel(s, "twice").Launch(s, cuda.Over(large), cuda.Out(y), cuda.In(x), large))
		wantEqual(t, download(s, y), doubled(ramp(i, large)))
	}
}

// hostWaits returns how often the host waited for the device during f.
func hostWaits(d *cuda.Device, f func()) int64 {
	before := d.Counters().HostWaits
	f()
	return d.Counters().HostWaits - before
}

func sendWaitsForThePackAlone(t *testing.T, c *mpi.Comm) {
	s := cudatest.Stream(t)
	d := s.Device()
	packed, interior := alloc[float64](t, s, small), alloc[float64](t, s, small)
	progress := must(cuda.AllocPinned[float64](d, small))
	in := make([]float64, small)
	must(pass(t, c, in, packed))

	// The first view waits for nothing, so it shows how far the stream has come at any later time.
	var seen []float64
	check(t, progress.Read(func(v []float64) { seen = v }))
	check(t, slowRamp(s, packed, 1))
	check(t, slowRamp(s, interior, 2))
	check(t, cuda.Copy(s, progress, interior))
	if n := hostWaits(d, func() { must(pass(t, c, in, packed)) }); n != 1 {
		t.Errorf("the send waited %d times, want once", n)
	}
	wantEqual(t, in, ramp(1, small))
	if d.Properties().Simulated && seen[0] != 0 { // on a GPU it would be a race
		t.Error("the send made later work run")
	}
	if n := hostWaits(d, func() { check(t, s.Sync()) }); n != 1 {
		t.Error("the send's wait covered later work")
	}
	wantEqual(t, seen, ramp(2, small))
	check(t, progress.Close())
}

func onlyStagingAndReductionsCopy(t *testing.T, c *mpi.Comm) {
	s := cudatest.Stream(t)
	in, out := alloc[float64](t, s, large), alloc[float64](t, s, small)
	wantCopied := func(call string, bytes int64, f func()) {
		before := s.Device().Counters()
		f()
		after := s.Device().Counters()
		if up, down := after.UploadBytes-before.UploadBytes, after.DownloadBytes-before.DownloadBytes; up != bytes || down != bytes {
			t.Errorf("%s copied %d bytes up and %d down, want %d each way", call, up, down, bytes)
		}
	}
	staged := int64(8 * small)
	if transport, _ := c.Transport(); transport == mpi.CUDAAware {
		staged = 0
	}
	wantCopied("an exchange", staged, func() { must(pass(t, c, in, out)) })
	wantCopied("a reduction", 8*small, func() { check(t, mpi.Allreduce(c, out, out, mpi.Sum)) })
}

func blockingCallsOnDirectMemoryDoNotAllocate(t *testing.T, c *mpi.Comm) {
	if transport, _ := c.Transport(); transport != mpi.CUDAAware || c.Size() != 2 {
		return
	}
	x, peer := alloc[float64](t, cudatest.Stream(t), small), 1-c.Rank()
	if allocations := testing.AllocsPerRun(20, func() {
		for turn := range 2 {
			if turn == c.Rank() {
				check(t, mpi.Send(c, x, peer, 0))
			} else {
				must(mpi.Recv(c, x, peer, 0))
			}
		}
	}); allocations != 0 {
		t.Errorf("a round trip allocates %v times", allocations)
	}
}

func pendingReceiveExcludesOverlaps(t *testing.T, world *mpi.Comm) {
	c, s := private(t, world), cudatest.Stream(t)
	left, right := ring(c)
	x, other := alloc[float64](t, s, 8), alloc[float64](t, s, 4)
	low, middle, high := must(x.Slice(0, 4)), must(x.Slice(3, 7)), must(x.Slice(4, 8))
	recv := must(mpi.Irecv(c, low, left, 0))
	for _, err := range []error{
		slowRamp(s, middle, 0), slowTwice(s, other, middle), x.Download(s, make([]float64, 8)), x.Close(),
		mpi.Send(c, middle, right, 1), errOf(mpi.Irecv(c, middle, left, 1)), mpi.Allreduce(c, middle, middle, mpi.Sum),
	} {
		wantIs(t, err, cuda.ErrBusy)
	}
	check(t, slowRamp(s, high, 10))
	check(t, mpi.Send(c, high, right, 0))
	must(recv.Wait())
	wantEqual(t, download(s, x), slices.Repeat(ramp(10, 4), 2))

	p := must(cuda.AllocPinned[float64](s.Device(), 4))
	recv = must(mpi.Irecv(c, p, left, 2))
	wantIs(t, p.Read(func([]float64) {}), cuda.ErrBusy)
	check(t, mpi.Send(c, high, right, 2))
	must(recv.Wait())
	check(t, p.Read(func([]float64) { wantIs(t, errOf(mpi.Irecv(c, p, left, 3)), cuda.ErrBusy) }))
	check(t, p.Close())
}

func pendingSendExcludesWritersAlone(t *testing.T, world *mpi.Comm) {
	c, s := private(t, world), cudatest.Stream(t)
	left, right := ring(c)
	x, y := alloc[float64](t, s, small), alloc[float64](t, s, small)
	check(t, slowRamp(s, x, 1))
	first, second := must(mpi.Isend(c, x, right, 0)), must(mpi.Isend(c, x, right, 0))
	check(t, slowTwice(s, y, x))
	wantIs(t, errOf(mpi.Irecv(c, x, left, 0)), cuda.ErrBusy)
	for _, send := range []*mpi.Request{first, second} {
		wantIs(t, slowRamp(s, x, 0), cuda.ErrBusy)
		in := make([]float64, small)
		must(mpi.Recv(c, in, left, 0))
		wantEqual(t, in, ramp(1, small))
		must(send.Wait())
	}
	check(t, slowRamp(s, x, 0))
	wantEqual(t, download(s, y), doubled(ramp(1, small)))
}

func goroutinesMayChangeThreads(t *testing.T, world *mpi.Comm) {
	const goroutines, n = 64, 2000
	c, d := private(t, world), cudatest.Device(t)
	left, right := ring(c)
	// onNewThread makes a call where no context can have been left current.
	onNewThread := func(f func() error) error {
		result := make(chan error)
		go func() {
			runtime.LockOSThread() // and so the thread ends with the goroutine
			result <- f()
		}()
		return <-result
	}
	exchange := func(tag int) error {
		var s *cuda.Stream
		var in, out *cuda.Buffer[float64]
		var recv, send *mpi.Request
		got := make([]float64, n)
		for _, step := range []func() error{
			func() (err error) { s, err = d.NewStream(); return },
			func() (err error) { in, err = cuda.Alloc[float64](s, n); return },
			func() (err error) { out, err = cuda.Alloc[float64](s, n); return },
			func() error { return slowRamp(s, out, 100*tag+c.Rank()) },
			func() (err error) { recv, err = mpi.Irecv(c, in, left, tag); return },
			func() (err error) { send, err = mpi.Isend(c, out, right, tag); return },
			func() error { return mpi.WaitAll(recv, send) },
			func() error { return in.Download(s, got) },
			func() error { return errors.Join(in.Close(), out.Close(), s.Close()) },
		} {
			runtime.Gosched()
			if err := onNewThread(step); err != nil {
				return err
			}
		}
		if !slices.Equal(got, ramp(100*tag+left, n)) {
			return fmt.Errorf("goroutine %d received %v...", tag, got[:4])
		}
		return nil
	}
	results := make(chan error, goroutines)
	for tag := range goroutines {
		go func() { results <- exchange(tag) }()
	}
	for range goroutines {
		check(t, <-results)
	}
}
