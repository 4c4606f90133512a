package dl

/*
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct { struct sigaction of[NSIG]; } handlers;

static void save_handlers(handlers *h) {
	for (int s = 1; s < NSIG; s++) sigaction(s, 0, &h->of[s]);
}

static void restore_handlers(const handlers *h) {
	for (int s = 1; s < NSIG; s++) {
		struct sigaction now;
		const struct sigaction *was = &h->of[s];
		// Go's handler, put back without SA_ONSTACK, is as fatal as a foreign one.
		if (was->sa_handler != SIG_DFL && sigaction(s, 0, &now) == 0 && (now.sa_handler != was->sa_handler || now.sa_flags != was->sa_flags))
			sigaction(s, was, 0);
	}
}

static void *as_pointer(uintptr_t address) { return (void *)address; }
*/
import "C"

import (
	"bytes"
	"sync"
	"unsafe"
)

// Context is a CUDA context with the function that makes it current. A call
// that takes one enters it on the thread that makes the call, since a goroutine
// may change threads between any two calls. The zero value enters nothing.
type Context struct{ Enter, Handle uintptr }

// keeping stops one KeepSignals from saving, and later restoring, the handlers that another is about to remove.
var keeping sync.Mutex

// KeepSignals runs f, then puts back the signal handlers that f replaced. UCX
// and MPICH take over SIGSEGV, SIGHUP and SIGUSR1, after which a recoverable
// panic or signal.Notify would kill the process. f must not load a library.
func KeepSignals(f func()) {
	keeping.Lock()
	defer keeping.Unlock()
	saved := (*C.handlers)(Alloc(C.sizeof_handlers))
	defer Free(unsafe.Pointer(saved))
	C.save_handlers(saved)
	defer C.restore_handlers(saved)
	f()
}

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
