package mpi

import (
	"errors"
	"os"
	"runtime"
	"sync"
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
	gate *gate
	comm uintptr
}

// gate lets one goroutine at a time into a library that runs at MPI_THREAD_SERIALIZED. At MPI_THREAD_MULTIPLE it is nil.
type gate struct{ mu sync.Mutex }

func (g *gate) enter() {
	if g != nil {
		g.mu.Lock()
	}
}

func (g *gate) leave() {
	if g != nil {
		g.mu.Unlock()
	}
}

// force enters, and gives up on a call that does not return.
func (g *gate) force() {
	for start := time.Now(); g != nil && !g.mu.TryLock() && time.Since(start) < time.Second; {
		runtime.Gosched()
	}
}

// on returns the same library with another communicator.
func (l *library) on(comm uintptr) *library {
	return &library{MPI: l.MPI, ctx: l.ctx, gate: l.gate, comm: comm}
}

// counted calls f with a count and a datatype that make up the bytes. Past the
// limit that is one item of a type made of large pieces and a rest, so it stays
// one message, which any receive matches. MPI keeps a freed type while it is in use.
func (l *library) counted(call string, bytes int, f func(count int32, datatype uintptr) int32) error {
	l.gate.enter()
	defer l.gate.leave()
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

// send blocks, and so is only for a message that needs no receive.
func (l *library) send(src region, dest, tag int) error {
	return l.counted("MPI_Send", src.bytes, func(n int32, datatype uintptr) int32 {
		return l.Send(l.ctx, src.address, n, datatype, int32(dest), int32(tag), l.comm)
	})
}

func (l *library) isend(src region, dest, tag int) (ticket uintptr, err error) {
	err = l.counted("MPI_Isend", src.bytes, func(n int32, datatype uintptr) int32 {
		return l.Isend(l.ctx, src.address, n, datatype, int32(dest), int32(tag), l.comm, &ticket)
	})
	return ticket, err
}

func (l *library) issend(src region, dest, tag int) (ticket uintptr, err error) {
	if !l.HasIssend() {
		return 0, l.Unusable("it has no MPI_Issend")
	}
	err = l.counted("MPI_Issend", src.bytes, func(n int32, datatype uintptr) int32 {
		return l.Issend(l.ctx, src.address, n, datatype, int32(dest), int32(tag), l.comm, &ticket)
	})
	return ticket, err
}

func (l *library) claim(s Status) (handle uintptr, err error) {
	if !l.HasImprobe() || !l.HasImrecv() {
		return 0, l.Unusable("it has no matched probes")
	}
	l.gate.enter()
	defer l.gate.leave()
	var found int32
	var status libmpi.Status
	err = l.Check("MPI_Improbe", l.Improbe(l.ctx, int32(s.Source), int32(s.Tag), l.comm, &found, &handle, &status))
	if err == nil && found == 0 {
		err = errors.New("MPI_Improbe has lost the message that MPI_Iprobe found")
	}
	return handle, err
}

func (l *library) imrecv(dst region, handle uintptr) (ticket uintptr, err error) {
	err = l.counted("MPI_Imrecv", dst.bytes, func(n int32, datatype uintptr) int32 {
		return l.Imrecv(l.ctx, dst.address, n, datatype, &handle, &ticket)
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
	l.gate.enter()
	defer l.gate.leave()
	from, label := l.wildcards(source, tag)
	var found int32
	var status libmpi.Status
	if err := l.Check("MPI_Iprobe", l.Iprobe(l.ctx, from, label, l.comm, &found, &status)); err != nil || found == 0 {
		return false, Status{}, err
	}
	sender, label, bytes := l.Envelope(&status)
	return true, Status{Source: int(sender), Tag: int(label), Count: int(bytes)}, nil
}

func (l *library) withdraw(ticket uintptr) {
	l.gate.enter()
	defer l.gate.leave()
	if l.Cancel(l.ctx, &ticket) == 0 && l.HasRequest_free() {
		l.Request_free(l.ctx, &ticket)
	}
}

func (l *library) test(ticket uintptr) (bool, error) {
	l.gate.enter()
	defer l.gate.leave()
	var done int32
	var status libmpi.Status
	err := l.Check("MPI_Test", l.Test(l.ctx, &ticket, &done, &status))
	return done != 0, err
}

func (l *library) shape() (int, int, error) {
	l.gate.enter()
	defer l.gate.leave()
	var rank, size int32
	err := errors.Join(l.Check("MPI_Comm_rank", l.Comm_rank(l.comm, &rank)), l.Check("MPI_Comm_size", l.Comm_size(l.comm, &size)))
	return int(rank), int(size), err
}

// derive returns the communicator that make stores, with errors that return even if its parent is C's.
func (l *library) derive(call string, make func(comm *uintptr) int32) (engine, error) {
	l.gate.enter()
	defer l.gate.leave()
	child := l.on(0)
	if err := l.Check(call, make(&child.comm)); err != nil {
		return nil, err
	}
	return child, l.Check("MPI_Comm_set_errhandler", l.Comm_set_errhandler(child.comm, l.ErrorsReturn))
}

func (l *library) dup() (engine, error) {
	return l.derive("MPI_Comm_dup", func(c *uintptr) int32 { return l.Comm_dup(l.ctx, l.comm, c) })
}

// handleBytes is the room that idup needs.
const handleBytes = 8

func (l *library) idup(room []byte) (ticket uintptr, err error) {
	if !l.HasComm_idup() {
		return 0, l.Unusable("it has no MPI_Comm_idup")
	}
	clear(room)
	l.gate.enter()
	defer l.gate.leave()
	err = l.Check("MPI_Comm_idup", l.Comm_idup(l.ctx, l.comm, &as[uintptr](room)[0], &ticket))
	return ticket, err
}

func (l *library) duplicate(room []byte) (engine, error) {
	return l.derive("MPI_Comm_idup", func(c *uintptr) int32 {
		*c = as[uintptr](room)[0]
		return 0
	})
}

// dupAside is dup where the other ranks may be long in coming. It leaves the library to other goroutines meanwhile.
func dupAside(s *session, e engine) (engine, error) {
	room, err := s.scratch.take(handleBytes)
	if err != nil {
		return nil, err
	}
	defer s.scratch.giveBack(room)
	ticket, err := e.idup(room)
	if err != nil {
		return nil, err
	}
	s.await(briefly, nil, func() (done bool) {
		done, err = e.test(ticket)
		return done || err != nil
	})
	if err != nil {
		return nil, err
	}
	return e.duplicate(room)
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
	l.gate.enter()
	defer l.gate.leave()
	comm := l.comm
	return l.Check("MPI_Comm_free", l.Comm_free(l.ctx, &comm))
}

func (l *library) abort(code int) {
	awaitReader(os.Stdout)
	awaitReader(os.Stderr)
	l.gate.force()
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
