package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/internal/testing/testenv"
	"github.com/halogo/halogo/mpi"
	"github.com/halogo/halogo/mpi/mpitest"
)

// The suite has only two ranks under most libraries, and so groups of one.
func TestGroupsOfSeveralRanks(t *testing.T) {
	libraries := testenv.Extent([]mpitest.Option{mpitest.EveryLibrary()}, []mpitest.Option{mpitest.StagedOnly()})
	mpitest.Run(t, 5, func(t *testing.T, world *mpi.Comm) {
		groupNeedsNoOtherRank(t, world)
		goroutinesMakeCommunicatorsAtOnce(t, world)
		intercommunicators(t, world)
	}, append(libraries, mpitest.WithGPU())...)
}

// camps are the two groups as one rank sees them.
type camps struct {
	me           int // in the world
	ours, theirs mpi.Group
}

// evenAndOdd has the even ranks in falling order, so that no rank's numbers are all the same.
func evenAndOdd(world *mpi.Comm) camps {
	var sides [2]mpi.Group
	for rank := range world.Size() {
		sides[rank%2] = append(sides[rank%2], rank)
	}
	slices.Reverse(sides[0])
	me := world.Rank()
	return camps{me, sides[me%2], sides[1-me%2]}
}

func (p camps) want(t *testing.T, c *mpi.Comm) {
	t.Helper()
	wantEqual(t, []int{c.Rank(), c.Size()}, []int{slices.Index(p.ours, p.me), len(p.ours)})
	wantEqual(t, must(c.Group()), p.ours)
	wantEqual(t, c.RemoteGroup(), p.theirs)
	heard := make([]int, len(p.theirs))
	check(t, mpi.Allgather(c, heard, []int{p.me}))
	wantEqual(t, heard, p.theirs)
}

// root returns the argument that names a rank of the world.
func (p camps) root(inWorld int) int {
	if i := slices.Index(p.ours, inWorld); i >= 0 {
		return mpi.Ours(i)
	}
	return slices.Index(p.theirs, inWorld)
}

func intercommunicators(t *testing.T, world *mpi.Comm) {
	wantText(t, errOf(world.Between(mpi.Group{0}, nil)), "a group is empty")
	wantText(t, errOf(world.Between(mpi.Group{0}, mpi.Group{0})), "rank 0 is in both groups")
	wantText(t, errOf(world.Merge(false)), "only one group")
	wantEqual(t, world.RemoteGroup(), nil)
	if world.Size() == 1 {
		return
	}
	p := evenAndOdd(world)
	c := must(world.Between(p.ours, p.theirs))
	p.want(t, c)
	for _, where := range places {
		messagesCrossBetweenGroups(t, c, p, where)
	}
	for i, n := range []int{medium, 0, 3} {
		list := func(round int) []scenario { return p.scenarios(script{me: p.me, n: n, round: round}, i%2) }
		playAll(t, c, places[(p.me+i+2)%3], places[(p.me+i+1)%3], list)
	}
	reductionNeedsOnlyWhatItUses(t, c, p)
	groupsSplitAndMerge(t, world, c, p)
	badCallsBetweenGroupsAreErrors(t, world, c, p)
	check(t, c.Close())
	wantAllClosed(t, c)

	if pair := must(world.Between(mpi.Group{1}, mpi.Group{0})); p.me < 2 {
		camps{p.me, mpi.Group{p.me}, mpi.Group{1 - p.me}}.want(t, pair)
		check(t, pair.Close())
	} else if pair != nil {
		t.Error("a rank in neither group has a communicator")
	}
}

func messagesCrossBetweenGroups(t *testing.T, c *mpi.Comm, p camps, where place) {
	var sends []*mpi.Request
	for rank, other := range p.theirs {
		out := put(t, where, ramp(10*p.me+other, large))
		sends = append(sends, must(mpi.Isend(c, out.buf, rank, 1)), must(mpi.Issend(c, out.buf, rank, 2)))
		sends = append(sends, must(mpi.Isend(c, make([]byte, mpi.HeaderBytes), rank, 3)))
	}
	for rank, other := range slices.Backward(p.theirs) {
		probed := mpi.Status{Source: rank, Tag: 3, Count: mpi.HeaderBytes}
		wantEqual(t, []mpi.Status{must(mpi.Probe[byte](c, rank, 3))}, []mpi.Status{probed})
		must(mpi.Recv(c, make([]byte, mpi.HeaderBytes), rank, 3))
		m, _, err := mpi.Mprobe[float64](c, rank, 2)
		check(t, err)
		in := junk(t, where, large)
		wantEqual(t, []mpi.Status{must(mpi.Mrecv(m, in.buf))}, []mpi.Status{{Source: rank, Tag: 2, Count: large}})
		wantEqual(t, in.values(), ramp(10*other+p.me, large))
	}
	for range p.theirs {
		in := junk(t, where, large)
		s := must(mpi.Recv(c, in.buf, mpi.AnySource, mpi.AnyTag))
		wantEqual(t, in.values(), ramp(10*p.theirs[s.Source]+p.me, large))
	}
	check(t, errors.Join(mpi.WaitAll(sends...), mpi.Send(c, []int{0}, mpi.NoRank, 0), c.Barrier()))
}

