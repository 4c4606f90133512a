package mpi

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"github.com/halogo/halogo/internal/native/dl"
	"github.com/halogo/halogo/internal/native/libmpi"
)

// countLimit is the largest count that goes to MPI, whose counts are ints. Tests lower it.
var countLimit = 1 << 30

// library is a communicator of an MPI library.
type library struct {
	*libmpi.MPI
	ctx  dl.Context
	comm uintptr
}

// counted calls f with a count and a datatype that make up the bytes. Past the
// limit that is one item of a type made of large pieces and a rest, so it stays
// one message, which any receive matches. MPI keeps a freed type while it is in use.
func (l *library) counted(call string, bytes int, f func(count int32, datatype uintptr) int32) error {
	if bytes <= countLimit {
		return l.Check(call, f(int32(bytes), l.Byte))
	}
	var piece, whole uintptr
	if err := l.Check("MPI_Type_contiguous", l.Type_contiguous(int32(countLimit), l.Byte, &piece)); err != nil {
		return err
	}
	defer l.Type_free(&piece)
	counts := [2]int32{int32(bytes / countLimit), int32(bytes % countLimit)}
	offsets := [2]int64{0, int64(bytes - bytes%countLimit)}
	if err := l.Check("MPI_Type_create_struct", l.Type_create_struct(2, &counts[0], &offsets[0], l.Handles(piece, l.Byte), &whole)); err != nil {
		return err
	}
	defer l.Type_free(&whole)
	if err := l.Check("MPI_Type_commit", l.Type_commit(&whole)); err != nil {
		return err
	}
	return l.Check(call, f(1, whole))
}

func (l *library) wildcards(source, tag int) (from, label int32) {
	from, label = int32(source), int32(tag)
	if source == AnySource {
		from = l.AnySource
	}
	if tag == AnyTag {
		label = l.AnyTag
	}
	return from, label
}

func (l *library) status(s *libmpi.Status) Status {
	source, tag, bytes := l.Envelope(s)
	return Status{Source: int(source), Tag: int(tag), Count: int(bytes)}
}

func (l *library) send(src region, dest, tag int) error {
	if src.bytes <= countLimit { // here and in recv, counted's calls would show in the latency
		return l.Check("MPI_Send", l.Send(l.ctx, src.address, int32(src.bytes), l.Byte, int32(dest), int32(tag), l.comm))
	}
	return l.counted("MPI_Send", src.bytes, func(n int32, datatype uintptr) int32 {
		return l.Send(l.ctx, src.address, n, datatype, int32(dest), int32(tag), l.comm)
	})
}

func (l *library) recv(dst region, source, tag int) (Status, error) {
	from, label := l.wildcards(source, tag)
	var status libmpi.Status
	if dst.bytes <= countLimit {
		code := l.Recv(l.ctx, dst.address, int32(dst.bytes), l.Byte, from, label, l.comm, &status)
		return l.status(&status), l.Check("MPI_Recv", code)
	}
	err := l.counted("MPI_Recv", dst.bytes, func(n int32, datatype uintptr) int32 {
		return l.Recv(l.ctx, dst.address, n, datatype, from, label, l.comm, &status)
	})
	return l.status(&status), err
}

func (l *library) isend(src region, dest, tag int) (ticket uintptr, err error) {
	err = l.counted("MPI_Isend", src.bytes, func(n int32, datatype uintptr) int32 {
		return l.Isend(l.ctx, src.address, n, datatype, int32(dest), int32(tag), l.comm, &ticket)
	})
	return ticket, err
}

func (l *library) irecv(dst region, source, tag int) (ticket uintptr, err error) {
	from, label := l.wildcards(source, tag)
	err = l.counted("MPI_Irecv", dst.bytes, func(n int32, datatype uintptr) int32 {
		return l.Irecv(l.ctx, dst.address, n, datatype, from, label, l.comm, &ticket)
	})
	return ticket, err
}

func (l *library) iprobe(source, tag int) (bool, Status, error) {
	from, label := l.wildcards(source, tag)
	var found int32
	var status libmpi.Status
	if err := l.Check("MPI_Iprobe", l.Iprobe(l.ctx, from, label, l.comm, &found, &status)); err != nil || found == 0 {
		return false, Status{}, err
	}
	return true, l.status(&status), nil
}

func (l *library) ibarrier() (ticket uintptr, err error) {
	err = l.Check("MPI_Ibarrier", l.Ibarrier(l.ctx, l.comm, &ticket))
	return ticket, err
}

func (l *library) cancel(ticket uintptr) error {
	return l.Check("MPI_Cancel", l.Cancel(l.ctx, &ticket))
}

