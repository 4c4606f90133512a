package mpi

import (
	"reflect"
	"unsafe"
)

// region is memory that MPI may touch now. It never lies in Go's heap.
type region struct {
	address uintptr
	bytes   int
}

// regionOf takes memory from package offheap.
func regionOf(data []byte) region {
	return region{uintptr(unsafe.Pointer(unsafe.SliceData(data))), len(data)}
}

// slice is for a region on the host.
func (r region) slice() []byte { return unsafe.Slice(*(**byte)(unsafe.Pointer(&r.address)), r.bytes) }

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
	scan
	exscan
)

// folding is such a call. It works in place; a rank that gets no result only reads.
type folding struct {
	fold    fold
	address uintptr
	source  uintptr // of a copy of the values, if it is not to work in place
	count   int
	size    int // of one value
	kind    reflect.Kind
	op      Op
	root    int
	isRoot  bool
	blocks  bool // the library's call does, and so has no ticket
}

// engine moves bytes among the ranks of one communicator. Arguments are already checked, and a Status counts bytes.
type engine interface {
	isend(src region, dest, tag int) (ticket uintptr, err error)
	issend(src region, dest, tag int) (ticket uintptr, err error)
	// irecv must be given room for the message: libraries write past a buffer that is too short.
	irecv(dst region, source, tag int) (ticket uintptr, err error)
	iprobe(source, tag int) (found bool, s Status, err error)
	// claim takes the message that a probe has just shown out of the matching, for imrecv.
	claim(s Status) (handle uintptr, err error)
	imrecv(dst region, handle uintptr) (ticket uintptr, err error)
	ibcast(buf region, root int) (ticket uintptr, err error)
	iallgather(b blocks) (ticket uintptr, err error)
	// idup starts a dup. The library may use the room until the ticket ends. Then duplicate finds the result there.
	idup(room []byte) (ticket uintptr, err error)
	duplicate(room []byte) (engine, error)
	test(ticket uintptr) (done bool, err error)
	// withdraw takes back a receive, and forgets its ticket.
	withdraw(ticket uintptr)

	// These block, and so are called through meeting.together alone.
	bcast(buf region, root int) error
	pass(b blocks) error
	combine(f folding) (ticket uintptr, err error) // if f.blocks
	dup() (engine, error)
	split(colour, key int) (engine, error)
	splitByNode() (engine, error)
	subset(ranks []int) (engine, error) // which those ranks alone call
	cart(dims, periodic []int32) (engine, error)
	cartSub(keep []int32) (engine, error)

	shape() (rank, size int, err error)
	// members returns the numbers that the ranks have in the world.
	members(world engine, size int) (Group, error)
	free() error
	abort(code int)
}

// testAll drops the tickets that have ended from the front of a list. One that fails has ended too.
func testAll(e engine, tickets []uintptr) (left []uintptr, err error) {
	for len(tickets) > 0 {
		done, failure := e.test(tickets[0])
		if !done && failure == nil {
			break
		}
		if err == nil {
			err = failure
		}
		tickets = tickets[:copy(tickets, tickets[1:])]
	}
	return tickets, err
}
