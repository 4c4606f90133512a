// Package dl finds and loads C libraries at run time, so that building needs
// no headers and one binary runs with or without them. Libraries stay loaded
// until the process ends.
package dl

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// dlerror is per thread, so it is read in the call that failed.
static void *open_library(const char *name, int global, char *why, size_t size) {
	void *h = dlopen(name, RTLD_NOW | (global ? RTLD_GLOBAL : RTLD_LOCAL));
	if (!h) snprintf(why, size, "%s", dlerror());
	return h;
}

static _Bool is_loaded(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD); }

struct wanted { const char *pattern, *path; };

static int match_name(struct dl_phdr_info *info, size_t size, void *data) {
	struct wanted *w = data;
	const char *slash = strrchr(info->dlpi_name, '/');
	if (slash && fnmatch(w->pattern, slash + 1, 0) == 0) w->path = info->dlpi_name;
	return w->path != 0;
}

static const char *loaded_path(const char *pattern) {
	struct wanted w = {pattern, 0};
	dl_iterate_phdr(match_name, &w);
	return w.path;
}

static const char *library_path(void *h) {
	struct link_map *map;
	return dlinfo(h, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

// A program that links the library itself owns the live copy of its variables.
static uintptr_t find_symbol(void *h, int global, const char *name) {
	void *own = dlsym(h, name);
	void *first = own && global ? dlsym(RTLD_DEFAULT, name) : 0;
	return (uintptr_t)(first ? first : own);
}
*/
import "C"

import (
	"os"
	"path/filepath"
	"strings"
	"unsafe"
)

// Library is a loaded library.
type Library struct {
	Path   string
	spec   Spec
	handle unsafe.Pointer
}

func isLoaded(file string) bool { return bool(C.is_loaded((*C.char)(CString(file)))) }

// loadedPath returns the path of a loaded library whose name matches a pattern, or "".
func loadedPath(pattern string) string {
	return C.GoString(C.loaded_path((*C.char)(CString(pattern))))
}

// Has reports whether the process has loaded a library whose file name matches a pattern.
func Has(pattern string) bool { return loadedPath(pattern) != "" }

// Loaded returns those of the spec's files that the process has loaded already.
func Loaded(s Spec) (libs []*Library) {
	for _, file := range append([]string{os.Getenv(s.Env)}, s.Files...) {
		if strings.Contains(file, "*") {
			file = loadedPath(file)
		}
		if file == "" || !isLoaded(file) {
			continue
		}
		if lib, _ := open(s, file); lib != nil {
			libs = append(libs, lib)
		}
	}
	return libs
}

// Preload loads the file at path if it can, so that a library which asks for
// it by its bare name finds it.
func Preload(path string) { open(Spec{}, path) }

func open(s Spec, path string) (*Library, string) {
	var why [1024]C.char
	var handle unsafe.Pointer
	KeepSignals(func() {
		handle = C.open_library((*C.char)(CString(path)), cBool(s.Global), &why[0], C.size_t(len(why)))
	})
	if handle == nil {
		return nil, C.GoString(&why[0])
	}
	return &Library{Path: filepath.Clean(C.GoString(C.library_path(handle))), spec: s, handle: handle}, ""
}

func cBool(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

// Symbol returns the address of a function or variable, or 0.
func (l *Library) Symbol(name string) uintptr {
	return uintptr(C.find_symbol(l.handle, cBool(l.spec.Global), (*C.char)(CString(name))))
}

// Resolve stores the address of each name in addrs. A name that ends in "?" may be absent.
func (l *Library) Resolve(addrs []uintptr, names ...string) error {
	for i, name := range names {
		name, optional := strings.CutSuffix(name, "?")
		if addrs[i] = l.Symbol(name); addrs[i] == 0 && !optional {
			return l.Unusable("it has no " + name)
		}
	}
	return nil
}

// Unusable returns the error for a library that loaded but will not do.
func (l *Library) Unusable(cause string) error {
	return l.spec.fail([]string{l.Path}, l.Path+": "+cause)
}
