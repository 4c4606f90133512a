package mesh

import (
	"fmt"
	"hash/fnv"

	"github.com/halogo/halogo/internal/order"
	"github.com/halogo/halogo/mpi"
)

// Expect has the grid's next collective call fail on all ranks, unless all give the same arguments here.
// They are compared as fmt prints them.
func (g *Grid) Expect(name string, arguments ...any) {
	if log := order.Of(g.Comm()); log != nil {
		h := fnv.New64a()
		_, _ = fmt.Fprintln(h, arguments...) // a hash never fails
		log.Expect(name, h.Sum64())
	}
}

// ExpectFields is Expect for the vectors of a call that is too frequent for fmt.
func ExpectFields[T Number](h *Home, call string, vectors ...[]*Field[T]) {
	if log := order.Of(h.Comm); log != nil {
		hash, _ := identify(h, order.MixText(0, call), nil, vectors)
		log.Expect("operands", hash)
	}
}

// Serial returns a number for what the last collective call has made, which is the same on all ranks.
func (h *Home) Serial() int { return order.Of(h.Comm).Position().Entered }

// Note records a call that all ranks make, but which has no collective call to compare it in: the one with that
// serial number, so many times, on some fields. A difference then ends the wait for its messages, or fails the
// grid's next collective call.
func Note[T Number](h *Home, call string, serial, times int, vectors ...[]*Field[T]) {
	if log := order.Of(h.Comm); log != nil {
		var room [16]int
		key, subjects := identify(h, order.Mix(0, uint64(serial)), room[:0], vectors)
		if len(vectors) == 0 {
			subjects = append(subjects, -1) // all calls without fields keep one order
		}
		log.Note(call, key, times, subjects)
	}
}

// identify mixes the fields into a hash, and appends the numbers of those in the home.
func identify[T Number](h *Home, hash uint64, numbers []int, vectors [][]*Field[T]) (uint64, []int) {
	for _, v := range vectors {
		for _, f := range v {
			if f == nil || f.store == nil {
				continue
			}
			hash = order.Mix(hash, uint64(f.store.tag+f.level))
			if numbers != nil && f.Grid().home == h {
				numbers = append(numbers, f.store.tag)
			}
		}
	}
	return hash, numbers
}

// Same checks that all ranks have done the same to the field, and give one description of what they send to rank 0
// under its GatherTag. It uses that tag too, since goroutines may gather different fields at once.
func (f *Field[T]) Same(what, description string) error {
	comm, tag := f.Grid().Comm(), f.GatherTag()
	past := order.Of(comm).Past(f.store.tag)
	own, theirs := []uint64{order.MixText(past.Hash, description)}, []uint64{0}
	odd := []int{0} // a rank whose description is not rank 0's
	var err error
	if comm.Rank() != 0 {
		_, err = mpi.Sendrecv(comm, own, 0, tag, odd, 0, tag)
	}
	for rank := 1; comm.Rank() == 0 && rank < comm.Size() && err == nil; rank++ {
		if _, err = mpi.Recv(comm, theirs, rank, tag); theirs[0] != own[0] {
			odd[0] = rank
		}
	}
	for rank := 1; comm.Rank() == 0 && rank < comm.Size() && err == nil; rank++ {
		err = mpi.Send(comm, odd, rank, tag)
	}
	if err == nil && odd[0] != 0 {
		err = fmt.Errorf("%w: ranks 0 and %d ask for different %s, or have stepped the field differently: "+
			"make the same calls, with the global arguments, on all ranks", mpi.ErrMismatch, odd[0], what)
	}
	return err
}
