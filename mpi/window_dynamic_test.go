package mpi_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/halogo/halogo/cuda"
	"github.com/halogo/halogo/mpi"
)

func attachedBuffersComeAndGo(t *testing.T, c *mpi.Comm, where place) {
	me := c.Rank()
	left, right := ring(c)
	w := must(mpi.NewDynamicWindow[float64](c))
	wantEqual(t, must(w.Group()), must(c.Group()))
	check(t, w.Detach(must(mpi.Attach(w, make([]float64, me))))) // so that the ranks' offsets differ
	var boxes []box[float64]
	own, theirs := make([]int, 3), make([]int, 3)
	for i, n := range []int{4, large, 4} {
		boxes = append(boxes, put(t, where, ramp(100*me+10*i, n)))
		own[i] = must(mpi.Attach(w, boxes[i].buf))
	}
	must(mpi.Sendrecv(c, own, left, 0, theirs, right, 0))

	in := junk(t, where, large-1)
	check(t, w.Fence())
	check(t, mpi.Put(w, put(t, where, []float64{-1, -2}).buf, right, theirs[0]+2))
	check(t, mpi.Get(w, in.buf, right, theirs[1]+1))
	check(t, mpi.Accumulate(w, []float64{1000}, right, theirs[2], mpi.Sum))
	check(t, w.Fence())
	wantEqual(t, boxes[0].values(), append(ramp(100*me, 2), -1, -2))
	wantEqual(t, in.values(), ramp(100*right+11, large-1))
	wantEqual(t, boxes[2].values(), append(ramp(100*me+1020, 1), ramp(100*me+21, 3)...))

	// A new buffer does not take the place of one that has gone, and the others stay where they are.
	check(t, w.Detach(own[1]))
	fresh := put(t, where, blank(large))
	must(mpi.Attach(w, fresh.buf))
	check(t, errors.Join(c.Barrier(), w.Lock(right)))
	for _, offset := range []int{0, theirs[1], theirs[0] + 3, theirs[0] + 4, theirs[2] - 1} {
		check(t, mpi.Put(w, []float64{5, 5}, right, offset))
		wantText(t, w.Flush(), "do not lie in one attached buffer")
	}
	wantEqual(t, []float64{must(mpi.FetchAndOp(w, 9., right, theirs[2]+3, mpi.Replace))}, ramp(100*right+23, 1))
	check(t, errors.Join(w.Unlock(right), w.Close()))
	wantEqual(t, slices.Concat(boxes[0].values()[3:], boxes[2].values()[3:]), []float64{-2, 9})
	wantEqual(t, boxes[1].values(), ramp(100*me+10, large))
	wantEqual(t, fresh.values(), blank(large))
}

func badAttachmentsAreErrors(t *testing.T, c *mpi.Comm) {
	x := must(mpi.Alloc[int](4))
	fixed, w := must(mpi.NewWindow(c, []int{0})), must(mpi.NewDynamicWindow[int](c))
	offset := must(mpi.Attach(w, x[1:]))
	check(t, w.Fence())
	wantText(t, errOf(mpi.NewDynamicWindow[string](c)), "holds pointers")
	wantText(t, errOf(mpi.Attach(fixed, x)), "NewDynamicWindow")
	wantText(t, fixed.Detach(0), "NewDynamicWindow")
	wantText(t, errOf(mpi.Attach(w, []float64{0})), "holds int, and not float64")
	wantText(t, errOf(mpi.Attach(w, 1)), "is not a slice")
	wantText(t, w.Detach(offset+1), "no buffer is attached")
	wantText(t, mpi.Put(w, x, 0, -1), "do not lie in one attached buffer")
	wantText(t, mpi.Put(w, x[:1], 0, math.MaxInt/4+1+offset), "do not lie in one attached buffer") // whose bytes wrap
	wantIs(t, mpi.Free(x), cuda.ErrBusy)
	check(t, errors.Join(w.Detach(offset), mpi.Free(x)))
	wantText(t, w.Detach(offset), "no buffer is attached")
	check(t, errors.Join(w.Close(), fixed.Close()))
	wantIs(t, errOf(mpi.Attach(w, []int{0})), cuda.ErrClosed)
}

func ownWindowReducesLocally(t *testing.T, c *mpi.Comm) {
	totals := put(t, onDevice, []int{1, 2, 3})
	w := must(mpi.NewWindow(c, totals.buf))
	check(t, errors.Join(w.Lock(c.Rank()), mpi.Accumulate(w, []int{4, 5, 6}, c.Rank(), 0, mpi.Product)))
	wantText(t, mpi.Accumulate(w, make([]int, 4), c.Rank(), 0, mpi.Sum), "do not lie in the window")
	check(t, w.Close())
	wantEqual(t, totals.values(), []int{4, 10, 18})
}
