package mpi

import (
	"os"
	"reflect"
	"syscall"
	"time"
	"unsafe"

	"github.com/halogo/halogo/internal/dl"
	"github.com/halogo/halogo/internal/libmpi"
)

// region is memory that MPI may touch now.
type region struct {
	address uintptr
	bytes   int
}

// engine moves bytes among the ranks of one communicator. Arguments are already checked.
type engine interface {
	isend(src region, dest, tag int) (ticket uintptr, err error)
	irecv(dst region, source, tag int) (ticket uintptr, err error)
	ibarrier() (ticket uintptr, err error)
	// test's Status counts bytes, and means something only if received is set.
	test(ticket uintptr, received bool) (done bool, s Status, err error)

	bcast(buf region, root int) error
	allreduce(buf uintptr, count int, kind reflect.Kind, op Op) error // in place
	allgather(dst, src region) error

	dup() (engine, error)
	cart(dims, periodic []int32) (engine, error)
	free() error
	abort(code int)
}

// library is a communicator of an MPI library.
type library struct {
	*libmpi.MPI
	ctx  dl.Context
	comm uintptr
}

func (l *library) isend(src region, dest, tag int) (ticket uintptr, err error) {
	err = l.Check("MPI_Isend", l.Isend(l.ctx, src.address, int32(src.bytes), l.Byte, int32(dest), int32(tag), l.comm, &ticket))
	return ticket, err
}

func (l *library) irecv(dst region, source, tag int) (ticket uintptr, err error) {
	from, label := int32(source), int32(tag)
	if source == AnySource {
		from = l.AnySource
	}
	if tag == AnyTag {
		label = l.AnyTag
	}
	err = l.Check("MPI_Irecv", l.Irecv(l.ctx, dst.address, int32(dst.bytes), l.Byte, from, label, l.comm, &ticket))
	return ticket, err
}

func (l *library) ibarrier() (ticket uintptr, err error) {
	err = l.Check("MPI_Ibarrier", l.Ibarrier(l.ctx, l.comm, &ticket))
	return ticket, err
}

func (l *library) test(ticket uintptr, received bool) (bool, Status, error) {
	var done, bytes int32
	var status libmpi.Status
	if err := l.Check("MPI_Test", l.Test(l.ctx, &ticket, &done, &status)); err != nil || done == 0 || !received {
		return done != 0, Status{}, err
	}
	source, tag := l.Envelope(&status)
	err := l.Check("MPI_Get_count", l.Get_count(&status, l.Byte, &bytes))
	return true, Status{Source: int(source), Tag: int(tag), Count: int(bytes)}, err
}

func (l *library) bcast(buf region, root int) error {
	return l.Check("MPI_Bcast", l.Bcast(l.ctx, buf.address, int32(buf.bytes), l.Byte, int32(root), l.comm))
}

func (l *library) allreduce(buf uintptr, count int, kind reflect.Kind, op Op) error {
	handle := [...]uintptr{Sum: l.Sum, Min: l.Min, Max: l.Max}[op]
	return l.Check("MPI_Allreduce", l.Allreduce(l.ctx, l.InPlace, buf, int32(count), l.Types[kind], handle, l.comm))
}

func (l *library) allgather(dst, src region) error {
	n := int32(src.bytes)
	return l.Check("MPI_Allgather", l.Allgather(l.ctx, src.address, n, l.Byte, dst.address, n, l.Byte, l.comm))
}

func (l *library) dup() (engine, error) {
	twin := &library{MPI: l.MPI, ctx: l.ctx}
	return twin, l.Check("MPI_Comm_dup", l.Comm_dup(l.ctx, l.comm, &twin.comm))
}

func (l *library) cart(dims, periodic []int32) (engine, error) {
	cart := &library{MPI: l.MPI, ctx: l.ctx}
	return cart, l.Check("MPI_Cart_create", l.Cart_create(l.ctx, l.comm, int32(len(dims)), &dims[0], &periodic[0], 0, &cart.comm))
}

func (l *library) free() error {
	comm := l.comm
	return l.Check("MPI_Comm_free", l.Comm_free(l.ctx, &comm))
}

func (l *library) abort(code int) {
	awaitReader(os.Stdout)
	awaitReader(os.Stderr)
	l.Abort(l.ctx, l.World, int32(code))
}

// awaitReader gives the launcher time to empty a pipe. MPICH's drops what is
// unread at an abort, which is just the message that explains it.
func awaitReader(f *os.File) {
	if info, err := f.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		var unread int32
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, f.Fd(), syscall.TIOCINQ, uintptr(unsafe.Pointer(&unread))); errno != 0 || unread == 0 {
			return
		}
	}
}
