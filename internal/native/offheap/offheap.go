// Package offheap allocates host memory outside Go's heap, which MPI may use with no copy.
//
// A network card reaches memory through registrations, which MPI libraries cache by address and drop when
// libc unmaps the pages. Go's runtime gives pages back by raw system calls, which those caches never see.
// Memory from here comes from libc and returns to it.
package offheap

/*
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

static void *map_pages(size_t bytes) {
	void *p = mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return p == MAP_FAILED ? 0 : p;
}

// A kernel without huge pages refuses the advice, which does no harm.
static void advise_huge(void *p, size_t bytes) { madvise(p, bytes, MADV_HUGEPAGE); }
*/
import "C"

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/halogo/halogo/internal/elem"
)

const (
	alignment = 128
	ownPages  = 64 << 10 // from this size on, a block has a mapping of its own
	hugePage  = 2 << 20

	// Arrays that all start at the same place in a page compete for the same cache sets when a loop walks
	// them together, so successive mappings start at different multiples of this.
	stagger  = 4096 + 3*alignment
	staggers = 16
)

// block is one allocation.
type block struct {
	start, end uintptr        // of the part that was handed out
	base       unsafe.Pointer // as libc returned it
	mapped     int            // the mapping's length, or 0 for memory from calloc
}

var (
	mu       sync.RWMutex
	blocks   []block // by address
	mappings atomic.Uint32
)

// Alloc returns n zeroed values, aligned to 128 bytes. T holds no pointers. The pages of a large
// allocation are untouched, so that the thread which first writes one decides where it lies.
func Alloc[T any](n int) ([]T, error) {
	t := reflect.TypeFor[T]()
	if err := elem.Check(t); err != nil {
		return nil, err
	}
	if n < 0 || n > math.MaxInt/2/int(t.Size()) {
		return nil, fmt.Errorf("%d values of type %v cannot be allocated: the count is negative or too large", n, t)
	}
	if n == 0 {
		return []T{}, nil
	}
	bytes := n * int(t.Size())
	start, b := obtain(bytes)
	if start == nil {
		return nil, fmt.Errorf("the host has no room for %d more bytes: use a smaller problem or more nodes", bytes)
	}
	b.start, b.end = uintptr(start), uintptr(start)+uintptr(bytes)

	mu.Lock()
	defer mu.Unlock()
	i, _ := find(b.start)
	blocks = slices.Insert(blocks, i, b)
	return unsafe.Slice((*T)(start), n), nil
}

// obtain returns the start of that many bytes from libc, or nil.
func obtain(bytes int) (unsafe.Pointer, block) {
	if bytes < ownPages {
		base := C.calloc(1, C.size_t(bytes+alignment))
		return roundUp(base, alignment), block{base: base}
	}
	offset := int(mappings.Add(1)%staggers) * stagger
	length := offset + bytes
	if bytes >= 2*hugePage {
		length += hugePage
	}
	b := block{base: C.map_pages(C.size_t(length)), mapped: length}
	if b.base == nil {
		return nil, b
	}
	first := b.base
	if bytes >= 2*hugePage {
		first = roundUp(first, hugePage)
		C.advise_huge(first, C.size_t(offset+bytes))
	}
	return unsafe.Add(first, offset), b
}

func roundUp(p unsafe.Pointer, unit uintptr) unsafe.Pointer { return unsafe.Add(p, -uintptr(p)%unit) }

// Free releases what Alloc returned, which may have been shortened at its end. It ignores a slice with no
// capacity, and panics on any other that is not a live allocation.
func Free[T any](s []T) {
	if cap(s) == 0 {
		return
	}
	b := forget(uintptr(unsafe.Pointer(unsafe.SliceData(s))))
	if b.mapped == 0 {
		C.free(b.base)
		return
	}
	C.munmap(b.base, C.size_t(b.mapped))
}

func forget(start uintptr) block {
	mu.Lock()
	defer mu.Unlock()
	i, found := find(start)
	if !found {
		panic("offheap: Free of memory that is freed already, or did not come from Alloc")
	}
	b := blocks[i]
	blocks = slices.Delete(blocks, i, i+1)
	return b
}

// Contains reports whether the bytes at p lie within one live allocation.
func Contains(p unsafe.Pointer, bytes int) bool {
	mu.RLock()
	defer mu.RUnlock()
	i, found := find(uintptr(p))
	if !found {
		i--
	}
	return i >= 0 && uintptr(p)+uintptr(bytes) <= blocks[i].end
}

// Size returns the bytes of the live allocation that starts at p, or 0 if there is none.
func Size(p unsafe.Pointer) int {
	mu.RLock()
	defer mu.RUnlock()
	i, found := find(uintptr(p))
	if !found {
		return 0
	}
	return int(blocks[i].end - blocks[i].start)
}

func find(start uintptr) (int, bool) {
	return slices.BinarySearchFunc(blocks, start, func(b block, at uintptr) int { return cmp.Compare(b.start, at) })
}
