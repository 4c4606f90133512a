// Package sharedfile lets all ranks write into one file at once, on any file system that they share.
//
// Linux's NFS client widens a write to its whole page, filled with zeros or with what it has cached, and so erases what
// another node writes to that page. Here each aligned block of the file has one writer: a rank writes the blocks that
// it has whole, and sends its fragments of others to their owners. That needs no locks, and makes writes long.
package sharedfile

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"sort"
	"syscall"
	"time"

	"github.com/halogo/halogo/mpi"
)

const (
	blockBytes  = 64 << 10  // the largest page of any platform
	stripeBytes = 256 << 10 // the blocks of a stripe have one owner
	outboxBytes = 512 << 10 // a rank holds up to this much in fragments, and then waits for the others
	headerBytes = 16        // of a fragment in a message: its offset and its length
)

// Observe sees each write that reaches the file, if a test has set it.
var Observe func(offset int64, data []byte)

// Range is the bytes of a file from Start up to End.
type Range struct{ Start, End int64 }

// Writer is one rank's access to the file. WriteAt and Close make collective calls, and belong on one goroutine.
type Writer struct {
	comm   *mpi.Comm
	shared []Range
	file   *os.File
	failed error // the first; the rank then writes no more, but still answers the others

	outbox []byte // fragments, each behind its header; during an exchange, those that arrive
	sent   []byte // the former, in the order of their owners
}

// Open opens an existing file, in whose shared ranges any rank may write bytes that no other does.
// Rank 0 owns every block that reaches outside a range, so it may write there by other means too.
// All ranks must call Close, which reports any failure.
func Open(c *mpi.Comm, path string, shared []Range) *Writer {
	w := &Writer{comm: c, shared: slices.Clone(shared)}
	slices.SortFunc(w.shared, func(a, b Range) int { return cmp.Compare(a.End, b.End) })
	if c.Size() > 1 {
		w.outbox, w.sent = make([]byte, 0, outboxBytes), make([]byte, 0, outboxBytes)
	}
	var err error
	if w.file, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		w.failed = fmt.Errorf("%w; all ranks must share the file system", err)
	}
	return w
}

// owner returns the rank that writes the fragments of the block around an offset.
func (w *Writer) owner(offset int64) int {
	block := offset - offset%blockBytes
	i := sort.Search(len(w.shared), func(i int) bool { return w.shared[i].End >= block+blockBytes })
	if i == len(w.shared) || block < w.shared[i].Start {
		return 0
	}
	// Scrambled, since ranks are often a power of two apart, and would all send to the same few at once.
	const golden = 0x9e3779b97f4a7c15
	rank, _ := bits.Mul64(uint64(block/stripeBytes)*golden, uint64(w.comm.Size()))
	return int(rank)
}

// WriteAt may wait until the other ranks have as much to pass on, or are in Close. It does not keep data.
func (w *Writer) WriteAt(data []byte, offset int64) error {
	for len(data) > 0 && w.failed == nil {
		n := min(len(data), blockBytes-int(offset%blockBytes))
		switch {
		case w.comm.Size() == 1:
			n = len(data)
			w.put(data, offset)
		case n == blockBytes:
			n = len(data) - len(data)%blockBytes
			w.put(data[:n], offset)
		default:
			w.hold(data[:n], offset)
		}
		data, offset = data[n:], offset+int64(n)
	}
	return w.failed
}

func (w *Writer) hold(data []byte, offset int64) {
	if len(w.outbox)+headerBytes+len(data) > outboxBytes {
		_, err := w.exchange(true)
		w.failed = cmp.Or(w.failed, err)
	}
	w.outbox = fragment{offset, data}.appendTo(w.outbox)
}

type fragment struct {
	offset int64
	data   []byte
}

func (f fragment) appendTo(message []byte) []byte {
	message = binary.LittleEndian.AppendUint64(message, uint64(f.offset))
	message = binary.LittleEndian.AppendUint64(message, uint64(len(f.data)))
	return append(message, f.data...)
}

