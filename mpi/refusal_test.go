package mpi_test

import (
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/cuda/cudatest"
	"github.com/halogo/halogo/mpi"
)

func badArgumentsAreErrors(t *testing.T, c *mpi.Comm) {
	x, n := make([]int, 1), c.Size()
	all := make([]int, 2*n+1)
	for _, bad := range []struct {
		err  error
		text string
	}{
		{mpi.Send(c, x, n, 0), "mpi.Send: there is no rank"},
		{mpi.Send(c, x, mpi.AnySource, 0), "no rank -1"},
		{errOf(mpi.Irecv(c, x, -3, 0)), "mpi.Irecv: there is no rank -3"},
		{mpi.Send(c, x, 0, mpi.AnyTag), "tag -1"},
		{errOf(mpi.Recv(c, x, 0, 1<<32)), "tag 4294967296"},
		{mpi.Send(nil, x, 0, 0), "communicator is nil"},
		{mpi.Bcast(c, x, n), "no rank"},
		{mpi.Allgather(c, make([]int, n+1), x), "do not hold"},
		{mpi.Allgather(c, make([]float64, n), x), "do not hold"},
		{mpi.Allgather(c, all[:2*n], all[1:3]), "overlap"},
		{mpi.Allreduce(c, x, x, mpi.Op(40)), "no operation 40"},
		{mpi.Allreduce(c, []complex128{1}, []complex128{1}, mpi.Max), "on complex128: it takes integers and floats"},
		{mpi.Allreduce(c, []bool{true}, []bool{true}, mpi.Sum), "not defined on bool"},
		{mpi.Allreduce(c, [][2]bool{{}}, [][2]bool{{}}, mpi.Sum), "not defined on [2]bool"},
		{errOf(c.Cart([]int{n + 1}, nil)), "does not have"},
		{errOf(c.Cart([]int{-1, -n}, nil)), "does not have"},
		{errOf(c.Cart([]int{n, 0}, nil)), "does not have"},
		{errOf(c.Cart(nil, []bool{true})), "do not describe"},
		{errOf(c.Cart([]int{n}, []bool{true, true})), "do not describe"},
		{c.Close(), "lasts until Finalize"},
	} {
		wantText(t, bad.err, bad.text)
	}
}

func closedThingsAreErrors(t *testing.T, world *mpi.Comm) {
	c := must(world.Dup())
	check(t, c.Close())
	wantAllClosed(t, c)
	x := must(cuda.Alloc[int](cudatest.Stream(t), 1))
	check(t, x.Close())
	wantIs(t, mpi.Send(world, x, 0, 0), cuda.ErrClosed)
	wantIs(t, mpi.Allreduce(world, x, x, mpi.Sum), cuda.ErrClosed)
}

func wantAllClosed(t *testing.T, c *mpi.Comm) {
	t.Helper()
	x := make([]int, 1)
	for _, err := range []error{
		mpi.Send(c, x, 0, 0), errOf(mpi.Recv(c, x, 0, 0)), mpi.Bcast(c, x, 0), mpi.Allreduce(c, x, x, mpi.Sum),
		mpi.Allgather(c, x, x), errOf(mpi.AllgatherText(c, "")), mpi.Agree(c, nil),
		c.Barrier(), errOf(c.Dup()), errOf(c.Cart([]int{c.Size()}, nil)), c.Close(),
	} {
		wantIs(t, err, cuda.ErrClosed)
	}
}

func TestCallsAfterFinalizeAreErrors(t *testing.T) {
	world := must(mpi.Init())
	wantText(t, errOf(mpi.Init()), "running already")
	pending := must(mpi.Irecv(world, []int{0}, 0, 0))
	check(t, mpi.Finalize())
	wantIs(t, errOf(pending.Wait()), cuda.ErrClosed)
	wantAllClosed(t, world)
	wantText(t, mpi.Finalize(), "not running")
}

func TestElementsWithPointersAreRefused(t *testing.T) {
	c := solo(t)
	type named struct {
		ID   int
		Name [1]string
	}
	for _, buf := range []mpi.Buffer{[]*int{nil}, []string{""}, [][]int{nil}, []any{1}, []named{{}}, []map[int]int(nil)} {
		wantText(t, mpi.Send(c, buf, 0, 0), "holds pointers")
		wantText(t, errOf(mpi.Irecv(c, buf, 0, 0)), "holds pointers")
		wantText(t, mpi.Bcast(c, buf, 0), "holds pointers")
		wantText(t, mpi.Allgather(c, buf, []int{0}), "holds pointers")
		wantText(t, mpi.Allgather(c, []int{0}, buf), "holds pointers")
		wantText(t, mpi.Allreduce(c, buf, buf, mpi.Sum), "holds pointers")
	}
}

func TestOtherTypesAreNoBuffers(t *testing.T) {
	c := solo(t)
	for _, buf := range []mpi.Buffer{nil, 1, "text", [2]int{}, &[2]int{}, (*cuda.Buffer[int])(nil), &cuda.Pinned[int]{}} {
		wantText(t, mpi.Send(c, buf, 0, 0), "is not a slice or an allocated")
	}
	wantText(t, mpi.Send(c, []struct{}{{}}, 0, 0), "is empty")
}