// scenarios has a script's blocks pass between ranks of the world, of which root is one.
func (p camps) scenarios(s script, root int) []scenario {
	type block = func(from, to int) []float64
	from := func(f block) [][]float64 {
		return tabulate(len(p.theirs), func(i int) []float64 { return f(p.theirs[i], p.me) })
	}
	to := func(f block) [][]float64 {
		return tabulate(len(p.theirs), func(i int) []float64 { return f(p.me, p.theirs[i]) })
	}
	// The groups' blocks differ in length where they may.
	sided := func(from, to int) []float64 { return s.even(from, to)[:s.n/(1+from%2)] }
	forAll := func(f block) block { return func(from, _ int) []float64 { return f(from, 0) } }
	named, opposite := p.root(root), slices.Contains(p.theirs, root)
	got := func(values []float64) []float64 { // by the group opposite the root
		if opposite {
			return values
		}
		return blank(len(values))
	}
	gathered, counts, starts := spread(from(forAll(s.uneven)))
	dealt, dealtCounts, dealtStarts := spread(to(s.uneven))
	own, broadcast := forAll(sided)(p.me, 0), s.even(p.me, 0)
	if opposite {
		broadcast = s.even(root, 0)
	}
	list := []scenario{
		{"Bcast", s.even(p.me, 0), broadcast, true,
			func(c *mpi.Comm, x, _ buffer) error { return mpi.Bcast(c, x, named) },
			func(c *mpi.Comm, x, _ buffer) (*mpi.Request, error) {
				return mpi.Ibcast(c, mpi.Strided(x, 0, s.n, 1, 1), named)
			},
			func(c *mpi.Comm, x, _ buffer) (*mpi.Request, error) { return mpi.BcastInit(c, x, named) }},
		{"Gather", own, s.at(root, slices.Concat(from(forAll(sided))...)), false,
			withRoot(mpi.Gather[buffer, buffer], named),
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) { return mpi.Igather(c, dst, src, named) }, nil},
		{"Scatter", slices.Concat(to(sided)...), got(sided(root, p.me)), false,
			withRoot(mpi.Scatter[buffer, buffer], named),
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) { return mpi.Iscatter(c, dst, src, named) }, nil},
		{"Allgather", own, slices.Concat(from(forAll(sided))...), false,
			mpi.Allgather[buffer, buffer], mpi.Iallgather[buffer, buffer], mpi.AllgatherInit[buffer, buffer]},
		{"Alltoall", slices.Concat(to(sided)...), slices.Concat(from(sided)...), false,
			mpi.Alltoall[buffer, buffer], mpi.Ialltoall[buffer, buffer], nil},
		{"Gatherv", s.uneven(p.me, 0), s.at(root, gathered), false,
			func(c *mpi.Comm, dst, src buffer) error {
				return mpi.Gatherv(c, mpi.At(dst, starts), counts, src, named)
			},
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
				return mpi.Igatherv(c, mpi.At(dst, starts), counts, src, named)
			}, nil},
		{"Scatterv", dealt, got(s.uneven(root, p.me)), false,
			func(c *mpi.Comm, dst, src buffer) error {
				return mpi.Scatterv(c, dst, mpi.At(src, dealtStarts), dealtCounts, named)
			},
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
				return mpi.Iscatterv(c, dst, mpi.At(src, dealtStarts), dealtCounts, named)
			}, nil},
		{"Allgatherv", s.uneven(p.me, 0), gathered, false,
			func(c *mpi.Comm, dst, src buffer) error { return mpi.Allgatherv(c, mpi.At(dst, starts), counts, src) },
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
				return mpi.Iallgatherv(c, mpi.At(dst, starts), counts, src)
			}, nil},
		alltoallv.between("Alltoallv", from(s.uneven), to(s.uneven), false),
		alltoallw.between("Alltoallw", from(s.uneven), to(s.uneven)),
	}

	share := func(from, to int) []float64 { return s.even(from, to)[:len(s.uneven(0, to))] }
	shares, shareCounts := packed(to(share))
	for _, op := range []mpi.Op{mpi.Sum, firstOfTwo} {
		list = append(list,
			allreduce.by("Allreduce", op, own, over(op, from(forAll(sided))), false),
			allreduce.by("Allreduce in place", op, s.even(p.me, 0), over(op, from(forAll(s.even))), true),
			reduceTo(named).by("Reduce", op, own, s.at(root, over(op, from(forAll(sided)))), false),
			reduceScatter.by("ReduceScatter", op, slices.Concat(to(sided)...), over(op, from(sided)), false),
			scenario{"ReduceScatterv", shares, over(op, from(share)), false,
				func(c *mpi.Comm, dst, src buffer) error { return mpi.ReduceScatterv(c, dst, src, shareCounts, op) },
				func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
					return mpi.IreduceScatterv(c, dst, src, shareCounts, op)
				}, nil})
	}
	return list
}

