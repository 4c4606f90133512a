package dl

/*
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>

static void *as_pointer(uintptr_t address) { return (void *)address; }
*/
import "C"

import (
	"bytes"
	"unsafe"
)

// Context is a CUDA context with the function that makes it current. A call
// that takes one enters it on the thread that makes the call, since a goroutine
// may change threads between any two calls. The zero value enters nothing.
type Context struct{ Enter, Handle uintptr }

// Exit ends the process through libc, which runs the C libraries' exit
// handlers. MPICH's launcher takes a rank that skips them for a crashed one.
func Exit(code int) { C.exit(C.int(code)) }

// Yield offers this thread's core to another process.
func Yield() { C.sched_yield() }

// Alloc returns n bytes that the collector neither moves nor frees.
func Alloc(n int) unsafe.Pointer { return C.malloc(C.size_t(n)) }

// Free releases memory from Alloc.
func Free(p unsafe.Pointer) { C.free(p) }

// Pointer returns the C or pinned memory at address.
func Pointer(address uintptr) unsafe.Pointer { return C.as_pointer(C.uintptr_t(address)) }

// CString returns s, terminated, in Go memory: it is valid for one C call.
func CString(s string) unsafe.Pointer { return unsafe.Pointer(&append([]byte(s), 0)[0]) }

// GoString copies the C string at address.
func GoString(address uintptr) string { return C.GoString((*C.char)(Pointer(address))) }

// Text returns what a C function wrote into buf, up to its terminator.
func Text(buf []byte) string {
	text, _, _ := bytes.Cut(buf, []byte{0})
	return string(text)
}
