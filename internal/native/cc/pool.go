package cc

/*
#cgo LDFLAGS: -lpthread
#include <stdint.h>
void halogo_run(void *function, uintptr_t *args, long parts, long workers);
void halogo_touch(void **args, long part, long parts, long worker);
*/
import "C"

import (
	"runtime"
	"unsafe"
)

// Function is a C function that does one of several parts of some work:
//
//	void f(void **args, long part, long parts, long worker)
//
// No two calls that run at once have the same worker.
type Function unsafe.Pointer

// Run does all parts on up to that many workers, of which the caller is the first. Each starts on its own
// contiguous share of the parts, so the same thread meets the same memory in every run, and then helps the others.
// The caller keeps alive what args point to, which must not lie on a stack.
func Run(f Function, args []uintptr, parts, workers int) {
	C.halogo_run(unsafe.Pointer(f), (*C.uintptr_t)(unsafe.Pointer(unsafe.SliceData(args))), C.long(parts), C.long(workers))
}

// Touch has each worker write to its share of some fresh pages, which places them near its core.
func Touch(memory unsafe.Pointer, bytes, workers int) {
	args := []uintptr{uintptr(memory), uintptr(bytes)}
	Run(Function(C.halogo_touch), args, workers, workers)
	runtime.KeepAlive(memory)
}
