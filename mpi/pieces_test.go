package mpi_test

import (
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// Three ranks make trees and scans of more than one step.
func TestCollectivesInPieces(t *testing.T) {
	mpi.Shrink(t, 1<<30, tinyPiece)
	mpitest.Run(t, 3, collectivesInPieces, mpitest.WithGPU(), mpitest.StagedOnly())
}

func collectivesInPieces(t *testing.T, c *mpi.Comm) {
	everyCollectiveInEveryForm(t, c)
	manyCollectivesAreUnderWayAtOnce(t, c)
	matchGo(t, c, matrixProduct, anyMatrix, times) // whose elements do not fill a piece
	intercommunicators(t, c)
	onlyWhatPassesIsCopied(t, c)
	startWaitsForTheDevice(t, c)
	persistentCallGoesOnDuringOtherWaits(t, c)
}

func onlyWhatPassesIsCopied(t *testing.T, c *mpi.Comm) {
	const n, pieces = 5 * tinyPiece / 8, 5
	s, ranks := cudatest.Stream(t), int64(c.Size())
	x, y, all := alloc[float64](t, s, n), alloc[float64](t, s, n), alloc[float64](t, s, c.Size()*n)
	var staged, root int64
	if c.Pipelines() {
		staged = 1
	}
	if c.Rank() == 0 {
		root = 1
	}
	for _, want := range []struct {
		name     string
		down, up int64 // blocks
		call     func() error
	}{
		{"Bcast", staged * root, staged * (1 - root), func() error { return mpi.Bcast(c, x, 0) }},
		{"Ibcast", root, 1 - root, func() error { return ended(mpi.Ibcast(c, x, 0)) }},
		{"Allreduce", 1, 1, func() error { return mpi.Allreduce(c, y, x, mpi.Sum) }},
		{"Ireduce", 1, root, func() error { return ended(mpi.Ireduce(c, x, x, mpi.Sum, 0)) }},
		{"Allgather", staged, staged * ranks, func() error { return mpi.Allgather(c, all, x) }},
		{"Iscatter", staged * root * ranks, staged, func() error { return ended(mpi.Iscatter(c, x, all, 0)) }},
	} {
		before := s.Device().Counters()
		check(t, want.call())
		after := s.Device().Counters()
		down, up := after.Downloads-before.Downloads, after.Uploads-before.Uploads
		bytes := after.DownloadBytes - before.DownloadBytes
		if down != pieces*want.down || up != pieces*want.up || bytes != 8*n*want.down {
			t.Errorf("%s took %d downloads of %d bytes in all, and %d uploads", want.name, down, bytes, up)
		}
	}
}

// startWaitsForTheDevice also shows that a request holds all its pieces until the wait.
func startWaitsForTheDevice(t *testing.T, c *mpi.Comm) {
	s := cudatest.Stream(t)
	x := alloc[float64](t, s, medium)
	check(t, slowRamp(s, x, 0))
	if c.Rank() == 1 { // so that rank 0's start can do none of the work
		must(mpi.Recv(c, []int{0}, 0, 0))
	}
	r := must(mpi.Iallreduce(c, x, x, mpi.Max))
	if c.Rank() == 0 {
		if n := hostWaits(s.Device(), func() { check(t, s.Sync()) }); n != 0 {
			t.Error("the start left the kernel for another goroutine to wait for")
		}
		check(t, mpi.Send(c, []int{0}, 1, 0))
	}
	check(t, c.Barrier())
	wantIs(t, must(x.Slice(0, 1)).Zero(s), cuda.ErrBusy)
	must(r.Wait())
	wantEqual(t, download(s, x), ramp(0, medium))
}

// The call has several steps, and rank 0 waits for a message that follows its end elsewhere.
func persistentCallGoesOnDuringOtherWaits(t *testing.T, c *mpi.Comm) {
	x := ramp(c.Rank(), medium)
	r := must(mpi.AllreduceInit(c, x, x, firstOfTwo))
	check(t, r.Start())
	if c.Rank() == 0 {
		must(mpi.Recv(c, []int{0}, 1, 0))
	}
	must(r.Wait())
	if c.Rank() == 1 {
		check(t, mpi.Send(c, []int{0}, 0, 0))
	}
	wantEqual(t, x, ramp(0, medium))
	check(t, r.Close())
}
