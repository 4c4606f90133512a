package mpi_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// This is short, since ci/mutate runs it once for each wait that it takes out.
func TestViewsAndWindowsWait(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		viewsPassTheirElementsAlone(t, c, inPinned)
		synchronousSendAwaitsItsReceive(t, c, inSlice)
		locksExclude(t, c)
		epochsWaitForTheirRanks(t, c)
		windowFollowsKernels(t, c)
	}, mpitest.WithGPU(), mpitest.StagedOnly())
}

func putsAndGetsMeetAtFences(t *testing.T, c *mpi.Comm, where place) {
	left, right := ring(c)
	for i, n := range []int{0, small, large} {
		own, in := put(t, where, ramp(100*c.Rank(), 2*n+c.Rank())), junk(t, places[i], n)
		w := must(mpi.NewWindow(c, own.buf))
		wantEqual(t, []int{w.Len(right), w.Len(-1)}, []int{2*n + right, 0})
		check(t, w.Fence())
		check(t, mpi.Get(w, in.buf, left, n))
		check(t, mpi.Put(w, put(t, where, ramp(-c.Rank(), n)).buf, right, 0))
		check(t, w.Fence())
		wantEqual(t, in.values(), ramp(100*left+n, n))
		wantEqual(t, own.values(), append(ramp(-left, n), ramp(100*c.Rank()+n, n+c.Rank())...))

		check(t, w.Fence())
		both := put(t, where, ramp(7, n))
		check(t, errors.Join(mpi.GetAccumulate(w, both.buf, both.buf, right, 0, mpi.Replace), w.Flush()))
		wantEqual(t, both.values(), ramp(-c.Rank(), n))
		check(t, w.Close())
		wantEqual(t, own.values()[:n], ramp(7, n))
	}
}

func accumulate[T comparable](t *testing.T, c *mpi.Comm, where place, op mpi.Op, start, value T, f func(a, b T) T) {
	t.Helper()
	own := put(t, where, []T{start, start, start})
	w := must(mpi.NewWindow(c, own.buf))
	check(t, w.LockAll())
	want := start
	for rank := range c.Size() {
		check(t, mpi.Accumulate(w, []T{value, value}, rank, 1, op))
		want = f(want, value)
	}
	check(t, errors.Join(w.UnlockAll(), w.Close()))
	wantEqual(t, own.values(), []T{start, want, want})
}

func accumulationsMatchGo(t *testing.T, c *mpi.Comm, where place) {
	accumulate(t, c, where, mpi.Sum, 100, 90, func(a, b int8) int8 { return a + b })
	accumulate(t, c, where, mpi.Product, 1+2i, 3i, func(a, b complex128) complex128 { return a * b })
	accumulate(t, c, where, mpi.Max, 1, math.MaxUint32, func(a, b uint32) uint32 { return max(a, b) })
	accumulate(t, c, where, mpi.Min, [2]float32{1, 5}, [2]float32{3, 2}, func(_, _ [2]float32) [2]float32 {
		return [2]float32{1, 2}
	})
	accumulate(t, c, where, mpi.BitXor, 5, 6, func(a, b int) int { return a ^ b })
	accumulate(t, c, where, mpi.LogicalOr, false, true, func(a, b bool) bool { return a || b })
	accumulate(t, c, where, firstOfTwo, 1, 2, func(a, _ float64) float64 { return a })
}

func atomicsLoseNoUpdate(t *testing.T, c *mpi.Comm, where place) {
	const goroutines, each = 2, 5
	own := put(t, where, make([]int, 3))
	w := must(mpi.NewWindow(c, own.buf))
	check(t, w.LockShared(0))
	tickets := make([]int, goroutines*each)
	var wg sync.WaitGroup
	for mine := range slices.Chunk(tickets, each) {
		wg.Add(1)
		go func() {
			defer wg.Done()
			for i := range mine {
				mine[i] = must(mpi.FetchAndOp(w, 1, 0, 0, mpi.Sum))
			}
		}()
	}
	wg.Wait()
	for range 100 { // more than may be under way at once
		check(t, mpi.Accumulate(w, []int{1}, 0, 2, mpi.Sum))
	}
	before := must(mpi.CompareAndSwap(w, 0, c.Rank()+1, 0, 1))
	check(t, errors.Join(c.Barrier(), w.Unlock(0), w.Close())) // all ranks hold the shared lock at the barrier

	all, seen := make([]int, c.Size()*len(tickets)), make([]int, c.Size())
	check(t, errors.Join(mpi.Allgather(c, all, tickets), mpi.Allgather(c, seen, []int{before})))
	wantEqual(t, slices.Sorted(slices.Values(all)), tabulate(len(all), func(i int) int { return i }))
	winner := slices.Index(seen, 0) + 1
	seen[winner-1] = winner
	wantEqual(t, seen, slices.Repeat([]int{winner}, c.Size()))
	if c.Rank() == 0 {
		wantEqual(t, own.values(), []int{len(all), winner, 100 * c.Size()})
	}
}

