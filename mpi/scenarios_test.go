package mpi_test

import (
	"slices"

	"github.com/halogo/halogo/mpi"
)

// member is a place in a communicator.
type member interface {
	Rank() int
	Size() int
}

type solitary struct{}

func (solitary) Rank() int { return 0 }
func (solitary) Size() int { return 1 }

// firstOfTwo does not commute.
var firstOfTwo = mpi.NewOp("first of two", func(a, _ float64) float64 { return a })

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// spread lays blocks out backwards, with a gap after each and room to spare at both ends.
func spread(blocks [][]float64) (values []float64, counts, starts []int) {
	values, counts, starts = blank(2), make([]int, len(blocks)), make([]int, len(blocks))
	for i, block := range slices.Backward(blocks) {
		counts[i], starts[i] = len(block), len(values)
		values = slices.Concat(values, block, blank(1))
	}
	return values, counts, starts
}

// packed lays blocks end to end, with room to spare after them.
func packed(blocks [][]float64) (values []float64, counts []int) {
	counts = tabulate(len(blocks), func(i int) int { return len(blocks[i]) })
	return append(slices.Concat(blocks...), blank(3)...), counts
}

// script has the blocks that ranks pass in a round.
type script struct{ me, ranks, n, round int }

// even is a block of the common length.
func (s script) even(from, to int) []float64 { return ramp(10_000*from+1000*to+7*s.round, s.n) }

// uneven is a block whose length, which may be 0, depends on both ranks.
func (s script) uneven(from, to int) []float64 { return s.even(from, to)[:s.n*((2*from+to+2)%3)/2] }

func (s script) sentBy(from int, block func(from, to int) []float64) [][]float64 {
	return tabulate(s.ranks, func(to int) []float64 { return block(from, to) })
}

func (s script) sentTo(to int, block func(from, to int) []float64) [][]float64 {
	return tabulate(s.ranks, func(from int) []float64 { return block(from, to) })
}

// at returns values on a root, and an untouched buffer of their length elsewhere.
func (s script) at(root int, values []float64) []float64 {
	if s.me == root {
		return values
	}
	return blank(len(values))
}

func scenarios(c member, n, round int) []scenario {
	s := script{c.Rank(), c.Size(), n, round}
	return slices.Concat(s.passages(), s.varying(), s.withViews(), s.reductions(mpi.Sum), s.reductions(firstOfTwo))
}

type buffer = mpi.Buffer

// withRoot binds the last argument of a call.
func withRoot[R any](f func(*mpi.Comm, buffer, buffer, int) R, root int) func(*mpi.Comm, buffer, buffer) R {
	return func(c *mpi.Comm, dst, src buffer) R { return f(c, dst, src, root) }
}

func (s script) passages() []scenario {
	last := s.ranks - 1
	own, all := s.even(s.me, 0), slices.Concat(s.sentTo(0, s.even)...)
	out, in := slices.Concat(s.sentBy(s.me, s.even)...), slices.Concat(s.sentTo(s.me, s.even)...)
	alltoall, ialltoall := mpi.Alltoall[buffer, buffer], mpi.Ialltoall[buffer, buffer]
	return []scenario{
		{"Bcast", own, s.even(last, 0), true,
			func(c *mpi.Comm, x, _ buffer) error { return mpi.Bcast(c, x, last) },
			func(c *mpi.Comm, x, _ buffer) (*mpi.Request, error) { return mpi.Ibcast(c, x, last) },
			func(c *mpi.Comm, x, _ buffer) (*mpi.Request, error) { return mpi.BcastInit(c, x, last) }},
		{"Gather", own, s.at(last, all), false, withRoot(mpi.Gather[buffer, buffer], last),
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) { return mpi.Igather(c, dst, src, last) }, nil},
		{"Scatter", out, s.even(last, s.me), false, withRoot(mpi.Scatter[buffer, buffer], last),
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) { return mpi.Iscatter(c, dst, src, last) }, nil},
		{"Allgather", own, all, false,
			mpi.Allgather[buffer, buffer], mpi.Iallgather[buffer, buffer], mpi.AllgatherInit[buffer, buffer]},
		{"Alltoall", out, in, false, alltoall, ialltoall, nil},
		{"Alltoall in place", out, in, true, alltoall, ialltoall, nil},
	}
}

