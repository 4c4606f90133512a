package mpi

import (
	"reflect"
	"unsafe"

	"github.com/halogo/halogo/internal/native/dl"
)

// region is memory that MPI may touch now.
type region struct {
	address uintptr
	bytes   int
}

func (r region) slice() []byte { return unsafe.Slice((*byte)(dl.Pointer(r.address)), r.bytes) }

// pattern is a collective call that passes one block for each rank.
type pattern int

const (
	gather pattern = iota
	scatter
	allgather
	alltoall
)

// blocks is such a call. Whole has a block for every rank, where the rank needs
// that. Part is the rank's own block or, in an alltoall, all that it sends.
type blocks struct {
	pattern     pattern
	whole, part region
	bytes, root int // of a block
	inPlace     bool
}

// fold is a collective call that combines values.
type fold int

const (
	reduce fold = iota
	allreduce
	iallreduce
	scan
)

// folding is such a call. It works in place; a rank that gets no result only reads.
type folding struct {
	fold    fold
	address uintptr
	count   int
	size    int // of one value
	kind    reflect.Kind
	op      Op
	root    int
	isRoot  bool
}

// engine moves bytes among the ranks of one communicator. Arguments are already
// checked, and a Status counts bytes.
type engine interface {
	isend(src region, dest, tag int) (ticket uintptr, err error)
	irecv(dst region, source, tag int) (ticket uintptr, err error)
	iprobe(source, tag int) (found bool, s Status, err error)
	ibarrier() (ticket uintptr, err error)
	cancel(ticket uintptr) error
	// test's Status means something only for a receive, and says Cancelled only if asked.
	test(ticket uintptr, mayBeCancelled bool) (done bool, s Status, err error)

	bcast(buf region, root int) error
	pass(b blocks) error
	combine(f folding) (ticket uintptr, err error) // the ticket of an iallreduce

	shape() (rank, size int, err error)
	dup() (engine, error)
	split(colour, key int) (engine, error)
	splitByNode() (engine, error)
	cart(dims, periodic []int32) (engine, error)
	cartSub(keep []int32) (engine, error)
	free() error
	abort(code int)
}
