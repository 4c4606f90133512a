package h5

/*
#include <stdint.h>
#include <stdio.h>

// H5E_error2_t; the table's ErrorRecord checks this layout against the header.
typedef struct { int64_t ids[3]; unsigned line; const char *function, *file, *desc; } record;

enum { max_messages = 16 };
typedef struct { unsigned count; char text[max_messages][1024]; } messages;

// The visitor is C because no bound function may call back into Go.
static int keep(unsigned n, const record *r, messages *m) {
	if (r->desc && m->count < max_messages) snprintf(m->text[m->count++], sizeof m->text[0], "%s", r->desc);
	return 0;
}

static uintptr_t visitor(void) { return (uintptr_t)keep; }
*/
import "C"

import "unsafe"

// Silence stops HDF5 from printing its errors. In thread-safe builds that holds for this thread only.
func (l *Lib) Silence() { l.Eset_auto2(H5E_DEFAULT, 0, nil) }

// Messages returns the errors of this thread's last call, innermost first. The next call erases them.
func (l *Lib) Messages() []string {
	m := new(C.messages)
	l.Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, uintptr(C.visitor()), unsafe.Pointer(m))
	texts := make([]string, m.count)
	for i := range texts {
		texts[i] = C.GoString(&m.text[i][0])
	}
	return texts
}
