// Package timers finds the functions that time.AfterFunc has yet to start.
//
// No goroutine stands for such a function, and the runtime does not list its timers. But they lie in the heap, and
// all look alike. So the package sets one of its own, and searches the heap for others of its likeness.
package timers

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"reflect"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"github.com/halogo/halogo/internal/native/offheap"
)

// A timer starts with a time.Timer. After some words of the runtime's own, it has these.
const (
	dueAt    = 0  // 0 once it has fired or been stopped
	actionAt = 16 // the runtime's function that starts a goroutine, and the type of its argument
	funcAt   = 32 // that argument
	tail     = 40
)

const never = math.MaxInt64

// Pending reports whether a function may yet be started, other than the time limit of package testing. Where it
// cannot tell, it reports true. It reads the whole heap, at about a gigabyte a second.
func Pending() bool {
	own := time.AfterFunc(never, func() {})
	defer own.Stop()
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return true
	}
	defer func() { _ = memory.Close() }() // it was only read

	// Copies of timers stay out of the heap, where a later search would find them.
	const modelBytes, pieceBytes = 128, 1 << 20
	room, err := offheap.Alloc[byte](modelBytes + pieceBytes)
	if err != nil {
		return true
	}
	defer offheap.Free(room)
	s := search{memory: memory, model: room[:modelBytes], own: int64(reflect.ValueOf(own).Pointer())}
	return !s.study() || !s.findsOwnAlone(room[modelBytes:])
}

type search struct {
	memory *os.File
	own    int64  // the address of the package's timer
	model  []byte // a copy of it
	due    int    // the offset of a timer's time
}

// study learns what a timer looks like.
func (s *search) study() bool {
	_, err := s.memory.ReadAt(s.model, s.own)
	s.due = bytes.Index(s.model, binary.NativeEndian.AppendUint64(nil, never))
	return err == nil && s.due >= 0 && s.due+tail <= len(s.model)
}

// findsOwnAlone reads the heap a piece at a time.
func (s *search) findsOwnAlone(room []byte) (found bool) {
	action, length := s.model[s.due+actionAt:s.due+funcAt], s.due+tail
	start, end := heapAround(s.own)
	for ; start < end; start += int64(len(room) - length) {
		piece := room[:min(int64(len(room)), end-start)]
		if _, err := s.memory.ReadAt(piece, start); err != nil {
			return false
		}
		for at := 0; at+length <= len(piece); at++ {
			skip := bytes.Index(piece[at+s.due+actionAt:len(piece)-(tail-funcAt)], action)
			if skip < 0 {
				break
			}
			at += skip
			if start+int64(at) == s.own {
				found = true
			} else if s.counts(piece[at:]) {
				return false
			}
		}
	}
	return found
}

// counts reports whether what has a timer's action is a timer that will start a function of the program.
func (s *search) counts(timer []byte) bool {
	word := binary.NativeEndian.Uint64
	due := word(timer[s.due+dueAt:])
	if due == 0 || due == never || !bytes.HasPrefix(timer, s.model[:unsafe.Sizeof(time.Timer{})]) {
		return false
	}
	var code [8]byte
	_, _ = s.memory.ReadAt(code[:], int64(word(timer[s.due+funcAt:]))) // or else it has no name, and counts
	return !strings.HasPrefix(runtime.FuncForPC(uintptr(word(code[:]))).Name(), "testing.")
}

// heapAround returns the run of writable mappings that holds an address, or nothing if that is not the whole heap.
func heapAround(address int64) (start, end int64) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	mappings, _ := os.ReadFile("/proc/self/maps") // or else there are none
	for line := range strings.Lines(string(mappings)) {
		var from, to int64
		if _, err := fmt.Sscanf(line, "%x-%x rw-p", &from, &to); err != nil {
			continue
		}
		if from != end && from > address {
			break
		}
		if from != end {
			start = from
		}
		end = to
	}
	if uint64(end-start) < stats.HeapSys+stats.StackInuse {
		return 0, 0
	}
	return start, end
}