func locksExclude(t *testing.T, c *mpi.Comm) {
	const rounds = 10
	own, seen := []int{0}, []int{0}
	w := must(mpi.NewWindow(c, own))
	for range rounds {
		check(t, errors.Join(w.Lock(0), mpi.Get(w, seen, 0, 0), w.Flush()))
		time.Sleep(100 * time.Microsecond) // for another rank to get in, if it can
		check(t, errors.Join(mpi.Put(w, []int{seen[0] + 1}, 0, 0), w.Unlock(0)))
	}
	check(t, errors.Join(w.Lock(0), w.Close())) // which hands the lock on
	if c.Rank() == 0 {
		wantEqual(t, own, []int{rounds * c.Size()})
	}
}

func windowFollowsKernels(t *testing.T, c *mpi.Comm) {
	left, right := ring(c)
	s := cudatest.Stream(t)
	x, y := alloc[float64](t, s, medium), alloc[float64](t, s, medium)
	w := must(mpi.NewWindow(c, x))
	time.Sleep(time.Duration(c.Rank()) * 10 * time.Millisecond) // for a rank to pass the fence early, if it can
	check(t, slowRamp(s, x, c.Rank()))
	check(t, errors.Join(w.Fence(), mpi.Get(w, y, left, 0), w.Fence()))
	wantEqual(t, download(s, y), ramp(left, medium))
	check(t, slowTwice(s, y, x)) // which must not see the Put
	check(t, errors.Join(w.Fence(), mpi.Put(w, ramp(-5, medium), right, 0), w.Close()))
	want := ramp(c.Rank(), medium)
	doubled(want)
	wantEqual(t, download(s, y), want)
	wantEqual(t, download(s, x), ramp(-5, medium))
}

func sharedWindowIsEveryRanks(t *testing.T, world *mpi.Comm) {
	c := must(world.SplitByNode())
	left, right := ring(c)
	length := func(rank int) int { return (rank + 1) % 3 * 700 }
	w, parts, err := mpi.NewSharedWindow[float64](c, length(c.Rank()))
	check(t, err)
	wantEqual(t, parts[right], make([]float64, length(right)))
	copy(parts[right], ramp(right, length(right)))
	check(t, w.Fence())
	for rank, part := range parts {
		wantEqual(t, part, ramp(rank, length(rank)))
	}
	check(t, errors.Join(w.Fence(), mpi.Put(w, blank(length(left)), left, 0), w.Fence()))
	wantEqual(t, parts[right], blank(length(right)))
	r := must(mpi.Irecv(c, parts[0], left, 0))
	wantIs(t, w.Close(), cuda.ErrBusy)
	check(t, errors.Join(ended(r, r.Cancel()), w.Close()))

	w, parts, err = mpi.NewSharedWindow[float64](c, 0)
	check(t, errors.Join(err, w.Close()))
	wantEqual(t, parts[right], nil)
	_, _, err = mpi.NewSharedWindow[float64](c, c.Rank()-1)
	wantText(t, err, "negative")
	check(t, c.Close())
}

// targetNeedsNoCall has rank 0 wait, in no call of the package, for a store that follows a complete access.
func targetNeedsNoCall(t *testing.T, c *mpi.Comm) {
	w, parts, err := mpi.NewSharedWindow[int32](c, 2)
	check(t, err)
	if c.Rank() == c.Size()-1 {
		check(t, errors.Join(w.Lock(0), mpi.Put(w, []int32{7}, 0, 0), w.Unlock(0)))
		atomic.StoreInt32(&parts[0][1], 1)
	}
	for atomic.LoadInt32(&parts[0][1]) == 0 {
		time.Sleep(time.Millisecond)
	}
	wantEqual(t, []int32{atomic.LoadInt32(&parts[0][0])}, []int32{7})
	check(t, w.Close())
}