// sorted returns the fragments of a message in the order of a key.
func sorted(message []byte, key func(offset int64) int64) (all []fragment) {
	for len(message) > 0 {
		offset, n := binary.LittleEndian.Uint64(message), binary.LittleEndian.Uint64(message[8:])
		all = append(all, fragment{int64(offset), message[headerBytes:][:n]})
		message = message[headerBytes+n:]
	}
	slices.SortFunc(all, func(a, b fragment) int { return cmp.Compare(key(a.offset), key(b.offset)) })
	return all
}

// exchange takes all ranks' fragments to their owners, and reports whether any rank has more to come.
func (w *Writer) exchange(more bool) (anyMore bool, err error) {
	news := []int{0, len(w.outbox)}
	if more {
		news[0] = 1
	}
	if err := restingMax(w.comm, news); err != nil || news[1] == 0 {
		return false, err
	}
	sendCounts, receiveCounts := make([]int, w.comm.Size()), make([]int, w.comm.Size())
	w.sent = w.sent[:0]
	for _, f := range sorted(w.outbox, func(offset int64) int64 { return int64(w.owner(offset)) }) {
		w.sent = f.appendTo(w.sent)
		sendCounts[w.owner(f.offset)] += headerBytes + len(f.data)
	}
	w.outbox = w.outbox[:0]
	if err := mpi.Alltoall(w.comm, receiveCounts, sendCounts); err != nil {
		return false, err
	}
	total := 0
	for _, n := range receiveCounts {
		total += n
	}
	if total > cap(w.outbox) {
		w.outbox = make([]byte, 0, total+total/4)
	}
	received := w.outbox[:total]
	if err := mpi.Alltoallv(w.comm, received, receiveCounts, w.sent, sendCounts); err != nil {
		return false, err
	}
	w.putJoined(sorted(received, func(offset int64) int64 { return offset }))
	return news[0] == 1, nil
}

// putJoined makes one write of fragments that follow each other. It joins them in the memory of those that were sent.
func (w *Writer) putJoined(all []fragment) {
	w.sent = w.sent[:0]
	for i, f := range all {
		w.sent = append(w.sent, f.data...)
		end := f.offset + int64(len(f.data))
		if i == len(all)-1 || all[i+1].offset != end || end%stripeBytes == 0 {
			w.put(w.sent, end-int64(len(w.sent)))
			w.sent = w.sent[:0]
		}
	}
}

func (w *Writer) put(data []byte, offset int64) {
	if w.failed != nil {
		return
	}
	if Observe != nil {
		Observe(offset, data)
	}
	_, w.failed = w.file.WriteAt(data, offset)
	if len(data) >= blockBytes {
		const startWriting = 2
		// The disk then works while the next piece is copied. It is only a hint: Sync reports what fails.
		_ = syscall.SyncFileRange(int(w.file.Fd()), offset, int64(len(data)), startWriting)
	}
}

// Close is collective. It returns once this rank's blocks are on the disk, or with this rank's failure.
func (w *Writer) Close() error {
	var err error
	for more := w.comm.Size() > 1; more; {
		more, err = w.exchange(false)
	}
	err = cmp.Or(w.failed, err)
	if w.file == nil {
		return err
	}
	if err == nil {
		err = w.file.Sync()
	}
	return errors.Join(err, w.file.Close())
}

// Rest is a barrier that sleeps. MPI's own would spin on a core that the time loop needs,
// for as long as the slowest disk takes.
func Rest(c *mpi.Comm) error { return restingMax(c, []int{0}) }

func restingMax(c *mpi.Comm, values []int) error {
	request, err := mpi.Iallreduce(c, values, values, mpi.Max)
	for pause, done := 10*time.Microsecond, false; err == nil && !done; pause = min(2*pause, time.Millisecond) {
		done, _, err = request.Test()
		if !done {
			time.Sleep(pause)
		}
	}
	return err
}
