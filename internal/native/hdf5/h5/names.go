package h5

/*
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Names, each with its NUL, one after another.
typedef struct { char *text; size_t size, room; } names;

static int add(names *all, const char *name) {
	size_t size = strlen(name) + 1;
	if (all->size + size > all->room) {
		size_t room = 2 * (all->size + size);
		char *text = realloc(all->text, room);
		if (!text) return -1;
		all->text = text;
		all->room = room;
	}
	memcpy(all->text + all->size, name, size);
	all->size += size;
	return 0;
}

// The visitors are C because no bound function may call back into Go.
static int member(int64_t group, const char *name, names *all) { return add(all, name); }

static int hop(const char *from, const char *group, const char *to, const char *object, unsigned *flags, int64_t access,
		names *all) {
	return add(all, from) ? -1 : add(all, to);
}

static uintptr_t member_visitor(void) { return (uintptr_t)member; }
static uintptr_t hop_visitor(void) { return (uintptr_t)hop; }
*/
import "C"

import (
	"strings"
	"unsafe"
)

// Members returns the names in a group, and a negative status on failure.
// Asking for each by its index would take quadratic time.
func (l *Lib) Members(group int64) (members []string, status int32) {
	members = collect(func(all unsafe.Pointer) { status = l.Giterate(group, ".", nil, uintptr(C.member_visitor()), all) })
	return members, status
}

// OpenTraced is Oopen with a list of link access properties that serves no later call. For each external link on the
// way, hops has the path of the file that holds it, and then the file that it names.
func (l *Lib) OpenTraced(place int64, name string, access int64) (object int64, hops []string) {
	hops = collect(func(all unsafe.Pointer) {
		object = int64(l.Pset_elink_cb(access, uintptr(C.hop_visitor()), all))
		if object >= 0 {
			object = l.Oopen(place, name, access)
		}
	})
	return object, hops
}

// collect lends a list in C's memory, since a list of properties keeps its address.
func collect(fill func(all unsafe.Pointer)) []string {
	all := (*C.names)(C.malloc(C.sizeof_names))
	defer C.free(unsafe.Pointer(all))
	C.memset(unsafe.Pointer(all), 0, C.sizeof_names)
	fill(unsafe.Pointer(all))
	defer C.free(unsafe.Pointer(all.text))
	list := strings.Split(string(unsafe.Slice((*byte)(unsafe.Pointer(all.text)), all.size)), "\x00")
	return list[:len(list)-1]
}