func reductionNeedsOnlyWhatItUses(t *testing.T, c *mpi.Comm, p camps) {
	var dst, src, want []int
	switch {
	case p.me == 0:
		dst, want = []int{0}, []int{slices.Max(p.theirs)}
	case p.me%2 == 1:
		src = must(mpi.Alloc[int](1))
		src[0] = p.me
	}
	r := must(mpi.Ireduce(c, dst, src, mpi.Max, p.root(0)))
	clear(src)
	check(t, mpi.Free(src))
	must(r.Wait())
	wantEqual(t, dst, want)
}

func groupsSplitAndMerge(t *testing.T, world, c *mpi.Comm, p camps) {
	even, odd := p.ours, p.theirs
	if p.me%2 == 1 {
		even, odd = odd, even
	}
	tied := slices.Concat(odd, even)
	if even[0] < odd[0] {
		tied = slices.Concat(even, odd)
	}
	backwards := camps{p.me, slices.Clone(p.ours), slices.Clone(p.theirs)}
	slices.Reverse(backwards.ours)
	slices.Reverse(backwards.theirs)
	twin, node, turned := must(c.Dup()), must(c.SplitByNode()), must(c.Split(3, -c.Rank()))
	p.want(t, twin)
	p.want(t, node)
	backwards.want(t, turned)
	for _, m := range []struct {
		high bool
		want mpi.Group
	}{{p.me%2 == 1, slices.Concat(even, odd)}, {p.me%2 == 0, slices.Concat(odd, even)}, {true, tied}, {false, tied}} {
		merged := must(twin.Merge(m.high))
		wantMembers(t, world, merged, m.want)
		check(t, merged.Close())
	}
	check(t, errors.Join(twin.Close(), node.Close(), turned.Close()))

	if pair := must(c.Split(c.Rank(), 0)); c.Rank() < len(p.theirs) {
		camps{p.me, mpi.Group{p.me}, p.theirs[c.Rank():][:1]}.want(t, pair)
		check(t, pair.Close())
	} else if pair != nil {
		t.Error("a colour of one group alone has a communicator")
	}
	text := func(rank int) string { return fmt.Sprintf("%*d", 1+rank, rank) }
	texts := tabulate(len(p.theirs), func(i int) string { return text(p.theirs[i]) })
	wantEqual(t, must(mpi.AllgatherText(c, text(p.me))), texts)
}

func badCallsBetweenGroupsAreErrors(t *testing.T, world, c *mpi.Comm, p camps) {
	x, y, remote := make([]int, 2), make([]int, 2), len(p.theirs)
	_, _, lendErr := c.Lend()
	_, _, idupErr := c.Idup()
	for _, err := range []error{
		mpi.Scan(c, x, x, mpi.Sum), errOf(mpi.Iexscan(c, x, x, mpi.Sum)), errOf(c.Cart([]int{c.Size()}, nil)),
		errOf(c.GraphTo(nil)), errOf(c.Create(p.ours)), errOf(c.CreateGroup(p.ours)), errOf(c.Between(p.ours, p.theirs)),
		errOf(mpi.NewWindow(c, x)), lendErr, idupErr,
	} {
		wantText(t, err, "an intercommunicator cannot make this call")
	}
	wantText(t, mpi.Send(c, x, remote, 0), fmt.Sprintf("there is no rank %d among %[1]d", remote))
	wantText(t, mpi.NeighbourAllgather(c, x, y), "has no neighbours")
	for _, root := range []int{remote, mpi.Ours(c.Size()), mpi.Ours(-3), mpi.NoRank} {
		wantText(t, mpi.Bcast(c, x, root), "the root is none of")
		wantText(t, mpi.Gather(c, x, y, root), "the root is none of")
		wantText(t, mpi.Reduce(c, x, y, mpi.Sum, root), "the root is none of")
	}
	wantText(t, mpi.Bcast(c, 1, p.root(0)), "is not a slice")

	odd := min(p.me, 1) // on all ranks but one
	for _, err := range []error{
		mpi.Bcast(c, x, 0), mpi.Gather(c, x[:0], y[:0], mpi.Ours(0)), mpi.Reduce(c, x, y, mpi.Sum, 0),
		mpi.Bcast(c, x[odd:], p.root(0)), mpi.Allreduce(c, x[odd:], y[odd:], mpi.Sum),
		mpi.Allgather(c, make([]int, remote), y[odd:]), mpi.Allreduce(c, x, y, []mpi.Op{mpi.Sum, mpi.Min}[odd]),
		mpi.Bcast(c, []buffer{x, make([]float64, 2)}[odd], p.root(0)),
	} {
		wantIs(t, err, mpi.ErrMismatch)
	}
	if world.Size() > 2 {
		wantIs(t, errOf(c.Merge(p.me == 0)), mpi.ErrMismatch)
		cut := 1 + odd
		all := must(world.Group())
		wantIs(t, errOf(world.Between(all[:cut], all[cut:])), mpi.ErrMismatch)
	}
	wantIs(t, mpi.Agree(c, []error{cuda.ErrNoGPU, nil}[odd]), cuda.ErrNoGPU)

	r := must(c.Ibarrier())
	wantIs(t, c.Close(), cuda.ErrBusy)
	must(r.Wait())
}
