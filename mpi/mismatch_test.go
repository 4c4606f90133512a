package mpi_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
)

func differingCallsFailOnAllRanks(t *testing.T, world *mpi.Comm) {
	if world.Size() == 1 {
		return
	}
	c := private(t, world)
	ranks, odd := c.Size(), 0
	if c.Rank() == ranks-1 {
		odd = 1
	}
	wantText(t, mpi.Bcast(c, namesakes()[odd], 0), "of 1 struct{ID int32; M float32}")
	for _, n := range []int{2, large} {
		x, all := ramp(1, n), make([]float64, ranks*n)
		short := x[:n-odd]
		counts := slices.Repeat([]int{n}, ranks)
		shifted := slices.Clone(counts)
		shifted[0], shifted[ranks-1] = n+odd, n-odd
		oneOf := func(calls ...func() error) error { return calls[odd]() }
		for _, bad := range []struct {
			err  error
			text string
		}{
			{mpi.Bcast(c, x[:n*(1-odd)], 0), "of 0 float64 with the root 0"},
			{mpi.Bcast(c, x, odd), "with the root 1"},
			{mpi.Bcast(c, []mpi.Buffer{x, make([]int64, n)}[odd], 0), " int64"},
			{mpi.Gather(c, all, short, 0), "mpi.Gather (mismatch_test.go:"},
			{mpi.Scatter(c, short, all, 0), "mpi.Scatter"},
			{mpi.Allgather(c, all[:ranks*len(short)], short), "mpi.Allgather"},
			{mpi.Alltoall(c, all[:ranks*len(short)], all[:ranks*len(short)]), "mpi.Alltoall"},
			{mpi.Allreduce(c, x, x, []mpi.Op{mpi.Sum, mpi.Max}[odd]), "by Max"},
			{mpi.Reduce(c, x, x, mpi.Sum, odd), "with the root 1"},
			{mpi.Scan(c, short, short, mpi.Sum), "mpi.Scan"},
			{errOf(must(mpi.Iallreduce(c, short, short, mpi.Sum)).Wait()), "mpi.Iallreduce"},
			{errOf(mpi.AllreduceInit(c, short, short, mpi.Sum)), "mpi.AllreduceInit"},
			{mpi.Gatherv(c, all, counts, short, 0), "elements where rank 0 expects"},
			{mpi.Scatterv(c, short, all, counts, 0), "rank 0 sent"},
			{mpi.Allgatherv(c, all, shifted, short), "the counts"},
			{mpi.Alltoallv(c, all, counts, make([]float64, ranks*n), counts), ""},
			{errOf(c.Cart([]int{ranks}, []bool{odd == 1})), "periodic [true]"},
			{oneOf(c.Barrier, func() error { return errOf(c.Dup()) }), "mpi.Comm.Dup"},
			{oneOf(c.Barrier, func() error { return mpi.Agree(c, nil) }), "mpi.Agree"},
			{oneOf(func() error { return mpi.Bcast(c, x, 0) },
				func() error { return mpi.Scan(c, x, x, mpi.Sum) }), "Scan"},
		} {
			if bad.text == "" {
				check(t, bad.err) // a difference leaves the communicator usable
				continue
			}
			wantIs(t, bad.err, mpi.ErrMismatch)
			wantText(t, bad.err, bad.text)
		}
		wantEqual(t, x, ramp(1, n))
		wantEqual(t, all, make([]float64, ranks*n))

		// What one rank refuses, the others hear of.
		wantText(t, mpi.Bcast(c, x, ranks*odd), "there is no rank")
		wantText(t, mpi.Allreduce(c, x, short, mpi.Sum), "lengths differ")
		held := must(mpi.Irecv(c, x[:odd], c.Rank(), 0))
		wantText(t, mpi.Allreduce(c, x, x, mpi.Sum), cuda.ErrBusy.Error())
		check(t, errors.Join(held.Cancel(), errOf(held.Wait())))
	}
}

// namesakes returns buffers whose types have one name and one size.
func namesakes() (buffers [2]mpi.Buffer) {
	{
		type body struct{ M float64 }
		buffers[0] = []body{{}}
	}
	type body struct {
		ID int32
		M  float32
	}
	buffers[1] = []body{{}}
	return buffers
}

func nanWinsMinAndMax(t *testing.T, c *mpi.Comm) {
	for _, n := range []int{8, large} {
		orderFloats[float32](t, c, n)
		orderFloats[float64](t, c, n)
	}
}