func (l *library) test(ticket uintptr, mayBeCancelled bool) (bool, Status, error) {
	var done, cancelled int32
	var status libmpi.Status
	if err := l.Check("MPI_Test", l.Test(l.ctx, &ticket, &done, &status)); err != nil || done == 0 {
		return false, Status{}, err
	}
	if mayBeCancelled && l.Test_cancelled(&status, &cancelled) == 0 && cancelled != 0 {
		return true, cancelledStatus, nil
	}
	return true, l.status(&status), nil
}

func (l *library) bcast(buf region, root int) error {
	return l.counted("MPI_Bcast", buf.bytes, func(n int32, datatype uintptr) int32 {
		return l.Bcast(l.ctx, buf.address, n, datatype, int32(root), l.comm)
	})
}

func (l *library) pass(b blocks) error {
	whole, part, root := b.whole.address, b.part.address, int32(b.root)
	if b.inPlace {
		part = l.InPlace
	}
	call := [...]string{gather: "MPI_Gather", scatter: "MPI_Scatter", allgather: "MPI_Allgather", alltoall: "MPI_Alltoall"}[b.pattern]
	return l.counted(call, b.bytes, func(n int32, datatype uintptr) int32 {
		switch b.pattern {
		case gather:
			return l.Gather(l.ctx, part, n, datatype, whole, n, datatype, root, l.comm)
		case scatter:
			return l.Scatter(l.ctx, whole, n, datatype, part, n, datatype, root, l.comm)
		case allgather:
			return l.Allgather(l.ctx, part, n, datatype, whole, n, datatype, l.comm)
		default:
			return l.Alltoall(l.ctx, part, n, datatype, whole, n, datatype, l.comm)
		}
	})
}

func (l *library) combine(f folding) (ticket uintptr, err error) {
	n, datatype := int32(f.count), l.Types[f.kind]
	op := [...]uintptr{Sum: l.Sum, Min: l.Min, Max: l.Max, Product: l.Prod}[f.op]
	switch {
	case f.fold == allreduce:
		err = l.Check("MPI_Allreduce", l.Allreduce(l.ctx, l.InPlace, f.address, n, datatype, op, l.comm))
	case f.fold == iallreduce:
		err = l.Check("MPI_Iallreduce", l.Iallreduce(l.ctx, l.InPlace, f.address, n, datatype, op, l.comm, &ticket))
	case f.fold == scan:
		err = l.Check("MPI_Scan", l.Scan(l.ctx, l.InPlace, f.address, n, datatype, op, l.comm))
	case f.isRoot:
		err = l.Check("MPI_Reduce", l.Reduce(l.ctx, l.InPlace, f.address, n, datatype, op, int32(f.root), l.comm))
	default:
		err = l.Check("MPI_Reduce", l.Reduce(l.ctx, f.address, 0, n, datatype, op, int32(f.root), l.comm))
	}
	return ticket, err
}

func (l *library) shape() (int, int, error) {
	var rank, size int32
	err := errors.Join(l.Check("MPI_Comm_rank", l.Comm_rank(l.comm, &rank)), l.Check("MPI_Comm_size", l.Comm_size(l.comm, &size)))
	return int(rank), int(size), err
}

// derive returns the communicator that make stores, with errors that return even if its parent is C's.
func (l *library) derive(call string, make func(comm *uintptr) int32) (engine, error) {
	child := &library{MPI: l.MPI, ctx: l.ctx}
	if err := l.Check(call, make(&child.comm)); err != nil {
		return nil, err
	}
	return child, l.Check("MPI_Comm_set_errhandler", l.Comm_set_errhandler(child.comm, l.ErrorsReturn))
}

func (l *library) dup() (engine, error) {
	return l.derive("MPI_Comm_dup", func(c *uintptr) int32 { return l.Comm_dup(l.ctx, l.comm, c) })
}

func (l *library) split(colour, key int) (engine, error) {
	return l.derive("MPI_Comm_split", func(c *uintptr) int32 { return l.Comm_split(l.ctx, l.comm, int32(colour), int32(key), c) })
}

func (l *library) splitByNode() (engine, error) {
	return l.derive("MPI_Comm_split_type", func(c *uintptr) int32 { return l.Comm_split_type(l.ctx, l.comm, l.Shared, 0, l.InfoNull, c) })
}

func (l *library) cart(dims, periodic []int32) (engine, error) {
	return l.derive("MPI_Cart_create", func(c *uintptr) int32 {
		return l.Cart_create(l.ctx, l.comm, int32(len(dims)), &dims[0], &periodic[0], 0, c)
	})
}

func (l *library) cartSub(keep []int32) (engine, error) {
	return l.derive("MPI_Cart_sub", func(c *uintptr) int32 { return l.Cart_sub(l.ctx, l.comm, &keep[0], c) })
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
