package cu

/*
#include <stdint.h>

static int (*get_current)(uintptr_t *), (*set_current)(uintptr_t);

// The driver is asked every time, because other code may change a thread's context.
static int enter(uintptr_t context) {
	uintptr_t current;
	return get_current(&current) == 0 && current == context ? 0 : set_current(context);
}

static uintptr_t entry(uintptr_t get, uintptr_t set) {
	get_current = (void *)get;
	set_current = (void *)set;
	return get ? (uintptr_t)enter : set;
}
*/
import "C"

// enter is the C function that makes a context of the started driver current.
var enter uintptr

// entry returns a C function that sets a thread's context only if it has another, since asking is the lighter call.
func (l *Lib) entry() uintptr {
	return uintptr(C.entry(C.uintptr_t(l.Symbol("cuCtxGetCurrent")), C.uintptr_t(l.Symbol("cuCtxSetCurrent"))))
}
