package mpi

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"syscall"

	"github.com/halogo/halogo/internal/elem"
)

// NewSharedWindow allocates n zeroed values for this rank, in memory that all ranks of c map. They must be on one
// node, as those of [Comm.SplitByNode] are. It returns a window on the values and every rank's part, which lie end
// to end and last until [Window.Close]. A rank may load and store in any part, ordered by the window's fences or
// locks. It is collective.
func NewSharedWindow[T any](c *Comm, n int) (w *Window, parts [][]T, err error) {
	k := named("NewSharedWindow")
	k.elem = reflect.TypeFor[T]()
	size := int(k.elem.Size())
	if k.refusal = elem.Check(k.elem); k.refusal == nil && (n < 0 || n > math.MaxInt/size/max(c.Size(), 1)) {
		k.refusal = fmt.Errorf("%d values cannot be allocated: the count is negative or too large", n)
	}
	if w, err = c.newWindow(k, n); err != nil {
		return nil, nil, err
	}
	if err := w.share(size); err != nil {
		return nil, nil, wrap(k.name, errors.Join(err, w.unmap(), w.comm.Close()))
	}
	rest := as[T](w.mapping)
	for _, length := range w.lengths {
		parts, rest = append(parts, rest[:length:length]), rest[length:]
	}
	own, _ := memoryOf(parts[c.rank]) // its type has been checked
	w.open(attachment{memory: own})
	return w, parts, nil
}

// share maps one file for elements of that size on all ranks. Its name goes once all have mapped it, so that a job
// that is killed later leaves nothing.
func (w *Window) share(size int) error {
	c := w.comm
	if totalOf(w.lengths) == 0 {
		return nil
	}
	key, err := AllreduceValue(c, rand.Uint64(), BitXor)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("/dev/shm/halogo-%016x", key)
	if c.rank == 0 {
		if err = os.WriteFile(name, nil, 0o600); err == nil {
			defer func() { _ = os.Remove(name) }() // the window does not depend on it
		}
	}
	if err := Agree(c, err); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err == nil {
		defer func() { _ = file.Close() }() // nothing is written through it
	} else {
		err = fmt.Errorf("rank %d shares no memory with rank 0, so use a communicator from SplitByNode: %w", c.rank, err)
	}
	if err := Agree(c, err); err != nil {
		return err
	}
	return Agree(c, w.mapFile(int(file.Fd()), size))
}

// mapFile reserves this rank's pages, which puts them near it, and makes a lack of room an error instead of a signal.
func (w *Window) mapFile(fd, size int) error {
	before, bytes := totalOf(w.lengths[:w.comm.rank]), totalOf(w.lengths)*size
	var err error
	for own := w.lengths[w.comm.rank]; own > 0; {
		if err = syscall.Fallocate(fd, 0, int64(before*size), int64(own*size)); !errors.Is(err, syscall.EINTR) {
			break
		}
	}
	mapping, failure := syscall.Mmap(fd, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	w.mapping = mapping
	if err = cmp.Or(err, failure); err != nil {
		return fmt.Errorf("sharing %d bytes in /dev/shm: %w", bytes, err)
	}
	return nil
}

func (w *Window) unmap() error {
	if w.mapping == nil {
		return nil
	}
	return syscall.Munmap(w.mapping)
}

func totalOf(lengths []int) (total int) {
	for _, length := range lengths {
		total += length
	}
	return total
}
