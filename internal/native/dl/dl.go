// Package dl finds and loads C libraries at run time, so that building needs
// no headers and one binary runs with or without them. Libraries stay loaded
// until the process ends.
package dl

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// dlerror is per thread, so it is read in the call that failed.
static void *open_library(const char *name, int global, char *why, size_t size) {
	void *h = dlopen(name, RTLD_NOW | (global ? RTLD_GLOBAL : RTLD_LOCAL));
	if (!h) snprintf(why, size, "%s", dlerror());
	return h;
}

static _Bool is_loaded(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD); }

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
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"
)

// Spec says how to find one library.
type Spec struct {
	Name   string   // as users know it, such as "HDF5"
	Env    string   // variable that names the file; when set, nothing else is tried
	Files  []string // file names, best first
	First  []string // folders searched before the system loader's path
	Dirs   []string // folders searched after it and the conda prefix
	Cure   string   // what to install
	Global bool     // show its symbols to the plug-ins that it loads
}

// Library is a loaded library.
type Library struct {
	Path   string
	spec   Spec
	handle unsafe.Pointer
}

// ErrMissing matches the Error of a library that is not installed, as opposed
// to one that is there, or was asked for by name, and is unusable.
var ErrMissing = errors.New("library not found")

// Error reports a library that could not be loaded.
type Error struct {
	Library string   // its name
	Tried   []string // the files looked for
	Cause   string   // why one was unusable; empty if none was found
	Cure    string   // what to install or set
}

func (e *Error) Error() string {
	if e.Cause != "" {
		return fmt.Sprintf("%s cannot be used (%s): %s", e.Library, e.Cause, e.Cure)
	}
	return fmt.Sprintf("%s not found (tried %s): %s", e.Library, strings.Join(e.Tried, ", "), e.Cure)
}

// Is makes the error match ErrMissing when nothing was found.
func (e *Error) Is(target error) bool { return target == ErrMissing && e.Cause == "" }

func (s Spec) fail(tried []string, cause string) *Error {
	cure := fmt.Sprintf("%s, or set %s to the library's path", s.Cure, s.Env)
	return &Error{Library: s.Name, Tried: tried, Cause: cause, Cure: cure}
}

// Open loads the first candidate that the system accepts.
func Open(s Spec) (*Library, error) {
	if path := os.Getenv(s.Env); path != "" {
		lib, why := open(s, path)
		if lib == nil {
			return nil, s.fail([]string{path}, s.Env+": "+why)
		}
		return lib, nil
	}
	var cause string
	// The empty folder stands for the loader's own search, which covers LD_LIBRARY_PATH and so modules.
	for _, dir := range slices.Concat(s.First, []string{""}, Under("lib", "CONDA_PREFIX"), s.Dirs) {
		for _, file := range s.Files {
			path := filepath.Join(dir, file)
			lib, why := open(s, path)
			if lib != nil {
				return lib, nil
			}
			if cause == "" && !strings.HasPrefix(why, path+": cannot open shared object file: No") {
				cause = why
			}
		}
	}
	return nil, s.fail(s.Files, cause)
}

// Loaded returns those of the spec's files that the process has loaded already.
func Loaded(s Spec) (libs []*Library) {
	for _, file := range append([]string{os.Getenv(s.Env)}, s.Files...) {
		if file == "" || !C.is_loaded((*C.char)(CString(file))) {
			continue
		}
		if lib, _ := open(s, file); lib != nil {
			libs = append(libs, lib)
		}
	}
	return libs
}

// Under returns the folder sub of each prefix that the variables name.
func Under(sub string, variables ...string) []string {
	var dirs []string
	for _, v := range variables {
		if prefix := os.Getenv(v); prefix != "" {
			dirs = append(dirs, filepath.Join(prefix, sub))
		}
	}
	return dirs
}

// ToolkitDirs returns the folders where a CUDA toolkit keeps its libraries.
func ToolkitDirs() []string {
	return append(Under("lib64", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"), "/usr/local/cuda/lib64")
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