func TestNilIsAnErrorEverywhere(t *testing.T) {
	x, counts := []int{0}, []int{1}
	for _, c := range []*mpi.Comm{nil, {}} {
		_, _, probeErr := mpi.Iprobe[int](c, 0, 0)
		_, _, lendErr := c.Lend()
		_, _, improbeErr := mpi.Improbe[int](c, 0, 0)
		_, _, mprobeErr := mpi.Mprobe[int](c, 0, 0)
		_, _, idupErr := c.Idup()
		_, _, sharedErr := mpi.NewSharedWindow[int](c, 1)
		for _, err := range []error{
			mpi.Send(c, x, 0, 0), errOf(mpi.Recv(c, x, 0, 0)), errOf(mpi.Sendrecv(c, x, 0, 0, counts, 0, 0)),
			errOf(mpi.Isend(c, x, 0, 0)), errOf(mpi.RecvInit(c, x, 0, 0)), errOf(mpi.Probe[int](c, 0, 0)), probeErr,
			mpi.Bcast(c, x, 0), mpi.Gather(c, x, x, 0), mpi.Scatter(c, x, x, 0), mpi.Allgather(c, x, x),
			mpi.Alltoall(c, x, x), mpi.Gatherv(c, x, counts, x, 0), mpi.Scatterv(c, x, x, counts, 0),
			mpi.Allgatherv(c, x, counts, x), mpi.Alltoallv(c, x, counts, x, counts), errOf(mpi.AllgatherText(c, "")),
			mpi.Reduce(c, x, x, mpi.Sum, 0), mpi.Allreduce(c, x, x, mpi.Sum), mpi.Scan(c, x, x, mpi.Sum),
			errOf(mpi.Iallreduce(c, x, x, mpi.Sum)), errOf(mpi.AllreduceInit(c, x, x, mpi.Sum)),
			errOf(mpi.AllgatherInit(c, x, x)), errOf(mpi.BcastInit(c, x, 0)), mpi.Agree(c, nil),
			c.Barrier(), errOf(c.Dup()), errOf(c.Split(0, 0)), errOf(c.SplitByNode()), errOf(c.Cart(counts, nil)),
			improbeErr, mprobeErr, sharedErr, errOf(mpi.NewWindow(c, x)), errOf(c.Group()), errOf(c.Create(nil)),
			errOf(mpi.Issend(c, x, 0, 0)), errOf(mpi.SendrecvReplace(c, x, 0, 0, 0, 0)), errOf(c.GraphTo(nil)),
			errOf(c.CreateGroup(x)), errOf(c.Between(x, counts)), errOf(c.Merge(true)), errOf(c.WithWeights(nil)),
			idupErr, errOf(mpi.NewDynamicWindow[int](c)),
			lendErr, c.Close(), errOf(c.Ibarrier()), errOf(c.Graph(nil, nil)), errOf(mpi.AllreduceValue(c, 1, mpi.Sum)),
		} {
			wantText(t, err, "the communicator is nil")
		}
		for _, s := range slices.Concat(scenarios(solitary{}, 1, 0), neighbourScenarios(solitary{}, graph{}, 1, 0)) {
			wantText(t, s.wait(c, x, x), "the communicator is nil")
			wantText(t, errOf(s.start(c, x, x)), "the communicator is nil")
			if s.init != nil {
				wantText(t, errOf(s.init(c, x, x)), "the communicator is nil")
			}
		}
		if _, reason := c.Transport(); c.Rank() != mpi.NoRank || c.Size() != 0 || reason == "" {
			t.Errorf("the nil communicator has the rank %d of %d", c.Rank(), c.Size())
		}
	}
	for _, c := range []*mpi.Cart{nil, {}} {
		_, _, idupErr := c.Idup()
		_, _, shiftErr := c.Shift(0, 1)
		_, _, lendErr := c.Lend()
		for _, err := range []error{
			shiftErr, lendErr, errOf(c.Sub(0)), c.Barrier(), errOf(c.Dup()), errOf(c.Split(0, 0)), errOf(c.SplitByNode()),
			errOf(c.Cart(counts, nil)), c.Close(), errOf(c.Ibarrier()), errOf(c.Graph(nil, nil)), errOf(c.RankAt(0)),
			errOf(c.GraphTo(nil)), errOf(c.CoordsOf(0)), idupErr, errOf(c.CreateGroup(x)), errOf(c.Between(x, counts)),
			errOf(c.Merge(true)), errOf(c.WithWeights(nil)),
		} {
			wantText(t, err, "the communicator is nil")
		}
		sources, dests := c.Neighbours()
		in, out := c.Weights()
		wantEqual(t, slices.Concat(c.Dims(), c.Coords(), sources, dests, in, out, c.RemoteGroup()), nil)
		wantEqual(t, []int{c.Rank(), c.Size()}, []int{mpi.NoRank, 0})
	}
	for _, r := range []*mpi.Request{nil, {}} {
		_, _, testErr := r.Test()
		for _, err := range []error{r.Start(), errOf(r.Wait()), testErr, r.Cancel(), r.Close()} {
			wantText(t, err, "the request is nil")
		}
		check(t, mpi.WaitAll(r))
	}
	wantText(t, errOf(mpi.Init(nil)), "an option is nil")
	alone(t, "none").want(t, 1, "the function is nil")
}