// ownBlock has a scenario work in place, on a whole that starts with this rank's block alone.
func (s script) ownBlock(name string, want []float64, lo, n int, whole scenario) scenario {
	src := blank(len(want))
	copy(src[lo:], want[lo:lo+n])
	of := func(x buffer) buffer {
		if values, ok := x.([]int); ok { // with a nil communicator
			return values
		}
		return part(box[float64]{buf: x}, lo, lo+n)
	}
	return scenario{name + " in place", src, want, true,
		func(c *mpi.Comm, x, _ buffer) error { return whole.wait(c, x, of(x)) },
		func(c *mpi.Comm, x, _ buffer) (*mpi.Request, error) { return whole.start(c, x, of(x)) }, nil}
}

func (s script) varying() []scenario {
	root := s.ranks / 2
	own := s.uneven(s.me, root)
	gathered, counts, starts := spread(s.sentTo(root, s.uneven))
	dealt, dealtCounts, dealtStarts := spread(s.sentBy(root, s.uneven))
	allgatherv := scenario{"Allgatherv", own, gathered, false,
		func(c *mpi.Comm, dst, src buffer) error { return mpi.Allgatherv(c, mpi.At(dst, starts), counts, src) },
		func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
			return mpi.Iallgatherv(c, mpi.At(dst, starts), counts, src)
		}, nil}
	symmetric := func(from, to int) []float64 { return s.even(from, to)[:s.n*((from+to+2)%3)/2] }
	return []scenario{
		{"Gatherv", own, s.at(root, gathered), false,
			func(c *mpi.Comm, dst, src buffer) error {
				return mpi.Gatherv(c, mpi.At(dst, starts), counts, src, root)
			},
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
				return mpi.Igatherv(c, mpi.At(dst, starts), counts, src, root)
			}, nil},
		{"Scatterv", dealt, s.uneven(root, s.me), false,
			func(c *mpi.Comm, dst, src buffer) error {
				return mpi.Scatterv(c, dst, mpi.At(src, dealtStarts), dealtCounts, root)
			},
			func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
				return mpi.Iscatterv(c, dst, mpi.At(src, dealtStarts), dealtCounts, root)
			}, nil},
		allgatherv,
		s.ownBlock("Allgatherv", gathered, starts[s.me], len(own), allgatherv),
		s.ownBlock("Allgather", slices.Concat(s.sentTo(0, s.even)...), s.me*s.n, s.n, s.passages()[3]),
		alltoallv.between("Alltoallv", s.sentTo(s.me, s.uneven), s.sentBy(s.me, s.uneven), false),
		alltoallv.between("Alltoallv in place", s.sentTo(s.me, symmetric), s.sentBy(s.me, symmetric), true),
	}
}

// crossing has the forms of a call with counts for both its buffers.
type crossing struct {
	wait        func(*mpi.Comm, buffer, []int, buffer, []int) error
	start, init func(*mpi.Comm, buffer, []int, buffer, []int) (*mpi.Request, error)
}

var alltoallv = crossing{
	mpi.Alltoallv[buffer, buffer], mpi.Ialltoallv[buffer, buffer], mpi.AlltoallvInit[buffer, buffer],
}

// between sends packed blocks, and receives them spread out unless it works in place.
func (x crossing) between(name string, in, out [][]float64, inPlace bool) scenario {
	src, srcCounts := packed(out)
	want, counts, starts := spread(in)
	placed := func(dst buffer) buffer { return mpi.At(dst, starts) }
	if inPlace {
		want, _ = packed(in)
		placed = func(dst buffer) buffer { return dst }
	}
	return scenario{name, src, want, inPlace,
		func(c *mpi.Comm, dst, src buffer) error { return x.wait(c, placed(dst), counts, src, srcCounts) },
		func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
			return x.start(c, placed(dst), counts, src, srcCounts)
		},
		func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
			return x.init(c, placed(dst), counts, src, srcCounts)
		}}
}