func orderFloats[T float32 | float64](t *testing.T, c *mpi.Comm, n int) {
	nan := math.NaN()
	of := func(rank int) []T {
		r := float64(rank)
		values := make([]T, n)
		for i, v := range []float64{r, r, r, -r - 1, math.Copysign(0, 0.5-r), math.Inf(1 - 2*rank), 1.5 - r} {
			values[i] = T(v)
		}
		if rank < 3 {
			values[rank] = T(math.Copysign(nan, 0.5-r))
		}
		return values
	}
	for op, pick := range []func(a, b float64) float64{mpi.Min: math.Min, mpi.Max: math.Max} {
		if pick == nil {
			continue
		}
		got, later, partial := make([]T, n), make([]T, n), make([]T, n)
		request := must(mpi.Iallreduce(c, later, of(c.Rank()), mpi.Op(op)))
		check(t, mpi.Allreduce(c, got, of(c.Rank()), mpi.Op(op)))
		check(t, errors.Join(mpi.Scan(c, partial, of(c.Rank()), mpi.Op(op)), errOf(request.Wait())))
		for _, result := range []struct {
			values []T
			ranks  int
		}{{got, c.Size()}, {later, c.Size()}, {partial, c.Rank() + 1}} {
			want := of(0)[:8]
			for rank := 1; rank < result.ranks; rank++ {
				for i, v := range of(rank)[:8] {
					want[i] = T(pick(float64(want[i]), float64(v)))
				}
			}
			if !slices.EqualFunc(result.values[:8], want, sameFloat) {
				t.Errorf("operation %d on %d values gives %v, want %v", op, n, result.values[:8], want)
			}
		}
	}
}

func sameFloat[T float32 | float64](a, b T) bool {
	x, y := float64(a), float64(b)
	return math.IsNaN(x) && math.IsNaN(y) || math.Float64bits(x) == math.Float64bits(y)
}

func persistentCollectivesRepeat(t *testing.T, c *mpi.Comm, where place) {
	const n = 30
	ranks := c.Size()
	own, sum, all := put(t, where, ramp(c.Rank(), n)), put(t, where, ramp(0, n)), junk(t, where, ranks*n)
	first := put(t, where, ramp(c.Rank(), n))
	requests := []*mpi.Request{
		must(mpi.AllreduceInit(c, sum.buf, sum.buf, mpi.Sum)),
		must(mpi.AllgatherInit(c, all.buf, own.buf)),
		must(mpi.BcastInit(c, first.buf, ranks-1)),
	}
	wantSum, wantAll := ramp(0, n), []float64(nil)
	for rank := range ranks {
		wantAll = append(wantAll, ramp(rank, n)...)
	}
	for range 2 {
		for i := range requests { // each has its own order
			check(t, requests[(i+c.Rank())%len(requests)].Start())
		}
		wantIs(t, requests[0].Close(), cuda.ErrBusy)
		check(t, mpi.WaitAll(requests...))
		for i := range wantSum {
			wantSum[i] *= float64(ranks)
		}
		wantEqual(t, sum.values(), wantSum)
		wantEqual(t, all.values(), wantAll)
		wantEqual(t, first.values(), ramp(ranks-1, n))
	}
	for _, r := range requests {
		check(t, r.Close())
		wantIs(t, r.Start(), cuda.ErrClosed)
	}
}

func goroutinesMakeCollectiveCallsAtOnce(t *testing.T, world *mpi.Comm) {
	check(t, collectAtOnce(world))
}

// collectAtOnce has goroutines, which each rank starts in another order, make blocking calls on their own communicators.
func collectAtOnce(world *mpi.Comm) error {
	const goroutines = 4
	var comms []*mpi.Comm
	for range goroutines {
		comms = append(comms, must(world.Dup()))
	}
	results := make(chan error)
	for i := range comms {
		go func() {
			c := comms[(i+world.Rank())%goroutines]
			part := must(c.Split(0, 0))
			x := slices.Repeat([]int{1}, 3000)
			err := errors.Join(mpi.Allreduce(c, x, x, mpi.Sum), mpi.Allreduce(part, x, x, mpi.Sum))
			err = errors.Join(err, part.Close(), c.Close())
			if x[0] != c.Size()*c.Size() {
				err = errors.Join(err, errors.New("a sum is wrong"))
			}
			results <- err
		}()
	}
	var err error
	for range comms {
		err = errors.Join(err, <-results)
	}
	return err
}