func badAccessesAreErrors(t *testing.T, c *mpi.Comm) {
	left, right := ring(c)
	own, one := must(mpi.Alloc[float64](4)), []float64{1}
	w := must(mpi.NewWindow(c, own[:3]))
	wantText(t, mpi.Put(w, one, right, 0), "call Fence, Lock or Start first")
	wantText(t, w.Unlock(right), "has no lock")
	wantText(t, w.Lock(c.Size()), "there is no rank")
	check(t, w.Lock(right))
	wantText(t, w.LockShared(right), "already")
	check(t, errors.Join(w.Unlock(right), w.Fence()))
	for _, offset := range []int{-1, 3, math.MaxInt, 1 << 61} {
		wantText(t, mpi.Put(w, one, right, offset), "do not lie in the window")
		wantText(t, mpi.Get(w, one, right, offset), "do not lie in the window")
		wantText(t, errOf(mpi.CompareAndSwap(w, 0., 1, right, offset)), "do not lie in the window")
	}
	wantText(t, mpi.Get(w, one, mpi.AnySource, 0), "there is no rank")
	wantText(t, mpi.Put(w, []int{1}, right, 0), "the window holds float64")
	wantText(t, mpi.Put(w, mpi.Buffer(nil), right, 0), "is not a slice")
	wantText(t, mpi.Accumulate(w, one, right, 0, mpi.BitOr), "not defined")
	wantText(t, mpi.GetAccumulate(w, one, ramp(0, 2), right, 0, mpi.Sum), "lengths differ")
	wantIs(t, mpi.Free(own), cuda.ErrBusy)
	check(t, errors.Join(w.Lock(mpi.NoRank), mpi.Put(w, one, mpi.NoRank, 0), mpi.Get(w, one, mpi.NoRank, 0),
		mpi.Accumulate(w, one, mpi.NoRank, 0, mpi.Sum), errOf(mpi.FetchAndOp(w, 1., mpi.NoRank, 0, mpi.Sum)),
		mpi.GetAccumulate(w, one, one, mpi.NoRank, 0, mpi.Replace), errOf(mpi.CompareAndSwap(w, 0, 1., mpi.NoRank, 0)),
		w.Unlock(mpi.NoRank)))

	r := must(mpi.Irecv(c, own[:1], left, 0))
	check(t, w.Fence())
	if c.Rank() == 0 {
		check(t, mpi.Put(w, one, right, 0))
	}
	wantIs(t, w.Fence(), cuda.ErrBusy)
	check(t, errors.Join(ended(r, r.Cancel()), w.Fence(), w.Close()))
	wantEqual(t, append(one, own...), []float64{1, 0, 0, 0, 0})
	check(t, mpi.Free(own))
	for _, err := range []error{w.Close(), w.Fence(), w.Flush(), w.Lock(0), mpi.Put(w, one, 0, 0)} {
		wantIs(t, err, cuda.ErrClosed)
	}
	if c.Size() > 1 {
		wantIs(t, errOf(mpi.NewWindow(c, []mpi.Buffer{one, []int{1}}[c.Rank()%2])), mpi.ErrMismatch)
		w = must(mpi.NewWindow(c, one))
		wantIs(t, []func() error{w.Fence, w.Close}[c.Rank()%2](), mpi.ErrMismatch)
		if c.Rank()%2 == 0 {
			check(t, w.Close())
		}
	}
}

func TestNilWindowOrMessageIsAnError(t *testing.T) {
	x := []int{0}
	for _, w := range []*mpi.Window{nil, {}} {
		for _, err := range []error{
			mpi.Put(w, x, 0, 0), mpi.Get(w, x, 0, 0), mpi.Accumulate(w, x, 0, 0, mpi.Sum),
			mpi.GetAccumulate(w, x, x, 0, 0, mpi.Sum), errOf(mpi.FetchAndOp(w, 1, 0, 0, mpi.Sum)),
			errOf(mpi.CompareAndSwap(w, 0, 1, 0, 0)), w.Fence(), w.Flush(), w.Lock(0), w.LockShared(0), w.LockAll(),
			w.Unlock(0), w.UnlockAll(), w.Close(), w.Post(0), w.Start(0), w.Complete(), w.Wait(), errOf(w.Test()),
			errOf(mpi.Iget(w, x, 0, 0)), errOf(mpi.IgetAccumulate(w, x, x, 0, 0, mpi.Sum)),
			errOf(mpi.Attach(w, x)), w.Detach(1), errOf(w.Group()),
		} {
			wantText(t, err, "the window is nil")
		}
		wantEqual(t, []int{w.Len(0)}, x)
	}
	for _, m := range []*mpi.Message{nil, {}} {
		wantText(t, errOf(mpi.Mrecv(m, x)), "the message is nil")
		wantText(t, errOf(mpi.Imrecv(m, x)), "the message is nil")
	}
}

// locksInACircleEnd has each rank wait for its own lock, which the rank before it holds.
func locksInACircleEnd(t *testing.T, world *mpi.Comm) {
	_, right := ring(world)
	w := must(mpi.NewWindow(world, []int{0}))
	check(t, errors.Join(w.Lock(right), world.Barrier()))
	err := w.Lock(world.Rank())
	wantIs(t, err, mpi.ErrMismatch)
	wantText(t, err, "waits in mpi.Window.Lock (window_test.go:")
	check(t, w.Close())
}