// over combines blocks by Sum or firstOfTwo.
func over(op mpi.Op, blocks [][]float64) []float64 {
	total := slices.Clone(blocks[0])
	for _, block := range blocks[1:] {
		for i := 0; i < len(block) && op == mpi.Sum; i++ {
			total[i] += block[i]
		}
	}
	return total
}

func (s script) reductions(op mpi.Op) (list []scenario) {
	all, own, root := s.sentTo(0, s.even), s.even(s.me, 0), s.ranks-1
	add := func(name string, want []float64, inPlace bool, f reduction) {
		switch {
		case want == nil && inPlace:
			want = own
		case want == nil:
			want = blank(s.n)
		}
		list = append(list, f.by(name, op, own, want, inPlace))
	}
	var atRoot, before []float64
	if s.me == root {
		atRoot = over(op, all)
	}
	if s.me > 0 {
		before = over(op, all[:s.me])
	}
	for _, inPlace := range []bool{false, true} {
		add("Allreduce", over(op, all), inPlace, allreduce)
		add("Reduce", atRoot, inPlace, reduceTo(root))
		add("Scan", over(op, all[:s.me+1]), inPlace, scan)
		add("Exscan", before, inPlace, exscan)
	}

	blocks, mine := slices.Concat(s.sentBy(s.me, s.even)...), over(op, s.sentTo(s.me, s.even))
	scattered := reduceScatter.by("ReduceScatter", op, blocks, mine, false)
	swapped := scenario{
		wait:  func(c *mpi.Comm, whole, part buffer) error { return scattered.wait(c, part, whole) },
		start: func(c *mpi.Comm, whole, part buffer) (*mpi.Request, error) { return scattered.start(c, part, whole) },
	}
	inPlace := s.ownBlock("ReduceScatter", slices.Concat(mine, blocks[s.n:]), 0, s.n, swapped)
	inPlace.src = blocks
	share := func(from, to int) []float64 { return s.even(from, to)[:len(s.uneven(0, to))] }
	src, counts, starts := spread(s.sentBy(s.me, share))
	return append(list, scattered, inPlace, scenario{"ReduceScatterv", src, over(op, s.sentTo(s.me, share)), false,
		func(c *mpi.Comm, dst, src buffer) error {
			return mpi.ReduceScatterv(c, dst, mpi.At(src, starts), counts, op)
		},
		func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) {
			return mpi.IreduceScatterv(c, dst, mpi.At(src, starts), counts, op)
		}, nil})
}

// reduction has the forms of a call that takes an operation.
type reduction struct {
	wait        func(*mpi.Comm, buffer, buffer, mpi.Op) error
	start, init func(*mpi.Comm, buffer, buffer, mpi.Op) (*mpi.Request, error)
}

var (
	allreduce = reduction{
		mpi.Allreduce[buffer, buffer], mpi.Iallreduce[buffer, buffer], mpi.AllreduceInit[buffer, buffer],
	}
	scan          = reduction{mpi.Scan[buffer, buffer], mpi.Iscan[buffer, buffer], nil}
	exscan        = reduction{mpi.Exscan[buffer, buffer], mpi.Iexscan[buffer, buffer], nil}
	reduceScatter = reduction{mpi.ReduceScatter[buffer, buffer], mpi.IreduceScatter[buffer, buffer], nil}
)

func reduceTo(root int) reduction {
	return reduction{
		func(c *mpi.Comm, dst, src buffer, op mpi.Op) error { return mpi.Reduce(c, dst, src, op, root) },
		func(c *mpi.Comm, dst, src buffer, op mpi.Op) (*mpi.Request, error) {
			return mpi.Ireduce(c, dst, src, op, root)
		}, nil}
}

func (f reduction) by(name string, op mpi.Op, src, want []float64, inPlace bool) scenario {
	s := scenario{name, src, want, inPlace,
		func(c *mpi.Comm, dst, src buffer) error { return f.wait(c, dst, src, op) },
		func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) { return f.start(c, dst, src, op) }, nil}
	if f.init != nil {
		s.init = func(c *mpi.Comm, dst, src buffer) (*mpi.Request, error) { return f.init(c, dst, src, op) }
	}
	return s
}
